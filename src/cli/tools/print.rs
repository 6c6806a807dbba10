//! Tools and diffs for a terminal, with every hidden character written out.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::catalog::ChangeKind;
use crate::cli::output::{self, json_name, time};
use crate::engine::{ChangeEntry, FieldChange, HeldTool, ToolDetail, ToolSummary};
use crate::error::Result;
use crate::review::{Concern, reveal};

/// After this long a diff is finished roughly, which still shows every changed line.
const DIFF_TIME: Duration = Duration::from_millis(200);

pub fn list(tools: Vec<ToolSummary>) -> Result<()> {
    let row = |tool: ToolSummary| {
        [tool.name, json_name(tool.effect), tool.tokens.to_string(), output::description(&tool.description)]
    };
    output::print_table(["TOOL", "EFFECT", "TOKENS", "DESCRIPTION"], tools.into_iter().map(row))
}

pub fn tool(ToolDetail { summary, held, definition }: &ToolDetail) -> Result<()> {
    line(format!("name         {}", summary.name))?;
    line(format!("server       {}{}", summary.server, if summary.stale { " (down)" } else { "" }))?;
    line(format!("effect       {} (source: {})", json_name(summary.effect), json_name(summary.effect_source)))?;
    line(format!("tokens       {}", summary.tokens))?;
    line(format!("fingerprint  {}", summary.fingerprint))?;
    held.iter().try_for_each(|concern| line(format!("held         {}", reason(concern))))?;
    format!("\n{definition:#}").lines().try_for_each(line)
}

pub fn change(change: &ChangeEntry) -> Result<()> {
    line(format!("{}  revision {}  {}  {}", time(change.at), change.revision, json_name(change.kind), change.name))?;
    if change.kind == ChangeKind::Changed { change.fields.iter().try_for_each(field) } else { Ok(()) }
}

pub fn held(tool: &HeldTool) -> Result<()> {
    let summary = &tool.detail.summary;
    output::print(format!("\nHELD  {}  {}", json_name(tool.kind), summary.name))?;
    tool.detail.held.iter().try_for_each(|concern| line(format!("  It {}", reason(concern))))?;
    tool.fields.iter().try_for_each(field)?;
    line(format!("  To release it: toolscout tools approve {}@{}", summary.name, summary.fingerprint))
}

fn reason(concern: &Concern) -> String {
    let excerpt = concern.excerpt.split_whitespace().collect::<Vec<_>>().join(" ");
    if excerpt.is_empty() {
        concern.reason.into()
    } else {
        format!("{}, in {}: {excerpt}", concern.reason, concern.field)
    }
}

fn field(change: &FieldChange) -> Result<()> {
    let text = |value: &Option<Value>| match value {
        None => String::new(),
        Some(Value::String(text)) => format!("{text}\n"),
        Some(value) => format!("{value:#}\n"),
    };
    line(format!("  {}", change.path))?;
    let (before, after) = (text(&change.before), text(&change.after));
    TextDiff::configure().timeout(DIFF_TIME).diff_lines(&before, &after).iter_all_changes().try_for_each(|part| {
        let sign = match part.tag() {
            ChangeTag::Delete => '-',
            ChangeTag::Insert => '+',
            ChangeTag::Equal => ' ',
        };
        line(format!("    {sign} {}", part.value().trim_end_matches('\n')))
    })
}

fn line(text: impl AsRef<str>) -> Result<()> {
    output::print(output::printable(&reveal(text.as_ref())))
}
