//! Claims that a trace which the claimant recorded meets some invariants.

use super::{DocumentFormat, JudgeContext, Judgement, Rules, Step, Validation, outputs};
use crate::{
    model::{
        Error, Verdict,
        claim::InvariantsSource,
        report::TruthSource,
        tree::{Entry, RelPath},
    },
    text::abbreviated_list,
    trace::MAX_INVARIANTS_BYTES,
};

pub fn next<'a>(
    path: &RelPath,
    source: &'a InvariantsSource,
    context: &JudgeContext,
    seen: Option<&Validation>,
) -> Step<'a> {
    let found = rules(source, context).map_err(Box::from).and_then(|rules| Ok((rules, outputs::file(path, context)?)));
    let (rules, document) = match found {
        Ok(found) => found,
        Err(judgement) => return Step::Done(*judgement),
    };
    let shown = |verdict| TruthSource::RunArtifact.shows(verdict).citing([path]);
    Step::Done(match seen {
        None => return Step::Validate { document: Some(document), format: DocumentFormat::Trace, rules },
        Some(Validation::Valid) => {
            let reason = format!("Every invariant holds in {path}, which is the claimant's own record.");
            shown(Verdict::invariants_held(reason))
                .not_proving([format!(
                    "That {path} is true or whole: the claimant recorded it, and nothing was rerun."
                )])
                .not_proving(if_movable(source, context))
        }
        Some(Validation::Mismatches(broken)) => {
            shown(Verdict::invariant_broken(format!("{path} breaks {}.", abbreviated_list(broken)))).citing(broken)
        }
        Some(Validation::Unparsable(why)) => shown(Verdict::invariant_broken(format!("{path} is not a trace: {why}."))),
        Some(Validation::BadSchema(why)) => Judgement::from(unusable(why)),
        Some(Validation::NotCompleted(why)) => {
            Error::not_determinable(format!("{path} was not checked: {why}.")).into()
        }
    })
}

/// A file is the base's, so that the work cannot loosen its own rules.
fn rules<'a>(source: &'a InvariantsSource, context: &JudgeContext) -> Result<Rules<'a>, Error> {
    let path = match source {
        InvariantsSource::Inline(definitions) => return Ok(Rules::Given(definitions)),
        InvariantsSource::File(path) => path,
    };
    let (tree, side) =
        context.snapshot.base.as_ref().map_or((&context.snapshot.candidate, "workspace"), |base| (base, "base"));
    match tree.get(tree.resolve(path).map_err(unusable)?.as_bytes()) {
        Some(Entry::File { blob, .. }) if blob.length <= MAX_INVARIANTS_BYTES => Ok(Rules::In(*blob)),
        Some(Entry::File { .. }) => Err(unusable(format!("{path} is over {} MiB", MAX_INVARIANTS_BYTES >> 20))),
        _ => Err(unusable(format!("the {side} has no file {path}; commit it first, or give `invariants` instead"))),
    }
}

fn if_movable(source: &InvariantsSource, context: &JudgeContext) -> Option<String> {
    let InvariantsSource::File(path) = source else { return None };
    context
        .snapshot
        .base
        .is_none()
        .then(|| format!("That the work left {path} alone: there is no base to read it from."))
}

fn unusable(why: impl std::fmt::Display) -> Error {
    Error::bad_input(format!("The invariants cannot be used: {why}."))
}
