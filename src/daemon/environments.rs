//! Builds project images in the sandbox, and finds the one that a claim is to run in.

use std::{
    fs::{self, File},
    io::{self, BufReader, BufWriter, Seek, Write},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::images::ImageCatalog;
use super::{Service, upload::Upload};
use crate::{
    ecosystems::{self, Ecosystem, Needs, Platform, needs::BUILD},
    engine::tags::{Kind, Parents},
    images::{Owner, PinRequest, ProjectRecord, layer},
    model::{
        Error,
        claim::{Options, RecordedCommand},
        image::{Environment, ImageSelection, Package, Pin},
        policy::{Caller, EffectivePolicy, Limits},
        run::Outcome,
        tree::{Entry, RelPath, Snapshot, Tree},
    },
    runners::AdapterOptions,
    sandbox::{Host, Task, Watcher, docker::HeldImage},
    snapshot::RequestBlobs,
    state::unwritable,
    text::{abbreviated_list, last_lines, without_credentials},
};

/// Where an installation finds the downloads, and leaves its archive.
const PACKAGES: &str = ".reprove-packages";
const LAYER: &str = "/tmp/layer.tar";

/// Asks whether a project image exists for some dependencies.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inquiry {
    pub options: Options,
    /// Of the needs. With none, an earlier build does not count.
    pub digest: Option<String>,
}

/// The image if it exists, or else the platform to download for.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub image: Option<Pin>,
    /// Given if there is no image yet.
    pub platform: Option<Platform>,
}

impl ImageCatalog {
    /// The caller's own, or else an administrator's.
    fn environment(&self, caller: &Caller, digest: &str) -> Result<Option<HeldImage>, Error> {
        if !digest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::bad_input("An environment's digest is in hexadecimal."));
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
    pub(super) fn selection(
        &self,
        caller: &Caller,
        effective: &EffectivePolicy,
        command: &RecordedCommand,
        snapshot: &Snapshot,
        blobs: &RequestBlobs,
    ) -> Result<(ImageSelection, Option<HeldImage>), Error> {
        let (Some(ecosystem), Ok(directory)) =
            (ecosystems::named(&effective.image), RelPath::typed(&command.working_dir))
        else {
            return Ok(Default::default());
        };
        let needs = |tree| Needs::of(ecosystem, tree, blobs, &directory);
        let (asked, at_base) = (needs(&snapshot.candidate), snapshot.base.as_ref().and_then(|base| needs(base).ok()));
        let (unread, asked) = (asked.as_ref().err().cloned(), asked.ok());
        let built =
            |needs: &Option<Needs>| needs.as_ref().map_or(Ok(None), |needs| self.environment(caller, &needs.digest()));
        if let Some(image) = built(&asked)? {
            return Ok((
                ImageSelection { is_stock: true, image: Some(image.pin.clone()), changed_packages: Vec::new() },
                Some(image),
            ));
        }
        let image = built(&at_base)?;
        let changed = at_base.zip(asked).into_iter().flat_map(|(before, after)| before.changed_in(&after));
        // Nothing in the run would read a broken lock file, and it could hide any change.
        let changed =
            changed.chain(unread.filter(|_| image.is_some()).map(|problem| format!("unknown ones, since {problem}")));
        // A stock image does not install the project, so how it is built changes nothing there.
        let changed_packages = changed.filter(|name| image.is_some() || !name.starts_with(BUILD)).collect();
        Ok((
            ImageSelection { is_stock: true, image: image.as_ref().map(|held| held.pin.clone()), changed_packages },
            image,
        ))
    }
}

impl Service {
    fn admit_builder(
        &self,
        caller: &Caller,
        options: &Options,
    ) -> Result<(EffectivePolicy, &'static dyn Ecosystem), Error> {
        let effective = self.settings.effective(caller, options)?;
        if !self.settings.is_administrator(caller) && !caller.is_among(&effective.policy.rules.environments.builders) {
            return Err(Error::not_permitted(format!(
                "The policy `{}` does not let uid {} build environments. Ask an administrator to build this one, or to \
                 add you to `environments.builders`.",
                effective.policy.name, caller.uid
            )));
        }
        let not_stock =
            || Error::bad_input(format!("An environment is built on a stock image: {}.", ecosystems::names()));
        ecosystems::named(&effective.image).map(|ecosystem| (effective, ecosystem)).ok_or_else(not_stock)
    }

