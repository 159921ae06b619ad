//! `reprove run-plan`

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf};

use clap::Args;
use jiff::Timestamp;

use super::{
    Answer, Common, files,
    submit::{self, EvidenceWriter, PEER_FOLDER},
};
use crate::{
    evidence,
    model::{
        Error,
        claim::{Options, Plan},
        report::plan::PlanReport,
    },
    progress::Progress,
    render::{agentharness::LocalFiles, terminal},
    snapshot::{Submission, Workspace},
    state::StateDir,
};

#[derive(Args)]
pub struct Arguments {
    /// The steps, with their retries and fallbacks: plan.json
    #[arg(long, value_name = "FILE")]
    plan: PathBuf,
    /// Run in a copy of this folder, whichever one the plan names
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The pinned image to run in [default: the stock one that suits the first command or the project]
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// The policy
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Also write the report beside the plan, as <stem>.resilience-report.json
    #[arg(long)]
    write_report: bool,
    /// Also write the report here
    #[arg(long, value_name = "FILE")]
    report_path: Option<PathBuf>,
    /// Append the start and end of the plan, each step and each attempt to this JSON Lines file
    #[arg(long, value_name = "FILE")]
    trace_jsonl: Option<PathBuf>,
}

pub async fn run(arguments: Arguments, common: &Common) -> Result<Answer, Error> {
    let started_at = Timestamp::now();
    let beside_plan = arguments.write_report.then(|| arguments.plan.with_extension("resilience-report.json"));
    let mut local = LocalFiles {
        report_written: arguments.report_path.clone().or(beside_plan),
        trace_path: arguments.trace_jsonl.as_deref().map(submit::resolved),
        ..LocalFiles::default()
    };
    let mut evidence_writer = EvidenceWriter::in_state(&evidence::stamp());
    evidence_writer.retain_as_configured(common);
    let mut report = ask(arguments, common, &mut local, &mut evidence_writer).await.unwrap_or_else(PlanReport::from);
    let logs = std::mem::take(&mut report.logs);
    for log in &logs {
        evidence_writer.keep(|evidence| evidence.save_log(log));
    }
    let json = evidence_writer.finish(&mut local, |local| report.document(local))?;
    files::write_requested(&local, &json, &report.trace(started_at))?;
    Ok(Answer { status: report.head.verdict, json, text: terminal::plan(&report, &logs, &local) })
}

async fn ask(
    arguments: Arguments,
    common: &Common,
    local: &mut LocalFiles,
    evidence_writer: &mut EvidenceWriter,
) -> Result<PlanReport, Error> {
    let run = files::read(&arguments.plan, evidence::PLAN, &mut local.run, evidence_writer)?;
    let plan = Plan::parse(&run)?;
    let named = submit::resolved(&arguments.plan).with_file_name(".").join(&plan.workspace);
    let root = local.workspace.insert(submit::workspace_at(&arguments.workspace.unwrap_or(named))?).clone();
    // An empty folder does not travel, so only this side can tell one from a misspelt name.
    if let Some(target) =
        plan.targets().find(|target| !root.join(OsStr::from_bytes(target.working_dir.as_bytes())).is_dir())
    {
        let (name, folder) = (&target.name, &target.working_dir);
        return Err(Error::bad_input(format!(
            "The target {name:?} runs in {folder}, which is not a folder. Mend the plan."
        )));
    }
    let own_files = local.report_written.iter().chain(&local.trace_path).map(|path| submit::resolved(path));
    let own_files = own_files.chain([root.join(PEER_FOLDER), StateDir::open()?.path().into()]).collect();
    let options = Options { policy: arguments.policy, image: arguments.image, ..Options::default() };
    let progress = Progress::new();
    progress.stage(&format!("running the plan {}", plan.plan_id));
    let (workspace, submission) =
        (Workspace { root, own_files, ..Workspace::default() }, Submission { run, options, ..Submission::default() });
    common.client().await?.upload_to("/v1/plans", workspace, submission).await
}
