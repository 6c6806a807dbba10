//! Tables, JSON and progress bars. Text from servers is made harmless here.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::time::Duration;

use comfy_table::{ContentArrangement, Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use serde::Serialize;

use crate::error::{Code, Result};

/// Containers and CI jobs often have a terminal whose width is zero.
const NARROWEST_TERMINAL: u16 = 40;

const DESCRIPTION_CHARACTERS: usize = 70;

/// Prints a line. A reader that has gone away, as `head` does, is no error.
pub fn print(line: impl Display) -> Result<()> {
    match writeln!(std::io::stdout().lock(), "{line}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Code::Internal.because(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(escape_json(&serde_json::to_string_pretty(value).map_err(|error| Code::Internal.because(error))?))
}

pub fn print_json_line(value: &impl Serialize) -> Result<()> {
    print(escape_json(&serde_json::to_string(value).map_err(|error| Code::Internal.because(error))?))
}

/// Prints aligned columns, wrapped to the terminal's width.
pub fn print_table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    if table.width().is_some_and(|width| width >= NARROWEST_TERMINAL) {
        table.set_content_arrangement(ContentArrangement::Dynamic);
    }
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    print(table.trim_fmt())
}

/// A time, to the second.
pub fn time(at: Timestamp) -> String {
    format!("{at:.0}")
}

/// What JSON calls a variant, so that tables and answers use the same word.
pub fn json_name(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().into()
}

/// A tool's description as a cell of a table.
pub fn description(text: &str) -> String {
    shortened(text, DESCRIPTION_CHARACTERS)
}

/// The start of `text` on one line, at most `characters` long.
pub fn shortened(text: &str, characters: usize) -> String {
    let line = text.split_whitespace().take(characters).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(characters) {
        Some(_) => line.chars().take(characters.saturating_sub(1)).chain(['…']).collect(),
        None => line,
    }
}

/// `text` with whatever a terminal would act on written out as an escape.
pub fn printable(text: &str) -> String {
    replace_steering(text, |character| character.escape_default().to_string())
}

/// As [`printable`], but line breaks stay.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// serde escapes the ASCII controls in strings; this does the rest, and the JSON means the same.
fn escape_json(json: &str) -> String {
    replace_steering(
        json,
        |character| if character == '\n' { "\n".into() } else { format!("\\u{:04x}", u32::from(character)) },
    )
}

fn replace_steering(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.push_str(&escape(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// A bar on stderr, drawn only on a terminal.
pub fn progress_bar(label: &str, length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} {wide_bar} {pos}/{len} {eta}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(length as u64)
        .with_style(style)
        .with_message(printable(label))
        .with_finish(indicatif::ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}
