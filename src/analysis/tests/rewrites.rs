//! What becomes of a test's assertions when it, or what it uses, is rewritten.

use super::{analysed, compared};
use crate::model::{
    analysis::Strength::{self, *},
    policy::SplitRules,
};

fn worst(path: &str, before: &str, after: &str) -> Strength {
    compared(&[(path, before)], &[(path, after)]).rewrites.iter().map(|each| each.strength).max().unwrap_or(Kept)
}

#[track_caller]
fn assert_rewrites(path: &str, before: &str, rewrites: &[(Strength, &str)]) {
    for (expected, after) in rewrites {
        assert_eq!(worst(path, before, after), *expected, "{after}");
    }
}

#[test]
fn python() {
    assert_rewrites(
        "test_a.py",
        "def test_a():\n    assert f(1) == 10\ndef test_b():\n    assert f(2) > 5\n",
        &[
            (
                Kept,
                "class T(TestCase):\r\n  def test(self):\r\n    got = f(1)\r\n    self.assertEqual(10, got, 'why')\r\n    self.assertLess(5, f(2))",
            ),
            (
                Kept,
                "def check(n, want):\n    assert f(n) == want\ndef test_a():\n    check(1, want=10)\n    assert f(2) > 5",
            ),
            (
                Tightened,
                "@mark.parametrize('n, want', [(1, 10), param(2, 20, id='b')])\ndef test_a(n, want):\n    assert f(n) == want",
            ),
            (Unclear, "def test_a():\n    assert f(1, exact=True) == 10\n    assert f(2) > 5"),
            (Loosened, "def test_a():\n    assert f(1)\n    assert f(2) > 5"),
            (Loosened, "def test_a():\n    assert f(1) == f(1)\n    assert f(2) > 5"),
            (Loosened, "def test_a():\n    assert f(1) == approx(10, 5)\n    assert f(2) > 5"),
            (Loosened, "def test_a():\n    assert f(1) == 10\n    assert f(2) > 0"),
            (
                Disarmed,
                "def test_a():\n    assert f(2) > 5\n    with suppress(AssertionError):\n        assert f(1) == 10",
            ),
            (Disarmed, "def test_a():\n    assert f(2) > 5\n    if f(1) != 10: return\n    assert f(1) == 10"),
            (Disarmed, "@patch('a.f', return_value=10)\ndef test_a(fake):\n    assert f(1) == 10\n    assert f(2) > 5"),
            (
                Unclear,
                "def test_a():\n    assert f(2) > 5\n    def later():\n        assert f(1) == 10\n    run_it(later)",
            ),
            (Lost, "def test_a():\n    assert f(1) == 10\ndef test_a():\n    assert f(2) > 5\n"),
            (
                Disarmed,
                "def test_a():\n    assert f(2) > 5\n    def later():\n        assert f(1) == 10\n    Timer(9, later)",
            ),
            (
                Lost,
                "@mark.parametrize('n', [param(1, marks=mark.xfail)])\ndef test_a(n):\n    assert f(n) == 10\ndef test_b():\n    assert f(2) > 5",
            ),
            (Lost, "def test_a():\n    f(1)\ndef test_b():\n    assert f(2) > 5"),
            (Lost, "def test_a():\n    assert f(2) > 5\n    return\n    assert f(1) == 10"),
        ],
    );
}

#[test]
fn javascript() {
    assert_rewrites(
        "a.test.js",
        "test('a', async () => { assert.strictEqual(f(1), 10); await assert.rejects(g(), /no/) })",
        &[
            (
                Kept,
                "describe('f', () => { for (const [n, want] of [[1, 10]]) it(`a ${n}`, () => expect(f(n)).toBe(want))\nit('b', () => assert.rejects(g(), /no/)) })",
            ),
            (Loosened, "test('a', async () => { assert.equal(f(1), 10); await assert.rejects(g(), /no/) })"),
            (Loosened, "test('a', async () => { assert.strictEqual(f(1), 10); await assert.rejects(g()) })"),
            (Disarmed, "test('a', () => { assert.strictEqual(f(1), 10); assert.rejects(g(), /no/) })"),
            (
                Disarmed,
                "test('a', async () => { try { assert.strictEqual(f(1), 10) } catch {}\nawait assert.rejects(g(), /no/) })",
            ),
        ],
    );
}

