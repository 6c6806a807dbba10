//! Listing and registering servers.

use super::Routes;

pub fn routes() -> Routes {
    Routes::new()
}
