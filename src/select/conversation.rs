//! Reads a conversation in any provider's shape. Tool results are skipped unread.

use std::borrow::Cow;

use serde_json::Value;

use super::SEARCH_TOOLS;
use crate::error::{Code, Result};
use crate::limits;

/// A user's message, and what the assistant did before the next one.
#[derive(Default)]
pub struct Turn<'a> {
    pub request: Cow<'a, str>,
    /// The names of the tools that it called, in order.
    pub calls: Vec<&'a str>,
    /// What it asked `search_tools` for.
    pub searches: Vec<String>,
    /// The last thing that it said.
    pub reply: Cow<'a, str>,
}

/// The turns of `messages`, oldest first, with `newest` as the user's last message.
pub fn turns<'a>(messages: &'a [Value], newest: Option<&'a str>) -> Result<Vec<Turn<'a>>> {
    // The first turn holds the instructions, and whatever the assistant did before the user spoke.
    let mut turns = vec![Turn::default()];
    for (place, message) in messages.iter().enumerate() {
        read(message, &mut turns).map_err(|error| error.at(format_args!("messages[{place}]")))?;
    }
    if let Some(newest) = newest.filter(|newest| !newest.trim().is_empty())
        && turns[1..].last().is_none_or(|last| last.request != newest)
    {
        turns.push(Turn { request: newest.into(), ..Turn::default() });
    }
    // Instructions stand in for the request only where no user has spoken.
    if turns.len() > 1 {
        turns[0].request = "".into();
    }
    turns.retain(|turn| !(turn.request.is_empty() && turn.reply.is_empty() && turn.calls.is_empty()));
    Ok(turns)
}

fn read<'a>(message: &'a Value, turns: &mut Vec<Turn<'a>>) -> Result<()> {
    let content = message.get("content").unwrap_or(&message["parts"]);
    let last = turns.len() - 1;
    match message["role"].as_str() {
        Some("user") => {
            let request = text(content)?;
            if !request.trim().is_empty() {
                turns.push(Turn { request, ..Turn::default() });
            }
        }
        Some("assistant" | "model") => {
            let reply = text(content)?;
            let parts = [content, &message["tool_calls"]].into_iter().filter_map(Value::as_array).flatten();
            parts.chain([message]).for_each(|part| turns[last].note_call(part));
            if !reply.trim().is_empty() {
                turns[last].reply = reply;
            }
        }
        Some("system" | "developer") => turns[0].request = text(content)?,
        Some("tool" | "function") => {}
        // OpenAI Responses keeps calls, results and reasoning beside the messages.
        None if message["type"].as_str().is_some_and(|kind| kind != "message") => turns[last].note_call(message),
        _ => {
            return Err(Code::InvalidRequest
                .because("expected an object whose `role` is user, assistant, tool, system or developer"));
        }
    }
    Ok(())
}

/// The plain text of a message. Images, documents, results and reasoning have none.
fn text(content: &Value) -> Result<Cow<'_, str>> {
    let whole: Cow<str> = match content {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Array(parts) => {
            let is_plain = |part: &&Value| {
                matches!(part["type"].as_str(), None | Some("text" | "input_text" | "output_text"))
                    && part["thought"] != true
            };
            let texts = parts.iter().filter(is_plain).filter_map(|part| part.as_str().or(part["text"].as_str()));
            texts.collect::<Vec<_>>().join("\n").into()
        }
        _ => return Err(Code::InvalidRequest.because("`content` must be text or a list of parts")),
    };
    if whole.len() <= limits::QUERY_BYTES {
        return Ok(whole);
    }
    // People put their request before or after what they paste.
    let half = limits::QUERY_BYTES / 2;
    let (start, end) = (whole.floor_char_boundary(half), whole.ceil_char_boundary(whole.len() - half + 1));
    Ok(format!("{}\n{}", &whole[..start], &whole[end..]).into())
}

impl<'a> Turn<'a> {
    /// Notes `part` if it is a tool call.
    fn note_call(&mut self, part: &'a Value) {
        let wrappers = ["function", "function_call", "functionCall", "toolUse"];
        let (call, name) = match (part["type"].as_str(), wrappers.iter().find_map(|wrapper| part.get(wrapper))) {
            (Some("tool_use" | "function_call"), _) => (part, part["name"].as_str()),
            (Some("tool_search_call"), _) => (part, Some(SEARCH_TOOLS)),
            (_, Some(call)) => (call, call["name"].as_str()),
            _ => return,
        };
        self.calls.extend(name);
        if name == Some(SEARCH_TOOLS) {
            let query = |arguments: &Value| Some(text(&arguments["query"]).ok()?.into_owned());
            let query = match ["arguments", "input", "args"].iter().find_map(|field| call.get(field)) {
                Some(Value::String(json)) => serde_json::from_str(json).ok().as_ref().and_then(query),
                arguments => arguments.and_then(query),
            };
            self.searches.extend(query.filter(|query| !query.trim().is_empty()));
        }
    }
}
