//! Picks the tools for a request from the demo catalog.
//!
//! ```text
//! cargo run --release --example select -- "will it rain in Lisbon tomorrow?"
//! ```

use toolscout::{Caller, Engine, SelectRequest, Settings};

fn main() -> toolscout::Result<()> {
    let request = std::env::args().nth(1).unwrap_or_else(|| "what changed in the last commits?".into());

    let mut settings = Settings::default();
    settings.files.catalogs.push(concat!(env!("CARGO_MANIFEST_DIR"), "/datasets/demo/catalog.jsonl").into());
    let engine = Engine::open(settings)?;
    engine.wait_until_current(|_embedded, _tools| {})?;

    let selection = engine.select(&Caller::operator(), &SelectRequest::new(request))?;
    for tool in &selection.tools {
        println!("{:.2} {}", tool.score, tool.name);
    }
    println!("{} of {} tokens", selection.tokens.selected, selection.tokens.catalog);
    Ok(())
}
