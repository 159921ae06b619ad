//! Reports for people. Whatever came from a claimant or a sandbox goes through `Page::line`.

mod audit;
mod evidence;
mod steps;

use std::collections::BTreeMap;

use console::Style;

pub use audit::audit;
pub use evidence::{invariants, verified};
pub use steps::{agent_loop, plan};

use super::agentharness::LocalFiles;
use crate::{
    model::{
        Reason, Status,
        claim::BaseSource,
        image::Pin,
        report::{ClaimResult, Diagnosis, Diagnostic, Head, Log, Mode, PendingApproval, Report, RunReport},
        run::Role,
    },
    text::{abbreviated_list, first_characters, last_lines, printable},
};

const FAILURES_IN_FULL: usize = 5;
const FAILURES_BY_NAME: usize = 30;
const EXCERPT_LINES: usize = 12;

pub fn report(report: &Report, local: &LocalFiles, score: Option<f64>) -> String {
    let mut page = Page::headed(&report.head);
    let lists_claims = report.results.len() > 1 && report.error.is_none();
    for result in &report.results {
        if lists_claims {
            page.blank();
            page.styled(&style_of(result.status), &format!("  {:<13}", result.status.to_string()), &result.claim_id);
            page.line(&format!("    {}", result.reason));
        }
        page.caught(result);
        result.runs.iter().filter(|run| explains(run, result)).take(1).for_each(|run| page.failure(result, run));
    }
    page.blank();
    if let Some(score) = score.as_ref() {
        page.fact("Score", &format!("{score:.2} of 1"));
    }
    if let Some(split) = report.results.iter().find_map(|result| result.split.as_ref()) {
        for (label, paths) in [("Subject", &split.subject), ("Instrument", &split.instrument), ("Both", &split.both)] {
            (!paths.is_empty()).then(|| page.fact(label, &abbreviated_list(paths)));
        }
    }
    if report.runs().nth(1).is_some() {
        page.fact("Runs", &runs(report));
    }
    for run in report.runs().filter(|run| run.role == Role::Candidate) {
        let cut = run
            .execution
            .iter()
            .flat_map(|execution| [&execution.stdout, &execution.stderr])
            .filter(|output| output.truncated);
        cut.for_each(|output| {
            page.fact("Cut", &format!("{} keeps only the start and end of {} bytes", output.log, output.bytes))
        });
    }
    if let Some(folder) = &local.workspace {
        page.fact("Workspace", &folder.display().to_string());
    }
    if let Some(commit) = &report.candidate_commit {
        page.fact("Candidate", &format!("{commit:.12}"));
    }
    if let (Some(commit), Some(source)) = (&report.base_commit, report.base_source) {
        let source = match source {
            BaseSource::Pinned => "pinned",
            BaseSource::Ref => "from a ref",
            BaseSource::Inferred => "inferred",
        };
        page.fact("Base", &format!("{commit:.12} ({source}), {} changed", report.changed_files.len()));
    }
    if let (Some(image), Some(policy), true) =
        (&report.image, &report.policy, report.runs().any(RunReport::was_isolated))
    {
        page.fact(
            "Sandbox",
            &format!("isolation proved, {}, policy {}, {}", image_name(image), policy.name, mode_name(report.mode)),
        );
        report.other_images.iter().for_each(|other| page.fact("Also", &image_name(other)));
    }
    page.limits(&report.not_proven);
    for approval in report.results.iter().flat_map(|result| &result.approvals) {
        page.fact("Approved", &format!("by {}, {:.0}. {}", approval.approver(), approval.approved_at, approval.note));
    }
    if let Some(id) = &report.verification_id {
        page.fact("Id", id);
        if report.petitions().next().is_some() {
            let who = if report.mode == Some(Mode::Daemon) { "an approver" } else { "a person" };
            page.fact("Next", &format!("{who} reads the change and runs `reprove approve {id}`; then ask again"));
        }
    }
    if let Some(folder) = &local.evidence {
        page.fact("Evidence", &folder.display().to_string());
    }
    page.finish()
}

/// Whether this run's failures or output are what the verdict rests on.
fn explains(run: &RunReport, result: &ClaimResult) -> bool {
    let has_failures = run.tests.counts.failed > 0;
    let has_failed = has_failures || run.execution.as_ref().is_some_and(|execution| execution.exit_code != Some(0));
    match result.reason_code {
        _ if result.status == Status::Supported => false,
        Reason::FailureHidden | Reason::NeedsApproval | Reason::Invalidated => {
            run.role == Role::Guarded && has_failed && !run.cached
        }
        Reason::NothingWasRed | Reason::WeakTests | Reason::PlantedPassed | Reason::HeldOutFailed => false,
        Reason::TestsFailed | Reason::LoadFailed | Reason::Flaky => {
            has_failures && matches!(run.role, Role::Candidate | Role::Hidden)
        }
        _ => run.role == Role::Candidate,
    }
}

