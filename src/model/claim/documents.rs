//! `run.json` and `claims.json`, in agentharness's format. Unknown keys are ignored, as they are there, except under
//! `expected`, where each is a condition.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Assertion, fields::Fields};
use crate::{
    model::{Error, tree::RelPath},
    text,
};

const MAX_CLAIMS: usize = 200;

pub fn parse_json<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T, Error> {
    let text = text::decode(bytes).map_err(|problem| unusable(name, problem))?;
    crate::input::unique_keys::from_str(&text).map_err(|problem| unusable(name, &problem))
}

fn unusable(name: &str, problem: &str) -> Error {
    Error::bad_input(format!("Cannot use {name}: {problem}."))
}

/// What the claimant says it did. None of it is believed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RunRecord {
    pub run_id: String,
    /// A path on the caller's machine, which is never stored.
    #[serde(skip)]
    pub workspace: String,
    pub changed_files: Vec<String>,
    pub commands: Vec<RecordedCommand>,
    pub outputs: Vec<String>,
}

/// A command that the claimant says it ran.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecordedCommand {
    pub command: String,
    pub working_dir: String,
    pub declared_exit_code: Option<i64>,
}

impl RecordedCommand {
    pub fn is_in_the_folder_of(&self, other: &Self) -> bool {
        RelPath::typed(&self.working_dir) == RelPath::typed(&other.working_dir)
    }
}

impl RunRecord {
    pub fn parse(document: &Value) -> Result<Self, Error> {
        let parse = || {
            let run = Fields::root(document)?;
            let artifacts = run.object("artifacts")?;
            let command = |fields: &Fields| {
                Ok(RecordedCommand {
                    command: fields.text("cmd")?.trim().to_owned(),
                    working_dir: fields.text("working_dir")?.to_owned(),
                    declared_exit_code: fields.integer("exit_code")?,
                })
            };
            let output = |fields: &Fields| fields.text("path").map(str::to_owned);
            Ok(Self {
                run_id: run.id("run_id")?,
                workspace: run.text("workspace")?.to_owned(),
                changed_files: artifacts.texts("changed_files")?.into_iter().map(str::to_owned).collect(),
                commands: artifacts.objects("commands")?.iter().map(command).collect::<Result<_, String>>()?,
                outputs: artifacts.objects("outputs")?.iter().map(output).collect::<Result<_, _>>()?,
            })
        };
        parse().map_err(|problem: String| unusable("the run file", &problem))
    }
}

/// The claims file.
#[derive(Debug)]
pub struct Claims {
    pub run_id: String,
    pub claims: Vec<Claim>,
}

/// One claim, or why it cannot be used.
#[derive(Debug)]
pub struct Claim {
    pub id: String,
    pub type_name: String,
    pub statement: String,
    /// A malformed claim is invalid alone: its neighbours are still judged.
    pub assertion: Result<Assertion, Error>,
}

impl Claims {
    pub fn parse(document: &Value) -> Result<Self, Error> {
        let (run_id, claims) = Fields::root(document)
            .and_then(|root| Ok((root.id("run_id")?, root.objects("claims")?)))
            .map_err(|problem| unusable("the claims file", &problem))?;
        if claims.len() > MAX_CLAIMS {
            let count = claims.len();
            return Err(Error::too_large(format!("There are {count} claims. Send at most {MAX_CLAIMS} at once.")));
        }
        Ok(Self { run_id, claims: claims.iter().map(Claim::parse).collect() })
    }

    /// Faults of the two files together, which make every claim invalid.
    pub fn gating_errors(&self, run: &RunRecord, has_a_contract: bool) -> Vec<String> {
        let mut errors = Vec::new();
        for (file, id) in [("run", &run.run_id), ("claims", &self.run_id)] {
            if id.is_empty() {
                errors.push(format!("The {file} file has no `run_id`."));
            } else if !is_safe_run_id(id) {
                errors.push(format!("The {file} file's `run_id` {id:?} may not be `.` or `..`, or contain a slash."));
            }
        }
        if run.run_id != self.run_id && !run.run_id.is_empty() && !self.run_id.is_empty() {
            errors.push(format!("The claims are about run {:?}, but the run file is {:?}.", self.run_id, run.run_id));
        }
        if self.claims.is_empty() && !has_a_contract {
            errors.push("There are no claims. List at least one under `claims`.".into());
        }
        let mut seen = BTreeSet::new();
        let ids = self.claims.iter().map(|claim| &claim.id).filter(|id| !id.is_empty());
        let repeated: BTreeSet<_> = ids.filter(|id| !seen.insert(*id)).collect();
        errors.extend(repeated.iter().map(|id| format!("More than one claim has the id {id:?}.")));

        let blank = |text: &String| text.trim().is_empty();
        for (is_blank, field) in [
            (run.changed_files.iter().any(blank), "entry in `changed_files`"),
            (run.commands.iter().any(|recorded| blank(&recorded.command)), "`cmd`"),
            (run.outputs.iter().any(blank), "output `path`"),
        ] {
            if is_blank {
                errors.push(format!("The run file has a blank {field}."));
            }
        }
        errors
    }
}

