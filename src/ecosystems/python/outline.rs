//! Python as terms, with pytest's and unittest's tests and assertions.

use tree_sitter::Node;

use crate::syntax::{Kind, Lowering, Shape, Term};

pub static SHAPES: &[Shape] = &[
    ("integer float", Kind::Number, "="),
    ("string", Kind::Text, "="),
    ("true false none", Kind::Constant, "="),
    ("identifier", Kind::Name, "="),
    ("attribute", Kind::Member, "object =attribute"),
    ("subscript", Kind::Index, "value subscript"),
    ("call", Kind::Call, "function *arguments"),
    ("list tuple set expression_list pattern_list tuple_pattern list_pattern", Kind::List, "*"),
    ("dictionary", Kind::Record, "*"),
    ("pair", Kind::Pair, "key value"),
    ("binary_operator boolean_operator", Kind::Operation, "left =operator right"),
    ("unary_operator", Kind::Operation, "=operator argument"),
    ("function_definition", Kind::Function, "=name [parameters] body"),
    ("lambda", Kind::Function, "[parameters] body"),
    ("default_parameter typed_default_parameter", Kind::Pair, "name value"),
    ("class_definition", Kind::Class, "=name [superclasses] body"),
    ("block", Kind::Block, "*"),
    ("assignment", Kind::Declare, "left right"),
    ("named_expression", Kind::Declare, "name value"),
    ("for_statement", Kind::For, "left right body"),
    ("match_statement", Kind::Match, "subject *body"),
    ("return_statement yield", Kind::Return, "*"),
    ("raise_statement", Kind::Raise, "*"),
    ("continue_statement break_statement", Kind::Jump, "="),
    ("await", Kind::Await, "*"),
    ("global_statement nonlocal_statement", Kind::Shared, "*"),
    ("expression_statement parenthesized_expression case_pattern union_pattern decorator", Kind::Nothing, "*"),
    ("else_clause", Kind::Nothing, "body"),
    ("pass_statement", Kind::Nothing, ""),
];

const SET_UP: [&str; 8] =
    ["setUp", "asyncSetUp", "setUpClass", "setUpModule", "setup", "setup_method", "setup_class", "setup_function"];

pub fn lower(code: &Lowering, node: Node) -> Option<Term> {
    let first = || code.kept(node).first().map(|first| code.term(*first));
    Some(match node.kind() {
        "string" if code.kept(node).iter().any(|part| part.kind() == "interpolation") => {
            let parts = code.kept(node).into_iter().filter_map(|part| match part.kind() {
                "interpolation" => Some(code.field(part, "expression")),
                "string_content" => Some(code.make(Kind::Text, code.source.text(part), Vec::new(), part)),
                _ => None,
            });
            code.make(Kind::Other, "format", parts.collect(), node)
        }
        "concatenated_string" => {
            code.all(node).into_iter().reduce(|all, next| code.operation("+", vec![all, next], node))?
        }
        "keyword_argument" => {
            let label = code.make(Kind::Label, code.source.field(node, "name"), Vec::new(), node);
            code.of(Kind::Pair, vec![label, code.field(node, "value")], node)
        }
        "typed_parameter" => first()?,
        "not_operator" => code.field(node, "argument").negated(),
        "comparison_operator" => comparison(code, node)?,
        "augmented_assignment" => {
            code.update(code.field(node, "left"), &code.source.field(node, "operator"), code.field(node, "right"), node)
        }
        "conditional_expression" => {
            let [then, condition, otherwise] = code.all(node).try_into().ok()?;
            code.of(Kind::If, vec![condition, then, otherwise], node)
        }
        "if_statement" => if_statement(code, node),
        "case_clause" => {
            let patterns = code.kept(node).into_iter().filter(|part| part.kind() == "case_pattern");
            let patterns = code.of(Kind::List, patterns.map(|pattern| code.term(pattern)).collect(), node);
            code.of(Kind::Arm, vec![patterns, code.field(node, "consequence")], node)
        }
        "try_statement" => try_statement(code, node),
        "with_statement" => with_statement(code, node)?,
        "import_statement" => {
            let mut cursor = node.walk();
            let each = node.children_by_field_name("name", &mut cursor).map(|name| {
                let module = code.source.text(name.child_by_field_name("name").unwrap_or(name));
                code.make(Kind::Import, module, bound_by(&code.term(name)).into_iter().collect(), node)
            });
            match <[_; 1]>::try_from(each.collect::<Vec<_>>()) {
                Ok([only]) => only,
                Err(several) => code.of(Kind::Block, several, node),
            }
        }
        "import_from_statement" => {
            let names = code.fields(node, "name").iter().filter_map(bound_by).collect();
            code.make(Kind::Import, code.source.text(node.child_by_field_name("module_name")?), names, node)
        }
        "assert_statement" => code.assertion("holds", &[first()?], node),
        "call" => call(code, node),
        "function_definition" => marked(code, node, Vec::new()),
        "decorated_definition" => {
            let marks = code.kept(node).into_iter().filter(|part| part.kind() == "decorator");
            marked(code, node.child_by_field_name("definition")?, marks.map(|mark| code.term(mark)).collect())
        }
        _ => return None,
    })
}

