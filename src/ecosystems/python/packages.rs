//! pyproject.toml, setup.cfg, setup.py, tox.ini, requirements files, and Pipfile.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;

use super::{
    ini::Ini,
    locks, poetry,
    requirement::{Indexed, Requirement},
    requirements::{self, Line},
    tox,
};
use crate::{
    ecosystems::{
        Needs,
        needs::{BUILD, Locked, Project, fields, items, text_of},
        remote::Remote,
    },
    text::pattern,
};

const FOR_TESTS: [&str; 3] = ["test", "tests", "testing"];
const FOR_DEVELOPMENT: [&str; 2] = ["dev", "develop"];
const MAX_INCLUDED_FILES: usize = 200;

static LIST_FILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?:requirements[-_/](\w+)|(\w+)[-_/]requirements)\.txt$"));
static SETUP_LIST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?s)(?:install_requires|tests_require)\s*=\s*\[((?:"[^"]*"|'[^']*'|[^\]"'])*)\]"#));
static SETUP_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?s)\bsetup\(.*?\bname\s*=\s*["']([\w.-]+)"#));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([^"]*)"|'([^']*)'"#));

struct Reader<'a> {
    project: &'a Project<'a>,
    needs: &'a mut Needs,
    own_name: String,
    /// Packages that the tree itself has, which an index must never supply.
    member_names: BTreeSet<String>,
    /// Extras, dependency groups and requirements files, as `extra test` or `group dev`. `-r` includes another.
    optional: BTreeMap<String, Vec<String>>,
    included: BTreeSet<String>,
    /// Each file that has been read, and whether as constraints.
    files_read: BTreeSet<(String, bool)>,
    pending: Vec<String>,
}

pub fn read(project: &Project, needs: &mut Needs) -> Result<(), String> {
    let mut reader = Reader {
        project,
        needs,
        own_name: Default::default(),
        member_names: Default::default(),
        optional: Default::default(),
        included: Default::default(),
        files_read: BTreeSet::new(),
        pending: Default::default(),
    };
    let manifest = project.toml("pyproject.toml")?;
    check_lists(&manifest, "pyproject.toml")?;
    reader.pyproject(&manifest);
    reader.setuptools(&manifest)?;
    if !project.text("requirements.txt")?.is_empty() {
        reader.pending.push("-r requirements.txt".into());
    }

    let files = project
        .paths(".txt")
        .filter_map(|path| Some((LIST_FILE.captures(&path)?.extract::<1>().1[0].to_lowercase(), path)));
    for (purpose, path) in files {
        reader.optional.entry(format!("file {purpose}")).or_default().push(format!("-r {path}"));
    }
    let from_tox = tox::requirements(project, &manifest)?;
    let named = |purposes: &[&str]| -> Vec<_> {
        let is_named = |key: &&String| key.split_once(' ').is_some_and(|(_, name)| purposes.contains(&name));
        reader.optional.keys().filter(is_named).map(|key| format!("-r {key}")).collect()
    };
    // Development lists often hold linters and documentation tools too, so they are the last resort.
    let for_tests = [named(&FOR_TESTS), from_tox, named(&FOR_DEVELOPMENT)].into_iter().find(|list| !list.is_empty());
    reader.pending.extend(for_tests.into_iter().flatten());
    let locks = [project.toml("uv.lock")?, project.toml("poetry.lock")?, project.toml("pdm.lock")?];
    let pipfile = project.toml("Pipfile")?;
    reader
        .pending
        .extend(["packages", "dev-packages"].into_iter().flat_map(|kind| poetry::requirements(&pipfile[kind])));
    reader.pending.extend(default_groups(&manifest, &locks, &reader.optional));
    let locked = locks.iter().flat_map(|lock| items(&lock["package"]));
    let folders = locked.clone().filter_map(|package| {
        let source = &package["source"];
        source["editable"]
            .as_str()
            .or(source["directory"].as_str())
            .or(package["path"].as_str())
            .or(source["url"].as_str().filter(|_| source["type"] == "directory"))
    });
    for folder in folders.map(String::from).chain(reader.sources(&manifest)?) {
        reader.member(&folder)?;
    }
    while let Some(line) = reader.pending.pop() {
        reader.take(&line)?;
    }
    let Reader { own_name, member_names, .. } = reader;
    locked.for_each(|package| locks::read_package(package, needs));
    locks::read_pipenv(&project.json("Pipfile.lock")?, needs);
    let is_remote = |source: &Value| !source["git"].is_null() || !source["url"].is_null();
    for (name, source) in fields(&manifest["tool"]["uv"]["sources"]) {
        // The index's package of that name may be anybody's.
        if is_remote(source) && needs.declared.remove(&normalised(name)).is_some() {
            needs.unfetchable.insert(normalised(name));
        }
    }
    // A lock file pins what a manifest leaves open.
    needs.unfetchable.retain(|name| !needs.remote.contains_key(name));
    needs.declared.retain(|name, _| !member_names.contains(name));
    needs.project = own_name;
    // Every environment has pytest, so to name it changes nothing.
    needs.declared.retain(|name, asked| name != "pytest" || asked.iter().any(|asked| !asked.is_empty()));
    Ok(())
}

/// A list of requirements that is anything else would pass for an empty one.
fn check_lists(manifest: &Value, file: &str) -> Result<(), String> {
    let (project, groups) = (&manifest["project"], &manifest["dependency-groups"]);
    let mut lists = vec![
        ("project.dependencies".to_owned(), &project["dependencies"]),
        ("build-system.requires".to_owned(), &manifest["build-system"]["requires"]),
    ];
    for (table, named) in
        [("project.optional-dependencies", &project["optional-dependencies"]), ("dependency-groups", groups)]
    {
        lists.extend(fields(named).map(|(name, list)| (format!("{table}.{name}"), list)));
    }
    for (key, list) in lists.into_iter().filter(|(_, list)| !list.is_null()) {
        if !list.is_array() || !items(list).all(|item| item.is_string() || item["include-group"].is_string()) {
            return Err(format!("in {file}, `{key}` must be a list of requirements in quotes"));
        }
        for included in items(list).filter_map(|item| item["include-group"].as_str()) {
            if !fields(groups).any(|(name, _)| normalised(name) == normalised(included)) {
                return Err(format!(
                    "in {file}, `{key}` includes the group {included:?}, and there is none. Add it, or correct the name"
                ));
            }
        }
    }
    Ok(())
}

/// The groups that `uv run`, `poetry install` and `pdm install` take unasked.
fn default_groups(
    manifest: &Value,
    [uv, poetry, pdm]: &[Value; 3],
    optional: &BTreeMap<String, Vec<String>>,
) -> Vec<String> {
    let (tools, has) = (&manifest["tool"], |lock: &Value| items(&lock["package"]).next().is_some());
    let is_default = |group: &str| match &tools["uv"]["default-groups"] {
        _ if !has(uv) && has(pdm) => items(&pdm["metadata"]["groups"]).any(|name| normalised(text_of(name)) == group),
        _ if !has(uv) => has(poetry) && tools["poetry"]["group"][group]["optional"] != true,
        Value::Null => group == "dev",
        listed => listed == "all" || items(listed).any(|name| normalised(text_of(name)) == group),
    };
    optional
        .keys()
        .filter(|key| key.strip_prefix("group ").is_some_and(is_default))
        .map(|key| format!("-r {key}"))
        .collect()
}

impl Reader<'_> {
    /// The folders that the manifest takes packages from.
    fn sources(&self, manifest: &Value) -> Result<Vec<String>, String> {
        let (uv, poetry) = (&manifest["tool"]["uv"]["sources"], &manifest["tool"]["poetry"]);
        let groups = fields(&poetry["group"]).map(|(_, group)| &group["dependencies"]);
        let asked = [uv, &poetry["dependencies"]].into_iter().chain(groups).flat_map(fields);
        let mut folders: Vec<String> = asked.filter_map(|(_, asked)| asked["path"].as_str()).map(Into::into).collect();
        let named: Vec<_> =
            fields(uv).filter(|(_, asked)| asked["workspace"] == true).map(|(name, _)| normalised(name)).collect();
        for path in
            self.project.paths("pyproject.toml").filter(|path| !named.is_empty() && path.ends_with("/pyproject.toml"))
        {
            let name = normalised(text_of(&self.project.toml(&path).unwrap_or_default()["project"]["name"]));
            if named.contains(&name) {
                folders.push(path.trim_end_matches("/pyproject.toml").into());
            }
        }
        Ok(folders)
    }

    fn member(&mut self, folder: &str) -> Result<(), String> {
        let (folder, extras) = folder.trim_end_matches(']').split_once('[').unwrap_or((folder, ""));
        let folder = folder.trim_start_matches("./").trim_end_matches('/');
        if matches!(folder, "" | ".") {
            self.own_extras(extras);
            return Ok(());
        }
        let read = |name| self.project.text(&format!("{folder}/{name}")).unwrap_or_default();
        let script = read("setup.py");
        if folder.starts_with('/') || folder.contains('\n') || (read("pyproject.toml").is_empty() && script.is_empty())
        {
            self.needs.unfetchable.insert(without_credentials(folder));
            return Ok(());
        }
        let file = format!("{folder}/pyproject.toml");
        let manifest = self.project.toml(&file)?;
        check_lists(&manifest, &file)?;
        for (name, list) in fields(&manifest["project"]["optional-dependencies"]) {
            let is_asked = extras.split(',').any(|extra| normalised(extra) == normalised(name));
            if is_asked && self.included.insert(format!("{folder}[{name}]")) {
                self.pending.extend(items(list).filter_map(Value::as_str).map(Into::into));
            }
        }
        if !self.needs.members.insert(folder.into()) {
            return Ok(());
        }
        self.member_names.insert(name_in(&manifest).or_else(|| name_set_up_by(&script)).unwrap_or_default());
        let listed =
            [&manifest["project"]["dependencies"], &manifest["dependency-groups"]["dev"]].into_iter().flat_map(items);
        self.pending.extend(
            listed
                .filter_map(Value::as_str)
                .map(Into::into)
                .chain(poetry::requirements(&manifest["tool"]["poetry"]["dependencies"])),
        );
        items(&manifest["build-system"]["requires"]).for_each(|asked| self.requirement(BUILD, text_of(asked)));
        Ok(())
    }

    fn pyproject(&mut self, manifest: &Value) {
        let (project, poetry) = (&manifest["project"], &manifest["tool"]["poetry"]);
        let texts = |list: &Value| items(list).filter_map(Value::as_str).map(String::from).collect::<Vec<_>>();
        self.own_name = name_in(manifest).unwrap_or_default();
        self.pending
            .extend(texts(&project["dependencies"]).into_iter().chain(poetry::requirements(&poetry["dependencies"])));
        for (name, list) in fields(&project["optional-dependencies"]) {
            self.optional.insert(format!("extra {}", normalised(name)), texts(list));
        }
        for (name, list) in fields(&manifest["dependency-groups"]) {
            let included = items(list)
                .filter_map(|item| Some(format!("-r group {}", normalised(item["include-group"].as_str()?))));
            self.optional
                .insert(format!("group {}", normalised(name)), texts(list).into_iter().chain(included).collect());
        }
        let groups =
            fields(&poetry["group"]).map(|(name, group)| (name.as_str(), poetry::requirements(&group["dependencies"])));
        let older =
            [poetry::requirements(&poetry["dev-dependencies"]), texts(&manifest["tool"]["uv"]["dev-dependencies"])];
        let groups = groups.chain(
            fields(&manifest["tool"]["pdm"]["dev-dependencies"]).map(|(name, list)| (name.as_str(), texts(list))),
        );
        for (name, list) in groups.chain(older.map(|list| ("dev", list))).filter(|(_, list)| !list.is_empty()) {
            self.optional.entry(format!("group {}", normalised(name))).or_default().extend(list);
        }
        for requirement in texts(&manifest["build-system"]["requires"]) {
            self.requirement(BUILD, &requirement);
        }
    }

    /// setup.py is a program, so only lists that are written out in it are seen here. pip finds the rest.
    fn setuptools(&mut self, manifest: &Value) -> Result<(), String> {
        let settings = read_ini(self.project, "setup.cfg")?;
        let written_out =
            |lines: &[String]| lines.iter().filter(|line| !line.starts_with("file:")).cloned().collect::<Vec<_>>();
        self.pending.extend(written_out(settings.lines("options", "install_requires")));
        for (name, lines) in settings.section("options.extras_require") {
            self.optional.insert(format!("extra {}", normalised(name)), written_out(lines));
        }
        self.require_listed_files(&settings, &manifest["tool"]["setuptools"]["dynamic"])?;
        let script = self.project.text("setup.py").unwrap_or_default();
        if self.own_name.is_empty() {
            self.own_name = settings
                .lines("metadata", "name")
                .first()
                .map(|name| normalised(name))
                .or_else(|| name_set_up_by(&script))
                .unwrap_or_default();
        }
        let code: Vec<_> = script.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
        for list in SETUP_LIST.captures_iter(&code.join("\n")) {
            let listed = QUOTED.captures_iter(&list[1]).map(|found| found.extract::<1>().1[0].to_owned());
            self.pending.extend(listed.filter(|line| Requirement::parse(line.trim()).is_some()));
        }
        Ok(())
    }

    /// setuptools reads these files itself, and takes one that is absent for an empty one.
    fn require_listed_files(&self, settings: &Ini, dynamic: &Value) -> Result<(), String> {
        let extras = FOR_TESTS.iter().flat_map(|extra| settings.lines("options.extras_require", extra));
        let lines = settings.lines("options", "install_requires").iter().chain(extras);
        let in_settings = lines.filter_map(|line| line.strip_prefix("file:")).flat_map(|names| names.split(','));
        let lists =
            FOR_TESTS.iter().map(|extra| &dynamic["optional-dependencies"][extra]).chain([&dynamic["dependencies"]]);
        let in_manifest = lists.flat_map(|list| items(&list["file"]).chain([&list["file"]])).filter_map(Value::as_str);
        let mut listed =
            in_settings.map(|name| ("setup.cfg", name.trim())).chain(in_manifest.map(|name| ("pyproject.toml", name)));
        match listed.find(|(_, name)| !name.is_empty() && !self.project.has(name)) {
            Some((file, name)) => Err(absent(file, name)),
            None => Ok(()),
        }
    }

    /// A line that a manifest gives, where `-r` may also name one of the optional lists.
    fn take(&mut self, line: &str) -> Result<(), String> {
        match Line::parse(line)? {
            Line::Requirements(name) if self.optional.contains_key(name) || name.starts_with("extra ") => {
                // An extra that no manifest lists may be one that setup.py computes.
                if self.included.insert(name.into()) {
                    self.needs.extras.extend(name.strip_prefix("extra ").map(Into::into));
                    self.pending.extend(self.optional.get(name).cloned().unwrap_or_default());
                }
                Ok(())
            }
            line => self.follow(line, None, false),
        }
    }

    /// `file` is the one that has the line, if any has.
    fn follow(&mut self, line: Line, file: Option<&str>, is_a_constraint: bool) -> Result<(), String> {
        match line {
            Line::Nothing => {}
            Line::Requirements(name) => self.include(name, file, false)?,
            Line::Constraints(name) => self.include(name, file, true)?,
            Line::LocalFiles(folder) => self.member(folder)?,
            Line::Package { requirement, hashes } => {
                if !is_a_constraint {
                    self.requirement("", requirement);
                }
                if is_a_constraint || !hashes.is_empty() {
                    self.constrain(requirement, &hashes)?;
                }
            }
        }
        Ok(())
    }

    /// As in pip, a name counts from the folder of the file that gives it.
    fn include(&mut self, name: &str, by: Option<&str>, are_constraints: bool) -> Result<(), String> {
        let path = format!("{}/{name}", by.and_then(|file| file.rsplit_once('/')).map_or(".", |(folder, _)| folder));
        let is_elsewhere = name.starts_with('/') || name.contains("://");
        let Some(located) = self.project.locate(&path).ok().filter(|_| !is_elsewhere && self.project.has(&path)) else {
            return Err(absent(by.map_or("the project", |file| file.trim_start_matches("./")), name));
        };
        if !self.files_read.insert((located.to_string(), are_constraints)) {
            return Ok(());
        } else if self.files_read.len() > MAX_INCLUDED_FILES {
            return Err(format!("it includes over {MAX_INCLUDED_FILES} requirements files. Merge some"));
        }
        self.needs.included_files.insert(located.to_string());
        for line in self.project.text(&path)?.replace("\r\n", "\n").replace("\\\n", " ").lines() {
            let line = Line::parse(line).map_err(|problem| format!("in {located}, {problem}"))?;
            self.follow(line, Some(&path), are_constraints)?;
        }
        Ok(())
    }

    fn own_extras(&mut self, extras: &str) {
        let named = extras.split(',').map(normalised).filter(|extra| !extra.is_empty());
        self.pending.extend(named.map(|extra| format!("-r extra {extra}")));
    }

    /// None, with the requirement noted as unfetchable, unless an index can supply it.
    fn indexed(&mut self, text: &str) -> Option<Indexed> {
        let unfetchable = match Requirement::parse(text.trim()) {
            Some(Requirement::FromAnIndex(indexed)) => return Some(indexed),
            Some(Requirement::FromAUrl(name, _)) if name == self.own_name => return None,
            Some(Requirement::FromAUrl(name, url)) => {
                self.read_url(&name, &url);
                name
            }
            None => without_credentials(text),
        };
        self.needs.unfetchable.insert(unfetchable);
        None
    }

    /// `git+URL@COMMIT`, or `URL#sha256=HASH`. Nothing else is pinned.
    fn read_url(&mut self, name: &str, url: &str) {
        let (address, fragment) = url.split_once('#').unwrap_or((url, ""));
        let setting = |key: &str| fragment.split('&').find_map(|pair| pair.strip_prefix(key));
        let remote = match (address.starts_with("git+"), address.rsplit_once('@'), setting("sha256=")) {
            (true, Some((repository, id)), _) => {
                Remote::commit(repository, id, setting("subdirectory=").unwrap_or_default())
            }
            (false, _, Some(hash)) => {
                self.needs.lock(name, Locked { hashes: [hash.to_lowercase()].into(), ..Locked::default() });
                Remote::file(address)
            }
            _ => None,
        };
        self.needs.remote.extend(remote.map(|remote| (name.into(), remote)));
    }

    fn requirement(&mut self, prefix: &str, text: &str) {
        let Some(Indexed { name, extras, versions, marker, .. }) = self.indexed(text) else { return };
        if name == self.own_name && prefix.is_empty() {
            return self.own_extras(&extras);
        }
        let extras = if extras.is_empty() { extras } else { format!("[{extras}]") };
        let marker = marker.replace('\'', "\"").split_whitespace().collect::<Vec<_>>().join(" ");
        self.needs.declare(&format!("{prefix}{name}"), &format!("{extras}{versions}{marker}"));
    }

    fn constrain(&mut self, requirement: &str, hashes: &[&str]) -> Result<(), String> {
        let Some(Indexed { name, versions, marker, pinned, .. }) = self.indexed(requirement) else { return Ok(()) };
        let hashes: Option<BTreeSet<_>> = hashes.iter().map(|hash| requirements::hash(hash)).collect();
        let hashes =
            hashes.ok_or_else(|| format!("a `--hash` of {name} is not sha256, sha384 or sha512. Use one of those"))?;
        match pinned {
            Some(version) => {
                let condition = marker.trim_start_matches(';').trim().into();
                self.needs.lock(&name, Locked { version, condition, hashes });
            }
            None if !hashes.is_empty() => {
                return Err(format!("{name} has a `--hash` and no exact version. Pin it with `==`"));
            }
            None if versions.is_empty() => {}
            None => {
                let range = versions + &marker;
                self.needs.constrained.entry(name).or_default().insert(range);
            }
        }
        Ok(())
    }
}

fn name_in(manifest: &Value) -> Option<String> {
    manifest["project"]["name"].as_str().or(manifest["tool"]["poetry"]["name"].as_str()).map(normalised)
}

fn name_set_up_by(script: &str) -> Option<String> {
    SETUP_NAME.captures(script).map(|found| normalised(&found[1]))
}

fn absent(by: &str, name: &str) -> String {
    let name = without_credentials(name);
    format!("{by} includes {name:?}, and the tree has no such file. Correct the name, or commit the file")
}

fn without_credentials(url: &str) -> String {
    crate::text::first_characters(&crate::text::without_credentials(url), 100)
}

pub(super) fn normalised(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '.'], "-")
}

/// A wheel's name has no dash in the package's name, and an sdist's has none in the version.
pub fn package_of(file: &str) -> Option<String> {
    let (name, _) = if file.ends_with(".whl") { file.split_once('-') } else { file.rsplit_once('-') }?;
    Some(normalised(name))
}

pub(super) fn read_ini(project: &Project, name: &str) -> Result<Ini, String> {
    Ini::parse(&project.text(name)?).map_err(|problem| format!("in {name}, {problem}"))
}
