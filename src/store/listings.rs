//! Servers and their tools. A listing is replaced whole or not at all, and each edit is logged.

use std::collections::{HashMap, HashSet};

use super::sql::Cell::{Blob, Int, Text};
use super::sql::{Lease, Sql};
use super::{Log, Store, Topic, days_ago, from_json, to_json};
use crate::catalog::{Change, ChangeKind, Fingerprint, Listing, Origin, Tool};
use crate::error::Result;

/// Listings from a file are a cache of it, dropped once no process has used the file for this long.
const KEPT_UNUSED_DAYS: i64 = 90;

/// Names a stored listing and the revision of its last change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub origin: Origin,
    pub server: String,
    pub revision: u64,
}

pub struct StoredListing {
    pub head: Head,
    pub listing: Listing,
    /// The server is down, and these are its last good tools.
    pub stale: bool,
}

impl Store {
    /// Stores a server's tools and clears its stale mark. Says whether anything changed.
    pub fn replace(&self, origin: &Origin, listing: &Listing, lease: Option<&dyn Lease>) -> Result<bool> {
        self.edit(origin, lease, |edit| edit.replace(listing))
    }

    /// Makes `listings` the only servers of `origin`, in one transaction.
    pub fn replace_all(&self, origin: &Origin, listings: &[Listing]) -> Result<bool> {
        let kept: HashSet<&str> = listings.iter().map(|listing| listing.server.as_str()).collect();
        self.edit(origin, None, |edit| {
            edit.retain(|server| kept.contains(server))?;
            listings.iter().try_for_each(|listing| edit.replace(listing))
        })
    }

    /// Removes the servers of `origin` that `keep` turns down. Says whether there were any.
    pub fn retain(&self, origin: &Origin, keep: impl Fn(&str) -> bool, lease: Option<&dyn Lease>) -> Result<bool> {
        self.edit(origin, lease, |edit| edit.retain(keep))
    }

    /// Marks a server's tools as its last good ones, until the next [`Self::replace`].
    pub fn mark_stale(&self, origin: &Origin, server: &str, lease: Option<&dyn Lease>) -> Result<bool> {
        let mark = "UPDATE servers SET stale = 1, revision = $3 WHERE origin = $1 AND id = $2 AND stale = 0";
        self.edit(origin, lease, |edit| {
            edit.changed = edit.sql.execute(mark, &[Text(&origin.0), Text(server), Int(edit.revision)])? > 0;
            Ok(())
        })
    }

    /// The revision, and as of that revision the listings that `wanted` picks. It is shown the head of
    /// each listing of `origins`, in that order of origins.
    pub fn catch_up(
        &self,
        origins: &[Origin],
        mut wanted: impl FnMut(&Head) -> bool,
    ) -> Result<(u64, Vec<StoredListing>)> {
        self.read(|sql| {
            let mut listings = Vec::new();
            for origin in origins {
                for head in read_heads(sql, origin)?.iter().filter(|head| wanted(head)) {
                    listings.push(read_listing(sql, head)?);
                }
            }
            Ok((Topic::Catalog.read(sql)? as u64, listings))
        })
    }

    /// Marks these origins as in use, and drops the listings of files long out of use.
    pub fn sweep_listings(&self, in_use: &[Origin]) -> Result<()> {
        self.write(None, |sql| {
            for origin in in_use.iter().chain([&Origin::registered()]) {
                let mark = "UPDATE servers SET used_at = $2 WHERE origin = $1 AND used_at < $3";
                sql.execute(mark, &[Text(&origin.0), Int(days_ago(0)), Int(days_ago(1))])?;
            }
            let oldest = [Int(days_ago(KEPT_UNUSED_DAYS))];
            sql.execute(
                "DELETE FROM tools WHERE (origin, server) IN (SELECT origin, id FROM servers WHERE used_at < $1)",
                &oldest,
            )?;
            sql.execute("DELETE FROM servers WHERE used_at < $1", &oldest).map(drop)
        })
    }

    fn edit(
        &self,
        origin: &Origin,
        lease: Option<&dyn Lease>,
        work: impl FnOnce(&mut Edit<'_>) -> Result<()>,
    ) -> Result<bool> {
        self.write(lease, |sql| {
            let revision = Topic::Catalog.read(sql)? + 1;
            let mut edit = Edit { sql, origin, revision, changed: false, changes: Vec::new() };
            work(&mut edit)?;
            if edit.changed {
                Topic::Catalog.advance(edit.sql, 1)?;
                Log::Changes.append(edit.sql, &edit.changes)?;
            }
            Ok(edit.changed)
        })
    }
}

/// The writes of one transaction, which make one revision.
struct Edit<'a> {
    sql: &'a mut dyn Sql,
    origin: &'a Origin,
    revision: i64,
    changed: bool,
    changes: Vec<Change>,
}

