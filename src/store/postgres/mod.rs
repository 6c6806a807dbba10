//! PostgreSQL 14 or later, shared by replicas.
//!
//! A lease is an advisory lock of the very session that writes. The server ends a session that has
//! been silent for [`LEASE_SECONDS`], so a paused replica loses its leases together with its means
//! to write under them.

mod address;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::sql::{Access, Backend, Cell, EachRow, Lease, Sql};
use super::watch::Wake;
use crate::error::{Code, Error, Result};
use crate::runtime::OwnRuntime;

const LEASE_SECONDS: u64 = 6;
const HEARTBEAT: Duration = Duration::from_secs(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Covers waiting for another replica's longest write.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);
/// Advisory locks are per database, so the schema is part of each key.
const LOCK_KEY: &str = "hashtextextended(current_schema() || ' toolscout ' || $1, 0)";

pub struct Postgres {
    /// Drives the connections, so that callers need no runtime of their own.
    runtime: OwnRuntime,
    config: Config,
    tls: MakeRustlsConnect,
    wake: Wake,
    writer: Mutex<Option<Arc<Session>>>,
    idle_readers: Mutex<Vec<Arc<Session>>>,
}

struct Session {
    client: Client,
    handle: Handle,
    driver: tokio::task::AbortHandle,
    statements: Mutex<HashMap<String, Statement>>,
    /// PostgreSQL would grant a session its own lock a second time.
    leases: Mutex<HashSet<String>>,
    /// Leases that were dropped, to be unlocked between transactions.
    released: Mutex<Vec<String>>,
}

impl Postgres {
    pub fn connect(url: &str, wake: Wake) -> Result<Self> {
        let (config, tls) = address::parse(url)?;
        let runtime = OwnRuntime::start(Builder::new_multi_thread().worker_threads(1).thread_name("postgres"))?;
        Ok(Self { runtime, config, tls, wake, writer: Mutex::default(), idle_readers: Mutex::default() })
    }

    fn open_session(&self) -> Result<Arc<Session>> {
        let connecting = self.config.connect(self.tls.clone());
        let (client, mut connection) = wait(&self.runtime.handle, CONNECT_TIMEOUT, connecting)?;
        let wake = self.wake.clone();
        let driver = self.runtime.handle.spawn(async move {
            let mut messages = futures::stream::poll_fn(move |context| connection.poll_message(context));
            while let Some(Ok(message)) = messages.next().await {
                if matches!(message, AsyncMessage::Notification(_)) {
                    wake.wake();
                }
            }
        });
        Ok(Arc::new(Session {
            client,
            handle: self.runtime.handle.clone(),
            driver: driver.abort_handle(),
            statements: Mutex::default(),
            leases: Mutex::default(),
            released: Mutex::default(),
        }))
    }

    fn open_reader(&self) -> Result<Arc<Session>> {
        let session = self.open_session()?;
        session.batch("LISTEN toolscout")?;
        Ok(session)
    }

    fn open_writer(&self) -> Result<Arc<Session>> {
        let session = self.open_session()?;
        session.batch(&format!(
            "SET idle_session_timeout = '{LEASE_SECONDS}s'; SET idle_in_transaction_session_timeout = '{LEASE_SECONDS}s'"
        ))?;
        let beating = Arc::downgrade(&session);
        self.runtime.handle.spawn(async move {
            while let Some(session) = beating.upgrade().filter(|session| session.is_open()) {
                session.beat().await;
                drop(session);
                tokio::time::sleep(HEARTBEAT).await;
            }
        });
        Ok(session)
    }

    /// Runs `work` on the writing session, which is opened again if it was lost.
    fn with_writer<T>(&self, work: impl FnOnce(&Arc<Session>) -> Result<T>) -> Result<T> {
        let mut writer = self.writer.lock();
        let session = match writer.take().filter(|session| session.is_open()) {
            Some(session) => session,
            None => self.open_writer()?,
        };
        work(writer.insert(session))
    }
}

impl Backend for Postgres {
    fn transaction(&self, access: Access, work: &mut dyn FnMut(&mut dyn Sql) -> Result<()>) -> Result<()> {
        if access == Access::Write {
            let begin = format!("BEGIN; SELECT pg_advisory_xact_lock({})", LOCK_KEY.replace("$1", "'write'"));
            return self.with_writer(|session| session.transaction(&begin, work, "NOTIFY toolscout; COMMIT"));
        }
        let idle = std::iter::from_fn(|| self.idle_readers.lock().pop()).find(|session| session.is_open());
        let session = idle.map_or_else(|| self.open_reader(), Ok)?;
        let outcome = session.transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", work, "COMMIT");
        self.idle_readers.lock().push(session);
        outcome
    }

    fn try_lease(&self, name: &str) -> Result<Option<Arc<dyn Lease>>> {
        self.with_writer(|session| {
            let lock = format!("SELECT pg_try_advisory_lock({LOCK_KEY})::int::bigint");
            let sql: &mut dyn Sql = &mut &**session;
            if session.leases.lock().contains(name) || sql.number(&lock, &[Cell::Text(name)])? == 0 {
                return Ok(None);
            }
            session.leases.lock().insert(name.into());
            Ok(Some(Arc::new(SessionLock { session: session.clone(), name: name.into() }) as Arc<dyn Lease>))
        })
    }

    fn announces_writes(&self) -> bool {
        true
    }
}

impl Session {
    fn is_open(&self) -> bool {
        !self.client.is_closed() && !self.driver.is_finished()
    }

    /// Keeps the session alive and gives back dropped leases.
    async fn beat(&self) {
        let released = std::mem::take(&mut *self.released.lock());
        for name in released {
            let unlock = format!("SELECT pg_advisory_unlock({LOCK_KEY})");
            // This fails inside a transaction that is being rolled back; the next beat tries again.
            if self.client.query_typed(&unlock, &[(&name, Type::TEXT)]).await.is_err() {
                self.released.lock().push(name);
            }
        }
        let _ = self.client.batch_execute("").await;
    }

    fn transaction(&self, begin: &str, work: &mut dyn FnMut(&mut dyn Sql) -> Result<()>, commit: &str) -> Result<()> {
        let outcome = self.batch(begin).and_then(|()| work(&mut &*self)).and_then(|()| self.batch(commit));
        if outcome.is_err() && wait(&self.handle, CONNECT_TIMEOUT, self.client.batch_execute("ROLLBACK")).is_err() {
            self.driver.abort();
        }
        outcome
    }

    fn batch(&self, statements: &str) -> Result<()> {
        wait(&self.handle, STATEMENT_TIMEOUT, self.client.batch_execute(statements))
    }

    fn prepared(&self, text: &str) -> Result<Statement> {
        if let Some(statement) = self.statements.lock().get(text) {
            return Ok(statement.clone());
        }
        let statement = wait(&self.handle, STATEMENT_TIMEOUT, self.client.prepare(text))?;
        self.statements.lock().insert(text.into(), statement.clone());
        Ok(statement)
    }
}

fn wait<T>(
    handle: &Handle,
    limit: Duration,
    request: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let _context = handle.enter();
    match futures::executor::block_on(tokio::task::unconstrained(tokio::time::timeout(limit, request))) {
        Ok(answer) => Ok(answer?),
        Err(_) => Err(Code::Storage.because(format!("PostgreSQL did not answer within {} s", limit.as_secs()))),
    }
}

fn bind<'a>(parameters: &'a [Cell<'_>]) -> Vec<&'a (dyn ToSql + Sync)> {
    let bound = parameters.iter().map(|cell| match cell {
        Cell::Int(value) => value as &(dyn ToSql + Sync),
        Cell::Text(value) => value as _,
        Cell::Blob(value) => value as _,
    });
    bound.collect()
}

impl Sql for &Session {
    fn execute(&mut self, statement: &str, parameters: &[Cell<'_>]) -> Result<u64> {
        wait(&self.handle, STATEMENT_TIMEOUT, self.client.execute(&self.prepared(statement)?, &bind(parameters)))
    }

    fn each_row(&mut self, statement: &str, parameters: &[Cell<'_>], each: EachRow<'_>) -> Result<()> {
        for row in
            wait(&self.handle, STATEMENT_TIMEOUT, self.client.query(&self.prepared(statement)?, &bind(parameters)))?
        {
            let cells = row.columns().iter().enumerate().map(|(index, column)| match *column.type_() {
                Type::INT8 => row.try_get(index).map(Cell::Int),
                Type::BYTEA => row.try_get(index).map(Cell::Blob),
                _ => row.try_get(index).map(Cell::Text),
            });
            each(&cells.collect::<Result<Vec<_>, _>>()?)?;
        }
        Ok(())
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        let count = "SELECT COUNT(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename::text = $1";
        Ok((self as &mut dyn Sql).number(count, &[Cell::Text(name)])? > 0)
    }
}

struct SessionLock {
    session: Arc<Session>,
    name: String,
}

impl Lease for SessionLock {
    fn is_held(&self) -> bool {
        self.session.is_open()
    }
}

impl Drop for SessionLock {
    fn drop(&mut self) {
        self.session.leases.lock().remove(&self.name);
        self.session.released.lock().push(std::mem::take(&mut self.name));
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        // The server's detail line can quote a stored row, so only its headline is passed on.
        let cause = match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(source)) => format!("{error}: {source}"),
            (None, None) => error.to_string(),
        };
        Code::Storage.because(format!("PostgreSQL: {cause}"))
    }
}
