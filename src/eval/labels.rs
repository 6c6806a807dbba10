//! Finding the catalog's tool that a label means.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use crate::catalog::portable_name;
use crate::input::{LabelledRequest, Mention};

/// Unknown labels that are listed with a suggestion, each of which takes a pass over the catalog.
pub const LISTED_LABELS: usize = 20;

/// A tool of the catalog.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct ToolName {
    pub server: String,
    pub tool: String,
}

impl std::fmt::Display for ToolName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let separator = if self.server.is_empty() { "" } else { "/" };
        write!(formatter, "{}{separator}{}", self.server, self.tool)
    }
}

/// A label that no one tool of the catalog answers to. It counts as a miss.
#[derive(Clone, Debug, Serialize)]
pub struct UnknownLabel {
    pub label: String,
    /// The first line that has it.
    pub line: usize,
    pub problem: String,
}

/// A catalog's tools by every name that people write for them.
pub struct Directory<'a> {
    tools: &'a [ToolName],
    exact: HashSet<&'a ToolName>,
    by_loose_name: HashMap<String, Vec<&'a ToolName>>,
}

impl<'a> Directory<'a> {
    pub fn new(tools: &'a [ToolName]) -> Self {
        let mut by_loose_name: HashMap<_, Vec<_>> = HashMap::new();
        for id in tools {
            let ToolName { server, tool } = id;
            let joined = ["/", ".", ":"].map(|separator| format!("{server}{separator}{tool}"));
            for name in joined.iter().chain([tool, &portable_name(server, tool)]) {
                by_loose_name.entry(loose(name)).or_default().push(id);
            }
        }
        Self { tools, exact: tools.iter().collect(), by_loose_name }
    }

    /// The labels of each request as tools, and the labels that mean none.
    pub fn resolve(&self, requests: &[LabelledRequest]) -> (Vec<Vec<Vec<ToolName>>>, Vec<UnknownLabel>) {
        let mut unknown = BTreeMap::new();
        let mut resolved = HashMap::new();
        let mut resolve = |mention: &Mention, line: usize| -> ToolName {
            let find = || {
                let written =
                    ToolName { server: mention.server.clone().unwrap_or_default(), tool: mention.tool.clone() };
                let candidates = self.candidates(&written);
                if let [only] = candidates[..] {
                    return only.clone();
                }
                let problem = self.problem(&written, &candidates, unknown.len() < LISTED_LABELS);
                let label = written.to_string();
                unknown.insert((line, label.clone()), UnknownLabel { label, line, problem });
                written
            };
            resolved.entry(mention.clone()).or_insert_with(find).clone()
        };
        let mut labels = Vec::new();
        for request in requests {
            let tools = |label: &Vec<Mention>| label.iter().map(|mention| resolve(mention, request.line)).collect();
            labels.push(request.labels.iter().map(tools).collect());
        }
        (labels, unknown.into_values().collect())
    }

    fn candidates(&self, written: &ToolName) -> Vec<&'a ToolName> {
        if let Some(exact) = self.exact.get(written) {
            return vec![exact];
        }
        let mut found = self.by_loose_name.get(&loose(&written.tool)).cloned().unwrap_or_default();
        found.retain(|id| written.server.is_empty() || loose(&id.server) == loose(&written.server));
        found.dedup();
        if found.iter().any(|id| id.to_string() == written.tool) {
            found.retain(|id| id.to_string() == written.tool);
        }
        found
    }

    fn problem(&self, written: &ToolName, candidates: &[&ToolName], suggest: bool) -> String {
        if let [first, second, ..] = candidates {
            return format!("fits {} tools, such as {first} and {second}; write one in full", candidates.len());
        }
        let label = written.to_string();
        let likeness = |id: &ToolName| {
            let similarity = strsim::normalized_levenshtein;
            similarity(&label, &id.to_string()).max(0.9 * similarity(&written.tool, &id.tool))
        };
        let nearest = (suggest && label.len() <= crate::limits::NAME_BYTES)
            .then(|| self.tools.iter().map(|id| (likeness(id), id)).max_by(|a, b| a.0.total_cmp(&b.0)));
        match nearest.flatten() {
            Some((likeness, id)) if likeness > 0.6 => format!("names no tool in the catalog; did you mean {id}?"),
            _ => "names no tool in the catalog".into(),
        }
    }
}

/// A name without the differences that typing and spreadsheets bring.
fn loose(name: &str) -> String {
    name.nfkc().flat_map(char::to_lowercase).collect::<String>().trim().trim_end_matches('.').to_owned()
}
