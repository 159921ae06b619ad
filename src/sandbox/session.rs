//! The daemon's side of the conversation with a supervisor, over any byte channel.

use std::{collections::BTreeMap, io, pin::Pin, time::Duration};

use jiff::Timestamp;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter},
    time::timeout,
};

use super::{Proof, Task, Watcher};
use crate::{
    model::{
        Error,
        run::Outcome,
        tree::{Entry, RelPath, Tree},
    },
    protocol::{self, CHUNK, Frame, Job, Order, Reply, WORKSPACE},
    snapshot::RequestBlobs,
};

const MAX_JUNIT_BYTES: u64 = 16 << 20;

pub struct Channel {
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
    pub output: Pin<Box<dyn AsyncRead + Send>>,
}

pub struct Session {
    input: BufWriter<Pin<Box<dyn AsyncWrite + Send>>>,
    output: Pin<Box<dyn AsyncRead + Send>>,
    /// How long any one step may take, besides the command.
    patience: Duration,
    is_greeted: bool,
    /// What the workspace has been given.
    holds: Tree,
}

impl Session {
    pub fn new(channel: Channel, patience: Duration) -> Self {
        let input = BufWriter::with_capacity(CHUNK, channel.input);
        Self { input, output: channel.output, patience, is_greeted: false, holds: Tree::default() }
    }

    pub async fn probe(&mut self, uid: u32) -> Result<BTreeMap<String, String>, Error> {
        let patience = self.patience;
        let exchange = async {
            self.send(Order::Probe { uid }).await?;
            self.input.flush().await?;
            if !std::mem::replace(&mut self.is_greeted, true)
                && self.receive().await? != (Reply::Hello { version: protocol::VERSION })
            {
                return Err(io::Error::other("it speaks another protocol version"));
            }
            match self.receive().await? {
                Reply::Facts(facts) => Ok(facts.into_iter().collect()),
                _ => Err(io::Error::other("it sent no facts")),
            }
        };
        within(patience, exchange).await.map_err(|error| {
            Error::isolation_failed(format!(
                "Isolation could not be measured, because the sandbox's supervisor did not answer: {error}. \
                 See the engine's log, and check that the image is for this machine's architecture."
            ))
        })
    }

    /// Sends files ahead of their run. They are all in place once the next probe is answered.
    pub async fn fill(&mut self, _isolated: &Proof, tree: &Tree, blobs: &RequestBlobs) -> io::Result<()> {
        self.send_tree(tree.clone(), blobs).await
    }

    pub async fn warm_up(
        &mut self,
        _isolated: &Proof,
        command: &str,
        environment: Vec<(String, String)>,
    ) -> io::Result<()> {
        self.send(Order::WarmUp { command: command.into(), environment }).await?;
        within(self.patience, self.input.flush()).await
    }

    /// A supervisor that has no order is silent, so this returns only once it is gone.
    pub async fn broken(&mut self) -> io::Error {
        self.receive().await.err().unwrap_or_else(|| io::Error::other("the supervisor broke the protocol"))
    }

    /// Taking a `Proof` is what keeps any workspace out of a sandbox that has not passed its check.
    pub async fn run(
        &mut self,
        _isolated: &Proof,
        task: &Task<'_>,
        environment: Vec<(String, String)>,
        watcher: &mut dyn Watcher,
    ) -> Result<Outcome, Error> {
        let limits = &task.limits;
        let (collect, collect_limit) = match (task.orders.archive, &task.orders.junit_xml) {
            (Some(path), _) => (path.into(), limits.disk_mib << 20),
            (None, path) => {
                (path.as_ref().map(|path| format!("{WORKSPACE}/{path}")).unwrap_or_default(), MAX_JUNIT_BYTES)
            }
        };
        let is_installing = task.orders.archive.is_some();
        let is_entered = task.image.environment.is_some() || (task.image.name == "node" && !is_installing);
        // On the same line, so that the shell's messages number the command's lines as usual.
        let entering = if is_entered { ". /reprove/env/enter.sh; " } else { "" };
        let committing = if task.orders.commits_first { "git rev-parse > /dev/null 2>&1; " } else { "" };
        let job = Job {
            command: format!("{committing}{entering}{}", task.command),
            directory: format!("{WORKSPACE}/{}", task.directory),
            environment,
            timeout_ms: limits.timeout_seconds * 1000,
            output_limit: limits.output_mib << 20,
            kept_output: limits.kept_output_kib << 10,
            orders: task.orders.files(),
            collect,
            collect_limit,
        };
        let deadline = Duration::from_millis(job.timeout_ms) + self.patience;
        let conversation = async {
            self.send_tree(without_results(task), task.blobs).await?;
            self.send(Order::Run(job.clone())).await?;
            within(self.patience, self.input.flush()).await?;
            within(deadline, self.follow(&job, watcher)).await
        };
        conversation.await.map_err(|error| {
            Error::instrument_fault(format!(
                "The sandbox broke down during the run: {error}. This says nothing about the work. Run `reprove doctor`."
            ))
        })
    }