/// The name that an import binds. An alias has what it stands for as its part.
fn bound_by(imported: &Term) -> Option<Term> {
    let bound = imported.all().filter(|part| part.kind == Kind::Name).last()?;
    let first = imported.all().find(|part| part.kind == Kind::Name).filter(|first| *first != bound);
    Some(bound.with_parts(first.into_iter().cloned().collect()))
}

/// `a < b < c` is two comparisons.
fn comparison(code: &Lowering, node: Node) -> Option<Term> {
    let (operands, mut cursor) = (code.all(node), node.walk());
    let operators = node.children_by_field_name("operators", &mut cursor);
    let each =
        operators.zip(operands.windows(2)).map(|(operator, pair)| code.operation(operator.kind(), pair.into(), node));
    each.take(8).reduce(|all, next| code.operation("and", vec![all, next], node))
}

fn if_statement(code: &Lowering, node: Node) -> Term {
    let mut cursor = node.walk();
    let clauses: Vec<_> = [node].into_iter().chain(node.children_by_field_name("alternative", &mut cursor)).collect();
    let clause = |otherwise: Term, clause: &Node| match clause.kind() {
        "else_clause" => code.term(*clause),
        _ => {
            let parts = vec![code.field(*clause, "condition"), code.field(*clause, "consequence"), otherwise];
            code.of(Kind::If, parts, *clause)
        }
    };
    // A long chain is cut into several, so that it nests no deeper than other code.
    let mut chains: Vec<_> =
        clauses.chunks(20).map(|chain| chain.iter().rev().fold(code.nothing(node), clause)).collect();
    if chains.len() == 1 { chains.remove(0) } else { code.of(Kind::Block, chains, node) }
}

fn try_statement(code: &Lowering, node: Node) -> Term {
    let (mut parts, mut after) = (vec![code.field(node, "body")], Vec::new());
    for clause in code.kept(node).into_iter().skip(1) {
        let mut inside = code.all(clause);
        let body = inside.pop().unwrap_or_else(|| code.nothing(clause));
        if clause.kind().starts_with("except") {
            // The first part of `Error as name` is the type.
            let types = inside.into_iter().map(|each| if each.kind == Kind::Other { each.part(0) } else { each });
            parts.push(handler(code, types.collect(), body, clause));
        } else {
            after.push(body);
        }
    }
    let attempt = code.of(Kind::Try, parts, node);
    if after.is_empty() { attempt } else { code.of(Kind::Block, [vec![attempt], after].concat(), node) }
}

fn handler(code: &Lowering, types: Vec<Term>, body: Term, node: Node) -> Term {
    let mut types: Vec<_> = types
        .into_iter()
        .flat_map(|each| if each.kind == Kind::List { each.parts.clone() } else { vec![each] })
        .collect();
    if types.iter().any(|each| matches!(each.name(), "Exception" | "BaseException")) {
        types.clear();
    }
    code.of(Kind::Handler, vec![code.of(Kind::List, types, node), body], node)
}

fn with_statement(code: &Lowering, node: Node) -> Option<Term> {
    let mut body = code.field(node, "body");
    for item in code.kept(*code.kept(node).first()?).into_iter().rev().take(20) {
        let value = item.child_by_field_name("value")?;
        let alias = value.child_by_field_name("alias").and_then(|alias| code.all(alias).pop());
        let manager = code.term(if alias.is_some() { *code.kept(value).first()? } else { value });
        let declared =
            |value: &Term| alias.clone().map(|alias| code.of(Kind::Declare, vec![alias, value.clone()], item));
        body = match expectation(manager.name()) {
            Some(relation) => {
                let arguments = [vec![body], positional(manager.rest())].concat();
                let caught = code.make(Kind::Other, "caught", Vec::new(), item);
                code.of(
                    Kind::Block,
                    [code.assertion(relation, &arguments, item)].into_iter().chain(declared(&caught)).collect(),
                    node,
                )
            }
            None if manager.name() == "suppress" => {
                code.of(Kind::Try, vec![body, handler(code, manager.rest().into(), code.nothing(item), item)], node)
            }
            None if matches!(manager.name(), "subTest" | "test") => body,
            None => code.of(Kind::Block, vec![declared(&manager).unwrap_or(manager), body], node),
        };
    }
    Some(body)
}