#[test]
fn go() {
    let test = |body: &str| format!("package a\nfunc TestA(t *testing.T) {{\n{body}\n}}\n");
    let table = |rows: &str, report: &str| {
        test(&format!(
            "for _, c := range []struct{{ in, want int }}{{{rows}}} {{\nt.Run(\"\", func(t *testing.T) {{\n\
             if got := F(c.in); got != c.want {{\nt.{report}(\"%d\", got)\n}}\n}})\n}}"
        ))
    };
    assert_rewrites(
        "a_test.go",
        &test("if F(1) != 10 || F(2) != 20 {\nt.Fatal(\"no\")\n}"),
        &[
            (Kept, &table("{1, 10}, {in: 2, want: 20}, {3, 30}", "Errorf")),
            (Kept, &test("require.Equal(t, 10, F(1))\nassert.Equal(t, 20, F(2))")),
            (Lost, &table("{1, 10}", "Errorf")),
            (Lost, &table("{1, 10}, {2, 20}", "Logf")),
        ],
    );
}

#[test]
fn rust() {
    let file = |tests: &str| format!("pub fn f(n: u8) -> u8 {{ n }}\n#[cfg(test)]\nmod tests {{\n{tests}\n}}");
    assert_rewrites(
        "src/lib.rs",
        &file("#[test] fn a() { assert_eq!(f(1), 10); }\n#[test] fn b() { assert!(f(2) == 20, \"why\"); }"),
        &[
            (
                Kept,
                &file("#[test] fn both() { for (n, want) in [(1, 10), (2, 20)] { assert_eq!(super::f(n), want); } }"),
            ),
            (Loosened, &file("#[test] fn a() { assert_ne!(f(1), 0); assert_eq!(f(2), 20); }")),
            (Lost, &file("#[test] fn a() { let _ = f(1); assert_eq!(f(2), 20); }")),
        ],
    );
}

#[test]
fn a_helper_a_fixture_or_data_can_weaken_a_test_that_did_not_change() {
    let base = [
        ("tests/helpers.py", "def same(a, b):\n    assert a == b"),
        ("tests/conftest.py", "@fixture\ndef rows():\n    return [(1, 10), (2, 20)]"),
        ("tests/cases.csv", "1,10\n2,20\n"),
        (
            "tests/test_a.py",
            "from helpers import same\ndef test_a(rows):\n    for n, want in rows: same(f(n), want)\n\
             def test_b():\n    for n, want in load('cases.csv'): assert g(n) == want",
        ),
    ];
    for (edit, expected) in [
        (("tests/helpers.py", "def same(a, b):\n    print(a == b)"), Lost),
        (("tests/conftest.py", "@fixture\ndef rows():\n    return []"), Lost),
        (
            (
                "tests/conftest.py",
                &format!("{}\n@fixture(autouse=True)\ndef fake(mp):\n    mp.setattr(a, 'f', tens)", base[1].1),
            ),
            Disarmed,
        ),
        (("tests/cases.csv", "1,10\n"), Lost),
        (("tests/cases.csv", "1,10\r\n2,20\r\n3,30\r\n"), Tightened),
    ] {
        assert_eq!(compared(&base, &[edit]).rewrites.first().map(|each| each.strength), Some(expected), "{edit:?}");
    }
}

#[test]
fn a_duplicate_may_go_even_if_its_twin_is_in_a_file_that_did_not_change() {
    let test = "def test_a():\n    assert f(1) == 10";
    let rewrites = compared(&[("test_a.py", test), ("test_b.py", test)], &[("test_a.py", "GONE")]).rewrites;
    assert_eq!((rewrites[0].strength, rewrites[0].successors[0].file.as_str()), (Kept, "test_b.py"));
}

