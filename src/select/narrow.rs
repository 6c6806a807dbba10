//! The request's own filters, which only ever take tools away from its scope.

use std::sync::{Arc, Weak};

use parking_lot::RwLock;

use super::SelectRequest;
use super::intents::Intents;
use crate::error::{Code, Result};
use crate::index::Mask;
use crate::policy::{Effect, Scope, View};

/// The tools that one request may be offered.
pub struct Narrowed<'a> {
    scope: &'a Scope,
    by_filters: Option<Arc<Mask>>,
    by_intent: Option<Mask>,
    /// Some server that it would search has not listed its tools.
    pub lacks_servers: bool,
}

impl<'a> Narrowed<'a> {
    pub fn new(
        view: &View,
        scope: &'a Arc<Scope>,
        request: &SelectRequest,
        intents: &Intents,
        read_only: &PerScope<Mask>,
        unlisted: &[String],
    ) -> Result<Self> {
        let is_asked_for = |id: &String| request.servers.as_ref().is_none_or(|servers| servers.contains(id));
        let lacks_servers = unlisted.iter().any(|id| view.shows_server(scope, id) && is_asked_for(id));
        let mut narrowed = Self { scope, by_filters: None, by_intent: None, lacks_servers };
        if request.read_only {
            let reads = || scope.mask.within(scope.mask.tools().filter(|&tool| view.effect(tool).0 == Effect::Read));
            narrowed.by_filters = Some(read_only.get(scope, reads));
        }
        if let Some(servers) = &request.servers {
            let mut servers: Vec<_> = servers.iter().map(String::as_str).collect();
            servers.sort_unstable();
            servers.dedup();
            let exists = |id: &str| view.snapshot.server(id).is_some() || unlisted.iter().any(|other| other == id);
            if let Some(unknown) = servers.iter().find(|id| !(exists(id) && view.shows_server(scope, id))) {
                let unknown = &unknown[..unknown.floor_char_boundary(crate::limits::NAME_BYTES)];
                return Err(Code::UnknownServer.because(format!(
                    "`servers` names {unknown:?}, but there is no such server; see GET /v1/servers"
                )));
            }
            let tools = servers.iter().flat_map(|server| view.snapshot.tools_of(server));
            narrowed.by_filters = Some(Arc::new(narrowed.allowed().within(tools)));
        }
        if let Some(id) = &request.intent {
            narrowed.by_intent = Some(narrowed.allowed().within(intents.tools(view, scope, id)?.iter().copied()));
        }
        Ok(narrowed)
    }

    /// After `servers` and `read_only`, which hold for pinned tools too.
    pub fn allowed(&self) -> &Mask {
        self.by_filters.as_deref().unwrap_or(&self.scope.mask)
    }

    /// After `intent` as well.
    pub fn searched(&self) -> &Mask {
        self.by_intent.as_ref().unwrap_or(self.allowed())
    }
}

/// Something that takes a pass over all tools, kept for as long as its scope is in use.
pub struct PerScope<T>(RwLock<Vec<(Weak<Scope>, Arc<T>)>>);

impl<T> Default for PerScope<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T> PerScope<T> {
    pub fn get(&self, scope: &Arc<Scope>, work_out: impl FnOnce() -> T) -> Arc<T> {
        if let Some((_, value)) = self.0.read().iter().find(|(known, _)| known.as_ptr() == Arc::as_ptr(scope)) {
            return value.clone();
        }
        let value = Arc::new(work_out());
        let mut values = self.0.write();
        values.retain(|(known, _)| known.strong_count() > 0);
        values.push((Arc::downgrade(scope), value.clone()));
        value
    }
}
