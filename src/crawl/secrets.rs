//! Keeps the values of a config entry out of whatever its server echoes.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::LazyLock;

use parking_lot::Mutex;
use regex::Regex;
use url::Url;

use crate::catalog::{ServerSpec, Transport};

const MASK: &str = "***";
/// Masking anything shorter would garble ordinary words and numbers.
const SHORTEST_VALUE: usize = 8;
const SHORTEST_CREDENTIAL: usize = 4;
const REMEMBERED_TOKENS: usize = 8;

/// A value that its label calls a credential, or the password in a URL.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let label = r"(?:token|key|secret|pass(?:word|wd)?|[_-]pat|auth(?:orization)?|cookie|credentials?)";
    let pattern = format!(r#"(?i-u:{label}["']?[=: ] ?["']?(?:bearer |basic )?)([^\s"'&]+)|://[^/\s:@]*:([^/\s@]+)@"#);
    Regex::new(&pattern).expect("the pattern is valid")
});

pub struct Secrets {
    /// Anything that may be private, longest first. Masked in errors and stderr.
    values: Vec<String>,
    /// Those that their labels call credentials.
    labelled: Vec<String>,
    /// Masked in tool definitions too, where a wrong guess would do harm.
    credentials: Vec<String>,
    tokens: Mutex<VecDeque<String>>,
}

impl Secrets {
    pub fn of(spec: &ServerSpec) -> Self {
        let mut values = spec.substituted.clone();
        let mut labelled = Vec::new();
        let pairs = match &spec.transport {
            Transport::Stdio(stdio) => {
                let is_flag = |argument: &&String| argument.starts_with('-') && !argument.contains('=');
                values.extend(stdio.args.iter().filter(|argument| !is_flag(argument)).cloned());
                values.extend(stdio.args.iter().filter_map(|argument| Some(argument.split_once('=')?.1.to_owned())));
                labelled.push(format!("{} {}", stdio.command, stdio.args.join(" ")));
                &stdio.env
            }
            Transport::Remote(remote) => {
                values.extend(Url::parse(&remote.url).iter().flat_map(private_parts));
                values
                    .extend(remote.headers.values().flat_map(|value| value.split([' ', '=', ';']).map(str::to_owned)));
                labelled.push(remote.url.clone());
                let client_secret = remote.oauth.iter().flat_map(|client| &client.client_secret);
                labelled.extend(client_secret.map(|secret| format!("secret={secret}")));
                &remote.headers
            }
        };
        values.extend(pairs.values().flat_map(|value| value.lines()).map(str::to_owned));
        labelled.extend(pairs.iter().map(|(name, value)| format!("{name}={value}")));

        // Paths stay readable: "cannot find module ***" helps nobody.
        let is_path = |value: &str| value.starts_with(['/', '.']) && value[1..].contains(['/', '.']);
        let found = labelled.iter().flat_map(|text| CREDENTIAL.captures_iter(text));
        let mut credentials: Vec<String> = found.map(|found| found.extract::<1>().1[0].to_owned()).collect();
        credentials.retain(|value| value.len() >= SHORTEST_CREDENTIAL && !is_path(value) && !value.starts_with("--"));
        values.retain(|value| value.len() >= SHORTEST_VALUE && !is_path(value));
        values.extend(credentials.iter().cloned());
        let labelled = spellings(credentials.clone());
        // A password such as `postgres` is also a word that tools use.
        let is_word = |value: &str| value.len() < 16 && value.bytes().all(|byte| byte.is_ascii_alphabetic());
        credentials.retain(|value| value.len() >= SHORTEST_VALUE && !is_word(value));
        Self { values: spellings(values), labelled, credentials: spellings(credentials), tokens: Mutex::default() }
    }

    /// Adds an OAuth token.
    pub fn learn(&self, token: &str) {
        let mut tokens = self.tokens.lock();
        if token.len() >= SHORTEST_VALUE && !tokens.iter().any(|known| known == token) {
            tokens.push_front(token.into());
            tokens.truncate(REMEMBERED_TOKENS);
        }
    }

