//! The one key that no command issues.

use std::io::{self, Write};
use std::path::Path;

use super::Keys;
use crate::error::{Code, Result};
use crate::owner_only;

const VARIABLE: &str = "TOOLSCOUT_ADMIN_KEY";
const FILE_NAME: &str = "admin.key";
/// A shorter key is taken, with a warning.
const SOUND_LENGTH: usize = 16;

/// The hash of the admin key: from the variable, or else from the data folder, where the first start makes one.
pub fn admin_key_hash(data_dir: Option<&Path>) -> Result<String> {
    let given = std::env::var(VARIABLE).ok().filter(|key| !key.trim().is_empty());
    let key = match (given, data_dir) {
        (Some(key), _) => key,
        (None, Some(folder)) => read_or_create(folder).map_err(|error| {
            let path = folder.join(FILE_NAME);
            Code::InvalidInput
                .because(format!("cannot keep the admin key in {}: {error}; set {VARIABLE}", path.display()))
        })?,
        (None, None) => return Err(Code::InvalidInput.because(format!("there is no data folder; set {VARIABLE}"))),
    };
    if key.trim().len() < SOUND_LENGTH {
        tracing::warn!("the admin key is short enough to guess; use at least {SOUND_LENGTH} random characters");
    }
    Ok(Keys::hash(key.trim()))
}

fn read_or_create(folder: &Path) -> io::Result<String> {
    owner_only::create_folder(folder)?;
    let path = folder.join(FILE_NAME);
    let mut file = owner_only::file_options().read(true).append(true).open(&path)?;
    // Services that start together agree on one key.
    file.lock()?;
    let mut key = io::read_to_string(&file)?;
    if key.trim().is_empty() {
        key = Keys::generate();
        writeln!(file, "{key}")?;
        file.sync_all()?;
    }
    tracing::info!("the admin key is in {}", path.display());
    Ok(key)
}
