//! `toolscout tools classify`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{every_tool, version};

use crate::cli::output::{self, json_name};
use crate::engine::{Approval, Classification, Engine, Proposal, ToolQuery};
use crate::error::{Code, Result};
use crate::input;
use crate::policy::{Caller, Effect};

#[derive(clap::Args)]
pub struct Arguments {
    /// Tools whose effect to set, each as NAME or NAME@FINGERPRINT
    #[arg(value_name = "TOOL", requires = "set")]
    tools: Vec<String>,
    /// The effect of the named tools
    #[arg(long, value_name = "EFFECT", requires = "tools", conflicts_with_all = ["server", "effect", "approve", "from"])]
    set: Option<Effect>,
    /// Only proposals for this server's tools
    #[arg(long, value_name = "ID")]
    server: Option<String>,
    /// Only proposals of this effect
    #[arg(long)]
    effect: Option<Effect>,
    /// Approve the proposals as well as printing them
    #[arg(long)]
    approve: bool,
    /// Approve a list that --json printed, after you have edited it
    #[arg(long, value_name = "FILE", conflicts_with_all = ["server", "effect", "approve"])]
    from: Option<PathBuf>,
}

pub fn run(engine: &Engine, arguments: Arguments, json: bool) -> Result<()> {
    let operator = Caller::operator();
    let Arguments { tools, set, server, effect, approve, from } = arguments;
    let classifications = if let Some(effect) = set {
        let with_effect = |Approval { name, fingerprint }| Classification { name, fingerprint, effect };
        tools.iter().map(|tool| version(engine, tool).map(with_effect)).collect::<Result<_>>()?
    } else if let Some(path) = from {
        read_reviewed(&path)?
    } else {
        let query = ToolQuery { server, effect, ..every_tool() };
        let proposals = engine.proposals(&operator, &query)?.tools;
        match (json, approve) {
            (true, false) => return output::print_json(&json!({"tools": proposals})),
            (true, true) => {}
            (false, _) => print_proposals(&proposals)?,
        }
        if !approve {
            eprintln!(
                "{} proposals, guessed from names and descriptions. Add --approve to accept them.",
                proposals.len()
            );
            return Ok(());
        }
        let accept = |Proposal { name, fingerprint, effect, .. }| Classification { name, fingerprint, effect };
        proposals.into_iter().map(accept).collect()
    };
    let approved = engine.classify(&operator, &classifications)?;
    if json { output::print_json(&approved) } else { output::print(format!("effects approved: {}", approved.approved)) }
}

fn read_reviewed(path: &Path) -> Result<Vec<Classification>> {
    #[derive(serde::Deserialize)]
    struct Reviewed {
        tools: Vec<Classification>,
    }
    let reviewed = serde_path_to_error::deserialize::<_, Reviewed>(input::read_document(path)?);
    Ok(reviewed.map_err(|error| Code::InvalidInput.because(error).at(path.display()))?.tools)
}

fn print_proposals(proposals: &[Proposal]) -> Result<()> {
    let row = |tool: &Proposal| {
        [tool.name.clone(), json_name(tool.current), json_name(tool.effect), output::description(&tool.description)]
    };
    output::print_table(["TOOL", "NOW", "PROPOSED", "DESCRIPTION"], proposals.iter().map(row))
}
