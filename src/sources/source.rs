//! One place that declares servers, and what it last said.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::catalogs;
use crate::catalog::{Origin, ServerSpec};
use crate::crawl::{Crawler, Upstream};
use crate::error::{Code, Result};
use crate::input::{self, Declared, Skipped};
use crate::store::{Kind, Topic};

pub enum SourceKind {
    Config(PathBuf),
    Catalog(PathBuf),
    Registered,
}

#[derive(Default)]
pub struct Declaration {
    pub upstreams: BTreeMap<String, Arc<Upstream>>,
    pub skipped: Vec<Skipped>,
}

/// Changes whenever a source does.
#[derive(Clone, Copy, Default, PartialEq)]
enum Stamp {
    #[default]
    Missing,
    File(Option<SystemTime>, u64),
    Version(u64),
}

#[derive(Default)]
struct Stamps {
    loaded: Stamp,
    seen: Stamp,
}

pub struct Source {
    pub origin: Origin,
    pub kind: SourceKind,
    pub declared: watch::Sender<Declaration>,
    /// True once this process follows another, or has marked the servers that it is about to list.
    pub is_attended: watch::Sender<bool>,
    /// Why the latest edit is not in use.
    pub problem: Mutex<Option<String>>,
    /// Its lock is held while loading, so that an older reading never replaces a newer one.
    stamps: Mutex<Stamps>,
}

impl Source {
    pub fn new(kind: SourceKind) -> Self {
        let origin = match &kind {
            SourceKind::Config(path) | SourceKind::Catalog(path) => Origin::file(path),
            SourceKind::Registered => Origin::registered(),
        };
        Self {
            origin,
            kind,
            declared: watch::Sender::default(),
            is_attended: watch::Sender::default(),
            problem: Mutex::default(),
            stamps: Mutex::default(),
        }
    }

    /// Reads the source. After a failure, what it declared before stays in use.
    pub fn load(&self, crawler: &Arc<Crawler>) -> Result<()> {
        let mut stamps = self.stamps.lock();
        stamps.loaded = self.stamp(crawler);
        let declared = match &self.kind {
            SourceKind::Catalog(path) => return catalogs::store_file(&crawler.store, path),
            SourceKind::Config(path) => input::read_config(path)?,
            SourceKind::Registered => {
                let registrations = crawler.store.records::<ServerSpec>(Kind::Registration)?;
                Declared { servers: registrations.into_iter().map(|(_, spec)| spec).collect(), skipped: Vec::new() }
            }
        };
        self.declared.send_modify(|current| {
            for skipped in declared.skipped.iter().filter(|entry| entry.is_fault && !current.skipped.contains(entry)) {
                tracing::warn!(server = ?skipped.id, file = self.origin.0, "skipped: {}", skipped.reason);
            }
            // An entry that is the same keeps its connection.
            let upstream = |spec: ServerSpec| match current.upstreams.get(&spec.id) {
                Some(earlier) if earlier.spec == spec => (spec.id, earlier.clone()),
                _ => (spec.id.clone(), Upstream::new(crawler, spec)),
            };
            *current = Declaration {
                upstreams: declared.servers.into_iter().map(upstream).collect(),
                skipped: declared.skipped,
            };
        });
        Ok(())
    }

    pub fn reload_if_edited(&self, crawler: &Arc<Crawler>) {
        let stamp = self.stamp(crawler);
        {
            let mut stamps = self.stamps.lock();
            // A file must look the same twice, because an editor may be halfway through writing it.
            let is_at_rest = std::mem::replace(&mut stamps.seen, stamp) == stamp || matches!(stamp, Stamp::Version(_));
            if !is_at_rest || stamp == stamps.loaded {
                return;
            }
        }
        let outcome = self.load(crawler);
        if outcome.as_ref().is_err_and(|error| error.code == Code::Storage) {
            // The file is not at fault, so it is tried again.
            self.stamps.lock().loaded = Stamp::Missing;
        }
        let problem = outcome.err().map(|error| format!("{error}; the last good version stays in use"));
        let earlier = std::mem::replace(&mut *self.problem.lock(), problem.clone());
        if let Some(problem) = problem.filter(|problem| Some(problem) != earlier.as_ref()) {
            tracing::warn!("{problem}");
        }
    }

    fn stamp(&self, crawler: &Crawler) -> Stamp {
        match &self.kind {
            SourceKind::Config(path) | SourceKind::Catalog(path) => match std::fs::metadata(path) {
                Ok(file) if file.is_file() => Stamp::File(file.modified().ok(), file.len()),
                _ => Stamp::Missing,
            },
            SourceKind::Registered => {
                crawler.store.version(Topic::Records(Kind::Registration)).map_or(Stamp::Missing, Stamp::Version)
            }
        }
    }
}
