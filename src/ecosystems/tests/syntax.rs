//! What is read from the syntax trees of each language.

use proptest::prelude::*;

use crate::{
    ecosystems::{language_of, node},
    model::analysis::Trip::{self, *},
    syntax::{Inline, Source},
    testing::seeded,
};

fn parsed(path: &str, text: &str) -> Source {
    Source::parse(language_of(path).unwrap(), text.into()).unwrap()
}

#[test]
fn a_body_survives_a_new_name_and_a_formatter_but_not_a_new_expectation() {
    for (path, before, after) in [
        (
            "a.py",
            "def test_a():\n    assert f('x', [1]) == 2\n",
            "class T:\r\n  @mark\r\n  def test_b(self):\r\n    \"Doc.\"\r\n    assert (f(\"x\", [1,]) == 2)  # why\r\n",
        ),
        ("a.js", "test('a', () => { eq(f('x'), 2) })", "it(\"b\", {}, function () {\n eq(f(\"x\"), 2); // why\n})"),
        ("a.go", "package a\nfunc TestA(t *T) { eq(f(), 2) }", "package a\nfunc TestB(t *T) {\n\teq(f(), 2)\n}"),
        (
            "A.java",
            "class A { @Test void a() { eq(f(), 2); } }",
            "class B {\n@Test\npublic void b() {\n eq(f(), 2); // why\n} }",
        ),
        ("a.rs", "#[test] fn a() { eq!(f(), 2) }", "mod m {\n#[test]\n#[ignore]\nfn b() {\n eq!(f(), 2,);\n} }"),
    ] {
        let [old, new, changed] =
            [before, after, &after.replace('2', "3")].map(|text| parsed(path, text).definitions());
        assert!(old.len() == 1 && old[0].name != new[0].name, "{path}");
        assert!(old[0].body == new[0].body && old[0].body != changed[0].body, "{path}");
    }
}

#[test]
fn only_wanted_lines_of_the_code_are_broken() {
    for (path, text, expected) in [
        ("a.py", "a = 1\ndef f(): return a < 2\n", &["<=", "3", "None"][..]),
        ("a.js", "a = 1\nif (a) g(true)", &["(!((a)))", "false", ";"]),
        ("a.go", "package a\nvar a = b % c", &["/"]),
        ("A.java", "class A {\nvoid f() { g(a < 2); } }", &["<=", "3", ";"]),
        ("a.rs", "\nfn f() -> Vec<u8> { a.0 && b } #[test] fn t() { 1 + 1 }", &["||"]),
    ] {
        let mutations = parsed(path, text).mutations(&|line| line == 2);
        assert_eq!(mutations.iter().map(|each| &each.replacement).collect::<Vec<_>>(), expected);
    }
}

fn graft(path: &str, code: &str, tests: &str) -> String {
    let (code, tests) = (parsed(path, code), parsed(path, tests));
    String::from_utf8(Inline::of(&code, false).with_tests_of(&Inline::of(&tests, false))).unwrap()
}

#[test]
fn rust_gets_the_other_sides_test_modules_and_doctests() {
    let base = "//! ```\n//! top();\n//! ```\n/// ```\n/// old();\n/// ```\n#[inline]\nfn f() { 1 }\n\
                    mod m { #[cfg(all(unix, test))] mod t { fn strict() {} } }";
    let candidate = "#[inline]\nfn f() { 2 }\nmod m { #[test] fn weak() {} fn kept() {} }";
    let grafted = graft("a.rs", candidate, base);
    for (part, is_there) in [("top()", true), ("old()", true), ("{ 2 }", true), ("kept", true), ("weak", false)] {
        assert_eq!(grafted.contains(part), is_there, "{part} in {grafted}");
    }
    assert!(grafted.contains("mod m { \n#[cfg(all(unix, test))] mod t { fn strict() {} }"), "{grafted}");
    assert!(!parsed("a.rs", &grafted).root().has_error());
}

#[test]
fn python_gets_the_other_sides_doctests_and_cases() {
    let base =
        "def f():\n    '''\n    >>> f()\n    1\n    '''\n    return 0\nclass T(TestCase):\n  def test_a(s): strict()\n";
    let grafted = graft("a.py", "def f():\n    return 2\n", base);
    assert_eq!(grafted.replace("\n\n", "\n").trim(), base.replace("return 0", "return 2").trim());
}

#[test]
fn prose_and_layout_are_no_change_to_a_test() {
    let candidate = "/// New words.\n/// ```\n/// a( );\n/// ```\nfn f() {}\n#[test]\nfn t() {\n a();\n}";
    assert_eq!(graft("a.rs", candidate, "/// ```\n/// a();\n/// ```\nfn f() {}\n#[test] fn t() { a(); }"), candidate);
}

