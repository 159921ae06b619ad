//! What the operator's files say, as of the last reload.

use std::{
    sync::{Arc, RwLock},
    time::Duration,
};

use super::{DAY, scheduler::Demand};
use crate::{
    config::{Config, Policies},
    model::{
        Error,
        claim::Options,
        policy::{Caller, EffectivePolicy, Rules},
    },
};

/// The configuration and the policies. A reload replaces all of it or none.
pub struct Settings {
    pub config: Config,
    pub policies: Policies,
}

impl Settings {
    pub fn load(config: Config) -> Result<Self, Error> {
        Ok(Self { policies: Policies::load(&config)?, config })
    }
}

/// A handle by which every part of the service sees a reload.
#[derive(Clone)]
pub struct SharedSettings(Arc<RwLock<Arc<Settings>>>);

impl SharedSettings {
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(RwLock::new(Arc::new(settings))))
    }

    pub fn current(&self) -> Arc<Settings> {
        Arc::clone(&self.0.read().expect("no panic under this lock"))
    }

    pub fn replace(&self, settings: Settings) {
        *self.0.write().expect("no panic under this lock") = Arc::new(settings);
    }

    pub fn effective(&self, caller: &Caller, options: &Options) -> Result<EffectivePolicy, Error> {
        self.current().policies.get(options.policy.as_deref(), caller)?.admit(options)
    }

    /// A request whose policy is closed to it will start no sandbox, and needs no memory.
    pub fn demand(&self, caller: &Caller, policy: Option<&str>, memory_mib: fn(&Rules) -> u64) -> Demand {
        let settings = self.current();
        let memory_mib = settings.policies.get(policy, caller).map_or(0, |policy| memory_mib(&policy.rules));
        Demand { uid: caller.uid, memory_mib, most: settings.config.per_caller.running.get() as usize }
    }

    /// `days` stands in for `retention.days`.
    pub fn max_age(&self, days: Option<u16>) -> Duration {
        DAY * days.unwrap_or(self.current().config.retention.days.get()).into()
    }

    pub fn is_administrator(&self, caller: &Caller) -> bool {
        [rustix::process::geteuid().as_raw(), 0].contains(&caller.uid)
            || caller.is_among(&self.current().config.administrators)
    }

    pub fn require_administrator(&self, caller: &Caller, action: &str) -> Result<(), Error> {
        if self.is_administrator(caller) { Ok(()) } else { Err(not_an_administrator(caller.uid, action)) }
    }
}

pub fn not_an_administrator(uid: u32, action: &str) -> Error {
    Error::not_permitted(format!("Only the daemon's administrators may {action}, and uid {uid} is not one. Ask one."))
}
