//! Small JSON documents, by kind and key.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::sql::Cell::Text;
use super::sql::{Lease, Sql};
use super::{Store, Topic, from_json, to_json};
use crate::error::Result;

/// The kinds of record. The module that uses a kind defines its keys and its shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A server to crawl that no file declares.
    Registration,
    /// How a server's last crawls went.
    Health,
    /// A request to whichever process crawls a server.
    Refresh,
    /// OAuth clients and tokens.
    Credential,
    /// What is known about config and catalog files.
    Source,
    /// An API key's hash and rights.
    Key,
    /// The operator's release of one version of a tool.
    Release,
    /// The operator's word on the effect of one version of a tool.
    Effect,
    /// A call that waits for a person, or that a person confirmed.
    Confirmation,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Registration => "registration",
            Self::Health => "health",
            Self::Refresh => "refresh",
            Self::Credential => "credential",
            Self::Source => "source",
            Self::Key => "key",
            Self::Release => "release",
            Self::Effect => "effect",
            Self::Confirmation => "confirmation",
        }
    }

    fn note_write(self, sql: &mut dyn Sql) -> Result<()> {
        // These change what is offered, which the revision must tell.
        if matches!(self, Self::Release | Self::Effect) {
            Topic::Catalog.advance(sql, 1)?;
        }
        Topic::Records(self).advance(sql, 1).map(drop)
    }
}

/// A lease that also ends when a record is changed or deleted.
pub struct WhileRecorded<'a, T> {
    pub lease: &'a dyn Lease,
    pub kind: Kind,
    pub key: &'a str,
    pub value: &'a T,
}

impl<T: DeserializeOwned + PartialEq + Sync> Lease for WhileRecorded<'_, T> {
    fn is_held(&self) -> bool {
        self.lease.is_held()
    }

    fn permits(&self, sql: &mut dyn Sql) -> Result<bool> {
        Ok(self.is_held() && read_record(sql, self.kind, self.key)?.as_ref() == Some(self.value))
    }
}

fn read_record<T: DeserializeOwned>(sql: &mut dyn Sql, kind: Kind, key: &str) -> Result<Option<T>> {
    let select = "SELECT value FROM records WHERE kind = $1 AND key = $2";
    Ok(sql.rows(select, &[Text(kind.name()), Text(key)], |row| from_json(row[0].text()?))?.pop())
}

impl Store {
    /// All records of a kind, by key.
    pub fn records<T: DeserializeOwned>(&self, kind: Kind) -> Result<Vec<(String, T)>> {
        let select = "SELECT key, value FROM records WHERE kind = $1";
        let mut records = self.read(|sql| {
            sql.rows(select, &[Text(kind.name())], |row| Ok((row[0].text()?.to_owned(), from_json(row[1].text()?)?)))
        })?;
        // Sorted here, because the two databases collate differently.
        records.sort_by(|left, right| left.0.cmp(&right.0));
        Ok(records)
    }

    pub fn record<T: DeserializeOwned>(&self, kind: Kind, key: &str) -> Result<Option<T>> {
        self.read(|sql| read_record(sql, kind, key))
    }

    pub fn put_record(&self, kind: Kind, key: &str, value: &impl Serialize) -> Result<()> {
        self.put_records(kind, &[(key, value)], None)
    }

    /// Writes all records or none.
    pub fn put_records(
        &self,
        kind: Kind,
        records: &[(impl AsRef<str>, impl Serialize)],
        lease: Option<&dyn Lease>,
    ) -> Result<()> {
        let upsert = "INSERT INTO records VALUES ($1, $2, $3) ON CONFLICT (kind, key) DO UPDATE SET value = $3";
        self.write(lease, |sql| {
            for (key, value) in records {
                sql.execute(upsert, &[Text(kind.name()), Text(key.as_ref()), Text(&to_json(value)?)])?;
            }
            kind.note_write(sql)
        })
    }

    /// Deletes a record and says whether it was there. Of several callers, only one gets `true`.
    pub fn delete_record(&self, kind: Kind, key: &str) -> Result<bool> {
        self.write(None, |sql| {
            let existed =
                sql.execute("DELETE FROM records WHERE kind = $1 AND key = $2", &[Text(kind.name()), Text(key)])? > 0;
            if existed {
                kind.note_write(sql)?;
            }
            Ok(existed)
        })
    }
}
