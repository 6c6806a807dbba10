//! Tool definitions in each provider's format, and what they cost in tokens.

mod format;

use std::sync::OnceLock;

pub use format::{Format, Style};
use serde_json::Value;

use crate::catalog::Tool;

/// One tool's token counts, each worked out once.
#[derive(Default)]
pub struct Costs(OnceLock<usize>);

impl Costs {
    /// The tokens of the tool's definition in MCP's own format, under its portable `name`.
    pub fn plain(&self, name: &str, tool: &Tool) -> usize {
        *self.0.get_or_init(|| count_tokens(&definition(name, tool).to_string()))
    }
}

pub fn definition(name: &str, tool: &Tool) -> Value {
    let mut fields = tool.fields();
    fields.insert("name".into(), name.into());
    fields.into()
}

/// The tokens of `text` under `o200k_base`.
pub fn count_tokens(text: &str) -> usize {
    static TOKENIZER: std::sync::LazyLock<tiktoken::CoreBpe> = std::sync::LazyLock::new(tiktoken::encoding::o200k_base);
    TOKENIZER.count(text)
}