    /// For errors and stderr.
    pub fn mask_message(&self, text: &str) -> String {
        self.mask(text, &self.values).into_owned()
    }

    /// For what a model will read.
    pub fn mask_definition<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask(text, &self.credentials)
    }

    /// For an argument that a person must be able to judge: it stays unless it looks like a credential.
    pub fn mask_argument(&self, argument: &str, spec: &ServerSpec) -> String {
        let value = argument.rsplit('=').next().unwrap_or(argument);
        let looks_generated = value.len() >= SHORTEST_VALUE
            && !value.starts_with('-')
            && !value.contains(['/', '.', '@', ' '])
            && value.contains(|character: char| character.is_ascii_digit() || character.is_ascii_uppercase());
        let is_filled_in = spec.substituted.iter().any(|value| argument.contains(value.as_str()));
        if looks_generated || is_filled_in {
            self.mask_message(argument)
        } else {
            self.mask(argument, &self.labelled).into_owned()
        }
    }

    fn mask<'a>(&self, text: &'a str, secrets: &[String]) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for secret in self.tokens.lock().iter().chain(secrets) {
            if text.contains(secret.as_str()) {
                text = text.replace(secret.as_str(), MASK).into();
            }
        }
        text
    }
}

fn private_parts(url: &Url) -> Vec<String> {
    let segments = url.path_segments().into_iter().flatten();
    let query = url.query_pairs().flat_map(|(name, value)| [name.into_owned(), value.into_owned()]);
    segments
        .chain([url.username()])
        .chain(url.password())
        .chain(url.fragment())
        .map(str::to_owned)
        .chain(query)
        .collect()
}

/// Each value as it is, in JSON and in a URL. The longest come first, since one may hold another.
fn spellings(values: Vec<String>) -> Vec<String> {
    let spell = |value: String| {
        let quoted = serde_json::Value::from(value.as_str()).to_string();
        [
            quoted[1..quoted.len() - 1].to_owned(),
            url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
            value,
        ]
    };
    let mut spellings: Vec<String> = values.into_iter().flat_map(spell).collect();
    spellings.sort_by(|left, right| right.len().cmp(&left.len()).then_with(|| left.cmp(right)));
    spellings.dedup();
    spellings
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::catalog::{Remote, Stdio};

    fn stdio(args: &[&str], env: &[(&str, &str)]) -> Secrets {
        let args = args.iter().map(|argument| argument.to_string()).collect();
        let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Secrets::of(&ServerSpec::new("s", Transport::Stdio(Stdio { args, env, ..Stdio::default() })))
    }

    fn remote(url: String, header: String) -> Secrets {
        let headers = [("Authorization".to_owned(), header)].into();
        Secrets::of(&ServerSpec::new("s", Transport::Remote(Remote { url, headers, ..Remote::default() })))
    }

    #[test]
    fn ordinary_values_stay_in_definitions_and_paths_in_messages() {
        let secrets = stdio(&["/srv/app/main.js", "pull_requests"], &[("PGPASSWORD", "postgres")]);
        let definition = "lists pull_requests from postgres";
        assert_eq!(secrets.mask_definition(definition), definition);
        assert_eq!(secrets.mask_message("/srv/app/main.js: postgres"), "/srv/app/main.js: ***");
    }

    proptest! {
        #![proptest_config(crate::seeded(32))]

        #[test]
        fn a_credential_is_masked_wherever_it_was_configured(secret in "[0-9][A-Za-z0-9_-]{11,30}") {
            let places = [
                stdio(&["--api-key", &secret], &[]),
                stdio(&["-c", &format!("run --token={secret} now")], &[]),
                stdio(&[&format!("postgres://me:{secret}@db/x")], &[]),
                stdio(&[], &[("GITHUB_TOKEN", &secret)]),
                remote(format!("https://a.test/mcp?x=1&apiKey={secret}"), String::new()),
                remote("https://a.test".into(), format!("Bearer {secret}")),
            ];
            for secrets in places {
                let echo = format!("got {secret}!");
                prop_assert_eq!(secrets.mask_message(&echo), "got ***!");
                prop_assert_eq!(secrets.mask_definition(&echo), "got ***!");
            }
        }
    }
}
