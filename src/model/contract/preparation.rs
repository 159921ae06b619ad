//! What a contract has happen in each sandbox before its command: variables, services and set-up.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Check, Contract};
use crate::model::{Error, claim::RecordedCommand, policy::Policy};

const MAX_SERVICES: usize = 10;
const MAX_SETUP_COMMANDS: usize = 20;
const MAX_VARIABLE_BYTES: usize = 64 << 10;
/// The adapters load through these, or they would load other code ahead of the adapters.
const RESERVED: [&str; 8] =
    ["PATH", "HOME", "ENV", "BASH_ENV", "PYTHONPATH", "PYTHONHOME", "PYTEST_ADDOPTS", "PYTEST_PLUGINS"];
const RESERVED_PREFIXES: [&str; 2] = ["LD_", "REPROVE_"];

/// A server that the tests use. It listens on the sandbox's own loopback, and starts empty in each run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Service {
    /// A server that `env build` installs. Give this or `command`.
    pub kind: Option<ServiceKind>,
    /// Of that server, such as "17". The newest by default.
    pub version: Option<String>,
    /// The port of that server. Its usual one by default.
    pub port: Option<u16>,
    /// The variables that get that server's URL, in place of `DATABASE_URL` or `REDIS_URL`.
    pub url_variables: Vec<String>,
    /// Starts a server of the project's own, in the check's folder.
    pub command: Option<String>,
    /// Exits 0 once that server can be used.
    pub ready: Option<String>,
}

/// A server that reprove knows how to install and start.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ServiceKind {
    Postgres,
    Redis,
}

/// All that comes before one command.
#[derive(Debug, Clone, Default)]
pub struct Preparation {
    pub variables: BTreeMap<String, String>,
    pub services: Vec<Start>,
    pub setup: Vec<String>,
}

/// How one service is started.
#[derive(Debug, Clone)]
pub struct Start {
    pub name: String,
    pub command: String,
    pub ready: String,
}

impl ServiceKind {
    /// Its name on conda-forge.
    pub fn package(self) -> &'static str {
        match self {
            Self::Postgres => "postgresql",
            Self::Redis => "redis-server",
        }
    }

    fn usual_port(self) -> u16 {
        match self {
            Self::Postgres => 5432,
            Self::Redis => 6379,
        }
    }

    /// The usual variable for its URL, and the URL.
    fn url(self, port: u16) -> (&'static str, String) {
        match self {
            Self::Postgres => ("DATABASE_URL", format!("postgresql://postgres:postgres@127.0.0.1:{port}/postgres")),
            Self::Redis => ("REDIS_URL", format!("redis://127.0.0.1:{port}/0")),
        }
    }
}

impl Service {
    fn port(&self) -> Option<u16> {
        self.kind.map(|kind| self.port.unwrap_or(kind.usual_port()))
    }

    fn urls(&self) -> Vec<(String, String)> {
        let Some((usual, url)) = self.kind.zip(self.port()).map(|(kind, port)| kind.url(port)) else {
            return Vec::new();
        };
        let names = if self.url_variables.is_empty() { &[usual.into()][..] } else { &self.url_variables };
        names.iter().map(|name| (name.clone(), url.clone())).collect()
    }

    fn start(&self, name: &str) -> Start {
        let own = |command: &Option<String>, step| match self.kind.zip(self.port()) {
            Some((kind, port)) => format!("exec /reprove/env/service.sh {} {step} {port}", kind.package()),
            None => command.clone().unwrap_or_default(),
        };
        Start { name: name.into(), command: own(&self.command, "start"), ready: own(&self.ready, "ready") }
    }

    fn problem(&self) -> Option<&'static str> {
        let is_given = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.trim().is_empty());
        let has_settings = self.version.is_some() || self.port.is_some() || !self.url_variables.is_empty();
        match self.kind {
            Some(_) if self.command.is_some() || self.ready.is_some() => Some("give `kind` or `command`, and not both"),
            Some(_) if self.port.is_some_and(|port| port < 1024) => Some("`port` must be 1024 or more"),
            Some(_)
                if self.version.as_ref().is_some_and(|own| own.split('.').any(|part| part.parse::<u32>().is_err())) =>
            {
                Some("`version` must be a number in quotes, such as \"17\"")
            }
            Some(_) => None,
            None if !is_given(&self.command) || !is_given(&self.ready) => Some("give `kind`, or `command` and `ready`"),
            None => has_settings.then_some("`version`, `port` and `url_variables` go only with `kind`"),
        }
    }
}

