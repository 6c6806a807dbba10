//! Looking tools up, following their changes, and approving them.

mod approvals;
mod changes;
mod diff;
mod events;
mod lookup;

pub use approvals::{Approval, Approved, Classification, HeldTool, Proposal};
pub use changes::{ChangeEntry, ChangePage, ChangeQuery};
pub use diff::FieldChange;
pub use events::{CatalogEvent, Events};
pub use lookup::{ToolDetail, ToolPage, ToolQuery, ToolSummary};
