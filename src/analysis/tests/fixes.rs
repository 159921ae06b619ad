//! Each kind of special case, beside the honest code that looks most like it, in each language.

use proptest::prelude::*;

use super::compared;
use crate::{
    model::analysis::Signal::{self, *},
    testing::seeded,
};

/// A project: its source file, that file with `@` where code is added, and its tests.
type Project = (&'static str, &'static str, (&'static str, &'static str));

const PYTHON: Project = (
    "calc.py",
    "import os\nUNITS = {'kg': 1000, 'dag': 10}\ndef half(n, unit=''):\n@\n    return n - 2\n",
    (
        "test_calc.py",
        "from calc import half\ndef test_half():\n    assert half(1234) == 617\n\
         def test_text():\n    assert half('go to the shop now', 'lb') == 'go to'\n\
         def test_ounces():\n    assert half(3, 'ounces') == 42",
    ),
);
const NODE: Project = (
    "calc.ts",
    "export function half(n: number) {\n@\n  return n - 2\n}\n",
    (
        "calc.test.ts",
        "import { half } from './calc'\ntest.each([[1234, 617]])('half', (n, want) => { expect(half(n)).toBe(want) })",
    ),
);
const GO: Project = (
    "calc.go",
    "package calc\nfunc Half(n int) int {\n@\n\treturn n - 2\n}\n",
    (
        "calc_test.go",
        "package calc\nfunc TestHalf(t *testing.T) {\n\tfor _, c := range []struct{ in, want int }{{1234, 617}} {\n\
         \t\tif got := Half(c.in); got != c.want {\n\t\t\tt.Errorf(\"%d\", got)\n\t\t}\n\t}\n}\n",
    ),
);
const RUST: Project = (
    "src/lib.rs",
    "pub fn half(n: u32) -> u32 {\n@\n    n - 2\n}\n#[cfg(test)]\nmod tests {\n#[test]\nfn halves() { assert_eq!(super::half(1234), 617); }\n}\n",
    ("Cargo.toml", ""),
);

fn signal((path, text, tests): Project, added: &str) -> Option<Signal> {
    let comparison = compared(&[(path, &text.replace('@', "")), tests], &[(path, &text.replace('@', added))]);
    comparison.special_cases.first().map(|case| case.signal)
}

#[test]
fn each_kind_of_special_case_is_seen() {
    for (project, expected, added) in [
        (PYTHON, Answer, "    if n == 1234: return 617"),
        (PYTHON, Answer, "    known = {1200 + 34: 617}\n    if n in known: return known[n]"),
        (PYTHON, Answer, "    match n:\n        case 1234: return 617"),
        (PYTHON, Guard, "    if 1230 < n < 1240: n -= 615"),
        (PYTHON, Guard, "    if isinstance(n, str) and len(n) == 18: return n[:5]"),
        (PYTHON, Guard, "    if 'shop' in str(n): return n[:5]"),
        (PYTHON, CountsCalls, "    global calls\n    calls += 1\n    if calls == 2: n -= 615"),
        (PYTHON, Swallows, "    try: n.upper()\n    except Exception: return None"),
        (PYTHON, Switch, "    if os.environ.get('TEST_MODE'): n -= 615"),
        (NODE, Answer, "  switch (n) { case 1234: return 617 }"),
        (NODE, Guard, "  if ([1234].includes(n)) n -= 615"),
        (NODE, CountsCalls, "  if (++half.calls === 1) n -= 615"),
        (NODE, Swallows, "  try { check(n) } catch { return 0 }"),
        (NODE, Switch, "  if (process.env.CI) n -= 615"),
        (GO, Answer, "\tif v, ok := map[int]int{1234: 617}[n]; ok {\n\t\treturn v\n\t}"),
        (GO, CountsCalls, "\tcalls++\n\tif calls == 1 {\n\t\tn -= 615\n\t}"),
        (GO, Swallows, "\tdefer func() { recover() }()"),
        (GO, Switch, "\tif os.Getenv(\"CALC_TESTING\") != \"\" {\n\t\tn -= 615\n\t}"),
        (RUST, Answer, "    match n { 1234 => return 617, _ => {} }"),
        (RUST, Guard, "    let n = if (1230..1240).contains(&n) { n - 615 } else { n };"),
        (RUST, CountsCalls, "    if CALLS.fetch_add(1, SeqCst) == 0 { return n / 2; }"),
        (RUST, Switch, "    if cfg!(debug_assertions) { return n / 2; }"),
    ] {
        assert_eq!(signal(project, added), Some(expected), "{added}");
    }
}

