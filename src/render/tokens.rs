//! Counting tokens, and keeping a list of definitions within a number of them.

use std::sync::LazyLock;

use super::{Format, Rendered};

/// How every definition starts, which is one token.
const OPENING: &str = "{\"";

/// The tokens of `text` under `o200k_base`.
pub fn count_tokens(text: &str) -> usize {
    static TOKENIZER: LazyLock<tiktoken::CoreBpe> = LazyLock::new(tiktoken::encoding::o200k_base);
    TOKENIZER.count(text)
}

/// Room for definitions, which holds for their sum and for the provider's array of them, in any order.
pub struct Budget {
    format: Format,
    /// `None` sets no limit.
    left: Option<usize>,
}

impl Budget {
    pub fn new(format: Format, tokens: Option<usize>) -> Self {
        let bracket = || count_tokens(&[format.brackets().0, OPENING].concat()) - 1;
        Self { format, left: tokens.map(|tokens| tokens.saturating_sub(bracket())) }
    }

    /// Takes room for a definition, unless there is too little.
    pub fn take(&mut self, rendered: &Rendered) -> bool {
        let Some(left) = self.left else { return true };
        let after = left.checked_sub(rendered.tokens + self.seam(rendered.definition.get()));
        self.left = after.or(self.left);
        after.is_some()
    }

    /// The most tokens that a comma or the closing bracket adds after `definition`.
    ///
    /// The tokenizer cuts where punctuation meets a letter, so only the punctuation at the end merges with them.
    fn seam(&self, definition: &str) -> usize {
        let end = &definition[definition.rfind(|character: char| character.is_ascii_alphanumeric()).unwrap_or(0)..];
        let before_another = count_tokens(&[end, ",", OPENING].concat()) - 1;
        let as_last = count_tokens(&[end, self.format.brackets().1].concat());
        before_another.max(as_last).saturating_sub(count_tokens(end))
    }
}
