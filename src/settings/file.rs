//! Finding `toolscout.toml`.
//!
//! The current folder is never searched: hosts start toolscout inside whatever project is open, and a
//! cloned repository must not get to run commands or lift rules.

use std::path::{Path, PathBuf};
use std::sync::Once;

use serde_json::{Map, Value};

use crate::catalog::Origin;
use crate::error::{Code, Error, Result};
use crate::input::{KeyLines, expand_home, has_extension, read_toml};

const FILE_NAME: &str = "toolscout.toml";
/// Keys that hold a path or a list of paths.
const PATHS: [&str; 5] = ["/config", "/configs", "/catalog", "/catalogs", "/data_dir"];
/// Keys that hold either a folder or a name on the hub.
const MODELS: [&str; 3] = ["/model", "/model/name", "/model/reranker"];

/// The settings in a `toolscout.toml`, without its servers, and with every path made absolute.
pub struct SettingsFile {
    pub path: PathBuf,
    pub tree: Map<String, Value>,
    pub lines: KeyLines,
}

impl SettingsFile {
    /// The one among `configs` that holds settings, or else the first that could.
    pub fn among(configs: &[PathBuf]) -> Result<Option<Self>> {
        let mut chosen: Option<Self> = None;
        for path in configs {
            let Some(file) = Self::read(path)? else { continue };
            if chosen.as_ref().is_none_or(|chosen| chosen.tree.is_empty() && !file.tree.is_empty()) {
                chosen = Some(file);
            }
        }
        Self::refuse_others(configs, chosen.as_ref().map(|file| &*file.path))?;
        Ok(chosen)
    }

    /// The file in the platform's folder for application settings, if there is one.
    pub fn of_user() -> Result<Option<Self>> {
        let path = dirs::config_dir().map(|folder| folder.join("toolscout").join(FILE_NAME));
        path.filter(|path| path.exists()).map_or(Ok(None), |path| Self::read(&path))
    }

    /// Fails where any of `configs` but `chosen` holds settings, whose rules would silently not apply.
    pub fn refuse_others(configs: &[PathBuf], chosen: Option<&Path>) -> Result<()> {
        let Some(chosen) = chosen else { return Ok(()) };
        for path in configs.iter().filter(|path| Origin::file(path) != Origin::file(chosen)) {
            if Self::read(path)?.is_some_and(|file| !file.tree.is_empty()) {
                return Err(two_files(chosen, path));
            }
        }
        Ok(())
    }

    /// `None` for a host's config.
    fn read(path: &Path) -> Result<Option<Self>> {
        if !has_extension(path, "toml") {
            return Ok(None);
        }
        let (mut tree, lines) = read_toml(path)?;
        let absolute = std::path::absolute(path)?;
        let is_codex = tree.contains_key("mcp_servers") || absolute.ends_with(".codex/config.toml");
        if is_codex && !absolute.ends_with(FILE_NAME) {
            return Ok(None);
        }
        tree.remove("servers");
        let (mut tree, folder) = (Value::Object(tree), absolute.parent().unwrap_or(&absolute));
        for pointer in PATHS.iter().chain(&MODELS) {
            let is_path =
                |text: &str, path: &Path| PATHS.contains(pointer) || text.starts_with(['.', '~']) || path.is_dir();
            for value in tree.pointer_mut(pointer).map(one_or_many).unwrap_or_default() {
                let Value::String(text) = value else { continue };
                let path = folder.join(expand_home(text));
                if is_path(text, &path) && !text.is_empty() {
                    *text = path.to_string_lossy().into_owned();
                }
            }
        }
        Ok(Some(Self { path: path.into(), tree: tree.as_object_mut().map(std::mem::take).unwrap_or_default(), lines }))
    }
}

/// Tells whoever expects the current folder's file to be read that it is not.
pub fn mention_unread() {
    static ONCE: Once = Once::new();
    if Path::new(FILE_NAME).exists() {
        ONCE.call_once(|| tracing::warn!("the {FILE_NAME} in this folder is read only with --config {FILE_NAME}"));
    }
}

fn one_or_many(value: &mut Value) -> &mut [Value] {
    match value {
        Value::Array(items) => items,
        one => std::slice::from_mut(one),
    }
}

fn two_files(first: &Path, second: &Path) -> Error {
    let (first, second) = (first.display(), second.display());
    Code::InvalidInput.because(format!("{first} and {second} both hold settings; leave only [servers] in one of them"))
}