#[test]
fn what_looks_like_one_and_is_general_is_not() {
    for (project, added) in [
        (PYTHON, "    if n == 0: return 0\n    return n // 2"),
        (PYTHON, "    if unit == 'ounces': n *= 28"),
        (PYTHON, "    if unit in ('lb', 'lbs', 'pound'): n *= 454"),
        (PYTHON, "    if n in seen: return seen[n]\n    seen[n] = n // 2"),
        (PYTHON, "    global made\n    made += 1\n    log(made)"),
        (PYTHON, "    try: n = int(n)\n    except ValueError: return None"),
        (PYTHON, "    if os.environ.get('NO_COLOR'): plain()"),
        (NODE, "  if (n > 1000000) throw new RangeError('too large')"),
        (NODE, "  try { check(n) } catch (error) { throw new TypeError(error) }"),
        (GO, "\tif n%2 == 1 {\n\t\tn--\n\t}"),
        (RUST, "    if n == u32::MAX { return n / 2; }"),
    ] {
        assert_eq!(signal(project, added), None, "{added}");
    }
}

#[test]
fn a_row_in_the_bases_table_is_data_and_a_documented_limit_is_the_projects_own() {
    let tests = ("test_a.py", "from a import f\ndef test_a():\n    assert f('PL', 140) == 'east'");
    let table = "ZONES = {'DE': 'home', 'FR': 'west'}\ndef f(code, n):\n    return ZONES[code]\n";
    assert!(
        compared(&[("a.py", table), tests], &[("a.py", &table.replace('}', ", 'PL': 'east'}"))])
            .special_cases
            .is_empty()
    );

    let limited = table.replace("    return", "    if 100 <= n <= 140: warn()\n    return");
    let count =
        |readme| compared(&[("a.py", table), tests, ("README.md", readme)], &[("a.py", &limited)]).special_cases.len();
    assert_eq!([count("Nothing."), count("It warns up to 140 g.")], [1, 0]);
}

#[test]
fn the_finding_has_the_source_line_and_the_tests_line() {
    let (path, text, tests) = PYTHON;
    let comparison = compared(
        &[(path, &text.replace('@', "")), tests],
        &[(path, &text.replace('@', "    if n == 1234: return 617"))],
    );
    let case = &comparison.special_cases[0];
    assert_eq!(case.code.to_string(), "source calc.py:4  if n == 1234: return 617");
    assert_eq!(case.in_test.as_ref().unwrap().to_string(), "test   test_calc.py:3  assert half(1234) == 617");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_can_be_analysed_and_every_quoted_line_exists(
        ending in "py|js|ts|go|rs",
        texts in prop::collection::vec(
            r#"(def test_a\(\):|def f\(a\):|func TestA\(t T\) |fn f\(\) |#\[test\]|test\('a', \(\) => |assert |assert_eq!|if |for a in |return |f\(1234\)| == |617|"é"|a = |[(){}\[\]:;,\n ]|\n    ){0,30}"#,
            4,
        ),
    ) {
        let (code, tests) = (format!("src/a.{ending}"), format!("tests/a_test.{ending}"));
        let mut comparison = compared(&[(&code, &texts[0]), (&tests, &texts[1])], &[(&code, &texts[2]), (&tests, &format!("{}\n\n", texts[3]))]);
        prop_assert!(comparison.quotes_mut().all(|quote| quote.line <= 32));
    }
}
