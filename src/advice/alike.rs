//! Groups tools that are described in the same words, without comparing every pair.
//!
//! Each tool gets a few MinHash keys, which similar tools are likely to share. It is compared only with the
//! founder of a group under each key, so the work for one tool does not grow with the catalog.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use rustc_hash::FxHashMap;

/// The share of their terms that two tools must have in common.
const OVERLAP: f32 = 0.8;
/// With these, a pair at [`OVERLAP`] shares a key 997 times in 1,000.
const KEYS: u32 = 8;
const HASHES_IN_A_KEY: u32 = 3;

/// A tool's search terms, joined by spaces.
#[derive(Clone, Copy)]
pub struct Wording<'a> {
    pub name: &'a str,
    pub description: &'a str,
}

struct Terms<'a> {
    wording: Wording<'a>,
    /// The hashes of the name's and the description's terms, sorted and distinct.
    all: Vec<u32>,
}

/// The groups of two or more, as places in `wordings`, in the order of their first members.
pub fn groups(wordings: &[Wording]) -> Vec<Vec<usize>> {
    let mut groups: Vec<(Terms, Vec<usize>)> = Vec::new();
    let mut group_under = FxHashMap::<u32, u32>::default();
    for (place, &wording) in wordings.iter().enumerate() {
        let terms = Terms::new(wording);
        let keys = terms.keys();
        let mut candidates = keys.iter().filter_map(|key| group_under.get(key)).map(|&group| group as usize);
        if let Some(group) = candidates.find(|&group| groups[group].0.is_like(&terms)) {
            groups[group].1.push(place);
        } else {
            group_under.extend(keys.into_iter().map(|key| (key, groups.len() as u32)));
            groups.push((terms, vec![place]));
        }
    }
    groups.into_iter().map(|(_, members)| members).filter(|members| members.len() > 1).collect()
}

impl<'a> Terms<'a> {
    fn new(wording: Wording<'a>) -> Self {
        let mut all: Vec<u32> = hashes(wording.name).chain(hashes(wording.description)).collect();
        all.sort_unstable();
        all.dedup();
        Self { wording, all }
    }

    /// One key for the exact description, and the rest for the terms.
    fn keys(&self) -> Vec<u32> {
        let least = |order: u32| {
            let multiplier = hash(order) | 1;
            self.all.iter().map(|term| term.wrapping_mul(multiplier)).min()
        };
        let minima: Vec<_> = (0..KEYS * HASHES_IN_A_KEY).map(least).collect();
        [hash(self.wording.description)].into_iter().chain(minima.chunks(HASHES_IN_A_KEY as usize).map(hash)).collect()
    }

    fn is_like(&self, other: &Self) -> bool {
        if !self.wording.description.is_empty() && self.wording.description == other.wording.description {
            return true;
        }
        let (fewer, more) = if self.all.len() < other.all.len() { (self, other) } else { (other, self) };
        let shared = fewer.all.iter().filter(|term| more.has(**term)).count();
        let overlap = shared as f32 / (self.all.len() + other.all.len() - shared).max(1) as f32;
        // However much boilerplate they share, a word that only one of them has in its name tells them apart.
        overlap >= OVERLAP && self.covers_name_of(other) && other.covers_name_of(self)
    }

    fn covers_name_of(&self, other: &Self) -> bool {
        hashes(other.wording.name).all(|term| self.has(term))
    }

    fn has(&self, term: u32) -> bool {
        self.all.binary_search(&term).is_ok()
    }
}

fn hashes(terms: &str) -> impl Iterator<Item = u32> {
    terms.split_ascii_whitespace().map(hash)
}

/// Unseeded, so that the same catalog always gets the same advice.
fn hash(value: impl Hash) -> u32 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grouped(tools: &[(&str, &str)]) -> Vec<Vec<usize>> {
        groups(&tools.iter().map(|&(name, description)| Wording { name, description }).collect::<Vec<_>>())
    }

    #[test]
    fn near_copies_group_and_siblings_do_not() {
        let boilerplate = "a b c d e f g h i j k l m n o p q r s t u v w x y z";
        let [issues, pulls, copy] = ["issue", "pull", "issue fork"].map(|own| format!("{own} {boilerplate}"));
        assert_eq!(grouped(&[("list issue", &issues), ("list issue", &copy), ("list pull", &pulls)]), [[0, 1]]);
    }

    #[test]
    fn an_empty_description_is_like_another_only_under_the_same_name() {
        assert_eq!(grouped(&[("start", ""), ("stop", ""), ("start", "")]), [[0, 2]]);
    }

    #[test]
    fn near_copies_are_found_far_apart_in_a_large_catalog() {
        let own = |tool: usize| (0..12).map(|term| format!("t{tool}x{term} ")).collect::<String>();
        let texts: Vec<_> = (0..200_000).map(|tool| format!("{}copy{}", own(tool % 100_000), tool / 100_000)).collect();
        let found = grouped(&texts.iter().map(|text| ("run", text.as_str())).collect::<Vec<_>>());
        assert!(found.len() >= 99_900, "{}", found.len());
        assert!(found.iter().all(|members| members[..] == [members[0], members[0] + 100_000]));
    }
}
