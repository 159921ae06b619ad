//! Go as terms, with the `testing` package's failures and testify's assertions.

use tree_sitter::Node;

use crate::syntax::{Kind, Lowering, Shape, Term};

pub static SHAPES: &[Shape] = &[
    ("int_literal float_literal", Kind::Number, "="),
    ("interpreted_string_literal raw_string_literal rune_literal", Kind::Text, "="),
    ("true false nil", Kind::Constant, "="),
    ("identifier field_identifier type_identifier", Kind::Name, "="),
    ("selector_expression", Kind::Member, "operand =field"),
    ("index_expression", Kind::Index, "operand index"),
    ("call_expression", Kind::Call, "function *arguments"),
    ("binary_expression", Kind::Operation, "left =operator right"),
    ("unary_expression", Kind::Operation, "=operator operand"),
    ("statement_list var_declaration const_declaration var_spec_list", Kind::Block, "*"),
    ("short_var_declaration", Kind::Declare, "left right"),
    ("assignment_statement", Kind::Assign, "left right"),
    ("return_statement", Kind::Return, "*"),
    ("continue_statement break_statement", Kind::Jump, "="),
    (
        "block expression_statement parenthesized_expression expression_list literal_element defer_statement",
        Kind::Nothing,
        "*",
    ),
    ("package_clause", Kind::Nothing, ""),
];

pub fn lower(code: &Lowering, node: Node) -> Option<Term> {
    let one = || code.make(Kind::Number, "1", Vec::new(), node);
    let after_its_start = |term: Term| match node.child_by_field_name("initializer") {
        Some(initializer) => code.of(Kind::Block, vec![code.term(initializer), term], node),
        None => term,
    };
    Some(match node.kind() {
        "composite_literal" => composite(code, node.child_by_field_name("body")?, node.child_by_field_name("type"), 0),
        "function_declaration" | "method_declaration" | "func_literal" => function(code, node)?,
        "var_spec" | "const_spec" => {
            let mut names = code.fields(node, "name");
            let target = if names.len() == 1 { names.remove(0) } else { code.of(Kind::List, names, node) };
            code.of(Kind::Declare, vec![target, code.field(node, "value")], node)
        }
        "assignment_statement" if code.source.field(node, "operator") != "=" => {
            code.update(code.field(node, "left"), &code.source.field(node, "operator"), code.field(node, "right"), node)
        }
        "inc_statement" => code.update(code.all(node).pop()?, "+", one(), node),
        "dec_statement" => code.update(code.all(node).pop()?, "-", one(), node),
        "if_statement" => {
            let parts = ["condition", "consequence", "alternative"].map(|field| code.field(node, field));
            after_its_start(code.of(Kind::If, parts.into(), node))
        }
        "expression_switch_statement" => after_its_start(switch(code, node)),
        "for_statement" => {
            let range = *code.kept(node).first().filter(|clause| clause.kind() == "range_clause")?;
            let mut pattern = code.field(range, "left");
            if pattern.kind != Kind::List {
                pattern = code.of(Kind::List, vec![pattern], range);
            }
            let keyed = vec![code.make(Kind::Name, "entries", Vec::new(), range), code.field(range, "right")];
            code.of(Kind::For, vec![pattern, code.of(Kind::Call, keyed, range), code.field(node, "body")], node)
        }
        "import_declaration" => {
            let imported = code.by_shape(node);
            let name =
                |path: &Term| path.beside(Kind::Name, path.text.rsplit('/').next().unwrap_or_default(), Vec::new());
            code.of(Kind::Import, imported.literals().map(name).collect(), node)
        }
        "call_expression" => call(code, node),
        _ => return None,
    })
}

fn function(code: &Lowering, node: Node) -> Option<Term> {
    let receiver = node.child_by_field_name("receiver").map(|receiver| code.kept(receiver));
    let declarations =
        [receiver.clone().unwrap_or_default(), code.kept(node.child_by_field_name("parameters")?)].concat();
    let parameters = declarations.into_iter().flat_map(|each| code.fields(each, "name")).collect();
    let (name, body) = (code.source.field(node, "name"), code.field(node, "body"));
    let function = code.make(Kind::Function, &*name, vec![code.of(Kind::List, parameters, node), body], node);
    if receiver.is_some() {
        return Some(
            function.with_parts([&function.parts[..], &[code.make(Kind::Other, "method", Vec::new(), node)]].concat()),
        );
    } else if !super::syntax::is_a_test(&name) {
        return Some(function);
    }
    Some(code.of(Kind::Test, vec![code.make(Kind::Text, name, Vec::new(), node), function], node))
}

