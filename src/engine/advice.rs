//! Advice on the catalog.

use super::Engine;
use crate::advice;
use crate::advice::Advice;
use crate::error::Result;
use crate::policy::{Caller, Right};

impl Engine {
    /// Look-alike, undescribed and costly tools among those that `caller` sees, narrowed by `profile`.
    pub fn advice(&self, caller: &Caller, profile: Option<&str>) -> Result<Advice> {
        caller.require(Right::Select)?;
        let view = self.0.guard.view();
        Ok(advice::advise(&view.snapshot, &view.scope(caller, profile)?.mask))
    }
}
