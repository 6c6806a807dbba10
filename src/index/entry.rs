//! Servers and tools with everything that is worked out once, ahead of any query.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use crate::catalog::{Fingerprint, Origin, Rejected, Tool, portable_name};
use crate::embed::Embedding;
use crate::render::Costs;
use crate::review::{self, Findings};
use crate::store::StoredListing;
use crate::text::{self, ToolText};

/// One version of one tool. Snapshots share it for as long as it is unchanged.
pub struct Entry {
    pub server: Arc<str>,
    /// The portable name.
    pub name: Box<str>,
    pub tool: Tool,
    pub text: ToolText,
    /// The number of terms in each field of `text`.
    pub field_lengths: [u32; text::FIELDS],
    pub findings: Findings,
    pub costs: Costs,
    /// Tells this version from every other in this process.
    pub(super) serial: u64,
    /// The key of its cached vector.
    pub(super) view_hash: Fingerprint,
    /// Queries read embeddings through their snapshot, which fixes them at one moment.
    pub(super) embedding: OnceLock<Arc<Embedding>>,
}

pub struct Server {
    pub id: Arc<str>,
    pub origin: Origin,
    pub description: String,
    /// It is down, and these are its last good tools.
    pub stale: bool,
    pub rejected: Vec<Rejected>,
    /// In the server's own order.
    pub listed: Vec<Arc<Entry>>,
    pub(super) by_name: Vec<Arc<Entry>>,
    pub(super) revision: u64,
}

impl Server {
    /// Analyses a listing, keeping the entries of `earlier` that are still right.
    pub(super) fn new(stored: StoredListing, earlier: Option<&Server>) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);

        let StoredListing { head, listing, stale } = stored;
        let id: Arc<str> = head.server.into();
        let earlier: HashMap<_, _> =
            earlier.iter().flat_map(|server| &server.listed).map(|entry| (entry.tool.fingerprint(), entry)).collect();
        let definitions: Vec<_> = listing.tools.iter().map(Tool::fields).collect();
        let texts = text::describe(&listing, &definitions);

        let mut listed = Vec::with_capacity(texts.len());
        for ((tool, text), definition) in listing.tools.into_iter().zip(texts).zip(&definitions) {
            if let Some(&entry) = earlier.get(&tool.fingerprint()).filter(|entry| entry.text == text) {
                listed.push(entry.clone());
                continue;
            }
            listed.push(Arc::new(Entry {
                server: id.clone(),
                name: portable_name(&id, tool.name()).into(),
                field_lengths: text.fields.each_ref().map(|terms| terms.split_ascii_whitespace().count() as u32),
                findings: review::examine(&tool, definition),
                costs: Costs::default(),
                serial: SERIAL.fetch_add(1, Ordering::Relaxed),
                view_hash: Fingerprint::of(format!("{} {}", text::VERSION, text.view)),
                embedding: OnceLock::new(),
                tool,
                text,
            }));
        }
        let mut by_name = listed.clone();
        by_name.sort_unstable_by(|left, right| left.tool.name().cmp(right.tool.name()));
        let (description, rejected) = (listing.description, listing.rejected);
        Self { id, origin: head.origin, description, stale, rejected, listed, by_name, revision: head.revision }
    }
}
