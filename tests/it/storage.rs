//! What is stored survives restarts, crashes, a full disk and new releases.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Sandbox, Service, names, repository, tool};

const WORDS: [&str; 16] = [
    "file", "table", "issue", "photo", "invoice", "branch", "list", "create", "search", "send", "read", "sort",
    "weather", "ticket", "user", "note",
];

type Model = BTreeMap<String, Vec<Value>>;

fn phrase(random: &mut StdRng, words: usize) -> String {
    (0..words).map(|_| *WORDS.choose(random).unwrap()).collect::<Vec<_>>().join(" ")
}

fn exported(sandbox: &Sandbox) -> Model {
    let export = sandbox.run(&["export"]).success();
    let lines = export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.map(|line| (line["server"].as_str().unwrap().into(), line["tools"].as_array().unwrap().clone())).collect()
}

/// The names, scores and definitions in answers to fixed requests, in every mode.
pub fn rankings(service: &Service) -> Vec<Value> {
    let mut random = StdRng::seed_from_u64(5);
    let modes = ["hybrid", "lexical", "semantic"].repeat(4);
    modes
        .iter()
        .map(|mode| {
            service.select(json!({"query": phrase(&mut random, 3), "mode": mode, "k": 20, "min_score": 0}))["tools"]
                .take()
        })
        .collect()
}

#[test]
fn random_edits_agree_with_a_model_and_rank_like_a_fresh_index() {
    let (sandbox, mut random, mut model) = (Sandbox::new(), StdRng::seed_from_u64(1), Model::new());
    let mut service = sandbox.serve(&[]);
    for step in 1..=120 {
        let server = format!("s{}", random.random_range(0..6));
        let path = format!("/v1/servers/{server}");
        match random.random_range(0..20) {
            0 => {
                service.stop_with(["TERM", "KILL"].choose(&mut random).unwrap());
                service = sandbox.serve(&[]);
            }
            1 => assert_eq!(service.delete(&path).status < 300, model.remove(&server).is_some()),
            2 => assert_eq!(service.put(&path, json!({"tools": "not a list"})).status, 400),
            action => {
                let tools = model.entry(server).or_default();
                let place = random.random_range(0..tools.len().max(1));
                match action {
                    3..6 if !tools.is_empty() => drop(tools.remove(place)),
                    6..10 if !tools.is_empty() => tools[place]["description"] = phrase(&mut random, 6).into(),
                    _ => tools.insert(
                        place,
                        tool(&format!("{}_{step}", phrase(&mut random, 1)), &phrase(&mut random, 1 + step % 9)),
                    ),
                }
                service.put(&path, json!({"tools": tools})).ok();
            }
        }
        let count = model.values().map(Vec::len).sum();
        assert_eq!(service.get("/v1/status").ok()["tools"], count, "after step {step}");
        if step % 40 == 0 {
            assert_eq!(exported(&sandbox), model);
            let fresh = Sandbox::on_sqlite();
            let catalog = fresh
                .catalog(&model.iter().map(|(server, tools)| (server.as_str(), tools.clone())).collect::<Vec<_>>());
            service.wait_for_tools(count);
            assert_eq!(rankings(&service), rankings(&fresh.serve(&["--catalog", &catalog]).with_tools(count)));
        }
    }
}

