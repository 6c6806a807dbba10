//! Labelled requests, from JSON Lines or from a spreadsheet's CSV.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::fields::Fields;
use super::json::for_each_record;
use super::table::for_each_row;
use super::text::has_extension;
use super::{invalid, read_text};
use crate::error::{Error, Result};

const QUERY: &[&str] = &["query", "request", "prompt", "question"];
const RELEVANT: &[&str] = &["tool", "relevant", "tools", "tool_name", "expected_tool", "expected_tools", "expected"];
const SERVER: &[&str] = &["server", "server_id", "server_name"];
/// Labels in one request. Matching tools to labels takes time in proportion.
const LABELS: usize = crate::limits::SELECTED_TOOLS;

/// A request and the tools that it needs.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelledRequest {
    /// Its own id, or else its number in the file.
    pub id: String,
    /// Where it starts in the file.
    pub line: usize,
    /// The last turn; absent where `messages` is the whole conversation.
    pub query: Option<String>,
    /// The turns before `query`.
    pub messages: Vec<Value>,
    /// For each need, the tools that meet it. Empty where no tool applies.
    pub labels: Vec<Vec<Mention>>,
}

/// A tool as a label names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Mention {
    /// Its server, where the label gives that apart.
    pub server: Option<String>,
    /// Its name, with or without its server's in front.
    pub tool: String,
}

/// The requests in a file. The extensions `csv`, `tsv` and `txt` mean a table, and any other JSON.
pub fn read_requests(path: &Path) -> Result<Vec<LabelledRequest>> {
    if ["xlsx", "xls", "ods"].iter().any(|extension| has_extension(path, extension)) {
        return Err(invalid(format!("{}: a workbook cannot be read; save its sheet as CSV UTF-8", path.display())));
    }
    let text = read_text(path)?;
    let is_table = ["csv", "tsv", "txt"].iter().any(|extension| has_extension(path, extension));
    let requests =
        if is_table { from_table(&text) } else { from_json(text) }.map_err(|error| error.at(path.display()))?;
    if requests.iter().all(|request| request.labels.is_empty()) {
        let lack = if requests.is_empty() { "holds no requests" } else { "names no tool for any request" };
        return Err(invalid(format!("{}: the file {lack}; add requests with the tools they need", path.display())));
    }
    Ok(requests)
}

fn from_json(text: String) -> Result<Vec<LabelledRequest>> {
    let mut requests = Vec::new();
    let mut line_of_id = HashMap::new();
    for_each_record(text, |line, record| {
        let mut fields = Fields::of(record, "a request")?;
        let id = fields.text(&["id"])?.unwrap_or_else(|| (requests.len() + 1).to_string());
        if let Some(earlier) = line_of_id.insert(id.clone(), line) {
            return Err(repeated_id(&id, earlier));
        }
        let query = fields.text(QUERY)?.filter(|query| !query.trim().is_empty());
        let messages = fields.list(&["messages"]).unwrap_or_default();
        if query.is_none() && messages.is_empty() {
            return Err(invalid("`query` is missing or empty; give the request's text, or `messages`"));
        }
        let server = fields.text(SERVER)?;
        let unlabelled = || invalid("`relevant` is missing; list the tools needed, or write [] where none applies");
        let mut request = LabelledRequest { id, line, query, messages, labels: Vec::new() };
        for label in fields.list(&["relevant"]).or_else(|| fields.list(RELEVANT)).ok_or_else(unlabelled)? {
            request.add_label(mentions(label, server.as_deref())?)?;
        }
        requests.push(request);
        Ok(())
    })?;
    Ok(requests)
}

/// A label's tool, followed by its alternatives.
fn mentions(label: Value, default_server: Option<&str>) -> Result<Vec<Mention>> {
    if let Value::String(tool) = label {
        return Ok(vec![Mention { server: default_server.map(String::from), tool }]);
    }
    let mut fields = Fields::of(label, "each of `relevant`")?;
    let tool = fields.text(&["tool", "name"])?.ok_or_else(|| invalid("a label has no `tool`; add the tool's name"))?;
    let mut found = vec![Mention { server: fields.text(SERVER)?.or(default_server.map(String::from)), tool }];
    for alternative in fields.list(&["alternatives"]).unwrap_or_default() {
        found.extend(mentions(alternative, None)?);
    }
    Ok(found)
}

/// Rows with the same id, or without ids the same text, are one request that needs several tools.
fn from_table(text: &str) -> Result<Vec<LabelledRequest>> {
    let mut requests: Vec<LabelledRequest> = Vec::new();
    let mut positions = HashMap::new();
    for_each_row(text, [QUERY, RELEVANT], [&["id"], SERVER], |line, [query, tools], [id, server]| {
        if query.is_empty() {
            return Err(invalid("the `query` cell is empty; fill it in or remove the row"));
        }
        let position = match positions.entry(id.map(String::from).ok_or_else(|| query.to_owned())) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let id = id.map_or_else(|| (requests.len() + 1).to_string(), String::from);
                let query = Some(query.to_owned());
                requests.push(LabelledRequest { id, line, query, messages: Vec::new(), labels: Vec::new() });
                *new.insert(requests.len() - 1)
            }
        };
        let request = &mut requests[position];
        if request.query.as_deref() != Some(query) {
            return Err(repeated_id(&request.id, request.line));
        }
        for label in tools.split([';', ',', '\n']).filter(|label| !label.trim().is_empty()) {
            let mention = |tool: &str| Mention { server: server.map(String::from), tool: tool.trim().to_owned() };
            let label: Vec<_> = label.split('|').map(mention).collect();
            if !request.labels.contains(&label) {
                request.add_label(label)?;
            }
        }
        Ok(())
    })?;
    Ok(requests)
}

impl LabelledRequest {
    fn add_label(&mut self, label: Vec<Mention>) -> Result<()> {
        if self.labels.len() == LABELS {
            return Err(invalid(format!("the request needs over {LABELS} tools, which no answer holds; split it")));
        }
        self.labels.push(label);
        Ok(())
    }
}

fn repeated_id(id: &str, earlier: usize) -> Error {
    invalid(format!("the id {id:?} is also that of the request on line {earlier}; give each request its own"))
}
