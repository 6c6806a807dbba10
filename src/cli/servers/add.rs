//! `toolscout servers add`.

use std::collections::BTreeMap;

use crate::catalog::{OAuthClient, Protocol, Remote, ServerSpec, Stdio, Transport};
use crate::error::{Code, Result};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  toolscout servers add docs https://example.com/mcp
  toolscout servers add git -- uvx mcp-server-git")]
pub struct Arguments {
    /// The id that its tools are listed under
    id: String,
    /// Its MCP endpoint
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    url: Option<String>,
    /// The program to run, with its arguments
    #[arg(last = true)]
    command: Vec<String>,
    /// What the server is for [default: what it says itself]
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// A variable for the program; a bare NAME takes its present value. May be repeated
    #[arg(long, value_name = "NAME=VALUE", conflicts_with = "url")]
    env: Vec<String>,
    /// A header for every request; may be repeated
    #[arg(long, value_name = "NAME: VALUE", conflicts_with = "command")]
    header: Vec<String>,
    /// Speak HTTP+SSE without trying Streamable HTTP first
    #[arg(long, conflicts_with = "command")]
    sse: bool,
    /// An OAuth client that is registered with the provider
    #[arg(long, value_name = "ID", conflicts_with = "command")]
    client_id: Option<String>,
    /// That client's secret
    #[arg(long, value_name = "SECRET", env = "TOOLSCOUT_CLIENT_SECRET", hide_env_values = true)]
    client_secret: Option<String>,
    /// An OAuth scope to ask for; may be repeated
    #[arg(long, conflicts_with = "command")]
    scope: Vec<String>,
    /// Use the client credentials grant, which needs no login
    #[arg(long, requires_all = ["client_id", "client_secret"])]
    client_credentials: bool,
}

impl Arguments {
    pub fn into_spec(self) -> Result<ServerSpec> {
        let transport = match self.url {
            Some(url) if !url.contains("://") => {
                return Err(
                    Code::InvalidInput.because("a URL starts with http:// or https://, and a command goes after `--`")
                );
            }
            Some(url) => {
                let client = OAuthClient {
                    client_secret: self.client_secret.filter(|_| self.client_id.is_some()),
                    client_id: self.client_id,
                    scopes: self.scope,
                    client_credentials: self.client_credentials,
                };
                Transport::Remote(Remote {
                    url,
                    protocol: if self.sse { Protocol::Sse } else { Protocol::Auto },
                    headers: self.header.iter().map(|header| parse_header(header)).collect::<Result<_>>()?,
                    oauth: (client != OAuthClient::default()).then_some(client),
                    guarded: false,
                })
            }
            None => {
                let env: BTreeMap<_, _> =
                    self.env.iter().map(|variable| parse_variable(variable)).collect::<Result<_>>()?;
                let mut words = self.command.into_iter();
                // Whichever process crawls it, relative paths are to mean what they mean here.
                let cwd = Some(std::env::current_dir()?);
                Transport::Stdio(Stdio { command: words.next().unwrap_or_default(), args: words.collect(), env, cwd })
            }
        };
        Ok(ServerSpec { description: self.description.unwrap_or_default(), ..ServerSpec::new(self.id, transport) })
    }
}

// These two are not left to clap, whose messages would quote a secret.

fn parse_header(header: &str) -> Result<(String, String)> {
    let (name, value) =
        header.split_once(':').ok_or_else(|| Code::InvalidInput.because("--header takes 'Name: value'"))?;
    Ok((name.trim().into(), value.trim().into()))
}

fn parse_variable(variable: &str) -> Result<(String, String)> {
    let pair = variable.split_once('=').map(|(name, value)| (name.into(), value.into()));
    pair.or_else(|| Some((variable.into(), std::env::var(variable).ok()?)))
        .ok_or_else(|| Code::InvalidInput.because("--env takes NAME=VALUE, or the name of a variable that is set"))
}
