//! Rust as terms, with its tests and its assertion macros.

use tree_sitter::Node;

use crate::syntax::{Kind, Lowering, Shape, Term};

pub static SHAPES: &[Shape] = &[
    ("integer_literal float_literal", Kind::Number, "="),
    ("string_literal raw_string_literal char_literal", Kind::Text, "="),
    ("boolean_literal", Kind::Constant, "="),
    ("identifier self type_identifier", Kind::Name, "="),
    ("field_identifier", Kind::Label, "="),
    ("field_expression", Kind::Member, "value =field"),
    ("scoped_identifier", Kind::Member, "path =name"),
    ("index_expression", Kind::Index, "*"),
    ("call_expression", Kind::Call, "function *arguments"),
    ("tuple_struct_pattern", Kind::Call, "*"),
    ("array_expression tuple_expression tuple_pattern slice_pattern or_pattern unit_expression", Kind::List, "*"),
    ("struct_expression", Kind::Record, "*body"),
    ("field_initializer", Kind::Pair, "field value"),
    ("binary_expression", Kind::Operation, "left =operator right"),
    ("function_item", Kind::Function, "=name [parameters] body"),
    ("closure_expression", Kind::Function, "[parameters] body"),
    ("mod_item", Kind::Suite, "body"),
    ("block declaration_list unsafe_block", Kind::Block, "*"),
    ("let_declaration", Kind::Declare, "pattern value"),
    ("const_item static_item", Kind::Declare, "name value"),
    ("assignment_expression", Kind::Assign, "left right"),
    ("if_expression", Kind::If, "condition consequence alternative"),
    ("match_expression", Kind::Match, "value *body"),
    ("for_expression", Kind::For, "pattern value body"),
    ("return_expression", Kind::Return, "*"),
    ("continue_expression break_expression", Kind::Jump, "="),
    ("await_expression", Kind::Await, "*"),
    ("expression_statement parenthesized_expression else_clause reference_pattern", Kind::Nothing, "*"),
    ("reference_expression type_cast_expression", Kind::Nothing, "value"),
    ("parameter", Kind::Nothing, "pattern"),
    ("generic_function", Kind::Nothing, "function"),
    ("impl_item", Kind::Nothing, "body"),
];

/// Methods that give the same value as another type.
const CONVERSIONS: [&str; 10] =
    ["into", "to_owned", "clone", "as_str", "as_ref", "as_slice", "as_deref", "to_vec", "copied", "cloned"];

pub fn lower(code: &Lowering, node: Node) -> Option<Term> {
    Some(match node.kind() {
        "identifier" if code.source.text(node) == "None" => code.make(Kind::Constant, "null", Vec::new(), node),
        "unary_expression" | "negative_literal" => code.operation(node.child(0)?.kind(), code.all(node), node),
        "range_pattern" | "range_expression" => code.make(Kind::Operation, "..", code.all(node), node),
        "compound_assignment_expr" => {
            code.update(code.field(node, "left"), &code.source.field(node, "operator"), code.field(node, "right"), node)
        }
        // `?` and `unwrap` both fail a test.
        "try_expression" => code.of(Kind::Call, vec![code.make(Kind::Member, "unwrap", code.all(node), node)], node),
        "let_condition" => {
            let (pattern, value) = (code.field(node, "pattern"), code.field(node, "value"));
            let slice = node.child_by_field_name("pattern").filter(|own| own.kind() == "slice_pattern");
            let (pattern, value) = match slice.filter(|own| !code.source.text(*own).contains("..")) {
                Some(_) => {
                    let length = code.of(Kind::Call, vec![code.make(Kind::Member, "len", vec![value], node)], node);
                    (Term::of_number(pattern.parts.len() as f64, &pattern.place), length)
                }
                None => (pattern, value),
            };
            code.operation("==", vec![value, pattern], node)
        }
        "match_arm" => {
            let pattern = code.of(Kind::List, code.all(node.child_by_field_name("pattern")?), node);
            code.of(Kind::Arm, vec![pattern, code.field(node, "value")], node)
        }
        "use_declaration" => {
            let mut names = Vec::new();
            for name in code.source.text(node).split(|each: char| !each.is_alphanumeric() && each != '_') {
                names.push(code.make(Kind::Name, name, Vec::new(), node));
            }
            if code.source.text(node).contains("super::*") {
                return Some(code.make(Kind::Import, "super", Vec::new(), node));
            }
            code.of(Kind::Import, names, node)
        }
        "call_expression" => call(code.by_shape(node)),
        "macro_invocation" => invocation(code, node)?,
        "macro_definition" => definition(code, node)?,
        "function_item" => function(code, node),
        _ => return None,
    })
}

