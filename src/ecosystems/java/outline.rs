//! Java as terms, with the assertions of JUnit, AssertJ and Truth.

use tree_sitter::Node;

use super::syntax::{annotations, is_a_test};
use crate::syntax::{Kind, Lowering, Shape, Term};

pub static SHAPES: &[Shape] = &[
    ("decimal_integer_literal hex_integer_literal decimal_floating_point_literal", Kind::Number, "="),
    ("string_literal character_literal", Kind::Text, "="),
    ("true false null_literal", Kind::Constant, "="),
    ("identifier type_identifier this", Kind::Name, "="),
    ("field_access", Kind::Member, "object =field"),
    ("array_access", Kind::Index, "array index"),
    ("array_initializer element_value_array_initializer", Kind::List, "*"),
    ("binary_expression", Kind::Operation, "left =operator right"),
    ("unary_expression", Kind::Operation, "=operator operand"),
    ("block constructor_body class_body", Kind::Block, "*"),
    ("variable_declarator", Kind::Declare, "name value"),
    ("assignment_expression", Kind::Assign, "left right"),
    ("if_statement ternary_expression", Kind::If, "condition consequence alternative"),
    ("enhanced_for_statement", Kind::For, "name value body"),
    ("return_statement yield_statement", Kind::Return, "*"),
    ("throw_statement", Kind::Raise, "*"),
    ("continue_statement break_statement", Kind::Jump, "="),
    ("expression_statement parenthesized_expression generic_type", Kind::Nothing, "*"),
    ("cast_expression array_creation_expression", Kind::Nothing, "value"),
    ("formal_parameter", Kind::Nothing, "name"),
    ("package_declaration", Kind::Nothing, ""),
];

pub fn lower(code: &Lowering, node: Node) -> Option<Term> {
    Some(match node.kind() {
        "class_declaration" | "record_declaration" => {
            let body = code.field(node, "body");
            if body.parts.iter().any(|part| matches!(part.kind, Kind::Test | Kind::Suite)) {
                return Some(code.of(Kind::Suite, vec![body], node));
            }
            let parents = node.child_by_field_name("superclass").map(|parent| code.all(parent)).unwrap_or_default();
            code.make(
                Kind::Class,
                code.source.field(node, "name"),
                vec![code.of(Kind::List, parents, node), body],
                node,
            )
        }
        "method_declaration" | "constructor_declaration" => method(code, node),
        "lambda_expression" => {
            let named = node.child_by_field_name("parameters")?;
            let parameters = if named.kind() == "identifier" { vec![code.term(named)] } else { code.all(named) };
            let mut body = code.field(node, "body");
            if body.kind != Kind::Block {
                body = code.of(Kind::Block, vec![code.of(Kind::Return, vec![body], node)], node);
            }
            code.of(Kind::Function, vec![code.of(Kind::List, parameters, node), body], node)
        }
        "local_variable_declaration" | "field_declaration" => {
            let mut declared = code.fields(node, "declarator");
            if declared.len() == 1 { declared.remove(0) } else { code.of(Kind::Block, declared, node) }
        }
        "assignment_expression" if code.source.field(node, "operator") != "=" => {
            code.update(code.field(node, "left"), &code.source.field(node, "operator"), code.field(node, "right"), node)
        }
        "update_expression" => {
            let operator = if code.source.text(node).contains("++") { "+" } else { "-" };
            code.update(code.all(node).pop()?, operator, code.make(Kind::Number, "1", Vec::new(), node), node)
        }
        "object_creation_expression"
            if node.named_children(&mut node.walk()).all(|part| part.kind() != "class_body") =>
        {
            code.of(Kind::Call, [vec![code.field(node, "type")], arguments(code, node)].concat(), node)
        }
        "switch_expression" => {
            let arms = code.kept(node.child_by_field_name("body")?).into_iter().map(|arm| {
                let (labels, body): (Vec<_>, Vec<_>) =
                    code.kept(arm).into_iter().partition(|part| part.kind() == "switch_label");
                let values = labels.into_iter().flat_map(|label| code.all(label)).collect();
                let body = code.of(Kind::Block, body.into_iter().map(|part| code.term(part)).collect(), arm);
                code.of(Kind::Arm, vec![code.of(Kind::List, values, arm), body], arm)
            });
            code.of(Kind::Match, [code.field(node, "condition")].into_iter().chain(arms).collect(), node)
        }
        "try_statement" => code.of(Kind::Try, code.all(node), node),
        "catch_clause" => {
            let caught = code.kept(*code.kept(node).first()?).into_iter().find(|part| part.kind() == "catch_type")?;
            let mut errors = code.all(caught);
            errors.retain(|error| error.text != "Throwable");
            code.of(Kind::Handler, vec![code.of(Kind::List, errors, node), code.field(node, "body")], node)
        }
        "import_declaration" => {
            let name = code.source.field(*code.kept(node).first()?, "name");
            code.of(Kind::Import, vec![code.make(Kind::Name, name, Vec::new(), node)], node)
        }
        "assert_statement" => code.assertion("holds", &code.all(node), node),
        "method_invocation" => call(code, node),
        _ => return None,
    })
}

