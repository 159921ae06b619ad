//! Toolchains and servers that the stock images lack.

use super::build;
use crate::support::{Lab, PASSING};

#[test]
fn a_version_that_no_image_has_is_named_and_nothing_runs() {
    let lab = Lab::changed(&[(".python-version", "3.12"), ("test_it.py", PASSING)], &[("new.py", "")]);
    let outcome = lab.run(&["check"]);
    assert!(outcome.is("inconclusive", "missing_dependency").says("Python 3.12").says("env build").runs().is_empty());
    // The change cannot choose the stock image's version instead.
    lab.write(".python-version", "3.11");
    lab.run(&["check"]).is("inconclusive", "dependencies_changed").says("python");
    let without_tools = build(&lab, &[("PATH", String::new())], &["--image", "python"]);
    without_tools.is("inconclusive", "missing_dependency").says("Python 3.12").says("needs `micromamba`");
}

#[test]
fn neither_a_moved_root_nor_unreadable_packages_get_a_check_another_version() {
    let contract = "version = 1\nchecks.a.command = 'pytest'\nchecks.b = {command = 'pytest', working_dir = 'b'}";
    let base = [
        ("reprove.toml", contract),
        ("b/.python-version", "3.13"),
        ("b/requirements.txt", ""),
        ("b/test_it.py", PASSING),
    ];
    let lab = Lab::changed(&base, &[("uv.lock", "")]);
    build(&lab, &[], &["--working-dir", ".", "--image", "python"]).exits(0);
    lab.run(&["check"]).is("inconclusive", "dependencies_changed").says("python");

    let lab =
        Lab::changed(&[(".python-version", "3.13"), ("requirements.txt", "-r absent"), ("test_it.py", PASSING)], &[]);
    lab.run(&["check"]).is("inconclusive", "missing_dependency").says("Python 3.13");
}

#[test]
#[ignore = "needs micromamba"]
fn an_application_gets_its_own_python_and_empty_servers() {
    let contract = r#"
        version = 1
        services = { db.kind = "postgres", cache = { kind = "redis", url_variables = ["CACHE"] } }
        [checks.tests]
        command = "python -m pytest"
        setup = ['psql "$DATABASE_URL" -c "create table rows as select 4 as size"']
    "#;
    let tests = r#"
import subprocess, rows
def ask(command): return int(subprocess.check_output(command, shell=True))
def test_it():
    assert ask('redis-cli -u "$CACHE" incr runs') == 1
    assert len(rows.pairs(range(ask('psql "$DATABASE_URL" -Atc "select size from rows"')))) == 2
"#;
    let code = |body| format!("import itertools\ndef pairs[T](items: T): return {body}\n");
    let base =
        [("reprove.toml", contract), (".python-version", "3.12"), ("rows.py", &code("[]")), ("test_it.py", tests)];
    let lab = Lab::changed(&base, &[("rows.py", &code("list(itertools.batched(items, 2))"))]);
    build(&lab, &[], &[]).exits(0);
    let outcome = lab.run(&["check", "--require-red"]);
    let environment = outcome.is("supported", "tests_passed").report()["image"]["environment"].clone();
    assert!(environment["tools"][1].to_string().starts_with("\"python 3.12."), "{environment}");
    assert!(environment["packages"].to_string().contains("tools/python/python-3.12."));

    lab.write(".python-version", "3.12.999");
    build(&lab, &[], &["--working-tree"])
        .is("inconclusive", "missing_dependency")
        .says("Python 3.12.999")
        .says("does not exist");
}

#[test]
#[ignore = "needs micromamba"]
fn a_go_workspace_gets_its_own_go_and_every_module_is_tested() {
    let test = |condition| {
        format!("package a\nimport \"testing\"\nfunc TestA(t *testing.T) {{ if {condition} {{ t.Fail() }} }}\n")
    };
    let base = [
        ("go.work", "go 1.26.0\nuse (\n\t./one\n\t./two\n)\n"),
        ("one/go.mod", "module one\ngo 1.26.0\n"),
        // `new` takes a value from Go 1.26.
        ("one/a_test.go", &test("*new(2) != 2")),
        ("two/go.mod", "module two\ngo 1.22\n"),
        ("two/a_test.go", &test("false")),
    ];
    let lab = Lab::changed(&base, &[]);
    build(&lab, &[], &[]).exits(0);
    lab.run(&["check"]).is("supported", "tests_passed").says("2 passed");
}
