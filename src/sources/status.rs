//! What operators are told about each server.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::health::{self, Health};
use super::source::Source;
use super::{Shared, Sources};
use crate::catalog::Rejected;
use crate::error::Result;
use crate::store::Store;

/// Where a server stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ServerState {
    /// Its first list since the start has not arrived.
    #[default]
    Connecting,
    /// Its tools are current.
    Ready,
    /// It is down, and its last good tools are still offered.
    Stale,
    /// It is down and has no tools.
    Down,
    /// It wants a login or other credentials.
    NeedsLogin,
    /// Its config entry is turned off, or is toolscout itself.
    Disabled,
    /// Its config entry cannot be used.
    Invalid,
}

/// The two eras of MCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Era {
    /// Revisions up to 2025-11-25, which start with `initialize`.
    Handshake,
    /// Revision 2026-07-28.
    Stateless,
}

/// How changes to a server's tools are noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Freshness {
    /// The server announces them.
    Push,
    /// It is asked again when its `ttlMs` is over.
    Ttl,
    /// It is asked again now and then.
    Poll,
}

/// One server, as `servers list` and `GET /v1/servers` show it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct ServerStatus {
    /// The id that its tools are listed under.
    pub id: String,
    /// Where it stands.
    pub state: ServerState,
    /// How many usable tools it has.
    pub tools: usize,
    /// What it is for.
    pub description: String,
    /// The file that declares it, or `registered`.
    pub source: String,
    /// Its program or its URL's origin. A plain list of tools has none.
    pub target: Option<String>,
    /// `stdio`, `http` or `sse`, once it has been reached.
    pub transport: Option<String>,
    /// The revision of MCP in use.
    pub protocol_version: Option<String>,
    /// The era of that revision.
    pub era: Option<Era>,
    /// How changes are noticed.
    pub freshness: Option<Freshness>,
    /// Seconds since its tools were last listed.
    pub age_seconds: Option<u64>,
    /// Why it is not ready.
    pub error: Option<String>,
    /// The last lines that its program wrote to stderr.
    pub stderr: String,
    /// The entries of its list that could not be used.
    pub rejected: Vec<Rejected>,
    /// How many of its tools wait for approval, and are not offered until then.
    pub held: usize,
}

/// All servers, and what is wrong with the places that declare them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ServersReport {
    /// The servers, by id.
    pub servers: Vec<ServerStatus>,
    /// Edits that could not be read, and ids that are declared twice.
    pub problems: Vec<String>,
}

impl Sources {
    /// The state of every server. What concerns their tools is left for the engine to fill in.
    pub async fn report(&self) -> Result<ServersReport> {
        let shared = self.shared.clone();
        self.shared.crawler.with_store(move |store| shared.report(store)).await
    }
}

impl Shared {
    pub(super) fn report(&self, store: &Store) -> Result<ServersReport> {
        let healths = health::read_all(store)?;
        let mut servers = BTreeMap::<String, ServerStatus>::new();
        let mut problems = Vec::new();
        for source in &self.sources {
            problems.extend(source.problem.lock().clone());
            for status in statuses(store, source, &healths)? {
                match servers.get(&status.id) {
                    Some(first) => problems.push(format!(
                        "server {:?} is in both {} and {}; the first is used, so rename one to use both",
                        status.id, first.source, status.source
                    )),
                    None => drop(servers.insert(status.id.clone(), status)),
                }
            }
        }
        for source in &self.sources {
            for skipped in &source.declared.borrow().skipped {
                servers.entry(skipped.id.clone()).or_insert_with(|| ServerStatus {
                    id: skipped.id.clone(),
                    state: if skipped.is_fault { ServerState::Invalid } else { ServerState::Disabled },
                    source: source.origin.0.clone(),
                    error: Some(skipped.reason.clone()),
                    ..ServerStatus::default()
                });
            }
        }
        Ok(ServersReport { servers: servers.into_values().collect(), problems })
    }
}

fn statuses(store: &Store, source: &Source, healths: &HashMap<String, Health>) -> Result<Vec<ServerStatus>> {
    let stored = super::stored_ids(store, &source.origin)?;
    let upstreams = source.declared.borrow().upstreams.clone();
    let status = |id: &String| {
        let plain = ServerStatus {
            id: id.clone(),
            state: ServerState::Ready,
            source: source.origin.0.clone(),
            ..ServerStatus::default()
        };
        let Some(upstream) = upstreams.get(id) else { return plain };
        let health = healths.get(&health::key(&source.origin, id)).cloned().unwrap_or_default();
        ServerStatus {
            state: if health.state == ServerState::Down && stored.contains(id) {
                ServerState::Stale
            } else {
                health.state
            },
            target: Some(upstream.target()),
            transport: health.transport,
            protocol_version: health.protocol_version,
            era: health.era,
            freshness: health.freshness,
            age_seconds: health.listed_at.map(|time| Timestamp::now().duration_since(time).as_secs().max(0) as u64),
            error: health.error,
            // A child that hangs has no record yet, and what it printed is the best clue.
            stderr: Some(upstream.stderr())
                .filter(|own| !own.is_empty() && health.state == ServerState::Connecting)
                .unwrap_or(health.stderr),
            ..plain
        }
    };
    Ok(stored.iter().chain(upstreams.keys().filter(|&id| !stored.contains(id))).map(status).collect())
}
