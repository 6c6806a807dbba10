//! The feedback log, and each profile's lessons from it.
//!
//! Whoever writes to the log catches up at once, so a host sees its own feedback in its next selection. A thread
//! does the same for other processes' writes, and embeds the entries that another model's vectors came with.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use parking_lot::{Mutex, RwLock};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Feedback, FeedbackEntry, FeedbackFilter, Lesson, Lessons, Probe, Teacher};
use crate::catalog::portable_name;
use crate::embed::Embedding;
use crate::error::{Code, Result};
use crate::index::ToolId;
use crate::policy::{Caller, Scope, View};
use crate::store::{Log, Logged, Store, Subscription, Topic};
use crate::workers;

const LOG: Log = Log::Feedback;
/// Entries read at a time.
const PAGE: usize = 1000;
/// A full log drops an entry for each one added. Memory follows after this many, since that takes a pass.
const TRIM_INTERVAL: u64 = 1000;

#[derive(Serialize, Deserialize)]
struct Stored {
    query: String,
    server: String,
    tool: String,
    profile: String,
    key: String,
    user: Option<String>,
    selection_id: Option<String>,
    /// A model's id and its embedding of `query`, in base64. It is kept here so that erasing the entry erases it.
    embedding: Option<(String, String)>,
}

pub struct Memory {
    store: Store,
    teacher: Arc<Teacher>,
    by_profile: RwLock<HashMap<String, Lessons>>,
    /// Held for the whole of catching up.
    progress: Mutex<Progress>,
    _subscription: Subscription,
}

#[derive(Default)]
struct Progress {
    newest: u64,
    /// The count of erasures, and the newest id, when lessons were last dropped.
    swept: (u64, u64),
}

impl Memory {
    pub fn start(store: &Store, teacher: Arc<Teacher>) -> Result<Arc<Self>> {
        let (wake, woken) = crossbeam_channel::bounded(1);
        let _ = wake.try_send(());
        let subscription = store.subscribe(&[Topic::Appended(LOG), Topic::Erased(LOG)], move || {
            let _ = wake.try_send(());
        });
        let (by_profile, progress) = Default::default();
        let memory =
            Arc::new(Self { store: store.clone(), teacher, by_profile, progress, _subscription: subscription });
        memory.catch_up()?;
        let followed = Arc::downgrade(&memory);
        std::thread::Builder::new().name("feedback".into()).spawn(move || {
            workers::step_back();
            while let Some(memory) = woken.recv().ok().and_then(|()| followed.upgrade()) {
                if let Err(error) = memory.catch_up().and_then(|()| memory.embed_missing()) {
                    tracing::warn!(%error, "could not read new feedback");
                }
            }
        })?;
        Ok(memory)
    }

    pub(in crate::select) fn votes(
        &self,
        scope: &Scope,
        probe: &Probe,
        visible: impl Fn(&str) -> Option<ToolId>,
    ) -> Vec<(ToolId, f32)> {
        self.by_profile.read().get(profile(scope)).map(|lessons| lessons.votes(probe, visible)).unwrap_or_default()
    }

    /// Stores `feedback` and returns its id.
    pub fn add(&self, view: &View, scope: &Scope, caller: &Caller, feedback: Feedback) -> Result<u64> {
        feedback.check()?;
        let entry = &view.snapshot.tools[view.resolve(scope, &feedback.name)?];
        let embedding = self.teacher.model().zip(self.teacher.embed(&feedback.query));
        let stored = Stored {
            query: feedback.query,
            server: entry.server.to_string(),
            tool: entry.tool.name().into(),
            profile: profile(scope).into(),
            key: caller.name().into(),
            user: feedback.user,
            selection_id: feedback.selection_id,
            embedding: embedding.map(|(model, embedding)| (model.into(), BASE64_STANDARD.encode(embedding.to_bytes()))),
        };
        let id = self.store.append(LOG, &[stored])?;
        self.catch_up().map(|()| id)
    }

