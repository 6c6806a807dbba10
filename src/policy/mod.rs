//! Who may see and call what: callers, profiles, effects and holds.
//!
//! A request reads one immutable [`View`] and one key ring, both swapped whole. The indexer's thread
//! and the settings thread make the next view; the store's watcher reloads the keys.

mod admin_key;
mod audit;
mod caller;
mod decisions;
mod effect;
mod keys;
mod matcher;
mod rate;
mod settings;
mod trail;
mod upkeep;
mod view;

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::watch;

pub use admin_key::admin_key_hash;
pub use audit::{Action, Attempt, AuditRecord, Decision, Offer};
pub use caller::{Caller, Right};
use decisions::Decisions;
pub use decisions::{record_effects, record_releases};
pub use effect::EffectSource;
pub use keys::{IssuedKey, KeyInfo, Keys, NewKey};
pub use matcher::{Patterns, ToolMatcher};
pub use settings::{AuditSettings, Days, PolicySettings, Profile};
use trail::Trail;
pub use upkeep::{AuditEntry, AuditPage, AuditQuery};
pub use view::{Scope, View};

use crate::error::Result;
use crate::index::Snapshot;
pub use crate::review::Effect;
use crate::store::{Log, Store};

/// Holds the current view, the keys and the audit trail's queue.
pub struct Guard {
    store: Store,
    view: ArcSwap<View>,
    /// Held while the next view is made, so that a snapshot and an edit of the settings never undo each other.
    updating: Mutex<()>,
    changed: watch::Sender<()>,
    pub keys: Keys,
    trail: Trail,
}

impl Guard {
    pub fn start(store: &Store, settings: &PolicySettings) -> Result<Arc<Self>> {
        let changed = watch::Sender::new(());
        let view = View::new(Arc::default(), Arc::new(settings.clone()), Arc::default());
        Ok(Arc::new(Self {
            store: store.clone(),
            view: ArcSwap::from_pointee(view),
            updating: Mutex::default(),
            keys: Keys::start(store, changed.clone())?,
            trail: Trail::start(store, settings.audit)?,
            changed,
        }))
    }

    /// Called by the indexer's thread with each snapshot.
    pub fn publish(&self, snapshot: Arc<Snapshot>) -> Result<()> {
        let _turn = self.updating.lock();
        let current = self.view();
        if Arc::ptr_eq(&current.snapshot.tools, &snapshot.tools) {
            self.view.store(Arc::new(current.with_vectors(snapshot)));
        } else {
            let decisions = Decisions::refreshed(current.decisions(), &self.store)?;
            self.replace(View::new(snapshot, current.settings().clone(), decisions));
        }
        Ok(())
    }

    /// Applies an edit of `toolscout.toml`.
    pub fn reconfigure(&self, settings: &PolicySettings) {
        let _turn = self.updating.lock();
        let current = self.view();
        self.trail.reconfigure(settings.audit);
        self.replace(View::new(current.snapshot.clone(), Arc::new(settings.clone()), current.decisions().clone()));
    }

    fn replace(&self, view: View) {
        self.view.store(Arc::new(view));
        self.changed.send_replace(());
    }

    pub fn view(&self) -> Arc<View> {
        self.view.load_full()
    }

    /// Marked as changed whenever the tools, the settings or the keys have.
    pub fn watch(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Notes in the audit trail, off the query path, which tools (by portable name) were offered.
    pub fn record_selection(&self, caller: &Caller, offer: Offer<'_>) {
        self.trail.push(caller.name(), offer.into_action(self.records_text()));
    }

    /// Notes in the audit trail, off the query path, a call and what was decided about it.
    pub fn record_call(&self, caller: &Caller, attempt: Attempt<'_>) {
        self.trail.push(caller.name(), attempt.into_action(self.records_text()));
    }

    /// Writes an operator's decisions to the audit trail at once, since there may be more than its queue holds.
    pub fn record_now(&self, caller: &Caller, actions: Vec<Action>) -> Result<()> {
        self.flush();
        let records: Vec<_> = actions.into_iter().map(|action| AuditRecord::new(caller.name(), action)).collect();
        self.store.append(Log::Audit, &records).map(drop)
    }

    fn records_text(&self) -> bool {
        self.view.load().settings().audit.record_text
    }

    /// Writes out what is still queued.
    pub fn flush(&self) {
        self.trail.flush();
    }
}
