//! pyproject.toml, setup.cfg, setup.py, tox.ini, requirements files, uv.lock and poetry.lock.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use ini::{Ini, ParseOption};
use regex::Regex;
use serde_json::Value;

use super::{BUILD, Locked, Needs, Project, fields, items, text_of};
use crate::text::pattern;

const FOR_TESTS: [&str; 3] = ["test", "tests", "testing"];
const FOR_DEVELOPMENT: [&str; 2] = ["dev", "develop"];

static REQUIREMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?\s*([<>=!~(][^;@]*|@.*)?(;.*)?$"));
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
    pending: Vec<String>,
}

pub fn read(project: &Project, needs: &mut Needs) -> Result<(), String> {
    let (own_name, member_names, optional, included, pending) = Default::default();
    let mut reader = Reader { project, needs, own_name, member_names, optional, included, pending };
    let manifest = project.toml("pyproject.toml")?;
    reader.pyproject(&manifest);
    reader.setuptools()?;
    reader.pending.push("-r requirements.txt".into());

    let files = project
        .paths(".txt")
        .filter_map(|path| Some((LIST_FILE.captures(&path)?.extract::<1>().1[0].to_lowercase(), path)));
    for (purpose, path) in files {
        reader.optional.entry(format!("file {purpose}")).or_default().push(format!("-r {path}"));
    }
    let tox = ini(&project.text("tox.ini")?);
    let unconditional = |key| lines_of(tox.get_from(Some("testenv"), key)).filter(|line| !line.contains([':', '{']));
    let from_tox: Vec<_> =
        unconditional("deps").chain(unconditional("extras").map(|extra| format!(".[{extra}]"))).collect();
    let named = |purposes: &[&str]| -> Vec<_> {
        let is_named = |key: &&String| key.split_once(' ').is_some_and(|(_, name)| purposes.contains(&name));
        reader.optional.keys().filter(is_named).map(|key| format!("-r {key}")).collect()
    };
    // Development lists often hold linters and documentation tools too, so they are the last resort.
    let for_tests = [named(&FOR_TESTS), from_tox, named(&FOR_DEVELOPMENT)].into_iter().find(|list| !list.is_empty());
    reader.pending.extend(for_tests.into_iter().flatten());
    let locks = [project.toml("uv.lock")?, project.toml("poetry.lock")?];
    reader.pending.extend(default_groups(&manifest, &locks, &reader.optional));
    let locked = locks.iter().flat_map(|lock| items(&lock["package"]));
    let folders = locked.clone().filter_map(|package| {
        let source = &package["source"];
        source["editable"]
            .as_str()
            .or(source["directory"].as_str())
            .or(source["url"].as_str().filter(|_| source["type"] == "directory"))
    });
    for folder in folders.map(String::from).chain(reader.sources(&manifest)?) {
        reader.member(&folder)?;
    }
    while let Some(line) = reader.pending.pop() {
        reader.take(&line)?;
    }
    let Reader { own_name, member_names, .. } = reader;
    locked.for_each(|package| read_locked(package, needs));
    needs.declared.retain(|name, _| !member_names.contains(name));
    needs.project = own_name;
    // Every environment has pytest, so to name it changes nothing.
    needs.declared.retain(|name, asked| name != "pytest" || asked.iter().any(|asked| !asked.is_empty()));
    Ok(())
}

