//! What the store needs from a database.

use std::sync::Arc;

use crate::error::{Code, Error, Result};

/// A parameter or a column. The schema has no other types and no nulls.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Int(i64),
    Text(&'a str),
    Blob(&'a [u8]),
}

impl<'a> Cell<'a> {
    pub fn int(self) -> Result<i64> {
        if let Self::Int(value) = self { Ok(value) } else { Err(wrong_type()) }
    }

    pub fn text(self) -> Result<&'a str> {
        if let Self::Text(value) = self { Ok(value) } else { Err(wrong_type()) }
    }

    pub fn blob(self) -> Result<&'a [u8]> {
        if let Self::Blob(value) = self { Ok(value) } else { Err(wrong_type()) }
    }
}

pub fn wrong_type() -> Error {
    Code::Storage.because("a stored value has the wrong type; the database is damaged")
}

pub type EachRow<'a> = &'a mut dyn FnMut(&[Cell<'_>]) -> Result<()>;

/// An open transaction. Statements use `$1`-style parameters and the SQL that both databases share.
pub trait Sql {
    /// Returns the number of rows touched.
    fn execute(&mut self, statement: &str, parameters: &[Cell<'_>]) -> Result<u64>;
    fn each_row(&mut self, statement: &str, parameters: &[Cell<'_>], each: EachRow<'_>) -> Result<()>;
    fn has_table(&mut self, name: &str) -> Result<bool>;
}

impl dyn Sql + '_ {
    pub fn rows<T>(
        &mut self,
        statement: &str,
        parameters: &[Cell<'_>],
        read: impl Fn(&[Cell<'_>]) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each_row(statement, parameters, &mut |row| read(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    /// The first column of the only row, or zero without a row.
    pub fn number(&mut self, statement: &str, parameters: &[Cell<'_>]) -> Result<i64> {
        Ok(self.rows(statement, parameters, |row| row[0].int())?.pop().unwrap_or(0))
    }
}

/// The right to do some work alone.
pub trait Lease: Send + Sync {
    /// False once another process may have taken it.
    fn is_held(&self) -> bool;
    /// Asked inside each write that is made under it.
    fn permits(&self, _sql: &mut dyn Sql) -> Result<bool> {
        Ok(self.is_held())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Sees one consistent state and waits for no writer.
    Read,
    /// Runs alone, and is durable once it returns.
    Write,
}

pub trait Backend: Send + Sync {
    /// Calls `work` once, and commits if it succeeds.
    fn transaction(&self, access: Access, work: &mut dyn FnMut(&mut dyn Sql) -> Result<()>) -> Result<()>;
    fn try_lease(&self, name: &str) -> Result<Option<Arc<dyn Lease>>>;
    /// Whether other processes' writes are announced, so that polling is only a safety net.
    fn announces_writes(&self) -> bool;
}

impl dyn Backend + '_ {
    pub fn read<T>(&self, work: impl FnOnce(&mut dyn Sql) -> Result<T>) -> Result<T> {
        self.run(Access::Read, work)
    }

    pub fn write<T>(&self, work: impl FnOnce(&mut dyn Sql) -> Result<T>) -> Result<T> {
        self.run(Access::Write, work)
    }

    fn run<T>(&self, access: Access, work: impl FnOnce(&mut dyn Sql) -> Result<T>) -> Result<T> {
        let (mut work, mut outcome) = (Some(work), None);
        self.transaction(access, &mut |sql| {
            outcome = work.take().map(|work| work(sql)).transpose()?;
            Ok(())
        })?;
        outcome.ok_or_else(|| Code::Internal.because("a transaction did not run"))
    }
}
