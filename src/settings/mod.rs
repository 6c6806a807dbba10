//! Every option, gathered from flags, `TOOLSCOUT_*` variables and `toolscout.toml`.

mod file;
mod layers;

use std::collections::HashSet;
use std::net::SocketAddr;
use std::path::PathBuf;

use file::SettingsFile;
use layers::{Layers, Values};

use crate::call::CallSettings;
use crate::catalog::Origin;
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
    #[arg(long = "config", value_name = "FILE", env = "TOOLSCOUT_CONFIG", global = true)]
    pub configs: Vec<PathBuf>,
    /// A file of tool lists that need no crawl; may be repeated
    #[arg(long = "catalog", value_name = "FILE", env = "TOOLSCOUT_CATALOG", global = true)]
    pub catalogs: Vec<PathBuf>,
    /// Where the catalog, vectors and keys are kept [env: TOOLSCOUT_DATA_DIR]
    #[arg(long, value_name = "DIR", global = true)]
    pub data_dir: Option<PathBuf>,
    /// A postgres:// URL to keep them in instead [env: TOOLSCOUT_DATABASE]
    #[arg(long, value_name = "URL", global = true)]
    pub database: Option<String>,
    /// The embedding model: a folder, a hub name, `default` or `none`. `eval` compares several
    /// [env: TOOLSCOUT_MODEL]
    #[arg(long = "model", value_name = "MODEL", global = true)]
    pub models: Vec<String>,
}

impl Options {
    /// Whether any config or catalog file is named.
    pub(crate) fn names_files(&self) -> bool {
        !(self.configs.is_empty() && self.catalogs.is_empty())
    }
}

impl Settings {
    /// The settings of a command. A flag wins over a variable, and a variable over `toolscout.toml`.
    pub fn load(options: &Options) -> Result<Self> {
        let (mut configs, catalogs) = (split_lists(&options.configs), split_lists(&options.catalogs));
        let names_files = options.names_files();
        let named_file = SettingsFile::among(&configs)?;
        // The user's own file always gives its rules, but its servers only where no others are named.
        let takes_its_servers = named_file.is_some() || !names_files;
        let file = if named_file.is_some() { named_file } else { SettingsFile::of_user()? };
        if file.is_none() && !names_files {
            file::mention_unread();
        }
        let path = file.as_ref().map(|file| file.path.clone());
        let mut values: Values = Layers::new(file, std::env::vars_os()).resolve()?;

        if !takes_its_servers {
            (values.configs, values.catalogs) = (Vec::new(), Vec::new());
        }
        SettingsFile::refuse_others(&values.configs, path.as_deref())?;
        configs.extend(path.clone().filter(|_| takes_its_servers).into_iter().chain(values.configs));
        let catalogs = if catalogs.is_empty() { values.catalogs } else { catalogs };

        let default_data_dir = || Some(dirs::data_local_dir()?.join("toolscout"));
        let data_dir = options.data_dir.clone().or(values.data_dir).or_else(default_data_dir);
        values.model.name = options.models.last().cloned().or(values.model.name);
        if values.model.name.as_deref() == Some("default") {
            // An endpoint and prefixes belong to the model that this replaces.
            values.model = ModelSettings { reranker: values.model.reranker, ..ModelSettings::default() };
        }
        Ok(Self {
            files: SourceFiles { configs: distinct(configs), catalogs: distinct(catalogs) },
            data_dir: Some(
                data_dir.ok_or_else(|| Code::InvalidInput.because("there is no home folder; pass --data-dir"))?,
            ),
            database: options.database.clone().or(values.database),
            listen: values.listen.unwrap_or(Self::default().listen),
            file: path,
            model: values.model,
            crawl: values.crawl,
            select: values.select,
            policy: values.policy,
            calls: values.calls,
        })
    }
}

/// A variable cannot be repeated as a flag can, so it lists its files as `PATH` does.
fn split_lists(paths: &[PathBuf]) -> Vec<PathBuf> {
    let split = |path: &PathBuf| if path.exists() { vec![path.clone()] } else { std::env::split_paths(path).collect() };
    paths.iter().flat_map(split).collect()
}

fn distinct(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(Origin::file(path)));
    paths
}
