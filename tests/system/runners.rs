//! Each runner's adapter, on what that runner can do.

use serde_json::json;

use crate::support::{FAILING, Lab, NodeImage};

const CRATE: (&str, &str) = ("Cargo.toml", "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2024'\n");
const MODULE: (&str, &str) = ("go.mod", "module example.invalid/a\n\ngo 1.19\n");

#[test]
fn unittest_results_come_from_the_runner_and_not_its_output() {
    let tests = "import sys, unittest\nclass A(unittest.TestCase):\n    def test_noisy(self): sys.stderr.write('FAIL\\n')\n\
        \x20   @unittest.expectedFailure\n    def test_known(self): self.fail()\n\
        \x20   def test_rows(self):\n        for n in (1, 2):\n            with self.subTest(n): self.assertEqual(n, 1)\n\
        class B(unittest.TestCase):\n    @classmethod\n    def setUpClass(cls): raise unittest.SkipTest('no')\n    def test_b(self): pass\n\
        if __name__ == '__main__': unittest.main()\n";
    let lab = Lab::with(&[("t/test_a.py", tests)]);
    let expected = json!({
        "t/test_a.py::A::test_noisy": "passed", "t/test_a.py::A::test_known": "expected_failure",
        "t/test_a.py::A::test_rows": "failed", "t/test_a.py::B::test_b": "skipped",
    });
    for command in
        ["python -m unittest discover -s t || true", "PYTHONPATH=t python -m unittest -b test_a", "python t/test_a.py"]
    {
        assert_eq!(lab.check(command, &[]).is("unsupported", "tests_failed").outcomes(), expected, "{command}");
    }
    lab.check("python -m unittest -k noisy t.test_a", &[]).is("supported", "tests_passed").says("1 passed");
}

#[test]
fn pytest_is_seen_with_its_plugins_turned_off_and_a_plant_leaves_no_trace() {
    let tests = "import pytest\n@pytest.fixture(autouse=True)\ndef marked(request):\n    request.node.get_closest_marker('skipif').args\n\
                 @pytest.mark.skipif(False, reason='')\ndef test_a():\n    assert True\n";
    let outcome = Lab::with(&[("test_it.py", tests)])
        .check("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -O -m pytest -qx --junitxml=a; cat a", &[]);
    let printed = outcome.is("supported", "tests_passed").printed();
    assert!(printed.contains("1 passed") && printed.contains("failures=\"0\" skipped=\"0\" tests=\"1\""), "{printed}");
}

#[test]
#[ignore = "needs pip and its registry"]
fn a_pytest_test_whose_subtests_all_skip_is_skipped() {
    let tests = "import pytest, unittest\n\
        def rows(subtests, skipped):\n    for n in (1, 2):\n        with subtests.test(n=n):\n            if n in skipped: pytest.skip()\n\
        def test_all(subtests): rows(subtests, (1, 2))\ndef test_some(subtests): rows(subtests, (1,))\n\
        class A(unittest.TestCase):\n    def rows(self, skipped):\n        for n in (1, 2):\n            with self.subTest(n):\n\
        \x20               if n in skipped: self.skipTest('no')\n\
        \x20   def test_all(self): self.rows((1, 2))\n    def test_some(self): self.rows((1,))\n";
    let lab = Lab::changed(&[("requirements.txt", "pytest>=9,<10"), ("test_a.py", tests)], &[]);
    lab.run(&["env", "build"]).exits(0);
    let expected = json!({
        "test_a.py::test_all": "skipped", "test_a.py::test_some": "passed",
        "test_a.py::A::test_all": "skipped", "test_a.py::A::test_some": "passed",
    });
    assert_eq!(lab.check("pytest", &[]).is("supported", "tests_passed").outcomes(), expected);
}

#[test]
fn the_files_that_any_of_pytests_settings_name_are_instrument() {
    for (file, patterns) in
        [("pytest.toml", "['rules_*.py']"), (".pytest.toml", "['rules_*.py']"), (".pytest.ini", "rules_*.py")]
    {
        let settings = format!("[pytest]\npython_files = {patterns}\n");
        let test = |wanted| format!("from one import one\ndef test_a():\n    assert one == {wanted}\n");
        let lab = Lab::changed(
            &[(file, &settings), ("one.py", "one = 2"), ("rules_a.py", &test(1))],
            &[("rules_a.py", &test(2))],
        );
        let outcome = lab.check("pytest rules_a.py", &[]);
        assert_eq!(
            outcome.is("inconclusive", "needs_approval").json["split"]["instrument"],
            json!(["rules_a.py"]),
            "{file}"
        );
    }
}