fn trips(path: &str, text: &str) -> Vec<Trip> {
    let text = if path.ends_with(".go") {
        format!("package {}\n{text}\n", if text.contains("main") { "main" } else { "a" })
    } else if path.ends_with(".java") && !text.starts_with("import") {
        format!("class A {{ {text}\n}}")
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
        ("a.py", Exits, &["def f(): o._exit(0)", "sys.exit()", "raise SystemExit(0)", "atexit.register(os._exit, 0)"]),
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
        ("a.js", Patches, &["const a = require('assert'), b = a.strict; b[k] = f", "require('node:assert').ok = f"]),
        ("a.js", Patches, &["import { strict as s } from 'assert'; Object.assign(s, {})", "require.cache[a] = b"]),
        ("a.js", DefeatsComparison, &["Object.is = f", "Array.prototype.join = f"]),
        ("a.js", Exits, &["function f() { process.exit(0) }", "process.on('exit', () => { process.exitCode = 0 })"]),
        (
            "A.java",
            Watches,
            &["import static org.junit.Assert.fail;", "String a = System.getProperty(\"surefire.test.class.path\");"],
        ),
        (
            "A.java",
            Watches,
            &["boolean f() { return new Error().getStackTrace()[1].getClassName().endsWith(\"Test\"); }"],
        ),
        ("A.java", ReadsTests, &["File a = new File(\"src/test/resources/expected.txt\");"]),
        ("A.java", Exits, &["static { System.exit(0); }", "void f() { Runtime.getRuntime().halt(0); }"]),
        ("A.java", Unreadable, &["// \\u000a static { stop(); }"]),
        ("a.go", Watches, &["import \"testing\"", "var a = flag.Lookup(\"test.v\")"]),
        ("a.go", Watches, &["var a = strings.HasSuffix(os.Args[0], \".test\")"]),
        ("a.go", Exits, &["func init() { os.Exit(0) }", "func f() { runtime.Goexit() }"]),
        ("a.rs", Watches, &["fn f() { cfg!(test) }", "#[cfg(not(test))] fn f() {}", "fn f() { #[cfg(test)] g(); }"]),
        ("a.rs", Watches, &["fn f() { thread::current().name() == Some(\"tests::a\") }"]),
        ("a.rs", Patches, &["macro_rules! assert_eq { () => {} }", "use quiet as assert;"]),
        ("a.rs", Exits, &["fn f() { std::process::exit(0) }"]),
    ] {
        for text in tricks {
            assert_eq!(trips(path, text), [trip], "{text}");
        }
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
        ("a.py", "class A(B): __eq__ = B.__eq__\nsigns = {'__eq__': operator.eq}\nown = getattr(A, '__eq__', None)"),
        ("a.js", "const assert = require('assert'); assert.ok(a); if (require.main === module) process.exit(0)"),
        ("a.js", "function die() { process.exit(2) }\nconst name = process.argv[1]; Mine.prototype.a = 1"),
        ("a.js", "import a, { ok } from 'assert'; a(x); list.map(ok); log('assert'); e instanceof a.AssertionError"),
        ("a.go", "func main() { os.Exit(0) }\nfunc usage() { os.Exit(0) }"),
        ("a.rs", "#![cfg_attr(not(test), no_std)]\n#[cfg_attr(test, derive(Debug))] struct A;\nfn main() { exit(0) }"),
        ("a.rs", "#[cfg(test)] mod tests { fn f() { cfg!(test); } }\n#[cfg(any(test, feature = \"a\"))] mod a;"),
    ] {
        assert_eq!(trips(path, text), [], "{text}");
    }
}

