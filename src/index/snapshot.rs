//! The catalog at one revision.

use std::ops::Range;
use std::sync::Arc;

use super::lexical::Lexical;
use super::vectors::Vectors;
use super::{Entry, Server, ToolId};
use crate::error::Result;

/// Tools and their indexes. It never changes, so a query takes no lock and reads no database.
#[derive(Default)]
pub struct Snapshot {
    pub revision: u64,
    /// Ordered by id.
    pub servers: Arc<[Arc<Server>]>,
    /// Indexed by [`ToolId`]. Snapshots that differ only in their vectors share this allocation.
    pub tools: Arc<[Arc<Entry>]>,
    pub lexical: Arc<Lexical>,
    pub vectors: Vectors,
}

impl Snapshot {
    /// The snapshot that follows this one, with `servers` in order of id.
    pub(super) fn with_servers(&self, revision: u64, servers: Vec<Arc<Server>>) -> Result<Self> {
        let tools: Arc<[_]> = servers.iter().flat_map(|server| server.by_name.iter().cloned()).collect();
        let lexical = Arc::new(self.lexical.updated(&tools)?);
        Ok(Self { revision, servers: servers.into(), vectors: Vectors::default(), tools, lexical })
    }

    /// The same tools with the embeddings that they have by now.
    pub(super) fn with_vectors(&self, signs_suffice: bool) -> Self {
        Self {
            revision: self.revision,
            servers: self.servers.clone(),
            tools: self.tools.clone(),
            lexical: self.lexical.clone(),
            vectors: Vectors::new(&self.tools, signs_suffice),
        }
    }

    pub fn server(&self, id: &str) -> Option<&Arc<Server>> {
        self.servers.binary_search_by(|server| (*server.id).cmp(id)).ok().map(|place| &self.servers[place])
    }

    pub fn tools_of(&self, server: &str) -> Range<ToolId> {
        self.tools.partition_point(|entry| *entry.server < *server)
            ..self.tools.partition_point(|entry| *entry.server <= *server)
    }

    /// A tool by its server's id and its own name there.
    pub fn find(&self, server: &str, tool: &str) -> Option<ToolId> {
        self.tools.binary_search_by(|entry| (&*entry.server, entry.tool.name()).cmp(&(server, tool))).ok()
    }

    /// A tool by its portable name.
    pub fn resolve(&self, name: &str) -> Option<ToolId> {
        self.lexical.named(name).into_iter().find(|&tool| *self.tools[tool].name == *name)
    }
}
