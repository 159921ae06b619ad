//! Loads the built-in policies and the operator's own.

use std::{collections::BTreeMap, fs, path::Path};

use serde::Deserialize;
use toml::de::{DeTable, DeValue, Deserializer};

use super::{Caller, Policy, Rules};
use crate::{
    claim::{Finding, Reason},
    config::{Config, read_settings},
    input::toml_problem,
    snapshot::RelPath,
    text::sha256_hex,
};

const VERSION: u32 = 1;
const DEFAULT: &str = include_str!("../../policies/default.toml");
const BUILT_IN: [(&str, &str); 2] = [("default", DEFAULT), ("strict", include_str!("../../policies/strict.toml"))];
const MAX_ENVIRONMENT_BYTES: usize = 64 << 10;

/// The policies that callers may ask for. The first applies when they name none.
pub struct Policies(Vec<Policy>);

impl Policies {
    pub fn load(config: &Config) -> Result<Self, Finding> {
        let mut known = BTreeMap::new();
        for (name, text) in BUILT_IN {
            known.insert(
                name.to_owned(),
                parse(name, text).map_err(|problem| Reason::InstrumentFault.because(problem))?,
            );
        }
        if let Some(folder) = &config.policy_dir {
            known.extend(read_folder(folder)?.into_iter().map(|policy| (policy.name.clone(), policy)));
        }
        let Some(offered) = &config.policies else {
            let mut all: Vec<_> = known.into_values().collect();
            all.sort_by_key(|policy| policy.name != "default");
            return Ok(Self(all));
        };
        let find = |name: &String| {
            known.get(&name.to_lowercase()).cloned().ok_or_else(|| {
                Reason::BadConfiguration.because(format!("`policies` lists {name:?}, and there is no {name}.toml."))
            })
        };
        offered.iter().map(find).collect::<Result<_, _>>().map(Self)
    }

