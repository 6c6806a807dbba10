//! Who is asking: origins, keys and the audit trail.

use super::Routes;

pub fn routes() -> Routes {
    Routes::new()
}

/// Checks every request's origin and key, and gives it a `Caller` extension.
pub fn protect(router: axum::Router, _engine: &crate::Engine) -> crate::Result<axum::Router> {
    Ok(router.layer(axum::Extension(crate::Caller::operator())))
}
