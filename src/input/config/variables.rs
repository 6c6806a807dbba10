//! Filling in the variables of one entry.

use std::path::{MAIN_SEPARATOR_STR, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Context;
use super::hosts::Dialect;
use crate::error::{Error, Result};
use crate::input::{expand_home, invalid};

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let braced = r"\$\{(?:(?<source>env|input|config|command):(?<key>[^-{}][^{}]*?)|(?<name>[A-Za-z_][A-Za-z0-9_]*|/))(?::-(?<default>[^{}]*))?\}";
    Regex::new(&format!(r"{braced}|\$(?<bare>[A-Za-z_][A-Za-z0-9_]*)|%(?<windows>[A-Za-z_][A-Za-z0-9_]*)%"))
        .expect("the pattern is valid")
});

/// Expands the values of one entry, and remembers what it filled in.
pub struct Variables<'a> {
    context: &'a Context<'a>,
    /// Values that came from outside the file, which may be secrets.
    pub substituted: Vec<String>,
}

impl<'a> Variables<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, substituted: Vec::new() }
    }

    /// `text` with its variables filled in. One that is not set is an error.
    pub fn expand(&mut self, text: &str) -> Result<String> {
        self.expand_leaving(text, |_| false)
    }

    /// Like `expand`, but an unset `${NAME}` stays as it is where the program fills it in itself.
    pub fn expand_leaving(&mut self, text: &str, program_expands: impl Fn(&str) -> bool) -> Result<String> {
        if self.context.dialect == Dialect::Codex {
            return Ok(text.to_owned());
        }
        let mut unset = None;
        let expanded = REFERENCE.replace_all(text, |reference: &Captures<'_>| {
            self.resolve(reference, text).unwrap_or_else(|error| {
                if !reference.name("name").is_some_and(|name| program_expands(name.as_str())) {
                    unset.get_or_insert(error);
                }
                reference[0].to_owned()
            })
        });
        unset.map_or_else(|| Ok(expanded.into_owned()), Err)
    }

    /// An expanded path. `~` is the home folder, and a relative path starts at the file's project.
    pub fn path(&mut self, text: &str) -> Result<PathBuf> {
        Ok(self.context.folder.join(expand_home(self.expand(text)?.trim())))
    }

    /// The value of an environment variable.
    pub fn get(&mut self, name: &str) -> Option<String> {
        let value = (self.context.environment)(name)?;
        self.substituted.push(value.clone());
        Some(value)
    }

    fn resolve(&mut self, reference: &Captures<'_>, whole_text: &str) -> Result<String> {
        let part = |name| reference.name(name).map(|found| found.as_str());
        if let Some(name) = part("bare").or(part("windows")) {
            // Outside Gemini CLI, a `$` within a longer value is more likely part of a password or a script.
            let applies = self.context.dialect == Dialect::Gemini || reference[0] == *whole_text;
            return Ok(applies.then(|| self.get(name)).flatten().unwrap_or_else(|| reference[0].to_owned()));
        }
        let name = part("key").or(part("name")).unwrap_or_default();
        if let Some(place) = self.place(name).filter(|_| part("source").is_none()) {
            return Ok(place);
        }
        match (part("source"), part("default")) {
            (Some("input"), _) => self.input(name),
            (Some(source @ ("config" | "command")), _) => {
                Err(invalid(format!("only VS Code can fill in ${{{source}:…}}; use ${{env:NAME}} instead")))
            }
            (_, Some(default)) => {
                Ok(self.get(name).filter(|value| !value.is_empty()).unwrap_or_else(|| default.into()))
            }
            (_, None) => self.get(name).ok_or_else(|| not_set(name)),
        }
    }

    fn place(&self, name: &str) -> Option<String> {
        let folder = &self.context.folder;
        let place = match name {
            "workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR" | "CLAUDE_PLUGIN_ROOT" => folder.clone(),
            "workspaceFolderBasename" => folder.file_name()?.into(),
            "userHome" => dirs::home_dir()?,
            "pathSeparator" | "/" => MAIN_SEPARATOR_STR.into(),
            _ => return None,
        };
        Some(place.to_string_lossy().into_owned())
    }

    /// VS Code would prompt for an input. A service has nobody to ask.
    fn input(&mut self, id: &str) -> Result<String> {
        let name = format!("TOOLSCOUT_INPUT_{}", id.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_uppercase());
        self.get(&name).or_else(|| self.context.inputs.get(id).cloned()).ok_or_else(|| not_set(&name))
    }
}

fn not_set(name: &str) -> Error {
    invalid(format!("the variable {name} is not set; set it where toolscout runs"))
}
