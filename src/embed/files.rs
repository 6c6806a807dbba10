//! A model's files, in a folder or on the Hugging Face hub.
//!
//! The hub's own client trusts only its bundled root certificates, which fails behind a company's
//! proxy, so files are fetched with the HTTP client that the crawler uses.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::StatusCode;
use reqwest::blocking::Client;

use super::http_failure;
use crate::error::{Code, Result};

/// For connecting, and for each read of a download.
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct ModelFiles {
    folder: PathBuf,
    /// Where files that the folder lacks are fetched from.
    hub_url: Option<String>,
}

impl ModelFiles {
    /// `name` is a folder, or `owner/model` on the hub.
    pub fn new(name: &str) -> Result<Self> {
        if Path::new(name).is_dir() {
            return Ok(Self { folder: name.into(), hub_url: None });
        }
        let is_plain = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|character| character.is_ascii_alphanumeric() || "._-".contains(character))
        };
        if !name.split_once('/').is_some_and(|(owner, model)| is_plain(owner) && is_plain(model)) {
            return Err(Code::Model.because("it is neither a folder nor a name of the form owner/model"));
        }
        let cache =
            dirs::cache_dir().ok_or_else(|| Code::Model.because("there is no home folder to download it to"))?;
        let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let hub_url = format!("{}/{name}/resolve/main", hub.trim_end_matches('/'));
        Ok(Self { folder: cache.join("toolscout/models").join(name), hub_url: Some(hub_url) })
    }

    /// The path of a file, downloaded first if need be, or `None` if the model has no such file.
    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        let path = self.folder.join(file);
        // Absence is cached too, so that a model that was used once loads without the network.
        let absent = path.with_added_extension("absent");
        if let Some(hub_url) = self.hub_url.as_ref().filter(|_| !path.exists() && !absent.exists()) {
            let found = download(&format!("{hub_url}/{file}"), &path)
                .map_err(|error| error.at(format!("cannot download {file}")))?;
            if !found && self.folder.join("config.json").exists() {
                path.parent().map(std::fs::create_dir_all).transpose()?;
                File::create(absent)?;
            }
        }
        Ok(path.exists().then_some(path))
    }

    pub fn path(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?.ok_or_else(|| Code::Model.because(format!("it has no file {file}")))
    }

    pub fn read(&self, file: &str) -> Result<Vec<u8>> {
        std::fs::read(self.path(file)?).map_err(|error| Code::Model.because(error).at(file))
    }

    /// False where a sentence-transformers model says that its first token stands for the text.
    pub fn pools_by_mean(&self) -> Result<bool> {
        const POOLING: &str = "1_Pooling/config.json";
        self.path("config.json")?;
        Ok(self.find(POOLING)?.is_none() || self.json(POOLING)?["pooling_mode_cls_token"] != true)
    }

    pub fn json(&self, file: &str) -> Result<serde_json::Value> {
        serde_json::from_slice(&self.read(file)?).map_err(|error| Code::Model.because(error).at(file))
    }
}

/// Says whether the hub has the file. It appears under `path` whole or not at all.
fn download(url: &str, path: &Path) -> Result<bool> {
    let mut request = Client::builder().timeout(TIMEOUT).build().map_err(http_failure)?.get(url);
    if let Ok(token) = std::env::var("HF_TOKEN") {
        request = request.bearer_auth(token.trim());
    }
    let response = request.send().map_err(http_failure)?;
    if response.status() == StatusCode::NOT_FOUND {
        return Ok(false);
    }
    let response = response.error_for_status().map_err(http_failure)?;
    let style = ProgressStyle::with_template("downloading the model {wide_bar} {bytes}/{total_bytes}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(response.content_length().unwrap_or(0))
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let save = || {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let draft = path.with_added_extension(format!("part{}", std::process::id()));
        std::io::copy(&mut bar.wrap_read(response), &mut File::create(&draft)?)
            .inspect_err(|_| drop(std::fs::remove_file(&draft)))?;
        std::fs::rename(draft, path)
    };
    save().map(|()| true).map_err(|error| Code::Model.because(error))
}
