//! The value of a term: what it says once every known name in it is filled in.

use super::{
    UNAWAITED,
    interpreter::{Exit, Interpreter},
};
use crate::syntax::{Kind, Term};

/// Larger values are condensed, so that no value grows faster than the steps that make it.
const MAX_SIZE: usize = 1500;
const MAX_TABLE_SIZE: usize = 50_000;
const MAX_DEPTH: usize = 200;

/// Marks a term that is a value already.
pub const EVALUATED: &str = "evaluated";

impl Interpreter<'_> {
    pub fn value(&mut self, term: &Term) -> Term {
        self.library.spend(1);
        if self.depth > MAX_DEPTH {
            return term.condensed();
        }
        self.depth += 1;
        let value = self.evaluate(term);
        self.depth -= 1;
        let is_a_table = matches!(value.kind, Kind::List | Kind::Record | Kind::Function);
        let is_too_large = value.size > if is_a_table { MAX_TABLE_SIZE } else { MAX_SIZE } && rows(&value).is_none();
        if is_too_large || value.size > 4 * MAX_TABLE_SIZE || value.depth > MAX_DEPTH {
            value.condensed()
        } else {
            value
        }
    }

    fn evaluate(&mut self, term: &Term) -> Term {
        match term.kind {
            Kind::Name => return self.look_up(term).unwrap_or_else(|| term.clone()),
            Kind::Member => return self.member(term),
            Kind::Call => return self.call(term),
            Kind::If => return self.branch(term),
            Kind::Await => return self.value(&term.part(0)),
            Kind::Block => return self.block(&term.parts).unwrap_or_else(|| term.clone()),
            Kind::Declare | Kind::Assign => return self.assign(term),
            Kind::Other if term.text == EVALUATED => return term.part(0),
            Kind::Other if term.text == UNAWAITED => drop(self.under(term.with_parts(Vec::new()), &term.part(0))),
            Kind::Number | Kind::Text | Kind::Constant | Kind::Label | Kind::Function | Kind::Fixture => {
                return term.clone();
            }
            Kind::Import | Kind::Shared | Kind::Nothing => {}
            Kind::For => self.repeat(term),
            Kind::Try => self.attempt(term),
            Kind::Test => self.test(term),
            Kind::Suite => self.group(term),
            Kind::SetUp => self.add_set_up(term),
            Kind::Class => self.class(term),
            Kind::Match => return self.choose(term),
            Kind::Assert => self.assertion(term),
            Kind::Fail => self.assert(Term::of_truth(false, &term.place), &term.place),
            Kind::Jump => self.exit = Some(if term.text.starts_with("break") { Exit::Break } else { Exit::Continue }),
            Kind::Return => {
                let value = self.value(&term.part(0));
                self.returned.push(value);
                self.exit = Some(Exit::Return);
            }
            _ => return simplified(term, term.parts.iter().map(|part| self.value(part)).collect()),
        }
        term.beside(Kind::Nothing, "", Vec::new())
    }

    fn assertion(&mut self, term: &Term) {
        let claim = term.part(0);
        let value = if claim.kind == Kind::Operation && matches!(claim.text.as_str(), "raises" | "rejects" | "warns") {
            let (effects, action) = (self.effects.len(), self.value(&claim.part(0)));
            let action = if action.kind == Kind::Function { self.invoke(&action, &[], &term.place) } else { action };
            self.effects.truncate(effects.max(self.effects.len().saturating_sub(1)));
            claim.with_parts([action].into_iter().chain(claim.rest().iter().map(|part| self.value(part))).collect())
        } else {
            self.value(&claim)
        };
        self.assert(value, &term.place);
    }

    fn choose(&mut self, term: &Term) -> Term {
        let mut parts = vec![self.value(&term.part(0))];
        for arm in term.rest() {
            if arm.kind == Kind::Arm {
                let pattern = self.value(&arm.part(0));
                let condition = arm.beside(Kind::Other, "matches", vec![parts[0].clone(), pattern.clone()]);
                parts.push(arm.with_parts(vec![pattern, self.under(condition, &arm.part(1)).0]));
            } else {
                parts.push(self.value(arm));
            }
        }
        term.with_parts(parts)
    }

    /// Its instances stand for those of its methods that can change what passes.
    fn class(&mut self, class: &Term) {
        let body = class.part(1);
        let decides = |member: &&Term| member.has(Kind::Assert) || member.text.to_lowercase().contains("eq");
        let deciding =
            body.parts.iter().filter(|member| member.kind == Kind::Function).filter(decides).map(Term::condensed);
        let name = class.beside(Kind::Name, &class.text, Vec::new());
        self.declare(&name, name.with_parts(deciding.collect()));
        self.scopes.last_mut().map(|scope| scope.insert(class.with_parts(Vec::new()), class.clone()));
        if class.has(Kind::Test) {
            self.group(class);
        }
    }

    pub fn look_up(&self, name: &Term) -> Option<Term> {
        let own = usize::from(name.place.file != self.file.place.file);
        let local = self.scopes[own..].iter().rev().find_map(|scope| scope.get(name));
        let is_a_name = matches!(name.kind, Kind::Name | Kind::Class);
        let shared = || self.library.find(name, self.library.imported.contains(&name.text)).filter(|_| is_a_name);
        local.or_else(shared).cloned()
    }

    /// A module's member is known by its own name, however it was imported.
    fn member(&mut self, term: &Term) -> Term {
        let object = self.value(&term.part(0));
        let member = term.with_parts(vec![object.clone()]);
        let is_a_module = match object.kind {
            Kind::Name => self.library.imported.contains(&object.text) && !object.text.starts_with(char::is_uppercase),
            _ => {
                object.kind == Kind::Other
                    && object.parts.is_empty()
                    && !object.text.starts_with("caught")
                    && term.part(0).kind == Kind::Other
            }
        };
        if let Some(assigned) = self.scopes.iter().rev().find_map(|scope| scope.get(&member)) {
            assigned.clone()
        } else if is_a_module {
            let name = term.beside(Kind::Name, &term.text, Vec::new());
            self.library.find(&name, true).filter(|found| found.place.file != term.place.file).cloned().unwrap_or(name)
        } else {
            field(&object, &term.text).unwrap_or(member)
        }
    }

    fn assign(&mut self, term: &Term) -> Term {
        let (target, value) = (term.part(0), self.value(&term.part(1)));
        // The innermost test's own scope, which has what its set-up assigns.
        let marker = term.beside(Kind::Test, "", Vec::new());
        let of_the_test = self.scopes.iter().rposition(|scope| scope.contains_key(&marker));
        match target.kind {
            Kind::Member | Kind::Index => {
                let object = self.value(&target.part(0));
                if target.kind == Kind::Index {
                    let index = self.value(&target.part(1));
                    self.effects.push(term.beside(
                        Kind::Call,
                        "",
                        vec![term.beside(Kind::Member, "set", vec![object]), index, value.clone()],
                    ));
                    return value;
                } else if !matches!(object.name(), "self" | "cls" | "this") {
                    self.mocks.push(target.text.clone());
                    let setter = target.with_parts(vec![object.clone()]);
                    self.effects.push(term.beside(Kind::Call, "", vec![setter, value.clone()]));
                }
                let object =
                    if object.name() == "cls" { object.beside(Kind::Name, "self", Vec::new()) } else { object };
                let scope = of_the_test.unwrap_or(self.scopes.len() - 1);
                self.scopes[scope].insert(target.with_parts(vec![object]), value.clone());
            }
            Kind::Name if term.kind == Kind::Assign => {
                let declared = self.scopes.iter().rposition(|scope| scope.contains_key(&target));
                if declared.is_none() {
                    self.mocks.push(target.text.clone());
                }
                self.scopes[declared.max(of_the_test).unwrap_or(0)].insert(target, value.clone());
            }
            _ => self.declare(&target, value.clone()),
        }
        value
    }

    /// Binds each name of a pattern, in the innermost scope.
    pub fn declare(&mut self, pattern: &Term, value: Term) {
        match pattern.kind {
            Kind::Name => drop(self.scopes.last_mut().map(|scope| scope.insert(pattern.clone(), value))),
            Kind::List => {
                for (index, part) in pattern.parts.iter().enumerate() {
                    let position = Term::of_number(index as f64, &pattern.place);
                    self.declare(
                        part,
                        simplified(&pattern.beside(Kind::Index, "", Vec::new()), vec![value.clone(), position]),
                    );
                }
            }
            Kind::Record => {
                for pair in &pattern.parts {
                    let name = &pair.part(0).text;
                    let member = || pattern.beside(Kind::Member, name, vec![value.clone()]);
                    self.declare(&pair.part(1), field(&value, name).unwrap_or_else(member));
                }
            }
            Kind::Pair => self.declare(&pattern.part(0), value),
            _ => {}
        }
    }
}

