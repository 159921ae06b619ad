//! `reprove hook`, in Claude Code's format. There a crash, a time-out or exit 1 lets the agent stop without a word,
//! so the check runs in another process, and every ending is turned into one of three answers.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Common, submit};
use crate::{
    claim::{Finding, Reason, Status, parse_json},
    client::Line,
    daemon::DAY,
    report::{Report, brief},
    snapshot::{Commit, Inventory, Workspace, repository_root},
    state::{StateDir, remove_older},
    text::sha256_hex,
};

const MAX_INPUT_BYTES: u64 = 16 << 20;
const STARTS: &str = "agent-starts";

#[derive(Args)]
pub struct Arguments {
    /// The project [default: where the agent started]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The base [default: HEAD when the agent started]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// A command to verify besides the base's contract
    #[arg(long, value_name = "CMD")]
    command: Option<String>,
    /// The pinned image to run in
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// The policy
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Answer after this long. Keep it below the hook's own `timeout`
    #[arg(long, value_name = "SECONDS", default_value_t = 540)]
    timeout: u64,
}

#[derive(Deserialize)]
struct Input {
    hook_event_name: Option<String>,
    session_id: Option<String>,
    cwd: Option<PathBuf>,
    stop_hook_active: Option<bool>,
}

/// Where, and at which commit, an agent started.
#[derive(Serialize, Deserialize)]
struct Start {
    version: u32,
    workspace: PathBuf,
    base: String,
    /// Of the files as they were, committed or not.
    fingerprint: String,
}

pub async fn run(arguments: Arguments, common: &Common) -> Value {
    answer(arguments, common).await.unwrap_or_else(|finding| warning(&brief(&finding.into())))
}

async fn answer(arguments: Arguments, common: &Common) -> Result<Value, Finding> {
    let mut bytes = Vec::new();
    let read = io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes);
    read.map_err(|error| Reason::BadInput.because(format!("Cannot read the hook's input: {error}.")))?;
    let fields: serde_json::Map<_, _> = parse_json("the hook's input", &bytes)?;
    let input = Input::deserialize(Value::Object(fields))
        .map_err(|error| Reason::BadInput.because(format!("Cannot use the hook's input: {error}.")))?;
    let state = StateDir::open()?;
    let name = input.session_id.as_ref().map(|id| format!("{STARTS}/{}.json", sha256_hex(id)));
    let saved = name.as_ref().and_then(|name| fs::read(state.path().join(name)).ok());
    let start: Option<Start> = saved.map(|bytes| parse_json("the record of the agent's start", &bytes)).transpose()?;
    let workspace = match (arguments.workspace, &start) {
        (Some(folder), _) => submit::workspace_at(&folder)?,
        (None, Some(start)) => start.workspace.clone(),
        (None, None) => project_of(input.cwd)?,
    };

    match input.hook_event_name.as_deref().unwrap_or("Stop") {
        "Stop" | "SubagentStop" => {}
        // It comes again after a resume or a compaction, when HEAD may be the agent's own commit.
        "SessionStart" if start.is_some() => return Ok(json!({})),
        "SessionStart" => {
            let name = name
                .ok_or_else(|| Reason::BadInput.because("The hook's input has no `session_id` to pin a base for."))?;
            let base = Commit::find(&workspace, "HEAD")?.id;
            let start = Start { version: 1, fingerprint: fingerprint(&workspace, &base)?, base, workspace };
            remove_older(&state.path().join(STARTS), 90 * DAY);
            return state.write(&name, &serde_json::to_vec(&start).unwrap_or_default()).map(|_| json!({}));
        }
        other => return Err(Reason::BadInput.because(format!("The hook is for SessionStart and Stop, not {other:?}."))),
    }
    let is_untouched =
        start.as_ref().is_some_and(|start| fingerprint(&workspace, &start.base).as_ref() == Ok(&start.fingerprint));
    let base = arguments.base.or(start.as_ref().map(|start| start.base.clone()));
    let line =
        Line::new(&["check"]).with("workspace", [workspace]).with("base", &base).with("command", arguments.command);
    let line = line.with("image", arguments.image).with("policy", arguments.policy);
    let late = |_| {
        Reason::TimedOut.because(format!("There was no verdict in {} s. A test may hang.", arguments.timeout)).into()
    };
    let report = tokio::time::timeout(Duration::from_secs(arguments.timeout), common.child(false).report(line)).await;
    Ok(decide(&report.unwrap_or_else(late), is_untouched, input.stop_hook_active == Some(true)))
}

/// The agent may have moved into a subfolder, so this looks upwards for the contract or the repository's root.
fn project_of(cwd: Option<PathBuf>) -> Result<PathBuf, Finding> {
    let named = cwd.or(std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from));
    let here = submit::workspace_at(named.as_deref().unwrap_or(Path::new(".")))?;
    Ok(submit::contract_above(&here).unwrap_or_else(|| repository_root(&here).unwrap_or(&here).into()))
}

fn fingerprint(workspace: &Path, base: &str) -> Result<String, Finding> {
    let own_files = vec![StateDir::open()?.path().into()];
    let workspace = Workspace { root: workspace.into(), base: Some(base.into()), own_files, ..Workspace::default() };
    Inventory::of(workspace).map(|inventory| inventory.fingerprint())
}

fn decide(report: &Report, has_changed_nothing: bool, has_blocked: bool) -> Value {
    use Reason::*;
    let block = || json!({"decision": "block", "reason": format!("{}\nYou are not done. Fix the cause, not the tests.", brief(report))});
    let may_be_its_own = matches!(
        report.head.reason_code,
        NotRun
            | NotExamined
            | NotDeterminable
            | TimedOut
            | OutOfMemory
            | DiskFull
            | ProcessLimit
            | OutputLimit
            | Flaky
            | WeakTests
    );
    match report.head.verdict {
        Status::Supported => json!({}),
        Status::Unsupported if !has_changed_nothing => block(),
        Status::Inconclusive if may_be_its_own && !has_blocked && !has_changed_nothing => block(),
        _ => warning(&brief(report)),
    }
}

/// Lets the agent stop, and tells the person.
fn warning(text: &str) -> Value {
    json!({"systemMessage": format!("The work is NOT verified.\n{text}")})
}
