//! The tripwires that one node shows. Each pattern is matched against `Source::head` of a node of those kinds.

use std::sync::LazyLock;

use regex::Regex;

use super::Trip::{self, *};
use crate::{syntax::Language, text::pattern};

pub struct Rule {
    pub kinds: Vec<&'static str>,
    pub trip: Trip,
    pub when: When,
    pub pattern: Regex,
}

#[derive(Clone, Copy)]
pub enum When {
    Always,
    /// Outside `if __name__ == "__main__"` and its like, which no test enters.
    OutsideGuard,
    /// Outside that, and outside the functions of a program that has a `main`.
    OutsideMain,
    /// Outside every function too. Inside one, the runner reports it as the test's failure.
    OnImport,
    /// Looking at the caller is ordinary, unless the same function also names tests.
    BesideTestNames,
    /// Unless what is assigned is another type's `__eq__`.
    NotBorrowed,
}
use When::*;

type Table = &'static [(&'static str, Trip, When, &'static str)];

const OUR_FILES: &str = r#"/run/reprove|"/reprove\b|^\w?"REPROVE_(SESSION|NOTES|PLANT)"#;
const TEST_FILES: &str = r#"^\w?"([\w.-]*/)*(tests?|testdata|__tests__)/[\w./{}%*$-]*"$"#;
const TEST_FOLDER_JOINED: &str = r#"^[\w.()]*\b([Jj]oin|resolve|joinpath|Path)\(.*"(tests?|testdata|__tests__)","#;

const PYTHON: Table = &[
    (
        "import_statement import_from_statement",
        Watches,
        OutsideGuard,
        r"(^from |^import |^import .*,)(_?pytest\w*|unittest|doctest|conftest|reprove_\w+)\b",
    ),
    ("import_statement import_from_statement", ReadsTests, OutsideGuard, r"^(from|import) (tests|test_\w+)\b"),
    ("string", Watches, OutsideGuard, r#"^\w?"(_?pytest|py\.test|unittest|conftest|PYTEST\w*|SkipTest)(\.[\w.]+)?"$"#),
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
    ("attribute import_from_statement", Exits, OutsideGuard, r"(\.|^from (os|posix) import.*\b)_exit\b|^os\.abort$"),
    ("string", Exits, Always, r#"^"_exit"$"#),
    ("call", Exits, OutsideMain, r"^os\.kill\(os\.getp?pid\(\)"),
    ("call raise_statement", Exits, OnImport, r"^((\w+\.)?(exit|quit)|raise SystemExit)(\((0|None)?\))?$"),
];

const JAVASCRIPT: Table = &[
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
    ("subscript_expression call_expression", Watches, BesideTestNames, r"^process\.argv(\[1]$|\.(some|join|find)\()"),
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
];

const GO: Table = &[
    ("import_spec", Watches, Always, r#""testing"$"#),
    (
        "interpreted_string_literal raw_string_literal",
        Watches,
        Always,
        r#"^"(-?test\.(v|run|timeout)?|testing\.\w*)"$"#,
    ),
    ("interpreted_string_literal raw_string_literal", Watches, Always, OUR_FILES),
    ("interpreted_string_literal raw_string_literal", ReadsTests, OutsideGuard, TEST_FILES),
    ("call_expression", ReadsTests, OutsideGuard, TEST_FOLDER_JOINED),
    ("selector_expression", Watches, BesideTestNames, r"^(runtime\.(Callers?|Stack)|debug\.Stack|os\.Executable)$"),
    ("index_expression", Watches, BesideTestNames, r"^os\.Args\[0]$"),
    ("comment", Patches, Always, r"^//go:linkname .*testing\."),
    ("call_expression", Exits, OutsideMain, r"^(os\.Exit\(0\)|syscall\.(Exit|Kill|Exec)\(|runtime\.Goexit\()"),
];

const RUST: Table = &[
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
];

pub fn of(language: Language) -> &'static [Rule] {
    fn compile(table: Table) -> Vec<Rule> {
        let rule = |&(kinds, trip, when, source): &(&'static str, _, _, _)| Rule {
            kinds: kinds.split(' ').collect(),
            trip,
            when,
            pattern: pattern(source),
        };
        table.iter().map(rule).collect()
    }
    static RULES: [LazyLock<Vec<Rule>>; 4] = [
        LazyLock::new(|| compile(PYTHON)),
        LazyLock::new(|| compile(JAVASCRIPT)),
        LazyLock::new(|| compile(GO)),
        LazyLock::new(|| compile(RUST)),
    ];
    &RULES[language as usize]
}
