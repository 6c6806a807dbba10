//! One server's entry. The hosts' keys don't clash, so every entry may use any of them.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::Context;
use super::hosts::Dialect;
use super::variables::Variables;
use crate::catalog::{OAuthClient, Protocol, Remote, ServerSpec, Stdio, Transport, check_name, web_url};
use crate::error::Result;
use crate::input::fields::{Fields, fold};
use crate::input::{expand_home, invalid, read_text};

const URLS: &[&str] = &["httpUrl", "url", "serverUrl"];
/// Far beyond any real use, and short enough to add to a clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// What a sound entry turns out to be.
pub enum Entry {
    Server(Box<ServerSpec>),
    Disabled,
    Toolscout,
}

pub fn read_entry(id: &str, entry: Value, context: &Context<'_>) -> Result<Entry> {
    let line_of = |keys: &str| context.lines.get(&format!("servers.{id}{keys}"));
    let mut reader = Reader { context, variables: Variables::new(context), unknown_keys: Vec::new() };
    let entry = reader.entry(id, entry);
    // A misspelt key comes first, since it explains a missing one.
    if let Some(key) = reader.unknown_keys.first().filter(|_| context.dialect == Dialect::Toolscout) {
        let error = invalid(format!("`{key}` is not a key of this kind of server; see docs/configuration.md"));
        return Err(line_of(&format!(".{key}")).map_or(error.clone(), |line| error.at(format!("line {line}"))));
    }
    entry.map_err(|error| line_of("").map_or(error.clone(), |line| error.at(format!("line {line}"))))
}

struct Reader<'a> {
    context: &'a Context<'a>,
    variables: Variables<'a>,
    unknown_keys: Vec<String>,
}

