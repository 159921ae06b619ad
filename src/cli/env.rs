//! `reprove env build`, which `transfer` joins with `export` and `import`

mod transfer;

use std::{collections::BTreeSet, fs, path::PathBuf};

use axum::http::Method;
use clap::{Args, Subcommand};
use serde_json::json;
use tokio::task::block_in_place;

use super::{Answer, Common, image, submit};
use crate::{
    client::Client,
    daemon::{Inquiry, Plan},
    ecosystems::{self, DownloadCache, Ecosystem, Fetcher, Needs, choice, conda, fetch, needs::is_a_manifest},
    model::{
        Error, Reason,
        claim::{Options, RecordedCommand},
        contract::Contract,
        image::Pin,
        tree::{RelPath, Tree},
    },
    progress::Progress,
    snapshot::{RequestBlobs, Submission, Workspace},
    state::StateDir,
    text::{counted, printable},
};

/// Build requirements, and what setup.py computes, show only when pip asks for them in the sandbox.
const MAX_ROUNDS: usize = 12;

#[derive(Subcommand)]
pub enum Command {
    /// Make an image with the packages that the base declares. `check` then finds it by itself
    Build(Build),
    /// Write the project's images to one file, for a cache or another machine, and print its SHA-256
    Export(transfer::Export),
    /// Take in the images of a file that `export` wrote
    Import(transfer::Import),
}

/// Which images are meant.
#[derive(Args)]
pub struct Project {
    /// The folder that holds the project
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
    /// Where in the workspace its tests run [default: each check's folder in the contract, or else the root]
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
}

#[derive(Args)]
pub struct Build {
    #[command(flatten)]
    project: Project,
    /// Resolve, download and install again
    #[arg(long)]
    rebuild: bool,
    /// For a commit that nobody has read: its image serves that commit alone, and its new packages need approval
    #[arg(long, requires = "base")]
    apart: bool,
}

/// One project of the workspace, on its stock image.
struct Target {
    ecosystem: &'static dyn Ecosystem,
    working_dir: String,
    needs: Needs,
}

type Outline = (Tree, RequestBlobs);

pub async fn run(command: Command, common: &Common) -> Result<Answer, Error> {
    match command {
        Command::Build(arguments) => build(arguments, common).await,
        Command::Export(arguments) => transfer::export(arguments, common).await,
        Command::Import(arguments) => transfer::import(arguments, common).await,
    }
}

impl Project {
    /// Its candidate is the tree whose manifests count.
    fn workspace(&self) -> Result<Workspace, Error> {
        let mut workspace = Workspace {
            root: submit::workspace_at(&self.workspace)?,
            base: self.base.clone(),
            own_files: vec![StateDir::open()?.path().into()],
            ..Workspace::default()
        };
        workspace.candidate = if self.working_tree { None } else { workspace.base_commit()? };
        Ok(workspace)
    }

    fn options_for(&self, ecosystem: &dyn Ecosystem) -> Options {
        Options { policy: self.policy.clone(), image: Some(ecosystem.name().into()), ..Options::default() }
    }
}

async fn build(arguments: Build, common: &Common) -> Result<Answer, Error> {
    let (state, workspace) = (StateDir::open()?, arguments.project.workspace()?);
    let (targets, outline) = targets(&arguments.project, &workspace)?;
    let builder = Builder { arguments: &arguments, common, client: common.client().await?, state, workspace, outline };
    let (mut images, mut text, mut changed) = (Vec::new(), String::new(), false);
    for target in &targets {
        let (image, is_new) = builder.build(target).await?;
        text += &summary(if is_new { "Built" } else { "Up to date:" }, &image, target);
        changed |= is_new;
        images.push(image);
    }
    Ok(Answer::done(json!({"image": images[0], "images": images, "changed": changed}), text))
}

/// The project that the flags name, or else each one that the contract checks.
fn targets(arguments: &Project, workspace: &Workspace) -> Result<(Vec<Target>, Outline), Error> {
    // A requirements file can include one of any name, which the outline then has to be read again for.
    let mut included = BTreeSet::new();
    loop {
        let outline = workspace.outline(|path| is_a_manifest(path) || included.contains(path))?;
        let contract = Contract::in_tree(&outline.0, &outline.1, "project")?;
        let mut checks: Vec<_> = contract.iter().flat_map(Contract::commands_and_images).collect();
        let first = checks.first().map_or(String::new(), |(recorded, _)| recorded.command.clone());
        if arguments.working_dir.is_some() || arguments.image.is_some() || checks.is_empty() {
            let working_dir = arguments.working_dir.clone().or(checks.first().map(|(own, _)| own.working_dir.clone()));
            let recorded = RecordedCommand {
                command: first.clone(),
                working_dir: working_dir.unwrap_or(".".into()),
                declared_exit_code: None,
            };
            let named = contract
                .as_ref()
                .and_then(|own| own.check_for(&recorded).map_or(own.image.as_ref(), |check| own.image_of(check)));
            checks = vec![(recorded, arguments.image.as_ref().or(named))];
        }
        // An image of the user's own has nothing to build.
        let is_stock =
            |image: &Option<&String>| image.is_none_or(|name| ecosystems::named(&name.trim().to_lowercase()).is_some());
        if checks.iter().any(|(_, image)| is_stock(image)) {
            checks.retain(|(_, image)| is_stock(image));
        }
        let mut targets: Vec<Target> = Vec::new();
        for (recorded, image) in checks {
            let image = image.map(String::as_str).or(targets.first().map(|first| first.ecosystem.name()));
            let target = target(&outline, recorded.working_dir, image, &first)?;
            if targets.iter().all(|other| other.needs.digest() != target.needs.digest()) {
                targets.push(target);
            }
        }
        let files = || targets.iter().flat_map(|target| &target.needs.included_files);
        if files().all(|path| is_a_manifest(path) || included.contains(path)) {
            return Ok((targets, outline));
        }
        included.extend(files().cloned());
    }
}

