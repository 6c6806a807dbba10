//! All tools of one server, and where the server was declared.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Tool, check_name};
use crate::error::{Code, Result};
use crate::limits;

/// A server can send any number of bad entries; this many are reported.
const REPORTED_REJECTIONS: usize = 100;

/// Where a server was declared: in a file, or in the store itself.
///
/// Listings are stored under their origin, so that processes with different config files can share
/// a data folder without seeing or overwriting each other's servers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin(pub String);

impl Origin {
    /// Servers added through the command line, REST or the library. Every process sees them.
    pub fn registered() -> Self {
        Self("registered".into())
    }

    /// The origin of servers declared in a config or catalog file.
    pub fn file(path: &Path) -> Self {
        Self(std::path::absolute(path).as_deref().unwrap_or(path).to_string_lossy().into_owned())
    }
}

/// An entry of a tool list that could not be used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Rejected {
    /// Its name, or its place in the list where it has none.
    pub tool: String,
    /// What is wrong with it.
    pub reason: String,
}

/// One server's complete list of tools. It serialises as a line of a catalog file.
#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    /// The server's id.
    pub server: String,
    /// What the server is for; may be empty.
    pub description: String,
    /// The usable tools, in the server's order, each name once.
    pub tools: Vec<Tool>,
    /// The entries that were left out.
    #[serde(skip)]
    pub rejected: Vec<Rejected>,
}

impl Listing {
    /// Checks a server's tool definitions. A bad one is set aside in `rejected` and the rest stay.
    pub fn new(server: &str, description: &str, definitions: impl IntoIterator<Item = Value>) -> Result<Self> {
        check_name("the server id", server)?;
        let description = description.replace('\0', " ");
        let mut listing = Self { server: server.into(), description, tools: Vec::new(), rejected: Vec::new() };
        let mut seen = HashMap::new();
        let mut bytes = 0;
        for (position, definition) in definitions.into_iter().enumerate() {
            let label = match definition["name"].as_str() {
                Some(name) => name[..name.floor_char_boundary(limits::NAME_BYTES)].to_owned(),
                None => format!("entry {}", position + 1),
            };
            match Tool::parse(definition) {
                Err(error) => listing.reject(label, error.message),
                Ok(tool) => match seen.get(tool.name()) {
                    // Pages may overlap, so an exact repeat is no fault.
                    Some(&earlier) if earlier == tool.fingerprint() => {}
                    Some(_) => listing.reject(label, "an earlier tool has the same name".into()),
                    None => {
                        bytes += tool.json().len();
                        seen.insert(label, tool.fingerprint());
                        listing.tools.push(tool);
                    }
                },
            }
            if listing.tools.len() > limits::SERVER_TOOLS || bytes > limits::SERVER_BYTES {
                return Err(Code::TooLarge.because(format!(
                    "server {server:?} is past the limit of {} tools or {} MiB; split it into several servers",
                    limits::SERVER_TOOLS,
                    limits::SERVER_BYTES >> 20
                )));
            }
        }
        Ok(listing)
    }

    pub(crate) fn reject(&mut self, tool: String, reason: String) {
        if self.rejected.len() < REPORTED_REJECTIONS {
            self.rejected.push(Rejected { tool, reason });
        }
    }
}
