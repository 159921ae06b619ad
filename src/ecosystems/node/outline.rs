//! JavaScript and TypeScript as terms, with the tests and assertions of their runners.

use bstr::ByteSlice;
use tree_sitter::Node;

use crate::syntax::{Kind, Lowering, Shape, Term};

pub static SHAPES: &[Shape] = &[
    ("number", Kind::Number, "="),
    ("string template_string", Kind::Text, "="),
    ("true false null undefined", Kind::Constant, "="),
    ("identifier this shorthand_property_identifier shorthand_property_identifier_pattern", Kind::Name, "="),
    ("property_identifier", Kind::Label, "="),
    ("member_expression", Kind::Member, "object =property"),
    ("subscript_expression", Kind::Index, "object index"),
    ("call_expression", Kind::Call, "function *arguments"),
    ("new_expression", Kind::Call, "constructor *arguments"),
    ("array array_pattern", Kind::List, "*"),
    ("object object_pattern", Kind::Record, "*"),
    ("pair pair_pattern", Kind::Pair, "key value"),
    ("assignment_pattern", Kind::Pair, "left right"),
    ("binary_expression", Kind::Operation, "left =operator right"),
    ("unary_expression", Kind::Operation, "=operator argument"),
    (
        "function_declaration function_expression generator_function_declaration method_definition arrow_function",
        Kind::Function,
        "=name [parameters] body",
    ),
    ("class_declaration class", Kind::Class, "=name [parents] body"),
    ("statement_block class_body lexical_declaration variable_declaration", Kind::Block, "*"),
    ("variable_declarator public_field_definition", Kind::Declare, "name value"),
    ("assignment_expression", Kind::Assign, "left right"),
    ("if_statement ternary_expression", Kind::If, "condition consequence alternative"),
    ("switch_statement", Kind::Match, "value *body"),
    ("for_in_statement", Kind::For, "left right body"),
    ("catch_clause", Kind::Handler, "[types] body"),
    ("return_statement", Kind::Return, "*"),
    ("throw_statement", Kind::Raise, "*"),
    ("continue_statement break_statement", Kind::Jump, "="),
    ("await_expression", Kind::Await, "*"),
    (
        "expression_statement parenthesized_expression else_clause export_statement non_null_expression",
        Kind::Nothing,
        "*",
    ),
    ("required_parameter optional_parameter", Kind::Nothing, "pattern"),
];

/// The usual names of the object on which ava, tap and `node:test` give a test its assertions.
const TEST_OBJECTS: [&str; 5] = ["t", "tt", "ct", "st", "tap"];
/// What else that object offers.
const NO_ASSERTIONS: &str = "afterEach bailout capture captureFn createMock intercept log mock mockImport mockRequire \
    setTimeout teardown test testdir timeout try";

pub fn lower(code: &Lowering, node: Node) -> Option<Term> {
    Some(match node.kind() {
        "template_string" if code.kept(node).iter().any(|part| part.kind() == "template_substitution") => {
            let part = |part: Node| match code.kept(part).first() {
                Some(value) => code.term(*value),
                None => code.make(Kind::Text, code.source.text(part), Vec::new(), part),
            };
            code.make(Kind::Other, "format", code.kept(node).into_iter().map(part).collect(), node)
        }
        "regex" => {
            let pattern = code.make(Kind::Text, code.source.field(node, "pattern"), Vec::new(), node);
            code.of(Kind::Call, vec![code.make(Kind::Name, "RegExp", Vec::new(), node), pattern], node)
        }
        "as_expression" | "satisfies_expression" => code.term(*code.kept(node).first()?),
        "object" | "object_pattern" => {
            let pair = |part: Term| match part.kind {
                Kind::Name => {
                    part.beside(Kind::Pair, "", vec![part.beside(Kind::Label, &part.text, Vec::new()), part.clone()])
                }
                _ => part,
            };
            code.of(Kind::Record, code.all(node).into_iter().map(pair).collect(), node)
        }
        "arrow_function" => {
            let parameter = code.of(Kind::List, vec![code.term(node.child_by_field_name("parameter")?)], node);
            code.of(Kind::Function, vec![parameter, code.field(node, "body")], node)
        }
        "augmented_assignment_expression" => {
            code.update(code.field(node, "left"), &code.source.field(node, "operator"), code.field(node, "right"), node)
        }
        "update_expression" => {
            let (operator, one) = (code.source.field(node, "operator"), code.make(Kind::Number, "1", Vec::new(), node));
            code.update(code.field(node, "argument"), operator.get(..1)?, one, node)
        }
        "switch_case" | "switch_default" => {
            let (values, body) = (code.fields(node, "value"), code.fields(node, "body"));
            let body = body.into_iter().filter(|statement| statement.kind != Kind::Jump).collect();
            code.of(Kind::Arm, vec![code.of(Kind::List, values, node), code.of(Kind::Block, body, node)], node)
        }
        "try_statement" => {
            let attempt =
                code.of(Kind::Try, [vec![code.field(node, "body")], code.fields(node, "handler")].concat(), node);
            code.of(Kind::Block, [vec![attempt], code.fields(node, "finalizer")].concat(), node)
        }
        "import_statement" => {
            let names = code.by_shape(node).all().filter(|part| part.kind == Kind::Name).cloned().collect();
            code.make(Kind::Import, &code.field(node, "source").text, names, node)
        }
        "variable_declarator" => {
            let declared = code.by_shape(node);
            if declared.part(1).root().name() != "require" {
                return Some(declared);
            }
            code.make(
                Kind::Import,
                declared.part(1).literals().next().map_or("", |module| &module.text),
                declared.part(0).all().filter(|part| part.kind == Kind::Name).cloned().collect(),
                node,
            )
        }
        "expression_statement" => {
            let statement = code.by_shape(node);
            if is_left_pending(code, node, &statement) {
                code.make(Kind::Other, "unawaited", vec![statement], node)
            } else {
                statement
            }
        }
        "call_expression" => {
            let call = code.by_shape(node);
            test(&call).or_else(|| assertion(code, &call, node)).unwrap_or(call)
        }
        _ => return None,
    })
}

