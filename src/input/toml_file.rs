//! TOML as a JSON tree, with the line of each key.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;

use serde_json::{Map, Value};
use toml::de::{DeTable, DeValue};

use super::{invalid, read_text};
use crate::error::Result;

/// The line of each key, by its dotted path, in which a list's items are numbered from 0.
pub type KeyLines = HashMap<String, usize>;

/// The top table of a TOML file.
pub fn read_toml(path: &Path) -> Result<(Map<String, Value>, KeyLines)> {
    let text = read_text(path)?;
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let line_at = |offset: usize| line_ends.partition_point(|&end| end < offset) + 1;
    // The error's own `Display` shows the faulty line, which may hold a secret.
    let refuse = |error: toml::de::Error| {
        let line = line_at(error.span().map_or(0, |span| span.start));
        let remedy = if text.lines().nth(line - 1).is_some_and(|line| line.contains(['\u{a0}', '“', '”', '‘', '’']))
        {
            "type the line again without its no-break spaces or curly quotes"
        } else {
            "write `key = value`, with text in quotes and a Windows path in single quotes"
        };
        invalid(format!("{}: line {line}: not valid TOML ({}); {remedy}", path.display(), error.message().trim()))
    };
    let mut lines = KeyLines::new();
    note_lines(&DeValue::Table(DeTable::parse(&text).map_err(refuse)?.into_inner()), "", &line_at, &mut lines);
    Ok((toml::from_str(&text).map_err(refuse)?, lines))
}

fn note_lines(value: &DeValue<'_>, prefix: &str, line_at: &dyn Fn(usize) -> usize, lines: &mut KeyLines) {
    let mut note = |key: &dyn Display, offset: usize, inner: &DeValue<'_>| {
        note_lines(inner, &format!("{prefix}{key}."), line_at, lines);
        lines.insert(format!("{prefix}{key}"), line_at(offset));
    };
    match value {
        DeValue::Table(table) => {
            table.iter().for_each(|(key, inner)| note(key.get_ref(), key.span().start, inner.get_ref()))
        }
        DeValue::Array(items) => {
            (0..).zip(items.iter()).for_each(|(at, item)| note(&at, item.span().start, item.get_ref()))
        }
        _ => {}
    }
}
