//! Every option, gathered from flags, `TOOLSCOUT_*` variables and `toolscout.toml`.

use std::net::SocketAddr;
use std::path::PathBuf;

use crate::call::CallSettings;
use crate::crawl::CrawlSettings;
use crate::embed::ModelSettings;
use crate::error::{Code, Result};
use crate::policy::PolicySettings;
use crate::select::SelectSettings;
use crate::sources::SourceFiles;

/// How an engine is set up. The default has no servers and keeps everything in memory.
#[derive(Clone)]
pub struct Settings {
    /// The files that declare servers.
    pub files: SourceFiles,
    /// The data folder. Without one, and without `database`, nothing is stored.
    pub data_dir: Option<PathBuf>,
    /// A PostgreSQL URL, used in place of the SQLite file in the data folder.
    pub database: Option<String>,
    /// Where `serve` listens.
    pub listen: SocketAddr,
    /// The `toolscout.toml` that these settings were read from, whose edits are followed.
    pub file: Option<PathBuf>,
    /// The models.
    pub model: ModelSettings,
    /// Crawling and supervision.
    pub crawl: CrawlSettings,
    /// Intents, pins, examples and feedback.
    pub select: SelectSettings,
    /// Profiles, trust, review, access and audit.
    pub policy: PolicySettings,
    /// Which calls are allowed, denied or need a confirmation.
    pub calls: CallSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            files: SourceFiles::default(),
            data_dir: None,
            database: None,
            listen: ([127, 0, 0, 1], 7700).into(),
            file: None,
            model: ModelSettings::default(),
            crawl: CrawlSettings::default(),
            select: SelectSettings::default(),
            policy: PolicySettings::default(),
            calls: CallSettings::default(),
        }
    }
}

/// The flags that every command takes.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Catalog and storage")]
pub struct Options {
    /// toolscout.toml or a host's MCP config; may be repeated
    #[arg(long = "config", value_name = "FILE", global = true)]
    pub configs: Vec<PathBuf>,
    /// A file of tool lists that need no crawl; may be repeated
    #[arg(long = "catalog", value_name = "FILE", global = true)]
    pub catalogs: Vec<PathBuf>,
    /// Where the catalog, vectors and keys are kept
    #[arg(long, value_name = "DIR", env = "TOOLSCOUT_DATA_DIR", global = true)]
    pub data_dir: Option<PathBuf>,
    /// A postgres:// URL to keep them in instead
    #[arg(long, value_name = "URL", env = "TOOLSCOUT_DATABASE", hide_env_values = true, global = true)]
    pub database: Option<String>,
    /// The embedding model: a folder, a hub name, or `none`. `eval` compares several
    #[arg(long = "model", value_name = "MODEL", env = "TOOLSCOUT_MODEL", global = true)]
    pub models: Vec<String>,
}

impl Settings {
    /// The settings of a command. A flag wins over a variable, and a variable over `toolscout.toml`.
    pub fn load(options: &Options) -> Result<Self> {
        let data_dir = options.data_dir.clone().or_else(|| Some(dirs::data_local_dir()?.join("toolscout")));
        Ok(Self {
            files: SourceFiles { configs: options.configs.clone(), catalogs: options.catalogs.clone() },
            data_dir: Some(
                data_dir.ok_or_else(|| Code::InvalidInput.because("there is no home folder; pass --data-dir"))?,
            ),
            database: options.database.clone(),
            model: ModelSettings { name: options.models.last().cloned(), ..ModelSettings::default() },
            ..Self::default()
        })
    }
}
