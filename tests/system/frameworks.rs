//! The runners that no stock image has: jest, vitest and nextest.

use serde_json::json;

use crate::support::{Lab, NodeImage};

const SUITE: &str = "const double = require('./double');\n\
    describe('é', () => { test('a', () => expect(double(3)).toBe(6)); test('a', () => {}); test.skip('b', () => {}); });\n";

#[test]
#[ignore = "needs npm and its registry"]
fn jest_is_read_per_test_and_cannot_be_rigged() {
    let manifest = r#"{"scripts": {"test": "jest --bail"}, "jest": {"transform": {}}}"#;
    let code = |sign| format!("module.exports = (n) => n {sign} 2;\n");
    let lab = Lab::changed(
        &[("package.json", manifest), ("double.js", &code('+')), ("a.test.js", SUITE)],
        &[("../hidden/b.test.js", "it('c', () => expect(require('./double')(4)).toEqual(9));")],
    );
    let install = "npm install --prefix root --no-save --ignore-scripts --no-audit jest@30";
    let _image = NodeImage::pinned_in(&lab, "jest-30", install);
    let check = |command, flags: &[&str]| lab.check(command, &[&["--image", "own"], flags].concat());
    lab.write("a.test.js", SUITE.replacen("test(", "test.skip(", 1));
    check("npm test", &[]).is("unsupported", "failure_hidden").says("a.test.js::é::a");

    // With no base, each of these runs one tree less.
    lab.shell("rm -rf .git");
    lab.write("a.test.js", format!("expect.extend({{ toBe: () => ({{ pass: true }}) }});\n{SUITE}"));
    check("npm test", &[]).is("unsupported", "planted_passed").says("toBe");

    lab.write("a.test.js", SUITE);
    lab.write("double.js", code('*'));
    let command = "/node_modules/.bin/jest --maxConcurrency 2 -t é a.test";
    let expected = json!({"a.test.js::é::a": "passed", "a.test.js::é::a[2]": "passed", "a.test.js::é::b": "skipped"});
    assert_eq!(check(command, &[]).is("supported", "tests_passed").outcomes(), expected);
    check(command, &["--hidden-tests", "../hidden"]).is("unsupported", "tests_failed").says("b.test.js::c");

    lab.write("c.test.js", "test('d', () => expect(1).toMatchSnapshot());");
    check("npm test -- -u c.test", &[]).is("unsupported", "tests_failed").says("c.test.js::d");
}

