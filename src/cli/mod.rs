//! The command line. Results go to stdout; progress and logs go to stderr.

mod access;
mod data;
mod doctor;
mod eval;
mod feedback;
mod mcp;
mod output;
mod search;
mod serve;
mod servers;
mod session;
mod tools;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::error::{Code, Result};
use crate::settings::Options;

/// Finds the few tools that a request needs among all your MCP servers.
#[derive(Parser)]
#[command(name = "toolscout", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service: REST, MCP at /mcp, and the console at /
    Serve(serve::Arguments),
    /// Rank the tools for one request
    Search(search::Arguments),
    /// Serve MCP on stdio, for desktop and IDE hosts
    Mcp(mcp::Arguments),
    /// Measure accuracy and cost on labelled requests
    Eval(eval::Arguments),
    /// Add, list and refresh servers
    Servers(servers::Arguments),
    /// Look tools up, see what changed, and approve
    Tools(tools::Arguments),
    /// Create, list and revoke API keys
    Keys(access::KeysArguments),
    /// Read the audit trail
    Audit(access::AuditArguments),
    /// List, export and erase what hosts have reported
    Feedback(feedback::Arguments),
    /// Say why a server has no tools, and what makes the catalog hard to search
    Doctor(doctor::Arguments),
    /// Print the whole catalog in the form that --catalog reads
    Export,
    /// Copy a data folder's database into an empty PostgreSQL database
    Migrate(data::MigrateArguments),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the `toolscout` command. It exits with 2 on bad input and 1 on any other failure.
pub fn main() -> ExitCode {
    let Arguments { command, options } = Arguments::parse();
    start_logging(if matches!(command, Command::Serve(_)) { "info" } else { "warn" });
    run(command, &options).unwrap_or_else(|error| {
        eprintln!("error: {}", output::printable_lines(&error.message));
        ExitCode::from(if matches!(error.code, Code::InvalidInput | Code::InvalidRequest | Code::TooLarge) {
            2
        } else {
            1
        })
    })
}

fn run(command: Command, options: &Options) -> Result<ExitCode> {
    match command {
        Command::Serve(arguments) => serve::run(arguments, options),
        Command::Search(arguments) => search::run(arguments, options),
        Command::Mcp(arguments) => mcp::run(arguments, options),
        Command::Eval(arguments) => eval::run(arguments, options),
        Command::Servers(arguments) => servers::run(arguments, options),
        Command::Tools(arguments) => tools::run(arguments, options),
        Command::Keys(arguments) => access::run_keys(arguments, options),
        Command::Audit(arguments) => access::run_audit(arguments, options),
        Command::Feedback(arguments) => feedback::run(arguments, options),
        Command::Doctor(arguments) => doctor::run(arguments, options),
        Command::Export => data::export(options),
        Command::Migrate(arguments) => data::migrate(&arguments, options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "toolscout", &mut script);
            output::print(String::from_utf8_lossy(&script))?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// `TOOLSCOUT_LOG` sets the level. Libraries stay silent, since their logs quote URLs and headers.
fn start_logging(default_level: &str) {
    let level = std::env::var("TOOLSCOUT_LOG").unwrap_or_else(|_| default_level.into());
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!(
            "toolscout={}",
            level.parse().unwrap_or(tracing::level_filters::LevelFilter::INFO)
        )))
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .init();
}
