//! Who asks, and the lists that grant them things.

use nix::unistd::{Group, Uid, User};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who is on the other end of the socket, as the kernel says.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Caller {
    pub uid: u32,
    /// The primary group too.
    pub groups: Vec<u32>,
}

impl Caller {
    pub fn this_process() -> Self {
        let groups = rustix::process::getgroups().unwrap_or_default().into_iter().chain([rustix::process::getegid()]);
        Self { uid: rustix::process::geteuid().as_raw(), groups: groups.map(|group| group.as_raw()).collect() }
    }

    pub fn name(&self) -> Option<String> {
        Some(User::from_uid(Uid::from_raw(self.uid)).ok()??.name)
    }

    pub fn is_among(&self, grantees: &[Grantee]) -> bool {
        grantees.iter().any(|grantee| match grantee {
            Grantee::Anyone => true,
            Grantee::User(uid) => *uid == self.uid,
            Grantee::Group(gid) => self.groups.contains(gid),
        })
    }
}

/// Names are looked up when the file is read, so that a misspelt one is an error there.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
pub enum Grantee {
    Anyone,
    User(u32),
    Group(u32),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a uid, a user's name, \"@group\" or \"*\"")]
enum Written {
    Uid(u32),
    Text(String),
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_goes_by_uid_name_or_group() {
        let grants = |list: &str, uid, group| {
            serde_json::from_str::<Vec<Grantee>>(list).map(|list| Caller { uid, groups: vec![group] }.is_among(&list))
        };
        for (list, uid, group) in [("[7]", 7, 1), (r#"["root"]"#, 0, 1), (r#"["@root"]"#, 5, 0), (r#"["@9"]"#, 5, 9)] {
            assert!(grants(list, uid, group).unwrap(), "{list}");
            assert!(!grants(list, 9, 7).unwrap(), "{list}");
        }
        assert!(grants(r#"["*"]"#, 9, 7).unwrap() && !grants("[]", 0, 0).unwrap());
        assert!(grants(r#"["@no such"]"#, 0, 0).unwrap_err().to_string().contains("no user or group"));
    }
}