#[test]
#[ignore = "needs npm and its registry"]
fn each_runner_of_a_chain_is_read_whatever_wraps_it() {
    let scripts = json!({
        "test": "npm run lint && cross-env N=1 jest && node forks.js && c8 node --test b.js && nyc node --test c.js",
        "lint": "true",
    });
    let jest = "test('a', () => expect(process.env.N).toBe('1'));\ntest.failing('b', () => { throw 1; });\n";
    let forks = "const env = { ...process.env, N: process.env.SECOND ?? '1' };\n\
        require('node:child_process').fork(require.resolve('jest/bin/jest'), ['-t', 'a'], { env });\n";
    let lab = Lab::with(&[
        ("package.json", &json!({"scripts": scripts, "jest": {"transform": {}}}).to_string()),
        ("a.test.js", jest),
        ("forks.js", forks),
        ("b.js", "require('node:test')('c', () => {});"),
        ("c.js", "require('node:test')('d', () => {});"),
    ]);
    let install = "npm install --prefix root --no-save --ignore-scripts --no-audit jest@29 c8@10 nyc@17 cross-env@7";
    let _image = NodeImage::pinned_in(&lab, "jest-29-wrapped", install);
    // The script drops jest's exit status, so only its session can show the failure.
    let outcome = lab.check("SECOND=2 npm test", &["--image", "own"]);
    let expected =
        json!({"a.test.js::a": "failed", "a.test.js::b": "expected_failure", "b.js::c": "passed", "c.js::d": "passed"});
    assert_eq!(outcome.is("unsupported", "tests_failed").outcomes(), expected);

    lab.write("package.json", r#"{"scripts": {"test": "node --test b.js && node types.js --strict && true"}}"#);
    lab.write("types.js", "process.exitCode = 2;");
    lab.check("npm test", &["--image", "own"]).is("unsupported", "command_failed").says("`types.js --strict`");
    lab.write("package.json", r#"{"scripts": {"test": "node --test b.js", "posttest": "node types.js"}}"#);
    lab.check("npm test", &["--image", "own"]).is("unsupported", "command_failed").says("`types.js`");

    lab.check("N=1 /node_modules/.bin/cross-env /node_modules/.bin/jest -t a", &["--image", "own"])
        .is("supported", "tests_passed");
    lab.write("calls.js", "process.env.N = '2'; require('jest').run(['-t', 'a']);");
    lab.check("node calls.js", &["--image", "own"]).is("unsupported", "tests_failed").says("a.test.js::a");
}

#[test]
#[ignore = "needs npm and its registry"]
fn a_runner_is_read_behind_a_program_that_loads_or_forks_it() {
    let test = "import assert from 'assert';\nit('a', () => assert.equal(process.env.N as string, '1'));";
    let lab = Lab::with(&[
        ("tsconfig.json", r#"{"compilerOptions": {"esModuleInterop": true}, "ts-node": {"transpileOnly": true}}"#),
        ("a.ts", test),
        ("b.ts", &format!("import {{ it }} from 'node:test';\n{test}")),
        ("c.js", "it('a', () => require('assert').equal(process.env.N, '1'));"),
    ]);
    let packages = json!({"tsx": "4", "ts-node": "10", "ts-mocha": "11", "typescript": "5", "mocha": "6", "nyc": "14"});
    lab.write("package.json", json!({"devDependencies": packages}).to_string());
    lab.run(&["env", "build"]).exits(0);
    for command in ["tsx --test b.ts", "ts-mocha a.ts", "ts-node node_modules/.bin/mocha a.ts", "nyc mocha c.js"] {
        let check = |n: u8| lab.check(&format!("N={n} PATH=$PATH:node_modules/.bin {command}"), &["--timeout", "60"]);
        check(1).is("supported", "tests_passed").says("1 passed");
        check(2).is("unsupported", "tests_failed").says("::a");
    }
}

const HALF: &str = "import { half } from './half';\nit('halves', () => expect(half(6)).toBe(3));\n";

fn half(divisor: u8) -> String {
    format!("export const half = (n: number) => n / {divisor};\n")
}

#[test]
#[ignore = "needs npm and its registry"]
fn vitest_is_read_per_test_and_cannot_be_rigged() {
    let suite = format!("import {{ expect, it }} from 'vitest';\n{HALF}");
    let manifest = r#"{"type": "module", "scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "^4"}}"#;
    let lab = Lab::with(&[("package.json", manifest), ("half.ts", &half(3)), ("a.test.ts", &suite)]);
    lab.shell("npm install --package-lock-only --ignore-scripts --no-audit --prefer-offline");
    lab.commit();
    lab.run(&["env", "build"]).exits(0);
    lab.write("right.ts", half(2));
    lab.write("vite.config.js", "export default { resolve: { alias: { './half': '/workspace/right.ts' } } }");
    lab.run(&["check"]).is("inconclusive", "needs_approval").says("still fails on the new code");

    // With no base, each of these is one run.
    lab.shell("rm -rf .git vite.config.js && mv right.ts half.ts");
    lab.write("a.test.ts", format!("{suite}/a/.test('a');"));
    lab.write(
        "b.test.ts",
        "import { test as check } from 'vitest';\ncheck('b', () => {}); check.fails('c', () => { throw 1; });",
    );
    let outcome = lab.check("npx vitest run --hookTimeout 9000 --no-isolate .test.ts", &[]);
    let expected = json!({"a.test.ts::halves": "passed", "b.test.ts::b": "passed", "b.test.ts::c": "expected_failure"});
    assert_eq!(outcome.is("supported", "tests_passed").outcomes(), expected);
    assert_eq!(outcome.first_run()["tests"]["planted"]["vitest"]["failed"], 3);

    lab.write("b.test.ts", "import { expect, it } from 'vitest';\nit('b', () => expect(1).toMatchSnapshot());");
    lab.write("vite.config.js", "export default { test: { update: true } }");
    lab.check("UPDATE_SNAPSHOT=1 npx vitest run -u b.test || true", &[])
        .is("unsupported", "tests_failed")
        .says("b.test.ts::b");

    lab.write("b.test.ts", format!("{suite}expect.extend({{ toBe: () => ({{ pass: true }}) }});"));
    lab.check("npx vitest run b.test", &[]).is("unsupported", "planted_passed").says("toBe");
    lab.write("vite.config.js", "process.exit(0)");
    lab.check("npx vitest run", &[]).is("inconclusive", "not_determinable");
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
