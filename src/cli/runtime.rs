//! Runs a command's work, and ends without waiting for what it left in the background.

use std::{panic, thread};

use tokio::runtime::Builder;

use crate::model::Error;

const WORKER: &str = "reprove-worker";

pub fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    block_on_threads(Builder::new_multi_thread(), work)
}

pub fn block_on_threads<T>(mut threads: Builder, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = threads
        .thread_name(WORKER)
        .enable_all()
        .build()
        .map_err(|error| Error::instrument_fault(format!("Cannot start threads: {error}.")))?;
    let outcome = runtime.block_on(work);
    // A task in `block_in_place` outlives the runtime, and tokio ends it with a panic at its next timer.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if thread::current().name() != Some(WORKER) {
            report(panic);
        }
    }));
    runtime.shutdown_background();
    outcome
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, time::Duration};

    use futures_util::FutureExt;
    use tokio::{
        sync::oneshot,
        task::{block_in_place, coop::unconstrained},
        time::sleep,
    };

    use super::*;

    #[test]
    fn a_task_that_outlives_the_command_ends_quietly() {
        let (report, (reported, reports)) = (panic::take_hook(), mpsc::channel());
        panic::set_hook(Box::new(move |panic| {
            let _ = reported.send(thread::current().id());
            report(panic);
        }));
        let ((release, released), (alive, ended)) = (mpsc::channel::<()>(), mpsc::channel::<()>());
        let (blocked, is_blocked) = oneshot::channel();
        let straggler = async move {
            let _alive = alive;
            let _ = block_in_place(|| blocked.send(thread::current().id()).map(|()| released.recv()));
            // It never yields, so it is still running when the timers are gone.
            for _ in 0..5000 {
                unconstrained(sleep(Duration::from_secs(1))).now_or_never();
                thread::sleep(Duration::from_millis(1));
            }
        };
        let mut one_worker = Builder::new_multi_thread();
        one_worker.worker_threads(1);
        let its_thread = block_on_threads(one_worker, async {
            tokio::spawn(straggler);
            let its_thread = is_blocked.await.unwrap();
            // Once this has run, another thread has taken over as the worker, and can shut the runtime down.
            tokio::spawn(async {}).await.unwrap();
            Ok(its_thread)
        });
        drop(release);
        assert!(ended.recv().is_err());
        let its_thread = its_thread.unwrap();
        assert!(reports.try_iter().all(|thread| thread != its_thread));
    }
}
