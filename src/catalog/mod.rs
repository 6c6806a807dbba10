//! The domain types. They know no SDK, store or index.

mod change;
mod listing;
mod name;
mod spec;
mod tool;

pub use change::{Change, ChangeKind};
pub use listing::{Listing, Origin, Rejected};
pub use name::{check_name, portable_name};
pub use spec::{OAuthClient, Protocol, Remote, ServerSpec, Stdio, Transport, web_url};
pub use tool::{Fingerprint, Tool};
