//! `reprove env build`

use std::{collections::BTreeSet, path::PathBuf};

use axum::http::Method;
use clap::{Args, Subcommand};
use serde_json::json;
use tokio::task::block_in_place;

use super::{Answer, Common, submit};
use crate::{
    daemon::{Inquiry, Plan},
    ecosystems::{self, Fetcher, Needs, choice, fetch, needs::is_a_manifest},
    model::{Error, claim::Options, contract::Contract, image::Pin, tree::RelPath},
    progress::Progress,
    snapshot::{Submission, Workspace},
    state::StateDir,
    text::{counted, printable},
};

/// Build requirements, and what setup.py computes, show only when pip asks for them in the sandbox.
const MAX_ROUNDS: usize = 12;

#[derive(Subcommand)]
pub enum Command {
    /// Make an image with the packages that the base declares. `check` then finds it by itself
    Build(Build),
}

#[derive(Args)]
pub struct Build {
    /// The folder that holds the project
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
    /// Where in the workspace its tests run [default: as the contract says, or else the root]
    #[arg(long, value_name = "DIR")]
    working_dir: Option<String>,
    /// The commit whose manifests count [default: where HEAD left the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Use the working tree's manifests instead, once you have read what they add
    #[arg(long, conflicts_with = "base")]
    working_tree: bool,
    /// The stock image to build on [default: by the project's manifests]
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// The policy whose limits and builders apply
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Resolve, download and install again
    #[arg(long)]
    rebuild: bool,
}

pub async fn run(Command::Build(arguments): Command, common: &Common) -> Result<Answer, Error> {
    let state = StateDir::open()?;
    let mut workspace = Workspace {
        root: submit::workspace_at(&arguments.workspace)?,
        base: arguments.base,
        own_files: vec![state.path().into()],
        ..Workspace::default()
    };
    workspace.candidate = if arguments.working_tree { None } else { workspace.base_commit()? };
    let mut outline = workspace.outline(is_a_manifest)?;
    let contract = Contract::in_tree(&outline.0, &outline.1, "project")?;
    let first = contract.as_ref().map(|contract| contract.checks()[0].1.recorded());
    let working_dir = arguments.working_dir.or(first.clone().map(|own| own.working_dir)).unwrap_or(".".into());
    let directory =
        RelPath::typed(&working_dir).map_err(|problem| Error::bad_input(format!("The working folder {problem}.")))?;
    if !directory.is_root()
        && !outline.0.resolve(&directory).is_ok_and(|folder| folder.is_root() || outline.0.has_folder(&folder))
    {
        return Err(Error::bad_input(format!(
            "The working folder {directory} is not in the tree that is built for. Correct --working-dir, or commit the folder."
        )));
    }
    let ecosystem = match arguments.image.or(contract.and_then(|contract| contract.image)) {
        Some(name) => Some(ecosystems::named(&name.trim().to_lowercase()).ok_or_else(|| {
            Error::bad_input(format!("{name:?} is not a stock image. Give --image one of: {}.", ecosystems::names()))
        })?),
        None => choice::ecosystem(&first.map(|own| own.command).unwrap_or_default(), &outline.0, &directory),
    };
    let ecosystem = ecosystem.ok_or_else(|| {
        Error::bad_input(format!(
            "There is no manifest to choose a stock image by. Commit one, or give --image one of: {}.",
            ecosystems::names()
        ))
    })?;
    // A requirements file can include one of any name, which the outline then has to be read again for.
    let mut included = BTreeSet::new();
    let needs = loop {
        let needs = Needs::of(ecosystem, &outline.0, &outline.1, &directory)
            .map_err(|problem| Error::bad_input(format!("Cannot read what the project needs: {problem}.")))?;
        if needs.included_files.iter().all(|path| is_a_manifest(path) || included.contains(path)) {
            break needs;
        }
        included.extend(needs.included_files);
        outline = workspace.outline(|path| is_a_manifest(path) || included.contains(path))?;
    };

    let (client, progress) = (common.client().await?, Progress::new());
    let options = Options { policy: arguments.policy, image: Some(ecosystem.name().into()), ..Options::default() };
    let inquiry = Inquiry { options: options.clone(), digest: (!arguments.rebuild).then(|| needs.digest()) };
    let plan: Plan = client.call(Method::POST, "/v1/environments/plan", Some(inquiry)).await?;
    if let Some(image) = plan.image {
        return Ok(built("Up to date:", &image, false));
    }

    // Tools look for configuration in every folder above their own, and anyone can write to /tmp.
    let scratch = state.scratch()?;
    let fetcher = Fetcher {
        ecosystem,
        needs: &needs,
        platform: &plan.platform.unwrap_or_default(),
        outline: &outline,
        scratch: scratch.path(),
    };
    progress.stage(&format!("downloading the packages for `{}`", ecosystem.name()));
    block_in_place(|| fetcher.fetch())?;
    workspace.packages = Some(fetcher.packages());
    let mut asked = BTreeSet::new();
    loop {
        progress.stage("installing, with the network denied");
        let run = json!({"working_dir": working_dir});
        let submission = Submission { run, options: options.clone(), ..Submission::default() };
        let failure = match client.upload_to("/v1/environments", workspace.clone(), submission).await {
            Ok(image) => return Ok(built("Built", &image, true)),
            Err(failure) => failure,
        };
        let unmet = ecosystem.unmet_requirement(&failure.reason);
        match unmet.filter(|unmet| asked.len() < MAX_ROUNDS && asked.insert(unmet.clone())) {
            Some(requirement) => {
                progress.stage(&format!("downloading {requirement} too"));
                block_in_place(|| ecosystem.download_also(&fetcher, &requirement)).map_err(fetch::failed)?;
            }
            None => return Err(failure),
        }
    }
}

fn built(verb: &str, image: &Pin, changed: bool) -> Answer {
    let packages = counted(image.environment.as_ref().map_or(0, |environment| environment.packages.len()), "package");
    let text = printable(&format!(
        "{verb} {:.19}, on `{}` with {packages}. `reprove check` will use it.",
        image.id, image.name
    ));
    Answer::done(json!({"image": image, "changed": changed}), text + "\n")
}
