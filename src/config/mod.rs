//! The operator's configuration file.

mod accounts;
mod cluster;
mod policies;

use std::{
    collections::BTreeMap,
    fs,
    num::{NonZeroU16, NonZeroU32, NonZeroU64, NonZeroUsize},
    ops::Range,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use etcetera::BaseStrategy;
use serde::Deserialize;

pub use cluster::ClusterSettings;
pub use policies::Policies;

use crate::{
    input,
    model::{Error, policy::Grantee},
    text,
};

const VERSION: u32 = 1;
/// Each uid costs a line in the sandbox's `/etc/passwd`.
const MAX_SANDBOX_UIDS: u32 = 10_000;

/// The daemon's settings.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    version: u32,
    pub socket: Option<PathBuf>,
    pub socket_mode: u32,
    /// Besides root and the daemon's own user.
    pub administrators: Vec<Grantee>,
    /// Who may read the metrics, besides the administrators.
    pub monitors: Vec<Grantee>,
    pub policy_dir: Option<PathBuf>,
    /// The policies that callers may ask for. The first applies when they name none.
    pub policies: Option<Vec<String>>,
    /// What a daemon signs bundles with. Without one, it makes a key in its state folder.
    pub signing_key: Option<PathBuf>,
    pub concurrent_runs: NonZeroUsize,
    /// What the memory limits of all live sandboxes may add up to.
    pub memory_mib: NonZeroU64,
    pub min_free_mib: u32,
    first_sandbox_uid: u32,
    sandbox_uid_count: u32,
    pub engine_timeout_seconds: u32,
    pub engine_wait_seconds: u32,
    pub shutdown_grace_seconds: u32,
    pub idle_seconds: NonZeroU32,
    /// With it, sandboxes are Pods.
    pub kubernetes: Option<ClusterSettings>,
    pub pool: PoolSettings,
    pub per_caller: PerCaller,
    pub retention: Retention,
    pub held_out: BTreeMap<String, HeldOutSuite>,
}

/// How many sandboxes are started ahead, and how long they wait.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PoolSettings {
    size: Option<u16>,
    pub idle_seconds: NonZeroU32,
    /// For the files that waiting sandboxes hold.
    pub memory_mib: u32,
}

impl Default for PoolSettings {
    fn default() -> Self {
        let memory_mib = (host_memory_mib() / 8).try_into().unwrap_or(u32::MAX);
        Self { size: None, idle_seconds: NonZeroU32::MIN.saturating_add(1799), memory_mib }
    }
}

fn host_memory_mib() -> u64 {
    let host = rustix::system::sysinfo();
    (host.totalram * u64::from(host.mem_unit)) >> 20
}

/// What one caller may use at most.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PerCaller {
    /// Requests that are being uploaded, waiting or running.
    pub queued: NonZeroU32,
    pub running: NonZeroU32,
    pub connections: NonZeroU32,
    pub requests_per_minute: NonZeroU32,
    pub upload_mib: NonZeroU32,
    pub stored_mib: NonZeroU32,
    /// File contents that later uploads need not repeat.
    pub kept_mib: u32,
}

impl Default for PerCaller {
    fn default() -> Self {
        let [queued, running, connections, requests_per_minute, upload_mib, stored_mib] =
            [256, u32::MAX, 320, 6000, 6144, 16_384].map(|value| NonZeroU32::new(value).expect("a fixed number"));
        Self { queued, running, connections, requests_per_minute, upload_mib, stored_mib, kept_mib: 4096 }
    }
}

/// How long results are kept, and how much of them.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub days: NonZeroU16,
    /// For each caller, so that nobody can push another's results out.
    pub mib: NonZeroU32,
}

impl Default for Retention {
    fn default() -> Self {
        Self { days: NonZeroU16::MIN.saturating_add(29), mib: NonZeroU32::MIN.saturating_add(2047) }
    }
}

/// A suite that callers may try and cannot read.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeldOutSuite {
    /// A folder, laid out as the workspace is.
    pub tests: Option<PathBuf>,
    /// Cases for `evaluate`.
    pub suite: Option<PathBuf>,
    /// For each caller.
    pub attempts: NonZeroU16,
}

impl Default for Config {
    fn default() -> Self {
        let at_least = NonZeroUsize::MIN.saturating_add(3);
        Self {
            version: VERSION,
            socket: None,
            socket_mode: 0o660,
            administrators: Vec::new(),
            monitors: Vec::new(),
            policy_dir: None,
            policies: None,
            signing_key: None,
            concurrent_runs: thread::available_parallelism().map_or(at_least, |cores| cores.max(at_least)),
            memory_mib: NonZeroU64::MIN.saturating_add(host_memory_mib()),
            min_free_mib: 256,
            // A block that systemd leaves unassigned, and low enough for engines that map only 65,536 ids.
            first_sandbox_uid: 60706,
            sandbox_uid_count: 478,
            engine_timeout_seconds: 30,
            engine_wait_seconds: 60,
            shutdown_grace_seconds: 30,
            idle_seconds: NonZeroU32::MIN.saturating_add(59),
            kubernetes: None,
            pool: PoolSettings::default(),
            per_caller: PerCaller::default(),
            retention: Retention::default(),
            held_out: BTreeMap::new(),
        }
    }
}

