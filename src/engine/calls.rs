//! Calling tools.
