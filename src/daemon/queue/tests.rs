//! The queue, the scheduler and the store together, with a back end that starts no sandbox.

use std::sync::{Arc, Mutex};

use axum::body::Body;
use serde_json::json;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::{Backend, MAX_STARTS, Queue};
use crate::{
    bundle::Record,
    config::Config,
    daemon::{
        events::Events,
        scheduler::Slot,
        settings::{Settings, SharedSettings},
        shutdown::Shutdown,
        upload::{Upload, Uploads},
    },
    model::{
        Error, Reason,
        policy::Caller,
        report::{Mode, Report},
    },
    state::StateDir,
    store::{State, Store},
};

/// The code of every report that the fake gives.
const JUDGED: Reason = Reason::NotRun;

/// Says which request it has started, and finishes one for each permit.
struct FakeBackend {
    started: mpsc::UnboundedSender<String>,
    may_finish: Semaphore,
    finished: Mutex<Vec<String>>,
}

impl Backend for FakeBackend {
    async fn verify(
        &self,
        _: &Caller,
        upload: Upload,
        _: &Slot,
        _: Events<'_>,
        cancel: &CancellationToken,
    ) -> (Report, Record) {
        let name = upload.request.run["run_id"].as_str().unwrap().to_owned();
        assert_ne!(name, "panics");
        self.started.send(name.clone()).unwrap();
        if let Some(permit) = cancel.run_until_cancelled(self.may_finish.acquire()).await {
            permit.unwrap().forget();
            self.finished.lock().unwrap().push(name);
        }
        (Error::not_run("").into(), Record::default())
    }
}

/// A daemon with one slot.
struct Daemon {
    queue: Arc<Queue<FakeBackend>>,
    started: mpsc::UnboundedReceiver<String>,
}

fn caller(uid: u32) -> Caller {
    Caller { uid, groups: Vec::new() }
}

impl Daemon {
    async fn start(state: &StateDir) -> Self {
        let mut config = Config::default();
        config.concurrent_runs = 1.try_into().unwrap();
        let settings = SharedSettings::new(Settings::load(config).unwrap());
        let (store, shutdown) = (Arc::new(Store::open(state, Mode::Daemon).unwrap()), Shutdown::default());
        let uploads = Arc::new(Uploads::new(settings.clone(), state.clone(), store.clone(), shutdown.clone()));
        let (sender, started) = mpsc::unbounded_channel();
        let backend = FakeBackend { started: sender, may_finish: Semaphore::new(0), finished: Mutex::default() };
        let queue = Queue::new(Arc::new(backend), Mode::Daemon, settings, store, uploads, shutdown);
        queue.recover().await.unwrap();
        Self { queue, started }
    }

    async fn submit(&self, uid: u32, name: &str, key: Option<&str>) -> Result<String, Error> {
        let request = json!({"version": 1, "run": {"run_id": name}, "claims": {}}).to_string();
        let mut header = tar::Header::new_gnu();
        header.set_size(request.len() as u64);
        let mut archive = tar::Builder::new(Vec::new());
        archive.append_data(&mut header, "request.json", request.as_bytes()).unwrap();
        let arrival =
            self.queue.uploads.receive(&caller(uid), Body::from(archive.into_inner().unwrap()), false).await?;
        let cancel = self.queue.shutdown.abort.child_token();
        Ok(self.queue.clone().accept(caller(uid), arrival, key.map(Into::into), cancel).await?.0)
    }

    async fn next_started(&mut self) -> String {
        self.started.recv().await.unwrap()
    }

    fn let_finish(&self, count: usize) {
        self.queue.backend.may_finish.add_permits(count);
    }

    fn finished(&self) -> Vec<String> {
        self.queue.backend.finished.lock().unwrap().clone()
    }

    async fn code_of(&self, uid: u32, id: &str) -> Reason {
        self.queue.settled(&caller(uid), id).await.unwrap().reason_code
    }

