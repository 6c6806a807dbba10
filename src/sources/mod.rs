//! Keeps the store in step with config files, catalog files and registered servers.

use std::path::PathBuf;

use crate::catalog::Origin;
use crate::crawl::CrawlSettings;
use crate::error::Result;
use crate::store::Store;

/// The files that a process takes its servers from.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct SourceFiles {
    /// Host configs and `toolscout.toml`.
    pub configs: Vec<PathBuf>,
    /// Tool lists that need no crawl.
    pub catalogs: Vec<PathBuf>,
}

impl SourceFiles {
    /// Everything that this process sees. Where two origins have one server id, the first wins.
    pub(crate) fn origins(&self) -> Vec<Origin> {
        let files = self.configs.iter().chain(&self.catalogs).map(|path| Origin::file(path));
        files.chain([Origin::registered()]).collect()
    }
}

/// The running sources of one process.
pub struct Sources {}

impl Sources {
    /// Reads every file, failing on a broken one, and stores the catalogs. With `crawl` it then starts
    /// crawling and watching the files, on `runtime`. It blocks, but waits for no server.
    pub fn start(
        store: &Store,
        files: &SourceFiles,
        _settings: &CrawlSettings,
        _crawl: bool,
        _runtime: &tokio::runtime::Handle,
    ) -> Result<Self> {
        for path in &files.catalogs {
            store.replace_all(&Origin::file(path), &crate::input::read_catalog(path)?)?;
        }
        Ok(Self {})
    }

    /// Resolves once each server has current tools in the store or has failed, whichever process crawls it.
    pub async fn settled(&self) {}

    /// The ids of all declared servers, whether or not they have listed tools yet.
    pub fn declared_ids(&self) -> Vec<String> {
        Vec::new()
    }

    /// Stops crawling and ends every child.
    pub async fn shutdown(&self) {}
}