fn runs(report: &Report) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    report.runs().for_each(|run| *counts.entry((run.role, run.cached)).or_default() += 1);
    let name = |((role, cached), count): ((Role, bool), usize)| {
        let times = if count > 1 { format!(" x{count}") } else { String::new() };
        format!("{role}{times}{}", if cached { " (cached)" } else { "" })
    };
    counts.into_iter().map(name).collect::<Vec<_>>().join(", ")
}

pub fn diagnosis(diagnosis: &Diagnosis) -> String {
    let mut page = Page::default();
    if let Some(isolation) = &diagnosis.isolation {
        let engine =
            format!("{}, network mode {}, {}", isolation.engine, isolation.network_mode, mode_name(diagnosis.mode));
        page.fact("Engine", &engine);
        if let Some(pod) = &isolation.pod {
            page.fact("Node", &pod.node);
        }
        if let Some(image) = &diagnosis.image {
            page.fact("Image", &image_name(image));
        }
        if let Some(policy) = &diagnosis.policy {
            page.fact("Policy", &policy.name);
        }
        page.blank();
        page.styled(&Style::new().dim(), &format!("     {:<19}{:<39}seen", "property", "required"), "");
        for check in &isolation.checks {
            let (status, mark) = if check.held { (Status::Supported, "ok   ") } else { (Status::Unsupported, "MISS ") };
            page.styled(
                &style_of(status),
                mark,
                &format!("{:<19}{:<38} {}", check.property, check.required, check.seen),
            );
            if !check.held {
                page.line(&format!("     remedy: {}", check.remedy));
            }
        }
        if let Some(pod) = &isolation.pod {
            page.blank();
            page.line("Weaker than under Docker:");
            for weakness in &pod.weaker_than_docker {
                page.line(&format!("  - {weakness}"));
            }
        }
        page.blank();
    }
    page.0 += &Page::headed(&diagnosis.head).0;
    page.finish()
}

pub fn logs(report: &Report, logs: &[Log]) -> String {
    let mut page = Page::default();
    for (run, execution) in report.runs().filter_map(|run| Some((run, run.execution.as_ref()?))) {
        for log in logs.iter().filter(|log| [&execution.stdout.log, &execution.stderr.log].contains(&&log.name)) {
            let content = log.content().unwrap_or_default();
            if !content.is_empty() {
                let title = format!("{} ({}): {}", log.name, run.role, run.command);
                page.styled(&Style::new().bold(), "log ", &title);
                String::from_utf8_lossy(&content).lines().for_each(|line| page.line(&format!("| {line}")));
                page.blank();
            }
        }
    }
    if page.0.is_empty() {
        page.line("Nothing was printed.");
    }
    page.finish()
}

pub fn petitions(petitions: &[PendingApproval]) -> String {
    let mut page = Page::default();
    for asked in petitions {
        let PendingApproval { verification_id: id, caller_uid, run_id, policy, petition, approval, .. } = asked;
        page.fact("Id", &format!("{id}, asked by uid {caller_uid} as {run_id}, under the policy {policy}"));
        page.fact("Command", &petition.command);
        if petition.command.contains(crate::secrets::MASK) {
            page.fact("Warning", "a part of the command is masked, and you would approve that part too");
        }
        page.fact("Folder", &petition.working_dir);
        let trees = [
            ("Base", &petition.binding.base, &asked.base_commit),
            ("Candidate", &petition.binding.candidate, &asked.candidate_commit),
        ];
        for (label, digest, commit) in trees {
            page.fact(
                label,
                &commit.as_ref().map_or(digest.clone(), |commit| format!("{digest}, said to be {commit:.12}")),
            );
        }
        page.fact("Findings", &petition.finding_count.to_string());
        for finding in &petition.findings {
            page.diagnostic(finding);
        }
        match approval {
            Some(approval) => {
                page.fact("Approved", &format!("by {}. It counts when the claim is checked again", approval.approver()))
            }
            None => page.fact("Next", &format!("read the change, then run `reprove approve {id}`")),
        }
        page.blank();
    }
    if petitions.is_empty() {
        page.line("Nothing waits for your approval.");
    }
    page.finish()
}

