//! The real ava and tap, each in the newest release that the stock image's Node runs and in an older one.

use serde_json::json;

use crate::support::{Lab, NodeImage, Outcome};

const BROKEN: &str = "module.exports = (n) => n + 2;\n";
const FIXED: &str = "module.exports = (n) => n * 2;\n";

fn image_with(lab: &Lab, packages: &str) -> NodeImage {
    let install = format!("npm install --prefix root --no-save --ignore-scripts --no-audit {packages}");
    NodeImage::pinned_in(lab, &packages.replace(['@', ' '], "-"), &install)
}

fn check(lab: &Lab, command: &str) -> Outcome {
    lab.check(command, &["--image", "own"])
}

/// `head` gives `test`, and `equal` is the runner's assertion. The settings stop at the first failure.
fn a_failure_cannot_be_hidden(lab: &Lab, head: &str, equal: &str) {
    let test = |title, n| format!("test('{title}', async (t) => {{ t.{equal}(double({n}), {n} * 2); }});\n");
    let suite = format!("{head}const double = require('../double');\n{}{}", test("a", 3), test("b", 4));
    lab.write("double.js", BROKEN);
    lab.write("test/a.js", &suite);
    lab.commit();
    // Only a base run that goes on after `a`, and does without the new file, knows that `b` failed.
    lab.write("double.js", "module.exports = (n) => n + 3;\n");
    lab.write("test/a.js", suite.replace("test('b'", "test.skip('b'"));
    lab.write("test/new.js", format!("{head}test('c', async (t) => {{ t.pass(); }});\n"));
    check(lab, "npm test -- test/a.js test/new.js").is("unsupported", "failure_hidden").says("test/a.js::b");
    // With no base, each later check is a single run.
    lab.shell("rm -rf .git test/*");
    lab.write("double.js", FIXED);
}

const AVA: &str = "const test = require('ava');\n";

fn ava_project(packages: &str) -> (Lab, NodeImage) {
    let manifest = r#"{"scripts": {"test": "ava"}, "ava": {"failFast": true, "files": ["test/*"],
        "extensions": {"js": true, "ts": "commonjs"}, "require": ["sucrase/register/ts.js"]}}"#;
    let lab = Lab::with(&[("package.json", manifest), ("double.js", FIXED)]);
    let image = image_with(&lab, packages);
    (lab, image)
}

fn ava_results_are_per_test(lab: &Lab) {
    let typed = "import check from 'ava';\nimport double from '../double';\nconst six: number = 6;\n\
        check.only('é', (t) => { t.is(double(3), six); });\ncheck('left out', (t) => { t.fail(); });\n";
    lab.write("test/a.ts", typed);
    lab.write("test/b.js", format!("{AVA}test.failing('known', (t) => t.fail());\ntest.todo('later');\n"));
    let outcome = check(lab, "npm test");
    let expected = json!({
        "test/a.ts::é": "passed", "test/a.ts::left out": "skipped",
        "test/b.js::known": "expected_failure", "test/b.js::later": "skipped",
    });
    assert_eq!(outcome.is("supported", "tests_passed").outcomes(), expected);
    assert_eq!(outcome.first_run()["tests"]["planted"]["ava"]["failed"], 3);

    lab.write("test/c.js", format!("{AVA}test('new', (t) => {{ t.snapshot(1); }});\n"));
    lab.write("test/d.js", format!("{AVA}test.before(() => {{ throw 1; }});\ntest('d', (t) => t.pass());\n"));
    let outcome = check(lab, "npm test -- -u --no-fail-fast test/c.js test/d.js || true");
    let expected = json!({"test/c.js::new": "failed", "test/d.js": "failed", "test/d.js::d": "not_run"});
    assert_eq!(outcome.is("unsupported", "tests_failed").outcomes(), expected);
}

#[test]
#[ignore = "needs npm and its registry"]
fn ava_5_is_read_per_test() {
    let (lab, _image) = ava_project("ava@5 sucrase@3");
    ava_results_are_per_test(&lab);
}