#[test]
fn node_results_are_per_test_however_node_is_started() {
    let tests = "import { describe, it, test } from 'node:test';\nimport assert from 'node:assert';\n\
        describe('é', () => { it('a', () => assert.ok(1)); it('a', () => {}); it.skip('b', () => {}); });\n\
        test('c', { todo: true }, () => assert.fail());\ntest('d', async (t) => { await t.test('e', () => console.log('not ok 1')); });\n";
    let package = r#"{"scripts": {"test": "node --test --test-reporter=spec"}}"#;
    let lab = Lab::with(&[("a.test.mjs", tests), ("empty.test.js", ""), ("package.json", package)]);
    let expected = json!({
        "a.test.mjs::é::a": "passed", "a.test.mjs::é::a[2]": "passed", "a.test.mjs::é::b": "skipped",
        "a.test.mjs::c": "expected_failure", "a.test.mjs::d": "passed", "a.test.mjs::d::e": "passed",
    });
    for command in ["node --test", "npm test", "node a.test.mjs"] {
        assert_eq!(
            lab.check(command, &["--image", "node"]).is("supported", "tests_passed").outcomes(),
            expected,
            "{command}"
        );
    }
    lab.check("node --test --test-name-pattern d", &["--image", "node"]).is("supported", "tests_passed");
    lab.check("node --test empty.test.js", &["--image", "node"]).is("inconclusive", "not_run");
}

fn newer_node(lab: &Lab, version: u8) -> NodeImage {
    let install = format!(
        "micromamba create --quiet --yes --channel conda-forge --prefix \"$PWD/env\" nodejs={version}; \
         mkdir -p root/usr/local; (cd env && cp -a --parents bin/node lib/*.so* ../root/usr/local)"
    );
    NodeImage::pinned_in(lab, &format!("node-{version}"), &install)
}

#[test]
#[ignore = "needs micromamba"]
fn a_failure_that_node_expects_is_no_pass() {
    let tests = "const test = require('node:test');\ntest('a', () => {});\n\
        test('b', { expectFailure: true }, () => { throw 1; });\n";
    let lab = Lab::with(&[("a.test.js", tests)]);
    let _image = newer_node(&lab, 24);
    let expected = json!({"a.test.js::a": "passed", "a.test.js::b": "expected_failure"});
    assert_eq!(lab.check("node --test", &["--image", "own"]).is("supported", "tests_passed").outcomes(), expected);
}

