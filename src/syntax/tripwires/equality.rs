//! How a file's types compare for equality. Writing an equality is ordinary; one that cannot tell values apart is not.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;
use tree_sitter::Node;

use crate::{
    syntax::{Inline, Source, children, line_of, walk},
    text::pattern,
};

/// What a file has that bears on equality.
#[derive(Default)]
pub struct Equalities<'a> {
    /// By name, with the equality that each has unless one is written.
    pub types: BTreeMap<String, Equality>,
    /// Each function that compares, with the name of its type.
    pub written: Vec<(String, Node<'a>)>,
    /// Functions that those may call.
    pub helpers: Vec<Node<'a>>,
}

/// How one type compares.
#[derive(Debug, Default)]
pub struct Equality {
    pub line: usize,
    /// It can hold without the two values being looked at whole, or alike.
    pub is_vacuous: bool,
    pub fields: BTreeSet<String>,
    /// None if it goes through methods, which may look at any field.
    pub compared: Option<BTreeSet<String>>,
}

impl Equality {
    /// A field that was compared, is still there, and is compared no longer.
    pub fn dropped_since<'a>(&self, before: &'a Self) -> Option<&'a String> {
        let now = self.compared.as_ref()?;
        // To compare something else instead, such as a normalised form, is a change of meaning and not a loss.
        before
            .compared
            .iter()
            .filter(|earlier| now.is_subset(earlier))
            .flatten()
            .find(|field| self.fields.contains(*field) && !now.contains(*field))
    }
}

/// These see tokens with one space after each, and no brackets or commas. `OTHER` is the other value.
static SAME_OBJECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"if (self is OTHER|OTHER is self|[\w :]*ptr :: eq self OTHER|(self|this) == OTHER|OTHER == this) ([:{] )?return [Tt]rue ",
    )
});
static ALWAYS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\{ )?(return )?[Tt]rue (} )?$|(or|\|\|) [Tt]rue |return \[? ?True $"));
static ALIKE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"OTHER (\. \w+|\[)|[=!]= (\* |& |\w+ )?OTHER |OTHER [=!]=|",
        r"(__eq__|eq|cmp|zip|Equal|Compare|getattr|astuple|asdict|match|\. _\w+) (& |\* |self |\w+ )?OTHER |",
        r"[Ee]quals (this )?(\w+ )?OTHER |compareTo (\w+ )?OTHER "
    ))
});
static BY_SIZE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"len OTHER |OTHER \. (\w+ \. )?(len|is_empty|getClass|__len__|__class__) |(isinstance|type|hasattr|bool|id) OTHER ",
    )
});
/// How Java gets at the other value under its own type.
static NARROWING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"OTHER = (\w+ \. )*\w+ OTHER |OTHER instanceof (\w+ \. )*\w+ (OTHER )?|OTHER [=!]= null |null [=!]= OTHER ",
    )
});
static BY_TYPE_ALONE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"if (isinstance OTHER [\w ]+: |OTHER instanceof \w+ (\{ )?)return [Tt]rue "));
static HELPER_CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\. (_\w+) OTHER "));
static MEMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"OTHER (\. (\w+) )?"));

impl Source {
    /// By the name of the type.
    pub fn equalities(&self) -> BTreeMap<String, Equality> {
        let (inline, mut seen) = (Inline::of(self, false), Equalities::default());
        walk(self.root(), |node, parents| {
            let is_code = parents.is_empty() || !inline.is_a_test_at(node.start_byte());
            if is_code {
                self.language.see_equality(self, node, parents, &mut seen);
            }
            is_code
        });
        let Equalities { types: mut found, written, mut helpers } = seen;
        let always_true = LazyCell::new(|| {
            helpers.retain(|helper| ends_in_true(&self.comparison(*helper)));
            helpers.into_iter().map(|helper| self.field(helper, "name").into_owned()).collect::<BTreeSet<_>>()
        });
        for (name, function) in written {
            self.read_comparison(function, |helper| always_true.contains(helper), found.entry(name).or_default());
        }
        found
    }

    /// The name of the function's last parameter.
    fn other(&self, function: Node) -> String {
        let parameters = function.child_by_field_name("parameters").map(children).unwrap_or_default();
        let name = parameters.last().map(|last| last.child_by_field_name("name").unwrap_or(*last));
        let other = name.map(|name| self.normalised(name)).unwrap_or_default();
        other.split(' ').next().unwrap_or_default().into()
    }

    /// That parameter, and the variables that a cast or a pattern gives its value.
    fn names_for_the_other(&self, function: Node) -> BTreeSet<String> {
        let other = self.other(function);
        let mut names = BTreeSet::from([other.clone()]);
        walk(function, |node, _| {
            let cast = node.child_by_field_name("value").filter(|value| value.kind() == "cast_expression");
            let is_narrowed = match node.kind() {
                "variable_declarator" => cast.is_some_and(|cast| self.field(cast, "value") == other),
                "instanceof_expression" => self.field(node, "left") == other,
                _ => false,
            };
            names.extend(node.child_by_field_name("name").filter(|_| is_narrowed).map(|name| self.text(name).into()));
            true
        });
        names
    }

    /// The function's body as the patterns see it, without the short cut for one and the same object.
    fn comparison(&self, function: Node) -> String {
        let names = self.names_for_the_other(function);
        let body = function.child_by_field_name("body").map(|body| self.normalised(body)).unwrap_or_default();
        let body: String = body
            .split_inclusive(' ')
            .map(|token| if names.contains(token.trim()) { "OTHER " } else { token })
            .collect();
        SAME_OBJECT.replace_all(&body, "").into()
    }

    fn read_comparison(&self, function: Node, is_always_true: impl Fn(&str) -> bool, equality: &mut Equality) {
        let body = self.comparison(function);
        let ends_in_true = ends_in_true(&body);
        let is_never_equal = !body.contains("OTHER") && !body.to_lowercase().contains("true") && !body.contains("==");
        let body = NARROWING.replace_all(&body, "");
        let body = BY_SIZE.replace_all(&body, "");
        let body =
            HELPER_CALL.replace_all(
                &body,
                |call: &regex::Captures| {
                    if is_always_true(&call[1]) { String::new() } else { call[0].to_owned() }
                },
            );
        equality.line = line_of(function);
        equality.is_vacuous |=
            ends_in_true || self.compares_a_value_with_itself(function) || !(is_never_equal || ALIKE.is_match(&body));
        let field = |found: regex::Captures| {
            Some(found.get(2)?.as_str().to_owned()).filter(|name| equality.fields.contains(name))
        };
        equality.compared = MEMBER.captures_iter(&body).map(field).collect();
    }

    fn compares_a_value_with_itself(&self, function: Node) -> bool {
        let (mut found, replacing_the_other) = (false, format!("{} = self ", self.other(function)));
        walk(function, |node, _| {
            if matches!(node.kind(), "assignment" | "binary_expression" | "comparison_operator")
                && node.byte_range().len() < 200
            {
                let text = self.normalised(node);
                let sides = text.split_once("=== ").or_else(|| text.split_once("== "));
                found |= text == replacing_the_other || sides.is_some_and(|(left, right)| left == right);
            }
            !found
        });
        found
    }
}

fn ends_in_true(body: &str) -> bool {
    (ALWAYS.is_match(body) && !body.contains("return False")) || BY_TYPE_ALONE.is_match(body)
}
