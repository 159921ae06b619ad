//! Applies every rule to one file.

use std::{collections::HashMap, ops::Range, sync::LazyLock};

use bstr::ByteSlice;
use regex::Regex;
use tree_sitter::Node;

use super::{
    names::{self, Names},
    rules::{self, Rule, secrets},
    site::{Site, callees},
};
use crate::{
    ecosystems::{node, python},
    model::{
        audit::{Risk, Unexamined},
        tree::RelPath,
    },
    snapshot::Content,
    syntax::{Language, MAX_SOURCE_BYTES, Source, line_of, walk},
    text::{first_characters, pattern, sha256_hex},
};

pub const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_RISKS: usize = 2000;
/// Code that only the rule on secrets can read.
const NOT_COVERED: &str = "astro bash bat c cc clj cpp cs cxx dart erl ex exs fish go groovy h hpp hs ipynb java jl kt kts lua m mm \
    php pl ps1 pyx r rb rs scala sh svelte swift vue zig zsh";

/// The findings in one file, or why it could not be read.
#[derive(Default)]
pub struct Examined {
    pub risks: Vec<Risk>,
    pub gap: Option<Unexamined>,
}

struct Findings {
    path: String,
    has_a_base: bool,
    risks: Vec<Risk>,
    /// How many identical ones have come before.
    alike: HashMap<String, usize>,
}

/// `has_a_base` asks for the digests by which new findings are told from old.
pub fn examine(path: &RelPath, content: Content, has_a_base: bool) -> Examined {
    let mut findings = Findings { path: path.to_string(), has_a_base, risks: Vec::new(), alike: HashMap::new() };
    let outcome = match content {
        Content::Whole(bytes) => findings.read(bytes),
        Content::Start(bytes) if bytes.contains(&0) && language(&findings.path, b"").is_ok_and(|own| own.is_none()) => {
            Ok(())
        }
        Content::Start(_) => Err(format!("it is over {} MiB", MAX_FILE_BYTES >> 20)),
        Content::Symlink(target) => match language(&findings.path, b"") {
            Ok(Some(own)) if !is_read_as(&target.to_str_lossy(), own) => {
                Err("it is a link to a file of another kind".into())
            }
            _ => Ok(()),
        },
    };
    Examined { gap: outcome.err().map(|reason| Unexamined { path: findings.path, reason }), risks: findings.risks }
}

/// None for what is not code.
fn language(path: &str, bytes: &[u8]) -> Result<Option<&'static dyn Language>, String> {
    let ending =
        path.rsplit('/').next().and_then(|name| name.rsplit_once('.')).map(|(_, ending)| ending.to_lowercase());
    let interpreter = bytes.lines().next().filter(|line| line.starts_with(b"#!") && !line.starts_with(b"#!["));
    let names = |program| interpreter.is_some_and(|line| line.contains_str(program));
    match ending.as_deref().unwrap_or_default() {
        "py" | "pyw" | "pyi" => Ok(Some(&python::Syntax)),
        "js" | "mjs" | "cjs" | "jsx" => Ok(Some(&node::Syntax::JavaScript)),
        "ts" | "mts" | "cts" => Ok(Some(&node::Syntax::TypeScript)),
        "tsx" => Ok(Some(&node::Syntax::Tsx)),
        _ if names("python") => Ok(Some(&python::Syntax)),
        _ if names("node") => Ok(Some(&node::Syntax::JavaScript)),
        ending if interpreter.is_some() || NOT_COVERED.split(' ').any(|own| own == ending) => {
            Err("its language is not covered, except for credentials".into())
        }
        _ => Ok(None),
    }
}

fn has_a_plain_encoding(python: &str) -> bool {
    static DECLARED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:[^\r\n]*(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)"));
    DECLARED.captures(python).is_none_or(|found| {
        let name = found[1].to_lowercase().replace(['-', '_'], "");
        ["utf8", "ascii", "usascii", "latin", "iso8859", "cp125", "windows125"]
            .iter()
            .any(|known| name.starts_with(known))
    })
}

/// In the file's order, each with its depth. A name may be bound after its use, so no rule can run during this walk.
fn sites_with_their_parents<'a>(source: &'a Source, names: &mut Names) -> Vec<(Node<'a>, usize)> {
    let (mut listed, mut parents_listed) = (Vec::new(), 0);
    walk(source.root(), |node, parents| {
        parents_listed = parents_listed.min(parents.len());
        if node.child_count() == 0 {
            return false;
        }
        let kind = node.kind();
        names.see(node, kind, parents);
        if rules::is_a_site(kind) {
            listed.extend(parents.iter().copied().chain([node]).zip(0..).skip(parents_listed));
            parents_listed = parents.len() + 1;
        }
        may_matter_inside(source, node, kind)
    });
    listed
}