pub fn error(head: &Head) -> String {
    Page::headed(head).finish()
}

pub fn image_name(image: &Pin) -> String {
    let builder = image.environment.as_ref().map(|built| {
        let tools: String = built.tools.iter().map(|tool| format!("{tool}, ")).collect();
        format!(" with {tools}the project's packages, built by uid {}", built.builder_uid)
    });
    format!("image {}{} ({:.19})", image.name, builder.unwrap_or_default(), image.id)
}

fn mode_name(mode: Option<Mode>) -> &'static str {
    if mode == Some(Mode::Daemon) { "through the daemon" } else { "embedded" }
}

fn style_of(status: Status) -> Style {
    let bold = Style::new().bold();
    match status {
        Status::Supported => bold.green(),
        Status::Unsupported => bold.red(),
        Status::Inconclusive => bold.yellow(),
        Status::Invalid | Status::UnsupportedEnvironment => bold.magenta(),
    }
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn headed(head: &Head) -> Self {
        let mut page = Self::default();
        page.styled(&style_of(head.verdict), &head.verdict.to_string(), &format!(" ({})", head.reason_code));
        page.line(&format!("  {}", head.reason));
        page
    }

    /// `label` is our own text. The style applies only on a terminal.
    fn styled(&mut self, style: &Style, label: &str, text: &str) {
        self.0 += &style.apply_to(label).to_string();
        self.line(text);
    }

    fn line(&mut self, text: &str) {
        self.0 += printable(text).trim_end();
        self.0.push('\n');
    }

    fn blank(&mut self) {
        self.0.push('\n');
    }

    fn fact(&mut self, label: &str, text: &str) {
        self.styled(&Style::new().dim(), &format!("{label:<12}"), text);
    }

    fn limits(&mut self, not_proven: &[String]) {
        for (index, limit) in not_proven.iter().enumerate() {
            self.fact(if index == 0 { "Not proven" } else { "" }, limit);
        }
    }

    /// The margin keeps quoted output from passing for a line of ours, or for a CI system's command.
    fn excerpt(&mut self, text: &str) {
        last_lines(text, EXCERPT_LINES)
            .lines()
            .for_each(|line| self.line(&format!("    | {}", first_characters(line, 300))));
    }

    /// What the reason had no room for. Failing tests have a fuller form.
    fn caught(&mut self, result: &ClaimResult) {
        let is_listed =
            matches!(result.reason_code, Reason::FailureHidden | Reason::NeedsApproval | Reason::Invalidated)
                && (result.caught.len() > 2 || result.caught.iter().any(|caught| !caught.lines.is_empty()));
        let unnoticed = result.mutation.iter().flat_map(|score| &score.unnoticed);
        let all: Vec<_> = result.caught.iter().filter(|_| is_listed).chain(unnoticed).collect();
        if !all.is_empty() {
            self.blank();
        }
        all.iter().take(FAILURES_BY_NAME).for_each(|caught| self.diagnostic(caught));
        if all.len() > FAILURES_BY_NAME {
            self.line(&format!("  and {} more, which the saved report lists", all.len() - FAILURES_BY_NAME));
        }
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        self.line(&format!("  - {diagnostic}"));
        for quote in &diagnostic.lines {
            self.line(&format!("    | {quote}"));
        }
    }

    fn failure(&mut self, result: &ClaimResult, run: &RunReport) {
        let failures = result.failures_in(run);
        for (index, (id, failure, age)) in failures.iter().take(FAILURES_BY_NAME).enumerate() {
            if index <= FAILURES_IN_FULL {
                self.blank();
            }
            self.styled(&style_of(result.status), "  failed ", &format!("{id}{age}"));
            if index < FAILURES_IN_FULL {
                self.excerpt(if failure.detail.is_empty() { &failure.message } else { &failure.detail });
            }
        }
        if failures.len() > FAILURES_BY_NAME {
            self.line(&format!("  and {} more, which the saved report lists", failures.len() - FAILURES_BY_NAME));
        }
        let Some(execution) = run.execution.as_ref().filter(|_| failures.is_empty()) else { return };
        for (name, output) in [("stdout", &execution.stdout), ("stderr", &execution.stderr)] {
            if !output.tail.trim().is_empty() {
                self.blank();
                self.line(&format!("  the end of {name}"));
                self.excerpt(&output.tail);
            }
        }
    }

    fn finish(self) -> String {
        format!("{}\n", self.0.trim_end())
    }
}
