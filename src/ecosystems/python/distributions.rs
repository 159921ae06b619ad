//! Python's distributions, and the names under which code imports them.

use std::{io, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::{
    ecosystems::files::{Files, file_name},
    model::tree::RelPath,
    text::pattern,
};

static REQUIREMENT_LIST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)requirements[\w/.-]*\.(txt|in)$"));

static REQUIREMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t]*([A-Za-z0-9][\w.-]*)[ \t]*([\[<>=!~(;@#\r]|$)"));

/// Python distributions, each with the modules that its name does not suggest.
const PYTHON_MODULES: &str = "apache-airflow:airflow attrs:attr beautifulsoup4:bs4 biopython:bio cython:pyximport \
    django-cors-headers:corsheaders django-filter:django_filters djangorestframework:rest_framework dnspython:dns \
    faiss-cpu:faiss gitpython:git grpcio:grpc ipython:ipython matplotlib:mpl_toolkits,pylab mysqlclient:mysqldb \
    opencv-contrib-python:cv2 opencv-python:cv2 opencv-python-headless:cv2 pillow:pil protobuf:google \
    pycryptodome:crypto pycryptodomex:cryptodome pygobject:gi pymongo:bson,gridfs pymupdf:fitz pywavelets:pywt \
    pywin32:win32api,win32com scikit-bio:skbio scikit-image:skimage scikit-learn:sklearn scikit-optimize:skopt \
    setuptools:pkg_resources,distutils z3-solver:z3";

/// Extras, groups and lists that a project image leaves out are declared all the same.
pub fn optional_packages(path: &RelPath, base: &Files) -> io::Result<Vec<String>> {
    let name = path.text();
    let mut lines = Vec::new();
    if REQUIREMENT_LIST.is_match(&name) {
        lines.push(base.text(path)?);
    } else if matches!(file_name(&name), "pyproject.toml" | "Pipfile") {
        let manifest: Value = toml::from_str(&base.text(path)?).unwrap_or_default();
        for table in [&manifest["project"]["optional-dependencies"], &manifest["dependency-groups"]] {
            let lists = table.as_object().into_iter().flat_map(|table| table.values()).filter_map(Value::as_array);
            lines.extend(lists.flatten().filter_map(Value::as_str).map(String::from));
        }
        for table in [&manifest["packages"], &manifest["dev-packages"], &manifest["tool"]["poetry"]["dependencies"]] {
            let remote = table.as_object().into_iter().flatten().filter(|(_, asked)| asked["path"].is_null());
            lines.extend(remote.map(|(name, _)| name.clone()));
        }
    }
    Ok(REQUIREMENT.captures_iter(&lines.join("\n")).map(|found| found[1].to_owned()).collect())
}

/// How sure it is that a distribution provides a module.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provides {
    No,
    /// A part of its name is the module's, as in `python-telegram-bot`.
    Perhaps,
    /// Its name is the module's but for an affix, as in `python-dateutil`.
    Likely,
    Yes,
}

pub fn provides(distribution: &str, module: &str) -> Provides {
    let (distribution, module) = (distribution.to_lowercase().replace(['_', '.'], "-"), module.to_lowercase());
    let mut known = PYTHON_MODULES.split_whitespace().filter_map(|entry| entry.split_once(':'));
    if distribution.replace('-', "_") == module
        || known.any(|(name, modules)| name == distribution && modules.split(',').any(|own| own == module))
    {
        return Provides::Yes;
    }
    let squashed = |name: &str| name.replace(['-', '_'], "");
    let whole = squashed(&distribution);
    let prefixes = ["", "python", "py"].iter().filter_map(|prefix| whole.strip_prefix(prefix));
    let mut stems = prefixes.flat_map(|rest| {
        let numberless = rest.trim_end_matches(|each: char| each.is_ascii_digit());
        [Some(rest), Some(numberless), rest.strip_suffix("python"), rest.strip_suffix("py")]
    });
    let module = squashed(&module);
    if stems.any(|stem| stem == Some(&module)) {
        Provides::Likely
    } else if distribution.split('-').any(|word| word == module) || whole.strip_prefix("django") == Some(&module) {
        Provides::Perhaps
    } else {
        Provides::No
    }
}
