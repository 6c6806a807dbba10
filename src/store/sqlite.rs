//! SQLite in a data folder, with file locks as leases.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ToSql, Transaction, TransactionBehavior, params_from_iter};

use super::sql::{Access, Backend, Cell, EachRow, Lease, Sql, wrong_type};
use crate::catalog::Fingerprint;
use crate::error::{Code, Error, Result};
use crate::owner_only;

const FILE_NAME: &str = "toolscout.db";
/// Longer than the longest write, which is the first import of a very large catalog.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Sqlite {
    writer: Mutex<Connection>,
    idle_readers: Mutex<Vec<Connection>>,
    /// `None` in memory, where the writer's connection is the only way in.
    folder: Option<PathBuf>,
}

impl Sqlite {
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let open = || -> Result<Connection> {
            owner_only::create_folder(&folder.join("locks"))?;
            // Two processes that switch a new file to WAL at once do not wait for each other.
            let turn = private_file(&folder.join("locks/open"))?;
            turn.lock()?;
            let path = folder.join(FILE_NAME);
            // Only when new: closing a file drops the locks that SQLite holds on it in this process.
            if !path.exists() {
                private_file(&path)?;
            }
            let writer = connect(folder)?;
            writer.execute_batch(
                "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 33554432",
            )?;
            Ok(writer)
        };
        let writer = open().map_err(|error| {
            Code::Storage.because(format!(
                "cannot use the data folder {}: {error}; name another with --data-dir",
                folder.display()
            ))
        })?;
        Ok(Self { writer: Mutex::new(writer), idle_readers: Mutex::default(), folder: Some(folder.into()) })
    }

    pub fn in_memory() -> Result<Self> {
        Ok(Self { writer: Mutex::new(Connection::open_in_memory()?), idle_readers: Mutex::default(), folder: None })
    }
}

fn connect(folder: &Path) -> Result<Connection> {
    let connection = Connection::open(folder.join(FILE_NAME))?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);
    // Erased feedback and credentials must not stay readable in free pages.
    connection.execute_batch("PRAGMA secure_delete = ON")?;
    Ok(connection)
}

/// Opens a file that only its owner can read. SQLite gives its side files the same mode.
fn private_file(path: &Path) -> std::io::Result<File> {
    owner_only::file_options().write(true).open(path)
}

impl Backend for Sqlite {
    fn transaction(&self, access: Access, work: &mut dyn FnMut(&mut dyn Sql) -> Result<()>) -> Result<()> {
        let mut run = |connection: &mut Connection, behavior| {
            let mut transaction = connection.transaction_with_behavior(behavior)?;
            work(&mut transaction)?;
            Ok(transaction.commit()?)
        };
        match &self.folder {
            Some(folder) if access == Access::Read => {
                let idle = self.idle_readers.lock().pop();
                let mut reader = idle.map_or_else(|| connect(folder), Ok)?;
                let outcome = run(&mut reader, TransactionBehavior::Deferred);
                self.idle_readers.lock().push(reader);
                outcome
            }
            _ => run(&mut self.writer.lock(), TransactionBehavior::Immediate),
        }
    }

    fn try_lease(&self, name: &str) -> Result<Option<Arc<dyn Lease>>> {
        let Some(folder) = &self.folder else { return Ok(Some(Arc::new(FileLock(None)))) };
        let file = private_file(&folder.join("locks").join(Fingerprint::of(name).to_string()))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Arc::new(FileLock(Some(file))))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(Code::Storage.because(format!("cannot lock in the data folder: {error}")))
            }
        }
    }

    fn announces_writes(&self) -> bool {
        self.folder.is_none()
    }
}

struct FileLock(Option<File>);

impl Lease for FileLock {
    fn is_held(&self) -> bool {
        true
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child between fork and exec shares the descriptor.
        let _ = self.0.as_ref().map(File::unlock);
    }
}

impl Sql for Transaction<'_> {
    fn execute(&mut self, statement: &str, parameters: &[Cell<'_>]) -> Result<u64> {
        Ok(self.prepare_cached(&statement.replace('$', "?"))?.execute(params_from_iter(parameters))? as u64)
    }

    fn each_row(&mut self, statement: &str, parameters: &[Cell<'_>], each: EachRow<'_>) -> Result<()> {
        let mut statement = self.prepare_cached(&statement.replace('$', "?"))?;
        let columns = statement.column_count();
        let mut rows = statement.query(params_from_iter(parameters))?;
        while let Some(row) = rows.next()? {
            let cells = (0..columns).map(|column| match row.get_ref(column)? {
                ValueRef::Integer(value) => Ok(Cell::Int(value)),
                ValueRef::Text(value) => str::from_utf8(value).map(Cell::Text).map_err(|_| wrong_type()),
                ValueRef::Blob(value) => Ok(Cell::Blob(value)),
                _ => Err(wrong_type()),
            });
            each(&cells.collect::<Result<Vec<_>>>()?)?;
        }
        Ok(())
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        // A query, because `table_exists` answers from the schema as this connection last saw it.
        let count = "SELECT COUNT(*) FROM sqlite_schema WHERE name = $1";
        Ok((self as &mut dyn Sql).number(count, &[Cell::Text(name)])? > 0)
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match *self {
            Cell::Int(value) => value.to_sql(parameter),
            Cell::Text(value) => value.to_sql(parameter),
            Cell::Blob(value) => value.to_sql(parameter),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let remedy = match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DiskFull | rusqlite::ErrorCode::SystemIoFailure) => {
                "; check the free space on the data folder's disk"
            }
            _ => "",
        };
        Code::Storage.because(format!("SQLite: {error}{remedy}"))
    }
}
