//! New tests that the source shows cannot count: nothing calls them, or nothing waits for their assertions.

use std::{
    collections::{HashMap, HashSet},
    io,
    sync::LazyLock,
};

use regex::Regex;

use crate::{
    analysis::{
        checks::{Test, UNAWAITED},
        test_code::TestCode,
    },
    model::{analysis::IdleTest, report::Side, tree::RelPath},
    syntax::{Kind, Term},
    text::pattern,
};

const MAX_IDLE_TESTS: usize = 200;

/// A runner calls these by their names.
static HOOK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^(_|pytest_|(async)?tear_?down|benchmark|bench_|testmain$|main$|init$|load_tests$|runtest$)")
});

pub fn find(code: &TestCode, changed: &[&RelPath], before: &[Test], after: &[Test]) -> io::Result<Vec<IdleTest>> {
    let old: HashSet<_> = before.iter().flat_map(|test| &test.checks).map(|check| &check.claim).collect();
    let mut found = Vec::new();
    for test in after {
        let mut new = test.checks.iter().filter(|check| !old.contains(&check.claim));
        if let Some(check) = new.find(|check| check.guards.iter().any(|guard| guard.is(Kind::Other, UNAWAITED))) {
            let line = code.quote(Side::Test, &check.places[check.places.len() - 1]);
            found.push(IdleTest { name: test.id.name.clone(), is_called: true, line });
        }
    }

    for test in
        after.iter().filter(|test| test.checks.is_empty() && before.iter().all(|old| old.definition != test.definition))
    {
        let body = test.definition.part(1).part(1);
        let first =
            body.statements().first().filter(|first| first.kind == Kind::Return || first.is(Kind::Function, ""));
        if let Some(first) = first.filter(|_| body.has(Kind::Assert)) {
            found.push(IdleTest {
                name: test.id.name.clone(),
                is_called: true,
                line: code.quote(Side::Test, &first.place),
            });
        }
    }

    let (mut uses, mut outlines) = (HashMap::<String, usize>::new(), Vec::new());
    for path in changed {
        for side in code.sides {
            for word in side.text(path)?.split(|each: char| !each.is_alphanumeric() && each != '_') {
                *uses.entry(word.into()).or_default() += 1;
            }
        }
        outlines.extend(code.outline(TestCode::CANDIDATE, path)?);
    }
    for function in outlines.iter().flat_map(looking_like_tests).filter(|function| uses.get(&function.text) == Some(&1))
    {
        found.push(IdleTest {
            name: function.text.clone(),
            is_called: false,
            line: code.quote(Side::Test, &function.place),
        });
    }
    found.truncate(MAX_IDLE_TESTS);
    Ok(found)
}

/// Functions that assert and take nothing to assert about, among the tests.
fn looking_like_tests(holder: &Term) -> Vec<Term> {
    let takes_nothing = |function: &Term| function.part(0).parts.iter().all(|name| matches!(name.name(), "self" | "t"));
    let mut found = Vec::new();
    for member in holder.statements() {
        match member.kind {
            Kind::Function if member.has(Kind::Assert) || member.has(Kind::Fail) => {
                let is_named_so = member.text.to_lowercase().contains("test");
                if !HOOK.is_match(&member.text) && (takes_nothing(member) || is_named_so) {
                    found.push(member.clone());
                }
            }
            Kind::Class if member.has(Kind::Test) => found.extend(looking_like_tests(&member.part(1))),
            Kind::Suite => found.extend(looking_like_tests(&member.part(0))),
            Kind::Test => {
                let inside = member.part(1).part(1);
                found.extend(
                    inside
                        .statements()
                        .iter()
                        .filter(|each| each.kind == Kind::Test || each.kind == Kind::Function)
                        .flat_map(looking_like_tests),
                );
            }
            _ => {}
        }
    }
    found
}
