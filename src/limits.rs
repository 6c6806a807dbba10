//! Bounds on input. Whatever is past one is refused by name.

/// Bytes in one HTTP request body.
pub const BODY_BYTES: usize = 8 << 20;
/// Bytes in a `query`, and in all `queries` together.
pub const QUERY_BYTES: usize = 64 << 10;
/// Tools in one answer, which is also the most that OpenAI accepts.
pub const SELECTED_TOOLS: usize = 128;
/// Bytes in one tool's definition.
pub const TOOL_BYTES: usize = 1 << 20;
/// Schemas within schemas.
pub const SCHEMA_DEPTH: usize = 64;
/// Brackets within brackets in one tool, so that it still parses inside a log entry or an answer.
pub const JSON_DEPTH: usize = 120;
/// Bytes in a server id or a tool name; both are database keys.
pub const NAME_BYTES: usize = 512;
/// Tools on one server.
pub const SERVER_TOOLS: usize = 50_000;
/// Bytes in all definitions of one server.
pub const SERVER_BYTES: usize = 256 << 20;