impl Contract {
    pub fn services_of<'a>(&'a self, check: &'a Check) -> impl Iterator<Item = (&'a String, &'a Service)> {
        let chosen = check.services.as_ref();
        self.services.iter().filter(move |(name, _)| chosen.is_none_or(|chosen| chosen.contains(name)))
    }

    /// The check with this command, or else the first in the same folder.
    pub fn check_for(&self, recorded: &RecordedCommand) -> Option<&Check> {
        let checks = self.checks().into_iter().map(|(_, check)| check);
        let beside = checks.filter(|check| check.recorded().is_in_the_folder_of(recorded));
        beside.min_by_key(|check| check.command.trim() != recorded.command.trim())
    }

    /// The policy has the same say on these commands as on a check's own.
    pub fn preparation_for(&self, recorded: &RecordedCommand, policy: &Policy) -> Result<Preparation, Error> {
        let mut preparation = Preparation::default();
        let Some(check) = self.check_for(recorded) else {
            return Preparation { variables: self.variables.clone(), ..preparation }.under(policy);
        };
        for (name, service) in self.services_of(check) {
            service.command.iter().chain(&service.ready).try_for_each(|command| policy.admit_command(command))?;
            preparation.variables.extend(service.urls());
            preparation.services.push(service.start(name));
        }
        check.setup.iter().try_for_each(|command| policy.admit_command(command))?;
        preparation.variables.extend(self.variables.clone().into_iter().chain(check.variables.clone()));
        Preparation { setup: check.setup.clone(), ..preparation }.under(policy)
    }

    pub(super) fn validate_preparation(&self) -> Result<(), String> {
        if self.services.len() > MAX_SERVICES {
            return Err(format!("it has more than {MAX_SERVICES} services"));
        }
        for (name, service) in &self.services {
            let others = || self.services.iter().filter(|(other, _)| *other != name).map(|(_, other)| other);
            let shares_a_url = |other: &Service| {
                other.urls().iter().any(|(theirs, _)| service.urls().iter().any(|(own, _)| own == theirs))
            };
            let clashes = |other: &Service| {
                (other.port().is_some() && other.port() == service.port())
                    || shares_a_url(other)
                    || (other.kind.is_some() && other.kind == service.kind && other.version != service.version)
            };
            let clash = "another service has its port or its URL's variable, or is another version of the same server";
            if let Some(problem) = service.problem().or(others().any(clashes).then_some(clash)) {
                return Err(format!("in the service {name:?}, {problem}"));
            }
            validate_variables(&service.urls().into_iter().collect())?;
        }
        for (name, check) in &self.checks {
            if let Some(unknown) = check.services.iter().flatten().find(|own| !self.services.contains_key(*own)) {
                return Err(format!("the check {name:?} names the service {unknown:?}, and there is none"));
            } else if check.setup.len() > MAX_SETUP_COMMANDS {
                return Err(format!("the check {name:?} has more than {MAX_SETUP_COMMANDS} `setup` commands"));
            }
            let own = |check: &Check| {
                (check.image.clone(), check.variables.clone(), check.setup.clone(), check.services.clone())
            };
            if self.check_for(&check.recorded()).is_some_and(|first| own(first) != own(check)) {
                return Err(format!(
                    "the check {name:?} has another's command and folder. Tell them apart in `command`"
                ));
            }
            validate_variables(&check.variables)?;
        }
        validate_variables(&self.variables)
    }
}

impl Preparation {
    fn under(self, policy: &Policy) -> Result<Self, Error> {
        let fixed = &policy.rules.environment;
        match self.variables.iter().find(|(name, value)| fixed.get(*name).is_some_and(|own| own != *value)) {
            Some((name, _)) => Err(Error::not_permitted(format!(
                "The policy `{}` sets {name}, so the contract may not. Remove it there, or use another policy.",
                policy.name
            ))),
            None => Ok(self),
        }
    }

    /// The text of every command that it runs.
    pub fn commands(&self) -> impl Iterator<Item = &String> {
        self.setup.iter().chain(self.services.iter().flat_map(|start| [&start.command, &start.ready]))
    }
}

fn validate_variables(variables: &BTreeMap<String, String>) -> Result<(), String> {
    if variables.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_VARIABLE_BYTES {
        return Err(format!("its variables are larger than {} KiB", MAX_VARIABLE_BYTES >> 10));
    }
    for (name, value) in variables {
        let is_a_name = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|each| each.is_ascii_alphanumeric() || each == '_');
        if !is_a_name || value.contains('\0') {
            return Err(format!(
                "the variable {name:?} needs a name of letters, digits and `_`, and a value with no NUL"
            ));
        } else if RESERVED.contains(&name.as_str()) || RESERVED_PREFIXES.iter().any(|start| name.starts_with(start)) {
            return Err(format!("{name} decides how the adapters load, so a contract may not set it"));
        }
    }
    Ok(())
}
