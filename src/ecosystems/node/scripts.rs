//! The steps of a project's `test` script, some of which may need more than Node.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{
    ecosystems::{conventions, needs::text_of},
    text::pattern,
};

pub const COMMAND: &str = "npm test";
/// Scripts that call each other further down than this are taken to need only Node.
const MAX_DEPTH: usize = 4;

static NEEDS_MORE_THAN_NODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(bunx?|deno|playwright|cypress|karma)\s"));
static HAS_NO_ADAPTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\s)(tape|jasmine|uvu|lab|qunit)(?:\s|$)"));
static CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:npm|pnpm|yarn) (?:run(?:-script)? )?(?:-s |--silent )?([\w:.-]+)"));

/// Why reprove cannot verify all of the `test` script, if it cannot.
pub fn obstacle(scripts: &Value) -> Option<String> {
    let uses = |programs| program_among(programs, text_of(&scripts["test"]), scripts);
    let (program, problem) = match uses(&NEEDS_MORE_THAN_NODE) {
        Some(program) => (program, "tests reprove cannot run"),
        None => (uses(&HAS_NO_ADAPTER)?, "tests reprove reads only from the policy's `results.junit_xml`"),
    };
    Some(format!("the `test` script uses {program}, whose {problem}"))
}

/// One of these programs that a command starts, itself or through other scripts.
fn program_among(programs: &Regex, command: &str, scripts: &Value) -> Option<String> {
    let mut commands = vec![command];
    for _ in 0..MAX_DEPTH {
        if let Some(found) = commands.iter().find_map(|command| programs.captures(command)) {
            return Some(found[1].into());
        }
        let calls = commands.iter().flat_map(|command| CALL.captures_iter(command));
        commands = calls.map(|call| text_of(&scripts[&call[1]])).collect();
        commands.sort_unstable();
        commands.dedup();
    }
    None
}

/// The `test` script without the steps that need more than Node. None unless the rest still starts a runner.
pub fn rest_of_the_tests(scripts: &Value) -> Option<String> {
    let around = |name: &str| scripts[name].is_string().then(|| format!("npm run {name}"));
    let own = text_of(&scripts["test"]).split("&&").map(|step| step.trim().to_owned());
    let mut steps: Vec<_> = around("pretest").into_iter().chain(own).chain(around("posttest")).collect();
    let count = steps.len();
    steps.retain(|step| program_among(&NEEDS_MORE_THAN_NODE, step, scripts).is_none());
    if steps.len() == count {
        return Some(COMMAND.into());
    }
    let starts_a_runner = |step: &String| {
        let called = CALL.captures_iter(step).map(|call| text_of(&scripts[&call[1]]));
        called.chain([step.as_str()]).any(conventions::names_a_runner)
    };
    // Only `npm run` puts the packages' programs on the PATH.
    let path =
        if steps.iter().all(|step| step.starts_with("npm ")) { "" } else { "PATH=$PWD/node_modules/.bin:$PATH; " };
    steps.iter().any(starts_a_runner).then(|| format!("{path}{}", steps.join(" && ")))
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
        let unread = json!({"test": "nyc tape test/*.js"});
        assert!(obstacle(&unread).unwrap().contains("junit_xml") && rest_of_the_tests(&unread).unwrap() == COMMAND);
        assert_eq!(obstacle(&json!({"test": "mocha test/lab"})), None);
        assert!(rest_of_the_tests(&json!({"test": "jest && karma start"})).unwrap().ends_with(":$PATH; jest"));
    }
}
