//! JUnit XML, for runners that have no adapter. The workspace's own code writes it, so it is weaker evidence.

use std::sync::LazyLock;

use regex::Regex;
use roxmltree::{Document, Node, ParsingOptions};

use crate::{
    model::run::{TestOutcome, TestResult},
    text::{decode, first_characters, pattern},
};

const MAX_NODES: u32 = 1_000_000;
/// The parser recurses, so depth is checked first.
const MAX_DEPTH: usize = 64;

pub fn parse(file: &[u8]) -> Result<Vec<(String, TestResult)>, String> {
    let text = decode(file)?;
    if is_too_deep(&text) {
        return Err(format!("it nests more than {MAX_DEPTH} deep"));
    }
    let options = ParsingOptions { nodes_limit: MAX_NODES, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text.trim_start(), options).map_err(|error| error.to_string())?;
    let mut results: Vec<_> = document.descendants().filter(|node| node.has_tag_name("testcase")).map(result).collect();
    let has_failures = results.iter().any(|(_, result)| result.outcome.is_failure());
    // A suite can fail outside any of its cases.
    let counts_failures = |node: &Node| {
        ["failures", "errors"].iter().any(|count| node.attribute(*count).is_some_and(|count| count.trim() != "0"))
    };
    if let Some(suite) = document.descendants().find(counts_failures).filter(|_| !has_failures) {
        results.push((suite.attribute("name").unwrap_or("suite").into(), TestOutcome::Failed.into()));
    }
    Ok(results)
}

fn result(case: Node) -> (String, TestResult) {
    let scope = case.attribute("classname").or_else(|| case.parent()?.attribute("name")).unwrap_or_default();
    let outcome_of = |child: Node| match child.tag_name().name() {
        "failure" | "error" => Some(TestOutcome::Failed),
        "flakyFailure" | "flakyError" | "rerunFailure" | "rerunError" => Some(TestOutcome::Retried),
        "skipped" => Some(TestOutcome::Skipped),
        _ => None,
    };
    let worst =
        case.children().filter_map(|child| Some((outcome_of(child)?, child))).max_by_key(|(outcome, _)| *outcome);
    let result = match worst {
        None if matches!(case.attribute("status"), Some("notrun" | "disabled" | "skipped")) => {
            TestOutcome::Skipped.into()
        }
        None => TestOutcome::Passed.into(),
        Some((outcome, child)) => TestResult {
            message: first_characters(child.attribute("message").unwrap_or_default(), 1000),
            detail: first_characters(child.text().unwrap_or_default(), 4000),
            place: first_characters(child.attribute("type").unwrap_or_default(), 200),
            ..outcome.into()
        },
    };
    (format!("{scope}::{}", case.attribute("name").unwrap_or_default()), result)
}

/// Never less than the real depth: only what the parser must read as a whole tag lowers the count.
fn is_too_deep(text: &str) -> bool {
    static TAG: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?s)<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|<(?:"[^"]*"|'[^']*'|[^'">])*>"#));
    let mut depth = 0_usize;
    TAG.find_iter(text).any(|tag| {
        match tag.as_str().as_bytes() {
            [_, b'/', ..] => depth = depth.saturating_sub(1),
            [_, b'!' | b'?', ..] | [.., b'/', _] => {}
            _ => depth += 1,
        }
        depth > MAX_DEPTH
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{model::run::TestOutcome::*, testing::seeded};

    const SAMPLE: &str = "\u{feff}\r\n<?xml version='1.0'?><testsuite name='s'><testcase name='é'/>\r\n\
        <testcase classname='c' name='b'><skipped/></testcase><testcase name='c'><flakyFailure/><error/></testcase></testsuite>";

    fn outcomes(text: &str) -> Result<Vec<(String, TestOutcome)>, String> {
        Ok(parse(text.as_bytes())?.into_iter().map(|(id, result)| (id, result.outcome)).collect())
    }

    #[test]
    fn each_kind_of_case_is_read() {
        assert_eq!(
            outcomes(SAMPLE).unwrap(),
            [("s::é".into(), Passed), ("c::b".into(), Skipped), ("s::c".into(), Failed)]
        );
        assert_eq!(outcomes("<testsuite name='s' errors='1'/>").unwrap(), [("s".into(), Failed)]);
    }

    #[test]
    fn nesting_and_entities_are_refused() {
        assert!(outcomes(&"<a b='/>'><!-- </a> -->".repeat(100_000)).unwrap_err().contains("nests"));
        assert!(outcomes("<!DOCTYPE a [<!ENTITY e 'e'>]><a/>").is_err());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_file_cut_short_is_never_a_smaller_suite(cut in 0..SAMPLE.len()) {
            prop_assert!(parse(&SAMPLE.as_bytes()[..cut]).is_err());
        }
    }
}
