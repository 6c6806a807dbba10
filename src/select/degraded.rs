//! What made an answer worse than usual. It tells of nothing that the caller may not see.

use std::collections::BTreeSet;

use super::Reason;
use super::block::Block;
use super::score::Scorer;
use crate::rank::{Mode, Ranker};

/// Each as `code: explanation`.
pub fn causes(scorer: &Scorer, block: &Block) -> Vec<String> {
    let Ranker { snapshot, mask, models, .. } = scorer.ranker;
    let mut causes = Vec::new();
    if block.request.mode != Some(Mode::Lexical) {
        match (scorer.failure.as_ref().or(models.failure.as_ref()), &models.embedder) {
            (Some(failure), _) => causes.push(format!("model_failed: {failure}")),
            (None, None) => causes.push("no_model: tools are matched by their words alone".into()),
            (None, Some(_)) => {}
        }
        let awaits_vectors = models.embedder.is_some() && snapshot.vectors.missing() > 0;
        if awaits_vectors && mask.tools().any(|tool| snapshot.vectors.get(tool).is_none()) {
            causes.push(
                "pending_embeddings: some tools are matched by their words alone until their vectors arrive".into(),
            );
        }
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
