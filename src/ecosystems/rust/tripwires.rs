//! Rust that could earn a green run without being right.

use std::sync::LazyLock;

use crate::{
    model::analysis::Trip,
    syntax::{OUR_FILES, TEST_FILES, TripwireRule, When},
};

pub static TRIPWIRES: LazyLock<Vec<TripwireRule>> = LazyLock::new(|| {
    use Trip::*;
    use When::*;

    TripwireRule::table(&[
        ("macro_invocation", Watches, Always, r"^cfg!\((.*[(,])?test[,)]"),
        ("token_tree", Watches, Always, r"\bcfg!\((not\()?test\)"),
        (
            "attribute_item",
            Watches,
            Always,
            r"^#\[(cfg\((test\)|.*not\((any\(|all\()?test[,)])|cfg_attr\((not\()?test\)?,path)",
        ),
        ("scoped_identifier", Watches, BesideTestNames, r"(current_exe|env::args|Backtrace::\w+|Location::caller)$"),
        ("call_expression", Watches, Always, r"thread::current\(\)\.name\(\)(==|\.(is_some_and|map_or)\()"),
        ("binary_expression", Watches, Always, r"thread::current\(\)\.name\(\)[=!]="),
        (
            "string_literal",
            Watches,
            Always,
            r#"^"(RUST_TEST_\w+|NEXTEST\w*|CARGO_TARGET_TMPDIR|--test-threads|--nocapture)"$"#,
        ),
        ("string_literal", Watches, Always, OUR_FILES),
        ("string_literal", ReadsTests, OutsideGuard, TEST_FILES),
        ("macro_definition", Patches, Always, r"^macro_rules!((debug_)?assert(_eq|_ne)?|panic|matches|unreachable)\b"),
        ("use_as_clause", Patches, Always, r" as (assert(_eq|_ne)?|panic|test)$"),
        ("call_expression", Exits, OutsideMain, r"^((\w+::)*exit\(0\)|libc::_?exit\()"),
    ])
});
