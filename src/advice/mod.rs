//! What an operator could change in the catalog so that search finds tools better, or for fewer tokens.

mod alike;

use std::cmp::Reverse;

use serde::Serialize;
use utoipa::ToSchema;

use crate::index::{Entry, Mask, Snapshot};

/// Items in each list. The counts cover the whole catalog.
const LISTED: usize = 50;

/// Advice on the tools that one caller sees. Each list holds at most 50 items.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Advice {
    /// The revision that it is about.
    pub revision: u64,
    /// Groups of tools that are described in the same words, largest first.
    pub alike: Vec<AlikeTools>,
    /// How many such groups there are.
    pub alike_count: usize,
    /// Tools whose description is missing or has no word that search can use.
    pub undescribed: Vec<AdvisedTool>,
    /// How many such tools there are.
    pub undescribed_count: usize,
    /// The definitions that cost most tokens, dearest first.
    pub costliest: Vec<AdvisedTool>,
    /// The tokens of a typical definition.
    pub median_tokens: usize,
}

/// Tools that search cannot tell apart by what they say they do.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AlikeTools {
    /// The group's first members.
    pub tools: Vec<AdvisedTool>,
    /// How many members it has.
    pub count: usize,
}

/// A tool that advice is about.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AdvisedTool {
    /// Its server's id.
    pub server: String,
    /// Its name on that server.
    pub tool: String,
    /// The name that the model sees.
    pub name: String,
    /// The tokens of its definition in MCP's format.
    pub tokens: usize,
}

/// Needs no model, and takes time in proportion to the text of the tools in `mask`.
pub fn advise(snapshot: &Snapshot, mask: &Mask) -> Advice {
    let entries: Vec<&Entry> = mask.tools().map(|tool| &*snapshot.tools[tool]).collect();
    let wordings: Vec<_> = entries.iter().map(|entry| wording(entry)).collect();
    let mut groups = alike::groups(&wordings);
    groups.sort_by_key(|members| Reverse(members.len()));
    let describe_group = |members: &Vec<usize>| AlikeTools {
        tools: listed(members.iter().map(|&member| entries[member])),
        count: members.len(),
    };
    let undescribed = entries.iter().copied().filter(|entry| wording(entry).description.is_empty());
    let mut by_cost = entries.clone();
    by_cost.sort_by_cached_key(|entry| Reverse(tokens(entry)));
    Advice {
        revision: snapshot.revision,
        alike: groups.iter().take(LISTED).map(describe_group).collect(),
        alike_count: groups.len(),
        undescribed: listed(undescribed.clone()),
        undescribed_count: undescribed.count(),
        median_tokens: by_cost.get(by_cost.len() / 2).map_or(0, |entry| tokens(entry)),
        costliest: listed(by_cost.into_iter()),
    }
}

fn wording(entry: &Entry) -> alike::Wording<'_> {
    let [name, _server, description, ..] = &entry.text.fields;
    alike::Wording { name, description }
}

fn tokens(entry: &Entry) -> usize {
    entry.costs.plain(&entry.name, &entry.tool)
}

fn listed<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<AdvisedTool> {
    let describe = |entry: &Entry| AdvisedTool {
        server: entry.server.to_string(),
        tool: entry.tool.name().into(),
        name: entry.name.to_string(),
        tokens: tokens(entry),
    };
    entries.take(LISTED).map(describe).collect()
}
