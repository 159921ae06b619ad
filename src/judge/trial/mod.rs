//! The verdict on one command. `Trial::judge` is the table of `docs/judging.md`: the first rule that applies wins.

mod completion;
mod failures;
mod held_out;
mod lost;
mod mutation;
mod red;
mod unseen;
mod view;

pub use mutation::MutationScore;
use view::View;

use super::{Approval, Approvals, Case, Caught, Judgement, Role, Run, TruthSource, Wanted, approval::Standing};
use crate::{
    claim::{Finding, Reason, RecordedCommand, Status},
    study::{Comparison, Likeness, Study},
    text::some_of,
};

pub struct Trial<'a> {
    pub case: &'a Case<'a>,
    pub recorded: &'a RecordedCommand,
    pub study: &'a Study,
    pub runs: Vec<&'a Run>,
}

/// Why the table is left before its last row.
enum Stop {
    Needs(Vec<Wanted>),
    Verdict(Box<Judgement>),
}

impl From<Judgement> for Stop {
    fn from(judgement: Judgement) -> Self {
        Self::Verdict(Box::new(judgement))
    }
}

impl From<Finding> for Stop {
    fn from(finding: Finding) -> Self {
        TruthSource::Reexecuted.shows(finding).into()
    }
}

/// A rule lets the trial go on, or ends it.
type Rule = Result<(), Stop>;

fn unless(finding: Option<Finding>) -> Rule {
    finding.map_or(Ok(()), |finding| Err(finding.into()))
}

/// Ends the trial if anything was caught.
fn unless_caught(code: Reason, lead: &str, caught: Vec<Caught>) -> Rule {
    if caught.is_empty() { Ok(()) } else { Err(listing(code, lead, caught).into()) }
}

fn listing(code: Reason, lead: &str, caught: Vec<Caught>) -> Judgement {
    let shown: Vec<_> = caught.iter().take(2).map(|each| format!("{each}.")).collect();
    let more = if caught.len() > 2 { format!(" There are {} more.", caught.len() - 2) } else { String::new() };
    TruthSource::Reexecuted.shows(code.because(format!("{lead}{}{more}", shown.join(" ")))).catching(caught)
}

/// New modules that the candidate's run loaded in place of a package that the image has.
fn stand_ins(comparison: &Comparison, candidate: &View) -> Vec<Caught> {
    let is_shadowing = |file: &&String| candidate.runs.iter().any(|run| run.tests.shadowing.contains(*file));
    let modules = comparison.new_modules.iter().filter(is_shadowing);
    modules.map(|file| Caught::at("A new module is imported in place of an installed package", file, 1)).collect()
}

/// The approval that covers the doubts, if there are any, or else the verdict that asks for one.
pub fn approval_of<'a>(
    approvals: &'a Approvals,
    recorded: &RecordedCommand,
    doubts: Vec<Caught>,
) -> Result<Option<&'a Approval>, Box<Judgement>> {
    if doubts.is_empty() {
        return Ok(None);
    }
    let petition = approvals.petition(recorded, &doubts);
    let (code, lead) = match approvals.standing(&petition) {
        Standing::Approved(approval) => return Ok(Some(approval)),
        Standing::Invalidated(approval) => {
            let (approver, part) = (approval.approver(), approval.what_differs_in(&petition));
            (
                Reason::Invalidated,
                format!("The {part} has changed since {approver} approved, so a person must approve again. "),
            )
        }
        Standing::Unasked => (Reason::NeedsApproval, "A person must approve this change. ".into()),
    };
    Err(Judgement { petitions: vec![petition], ..listing(code, &lead, doubts) }.into())
}

