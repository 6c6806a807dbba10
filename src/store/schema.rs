//! The tables, their version, and copying them whole.

use super::Store;
use super::sql::{Backend, Cell, Sql};
use crate::error::{Code, Result};

/// Each entry takes the schema from one version to the next. Released entries never change.
const MIGRATIONS: &[&[&str]] = &[&[
    "CREATE TABLE counters (name TEXT PRIMARY KEY, value BIGINT NOT NULL)",
    "CREATE TABLE servers (origin TEXT NOT NULL, id TEXT NOT NULL, description TEXT NOT NULL, rejected TEXT NOT NULL,
        stale BIGINT NOT NULL, revision BIGINT NOT NULL, used_at BIGINT NOT NULL, PRIMARY KEY (origin, id))",
    "CREATE TABLE tools (origin TEXT NOT NULL, server TEXT NOT NULL, name TEXT NOT NULL, position BIGINT NOT NULL,
        fingerprint BYTEA NOT NULL, definition TEXT NOT NULL, PRIMARY KEY (origin, server, name))",
    "CREATE TABLE vectors (model TEXT NOT NULL, text_hash BYTEA NOT NULL, used_at BIGINT NOT NULL, data BYTEA NOT NULL,
        PRIMARY KEY (model, text_hash))",
    "CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, key))",
    "CREATE TABLE entries (log TEXT NOT NULL, id BIGINT NOT NULL, at BIGINT NOT NULL, end_byte BIGINT NOT NULL,
        value TEXT NOT NULL, PRIMARY KEY (log, id))",
]];
const TABLES: &[&str] = &["counters", "servers", "tools", "vectors", "records", "entries"];
const VERSION: i64 = MIGRATIONS.len() as i64;

/// Brings an empty or older database up to date, and refuses a newer one.
pub fn prepare(backend: &dyn Backend) -> Result<()> {
    if backend.read(stored_version)? == VERSION {
        return Ok(());
    }
    backend.write(|sql| {
        // Read again: another process may have migrated while this one waited for its turn.
        let version = stored_version(sql)?;
        for statement in MIGRATIONS.iter().skip(version as usize).copied().flatten() {
            sql.execute(statement, &[])?;
        }
        let set = "INSERT INTO counters VALUES ('schema', $1) ON CONFLICT (name) DO UPDATE SET value = $1";
        sql.execute(set, &[Cell::Int(VERSION)]).map(drop)
    })
}

fn stored_version(sql: &mut dyn Sql) -> Result<i64> {
    if !sql.has_table("counters")? {
        return Ok(0);
    }
    match sql.number("SELECT value FROM counters WHERE name = 'schema'", &[])? {
        version if version <= VERSION => Ok(version),
        version => Err(Code::Storage.because(format!(
            "the database has schema version {version}, but this toolscout reads up to {VERSION}; upgrade toolscout or use another data folder"
        ))),
    }
}

impl Store {
    /// Copies everything into an empty store, in one transaction. Returns the rows of each table.
    pub fn copy_into(&self, target: &Store) -> Result<Vec<(&'static str, u64)>> {
        self.read(|from| {
            target.write(None, |into| {
                let used = "SELECT (SELECT COUNT(*) FROM servers) + (SELECT COUNT(*) FROM records) + (SELECT COUNT(*) FROM entries)";
                if into.number(used, &[])? > 0 {
                    return Err(Code::Conflict.because("the target database already holds a catalog; name an empty one"));
                }
                TABLES.iter().map(|&table| Ok((table, copy_table(from, into, table)?))).collect()
            })
        })
    }
}

fn copy_table(from: &mut dyn Sql, into: &mut dyn Sql, table: &str) -> Result<u64> {
    into.execute(&format!("DELETE FROM {table}"), &[])?;
    let mut copied = 0;
    from.each_row(&format!("SELECT * FROM {table}"), &[], &mut |row| {
        let places: Vec<String> = (1..=row.len()).map(|place| format!("${place}")).collect();
        copied += into.execute(&format!("INSERT INTO {table} VALUES ({})", places.join(", ")), row)?;
        Ok(())
    })?;
    Ok(copied)
}
