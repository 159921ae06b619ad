//! go.mod, go.sum and go.work.

use std::collections::BTreeSet;

use crate::ecosystems::{
    Needs,
    needs::{Locked, Project},
    toolchain::Asked,
};

pub fn read(project: &Project, needs: &mut Needs) -> Result<(), String> {
    let (mut sums, mut own) = (project.text("go.work.sum")?, BTreeSet::new());
    let mut files = vec![project.text("go.work")?];
    for folder in modules(project)? {
        files.push(project.text(&format!("{folder}/go.mod"))?);
        sums += &format!("\n{}", project.text(&format!("{folder}/go.sum"))?);
    }
    for words in files.iter().flat_map(|text| directives(text)) {
        match words[..] {
            ["require", name, version] | ["replace", .., "=>", name, version] => needs.declare(name, version),
            ["module", name] => drop(own.insert(name)),
            _ => {}
        }
    }
    needs.declared.retain(|name, _| !own.contains(name.as_str()));
    for line in sums.lines() {
        if let [name, version, hash] = line.split_whitespace().collect::<Vec<_>>()[..] {
            needs.lock(name, Locked { version: version.into(), hashes: [hash.into()].into(), ..Locked::default() });
        }
    }
    Ok(())
}

/// The folders of a workspace's modules, or else the project's own.
pub fn modules(project: &Project) -> Result<Vec<String>, String> {
    let workspace = project.text("go.work")?;
    let used = directives(&workspace).into_iter().filter_map(|words| match words[..] {
        ["use", folder] => Some(folder.trim_start_matches("./").trim_end_matches('/')),
        _ => None,
    });
    let folders: Vec<String> = used.map(|folder| if folder.is_empty() { "." } else { folder }.into()).collect();
    Ok(if folders.is_empty() { vec![".".into()] } else { folders })
}

/// The `go` line is the least that will do. The `toolchain` line only suggests a release, so its series counts.
pub fn least_version(project: &Project) -> Result<Option<Asked>, String> {
    let file = if project.has("go.work") { "go.work" } else { "go.mod" };
    let numbers =
        |version: &str| version.split(['.', 'r', 'b']).map_while(|part| part.parse().ok()).collect::<Vec<u32>>();
    let text = project.text(file)?;
    let asked = directives(&text).into_iter().filter_map(|words| match words[..] {
        ["go", version] => Some(numbers(version)),
        ["toolchain", name] => Some(numbers(name.trim_start_matches("go")).into_iter().take(2).collect()),
        _ => None,
    });
    let least = asked.max().filter(|least| !least.is_empty());
    Ok(least.and_then(|least| {
        Asked::by(file, &format!(">={}", least.iter().map(u32::to_string).collect::<Vec<_>>().join(".")))
    }))
}

/// The words of each directive. One inside a block starts with the block's word.
fn directives(text: &str) -> Vec<Vec<&str>> {
    let (mut found, mut block) = (Vec::new(), None);
    for line in text.lines() {
        let words: Vec<_> =
            line.split("//").next().unwrap_or(line).split_whitespace().map(|word| word.trim_matches('"')).collect();
        match words[..] {
            [directive, "("] => block = Some(directive),
            [")"] => block = None,
            _ => found.push(block.into_iter().chain(words).collect()),
        }
    }
    found
}
