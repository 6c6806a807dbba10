//! CSV as spreadsheets save it: any usual separator, and titles or empty rows around the table.

use csv::{ReaderBuilder, StringRecord, Trim};
use regex::Regex;

use super::fields::fold;
use super::invalid;
use crate::error::{Code, Result};

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
/// Lines of titles and export details that may stand above the header.
const LINES_ABOVE_HEADER: usize = 50;

/// The names that one column goes by. The first is the one that messages use.
type Names<'a> = &'a [&'a str];

/// Visits each row's line, its `required` cells and those of its `optional` cells that are not empty.
pub fn for_each_row<const R: usize, const O: usize>(
    text: &str,
    required: [Names<'_>; R],
    optional: [Names<'_>; O],
    mut visit: impl FnMut(usize, [&str; R], [Option<&str>; O]) -> Result<()>,
) -> Result<()> {
    let (lines_above, separator) = find_header(text, &required)?;
    let table: String = text.split_inclusive('\n').skip(lines_above).collect();
    let table = without_space_before_quotes(&table, separator)?;
    let mut rows = rows(&table, separator);
    let header = rows.next().unwrap_or_default();
    let required_columns = required.map(|names| column(&header, names).unwrap_or_default());
    let optional_columns = optional.map(|names| column(&header, names));
    let used = || required.iter().chain(&optional).filter_map(|names| column(&header, names));
    if let Some(twice) = used().find(|&at| header.iter().skip(at + 1).any(|other| fold(other) == fold(&header[at]))) {
        let (line, name) = (lines_above + 1, &header[twice]);
        return Err(invalid(format!("line {line}: two columns are called {name:?}; rename or merge them")));
    }

    let width = filled_width(&header);
    for row in rows.filter(|row| filled_width(row) > 0 && !row.iter().eq(&header)) {
        let line = lines_above + first_line(&table, &row);
        let is_comment = filled_width(&row) == 1 && row[0].starts_with('#') && row.len() < width;
        let visited = if is_comment {
            Ok(())
        } else if filled_width(&row) > header.len() || row.len() < width {
            Err(invalid(format!(
                "the row has {} cells and the header {width}; put text that holds {separator:?} in double quotes, \
                 and close every quote",
                row.len()
            )))
        } else {
            let cell = |at: Option<usize>| row.get(at?).filter(|cell| !cell.is_empty());
            visit(line, required_columns.map(|at| &row[at]), optional_columns.map(cell))
        };
        visited.map_err(|error| error.at(format!("line {line}")))?;
    }
    Ok(())
}

/// The number of lines above the first that names every required column, and its separator.
fn find_header(text: &str, required: &[Names<'_>]) -> Result<(usize, char)> {
    for (lines_above, line) in text.lines().take(LINES_ABOVE_HEADER + 1).enumerate() {
        for separator in SEPARATORS {
            let cells = rows(line, separator).next().unwrap_or_default();
            if required.iter().all(|names| column(&cells, names).is_some()) {
                return Ok((lines_above, separator));
            }
        }
    }
    let columns: Vec<_> = required.iter().map(|names| format!("`{}`", names[0])).collect();
    Err(invalid(format!("no header row names the columns {}; add one above the data", columns.join(" and "))))
}

/// After `, ` a quote would count as text, and the separators inside it would split the cell.
fn without_space_before_quotes(table: &str, separator: char) -> Result<String> {
    let quoted_cell = Regex::new(&format!(r#"(?m)(^|[{separator}]) *("(?:[^"]|"")*")"#));
    Ok(quoted_cell.map_err(|error| Code::Internal.because(error))?.replace_all(table, "$1$2").into_owned())
}

fn rows(table: &str, separator: char) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(Trim::All).delimiter(separator as u8);
    // Reading valid text from memory, with rows of any length, cannot fail.
    builder.from_reader(table.as_bytes()).into_records().flatten()
}

/// A row's position is where the one before it ended, so it lies before any empty lines.
fn first_line(table: &str, row: &StringRecord) -> usize {
    row.position().map_or(0, |position| {
        let empty_lines = table.as_bytes()[position.byte() as usize..].iter().take_while(|&&byte| byte == b'\n');
        position.line() as usize + empty_lines.count()
    })
}

fn column(header: &StringRecord, names: Names<'_>) -> Option<usize> {
    names.iter().find_map(|name| header.iter().position(|cell| fold(cell.trim_matches('"')) == fold(name)))
}

fn filled_width(row: &StringRecord) -> usize {
    (0..row.len()).rfind(|&at| !row[at].is_empty()).map_or(0, |last| last + 1)
}
