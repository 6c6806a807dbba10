//! `toolscout feedback`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;
use serde_json::{Value, json};

use super::{output, session};
use crate::engine::{Duty, Engine};
use crate::error::{Code, Result};
use crate::policy::Caller;
use crate::select::{Feedback, FeedbackEntry, FeedbackFilter};
use crate::settings::Options;

/// Characters of a request in the table.
const REQUEST: usize = 60;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Say which tool serves a request, as POST /v1/feedback does
    Add {
        /// The request
        query: String,
        /// The tool's name, as `search` shows it
        name: String,
        /// The profile that learns from it [default: default]
        #[arg(long)]
        profile: Option<String>,
    },
    /// Show stored feedback, newest first
    List {
        #[command(flatten)]
        filter: FeedbackFilter,
        /// At most this many entries, unless --all is given
        #[arg(long, default_value_t = 50)]
        limit: usize,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write feedback and the catalog into a folder that `eval` reads
    Export {
        /// Gets queries.jsonl and catalog.jsonl, which must not exist yet
        folder: PathBuf,
        #[command(flatten)]
        filter: FeedbackFilter,
    },
    /// Erase feedback, and all that was learnt from it
    Erase(FeedbackFilter),
}

pub fn run(arguments: Arguments, options: &Options) -> Result<ExitCode> {
    let duty = if matches!(arguments.command, Command::Add { .. }) { Duty::Search } else { Duty::Upkeep };
    let operator = Caller::operator();
    session::with_engine(options, duty, |engine| {
        match arguments.command {
            Command::Add { query, name, profile } => {
                session::wait_until_searchable(engine)?;
                let id = engine.add_feedback(&operator, Feedback { query, name, profile, ..Feedback::default() })?;
                output::print(format!("stored as entry {id}"))
            }
            Command::List { filter, limit, json } => {
                let entries = engine.feedback(&operator, &filter, if filter.all { usize::MAX } else { limit })?;
                if json { output::print_json(&json!({"feedback": entries})) } else { print_entries(entries) }
            }
            Command::Export { folder, filter } => export(engine, &filter, &folder),
            Command::Erase(filter) => {
                output::print(format!("entries erased: {}", engine.erase_feedback(&operator, &filter)?))
            }
        }?;
        Ok(ExitCode::SUCCESS)
    })
}

fn print_entries(entries: Vec<FeedbackEntry>) -> Result<()> {
    let rows = entries.into_iter().map(|entry| {
        let (name, request) =
            (crate::catalog::portable_name(&entry.server, &entry.tool), output::shortened(&entry.query, REQUEST));
        [entry.id.to_string(), output::time(entry.at), entry.profile, entry.key, name, request]
    });
    output::print_table(["ID", "TIME", "PROFILE", "KEY", "TOOL", "REQUEST"], rows)
}

/// Entries with the same text become one request, and those whose tool is gone are left out.
fn export(engine: &Engine, filter: &FeedbackFilter, folder: &Path) -> Result<()> {
    engine.sync()?;
    let catalog = engine.export();
    let tools =
        catalog.iter().flat_map(|listing| listing.tools.iter().map(|tool| (listing.server.as_str(), tool.name())));
    let tools: std::collections::HashSet<_> = tools.collect();
    let mut entries = engine.feedback(&Caller::operator(), filter, usize::MAX)?;
    entries.retain(|entry| tools.contains(&(entry.server.as_str(), entry.tool.as_str())));
    if entries.is_empty() {
        return Err(Code::NotFound.because("there is no feedback on the present tools to export; see `feedback list`"));
    }
    entries.sort_by(|left, right| {
        (&left.query, &left.server, &left.tool).cmp(&(&right.query, &right.server, &right.tool))
    });
    let labelled = |entries: &[FeedbackEntry]| {
        let mut relevant: Vec<_> =
            entries.iter().map(|entry| json!({"server": entry.server, "tool": entry.tool})).collect();
        relevant.dedup();
        json!({"id": format!("feedback-{}", entries[0].id), "query": entries[0].query, "relevant": relevant})
    };
    let requests: Vec<Value> = entries.chunk_by(|left, right| left.query == right.query).map(labelled).collect();

    let [queries_file, catalog_file] = ["queries.jsonl", "catalog.jsonl"].map(|name| folder.join(name));
    if let Some(taken) = [&queries_file, &catalog_file].into_iter().find(|file| file.exists()) {
        return Err(Code::InvalidInput.because(format!("{} exists; name another folder", taken.display())));
    }
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| write_lines(&queries_file, &requests))
        .and_then(|()| write_lines(&catalog_file, &catalog));
    written.map_err(|error| Code::InvalidInput.because(error).at(folder.display()))?;
    output::print(format!(
        "requests written: {}; score them with `toolscout eval {}`",
        requests.len(),
        folder.display()
    ))
}

fn write_lines(path: &Path, lines: &[impl Serialize]) -> std::io::Result<()> {
    let mut file = std::io::BufWriter::new(std::fs::File::create_new(path)?);
    for line in lines {
        serde_json::to_writer(&mut file, line)?;
        writeln!(file)?;
    }
    file.flush()
}