fn method(code: &Lowering, node: Node) -> Term {
    let (name, marks) = (code.source.field(node, "name"), annotations(code.source, node));
    let parameters = node.child_by_field_name("parameters").map(|list| code.all(list)).unwrap_or_default();
    let function =
        |body| code.make(Kind::Function, &*name, vec![code.of(Kind::List, parameters.clone(), node), body], node);
    let mut body = code.field(node, "body");
    if marks.iter().any(|mark| matches!(&**mark, "Before" | "BeforeEach" | "BeforeAll" | "BeforeClass")) {
        return code.of(Kind::SetUp, vec![function(body)], node);
    } else if !is_a_test(code.source, node) {
        return function(body);
    }
    // The rows of `@ValueSource` and `@CsvSource` are the values of the parameters in turn.
    let marks = code.kept(node).into_iter().filter(|part| part.kind() == "modifiers").flat_map(|list| code.kept(list));
    for mark in marks.filter(|mark| code.source.field(*mark, "name").ends_with("Source")) {
        let rows = arguments(code, mark).iter().flat_map(Term::literals).cloned().collect();
        let pattern = parameters.first().cloned().unwrap_or_else(|| code.nothing(node));
        let each = code.of(Kind::For, vec![pattern, code.of(Kind::List, rows, mark), body], mark);
        body = code.of(Kind::Block, vec![each], node);
    }
    code.of(Kind::Test, vec![code.make(Kind::Text, &*name, Vec::new(), node), function(body)], node)
}

fn arguments(code: &Lowering, node: Node) -> Vec<Term> {
    node.child_by_field_name("arguments").map(|list| code.all(list)).unwrap_or_default()
}

fn call(code: &Lowering, node: Node) -> Term {
    let (name, object) =
        (code.source.field(node, "name"), node.child_by_field_name("object").map(|own| code.term(own)));
    let given = arguments(code, node);
    let is_a_librarys = object.as_ref().is_none_or(|class| class.kind == Kind::Name && class.text.starts_with("Ass"));
    match (&object, &*name) {
        (_, "fail") if is_a_librarys => return code.of(Kind::Fail, Vec::new(), node),
        (_, name) if is_a_librarys && name.starts_with("assert") && (name != "assertThat" || given.len() > 1) => {
            if let Some(assertion) = junit(code, &name["assert".len()..], &given, node) {
                return assertion;
            }
        }
        (Some(subject), name) if subject.kind == Kind::Call && subject.name() == "assertThat" => {
            let relation = match name {
                "isEqualTo" => "==",
                "isNotEqualTo" => "!==",
                "isTrue" => "holds",
                "isFalse" => "!holds",
                "isNull" => "null",
                "isNotNull" => "!null",
                "contains" if given.len() == 1 => "has",
                other => other,
            };
            return code.assertion(relation, &[subject.rest(), &given[..]].concat(), node);
        }
        (Some(class), "equals") if given.len() == 2 && class.kind == Kind::Name => {
            return code.operation("==", given, node);
        }
        (Some(object), "equals") if given.len() == 1 => {
            return code.operation("==", vec![object.clone(), given[0].clone()], node);
        }
        (Some(class), "of" | "asList") if matches!(&*class.text, "List" | "Set" | "Arrays") => {
            return code.of(Kind::List, given, node);
        }
        _ => {}
    }
    let called = match object {
        Some(object) => code.make(Kind::Member, name, vec![object], node),
        None => code.make(Kind::Name, name, Vec::new(), node),
    };
    code.of(Kind::Call, [vec![called], given].concat(), node)
}

/// None for a helper of the project's own.
fn junit(code: &Lowering, what: &str, given: &[Term], node: Node) -> Option<Term> {
    let (relation, count) = match what {
        "Equals" | "ArrayEquals" | "IterableEquals" | "Same" => ("==", 2),
        "NotEquals" | "NotSame" => ("!==", 2),
        "True" => ("holds", 1),
        "False" => ("!holds", 1),
        "Null" => ("null", 1),
        "NotNull" => ("!null", 1),
        "Throws" | "ThrowsExactly" | "InstanceOf" | "That" => (what, 2),
        _ => return None,
    };
    // JUnit 4 takes a message first, and JUnit 5 takes it last.
    let is_a_message = |term: &Term| term.kind == Kind::Text || (term.kind == Kind::Operation && term.text == "+");
    let mut operands = match given {
        _ if given.len() <= count => given.to_vec(),
        [_, ..] if code.source.bytes().windows(7).take(8192).any(|word| word == b"jupiter") => {
            given[..given.len() - usize::from(given.last().is_some_and(is_a_message))].to_vec()
        }
        [first, rest @ ..] if is_a_message(first) || count == 1 => rest.to_vec(),
        _ => given.to_vec(),
    };
    if operands.len() >= 2 && relation.ends_with("==") {
        // The expected value comes first.
        operands.swap(0, 1);
    }
    // What is left over is a tolerance.
    Some(code.assertion(if operands.len() > count { what } else { relation }, &operands, node))
}