/// The groups that `uv run` and `poetry install` take unasked.
fn default_groups(
    manifest: &Value,
    [uv, poetry]: &[Value; 2],
    optional: &BTreeMap<String, Vec<String>>,
) -> Vec<String> {
    let (tools, has) = (&manifest["tool"], |lock: &Value| items(&lock["package"]).next().is_some());
    let is_default = |group: &str| match &tools["uv"]["default-groups"] {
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
            folders.extend(named.contains(&name).then(|| path.trim_end_matches("/pyproject.toml").into()));
        }
        Ok(folders)
    }

    fn member(&mut self, folder: &str) -> Result<(), String> {
        let folder = folder.split('[').next().unwrap_or(folder).trim_start_matches("./").trim_end_matches('/');
        if matches!(folder, "" | ".") || self.needs.members.contains(folder) {
            return Ok(());
        }
        let read = |name| self.project.text(&format!("{folder}/{name}")).unwrap_or_default();
        let script = read("setup.py");
        if folder.starts_with('/') || folder.contains('\n') || (read("pyproject.toml").is_empty() && script.is_empty())
        {
            self.needs.unfetchable.insert(without_credentials(folder));
            return Ok(());
        }
        self.needs.members.insert(folder.into());
        let manifest = self.project.toml(&format!("{folder}/pyproject.toml"))?;
        self.member_names.insert(name_in(&manifest).or_else(|| name_set_up_by(&script)).unwrap_or_default());
        let listed =
            [&manifest["project"]["dependencies"], &manifest["dependency-groups"]["dev"]].into_iter().flat_map(items);
        self.pending.extend(
            listed
                .filter_map(Value::as_str)
                .map(Into::into)
                .chain(from_poetry(&manifest["tool"]["poetry"]["dependencies"])),
        );
        items(&manifest["build-system"]["requires"]).for_each(|asked| self.requirement(BUILD, text_of(asked)));
        Ok(())
    }

    fn pyproject(&mut self, manifest: &Value) {
        let (project, poetry) = (&manifest["project"], &manifest["tool"]["poetry"]);
        let texts = |list: &Value| items(list).filter_map(Value::as_str).map(String::from).collect::<Vec<_>>();
        self.own_name = name_in(manifest).unwrap_or_default();
        self.pending.extend(texts(&project["dependencies"]).into_iter().chain(from_poetry(&poetry["dependencies"])));
        for (name, list) in fields(&project["optional-dependencies"]) {
            self.optional.insert(format!("extra {}", normalised(name)), texts(list));
        }
        for (name, list) in fields(&manifest["dependency-groups"]) {
            let included = items(list)
                .filter_map(|item| Some(format!("-r group {}", normalised(item["include-group"].as_str()?))));
            self.optional
                .insert(format!("group {}", normalised(name)), texts(list).into_iter().chain(included).collect());
        }
        let groups = fields(&poetry["group"]).map(|(name, group)| (name.as_str(), from_poetry(&group["dependencies"])));
        let older = [from_poetry(&poetry["dev-dependencies"]), texts(&manifest["tool"]["uv"]["dev-dependencies"])];
        for (name, list) in groups.chain(older.map(|list| ("dev", list))).filter(|(_, list)| !list.is_empty()) {
            self.optional.entry(format!("group {}", normalised(name))).or_default().extend(list);
        }
        for requirement in texts(&manifest["build-system"]["requires"]) {
            self.requirement(BUILD, &requirement);
        }
    }

    /// setup.py is a program, so only lists that are written out in it are seen here. pip finds the rest.
    fn setuptools(&mut self) -> Result<(), String> {
        let settings = ini(&self.project.text("setup.cfg")?);
        self.pending.extend(lines_of(settings.get_from(Some("options"), "install_requires")));
        for (name, list) in settings.section(Some("options.extras_require")).into_iter().flatten() {
            self.optional.insert(format!("extra {}", normalised(name)), lines_of(Some(list)).collect());
        }
        let script = self.project.text("setup.py").unwrap_or_default();
        if self.own_name.is_empty() {
            self.own_name = settings
                .get_from(Some("metadata"), "name")
                .map(normalised)
                .or_else(|| name_set_up_by(&script))
                .unwrap_or_default();
        }
        let code: Vec<_> = script.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
        for list in SETUP_LIST.captures_iter(&code.join("\n")) {
            let listed = QUOTED.captures_iter(&list[1]).map(|found| found.extract::<1>().1[0].to_owned());
            self.pending.extend(listed.filter(|line| REQUIREMENT.is_match(line)));
        }
        Ok(())
    }

    /// One line of a requirements file. Its index options are not followed: the user's own settings choose the index.
    fn take(&mut self, line: &str) -> Result<(), String> {
        let line = line.split(" #").next().unwrap_or(line).trim();
        let flagged = |flags: [&str; 2]| {
            flags.iter().find_map(|flag| line.strip_prefix(flag)).map(|rest| rest.trim_start_matches(['=', ' ']))
        };
        if let Some(name) = flagged(["--requirement", "-r"]) {
            if self.included.insert(name.into()) {
                self.needs.extras.extend(name.strip_prefix("extra ").map(Into::into));
                let lines = self.optional.get(name).cloned().map_or_else(|| self.lines_in(name), Ok)?;
                self.pending.extend(lines);
            }
        } else if let Some(name) = flagged(["--constraint", "-c"]) {
            self.lines_in(name)?.iter().for_each(|line| self.pin(line));
        } else if let Some(local) = flagged(["--editable", "-e"]).or(line.starts_with('.').then_some(line)) {
            self.own_extras(local.strip_prefix(".[").unwrap_or_default().trim_end_matches(']'));
            self.member(local)?;
        } else if !line.is_empty() && !line.starts_with(['#', '-']) {
            self.requirement("", line.split(" --").next().unwrap_or(line));
            if line.contains("--hash") {
                self.pin(line);
            }
        }
        Ok(())
    }

    fn lines_in(&self, name: &str) -> Result<Vec<String>, String> {
        let folder = name.rsplit_once('/').map_or(".", |(folder, _)| folder);
        let beside = |line: &str| match line.trim().split_once([' ', '=']) {
            Some((flag @ ("-r" | "-c" | "--requirement" | "--constraint"), other)) => {
                let other = other.split(" #").next().unwrap_or(other).trim();
                format!(
                    "{flag} {}",
                    crate::snapshot::RelPath::typed(&format!("{folder}/{other}"))
                        .map_or(other.into(), |path| path.to_string())
                )
            }
            _ => line.into(),
        };
        Ok(self.project.text(name)?.replace("\r\n", "\n").replace("\\\n", " ").lines().map(beside).collect())
    }

    fn own_extras(&mut self, extras: &str) {
        let named = extras.split(',').map(normalised).filter(|extra| !extra.is_empty());
        self.pending.extend(named.map(|extra| format!("-r extra {extra}")));
    }

    fn requirement(&mut self, prefix: &str, text: &str) {
        let Some(parts) = REQUIREMENT.captures(text.trim()) else {
            return self.needs.unfetchable.extend([without_credentials(text)]);
        };
        let [extras, versions, marker] = [2, 3, 4].map(|index| parts.get(index).map_or("", |part| part.as_str()));
        let name = normalised(&parts[1]);
        if name == self.own_name && prefix.is_empty() {
            self.own_extras(extras);
        } else if versions.starts_with('@') {
            self.needs.unfetchable.insert(name);
        } else {
            let extras = if extras.is_empty() { String::new() } else { format!("[{extras}]") };
            let versions = format!("{extras}{versions}").replace([' ', '\t', '(', ')'], "");
            let marker = marker.replace('\'', "\"").split_whitespace().collect::<Vec<_>>().join(" ");
            self.needs.declare(&format!("{prefix}{name}"), &(versions + &marker));
        }
    }

    fn pin(&mut self, line: &str) {
        let mut words = line.split(" #").next().unwrap_or(line).split(" --");
        let parts = words.next().and_then(|first| REQUIREMENT.captures(first.trim()));
        let Some((parts, version)) =
            parts.as_ref().and_then(|parts| Some((parts, parts.get(3)?.as_str().strip_prefix("==")?)))
        else {
            return;
        };
        let hashes = words.filter_map(|word| word.trim().strip_prefix("hash=sha256:")).map(Into::into).collect();
        let condition = parts.get(4).map_or("", |marker| marker.as_str()[1..].trim()).into();
        self.needs.lock(&normalised(&parts[1]), Locked { version: version.trim().into(), condition, hashes });
    }
}

