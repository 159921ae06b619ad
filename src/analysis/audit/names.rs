//! What a name in Python or JavaScript stands for, going by the file's own imports. Scopes are not told apart.

use crate::syntax::Language;
use foldhash::HashMap;
use tree_sitter::Node;
use unicode_normalization::UnicodeNormalization;

use crate::{
    ecosystems::python,
    syntax::{Source, children},
};

/// In a longer chain, the first parts say nothing that a rule needs.
const MAX_PARTS: usize = 12;
const MAX_MEANINGS: usize = 4;
/// The first part of a chain that starts at a call, an index or the like.
const COMPUTED: &str = "?";

/// What each name in one file may stand for.
pub struct Names<'a> {
    source: &'a Source,
    meanings: HashMap<String, Vec<String>>,
    /// Modules of which everything is imported.
    starred: Vec<String>,
}

impl<'a> Names<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, meanings: HashMap::default(), starred: Vec::new() }
    }

    /// Takes note of the node, if it binds a name. Its kind is passed in, since each look-up measures a C string.
    pub fn see(&mut self, node: Node, kind: &str, parents: &[Node]) {
        let source = self.source;
        match (is_python(source), kind) {
            (true, "import_statement" | "import_from_statement") => self.see_python_import(node),
            (_, "import_statement") => self.see_script_import(node),
            (_, "function_definition" | "function_declaration") if parents.len() <= 2 => {
                self.bind(&source.field(node, "name"), format!("{COMPUTED}.own"));
            }
            (_, "assignment" | "assignment_expression" | "variable_declarator") => {
                let either = |names: [&str; 2]| names.iter().find_map(|name| node.child_by_field_name(name));
                let Some(meaning) = either(["right", "value"]).and_then(|value| self.imported(value)) else { return };
                let Some(target) = either(["left", "name"]) else { return };
                match target.kind() {
                    "identifier" => self.bind(&source.text(target), meaning),
                    "object_pattern" => {
                        children(target).into_iter().for_each(|part| self.bind_part(part, ["key", "value"], &meaning))
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// Each dotted name that the expression may be.
    pub fn of(&self, node: Node) -> Vec<String> {
        let (first, rest) = self.chain(node);
        // As Python reads a name.
        let [first, rest] = [first, rest].map(|part| if part.is_ascii() { part } else { part.nfkc().collect() });
        let starred = self.starred.iter().map(|module| format!("{module}.{first}"));
        let meanings =
            self.meanings.get(&first).cloned().unwrap_or_else(|| [first.clone()].into_iter().chain(starred).collect());
        meanings.into_iter().map(|meaning| meaning + &rest).collect()
    }

    pub fn imports(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.meanings.values().flatten().chain(&self.starred).any(|meaning| is_wanted(meaning))
    }

    /// The first part, and the rest with their dots.
    fn chain(&self, mut node: Node) -> (String, String) {
        let (source, mut rest) = (self.source, String::new());
        for _ in 0..MAX_PARTS {
            let inner = match node.kind() {
                "identifier" | "this" | "import" | "super" => return (source.text(node).into(), rest),
                kind @ ("attribute" | "member_expression") => {
                    let part = source.field(node, if kind == "attribute" { kind } else { "property" });
                    rest = [".", &part, &rest].concat();
                    node.child(0)
                }
                "parenthesized_expression" | "await_expression" | "non_null_expression" | "as_expression" => {
                    node.named_child(0)
                }
                "sequence_expression" => children(node).pop(),
                "call_expression" => match self.required(node) {
                    Some(module) => return (module, rest),
                    None if source.field(node, "function").ends_with("promisify") => {
                        node.child_by_field_name("arguments").and_then(|arguments| arguments.named_child(0))
                    }
                    None => None,
                },
                _ => None,
            };
            let Some(inner) = inner else { break };
            node = inner;
        }
        (COMPUTED.into(), rest)
    }

    /// What the value is, if it is something imported under another name.
    fn imported(&self, value: Node) -> Option<String> {
        let (first, rest) = self.chain(value);
        let is_a_module = !is_python(self.source) && first != COMPUTED && {
            let text = &self.source.bytes()[value.byte_range()];
            [&b"require("[..], b"await import(", b"(await import("].iter().any(|start| text.starts_with(start))
        };
        let meaning = if is_a_module { &first } else { self.meanings.get(&first)?.first()? };
        Some(format!("{meaning}{rest}")).filter(|meaning| meaning.len() < 200)
    }

    fn required(&self, call: Node) -> Option<String> {
        let function =
            call.child_by_field_name("function").filter(|own| matches!(own.kind(), "identifier" | "import"))?;
        let name = call.child_by_field_name("arguments")?.named_child(0).filter(|name| name.kind() == "string")?;
        matches!(&*self.source.text(function), "require" | "import").then(|| module_name(&self.source.text(name)))
    }

    fn see_python_import(&mut self, node: Node) {
        let from = node.child_by_field_name("module_name").map(|module| self.source.text(module).into_owned());
        if children(node).iter().any(|part| part.kind() == "wildcard_import") && self.starred.len() < MAX_MEANINGS {
            self.starred.extend(from.clone());
        }
        for part in node.children_by_field_name("name", &mut node.walk()) {
            let name = self.source.text(part.child_by_field_name("name").unwrap_or(part));
            let top = name.split('.').next().unwrap_or_default();
            match (part.child_by_field_name("alias").map(|alias| self.source.text(alias)), &from) {
                (alias, Some(module)) => self.bind(alias.as_ref().unwrap_or(&name), format!("{module}.{name}")),
                (Some(alias), None) => self.bind(&alias, name.to_string()),
                (None, None) => self.bind(top, top.into()),
            }
        }
    }

    fn see_script_import(&mut self, node: Node) {
        for clause in
            children(node).into_iter().filter(|part| matches!(part.kind(), "import_clause" | "import_require_clause"))
        {
            let module = module_name(&(self.source.field(node, "source") + self.source.field(clause, "source")));
            for part in children(clause) {
                match part.kind() {
                    "identifier" => self.bind(&self.source.text(part), module.clone()),
                    "namespace_import" => {
                        children(part).iter().for_each(|name| self.bind(&self.source.text(*name), module.clone()))
                    }
                    "named_imports" => {
                        children(part).into_iter().for_each(|each| self.bind_part(each, ["name", "alias"], &module))
                    }
                    _ => {}
                }
            }
        }
    }

    /// `fields` are those of the part's own name, and of the one that it is given here.
    fn bind_part(&mut self, part: Node, fields: [&str; 2], whole: &str) {
        let own = part.child_by_field_name(fields[0]).unwrap_or(part);
        let [own, given] = [own, part.child_by_field_name(fields[1]).unwrap_or(own)].map(|name| self.source.text(name));
        self.bind(&given, if own == "default" { whole.into() } else { format!("{whole}.{own}") });
    }

    fn bind(&mut self, name: &str, meaning: String) {
        let meanings = self.meanings.entry(name.into()).or_default();
        if meanings.len() < MAX_MEANINGS && !meanings.contains(&meaning) {
            meanings.push(meaning);
        }
    }
}

/// `"node:fs/promises"` is `fs.promises`.
fn module_name(quoted: &str) -> String {
    quoted.trim_matches(['"', '\'']).trim_start_matches("node:").replace('/', ".")
}

pub fn is_python(source: &Source) -> bool {
    source.language().name() == python::Syntax.name()
}
