//! What a caller hears while it waits.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::{
    report::{Log, Report},
    runners::Collector,
    sandbox::Watcher,
};

const COUNT_EVERY: Duration = Duration::from_millis(200);
/// A caller that stops reading loses its answer, and holds nothing up for longer than this.
const SLOW_READER: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Stage(String),
    Detail(String),
    Log(Log),
    /// Always the last event.
    Report(Box<Report>),
}

pub struct Events(mpsc::Sender<Event>);

impl Events {
    pub fn channel() -> (Self, mpsc::Receiver<Event>) {
        let (sender, receiver) = mpsc::channel(8);
        (Self(sender), receiver)
    }

    /// Nobody hears these.
    pub fn muted() -> Self {
        Self::channel().0
    }

    pub async fn send(&self, event: Event) {
        if self.0.send_timeout(event, SLOW_READER).await.is_err() {
            tracing::debug!("the caller is no longer reading");
        }
    }

    pub fn watch(&self, label: String, collector: Collector) -> RunWatcher<'_> {
        RunWatcher { events: self, label, collector, file: Vec::new(), last_count: Instant::now() }
    }
}

/// Collects a run's results, and passes its progress on if the caller is keeping up.
pub struct RunWatcher<'a> {
    events: &'a Events,
    label: String,
    pub collector: Collector,
    file: Vec<u8>,
    last_count: Instant,
}

impl Watcher for RunWatcher<'_> {
    fn stage(&mut self, stage: &str) {
        let _ = self.events.0.try_send(Event::Stage(format!("{stage} {}", self.label)));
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
            let _ = self.events.0.try_send(Event::Detail(self.collector.so_far().to_string()));
        }
    }
}
