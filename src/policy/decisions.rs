//! What the operator has decided about exact versions of tools: releases and effects.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use super::Effect;
use crate::catalog::Fingerprint;
use crate::error::{Code, Result};
use crate::index::Entry;
use crate::store::{Kind, Store, Topic};

/// By portable name, the versions that have a decision.
type ByVersion<T> = FxHashMap<Box<str>, Vec<(Fingerprint, T)>>;

#[derive(Default)]
pub(super) struct Decisions {
    /// The store's counters for both kinds, as of before they were read.
    read_at: [u64; 2],
    releases: ByVersion<()>,
    effects: ByVersion<Effect>,
}

impl Decisions {
    /// The stored decisions, which are read only if they differ from `earlier`.
    pub fn refreshed(earlier: &Arc<Self>, store: &Store) -> Result<Arc<Self>> {
        let read_at = [store.version(Topic::Records(Kind::Release))?, store.version(Topic::Records(Kind::Effect))?];
        if read_at == earlier.read_at {
            return Ok(earlier.clone());
        }
        Ok(Arc::new(Self { read_at, releases: read(store, Kind::Release)?, effects: read(store, Kind::Effect)? }))
    }

    pub fn is_released(&self, name: &str, fingerprint: Fingerprint) -> bool {
        find(&self.releases, name, fingerprint).is_some()
    }

    pub fn effect(&self, name: &str, fingerprint: Fingerprint) -> Option<Effect> {
        find(&self.effects, name, fingerprint)
    }
}

/// Releases these versions of tools, all or none.
pub fn record_releases(store: &Store, entries: &[&Entry]) -> Result<()> {
    store.put_records(Kind::Release, &entries.iter().map(|entry| (key(entry), ())).collect::<Vec<_>>(), None)
}

/// Sets the effects of these versions of tools, all or none.
pub fn record_effects(store: &Store, effects: &[(&Entry, Effect)]) -> Result<()> {
    let records: Vec<_> = effects.iter().map(|(entry, effect)| (key(entry), effect)).collect();
    store.put_records(Kind::Effect, &records, None)
}

fn key(entry: &Entry) -> String {
    format!("{} {}", entry.name, entry.tool.fingerprint())
}

fn read<T: DeserializeOwned>(store: &Store, kind: Kind) -> Result<ByVersion<T>> {
    let mut decisions = ByVersion::default();
    for (key, decision) in store.records(kind)? {
        let parts = key.split_once(' ').and_then(|(name, fingerprint)| Some((name, hex::decode(fingerprint).ok()?)));
        let (name, fingerprint) = parts.ok_or_else(|| Code::Storage.because("a stored approval is damaged"))?;
        decisions.entry(name.into()).or_default().push((Fingerprint::from_bytes(&fingerprint)?, decision));
    }
    Ok(decisions)
}

fn find<T: Copy>(decisions: &ByVersion<T>, name: &str, fingerprint: Fingerprint) -> Option<T> {
    decisions.get(name)?.iter().find(|(version, _)| *version == fingerprint).map(|&(_, decision)| decision)
}
