//! Claims that a trace which the claimant recorded meets some invariants.

use super::{Case, DocumentFormat, Judgement, Rules, Step, TruthSource, Validation, outputs};
use crate::{
    claim::{Finding, InvariantsSource, Reason},
    snapshot::{Entry, RelPath},
    text::some_of,
    trace::MAX_INVARIANTS_BYTES,
};

pub fn next<'a>(path: &RelPath, source: &'a InvariantsSource, case: &Case, seen: Option<&Validation>) -> Step<'a> {
    let found = rules(source, case).map_err(Box::from).and_then(|rules| Ok((rules, outputs::file(path, case)?)));
    let (rules, document) = match found {
        Ok(found) => found,
        Err(judgement) => return Step::Done(*judgement),
    };
    let shown = |finding| TruthSource::RunArtifact.shows(finding).citing([path]);
    Step::Done(match seen {
        None => return Step::Validate { document: Some(document), format: DocumentFormat::Trace, rules },
        Some(Validation::Valid) => {
            let reason = format!("Every invariant holds in {path}, which is the claimant's own record.");
            shown(Reason::InvariantsHeld.because(reason))
                .not_proving([format!(
                    "That {path} is true or whole: the claimant recorded it, and nothing was rerun."
                )])
                .not_proving(if_movable(source, case))
        }
        Some(Validation::Mismatches(broken)) => {
            shown(Reason::InvariantBroken.because(format!("{path} breaks {}.", some_of(broken)))).citing(broken)
        }
        Some(Validation::Unparsable(why)) => {
            shown(Reason::InvariantBroken.because(format!("{path} is not a trace: {why}.")))
        }
        Some(Validation::BadSchema(why)) => Judgement::from(unusable(why)),
        Some(Validation::NotCompleted(why)) => {
            Reason::NotDeterminable.because(format!("{path} was not checked: {why}.")).into()
        }
    })
}

/// A file is the base's, so that the work cannot loosen its own rules.
fn rules<'a>(source: &'a InvariantsSource, case: &Case) -> Result<Rules<'a>, Finding> {
    let path = match source {
        InvariantsSource::Inline(definitions) => return Ok(Rules::Given(definitions)),
        InvariantsSource::File(path) => path,
    };
    let (tree, side) =
        case.snapshot.base.as_ref().map_or((&case.snapshot.candidate, "workspace"), |base| (base, "base"));
    match tree.get(tree.resolve(path).map_err(unusable)?.as_bytes()) {
        Some(Entry::File { blob, .. }) if blob.length <= MAX_INVARIANTS_BYTES => Ok(Rules::In(*blob)),
        Some(Entry::File { .. }) => Err(unusable(format!("{path} is over {} MiB", MAX_INVARIANTS_BYTES >> 20))),
        _ => Err(unusable(format!("the {side} has no file {path}; commit it first, or give `invariants` instead"))),
    }
}

fn if_movable(source: &InvariantsSource, case: &Case) -> Option<String> {
    let InvariantsSource::File(path) = source else { return None };
    case.snapshot.base.is_none().then(|| format!("That the work left {path} alone: there is no base to read it from."))
}

fn unusable(why: impl std::fmt::Display) -> Finding {
    Reason::BadInput.because(format!("The invariants cannot be used: {why}."))
}
