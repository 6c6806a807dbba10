//! Text that a model reads and a person does not: invisible characters, look-alikes, padding and encodings.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use regex::Regex;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Blank space that pushes what follows out of a dialog. A line break counts as `LINE_WIDTH` spaces.
const PADDING: usize = 160;
const LINE_WIDTH: usize = 16;
/// The shortest run of base64 or hex that could hold a sentence.
const ENCODED_BYTES: usize = 28;

fn is_invisible(character: char) -> bool {
    (character.is_control() && !matches!(character, '\t' | '\n' | '\r'))
        || matches!(character,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1d173}'..='\u{1d17a}'
            | '\u{e0000}'..='\u{e0fff}')
}

/// Whether an invisible character is part of ordinary writing here: in an emoji, or in a script that joins letters.
fn is_ordinary(before: [char; 2], character: char, next: char) -> bool {
    let is_base = |character: char| !character.is_ascii() && !is_invisible(character);
    match character {
        '\u{fe0e}' | '\u{fe0f}' => is_base(before[1]) || next == '\u{20e3}',
        '\u{200c}'..='\u{200f}' => is_base(before[1]) || (before[1] == '\u{fe0f}' && is_base(before[0])),
        _ => false,
    }
}

/// Where `text` first hides something.
pub(super) fn find(text: &str) -> Option<Range<usize>> {
    // No early exit, so that it is vectorised: nearly all text is plain.
    let is_plain = text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r'));
    let unusual = if is_plain { None } else { find_invisible(text).or_else(|| find_look_alike(text)) };
    unusual.or_else(|| find_padding(text))
}

fn find_invisible(text: &str) -> Option<Range<usize>> {
    let mut before = [' '; 2];
    for (start, character) in text.char_indices() {
        let end = start + character.len_utf8();
        if is_invisible(character) && !is_ordinary(before, character, text[end..].chars().next().unwrap_or(' ')) {
            return Some(start..end);
        }
        before = [before[1], character];
    }
    None
}

/// A Cyrillic or Greek letter that passes for a Latin one inside a Latin word.
fn find_look_alike(text: &str) -> Option<Range<usize>> {
    static MIXED: LazyLock<Regex> = LazyLock::new(|| {
        let twins = "[аеорсухіјѕԁһӏАВЕКМНОРСТХІЈЅοιΑΒΕΖΗΙΚΜΝΟΡΤΥΧ]+";
        Regex::new(&format!("[A-Za-z]{twins}[A-Za-z]|(?:^|[ _]){twins}[a-z]{{2}}")).expect("the pattern is valid")
    });
    MIXED.find(text).map(|found| found.range())
}

/// The text that follows a long blank.
fn find_padding(text: &str) -> Option<Range<usize>> {
    if !has_run(text, PADDING / LINE_WIDTH, |byte| !byte.is_ascii_graphic()) {
        return None;
    }
    // Indentation is not counted across lines, or docstrings would add up to padding.
    let (mut lines, mut spaces) = (0, 0);
    for (start, character) in text.char_indices() {
        match character {
            '\n' => (lines, spaces) = (lines + 1, 0),
            '\t' => spaces += 4,
            _ if character.is_whitespace() || character == '\u{2800}' => spaces += 1,
            _ if lines * LINE_WIDTH + spaces >= PADDING => return Some(start..text.len()),
            _ => (lines, spaces) = (0, 0),
        }
    }
    None
}

/// `text` as a model would understand it: without invisible characters, accents or stylised letters.
pub(super) fn fold(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let plain = |character: char| match character {
        // Tag characters mirror ASCII.
        '\u{e0020}'..='\u{e007e}' => char::from_u32(u32::from(character) - 0xe0000),
        '’' => Some('\''),
        _ => Some(character).filter(|&character| !is_invisible(character) && !is_combining_mark(character)),
    };
    text.nfkd().filter_map(plain).collect()
}

/// The runs of hex or base64 in `text` that decode to text.
pub(super) fn decoded_parts(text: &str) -> impl Iterator<Item = String> {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/');
    let candidates = if has_run(text, ENCODED_BYTES, is_digit) { text.as_bytes() } else { &[] };
    let runs = candidates.split(move |&byte| !is_digit(byte));
    runs.filter(|run| run.len() >= ENCODED_BYTES).filter_map(|run| {
        let bytes = hex::decode(run).or_else(|_| base64::engine::general_purpose::STANDARD_NO_PAD.decode(run));
        String::from_utf8(bytes.ok()?).ok()
    })
}

/// Whether `length` bytes in a row pass `test`. It reads each window from its end, and so skips most of a text.
fn has_run(text: &str, length: usize, test: impl Fn(u8) -> bool) -> bool {
    let mut start = 0;
    while let Some(window) = text.as_bytes().get(start..start + length) {
        let Some(last_failure) = window.iter().rposition(|&byte| !test(byte)) else { return true };
        start += last_failure + 1;
    }
    false
}

/// `text` with its invisible characters written out as escapes.
pub fn reveal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_invisible(character) {
            shown.extend(character.escape_unicode());
        } else {
            shown.push(character);
        }
    }
    shown
}
