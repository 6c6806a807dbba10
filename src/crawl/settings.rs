//! The `[crawl]` table.

use std::num::NonZeroU16;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use url::Url;

use crate::error::{Code, Result};

const LONGEST_SECONDS: f64 = 366.0 * 86_400.0;

/// The `[crawl]` table of `toolscout.toml`. There, each duration's key ends in `_seconds`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CrawlSettings {
    /// How long a server may take to connect or to send one page.
    #[serde(rename = "timeout_seconds", deserialize_with = "seconds")]
    pub timeout: Duration,
    /// How long a forwarded call may go without an answer or progress.
    #[serde(rename = "call_timeout_seconds", deserialize_with = "seconds")]
    pub call_timeout: Duration,
    /// The longest time between lists of an HTTP server that announces no changes.
    #[serde(rename = "poll_seconds", deserialize_with = "seconds")]
    pub poll: Duration,
    /// When an unused stdio server that announces no changes is stopped.
    #[serde(rename = "idle_seconds", deserialize_with = "seconds")]
    pub idle: Duration,
    /// How long a server that is down keeps its last good tools.
    #[serde(rename = "keep_stale_seconds", deserialize_with = "seconds")]
    pub keep_stale: Duration,
    /// How long a one-shot command or a registration waits for slow servers.
    #[serde(rename = "wait_seconds", deserialize_with = "seconds")]
    pub wait: Duration,
    /// A one-shot command does not list a server again whose stored list is younger than this.
    #[serde(rename = "reuse_seconds", deserialize_with = "seconds")]
    pub reuse: Duration,
    /// How many servers are started or listed at once.
    pub concurrency: NonZeroU16,
    /// What a URL registered over HTTP may reach: `host`, `host:port` or `*.domain`.
    #[serde(deserialize_with = "host_patterns")]
    pub allowed_hosts: Vec<String>,
    /// Whether the process ends after one answer.
    #[serde(skip)]
    pub one_shot: bool,
}

impl Default for CrawlSettings {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            call_timeout: Duration::from_secs(300),
            poll: Duration::from_secs(60),
            idle: Duration::from_secs(60),
            keep_stale: Duration::from_secs(7 * 86_400),
            wait: Duration::from_secs(10),
            reuse: Duration::from_secs(10),
            concurrency: const { NonZeroU16::new(32).unwrap() },
            allowed_hosts: Vec::new(),
            one_shot: false,
        }
    }
}

impl CrawlSettings {
    /// These settings, for a process that ends after one answer.
    pub fn for_one_answer(&self) -> Self {
        Self { one_shot: true, ..self.clone() }
    }

    /// Refuses a URL outside [`Self::allowed_hosts`].
    pub(crate) fn check_host(&self, url: &Url) -> Result<()> {
        let host = url.host_str().unwrap_or_default();
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        let fits = |pattern: &str, text: &str| match pattern.strip_prefix('*') {
            Some(domain) => text.ends_with(domain),
            None => text == pattern,
        };
        if self.allowed_hosts.iter().any(|pattern| fits(pattern, host) || fits(pattern, &with_port)) {
            return Ok(());
        }
        Err(Code::Forbidden.because(format!(
            "a server registered over HTTP may not reach {with_port}; add that to `allowed_hosts` under [crawl] in \
             toolscout.toml, or use `toolscout servers add`"
        )))
    }
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    match f64::deserialize(deserializer)? {
        seconds if seconds > 0.0 && seconds <= LONGEST_SECONDS => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(D::Error::custom("expected seconds above 0, up to a year")),
    }
}

fn host_patterns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let check = |pattern: String| {
        let host = pattern.strip_prefix("*.").unwrap_or(&pattern);
        if host.contains(['*', '/', '@']) || Url::parse(&format!("http://{host}")).is_err() {
            return Err(D::Error::custom("expected entries such as \"host\", \"host:port\" or \"*.example.com\""));
        }
        Ok(pattern.to_lowercase())
    };
    Vec::deserialize(deserializer)?.into_iter().map(check).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_hosts_are_allowed() {
        let settings: CrawlSettings =
            toml::from_str(r#"allowed_hosts = ["A.test", "b.test:8080", "*.c.test", "[::1]:9"]"#).unwrap();
        let allows = |url: &str| settings.check_host(&url.parse().unwrap()).is_ok();
        for url in ["https://a.test/x", "http://a.test:1", "http://b.test:8080", "http://x.y.c.test", "http://[::1]:9"]
        {
            assert!(allows(url), "{url}");
        }
        for url in ["http://b.test", "http://xc.test", "http://a.test.d.test", "http://a.test@d.test", "http://[::1]"] {
            assert!(!allows(url), "{url}");
        }
    }

    #[test]
    fn senseless_values_are_refused() {
        for line in ["timeout_seconds = 0", "poll_seconds = inf", "concurrency = 0", "allowed_hosts = ['*']"] {
            assert!(toml::from_str::<CrawlSettings>(line).is_err(), "{line}");
        }
    }
}