    pub(super) async fn plan_environment(
        &self,
        caller: &Caller,
        inquiry: Inquiry,
        cancel: &CancellationToken,
    ) -> Result<Plan, Error> {
        if let Some(image) =
            inquiry.digest.as_ref().map(|digest| self.images.environment(caller, digest)).transpose()?.flatten()
            && self.images.has_image(&image).await?
        {
            return Ok(Plan { image: Some(image.pin), platform: None });
        }
        let (effective, _) = self.admit_builder(caller, &inquiry.options)?;
        let (host, stock) = self.images.image(&effective.image).await?;
        let (tree, blobs, directory) =
            (&Tree::default(), &RequestBlobs::within(self.state.path()), &RelPath::default());
        let site = Site { service: self, host: &host, effective: &effective, tree, blobs, directory, cancel };
        let _slot = self.queue.slot(caller, &effective, |rules| rules.environments.memory_mib, cancel).await?;
        let output = site.run(&stock, Platform::COMMAND, None).await?;
        Ok(Plan { image: None, platform: Some(Platform::parse(&output)) })
    }

    pub(super) async fn build_environment(
        &self,
        caller: &Caller,
        upload: Upload,
        cancel: &CancellationToken,
    ) -> Result<Pin, Error> {
        let built = self.install_environment(caller, upload, cancel).await;
        // This frees the image that was replaced, or the steps of a build that failed.
        self.images.retain_images().await;
        built
    }

    async fn install_environment(
        &self,
        caller: &Caller,
        upload: Upload,
        cancel: &CancellationToken,
    ) -> Result<Pin, Error> {
        let Upload { request, snapshot, blobs } = upload;
        let (effective, ecosystem) = self.admit_builder(caller, &request.options)?;
        let _slot = self.queue.slot(caller, &effective, |rules| rules.environments.memory_mib, cancel).await?;
        let unusable = |problem: String| Error::bad_input(format!("Cannot read what the project needs: {problem}."));
        let directory = RelPath::typed(request.run["working_dir"].as_str().unwrap_or_default()).map_err(unusable)?;
        let needs = Needs::of(ecosystem, &snapshot.candidate, &blobs, &directory).map_err(unusable)?;
        let (tree, packages) = block_in_place(|| self.stage(ecosystem, &needs, &snapshot, &blobs))?;

        let (host, stock) = self.images.image(&effective.image).await?;
        let directory = &RelPath::typed(&needs.root).map_err(unusable)?;
        let site =
            Site { service: self, host: &host, effective: &effective, tree: &tree, blobs: &blobs, directory, cancel };
        let (engine, digest, mut image) = (self.hosts.engine()?, needs.digest(), stock.clone());
        let has_debian = packages.iter().any(|package| package.file.ends_with(".deb"));
        let environment =
            Environment { digest: digest.clone(), builder_uid: caller.uid, stock_image: stock.id.clone(), packages };
        // Debian's packages come first, since the others may be compiled against them.
        for step in ["debian"].into_iter().filter(|_| has_debian).chain([ecosystem.name()]) {
            let layer = site.install(&image, step).await?;
            let provisional = stock.hold.provisional_tag(Kind::Project)?.to_string();
            let reference = self.hosts.sandboxes.commit_layer(&engine, &image.id, layer, &provisional).await?;
            let mut made = Pin::resolve(&engine, &stock.name, PinRequest { reference, built: None }).await?;
            made.environment = Some(environment.clone());
            image = self.images.holder()?.hold(made)?;
            self.images.tag_image(&image).await?;
            engine.remove_tag(&provisional, Parents::Keep).await?;
        }
        self.hosts.sandboxes.prepare(&host, &image).await?;
        self.store.audit(caller.uid, "environment_built", serde_json::json!({"digest": digest, "image": image.id}))?;
        let owner = if self.settings.is_administrator(caller) { Owner::Everyone } else { Owner::Caller(caller.uid) };
        // Only an image that has this state folder's tag is released. A record that cannot be read is replaced too.
        if let Err(error) = self.images.tag_project_image(&ProjectRecord::at(&self.state, owner, &digest)).await {
            tracing::warn!(%error, "the image that is replaced may be left on the engine");
        }
        ProjectRecord::write(&self.state, owner, &digest, &image)?;
        tracing::info!(caller = caller.uid, digest, id = image.id, "environment built");
        Ok(image.pin)
    }

