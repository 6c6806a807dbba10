//! Following the catalog as it changes.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use futures::future::OptionFuture;
use serde::Serialize;
use tokio::sync::watch;

use super::ChangeEntry;
use crate::catalog::Change;
use crate::engine::Engine;
use crate::error::Result;
use crate::policy::{Caller, Right};
use crate::sources::ServerStatus;
use crate::store::{Kind, Log, Topic, Writes};

const CHANGES_AT_ONCE: usize = 100;
/// Gathers a burst of writes into one reading.
const SETTLING_TIME: Duration = Duration::from_millis(20);
/// Catches what no write announces, such as a config entry that became invalid.
const RECHECK_INTERVAL: Duration = Duration::from_secs(5);

/// Something that happened to the catalog.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum CatalogEvent {
    /// A tool came, changed or went.
    Change(ChangeEntry),
    /// Answers now come from this revision. It follows its changes, and also tells of approvals.
    Revision {
        /// The revision.
        revision: u64,
        /// The place in the change log to resume from.
        #[serde(skip)]
        position: u64,
    },
    /// The log no longer reaches back to where the caller resumed, so it should list the tools anew.
    Reset {},
    /// For admins: a server's state, at first and after each change.
    Server(Box<ServerStatus>),
    /// For admins: a server is no longer declared.
    ServerRemoved {
        /// Its id.
        id: String,
    },
}

/// The events that one caller may see. It reads the store at the caller's pace, so a slow one holds no memory.
pub struct Events {
    engine: Engine,
    caller: Caller,
    /// The id of the last change that was looked at.
    position: u64,
    revision: Option<u64>,
    servers: BTreeMap<String, serde_json::Value>,
    ready: VecDeque<CatalogEvent>,
    is_behind: bool,
    policy: watch::Receiver<()>,
    /// For admins only.
    health: Option<Writes>,
}

impl Engine {
    /// Follows the catalog from the change with the id `after`, or else from now.
    pub async fn events(&self, caller: &Caller, after: Option<u64>) -> Result<Events> {
        self.log_reader(caller)?;
        let policy = self.0.guard.watch();
        let health = caller.has(Right::Admin).then(|| self.0.store.writes(Topic::Records(Kind::Health)));
        let newest = self.unblock(|engine| engine.0.store.version(Topic::Appended(Log::Changes))).await?;
        Ok(Events {
            engine: self.clone(),
            caller: caller.clone(),
            position: after.map_or(newest, |after| after.min(newest)),
            revision: None,
            servers: BTreeMap::new(),
            // An id from the future belongs to another database.
            ready: after.filter(|&after| after > newest).map(|_| CatalogEvent::Reset {}).into_iter().collect(),
            is_behind: true,
            policy,
            health,
        })
    }
}

impl Events {
    /// The next event, or nothing once the caller's key has been revoked.
    pub async fn next(&mut self) -> Result<Option<CatalogEvent>> {
        while self.engine.0.guard.keys.still_admits(&self.caller) {
            if let Some(event) = self.ready.pop_front() {
                return Ok(Some(event));
            }
            if self.is_behind {
                self.read_changes().await?;
                if !self.is_behind && self.caller.has(Right::Admin) {
                    self.read_servers().await?;
                }
                continue;
            }
            tokio::select! {
                _ = self.policy.changed() => {}
                Some(()) = OptionFuture::from(self.health.as_ref().map(Writes::next)) => {}
                () = tokio::time::sleep(RECHECK_INTERVAL) => {}
            }
            tokio::time::sleep(SETTLING_TIME).await;
            self.is_behind = true;
        }
        Ok(None)
    }

    async fn read_changes(&mut self) -> Result<()> {
        let (reader, after) = (self.engine.log_reader(&self.caller)?, self.position);
        let revision = reader.view.snapshot.revision;
        let read = move |engine: &Engine| {
            let mut entries = engine.0.store.entries_after::<Change>(Log::Changes, after, CHANGES_AT_ONCE)?;
            // A change is told only once answers have it.
            entries.retain(|entry| entry.value.revision <= revision);
            let ids: Vec<u64> = entries.iter().map(|entry| entry.id).collect();
            Ok((ids, entries.into_iter().filter_map(|entry| reader.show(entry)).collect::<Vec<_>>()))
        };
        let (ids, changes) = self.engine.unblock(read).await?;
        if ids.first().is_some_and(|&first| first > after + 1) {
            self.ready.push_back(CatalogEvent::Reset {});
        }
        self.ready.extend(changes.into_iter().map(CatalogEvent::Change));
        self.position = ids.last().copied().unwrap_or(after);
        self.is_behind = ids.len() == CHANGES_AT_ONCE;
        if !self.is_behind && self.revision.replace(revision) != Some(revision) {
            self.ready.push_back(CatalogEvent::Revision { revision, position: self.position });
        }
        Ok(())
    }

    async fn read_servers(&mut self) -> Result<()> {
        let mut earlier = std::mem::take(&mut self.servers);
        for status in self.engine.servers(&self.caller).await?.servers {
            let mut ageless = serde_json::json!(status);
            ageless["age_seconds"].take();
            let is_news = earlier.remove(&status.id).as_ref() != Some(&ageless);
            self.servers.insert(status.id.clone(), ageless);
            self.ready.extend(is_news.then(|| CatalogEvent::Server(Box::new(status))));
        }
        self.ready.extend(earlier.into_keys().map(|id| CatalogEvent::ServerRemoved { id }));
        Ok(())
    }
}
