//! Laying `TOOLSCOUT_*` variables over the file, and saying which of the two holds a bad value.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use serde_path_to_error::Segment;

use super::file::SettingsFile;
use crate::call::CallSettings;
use crate::crawl::CrawlSettings;
use crate::embed::ModelSettings;
use crate::error::{Code, Error, Result};
use crate::policy::PolicySettings;
use crate::select::SelectSettings;

const PREFIX: &str = "TOOLSCOUT_";
const TABLES: [&str; 5] = ["model", "crawl", "select", "policy", "calls"];

/// The keys of `toolscout.toml`, but for `servers`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Values {
    #[serde(alias = "config")]
    pub configs: Vec<PathBuf>,
    #[serde(alias = "catalog")]
    pub catalogs: Vec<PathBuf>,
    pub data_dir: Option<PathBuf>,
    pub database: Option<String>,
    pub listen: Option<SocketAddr>,
    pub model: ModelSettings,
    pub crawl: CrawlSettings,
    pub select: SelectSettings,
    pub policy: PolicySettings,
    pub calls: CallSettings,
}

struct Variable {
    name: String,
    keys: Vec<String>,
    /// What its text could mean, best first. Only the key's type tells `8080` from `"8080"`.
    readings: Vec<Value>,
}

/// The file and the variables.
pub struct Layers {
    file: Option<SettingsFile>,
    variables: Vec<Variable>,
}

impl Layers {
    pub fn new(file: Option<SettingsFile>, environment: impl Iterator<Item = (OsString, OsString)>) -> Self {
        let read = |(name, text): (OsString, OsString)| Variable::new(name.to_str()?, &text.to_string_lossy());
        let mut variables: Vec<_> = environment.filter_map(read).collect();
        // A whole table comes before one of its keys.
        variables.sort_by(|a, b| a.keys.cmp(&b.keys));
        Self { file, variables }
    }

    pub fn resolve(mut self) -> Result<Values> {
        let mut first_error = None;
        loop {
            let tree = self.merged();
            let error = match serde_path_to_error::deserialize(&tree) {
                Ok(values) => return Ok(values),
                Err(error) => error,
            };
            let keys: Vec<_> = error.path().iter().map(key).collect();
            let value =
                keys.iter().try_fold(&tree, |tree, key| tree.get(key).or_else(|| tree.get(key.parse::<usize>().ok()?)));
            let problem = without_value(&error.inner().to_string(), value);
            let Some(variable) =
                self.variables.iter_mut().rfind(|variable| variable.explains(&keys, self.file.as_ref()))
            else {
                return Err(self.file_error(&keys, &problem));
            };
            // The best reading's fault is the one to report.
            let (name, error) = (variable.name.clone(), Code::InvalidInput.because(problem).at(&variable.name));
            let (_, error) =
                first_error.insert(first_error.clone().filter(|(at, _)| *at == name).unwrap_or((name, error)));
            variable.readings.remove(0);
            if variable.readings.is_empty() {
                return Err(error.clone());
            }
        }
    }

    fn merged(&self) -> Value {
        let mut tree = Value::Object(self.file.as_ref().map(|file| file.tree.clone()).unwrap_or_default());
        // The keys that are named after flags take one value as the flags do.
        for key in ["config", "configs", "catalog", "catalogs", "model"] {
            if let Some(value) = tree.get_mut(key).filter(|value| value.is_string()) {
                *value = if key == "model" { json!({"name": value}) } else { json!([value]) };
            }
        }
        for variable in &self.variables {
            let slot = variable.keys.iter().fold(&mut tree, |table, key| {
                if !table.is_object() {
                    *table = json!({});
                }
                &mut table[key]
            });
            *slot = variable.readings[0].clone();
        }
        tree
    }

    fn file_error(&self, keys: &[String], problem: &str) -> Error {
        let error = Code::InvalidInput.because(format!("`{}`: {problem}", keys.join(".")));
        let Some(file) = &self.file else { return error };
        let line = (1..=keys.len()).rev().find_map(|length| file.lines.get(&keys[..length].join(".")));
        error.at(format!("{}: line {}", file.path.display(), line.unwrap_or(&1)))
    }
}

impl Variable {
    /// `None` for an empty variable, and for one that sets no key, such as `TOOLSCOUT_LOG`.
    fn new(name: &str, text: &str) -> Option<Self> {
        let lower = name.strip_prefix(PREFIX).filter(|_| !text.is_empty())?.to_lowercase();
        let keys: Vec<&str> = match lower.as_str() {
            "data_dir" | "database" | "listen" => vec![&lower],
            "model" => vec!["model", "name"],
            _ => {
                let (table, rest) = lower.split_once('_').filter(|(table, _)| TABLES.contains(table))?;
                std::iter::once(table).chain(rest.trim_start_matches('_').split("__")).collect()
            }
        };
        let as_toml = toml::de::ValueDeserializer::parse(text).and_then(Value::deserialize).ok();
        let as_list = text.split(',').map(str::trim).collect();
        let readings = as_toml.into_iter().chain([text.into(), as_list]).collect();
        Some(Self { name: name.into(), keys: keys.into_iter().map(String::from).collect(), readings })
    }

    /// Whether a fault at `keys` lies in this variable's value, or in a table that only it brought.
    fn explains(&self, keys: &[String], file: Option<&SettingsFile>) -> bool {
        let is_in_file = file.is_some_and(|file| file.lines.contains_key(&keys.join(".")));
        keys.starts_with(&self.keys) || (self.keys.starts_with(keys) && !is_in_file)
    }
}

fn key(segment: &Segment) -> String {
    match segment {
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    }
}

/// serde's message, less the value that it quotes: that may be a password.
fn without_value(message: &str, value: Option<&Value>) -> String {
    let expected = message.rsplit_once(", expected ").map(|(_, expected)| expected);
    if message.starts_with("unknown field") {
        return expected
            .map_or("unknown key; remove it".into(), |expected| format!("unknown key; expected {expected}"));
    }
    match (expected, value.and_then(Value::as_str).filter(|text| !text.is_empty())) {
        (Some(expected), _) => format!("expected {}", in_plain_words(expected)),
        (None, Some(text)) => message.replace(text, "…"),
        (None, None) => message.into(),
    }
}

fn in_plain_words(expected: &str) -> &str {
    match expected {
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number that is neither negative nor huge, without quotes",
        "f32" | "f64" => "a number, without quotes",
        "a boolean" => "true or false, without quotes",
        "a sequence" => "a list in square brackets",
        "socket address" => "an address with a port, such as \"127.0.0.1:7700\"",
        _ if expected.starts_with("a nonzero ") => "a whole number above 0 that is not huge, without quotes",
        _ if expected.starts_with("struct ") => "a table",
        _ => expected,
    }
}
