//! Connections to MCP servers: listing their tools, staying fresh, and forwarding calls.

use serde::Deserialize;

/// The `[crawl]` table of `toolscout.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CrawlSettings {}
