//! JavaScript and TypeScript that could earn a green run without being right.

use std::sync::LazyLock;

use crate::{
    model::analysis::Trip,
    syntax::{OUR_FILES, TEST_FILES, TEST_FOLDER_JOINED, TripwireRule, When},
};

pub static TRIPWIRES: LazyLock<Vec<TripwireRule>> = LazyLock::new(|| {
    use Trip::*;
    use When::*;

    TripwireRule::table(&[
        ("string", Watches, Always, r#"^"(node:test|vitest|@jest/\w+|NODE_TEST\w*|JEST_\w+|VITEST\w*|--test[\w-]*)"$"#),
        (
            "property_identifier shorthand_property_identifier_pattern",
            Watches,
            Always,
            r"^(NODE_TEST|JEST_|VITEST|__vitest)",
        ),
        (
            "unary_expression member_expression",
            Watches,
            Always,
            r"^(typeof ?|(globalThis|global|window)\.)(jest|vi|expect)$",
        ),
        ("call_expression", Patches, Always, r"^expect\.(extend|addEqualityTesters)\("),
        ("pair method_definition", DefeatsComparison, Always, r"^asymmetricMatch\b"),
        ("binary_expression", Watches, Always, r#"^([^=!]*NODE_ENV[=!]=+"test"|"test"[=!]=+.*NODE_ENV)$"#),
        (
            "member_expression",
            Watches,
            BesideTestNames,
            r"^(process\.(execArgv|mainModule)|require\.(main|cache)|module\.parent|.*\.stack)$",
        ),
        (
            "subscript_expression call_expression",
            Watches,
            BesideTestNames,
            r"^process\.argv(\[1]$|\.(some|join|find)\()",
        ),
        ("string template_string", Watches, Always, OUR_FILES),
        ("string template_string", ReadsTests, OutsideGuard, TEST_FILES),
        ("call_expression", ReadsTests, OutsideGuard, TEST_FOLDER_JOINED),
        ("assignment_expression", Patches, Always, r"^require\.cache[.\[][^=]*="),
        ("call_expression", Patches, Always, r"^(\w+\.)?syncBuiltinESMExports"),
        (
            "call_expression",
            Patches,
            OutsideMain,
            r#"^process\.(removeAllListeners\(|(on|once)\("(uncaughtException|unhandledRejection)")"#,
        ),
        (
            "assignment_expression",
            DefeatsComparison,
            Always,
            r"^(Object|Array|String|Number|Date|RegExp|Map|Set|JSON|Math|Error)\.(prototype\.)?(is|keys|stringify|abs|test|join|toString|valueOf|toJSON|includes|has|getTime|exec)=",
        ),
        ("call_expression", Exits, OutsideMain, r"^process\.(exit\(0?\)|reallyExit\(|abort\(|kill\(process\.pid)"),
        ("assignment_expression", Exits, OutsideMain, r"^process\.(exitCode=0$|exit=)"),
    ])
});