    async fn stop(self) {
        let Shutdown { tasks, draining, abort } = &self.queue.shutdown;
        draining.cancel();
        abort.cancel();
        tasks.close();
        tasks.wait().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_callers_backlog_does_not_hold_up_another() {
    let (_folder, state) = StateDir::temporary();
    let daemon = Daemon::start(&state).await;
    let mut last = String::new();
    for name in ["a1", "a2", "a3"] {
        last = daemon.submit(1, name, None).await.unwrap();
    }
    daemon.submit(2, "b1", None).await.unwrap();
    assert_eq!((daemon.queue.unfinished(), daemon.queue.scheduler.taken()), (4, 1));
    daemon.let_finish(4);
    assert_eq!(daemon.code_of(1, &last).await, JUDGED);
    assert_eq!(daemon.finished(), ["a1", "b1", "a2", "a3"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancelled_request_gets_no_report_and_frees_its_slot() {
    let (_folder, state) = StateDir::temporary();
    let mut daemon = Daemon::start(&state).await;
    let running = daemon.submit(1, "running", None).await.unwrap();
    let waiting = daemon.submit(1, "waiting", None).await.unwrap();
    daemon.submit(1, "next", None).await.unwrap();
    assert_eq!(daemon.next_started().await, "running");
    assert_eq!(daemon.queue.cancel(&caller(2), &running).await.err().unwrap().code(), Reason::NotFound);
    for id in [waiting, running] {
        assert_eq!(daemon.queue.cancel(&caller(1), &id).await.unwrap().reason_code, Reason::Cancelled);
    }
    assert_eq!(daemon.next_started().await, "next");
    daemon.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_stands_for_one_request() {
    let (_folder, state) = StateDir::temporary();
    let daemon = Daemon::start(&state).await;
    let id = daemon.submit(1, "first", Some("key")).await.unwrap();
    assert_eq!(daemon.submit(1, "first", Some("key")).await.unwrap(), id);
    assert_eq!(daemon.submit(1, "other", Some("key")).await.unwrap_err().code(), Reason::BadInput);
    daemon.let_finish(3);
    assert_eq!(daemon.code_of(1, &id).await, JUDGED);
    assert_eq!(daemon.finished(), ["first"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_of_the_back_end_is_our_fault_and_the_queue_goes_on() {
    let (_folder, state) = StateDir::temporary();
    let daemon = Daemon::start(&state).await;
    daemon.let_finish(1);
    for (name, code) in [("panics", Reason::InstrumentFault), ("next", JUDGED)] {
        let id = daemon.submit(1, name, None).await.unwrap();
        assert_eq!(daemon.code_of(1, &id).await, code);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_next_daemon_finishes_what_was_running_or_waiting() {
    let (_folder, state) = StateDir::temporary();
    let mut first = Daemon::start(&state).await;
    first.submit(1, "running", None).await.unwrap();
    let waiting = first.submit(1, "waiting", None).await.unwrap();
    first.next_started().await;
    first.stop().await;

    let second = Daemon::start(&state).await;
    second.let_finish(2);
    assert_eq!(second.code_of(1, &waiting).await, JUDGED);
    assert_eq!(second.finished(), ["running", "waiting"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_under_which_daemons_keep_dying_is_given_up() {
    let (_folder, state) = StateDir::temporary();
    let mut first = Daemon::start(&state).await;
    let id = first.submit(1, "deadly", None).await.unwrap();
    first.next_started().await;
    let store = first.queue.store.clone();
    first.stop().await;
    for _ in 0..MAX_STARTS {
        store.start(&id).await.unwrap();
    }
    assert!(store.row(&caller(1), &id).await.unwrap().state != State::Finished);
    drop(store);

    let last = Daemon::start(&state).await;
    last.let_finish(1);
    assert_eq!(last.code_of(1, &id).await, Reason::Interrupted);
    assert!(last.finished().is_empty());
}
