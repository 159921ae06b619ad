//! Runs one step of a build in a sandbox, and takes the layer that it leaves.

use std::{
    fs::{self, File},
    io::{self, BufReader, BufWriter, Seek, Write},
};

use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::{
    daemon::Service,
    images::layer,
    model::{
        Error,
        policy::{EffectivePolicy, Limits},
        run::Outcome,
        tree::{RelPath, Tree},
    },
    runners::AdapterOptions,
    sandbox::{Host, Task, Watcher, docker::HeldImage},
    snapshot::RequestBlobs,
    state::unwritable,
    text::{last_lines, without_credentials},
};

/// Where an installation leaves its archive.
const LAYER: &str = "/tmp/layer.tar";

/// The files and the terms of one step.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub service: &'a Service,
    pub host: &'a Host,
    pub effective: &'a EffectivePolicy,
    pub tree: &'a Tree,
    pub blobs: &'a RequestBlobs,
    pub directory: &'a RelPath,
    pub tag: Option<&'a (String, u32)>,
    pub cancel: &'a CancellationToken,
}

impl Site<'_> {
    pub async fn install(&self, image: &HeldImage, step: &str) -> Result<File, Error> {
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
    pub async fn run(&self, image: &HeldImage, command: &str, archive: Option<&fs::File>) -> Result<String, Error> {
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
            orders: &AdapterOptions {
                archive: archive.map(|_| LAYER),
                tag: self.tag.cloned(),
                ..AdapterOptions::default()
            },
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
