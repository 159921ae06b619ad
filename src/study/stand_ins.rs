//! New files that would be loaded in place of a runner, a standard module or one of the project's dependencies.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;

use super::{
    conventions::{SHADOWING, STANDARD_MODULE},
    dependencies::{self, Provides},
    files::{Files, Mentions, file_name, folder_of, stem},
    imports,
};
use crate::{
    environment::Ecosystem,
    snapshot::{Entry, RelPath},
    text::pattern,
};

static GO_MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^\s*module[\s("]+([^\s")]+)"#));
static NODE_MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.([cm]?[jt]sx?|json|node)$"));

/// The two trees that stand-ins are looked for between.
pub struct Search<'a> {
    pub base: &'a Files<'a>,
    pub candidate: &'a Files<'a>,
    /// Where the command runs.
    pub directory: &'a RelPath,
}

/// One way to import a new Python file: as part of the module `name`, with `root` on the path.
struct Import<'a> {
    path: &'a RelPath,
    root: String,
    name: String,
}

impl<'a> Search<'a> {
    /// `module_folders` are those in which the base's settings have Node look packages up.
    pub fn among(
        &self,
        changed: &BTreeSet<&'a RelPath>,
        module_folders: &BTreeSet<String>,
    ) -> io::Result<BTreeSet<&'a RelPath>> {
        let added: Vec<_> = changed.iter().copied().filter(|path| self.base.entry(path).is_none()).collect();
        let mut found: BTreeSet<_> = changed.iter().copied().filter(|path| self.is_vendored(&path.text())).collect();
        found.extend(self.python_modules(&added)?);
        found.extend(self.node_modules(&added, module_folders)?);
        found.extend(self.rust_modules(&added)?);
        for ecosystem in [Ecosystem::Node, Ecosystem::Go, Ecosystem::Rust] {
            found.extend(self.packages(ecosystem, changed)?);
        }
        Ok(found)
    }

    /// A copy of a dependency, which its tool loads without checking it against the lock file.
    fn is_vendored(&self, path: &str) -> bool {
        let has = |path: String| self.base.has(&path) || self.candidate.has(&path);
        path.match_indices('/').map(|(end, _)| &path[..end]).any(|folder| {
            file_name(folder) == "node_modules"
                || (file_name(folder) == "vendor" && has(below(folder_of(folder), "go.mod")))
                || has(below(folder, ".cargo-checksum.json"))
        })
    }

    fn python_modules(&self, added: &[&'a RelPath]) -> io::Result<Vec<&'a RelPath>> {
        let mut imports: Vec<_> = added.iter().flat_map(|path| self.imports_of(path)).collect();
        if imports.is_empty() {
            return Ok(Vec::new());
        }
        let declared = dependencies::declared(Ecosystem::Python, self.directory, self.base)?;
        let provided = |name: &str| match name {
            _ if SHADOWING.is_match(name) => Provides::Yes,
            _ if STANDARD_MODULE.is_match(name) => Provides::Perhaps,
            _ => declared.iter().map(|each| dependencies::provides(each, name)).max().unwrap_or(Provides::No),
        };
        let removed = self.removed_modules();
        imports.retain(|import| provided(&import.name) != Provides::No && !removed.contains(&import.name));
        if imports.is_empty() {
            return Ok(Vec::new());
        }

        let is_python = |path: &RelPath| path.as_bytes().ends_with(b".py");
        let mut used = HashSet::new();
        for (path, _) in self.base.tree.iter().filter(|(path, _)| is_python(path)) {
            used.extend(imports::of(&self.base.text(path)?));
        }
        let folders = imports.iter().filter(|each| !each.root.is_empty()).map(|each| file_name(&each.root).into());
        let folders = folders.collect();
        let [at_base, _] = self.base.mentions(&folders, |path| is_python(path).then_some(false))?;
        let [now, _] = self.candidate.mentions(&folders, |path| is_python(path).then_some(false))?;
        // A folder that code imports is a package, even with no `__init__.py`, and so is not on the path.
        let is_on_the_path = |import: &Import| {
            let mentions: &Mentions = if self.base.has_folder(&import.root) { &at_base } else { &now };
            import.root.is_empty()
                || import.root == self.directory.text()
                || !mentions.get(file_name(&import.root)).is_some_and(|each| each.is_imported_outside(import.path))
        };
        imports.retain(|each| {
            is_on_the_path(each) && (provided(&each.name) == Provides::Yes || used.contains(&each.name))
        });
        Ok(imports.into_iter().map(|import| import.path).collect())
    }

    /// Those that the base does not already provide from the same folder.
    fn imports_of(&self, path: &'a RelPath) -> Vec<Import<'a>> {
        let text = path.text();
        let is_a_link = matches!(self.candidate.entry(path), Some(Entry::Symlink(_)));
        if !text.ends_with(".py") && !text.ends_with(".so") && !is_a_link {
            return Vec::new();
        }
        let mut imports = Vec::new();
        for end in text.match_indices('/').map(|(end, _)| end).chain([text.len()]) {
            let (root, top) = (folder_of(&text[..end]), file_name(&text[..end]));
            let name = top.split('.').next().unwrap_or(top);
            let module = below(root, name);
            let is_a_package = self.candidate.has(&below(root, "__init__.py"));
            let is_a_usual_root = ["", "src", "lib", &self.directory.text()].contains(&root)
                && !self.base.has(&below(root, "__init__.py"));
            let is_the_bases =
                self.base.has(&format!("{module}.py")) || self.base.has(&format!("{module}/__init__.py"));
            if (!is_a_package || is_a_usual_root || root.is_empty()) && !is_the_bases {
                imports.push(Import { path, root: root.into(), name: name.into() });
            }
        }
        imports
    }

    /// The base's top-level modules that are no longer where they were. One of that name elsewhere has only moved.
    fn removed_modules(&self) -> HashSet<String> {
        let removed = self.base.tree.changes_to(self.candidate.tree).filter(|(_, [_, now])| now.is_none());
        let name = |path: &RelPath| {
            module_of(&path.text())
                .filter(|module| is_top_level(module, self.base))
                .map(|module| file_name(module).into())
        };
        removed.filter_map(|(path, _)| name(path)).collect()
    }

    /// New top-level Python modules. Only a run can tell whether the image has one of the same name.
    pub fn new_python_modules(&self, changed: &[String]) -> Vec<String> {
        let removed = self.removed_modules();
        let is_new = |path: &&String| {
            module_of(path).is_some_and(|module| {
                !self.base.has(&format!("{module}.py"))
                    && !self.base.has(&format!("{module}/__init__.py"))
                    && is_top_level(module, self.candidate)
                    && !removed.contains(file_name(module))
            })
        };
        changed.iter().filter(is_new).cloned().collect()
    }

    fn node_modules(&self, added: &[&'a RelPath], folders: &BTreeSet<String>) -> io::Result<Vec<&'a RelPath>> {
        let mut modules = added.to_vec();
        modules.retain(|path| !folders.is_empty() && NODE_MODULE.is_match(&path.text()));
        if modules.is_empty() {
            return Ok(modules);
        }
        let declared = dependencies::declared(Ecosystem::Node, self.directory, self.base)?;
        modules.retain(|path| {
            let text = path.text();
            let module = below(folder_of(&text), stem(&text));
            let mut tops = module.match_indices('/').map(|(end, _)| &module[..end]).chain([module.as_str()]);
            tops.any(|top| {
                let mut names = folders.iter().filter_map(|folder| top.strip_prefix(&below(folder, "")));
                names.any(|name| declared.contains(name)) && !self.base.has_folder(top)
            })
        });
        Ok(modules)
    }

    /// A new `mod` takes over the paths by which its parent file reached the crate of that name.
    fn rust_modules(&self, added: &[&'a RelPath]) -> io::Result<Vec<&'a RelPath>> {
        let mut modules = Vec::new();
        for path in added {
            let text = path.text();
            let Some(module) = text.strip_suffix("/mod.rs").or(text.strip_suffix(".rs")) else { continue };
            let (folder, name) = (folder_of(module), file_name(module));
            if self.base.has(&format!("{module}.rs")) || self.base.has(&format!("{module}/mod.rs")) {
                continue;
            }
            let uses_it = |line: &&str| {
                let mut before =
                    line.match_indices(&format!("{name}::")).map(|(start, _)| &line[..start]).collect::<Vec<_>>();
                before.retain(|text| !text.ends_with(|last: char| last.is_alphanumeric() || "_:".contains(last)));
                !before.is_empty() && !line.trim_start().starts_with("//")
            };
            for parent in ["/lib.rs", "/main.rs", "/mod.rs", ".rs"] {
                let Ok(parent) = RelPath::typed(&format!("./{folder}{parent}")) else { continue };
                let (before, after) = (self.base.text(&parent)?, self.candidate.text(&parent)?);
                if after.contains(&format!("mod {name};"))
                    && before.lines().filter(uses_it).any(|line| after.lines().any(|kept| kept.trim() == line.trim()))
                {
                    modules.push((*path, name.to_owned()));
                }
            }
        }
        if modules.is_empty() {
            return Ok(Vec::new());
        }
        let declared = dependencies::declared(Ecosystem::Rust, self.directory, self.base)?;
        modules.retain(|(_, name)| declared.iter().any(|own| own.replace('-', "_") == *name));
        Ok(modules.into_iter().map(|(path, _)| path).collect())
    }

    /// A manifest that takes a dependency's name, and the rest of its folder if that is new.
    fn packages(&self, ecosystem: Ecosystem, changed: &BTreeSet<&'a RelPath>) -> io::Result<Vec<&'a RelPath>> {
        let is_a_manifest = |path: &RelPath| ecosystem.manifests().contains(&file_name(&path.text()));
        let mut renamed = Vec::new();
        for path in changed.iter().copied().filter(|path| is_a_manifest(path)) {
            let name = package_name(ecosystem, &self.candidate.text(path)?);
            if name != package_name(ecosystem, &self.base.text(path)?) {
                renamed.extend(name.map(|name| (path, name)));
            }
        }
        if renamed.is_empty() {
            return Ok(Vec::new());
        }
        let mut declared = dependencies::declared(ecosystem, self.directory, self.base)?;
        for (path, _) in self.base.tree.iter().filter(|(path, _)| is_a_manifest(path)) {
            if let Some(own) = package_name(ecosystem, &self.base.text(path)?) {
                declared.remove(&own);
            }
        }
        let mut found = Vec::new();
        for (manifest, _) in renamed.into_iter().filter(|(_, name)| declared.contains(name)) {
            let text = manifest.text();
            found.push(manifest);
            if !self.base.has_folder(folder_of(&text)) {
                let prefix = below(folder_of(&text), "");
                found.extend(changed.iter().filter(|path| path.text().starts_with(&prefix)));
            }
        }
        Ok(found)
    }
}

fn package_name(ecosystem: Ecosystem, manifest: &str) -> Option<String> {
    match ecosystem {
        Ecosystem::Node => serde_json::from_str::<Value>(manifest).ok()?["name"].as_str().map(Into::into),
        Ecosystem::Rust => toml::from_str::<Value>(manifest).ok()?["package"]["name"].as_str().map(Into::into),
        Ecosystem::Go => GO_MODULE.captures(manifest).map(|found| found[1].into()),
        Ecosystem::Python => None,
    }
}

/// `a/b` for `a/b.py` and `a/b/__init__.py`.
fn module_of(path: &str) -> Option<&str> {
    path.strip_suffix("/__init__.py").or(path.strip_suffix(".py"))
}

fn is_top_level(module: &str, files: &Files) -> bool {
    !module.contains('/') || !files.has(&below(folder_of(module), "__init__.py"))
}

fn below(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}
