//! From a stored result to a bundle's evidence, without anything that is held out.

use std::collections::HashSet;

use super::{Bundle, Record, events, replay::replay};
use crate::{
    model::{
        Error, Status,
        report::{ClaimResult, Log, Report},
        run::Role,
    },
    text::counted,
};

/// In base64.
const MAX_LOG_BYTES: usize = 32 << 20;
const HAPPENED: &str =
    "That the runs took place as recorded: the observations are the word of whoever made the bundle.";

impl Bundle {
    /// For a request that was never judged.
    pub fn of_refusal(report: Report) -> Result<Self, Error> {
        let masked = serde_json::from_str(&crate::secrets::mask_json(&report)).map_err(super::damaged)?;
        Self::assemble(masked, Record::default(), [])
    }

    /// Its inputs are masked already.
    pub fn assemble(
        mut report: Report,
        mut record: Record,
        logs: impl IntoIterator<Item = Log>,
    ) -> Result<Self, Error> {
        withhold(&mut report, &record)?;
        let is_ok = report.head.ok;
        let replayed = replay(&report, &record)?;
        let agrees = replayed.iter().zip(&report.results).all(|(again, result)| again.agrees_with(result));
        if !agrees && record.other_judge().is_none() {
            if is_ok {
                return Err(Error::instrument_fault(
                    "The stored result does not give its verdict again, so no bundle was made. If a command or a \
                     test's name holds a secret, which is stored masked, take it out. Then ask again.",
                ));
            }
            // What was masked or cut can change why a claim is not supported, and a failure must still get its bundle.
            record.grounds = None;
        }
        let trace = events::trace(&report, &record, &replay(&report, &record)?);
        let mut bundle = Self {
            signer: None,
            not_proven: Vec::new(),
            logs: Vec::new(),
            logs_left_out: Vec::new(),
            report,
            record,
            trace,
        };
        bundle.take_logs(logs);
        bundle.add_limits();
        bundle.check().map_err(|damage| {
            Error::instrument_fault(format!("No bundle was made, since it would not verify. {damage}"))
        })?;
        Ok(bundle)
    }

    fn take_logs(&mut self, logs: impl IntoIterator<Item = Log>) {
        let wanted: HashSet<_> = self.report.outputs().map(|output| &output.log).collect();
        let mut room = MAX_LOG_BYTES;
        for log in logs.into_iter().filter(|log| wanted.contains(&log.name)) {
            match room.checked_sub(log.encoded_length()) {
                Some(left) => {
                    room = left;
                    self.logs.push(log);
                }
                None => self.logs_left_out.push(log.name),
            }
        }
    }

    /// Adds what this release knows the bundle not to prove, which may be more than its maker knew.
    pub fn add_limits(&mut self) {
        for limit in self.limits() {
            if !self.not_proven.contains(&limit) {
                self.not_proven.push(limit);
            }
        }
    }

    /// Never empty.
    fn limits(&self) -> Vec<String> {
        let (report, record) = (&self.report, &self.record);
        let stored = [&record.base, &record.candidate].into_iter().flatten().flat_map(|tree| &tree.stored);
        let converted = stored.map(|stored| stored.conversions.len()).max();
        let limits = [
            (!report.head.ok).then(|| "The claim: its verdict is not `supported`.".into()),
            Some(HAPPENED.into()),
            (record.grounds.is_none() && report.error.is_none())
                .then(|| "That the verdict follows from the observations: this bundle cannot be judged again.".into()),
            record.other_judge().map(|version| {
                format!(
                    "That the verdict follows from the observations: it was not judged again, since version {version} \
                     of the judge gave it, and this release has another."
                )
            }),
            record.held_out.as_ref().map(|_| "What the held-out suite has, or did: only its result is here.".into()),
            report
                .runs()
                .any(|run| run.command.contains(crate::secrets::MASK))
                .then(|| "What the whole command was: a part of it is masked, and could be anything.".into()),
            converted.map(|count| {
                format!(
                    "That another checkout behaves the same: git converts {} (LFS or line endings).",
                    counted(count, "file")
                )
            }),
            (!self.logs_left_out.is_empty())
                .then(|| format!("What {} said: there was no room.", counted(self.logs_left_out.len(), "log"))),
        ];
        report.not_proven.iter().cloned().chain(limits.into_iter().flatten()).collect()
    }
}

/// A reason can quote a held-out test, so where one may have, it is replaced by one that was reached without them.
fn withhold(report: &mut Report, record: &Record) -> Result<(), Error> {
    if record.held_out.is_none() && !record.is_an_evaluation {
        return Ok(());
    }
    let replayed = replay(report, record)?;
    let withheld = |(index, result): (usize, &ClaimResult)| {
        let runs: Vec<_> = result.runs.iter().filter(|run| run.role != Role::Hidden).cloned().collect();
        match replayed.get(index) {
            _ if record.is_an_evaluation => ClaimResult::held_out(
                &format!("case-{}", index + 1),
                result.to_verdict().reworded("The details are held out."),
            ),
            Some(again) if again.held_out_passed == Some(false) => {
                let judgement = again.judgement.clone().filter(|_| again.gives(result));
                let failed = || {
                    let reason = "The held-out tests were not shown to pass. The details are left out.";
                    ClaimResult::bare(&again.claim, result.to_verdict().reworded(reason)).with_runs(runs.clone())
                };
                judgement.map_or_else(failed, |judgement| judgement.into_result(&again.claim, runs.clone()))
            }
            _ => result.clone().with_runs(runs),
        }
    };
    let results = report.results.iter().enumerate().map(withheld).collect();
    report.replace_results(results);
    if record.is_an_evaluation {
        report.not_proven.clear();
        if report.error.is_some() && report.head.verdict != Status::UnsupportedEnvironment {
            report.head.reason = "The evaluation was refused. The details are held out.".into();
            (report.error, report.gating_errors) = (Some(report.head.reason.clone()), Vec::new());
        }
    }
    Ok(())
}
