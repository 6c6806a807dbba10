//! Keys, rights, origins and rates.

mod audit;
pub mod client;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Answer, Finished, Sandbox, Service, names, tool, wait_until};
use client::{Client, routes};

/// The files of a small catalog under these settings.
fn files(sandbox: &Sandbox, settings: &str) -> [String; 6] {
    let catalog = sandbox.catalog(&[("sky", vec![tool("weather", "Get the weather")])]);
    let config = sandbox.write("toolscout.toml", settings);
    ["--model", "none", "--catalog", &catalog, "--config", &config].map(Into::into)
}

fn serve(sandbox: &Sandbox, settings: &str) -> Service {
    sandbox.start(sandbox.command(&["serve", "--listen", "127.0.0.1:0"]).args(files(sandbox, settings)))
}

fn weather() -> Value {
    json!({"query": "weather"})
}

/// The routes that do not turn `client` away, with every request well formed.
fn reachable(client: &Client) -> Vec<String> {
    let is_reached = |(method, path): &(Method, String)| {
        let body = match path.as_str() {
            "/v1/select" => weather(),
            "/v1/call" | "/v1/keys" => json!({"name": "nothing"}),
            "/v1/feedback" => json!({"query": "weather", "name": "sky__weather"}),
            _ => json!({"tools": []}),
        };
        let request = client.request(method.clone(), &path.replace(['{', '}'], "")).json(&body);
        ![401, 403].contains(&request.send().unwrap().status().as_u16())
    };
    let reached = routes(client.service).into_iter().filter(is_reached);
    let mut reached: Vec<_> = reached.map(|(method, path)| format!("{method} {path}")).collect();
    reached.retain(|route| !route.ends_with('z'));
    reached.sort();
    reached
}

#[test]
fn without_a_key_a_local_caller_can_select_and_no_more() {
    let sandbox = Sandbox::new();
    let service = serve(&sandbox, "[policy]");
    let keyless = Client::keyless(&service);
    assert_eq!(reachable(&keyless), ["GET /v1/status", "POST /v1/select"]);
    assert_eq!(names(&keyless.post("/v1/select", weather()).ok()), ["sky__weather"]);
    assert!(keyless.get("/v1/tools").error(401, "unauthorized").contains("keys create"));
    ["/healthz", "/readyz", "/openapi.json"].iter().for_each(|path| drop(keyless.get(path).ok()));

    keyless.get("/v1/typo").error(404, "not_found");

    let found = keyless.mcp("tools/call", json!({"name": "search_tools", "arguments": weather()})).ok();
    assert!(found.to_string().contains("sky__weather"), "{found}");
    let called = keyless.mcp("tools/call", json!({"name": "call_tool", "arguments": {"name": "sky__weather"}})).body;
    assert!(called.to_string().contains("`call` right"), "{called}");

    for (name, value) in [("x-forwarded-for", "203.0.113.9"), ("forwarded", "for=203.0.113.9"), ("host", "192.0.2.1")] {
        let forwarded = Answer::of(keyless.request(Method::GET, "/v1/status").header(name, value));
        assert!(forwarded.error(401, "unauthorized").contains("proxy"));
    }
    Client { service: &service, key: Some("wrong".into()) }.get("/v1/status").error(401, "unauthorized");
}

#[test]
fn each_right_opens_only_its_own_routes() {
    let sandbox = Sandbox::new();
    let service = serve(&sandbox, "[policy]");
    let reached = |right: &str| reachable(&Client::with_new_key(&service, json!({"name": right, "rights": [right]})));
    assert_eq!(reached("call"), ["GET /v1/me", "POST /v1/call"]);
    assert_eq!(reached("feedback"), ["GET /v1/me", "POST /v1/feedback"]);
    let selecting = ["advice", "changes", "events", "intents", "me", "status", "tools", "tools/{name}"];
    let selecting = selecting.map(|path| format!("GET /v1/{path}")).into_iter().chain(["POST /v1/select".into()]);
    assert_eq!(reached("select"), selecting.collect::<Vec<_>>());
    let admin = Client::with_new_key(&service, json!({"name": "second-admin", "rights": ["admin"]}));
    assert_eq!(reachable(&admin).len(), routes(&service).len() - 2);
}

