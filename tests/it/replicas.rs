//! Several processes on one PostgreSQL database.
//!
//! Each test runs a server of its own through `.ci/postgres`, so that it can stop it.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::storage::{assert_fixture_is_whole, rankings, restored};
use crate::support::embeddings::Embeddings;
use crate::support::mock::{Mock, STATELESS};
use crate::support::{Finished, Sandbox, Service, demo_catalog, names, repository, tool, wait_for, wait_until};

struct Postgres {
    folder: TempDir,
    url: String,
}

impl Postgres {
    fn start() -> Self {
        let mut server = Self { folder: TempDir::new().unwrap(), url: String::new() };
        server.url = server.control("create").success().trim().into();
        server.control("start").success();
        server
    }

    fn control(&self, action: &str) -> Finished {
        Finished::of(Command::new(repository(".ci/postgres")).arg(action).arg(self.folder.path()))
    }

    fn sandbox(&self) -> Sandbox {
        let mut sandbox = Sandbox::on_sqlite();
        sandbox.database = Some(self.url.clone());
        sandbox
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.control("stop");
    }
}

/// Three replicas that crawl `mock`. The first holds the lease.
fn replicas(sandbox: &Sandbox, mock: &Mock) -> [Service; 3] {
    let config = sandbox.write("mcp.json", json!({"mcpServers": {"live": mock.http()}}).to_string());
    ["first", "second", "third"].map(|name| sandbox.serve(&["--config", &config, "--data-dir", name]).with_tools(1))
}

fn offered(service: &Service) -> Vec<String> {
    let answer = service.select(json!({"query": "anything", "min_score": 0}));
    names(&answer).into_iter().map(String::from).collect()
}

fn announce(mock: &Mock, name: &str) {
    mock.set_tools(vec![tool(name, "Does anything")]);
}

fn wait_for_offer(services: &[&Service], name: &str) {
    wait_until(name, || services.iter().all(|service| offered(service) == [name]));
}

/// Runs `work` while each of `services` answers one request after another, none of them empty.
fn under_load(services: &[&Service], work: impl FnOnce()) {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for service in services {
            scope.spawn(|| {
                for _ in (0..20_000).take_while(|_| !done.load(Ordering::Relaxed)) {
                    assert_eq!(offered(service).len(), 1);
                    std::thread::sleep(std::time::Duration::from_millis(2));
                }
            });
        }
        work();
        done.store(true, Ordering::Relaxed);
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn another_replica_takes_over_from_a_killed_one() {
    let (postgres, mock) = (Postgres::start(), Mock::start(STATELESS, &["before"]));
    let sandbox = postgres.sandbox();
    let [mut first, second, third] = replicas(&sandbox, &mock);
    assert_eq!(mock.received("subscriptions/listen").len(), 1, "more than one replica crawls");
    under_load(&[&second, &third], || {
        first.stop_with("KILL");
        announce(&mock, "after");
        wait_for_offer(&[&second, &third], "live__after");
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_paused_replica_cannot_overwrite_newer_data() {
    let (postgres, mock) = (Postgres::start(), Mock::start(STATELESS, &["before"]));
    let sandbox = postgres.sandbox();
    let [first, second, third] = replicas(&sandbox, &mock);
    under_load(&[&second, &third], || {
        first.signal("STOP");
        announce(&mock, "after");
        wait_for_offer(&[&second, &third], "live__after");
    });
    // The sleeper has an announcement waiting. Whatever it then lists, it has no right to store.
    let revision = second.get("/v1/status").ok()["revision"].clone();
    mock.state().tools = vec![tool("unannounced", "Does anything")];
    first.signal("CONT");
    wait_for_offer(&[&first], "live__after");
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(second.get("/v1/status").ok()["revision"], revision);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn selections_go_on_without_the_database_and_all_catch_up() {
    let (postgres, mock) = (Postgres::start(), Mock::start(STATELESS, &["before"]));
    let sandbox = postgres.sandbox();
    let services = replicas(&sandbox, &mock);
    under_load(&services.each_ref(), || {
        postgres.control("stop").success();
        announce(&mock, "after");
        services[1].put("/v1/servers/new", json!({"tools": []})).error(503, "storage");
        wait_until("the outage to be noticed", || {
            services.iter().all(|service| service.log().contains("lost the database"))
        });
        postgres.control("start").success();
        wait_for_offer(&services.each_ref(), "live__after");
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn replicas_embed_each_tool_once_and_rank_alike() {
    let (postgres, endpoint) = (Postgres::start(), Embeddings::start());
    let sandbox = postgres.sandbox();
    let config = endpoint.config(&sandbox, "shared");
    let services = ["first", "second", "third"].map(|name| sandbox.serve(&["--config", &config, "--data-dir", name]));
    for (line, service) in std::fs::read_to_string(demo_catalog()).unwrap().lines().zip(services.iter().cycle()) {
        let line: Value = serde_json::from_str(line).unwrap();
        service.put(&format!("/v1/servers/{}", line["server"].as_str().unwrap()), json!({"tools": line["tools"]})).ok();
    }
    services.iter().for_each(|service| service.wait_for_tools(100));
    assert_eq!(endpoint.take_texts().len(), 100);
    let [first, second, third] = services.each_ref().map(|service| (service.get("/v1/status").ok(), rankings(service)));
    assert!(first == second && second == third);

    let key = sandbox.run(&["keys", "create", "host", "--json"]).json()["key"].as_str().unwrap().to_owned();
    for service in &services {
        let request = || service.anonymous(reqwest::Method::GET, "/v1/status").bearer_auth(&key).send().ok();
        wait_for("the key to work", || request().filter(|answer| answer.status().is_success()));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_data_folder_moves_over_whole() {
    let (postgres, mut sandbox) = (Postgres::start(), restored(1));
    let copied = sandbox.run(&["migrate", "--json", "--database", &postgres.url]).json();
    assert!(copied.as_object().unwrap().values().all(|rows| rows.as_u64() > Some(0)), "{copied}");
    assert!(sandbox.run(&["migrate", "--database", &postgres.url]).failure().contains("already holds a catalog"));
    std::fs::remove_dir_all(sandbox.data_dir()).unwrap();
    sandbox.database = Some(postgres.url.clone());
    assert_fixture_is_whole(&sandbox);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn required_tls_checks_the_certificate_and_no_error_shows_the_password() {
    let (postgres, sandbox) = (Postgres::start(), Sandbox::on_sqlite());
    let url = postgres.url.replace("postgres@", "postgres:marker-password@");
    let export = |url: String| sandbox.run(&["export", "--database", &url]);
    export(format!("{url}?sslmode=verify-full&sslrootcert={}/root.crt", postgres.folder.path().display())).success();
    for (url, cause) in [
        (format!("{url}?sslmode=require"), "certificate"),
        (format!("{url}?typo=1"), "typo"),
        (url.replace("postgres://", ""), "not of the form"),
    ] {
        let message = export(url).failure();
        assert!(message.contains(cause) && !message.contains("marker-password"), "{message}");
    }
}
