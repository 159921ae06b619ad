//! Loads the built-in policies and the operator's own.

use std::{collections::BTreeMap, fs, path::Path};

use super::{Config, read_settings};
use crate::model::{
    Error,
    policy::{
        Caller, Policy,
        parsing::{BUILT_IN, parse},
    },
};

/// The policies that callers may ask for. The first applies when they name none.
pub struct Policies(Vec<Policy>);

impl Policies {
    pub fn load(config: &Config) -> Result<Self, Error> {
        let mut known = BTreeMap::new();
        for (name, text) in BUILT_IN {
            known.insert(name.to_owned(), parse(name, text).map_err(Error::instrument_fault)?);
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
                Error::bad_configuration(format!("`policies` lists {name:?}, and there is no {name}.toml."))
            })
        };
        offered.iter().map(find).collect::<Result<_, _>>().map(Self)
    }

    /// A policy that is closed to the caller is answered for as one that does not exist.
    pub fn get(&self, name: Option<&str>, caller: &Caller) -> Result<&Policy, Error> {
        let offered = || self.0.iter().filter(|policy| caller.is_among(&policy.rules.callers.allowed));
        offered().find(|policy| name.is_none_or(|name| name.trim().to_lowercase() == policy.name)).ok_or_else(|| {
            let names: Vec<_> = offered().map(|policy| policy.name.as_str()).collect();
            Error::not_permitted(match name.filter(|_| !names.is_empty()) {
                Some(name) => format!("There is no policy {name:?} on offer. Use one of: {}.", names.join(", ")),
                None => format!("No policy is open to uid {}. Ask to be added to `callers.allowed`.", caller.uid),
            })
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Policy> {
        self.0.iter()
    }
}

fn read_folder(folder: &Path) -> Result<Vec<Policy>, Error> {
    let unreadable =
        |error| Error::bad_configuration(format!("Cannot read the policy folder {}: {error}.", folder.display()));
    let mut policies: Vec<Policy> = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let file_name = entry.file_name().to_string_lossy().to_lowercase();
        let Some(name) = file_name.strip_suffix(".toml").filter(|name| !name.starts_with('.')) else { continue };
        if policies.iter().any(|policy| policy.name == name) {
            let folder = folder.display();
            return Err(Error::bad_configuration(format!("Two files in {folder} are named {file_name}. Remove one.")));
        }
        policies.push(read_settings(&entry.path(), |text| parse(name, text))?);
    }
    Ok(policies)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Reason;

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
        let config = Config { policies: Some(vec!["strict".into()]), ..Config::default() };
        let policies = Policies::load(&config).unwrap();
        let caller = Caller::this_process();
        assert_eq!(policies.get(None, &caller).unwrap().name, "strict");
        assert_eq!(policies.get(Some("default"), &caller).unwrap_err().code(), Reason::NotPermitted);
    }
}