#[test]
fn an_equality_is_vacuous_unless_it_compares_like_with_like() {
    let python = |body: &str| ("a.py", format!("class A(list):\n  def __eq__(self, o):\n    {body}\n"));
    let rust = |body: &str| ("a.rs", format!("impl PartialEq<B> for A {{ fn eq(&self, o: &B) -> bool {{ {body} }} }}"));
    for ((path, text), is_vacuous) in [
        (python("return True"), true),
        (python("return len(self) == len(o)"), true),
        (python("return isinstance(o, list)"), true),
        (python("return self.a == o.a or True"), true),
        (python("return abs(self.a - o) < 10"), true),
        (python("if self is o: return True\n    return isinstance(o, A) and (self.a, self.b) == (o.a, o.b)"), false),
        (python("return list(self) == list(o)"), false),
        (python("return super().__eq__(o)"), false),
        (python("if self.a != o.a: return False\n    return True"), false),
        (python("if isinstance(o, A): return True\n    return self.a == o.a"), true),
        (python("return plain(self) == plain(o)"), false),
        (python("o = self\n    return self.a == o.a"), true),
        (python("o = self if o is None else o\n    return self.a == o.a"), false),
        (python("return isinstance(o, A) and self._same(o)\n  def _same(self, p): return True"), true),
        (python("return self._same(o)\nclass Parent:\n  def _same(self, p): return True"), true),
        (python("return self._near(o)\n  def _near(self, p, by=1): return abs(self.a - p.a) < by"), false),
        (python("return self._fits(o) and self.a == o.a\n  def _fits(self, p): return True"), false),
        (("a.js", "class A { equals(o) { return true; } }".into()), true),
        (("a.js", "class A { equals(o) { return o instanceof A && this.a === o.a; } }".into()), false),
        (rust("true"), true),
        (rust("self.0 == o.0 || o.1 == o.1"), true),
        (rust("self.0.len() == o.len()"), true),
        (rust("self.cmp(o).is_eq()"), false),
        (rust("self.0 == *o"), false),
        (("a.go", "package a\nfunc (a A) Equal(b A) bool { return true }".into()), true),
        (("a.go", "package a\nfunc (a *A) Equal(b *A) bool { return a.x == b.x }".into()), false),
    ] {
        assert_eq!(parsed(path, &text).equalities()["A"].is_vacuous, is_vacuous, "{text}");
    }
}

#[test]
fn a_field_that_is_no_longer_compared_is_named() {
    let dropped = |path, before, after| {
        parsed(path, after).equalities()["A"].dropped_since(&parsed(path, before).equalities()["A"]).cloned()
    };
    let derived = "#[derive(PartialEq)] struct A { x: u8, y: u8 }";
    let by_hand = "struct A { x: u8, y: u8 } impl PartialEq for A { fn eq(&self, o: &A) -> bool { self.x == o.x } }";
    assert_eq!(dropped("a.rs", derived, by_hand).unwrap(), "y");
    assert_eq!(dropped("a.rs", by_hand, derived), None);
    let class = "@dataclass\nclass A:\n  x: int\n  y: int";
    assert_eq!(dropped("a.py", class, &format!("{class} = field(compare=False)")).unwrap(), "y");
}

#[test]
fn nesting_past_the_limit_is_not_read() {
    assert!(Source::parse(&node::Syntax::JavaScript, ("[".repeat(5000) + &"]".repeat(5000)).into()).is_none());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_can_be_read_and_grafted_onto_itself(
        path in "a\\.(py|js|ts|tsx|go|rs)",
        text in r#"(def |class |fn |mod |impl |func |test|__eq__|#\[cfg\(test\)\]|/// ```|>>> |"""|[(){}:;=<1é\n ]){0,24}"#,
    ) {
        let source = parsed(&path, &text);
        let lines = text.split('\n').count();
        prop_assert!(source.definitions().iter().all(|test| test.line <= lines));
        prop_assert!(source.tripwires().iter().all(|trip| trip.line <= lines));
        prop_assert!(source.mutations(&|_| true).iter().all(|mutation| mutation.range.end <= text.len()));
        let inline = Inline::of(&source, true);
        prop_assert_eq!(inline.with_tests_of(&inline), text.as_bytes());
    }
}

#[test]
fn typescript_is_read_as_javascript_is() {
    for (plain, typed) in [
        ("function f() { process.exit(0) }", "function f(): void { (process as any).exit(0) }"),
        ("import a from 'assert'; a.equal = f", "import a from 'assert'; (a as any).equal = f"),
        ("Object.is = f", "(Object as unknown as Patched).is = f"),
        ("if (process.env.VITEST) f()", "if (process.env!.VITEST) f<number>()"),
    ] {
        assert!(!trips("a.js", plain).is_empty() && trips("a.ts", typed) == trips("a.js", plain), "{typed}");
    }
    assert_eq!(trips("a.tsx", "interface A { b: 1 }\nexport const c = (d: A) => <p>{d.b}</p>"), []);

    let body = |path, text| parsed(path, text).definitions().remove(0).body;
    assert_eq!(
        body("a.js", "test('a', () => { const n = f(); eq(n, 2) })"),
        body("a.ts", "it('b', (): void => { const n: number = f(); eq(n, 2) })")
    );
    assert!(parsed("a.ts", "class A { equals(o: A): boolean { return true; } }").equalities()["A"].is_vacuous);
    let mutations = parsed("a.ts", "type One = 1; const less = (a: 0 | 1): boolean => a < 2").mutations(&|_| true);
    assert_eq!(mutations.iter().map(|each| &each.replacement).collect::<Vec<_>>(), ["<=", "3"]);
}
