//! Reading a log a page at a time, and the bounds of any page.

use serde::de::DeserializeOwned;

use super::{Log, Logged, Store};
use crate::error::{Code, Result};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;
const READ_AT_ONCE: usize = 256;
/// Entries looked at for one page, which bounds the time that a rare filter takes.
const SEARCHED_AT_ONCE: usize = 50_000;

/// The length of a page, from a request's `limit`.
pub fn page_size(limit: Option<usize>) -> Result<usize> {
    Some(limit.unwrap_or(DEFAULT_PAGE))
        .filter(|size| (1..=LARGEST_PAGE).contains(size))
        .ok_or_else(|| Code::InvalidRequest.because(format!("`limit` must be from 1 to {LARGEST_PAGE}")))
}

impl Store {
    /// What `pick` makes of a log's entries, newest first, and the id to go on from if there may be more.
    pub fn search_log<T: DeserializeOwned, U>(
        &self,
        log: Log,
        before: Option<u64>,
        limit: usize,
        mut pick: impl FnMut(Logged<T>) -> Option<U>,
    ) -> Result<(Vec<U>, Option<u64>)> {
        let (mut picked, mut before) = (Vec::new(), before.unwrap_or(u64::MAX));
        for _ in 0..SEARCHED_AT_ONCE / READ_AT_ONCE {
            let entries = self.entries_before(log, before, READ_AT_ONCE)?;
            if entries.is_empty() {
                return Ok((picked, None));
            }
            for entry in entries {
                before = entry.id;
                picked.extend(pick(entry));
                if picked.len() == limit {
                    return Ok((picked, Some(before)));
                }
            }
        }
        Ok((picked, Some(before)))
    }
}