/// Whether the statement makes a promise that holds an assertion, and drops it.
fn is_left_pending(code: &Lowering, node: Node, statement: &Term) -> bool {
    if statement.kind == Kind::Assert {
        let (text, claim) = (code.source.text(node), statement.part(0));
        // tap waits for its own `rejects`.
        let is_awaited_by_tap = TEST_OBJECTS.iter().any(|name| text.starts_with(&format!("{name}.rejects(")));
        return (claim.text == "rejects" && !is_awaited_by_tap)
            || (text.starts_with("expect") && text.contains(".resolves."));
    }
    let ends_the_test = |part: &Term| matches!(part.name(), "done" | "end" | "resolve" | "next" | "cb" | "callback");
    statement.kind == Kind::Call
        && matches!(statement.name(), "then" | "catch")
        && statement.has(Kind::Assert)
        && !statement.all().any(ends_the_test)
        // A runner that is told how many assertions there are waits for them.
        && !code.source.bytes().contains_str(".plan(")
}

/// A test, a group of tests, or what runs before them.
fn test(call: &Term) -> Option<Term> {
    let function = call.rest().iter().rfind(|argument| argument.kind == Kind::Function)?;
    let callee = call.parts.first()?;
    let term = match (callee.root().name(), call.name()) {
        (_, "before" | "beforeEach" | "beforeAll") => {
            return Some(call.beside(Kind::SetUp, "", vec![function.clone()]));
        }
        // ava's other hooks and its macros hang on `test` too.
        ("test", "after" | "afterEach" | "always" | "macro") => return None,
        ("describe" | "suite" | "context", _) | (_, "describe") => call.beside(Kind::Suite, "", vec![function.part(1)]),
        ("test" | "it" | "specify", _) | (_, "test" | "it") | ("t" | "tap", "only") => {
            call.beside(Kind::Test, "", vec![call.part(1), function.clone()])
        }
        _ => return None,
    };
    if callee.kind != Kind::Call || !matches!(callee.name(), "each" | "for") {
        return Some(term);
    }
    // The title is a template, which only the runner fills in.
    let term = if term.kind == Kind::Test {
        term.with_parts(vec![call.beside(Kind::Nothing, "", Vec::new()), function.clone()])
    } else {
        term
    };
    let parameters = function.part(0);
    let pattern = if parameters.parts.len() == 1 { parameters.part(0) } else { parameters };
    Some(call.beside(Kind::For, "", vec![pattern, callee.part(1), term]))
}

