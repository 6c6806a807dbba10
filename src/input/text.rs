//! From a path to text.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::invalid;
use crate::error::{Code, Result};

/// Bytes in one file: room for a server at its own limit, saved as UTF-16.
const FILE_BYTES: u64 = 512 << 20;

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark. Every line ends in `\n`.
pub fn read_text(path: &Path) -> Result<String> {
    read_bytes(path).and_then(|bytes| decode(&bytes)).map(without_fence).map_err(|error| error.at(path.display()))
}

/// Whether a file's name ends in `extension`, in any letter case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// `path` with a leading `~` replaced by the home folder.
pub fn expand_home(path: &str) -> PathBuf {
    let path = PathBuf::from(path);
    path.strip_prefix("~").ok().zip(dirs::home_dir()).map(|(rest, home)| home.join(rest)).unwrap_or(path)
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error| invalid(format!("cannot be read: {error}; check that the path names a file"));
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    let mut bytes = Vec::new();
    if size <= FILE_BYTES {
        // A pipe reports no size.
        bytes.reserve(size as usize);
        file.take(FILE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    if size.max(bytes.len() as u64) > FILE_BYTES {
        return Err(Code::TooLarge.because(format!("the file is over {} MiB; split it", FILE_BYTES >> 20)));
    }
    Ok(bytes)
}

fn decode(bytes: &[u8]) -> Result<String> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().split('\n').count();
        return Err(invalid(format!("line {line} is not {} text; save the file as UTF-8", encoding.name())));
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() })
}

/// Drops the Markdown fence around text copied from a README. Lines keep their numbers.
fn without_fence(mut text: String) -> String {
    let Some(inside) = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("```")) else {
        return text;
    };
    if let Some(first_line_end) = inside.find('\n') {
        text = inside[first_line_end..].to_owned();
    }
    text
}