/// A field that a table's row leaves out is null.
fn field(record: &Term, name: &str) -> Option<Term> {
    if record.kind == Kind::List {
        return record.parts.get(name.parse::<usize>().ok()?).cloned();
    }
    let is_a_row = record.kind == Kind::Record && record.parts.iter().all(|pair| pair.part(0).kind == Kind::Label);
    let found = record.parts.iter().find(|pair| record.kind == Kind::Record && pair.part(0).text == name);
    found.map(|pair| pair.part(1)).or_else(|| is_a_row.then(|| record.beside(Kind::Constant, "null", Vec::new())))
}

/// The term with these values as its parts, worked out as far as it can be.
pub fn simplified(term: &Term, mut parts: Vec<Term>) -> Term {
    match (term.kind, &parts[..]) {
        (Kind::Operation, _) => return Term::operation(&term.text, parts, &term.place),
        (Kind::Index, [list, index]) if list.kind == Kind::List && index.kind == Kind::Number => {
            if let Some(element) = field(list, &index.text) {
                return element;
            }
        }
        (Kind::Index, [record, key]) if record.kind == Kind::Record && key.is_fixed() => {
            if let Some(pair) = record.parts.iter().find(|pair| pair.part(0).text == key.text) {
                return pair.part(1);
            }
        }
        (Kind::Other, _)
            if term.text == "format"
                && parts
                    .iter()
                    .all(|part| matches!(part.kind, Kind::Text | Kind::Number) && part.text.len() < 1000) =>
        {
            return term.beside(
                Kind::Text,
                parts.iter().map(|part| part.text.as_str()).collect::<String>(),
                Vec::new(),
            );
        }
        (Kind::Record, _) => parts.sort_by_key(|pair| pair.part(0)),
        _ => {}
    }
    term.with_parts(parts)
}

