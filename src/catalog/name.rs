//! Names: what ids may hold, and the one that a model sees.

use sha2::{Digest, Sha256};

use crate::error::{Code, Result};
use crate::limits;

/// The shortest cap among the providers.
const PORTABLE_LENGTH: usize = 64;
/// 50 bits, so that a server cannot cheaply forge another server's name.
const SUFFIX_LENGTH: usize = 10;
const SUFFIX_ALPHABET: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";
const SERVER_SHARE: usize = 16;

/// Refuses the few server ids and tool names that cannot be stored. `what` says which it is.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    if name.len() > limits::NAME_BYTES {
        return Err(Code::TooLarge.because(format!("{what} is longer than {} bytes", limits::NAME_BYTES)));
    }
    if name.trim().is_empty() || name.contains('\0') {
        return Err(Code::InvalidInput.because(format!("{what} is empty or holds a NUL character")));
    }
    Ok(())
}

/// The name under which a model sees a tool. Every provider accepts it.
///
/// It depends on its two arguments alone, so it never changes when other tools come or go. It is
/// `server__tool` where that is valid and splits in only one way. Any other pair gets a readable
/// form with a hash and without `__`, so the two forms cannot meet.
pub fn portable_name(server: &str, tool: &str) -> String {
    let plain = format!("{server}__{tool}");
    let splits_one_way = plain.find("__") == Some(server.len());
    if splits_one_way && plain.len() <= PORTABLE_LENGTH && starts_well(&plain) && plain.chars().all(is_portable) {
        return plain;
    }

    let room = PORTABLE_LENGTH - SUFFIX_LENGTH - 2;
    let (mut server_part, mut tool_part) = (readable(server), readable(tool));
    if !starts_well(&server_part) {
        server_part.insert(0, 's');
    }
    server_part.truncate(room.saturating_sub(tool_part.len()).max(SERVER_SHARE));
    tool_part.truncate(room - server_part.len());
    let digest = Sha256::new().chain_update(server).chain_update([0]).chain_update(tool).finalize();
    let suffix: String =
        digest[..SUFFIX_LENGTH].iter().map(|byte| SUFFIX_ALPHABET[usize::from(byte % 32)] as char).collect();
    readable(&format!("{server_part}_{tool_part}_{suffix}"))
}

fn is_portable(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn starts_well(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

/// The portable runs of `text`, joined by single underscores.
fn readable(text: &str) -> String {
    let runs = text.split(|character| character == '_' || !is_portable(character));
    runs.filter(|run| !run.is_empty()).collect::<Vec<_>>().join("_")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn plain_pairs_stay_readable() {
        assert_eq!(portable_name("git", "git_log"), "git__git_log");
        assert!(portable_name("my.srv", "a:b/c").starts_with("my_srv_a_b_c_"));
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn every_name_is_portable(server in "\\PC{1,90}|[a1_-]{1,90}", tool in "\\PC{1,90}|[a1_-]{1,90}") {
            let name = portable_name(&server, &tool);
            prop_assert!(name.len() <= 64 && starts_well(&name) && name.chars().all(is_portable), "{name}");
        }

        #[test]
        fn different_pairs_get_different_names(pairs in prop::collection::hash_set(("[a_.]{1,3}", "[a_.]{1,3}"), 60)) {
            let names: std::collections::HashSet<_> = pairs.iter().map(|(server, tool)| portable_name(server, tool)).collect();
            prop_assert_eq!(names.len(), pairs.len());
        }
    }
}
