//! `toolscout search`.

use std::process::ExitCode;

use super::{output, session};
use crate::engine::Duty;
use crate::error::Result;
use crate::policy::Caller;
use crate::select::SelectRequest;
use crate::settings::Options;

#[derive(clap::Args)]
pub struct Arguments {
    /// What you want done
    query: String,
    /// At most this many tools [default: 8]
    #[arg(short)]
    k: Option<usize>,
    /// Show the evidence behind each score
    #[arg(long)]
    explain: bool,
    /// Print the answer as JSON, as POST /v1/select gives it
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments, options: &Options) -> Result<ExitCode> {
    session::with_engine(options, Duty::Search, |engine| {
        session::wait_until_searchable(engine)?;
        let request =
            SelectRequest { k: arguments.k, explain: arguments.explain, ..SelectRequest::new(arguments.query) };
        let selection = engine.select(&Caller::operator(), &request)?;
        if arguments.json {
            output::print_json(&selection)?;
        } else {
            let rows = selection
                .tools
                .iter()
                .map(|tool| [format!("{:.2}", tool.score), tool.name.clone(), tool.tokens.to_string()]);
            output::print_table(["SCORE", "TOOL", "TOKENS"], rows)?;
        }
        Ok(ExitCode::SUCCESS)
    })
}
