//! How a file's types compare for equality. Writing an equality is ordinary; one that cannot tell values apart is not.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::LazyLock,
};

use regex::Regex;
use tree_sitter::Node;

use crate::{
    syntax::{Inline, Language, Source, children, inline::attributed, line_of, walk},
    text::pattern,
};

/// Many types may share one helper, and it is read for each.
const MAX_HELPER_BYTES: usize = 4000;
const MAX_HELPERS: usize = 4;

#[derive(Debug, Default)]
pub struct Equality {
    pub line: usize,
    /// It can hold without the two values being looked at whole, or alike.
    pub is_vacuous: bool,
    fields: BTreeSet<String>,
    /// None if it goes through methods, which may look at any field.
    compared: Option<BTreeSet<String>>,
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
    pattern(r"if (self is OTHER|OTHER is self|[\w :]*ptr :: eq self OTHER|self == OTHER) [:{] return [Tt]rue ")
});
static ALWAYS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\{ )?(return )?[Tt]rue (} )?$|(or|\|\|) [Tt]rue |return \[? ?True $"));
static ALIKE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"OTHER (\. \w+|\[)|[=!]= (\* |& |\w+ )?OTHER |OTHER [=!]=|",
        r"(__eq__|eq|cmp|zip|Equal|Compare|getattr|astuple|asdict|match|\. _\w+) (& |\* |self |\w+ )?OTHER "
    ))
});
static BY_SIZE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"len OTHER |OTHER \. (\w+ \. )?(len|is_empty|__len__|__class__) |(isinstance|type|hasattr|bool|id) OTHER ")
});
static BY_TYPE_ALONE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"if (isinstance OTHER [\w ]+: |OTHER instanceof \w+ (\{ )?)return [Tt]rue "));
static REPLACED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|[^.] )OTHER :?= (self|this) [^.\[]"));
static DELEGATES: LazyLock<Regex> = LazyLock::new(|| pattern(r"^return (?:self \. (\w+)|(\w+) self) OTHER $"));
static MEMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"OTHER (\. (\w+) )?"));
static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| pattern(r"self \. (\w+) (: [^=]+)?= "));

impl Source {
    /// By the name of the type.
    pub fn equalities(&self) -> BTreeMap<String, Equality> {
        let (inline, mut found) = (Inline::of(self, false), BTreeMap::<String, Equality>::new());
        let (mut written, mut helpers) = (Vec::new(), HashMap::new());
        walk(self.root(), |node, parents| {
            if !parents.is_empty() && inline.is_a_test_at(node.start_byte()) {
                return false;
            }
            let owner = || parents.iter().rfind(|parent| matches!(parent.kind(), "class_definition" | "impl_item"));
            match (self.language, node.kind()) {
                (Language::Python, "class_definition") => {
                    found.insert(self.field(node, "name").into(), self.python_class(node, parents));
                }
                (Language::Rust, "source_file" | "declaration_list") => found.extend(self.rust_structs(node)),
                (Language::Python, "function_definition") if self.field(node, "name") == "__eq__" => {
                    written.extend(owner().map(|class| (self.field(*class, "name").into_owned(), node)));
                }
                (Language::Python, "function_definition") if node.byte_range().len() <= MAX_HELPER_BYTES => {
                    let class = owner().map(|class| self.field(*class, "name").into_owned());
                    helpers.insert((class, self.field(node, "name").into_owned()), node);
                }
                (Language::Rust, "function_item") if self.field(node, "name") == "eq" => {
                    let implementation = owner().filter(|block| self.field(**block, "trait").contains("PartialEq"));
                    let name =
                        |block: &Node| self.field(*block, "type").split('<').next().unwrap_or_default().to_owned();
                    written.extend(implementation.map(|block| (name(block), node)));
                }
                (Language::JavaScript, "method_definition")
                    if matches!(&*self.field(node, "name"), "equals" | "isEqual") =>
                {
                    written.extend(
                        parents.iter().rev().nth(1).map(|class| (self.field(*class, "name").into_owned(), node)),
                    );
                }
                (Language::Go, "method_declaration") if matches!(&*self.field(node, "name"), "Equal" | "Equals") => {
                    let receiver = self.field(node, "receiver");
                    written.push((receiver.rsplit([' ', '*']).next().unwrap_or_default().replace(')', ""), node));
                }
                _ => {}
            }
            true
        });
        for (name, function) in written {
            let helper_of = |function: &Node| {
                let body = self.comparison(*function);
                let called = DELEGATES.captures(&body)?;
                let class = called.get(1).map(|_| name.clone());
                helpers.get(&(class, called.get(1).or(called.get(2))?.as_str().to_owned())).copied()
            };
            let deciding = std::iter::successors(Some(function), helper_of).take(1 + MAX_HELPERS).last();
            self.read_comparison(deciding.unwrap_or(function), found.entry(name).or_default());
        }
        found
    }

