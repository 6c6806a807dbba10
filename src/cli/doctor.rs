//! `toolscout doctor`.

use std::process::ExitCode;

use serde::Serialize;

use super::{output, servers, session};
use crate::advice::{Advice, AdvisedTool};
use crate::engine::Duty;
use crate::error::Result;
use crate::policy::Caller;
use crate::settings::Options;
use crate::sources::{ServerState, ServerStatus};

/// Items of each kind of advice that are printed; `--json` has more.
const PRINTED: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Diagnosis {
    /// What is wrong with the files.
    problems: Vec<String>,
    servers: Vec<Checked>,
    advice: Advice,
}

#[derive(Serialize)]
struct Checked {
    #[serde(flatten)]
    status: ServerStatus,
    findings: Vec<String>,
}

/// Exits with 1 when a file or a server needs attention. Advice alone never fails it.
pub fn run(arguments: Arguments, options: &Options) -> Result<ExitCode> {
    session::with_engine(options, Duty::Crawl, |engine| {
        session::wait_until_current(engine)?;
        let report = engine.runtime().block_on(engine.servers(&Caller::operator()))?;
        let servers = report.servers.into_iter().map(|status| Checked { findings: findings(&status), status });
        let advice = engine.advice(&Caller::operator(), None)?;
        let mut diagnosis = Diagnosis { problems: report.problems, servers: servers.collect(), advice };
        if diagnosis.servers.is_empty() {
            diagnosis.problems.push(servers::NO_SERVERS.into());
        }
        if arguments.json { output::print_json(&diagnosis) } else { print(&diagnosis) }?;
        let is_well = diagnosis.problems.is_empty() && !diagnosis.servers.iter().any(Checked::needs_attention);
        Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
}

impl Checked {
    fn needs_attention(&self) -> bool {
        !self.findings.is_empty() && self.status.state != ServerState::Disabled
    }
}

fn findings(server: &ServerStatus) -> Vec<String> {
    let error = server.error.as_deref().unwrap_or_default();
    let verdict = match server.state {
        ServerState::Ready if server.tools > 0 || !server.rejected.is_empty() => None,
        ServerState::Ready if server.target.is_none() => Some("its list of tools is empty".into()),
        ServerState::Ready => Some("it answers, but lists no tools, or its entry turns them all off".into()),
        ServerState::Connecting => Some(
            "it has not answered yet; it may still be installing, be waiting for input, or not speak MCP. \
             `toolscout servers refresh` waits longer"
                .into(),
        ),
        ServerState::Stale => Some(format!("it is down, and its last good tools are offered: {error}")),
        ServerState::Down => Some(format!("it is down: {error}")),
        ServerState::NeedsLogin => Some(format!("it wants a login: {error}")),
        ServerState::Disabled | ServerState::Invalid => {
            Some(format!("its entry in {} is skipped: {error}", server.source))
        }
    };
    let left_out = server.rejected.iter().map(|entry| format!("{} is left out: {}", entry.tool, entry.reason));
    verdict.into_iter().chain(servers::held_note(server)).chain(left_out).collect()
}

fn print(diagnosis: &Diagnosis) -> Result<()> {
    let mut lines = advice_lines(&diagnosis.advice);
    lines.extend_from_slice(&diagnosis.problems);
    for Checked { status, findings } in diagnosis.servers.iter().filter(|server| !server.findings.is_empty()) {
        let target = status.target.as_ref().map(|target| format!(" ({target})")).unwrap_or_default();
        lines.push(format!("{}{target}", status.id));
        lines.extend(findings.iter().map(|finding| format!("  {finding}")));
        lines.extend(status.stderr.lines().map(|line| format!("  stderr| {line}")));
    }
    let well = diagnosis.servers.iter().filter(|server| server.findings.is_empty());
    let tools: usize = well.clone().map(|server| server.status.tools).sum();
    lines.push(format!("{} of {} servers are well, with {tools} tools", well.count(), diagnosis.servers.len()));
    lines.iter().try_for_each(|line| output::print(output::printable(line)))
}

fn advice_lines(advice: &Advice) -> Vec<String> {
    let names = |tools: &[AdvisedTool], count: usize| {
        let names: Vec<_> = tools.iter().take(PRINTED).map(|tool| tool.name.as_str()).collect();
        let more = if count > PRINTED { format!(" and {} more", count - PRINTED) } else { String::new() };
        format!("  {}{more}", names.join(", "))
    };
    let mut lines = Vec::new();
    if advice.alike_count > 0 {
        lines.push(format!(
            "groups of tools that search cannot tell apart: {}; say in each description what sets it apart, or hide the copies",
            advice.alike_count
        ));
        lines.extend(advice.alike.iter().take(PRINTED).map(|group| names(&group.tools, group.count)));
    }
    if advice.undescribed_count > 0 {
        lines
            .push(format!("tools with no description: {}; say in a sentence what each does", advice.undescribed_count));
        lines.push(names(&advice.undescribed, advice.undescribed_count));
    }
    if !advice.costliest.is_empty() {
        lines.push(format!("the definitions that cost most tokens (the median is {}):", advice.median_tokens));
        lines.extend(advice.costliest.iter().take(PRINTED).map(|tool| format!("  {:>6}  {}", tool.tokens, tool.name)));
        lines.push(String::new());
    }
    lines
}
