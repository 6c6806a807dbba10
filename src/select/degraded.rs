//! What made an answer worse than usual. It tells of nothing that the caller may not see.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Reason;
use super::block::Block;
use super::score::Scorer;
use crate::index::Snapshot;
use crate::rank::{Mode, Ranker};

/// A server that is declared moves no revision until it lists its tools, so time has to tell.
const UNLISTED_LIFETIME: Duration = Duration::from_millis(100);

/// The declared servers that have no list of tools, kept because finding them takes a pass over all servers.
#[derive(Default)]
pub struct Unlisted(Mutex<Option<Found>>);

struct Found {
    revision: u64,
    at: Instant,
    ids: Arc<[String]>,
}

impl Unlisted {
    pub fn get(&self, snapshot: &Snapshot, declared: impl FnOnce() -> Vec<String>) -> Arc<[String]> {
        let mut found = self.0.lock();
        found.take_if(|found| found.revision != snapshot.revision || found.at.elapsed() > UNLISTED_LIFETIME);
        let find = || Found {
            revision: snapshot.revision,
            at: Instant::now(),
            ids: declared().into_iter().filter(|id| snapshot.server(id).is_none()).collect(),
        };
        found.get_or_insert_with(find).ids.clone()
    }
}

/// Each as `code: explanation`.
pub fn causes(scorer: &Scorer, block: &Block, lacks_servers: bool) -> Vec<String> {
    let Ranker { snapshot, mask, models, .. } = scorer.ranker;
    let mut causes = Vec::new();
    if block.request.mode != Some(Mode::Lexical) {
        match (scorer.failure.as_ref().or(models.failure.as_ref()), &models.embedder) {
            (Some(failure), _) => causes.push(format!("model_failed: {failure}")),
            (None, None) => causes.push("no_model: tools are matched by their words alone".into()),
            (None, Some(_)) => {}
        }
        if models.embedder.is_some() && snapshot.vectors.missing_in(mask) > 0 {
            causes.push(
                "pending_embeddings: some tools are matched by their words alone until their vectors arrive".into(),
            );
        }
    }

    if lacks_servers {
        causes.push("servers_missing: some servers are down or still starting".into());
    }
    let servers = block.offers.iter().filter_map(|offer| snapshot.server(&snapshot.tools[offer.tool?].server));
    let stale: BTreeSet<_> = servers.filter(|server| server.stale).map(|server| &server.id).collect();
    causes.extend(stale.iter().map(|id| format!("stale_server: {id:?} is down, and these are its last known tools")));

    let is_unranked = block.offers.iter().any(|offer| offer.reason == Reason::Intent && offer.scored.is_none());
    if is_unranked && mask.count() > block.request.most_tools() {
        causes.push(format!(
            "intent_truncated: it has {} tools; raise `k`, or send the request's text too",
            mask.count()
        ));
    }
    causes
}
