//! Append-only logs that forget their oldest entries.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::sql::Cell::{Int, Text};
use super::sql::{Sql, wrong_type};
use super::{Store, Topic, from_json, to_json};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Log {
    Changes,
    Feedback,
    Audit,
}

impl Log {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Changes => "changes",
            Self::Feedback => "feedback",
            Self::Audit => "audit",
        }
    }

    /// The most entries that it keeps.
    pub const fn capacity(self) -> usize {
        match self {
            Self::Changes => 10_000,
            Self::Feedback => 50_000,
            Self::Audit => 1_000_000,
        }
    }

    /// The most bytes that it keeps.
    const fn byte_capacity(self) -> i64 {
        match self {
            Self::Changes | Self::Feedback => 64 << 20,
            Self::Audit => 512 << 20,
        }
    }

    /// Returns the id of the last entry.
    pub(super) fn append(self, sql: &mut dyn Sql, values: &[impl Serialize]) -> Result<u64> {
        let log = Text(self.name());
        let last = Topic::Appended(self).advance(sql, values.len() as i64)?;
        let now = Timestamp::now().as_millisecond();
        // Each entry carries the bytes written up to its end, so the size of any tail is one subtraction.
        let mut end_byte =
            sql.number("SELECT end_byte FROM entries WHERE log = $1 ORDER BY id DESC LIMIT 1", &[log])?;
        for (id, value) in (last + 1 - values.len() as i64..).zip(values) {
            let value = to_json(value)?;
            end_byte += value.len() as i64;
            sql.execute(
                "INSERT INTO entries VALUES ($1, $2, $3, $4, $5)",
                &[log, Int(id), Int(now), Int(end_byte), Text(&value)],
            )?;
        }
        let first_that_fits = "SELECT id FROM entries WHERE log = $1 AND id > $2 AND end_byte > $3 ORDER BY id LIMIT 1";
        let first = sql.number(
            first_that_fits,
            &[log, Int(last - self.capacity() as i64), Int(end_byte - self.byte_capacity())],
        )?;
        sql.execute("DELETE FROM entries WHERE log = $1 AND id < $2", &[log, Int(first)])?;
        Ok(last as u64)
    }
}

/// A log entry with its id, which only grows, and the time when it was stored.
#[derive(Clone, Debug)]
pub struct Logged<T> {
    pub id: u64,
    pub at: Timestamp,
    pub value: T,
}

impl Store {
    /// Appends all values or none, and returns the id of the last.
    pub fn append(&self, log: Log, values: &[impl Serialize]) -> Result<u64> {
        self.write(None, |sql| log.append(sql, values))
    }

    /// Up to `limit` entries that follow the id `after`, oldest first.
    pub fn entries_after<T: DeserializeOwned>(&self, log: Log, after: u64, limit: usize) -> Result<Vec<Logged<T>>> {
        self.entries(
            "SELECT id, at, value FROM entries WHERE log = $1 AND id > $2 ORDER BY id LIMIT $3",
            log,
            after,
            limit,
        )
    }

    /// Up to `limit` entries that precede the id `before`, newest first.
    pub fn entries_before<T: DeserializeOwned>(&self, log: Log, before: u64, limit: usize) -> Result<Vec<Logged<T>>> {
        self.entries(
            "SELECT id, at, value FROM entries WHERE log = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
            log,
            before,
            limit,
        )
    }

    fn entries<T: DeserializeOwned>(&self, select: &str, log: Log, id: u64, limit: usize) -> Result<Vec<Logged<T>>> {
        let parameters =
            [Text(log.name()), Int(id.try_into().unwrap_or(i64::MAX)), Int(limit.try_into().unwrap_or(i64::MAX))];
        self.read(|sql| {
            sql.rows(select, &parameters, |row| {
                let at = Timestamp::from_millisecond(row[1].int()?).map_err(|_| wrong_type())?;
                Ok(Logged { id: row[0].int()? as u64, at, value: from_json(row[2].text()?)? })
            })
        })
    }

    /// Erases entries by id and returns how many there were.
    pub fn erase(&self, log: Log, ids: &[u64]) -> Result<u64> {
        self.write(None, |sql| {
            Topic::Erased(log).advance(sql, 1)?;
            ids.iter()
                .map(|&id| {
                    sql.execute("DELETE FROM entries WHERE log = $1 AND id = $2", &[Text(log.name()), Int(id as i64)])
                })
                .sum()
        })
    }

    /// Erases the entries stored before `time` and returns how many there were.
    pub fn erase_older(&self, log: Log, time: Timestamp) -> Result<u64> {
        self.write(None, |sql| {
            Topic::Erased(log).advance(sql, 1)?;
            sql.execute(
                "DELETE FROM entries WHERE log = $1 AND at < $2",
                &[Text(log.name()), Int(time.as_millisecond())],
            )
        })
    }
}
