//! Tells a dependency that the image lacks from an import that the work got wrong.

use std::{collections::BTreeSet, io, sync::LazyLock};

use regex::Regex;

use super::files::Files;
use crate::text::pattern;

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)^\s*(?:from|import) (\w+)[\w.]*(?: import| as|,|\s*$|\s*[#;])|(?:require\(|from )["']((?:@[\w.-]+/)?\w[\w.-]*)"#,
    )
});
static MANIFEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(^|/)(pyproject\.toml|setup\.(py|cfg)|tox\.ini|Pipfile|package\.json|[\w-]+\.lock|environment\.ya?ml|[\w/-]*requirements[\w/.-]*\.(txt|in))$",
    )
});
/// Modules whose package's name does not contain their own.
const PACKAGES: [(&str, &str); 8] = [
    ("bs4", "beautifulsoup"),
    ("cv2", "opencv"),
    ("google", "protobuf"),
    ("mysqldb", "mysqlclient"),
    ("pil", "pillow"),
    ("pkg-resources", "setuptools"),
    ("skimage", "scikit-image"),
    ("sklearn", "scikit-learn"),
];

/// The top-level modules and packages that Python or JavaScript text imports.
pub fn of(text: &str) -> Vec<String> {
    IMPORT.captures_iter(text).map(|found| found.extract::<1>().1[0].into()).collect()
}

pub fn undeclared(mut modules: BTreeSet<String>, candidate: &Files) -> io::Result<BTreeSet<String>> {
    let plain = |text: &str| text.to_lowercase().replace('_', "-");
    // Past this many, the rest are taken as declared, which blames nothing on the work.
    modules = modules.into_iter().take(200).collect();
    for (path, _) in candidate.tree.iter() {
        if modules.is_empty() {
            break;
        } else if MANIFEST.is_match(&path.text()) {
            let text = plain(&candidate.text(path)?);
            modules.retain(|module| {
                let module = plain(module);
                !text.contains(&module)
                    && !PACKAGES.iter().any(|(own, package)| *own == module && text.contains(package))
            });
        }
    }
    Ok(modules)
}
