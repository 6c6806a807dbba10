//! The cache of embeddings, by model and by the hash of the embedded text.

use super::sql::Cell::{self, Blob, Int, Text};
use super::{Store, Topic, days_ago};
use crate::catalog::Fingerprint;
use crate::error::Result;

/// Hashes in one statement, which saves round trips to PostgreSQL.
const BATCH: usize = 256;
const KEPT_UNUSED_DAYS: i64 = 30;
/// Marking a vector as used rewrites it, so that is done only this often.
const MARK_AFTER_DAYS: i64 = 7;

impl Store {
    /// Calls `each` with every one of `hashes` that `model` has a vector for.
    pub fn vectors(&self, model: &str, hashes: &[Fingerprint], mut each: impl FnMut(Fingerprint, &[u8])) -> Result<()> {
        let select = format!("SELECT text_hash, data FROM vectors WHERE {}", batch_filter());
        self.read(|sql| {
            hashes.chunks(BATCH).try_for_each(|batch| {
                sql.each_row(&select, &batch_parameters(model, batch), &mut |row| {
                    each(Fingerprint::from_bytes(row[0].blob()?)?, row[1].blob()?);
                    Ok(())
                })
            })
        })
    }

    pub fn put_vectors(&self, model: &str, vectors: &[(Fingerprint, Vec<u8>)]) -> Result<()> {
        let upsert =
            "INSERT INTO vectors VALUES ($1, $2, $3, $4) ON CONFLICT (model, text_hash) DO UPDATE SET data = $4";
        self.write(None, |sql| {
            for (hash, data) in vectors {
                sql.execute(upsert, &[Text(model), Blob(hash.as_bytes()), Int(days_ago(0)), Blob(data)])?;
            }
            Topic::Vectors.advance(sql, 1).map(drop)
        })
    }

    /// Marks these vectors as in use, and drops those that no process has marked for a month.
    pub fn sweep_vectors(&self, model: &str, in_use: &[Fingerprint]) -> Result<()> {
        let mark = format!(
            "UPDATE vectors SET used_at = ${} WHERE {} AND used_at < ${}",
            BATCH + 2,
            batch_filter(),
            BATCH + 3
        );
        for batch in in_use.chunks(BATCH * 16) {
            self.write(None, |sql| {
                batch.chunks(BATCH).try_for_each(|batch| {
                    let mut parameters = batch_parameters(model, batch);
                    parameters.extend([Int(days_ago(0)), Int(days_ago(MARK_AFTER_DAYS))]);
                    sql.execute(&mark, &parameters).map(drop)
                })
            })?;
        }
        self.write(None, |sql| {
            sql.execute("DELETE FROM vectors WHERE used_at < $1", &[Int(days_ago(KEPT_UNUSED_DAYS))]).map(drop)
        })
    }
}

fn batch_filter() -> String {
    let places: Vec<String> = (2..BATCH + 2).map(|place| format!("${place}")).collect();
    format!("model = $1 AND text_hash IN ({})", places.join(", "))
}

/// A short batch repeats its hashes, so that one prepared statement serves all.
fn batch_parameters<'a>(model: &'a str, batch: &'a [Fingerprint]) -> Vec<Cell<'a>> {
    std::iter::once(Text(model)).chain(batch.iter().cycle().take(BATCH).map(|hash| Blob(hash.as_bytes()))).collect()
}
