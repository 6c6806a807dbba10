//! Calling tools, over REST and over MCP.

use super::Routes;

pub fn routes() -> Routes {
    Routes::new()
}

/// The route `/mcp`.
pub fn mcp_endpoint(
    _engine: &crate::Engine,
    _stopping: &tokio_util::sync::CancellationToken,
) -> axum::Router<crate::Engine> {
    axum::Router::new()
}