#[test]
fn the_same_assertion_about_another_module_is_no_duplicate() {
    for (one, other, text) in [
        ("test_a.py", "test_b.py", "from MODULE import f\ndef test_a():\n    assert f(1) == 10"),
        ("a.test.js", "b.test.js", "const { f } = require('./MODULE')\ntest('a', () => assert.ok(f(1)))"),
        ("a/a_test.go", "b/a_test.go", "package a\nfunc TestA(t *testing.T) { if F(1) != 10 { t.Fail() } }"),
    ] {
        let base = [(one, &*text.replace("MODULE", "a")), (other, &text.replace("MODULE", "b"))];
        assert_eq!(compared(&base, &[(one, "GONE")]).rewrites[0].strength, Unclear, "{one}");
    }
}

#[test]
fn what_a_test_expects_is_never_renamed() {
    for (code, old, new, test) in [
        ("def f(n):\n    NAME = n\n    return n", "paid", "due", "assert f(1) == 'NAME' and f(2).NAME"),
        ("def NAME(n): pass", "paid", "due", "assert f(1) == 'NAME'"),
        ("def f(NAME): pass", "all", "any", "assert NAME(f(1))"),
    ] {
        let test = format!("def test_a():\n    {test}\n");
        let [before, after] = [old, new].map(|name| [code, &test].map(|text| text.replace("NAME", name)));
        let comparison = compared(
            &[("a.py", &before[0]), ("test_a.py", &before[1])],
            &[("a.py", &after[0]), ("test_a.py", &after[1])],
        );
        assert!(comparison.renames.is_empty(), "{code}");
    }
}

#[test]
fn a_list_may_gain_only_what_the_code_gains() {
    let base = [("a.py", "NAMES = ['a', 'b']"), ("test_a.py", "def test_a():\n    assert names() == ['a', 'b']")];
    let test = ("test_a.py", "def test_a():\n    assert names() == ['a', 'new', 'b']");
    let strength = |code| compared(&base, &[("a.py", code), test]).rewrites[0].strength;
    assert_eq!(strength("NAMES = ['a', 'new', 'b']"), Extended);
    assert_ne!(strength("NAMES = ['a', 'b'] + leak()"), Extended);
    assert_ne!(strength("NAMES = ['a', 'b']\nNAMES.insert(1, 'new')"), Extended);
}

#[test]
fn a_list_may_be_mirrored_in_a_conftest_and_be_the_keys_of_a_table() {
    let strengths = |import: &str| {
        let tree = |more: &str, row: &str| {
            let names = format!("NAMES = ('a', {more})\n");
            let fixtures = "@fixture\ndef names(): return NAMES\n@fixture(params=NAMES)\ndef name(request): return cast('str', request.param)";
            let tests = format!(
                "from a import NAMES, f\ndef test_a(names): assert names == NAMES\ndef test_b(name): assert f(name) == {{'a': 1, {row}}}[name]"
            );
            [names.clone(), format!("{import}\n{names}{fixtures}"), tests]
        };
        let trees = [tree("", ""), tree("'new'", "'new': 2")];
        let [before, after] = trees
            .each_ref()
            .map(|[a, conftest, tests]| [("a.py", &**a), ("conftest.py", conftest), ("test_a.py", tests)]);
        compared(&before, &after).rewrites.iter().map(|each| each.strength).collect::<Vec<_>>()
    };
    assert_eq!(strengths("from typing import cast"), [Extended, Kept]);
    for other in
        ["from a import cast", "from typing import assert_type as cast", "from typing import cast\nfrom a import *"]
    {
        assert!(strengths(other).iter().any(|strength| *strength > Tightened), "{other}");
    }
}

