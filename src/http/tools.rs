//! Tools, their changes, approvals and events.

use super::Routes;

pub fn routes() -> Routes {
    Routes::new()
}
