//! Node's runners on TypeScript, in the oldest release that is claimed and in the current one.

use serde_json::json;

use crate::support::Lab;

const ASSERT: &str = "import assert from 'node:assert';";
/// Each runner's folder, its command, and its file of tests.
const RUNNERS: [[&str; 3]; 6] = [
    ["jest", "npx jest", "test('a', () => expect(half(6)).toBe(3));"],
    [
        "vitest",
        "npx vitest run vitest/",
        "import { expect, it } from 'vitest';\nit('a', () => expect(half(6)).toBe(3));",
    ],
    ["mocha", "npx mocha -r sucrase/register/ts mocha/a.test.ts", "it('a', () => assert.equal(half(6), 3));"],
    ["ava", "npx ava ava/a.test.ts", "import test from 'ava';\ntest('a', (t) => t.is(half(6), 3));"],
    ["tap", "npx tap tap/a.test.ts", "import t from 'tap';\nt.test('a', async (t) => t.equal(half(6), 3));"],
    [
        "node",
        "node -r sucrase/register/ts --test node/a.test.ts",
        "import test from 'node:test';\ntest('a', () => assert.equal(half(6), 3));",
    ],
];

fn each_is_read_per_test(lab: &Lab, mut manifest: serde_json::Value, runners: &[[&str; 3]]) {
    manifest["devDependencies"]["sucrase"] = "3".into();
    manifest["devDependencies"]["@sucrase/jest-plugin"] = "3".into();
    manifest["jest"] = json!({"roots": ["jest"], "transform": {"\\.ts$": "@sucrase/jest-plugin"}});
    lab.write("package.json", manifest.to_string());
    lab.run(&["env", "build"]).exits(0);
    for [name, command, tests] in runners {
        let file = format!("{name}/a.test.ts");
        lab.write(&file, format!("{ASSERT}\nimport {{ half }} from '../half.ts';\n{tests}\n"));
        for (divisor, verdict, code, outcome) in
            [(2, "supported", "tests_passed", "passed"), (3, "unsupported", "tests_failed", "failed")]
        {
            lab.write("half.ts", format!("export const half = (n: number): number => n / {divisor};\n"));
            assert_eq!(lab.check(command, &[]).is(verdict, code).outcomes(), json!({format!("{file}::a"): outcome}));
        }
        lab.shell(&format!("rm -r {name}"));
    }
}

#[test]
#[ignore = "needs npm and its registry"]
fn the_oldest() {
    let manifest = json!({
        "devDependencies": {"jest": "29", "vitest": "1", "mocha": "10", "ava": "3", "tap": "16"},
        "ava": {"extensions": ["ts"], "require": ["sucrase/register/ts"]},
        "tap": {"coverage": false, "node-arg": ["--require=sucrase/register/ts"]},
    });
    each_is_read_per_test(&Lab::new(), manifest, &RUNNERS);
}

#[test]
#[ignore = "needs npm, its registry and micromamba"]
fn the_current() {
    let lab = Lab::with(&[(".nvmrc", "24"), (".taprc", "disable-coverage: true\nallow-empty-coverage: true\n")]);
    let manifest = json!({
        "type": "module",
        "devDependencies": {"jest": "30", "vitest": "5", "mocha": "12", "ava": "8", "tap": "21"},
        "ava": {"extensions": ["ts"]},
    });
    // This Node reads TypeScript by itself.
    let commands = RUNNERS.map(|[_, command, _]| command.replace(" -r sucrase/register/ts", ""));
    let runners: Vec<_> =
        RUNNERS.iter().zip(&commands).map(|([name, _, tests], command)| [name, &**command, tests]).collect();
    each_is_read_per_test(&lab, manifest, &runners);

    lab.write(
        "a.test.js",
        "import test from 'node:test';\ntest('a', () => {});\ntest('b', { expectFailure: true }, () => { throw 1; });",
    );
    let expected = json!({"a.test.js::a": "passed", "a.test.js::b": "expected_failure"});
    assert_eq!(lab.check("node --test", &[]).is("supported", "tests_passed").outcomes(), expected);
}