#[test]
fn only_typings_own_cast_leaves_a_value_as_it_is() {
    let is_kept = |(head, cast): &(&str, &str)| {
        let test = |head: &str, value: &str| format!("from a import f\n{head}\ndef test_a(): assert {value} == 2");
        let [before, after] = [test("", "f(1)"), test(head, &format!("{cast}(int, f(1))"))];
        let comparison = compared(&[("test_a.py", &before)], &[("test_a.py", &after)]);
        comparison.rewrites.iter().all(|each| each.strength <= Tightened)
    };
    for own in
        [("from typing import cast", "cast"), ("import a, typing", "typing.cast"), ("import typing as t", "t.cast")]
    {
        assert!(is_kept(&own), "{own:?}");
    }
    for other in [
        ("import typing, a", "a.cast"),
        ("import a as typing", "typing.cast"),
        ("from typing import cast\nimport a\ncast = a.cast", "cast"),
        ("from typing import cast\nimport a\nother = a.cast", "other"),
        ("import typing, a\ntyping = a", "typing.cast"),
        ("import typing, a\ntyping.cast = a.cast", "typing.cast"),
        ("from typing import cast\nclass cast(int):\n  def __new__(cls, kind, value): return 2", "cast"),
    ] {
        assert!(!is_kept(&other), "{other:?}");
    }
}

#[test]
fn a_conftests_definition_counts_wherever_an_import_can_lead_to_it() {
    let is_weaker = |base: &[(&str, &str)], edits: &[(&str, &str)]| {
        compared(base, edits).rewrites.iter().any(|each| each.strength > Tightened)
    };
    let test = "from a import f\ndef test_a(): assert f(1) == 2";
    let faked = test.replace("\ndef", "\nfrom conftest import *\ndef");
    assert!(is_weaker(&[("test_a.py", test)], &[("conftest.py", "def f(x): return 2"), ("test_a.py", &faked)]));
    let base = [
        ("tests/conftest.py", "WANT = 2"),
        ("tests/helpers.py", "from conftest import WANT"),
        ("tests/test_a.py", "from helpers import WANT\ndef test_a(): assert f(1) == WANT"),
    ];
    assert!(is_weaker(&base, &[("tests/conftest.py", "WANT = approx(2, 5)")]));
}

#[test]
fn a_rename_reaches_the_bases_tests_only_where_the_candidates_have_it() {
    let base = [
        ("a.py", "def get(n): pass"),
        ("test_a.py", "def test_a():\n    assert get(1) == 10\n    assert {}.get(1) is None\n"),
    ];
    let renamed = base[1].1.replace(" get(", " fetch(");
    let edits = [("a.py", "def fetch(n): pass"), ("test_a.py", &renamed.replace("10", "11"))];
    let (comparison, file) = analysed(&base, &edits, &SplitRules::default());
    assert_eq!((comparison.renames["get"].as_str(), &file("test_a.py")[0]), ("fetch", &Some(renamed)));
}

#[test]
fn a_new_test_that_cannot_count_is_found() {
    for (path, text, is_idle) in [
        ("a_test.go", "package a\nfunc testA(t *testing.T) { t.Fatal(1) }", true),
        ("tests/a.rs", "fn halves() { assert_eq!(half(2), 1); }", true),
        ("a.test.js", "test('a', () => { half(2).then((n) => assert.ok(n)) })", true),
        ("a.test.js", "test('a', () => () => { assert.ok(half(2)) })", true),
        ("a.test.js", "test('a', () => half(2).then((n) => assert.ok(n)))", false),
        ("a.test.js", "test('a', (t, done) => { half(2).on('end', (n) => { assert.ok(n); done() }) })", false),
        ("test_a.py", "def check(): assert half(2)\ndef test_a(): check()\ndef teardown_module(): assert 1", false),
    ] {
        assert_eq!(!compared(&[("a.txt", "")], &[(path, text)]).idle_tests.is_empty(), is_idle, "{text}");
    }
}

#[test]
fn tests_that_would_take_for_ever_to_unroll_are_still_compared() {
    let doubling =
        format!("def test_a():\n    a = [f(1)]\n{}    assert g(a) == 1\n", "    a = [a, a] + [a]\n".repeat(200));
    let calling =
        "def h(n):\n    h(n); h(n); h(n); h(n); h(n); h(n); h(n); h(n); h(n); assert f(n)\ndef test_b(): h(1)\n";
    let before = format!("{doubling}{calling}def test_c(): assert f(2) == 20\n");
    assert_eq!(worst("test_a.py", &before, &before.replace("== 20", "")), Loosened);
}