/// Large enough for several segments and windows, and for every word to be a common term.
#[test]
fn a_large_index_that_was_searched_and_then_edited_ranks_like_a_fresh_one() {
    let mut random = StdRng::seed_from_u64(3);
    let mut tools = |count: usize| -> Vec<Value> {
        (0..count).map(|number| tool(&format!("t{number}"), &phrase(&mut random, 2 + number % 7))).collect()
    };
    let mut servers = vec![("a", tools(5000)), ("m", tools(300)), ("z", tools(4000))];
    servers[2].1.push(tool("u_last", "Sort a photo of a quokka"));
    let sandbox = Sandbox::new();
    let service = sandbox.serve(&["--model", "none"]);
    let put = |(server, tools): &(&str, Vec<Value>)| {
        service.put(&format!("/v1/servers/{server}"), json!({"tools": tools})).ok();
    };
    servers.iter().for_each(put);
    let before = rankings(&service);

    servers[1].1 = tools(900);
    put(&servers[1]);
    let fresh = Sandbox::on_sqlite();
    let after = rankings(&fresh.serve(&["--model", "none", "--catalog", &fresh.catalog(&servers)]));
    assert_eq!(rankings(&service), after);
    assert_ne!(before, after);
    assert_eq!(names(&service.select(json!({"query": "sort the quoka photo"})))[0], "z__u_last");
}

fn survives_kills(runs: usize) {
    const TOOLS: usize = 40;
    let (sandbox, mut random) = (Sandbox::new(), StdRng::seed_from_u64(2));
    let mut acknowledged = 0;
    for _ in 0..=runs {
        let mut service = sandbox.serve(&["--model", "none"]);
        let answer = service.select(json!({"query": "version", "k": 128, "min_score": 0}));
        let mut versions: Vec<u64> =
            names(&answer).iter().map(|name| name.rsplit('_').next().unwrap().parse().unwrap()).collect();
        assert_eq!(versions.len(), if acknowledged == 0 { 0 } else { TOOLS }, "half a server");
        versions.dedup();
        assert!(
            versions.iter().all(|&version| (acknowledged..=acknowledged + 1).contains(&version)) && versions.len() <= 1,
            "{versions:?} after {acknowledged}"
        );

        let (request, (first_write, written)) = (service.request(Method::PUT, "/v1/servers/busy"), mpsc::channel());
        let writer = std::thread::spawn(move || {
            let put = |version: &u64| {
                let tools: Vec<_> =
                    (0..TOOLS).map(|index| tool(&format!("t{index}_{version}"), &"version ".repeat(20))).collect();
                request
                    .try_clone()
                    .unwrap()
                    .json(&json!({"tools": tools}))
                    .send()
                    .is_ok_and(|answer| answer.status().is_success())
            };
            (acknowledged + 2..acknowledged + 10_000)
                .take_while(put)
                .inspect(|_| first_write.send(()).unwrap())
                .last()
                .unwrap()
        });
        written.recv().unwrap();
        std::thread::sleep(Duration::from_micros(random.random_range(0..40_000)));
        service.stop_with("KILL");
        acknowledged = writer.join().unwrap();
    }
}

#[test]
fn kills_during_writes_lose_nothing() {
    survives_kills(10);
}

#[test]
#[ignore = "takes a minute or two"]
fn two_hundred_kills_during_writes_lose_nothing() {
    survives_kills(200);
}

#[test]
fn a_full_disk_gives_an_error_while_queries_go_on() {
    let sandbox = Sandbox::on_sqlite();
    // A limit on the size of files fails writes as a full disk does, and needs no privileges.
    let limited = "trap '' XFSZ; ulimit -f 4000; exec \"$0\" serve --listen 127.0.0.1:0 --model none";
    let service = sandbox.start(sandbox.program("sh").args(["-c", limited, env!("CARGO_BIN_EXE_toolscout")]));
    service.put("/v1/servers/home", json!({"tools": [tool("sweep", "Clean the floor")]})).ok();

    let large: Vec<_> = (0..50).map(|index| tool(&format!("t{index}"), &"x".repeat(100_000))).collect();
    assert!(service.put("/v1/servers/home", json!({"tools": large})).error(503, "storage").contains("free space"));
    assert_eq!(names(&service.select(json!({"query": "clean the floor"}))), ["home__sweep"]);
    drop(service);
    assert_eq!(exported(&sandbox)["home"], [tool("sweep", "Clean the floor")]);
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_the_data_folder_s_files() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::on_sqlite();
    std::fs::create_dir(sandbox.data_dir()).unwrap();
    let _service = sandbox.start(
        sandbox.command(&["serve", "--listen", "127.0.0.1:0", "--model", "none"]).env_remove("TOOLSCOUT_ADMIN_KEY"),
    );
    let files: Vec<_> = std::fs::read_dir(sandbox.data_dir()).unwrap().map(Result::unwrap).collect();
    assert!(files.len() >= 4);
    for file in files {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{:?}", file.path());
    }
}

