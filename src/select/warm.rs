//! Counts every tool's tokens in the background, in each style that hosts ask for.

use std::sync::{Arc, Weak};

use crossbeam_channel::Sender;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::index::{Entry, Snapshot};
use crate::render::Style;
use crate::workers;

type Tools = Weak<[Arc<Entry>]>;

/// Its thread ends when it is dropped.
pub struct Warmer {
    /// The tools that each style was last queued for.
    queued: Mutex<FxHashMap<Style, Tools>>,
    jobs: Sender<(Style, Tools)>,
}

impl Warmer {
    pub fn start() -> Result<Self> {
        let (jobs, queue) = crossbeam_channel::unbounded::<(Style, Tools)>();
        std::thread::Builder::new().name("token-counts".into()).spawn(move || {
            workers::step_back();
            for (style, tools) in queue {
                // A snapshot that has been replaced is skipped, so the queue drains faster than it fills.
                for entry in tools.upgrade().as_deref().unwrap_or_default() {
                    entry.costs.warm(&entry.name, &entry.tool, style);
                }
            }
        })?;
        Ok(Self { queued: Mutex::default(), jobs })
    }

    pub fn warm(&self, snapshot: &Snapshot, style: Style) {
        // MCP's own format is counted before a snapshot is published.
        if style == Style::default() {
            return;
        }
        let tools = Arc::downgrade(&snapshot.tools);
        if self.queued.lock().insert(style, tools.clone()).is_none_or(|earlier| !earlier.ptr_eq(&tools)) {
            let _ = self.jobs.send((style, tools));
        }
    }
}
