//! Prepares a server's text for rmcp, whose types are strict and drop what they do not know.

use std::time::Duration;

use futures::stream::{BoxStream, Stream, StreamExt};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Cause, Failure};
use crate::catalog::Tool;

/// Bytes in one message: a line of stdout, an event or a response body.
pub const MESSAGE_BYTES: usize = 64 << 20;
/// The key in a list result's `_meta` under which the server's own text passes through rmcp.
pub const RAW_PAGE: &str = "toolscout/page";
/// Marks an argument that a call repeats in a header.
pub const HEADER_ANNOTATION: &str = "x-mcp-header";

/// The most lines or events that are read from one server in one period.
const FLOOD: (usize, Duration) = (500, Duration::from_millis(50));

#[derive(Deserialize)]
struct Response<'a> {
    id: Value,
    #[serde(borrow)]
    result: &'a RawValue,
}

/// The fields that tell the kinds of result apart.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shape<'a> {
    #[serde(borrow)]
    tools: Option<Vec<&'a RawValue>>,
    content: Option<&'a RawValue>,
    protocol_version: Option<&'a RawValue>,
    supported_versions: Option<&'a RawValue>,
}

pub fn too_large() -> Failure {
    Cause::Other.because(format!("a message is over {} MiB; the server must page its list", MESSAGE_BYTES >> 20))
}

/// Slows a flood down, so that one server cannot take a whole core.
pub fn throttled<T: Send + 'static>(items: impl Stream<Item = T> + Send + 'static) -> BoxStream<'static, T> {
    let next = |(mut items, mut count, mut since): (BoxStream<'static, T>, usize, Instant)| async move {
        if count == FLOOD.0 {
            tokio::time::sleep_until(since + FLOOD.1).await;
            (count, since) = (0, Instant::now());
        }
        Some((items.next().await?, (items, count + 1, since)))
    };
    futures::stream::unfold((items.boxed(), 0, Instant::now()), next).fuse().boxed()
}

/// The messages in `text`: none in noise, several in a batch.
pub fn prepare(text: &str) -> Vec<String> {
    let Some(start) = text.find('{') else { return Vec::new() };
    match serde_json::from_str::<Vec<&RawValue>>(text) {
        Ok(batch) => batch.iter().map(|message| prepare_one(message.get())).collect(),
        // Noise without a line end may come before a message.
        Err(_) => vec![prepare_one(&text[start..])],
    }
}

fn prepare_one(text: &str) -> String {
    let rewritten = serde_json::from_str(text).ok().and_then(|Response { id, result }| {
        Some(json!({"jsonrpc": "2.0", "id": id, "result": rewrite(result.get())?}).to_string())
    });
    rewritten.unwrap_or_else(|| text.to_owned())
}

fn rewrite(result: &str) -> Option<Value> {
    let shape: Shape<'_> = serde_json::from_str(result).ok()?;
    let defaults = match shape {
        Shape { content: Some(_), .. } => return None,
        Shape { tools: Some(tools), .. } => {
            let annotated: Vec<Value> = tools.iter().filter_map(|tool| header_schema(tool.get())).collect();
            return Some(json!({"tools": annotated, "_meta": {RAW_PAGE: result}}));
        }
        Shape { protocol_version: Some(_), .. } => {
            json!({"capabilities": {}, "serverInfo": {"name": "", "version": ""}})
        }
        Shape { supported_versions: Some(_), .. } => {
            json!({"capabilities": {}, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"})
        }
        _ => return None,
    };
    let mut result = serde_json::from_str(result).ok()?;
    fill_in(&mut result, &defaults);
    Some(result)
}

/// As much of a tool as rmcp needs to check its header annotations and to apply them to calls.
fn header_schema(definition: &str) -> Option<Value> {
    let definition = Some(definition).filter(|text| text.contains(HEADER_ANNOTATION))?;
    let tool = Tool::parse(serde_json::from_str(definition).ok()?).ok()?;
    let schema = tool.input_schema().unwrap_or_else(|| json!({}));
    Some(json!({"name": tool.name(), "inputSchema": schema}))
}

/// Servers leave out required fields that a crawl has no use for.
fn fill_in(value: &mut Value, defaults: &Value) {
    match (value, defaults) {
        (Value::Object(fields), Value::Object(defaults)) => {
            defaults.iter().for_each(|(name, default)| fill_in(fields.entry(name).or_insert(Value::Null), default));
        }
        (value @ Value::Null, _) => *value = defaults.clone(),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rmcp::model::{ServerJsonRpcMessage, ServerResult};

    use super::*;

    fn result_of(text: &str) -> ServerResult {
        match serde_json::from_str(&prepare(text)[0]).unwrap() {
            ServerJsonRpcMessage::Response(response) => response.result,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_sparse_greeting_is_accepted_after_noise_and_in_a_batch() {
        let greeting = r#"{"id":0,"result":{"protocolVersion":"2025-03-26","serverInfo":{"name":"s"}}}"#;
        for text in [format!("[info] starting...{greeting}"), format!("[{greeting}]")] {
            assert!(matches!(result_of(&text), ServerResult::InitializeResult(_)), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn a_page_passes_through_unchanged(text in any::<String>(), depth in 0..300usize) {
            let nested = format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
            let page = format!(r#"{{"tools":[{},{{"name":"\ud800","x-mcp-header":{nested}}}]}}"#, json!(text));
            let ServerResult::ListToolsResult(list) = result_of(&format!(r#"{{"id":1,"result":{page}}}"#)) else {
                panic!("not a list");
            };
            prop_assert_eq!(&list.meta.unwrap()[RAW_PAGE], &page);
        }
    }
}