fn assertion(code: &Lowering, call: &Term, node: Node) -> Option<Term> {
    let callee = call.parts.first()?;
    let is_expect = |part: &&Term| part.kind == Kind::Call && part.name() == "expect";
    let chain: Vec<_> =
        std::iter::successors(Some(callee), |part| part.parts.first().filter(|_| part.kind == Kind::Member)).collect();
    let has = |word: &str| chain.iter().any(|part| part.name() == word);
    let is_of_a_test = chain.len() == 2 && TEST_OBJECTS.contains(&chain[1].name());
    let mut arguments = call.rest().to_vec();
    if let Some(expect) = chain.last().copied().filter(is_expect) {
        arguments.insert(0, expect.part(1));
    } else if !has("assert") && !is_of_a_test && !call.name().ends_with("Equal") {
        return None;
    }
    let is_strict = || has("strict") || has("expect") || is_of_a_test || imports_strict(code);
    let relation = match call.name() {
        "fail" => return Some(code.of(Kind::Fail, Vec::new(), node)),
        "skip" | "todo" | "plan" | "end" | "diagnostic" | "after" | "comment" => return None,
        name if is_of_a_test && NO_ASSERTIONS.split_whitespace().any(|other| other == name) => return None,
        "pass" if is_of_a_test => {
            arguments = vec![code.make(Kind::Constant, "true", Vec::new(), node)];
            "holds"
        }
        "same" if is_of_a_test => {
            arguments.truncate(2);
            "loosely equals"
        }
        "not" | "notSame" | "strictNotSame" if is_of_a_test => "!==",
        "error" if is_of_a_test => "null",
        "regex" => "match",
        "notRegex" | "notMatch" => "!match",
        "throwsAsync" => "rejects",
        _ if has("rejects") && has("expect") => "rejects",
        "equal" | "deepEqual" if !is_strict() => {
            arguments.truncate(2);
            "loosely equals"
        }
        "equal" | "deepEqual" | "strictEqual" | "deepStrictEqual" | "is" | "same" | "eql" | "toBe" | "toEqual"
        | "toStrictEqual" | "strictSame" => "==",
        "notEqual" | "notDeepEqual" | "notStrictEqual" | "notDeepStrictEqual" => "!==",
        "assert" | "ok" | "true" | "truthy" | "toBeTruthy" => "holds",
        "notOk" | "false" | "falsy" | "toBeFalsy" => "!holds",
        "toBeNull" | "toBeUndefined" | "ifError" => "null",
        "toBeDefined" => "!null",
        "toContain" | "include" => "has",
        "toBeLessThan" => "<",
        "toBeLessThanOrEqual" => "<=",
        "toBeGreaterThan" => ">",
        "toBeGreaterThanOrEqual" => ">=",
        "throws" | "throw" | "toThrow" | "toThrowError" => "raises",
        "toMatch" => "match",
        other => other,
    };
    let assertion = code.assertion(relation, &arguments, node);
    Some(if has("not") && !is_of_a_test { assertion.with_parts(vec![assertion.part(0).negated()]) } else { assertion })
}

/// Imports come first, so only the file's start is searched.
fn imports_strict(code: &Lowering) -> bool {
    let start = &code.source.bytes()[..code.source.bytes().len().min(2000)];
    ["assert/strict", ").strict", "strict as ", "chai"].iter().any(|words| start.contains_str(words))
}

#[cfg(test)]
mod tests {
    use crate::{
        ecosystems::language_of,
        syntax::{Kind, Region, Source, Term},
    };

    fn found(kind: Kind, code: &str) -> Vec<Term> {
        let source = Source::parse(language_of("a.js").unwrap(), code.into()).unwrap();
        source.outline("a.js", Region::All).all().filter(|term| term.kind == kind).cloned().collect()
    }

    #[test]
    fn the_tests_and_assertions_of_ava_and_tap_are_understood() {
        for (theirs, plain) in [
            ("t.is(f(), 1, 'why')", "assert.strictEqual(f(), 1)"),
            ("t.deepEqual(f(), [1])", "assert.deepStrictEqual(f(), [1])"),
            ("t.not(f(), 1)", "assert.notStrictEqual(f(), 1)"),
            ("t.regex(f(), /a/)", "assert.match(f(), /a/)"),
            ("t.throwsAsync(f)", "assert.rejects(f)"),
            ("t.pass('why')", "assert.ok(true)"),
            ("tap.equal(f(), 1)", "assert.strictEqual(f(), 1)"),
            ("ct.same(f(), [1], 'why')", "assert.deepEqual(f(), [1])"),
            ("t.strictSame(f(), [1])", "assert.deepStrictEqual(f(), [1])"),
            ("t.throws(f)", "assert.throws(f)"),
            ("t.error(f())", "assert.ifError(f())"),
        ] {
            let wanted = found(Kind::Assert, plain);
            assert!(wanted.len() == 1 && found(Kind::Assert, theirs) == wanted, "{theirs}");
        }
        assert!(found(Kind::Assert, "t.teardown(f); t.log(1); t.testdir({}); t.plan(1)").is_empty());
        let tests = "tap.test('a', (t) => {}); test.serial('b', (t) => {}); test.afterEach.always((t) => {})";
        assert_eq!(found(Kind::Test, tests).len(), 2);
    }
}
