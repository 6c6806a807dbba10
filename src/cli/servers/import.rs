//! `toolscout servers import`.

use std::io::IsTerminal;
use std::path::PathBuf;

use crate::catalog::{Origin, ServerSpec, Transport};
use crate::cli::output;
use crate::error::Result;
use crate::sources::ServersReport;
use crate::{crawl, input};

#[derive(clap::Args)]
pub struct Arguments {
    /// Config files [default: those of the hosts that are found on this machine]
    files: Vec<PathBuf>,
    /// Add the servers without asking
    #[arg(long, short)]
    yes: bool,
}

/// Shows what the files hold, and returns the new servers if the person wants them.
pub fn choose(arguments: &Arguments, known: &ServersReport) -> Result<Vec<ServerSpec>> {
    let files = match arguments.files.is_empty() {
        true => input::find_host_configs(),
        false => arguments.files.clone(),
    };
    let mut chosen: Vec<ServerSpec> = Vec::new();
    for file in &files {
        let declared = match input::read_config(file) {
            Err(error) if arguments.files.is_empty() => {
                tracing::warn!("{error}");
                continue;
            }
            declared => declared?,
        };
        say(&Origin::file(file).0);
        for mut spec in declared.servers {
            if known
                .servers
                .iter()
                .map(|server| &server.id)
                .chain(chosen.iter().map(|spec| &spec.id))
                .any(|id| *id == spec.id)
            {
                say(&format!("  skip {}: there is a server with that id already", spec.id));
                continue;
            }
            say(&format!("  add  {}: {}", spec.id, crawl::preview(&spec)));
            if let Transport::Stdio(stdio) = &mut spec.transport {
                stdio.cwd.get_or_insert(std::env::current_dir()?);
            }
            chosen.push(spec);
        }
        declared.skipped.iter().for_each(|entry| say(&format!("  skip {}: {}", entry.id, entry.reason)));
    }
    if chosen.is_empty() {
        say(if files.is_empty() { "found no host's config; name a file to import" } else { "there is nothing to add" });
    } else if !arguments.yes && !agrees(chosen.len())? {
        say("nothing was added; --yes adds these without asking");
        chosen.clear();
    }
    Ok(chosen)
}

fn say(line: &str) {
    eprintln!("{}", output::printable(line));
}

fn agrees(servers: usize) -> Result<bool> {
    let mut answer = String::new();
    if std::io::stdin().is_terminal() {
        eprint!("add and start {servers} of them? [y/N] ");
        std::io::stdin().read_line(&mut answer)?;
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