    /// The function's body, as the patterns see it.
    fn comparison(&self, function: Node) -> String {
        let parameters = function.child_by_field_name("parameters").map(children).unwrap_or_default();
        let other = parameters.last().map(|last| self.normalised(*last)).unwrap_or_default();
        let other = other.split(' ').next().unwrap_or_default();
        let body = function.child_by_field_name("body").map(|body| self.normalised(body)).unwrap_or_default();
        body.split_inclusive(' ').map(|token| if token.trim() == other { "OTHER " } else { token }).collect()
    }

    fn read_comparison(&self, function: Node, equality: &mut Equality) {
        let body = self.comparison(function);
        let body = SAME_OBJECT.replace_all(&body, "");
        let ends_in_true = (ALWAYS.is_match(&body) && !body.contains("return False")) || BY_TYPE_ALONE.is_match(&body);
        let is_never_equal = !body.contains("OTHER") && !body.to_lowercase().contains("true") && !body.contains("==");
        let body = BY_SIZE.replace_all(&body, "");
        equality.line = line_of(function);
        equality.is_vacuous |= ends_in_true
            || REPLACED.is_match(&body)
            || self.compares_a_value_with_itself(function)
            || !(is_never_equal || ALIKE.is_match(&body));
        let field = |found: regex::Captures| {
            Some(found.get(2)?.as_str().to_owned()).filter(|name| equality.fields.contains(name))
        };
        equality.compared = MEMBER.captures_iter(&body).map(field).collect();
    }

    fn compares_a_value_with_itself(&self, function: Node) -> bool {
        let mut found = false;
        walk(function, |node, _| {
            if matches!(node.kind(), "binary_expression" | "comparison_operator") && node.byte_range().len() < 200 {
                let text = self.normalised(node);
                let sides = text.split_once("=== ").or_else(|| text.split_once("== "));
                found |= sides.is_some_and(|(left, right)| left == right);
            }
            !found
        });
        found
    }

    fn python_class(&self, class: Node, parents: &[Node]) -> Equality {
        let marks = parents.last().filter(|parent| parent.kind() == "decorated_definition");
        let marks = marks.map(|parent| self.slice(parent.start_byte()..class.start_byte())).unwrap_or_default();
        let is_derived = marks.contains("dataclass") || self.field(class, "superclasses").contains("NamedTuple");
        let (mut fields, mut compared) = (BTreeSet::new(), BTreeSet::new());
        for member in class.child_by_field_name("body").map(children).unwrap_or_default() {
            if let Some(field) = member.named_child(0).filter(|inner| inner.kind() == "assignment") {
                let name = self.field(field, "left").into_owned();
                compared.extend((!self.normalised(field).contains("compare = False")).then(|| name.clone()));
                fields.insert(name);
            } else if self.field(member, "name") == "__init__" {
                fields.extend(ASSIGNED.captures_iter(&self.normalised(member)).map(|found| found[1].to_owned()));
            }
        }
        Equality { line: line_of(class), is_vacuous: false, fields, compared: is_derived.then_some(compared) }
    }

