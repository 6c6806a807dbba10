//! Looking tools up, their changes, and approvals.
