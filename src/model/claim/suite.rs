//! An evaluation suite, in agentharness's format. Each case becomes a claim.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Assertion, Claim, RecordedCommand, fields::Fields};
use crate::model::{Error, tree::RelPath};

const MAX_CASES: usize = 200;
const MAX_WEIGHT: f64 = 1e6;

/// Weighted cases that score one run.
pub struct Suite {
    pub suite_id: String,
    run_id: String,
    pub cases: Vec<Claim>,
    /// One for each case.
    pub weights: Vec<f64>,
}

/// What a `text_contains` case expects.
#[derive(Debug, Serialize, Deserialize)]
pub struct TextRules {
    pub contains: Vec<String>,
    pub forbidden: Vec<String>,
    pub regex: Vec<String>,
}

impl TextRules {
    /// Python's syntax in multiline mode. Its `\Z` is the very end of the text.
    pub fn compile(source: &str) -> Result<fancy_regex::Regex, String> {
        let translated: Vec<_> = source.split(r"\\").map(|part| part.replace(r"\Z", r"\z")).collect();
        fancy_regex::RegexBuilder::new(&format!("(?m){}", translated.join(r"\\")))
            .delegate_size_limit(1 << 20)
            .build()
            .map_err(|error| format!("{source:?} is not a regular expression: {error}"))
    }
}

impl Suite {
    pub fn parse(document: &Value) -> Result<Self, Error> {
        let parse = || {
            let root = Fields::root(document)?;
            let cases = root.objects("cases")?;
            if cases.len() > MAX_CASES {
                return Err(format!("it has {} cases; split it into suites of {MAX_CASES} or fewer", cases.len()));
            }
            let (cases, weights) = cases.iter().map(case).unzip();
            Ok(Self { suite_id: root.id("suite_id")?, run_id: root.id("run_id")?, cases, weights })
        };
        parse().map_err(|problem: String| Error::bad_input(format!("Cannot use the suite: {problem}.")))
    }

    /// Faults that make every case invalid. A registered suite belongs to no one run.
    pub fn gating_errors(&self, run_id: Option<&str>) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let misfit = self.cases.iter().map(|case| &case.id).find(|id| id.is_empty() || !seen.insert(*id));
        let errors = [
            self.suite_id.is_empty().then(|| "The suite has no `suite_id`.".into()),
            run_id.filter(|id| *id != self.run_id || id.is_empty()).map(|id| {
                format!(
                    "The suite's `run_id` is {:?}, and the run file's is {id:?}. Give both the same one.",
                    self.run_id
                )
            }),
            self.cases.is_empty().then(|| "There are no cases. List at least one under `cases`.".into()),
            misfit.map(|id| format!("Each case needs an `id` of its own, and {id:?} is empty or repeated.")),
        ];
        errors.into_iter().flatten().collect()
    }

    /// The files that the cases read. They are sent even if git ignores them.
    pub fn paths(&self) -> Vec<RelPath> {
        let path = |case: &Claim| match &case.assertion {
            Ok(Assertion::FileFits { path, .. }) => Some(path.clone()),
            _ => None,
        };
        self.cases.iter().filter_map(path).collect()
    }
}

fn case(fields: &Fields) -> (Claim, f64) {
    let weight = fields.number("weight").and_then(|weight| match weight.unwrap_or(1.0) {
        weight if weight > 0.0 && weight <= MAX_WEIGHT => Ok(weight),
        _ => Err(format!("`{}` must be more than 0 and at most {MAX_WEIGHT}", fields.name("weight"))),
    });
    let assertion = weight.clone().and_then(|_| assertion(fields));
    let claim = Claim {
        id: fields.id("id").unwrap_or_default(),
        type_name: fields.text("type").unwrap_or_default().trim().to_ascii_lowercase(),
        statement: fields.text("description").unwrap_or_default().trim().into(),
        assertion: assertion.map_err(|problem| Error::bad_input(format!("Cannot use the case: {problem}."))),
    };
    (claim, weight.unwrap_or(1.0))
}

fn assertion(fields: &Fields) -> Result<Assertion, String> {
    let (expected, path) = (fields.object("expected")?, fields.text("path")?.trim());
    let missing = |name: String| format!("`{name}` is missing or empty");
    let file = || if path.is_empty() { Err(missing(fields.name("path"))) } else { RelPath::typed(path) };
    match fields.text("type")?.trim().to_ascii_lowercase().as_str() {
        "text_contains" => {
            expected.refuse_others(&["contains", "forbidden", "regex"])?;
            let texts = |key| expected.texts(key).map(|texts| texts.into_iter().map(String::from).collect::<Vec<_>>());
            let rules =
                TextRules { contains: texts("contains")?, forbidden: texts("forbidden")?, regex: texts("regex")? };
            if rules.contains.is_empty() {
                return Err(missing(expected.name("contains")));
            }
            Ok(Assertion::FileFits { path: file()?, is_text: true, rules: serde_json::json!(rules) })
        }
        "json_schema" => {
            expected.refuse_others(&["schema"])?;
            let schema =
                expected.get("schema").filter(|schema| schema.as_object().is_some_and(|keys| !keys.is_empty()));
            let schema = schema.ok_or_else(|| format!("`{}` must be a non-empty object", expected.name("schema")))?;
            Ok(Assertion::FileFits { path: file()?, is_text: false, rules: schema.clone() })
        }
        "command" => {
            expected.refuse_others(&["command"])?;
            match expected.text("command")?.trim() {
                "" => Err(missing(expected.name("command"))),
                command => Ok(Assertion::CommandSucceeds(RecordedCommand {
                    command: command.into(),
                    working_dir: path.into(),
                    declared_exit_code: None,
                })),
            }
        }
        other => Err(format!("{other:?} is not a case type; use text_contains, json_schema or command")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_malformed_case_names_its_field() {
        for (case, named) in [
            (json!({"type": "text_contains", "path": "a", "expected": {"regex": ["a"]}}), "contains` is missing"),
            (json!({"type": "json_schema", "expected": {"schema": {"type": "null"}}}), "path` is missing"),
            (json!({"type": "json_schema", "path": "../a", "expected": {"schema": {"type": "null"}}}), "leaves"),
            (json!({"type": "command", "expected": {"command": "a", "stdout": "b"}}), "stdout` is not known"),
            (json!({"type": "command", "weight": 0, "expected": {"command": "a"}}), "weight` must be more than 0"),
            (
                json!({"type": "text_contains", "path": "a", "expected": {"contains": ["a"], "lacks": ["b"]}}),
                "lacks` is not known",
            ),
            (
                json!({"type": "json_schema", "path": "a", "expected": {"schema": {"type": "null"}, "strict": true}}),
                "strict` is not known",
            ),
            (json!({"type": "llm"}), "not a case type"),
        ] {
            let problem = Suite::parse(&json!({"cases": [case]})).unwrap().cases.remove(0).assertion.unwrap_err();
            assert!(problem.reason.contains(named), "{problem}");
        }
    }

    #[test]
    fn patterns_mean_what_they_do_in_python() {
        let finds = |source, text: &str| TextRules::compile(source).unwrap().is_match(text).unwrap();
        assert!(finds(r"^(?P<w>b)(?P=w)(?!x)$", "a\nbb\nc") && finds(r"a\\Z", r"a\Z"));
        assert!(!finds(r"a\Z", "a\n"));
    }
}
