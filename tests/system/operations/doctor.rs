//! `doctor` names what would stop a claim, when that is not the sandbox.

use crate::support::{Daemon, Lab};

const REFUSED: &str = "UNSUPPORTED_ENVIRONMENT";

#[test]
fn a_store_that_breaks_under_a_daemon_is_named_with_its_remedy() {
    let lab = Lab::new();
    for (damage, cause, remedy) in [
        ("rmdir uploads", "uploads is gone", "Restart the daemon"),
        ("rmdir results", "results is gone", "Restart the daemon"),
        ("rmdir uploads; touch uploads", "uploads: Not a directory", "Move aside"),
        ("mkdir audit.jsonl", "audit.jsonl: Is a directory", "Move aside"),
        ("rm store.sqlite*", "store.sqlite is gone", "Restart the daemon"),
        ("cp store.sqlite copy; mv copy store.sqlite", "was replaced", "Restart the daemon"),
    ] {
        let daemon = Daemon::start(&lab);
        lab.shell(&format!("cd ../state/store; {damage}"));
        lab.run(&daemon.with(&["doctor"])).is(REFUSED, "no_store").says(cause).says(remedy);
        drop(daemon);
        lab.shell("rm -r ../state/store");
    }
}

#[test]
fn a_damaged_database_is_named_and_its_remedy_works() {
    let lab = Lab::new();
    // The header, which fails the opening, and a later page, which only a claim would have read.
    for page in [0, 2] {
        lab.run(&["doctor"]).is("supported", "isolation_proved");
        let database = rusqlite::Connection::open(lab.path("state/store/store.sqlite")).unwrap();
        database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        drop(database);
        lab.shell(&format!("yes | dd of=../state/store/store.sqlite bs=4096 seek={page} count=1 conv=notrunc"));
        lab.run(&["doctor"]).is(REFUSED, "no_store").says("is damaged").says("move those files aside");
        lab.shell("mv ../state/store/store.sqlite* ..");
    }
}

#[test]
fn a_short_disk_and_a_bad_configuration_are_not_called_failed_isolation() {
    let lab = Lab::new();
    lab.configure("min_free_mib = 4000000000");
    lab.run(&["doctor"]).is(REFUSED, "no_store").says("min_free_mib");
    lab.configure("sokcet = 'a'");
    lab.run(&["doctor"]).is(REFUSED, "not_ready").says("sokcet");
}