fn call(call: Term) -> Term {
    match (call.receiver(), call.name()) {
        (Some(value), name) if CONVERSIONS.contains(&name) && call.rest().is_empty() => value.clone(),
        (Some(value), "to_string") if value.kind == Kind::Text => value.clone(),
        (Some(owner), "from") if owner.name() == "String" => call.part(1),
        (Some(value), "expect") => call.with_parts(vec![call.beside(Kind::Member, "unwrap", vec![value.clone()])]),
        _ => call,
    }
}

/// The grammar leaves the arguments of a macro or an attribute as tokens. Most are expressions.
fn arguments(code: &Lowering, tokens: Node) -> Vec<Term> {
    let text = code.source.text(tokens);
    let parsed =
        text.get(1..text.len().saturating_sub(1)).and_then(|inside| code.piece(format!("[{inside}\n];"), tokens));
    parsed.map_or_else(|| code.all(tokens), |list| list.parts.clone())
}

fn invocation(code: &Lowering, node: Node) -> Option<Term> {
    let name = code.field(node, "macro");
    let arguments = arguments(code, *code.kept(node).last()?);
    Some(match name.name() {
        "assert" => code.assertion("holds", &arguments, node),
        "assert_eq" => code.assertion("==", &arguments, node),
        "assert_ne" => code.assertion("!==", &arguments, node),
        "panic" | "unreachable" => code.of(Kind::Raise, arguments, node),
        "vec" => code.of(Kind::List, arguments, node),
        _ => code.of(Kind::Call, [vec![name], arguments].concat(), node),
    })
}

/// A macro that asserts is not expanded. Each use of it asserts its rules' text, of its arguments.
fn definition(code: &Lowering, node: Node) -> Option<Term> {
    let rules = Some(code.source.normalised(node)).filter(|rules| rules.contains("assert"))?;
    let parameters: Vec<_> =
        (0..8).map(|number| code.make(Kind::Name, format!("${number}"), Vec::new(), node)).collect();
    let body = code.of(Kind::Assert, vec![code.make(Kind::Other, rules, parameters.clone(), node)], node);
    Some(code.make(
        Kind::Function,
        code.source.field(node, "name"),
        vec![code.of(Kind::List, parameters, node), body],
        node,
    ))
}

fn function(code: &Lowering, node: Node) -> Term {
    let function = code.by_shape(node);
    let (mut is_a_test, mut rows, mut body) = (false, Vec::new(), function.part(1));
    let above = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
    for attribute in above.take_while(|each| each.kind() == "attribute_item" || each.is_extra()) {
        let Some(attribute) = attribute.named_child(0).filter(|_| !attribute.is_extra()) else { continue };
        let name = attribute.named_child(0).map(|name| code.term(name));
        let values = || attribute.child_by_field_name("arguments").map(|own| arguments(code, own)).unwrap_or_default();
        match name.as_ref().map_or("", Term::name) {
            "test" | "rstest" => is_a_test = true,
            "case" | "test_case" => rows.push(code.of(Kind::List, values(), attribute)),
            "should_panic" => body = code.assertion("raises", &[vec![body], values()].concat(), attribute),
            _ => {}
        }
    }
    if !is_a_test && rows.is_empty() {
        return function;
    }
    let title = code.make(Kind::Text, &function.text, Vec::new(), node);
    let test = code.of(Kind::Test, vec![title, function.with_parts(vec![function.part(0), body])], node);
    if rows.is_empty() {
        test
    } else {
        code.of(Kind::For, vec![function.part(0), code.of(Kind::List, rows, node), test], node)
    }
}
