//! Who asks, and the lists that grant them things.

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

/// An entry of a list of callers, as the file has it.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a uid, a user's name, \"@group\" or \"*\"")]
pub enum Written {
    Uid(u32),
    Text(String),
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
