//! Operators in one spelling, so that two ways to write a condition give the same term.

use super::{Kind, Place, Term};

/// Longer texts are not joined, so that doubling one many times costs nothing.
const MAX_JOINED_BYTES: usize = 4096;

impl Term {
    /// Only `==`, `<`, `<=`, `in`, `and`, `or` and `not` are left of the conditions. What is constant is worked out.
    pub fn operation(operator: &str, parts: Vec<Self>, place: &Place) -> Self {
        let again = |operator, parts| Self::operation(operator, parts, place);
        let plain = |operator: &str, parts| Self::new(Kind::Operation, operator, parts, place);
        match (operator, &parts[..]) {
            ("not" | "!", [operand]) => operand.negated(),
            ("&" | "*" | "+", [operand]) => operand.clone(),
            ("-", [operand]) if operand.kind == Kind::Number => {
                Self::of_number(-operand.number().unwrap_or(0.0), place)
            }
            ("!=" | "!==" | "is not", [_, _]) => again("==", parts).negated(),
            ("not in", [_, _]) => again("in", parts).negated(),
            (">", [left, right]) => again("<", vec![right.clone(), left.clone()]),
            (">=", [left, right]) => again("<=", vec![right.clone(), left.clone()]),
            ("==" | "===" | "is", [left, right]) => equality(left, right, place),
            ("and" | "&&", [left, right]) => match (left.truth(), right.truth()) {
                (Some(true), _) | (_, Some(false)) => right.clone(),
                (Some(false), _) | (_, Some(true)) => left.clone(),
                (None, None) => plain("and", parts),
            },
            ("or" | "||", [left, right]) => match (left.truth(), right.truth()) {
                (Some(true), _) => left.clone(),
                (Some(false), _) => right.clone(),
                (None, _) => plain("or", parts),
            },
            ("+", [left, right])
                if (left.kind, right.kind) == (Kind::Text, Kind::Text)
                    && left.text.len() + right.text.len() <= MAX_JOINED_BYTES =>
            {
                Self::new(Kind::Text, format!("{}{}", left.text, right.text), Vec::new(), place)
            }
            ("+", [left, right]) if (left.kind, right.kind) == (Kind::List, Kind::List) => {
                Self::new(Kind::List, "", [&left.parts[..], &right.parts].concat(), place)
            }
            (_, [left, right]) => match (operator, left.number().zip(right.number())) {
                ("+", Some((left, right))) => Self::of_number(left + right, place),
                ("-", Some((left, right))) => Self::of_number(left - right, place),
                ("*", Some((left, right))) => Self::of_number(left * right, place),
                ("<", Some((left, right))) => Self::of_truth(left < right, place),
                ("<=", Some((left, right))) => Self::of_truth(left <= right, place),
                _ => plain(operator, parts),
            },
            _ => plain(operator, parts),
        }
    }

    pub fn negated(&self) -> Self {
        let swapped = |operator| self.beside(Kind::Operation, operator, vec![self.part(1), self.part(0)]);
        match (self.truth(), self.kind, self.text.as_str()) {
            (Some(truth), ..) => Self::of_truth(!truth, &self.place),
            (_, Kind::Operation, "not") => self.part(0),
            (_, Kind::Operation, "<") => swapped("<="),
            (_, Kind::Operation, "<=") => swapped("<"),
            (_, Kind::Operation, operator @ ("and" | "or")) => {
                let parts = self.parts.iter().map(Self::negated).collect();
                self.beside(Kind::Operation, if operator == "and" { "or" } else { "and" }, parts)
            }
            _ => self.beside(Kind::Operation, "not", vec![self.clone()]),
        }
    }

    /// What it comes to as a condition, if that is known without running it.
    pub fn truth(&self) -> Option<bool> {
        match self.kind {
            Kind::Constant => Some(self.text == "true"),
            Kind::Number => Some(self.text != "0"),
            Kind::Text => Some(!self.text.is_empty()),
            _ => None,
        }
    }

    pub fn of_truth(truth: bool, place: &Place) -> Self {
        Self::new(Kind::Constant, truth.to_string(), Vec::new(), place)
    }

    pub fn of_number(number: f64, place: &Place) -> Self {
        Self::new(Kind::Number, number.to_string(), Vec::new(), place)
    }
}

/// The side that is written out comes second.
fn equality(left: &Term, right: &Term, place: &Place) -> Term {
    let is_plain = |term: &Term| matches!(term.kind, Kind::Number | Kind::Text | Kind::Constant);
    let mut sides = vec![left.clone(), right.clone()];
    sides.sort_by_key(|side| (side.is_fixed(), !side.has(Kind::Call), side.clone()));
    match (&sides[0], &sides[1]) {
        // A field that a table's row leaves out is null here, and equals whatever is empty.
        (one, other) if is_plain(one) && is_plain(other) => {
            Term::of_truth(one == other || (one.truth(), other.truth()) == (Some(false), Some(false)), place)
        }
        (condition, truth)
            if condition.kind == Kind::Operation && is_a_condition(condition) && truth.kind == Kind::Constant =>
        {
            if truth.text == "true" {
                condition.clone()
            } else {
                condition.negated()
            }
        }
        _ => Term::new(Kind::Operation, "==", sides, place),
    }
}

fn is_a_condition(operation: &Term) -> bool {
    matches!(operation.text.as_str(), "==" | "<" | "<=" | "in" | "not")
}
