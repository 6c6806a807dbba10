//! toolscout as an MCP server.

mod calling;
mod confirming;
mod endpoint;
mod host;
mod listing;
mod process;