    /// Sends only what differs from what the workspace holds.
    async fn send_tree(&mut self, tree: Tree, blobs: &RequestBlobs) -> io::Result<()> {
        let before = std::mem::replace(&mut self.holds, tree.clone());
        let changes: Vec<_> = before.changes_to(&tree).collect();
        // All of these go first, so that nothing is written through a link, and a file can take a folder's place.
        for (path, _) in changes.iter().filter(|(_, [old, _])| old.is_some()) {
            self.send(Order::Remove(path.as_bytes().to_vec())).await?;
        }
        for (path, [_, new]) in changes {
            let path = path.as_bytes().to_vec();
            match new {
                None => {}
                Some(Entry::Symlink(target)) => self.send(Order::Link { path, target: target.to_vec() }).await?,
                Some(Entry::File { blob, executable }) => {
                    let mut path = Some(path);
                    for part in blobs.parts(blob, CHUNK) {
                        let order = match path.take() {
                            Some(path) => Order::File { path, executable: *executable, data: part? },
                            None => Order::Append(part?),
                        };
                        self.send(order).await?;
                    }
                }
            }
        }
        Ok(())
    }

    async fn follow(&mut self, job: &Job, watcher: &mut dyn Watcher) -> io::Result<Outcome> {
        let started_at = Timestamp::now();
        let (mut stdout, mut stderr, mut collected) = (Vec::new(), Vec::new(), 0);
        while (stdout.len() + stderr.len()) as u64 <= 3 * job.kept_output && collected <= job.collect_limit {
            match self.receive().await? {
                Reply::Records(data) => watcher.records(&data),
                Reply::Collected(part) => {
                    collected += part.len() as u64;
                    watcher.collected(&part);
                }
                Reply::Stdout(data) => stdout.extend(data),
                Reply::Stderr(data) => stderr.extend(data),
                Reply::Ended(ending) => return Ok(Outcome::Ended { started_at, ending, stdout, stderr }),
                Reply::NoRoom => return Ok(Outcome::WorkspaceDidNotFit),
                Reply::Hello { .. } | Reply::Facts(_) | Reply::Fault(_) => break,
            }
        }
        Err(io::Error::other("the supervisor broke the protocol"))
    }

    async fn send(&mut self, order: Order) -> io::Result<()> {
        within(self.patience, self.input.write_all(&order.encode())).await
    }

    async fn receive(&mut self) -> io::Result<Reply> {
        let mut header = [0; 4];
        self.output.read_exact(&mut header).await?;
        let mut body = vec![0; protocol::body_length(header)?];
        self.output.read_exact(&mut body).await?;
        match Reply::decode(&body)? {
            Reply::Fault(message) => Err(io::Error::other(message)),
            reply => Ok(reply),
        }
    }
}

/// Results that the workspace brought along must not pass for fresh ones.
fn without_results(task: &Task) -> Tree {
    let mut tree = task.tree.clone();
    if let Some(own) = &task.orders.junit_xml {
        let stale: Vec<&RelPath> = task.tree.inside(own).map(|(path, _)| path).chain([own]).collect();
        stale.into_iter().for_each(|path| tree.put(path, None));
    }
    tree
}

async fn within<T>(limit: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(limit, work).await.unwrap_or_else(|_| Err(io::Error::other(format!("no answer in {} s", limit.as_secs()))))
}
