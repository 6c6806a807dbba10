//! The servers in a config file, in any host's dialect.

mod entry;
mod hosts;
mod variables;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::fields::Fields;
use super::invalid;
use super::json::read_document;
use super::text::has_extension;
use super::toml_file::{KeyLines, read_toml};
use crate::catalog::ServerSpec;
use crate::error::Result;
use entry::{Entry, read_entry};
pub use hosts::find_host_configs;
use hosts::{Dialect, Switches};

/// The keys under which hosts list their servers. Letter case and `_` don't count, so Codex's is among them.
pub const SERVER_ROOTS: &[&str] = &["mcpServers", "servers", "context_servers", "mcp.servers"];

/// What one config file declares.
#[derive(Clone, Default)]
pub struct Declared {
    /// The servers to crawl.
    pub servers: Vec<ServerSpec>,
    /// The entries that will not be crawled.
    pub skipped: Vec<Skipped>,
}

/// A config entry that will not be crawled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    /// The entry's name.
    pub id: String,
    /// Why, in words that hold no value of the entry.
    pub reason: String,
    /// False where the entry is sound: it is disabled, it is toolscout itself, or its name is taken.
    pub is_fault: bool,
}

/// The servers in a host's config or in `toolscout.toml`. An unusable entry costs only itself.
pub fn read_config(path: &Path) -> Result<Declared> {
    read_config_with(path, &|name| std::env::var(name).ok())
}

/// Looks up an environment variable.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What the entries of one table of servers have in common.
struct Context<'a> {
    dialect: Dialect,
    /// The folder that relative paths start from.
    folder: PathBuf,
    /// Whether the host starts its servers in that folder.
    starts_in_folder: bool,
    /// The default of each VS Code input.
    inputs: &'a HashMap<String, String>,
    environment: Environment<'a>,
    lines: &'a KeyLines,
}

fn read_config_with(path: &Path, environment: Environment<'_>) -> Result<Declared> {
    let (document, lines) = if has_extension(path, "toml") {
        read_toml(path).map(|(table, lines)| (Value::Object(table), lines))?
    } else {
        (read_document(path)?, KeyLines::new())
    };
    declare(&std::path::absolute(path)?, document, &lines, environment).map_err(|error| error.at(path.display()))
}

fn declare(path: &Path, document: Value, lines: &KeyLines, environment: Environment<'_>) -> Result<Declared> {
    let mut root = Fields::of(document, "a config (pass a list of tools with --catalog)")?;
    // VS Code's settings nest servers and inputs under `mcp`, and Gemini CLI keeps its switches there.
    let mut nested = root.object(&["mcp"])?;
    let switches = Switches::read(path, &mut root, &mut nested)?;
    let inputs = input_defaults(root.list(&["inputs"]).or_else(|| nested.list(&["inputs"])).unwrap_or_default())?;
    let projects = root.take(&["projects"]).and_then(|(_, projects)| Fields::of(projects, "`projects`").ok());

    let mut tables: Vec<_> =
        std::iter::from_fn(|| root.take(SERVER_ROOTS).or_else(|| nested.take(&["servers"]))).collect();
    if tables.is_empty() {
        tables.extend(table_without_root(path, root)?);
    }
    let mut collected = Collected::default();
    let (folder, is_project) = hosts::project_folder(path);
    for (key, table) in tables {
        let dialect = Dialect::of(path, &key);
        let starts_in_folder = is_project || dialect == Dialect::Toolscout;
        let context =
            Context { dialect, folder: folder.clone(), starts_in_folder, inputs: &inputs, environment, lines };
        collected.add(Fields::of(table, &format!("`{key}`"))?, &switches, &context);
    }
    // Claude Code's own file also holds each project's private servers.
    for (folder, project) in projects.into_iter().flat_map(Fields::rest) {
        let Ok(mut project) = Fields::of(project, "a project") else { continue };
        let switches = Switches::of_project(&mut project)?;
        let (dialect, folder) = (Dialect::Common, folder.into());
        let context = Context { dialect, folder, starts_in_folder: true, inputs: &inputs, environment, lines };
        collected.add(project.object(&["mcpServers"])?, &switches, &context);
    }
    Ok(collected.declared)
}

fn input_defaults(inputs: Vec<Value>) -> Result<HashMap<String, String>> {
    let mut defaults = HashMap::new();
    for input in inputs {
        let mut input = Fields::of(input, "each of `inputs`")?;
        defaults.extend(input.text(&["id"])?.zip(input.text(&["default"])?));
    }
    Ok(defaults)
}

/// Plugins list their servers at the top of the file, and a host's settings may list none.
fn table_without_root(path: &Path, root: Fields) -> Result<Option<(String, Value)>> {
    if root.has(&["tools", "result"]) && !hosts::holds_other_settings(path) {
        return Err(invalid("this lists tools, not servers; pass it with --catalog"));
    }
    let is_entry = |value: &Value| value["command"].is_string() || value["url"].is_string();
    let rest: serde_json::Map<_, _> = root.rest().collect();
    let holds_entries = |value: &Value| value.as_object().is_some_and(|table| table.values().any(is_entry));
    if hosts::holds_other_settings(path) {
        let is_near_root = |key: &str| SERVER_ROOTS.iter().any(|root| strsim::damerau_levenshtein(key, root) <= 2);
        return match rest.iter().find(|(key, value)| is_near_root(key) && holds_entries(value)) {
            Some((key, _)) => Err(invalid(format!("servers are listed under `{key}`; check that key's spelling"))),
            None => Ok(None),
        };
    }
    if rest.values().all(is_entry) {
        return Ok(Some(("mcpServers".into(), Value::Object(rest))));
    }
    Err(invalid("no servers found; list them as {\"mcpServers\": {\"NAME\": {\"command\": …}}}"))
}

#[derive(Default)]
struct Collected {
    declared: Declared,
    ids: HashSet<String>,
}

impl Collected {
    fn add(&mut self, table: Fields, switches: &Switches, context: &Context<'_>) {
        for (id, entry) in table.rest() {
            let entry = if switches.is_off(&id) { Ok(Entry::Disabled) } else { read_entry(&id, entry, context) };
            let (reason, is_fault) = match entry {
                Ok(Entry::Server(server)) if self.ids.insert(id.clone()) => {
                    self.declared.servers.push(*server);
                    continue;
                }
                Ok(Entry::Server(_)) => ("an earlier entry has the same name; rename one to use both".into(), false),
                Ok(Entry::Disabled) => ("it is disabled".into(), false),
                Ok(Entry::Toolscout) => ("it would start toolscout itself".into(), false),
                Err(error) => (error.message, true),
            };
            self.declared.skipped.push(Skipped { id, reason, is_fault });
        }
    }
}

#[cfg(test)]
mod tests;
