//! How each runner's test ids come apart.

use proptest::prelude::*;

use crate::{ecosystems::Registry, model::run::Conventions, testing::seeded};

#[test]
fn each_runners_ids_come_apart() {
    for (id, name, case, file) in [
        ("t/a.py::A::test_b[x::y/z]", "test_b", "[x::y/z]", "t/a.py"),
        ("p/m.py::p.m.f", "f", "", "p/m.py"),
        ("a.test.js::sorts::by [a/b][2]", "by [a/b]", "[2]", "a.test.js"),
        (".::TestA/b[0]", "TestA", "/b[0]", "a_test.go"),
        ("src/lib.rs::a::tests::b", "b", "", "src/a.rs"),
    ] {
        let parsed = Registry.test_id(id);
        assert_eq!((parsed.name, parsed.case), (name, case));
        assert!(parsed.may_be_in(file) && !parsed.may_be_in(&format!("other/x{}", file.replace('/', "_"))), "{id}");
    }
}

#[test]
fn a_file_that_serves_a_folder_stands_for_its_tests() {
    assert_eq!(Registry.test_id("tests/conftest.py").member_prefixes(), ["tests/"]);
    assert_eq!(Registry.test_id("tests/a.py").member_prefixes(), ["tests/a.py::", "tests/a.py/"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_is_an_id(id in r"(::|\.js|\.py|[\[\]/é1]){0,9}") {
        let parsed = Registry.test_id(&id);
        prop_assert!(id.starts_with(parsed.scope) && id.ends_with(parsed.case) && id.contains(parsed.name));
    }
}
