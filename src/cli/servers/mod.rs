//! `toolscout servers`.

mod add;
mod import;

use std::process::{Command as Program, ExitCode, Stdio};

use super::output::{self, json_name};
use super::session;
use crate::crawl::LoginOptions;
use crate::engine::{Duty, Engine};
use crate::error::Result;
use crate::policy::Caller;
use crate::settings::Options;
use crate::sources::{ServerState, ServerStatus, ServersReport};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the servers as JSON, as GET /v1/servers gives them
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show every server with its state
    List,
    /// Register a server by its URL or its command
    Add(Box<add::Arguments>),
    /// Register the servers of your hosts' config files, after showing what they would run
    Import(import::Arguments),
    /// Remove a registered server, with its tools and its login
    Remove {
        /// The server's id
        id: String,
    },
    /// List servers' tools anew
    Refresh {
        /// The servers' ids [default: all]
        ids: Vec<String>,
    },
    /// Log in to a server with OAuth
    Login {
        /// The server's id
        id: String,
        /// Only print the page to open
        #[arg(long)]
        no_browser: bool,
        /// The port of the redirect URI, http://127.0.0.1:PORT/callback [default: any free one]
        #[arg(long)]
        port: Option<u16>,
        /// Identify toolscout by this client ID metadata document, where the provider supports those
        #[arg(long, value_name = "URL")]
        client_metadata_url: Option<String>,
    },
}

/// Commands that list a server exit with 1 when it is not ready afterwards.
pub fn run(arguments: Arguments, options: &Options) -> Result<ExitCode> {
    let Arguments { command, json } = arguments;
    let is_list = matches!(command, Command::List);
    session::with_engine(options, if is_list { Duty::Crawl } else { Duty::Upkeep }, |engine| {
        if is_list {
            session::wait_until_current(engine)?;
        }
        let Some(report) = engine.runtime().block_on(perform(engine, command))? else { return Ok(ExitCode::SUCCESS) };
        if json { output::print_json(&report) } else { print_report(&report) }?;
        let is_well = is_list || report.servers.iter().all(|server| server.state == ServerState::Ready);
        Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
}

/// Returns the servers to show.
async fn perform(engine: &Engine, command: Command) -> Result<Option<ServersReport>> {
    let operator = &Caller::operator();
    let servers = match command {
        Command::List => return engine.servers(operator).await.map(Some),
        Command::Add(arguments) => with_spinner(engine.add_servers(operator, vec![arguments.into_spec()?])).await?,
        Command::Import(arguments) => match import::choose(&arguments, &engine.servers(operator).await?)? {
            specs if specs.is_empty() => return Ok(None),
            specs => with_spinner(engine.add_servers(operator, specs)).await?,
        },
        Command::Remove { id } => {
            engine.remove_server(operator, &id).await?;
            crate::store::let_others_catch_up();
            eprintln!("removed {}", output::printable(&id));
            return Ok(None);
        }
        Command::Refresh { mut ids } => {
            if ids.is_empty() {
                let servers = engine.servers(operator).await?.servers.into_iter();
                ids.extend(servers.filter(|server| server.target.is_some()).map(|server| server.id));
            }
            with_spinner(engine.refresh_servers(operator, &ids)).await?
        }
        Command::Login { id, no_browser, port, client_metadata_url } => {
            let options = LoginOptions { port: port.unwrap_or(0), client_metadata_url };
            let visit = |page: &str| {
                eprintln!("open this page to log in:\n{page}");
                if !no_browser {
                    open_browser(page);
                }
            };
            vec![engine.login(operator, &id, &options, visit).await?]
        }
    };
    Ok(Some(ServersReport { servers, problems: Vec::new() }))
}

async fn with_spinner<T>(work: impl Future<Output = T>) -> T {
    let _bar = output::progress_bar("listing tools", 1);
    work.await
}

/// A failure needs no report, since the page has been printed.
fn open_browser(page: &str) {
    let opener = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    };
    let browser = std::env::var_os("BROWSER").unwrap_or_else(|| opener.into());
    let _ = Program::new(browser).arg(page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}

fn print_report(report: &ServersReport) -> Result<()> {
    if report.servers.is_empty() {
        eprintln!("{NO_SERVERS}");
        return Ok(());
    }
    output::print_table(
        ["SERVER", "STATE", "TOOLS", "PROTOCOL", "UPDATES", "AGE", "NOTE"],
        report.servers.iter().map(row),
    )
}

pub const NO_SERVERS: &str =
    "there are no servers yet; pass --config FILE, or run `toolscout servers import` or `toolscout servers add`";

pub fn held_note(server: &ServerStatus) -> Option<String> {
    (server.held > 0).then(|| format!("{} held for review; see `toolscout tools changes --held`", server.held))
}

fn row(server: &ServerStatus) -> [String; 7] {
    let protocol = server.transport.iter().chain(&server.protocol_version).cloned().collect::<Vec<_>>().join(" ");
    let age = server.age_seconds.map(|seconds| match seconds {
        0..120 => format!("{seconds}s"),
        120..7200 => format!("{}m", seconds / 60),
        _ => format!("{}h", seconds / 3600),
    });
    let left_out =
        (!server.rejected.is_empty()).then(|| format!("{} left out; see `toolscout doctor`", server.rejected.len()));
    let note = server.error.clone().or(held_note(server)).or(left_out).unwrap_or_default();
    [
        server.id.clone(),
        json_name(server.state),
        server.tools.to_string(),
        protocol,
        json_name(server.freshness),
        age.unwrap_or_default(),
        note,
    ]
}
