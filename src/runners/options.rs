//! What the adapters are to do in one run, besides reporting. The command is the same in every run.

use std::collections::BTreeSet;

use crate::model::{contract::Preparation, tree::RelPath};

/// What one run asks of the adapters.
#[derive(Debug, Clone, Default)]
pub struct AdapterOptions {
    /// Run tests that must fail, named with this word, and keep them out of the counts and the exit status.
    pub plant: Option<String>,
    /// The tree is not the one that the command was written for. Drop what it selects that is absent,
    /// run all the rest, and exit 0 after reporting a failure, so that the command's later steps run too.
    pub survey: bool,
    /// Select these files, whatever the command and the configuration select.
    pub only: Option<Vec<String>>,
    /// Left out of the tree, and read as results afterwards.
    pub junit_xml: Option<RelPath>,
    /// Commit the tree before the command can change it. Otherwise that waits for the first call of git.
    pub commits_first: bool,
    /// The file that an installation leaves.
    pub archive: Option<&'static str>,
    /// The package managers and virtual environments that the command goes through, and that the sandbox stands in for.
    pub stand_ins: BTreeSet<String>,
    /// The base's nearest tag, and its distance.
    pub tag: Option<(String, u32)>,
    pub preparation: Preparation,
}

impl AdapterOptions {
    /// Orders travel in one frame. This is several thousand files.
    pub const MAX_ONLY_BYTES: usize = 256 << 10;

    pub fn files(&self) -> Vec<(String, String)> {
        let Preparation { variables, services, setup } = &self.preparation;
        let export = |(name, value): (&String, &String)| format!("export {name}='{}'\n", value.replace('\'', r"'\''"));
        let services = services.iter().flat_map(|start| [&start.name, &start.command, &start.ready]);
        let unless_empty = |text: String| Some(text).filter(|text| !text.is_empty());
        let files = [
            ("variables", unless_empty(variables.iter().map(export).collect())),
            ("services", unless_empty(services.map(|item| format!("{item}\0")).collect())),
            ("setup", unless_empty(setup.iter().map(|item| format!("{item}\0")).collect())),
            ("stand-ins", unless_empty(self.stand_ins.iter().map(|name| format!("{name}\n")).collect())),
            ("tag", self.tag.as_ref().map(|(name, distance)| format!("{name}\n{distance}"))),
            ("plant", self.plant.clone()),
            ("survey", self.survey.then(String::new)),
            ("only", self.only.as_ref().map(|paths| paths.join("\n"))),
        ];
        files.into_iter().filter_map(|(name, text)| Some((name.into(), text?))).collect()
    }
}