fn name_in(manifest: &Value) -> Option<String> {
    manifest["project"]["name"].as_str().or(manifest["tool"]["poetry"]["name"].as_str()).map(normalised)
}

fn name_set_up_by(script: &str) -> Option<String> {
    SETUP_NAME.captures(script).map(|found| normalised(&found[1]))
}

fn read_locked(package: &Value, needs: &mut Needs) {
    let (name, source) = (normalised(text_of(&package["name"])), &package["source"]);
    let kind = source["type"].as_str().or(fields(source).next().map(|(kind, _)| kind.as_str()));
    match kind {
        None | Some("registry" | "legacy") => {
            let files = items(&package["wheels"]).chain(items(&package["files"])).chain([&package["sdist"]]);
            let hashes =
                files.filter_map(|file| text_of(&file["hash"]).strip_prefix("sha256:")).map(Into::into).collect();
            let markers = items(&package["resolution-markers"]).chain([&package["markers"]]).filter_map(Value::as_str);
            let condition = markers.map(|marker| format!("({marker})")).collect::<Vec<_>>().join(" or ");
            needs.lock(&name, Locked { version: text_of(&package["version"]).into(), condition, hashes });
        }
        Some("git" | "url") => needs.unfetchable.extend(needs.declared.remove(&name).map(|_| name)),
        Some(_) => drop(needs.declared.remove(&name)),
    }
}