    /// Up to `limit` entries, newest first.
    pub fn list(&self, filter: &FeedbackFilter, limit: usize) -> Result<Vec<FeedbackEntry>> {
        let mut entries = Vec::new();
        let mut before = filter.before.unwrap_or(u64::MAX);
        while entries.len() < limit {
            let page = self.store.entries_before::<Stored>(LOG, before, PAGE)?;
            let Some(oldest) = page.last() else { break };
            before = oldest.id;
            entries.extend(page.into_iter().map(listed).filter(|entry| filter.picks(entry)));
        }
        entries.truncate(limit);
        Ok(entries)
    }

    /// Returns how many entries there were.
    pub fn erase(&self, filter: &FeedbackFilter) -> Result<u64> {
        if *filter == FeedbackFilter::default() {
            return Err(
                Code::InvalidRequest.because("say what to erase: `id`, `before`, `profile`, `key`, `user` or `all`")
            );
        }
        let ids: Vec<_> = self.list(filter, usize::MAX)?.iter().map(|entry| entry.id).collect();
        let erased = self.store.erase(LOG, &ids)?;
        self.catch_up().map(|()| erased)
    }

    fn catch_up(&self) -> Result<()> {
        let mut progress = self.progress.lock();
        let erasures = self.store.version(Topic::Erased(LOG))?;
        let had_none = progress.newest == 0;
        loop {
            let page = self.store.entries_after::<Stored>(LOG, progress.newest, PAGE)?;
            let is_last = page.len() < PAGE;
            for Logged { id, value: stored, .. } in page {
                let lesson = self.lesson(id, &stored);
                self.by_profile.write().entry(stored.profile).or_default().push(lesson);
                progress.newest = id;
            }
            if is_last {
                break;
            }
        }
        if had_none {
            progress.swept = (erasures, progress.newest);
        } else if erasures != progress.swept.0 {
            let left = self.store.entries_after::<IgnoredAny>(LOG, 0, usize::MAX)?;
            let left: HashSet<_> = left.iter().map(|entry| entry.id).collect();
            self.retain(|id| left.contains(&id));
            progress.swept = (erasures, progress.newest);
        } else if progress.newest >= progress.swept.1 + TRIM_INTERVAL {
            let oldest = self.store.entries_after::<IgnoredAny>(LOG, 0, 1)?.first().map_or(u64::MAX, |entry| entry.id);
            self.retain(|id| id >= oldest);
            progress.swept.1 = progress.newest;
        }
        Ok(())
    }

    fn retain(&self, keeps: impl Fn(u64) -> bool) {
        self.by_profile.write().values_mut().for_each(|lessons| lessons.retain(&keeps));
    }

    fn lesson(&self, id: u64, stored: &Stored) -> Lesson {
        let encoded = stored.embedding.as_ref().filter(|(model, _)| Some(model.as_str()) == self.teacher.model());
        let embedding = encoded.and_then(|(_, encoded)| Embedding::from_bytes(&BASE64_STANDARD.decode(encoded).ok()?));
        let name = portable_name(&stored.server, &stored.tool);
        Lesson::new(id, &name, &stored.key, &stored.query, embedding.map(|embedding| embedding.vector))
    }

    /// Stops at a model's failure; the next entry starts it again.
    fn embed_missing(&self) -> Result<()> {
        let next = || self.by_profile.read().values().find_map(Lessons::unembedded);
        while let Some(id) = self.teacher.model().and_then(|_| next()) {
            let Some(Logged { value: stored, .. }) =
                self.store.entries_after::<Stored>(LOG, id - 1, 1)?.pop().filter(|entry| entry.id == id)
            else {
                self.retain(|other| other != id);
                continue;
            };
            let Some(embedding) = self.teacher.embed(&stored.query) else { break };
            self.by_profile.write().entry(stored.profile).or_default().set_vector(id, embedding.vector);
        }
        Ok(())
    }
}

/// Admins have no profile. They teach the default one and learn from it, so they see what hosts see.
fn profile(scope: &Scope) -> &str {
    if scope.profile == "*" { "default" } else { &scope.profile }
}

fn listed(Logged { id, at, value }: Logged<Stored>) -> FeedbackEntry {
    let Stored { query, server, tool, profile, key, user, selection_id, .. } = value;
    FeedbackEntry { id, at, query, server, tool, profile, key, user, selection_id }
}
