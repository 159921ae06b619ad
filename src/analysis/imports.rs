//! Tells a dependency that the image lacks from an import that the work got wrong.

use std::{collections::BTreeSet, io, sync::LazyLock};

use regex::Regex;

use crate::{
    ecosystems::{
        self,
        files::{Files, file_name},
    },
    text::pattern,
};

pub fn undeclared(mut modules: BTreeSet<String>, candidate: &Files) -> io::Result<BTreeSet<String>> {
    let plain = |text: &str| text.to_lowercase().replace('_', "-");
    // Past this many, the rest are taken as declared, which blames nothing on the work.
    modules = modules.into_iter().take(200).collect();
    for (path, _) in candidate.tree.iter() {
        if modules.is_empty() {
            break;
        } else if lists_packages(&path.text()) {
            let text = plain(&candidate.text(path)?);
            modules.retain(|module| {
                let module = plain(module);
                !text.contains(&module)
                    && !ecosystems::all()
                        .filter_map(|ecosystem| ecosystem.package_providing(&module))
                        .any(|package| text.contains(package))
            });
        }
    }
    Ok(modules)
}

fn lists_packages(path: &str) -> bool {
    static LIST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(^|/)(Pipfile|[\w-]+\.lock|environment\.ya?ml|[\w/-]*requirements[\w/.-]*\.(txt|in))$")
    });
    LIST.is_match(path) || ecosystems::all().any(|ecosystem| ecosystem.manifests().contains(&file_name(path)))
}
