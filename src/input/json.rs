//! JSON as editors allow it: with comments and trailing commas, and one value or many in a file.

use std::path::Path;

use serde_json::Value;

use super::{invalid, read_text};
use crate::error::{Error, Result};

/// The one value in a file.
pub fn read_document(path: &Path) -> Result<Value> {
    let mut document = None;
    let read = for_each_value(read_text(path)?, |_, value| match document.replace(value) {
        None => Ok(()),
        Some(_) => Err(invalid(
            "a second JSON value starts here; put everything inside one pair of braces, or pass lists of tools with --catalog",
        )),
    });
    read.and_then(|()| document.ok_or_else(|| invalid("the file is empty; restore it, or write {} in it")))
        .map_err(|error| error.at(path.display()))
}

/// Visits each record of JSON Lines, pretty-printed or not, or each item of a JSON array, with the line
/// where it (or its array) starts. An error gets the record's place.
pub fn for_each_record(text: String, mut visit: impl FnMut(usize, Value) -> Result<()>) -> Result<()> {
    for_each_value(text, |line, value| match value {
        Value::Array(items) => (1..)
            .zip(items)
            .try_for_each(|(number, item)| visit(line, item).map_err(|error| error.at(format!("item {number}")))),
        record => visit(line, record),
    })
}

fn for_each_value(text: String, mut visit: impl FnMut(usize, Value) -> Result<()>) -> Result<()> {
    let mut bytes = text.into_bytes();
    blank_extras(&mut bytes);
    let mut values = serde_json::Deserializer::from_slice(&bytes).into_iter();
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = bytes.len() - bytes[values.byte_offset()..].trim_ascii_start().len();
        line += bytes[counted..start].iter().filter(|&&byte| byte == b'\n').count();
        counted = start;
        let Some(value) = values.next() else { return Ok(()) };
        let value = value.map_err(|error| syntax_error(&error, &bytes, line))?;
        visit(line, value).map_err(|error| error.at(format!("line {line}")))?;
    }
}

/// serde_json's syntax errors quote nothing of the input.
fn syntax_error(error: &serde_json::Error, bytes: &[u8], first_line: usize) -> Error {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let line = bytes.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    let is_at = |words: &[&str]| words.iter().any(|word| rest.starts_with(word.as_bytes()));
    let remedy = match cause {
        "invalid escape" => "write each backslash twice, as in C:\\\\Users".to_owned(),
        "recursion limit exceeded" => "nest less deeply".to_owned(),
        _ if error.is_eof() => format!("the value that starts on line {first_line} is never closed"),
        _ if is_at(&["NaN", "Infinity"]) => "JSON has no NaN or Infinity, so write a number or null".to_owned(),
        _ if is_at(&["True", "False", "None"]) => "write true, false and null in lower case".to_owned(),
        _ if is_at(&["'", "‘", "“", "”"]) => "use straight double quotes".to_owned(),
        _ => "check the quotes, commas and brackets there, and start any comment or title with //".to_owned(),
    };
    invalid(format!("line {}, column {}: not valid JSON ({cause}); {remedy}", error.line(), error.column()))
}

/// Overwrites comments, trailing commas and commas between records with spaces, so that positions stay.
///
/// A JSON5 parser would take these too, but it reads `"C:\Users"` as `C:Users` without complaint.
fn blank_extras(bytes: &mut [u8]) {
    let (mut at, mut depth, mut last_comma) = (0, 0_usize, None);
    while let Some(&byte) = bytes.get(at) {
        if let Some(length) = filler_length(&bytes[at..]) {
            bytes[at..at + length].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            at += length;
            continue;
        }
        let comma_before = last_comma.take();
        match byte {
            b'"' => at += string_length(&bytes[at..]) - 1,
            b',' if depth == 0 => bytes[at] = b' ',
            b',' => last_comma = Some(at),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => {
                depth = depth.saturating_sub(1);
                if let Some(comma) = comma_before {
                    bytes[comma] = b' ';
                }
            }
            _ => {}
        }
        at += 1;
    }
}

/// The length of the space or comment that `rest` starts with.
fn filler_length(rest: &[u8]) -> Option<usize> {
    match rest {
        [b' ' | b'\t' | b'\n', ..] => Some(1),
        // A no-break space from a web page, and the byte order mark of a file that was appended.
        [0xC2, 0xA0, ..] => Some(2),
        [0xEF, 0xBB, 0xBF, ..] => Some(3),
        [b'/', b'/', ..] | [b'#', ..] => Some(rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len())),
        [b'/', b'*', body @ ..] => Some(body.windows(2).position(|end| end == b"*/").map_or(rest.len(), |end| end + 4)),
        _ => None,
    }
}

fn string_length(rest: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = rest.get(at) {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == b'"' {
            break;
        }
    }
    at
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn records(text: &str) -> Result<Vec<(usize, Value)>> {
        let mut found = Vec::new();
        for_each_record(text.into(), |line, value| {
            found.push((line, value));
            Ok(())
        })?;
        Ok(found)
    }

    #[test]
    fn records_know_their_lines() {
        let found = records("// title\n{\"a\":\n1},\n\n/* two\nlines */ {\"b\": [2, /* last */],}\n").unwrap();
        assert_eq!(found, [(2, json!({"a": 1})), (6, json!({"b": [2]}))]);
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(records(&"[".repeat(1_000_000)).unwrap_err().message.contains("nest less deeply"));
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn strings_are_never_taken_for_comments(key in r#"[/*#,\]}"\\a \u{a0}]{0,8}"#, text in r#"[/*#,\]}"\\a\n]{0,8}"#) {
            let saved = format!("/* x */ {{{}: [{}, // y\n],}}", json!(key), json!(text));
            prop_assert_eq!(records(&saved).unwrap(), [(1, json!({key: [text]}))]);
        }

        #[test]
        fn any_text_is_read_or_refused_by_line(text in r#"[/*#,:\[\]{}"\\1é\n ]{0,24}"#) {
            prop_assert!(records(&text).err().is_none_or(|error| error.message.starts_with("line ")));
        }
    }
}