/// Poetry's own tables, as standard requirements.
fn from_poetry(table: &Value) -> Vec<String> {
    let convert = |(name, asked): (&String, &Value)| {
        let version = asked.as_str().unwrap_or(text_of(&asked["version"])).trim();
        let numbers: Vec<u64> =
            version.trim_start_matches(['^', '~']).split('.').map_while(|part| part.trim().parse().ok()).collect();
        let below = |at: usize| {
            numbers
                .iter()
                .take(at + 1)
                .enumerate()
                .map(|(index, number)| (number + u64::from(index == at)).to_string())
                .collect::<Vec<_>>()
                .join(".")
        };
        let versions = match version.as_bytes() {
            _ if version.contains('|') => String::new(),
            [b'^', ..] => format!(
                ">={},<{}",
                &version[1..],
                below(numbers.iter().position(|number| *number > 0).unwrap_or(numbers.len().saturating_sub(1)))
            ),
            [b'~', b'0'..=b'9', ..] => format!(">={},<{}", &version[1..], below(numbers.len().clamp(1, 2) - 1)),
            [b'0'..=b'9', ..] => format!("=={version}"),
            _ => version.trim_start_matches('*').into(),
        };
        let extras = items(&asked["extras"]).map(text_of).collect::<Vec<_>>().join(",");
        let python = asked["python"]
            .as_str()
            .and_then(|python| python.strip_prefix('<'))
            .map(|below| format!("python_version < '{}'", below.trim()));
        let marker = asked["markers"]
            .as_str()
            .map(String::from)
            .or(python)
            .map(|marker| format!("; {marker}"))
            .unwrap_or_default();
        let is_remote = !asked["git"].is_null() || !asked["url"].is_null();
        if is_remote { format!("{name} @ a repository") } else { format!("{name}[{extras}]{versions}{marker}") }
    };
    fields(table)
        .filter(|(name, asked)| *name != "python" && asked["optional"] != true && asked["path"].is_null())
        .map(convert)
        .collect()
}

/// A file that Python's parser would refuse declares nothing.
fn ini(text: &str) -> Ini {
    let options = ParseOption {
        enabled_quote: false,
        enabled_escape: false,
        enabled_indented_mutiline_value: true,
        ..ParseOption::default()
    };
    Ini::load_from_str_opt(&text.replace("\r\n", "\n"), options).unwrap_or_default()
}

fn lines_of(value: Option<&str>) -> impl Iterator<Item = String> {
    value
        .unwrap_or_default()
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("file:"))
        .map(Into::into)
}

fn without_credentials(url: &str) -> String {
    crate::text::first_characters(&crate::text::without_credentials(url), 100)
}

fn normalised(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '.'], "-")
}

/// A wheel's name has no dash in the package's name, and an sdist's has none in the version.
pub fn package_of(file: &str) -> Option<String> {
    let (name, _) = if file.ends_with(".whl") { file.split_once('-') } else { file.rsplit_once('-') }?;
    Some(normalised(name))
}