/// Whether there could be a site or a binding inside. Most of Python's nodes have neither, and walking them is slow.
fn may_matter_inside(source: &Source, node: Node, kind: &str) -> bool {
    // A call's bracket is never the first character of a node around it.
    let text = || source.bytes()[node.byte_range()].get(1..).unwrap_or_default();
    let has_one = |byte| text().rfind_byte(byte).is_some();
    let has_two = |byte| text().find_byte(byte) != text().rfind_byte(byte);
    match kind {
        _ if !names::is_python(source) => true,
        "import_from_statement" | "import_statement" => false,
        "call" => has_two(b'('),
        "assignment" => has_one(b'(') || has_two(b'='),
        "expression_statement" => has_one(b'(') || has_one(b'='),
        "argument_list"
        | "attribute"
        | "binary_operator"
        | "boolean_operator"
        | "comparison_operator"
        | "dictionary"
        | "keyword_argument"
        | "list"
        | "pair"
        | "parameters"
        | "return_statement"
        | "string"
        | "subscript"
        | "type"
        | "typed_parameter"
        | "typed_default_parameter"
        | "conditional_expression"
        | "not_operator" => has_one(b'('),
        _ => true,
    }
}

impl Findings {
    /// An error is why the file was not examined in full. What was found up to then stands.
    fn read(&mut self, bytes: Vec<u8>) -> Result<(), String> {
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let (mut line, mut counted_to) = (1, 0);
        for (Range { start, end }, kind) in secrets::find(&self.path, text.as_bytes()) {
            line += text.as_bytes()[std::mem::replace(&mut counted_to, start)..start]
                .iter()
                .filter(|byte| **byte == b'\n')
                .count();
            // An id is printed, so it must not depend on the secret.
            self.add(&secrets::RULE, line, "<file>".into(), kind.into(), "")?.digest =
                sha256_hex(text.as_bytes()[start..end].replace("\r", ""));
        }
        let Some(grammar) = language(&self.path, text.as_bytes())? else { return Ok(()) };
        if text.len() as u64 > MAX_SOURCE_BYTES {
            return Err(format!("it is code of over {} MiB", MAX_SOURCE_BYTES >> 20));
        }
        if grammar.name() == python::Syntax.name() && !has_a_plain_encoding(&text) {
            return Err("it declares an encoding in which Python could read other code; save it as UTF-8".into());
        }
        let source = Source::parse(grammar, text.into_owned().into())
            .ok_or("it is too deeply nested, or too tangled, to parse")?;
        self.apply_rules(&source)?;
        source.first_error().map_or(Ok(()), |line| Err(format!("it cannot be parsed at line {line}")))
    }

    fn apply_rules(&mut self, source: &Source) -> Result<(), String> {
        let (mut names, known) = (Names::new(source), Default::default());
        let mut parents = Vec::new();
        for (node, depth) in sites_with_their_parents(source, &mut names) {
            parents.truncate(depth);
            if rules::is_a_site(node.kind()) {
                let callees = callees(&names, node);
                self.look_at(&Site { source, names: &names, node, parents: &parents, callees, known: &known })?;
            }
            parents.push(node);
        }
        Ok(())
    }

    fn look_at(&mut self, site: &Site) -> Result<(), String> {
        let Site { source, node, .. } = *site;
        for (rule, detail) in rules::ON_SYNTAX.iter().filter_map(|(rule, look)| Some((rule, look(site)?))) {
            // A loop keeps its id whatever is done to its body. Strings stay out of any id, since one may be a secret.
            let is_a_loop = node.child_by_field_name("condition").is_some();
            let outline = if is_a_loop { String::new() } else { source.normalised_start(node, false) };
            // Handlers are much alike, and what they are around tells them apart.
            let whole = site.parents.last().filter(|_| node.kind().ends_with("_clause")).unwrap_or(&node);
            let digest = self.has_a_base.then(|| sha256_hex(detail.clone() + &source.normalised_start(*whole, true)));
            self.add(rule, line_of(node), site.symbol(), detail, &outline)?.digest = digest.unwrap_or_default();
        }
        Ok(())
    }

    fn add(
        &mut self,
        rule: &Rule,
        line: usize,
        symbol: String,
        detail: String,
        code: &str,
    ) -> Result<&mut Risk, String> {
        if self.risks.len() == MAX_RISKS {
            return Err(format!("it has more than {MAX_RISKS} findings"));
        }
        let identity = [rule.id, &self.path, &symbol, &detail, code].join("\0");
        let earlier = self.alike.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
        self.risks.push(Risk {
            id: format!("{}-{:.10}", rule.id, sha256_hex(format!("{identity}\0{earlier}"))),
            rule_id: rule.id.into(),
            severity: rule.severity,
            title: rule.title.into(),
            path: self.path.clone(),
            line,
            symbol: first_characters(&symbol, 200),
            detail: first_characters(&detail, 200),
            impact: rule.impact.into(),
            remediation: rule.remediation.into(),
            digest: String::new(),
        });
        Ok(self.risks.last_mut().expect("it was just added"))
    }
}

fn is_read_as(path: &str, expected: &dyn Language) -> bool {
    language(path, b"").is_ok_and(|found| found.is_some_and(|found| found.endings() == expected.endings()))
}