fn target((tree, blobs): &Outline, working_dir: String, image: Option<&str>, command: &str) -> Result<Target, Error> {
    let directory =
        RelPath::typed(&working_dir).map_err(|problem| Error::bad_input(format!("The working folder {problem}.")))?;
    if !directory.is_root()
        && !tree.resolve(&directory).is_ok_and(|folder| folder.is_root() || tree.has_folder(&folder))
    {
        return Err(Error::bad_input(format!(
            "The working folder {directory} is not in the tree that is built for. Correct --working-dir, or commit the folder."
        )));
    }
    let ecosystem = match image {
        Some(name) => ecosystems::named(&name.trim().to_lowercase()).ok_or_else(|| {
            Error::bad_input(format!("{name:?} is not a stock image. Give --image one of: {}.", ecosystems::names()))
        })?,
        None => choice::ecosystem(command, tree, &directory).ok_or_else(|| {
            Error::bad_input(format!(
                "There is no manifest to choose a stock image by. Commit one, or give --image one of: {}.",
                ecosystems::names()
            ))
        })?,
    };
    let needs = Needs::of(ecosystem, tree, blobs, &directory)
        .map_err(|problem| Error::bad_input(format!("Cannot read what the project needs: {problem}.")))?;
    Ok(Target { ecosystem, working_dir, needs })
}

/// What the builds of one workspace share.
struct Builder<'a> {
    arguments: &'a Build,
    common: &'a Common,
    client: Client,
    state: StateDir,
    workspace: Workspace,
    outline: Outline,
}

impl Builder<'_> {
    /// Gives the image, and whether it is new.
    async fn build(&self, Target { ecosystem, working_dir, needs }: &Target) -> Result<(Pin, bool), Error> {
        let proposed_by = self.workspace.candidate.clone().filter(|_| self.arguments.apart);
        let options = Options { proposed_by, ..self.arguments.project.options_for(*ecosystem) };
        let plan = self.plan(ecosystem.name(), needs, &options).await?;
        if let Some(image) = plan.image {
            return Ok((image, false));
        } else if let Some(problem) = needs.obstacle() {
            return Err(Error::bad_input(format!("{problem}.")));
        } else if let Some(problem) = needs.refused_by(&plan.hosts) {
            return Err(Error::not_permitted(problem));
        }

        // Tools look for configuration in every folder above their own, and anyone can write to /tmp.
        let (scratch, progress) = (self.state.scratch()?, &Progress::new());
        let platform = &plan.platform.unwrap_or_default();
        let fetcher = Fetcher {
            ecosystem: *ecosystem,
            needs,
            platform,
            outline: &self.outline,
            last_changed: self.workspace.last_changed(),
            scratch: scratch.path(),
            cache: DownloadCache::open(&self.state),
            progress,
        };
        if plan.lacks_tools {
            block_in_place(|| fetcher.fetch_tools())?;
        }
        block_in_place(|| fetcher.fetch())?;
        let workspace = Workspace { packages: Some(fetcher.packages()), ..self.workspace.clone() };
        let mut asked = BTreeSet::new();
        loop {
            progress.stage("installing, with the network denied");
            let run = json!({"working_dir": working_dir});
            let submission = Submission { run, options: options.clone(), ..Submission::default() };
            let failure = match self.client.upload_to("/v1/environments", workspace.clone(), submission).await {
                Ok(image) => return Ok((image, true)),
                Err(failure) => failure,
            };
            let unmet = ecosystem.unmet_requirement(&failure.reason);
            let unmet = unmet.filter(|unmet| asked.len() < MAX_ROUNDS && asked.insert(unmet.clone()));
            let Some(requirement) = unmet else { return Err(failure) };
            progress.stage(&format!("downloading {requirement} too"));
            block_in_place(|| ecosystem.download_also(&fetcher, &requirement)).map_err(fetch::failed)?;
            // The build got past them, so their layer is kept.
            let _ = fs::remove_dir_all(fetcher.packages().join(conda::FOLDER));
        }
    }

    async fn plan(&self, stock: &str, needs: &Needs, options: &Options) -> Result<Plan, Error> {
        let ask = || {
            let digest = (!self.arguments.rebuild).then(|| needs.digest());
            let inquiry = Inquiry { options: options.clone(), digest, tools: needs.tools.clone() };
            self.client.call(Method::POST, "/v1/environments/plan", Some(inquiry))
        };
        match ask().await {
            Err(error) if error.code() == Reason::NoImage => {
                image::build_if_missing(stock, &self.client, self.common).await?
            }
            plan => return plan,
        }
        ask().await
    }
}

fn summary(verb: &str, image: &Pin, target: &Target) -> String {
    let (tools, count) =
        image.environment.as_ref().map(|built| (built.tools.clone(), built.packages.len())).unwrap_or_default();
    let tools: String = tools.iter().map(|tool| format!("{tool} and ")).collect();
    let place = if target.needs.root == "." { String::new() } else { format!(" for {}", target.needs.root) };
    let packages = counted(count, "package");
    printable(&format!(
        "{verb} {:.19}{place}, on `{}` with {tools}{packages}. `reprove check` will use it.",
        image.id, image.name
    )) + "\n"
}