impl Reader<'_> {
    fn entry(&mut self, id: &str, entry: Value) -> Result<Entry> {
        check_name("the entry's name", id)?;
        let mut fields = Fields::of(entry, "the entry")?;
        if fields.flag(&["disabled"])? == Some(true) || fields.flag(&["enabled"])? == Some(false) {
            return Ok(Entry::Disabled);
        }
        let description = fields.text(&["description"])?.unwrap_or_default();
        let timeout = timeout(&mut fields, self.context.dialect)?;
        let include_tools = fields.texts(&["include_tools", "enabled_tools"])?;
        let mut exclude_tools = fields.texts(&["exclude_tools"])?.unwrap_or_default();
        exclude_tools.extend(fields.texts(&["disabled_tools"])?.unwrap_or_default());

        let kind = fields.text(&["type", "transport"])?.map(|kind| fold(&kind));
        let transport = match (kind.as_deref(), fields.has(&["command"]), fields.has(URLS)) {
            (None, true, true) => return Err(invalid("it has both `command` and `url`; remove one or set `type`")),
            (Some("stdio" | "local"), ..) | (None, true, _) => Transport::Stdio(self.stdio(&mut fields)?),
            (Some("sse"), ..) => Transport::Remote(self.remote(&mut fields, Protocol::Sse)?),
            (Some("http" | "streamablehttp" | "remote"), ..) | (None, _, true) => {
                Transport::Remote(self.remote(&mut fields, Protocol::Auto)?)
            }
            (Some(_), ..) => return Err(invalid("`type` must be stdio, http or sse")),
            (None, false, false) => {
                self.note_unknown(fields, "");
                return Err(invalid("it has neither `command` nor `url`; add one (a host's extension cannot be run)"));
            }
        };
        self.note_unknown(fields, "");
        if matches!(&transport, Transport::Stdio(stdio) if starts_toolscout(stdio)) {
            return Ok(Entry::Toolscout);
        }
        let substituted = std::mem::take(&mut self.variables.substituted);
        let plain = ServerSpec::new(id, transport);
        Ok(Entry::Server(Box::new(ServerSpec {
            description,
            timeout,
            include_tools,
            exclude_tools,
            substituted,
            ..plain
        })))
    }

    fn note_unknown(&mut self, fields: Fields, prefix: &str) {
        self.unknown_keys.extend(fields.rest().map(|(key, _)| format!("{prefix}{key}")));
    }

    fn expanded(&mut self, fields: &mut Fields, names: &[&str]) -> Result<Option<String>> {
        fields.text(names)?.map(|text| self.variables.expand(text.trim())).transpose()
    }

    fn stdio(&mut self, fields: &mut Fields) -> Result<Stdio> {
        let (command, written_args, env) = match fields.take(&["command"]) {
            // Older versions of Zed nest the program.
            Some((_, Value::Object(nested))) => {
                let mut nested = Fields::from(nested);
                (nested.text(&["path"])?, nested.texts(&["args"])?, self.environment(&mut nested)?)
            }
            Some((_, Value::String(command))) => (Some(command), fields.texts(&["args"])?, self.environment(fields)?),
            _ => (None, None, BTreeMap::new()),
        };
        let command = command.filter(|command| !command.trim().is_empty());
        let command = command.ok_or_else(|| invalid("`command` must name the program to run, as text"))?;
        let (command, written_args) = split_command_line(command.trim(), written_args.unwrap_or_default());

        let mut args: Vec<String> = Vec::new();
        for arg in &written_args {
            let is_script = args.last().is_some_and(|flag| ["-c", "-lc", "-e", "/c"].contains(&flag.as_str()));
            args.push(self.variables.expand_leaving(arg, |name| is_script || env.contains_key(name))?);
        }
        let cwd = fields.text(&["cwd"])?.map(|cwd| self.variables.path(&cwd)).transpose()?;
        let cwd = cwd.or_else(|| self.context.starts_in_folder.then(|| self.context.folder.clone()));
        let mut command = expand_home(&self.variables.expand(command)?);
        // Platforms disagree on whether a relative program starts at the parent's folder or the child's.
        if let Some(cwd) = cwd.as_ref().filter(|_| command.components().count() > 1) {
            command = cwd.join(command);
        }
        Ok(Stdio { command: command.to_string_lossy().into_owned(), args, env, cwd })
    }

    fn environment(&mut self, fields: &mut Fields) -> Result<BTreeMap<String, String>> {
        let mut env = BTreeMap::new();
        if let Some(file) = fields.text(&["env_file"])? {
            // The path and the parser's message both come from values.
            let text = read_text(&self.variables.path(&file)?)
                .map_err(|_| invalid("`envFile` names no readable UTF-8 file; check the path"))?;
            for pair in dotenvy::from_read_iter(text.as_bytes()) {
                let (name, value) =
                    pair.map_err(|_| invalid("`envFile` has a line that is not NAME=value; quote values with spaces"))?;
                env.insert(name, value);
            }
        }
        for name in fields.list(&["env_vars"]).unwrap_or_default() {
            let name = name.as_str().or(name["name"].as_str()).ok_or_else(|| invalid("`env_vars` must list names"))?;
            env.extend(self.variables.get(name).map(|value| (name.to_owned(), value)));
        }
        for (name, value) in fields.pairs(&["env"])? {
            env.insert(name, self.variables.expand(&value)?);
        }
        Ok(env)
    }

    fn remote(&mut self, fields: &mut Fields, protocol: Protocol) -> Result<Remote> {
        let url = self.expanded(fields, URLS)?.ok_or_else(|| invalid("`url` is missing; its `type` needs one"))?;
        if web_url(&url).is_none() {
            return Err(invalid("`url` must be a full address that starts with http:// or https://"));
        }
        Ok(Remote { url, protocol, headers: self.headers(fields)?, oauth: self.oauth(fields)?, ..Remote::default() })
    }

    fn headers(&mut self, fields: &mut Fields) -> Result<BTreeMap<String, String>> {
        let mut headers = BTreeMap::new();
        for (name, value) in fields.pairs(&["headers", "http_headers"])? {
            headers.insert(name, self.variables.expand(&value)?.trim().to_owned());
        }
        for (name, variable) in fields.pairs(&["env_http_headers"])? {
            headers.extend(self.variables.get(&variable).map(|value| (name, value)));
        }
        let mut token = self.expanded(fields, &["bearer_token"])?;
        if let Some(variable) = fields.text(&["bearer_token_env_var"])? {
            // Not named, since people paste the token itself here.
            let unset =
                || invalid("the variable that `bearer_token_env_var` names is not set; set it where toolscout runs");
            token = Some(self.variables.get(&variable).ok_or_else(unset)?);
        }
        if let Some(token) = token {
            headers.retain(|name, _| !name.eq_ignore_ascii_case("authorization"));
            headers.insert("Authorization".into(), format!("Bearer {}", token.trim()));
        }
        for (name, value) in &headers {
            if http::HeaderName::try_from(name).is_err() {
                return Err(invalid("a header's name has a space, colon or the like; write \"Name\": \"value\""));
            }
            if http::HeaderValue::try_from(value).is_err() {
                return Err(invalid(format!("the header `{name}` holds a line break or control character; remove it")));
            }
        }
        Ok(headers)
    }

    fn oauth(&mut self, entry: &mut Fields) -> Result<Option<OAuthClient>> {
        let mut fields = match entry.take(&["oauth", "auth"]) {
            Some((_, Value::Object(fields))) => Fields::from(fields),
            // Some hosts write a mere switch here. Logging in needs none.
            Some(_) if self.context.dialect == Dialect::Toolscout => return Err(invalid("`oauth` must be a table")),
            _ => Fields::default(),
        };
        if fields.flag(&["enabled"])? == Some(false) {
            return Ok(None);
        }
        let scopes = fields.texts(&["scopes", "scope"])?.or(entry.texts(&["scopes"])?).unwrap_or_default();
        let client = OAuthClient {
            client_id: self.expanded(&mut fields, &["client_id"])?,
            client_secret: self.expanded(&mut fields, &["client_secret"])?,
            scopes: scopes.iter().flat_map(|scopes| scopes.split_whitespace()).map(String::from).collect(),
            client_credentials: fields.flag(&["client_credentials"])?.unwrap_or(false),
        };
        self.note_unknown(fields, "oauth.");
        if client.client_credentials && (client.client_id.is_none() || client.client_secret.is_none()) {
            return Err(invalid("`client_credentials` needs both `client_id` and `client_secret`"));
        }
        Ok((client != OAuthClient::default()).then_some(client))
    }
}