#[test]
#[ignore = "needs npm and its registry"]
fn ava_7_is_read_per_test_and_cannot_be_rigged() {
    let (lab, _image) = ava_project("ava@7 sucrase@3");
    a_failure_cannot_be_hidden(&lab, "const test = require('ava').serial;\n", "is");
    ava_results_are_per_test(&lab);

    lab.write("../hidden/more/e.js", format!("{AVA}test('e', (t) => {{ t.is(1, 2); }});\n"));
    lab.check("npm test -- -m é test/a.ts", &["--image", "own", "--hidden-tests", "../hidden"])
        .is("unsupported", "tests_failed")
        .says("more/e.js::e");
    let rigged = "const test = (title, body) => require('ava')(title, (t) => body({ ...t, is: () => t.pass() }));\n\
        test('a', (t) => { t.is(1, 2); });\n";
    for (source, verdict, code) in [
        (rigged, "unsupported", "planted_passed"),
        (&format!("{AVA}test('a', () => require('left-pad'));"), "inconclusive", "missing_dependency"),
    ] {
        lab.write("test/c.js", source);
        check(&lab, "npm test -- test/c.js").is(verdict, code);
    }
}

const TAP_SUITE: &str = "t.equal(double(1), 2);\n\
    t.test('é', async (t) => {\n\
      t.test('a', async (t) => { t.same(double(3), 6); });\n\
      t.test('a', async (t) => { t.ok(false, 'known', { todo: true }); });\n\
      t.test('b', { skip: true }, async () => {});\n\
    });\n\
    t.end();\n";

fn tap_results_are_per_test(lab: &Lab, file: &str, head: &str) {
    lab.write(file, format!("{head}{TAP_SUITE}"));
    let outcome = check(lab, &format!("npm test -- {file}"));
    let expected = json!({
        file: "passed", format!("{file}::é"): "passed", format!("{file}::é::a"): "passed", format!("{file}::é::a[2]"): "skipped",
        format!("{file}::é::a::known"): "expected_failure", format!("{file}::é::b"): "skipped",
    });
    assert_eq!(outcome.is("supported", "tests_passed").outcomes(), expected);
    assert_eq!(outcome.first_run()["tests"]["planted"]["tap"]["failed"], 5);
}

#[test]
#[ignore = "needs npm and its registry"]
fn tap_21_is_read_per_test() {
    let lab = Lab::with(&[
        ("package.json", r#"{"scripts": {"test": "tap"}}"#),
        (".taprc", "bail: true\nallow-empty-coverage: true\n"),
        ("double.js", FIXED),
    ]);
    let _image = image_with(&lab, "tap@21");
    tap_results_are_per_test(
        &lab,
        "test/a.ts",
        "import t from 'tap';\nconst double: Function = require('../double');\n",
    );

    let held_out = "const t = require('tap');\nt.test('d', async (t) => { t.matchSnapshot(1); });\n\
        t.test('e', async (t) => { t.equal(1, 2); });\n";
    lab.write("../hidden/more/e.js", held_out);
    lab.write("test/b.js", "require('tap').test('b', async (t) => { t.pass(); });\n");
    lab.check("npm test -- --snapshot -g b test/b.js", &["--image", "own", "--hidden-tests", "../hidden"])
        .is("unsupported", "tests_failed")
        .says("more/e.js::d")
        .says("more/e.js::e");
}

#[test]
#[ignore = "needs npm and its registry"]
fn tap_16_is_read_per_test_and_cannot_be_rigged() {
    let lab =
        Lab::with(&[("package.json", r#"{"scripts": {"test": "tap"}}"#), (".taprc", "bail: true\ncoverage: false\n")]);
    let _image = image_with(&lab, "tap@16");
    let head = "const t = require('tap');\n";
    a_failure_cannot_be_hidden(&lab, &format!("{head}const test = t.test;\ntest.skip = t.skip;\n"), "equal");

    for (source, verdict, code) in [
        ("t.equal = () => t.pass();\nt.equal(1, 2);\n", "unsupported", "planted_passed"),
        ("require('left-pad');\n", "inconclusive", "missing_dependency"),
    ] {
        lab.write("test/a.js", format!("{head}{source}"));
        check(&lab, "npm test").is(verdict, code);
    }
    // With coverage, tap starts itself again under nyc.
    lab.write(".taprc", "bail: true\n");
    tap_results_are_per_test(&lab, "test/a.js", &format!("{head}const double = require('../double');\n"));
}
