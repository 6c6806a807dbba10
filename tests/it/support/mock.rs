//! Mock MCP servers.
