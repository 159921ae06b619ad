//! Opening the SQLite file, and bringing its format up to date.

use std::{fs::File, path::Path, time::Duration};

use rusqlite::{
    Connection, ErrorCode, OpenFlags, Row, ToSql,
    types::{Assign, Type},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    model::Error,
    state::{disk_is_full, unwritable},
};

pub const FILE: &str = "store.sqlite";
const PATIENCE: Duration = Duration::from_secs(30);
/// The file's `user_version` is how many of these it has had. Add to the list, and never edit one.
const MIGRATIONS: [&str; 2] = [include_str!("schema/1.sql"), include_str!("schema/2.sql")];

pub fn open(folder: &Path) -> Result<Connection, Error> {
    open_with(folder, &MIGRATIONS)
}

fn open_with(folder: &Path, migrations: &[&str]) -> Result<Connection, Error> {
    // SQLite does not wait for another process while it changes the journal mode.
    let turn = File::open(folder).and_then(|folder| folder.lock().map(|()| folder)).map_err(unwritable(folder))?;
    let mut database = Connection::open(folder.join(FILE))?;
    database.busy_timeout(PATIENCE)?;
    let version: usize = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > migrations.len() {
        return Err(Error::bad_configuration(format!(
            "{} has format version {version}, and this release reads up to {}. Use a later release.",
            folder.join(FILE).display(),
            migrations.len()
        )));
    }
    database.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 128",
    )?;
    for (done, migration) in migrations.iter().enumerate().skip(version) {
        let step = database.transaction()?;
        step.execute_batch(migration)?;
        step.pragma_update(None, "user_version", done + 1)?;
        step.commit()?;
    }
    turn.unlock().map_err(unwritable(folder))?;
    Ok(database)
}

/// Reads every page, through a connection of its own, since an older one answers from its cache.
pub fn check(folder: &Path) -> Result<(), Error> {
    let database = Connection::open_with_flags(folder.join(FILE), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    database.busy_timeout(PATIENCE)?;
    let answer: String = database.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if answer != "ok" {
        return Err(damaged(answer.lines().last().unwrap_or_default()));
    }
    let every_table = "SELECT record_at FROM verifications, usage, petitions LIMIT 0";
    database.prepare(every_table).map(drop).map_err(|_| damaged("a table is missing"))
}

fn damaged(cause: &str) -> Error {
    Error::instrument_fault(format!(
        "The database store/{FILE} in the state folder is damaged: {cause}. Stop the daemon, if there is one, and \
         restore store/{FILE}* from a backup or move those files aside. A new database has no verdicts or approvals."
    ))
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let remedy = match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => return disk_is_full(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => return damaged(&error.to_string()),
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                "It must be a file that reprove's user can write, in a folder that the same user can write."
            }
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => "End the other program that has it open.",
            _ => "Check the disk. If the file is damaged, move it aside.",
        };
        Error::instrument_fault(format!("Cannot use store/{FILE} in the state folder: {error}. {remedy}"))
    }
}

/// A column that holds JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        let text =
            serde_json::to_string(&self.0).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()));
        text?.to_sql(place)
    }
}

/// SQL's null reads as JSON's.
pub fn json<T: DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<T> {
    serde_json::from_str(row.get::<_, Option<String>>(column)?.as_deref().unwrap_or("null"))
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_keeps_the_data_or_changes_nothing_and_a_later_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let kept = |database: Connection| database.query_row("SELECT sum(bytes) FROM usage", [], |row| row.get(0));
        open(folder.path()).unwrap().execute("INSERT INTO usage VALUES (1, 5)", []).unwrap();

        let with = |next| open_with(folder.path(), &[&MIGRATIONS[..], &[next]].concat());
        assert!(with("DELETE FROM usage; nonsense").is_err());
        assert_eq!(kept(open(folder.path()).unwrap()), Ok(5));
        for _ in 0..2 {
            assert_eq!(kept(with("UPDATE usage SET bytes = bytes * 2").unwrap()), Ok(10));
        }
        assert!(open(folder.path()).unwrap_err().reason.contains("Use a later release"));
    }
}