impl Config {
    /// Reads the named file, which must exist, or else the user's own, which need not.
    pub fn load(named: Option<&Path>) -> Result<Self, Error> {
        let own = etcetera::choose_base_strategy().ok().map(|dirs| dirs.config_dir().join("reprove/config.toml"));
        let Some(path) = named.or(own.as_deref()) else { return Ok(Self::default()) };
        let mut config =
            if named.is_some() || path.exists() { read_settings(path, Self::parse)? } else { Self::default() };

        let folder = path.parent().unwrap_or(Path::new("."));
        config.socket = config.socket.map(|socket| folder.join(socket));
        config.signing_key = config.signing_key.map(|key| folder.join(key));
        config.policy_dir = match config.policy_dir {
            Some(dir) => Some(folder.join(dir)),
            None => Some(folder.join("policies")).filter(|dir| dir.exists()),
        };
        let suites = config.held_out.values_mut().flat_map(|suite| [&mut suite.tests, &mut suite.suite]);
        let cluster = config.kubernetes.iter_mut().flat_map(|own| [&mut own.kubeconfig, &mut own.registry_login]);
        for path in suites.chain(cluster).flatten() {
            *path = folder.join(&path);
        }
        Ok(config)
    }

    pub fn sandbox_uids(&self) -> Range<u32> {
        self.first_sandbox_uid..self.first_sandbox_uid.saturating_add(self.sandbox_uid_count)
    }

    pub fn pool_size(&self) -> usize {
        self.pool.size.map_or(2 * self.concurrent_runs.get(), Into::into)
    }

    pub fn idle(&self) -> Duration {
        Duration::from_secs(self.idle_seconds.get().into())
    }

    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.engine_timeout_seconds.into())
    }

    pub fn min_free_bytes(&self) -> u64 {
        u64::from(self.min_free_mib) << 20
    }

    fn parse(text: &str) -> Result<Self, String> {
        let config: Self = input::from_toml(text)?;
        let uids = config.sandbox_uids();
        let is_unusable = |(name, suite): &(&String, &HeldOutSuite)| {
            let is_plain = !name.is_empty() && name.chars().all(|each| each.is_alphanumeric() || "-_".contains(each));
            !is_plain || (suite.tests.is_none() && suite.suite.is_none())
        };
        let problem = if config.version != VERSION {
            format!("`version` is {}, and this release reads version {VERSION}", config.version)
        } else if config.socket_mode > 0o777 || config.socket_mode & 0o600 != 0o600 {
            "`socket_mode` must be an octal mode that the owner can use, such as 0o660".into()
        } else if uids.start < 1000 || uids.end > i32::MAX.unsigned_abs() {
            "`first_sandbox_uid` must be 1000 or more, and the range must end below 2^31".into()
        } else if uids.len() < config.concurrent_runs.get() || config.sandbox_uid_count > MAX_SANDBOX_UIDS {
            format!("`sandbox_uid_count` must be between `concurrent_runs` and {MAX_SANDBOX_UIDS}")
        } else if config.engine_timeout_seconds == 0 {
            "`engine_timeout_seconds` must be 1 or more".into()
        } else if let Some(problem) = config.kubernetes.as_ref().and_then(ClusterSettings::problem) {
            problem.into()
        } else if let Some((name, _)) = config.held_out.iter().find(is_unusable) {
            format!("`held_out.{name}` needs `tests` or `suite`, and a name of letters, digits, `-` and `_`")
        } else {
            return Ok(config);
        };
        Err(problem)
    }
}

/// Reads and parses one of the operator's files, naming it in any error.
pub fn read_settings<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Error> {
    fs::read(path)
        .map_err(|error| format!("{error}. Name a file that exists and that you may read"))
        .and_then(|bytes| parse(&text::decode(&bytes)?))
        .map_err(|problem| Error::bad_configuration(format!("Cannot use {}: {problem}.", path.display())))
}

#[cfg(test)]
mod tests {
    use super::Config;

    #[test]
    fn each_bad_setting_is_named() {
        for (text, named) in [
            ("\nsokcet = 'a'", "line 2: unknown field `sokcet`"),
            ("version = 2", "`version` is 2"),
            ("[held_out.a]\nattempts = 1", "`held_out.a` needs"),
            ("[held_out.'../a']\ntests = 't'\nattempts = 1", "`held_out.../a` needs"),
            ("socket_mode = 660", "`socket_mode`"),
            ("first_sandbox_uid = 0", "`first_sandbox_uid`"),
            ("concurrent_runs = 9\nsandbox_uid_count = 8", "`sandbox_uid_count`"),
            ("engine_timeout_seconds = 0", "`engine_timeout_seconds`"),
            ("[kubernetes]", "`kubernetes.repository`"),
            ("[kubernetes]\nrepository = 'registry.example/a:1'", "`kubernetes.repository`"),
            ("[kubernetes]\nrepository = 'registry.example/../a'", "`kubernetes.repository`"),
            ("[kubernetes]\nrepository = 'registry.example/a'\nnamespace = 'a/b'", "`kubernetes.namespace`"),
            ("[per_caller]\nqueued = 0", "line 2: `per_caller.queued` is 0, and must be a whole number from 1 to"),
            ("[retention]\nday = 1", "line 2: unknown field `day`"),
        ] {
            let problem = Config::parse(text).unwrap_err();
            assert!(problem.contains(named), "{problem}");
        }
    }
}
