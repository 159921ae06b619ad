//! Which sections of a manifest are instrument.

use crate::ecosystems::Manifest;

#[test]
fn only_the_test_sections_cross_over() {
    for (name, text) in [
        ("pyproject.toml", "[project]\r\nversion = 'OWN'\r\n[tool.pytest.ini_options]\r\naddopts = 'TESTS'"),
        ("setup.cfg", "[metadata]\nversion = OWN\n\n[tool:pytest]\naddopts =\n  TESTS\n"),
        ("package.json", r#"{"version": "OWN", "scripts": {"test": "TESTS"}}"#),
        ("Cargo.toml", "[lib]\nname = 'OWN'\n[[test]]\nname = 'TESTS'"),
        ("go.mod", "module OWN\r\n\r\nreplace ( // why\r\n\ta => ./TESTS\r\n)\r\nreplace b => ./TESTS\r\ngo 1.21"),
    ] {
        let manifest = Manifest::named(name).unwrap();
        let version = |own, tests| text.replace("OWN", own).replace("TESTS", tests);
        let merged = manifest.with_tests_of(&version("new", "weak"), &version("old", "strict")).unwrap();
        assert_eq!((manifest.parse)(&merged), (manifest.parse)(&version("new", "strict")));
        assert_eq!(manifest.with_tests_of(&version("new", "a"), &version("old", "a")), Some(version("new", "a")));
        assert!(!manifest.with_tests_of(text, "").unwrap().contains("TESTS"));
    }
    assert_eq!(Manifest::named("pyproject.toml").unwrap().with_tests_of("[torn", ""), None);
}
