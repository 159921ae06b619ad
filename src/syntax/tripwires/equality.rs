//! How a file's types compare for equality. Writing an equality is ordinary; one that cannot tell values apart is not.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;
use tree_sitter::Node;

use crate::{
    syntax::{Inline, Language, Source, children, inline::attributed, line_of, walk},
    text::pattern,
};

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
static HELPER_CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\. (_\w+) OTHER "));
static MEMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"OTHER (\. (\w+) )?"));
static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| pattern(r"self \. (\w+) (: [^=]+)?= "));

impl Source {
    /// By the name of the type.
    pub fn equalities(&self) -> BTreeMap<String, Equality> {
        let (inline, mut found) = (Inline::of(self, false), BTreeMap::<String, Equality>::new());
        let (mut written, mut helpers) = (Vec::new(), Vec::new());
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
                // Nested ones are left out, so that no text is read twice.
                (Language::Python, "function_definition") if parents.iter().all(|own| own.kind() != node.kind()) => {
                    helpers.push(node)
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
        let other = parameters.last().map(|last| self.normalised(*last)).unwrap_or_default();
        other.split(' ').next().unwrap_or_default().into()
    }

    /// The function's body as the patterns see it, without the short cut for one and the same object.
    fn comparison(&self, function: Node) -> String {
        let other = self.other(function);
        let body = function.child_by_field_name("body").map(|body| self.normalised(body)).unwrap_or_default();
        let body: String =
            body.split_inclusive(' ').map(|token| if token.trim() == other { "OTHER " } else { token }).collect();
        SAME_OBJECT.replace_all(&body, "").into()
    }

    fn read_comparison(&self, function: Node, is_always_true: impl Fn(&str) -> bool, equality: &mut Equality) {
        let body = self.comparison(function);
        let ends_in_true = ends_in_true(&body);
        let is_never_equal = !body.contains("OTHER") && !body.to_lowercase().contains("true") && !body.contains("==");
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

fn ends_in_true(body: &str) -> bool {
    (ALWAYS.is_match(body) && !body.contains("return False")) || BY_TYPE_ALONE.is_match(body)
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
            (python("o = self if o is None else o\n    return self.a == o.a"), false),
            (python("return isinstance(o, A) and self._same(o)\n  def _same(self, p): return True"), true),
            (python("return self._same(o)\nclass Parent:\n  def _same(self, p): return True"), true),
            (python("return self._near(o)\n  def _near(self, p, by=1): return abs(self.a - p.a) < by"), false),
            (python("return self._fits(o) and self.a == o.a\n  def _fits(self, p): return True"), false),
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
