//! Applying edits of `toolscout.toml` to a running engine.

use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use crate::error::Result;
use crate::settings::{Options, Settings};

const CHECK_INTERVAL: Duration = Duration::from_millis(100);

impl Engine {
    /// Follows the tables that hold rules. Servers are followed by `sources`; the rest needs a restart.
    pub(super) fn follow_settings_file(&self) -> Result<()> {
        let Some(path) = self.0.settings.file.clone() else { return Ok(()) };
        let options =
            Options { configs: vec![path.clone()], data_dir: self.0.settings.data_dir.clone(), ..Options::default() };
        let parts = Arc::downgrade(&self.0);
        let stamp = move || std::fs::metadata(&path).and_then(|file| Ok((file.modified()?, file.len()))).ok();
        let (mut applied, mut seen) = (stamp(), stamp());
        std::thread::Builder::new().name("settings".into()).spawn(move || {
            loop {
                std::thread::sleep(CHECK_INTERVAL);
                let Some(engine) = parts.upgrade().map(Engine) else { return };
                // A file that is being written may be empty for a moment, which would lift every rule.
                let earlier = std::mem::replace(&mut seen, stamp());
                if seen != applied && seen == earlier && seen.is_some_and(|(_, length)| length > 0) {
                    applied = seen;
                    match Settings::load(&options).and_then(|settings| engine.reconfigure(&settings)) {
                        Ok(()) => tracing::info!("applied the edited settings"),
                        Err(error) => tracing::warn!(%error, "keeping the last good settings"),
                    }
                }
            }
        })?;
        Ok(())
    }

    fn reconfigure(&self, settings: &Settings) -> Result<()> {
        self.0.guard.reconfigure(&settings.policy);
        self.0.calls.reconfigure(&settings.calls);
        self.0.selector.reconfigure(&settings.select)
    }
}
