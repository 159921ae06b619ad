//! A plan for `run-plan`, in agentharness's format: steps, each with targets to try in turn.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::fields::Fields;
use crate::model::{Error, tree::RelPath};

const MAX_ATTEMPTS: u64 = 300;

/// Steps to run in order, in one sandbox.
#[derive(Debug)]
pub struct Plan {
    pub plan_id: String,
    pub workspace: String,
    pub steps: Vec<Step>,
}

/// One step, which succeeds if any of its targets does.
#[derive(Debug)]
pub struct Step {
    pub id: String,
    pub description: String,
    pub success_exit_codes: Vec<u8>,
    pub targets: Vec<Target>,
}

/// One command that a step may try.
#[derive(Debug)]
pub struct Target {
    pub name: String,
    pub command: String,
    pub working_dir: RelPath,
    pub timeout_seconds: u64,
    max_attempts: u64,
    backoff_seconds: f64,
    max_backoff_seconds: f64,
    jitter_seconds: f64,
    retry_on_exit_codes: Vec<u8>,
}

impl Plan {
    pub fn parse(document: &Value) -> Result<Self, Error> {
        let parse = || {
            let plan = Fields::root(document)?;
            let steps = each(&plan, "steps", Step::parse)?;
            let plan = Self { plan_id: required(&plan, "plan_id")?, workspace: plan.text("workspace")?.into(), steps };
            match plan.targets().map(|target| target.max_attempts.min(MAX_ATTEMPTS + 1)).sum::<u64>() {
                ..=MAX_ATTEMPTS => Ok(plan),
                _ => Err(format!("it allows more than {MAX_ATTEMPTS} attempts in all; split it")),
            }
        };
        parse().map_err(|problem: String| Error::bad_input(format!("Cannot use the plan: {problem}.")))
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.steps.iter().flat_map(|step| &step.targets)
    }
}

impl Step {
    fn parse(step: &Fields) -> Result<Self, String> {
        Ok(Self {
            id: required(step, "id")?,
            description: step.text("description")?.into(),
            success_exit_codes: codes(step, "success_exit_codes")?.filter(|codes| !codes.is_empty()).unwrap_or(vec![0]),
            targets: each(step, "targets", Target::parse)?,
        })
    }
}

impl Target {
    fn parse(target: &Fields) -> Result<Self, String> {
        let retry = target.object("retry")?;
        let seconds = |key, usual: f64| retry.number(key).map(|own| own.unwrap_or(usual).max(0.0));
        let folder = RelPath::typed(target.text("working_dir")?);
        Ok(Self {
            name: required(target, "name")?,
            command: required(target, "command")?,
            working_dir: folder.map_err(|problem| format!("in `{}`, {problem}", target.name("working_dir")))?,
            timeout_seconds: target.number("timeout_seconds")?.unwrap_or(60.0).max(1.0).ceil() as u64,
            max_attempts: retry.integer("max_attempts")?.unwrap_or(1).max(1) as u64,
            backoff_seconds: seconds("backoff_seconds", 0.0)?,
            max_backoff_seconds: seconds("max_backoff_seconds", 30.0)?,
            jitter_seconds: seconds("jitter_seconds", 0.0)?,
            retry_on_exit_codes: codes(&retry, "retry_on_exit_codes")?.unwrap_or(vec![1]),
        })
    }

    /// How long to wait before another attempt, if there is to be one. `chance` is from 0 to 1.
    pub fn delay_after(&self, attempt: u64, exit_code: Option<u8>, chance: f64) -> Option<Duration> {
        let is_retried = attempt < self.max_attempts && self.retry_on_exit_codes.contains(&exit_code?);
        let backoff = (self.backoff_seconds * 2_f64.powi(attempt as i32 - 1)).min(self.max_backoff_seconds);
        is_retried.then(|| Duration::try_from_secs_f64(backoff + chance * self.jitter_seconds).unwrap_or(Duration::MAX))
    }
}

fn required(fields: &Fields, key: &str) -> Result<String, String> {
    let text = if key.ends_with("id") { fields.id(key)? } else { fields.text(key)?.into() };
    Some(text.trim().to_owned())
        .filter(|text| !text.is_empty())
        .ok_or_else(|| format!("`{}` is missing or blank", fields.name(key)))
}

fn each<T>(fields: &Fields, key: &str, parse: fn(&Fields) -> Result<T, String>) -> Result<Vec<T>, String> {
    match &fields.objects(key)?[..] {
        [] => Err(format!("`{}` is missing or empty", fields.name(key))),
        items => items.iter().map(parse).collect(),
    }
}

fn codes(fields: &Fields, key: &str) -> Result<Option<Vec<u8>>, String> {
    fields
        .get(key)
        .map(Vec::deserialize)
        .transpose()
        .map_err(|_| format!("`{}` must be a list of exit codes, from 0 to 255", fields.name(key)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    fn plan(target: Value) -> Result<Plan, Error> {
        Plan::parse(&json!({"plan_id": "p", "steps": [{"id": "s", "targets": [target]}]}))
    }

    #[test]
    fn each_mistake_is_named() {
        for (target, named) in [
            (json!({"name": "a"}), "command` is missing"),
            (json!({"name": "a", "command": "b", "working_dir": ".."}), "leaves the workspace"),
            (json!({"name": "a", "command": "b", "retry": {"retry_on_exit_codes": 1}}), "list of exit codes"),
            (json!({"name": "a", "command": "b", "retry": {"max_attempts": i64::MAX}}), "300 attempts"),
        ] {
            assert!(plan(target).unwrap_err().reason.contains(named), "{named}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn delays_double_up_to_their_cap_and_even_none_is_a_retry(backoff in -1..9_i32, attempts in 1..9_u64) {
            let retry = json!({"max_attempts": attempts, "backoff_seconds": backoff, "max_backoff_seconds": 20, "jitter_seconds": 4});
            let target = &plan(json!({"name": "a", "command": "b", "retry": retry})).unwrap().steps[0].targets[0];
            let delays: Vec<_> = (1..).map_while(|attempt| target.delay_after(attempt, Some(1), 0.5)).map(|delay| delay.as_secs()).collect();
            prop_assert_eq!(delays, (0..attempts - 1).map(|done| ((backoff.max(0) as u64) << done).min(20) + 2).collect::<Vec<_>>());
            prop_assert_eq!([target.delay_after(1, Some(2), 0.0), target.delay_after(1, None, 0.0)], [None; 2]);
        }
    }
}