fn expectation(name: &str) -> Option<&'static str> {
    match name {
        "raises" | "assertRaises" | "assertRaisesRegex" | "assertRaisesRegexp" => Some("raises"),
        "warns" | "deprecated_call" | "assertWarns" | "assertWarnsRegex" => Some("warns"),
        _ => None,
    }
}

/// The arguments' values, without the message that an assertion fails with.
fn positional(arguments: &[Term]) -> Vec<Term> {
    let value = |argument: &Term| if argument.kind == Kind::Pair { argument.part(1) } else { argument.clone() };
    arguments.iter().filter(|argument| !argument.part(0).is(Kind::Label, "msg")).map(value).collect()
}

fn call(code: &Lowering, node: Node) -> Term {
    let call = match node.child_by_field_name("arguments").filter(|own| own.kind() == "generator_expression") {
        Some(generator) => code.of(Kind::Call, vec![code.field(node, "function"), code.term(generator)], node),
        None => code.by_shape(node),
    };
    let (owner, arguments) = (call.receiver().map_or("", Term::name), positional(call.rest()));
    let relation = match call.name() {
        _ if !matches!(owner, "self" | "pytest" | "") => return call,
        "fail" if !owner.is_empty() => return code.of(Kind::Fail, Vec::new(), node),
        "skip" | "xfail" | "skipTest" if !owner.is_empty() => return code.of(Kind::Return, Vec::new(), node),
        "assertEqual"
        | "assertEquals"
        | "assertIs"
        | "assertListEqual"
        | "assertTupleEqual"
        | "assertSetEqual"
        | "assertDictEqual"
        | "assertSequenceEqual"
        | "assertMultiLineEqual" => "==",
        "assertNotEqual" | "assertIsNot" => "!==",
        "assertTrue" => "holds",
        "assertFalse" => "!holds",
        "assertIsNone" => "null",
        "assertIsNotNone" => "!null",
        "assertIn" => "in",
        "assertNotIn" => "!in",
        "assertLess" => "<",
        "assertLessEqual" => "<=",
        "assertGreater" => ">",
        "assertGreaterEqual" => ">=",
        "assertIsInstance" => {
            let parts = [call.beside(Kind::Name, "isinstance", Vec::new())].into_iter().chain(arguments).take(3);
            return code.assertion("holds", &[call.with_parts(parts.collect())], node);
        }
        name => {
            // `raises(Error, function, argument)` calls the function itself.
            let expected = 1 + usize::from(name.contains("Regex"));
            let has_a_function = call.rest().get(expected).is_some_and(|function| function.kind != Kind::Pair);
            let Some(relation) = expectation(name).filter(|_| has_a_function) else { return call };
            let (expected, action) = call.rest().split_at(expected);
            return code.assertion(relation, &[&[call.with_parts(action.into())], expected].concat(), node);
        }
    };
    code.assertion(relation, &arguments, node)
}

/// A function or a class, as its name and its decorators make it.
fn marked(code: &Lowering, node: Node, marks: Vec<Term>) -> Term {
    let mut term = code.by_shape(node);
    let name = term.text.clone();
    if let Some(mark) = marks.iter().find(|mark| mark.name() == "fixture") {
        let is_automatic = mark.rest().iter().any(|each| each.part(0).text == "autouse" && each.part(1).text == "true");
        let values = mark.rest().iter().filter(|each| each.part(0).text == "params").map(|each| each.part(1));
        let parts = [term].into_iter().chain(values).collect();
        return code.make(if is_automatic { Kind::SetUp } else { Kind::Fixture }, name, parts, node);
    } else if SET_UP.contains(&name.as_str()) {
        return code.of(Kind::SetUp, vec![term], node);
    } else if term.kind == Kind::Function && name.starts_with("test") {
        let patches = marks.iter().filter(|mark| mark.all().any(|part| part.name() == "patch")).cloned();
        let body = code.of(Kind::Block, patches.chain([term.part(1)]).collect(), node);
        let title = code.make(Kind::Text, name, Vec::new(), node);
        term = code.of(Kind::Test, vec![title, term.with_parts(vec![term.part(0), body])], node);
    }
    for mark in marks.iter().filter(|mark| mark.name() == "parametrize").take(8) {
        let [names, rows, ..] = &positional(mark.rest())[..] else { continue };
        let names =
            names.literals().flat_map(|names| names.text.split(',')).map(str::trim).filter(|name| !name.is_empty());
        let mut names: Vec<_> = names.map(|name| mark.beside(Kind::Name, name, Vec::new())).collect();
        let pattern = if names.len() == 1 { names.remove(0) } else { mark.beside(Kind::List, "", names) };
        term = mark.beside(Kind::For, "", vec![pattern, rows.clone(), term]);
    }
    term
}
