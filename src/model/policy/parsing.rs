//! Reads a policy, and holds the built-in ones.

use serde::Deserialize;
use toml::de::{DeTable, DeValue, Deserializer};

use super::{Policy, Rules};
use crate::{input::toml_problem, model::tree::RelPath, text::sha256_hex};

const VERSION: u32 = 1;

const DEFAULT: &str = include_str!("../../../policies/default.toml");

pub const BUILT_IN: [(&str, &str); 2] =
    [("default", DEFAULT), ("strict", include_str!("../../../policies/strict.toml"))];

const MAX_ENVIRONMENT_BYTES: usize = 64 << 10;

/// Keys that the text leaves out take the built-in default's values.
pub fn parse(name: &str, text: &str) -> Result<Policy, String> {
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

impl Policy {
    pub fn built_in(name: &str) -> Policy {
        let (_, text) = BUILT_IN.iter().find(|(own, _)| *own == name).expect("a fixed name");
        parse(name, text).expect("a fixed policy")
    }
}
