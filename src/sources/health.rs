//! How each server's crawls went, as records that every process can read.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::{Era, Freshness, ServerState};
use crate::catalog::{Fingerprint, Origin, ServerSpec};
use crate::crawl::Crawler;
use crate::error::Result;
use crate::store::{Kind, Lease, Store};

/// News is written at once, and then gathered for this long.
const GATHERING: Duration = Duration::from_millis(50);
/// How long a record may wait that has only a newer time to tell.
const ROUTINE_DELAY: Duration = Duration::from_secs(2);

/// A `Kind::Health` record.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// The fingerprint of the spec that this is about.
    pub spec: String,
    pub state: ServerState,
    pub transport: Option<String>,
    pub protocol_version: Option<String>,
    pub era: Option<Era>,
    pub freshness: Option<Freshness>,
    pub listed_at: Option<Timestamp>,
    pub failing_since: Option<Timestamp>,
    /// How many processes have set out to list it since the last success.
    pub starts: u32,
    pub error: Option<String>,
    pub stderr: String,
    /// The latest refresh request that was made before the last finished attempt began.
    pub answered: i64,
}

pub fn fingerprint(spec: &ServerSpec) -> String {
    Fingerprint::of(serde_json::to_vec(spec).unwrap_or_default()).to_string()
}

/// The key of a server's health record and refresh request.
pub fn key(origin: &Origin, id: &str) -> String {
    format!("{}{id}", key_prefix(origin))
}

pub fn key_prefix(origin: &Origin) -> String {
    format!("{} ", Fingerprint::of(&origin.0))
}

pub fn read_all(store: &Store) -> Result<HashMap<String, Health>> {
    Ok(store.records(Kind::Health)?.into_iter().collect())
}

/// Gathers the records of one origin, so that hundreds of servers need few transactions.
#[derive(Default)]
pub struct Board {
    unwritten: Mutex<HashMap<String, Health>>,
    news: Notify,
}

impl Board {
    pub fn post(&self, key: &str, health: &Health, is_news: bool) {
        self.unwritten.lock().insert(key.into(), health.clone());
        if is_news {
            self.news.notify_one();
        }
    }

    /// Resolves when it is time to write.
    pub async fn due(&self, last_written: tokio::time::Instant) {
        tokio::time::sleep_until(last_written + GATHERING).await;
        let _ = tokio::time::timeout_at(last_written + ROUTINE_DELAY, self.news.notified()).await;
    }

    /// What cannot be written stays for the next time.
    pub async fn write(&self, crawler: &Crawler, lease: &Arc<dyn Lease>) {
        let records: Vec<(String, Health)> = self.unwritten.lock().drain().collect();
        if records.is_empty() {
            return;
        }
        let (batch, lease) = (records.clone(), lease.clone());
        if let Err(error) =
            crawler.with_store(move |store| store.put_records(Kind::Health, &batch, Some(&*lease))).await
        {
            tracing::debug!(%error, "cannot store the servers' health");
            let mut unwritten = self.unwritten.lock();
            for (key, health) in records {
                unwritten.entry(key).or_insert(health);
            }
        }
    }
}
