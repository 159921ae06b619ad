//! What a caller hears while it waits.

use std::time::{Duration, Instant};

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use crate::{
    model::report::{Log, Report},
    runners::Collector,
    sandbox::Watcher,
    store::ResultWriter,
};

const COUNT_EVERY: Duration = Duration::from_millis(200);

/// One line of a verification's event stream.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Always the first event: the verification's id. The request is on disk.
    Accepted(String),
    Stage(String),
    Detail(String),
    Log(Log),
    /// The last event. A stream that ends without one was cut short by the daemon's stop.
    Report(Box<Report>),
}

impl Event {
    pub fn line(&self) -> Bytes {
        (serde_json::to_string(self).unwrap_or_default() + "\n").into()
    }
}

/// Progress goes to whoever is following and keeping up. Logs go to the store.
#[derive(Clone, Copy, Default)]
pub struct Events<'a>(Option<(&'a broadcast::Sender<Bytes>, &'a ResultWriter)>);

impl<'a> Events<'a> {
    pub fn new(progress: &'a broadcast::Sender<Bytes>, result: &'a ResultWriter) -> Self {
        Self(Some((progress, result)))
    }

    /// Nobody hears these.
    pub fn muted() -> Self {
        Self(None)
    }

    pub fn keep(self, log: &Log) {
        if let Some((_, result)) = &self.0 {
            result.log(log);
        }
    }

    pub fn announce(self, event: &Event) {
        if let Some((progress, _)) = &self.0 {
            let _ = progress.send(event.line());
        }
    }

    pub fn watch(self, label: String, collector: Collector) -> RunWatcher<'a> {
        RunWatcher { events: self, label, collector, file: Vec::new(), last_count: Instant::now() }
    }
}

/// Collects a run's results, and passes its progress on.
pub struct RunWatcher<'a> {
    events: Events<'a>,
    label: String,
    pub collector: Collector,
    file: Vec<u8>,
    last_count: Instant,
}

impl Watcher for RunWatcher<'_> {
    fn stage(&mut self, stage: &str) {
        self.events.announce(&Event::Stage(format!("{stage} {}", self.label)));
    }

    fn runners(&self) -> &[String] {
        self.collector.runners()
    }

    fn collected(&mut self, part: &[u8]) {
        self.file.extend(part);
        if part.is_empty() {
            self.collector.feed_junit(&std::mem::take(&mut self.file));
        }
    }

    fn records(&mut self, data: &[u8]) {
        self.collector.feed(data);
        if self.last_count.elapsed() > COUNT_EVERY {
            self.last_count = Instant::now();
            self.events.announce(&Event::Detail(self.collector.so_far().to_string()));
        }
    }
}
