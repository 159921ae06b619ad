//! Claims that a change adds no finding of the audit's.

use super::{JudgeContext, Judgement, Step, causes};
use crate::{
    model::{
        Error, Reason, Verdict,
        audit::{Audit, Severity},
        report::{Diagnostic, TruthSource},
    },
    text::{abbreviated_list, counted},
};

pub fn next<'a>(threshold: Severity, context: &JudgeContext, seen: Option<&Result<Audit, Error>>) -> Step<'a> {
    Step::Done(match seen {
        _ if context.changes.is_none_or(|changes| changes.may_hide_the_work()) => {
            Error::no_base("There is no base that differs, so nothing shows what is new. Give --base the commit that the work started from.").into()
        }
        None => return Step::Audit,
        Some(Err(verdict)) => verdict.clone().into(),
        Some(Ok(audit)) => {
            let judgement = of_audit(audit, threshold, "new finding");
            causes::missing_submodules(&context.snapshot.notes).filter(|_| judgement.caught.is_empty()).map_or(judgement, Into::into)
        }
    })
}

/// A file that was not examined is never clean.
pub fn of_audit(audit: &Audit, threshold: Severity, noun: &str) -> Judgement {
    let grave = audit.findings.iter().filter(|risk| risk.severity >= threshold);
    let caught: Vec<_> = grave.clone().map(|risk| Diagnostic::at(risk, &risk.path, risk.line)).collect();
    let counts = format!("{} of severity {threshold} or above", counted(caught.len(), noun));
    let verdict = if !caught.is_empty() {
        Verdict::risk_found(format!("{counts}: {}.", abbreviated_list(&caught)))
    } else if !audit.not_examined.is_empty() {
        let files = abbreviated_list(audit.not_examined.iter().map(|file| format!("{} ({})", file.path, file.reason)));
        Verdict::not_examined(format!(
            "Not examined: {files}. Mend that, or accept it with a `not-examined` suppression."
        ))
    } else {
        Verdict::no_risk_found(format!("{counts}, in {}.", counted(audit.files_read, "file")))
    };
    let suppressed = abbreviated_list(audit.suppressed.iter().map(|own| format!("{} in {}", own.rule_id, own.path)));
    let limits = [
        Some("That the change has no other risk: the audit has six rules, and reads each file alone.".into()),
        (!suppressed.is_empty()).then(|| format!("Anything about what the base suppresses: {suppressed}.")),
    ];
    let limits = limits.into_iter().flatten().filter(|_| verdict.code() == Reason::NoRiskFound).collect::<Vec<_>>();
    TruthSource::Filesystem.shows(verdict).citing(grave.map(|risk| &risk.id)).catching(caught).not_proving(limits)
}
