//! The only truth: listings, vectors, records and logs, in SQLite or PostgreSQL.
//!
//! Each statement is written once, against [`sql::Backend`]. Writers take turns in both databases,
//! and every write bumps a counter for its [`Topic`], which is how other processes learn of it.
//! All methods block, so async code calls them through `spawn_blocking`.

mod listings;
mod logs;
mod paging;
mod postgres;
mod records;
mod schema;
mod sql;
mod sqlite;
mod vectors;
mod watch;

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use listings::{Head, StoredListing};
pub use logs::{Log, Logged};
pub use paging::page_size;
pub use records::{Kind, WhileRecorded};
pub use sql::Lease;
use sql::{Backend, Sql};
pub use watch::{Subscription, Topic, Writes, let_others_catch_up};

use crate::error::{Code, Result};

/// A handle to the database. Clones share its connections.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    watcher: Arc<watch::Watcher>,
}

impl Store {
    /// Opens the SQLite database in a data folder, and creates both where they are missing.
    pub fn in_folder(data_dir: &Path) -> Result<Self> {
        Self::open(|_| sqlite::Sqlite::in_folder(data_dir))
    }

    /// A store that lasts as long as its handles.
    pub fn in_memory() -> Result<Self> {
        Self::open(|_| sqlite::Sqlite::in_memory())
    }

    /// Connects to PostgreSQL.
    pub fn at_url(url: &str) -> Result<Self> {
        Self::open(|wake| postgres::Postgres::connect(url, wake))
    }

    fn open<B: Backend + 'static>(connect: impl FnOnce(watch::Wake) -> Result<B>) -> Result<Self> {
        let (wake, woken) = watch::Wake::new();
        let backend: Arc<dyn Backend> = Arc::new(connect(wake.clone())?);
        schema::prepare(&*backend)?;
        let watcher = watch::Watcher::start(&backend, wake, woken)?;
        Ok(Self { backend, watcher })
    }

    /// Takes the lease called `name`, unless someone holds it. It ends when dropped, when this
    /// process dies, or when PostgreSQL has not heard from this process for a few seconds.
    pub fn try_lease(&self, name: &str) -> Result<Option<Arc<dyn Lease>>> {
        self.backend.try_lease(name)
    }

    fn read<T>(&self, work: impl FnOnce(&mut dyn Sql) -> Result<T>) -> Result<T> {
        self.backend.read(work)
    }

    /// Runs `work` in one transaction, which fails if `lease` has been lost.
    fn write<T>(&self, lease: Option<&dyn Lease>, work: impl FnOnce(&mut dyn Sql) -> Result<T>) -> Result<T> {
        let outcome = self.backend.write(|sql| match lease {
            Some(lease) if !lease.permits(sql)? => {
                Err(Code::Conflict.because("this work has been taken over or called off"))
            }
            _ => work(sql),
        })?;
        self.watcher.wake();
        Ok(outcome)
    }
}

fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Code::Internal.because(error))
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    // The parser's own message may quote the value, and records hold secrets.
    serde_json::from_str(text)
        .map_err(|error| Code::Storage.because(format!("a stored record is damaged at byte {}", error.column())))
}

/// Seconds since 1970, this many days ago.
fn days_ago(days: i64) -> i64 {
    jiff::Timestamp::now().as_second() - days * 86_400
}
