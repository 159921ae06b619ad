//! `reprove ci`: the whole of a CI job. The event is read here, so none of its text reaches a shell.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

use clap::Args;
use rustix::fs::OFlags;
use serde_json::{Value, json};

use super::{Answer, Common, files, outputs::Outputs, submit};
use crate::{
    client::Line,
    ecosystems::{self, choice},
    model::{Error, claim::parse_json, report::Report, tree::RelPath},
    progress::Progress,
    render::{agentharness::LocalFiles, terminal},
    snapshot::{Commit, Workspace},
};

/// Where the GitLab template fetches the target branch to.
const TARGET_REF: &str = "refs/reprove/target";

#[derive(Args)]
pub struct Arguments {
    /// The checkout
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
    /// Gets summary.md, junit.xml, results.sarif, report.html and bundle.json
    #[arg(long, value_name = "DIR")]
    output_dir: PathBuf,
    /// A command to verify besides the base's contract
    #[arg(long, value_name = "CMD")]
    command: Option<String>,
    /// The policy
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Sign the bundle with this private key. A daemon signs with its own instead
    #[arg(long, value_name = "FILE")]
    sign_key: Option<PathBuf>,
}

pub async fn run(arguments: Arguments, common: &Common) -> Result<Answer, Error> {
    let outputs = Outputs::all_in(&arguments.output_dir, arguments.sign_key.clone());
    let report = verify(&arguments, &outputs, common).await.unwrap_or_else(|error| outputs.refuse(error.into()));
    let summary = fs::read(arguments.output_dir.join(Outputs::SUMMARY)).unwrap_or_default();
    let verdict = format!("verdict={}\n", report.head.verdict).into_bytes();
    for (variable, text) in [("GITHUB_STEP_SUMMARY", summary), ("GITHUB_OUTPUT", verdict)] {
        if let Some(path) = &set(variable) {
            files::write(Path::new(path), OFlags::APPEND, &text)?;
        }
    }
    Ok(Answer {
        status: report.head.verdict,
        text: terminal::report(&report, &LocalFiles::default(), None),
        json: json!(report),
    })
}

async fn verify(arguments: &Arguments, outputs: &Outputs, common: &Common) -> Result<Report, Error> {
    outputs.begin(false)?;
    let root = submit::workspace_at(&arguments.workspace)?;
    let (base, head) = named_by_event()?;
    let (mut base, candidate) = (Commit::find(&root, &base)?.id, Commit::find(&root, "HEAD")?);
    // Under pull_request_target the checkout is the base, which would pass whatever the change is.
    if let Some(head) = head.as_ref().filter(|head| candidate.id != **head && !candidate.parents.contains(head)) {
        return Err(Error::bad_input(format!(
            "The checkout is {:.12}, which is neither the change, {head:.12}, nor its merge. Check the change out.",
            candidate.id
        )));
    }
    // GitHub makes its merge on the target as it is now, which can be later than the base that the event names.
    if let [target, merged] = &candidate.parents[..]
        && head.as_ref() == Some(merged)
        && set("GITHUB_SHA").as_ref() == Some(&candidate.id)
        && set("GITHUB_EVENT_NAME").as_deref() == Some("pull_request")
    {
        base = Commit::find(&root, target)?.id;
    }

    let child = common.child(true);
    let line =
        |words| Line::new(words).with("workspace", [&root]).with("base", [&base]).with("policy", &arguments.policy);
    let at_base =
        Workspace { root: root.clone(), base: Some(base.clone()), ..Workspace::default() }.at_base(|_| false)?;
    let suited =
        choice::ecosystem(arguments.command.as_deref().unwrap_or_default(), &at_base.files, &RelPath::default());
    let named = at_base.contract.iter().flat_map(|own| own.checks.values().filter_map(|check| own.image_of(check)));
    let named: BTreeSet<_> = named.map(String::as_str).collect();
    let unnamed = named.is_empty().then(|| suited.unwrap_or(ecosystems::DEFAULT).name());
    let stock: Vec<_> = named.into_iter().filter(|name| ecosystems::named(name).is_some()).chain(unnamed).collect();
    let is_embedded = common.socket().or(common.config()?.socket).is_none();
    let images = stock.iter().filter(|_| is_embedded).map(|name| Line::new(&["image", "build", name]));
    for step in images.chain((!stock.is_empty()).then(|| line(&["env", "build"]).with("image", unnamed))) {
        // The check then says what, if anything, is lacking.
        if let Err(failure) = child.run(step).await {
            Progress::new().note(&format!("an image was not built. {failure}"));
        }
    }
    let check = line(&["check"]).with("candidate", [&candidate.id]).with("command", &arguments.command);
    let report = child.report(outputs.added_to(check)).await;
    Ok(if report.verification_id.is_some() { report } else { outputs.refuse(report) })
}

/// The base, and the change's own commit.
fn named_by_event() -> Result<(String, Option<String>), Error> {
    let unusable = |problem: &str| {
        Error::bad_input(format!("{problem}. Run this for a pull request, a merge queue or a merge request."))
    };
    let (base, head) = if let Some(path) = set("GITHUB_EVENT_PATH") {
        let bytes = fs::read(path).map_err(|error| unusable(&format!("The event cannot be read: {error}")))?;
        let event: Value = parse_json("the event", &bytes)?;
        let first =
            |places: [&str; 2]| places.iter().find_map(|place| event.pointer(place)?.as_str().map(String::from));
        (
            first(["/pull_request/base/sha", "/merge_group/base_sha"]),
            first(["/pull_request/head/sha", "/merge_group/head_sha"]),
        )
    } else if set("CI_MERGE_REQUEST_TARGET_BRANCH_NAME").is_some() {
        // Only merged results name the target's commit. The diff's base will not do: the branch chooses where it forks.
        match set("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") {
            None => return Ok((TARGET_REF.into(), set("CI_COMMIT_SHA"))),
            base => (base, set("CI_COMMIT_SHA")),
        }
    } else {
        return Err(unusable("There is no event of GitHub's or GitLab's"));
    };
    let is_an_id = |id: &String| [40, 64].contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    Ok((base.filter(is_an_id).ok_or_else(|| unusable("The event names no base commit"))?, head))
}

fn set(variable: &str) -> Option<String> {
    env::var(variable).ok().filter(|value| !value.is_empty())
}
