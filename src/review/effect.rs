//! What a tool's annotations, name and description say about running it.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::Findings;
use crate::catalog::Tool;
use crate::text;

/// How much of a description's first sentence a proposal reads.
const OPENING_BYTES: usize = 120;

/// What running a tool does to the world.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It changes nothing.
    Read,
    /// It adds or changes things.
    Write,
    /// It can delete or overwrite things.
    Destructive,
    /// Nobody has said.
    Unknown,
}

/// What a tool's annotations claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    Read,
    Write,
    Destructive,
    /// Both read-only and destructive.
    Contradictory,
    Missing,
}

impl Hint {
    pub(super) fn of(definition: &Map<String, Value>) -> Self {
        let hint = |name: &str| definition.get("annotations")?.get(name)?.as_bool();
        match (hint("readOnlyHint"), hint("destructiveHint")) {
            (Some(true), Some(true)) => Self::Contradictory,
            (Some(true), _) => Self::Read,
            (_, Some(true)) => Self::Destructive,
            (Some(false), _) | (None, Some(false)) => Self::Write,
            (None, None) => Self::Missing,
        }
    }
}

/// A word of a name, and whether it is as often a noun: `list` and `post` are, `get` and `create` are not.
#[derive(Clone, Copy)]
struct Verb {
    effect: Effect,
    may_be_noun: bool,
}

const VERBS: [(Effect, bool, &str); 6] = [
    (Effect::Read, false, "get fetch retrieve find describe show read inspect lookup explain calculate analyze is has"),
    (
        Effect::Read,
        true,
        "list search query view count check browse compare preview validate diff status info details stats history",
    ),
    (
        Effect::Write,
        false,
        "create add insert update upsert edit modify write send upload rename move replace append save submit publish \
         unpublish enable disable approve reject assign unassign install restart reboot restore activate deactivate \
         subscribe unsubscribe buy sell pay withdraw execute exec put apply attach detach toggle configure register",
    ),
    (
        Effect::Write,
        true,
        "set post run push commit merge deploy start stop close patch transfer reply invite import grant refund \
         charge checkout rebase revert rollback archive mark click fork book schedule share sync trigger change copy",
    ),
    (
        Effect::Destructive,
        false,
        "delete del remove rm rmdir destroy erase wipe purge truncate terminate revoke uninstall overwrite prune unlink",
    ),
    (Effect::Destructive, true, "drop kill reset clear cancel flush shutdown discard trash"),
];

fn verb(word: &str) -> Option<Verb> {
    static BY_WORD: LazyLock<FxHashMap<&str, Verb>> = LazyLock::new(|| {
        let entries = VERBS.iter().flat_map(|&(effect, may_be_noun, words)| {
            words.split_whitespace().map(move |word| (word, Verb { effect, may_be_noun }))
        });
        entries.collect()
    });
    BY_WORD.get(word).copied()
}

/// The effect that a name suggests: the worst of its clauses, as in `find_and_replace`.
pub(super) fn named(name: &str) -> Effect {
    let words = text::words(name);
    // After a conjunction, `get_post_and_commit` names a second thing more likely than a second act.
    let effects = clauses(&words).enumerate().filter_map(|(place, clause)| {
        main_verb(clause).filter(|verb| place == 0 || !verb.may_be_noun || verb.effect != Effect::Write)
    });
    effects.map(|verb| verb.effect).max().unwrap_or(Effect::Unknown)
}

fn clauses(words: &[String]) -> impl Iterator<Item = &[String]> {
    words.split(|word| matches!(word.as_str(), "and" | "or" | "then"))
}

fn main_verb(words: &[String]) -> Option<Verb> {
    let verbs = || words.iter().filter_map(|word| verb(word));
    let (first, last) = (verbs().next()?, words.last().and_then(|word| verb(word)));
    if first.effect == Effect::Read {
        // `list_delete` deletes a list, and `list_delete_markers` only lists.
        return last.filter(|last| first.may_be_noun && !last.may_be_noun).or(Some(first));
    }
    let certain = verbs().filter(|verb| !verb.may_be_noun).max_by_key(|verb| verb.effect);
    // `post_list` lists posts, but `run_query` may do anything and `drop_view` drops.
    let lists_a_noun = first.effect == Effect::Write && words.last().is_some_and(|word| word == "list");
    match certain {
        Some(verb) if first.may_be_noun && first.effect == Effect::Write => Some(verb),
        Some(verb) if verb.effect > first.effect => Some(verb),
        None if lists_a_noun => last,
        _ => Some(first),
    }
}

/// An effect for the operator to approve, from the name and the description's opening, where they tell.
pub fn propose(tool: &Tool, findings: &Findings) -> Option<Effect> {
    let definition = tool.fields();
    let description = definition.get("description").and_then(Value::as_str).unwrap_or_default();
    let opening = description[..description.floor_char_boundary(OPENING_BYTES)].split(". ").next().unwrap_or_default();
    let opening = text::words(opening);
    let described = clauses(&opening).enumerate().filter_map(|(place, clause)| {
        let word = clause.first()?.as_str();
        let stems = [Some(word), word.strip_suffix('s'), word.strip_suffix("es")];
        stems
            .into_iter()
            .flatten()
            .find_map(verb)
            .filter(|verb| place == 0 || (!verb.may_be_noun && verb.effect != Effect::Read))
    });
    let described = described.map(|verb| verb.effect).max();
    let hinted = match findings.hint {
        Hint::Read => Some(Effect::Read),
        Hint::Write => Some(Effect::Write),
        Hint::Destructive => Some(Effect::Destructive),
        Hint::Contradictory => return None,
        Hint::Missing => None,
    };
    let named = Some(findings.named).filter(|&effect| effect != Effect::Unknown);
    let worst = [hinted, named, described].into_iter().flatten().max()?;
    // A tool that takes statements or code does whatever it is told.
    let takes_code = || {
        let parameters = definition.get("inputSchema").and_then(|schema| schema["properties"].as_object());
        let names = parameters.into_iter().flat_map(Map::keys).map(String::as_str).chain([tool.name()]);
        names.flat_map(text::words).any(|word| ["sql", "cypher", "command", "script", "statement"].contains(&&*word))
    };
    (worst != Effect::Read || hinted.is_some() || !takes_code()).then_some(worst)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_by_its_main_verb() {
        let cases = [
            (Effect::Read, "get_post list_deleted_items list_delete_markers get_price_drop post_list commit_get"),
            (Effect::Write, "git_commit slack_post_message search_and_replace run_query getOrCreateUser list_add"),
            (
                Effect::Destructive,
                "deleteFile repo_delete list_delete read_then_delete drop_view git_reset bulk-remove",
            ),
            (Effect::Unknown, "weather git_log dropbox_files"),
        ];
        for (effect, names) in cases {
            names.split(' ').for_each(|name| assert_eq!(named(name), effect, "{name}"));
        }
    }
}