/// What a loop goes through, if that is written out.
pub fn rows(range: &Term) -> Option<Vec<Term>> {
    let pair = |key: Term, value: Term| value.beside(Kind::List, "", vec![key, value.clone()]);
    let inner = range.rest().first().or(range.receiver());
    match (range.kind, range.name(), inner) {
        (Kind::List, ..) => Some(range.parts.iter().filter(|row| !may_fail(row)).map(without_marks).collect()),
        (Kind::Record, ..) => Some(range.parts.iter().map(|pair| pair.part(0)).collect()),
        (Kind::Call, "entries" | "items" | "iter", Some(record)) if record.kind == Kind::Record => {
            let key =
                |key: Term| if key.kind == Kind::Label { key.beside(Kind::Text, &key.text, Vec::new()) } else { key };
            Some(record.parts.iter().map(|each| pair(key(each.part(0)), each.part(1))).collect())
        }
        (Kind::Call, "entries" | "enumerate", Some(inner)) => {
            let numbered = |(index, row): (u32, Term)| pair(Term::of_number(index.into(), &row.place), row);
            Some((0..).zip(rows(inner)?).map(numbered).collect())
        }
        (Kind::Call, "iter" | "into_iter" | "sorted" | "list" | "reversed", Some(inner)) => rows(inner),
        (Kind::Call, "zip", _) => {
            let columns: Vec<_> = range
                .receiver()
                .into_iter()
                .chain(range.rest())
                .filter(|each| each.kind != Kind::Pair)
                .map(rows)
                .collect::<Option<_>>()?;
            let row = |index: usize| {
                range.beside(Kind::List, "", columns.iter().map(|column| column[index].clone()).collect())
            };
            Some((0..columns.iter().map(Vec::len).min()?).map(row).collect())
        }
        _ => None,
    }
}

fn may_fail(row: &Term) -> bool {
    row.name() == "param" && row.all().any(|term| term.name() == "xfail")
}

/// `param(1, 2, id="a")` is the row `(1, 2)`.
fn without_marks(row: &Term) -> Term {
    if row.kind != Kind::Call || row.name() != "param" {
        return row.clone();
    }
    let mut values: Vec<_> = row.rest().iter().filter(|value| value.kind != Kind::Pair).cloned().collect();
    if values.len() == 1 { values.remove(0) } else { row.beside(Kind::List, "", values) }
}