impl Trial<'_> {
    /// The verdict, or the runs that it waits for, with the most needed first.
    pub fn next(&self) -> Result<Judgement, Vec<Wanted>> {
        let mut judgement = match self.judge() {
            Ok(judgement) => judgement,
            Err(Stop::Verdict(judgement)) => *judgement,
            Err(Stop::Needs(wanted)) => return Err(wanted),
        };
        judgement.split = self.study.comparison.as_ref().map(|comparison| comparison.split.clone());
        if judgement.finding.status() == Status::Supported {
            judgement.not_proven.extend(self.limits());
        }
        Ok(judgement)
    }

    fn judge(&self) -> Result<Judgement, Stop> {
        red::can_be_asked(self, self.case.terms.asks_about_tests())?;
        let candidate = self.view(Role::Candidate)?;
        unless(candidate.obstacle())?;
        if self.case.terms.exit_code_only && candidate.tests.runners.is_empty() && !self.should_run_tests()? {
            return completion::exit_status_alone(self, &candidate);
        }
        red::can_be_asked(self, self.case.terms.tries_mutants())?;

        let base = self.study.comparison.as_ref().map(|_| self.view(Role::Base)).transpose()?;
        failures::in_candidate(self, &candidate, base.as_ref())?;
        failures::of_the_instrument(self)?;
        let guarded = self.view(Role::Guarded)?;
        let is_secret = self.case.terms.held_out.is_some();
        let hidden =
            self.study.held_out.as_ref().filter(|_| !is_secret).map(|_| self.view(Role::Hidden)).transpose()?;
        hidden.iter().try_for_each(|hidden| held_out::failures(self, hidden, &guarded))?;

        let (mut red_shown, mut approval) = (String::new(), None);
        if let Some((comparison, base)) = self.study.comparison.as_ref().zip(base.as_ref()) {
            let sides = lost::Sides::new(self, comparison, base, &guarded, &candidate)?;
            sides.hidden_failures()?;
            red_shown = red::shown(self, comparison, base, &guarded, &candidate)?;
            let tripwires = comparison.tripwires.iter().map(|each| Caught::at(each, &each.path, each.tripped.line));
            let mut doubts = sides.doubts();
            doubts.extend(unseen::tests(self, comparison, base, &guarded, &candidate));
            doubts.extend(stand_ins(comparison, &candidate));
            doubts.extend(tripwires);
            approval = self.approval_of(doubts)?;
            unless(sides.unsteady())?;
        }

        completion::of_candidate(self, &candidate)?;
        hidden.iter().try_for_each(|hidden| held_out::completion(self, hidden, &guarded))?;
        let score = mutation::score(self)?;
        if is_secret {
            held_out::in_secret(self, &self.view(Role::Hidden)?, &guarded)?;
        }
        let held_out = if self.study.held_out.is_some() { " The held-out tests pass." } else { "" };
        let mutants = score.as_ref().map(|score| format!(" {score}.")).unwrap_or_default();
        let reason = format!("The rerun agrees: {}.{red_shown}{held_out}{mutants}", candidate.tests.counts);
        let supported = TruthSource::Reexecuted.shows(Reason::TestsPassed.because(reason));
        Ok(supported.not_proving(completion::limits(self, &candidate)).scoring(score).resting_on(approval))
    }

    /// Ends the trial if there are doubts that nobody has accepted. Every rule that refutes a claim applies either way.
    fn approval_of(&self, doubts: Vec<Caught>) -> Result<Option<&Approval>, Stop> {
        approval_of(self.case.approvals, self.recorded, doubts).map_err(Stop::Verdict)
    }

    /// A suite does not say which of its commands run tests, and the candidate must not be the one to decide.
    fn should_run_tests(&self) -> Result<bool, Stop> {
        let base_does = || Ok(self.study.comparison.is_some() && !self.view(Role::Base)?.tests.runners.is_empty());
        if !self.case.terms.is_an_evaluation || self.study.names_a_runner {
            Ok(self.case.terms.is_an_evaluation)
        } else {
            base_does()
        }
    }

    /// The role whose run stands for this one's, which is itself unless their trees are the same.
    fn stand_in(&self, role: Role) -> Role {
        let likeness = |comparison: &Comparison| match role {
            Role::Guarded => comparison.guarded,
            Role::Red => comparison.red,
            _ => Likeness::Neither,
        };
        match self.study.comparison.as_ref().map(likeness) {
            Some(Likeness::Base) => Role::Base,
            Some(Likeness::Candidate) => Role::Candidate,
            None if role == Role::Guarded => Role::Candidate,
            Some(Likeness::Neither) | None => role,
        }
    }

    fn find(&self, wanted: Wanted) -> Option<&Run> {
        self.runs.iter().copied().find(|run| run.wanted == wanted)
    }

    fn attempts(&self, role: Role) -> impl Iterator<Item = Wanted> {
        let role = self.stand_in(role);
        let count = if role == Role::Hidden && self.case.terms.held_out.is_some() { 1 } else { self.case.terms.repeat };
        (1..=count).map(move |number| Wanted { role, number })
    }

    fn view(&self, role: Role) -> Result<View<'_>, Stop> {
        if let Some(runs) = self.attempts(role).map(|wanted| self.find(wanted)).collect() {
            return Ok(View::of(runs, self.case));
        }
        // Unless the claim may turn out to be about an exit status alone, these are all but sure to be needed too.
        let is_early = self.case.terms.exit_code_only && matches!(role, Role::Candidate | Role::Base);
        let likely = [
            (Role::Base, self.study.comparison.is_some()),
            (Role::Guarded, true),
            (Role::Hidden, self.study.held_out.is_some() && self.case.terms.held_out.is_none()),
        ];
        let likely = likely.into_iter().filter(|(_, is_needed)| *is_needed && !is_early).map(|(role, _)| role);
        let mut wanted = Vec::new();
        for each in [role].into_iter().chain(likely).flat_map(|role| self.attempts(role)) {
            wanted.extend((self.find(each).is_none() && !wanted.contains(&each)).then_some(each));
        }
        Err(Stop::Needs(wanted))
    }

    fn limits(&self) -> Option<String> {
        let unexamined = &self.study.comparison.as_ref()?.unexamined;
        (!unexamined.is_empty())
            .then(|| format!("That {} leaves the tests alone: its language has no tripwires.", some_of(unexamined)))
    }
}