/// A data folder made from a dump of a database of that schema version.
pub fn restored(version: u32) -> Sandbox {
    let sandbox = Sandbox::on_sqlite();
    std::fs::create_dir(sandbox.data_dir()).unwrap();
    let dump = std::fs::read_to_string(repository(&format!("tests/fixtures/schema-{version}.sql"))).unwrap();
    rusqlite::Connection::open(sandbox.data_dir().join("toolscout.db")).unwrap().execute_batch(&dump).unwrap();
    sandbox
}

#[test]
fn a_newer_schema_is_refused_and_left_alone() {
    let sandbox = Sandbox::on_sqlite();
    sandbox.run(&["export"]).success();
    let database = rusqlite::Connection::open(sandbox.data_dir().join("toolscout.db")).unwrap();
    database.execute("UPDATE counters SET value = 99 WHERE name = 'schema'", []).unwrap();
    let message = sandbox.run(&["search", "anything"]).failure();
    assert!(message.contains("schema version 99") && message.contains("upgrade toolscout"), "{message}");
    assert_eq!(database.query_row("SELECT value FROM counters WHERE name = 'schema'", [], |row| row.get(0)), Ok(99));
}

/// Checks everything that the dumps in `tests/fixtures` hold.
pub fn assert_fixture_is_whole(sandbox: &Sandbox) {
    const HOST_KEY: &str = "tsk_a4632883ac427c56917fd9ba50bd2f537b8b12bc44082e7e";
    const REVOKED_KEY: &str = "tsk_b85f92c01c2437e59a178ba704cfb9d2d3fff4975013c8b3";

    let service = sandbox.serve(&[]).with_tools(5);
    let column = |path: &str, list: &str, field: &str| -> Value {
        service.get(path).ok()[list].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
    };
    let offered = json!(["home__released", "home__sweep", "live__echo", "live__first", "live__rename"]);
    assert_eq!(column("/v1/tools", "tools", "name"), offered);
    assert_eq!(column("/v1/held", "tools", "name"), json!(["home__held"]));
    let sweep = service.get("/v1/tools/home__sweep").ok();
    assert_eq!((&sweep["effect"], &sweep["definition"]["x-extra"]), (&json!("read"), &json!([1])));
    assert_eq!(column("/v1/servers", "servers", "target"), json!([null, "python3"]));
    let home = service.get("/v1/servers/home").ok();
    assert_eq!((&home["description"], &home["rejected"][0]["tool"]), (&json!("Housework"), &json!("entry 4")));
    assert_eq!(column("/v1/changes", "changes", "id"), json!([9, 8, 7, 6, 5, 4, 3, 2, 1]));
    assert_eq!(column("/v1/feedback", "feedback", "query"), json!(["crumbs everywhere"]));
    let actions = json!(["select", "revoke_key", "create_key", "create_key", "classify", "approve"]);
    assert_eq!(column("/v1/audit", "entries", "action"), actions);
    let status_with = |key| service.anonymous(Method::GET, "/v1/status").bearer_auth(key).send().unwrap().status();
    assert_eq!([HOST_KEY, REVOKED_KEY].map(status_with), [200, 401]);
    assert_eq!(names(&service.select(json!({"query": "clean the floor"})))[0], "home__sweep");
}

#[test]
fn a_database_of_schema_1_opens_whole() {
    assert_fixture_is_whole(&restored(1));
}
