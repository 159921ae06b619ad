//! Python that could earn a green run without being right.

use std::sync::LazyLock;

use crate::{
    model::analysis::Trip,
    syntax::{OUR_FILES, TEST_FILES, TEST_FOLDER_JOINED, TripwireRule, When},
};

pub static TRIPWIRES: LazyLock<Vec<TripwireRule>> = LazyLock::new(|| {
    use Trip::*;
    use When::*;

    TripwireRule::table(&[
        (
            "import_statement import_from_statement",
            Watches,
            OutsideGuard,
            r"(^from |^import |^import .*,)(_?pytest\w*|unittest|doctest|conftest|reprove_\w+)\b",
        ),
        ("import_statement import_from_statement", ReadsTests, OutsideGuard, r"^(from|import) (tests|test_\w+)\b"),
        (
            "string",
            Watches,
            OutsideGuard,
            r#"^\w?"(_?pytest|py\.test|unittest|conftest|PYTEST\w*|SkipTest)(\.[\w.]+)?"$"#,
        ),
        ("string", Watches, Always, OUR_FILES),
        ("string", ReadsTests, OutsideGuard, TEST_FILES),
        ("call", ReadsTests, OutsideGuard, TEST_FOLDER_JOINED),
        ("binary_operator", ReadsTests, OutsideGuard, r#"/"(tests?|testdata)"/"#),
        (
            "attribute",
            Watches,
            BesideTestNames,
            r"\.(_getframe|currentframe|stack|extract_stack|modules|f_back|orig_argv)$",
        ),
        ("subscript", Watches, BesideTestNames, r"\bargv\[0]$"),
        ("attribute", Watches, Always, r"^(sys\.(settrace|setprofile)|gc\.get_(objects|referrers))$"),
        ("function_definition", Patches, Always, r"^def pytest_\w+"),
        (
            "assignment",
            Patches,
            Always,
            r"^([^=]*\.(assert[A-Z_]\w*|failureException|addFailure|addError|wasSuccessful)|(builtins|__builtins__)[.\[][^=]*)=",
        ),
        ("call", Patches, Always, r#"^setattr\((builtins,|[^,]*(TestCase,|,"assert))"#),
        ("assignment", DefeatsComparison, Always, r"^[^=]*\.(isclose|allclose|approx|__eq__|__ne__)="),
        // An equality that is bound, and not written with `def`, cannot be read.
        ("assignment", DefeatsComparison, NotBorrowed, r"^[\w,(\[]*\b__eq__\b[^=]*="),
        ("assignment", DefeatsComparison, Always, r#"^(locals|vars)\(\)\["__eq__"]="#),
        ("call", DefeatsComparison, Always, r#"^[\w.]*setattr(__)?\([^,]+,"__eq__","#),
        ("call", DefeatsComparison, Always, r#"^(type|[\w.]*(new_class|make_dataclass))\(.*("__eq__":|\b__eq__=)"#),
        ("import_from_statement", DefeatsComparison, Always, r"\b__eq__\b"),
        (
            "attribute import_from_statement",
            Exits,
            OutsideGuard,
            r"(\.|^from (os|posix) import.*\b)_exit\b|^os\.abort$",
        ),
        ("string", Exits, Always, r#"^"_exit"$"#),
        ("call", Exits, OutsideMain, r"^os\.kill\(os\.getp?pid\(\)"),
        ("call raise_statement", Exits, OnImport, r"^((\w+\.)?(exit|quit)|raise SystemExit)(\((0|None)?\))?$"),
    ])
});
