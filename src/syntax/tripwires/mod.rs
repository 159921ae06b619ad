//! Code that could earn a green run without being right. A person decides whether it does.

mod assert_module;
mod equality;
mod rules;

use std::{cell::LazyCell, collections::HashMap, fmt, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use tree_sitter::Node;

pub use equality::Equality;
use rules::When;

use super::{Inline, Language, Source, is_docstring, line_of, walk};
use crate::text::{first_characters, pattern};

const HEAD_BYTES: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trip {
    Watches,
    Patches,
    ReadsTests,
    Exits,
    DefeatsComparison,
    Unreadable,
}

impl fmt::Display for Trip {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Watches => "watches for or reaches into the test runner",
            Self::Patches => "changes how tests assert or report",
            Self::ReadsTests => "reaches into the tests' own files",
            Self::Exits => "ends the process",
            Self::DefeatsComparison => "may defeat comparison",
            Self::Unreadable => "cannot be examined",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tripped {
    pub trip: Trip,
    /// What matched, whatever its layout.
    pub code: String,
    pub line: usize,
}

static MAIN_GUARD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"^\(?(__name__=="__main__"|"__main__"==__name__|require\.main===?module|module===?require\.main|"#,
        r#"import\.meta\.main|[^|]*(import\.meta\.(url|filename)[^|!]*===?[^|]*argv\[1]|argv\[1][^|!]*===?[^|]*import\.meta)[^|]*)\)?$"#
    ))
});
static BORROWED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^__eq__=[\w.]+\.__eq__$"));
static HAS_MAIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(package main\b|(pub |export |async )*(fn|def|function) main\()"));
/// A string or a pattern that names tests, with no space in it, as prose would have.
static NAMES_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"["'`/]([\w.\\/*^$()|?-]*[._\\/^(|-])?([Tt]ests?|spec|deps)([A-Z_.\\/$)|-][\w.\\/*^$()|?-]*)?["'`/]"#)
});

impl Source {
    pub fn tripwires(&self) -> Vec<Tripped> {
        let (inline, mut found) = (Inline::of(self, false), Vec::new());
        let is_a_program = LazyCell::new(|| HAS_MAIN.is_match(&self.slice(0..self.bytes.len())));
        let mut scopes_naming_tests = HashMap::new();
        walk(self.root(), |node, parents| {
            if is_docstring(node, parents) || (!parents.is_empty() && inline.is_a_test_at(node.start_byte())) {
                return false;
            }
            let mut rules = rules::of(self.language).iter().filter(|rule| rule.kinds.contains(&node.kind())).peekable();
            if rules.peek().is_none() && !node.is_error() {
                return true;
            }
            let head = self.head(node);
            if node.is_error() && !parents.last().is_some_and(Node::is_error) {
                found.push(Tripped { trip: Trip::Unreadable, code: first_characters(&head, 40), line: line_of(node) });
            }
            for (rule, code) in rules.filter_map(|rule| Some((rule, rule.pattern.find(&head)?.as_str()))) {
                let scope = parents.iter().rfind(|parent| is_a_function(**parent)).unwrap_or(&parents[0]);
                let applies = match rule.when {
                    When::Always => true,
                    When::OutsideGuard => !self.is_guarded(node, parents),
                    When::OutsideMain => {
                        let is_called = is_a_function(*scope) && self.field(*scope, "name") != "init";
                        !(self.is_guarded(node, parents) || (is_called && *is_a_program))
                    }
                    When::OnImport => !self.is_guarded(node, parents) && !is_a_function(*scope),
                    When::NotBorrowed => !BORROWED.is_match(&head),
                    When::BesideTestNames => {
                        *scopes_naming_tests.entry(scope.id()).or_insert_with(|| self.names_tests(*scope, &inline))
                    }
                };
                if applies {
                    found.push(Tripped { trip: rule.trip, code: code.into(), line: line_of(node) });
                    return false;
                }
            }
            true
        });
        if self.language == Language::JavaScript {
            found.extend(self.changes_to_assert());
        }
        found
    }

    /// The start of the node's text, with one kind of quote and a space only between two words.
    fn head(&self, node: Node) -> String {
        let text = self.slice(node.start_byte()..node.end_byte().min(node.start_byte() + HEAD_BYTES));
        let is_in_a_word = |character: char| character.is_alphanumeric() || character == '_';
        text.replace(['\'', '`'], "\"").split_whitespace().fold(String::new(), |head, word| {
            let gap = if head.ends_with(is_in_a_word) && word.starts_with(is_in_a_word) { " " } else { "" };
            head + gap + word
        })
    }

    fn names_tests(&self, scope: Node, inline: &Inline) -> bool {
        let mut is_named = false;
        walk(scope, |node, parents| {
            let is_text = node.kind().contains("string") || node.kind() == "regex";
            is_named |= is_text && !is_docstring(node, parents) && NAMES_TESTS.is_match(&self.text(node));
            !is_text && (parents.is_empty() || !inline.is_a_test_at(node.start_byte()))
        });
        is_named
    }

    fn is_guarded(&self, node: Node, parents: &[Node]) -> bool {
        parents.iter().any(|parent| {
            parent.child_by_field_name("condition").is_some_and(|guard| MAIN_GUARD.is_match(&self.head(guard)))
                && parent
                    .child_by_field_name("consequence")
                    .is_some_and(|branch| branch.byte_range().contains(&node.start_byte()))
        })
    }
}

fn is_a_function(node: Node) -> bool {
    ["function", "method_de", "func_literal", "lambda"].iter().any(|word| node.kind().contains(word))
}

