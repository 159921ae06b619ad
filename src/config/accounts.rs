//! Looks up the host's users and groups.

use nix::unistd::{Group, Uid, User};

use crate::model::policy::{Caller, Grantee, Written};

impl TryFrom<Written> for Grantee {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let text = match &written {
            Written::Uid(uid) => return Ok(Self::User(*uid)),
            Written::Text(text) => text.trim(),
        };
        let user = |name: &str| name.parse().ok().or_else(|| Some(User::from_name(name).ok()??.uid.as_raw()));
        let group = |name: &str| name.parse().ok().or_else(|| Some(Group::from_name(name).ok()??.gid.as_raw()));
        let found = match text.strip_prefix('@') {
            Some(name) => group(name).map(Self::Group),
            None if text == "*" => Some(Self::Anyone),
            None => user(text).map(Self::User),
        };
        found.ok_or_else(|| format!("this system has no user or group {text:?}; correct the name, or give its number"))
    }
}

impl Caller {
    pub fn this_process() -> Self {
        let groups = rustix::process::getgroups().unwrap_or_default().into_iter().chain([rustix::process::getegid()]);
        Self { uid: rustix::process::geteuid().as_raw(), groups: groups.map(|group| group.as_raw()).collect() }
    }

    pub fn name(&self) -> Option<String> {
        Some(User::from_uid(Uid::from_raw(self.uid)).ok()??.name)
    }
}
