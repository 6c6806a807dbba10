//! `toolscout tools`. It works on what is stored, and starts no server.

mod classify;
mod print;

use std::process::ExitCode;

use serde_json::json;

use super::{output, session};
use crate::engine::{Approval, ChangeQuery, Duty, Engine, ToolQuery};
use crate::error::{Code, Result};
use crate::policy::{Caller, Effect};
use crate::review::ConcernKind;
use crate::settings::Options;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the tools that can be offered
    List {
        /// Only tools with these words in their name or description
        words: Vec<String>,
        /// Only this server's tools
        #[arg(long, value_name = "ID")]
        server: Option<String>,
        /// Only tools with this effect
        #[arg(long)]
        effect: Option<Effect>,
        /// Only what this profile sees
        #[arg(long)]
        profile: Option<String>,
    },
    /// Show one tool: its definition, its effect, and why it is held
    Show {
        /// The tool's name, as a search gives it
        name: String,
    },
    /// Show the tools that are held and what changed lately, as diffs
    Changes {
        /// Only this tool
        name: Option<String>,
        /// Only this server's tools
        #[arg(long, value_name = "ID")]
        server: Option<String>,
        /// Only the tools that wait for approval
        #[arg(long)]
        held: bool,
        /// At most this many changes, besides the held tools
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: usize,
    },
    /// Release held tools
    #[command(group = clap::ArgGroup::new("which").required(true))]
    Approve {
        /// NAME@FINGERPRINT for the version that `tools changes` showed, or NAME for the current one
        #[arg(value_name = "TOOL", group = "which")]
        tools: Vec<String>,
        /// Every tool of this server that is held only because of `hold_servers`
        #[arg(long, value_name = "ID", group = "which")]
        server: Option<String>,
    },
    /// Propose what tools do (read, write or destructive), and approve that in bulk
    Classify(classify::Arguments),
}

pub fn run(Arguments { command, json }: Arguments, options: &Options) -> Result<ExitCode> {
    session::with_engine(options, Duty::Upkeep, |engine| {
        let operator = Caller::operator();
        match command {
            Command::List { words, server, effect, profile } => {
                let query = ToolQuery { q: Some(words.join(" ")), server, effect, profile, ..every_tool() };
                let tools = engine.tools(&operator, &query)?.tools;
                if json { output::print_json(&json!({"tools": tools})) } else { print::list(tools) }
            }
            Command::Show { name } => {
                let tool = engine.tool(&operator, &name, None)?;
                if json { output::print_json(&tool) } else { print::tool(&tool) }
            }
            Command::Changes { name, server, held, limit } => {
                changes(engine, ChangeQuery { name, server, limit: Some(limit), ..ChangeQuery::default() }, held, json)
            }
            Command::Approve { tools, server } => approve(engine, &tools, server, json),
            Command::Classify(arguments) => classify::run(engine, arguments, json),
        }?;
        Ok(ExitCode::SUCCESS)
    })
}

fn changes(engine: &Engine, query: ChangeQuery, held_only: bool, json: bool) -> Result<()> {
    let operator = Caller::operator();
    let mut held = engine.held(&operator, &every_tool())?.tools;
    held.retain(|tool| {
        let tool = &tool.detail.summary;
        query.name.iter().all(|name| *name == tool.name) && query.server.iter().all(|id| *id == tool.server)
    });
    let changes = if held_only { Vec::new() } else { engine.changes(&operator, &query)?.changes };
    if json {
        return output::print_json(&json!({"held": held, "changes": changes}));
    }
    if held.is_empty() && changes.is_empty() {
        eprintln!("{}", if held_only { "No tool is held." } else { "Nothing has changed." });
    }
    // Oldest first and held tools last, so that what matters most is next to the prompt.
    changes.iter().rev().filter(|change| !change.held).try_for_each(print::change)?;
    held.iter().try_for_each(print::held)
}

fn approve(engine: &Engine, named: &[String], server: Option<String>, json: bool) -> Result<()> {
    let operator = Caller::operator();
    let mut approvals: Vec<Approval> = named.iter().map(|tool| version(engine, tool)).collect::<Result<_>>()?;
    if server.is_some() {
        let query = ToolQuery { server, ..every_tool() };
        for tool in engine.held(&operator, &query)?.tools {
            let (summary, concerns) = (tool.detail.summary, tool.detail.held);
            match concerns.iter().find(|concern| concern.kind != ConcernKind::HeldServer) {
                Some(concern) => {
                    eprintln!("{} stays held, since it {}; approve it by name.", summary.name, concern.reason)
                }
                None => approvals.push(Approval { name: summary.name, fingerprint: summary.fingerprint }),
            }
        }
    }
    if approvals.is_empty() {
        return Err(Code::NotFound.because("there is nothing to approve; see `toolscout tools changes --held`"));
    }
    let approved = engine.approve(&operator, &approvals)?;
    if json {
        return output::print_json(&approved);
    }
    approvals.iter().try_for_each(|tool| output::print(format!("approved {}@{}", tool.name, tool.fingerprint)))
}

/// Reads `NAME@FINGERPRINT`, or `NAME` for the current version.
fn version(engine: &Engine, tool: &str) -> Result<Approval> {
    Ok(match tool.split_once('@') {
        Some((name, fingerprint)) => Approval { name: name.into(), fingerprint: fingerprint.into() },
        None => {
            let fingerprint = engine.tool(&Caller::operator(), tool, None)?.summary.fingerprint;
            Approval { name: tool.into(), fingerprint }
        }
    })
}

fn every_tool() -> ToolQuery {
    ToolQuery { unpaged: true, ..ToolQuery::default() }
}
