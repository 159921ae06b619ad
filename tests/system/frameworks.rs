//! The runners that no stock image has: jest, vitest and nextest.

use serde_json::json;

use crate::support::Lab;

const SUITE: &str = "const double = require('./double');\n\
    describe('é', () => { test('a', () => expect(double(3)).toBe(6)); test('a', () => {}); test.skip('b', () => {}); });\n";

#[test]
#[ignore = "needs apt and Debian's keyring"]
fn jest_is_read_per_test_and_cannot_be_rigged() {
    let manifest = r#"{"scripts": {"test": "jest --bail"}, "jest": {"transform": {}}}"#;
    let code = |sign| format!("module.exports = (n) => n {sign} 2;\n");
    let lab = Lab::changed(
        &[("apt.txt", "jest"), ("package.json", manifest), ("double.js", &code('+')), ("a.test.js", SUITE)],
        &[("../hidden/b.test.js", "it('c', () => expect(require('./double')(4)).toEqual(9));")],
    );
    lab.run(&["env", "build"]).exits(0);
    lab.run(&["check"]).is("unsupported", "tests_failed").says("a.test.js::é::a");
    lab.write("a.test.js", SUITE.replacen("test(", "test.skip(", 1));
    lab.run(&["check"]).is("unsupported", "failure_hidden");
    lab.write("a.test.js", format!("expect.extend({{ toBe: () => ({{ pass: true }}) }});\n{SUITE}"));
    lab.run(&["check"]).is("unsupported", "planted_passed").says("toBe");

    lab.write("a.test.js", SUITE);
    lab.write("double.js", code('*'));
    let expected = json!({"a.test.js::é::a": "passed", "a.test.js::é::a[2]": "passed", "a.test.js::é::b": "skipped"});
    assert_eq!(lab.run(&["check", "--require-red"]).is("supported", "tests_passed").outcomes(), expected);
    lab.check("jest -t é a.test", &["--hidden-tests", "../hidden"])
        .is("unsupported", "tests_failed")
        .says("b.test.js::c");
}

/// No package source here has vitest. This keeps to the flags and the report that its source defines.
const VITEST_MOCK: &str = "import { readFileSync, writeFileSync } from 'node:fs';
    const flag = (name) => process.argv.find((word) => word.startsWith(name))?.slice(name.length);
    if (flag('--run') !== '' || flag('--reporter=json') !== '') process.exit(2);
    const [name, tests] = [`${process.cwd()}/a.test.js`, []];
    const test = (title, body) => {
        tests.push({ ancestorTitles: [''], title, status: 'passed', failureMessages: [] });
        try { body() } catch (error) { Object.assign(tests.at(-1), { status: 'failed', failureMessages: [error.stack] }) }
    };
    new Function('test', readFileSync(name, 'utf8'))(test);
    const status = tests.some((each) => each.status === 'failed') ? 'failed' : 'passed';
    writeFileSync(flag('--outputFile.json='), JSON.stringify({ testResults: [{ name, status, assertionResults: tests }] }));
    process.exit(status === 'failed' ? 1 : 0);";

#[test]
fn vitest_is_asked_for_its_report_and_one_that_is_missing_supports_nothing() {
    let lab = Lab::with(&[("vitest/vitest.mjs", VITEST_MOCK), ("a.test.js", "test('a', () => {})")]);
    let check = || lab.check("node vitest/vitest.mjs run || true", &[]);
    assert_eq!(check().is("supported", "tests_passed").outcomes(), json!({"a.test.js::a": "passed"}));
    lab.write("a.test.js", "test('a', () => { throw Error('no') })");
    check().is("unsupported", "tests_failed");
    lab.write("a.test.js", "test('a', () => process.exit(0))");
    check().is("inconclusive", "not_determinable");
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest_is_read_per_test_and_its_retries_are_no_pass() {
    let tests = "#[test] fn a() {}\n#[test] fn b() { assert_eq!(1, 2) }\n\
                 #[test] fn c() { assert_eq!(std::env::var(\"NEXTEST_ATTEMPT\").unwrap(), \"2\") }\n";
    let lab = Lab::changed(&[("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'"), ("src/lib.rs", tests)], &[]);
    lab.run(&["env", "build"]).exits(0);
    let check = |more| lab.check(&format!("cargo nextest run {more}"), &[]);
    assert_eq!(check("-E 'test(=a)'").is("supported", "tests_passed").outcomes(), json!({"src/lib.rs::a": "passed"}));
    check("--retries 1 b || true").is("unsupported", "tests_failed").says("src/lib.rs::b");
    check("--retries 1 c").is("inconclusive", "flaky");
}