    /// The project with the downloads beside it, each checked against the lock files.
    fn stage(
        &self,
        ecosystem: &dyn Ecosystem,
        needs: &Needs,
        snapshot: &Snapshot,
        blobs: &RequestBlobs,
    ) -> Result<(Tree, Vec<Package>), Error> {
        let (mut tree, mut packages, mut refused) = (snapshot.candidate.clone(), Vec::new(), Vec::new());
        let folder = RelPath::typed(PACKAGES).unwrap_or_default();
        // Whatever the project itself has at that path must not pass for a download.
        tree.put(&folder, Some(Entry::Symlink(Box::default())));
        let mut add =
            |name: &[u8], entry| folder.join(name).map(|path| tree.put(&path, Some(entry))).map_err(Error::bad_input);
        for (path, entry) in snapshot.packages.iter() {
            let Entry::File { blob, .. } = entry else { continue };
            let package = Package { file: path.to_string(), sha256: hex::encode(blob.digest) };
            if !package.file.ends_with(".deb") {
                let read = || blobs.read(blob).unwrap_or_default();
                refused.extend(ecosystem.refuses_download(needs, &package.file, &package.sha256, &read));
            }
            if package.file != "digest" && ecosystem.is_a_package_file(&package.file) {
                packages.push(package);
            }
            add(path.as_bytes(), entry.clone())?;
        }
        if !refused.is_empty() {
            return Err(Error::bad_input(format!("{}. Check your index, or lock again.", abbreviated_list(refused))));
        }
        for (name, lines) in ecosystem.install_lists(needs).into_iter().chain([("root", vec![needs.root.clone()])]) {
            let blob = blobs.add(lines.join("\n").as_bytes()).map_err(unwritable(self.state.path()))?;
            add(format!("{name}.txt").as_bytes(), Entry::File { blob, executable: false })?;
        }
        Ok((tree, packages))
    }
}

struct Site<'a> {
    service: &'a Service,
    host: &'a Host,
    effective: &'a EffectivePolicy,
    tree: &'a Tree,
    blobs: &'a RequestBlobs,
    directory: &'a RelPath,
    cancel: &'a CancellationToken,
}

impl Site<'_> {
    async fn install(&self, image: &HeldImage, step: &str) -> Result<File, Error> {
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
            .map_err(|error| Error::bad_input(format!("What was installed cannot be kept: {error}.")))
    }

    /// What the command printed, if it succeeded.
    async fn run(&self, image: &HeldImage, command: &str, archive: Option<&fs::File>) -> Result<String, Error> {
        let rules = &self.effective.policy.rules;
        let (timeout_seconds, memory_mib, disk_mib) =
            (rules.environments.timeout_seconds, rules.environments.memory_mib, rules.environments.disk_mib);
        let task = Task {
            image,
            limits: Limits { timeout_seconds, memory_mib, disk_mib, kept_output_kib: 1024, ..self.effective.limits },
            runtime: &rules.sandbox.runtime,
            environment: &rules.environment,
            tree: self.tree,
            blobs: self.blobs,
            command,
            directory: self.directory,
            orders: &AdapterOptions { archive: archive.map(|_| LAYER), ..AdapterOptions::default() },
        };
        let mut receiver = Receiver { archive, written: Ok(()) };
        let executed = self
            .service
            .hosts
            .sandboxes
            .run(self.host, &task, None, &mut receiver, self.cancel)
            .await
            .map_err(|aborted| aborted.error)?;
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
        Err(Error::missing_dependency(format!("Installing failed, with the network denied: {problem}")))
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
