//! `toolscout keys` and `toolscout audit`. They work on the store and load no catalog.

use std::num::NonZeroU32;
use std::process::ExitCode;
use std::sync::Arc;

use super::output::{self, json_name, time};
use super::session;
use crate::engine::{self};
use crate::error::Result;
use crate::policy::{Action, AuditEntry, AuditQuery, Caller, Guard, KeyInfo, NewKey, PolicySettings, Right};
use crate::settings::{Options, Settings};

#[derive(clap::Args)]
pub struct KeysArguments {
    #[command(subcommand)]
    command: KeysCommand,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum KeysCommand {
    /// Issue a key and print it, once. From then on every request needs a key
    Create {
        /// Names the key in lists and in the audit trail
        name: String,
        /// The profile that decides which tools it sees [default: default]
        #[arg(long)]
        profile: Option<String>,
        /// What it may do; repeat, or separate with commas
        #[arg(long = "right", alias = "rights", value_name = "RIGHT", value_delimiter = ',', default_value = "select")]
        rights: Vec<Right>,
        /// Its own rate limit
        #[arg(long, value_name = "N")]
        requests_per_minute: Option<NonZeroU32>,
    },
    /// List keys, without their secrets
    List,
    /// Revoke a key, from the next request on
    Revoke {
        /// The key's name
        name: String,
    },
}

#[derive(clap::Args)]
pub struct AuditArguments {
    #[command(flatten)]
    query: AuditQuery,
    /// Print JSON, as GET /v1/audit gives it
    #[arg(long)]
    json: bool,
}

pub fn run_keys(KeysArguments { command, json }: KeysArguments, options: &Options) -> Result<ExitCode> {
    let operator = Caller::operator();
    match command {
        KeysCommand::Create { name, profile, rights, requests_per_minute } => {
            let (settings, store) = session::prepare(options)?;
            let request = NewKey { name, profile, rights: Some(rights), requests_per_minute };
            let issued = Guard::start(&store, &settings.policy)?.create_key(&operator, request)?;
            if json {
                output::print_json(&issued)?;
            } else {
                output::print(&issued.key)?;
                eprintln!("This is the key {}. Keep it now: only its hash is stored.", issued.info.name);
            }
        }
        KeysCommand::List if json => output::print_json(&serde_json::json!({"keys": open(options)?.keys.list()?}))?,
        KeysCommand::List => print_keys(open(options)?.keys.list()?)?,
        KeysCommand::Revoke { name } => {
            let revoked = open(options)?.revoke_key(&operator, &name)?;
            if json { output::print_json(&revoked) } else { print_keys(vec![revoked]) }?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn run_audit(AuditArguments { query, json }: AuditArguments, options: &Options) -> Result<ExitCode> {
    let page = open(options)?.audit(&Caller::operator(), &query)?;
    if json {
        output::print_json(&page)?;
    } else {
        output::print_table(["ID", "TIME", "KEY", "USER", "ACTION", "DETAILS"], page.entries.iter().map(audit_row))?;
        if let Some(next) = page.next {
            eprintln!("For older records, add --before {next}.");
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Leaves the service's own files unread, so that a broken one never stands in the way of a revocation.
fn open(options: &Options) -> Result<Arc<Guard>> {
    Guard::start(&engine::open_store(&Settings::load(options)?)?, &PolicySettings::default())
}

fn print_keys(keys: Vec<KeyInfo>) -> Result<()> {
    let row = |key: KeyInfo| {
        [
            key.name,
            key.profile.unwrap_or_else(|| "(all tools)".into()),
            key.rights.iter().map(|right| right.name()).collect::<Vec<_>>().join(","),
            key.requests_per_minute.map(|rate| rate.to_string()).unwrap_or_default(),
            time(key.created_at),
            key.revoked_at.map(time).unwrap_or_default(),
        ]
    };
    output::print_table(["NAME", "PROFILE", "RIGHTS", "PER MINUTE", "CREATED", "REVOKED"], keys.into_iter().map(row))
}

fn audit_row(AuditEntry { id, record }: &AuditEntry) -> [String; 6] {
    let note = |label: &str, text: &Option<String>| text.as_ref().map(|text| format!(", {label} {text}"));
    let details = match &record.action {
        Action::Select { selection_id, revision, tools, request, .. } => {
            let request = note("for", request).unwrap_or_default();
            format!("{selection_id} at revision {revision}: [{}]{request}", tools.join(" "))
        }
        Action::Call { tool, decision, confirmed_by, selection_id, arguments, .. } => {
            let notes = [note("by", confirmed_by), note("after", selection_id), note("with", arguments)];
            format!("{tool}: {}{}", json_name(decision), notes.into_iter().flatten().collect::<String>())
        }
        Action::Approve { tool, fingerprint } => format!("{tool}@{fingerprint}"),
        Action::Classify { tool, fingerprint, effect } => format!("{tool}@{fingerprint}: {}", json_name(effect)),
        Action::CreateKey { name } | Action::RevokeKey { name } => name.clone(),
        Action::Lost { records } => format!("{records} records"),
    };
    let user = record.action.user().unwrap_or_default().into();
    [id.to_string(), time(record.at), record.key.clone(), user, record.action.name().into(), details]
}
