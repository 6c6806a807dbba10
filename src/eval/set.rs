//! A set of labelled requests, and the catalog that they are asked of.

use std::path::{Path, PathBuf};

use crate::catalog::Fingerprint;
use crate::error::{Code, Result};
use crate::input::{LabelledRequest, read_requests, read_text};

const REQUEST_FILES: [&str; 2] = ["queries.jsonl", "queries.csv"];
const CATALOG_FILE: &str = "catalog.jsonl";

/// A data set's folder, or a file of requests.
pub struct Set {
    pub name: String,
    /// The file that holds the requests.
    pub file: PathBuf,
    pub requests: Vec<LabelledRequest>,
    /// Its own catalog. Without one, it is asked of the user's live catalog.
    pub catalog: Option<PathBuf>,
    /// Equal for sets that can share an engine.
    pub catalog_content: Option<Fingerprint>,
}

impl Set {
    /// The sets at `paths`. Each goes by its folder's or file's name, or by its path where names repeat.
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut sets: Vec<Self> = paths.iter().map(|path| Self::read(path)).collect::<Result<_>>()?;
        let names: Vec<_> = sets.iter().map(|set| set.name.clone()).collect();
        for (set, path) in sets.iter_mut().zip(paths) {
            if names.iter().filter(|name| **name == set.name).count() > 1 {
                set.name = path.display().to_string();
            }
        }
        Ok(sets)
    }

    fn read(path: &Path) -> Result<Self> {
        let absolute = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let (name, file, catalog) = if path.is_dir() {
            let file =
                REQUEST_FILES.iter().map(|name| path.join(name)).find(|file| file.exists()).ok_or_else(|| {
                    let (path, expected) = (path.display(), REQUEST_FILES.join(" or "));
                    Code::InvalidInput
                        .because(format!("{path}: no {expected} here; name a data set or a file of requests"))
                })?;
            (absolute.file_name(), file, Some(path.join(CATALOG_FILE)).filter(|catalog| catalog.exists()))
        } else {
            (path.file_stem(), path.to_owned(), None)
        };
        Ok(Self {
            name: name.unwrap_or_default().to_string_lossy().into_owned(),
            requests: read_requests(&file)?,
            catalog_content: catalog.as_deref().map(read_text).transpose()?.map(Fingerprint::of),
            catalog,
            file,
        })
    }
}