/// A switch with no value is a list of conditions.
fn switch(code: &Lowering, node: Node) -> Term {
    let value = code.field(node, "value");
    let case = |case: Node| {
        let body = code.kept(case).into_iter().filter(|part| part.kind() != "expression_list");
        let body = code.of(Kind::Block, body.map(|part| code.term(part)).collect(), case);
        let values = case.child_by_field_name("value").map(|values| code.all(values)).unwrap_or_default();
        match values.first() {
            Some(condition) if value.kind == Kind::Nothing => code.of(Kind::If, vec![condition.clone(), body], case),
            _ => code.of(Kind::Arm, vec![code.of(Kind::List, values, case), body], case),
        }
    };
    let cases = code.kept(node).into_iter().filter(|part| part.kind().ends_with("_case"));
    code.of(Kind::Match, [value.clone()].into_iter().chain(cases.map(case)).collect(), node)
}

/// The elements of a slice, a map or a struct. A struct's fields get their names, even where the code leaves them out.
fn composite(code: &Lowering, body: Node, of_type: Option<Node>, depth: usize) -> Term {
    let inner_type = of_type.and_then(|own| own.child_by_field_name("element").or(own.child_by_field_name("value")));
    elements(code, body, &field_names(code, of_type), inner_type, depth)
}

fn elements(code: &Lowering, body: Node, names: &[String], inner_type: Option<Node>, depth: usize) -> Term {
    let inner_names = field_names(code, inner_type);
    let value = |element: Node| match code.kept(element).first() {
        Some(inner) if inner.kind() == "literal_value" && depth < 20 && inner_names.is_empty() => {
            composite(code, *inner, inner_type, depth + 1)
        }
        Some(inner) if inner.kind() == "literal_value" && depth < 20 => {
            elements(code, *inner, &inner_names, None, depth + 1)
        }
        _ => code.term(element),
    };
    let label = |name: &str, node| code.make(Kind::Label, name, Vec::new(), node);
    let mut parts = Vec::new();
    for (index, element) in code.kept(body).into_iter().enumerate() {
        parts.push(match (&code.kept(element)[..], names.get(index)) {
            ([key, inner], _) if element.kind() == "keyed_element" => {
                let key = value(*key);
                let key = if key.kind == Kind::Name && inner_type.is_none() { label(&key.text, element) } else { key };
                code.of(Kind::Pair, vec![key, value(*inner)], element)
            }
            (_, Some(name)) => code.of(Kind::Pair, vec![label(name, element), value(element)], element),
            _ => value(element),
        });
    }
    let is_keyed = parts.first().is_some_and(|first| first.kind == Kind::Pair);
    code.of(if is_keyed { Kind::Record } else { Kind::List }, parts, body)
}

/// Of a struct that is written in place, or declared in a block around it.
fn field_names(code: &Lowering, of_type: Option<Node>) -> Vec<String> {
    let declared = |name: Node<'_>| {
        let blocks = std::iter::successors(name.parent(), Node::parent);
        let blocks = blocks.filter(|block| matches!(block.kind(), "statement_list" | "source_file"));
        let declarations = blocks.flat_map(|block| code.kept(block)).filter(|each| each.kind() == "type_declaration");
        let mut types = declarations.flat_map(|each| code.kept(each));
        let found = types.find(|each| code.source.field(*each, "name") == code.source.text(name));
        found.and_then(|found| found.child_by_field_name("type")).map(|found| fields_of(code, found))
    };
    match of_type {
        Some(name) if name.kind() == "type_identifier" => declared(name).unwrap_or_default(),
        Some(written) => fields_of(code, written),
        None => Vec::new(),
    }
}

fn fields_of(code: &Lowering, written: Node) -> Vec<String> {
    let lists = code.kept(written).into_iter().filter(|part| part.kind() == "field_declaration_list");
    let names = lists.flat_map(|list| code.kept(list)).flat_map(|field| code.fields(field, "name"));
    names.map(|name| name.text.clone()).collect()
}

fn call(code: &Lowering, node: Node) -> Term {
    let call = code.by_shape(node);
    let arguments = call.rest();
    match (call.receiver().map_or("", Term::name), call.name()) {
        ("t" | "tb" | "tt" | "b" | "f", "Error" | "Errorf" | "Fatal" | "Fatalf") if !arguments.is_empty() => {
            code.of(Kind::Fail, Vec::new(), node)
        }
        (_, "Fail" | "FailNow") => code.of(Kind::Fail, Vec::new(), node),
        ("t" | "tb", "Skip" | "Skipf" | "SkipNow") => code.of(Kind::Return, Vec::new(), node),
        ("", "panic") => code.of(Kind::Raise, arguments.into(), node),
        ("reflect", "DeepEqual") | ("bytes" | "slices" | "maps" | "cmp", "Equal") => {
            code.operation("==", arguments.into(), node)
        }
        ("assert" | "require", name) if !arguments.is_empty() => {
            let relation = match name.strip_suffix('f').filter(|name| !name.ends_with('O')).unwrap_or(name) {
                "Equal" | "EqualValues" | "Exactly" => "==",
                "NotEqual" => "!==",
                "True" => "holds",
                "False" => "!holds",
                "Nil" | "NoError" => "null",
                "NotNil" | "Error" => "!null",
                "Contains" => "has",
                other => other,
            };
            code.assertion(relation, &arguments[1..], node)
        }
        _ => call,
    }
}
