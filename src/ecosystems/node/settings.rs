//! What the base's settings for JavaScript's runners and compilers point at.

use std::{collections::BTreeSet, io, sync::LazyLock};

use regex::Regex;

use crate::{
    ecosystems::files::{Files, below, file_name, folder_of, stem},
    model::tree::RelPath,
    text::pattern,
};

const MAX_FILES: usize = 500;
const ENDINGS: [&str; 9] = [".js", ".ts", ".mjs", ".cjs", ".mts", ".cts", ".jsx", ".tsx", ".json"];

/// How JavaScript's runners, and the compilers that they call, find, resolve and compile code.
pub static NODE_SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(^|/)((jest|vite|vitest|karma|playwright|babel|postcss|swc)([.-][\w-]+)*[.-](conf(ig)?|setup|workspace|projects|preset)",
        r"(\.[\w-]+)*\.([cm]?[jt]sx?|json)|[jt]sconfig([.-][\w.-]+)?\.json|\.(babel|swc|postcss)rc(\.\w+)?)$"
    ))
});
static OF_RUNNERS: LazyLock<Regex> = LazyLock::new(|| {
    let own = super::runners::ALL.iter().flat_map(|runner| runner.settings).copied();
    pattern(&format!("(^|/)({})$", own.collect::<Vec<_>>().join("|")))
});
/// A setting or a flag whose value is loaded only for tests.
static SETS_UP: LazyLock<Regex> = LazyLock::new(|| {
    keyed(
        "setupFiles|setupFilesAfterEnv|globalSetup|globalTeardown|test-global-setup|snapshotResolver|tsconfig|extends|file",
    )
});
/// These load other settings or a plugin, which may also be the very product that is tested.
static LOADS: LazyLock<Regex> = LazyLock::new(|| {
    keyed(
        "testEnvironment|environment|resolver|runner|testRunner|testSequencer|transform|presets?|plugins|projects|\
         snapshotSerializers|reporters|configFile|config|-c|-r|import|require|loader|test-reporter|from|before|after",
    )
});
static LOOKS_IN: LazyLock<Regex> = LazyLock::new(|| keyed("baseUrl|modulePaths|moduleDirectories|NODE_PATH"));

/// Matches `key: value`, a key with a YAML list below it, `--key=value`, `--key value` and `key(value)`.
fn keyed(keys: &str) -> Regex {
    pattern(&format!(
        r#"(?:^|\W)(?:{keys})(?:["']?\s*:\s*(\[[^\]]*|\{{[^}}]*|(?:[-\x23][^\n]*\s*)+|[^\n,]*)|[ =(]+(\\?["']?[^\s"')]*))"#
    ))
}

/// What the settings add to the instrument.
#[derive(Default)]
pub struct Settings {
    /// Files that the settings load.
    pub loaded: BTreeSet<RelPath>,
    /// Folders in which packages are looked up before `node_modules`.
    pub module_folders: BTreeSet<String>,
}

pub fn read(command: &str, directory: &RelPath, base: &Files) -> io::Result<Settings> {
    let mut pending = vec![(command.to_owned(), directory.to_string())];
    for (path, _) in base.tree.iter() {
        let name = path.text();
        let is_read = file_name(&name) == "package.json" || NODE_SETTINGS.is_match(&name) || OF_RUNNERS.is_match(&name);
        if is_read && !name.contains("node_modules/") && pending.len() < MAX_FILES {
            pending.push((base.text(path)?, folder_of(&name).into()));
        }
    }
    let mut settings = Settings::default();
    while let Some((text, folder)) = pending.pop() {
        // A dependency on a folder is not the setting `file`.
        let text = text.replace("\"file:", "\"");
        let file = |word: &str| {
            let mut paths = spellings(word).filter_map(|spelling| resolve(&folder, &spelling));
            paths.find(|path| base.entry(path).is_some() && is_loadable(&path.text()))
        };
        let plugins = values(&LOADS, &text).filter_map(file).filter(|path| !may_be_the_product(&path.text(), base));
        for path in values(&SETS_UP, &text).filter_map(file).chain(plugins) {
            if settings.loaded.len() < MAX_FILES && settings.loaded.insert(path.clone()) {
                pending.push((base.text(&path)?, folder_of(&path.text()).into()));
            }
        }
        let folders = values(&LOOKS_IN, &text).filter_map(|word| resolve(&folder, word));
        settings.module_folders.extend(folders.map(|folder| folder.text().into_owned()));
    }
    Ok(settings)
}

fn values<'a>(key: &'a Regex, text: &'a str) -> impl Iterator<Item = &'a str> {
    let values = key.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2)));
    let words = values
        .flat_map(|value| value.as_str().split(|each: char| each.is_whitespace() || "\"'`,:[]{}()\\".contains(each)));
    words.filter(|word| !word.is_empty())
}

/// The files that an import may mean. TypeScript's are imported by the name of their compiled form.
fn spellings(word: &str) -> impl Iterator<Item = String> {
    let bare = ENDINGS.iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    let stems = [word.to_owned(), bare.to_owned(), format!("{word}/index")];
    let with_endings = stems.into_iter().flat_map(|stem| ENDINGS.map(|ending| format!("{stem}{ending}")));
    std::iter::once(word.to_owned()).chain(with_endings)
}

fn resolve(folder: &str, word: &str) -> Option<RelPath> {
    RelPath::typed(&format!("./{folder}/{}", word.trim_start_matches("<rootDir>"))).ok()
}

fn is_loadable(path: &str) -> bool {
    file_name(path) != "package.json"
        && ENDINGS.iter().chain(&[".yml", ".yaml", ".jsonc"]).any(|ending| path.ends_with(ending))
}

fn may_be_the_product(path: &str, base: &Files) -> bool {
    let is_an_entry_point = stem(path) == "index" && base.has(&below(folder_of(path), "package.json"));
    is_an_entry_point || path.split('/').any(|folder| matches!(folder, "src" | "lib"))
}
