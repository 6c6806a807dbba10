//! A short menu of what a caller may do, for a model to pick from.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::narrow::PerScope;
use crate::error::{Code, Result};
use crate::index::ToolId;
use crate::policy::{Effect, Scope, ToolMatcher, View};
use crate::text;

const MENU_ITEMS: usize = 32;
/// Bytes in an item's description.
const LINE: usize = 160;
const OPERATOR_ID_BYTES: usize = 64;
/// The id of all that the menu has no room to list.
const OTHER: &str = "other";

/// One `[select.intents.ID]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IntentSettings {
    description: String,
    /// A tool belongs if it fits any of these.
    tools: Vec<ToolMatcher>,
}

/// One item of the menu.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Intent {
    /// What to send as `intent`.
    pub id: String,
    /// One line for the model.
    pub description: String,
    /// Whether all its tools only read.
    pub read_only: bool,
    /// How many tools it has.
    pub tools: usize,
}

struct Group {
    intent: Intent,
    tools: Arc<[ToolId]>,
}

pub struct Intents {
    defined: BTreeMap<String, IntentSettings>,
    menus: PerScope<Vec<Group>>,
}

impl Intents {
    pub fn new(defined: &BTreeMap<String, IntentSettings>) -> Result<Self> {
        let invalid = |cause: String| Err(Code::InvalidInput.because(cause));
        if defined.len() > MENU_ITEMS {
            return invalid(format!("`select.intents` is past the limit of {MENU_ITEMS}; merge some"));
        }
        for (id, IntentSettings { description, .. }) in defined {
            if !(1..=OPERATOR_ID_BYTES).contains(&id.len()) {
                return invalid(format!("`select.intents`: the id {id:?} must be 1 to {OPERATOR_ID_BYTES} bytes long"));
            }
            if description.len() > LINE || description.lines().count() != 1 {
                return invalid(format!("`select.intents.{id}.description` must be one line of at most {LINE} bytes"));
            }
        }
        Ok(Self { defined: defined.clone(), menus: PerScope::default() })
    }

    pub fn menu(&self, view: &View, scope: &Arc<Scope>) -> Vec<Intent> {
        self.groups(view, scope).iter().map(|group| group.intent.clone()).collect()
    }

    /// An id made from a server goes on working when the menu is regrouped, since a model may have just read it.
    pub fn tools(&self, view: &View, scope: &Arc<Scope>, id: &str) -> Result<Arc<[ToolId]>> {
        let listed =
            self.groups(view, scope).iter().find(|group| group.intent.id == id).map(|group| group.tools.clone());
        let of_server = || {
            let (prefix, server) = id.split_once(':').filter(|_| self.defined.is_empty())?;
            let part = [Part::Reads, Part::Rest, Part::All].into_iter().find(|part| part.prefix() == prefix)?;
            Some(part.of(view, scope, server)?.tools)
        };
        listed.or_else(of_server).ok_or_else(|| {
            Code::UnknownIntent.because(format!("there is no intent {id:?}; use an id from GET /v1/intents"))
        })
    }

    fn groups(&self, view: &View, scope: &Arc<Scope>) -> Arc<Vec<Group>> {
        let defined = |(id, settings): (&String, &IntentSettings)| {
            let belongs = |&tool: &ToolId| {
                settings.tools.iter().any(|matcher| matcher.matches(&view.snapshot.tools[tool], view.effect(tool).0))
            };
            Group::new(view, id.clone(), settings.description.clone(), scope.mask.tools().filter(belongs).collect())
        };
        self.menus.get(scope, || {
            if self.defined.is_empty() {
                from_servers(view, scope)
            } else {
                self.defined.iter().filter_map(defined).collect()
            }
        })
    }
}

impl Group {
    /// `None` if it has no tools.
    fn new(view: &View, id: String, description: String, tools: Vec<ToolId>) -> Option<Self> {
        let read_only = tools.iter().all(|&tool| view.effect(tool).0 == Effect::Read);
        let intent = Intent { id, description, read_only, tools: tools.len() };
        (!tools.is_empty()).then(|| Self { intent, tools: tools.into() })
    }
}

/// The finest grouping that fits: by server and effect, by server, or the largest servers and the rest.
fn from_servers(view: &View, scope: &Scope) -> Vec<Group> {
    let grouped = |parts: &[Part]| -> Vec<Group> {
        let servers = view.snapshot.servers.iter();
        servers.flat_map(|server| parts.iter().filter_map(|part| part.of(view, scope, &server.id))).collect()
    };
    let mut groups = grouped(&[Part::All]);
    if groups.len() <= MENU_ITEMS {
        let finer = grouped(&[Part::Reads, Part::Rest]);
        return if finer.len() <= MENU_ITEMS { finer } else { groups };
    }
    groups.sort_by_key(|group| Reverse(group.tools.len()));
    let rest = groups.split_off(MENU_ITEMS - 1);
    let description = format!("Anything else: {} more servers, searched by the request", rest.len());
    let tools = rest.iter().flat_map(|group| group.tools.iter().copied()).collect();
    groups.extend(Group::new(view, OTHER.into(), description, tools));
    groups
}

/// Some of one server's tools.
#[derive(Clone, Copy)]
enum Part {
    Reads,
    Rest,
    All,
}

impl Part {
    fn prefix(self) -> &'static str {
        match self {
            Self::Reads => "read",
            Self::Rest => "use",
            Self::All => "all",
        }
    }

    fn of(self, view: &View, scope: &Scope, server: &str) -> Option<Group> {
        let belongs = |&tool: &ToolId| match self {
            Self::Reads => view.effect(tool).0 == Effect::Read,
            Self::Rest => view.effect(tool).0 != Effect::Read,
            Self::All => true,
        };
        let tools: Vec<_> =
            view.snapshot.tools_of(server).filter(|&tool| scope.mask.contains(tool)).filter(belongs).collect();
        Group::new(view, format!("{}:{server}", self.prefix()), summary(view, &tools), tools)
    }
}

/// Made of the tools' names alone. A server's own description could tell of hidden tools, or give orders.
fn summary(view: &View, tools: &[ToolId]) -> String {
    const MORE: &str = "…";
    let mut line = String::new();
    for &tool in tools {
        let name = text::words(view.snapshot.tools[tool].tool.name()).join(" ");
        line.extend([if line.is_empty() { "" } else { ", " }, &name]);
        if line.len() > LINE {
            line.truncate(line.floor_char_boundary(LINE - MORE.len()));
            line.truncate(line.rfind(", ").unwrap_or(line.len()));
            return line + MORE;
        }
    }
    line
}