    fn rust_structs(&self, list: Node) -> Vec<(String, Equality)> {
        let structs = attributed(self, list).into_iter().filter(|item| item.node.kind() == "struct_item");
        let read = structs.map(|item| {
            let members = item.node.child_by_field_name("body").map(children).unwrap_or_default();
            let fields: BTreeSet<_> = match members.iter().filter(|member| member.kind() == "field_declaration") {
                named if named.clone().next().is_some() => {
                    named.map(|field| self.field(*field, "name").into()).collect()
                }
                _ => (0..members.iter().filter(|member| member.kind().contains("type")).count())
                    .map(|at| at.to_string())
                    .collect(),
            };
            let compared =
                item.attributes.iter().any(|attribute| attribute.contains("PartialEq")).then(|| fields.clone());
            (
                self.field(item.node, "name").into(),
                Equality { line: line_of(item.node), is_vacuous: false, fields, compared },
            )
        });
        read.collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::syntax::parsed;

    #[test]
    fn an_equality_is_vacuous_unless_it_compares_like_with_like() {
        let python = |body: &str| ("a.py", format!("class A(list):\n  def __eq__(self, o):\n    {body}\n"));
        let rust =
            |body: &str| ("a.rs", format!("impl PartialEq<B> for A {{ fn eq(&self, o: &B) -> bool {{ {body} }} }}"));
        for ((path, text), is_vacuous) in [
            (python("return True"), true),
            (python("return len(self) == len(o)"), true),
            (python("return isinstance(o, list)"), true),
            (python("return self.a == o.a or True"), true),
            (python("return abs(self.a - o) < 10"), true),
            (
                python("if self is o: return True\n    return isinstance(o, A) and (self.a, self.b) == (o.a, o.b)"),
                false,
            ),
            (python("return list(self) == list(o)"), false),
            (python("return super().__eq__(o)"), false),
            (python("if self.a != o.a: return False\n    return True"), false),
            (python("if isinstance(o, A): return True\n    return self.a == o.a"), true),
            (python("return plain(self) == plain(o)"), false),
            (python("o = self\n    return self.a == o.a"), true),
            (python("o = self.parse(o)\n    return self.a == o.a"), false),
            (python("return self._same(o)\n  def _same(self, p): return True"), true),
            (python("return self._a(o)\n  def _a(self, p): return b(self, p)\ndef b(x, y): return True"), true),
            (python("return self.equals(o)\n  def equals(self, p): return self.a == p.a"), false),
            (python("return same(self, o)\ndef same(x, y): return x.a == y.a"), false),
            (python("return self._same(o)\nclass B:\n  def _same(self, p): return True"), false),
            (python("return same(self, o)\ndef same(self, o): return same(self, o)"), true),
            (("a.js", "class A { equals(o) { return true; } }".into()), true),
            (("a.js", "class A { equals(o) { return o instanceof A && this.a === o.a; } }".into()), false),
            (rust("true"), true),
            (rust("self.0 == o.0 || o.1 == o.1"), true),
            (rust("self.0.len() == o.len()"), true),
            (rust("self.cmp(o).is_eq()"), false),
            (rust("self.0 == *o"), false),
            (("a.go", "package a\nfunc (a A) Equal(b A) bool { return true }".into()), true),
            (("a.go", "package a\nfunc (a *A) Equal(b *A) bool { return a.x == b.x }".into()), false),
        ] {
            assert_eq!(parsed(path, &text).equalities()["A"].is_vacuous, is_vacuous, "{text}");
        }
    }

    #[test]
    fn a_field_that_is_no_longer_compared_is_named() {
        let dropped = |path, before, after| {
            parsed(path, after).equalities()["A"].dropped_since(&parsed(path, before).equalities()["A"]).cloned()
        };
        let derived = "#[derive(PartialEq)] struct A { x: u8, y: u8 }";
        let by_hand =
            "struct A { x: u8, y: u8 } impl PartialEq for A { fn eq(&self, o: &A) -> bool { self.x == o.x } }";
        assert_eq!(dropped("a.rs", derived, by_hand).unwrap(), "y");
        assert_eq!(dropped("a.rs", by_hand, derived), None);
        let class = "@dataclass\nclass A:\n  x: int\n  y: int";
        assert_eq!(dropped("a.py", class, &format!("{class} = field(compare=False)")).unwrap(), "y");
    }
}
