use std::{collections::BTreeMap, num::NonZeroUsize, path::PathBuf};

use serde::Deserialize;

use super::*;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    runs: Option<NonZeroUsize>,
    days: u16,
    share: f64,
    strict: bool,
    socket: PathBuf,
    names: Vec<String>,
    level: Option<Level>,
    suites: BTreeMap<String, Suite>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Low,
    High,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "only its errors are read")]
struct Suite {
    attempts: u8,
}

#[test]
fn a_toml_error_names_the_key_and_what_it_must_be() {
    for (text, problem) in [
        ("\nruns = 0", "line 2: `runs` is 0, and must be a whole number, 1 or more"),
        ("days = 70000", "line 1: `days` is 70000, and must be a whole number from 0 to 65535"),
        ("days = 1.5", "line 1: `days` is 1.5, and must be a whole number from 0 to 65535"),
        ("share = 'a, expected b'", "line 1: `share` is the text \"a, expected b\", and must be a number"),
        ("strict = 1", "line 1: `strict` is 1, and must be true or false"),
        ("socket = []", "line 1: `socket` is a list, and must be a path in quotes"),
        ("names = 'a'", "line 1: `names` is the text \"a\", and must be a list"),
        ("names = [\r\n'a',\r\n2]", "line 3: `names[1]` is 2, and must be text in quotes"),
        ("level = 'mid'", "line 1: `level` is \"mid\", and must be `low` or `high`"),
        ("level = 1", "line 1: `level` must be a name in quotes"),
        ("suites.a = true", "line 1: `suites.a` is true, and must be a table"),
        ("[suites.a]", "line 1: `suites.a.attempts` is missing. Add it"),
        ("[suites.a]\ntries = 1", "line 2: unknown field `tries` in `suites.a`. Remove it, or use `attempts`"),
        ("days = 1\ndays = 2", "line 2: `days` is given twice. Keep one"),
        ("runs = 999999999999999999999999999999999999999999", "line 1: `runs` must be a smaller number"),
    ] {
        assert_eq!(from_toml::<Settings>(text).unwrap_err(), problem);
    }
}

#[test]
fn so_does_an_error_in_each_other_format() {
    for (text, problem) in [
        (r#"{"runs": -1}"#, "`runs` is -1, and must be a whole number, 1 or more"),
        (r#"{"names": null}"#, "`names` is null, and must be a list"),
        (r#"{"suites": {"a": []}}"#, "`suites.a` is a list, and must be an object"),
        (r#"{"suites": {"a": {}}}"#, "`suites.a.attempts` is missing. Add it"),
        (r#"{"suites": {"a": {"b": 1}}}"#, "unknown field `b` in `suites.a`. Remove it, or use `attempts`"),
        ("7", "it is 7, and must be an object"),
    ] {
        assert_eq!(from_json::<Settings>(text).unwrap_err(), problem);
        assert_eq!(from_value::<Settings>(serde_json::from_str(text).unwrap()).unwrap_err(), problem);
    }
    assert_eq!(from_json::<Settings>(r#"{"days": 1, "days": 1}"#).unwrap_err(), "`days` is given twice. Keep one");
    assert!(from_json::<Settings>("{").unwrap_err().starts_with("it is not valid JSON: it ends in the middle of"));
    assert_eq!(from_query::<Settings>("days=a").unwrap_err(), "`days` must be a whole number, in digits alone");
    assert_eq!(from_yaml::<Settings>("names: 3").unwrap_err(), "`names` is 3, and must be a list");
    assert!(!from_yaml::<Settings>("days: 1\ndays: 2").unwrap_err().contains("DuplicateKeyPolicy"));
}
