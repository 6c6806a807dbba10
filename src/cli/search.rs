//! `toolscout search`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::Value;

use super::{output, session};
use crate::engine::{Duty, Engine};
use crate::error::{Code, Result};
use crate::input;
use crate::policy::Caller;
use crate::rank::{Evidence, Mode};
use crate::render::Format;
use crate::select::{SelectRequest, SelectedTool, Selection};
use crate::settings::Options;

/// Rows of evidence for one tool. `--json` has them all.
const SIGNALS: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// What you want done
    #[arg(required_unless_present_any = ["queries", "messages", "intent", "intents"])]
    query: Option<String>,
    /// A further request that gets tools of its own; may be repeated
    #[arg(long = "and", value_name = "QUERY")]
    queries: Vec<String>,
    /// A JSON file with the conversation so far
    #[arg(long, value_name = "FILE")]
    messages: Option<PathBuf>,
    /// Only the tools of this intent
    #[arg(long, value_name = "ID")]
    intent: Option<String>,
    /// List the intents instead of searching
    #[arg(long, conflicts_with_all = ["query", "queries", "messages", "intent"])]
    intents: bool,
    /// At most this many tools [default: 8]
    #[arg(short)]
    k: Option<usize>,
    /// Drop tools below this score; 0 shows the best k whatever they score
    #[arg(long, value_name = "SCORE")]
    min_score: Option<f32>,
    /// A hard cap on the tokens of the definitions
    #[arg(long, value_name = "TOKENS")]
    max_tokens: Option<usize>,
    /// The tools now in the prompt, which stay if they will do
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    previous: Option<Vec<String>>,
    /// Only this server's tools; may be repeated
    #[arg(long = "server", value_name = "ID")]
    servers: Option<Vec<String>>,
    /// Only tools that are known to change nothing
    #[arg(long)]
    read_only: bool,
    /// Only what this profile may see
    #[arg(long)]
    profile: Option<String>,
    /// Which evidence ranks the tools [default: hybrid]
    #[arg(long)]
    mode: Option<Mode>,
    /// The API that definitions are written and counted for [default: mcp]
    #[arg(long)]
    format: Option<Format>,
    /// Shorten the prose in definitions
    #[arg(long)]
    compact: bool,
    /// Also offer search_tools
    #[arg(long)]
    fallback: bool,
    /// Show the evidence behind each score
    #[arg(long)]
    explain: bool,
    /// Say why this tool is left out
    #[arg(long, value_name = "TOOL")]
    why_not: Option<String>,
    /// Print the answer as JSON, as POST /v1/select gives it
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments, options: &Options) -> Result<ExitCode> {
    let request = SelectRequest {
        query: arguments.query,
        queries: Some(arguments.queries),
        messages: arguments.messages.as_deref().map(read_messages).transpose()?,
        intent: arguments.intent,
        k: arguments.k,
        min_score: arguments.min_score,
        max_tokens: arguments.max_tokens,
        previous: arguments.previous,
        servers: arguments.servers,
        read_only: arguments.read_only,
        profile: arguments.profile,
        mode: arguments.mode,
        format: arguments.format,
        compact: arguments.compact,
        fallback: arguments.fallback,
        explain: arguments.explain,
        why_not: arguments.why_not,
        ..SelectRequest::default()
    };
    if !arguments.intents {
        request.check()?;
    }
    let needs_model = !arguments.intents && request.mode != Some(Mode::Lexical);
    session::with_engine(options, if needs_model { Duty::Search } else { Duty::Crawl }, |engine| {
        session::wait_until_searchable(engine)?;
        if arguments.intents {
            print_intents(engine, request.profile.as_deref(), arguments.json)?;
        } else {
            let selection = engine.select(&Caller::operator(), &request)?;
            if arguments.json { output::print_json(&selection) } else { print_selection(&selection, &request) }?;
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// Takes a list of messages, or a whole request to a provider.
fn read_messages(path: &Path) -> Result<Vec<Value>> {
    let document = input::read_document(path)?;
    let lists = ["messages", "input", "contents"].into_iter().map(|field| &document[field]);
    let messages = lists.chain([&document]).find_map(Value::as_array).cloned();
    messages.ok_or_else(|| Code::InvalidInput.because("expected a JSON list of messages").at(path.display()))
}

fn print_intents(engine: &Engine, profile: Option<&str>, as_json: bool) -> Result<()> {
    let intents = engine.intents(&Caller::operator(), profile)?;
    if as_json {
        return output::print_json(&serde_json::json!({"intents": intents}));
    }
    let rows = intents.into_iter().map(|intent| {
        [intent.id, intent.tools.to_string(), if intent.read_only { "yes" } else { "no" }.into(), intent.description]
    });
    output::print_table(["INTENT", "TOOLS", "READ-ONLY", "DESCRIPTION"], rows)
}

fn print_selection(selection: &Selection, request: &SelectRequest) -> Result<()> {
    let Selection { tools, tokens, .. } = selection;
    if !tools.is_empty() {
        let rows = tools.iter().map(|tool| row(tool, request.format.unwrap_or_default()));
        output::print_table(["SCORE", "TOOL", "EFFECT", "TOKENS", "DESCRIPTION"], rows)?;
    }
    for tool in tools {
        print_evidence(&tool.name, tool.explain.as_ref())?;
    }
    if let Some(why_not) = &selection.why_not {
        let standing = why_not.score.zip(why_not.rank).map(|(score, rank)| format!(" (score {score:.3}, rank {rank})"));
        output::print(format!("\n{}{}: {}", why_not.name, standing.unwrap_or_default(), why_not.message))?;
        print_evidence(&why_not.name, why_not.explain.as_ref())?;
    }

    for cause in &selection.degraded {
        eprintln!("warning: {}", output::printable(cause));
    }
    for tool in &selection.did_not_fit {
        eprintln!("{} did not fit: it takes {} tokens", tool.name, tool.tokens);
    }
    match (tools.len(), tokens.catalog) {
        (0, 0) if selection.degraded.iter().any(|cause| cause.starts_with("servers_missing")) => {
            eprintln!("No server has listed its tools. `toolscout doctor` says why.");
        }
        (0, 0) => eprintln!("There are no tools to search. Pass --config with your MCP config, or --catalog."),
        (0, _) if selection.did_not_fit.is_empty() => eprintln!("No tool matches. --min-score 0 shows the closest."),
        _ => eprintln!("{} of the catalog's {} tokens", tokens.selected, tokens.catalog),
    }
    Ok(())
}

fn row(tool: &SelectedTool, format: Format) -> [String; 5] {
    let definition: Value = serde_json::from_str(tool.definition.get()).unwrap_or_default();
    let description = definition.pointer(format.description_pointer()).and_then(Value::as_str).unwrap_or_default();
    [
        format!("{:.2}", tool.score),
        tool.name.clone(),
        output::json_name(tool.effect),
        tool.tokens.to_string(),
        output::description(description),
    ]
}

/// The strongest signals.
fn print_evidence(name: &str, evidence: Option<&Evidence>) -> Result<()> {
    let Some(evidence) = evidence else { return Ok(()) };
    let mut signals: Vec<_> = evidence.signals.iter().collect();
    signals.sort_by(|left, right| right.1.contribution.abs().total_cmp(&left.1.contribution.abs()));
    let rows = signals
        .into_iter()
        .take(SIGNALS)
        .map(|(signal, found)| [signal.clone(), format!("{:.3}", found.value), format!("{:+.2}", found.contribution)]);
    output::print("")?;
    output::print_table([name, "VALUE", "CONTRIBUTION"], rows)
}