#[test]
fn a_key_from_the_command_line_ends_keyless_access_and_its_revocation_holds_at_once() {
    let sandbox = Sandbox::new();
    let service = serve(&sandbox, "[policy.profiles.nothing]\nallow = []");
    let key = sandbox.run(&["keys", "create", "bot", "--profile", "nothing", "--right", "select,call"]).success();
    let (keyless, bot) = (Client::keyless(&service), Client { service: &service, key: Some(key.trim().into()) });
    keyless.post("/v1/select", weather()).error(401, "unauthorized");
    keyless.mcp("tools/list", json!({})).error(401, "unauthorized");
    assert_eq!(
        bot.get("/v1/me").ok(),
        json!({"key": "bot", "profile": "nothing", "rights": ["select", "call"], "profiles": []})
    );
    assert_eq!(bot.get("/v1/status").ok()["tools"], 0);
    let events = bot.events(None);

    // A broken config must not stand in the way.
    sandbox.write("toolscout.toml", "[policy");
    sandbox.run(&["keys", "revoke", "bot"]).success();
    bot.get("/v1/status").error(401, "unauthorized");
    keyless.get("/v1/status").error(401, "unauthorized");
    assert!(events.count() <= 1, "the stream ends with its key");
    let listed = sandbox.run(&["keys", "list", "--json"]).json();
    assert!(listed["keys"][0]["revoked_at"].is_string(), "{listed}");
    assert_eq!(listed, service.get("/v1/keys").ok());

    let stored = std::fs::read_dir(sandbox.data_dir()).into_iter().flatten();
    let stored = stored.filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    for text in stored.map(|bytes| String::from_utf8_lossy(&bytes).into()).chain([listed.to_string(), service.log()]) {
        assert!(!text.contains(key.trim()));
    }
}

#[test]
fn a_bad_key_request_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    let service = serve(&sandbox, "[policy]");
    Client::with_new_key(&service, json!({"name": "taken"}));
    let cases = [
        (json!({"name": "taken"}), 409, "conflict", "taken"),
        (json!({"name": "admin"}), 409, "conflict", "admin"),
        (json!({"name": "(keyless)"}), 400, "invalid_request", "`name`"),
        (json!({"name": "a", "profile": "typo"}), 400, "unknown_profile", "typo"),
        (json!({"name": "a", "rights": []}), 400, "invalid_request", "`rights`"),
        (json!({"name": "a", "rights": ["admin"], "profile": "default"}), 400, "invalid_request", "no profile"),
        (json!({"name": "a", "requests_per_minute": 0}), 400, "invalid_request", "requests_per_minute"),
    ];
    for (request, status, code, cause) in cases {
        let message = service.post("/v1/keys", request).error(status, code);
        assert!(message.contains(cause), "{message}");
    }
    service.delete("/v1/keys/missing").error(404, "not_found");
}

#[test]
fn the_first_start_writes_an_admin_key_that_only_its_owner_can_read() {
    let sandbox = Sandbox::new();
    let start = || {
        let mut command = sandbox.command(&["serve", "--listen", "127.0.0.1:0", "--model", "none"]);
        let service = sandbox.start(command.env_remove("TOOLSCOUT_ADMIN_KEY"));
        Client::keyless(&service).get("/v1/status").ok();
        service
    };
    let (first, path) = (start(), sandbox.data_dir().join("admin.key"));
    let key = std::fs::read_to_string(&path).unwrap().trim().to_owned();
    assert!(first.log().contains(path.to_str().unwrap()) && !first.log().contains(&key));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&path.metadata().unwrap().permissions()) & 0o777, 0o600);
    first.get("/v1/keys").error(401, "unauthorized");
    Client { service: &start(), key: Some(key) }.get("/v1/keys").ok();
}