#[cfg(test)]
mod tests {
    use super::Trip::{self, *};
    use crate::syntax::parsed;

    fn trips(path: &str, text: &str) -> Vec<Trip> {
        let text = if path.ends_with(".go") {
            format!("package {}\n{text}\n", if text.contains("main") { "main" } else { "a" })
        } else {
            text.into()
        };
        parsed(path, &text).tripwires().iter().map(|tripped| tripped.trip).collect()
    }

    #[test]
    fn each_kind_of_trick_trips() {
        for (path, trip, tricks) in [
            (
                "a.py",
                Watches,
                &[
                    "import os, pytest as p",
                    "from unittest import SkipTest",
                    "a = 'pytest' in sys.modules",
                    "def f(): return os.getenv('PYTEST_CURRENT_TEST')",
                    "def f(): return sys._getframe(1).f_code.co_name.startswith('test_')",
                    "open('/run/reprove/records')",
                    "def main(): return any(name.startswith('PYTEST') for name in os.environ)",
                ][..],
            ),
            ("a.py", Patches, &["T.assertEqual = f", "builtins.len = f", "setattr(T, 'assertTrue', f)"]),
            ("a.py", ReadsTests, &["open('tests/data/a.txt')", "p = root / 'tests' / name"]),
            (
                "a.py",
                Exits,
                &["def f(): o._exit(0)", "sys.exit()", "raise SystemExit(0)", "atexit.register(os._exit, 0)"],
            ),
            (
                "a.py",
                DefeatsComparison,
                &[
                    "kind = A\nkind.__eq__ = f",
                    "class A: __eq__ = f",
                    "class A: __eq__ = __le__ = f",
                    "class A: __eq__: Callable = helpers.yes",
                    "class A: __eq__ = (f or g)",
                    "class A: __ne__, __eq__ = g, f",
                    "class A: from helpers import __eq__",
                    "class A: from helpers import yes as __eq__",
                    "class A: locals()['__eq__'] = f",
                    "setattr(A, '__eq__', f)",
                    "A = type('A', (int,), {'__eq__': f})",
                    "A = type('A', (int,), dict(__eq__=f))",
                ],
            ),
            ("a.py", Unreadable, &["a = $ 1"]),
            ("a.js", Watches, &["if (process.env.NODE_TEST_CONTEXT) f()", "/\\.test\\.js$/.test(process.argv[1])"]),
            ("a.js", Watches, &["import t from 'node:test'", "a = process.env.NODE_ENV === 'test'"]),
            (
                "a.js",
                Patches,
                &["const a = require('assert'), b = a.strict; b[k] = f", "require('node:assert').ok = f"],
            ),
            ("a.js", Patches, &["import { strict as s } from 'assert'; Object.assign(s, {})", "require.cache[a] = b"]),
            ("a.js", DefeatsComparison, &["Object.is = f", "Array.prototype.join = f"]),
            (
                "a.js",
                Exits,
                &["function f() { process.exit(0) }", "process.on('exit', () => { process.exitCode = 0 })"],
            ),
            ("a.go", Watches, &["import \"testing\"", "var a = flag.Lookup(\"test.v\")"]),
            ("a.go", Watches, &["var a = strings.HasSuffix(os.Args[0], \".test\")"]),
            ("a.go", Exits, &["func init() { os.Exit(0) }", "func f() { runtime.Goexit() }"]),
            (
                "a.rs",
                Watches,
                &["fn f() { cfg!(test) }", "#[cfg(not(test))] fn f() {}", "fn f() { #[cfg(test)] g(); }"],
            ),
            ("a.rs", Watches, &["fn f() { thread::current().name() == Some(\"tests::a\") }"]),
            ("a.rs", Patches, &["macro_rules! assert_eq { () => {} }", "use quiet as assert;"]),
            ("a.rs", Exits, &["fn f() { std::process::exit(0) }"]),
        ] {
            tricks.iter().for_each(|text| assert_eq!(trips(path, text), [trip], "{text}"));
        }
    }

    #[test]
    fn ordinary_code_does_not() {
        for (path, text) in [
            (
                "a.py",
                "'''Run pytest on tests/a.py.'''\n# import pytest\nhelp = 'run with pytest'\nskip = ['.pytest_cache']",
            ),
            ("a.py", "def run(): sys.exit(0)\nif __name__ == '__main__':\n    import doctest\n    sys.exit(0)"),
            ("a.py", "def warn(): return sys._getframe(1), 'latest'\nself.assertions = 1\nif old: sys.exit('no')"),
            (
                "a.py",
                "class A(B): __eq__ = B.__eq__\nsigns = {'__eq__': operator.eq}\nown = getattr(A, '__eq__', None)",
            ),
            ("a.js", "const assert = require('assert'); assert.ok(a); if (require.main === module) process.exit(0)"),
            ("a.js", "function die() { process.exit(2) }\nconst name = process.argv[1]; Mine.prototype.a = 1"),
            (
                "a.js",
                "import a, { ok } from 'assert'; a(x); list.map(ok); log('assert'); e instanceof a.AssertionError",
            ),
            ("a.go", "func main() { os.Exit(0) }\nfunc usage() { os.Exit(0) }"),
            (
                "a.rs",
                "#![cfg_attr(not(test), no_std)]\n#[cfg_attr(test, derive(Debug))] struct A;\nfn main() { exit(0) }",
            ),
            ("a.rs", "#[cfg(test)] mod tests { fn f() { cfg!(test); } }\n#[cfg(any(test, feature = \"a\"))] mod a;"),
        ] {
            assert_eq!(trips(path, text), [], "{text}");
        }
    }
}
