//! What a person is asked before a call, and how the answer is read.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitationSchema, InputRequest, InputRequiredResult, InputResponses,
};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::index::Entry;
use crate::policy::Effect;

/// The name of our question among a round's input requests.
const INPUT_KEY: &str = "confirmation";

/// A call that waits for a person.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Confirmation {
    /// Send this as `confirmation` with the same call once the person agrees. Keep it from the model.
    pub token: String,
    /// The question to show as plain text. It holds the exact arguments.
    pub message: String,
    /// The tool's server.
    pub server: String,
    /// The tool's name on that server.
    pub tool: String,
    /// What running it does.
    pub effect: Effect,
    /// The arguments that would be sent.
    #[schema(value_type = Object)]
    pub arguments: Value,
    /// When the token stops working.
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
}

impl Confirmation {
    pub(super) fn new(entry: &Entry, effect: Effect, arguments: &Value, token: String, expires_at: Timestamp) -> Self {
        let warning = if effect == Effect::Destructive { " It can delete or overwrite things." } else { "" };
        // The portable name, since the server's own could hold sentences.
        let message = format!("Run {} with these arguments?{warning}\n\n{}", entry.name, visible_json(arguments));
        let (server, tool) = (entry.server.to_string(), entry.tool.name().to_owned());
        Self { token, message, server, tool, effect, arguments: arguments.clone(), expires_at }
    }

    /// The question as an MCP host gets it: a form without fields, to accept or decline.
    pub(crate) fn into_input_required(self) -> InputRequiredResult {
        let form = ElicitRequestParams::FormElicitationParams {
            meta: None,
            message: self.message,
            requested_schema: ElicitationSchema::new(BTreeMap::new()),
        };
        let question = (INPUT_KEY.to_owned(), InputRequest::Elicitation(ElicitRequest::new(form)));
        InputRequiredResult::new(Some([question].into()), Some(self.token))
    }
}

/// Whether the person agreed, or `None` if the host sent no answer.
pub fn answer(responses: Option<&InputResponses>) -> Option<bool> {
    Some(responses?.get(INPUT_KEY)?["action"].as_str()? == "accept")
}

/// Indented JSON in which characters that hide or reorder text are written as escapes.
fn visible_json(value: &Value) -> String {
    static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\p{Other}\p{Separator}\p{Default_Ignorable_Code_Point}--[ \n]]").expect("a valid pattern")
    });
    let escape = |found: &Captures| found[0].encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>();
    UNSEEN.replace_all(&format!("{value:#}"), escape).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn what_is_shown_reads_back_as_the_arguments(name in ".{0,8}", text in "(.|[\n\u{200b}\u{202e}\u{e0041}]){0,40}") {
            let arguments = json!({name: [text]});
            let shown = visible_json(&arguments);
            prop_assert!(!shown.contains(['\u{200b}', '\u{202e}', '\u{e0041}']), "{}", shown);
            prop_assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), arguments);
        }
    }
}
