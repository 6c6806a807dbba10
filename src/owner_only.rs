//! Creating folders and files that no other user can read.

use std::fs::{DirBuilder, OpenOptions};
use std::path::Path;

/// Creates a folder and those above it, where they are missing.
pub fn create_folder(path: &Path) -> std::io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Options that create a file where it is missing, and keep the content of one that is there.
pub fn file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).truncate(false);
    options
}
