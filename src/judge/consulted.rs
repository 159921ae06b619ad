//! Which paths the judge can look at. With only these, it gives the verdicts that it gives with the whole trees.

use std::collections::{BTreeMap, BTreeSet};

use super::JudgeContext;
use crate::model::{
    claim::Claim,
    report::RunReport,
    run::{Cause, LocalModules, MissingModule, TestOutcome},
    tree::{Entry, Excerpt, RelPath, Tree},
};

/// The paths that a verdict may depend on.
pub struct Consulted {
    named: BTreeSet<RelPath>,
    /// Packages that some run could not import, and that the project's own files could provide.
    packages: BTreeMap<String, &'static LocalModules>,
}

impl Consulted {
    pub fn by<'a>(context: &JudgeContext, claims: &[Claim], runs: impl Iterator<Item = &'a RunReport>) -> Self {
        let folders = context.record.commands.iter().filter_map(|recorded| RelPath::typed(&recorded.working_dir).ok());
        let files = claims.iter().flat_map(|claim| &claim.assertion).flat_map(|assertion| assertion.paths());
        let mut packages = BTreeMap::new();
        for run in runs {
            let failed = run.execution.iter().filter(|execution| execution.exit_code != Some(0));
            let tails = failed.flat_map(|execution| [&execution.stdout.tail, &execution.stderr.tail]);
            let messages = run.tests.with(TestOutcome::is_failure).map(|(_, result)| &result.message);
            for line in tails.chain(messages).flat_map(|text| text.lines()) {
                if let Some(Cause::Module(MissingModule { package, local: Some(local), .. })) =
                    context.conventions.cause_in(line)
                {
                    packages.insert(package, local);
                }
            }
        }
        Self { named: folders.chain(files).collect(), packages }
    }

    pub fn in_tree(&self, tree: &Tree) -> Excerpt {
        let named = self.named.iter().filter(|path| !path.is_root());
        let real: BTreeSet<_> = named.clone().filter_map(|path| tree.resolve(path).ok()).collect();
        let has_named = named.count() > 0;
        let is_consulted = |(path, entry): &(&RelPath, &Entry)| {
            (has_named && (matches!(entry, Entry::Symlink(_)) || real.contains(*path)))
                || self.packages.iter().any(|(package, local)| (local.provides)(path.as_bytes(), package))
        };
        // One file shows that a folder is there.
        tree.iter().filter(is_consulted).chain(real.iter().filter_map(|folder| tree.inside(folder).next())).collect()
    }
}