impl Edit<'_> {
    fn replace(&mut self, listing: &Listing) -> Result<()> {
        let (origin, server) = (Text(&self.origin.0), Text(&listing.server));
        let rejected = to_json(&listing.rejected)?;
        let same_header = "SELECT COUNT(*) FROM servers WHERE origin = $1 AND id = $2 AND description = $3 AND rejected = $4 AND stale = 0";
        let header_changed =
            self.sql.number(same_header, &[origin, server, Text(&listing.description), Text(&rejected)])? == 0;
        if !(self.replace_tools(&listing.server, &listing.tools)? || header_changed) {
            return Ok(());
        }
        self.changed = true;
        let upsert = "INSERT INTO servers VALUES ($1, $2, $3, $4, 0, $5, $6)
            ON CONFLICT (origin, id) DO UPDATE SET description = $3, rejected = $4, stale = 0, revision = $5, used_at = $6";
        let row = [origin, server, Text(&listing.description), Text(&rejected), Int(self.revision), Int(days_ago(0))];
        self.sql.execute(upsert, &row).map(drop)
    }

    /// Says whether any tool changed. A new order alone is no change.
    fn replace_tools(&mut self, server: &str, tools: &[Tool]) -> Result<bool> {
        let key = [Text(&self.origin.0), Text(server)];
        let stored = self.sql.rows(
            "SELECT name, fingerprint, position FROM tools WHERE origin = $1 AND server = $2",
            &key,
            |row| Ok((row[0].text()?.to_owned(), (Fingerprint::from_bytes(row[1].blob()?)?, row[2].int()?))),
        )?;
        let mut stored: HashMap<String, (Fingerprint, i64)> = stored.into_iter().collect();
        let unchanged =
            |tool: &Tool| stored.get(tool.name()).is_some_and(|(fingerprint, _)| *fingerprint == tool.fingerprint());
        if stored.len() == tools.len() && tools.iter().all(unchanged) {
            return Ok(false);
        }

        for (position, tool) in (0..).zip(tools) {
            let [origin, server_cell] = key;
            let (name, fingerprint) = (Text(tool.name()), tool.fingerprint());
            match stored.remove(tool.name()) {
                Some(earlier) if earlier == (fingerprint, position) => continue,
                Some((earlier, _)) if earlier == fingerprint => {}
                Some(_) => self.log(server, tool.name(), ChangeKind::Changed, Some(tool))?,
                None => self.log(server, tool.name(), ChangeKind::Added, Some(tool))?,
            }
            let upsert = "INSERT INTO tools VALUES ($1, $2, $3, $4, $5, $6)
                ON CONFLICT (origin, server, name) DO UPDATE SET position = $4, fingerprint = $5, definition = $6";
            self.sql.execute(
                upsert,
                &[origin, server_cell, name, Int(position), Blob(fingerprint.as_bytes()), Text(tool.json())],
            )?;
        }
        let mut gone: Vec<String> = stored.into_keys().collect();
        gone.sort();
        for name in gone {
            self.log(server, &name, ChangeKind::Removed, None)?;
            self.sql.execute(
                "DELETE FROM tools WHERE origin = $1 AND server = $2 AND name = $3",
                &[key[0], key[1], Text(&name)],
            )?;
        }
        Ok(true)
    }

    fn retain(&mut self, keep: impl Fn(&str) -> bool) -> Result<()> {
        for head in read_heads(self.sql, self.origin)?.iter().filter(|head| !keep(&head.server)) {
            self.replace_tools(&head.server, &[])?;
            self.sql.execute(
                "DELETE FROM servers WHERE origin = $1 AND id = $2",
                &[Text(&self.origin.0), Text(&head.server)],
            )?;
            self.changed = true;
        }
        Ok(())
    }

    /// Notes a change that is about to be written.
    fn log(&mut self, server: &str, tool: &str, kind: ChangeKind, after: Option<&Tool>) -> Result<()> {
        // A bulk import leaves half the log to what came before it.
        if kind == ChangeKind::Added && self.changes.len() >= Log::Changes.capacity() / 2 {
            return Ok(());
        }
        let select = "SELECT definition FROM tools WHERE origin = $1 AND server = $2 AND name = $3";
        let before = match kind {
            ChangeKind::Added => None,
            _ => self
                .sql
                .rows(select, &[Text(&self.origin.0), Text(server), Text(tool)], |row| from_json(row[0].text()?))?
                .pop(),
        };
        self.changes.push(Change {
            revision: self.revision as u64,
            origin: self.origin.clone(),
            server: server.into(),
            tool: tool.into(),
            kind,
            before,
            after: after.map(|tool| tool.fields().into()),
        });
        Ok(())
    }
}

fn read_heads(sql: &mut dyn Sql, origin: &Origin) -> Result<Vec<Head>> {
    sql.rows("SELECT id, revision FROM servers WHERE origin = $1", &[Text(&origin.0)], |row| {
        Ok(Head { origin: origin.clone(), server: row[0].text()?.into(), revision: row[1].int()? as u64 })
    })
}

fn read_listing(sql: &mut dyn Sql, head: &Head) -> Result<StoredListing> {
    let key = [Text(&head.origin.0), Text(&head.server)];
    let select = "SELECT name, definition, fingerprint, position FROM tools WHERE origin = $1 AND server = $2";
    let mut tools = sql.rows(select, &key, |row| {
        let tool =
            Tool::restore(row[0].text()?.into(), row[1].text()?.into(), Fingerprint::from_bytes(row[2].blob()?)?)?;
        Ok((row[3].int()?, tool))
    })?;
    tools.sort_by_key(|(position, _)| *position);
    let header =
        sql.rows("SELECT description, rejected, stale FROM servers WHERE origin = $1 AND id = $2", &key, |row| {
            Ok((row[0].text()?.to_owned(), from_json(row[1].text()?)?, row[2].int()? != 0))
        })?;
    let (description, rejected, stale) = header.into_iter().next().unwrap_or_default();
    let listing = Listing {
        server: head.server.clone(),
        description,
        tools: tools.into_iter().map(|(_, tool)| tool).collect(),
        rejected,
    };
    Ok(StoredListing { head: head.clone(), listing, stale })
}
