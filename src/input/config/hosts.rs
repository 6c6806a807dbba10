//! What differs from host to host: where its files lie, and how it turns servers off.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::input::fields::{Fields, fold};
use crate::input::json::read_document;
use crate::input::text::has_extension;

/// Files that lie in a project's folder.
const PROJECT_FILES: [&str; 6] = [
    ".mcp.json",
    ".cursor/mcp.json",
    ".vscode/mcp.json",
    ".gemini/settings.json",
    ".codex/config.toml",
    ".zed/settings.json",
];
const HOME_FILES: [&str; 6] = [
    ".claude.json",
    ".cursor/mcp.json",
    ".codeium/windsurf/mcp_config.json",
    ".gemini/settings.json",
    ".codex/config.toml",
    ".config/zed/settings.json",
];
/// Files in the platform's folder for application settings.
const APPLICATION_FILES: [&str; 3] = [
    "Claude/claude_desktop_config.json",
    "Code/User/mcp.json",
    if cfg!(windows) { "Zed/settings.json" } else { "zed/settings.json" },
];

/// The hosts' config files that exist for the current folder and user.
pub fn find_host_configs() -> Vec<PathBuf> {
    let places = [
        (std::env::current_dir().ok(), &PROJECT_FILES[..]),
        (dirs::home_dir(), &HOME_FILES),
        (dirs::config_dir(), &APPLICATION_FILES),
    ];
    let mut found = Vec::new();
    for (folder, files) in places {
        let Some(folder) = folder else { continue };
        for file in files {
            let candidate = folder.join(file);
            if candidate.is_file() && !found.contains(&candidate) {
                found.push(candidate);
            }
        }
    }
    found
}

/// The hosts whose entries mean something else than the same entry would elsewhere.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Unknown keys are faults.
    Toolscout,
    /// Values are never expanded.
    Codex,
    /// `$VAR` is expanded too, and `timeout` is in milliseconds.
    Gemini,
    /// `timeout` is in seconds.
    Zed,
    Common,
}

impl Dialect {
    pub fn of(path: &Path, root_key: &str) -> Self {
        match (fold(root_key).as_str(), has_extension(path, "toml")) {
            ("servers", true) => Self::Toolscout,
            (_, true) => Self::Codex,
            ("contextservers", _) => Self::Zed,
            ("mcpservers", _) if is_named(path, "settings.json") => Self::Gemini,
            _ => Self::Common,
        }
    }
}

fn is_named(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|found| found.eq_ignore_ascii_case(name))
}

/// Whether the file is a host's general settings, which are complete without any server.
pub fn holds_other_settings(path: &Path) -> bool {
    let names = ["settings.json", ".claude.json", "claude_desktop_config.json"];
    has_extension(path, "toml") || names.iter().any(|name| is_named(path, name))
}

/// The project that a file belongs to and `true`, or else the file's own folder and `false`.
pub fn project_folder(path: &Path) -> (PathBuf, bool) {
    let known = PROJECT_FILES.iter().find(|file| path.ends_with(file));
    let levels = known.map_or(1, |file| file.split('/').count());
    (path.ancestors().nth(levels).unwrap_or(path).to_owned(), known.is_some())
}

/// The servers that are turned off from outside their own entries.
#[derive(Default)]
pub struct Switches {
    /// In lower case, as Gemini CLI records them.
    disabled: HashSet<String>,
    allowed: Option<HashSet<String>>,
}

impl Switches {
    /// The switches in a config, in its `mcp` object and in the files that its host keeps beside it.
    pub fn read(path: &Path, root: &mut Fields, mcp: &mut Fields) -> Result<Self> {
        let mut switches = Self::of_project(root)?;
        switches.disable(mcp.texts(&["excluded"])?);
        switches.disable(root.texts(&["excludeMCPServers"])?);
        switches.disable(root.texts(&["disabledMcpjsonServers"])?);
        switches.allowed = mcp.texts(&["allowed"])?.or(root.texts(&["allowMCPServers"])?).map(HashSet::from_iter);

        let folder = path.parent().unwrap_or(path);
        if is_named(path, ".mcp.json") {
            for file in [".claude/settings.json", ".claude/settings.local.json"] {
                switches.disable(read_if_present(&folder.join(file))?.texts(&["disabledMcpjsonServers"])?);
            }
        }
        if folder.file_name() == Some(OsStr::new(".gemini")) {
            for folder in std::iter::once(folder.to_owned()).chain(dirs::home_dir().map(|home| home.join(".gemini"))) {
                let states = read_if_present(&folder.join("mcp-server-enablement.json"))?.rest();
                switches
                    .disable(Some(states.filter(|(_, state)| state["enabled"] == false).map(|(id, _)| id).collect()));
            }
        }
        Ok(switches)
    }

    /// The switches of one project in Claude Code's own file.
    pub fn of_project(project: &mut Fields) -> Result<Self> {
        let mut switches = Self::default();
        switches.disable(project.texts(&["disabledMcpServers"])?);
        Ok(switches)
    }

    pub fn is_off(&self, id: &str) -> bool {
        self.disabled.contains(&id.to_lowercase()) || self.allowed.as_ref().is_some_and(|ids| !ids.contains(id))
    }

    fn disable(&mut self, ids: Option<Vec<String>>) {
        self.disabled.extend(ids.into_iter().flatten().map(|id| id.to_lowercase()));
    }
}

/// A broken file is an error: passing over it would start servers that it turns off.
fn read_if_present(path: &Path) -> Result<Fields> {
    if path.is_file() { Fields::of(read_document(path)?, &path.to_string_lossy()) } else { Ok(Fields::default()) }
}
