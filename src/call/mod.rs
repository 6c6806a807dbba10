//! Running a tool for a caller: checking arguments, deciding, confirming and forwarding.
//!
//! A call goes in rounds, as MCP's `input_required` has it, and every round passes all the checks anew.
//! Nothing is kept in memory between rounds, so each may reach another process. Only a call that needs
//! a confirmation touches the database.

mod arguments;
pub mod gateway;
mod overview;
mod question;
mod references;
mod round;
mod rules;
mod tickets;

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use rmcp::model::{
    CallToolResult, ClientCapabilities, ErrorData, InputRequiredResult, InputResponses, ProgressNotificationParam,
    RequestMetaObject,
};
use serde_json::{Map, Value};
use tokio::sync::mpsc;

use crate::policy::Caller;
use crate::select::Selection;
use crate::store::Store;
use arguments::Validators;
use overview::Overviews;
pub use question::Confirmation;
pub use round::Round;
pub use rules::CallSettings;
use tickets::Tickets;
pub use tickets::is_token;

/// Pairs of a caller and a tool whose last search is remembered. A full table starts again.
const REMEMBERED_OFFERS: usize = 16_384;

/// How a caller can get a person's confirmation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    /// It is an MCP host that shows forms.
    Elicitation,
    /// It is an MCP host that cannot ask.
    Mute,
    /// It asks in its own way, and then repeats the call with a token.
    Token,
}

/// One round of a call, as it arrives.
#[derive(Clone)]
pub struct Call {
    pub name: String,
    /// An object.
    pub arguments: Arc<Value>,
    pub channel: Channel,
    /// It came through `call_read_tool`.
    pub must_only_read: bool,
    pub selection_id: Option<String>,
    pub user: Option<String>,
    /// What the last round gave: a token of ours, or the server's own state.
    pub state: Option<String>,
    /// The answers to what the last round asked.
    pub responses: Option<InputResponses>,
    pub meta: Option<RequestMetaObject>,
    /// What the server may ask the caller for.
    pub capabilities: ClientCapabilities,
    pub progress: Option<mpsc::Sender<ProgressNotificationParam>>,
}

impl Call {
    pub fn new(name: String, arguments: Map<String, Value>, channel: Channel) -> Self {
        Self {
            name,
            arguments: Arc::new(arguments.into()),
            channel,
            must_only_read: false,
            selection_id: None,
            user: None,
            state: None,
            responses: None,
            meta: None,
            capabilities: ClientCapabilities::default(),
            progress: None,
        }
    }
}

/// How a round ends.
pub enum Step {
    Done(CallToolResult),
    /// The server's own JSON-RPC error.
    Refused(ErrorData),
    NeedsInput(InputRequiredResult),
    NeedsConfirmation(Confirmation),
}

/// Holds what calls keep in memory.
pub struct Calls {
    settings: ArcSwap<CallSettings>,
    validators: Validators,
    tickets: Tickets,
    pub overviews: Overviews,
    /// The search that last offered a tool to a caller. MCP has no field in which a model could name it.
    offers: Mutex<HashMap<(String, String), String>>,
}

impl Calls {
    pub fn new(store: &Store, settings: &CallSettings) -> Self {
        Self {
            settings: ArcSwap::from_pointee(settings.clone()),
            validators: Validators::default(),
            tickets: Tickets::new(store),
            overviews: Overviews::default(),
            offers: Mutex::default(),
        }
    }

    /// Applies an edit of `toolscout.toml`.
    pub fn reconfigure(&self, settings: &CallSettings) {
        self.settings.store(Arc::new(settings.clone()));
    }

    /// Lets the audit trail tie a later call to this search.
    pub fn note_offer(&self, caller: &Caller, selection: &Selection) {
        let mut offers = self.offers.lock();
        if offers.len() >= REMEMBERED_OFFERS {
            offers.clear();
        }
        for tool in &selection.tools {
            offers.insert((caller.name().into(), tool.name.clone()), selection.selection_id.clone());
        }
    }

    fn last_offer(&self, caller: &Caller, name: &str) -> Option<String> {
        self.offers.lock().get(&(caller.name().into(), name.into())).cloned()
    }
}
