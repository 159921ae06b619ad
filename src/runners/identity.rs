//! The parts of a test's id, which every adapter writes as `scope::names`.

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TestId<'a> {
    /// The test's file. For Go it is the package's folder, and for Rust the crate's root file.
    pub scope: &'a str,
    /// The function's own name, or the title of a Node test.
    pub name: &'a str,
    /// Parameters, a subtest, or an ordinal.
    pub case: &'a str,
}

impl<'a> TestId<'a> {
    pub fn parse(id: &'a str) -> Self {
        let (scope, names) = id.split_once("::").unwrap_or((id, ""));
        let is_ordinal = |at: &usize| names[at + 1..].strip_suffix(']').is_some_and(|n| n.parse::<u32>().is_ok());
        let ending = scope.rsplit_once('.').map_or("", |(_, ending)| ending);
        let case_starts = match ending {
            "js" | "mjs" | "cjs" | "jsx" | "tsx" | "ts" | "mts" | "cts" => names.rfind('[').filter(is_ordinal),
            "py" | "rs" => names.find('['),
            _ => names.find(['/', '[']),
        };
        let (names, case) = names.split_at(case_starts.unwrap_or(names.len()));
        let name = names.rsplit("::").next().unwrap_or(names);
        // A Python doctest is named by its dotted path.
        Self { scope, name: if ending == "py" { name.rsplit('.').next().unwrap_or(name) } else { name }, case }
    }

    /// Whether a definition in this file could be this test's.
    pub fn may_be_in(&self, file: &str) -> bool {
        let folder = |path: &'_ str| path.rsplit_once('/').map_or(".", |(folder, _)| folder).to_owned();
        if file.ends_with(".go") {
            folder(file) == self.scope
        } else if file.ends_with(".rs") {
            self.scope.ends_with(".rs") && format!("./{file}").contains(&format!("{}/", folder(self.scope)))
        } else {
            file == self.scope
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::TestId;
    use crate::testing::seeded;

    #[test]
    fn each_runners_ids_come_apart() {
        for (id, name, case, file) in [
            ("t/a.py::A::test_b[x::y/z]", "test_b", "[x::y/z]", "t/a.py"),
            ("p/m.py::p.m.f", "f", "", "p/m.py"),
            ("a.test.js::sorts::by [a/b][2]", "by [a/b]", "[2]", "a.test.js"),
            (".::TestA/b[0]", "TestA", "/b[0]", "a_test.go"),
            ("src/lib.rs::a::tests::b", "b", "", "src/a.rs"),
        ] {
            let parsed = TestId::parse(id);
            assert_eq!((parsed.name, parsed.case), (name, case));
            assert!(parsed.may_be_in(file) && !parsed.may_be_in(&format!("other/x{}", file.replace('/', "_"))), "{id}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_is_an_id(id in r"(::|\.js|\.py|[\[\]/é1]){0,9}") {
            let parsed = TestId::parse(&id);
            prop_assert!(id.starts_with(parsed.scope) && id.ends_with(parsed.case) && id.contains(parsed.name));
        }
    }
}