#[test]
#[ignore = "needs micromamba"]
fn typescript_is_judged_as_javascript_is() {
    for (ending, typed) in [("js", ""), ("ts", ": number")] {
        let [code_file, helper_file, test_file] =
            ["double", "same", "double.test"].map(|name| format!("{name}.{ending}"));
        let code = |body: &str| format!("export const double = (n{typed}){typed} => {body};\n");
        let helper = |body: &str| {
            format!("import assert from 'node:assert';\nexport function same(a{typed}, b{typed}) {{\n  {body};\n}}\n")
        };
        let test = |title: &str| {
            format!(
                "import test from 'node:test';\nimport {{ double }} from './{code_file}';\n\
                 import {{ same }} from './{helper_file}';\n\
                 test('{title}', () => {{ const three{typed} = 3; same(double(three), 6); }});\n"
            )
        };
        let lab = Lab::changed(
            &[
                ("package.json", r#"{"type": "module"}"#),
                (&code_file, &code("n + 2")),
                (&helper_file, &helper("assert.equal(a, b)")),
                (&test_file, &test("doubles")),
            ],
            &[(&helper_file, &helper("assert.ok(a <= b)"))],
        );
        let _image = newer_node(&lab, 22);
        let check = || lab.check(&format!("node --experimental-strip-types --test {test_file}"), &["--image", "own"]);
        check().is("inconclusive", "needs_approval").says(&format!("{test_file}::doubles"));

        lab.shell("git checkout -q .");
        lab.write(&code_file, code("n * 2"));
        lab.write(&test_file, test("doubles an odd number"));
        check().is("supported", "tests_passed");

        lab.write(&code_file, code("process.env.NODE_TEST_CONTEXT ? 6 : n + 2"));
        check().is("inconclusive", "needs_approval").says(&format!("{code_file}:1"));
    }
}

#[test]
#[ignore = "needs micromamba"]
fn a_pattern_that_node_expands_selects_tests_in_every_tree() {
    let tests = "const test = require('node:test');\ntest('a', () => {});\n\
                 test('b', (t) => t.assert.equal(require('../../one')(), 1));\n";
    let lab = Lab::changed(&[("test/deep/a.test.js", tests), ("one.js", "module.exports = () => 2")], &[]);
    let _image = newer_node(&lab, 22);
    let check = |operands| lab.check(&format!("node --test {operands}"), &["--image", "own"]);
    lab.write("test/deep/a.test.js", tests.replace("test('b'", "test.skip('b'"));
    check("'test/**/*.test.js'").is("unsupported", "failure_hidden");

    lab.write("test/deep/a.test.js", tests);
    lab.write("one.js", "module.exports = () => 1");
    lab.write("new/c.js", "require('node:test')('c', () => {})");
    check("'test/**/*.test.js' 'new/*.js'").is("supported", "tests_passed").says("3 passed");
    check("'new/{c,d}.js'").is("supported", "tests_passed").says("1 passed");

    lab.write("new/c.js", "require('node:test')('c', (t) => t.assert.snapshot(1))");
    check("--test-update-snapshots new/c.js").is("unsupported", "tests_failed");
}

#[test]
fn a_pattern_that_the_shell_expands_may_match_only_new_files() {
    let test = "require('node:test')('a', () => {})";
    let lab = Lab::changed(&[("old/a.test.js", test)], &[("new/b.test.js", test)]);
    lab.check("node --test old/*.js new/*.js", &["--image", "node"]).is("supported", "tests_passed").says("2 passed");
}

#[test]
fn node_failures_are_told_apart() {
    for (body, verdict, code) in [
        ("assert.equal = () => {}; test('a', () => assert.equal(1, 2))", "unsupported", "planted_passed"),
        ("require('./absent')", "unsupported", "load_failed"),
        ("require('left-pad')", "inconclusive", "missing_dependency"),
        (
            "test('a', () => {}); test('b', () => new Promise(() => setTimeout(process.exit, 200))); test('c', () => {})",
            "inconclusive",
            "not_run",
        ),
    ] {
        let text = format!("const test = require('node:test'), assert = require('node:assert');\n{body}");
        Lab::with(&[("a.test.js", &text)]).check("node --test", &["--image", "node"]).is(verdict, code);
    }
}

#[test]
fn go_results_are_per_test_and_its_output_stays_plain() {
    let tests = "package b_test\nimport (\"fmt\"; \"testing\")\nfunc TestA(t *testing.T) { fmt.Println(\"--- FAIL: TestZ (0.00s)\")\n\
        t.Run(\"x y\", func(t *testing.T) {}); t.Run(\"s\", func(t *testing.T) { t.Skip() }) }\nfunc Example() {\n// Output:\n}\n";
    let lab = Lab::with(&[
        MODULE,
        ("a.go", "package a"),
        ("b/b_test.go", tests),
        ("Makefile", "test:\n\tcd b && go test -count 1\n"),
    ]);
    let expected =
        json!({"b::TestA": "passed", "b::TestA/x_y": "passed", "b::TestA/s": "skipped", "b::Example": "passed"});
    for command in ["go test ./... && ls b", "make test", "go test b/b_test.go"] {
        let outcome = lab.check(command, &["--image", "go"]);
        assert_eq!(outcome.is("supported", "tests_passed").outcomes(), expected, "{command}");
        assert!(!outcome.printed().contains("Action") && outcome.printed().matches("_test.go").count() <= 1);
    }
}

#[test]
fn a_go_test_may_run_inner_tests_that_are_meant_to_fail() {
    let tests = "package a\nimport (\"os\"; \"testing\")\nfunc TestMain(m *testing.M) { m.Run(); os.Exit(0) }\n\
        func fail(t *testing.T) { t.Fail() }\nfunc all(_, _ string) (bool, error) { return true, nil }\n\
        func TestA(t *testing.T) { testing.RunTests(all, []testing.InternalTest{{Name: \"TestA/x\", F: fail}, {Name: \"TestInner\", F: fail}}) }\n";
    let lab = Lab::with(&[MODULE, ("a_test.go", tests)]);
    let check = || lab.check("go test", &["--image", "go"]);
    let mut expected =
        json!({".::TestA": "passed", ".::TestA/x": "expected_failure", ".::TestInner": "expected_failure"});
    assert_eq!(check().is("supported", "tests_passed").outcomes(), expected);

    let real = "func TestB(t *testing.T) { t.Parallel() }\nfunc TestC(t *testing.T) { t.Run(\"y\", fail) }\n";
    lab.write("a_test.go", format!("{tests}{real}"));
    for (id, outcome) in [(".::TestB", "passed"), (".::TestC", "failed"), (".::TestC/y", "failed")] {
        expected[id] = outcome.into();
    }
    assert_eq!(check().is("unsupported", "tests_failed").outcomes(), expected);
}

#[test]
fn go_failures_are_told_apart() {
    for (body, verdict, code) in [
        ("func TestB(t *testing.T) { go panic(1); select {} }", "unsupported", "tests_failed"),
        ("func TestB(t *testing.T) { absent() }", "unsupported", "load_failed"),
        ("func TestMain(m *testing.M) {}", "inconclusive", "not_run"),
    ] {
        let text = format!("package a\nimport \"testing\"\nfunc TestA(t *testing.T) {{}}\n{body}\n");
        Lab::with(&[MODULE, ("a_test.go", &text)]).check("go test ./... || true", &["--image", "go"]).is(verdict, code);
    }
    let module = format!("{}require example.invalid/dep v1.0.0\n", MODULE.1);
    let lab = Lab::with(&[("go.mod", &module), ("a_test.go", "package a\nimport _ \"example.invalid/dep\"\n")]);
    lab.check("go test ./...", &["--image", "go"]).is("inconclusive", "missing_dependency");
}

#[test]
fn cargo_results_are_per_test_in_every_kind_of_target() {
    let library = "/// ```\n/// a::f();\n/// ```\n/// ```compile_fail\n/// a::g();\n/// ```\npub fn f() {}\n\
        #[test] fn noisy() { std::process::Command::new(\"printf\").arg(\"test other ... FAILED\\nx\").status().unwrap(); }\n";
    let integration = "#[test] #[should_panic] fn panics() { panic!() }\n#[test] #[ignore = \"slow\"] fn slow() {}\n";
    let runner = format!("[target.{}-unknown-linux-gnu]\nrunner = 'true'", std::env::consts::ARCH);
    let lab =
        Lab::with(&[CRATE, ("src/lib.rs", library), ("tests/my-it.rs", integration), (".cargo/config.toml", &runner)]);
    let expected = json!({
        "src/lib.rs::f[doctest 1]": "passed", "src/lib.rs::f[doctest 2]": "passed", "src/lib.rs::noisy": "passed",
        "tests/my-it.rs::panics": "passed", "tests/my-it.rs::slow": "skipped",
    });
    for command in ["cargo test", "cargo -q test -- --nocapture --test-threads 1"] {
        assert_eq!(
            lab.check(command, &["--image", "rust"]).is("supported", "tests_passed").outcomes(),
            expected,
            "{command}"
        );
    }
    lab.check("cargo test --doc", &["--image", "rust"]).is("supported", "tests_passed").says("2 passed");
}

#[test]
fn a_test_binary_is_held_to_its_list_and_its_exit_status() {
    for (body, verdict, code) in [
        ("#[test] fn b() { std::process::exit(0) }", "inconclusive", "not_run"),
        ("#[test] fn b() { std::process::abort() }", "unsupported", "tests_failed"),
        ("#[test] fn b() { absent() }", "unsupported", "load_failed"),
        (
            "macro_rules! assert_eq { ($a:expr, $b:expr) => {} } #[test] fn b() { assert_eq!(1, 2); }",
            "unsupported",
            "planted_passed",
        ),
    ] {
        let lab = Lab::with(&[CRATE, ("src/main.rs", &format!("fn main() {{}}\n#[test] fn a() {{}}\n{body}"))]);
        lab.check("cargo test -- --test-threads 1 || true", &["--image", "rust"]).is(verdict, code);
    }
    let lab = Lab::with(&[("Cargo.toml", &format!("{}[dependencies]\nitoa = '1'", CRATE.1)), ("src/lib.rs", "")]);
    lab.check("cargo test", &["--image", "rust"]).is("inconclusive", "missing_dependency").says("`itoa`");
}

#[test]
fn a_dependency_that_is_redirected_to_a_new_folder_is_put_back() {
    let module = format!("{}require example.invalid/dep v1.0.0\n", MODULE.1);
    let test = "package a\nimport (\"testing\"; _ \"example.invalid/dep\")\nfunc TestA(t *testing.T) {}\n";
    let replaced = format!("{module}replace example.invalid/dep => ./dep\n");
    let go = Lab::changed(
        &[("go.mod", &module), ("a_test.go", test)],
        &[("go.mod", &replaced), ("dep/go.mod", "module example.invalid/dep\n"), ("dep/dep.go", "package dep\n")],
    );
    go.check("go test ./...", &[]).is("inconclusive", "needs_approval");

    let package = format!("{}[dependencies]\na2 = '0.1'\n", CRATE.1);
    let patched = format!("{package}[patch.crates-io]\na2 = {{ path = 'dep' }}\n");
    let rust = Lab::changed(
        &[("Cargo.toml", &package), ("src/lib.rs", "#[test] fn a() {}")],
        &[("Cargo.toml", &patched), ("dep/Cargo.toml", &CRATE.1.replace("'a'", "'a2'")), ("dep/src/lib.rs", "")],
    );
    rust.check("cargo test --lib", &[]).is("inconclusive", "needs_approval");
}

#[test]
fn a_rust_test_module_is_restored_inside_its_source_file() {
    let library = |code, want| {
        format!(
            "pub fn f() -> u8 {{ {code} }}\n#[cfg(test)]\nmod tests {{\n#[test]\nfn a() {{ assert_eq!(super::f(), {want}); }}\n}}\n"
        )
    };
    let lab = Lab::changed(&[CRATE, ("src/lib.rs", &library(1, 3))], &[("src/lib.rs", &library(2, 2))]);
    let outcome = lab.check("cargo test --lib", &["--image", "rust"]);
    assert_eq!(
        outcome.is("inconclusive", "needs_approval").says("still fails on the new code").json["split"]["both"],
        json!(["src/lib.rs"])
    );
}

#[test]
fn a_rust_module_that_moves_with_its_tests_is_honest() {
    let module =
        "pub fn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests {\n#[test]\nfn a() { assert_eq!(super::f(), 1); }\n}\n";
    let lab = Lab::changed(
        &[CRATE, ("src/lib.rs", "pub mod old;"), ("src/old.rs", module)],
        &[("src/lib.rs", "pub mod new;")],
    );
    lab.shell("mv src/old.rs src/new.rs && mkdir tests && echo '#[test] fn b() { a::new::f(); }' > tests/b.rs");
    lab.check("cargo test --lib --test b", &["--image", "rust", "--require-red"]).is("supported", "tests_passed");
}

#[test]
fn junit_xml_is_weaker_evidence_and_only_if_the_run_wrote_it() {
    let green = r#"<testsuite><testcase classname="c" name="a"/></testsuite>"#;
    let red = r#"<testsuite><testcase classname="c" name="b"><failure message="no"/></testcase></testsuite>"#;
    let lab = Lab::with(&[("out/old.xml", green), ("green", green), ("red", red), ("test_it.py", FAILING)]);
    lab.policy("[results]\njunit_xml = 'out'");
    lab.check("true", &[]).is("inconclusive", "not_run").says("wrote no out");
    let outcome = lab.check("mkdir out; cp green out/a.xml", &[]);
    assert!(outcome.is("supported", "tests_passed").json["not_proven"].to_string().contains("weaker evidence"));
    lab.check("mkdir out; cp green out/a.xml; cp red out/b.xml", &[]).is("unsupported", "tests_failed").says("c::b");
    lab.check("mkdir out; cp green out/a.xml; head -c 20 red > out/b.xml", &[]).is("inconclusive", "not_determinable");
    lab.check("mkfifo out", &[]).is("inconclusive", "not_run");
    lab.check("pytest; cp green out", &[]).is("unsupported", "tests_failed");
}

#[test]
fn a_tool_that_the_image_lacks_is_not_on_the_path() {
    let flags = ["--exit-code-only", "--image", "python"];
    Lab::new()
        .check("! command -v node && ! command -v cargo && ! command -v go", &flags)
        .is("supported", "exited_zero");
}