    /// A policy that is closed to the caller is answered for as one that does not exist.
    pub fn get(&self, name: Option<&str>, caller: &Caller) -> Result<&Policy, Finding> {
        let offered = || self.0.iter().filter(|policy| caller.is_among(&policy.rules.callers.allowed));
        offered().find(|policy| name.is_none_or(|name| name.trim().to_lowercase() == policy.name)).ok_or_else(|| {
            let names: Vec<_> = offered().map(|policy| policy.name.as_str()).collect();
            Reason::NotPermitted.because(match name.filter(|_| !names.is_empty()) {
                Some(name) => format!("There is no policy {name:?} on offer. Use one of: {}.", names.join(", ")),
                None => format!("No policy is open to uid {}. Ask to be added to `callers.allowed`.", caller.uid),
            })
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Policy> {
        self.0.iter()
    }

    pub fn built_in(name: &str) -> Policy {
        let (_, text) = BUILT_IN.iter().find(|(own, _)| *own == name).expect("a fixed name");
        parse(name, text).expect("a fixed policy")
    }
}

fn read_folder(folder: &Path) -> Result<Vec<Policy>, Finding> {
    let unreadable = |error| {
        Reason::BadConfiguration.because(format!("Cannot read the policy folder {}: {error}.", folder.display()))
    };
    let mut policies: Vec<Policy> = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let file_name = entry.file_name().to_string_lossy().to_lowercase();
        let Some(name) = file_name.strip_suffix(".toml").filter(|name| !name.starts_with('.')) else { continue };
        if policies.iter().any(|policy| policy.name == name) {
            let folder = folder.display();
            return Err(
                Reason::BadConfiguration.because(format!("Two files in {folder} are named {file_name}. Remove one."))
            );
        }
        policies.push(read_settings(&entry.path(), |text| parse(name, text))?);
    }
    Ok(policies)
}

/// Keys that the text leaves out take the built-in default's values.
fn parse(name: &str, text: &str) -> Result<Policy, String> {
    let explain = |error| toml_problem(&error, text);
    let mut table = DeTable::parse(text).map_err(explain)?;
    fill_gaps(table.get_mut(), DeTable::parse(DEFAULT).map_err(explain)?.into_inner());
    let rules = Rules::deserialize(Deserializer::from(table)).map_err(explain)?;
    validate(&rules)?;
    Ok(Policy { name: name.to_owned(), sha256: sha256_hex(text), rules })
}

fn fill_gaps<'a>(table: &mut DeTable<'a>, defaults: DeTable<'a>) {
    for (key, default) in defaults {
        match table.get_mut(&key).map(toml::Spanned::get_mut) {
            None => drop(table.insert(key, default)),
            Some(DeValue::Table(inner)) => {
                if let DeValue::Table(inner_defaults) = default.into_inner() {
                    fill_gaps(inner, inner_defaults);
                }
            }
            Some(_) => {}
        }
    }
}

fn validate(rules: &Rules) -> Result<(), String> {
    if rules.version != VERSION {
        return Err(format!("`version` is {}, and this release reads version {VERSION}", rules.version));
    }
    // The engine and the kernel read zero as "no limit", so it must never get through.
    let limits = &rules.limits;
    for (key, value, range) in [
        ("limits.timeout_seconds", limits.timeout_seconds, 1..=86_400),
        ("limits.memory_mib", limits.memory_mib, 32..=1 << 22),
        ("environments.timeout_seconds", rules.environments.timeout_seconds, 1..=86_400),
        ("environments.memory_mib", rules.environments.memory_mib, 32..=1 << 22),
        ("environments.disk_mib", rules.environments.disk_mib, 1..=1 << 22),
        ("limits.pids", limits.pids, 16..=1 << 20),
        ("limits.open_files", limits.open_files(), 64..=1 << 20),
        ("limits.disk_mib", limits.disk_mib, 1..=1 << 22),
        ("limits.files", limits.files, 16..=100_000_000),
        ("limits.output_mib", limits.output_mib, 1..=1 << 20),
        ("limits.kept_output_kib", limits.kept_output_kib, 4..=8192),
    ] {
        if !range.contains(&value) {
            return Err(format!("`{key}` is {value}, and must be from {} to {}", range.start(), range.end()));
        }
    }
    if !(0.1..=1024.0).contains(&limits.cpus) {
        return Err(format!("`limits.cpus` is {}, and must be from 0.1 to 1024", limits.cpus));
    }
    if !(1..=200).contains(&rules.mutation.budget) || !(0.0..=1.0).contains(&rules.mutation.min_noticed) {
        return Err("`mutation.budget` must be from 1 to 200, and `mutation.min_noticed` from 0 to 1".into());
    }
    RelPath::typed(&rules.results.junit_xml).map_err(|problem| format!("in `results.junit_xml`, {problem}"))?;
    let environment = &rules.environment;
    let is_unusable =
        |(name, value): &(&String, &String)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0');
    if let Some((name, _)) = environment.iter().find(is_unusable) {
        return Err(format!("the environment variable {name:?} has an empty name, `=` in its name, or a NUL"));
    }
    if environment.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_ENVIRONMENT_BYTES {
        return Err(format!("`environment` is larger than {MAX_ENVIRONMENT_BYTES} bytes"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_left_out_take_the_defaults() {
        let limits = parse("mine", "[limits]\r\n\r\npids = 99\r\ncpus = 0.5\r\n").unwrap().rules.limits;
        assert_eq!((limits.pids, limits.cpus, limits.timeout_seconds), (99, 0.5, 600));
    }

    #[test]
    fn each_bad_key_is_named_with_its_line() {
        for (text, named) in [
            ("[limits]\npids = 20\nmemroy_mib = 64", "line 3: unknown field `memroy_mib`"),
            ("\nnetwork = true", "line 2: unknown field `network`"),
            ("[limits]\npids = 'many'", "line 2: `limits.pids` is the text \"many\", and must be a whole number"),
            ("[limits]\npids = 0", "`limits.pids` is 0"),
            ("[limits]\nopen_files = 3", "`limits.open_files` is 3"),
            ("[limits]\ncpus = nan", "`limits.cpus`"),
            ("[environment]\n'A=B' = 'c'", "\"A=B\""),
            ("[mutation]\nmin_noticed = 80", "`mutation.min_noticed` from 0 to 1"),
            ("[results]\njunit_xml = '../a.xml'", "leaves the workspace"),
            ("\n[split]\nsubject = ['/a']", "line 3"),
            ("\n[callers]\napprovers = ['no such']", "line 3: in `callers.approvers`, this system has no user"),
            ("version = 2", "`version` is 2"),
        ] {
            let problem = parse("mine", text).unwrap_err();
            assert!(problem.contains(named), "{problem}");
        }
    }

    #[test]
    fn callers_get_only_the_policies_on_offer() {
        let mut config = Config::default();
        config.policies = Some(vec!["strict".into()]);
        let policies = Policies::load(&config).unwrap();
        let caller = Caller::this_process();
        assert_eq!(policies.get(None, &caller).unwrap().name, "strict");
        assert_eq!(policies.get(Some("default"), &caller).unwrap_err().code, Reason::NotPermitted);
    }
}
