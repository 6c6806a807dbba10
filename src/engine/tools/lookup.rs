//! Listing tools and looking one up.

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::engine::Engine;
use crate::error::{Code, Result};
use crate::index::{Entry, ToolId};
use crate::policy::{Caller, Effect, EffectSource, Right, Scope, View};
use crate::review::Concern;
use crate::store::page_size;

/// Bytes of a description in a list.
const SUMMARY_BYTES: usize = 300;
const FILTER_BYTES: usize = 256;

/// Which tools to list. A tool must fit every filter.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ToolQuery {
    /// Words that must all be in its name, its server's id or the start of its description, in any case.
    pub q: Option<String>,
    /// Only this server's tools.
    pub server: Option<String>,
    /// Only tools with this effect.
    #[param(inline)]
    pub effect: Option<Effect>,
    /// Narrows what the caller may see.
    pub profile: Option<String>,
    /// Skips this many.
    pub offset: Option<usize>,
    /// At most this many, up to 1000; 100 by default.
    pub limit: Option<usize>,
    /// Gives every tool in one page, whatever `limit` says. Requests over HTTP cannot set it.
    #[serde(skip)]
    pub unpaged: bool,
}

/// Part of a list of tools, in order of server and name.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ToolPage<T> {
    /// The revision that answered. Offsets may shift when it changes.
    pub revision: u64,
    /// How many tools fit the filters.
    pub total: usize,
    /// The `offset` of the next page, if there is one.
    pub next_offset: Option<usize>,
    /// The tools.
    pub tools: Vec<T>,
}

/// A tool in a list.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ToolSummary {
    /// The name that the model sees.
    pub name: String,
    /// Its server's id.
    pub server: String,
    /// Its name on that server.
    pub tool: String,
    /// The start of its description.
    pub description: String,
    /// What running it does.
    pub effect: Effect,
    /// Who says so.
    pub effect_source: EffectSource,
    /// The tokens of its definition in MCP's format.
    pub tokens: usize,
    /// Names this version of it.
    pub fingerprint: String,
    /// Its server is down, and this is its last good version.
    pub stale: bool,
}

/// All that is known of a tool.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ToolDetail {
    /// What a list shows.
    #[serde(flatten)]
    pub summary: ToolSummary,
    /// Why it is held; empty if it is not. Only admins can look up a held tool.
    pub held: Vec<Concern>,
    /// The definition as its server gave it.
    #[schema(value_type = Object)]
    pub definition: Value,
}

impl Engine {
    /// The tools that the caller can be offered.
    pub fn tools(&self, caller: &Caller, query: &ToolQuery) -> Result<ToolPage<ToolSummary>> {
        caller.require(Right::Select)?;
        let view = self.0.guard.view();
        let scope = view.scope(caller, query.profile.as_deref())?;
        let found = query.candidates(&view, &scope)?.filter(|&tool| scope.mask.contains(tool));
        Ok(query.page(&view, found.filter(|&tool| query.takes(view.effect(tool).0)))?.map(|tool| summary(&view, tool)))
    }

    /// One tool by its portable name, as the caller sees it under `profile`.
    pub fn tool(&self, caller: &Caller, name: &str, profile: Option<&str>) -> Result<ToolDetail> {
        caller.require(Right::Select)?;
        let view = self.0.guard.view();
        let scope = view.scope(caller, profile)?;
        let unfiltered = view.snapshot.resolve(name).filter(|_| caller.has(Right::Admin) && profile.is_none());
        Ok(detail(&view, unfiltered.map_or_else(|| view.resolve(&scope, name), Ok)?))
    }
}

impl ToolQuery {
    /// The tools that fit `server` and `q`, visible or not.
    pub(super) fn candidates(&self, view: &View, scope: &Scope) -> Result<impl Iterator<Item = ToolId>> {
        let snapshot = &view.snapshot;
        let tools = match &self.server {
            None => 0..snapshot.tools.len(),
            Some(id) if snapshot.server(id).is_some() && view.shows_server(scope, id) => snapshot.tools_of(id),
            Some(id) => return Err(Code::UnknownServer.because(format!("no server {id:?} has listed its tools"))),
        };
        let words = self.words()?;
        let has = |entry: &Entry, word: &Regex| {
            [&*entry.name, entry.tool.name(), &entry.server, &entry.text.view].iter().any(|text| word.is_match(text))
        };
        Ok(tools.filter(move |&tool| words.iter().all(|word| has(&snapshot.tools[tool], word))))
    }

    fn words(&self) -> Result<Vec<Regex>> {
        let text = self.q.as_deref().unwrap_or_default();
        if text.len() > FILTER_BYTES {
            return Err(Code::TooLarge.because(format!("`q` is over {FILTER_BYTES} bytes; /v1/select takes long text")));
        }
        let literal = |word| RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build();
        text.split_whitespace().map(|word| literal(word).map_err(|error| Code::InvalidRequest.because(error))).collect()
    }

    pub(super) fn takes(&self, effect: Effect) -> bool {
        self.effect.is_none_or(|wanted| wanted == effect)
    }

    pub(super) fn page<T>(&self, view: &View, found: impl Iterator<Item = T>) -> Result<ToolPage<T>> {
        let start = self.offset.unwrap_or(0);
        let wanted = start..if self.unpaged { usize::MAX } else { start.saturating_add(page_size(self.limit)?) };
        let (mut tools, mut total) = (Vec::new(), 0);
        for tool in found {
            tools.extend(wanted.contains(&total).then_some(tool));
            total += 1;
        }
        let next_offset = (wanted.end < total).then_some(wanted.end);
        Ok(ToolPage { revision: view.snapshot.revision, total, next_offset, tools })
    }
}

impl<T> ToolPage<T> {
    pub(super) fn map<U>(self, describe: impl FnMut(T) -> U) -> ToolPage<U> {
        let Self { revision, total, next_offset, tools } = self;
        ToolPage { revision, total, next_offset, tools: tools.into_iter().map(describe).collect() }
    }
}

pub(super) fn summary(view: &View, tool: ToolId) -> ToolSummary {
    let (entry, (effect, effect_source)) = (&view.snapshot.tools[tool], view.effect(tool));
    let definition = entry.tool.fields();
    let description = definition.get("description").and_then(Value::as_str).unwrap_or_default();
    ToolSummary {
        name: entry.name.to_string(),
        server: entry.server.to_string(),
        tool: entry.tool.name().into(),
        description: description[..description.floor_char_boundary(SUMMARY_BYTES)].into(),
        effect,
        effect_source,
        tokens: entry.costs.plain(&entry.name, &entry.tool),
        fingerprint: entry.tool.fingerprint().to_string(),
        stale: view.snapshot.server(&entry.server).is_some_and(|server| server.stale),
    }
}

pub(super) fn detail(view: &View, tool: ToolId) -> ToolDetail {
    let definition = view.snapshot.tools[tool].tool.fields().into();
    ToolDetail { summary: summary(view, tool), held: view.concerns(tool), definition }
}
