//! The web console's files.

pub fn routes() -> axum::Router<crate::Engine> {
    axum::Router::new()
}
