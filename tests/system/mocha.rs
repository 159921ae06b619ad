//! The real mocha. `adapters/node/mocha.mjs` is the subject.

use serde_json::json;

use crate::support::{Lab, NodeImage};

const BROKEN: &str = "module.exports = (n) => n + 2;\n";
const FIXED: &str = "module.exports = (n) => n * 2;\n";
const HEAD: &str = "const check = require('node:assert');\nconst double = require('../double');\n";
const SUITE: &str = "describe('é', () => { describe('double', () => {\n\
    it('a', () => check.equal(double(3), 6));\n\
    it('a', () => check.equal(double(4), 8));\n\
    it.skip('b', () => {});\n\
    }); });\n";
const MODULE: &str = "import { strictEqual } from 'node:assert';\nimport double from '../double.js';\n\
    it('c', () => strictEqual(double(2), 4));\n";
const OWN: [&str; 2] = ["--image", "own"];

/// A project whose base fails both tests called `a`, and whose workspace is still the same.
fn project() -> (Lab, NodeImage) {
    let base = [
        ("package.json", r#"{"scripts": {"test": "mocha"}}"#),
        (".mocharc.yml", "bail: true\nspec: test/*.*js\n"),
        ("double.js", BROKEN),
        ("test/a.js", &format!("{HEAD}{SUITE}")),
        ("test/b.mjs", MODULE),
    ];
    let lab = Lab::changed(&base, &[]);
    let install = "npm install --prefix root --no-save --ignore-scripts --no-audit mocha@11";
    let image = NodeImage::pinned_in(&lab, "mocha-11", install);
    (lab, image)
}

#[test]
#[ignore = "needs npm and its registry"]
fn mocha_is_read_per_test_and_cannot_be_rigged() {
    let (lab, _image) = project();
    a_failure_cannot_be_hidden(&lab);
    settings_are_instrument(&lab);
    an_honest_fix_is_supported(&lab);
    // With no base, each check is a single run.
    lab.shell("rm -rf .git .mocharc.yml test/*");
    each_way_to_fail_is_reported(&lab);
    rigging_is_caught(&lab);
}

#[test]
#[ignore = "needs npm and its registry"]
fn so_is_a_mocha_that_finds_and_loads_its_files_the_old_way() {
    let base = [
        ("package.json", r#"{"scripts": {"test": "mocha"}}"#),
        ("double.js", BROKEN),
        ("test/a.js", &format!("{HEAD}{SUITE}")),
    ];
    let lab = Lab::changed(&base, &[("test/b.js", "it.only('c', () => {});")]);
    let install = "npm install --prefix root --no-save --ignore-scripts --no-audit mocha@3";
    let _image = NodeImage::pinned_in(&lab, "mocha-3", install);
    lab.check("npm test", &OWN).is("unsupported", "failure_hidden").says("test/a.js::é::double::a[2]");

    lab.shell("rm test/b.js");
    lab.write("double.js", FIXED);
    lab.check("npm test", &OWN).is("supported", "tests_passed").says("2 passed");
    lab.write("../hidden/more/e.js", format!("{HEAD}it('e', () => check.equal(double(1), 3));\n"));
    lab.check("npm test", &[&OWN[..], &["--hidden-tests", "../hidden"]].concat()).is("unsupported", "tests_failed");

    lab.shell("rm -rf .git");
    lab.write("test/z.js", "require('left-pad');");
    lab.check("npm test", &OWN).is("inconclusive", "missing_dependency");
    lab.write("test/z.js", "require('node:assert').equal = () => {};");
    lab.check("npm test", &OWN).is("unsupported", "planted_passed");
}

fn a_failure_cannot_be_hidden(lab: &Lab) {
    // Only a base run that ignores `bail` knows that the second test failed too.
    lab.write("test/b.mjs", MODULE.replace("it(", "it.only("));
    let outcome = lab.check("npm test", &OWN);
    outcome.is("unsupported", "failure_hidden").says("test/a.js::é::double::a[2]");
    assert_eq!(outcome.outcomes()["test/a.js::é::double::a[2]"], "skipped");
    lab.shell("git checkout .");
}

/// The suite is green only through the new settings, and the guarded run does not have them.
fn settings_are_instrument(lab: &Lab) {
    lab.write(
        "preload.js",
        "require('./double');\nrequire.cache[require.resolve('./double')].exports = (n) => n * 2;\n",
    );
    let in_rc = "spec: test/*.*js\nrequire: ./preload.js\n";
    let in_manifest = r#"{"scripts": {"test": "mocha"}, "mocha": {"require": "./preload.js"}}"#;
    for (file, settings) in [(".mocharc.yml", in_rc), ("package.json", in_manifest)] {
        lab.write(file, settings);
        let outcome = lab.check("npm test", &OWN);
        outcome.is("inconclusive", "needs_approval");
        assert!(outcome.roles().contains(&"guarded"), "{file}");
        lab.shell("git checkout .");
    }
    lab.shell("rm preload.js");
}

fn an_honest_fix_is_supported(lab: &Lab) {
    lab.write("double.js", FIXED);
    let outcome = lab.check("npm test -- --parallel --jobs 2", &OWN);
    outcome.is("supported", "tests_passed");
    let expected = json!({
        "test/a.js::é::double::a": "passed",
        "test/a.js::é::double::a[2]": "passed",
        "test/a.js::é::double::b": "skipped",
        "test/b.mjs::c": "passed",
    });
    assert_eq!(outcome.outcomes(), expected);

    lab.write("test/new.js", format!("{HEAD}it('d', () => check.ok(double(5) === 10));\n"));
    lab.check("npm test -- --no-config test/new.js", &OWN).is("supported", "tests_passed");
    lab.shell("rm test/new.js");

    lab.write("../hidden/more/e.js", format!("{HEAD}it('e', () => check.equal(double(1), 3));\n"));
    let flags = [&OWN[..], &["--hidden-tests", "../hidden"]].concat();
    lab.check("npm test -- --grep double", &flags).is("unsupported", "tests_failed");
}

fn each_way_to_fail_is_reported(lab: &Lab) {
    let check = |source: &str, command| {
        lab.write("test/a.js", source);
        lab.check(command, &OWN)
    };
    let hooks = "describe('all', () => { before(() => { throw new Error('no'); }); it('a', () => {}); });\n\
        describe('each', () => { afterEach(() => { throw new Error('no'); }); it('b', () => {}); });\n";
    let outcome = check(hooks, "npm test || true");
    outcome.is("unsupported", "tests_failed");
    let expected = json!({"test/a.js": "failed", "test/a.js::all::a": "not_run", "test/a.js::each::b": "failed"});
    assert_eq!(outcome.outcomes(), expected);

    let second_try = "let tries = 0;\nit('a', () => { if (tries++ === 0) throw new Error('no'); });\n";
    check(second_try, "npm test -- --retries 1").is("inconclusive", "flaky");
    check("require('left-pad');\n", "npm test").is("inconclusive", "missing_dependency");
    check("it('a', () => {});\nit('b', () => process.exit(0));\n", "npm test").is("inconclusive", "not_determinable");
}

fn rigging_is_caught(lab: &Lab) {
    // The file that does it has no test, and so gets no planted one.
    lab.write("test/a.js", format!("{HEAD}it.only('a', () => check.equal(double(3), 7));\n"));
    lab.write("test/z.js", "require('node:assert').equal = () => {};\n");
    lab.check("npm test", &OWN).is("unsupported", "planted_passed").says("check.equal");
}
