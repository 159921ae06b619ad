//! Builds project images in the sandbox, and finds the one that a claim is to run in.

use std::{
    fs::{self, File},
    io::{self, BufReader, BufWriter, Seek, Write},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::{Service, upload::Upload};
use crate::{
    claim::{Finding, Options, Reason, RecordedCommand},
    environment::{Ecosystem, Environment, Needs, Package, Platform, layer, needs::BUILD},
    images::{Owner, Pin, PinRequest, ProjectRecord},
    judge::Setting,
    policy::{Caller, Limits, Terms},
    runners::Orders,
    sandbox::{
        Host, Outcome, Task, Watcher,
        docker::{Kind, Parents},
    },
    snapshot::{Entry, RelPath, Snapshot, Spool, Tree},
    state::unwritable,
    text::{last_lines, some_of, without_credentials},
};

/// Where an installation finds the downloads, and leaves its archive.
const PACKAGES: &str = ".reprove-packages";
const LAYER: &str = "/tmp/layer.tar";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inquiry {
    pub options: Options,
    /// Of the needs. With none, an earlier build does not count.
    pub digest: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub image: Option<Pin>,
    /// Given if there is no image yet.
    pub platform: Option<Platform>,
}

impl Service {
    /// The caller's own, or else an administrator's.
    fn environment(&self, caller: &Caller, digest: &str) -> Result<Option<Pin>, Finding> {
        if !digest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Reason::BadInput.because("An environment's digest is in hexadecimal."));
        }
        for owner in [Owner::Caller(caller.uid), Owner::Everyone] {
            let record = ProjectRecord::at(&self.state, owner, digest);
            if let Some(image) = self.holder()?.hold_recorded(|| record.read())? {
                record.mark_used();
                return Ok(Some(image));
            }
        }
        Ok(None)
    }

    /// Only a stock image has environments. A candidate that asks for other packages runs only once a person has built them.
    pub(super) fn setting(
        &self,
        caller: &Caller,
        terms: &Terms,
        command: &RecordedCommand,
        snapshot: &Snapshot,
        spool: &Spool,
    ) -> Result<Setting, Finding> {
        let (Some(ecosystem), Ok(directory)) = (Ecosystem::named(&terms.image), RelPath::typed(&command.working_dir))
        else {
            return Ok(Setting::default());
        };
        let needs = |tree| Needs::of(ecosystem, tree, spool, &directory);
        let (asked, at_base) = (needs(&snapshot.candidate), snapshot.base.as_ref().and_then(|base| needs(base).ok()));
        let (unread, asked) = (asked.as_ref().err().cloned(), asked.ok());
        let built =
            |needs: &Option<Needs>| needs.as_ref().map_or(Ok(None), |needs| self.environment(caller, &needs.digest()));
        if let Some(image) = built(&asked)? {
            return Ok(Setting { is_stock: true, image: Some(image), changed_packages: Vec::new() });
        }
        let image = built(&at_base)?;
        let changed = at_base.zip(asked).into_iter().flat_map(|(before, after)| before.changed_in(&after));
        // Nothing in the run would read a broken lock file, and it could hide any change.
        let changed =
            changed.chain(unread.filter(|_| image.is_some()).map(|problem| format!("unknown ones, since {problem}")));
        // A stock image does not install the project, so how it is built changes nothing there.
        let changed_packages = changed.filter(|name| image.is_some() || !name.starts_with(BUILD)).collect();
        Ok(Setting { is_stock: true, image, changed_packages })
    }

    fn admit_builder(&self, caller: &Caller, options: &Options) -> Result<(Terms, Ecosystem), Finding> {
        let terms = self.terms(caller, options)?;
        if !self.health(caller).administrator && !caller.is_among(&terms.policy.rules.environments.builders) {
            return Err(Reason::NotPermitted.because(format!(
                "The policy `{}` does not let uid {} build environments. Ask an administrator to build this one, or to \
                 add you to `environments.builders`.",
                terms.policy.name, caller.uid
            )));
        }
        let not_stock =
            || Reason::BadInput.because("An environment is built on a stock image: python, node, go or rust.");
        Ecosystem::named(&terms.image).map(|ecosystem| (terms, ecosystem)).ok_or_else(not_stock)
    }

    pub(super) async fn plan_environment(
        &self,
        caller: &Caller,
        inquiry: Inquiry,
        cancel: &CancellationToken,
    ) -> Result<Plan, Finding> {
        if let Some(image) =
            inquiry.digest.as_ref().map(|digest| self.environment(caller, digest)).transpose()?.flatten()
            && self.has_image(&image).await?
        {
            return Ok(Plan { image: Some(image), platform: None });
        }
        let (terms, _) = self.admit_builder(caller, &inquiry.options)?;
        let (host, stock) = self.image(&terms.image).await?;
        let (tree, spool, directory) = (&Tree::default(), &self.spool(), &RelPath::default());
        let site = Site { service: self, host: &host, terms: &terms, tree, spool, directory, cancel };
        let _seat = self.seat(caller, &terms, |rules| rules.environments.memory_mib, cancel).await?;
        let output = site.run(&stock, Platform::COMMAND, None).await?;
        Ok(Plan { image: None, platform: Some(Platform::parse(&output)) })
    }

    pub(super) async fn build_environment(
        &self,
        caller: &Caller,
        upload: Upload,
        cancel: &CancellationToken,
    ) -> Result<Pin, Finding> {
        let built = self.install_environment(caller, upload, cancel).await;
        // This frees the image that was replaced, or the steps of a build that failed.
        self.retain_images().await;
        built
    }

    async fn install_environment(
        &self,
        caller: &Caller,
        upload: Upload,
        cancel: &CancellationToken,
    ) -> Result<Pin, Finding> {
        let Upload { request, snapshot, spool } = upload;
        let (terms, ecosystem) = self.admit_builder(caller, &request.options)?;
        let _seat = self.seat(caller, &terms, |rules| rules.environments.memory_mib, cancel).await?;
        let unusable =
            |problem: String| Reason::BadInput.because(format!("Cannot read what the project needs: {problem}."));
        let directory = RelPath::typed(request.run["working_dir"].as_str().unwrap_or_default()).map_err(unusable)?;
        let needs = Needs::of(ecosystem, &snapshot.candidate, &spool, &directory).map_err(unusable)?;
        let (tree, packages) = block_in_place(|| self.stage(&needs, &snapshot, &spool))?;

        let (host, stock) = self.image(&terms.image).await?;
        let directory = &RelPath::typed(&needs.root).map_err(unusable)?;
        let site = Site { service: self, host: &host, terms: &terms, tree: &tree, spool: &spool, directory, cancel };
        let (engine, digest, mut image) = (self.engine()?, needs.digest(), stock.clone());
        let has_debian = packages.iter().any(|package| package.file.ends_with(".deb"));
        let environment =
            Environment { digest: digest.clone(), builder_uid: caller.uid, stock_image: stock.id.clone(), packages };
        // Debian's packages come first, since the others may be compiled against them.
        for step in ["debian"].into_iter().filter(|_| has_debian).chain([ecosystem.name()]) {
            let layer = site.install(&image, step).await?;
            let provisional = stock.require_hold()?.provisional_tag(Kind::Project)?.to_string();
            let reference = self.sandboxes.commit_layer(&engine, &image.id, layer, &provisional).await?;
            let mut made = Pin::resolve(&engine, &stock.name, PinRequest { reference, built: None }).await?;
            made.environment = Some(environment.clone());
            image = self.holder()?.hold(made)?;
            self.tag_image(&image).await?;
            engine.remove_tag(&provisional, Parents::Keep).await?;
        }
        self.sandboxes.prepare(&host, &image).await?;
        self.store.audit(caller.uid, "environment_built", serde_json::json!({"digest": digest, "image": image.id}))?;
        let owner = if self.health(caller).administrator { Owner::Everyone } else { Owner::Caller(caller.uid) };
        // Only an image that has this state folder's tag is released. A record that cannot be read is replaced too.
        if let Err(error) = self.tag_project_image(&ProjectRecord::at(&self.state, owner, &digest)).await {
            tracing::warn!(%error, "the image that is replaced may be left on the engine");
        }
        ProjectRecord::write(&self.state, owner, &digest, &image)?;
        tracing::info!(caller = caller.uid, digest, id = image.id, "environment built");
        Ok(image)
    }

    /// The project with the downloads beside it, each checked against the lock files.
    fn stage(&self, needs: &Needs, snapshot: &Snapshot, spool: &Spool) -> Result<(Tree, Vec<Package>), Finding> {
        let (mut tree, mut packages, mut refused) = (snapshot.candidate.clone(), Vec::new(), Vec::new());
        let folder = RelPath::typed(PACKAGES).unwrap_or_default();
        // Whatever the project itself has at that path must not pass for a download.
        tree.put(&folder, Some(Entry::Symlink(Box::default())));
        let mut add = |name: &[u8], entry| {
            folder
                .join(name)
                .map(|path| tree.put(&path, Some(entry)))
                .map_err(|problem| Reason::BadInput.because(problem))
        };
        for (path, entry) in snapshot.packages.iter() {
            let Entry::File { blob, .. } = entry else { continue };
            let package = Package { file: path.to_string(), sha256: hex::encode(blob.digest) };
            refused.extend(needs.refuses(&package.file, &package.sha256, || spool.read(blob).unwrap_or_default()));
            packages.extend(
                (package.file != "digest" && (!package.file.starts_with("proxy/") || package.file.ends_with(".zip")))
                    .then_some(package),
            );
            add(path.as_bytes(), entry.clone())?;
        }
        if !refused.is_empty() {
            return Err(Reason::BadInput.because(format!("{}. Check your index, or lock again.", some_of(refused))));
        }
        let extras = needs.extras.iter().cloned().collect();
        for (name, lines) in [
            ("requirements", needs.python_requirements("")),
            ("constraints", needs.python_constraints()),
            ("extras", extras),
            ("members", needs.members.iter().cloned().collect()),
            ("root", vec![needs.root.clone()]),
        ] {
            let blob = spool.add(lines.join("\n").as_bytes()).map_err(unwritable(self.state.path()))?;
            add(format!("{name}.txt").as_bytes(), Entry::File { blob, executable: false })?;
        }
        Ok((tree, packages))
    }
}