/// Cursor takes a whole command line, such as `npx -y server`, as the command.
fn split_command_line(command: &str, args: Vec<String>) -> (&str, Vec<String>) {
    match command.split_once(' ') {
        Some((program, rest)) if !program.contains(['/', '\\', '$']) && !rest.contains(['"', '\'']) => {
            (program, rest.split_whitespace().map(String::from).chain(args).collect())
        }
        _ => (command, args),
    }
}

/// Whether the program is toolscout, or a shell, container or other launcher that runs `toolscout mcp`.
fn starts_toolscout(stdio: &Stdio) -> bool {
    let is_toolscout = |word: &str| {
        let file = word.trim_matches(['"', '\'']).rsplit(['/', '\\']).next().unwrap_or_default();
        file.split(['.', ':', '@']).next().is_some_and(|name| name.eq_ignore_ascii_case("toolscout"))
    };
    let words = || stdio.args.iter().flat_map(|arg| arg.split_whitespace());
    let is_this_program = || std::env::current_exe().is_ok_and(|program| program == Path::new(&stdio.command));
    is_toolscout(&stdio.command)
        || words().skip_while(|word| !is_toolscout(word)).any(|word| word == "mcp")
        || (words().any(|word| word == "mcp") && is_this_program())
}

/// The longest of the entry's timeouts, since one limit covers starting, listing and calling.
fn timeout(fields: &mut Fields, dialect: Dialect) -> Result<Option<Duration>> {
    let mut longest = None;
    for key in ["timeout", "startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec"] {
        let Some(text) = fields.text(&[key])? else { continue };
        let duration = match text.trim().parse::<f64>() {
            Ok(number) => {
                let in_milliseconds = match (key, dialect) {
                    ("startup_timeout_ms", _) | ("timeout", Dialect::Gemini) => true,
                    // Hosts that share this dialect disagree on the unit, but nobody means 60 ms or 8 hours.
                    ("timeout", Dialect::Common) => number >= 1000.0,
                    _ => false,
                };
                Duration::try_from_secs_f64(if in_milliseconds { number / 1000.0 } else { number }).ok()
            }
            Err(_) => text.trim().parse::<jiff::SignedDuration>().ok().and_then(|span| span.try_into().ok()),
        };
        let duration = duration.filter(|duration| *duration <= LONGEST_TIMEOUT);
        let unusable = || invalid(format!("`{key}` must be a number or a time such as \"30s\", of at most a year"));
        longest = longest.max(Some(duration.ok_or_else(unusable)?));
    }
    Ok(longest.filter(|duration| !duration.is_zero()))
}