#[test]
fn a_service_beyond_loopback_needs_a_key_even_from_loopback() {
    let sandbox = Sandbox::new();
    let mut service = sandbox.start(&mut sandbox.command(&["serve", "--listen", "0.0.0.0:0", "--model", "none"]));
    service.url = service.url.replace("0.0.0.0", "127.0.0.1");
    assert!(Client::keyless(&service).get("/v1/status").error(401, "unauthorized").contains("beyond loopback"));
    service.get("/v1/status").ok();
}

#[test]
fn other_pages_and_names_are_refused_everywhere_unless_allowed() {
    let sandbox = Sandbox::new();
    let service =
        serve(&sandbox, "[policy]\nallowed_hosts = ['*.corp.example']\nallowed_origins = ['https://app.example']");
    let ask = |path, name, value: &str| Answer::of(service.request(Method::GET, path).header(name, value));
    for path in ["/", "/healthz", "/openapi.json", "/v1/status", "/mcp", "/missing"] {
        for host in ["evil.example", "localhost.evil.example", "corp.example.evil.example"] {
            assert!(ask(path, "host", host).error(403, "forbidden").contains("allowed_hosts"));
        }
        for origin in ["https://evil.example", "null", "http://127.0.0.1:1", "https://app.example.evil.example"] {
            assert!(ask(path, "origin", origin).error(403, "forbidden").contains("allowed_origins"));
        }
    }
    ask("/v1/status", "sec-fetch-site", "cross-site").error(403, "forbidden");
    ask("/v1/status", "origin", &service.url).ok();
    for host in ["localhost:7700", "[::1]:7700", "Tools.corp.example:443"] {
        ask("/v1/status", "host", host).ok();
    }

    let preflight = service.anonymous(Method::OPTIONS, "/v1/select").header("origin", "https://app.example");
    for answer in [Answer::of(preflight), ask("/v1/status", "origin", "https://app.example")] {
        assert_eq!(answer.headers["access-control-allow-origin"], "https://app.example");
        answer.ok();
    }
}

#[test]
fn each_key_has_its_own_rate() {
    let sandbox = Sandbox::new();
    let service = serve(&sandbox, "[policy]\nrequests_per_minute = 1");
    let passed = |client: &Client| (0..6).filter(|_| client.get("/v1/status").status == 200).count();
    assert_eq!(passed(&Client::keyless(&service)), 1);
    let plain = Client::with_new_key(&service, json!({"name": "plain"}));
    assert_eq!(passed(&plain), 1);
    assert_eq!(passed(&Client::with_new_key(&service, json!({"name": "busy", "requests_per_minute": 3}))), 3);
    assert_eq!(passed(&Client::admin(&service)), 6);

    let refused = plain.get("/v1/status");
    assert!(refused.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap() > 1);
    refused.error(429, "rate_limited");
    sandbox.write("toolscout.toml", "[policy]");
    wait_until("the limit to be lifted", || passed(&plain) == 6);
}

#[test]
fn a_mistake_in_the_policy_stops_the_start() {
    let sandbox = Sandbox::new();
    let cases = [
        ("[policy.profiles.a]\ndeny = [{ effect = 'delete' }]", "destructive"),
        ("[policy.profiles.a]\ndeny = [{ tools = 'x' }]", "tools"),
        ("[policy.profiles.a]\ndenied = []", "denied"),
        ("[policy.audit]\nretention_days = 0", "above zero"),
    ];
    for (settings, cause) in cases {
        let message = Finished::of(sandbox.command(&["tools", "list"]).args(files(&sandbox, settings))).failure();
        assert!(message.contains(cause) && message.contains("toolscout.toml"), "{message}");
    }
}
