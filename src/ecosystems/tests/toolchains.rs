use proptest::prelude::*;

use super::needs::needs;
use crate::{
    ecosystems::{self, Ecosystem, discovery, go::Go, needs::Project, node::Node, python::Python, rust::Rust},
    testing::{seeded, tree_of},
};

fn installed(ecosystem: &dyn Ecosystem, files: &[(&str, &str)]) -> String {
    needs(ecosystem, files).unwrap().tools.into_iter().map(|(package, versions)| package + &versions).collect()
}

#[test]
fn each_way_of_asking_for_a_version_is_read() {
    for (ecosystem, file, text, expected) in [
        (&Python as &dyn Ecosystem, ".python-version", "\u{feff}# why\r\n\r\n3.12\r\n3.9\r\n", "python=3.12"),
        (&Python, ".python-version", "3.11", ""),
        (&Python, ".python-version", "3.11.9", "python=3.11.9"),
        (&Python, ".python-version", "pypy3.10", "python=0pypy3.10"),
        (&Python, "pyproject.toml", "project.requires-python = '>=3.8, !=3.9.0'", ""),
        (&Python, "pyproject.toml", "project.requires-python = '>=3.14,<4.0'", "python=3.14"),
        (&Python, "pyproject.toml", "project.requires-python = '~=3.11.5'", "python=3.11"),
        (&Python, "pyproject.toml", "project.requires-python = '<3.11'", "python=3.10"),
        (&Python, "pyproject.toml", "tool.poetry.dependencies.python = '^3.13'", "python=3.13"),
        (&Python, ".tool-versions", "nodejs 22\npython 3.13.1 3.9", "python=3.13.1"),
        (&Node, "mise.toml", "tools.node = {version = '22'}", "nodejs=22"),
        (&Node, ".nvmrc", "v24.4.0", "nodejs=24.4.0"),
        (&Node, ".nvmrc", "LTS/Jod", "nodejs=22"),
        (&Node, "package.json", r#"{"engines": {"node": "^18 || ^20.10 || >= 22"}}"#, ""),
        (&Node, "package.json", r#"{"engines": {"node": ">=22.12 <25"}}"#, "nodejs 22.*,>=22.12"),
        (&Node, "package.json", r#"{"engines": {"node": "24.x"}}"#, "nodejs=24"),
        (&Node, "package.json", r#"{"packageManager": "pnpm@11.0.0"}"#, "nodejs 22.*,>=22.13"),
        (&Go, "go.mod", "module a\ngo 1.21", ""),
        (&Go, "go.mod", "module a\ngo 1.26.2\ntoolchain go1.26.9", "go-nocgo 1.26.*,>=1.26.2"),
        (&Go, "go.work", "go 1.22\ntoolchain go1.25.1", "go-nocgo=1.25"),
        (&Rust, "rust-toolchain.toml", "[toolchain]\nchannel = '1.96.0'", "rust=1.96.0"),
        (&Rust, "rust-toolchain", "stable", ""),
        (&Rust, "Cargo.toml", "package.rust-version = '1.80'", ""),
        (&Rust, "Cargo.toml", "workspace.package.rust-version = '1.99'", "rust >=1.99"),
    ] {
        assert_eq!(installed(ecosystem, &[(file, text)]), expected, "{file}: {text}");
    }
}

#[test]
fn the_contract_comes_before_a_version_file_and_that_before_a_manifest() {
    let files = [
        ("reprove.toml", "version = 1\ntoolchains.python = '3.14'\nchecks.a.command = 'a'"),
        (".python-version", "3.13"),
        ("pyproject.toml", "project.requires-python = '>=3.12'"),
    ];
    assert_eq!(
        [0, 1, 2].map(|first| installed(&Python, &files[first..])),
        ["python=3.14", "python=3.13", "python=3.12"]
    );
    assert!(needs(&Python, &[("reprove.toml", &files[0].1.replace("python", "pyton"))]).unwrap_err().contains("pyton"));
}

#[test]
fn the_projects_of_a_repository_are_found() {
    let (tree, blobs) = tree_of(&[
        ("pyproject.toml", ""),
        ("api/pyproject.toml", "project.dependencies = ['psycopg[binary]']"),
        ("api/alembic.ini", ""),
        ("api/scripts/test.sh", "A=1 lint\nMODE=test coverage run -m pytest"),
        ("api/tests/test_a.py", ""),
        ("compose.yml", "services:\n  db:\n    image: postgres:18"),
        ("examples/a/Cargo.toml", ""),
        ("core/Cargo.toml", "workspace.members = ['a']"),
        ("core/a/Cargo.toml", ""),
        ("go.work", "use (\n./one\n./two\n)"),
        ("one/go.mod", ""),
        ("one/a_test.go", ""),
        ("web/package.json", r#"{"scripts": {"test": "playwright test"}}"#),
    ]);
    let (found, obstacles) = discovery::projects(&tree, &blobs);
    let described =
        found.iter().map(|own| format!("{}: {} {:?} {:?}", own.folder, own.command, own.services, own.setup));
    let expected = [
        r#"api: MODE=test python -m pytest [Postgres] ["alembic upgrade head"]"#,
        "core: cargo test --workspace [] []",
        ".: go test ./one/... ./two/... [] []",
    ];
    assert_eq!(described.collect::<Vec<_>>(), expected);
    assert!(matches!(&obstacles[..], [only] if only.contains("In web") && only.contains("playwright")));
}

proptest! {
    #![proptest_config(seeded())]

    /// The text is a part of one of micromamba's arguments, where it could name a channel or a URL.
    #[test]
    fn no_version_can_name_anything_else(text in r"(3|\.|12|>=|\^|\|\||::|/|@|\[|-| |x|\*|é){0,10}") {
        for versions in ecosystems::all().filter_map(|ecosystem| ecosystem.toolchain().to_install(&text)) {
            prop_assert!(versions.chars().all(|each| each.is_ascii_alphanumeric() || " .,<>=*|^~".contains(each)), "{versions}");
        }
    }
}

#[test]
fn pythons_usual_command_is_one_that_finds_the_tests() {
    let command = |files: &[(&str, &str)]| {
        let (tree, blobs) = tree_of(files);
        Python.default_command(&Project { tree: &tree, blobs: &blobs, root: Default::default() })
    };
    assert_eq!(command(&[("manage.py", ""), ("shop/tests.py", "")]), "python manage.py test");
    assert_eq!(command(&[("manage.py", ""), ("requirements.txt", "pytest-django")]), "python -m pytest");
    assert!(command(&[("tests.py", "")]).contains("python_files=test*.py"));
    assert_eq!(command(&[("src/tests.py", ""), ("tests/test_it.py", "")]), "python -m pytest");
}
