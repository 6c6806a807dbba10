//! Measuring selection on labelled requests, through the engine that serves.
//!
//! A [`Set`] is run against an engine to give trials, `report` turns trials into figures, and `compare`
//! pairs the figures of two systems.

mod bootstrap;
mod compare;
mod html;
mod labels;
mod metrics;
mod plot;
mod report;
mod set;
mod trial;

pub use compare::{Baseline, Comparison};
pub use metrics::Metrics;
pub use report::{Miss, Report, SetReport, Summary, SystemReport};
pub use set::Set;
pub use trial::Method;