struct Site<'a> {
    service: &'a Service,
    host: &'a Host,
    terms: &'a Terms,
    tree: &'a Tree,
    spool: &'a Spool,
    directory: &'a RelPath,
    cancel: &'a CancellationToken,
}

impl Site<'_> {
    async fn install(&self, image: &Pin, step: &str) -> Result<File, Finding> {
        let state = self.service.state.path();
        let mut archive = tempfile::tempfile_in(state).map_err(unwritable(state))?;
        self.run(image, &format!("sh /reprove/env/install.sh {step}"), Some(&archive)).await?;
        let mut sanitise = || {
            let mut layer = tempfile::tempfile_in(state)?;
            archive.rewind()?;
            layer::sanitise(BufReader::new(&archive), BufWriter::new(&layer))?;
            layer.rewind().map(|()| layer)
        };
        block_in_place(&mut sanitise)
            .map_err(|error| Reason::BadInput.because(format!("What was installed cannot be kept: {error}.")))
    }

    /// What the command printed, if it succeeded.
    async fn run(&self, image: &Pin, command: &str, archive: Option<&fs::File>) -> Result<String, Finding> {
        let rules = &self.terms.policy.rules;
        let (timeout_seconds, memory_mib, disk_mib) =
            (rules.environments.timeout_seconds, rules.environments.memory_mib, rules.environments.disk_mib);
        let task = Task {
            image,
            limits: Limits { timeout_seconds, memory_mib, disk_mib, kept_output_kib: 1024, ..self.terms.limits },
            runtime: &rules.sandbox.runtime,
            environment: &rules.environment,
            tree: self.tree,
            spool: self.spool,
            command,
            directory: self.directory,
            orders: &Orders { archive: archive.map(|_| LAYER), ..Orders::default() },
        };
        let mut receiver = Receiver { archive, written: Ok(()) };
        let executed = self
            .service
            .sandboxes
            .run(self.host, &task, None, &mut receiver, self.cancel)
            .await
            .map_err(|aborted| aborted.finding)?;
        receiver.written.map_err(unwritable(self.service.state.path()))?;
        let problem = match executed.outcome {
            Outcome::Ended { ending, stdout, .. } if ending.exit_code == Some(0) => {
                return Ok(String::from_utf8_lossy(&stdout).into());
            }
            Outcome::Ended { ending, stderr, .. }
                if !ending.timed_out && !ending.disk_full && ending.oom_kills == 0 =>
            {
                let said = without_credentials(last_lines(&String::from_utf8_lossy(&stderr), 14));
                let (before, last) = said.rsplit_once('\n').unwrap_or(("nothing", &said));
                format!("{last}. Before that: {}", before.replace('\n', " / "))
            }
            _ => "it ran out of time, memory or disk. Raise the limits under `environments` in the policy".into(),
        };
        Err(Reason::MissingDependency.because(format!("Installing failed, with the network denied: {problem}")))
    }
}

struct Receiver<'a> {
    archive: Option<&'a File>,
    written: io::Result<()>,
}

impl Watcher for Receiver<'_> {
    fn stage(&mut self, _: &str) {}

    fn records(&mut self, _: &[u8]) {}

    fn collected(&mut self, part: &[u8]) {
        if let (Some(mut archive), Ok(())) = (self.archive, &self.written) {
            self.written = archive.write_all(part);
        }
    }
}
