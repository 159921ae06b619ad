use std::{fs, time::Duration};

use super::*;
use crate::model::{policy::Caller, report::Report};

fn caller(uid: u32) -> Caller {
    Caller { uid, groups: vec![9] }
}

async fn accept(store: &Store, uid: u32, key: Option<&str>) -> Option<Unfinished> {
    let admission = Admission { idempotency_key: key.map(Into::into), ..Admission::default() };
    store.accept(&store.new_id().unwrap(), &caller(uid), &admission, store.new_blob().unwrap()).await.unwrap()
}

async fn finished(store: &Store, uid: u32) -> String {
    let work = accept(store, uid, None).await.unwrap();
    store.finish(&work, store.new_result(), &Report::from(Error::not_run("")), &Default::default()).await.unwrap();
    tokio::time::sleep(Duration::from_millis(2)).await;
    work.id
}

fn files_in(store: &Store, folder: &str) -> usize {
    fs::read_dir(store.folder.join(folder)).unwrap().count()
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_dead_processs_work_is_taken_over_and_only_its_scratch_is_swept() {
    let (_folder, state) = StateDir::temporary();
    let [first, second, embedded] =
        [Mode::Daemon, Mode::Daemon, Mode::Embedded].map(|mode| Store::open(&state, mode).unwrap());
    let work = accept(&first, 1, None).await.unwrap();
    first.new_blob().unwrap().path.keep().unwrap();
    second.sweep().await.unwrap();
    assert!(second.adopt_abandoned().await.unwrap().is_empty() && files_in(&second, blobs::UPLOADS) == 2);

    drop(first);
    assert!(embedded.adopt_abandoned().await.unwrap().is_empty());
    embedded.sweep().await.unwrap();
    let adopted = second.adopt_abandoned().await.unwrap();
    assert_eq!((&adopted[0].id, &adopted[0].caller.groups), (&work.id, &vec![9]));
    assert!(second.open_upload(&work.upload).is_ok() && files_in(&second, blobs::UPLOADS) == 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_is_used_once_by_each_caller() {
    let (_folder, state) = StateDir::temporary();
    let store = Store::open(&state, Mode::Daemon).unwrap();
    for (uid, is_new) in [(1, true), (1, false), (2, true)] {
        assert_eq!(accept(&store, uid, Some("k")).await.is_some(), is_new);
    }
    assert_eq!(files_in(&store, blobs::UPLOADS), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn retention_takes_the_oldest_of_one_caller_and_nothing_unfinished() {
    let (_folder, state) = StateDir::temporary();
    let store = Store::open(&state, Mode::Daemon).unwrap();
    let waiting = accept(&store, 1, None).await.unwrap().id;
    let [_, _, middle, newest] =
        [finished(&store, 2).await, finished(&store, 1).await, finished(&store, 1).await, finished(&store, 1).await];
    let (hour, all) = (Duration::from_secs(3600), store.stored_bytes(1).await.unwrap());
    for (max_age, max_bytes, min_age, left) in [
        (hour, all, Duration::ZERO, 4),
        (hour, 0, hour, 4),
        (hour, all - 1, Duration::ZERO, 3),
        (Duration::ZERO, all, hour, 1),
    ] {
        store.retain(1, &Rule { max_age, max_bytes, min_age }, &mut Removed::default()).await.unwrap();
        let ids: Vec<_> = store.list(&caller(1), None, 9).await.unwrap().into_iter().map(|row| row.id).collect();
        assert!(ids.len() == left && ids.contains(&waiting), "{ids:?}");
        assert_eq!([ids.contains(&middle), ids.contains(&newest)], [left > 1; 2]);
    }
    assert_eq!((store.stored_bytes(1).await.unwrap(), files_in(&store, blobs::RESULTS)), (0, 1));
}

#[test]
fn a_torn_audit_line_does_not_spoil_the_next() {
    let (_folder, state) = StateDir::temporary();
    let store = Store::open(&state, Mode::Daemon).unwrap();
    fs::write(store.folder.join("audit.jsonl"), "{\"tor").unwrap();
    store.audit(7, "accepted", "a\nb".into()).unwrap();
    let log = fs::read_to_string(store.folder.join("audit.jsonl")).unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(log.lines().nth(1).unwrap()).unwrap()["detail"], "a\nb");
}
