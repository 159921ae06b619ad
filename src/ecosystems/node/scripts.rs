//! The steps of a project's `test` script, some of which may need more than Node.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::{
    ecosystems::{conventions, needs::text_of},
    text::pattern,
};

pub const COMMAND: &str = "npm test";
/// Scripts that call each other further down than this are not followed.
const MAX_DEPTH: usize = 4;

static NEEDS_MORE_THAN_NODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(playwright) test\b|\b(cypress) (?:run|open)\b|\b(karma) (?:start|run)\b|(?:^|[;&|]\s*|=\S* )(bunx?|deno)\s",
    )
});
static HAS_NO_ADAPTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\s)(tape|jasmine|uvu|lab|qunit)(?:\s|$)"));
static CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:npm|pnpm|yarn) (?:run(?:-script)? )?(?:-s |--silent )?([\w:.-]+)"));

/// One step of `npm test`.
struct Step<'a> {
    command: String,
    /// The scripts that it calls, and those that they call.
    called: BTreeSet<&'a str>,
}

impl<'a> Step<'a> {
    fn all(scripts: &'a Value) -> Vec<Self> {
        let around = |name: &str| scripts[name].is_string().then(|| format!("npm run {name}"));
        let own = text_of(&scripts["test"]).split("&&").map(|step| step.trim().to_owned());
        around("pretest")
            .into_iter()
            .chain(own)
            .chain(around("posttest"))
            .map(|command| Self::new(command, scripts))
            .collect()
    }

    fn new(command: String, scripts: &'a Value) -> Self {
        let mut step = Self { command, called: BTreeSet::new() };
        for _ in 0..MAX_DEPTH {
            let calls = step.texts().flat_map(|text| CALL.captures_iter(text));
            step.called = calls.map(|call| text_of(&scripts[&call[1]])).collect();
        }
        step
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.called.iter().copied().chain([self.command.as_str()])
    }

    fn program_among(&self, programs: &Regex) -> Option<&str> {
        self.texts().find_map(|text| programs.captures(text)).map(|found| found.extract::<1>().1[0])
    }

    fn starts_a_runner(&self) -> bool {
        self.texts().any(conventions::names_a_runner)
    }
}

/// Why reprove cannot verify all of the `test` script, if it cannot.
pub fn obstacle(scripts: &Value) -> Option<String> {
    let steps = Step::all(scripts);
    let uses = |programs| steps.iter().find_map(|step| step.program_among(programs));
    let (program, problem) = match uses(&NEEDS_MORE_THAN_NODE) {
        Some(program) => (program, "tests reprove cannot run"),
        None => (uses(&HAS_NO_ADAPTER)?, "tests reprove reads only from the policy's `results.junit_xml`"),
    };
    Some(format!("the `test` script uses {program}, whose {problem}"))
}

/// The `test` script without the steps that need more than Node. None unless that keeps every step with a known runner.
pub fn rest_of_the_tests(scripts: &Value) -> Option<String> {
    let (kept, dropped): (Vec<_>, Vec<_>) =
        Step::all(scripts).into_iter().partition(|step| step.program_among(&NEEDS_MORE_THAN_NODE).is_none());
    if dropped.is_empty() {
        return Some(COMMAND.into());
    } else if dropped.iter().any(Step::starts_a_runner) || !kept.iter().any(Step::starts_a_runner) {
        return None;
    }
    let commands: Vec<_> = kept.iter().map(|step| step.command.as_str()).collect();
    // Only `npm run` puts the packages' programs on the PATH.
    let is_npms = commands.iter().all(|command| command.starts_with("npm "));
    Some(format!("{}{}", if is_npms { "" } else { "PATH=$PWD/node_modules/.bin:$PATH; " }, commands.join(" && ")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn steps_that_need_a_browser_are_found_through_other_scripts_and_left_out() {
        let scripts = json!({
            "pretest": "tsc", "test": "npm run a && yarn test:b && npm run lint", "a": "mocha", "lint": "npm run lint",
            "test:b": "npm run -s c", "c": "karma start",
        });
        assert!(obstacle(&scripts).unwrap().contains("uses karma"));
        assert_eq!(rest_of_the_tests(&scripts).as_deref(), Some("npm run pretest && npm run a && npm run lint"));
        assert_eq!(rest_of_the_tests(&json!({"test": "eslint . && karma start"})), None);
        let mixed = json!({"test": "mocha && npm run b", "b": "vitest run && playwright test"});
        assert_eq!(rest_of_the_tests(&mixed), None);
        let unread = json!({"test": "nyc tape test/*.js"});
        assert!(obstacle(&unread).unwrap().contains("junit_xml") && rest_of_the_tests(&unread).unwrap() == COMMAND);
        assert_eq!(obstacle(&json!({"test": "jest test/lab --testPathIgnorePatterns cypress --ci"})), None);
        assert!(rest_of_the_tests(&json!({"test": "jest && karma start"})).unwrap().ends_with(":$PATH; jest"));
    }
}
