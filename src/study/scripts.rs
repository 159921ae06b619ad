//! The scripts, make files and settings that a command goes through, going by the base's text of each.

use std::{collections::BTreeSet, io};

use super::{
    conventions::{DOCUMENT, SOURCE, STARTS_A_RUNNER},
    files::{Files, file_name, folder_of},
};
use crate::{
    snapshot::{Entry, RelPath},
    syntax::Language,
};

const MAX_SCRIPTS: usize = 200;

#[derive(Default)]
pub struct Route {
    pub instrument: BTreeSet<RelPath>,
    /// Source files that the runner is pointed at.
    pub collected: BTreeSet<RelPath>,
}

pub fn route(command: &str, directory: &RelPath, base: &Files, candidate: &Files) -> io::Result<Route> {
    let mut route = Route::default();
    let mut pending = vec![(command.to_owned(), directory.to_string())];
    let mut seen = BTreeSet::new();
    while let Some((text, own_folder)) = pending.pop() {
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let words: BTreeSet<_> = lines
            .flat_map(|line| {
                line.split(|character: char| character.is_whitespace() || "\"'`;&|()<>=@,:".contains(character))
            })
            .collect();
        // Any folder that is named may be one that the command moves into.
        let is_a_folder = |word: &&str| RelPath::typed(word).is_ok_and(|path| candidate.tree.has_folder(&path));
        let folders: BTreeSet<_> = [directory.to_string(), own_folder]
            .into_iter()
            .chain(words.iter().copied().filter(is_a_folder).take(20).map(Into::into))
            .collect();
        let names: BTreeSet<_> = words.iter().flat_map(|word| files_meant_by(word)).collect();
        let paths = folders
            .iter()
            .flat_map(|folder| names.iter().filter_map(move |name| RelPath::typed(&format!("./{folder}/{name}")).ok()));
        for path in paths {
            let files = if base.entry(&path).is_some() { base } else { candidate };
            let (Some(entry), name) = (files.entry(&path), path.to_string()) else { continue };
            if DOCUMENT.is_match(file_name(&name)) || seen.len() >= MAX_SCRIPTS || !seen.insert(path.clone()) {
                continue;
            }
            let text = files.text(&path)?;
            let is_shell = name.ends_with("sh")
                || (matches!(entry, Entry::File { executable: true, .. }) && !SOURCE.is_match(&name));
            if file_name(&name) == "package.json" {
                let manifest: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
                let scripts =
                    manifest["scripts"].as_object().into_iter().flatten().filter_map(|(_, script)| script.as_str());
                pending.push((scripts.collect::<Vec<_>>().join("\n"), folder_of(&name).into()));
            } else if is_shell
                || name.ends_with(".mk")
                || name.to_lowercase().ends_with("makefile")
                || name.ends_with("justfile")
            {
                route.instrument.insert(path);
                pending.push((text, folder_of(&name).into()));
            } else if !SOURCE.is_match(&name) || (Language::of(&name).is_some() && is_a_launcher(&text)) {
                route.instrument.insert(path);
            } else {
                route.collected.insert(path);
            }
        }
    }
    Ok(route)
}

fn files_meant_by(word: &str) -> Vec<String> {
    match word {
        "make" | "gmake" | "MAKE" => ["GNUmakefile", "makefile", "Makefile"].map(Into::into).into(),
        "npm" | "yarn" | "pnpm" => vec!["package.json".into()],
        "just" => vec!["justfile".into()],
        // `python -m a.b` and `-p a.b` name a file, and `$HERE/a.sh` one beside the script.
        _ => {
            vec![word.rsplit('$').next().unwrap_or(word).into(), word.replace('.', "/") + ".py", file_name(word).into()]
        }
    }
}

/// It starts a runner, and is not code that holds its own tests.
fn is_a_launcher(text: &str) -> bool {
    STARTS_A_RUNNER.is_match(text) && !text.contains("def test") && !text.contains(">>> ")
}
