//! go.mod and go.sum.

use crate::ecosystems::{
    Needs,
    needs::{Locked, Project},
};

pub fn read(project: &Project, needs: &mut Needs) -> Result<(), String> {
    let (module, mut block) = (project.text("go.mod")?, "");
    for line in module.lines() {
        let words: Vec<_> =
            line.split("//").next().unwrap_or(line).split_whitespace().map(|word| word.trim_matches('"')).collect();
        match (block, &words[..]) {
            (_, [directive, "("]) => block = directive,
            (_, [")"]) => block = "",
            ("require", [name, version]) | ("", ["require", name, version]) => needs.declare(name, version),
            ("replace" | "", [.., "=>", name, version]) => needs.declare(name, version),
            _ => {}
        }
    }
    for line in project.text("go.sum")?.lines() {
        if let [name, version, hash] = line.split_whitespace().collect::<Vec<_>>()[..] {
            needs.lock(name, Locked { version: version.into(), hashes: [hash.into()].into(), ..Locked::default() });
        }
    }
    Ok(())
}
