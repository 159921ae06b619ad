//! Claims that a change adds no finding of the audit's.

use super::{Case, Caught, Judgement, Step, TruthSource, causes};
use crate::{
    audit::{Audit, Severity},
    claim::{Finding, Reason},
    text::{counted, some_of},
};

pub fn next<'a>(threshold: Severity, case: &Case, seen: Option<&Result<Audit, Finding>>) -> Step<'a> {
    Step::Done(match seen {
        _ if case.changes.is_none_or(|changes| changes.may_hide_the_work()) => {
            Reason::NoBase.because("There is no base that differs, so nothing shows what is new. Give --base the commit that the work started from.").into()
        }
        None => return Step::Audit,
        Some(Err(finding)) => finding.clone().into(),
        Some(Ok(audit)) => {
            let judgement = of_audit(audit, threshold, "new finding");
            causes::missing_submodules(&case.snapshot.notes).filter(|_| judgement.caught.is_empty()).map_or(judgement, Into::into)
        }
    })
}

/// A file that was not examined is never clean.
pub fn of_audit(audit: &Audit, threshold: Severity, noun: &str) -> Judgement {
    let grave = audit.findings.iter().filter(|risk| risk.severity >= threshold);
    let caught: Vec<_> = grave.clone().map(|risk| Caught::at(risk, &risk.path, risk.line)).collect();
    let counts = format!("{} of severity {threshold} or above", counted(caught.len(), noun));
    let finding = if !caught.is_empty() {
        Reason::RiskFound.because(format!("{counts}: {}.", some_of(&caught)))
    } else if !audit.not_examined.is_empty() {
        let files = some_of(audit.not_examined.iter().map(|file| format!("{} ({})", file.path, file.reason)));
        Reason::NotExamined
            .because(format!("Not examined: {files}. Mend that, or accept it with a `not-examined` suppression."))
    } else {
        Reason::NoRiskFound.because(format!("{counts}, in {}.", counted(audit.files_read, "file")))
    };
    let suppressed = some_of(audit.suppressed.iter().map(|own| format!("{} in {}", own.rule_id, own.path)));
    let limits = [
        Some("That the change has no other risk: the audit has six rules, and reads each file alone.".into()),
        (!suppressed.is_empty()).then(|| format!("Anything about what the base suppresses: {suppressed}.")),
    ];
    let limits = limits.into_iter().flatten().filter(|_| finding.code == Reason::NoRiskFound).collect::<Vec<_>>();
    TruthSource::Filesystem.shows(finding).citing(grave.map(|risk| &risk.id)).catching(caught).not_proving(limits)
}
