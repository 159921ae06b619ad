//! What has to be known of a language in order to read its files.

use std::borrow::Cow;

use tree_sitter::Node;

use super::{Equalities, Inline, Lowering, Shape, Source, Term, TripwireRule};
use crate::model::analysis::{Definition, Tripped};

/// The words with which a deliberate break is written.
pub struct Spelling {
    /// Goes before a condition in brackets.
    pub not: &'static str,
    /// True, and then false.
    pub booleans: [&'static str; 2],
    /// Takes the place of `%`.
    pub division: &'static str,
    /// A statement that does nothing.
    pub empty_statement: &'static str,
    /// A value that any function may return.
    pub null: Option<&'static str>,
}

impl Spelling {
    pub const LIKE_C: Self =
        Self { not: "!", booleans: ["true", "false"], division: "/", empty_statement: ";", null: None };
}

/// One grammar, and what its nodes mean.
pub trait Language: Sync {
    /// Dialects that differ only in their grammar share a name.
    fn name(&self) -> &'static str;

    /// Of its files, without the dot.
    fn endings(&self) -> &'static [&'static str];

    fn grammar(&self) -> tree_sitter::Language;

    /// The tests that the file defines.
    fn definitions(&self, source: &Source) -> Vec<Definition>;

    /// The terms that its plain kinds of node become.
    fn shapes(&self) -> &'static [Shape];

    /// The term of a node that takes more than a shape, such as a test or an assertion.
    fn lower(&self, code: &Lowering, node: Node) -> Option<Term>;

    /// Matches a condition on how the code is built. Its first group is the name of the tag or the feature.
    fn build_switch(&self) -> Option<&'static regex::Regex> {
        None
    }

    /// The tripwires that one node can show.
    fn tripwire_rules(&self) -> &'static [TripwireRule];

    /// Tripwires that take more than one node to see.
    fn other_tripwires(&self, _source: &Source) -> Vec<Tripped> {
        Vec::new()
    }

    /// Takes note of the node, if it defines a type or how one compares for equality.
    fn see_equality<'a>(&self, source: &'a Source, node: Node<'a>, parents: &[Node<'a>], found: &mut Equalities<'a>);

    /// Finds the tests that live inside a source file. `is_collected` says that the runner is pointed at this very file.
    fn read_inline_tests(&self, _inline: &mut Inline, _is_collected: bool) {}

    fn spelling(&self) -> Spelling {
        Spelling::LIKE_C
    }

    /// Whether an error shows as a failure to build, before any test runs.
    fn is_compiled(&self) -> bool {
        false
    }

    /// Whether a node of this kind is gone by the time that the code runs, as a type is.
    fn is_erased(&self, _kind: &str) -> bool {
        false
    }

    /// The code without what is erased, so that one pattern matches it with types and without.
    fn without_types<'a>(&self, code: Cow<'a, str>) -> Cow<'a, str> {
        code
    }

    fn lone_cr_ends_a_line(&self) -> bool {
        false
    }

    /// Whether the grammar would take time on this text that the parser's own budget does not count.
    fn is_too_slow_to_parse(&self, _text: &[u8]) -> bool {
        false
    }
}