impl Claim {
    fn parse(fields: &Fields) -> Self {
        let (id, type_name, statement) = (fields.id("id"), fields.text("type"), fields.text("statement"));
        let assertion = || {
            for (key, value) in [("id", id.as_deref()), ("statement", statement.as_deref())] {
                if value?.trim().is_empty() {
                    return Err(format!("`{}` is missing or blank", fields.name(key)));
                }
            }
            Assertion::parse(type_name.clone()?, &fields.object("expected")?)
        };
        Self {
            assertion: assertion().map_err(|problem| unusable("the claim", &problem)),
            id: id.unwrap_or_default(),
            type_name: type_name.unwrap_or_default().to_owned(),
            statement: statement.unwrap_or_default().to_owned(),
        }
    }
}

pub fn is_safe_run_id(id: &str) -> bool {
    !matches!(id.trim(), "" | "." | "..") && !id.contains(['/', '\\'])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::model::Reason;
    use crate::testing::seeded;

    fn problem_with(claim: Value) -> String {
        let mut claims = Claims::parse(&json!({"claims": [claim]})).unwrap().claims;
        claims.remove(0).assertion.unwrap_err().reason
    }

    #[test]
    fn a_malformed_claim_names_its_field() {
        let claim = |kind: &str, expected| json!({"id": 1, "statement": "s", "type": kind, "expected": expected});
        for (claim, named) in [
            (json!({"statement": "s"}), "`claims[0].id` is missing"),
            (json!({"id": "a", "statement": " "}), "`claims[0].statement` is missing"),
            (claim("coverage", json!({})), "\"coverage\" is not a claim type"),
            (claim("files_changed", json!({"allowed_paths": "src/*"})), "allowed_paths` must be a list, not a string"),
            (claim("Files_Changed ", json!({"allowed_paths": [1]})), "allowed_paths[0]` must be a string"),
            (claim("forbidden_paths", json!({"forbidden_paths": []})), "forbidden_paths` is missing or empty"),
            (claim("tests_executed", json!({})), "required_commands` is missing or empty"),
            (claim("artifact_present", json!({"required_outputs": ["a/../../b"]})), "leaves the workspace"),
            (claim("schema_match", json!({"output_path": "/a.json", "schema": {"type": "null"}})), "is absolute"),
            (claim("schema_match", json!({"output_path": "a.json", "schema": {}})), "schema` must be"),
        ] {
            let problem = problem_with(claim);
            assert!(problem.contains(named), "{problem}");
        }
    }

    #[test]
    fn no_condition_is_dropped() {
        for (kind, mut expected) in [
            ("files_changed", json!({"allowed_paths": ["*"]})),
            ("forbidden_paths", json!({"forbidden_paths": ["a"]})),
            ("artifact_present", json!({"required_outputs": ["a"], "must_exist_on_disk": true})),
            ("schema_match", json!({"output_path": "a.json", "schema": {"type": "null"}})),
            ("tests_executed", json!({"required_commands": ["a"], "require_evidence_files": false})),
        ] {
            let claim = |expected: &Value| json!({"id": 1, "statement": "s", "type": kind, "expected": expected});
            assert!(Claims::parse(&json!({"claims": [claim(&expected)]})).unwrap().claims[0].assertion.is_ok());
            expected["min_coverage"] = 90.into();
            assert!(
                problem_with(claim(&expected)).contains("`claims[0].expected.min_coverage` is not known"),
                "{kind}"
            );
        }
        let twice = br#"{"claims": [{"expected": {"forbidden_paths": ["a"], "forbidden_paths": ["b"]}}]}"#;
        assert!(
            parse_json::<Value>("claims.json", twice)
                .unwrap_err()
                .reason
                .contains("\"forbidden_paths\" is there twice")
        );
    }

    #[test]
    fn each_gating_error_is_reported() {
        let errors = |run: Value, claims: Value| {
            Claims::parse(&claims).unwrap().gating_errors(&RunRecord::parse(&run).unwrap(), false).join(" ")
        };
        let one = json!({"run_id": 7, "claims": [{"id": "a"}]});
        assert_eq!(errors(json!({"run_id": "7"}), one.clone()), "");
        assert!(errors(json!({}), one.clone()).contains("no `run_id`"));
        assert!(errors(json!({"run_id": 8}), one.clone()).contains("about run \"7\""));
        assert!(errors(json!({"run_id": ".."}), one.clone()).contains("may not be"));
        assert!(errors(json!({"run_id": 7, "artifacts": {"commands": [{}]}}), one).contains("blank `cmd`"));
        assert!(errors(json!({"run_id": 7}), json!({"run_id": 7})).contains("no claims"));
        assert!(errors(json!({}), json!({"claims": [{"id": 1}, {"id": "1"}]})).contains("More than one claim"));
    }

    fn any_document() -> impl Strategy<Value = Value> {
        let words = "run_id|claims|id|type|statement|expected|artifacts|commands|cmd|outputs|path|schema|\
                     output_path|allowed_paths|files_changed|schema_match|[./a\\[*]{0,4}";
        let leaf = prop_oneof![Just(Value::Null), any::<i8>().prop_map(Value::from), words.prop_map(Value::from)];
        leaf.prop_recursive(5, 60, 6, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec((words, inner), 0..8).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_json_is_read_or_called_bad_input(document in any_document()) {
            let claims = Claims::parse(&json!({"claims": [document]})).map(|parsed| parsed.claims);
            let first = claims.and_then(|mut claims| claims.remove(0).assertion);
            for error in [RunRecord::parse(&document).err(), Claims::parse(&document).err(), first.err()] {
                prop_assert!(error.is_none_or(|error| error.code() == Reason::BadInput));
            }
        }
    }
}
