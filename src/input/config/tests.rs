//! Each dialect reads as its host reads it, a bad entry costs only itself, and no message holds a value.

use std::time::Duration;

use proptest::prelude::*;
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::catalog::{Protocol, Remote, Stdio, Transport};

/// Reads the first of `files`, with `TOKEN` and `TOOLSCOUT_INPUT_API_KEY` set.
fn read_in(folder: &TempDir, files: &[(&str, &str)]) -> Result<Declared> {
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let environment = |name: &str| ["TOKEN", "TOOLSCOUT_INPUT_API_KEY"].contains(&name).then(|| "t0k".to_owned());
    read_config_with(&folder.path().join(files[0].0), &environment)
}

fn read(name: &str, text: &str) -> Result<Declared> {
    read_in(&TempDir::new().unwrap(), &[(name, text)])
}

fn ids(declared: &Declared) -> Vec<&str> {
    declared.servers.iter().map(|server| server.id.as_str()).collect()
}

fn stdio(server: &ServerSpec) -> &Stdio {
    let Transport::Stdio(stdio) = &server.transport else { panic!("{} is remote", server.id) };
    stdio
}

fn remote(server: &ServerSpec) -> &Remote {
    let Transport::Remote(remote) = &server.transport else { panic!("{} is a program", server.id) };
    remote
}

#[test]
fn every_root_loads_with_comments_and_trailing_commas() {
    for root in ["mcpServers", "servers", "context_servers", "mcp.servers", "MCPServers"] {
        let text = format!("\u{feff}// mine\r\n{{\"{root}\": {{\"a\": {{\"command\": \"x\", /* why */ }},}},}}");
        assert_eq!(ids(&read("mcp.json", &text).unwrap()), ["a"], "{root}");
    }
    let both = r#"{"mcpServers": {"a": {"command": "x"}}, "mcp": {"servers": {"b": {"command": "x"}}}}"#;
    assert_eq!(ids(&read("mcp.json", both).unwrap()), ["a", "b"]);
    assert_eq!(ids(&read(".mcp.json", r#"{"a": {"command": "x"}}"#).unwrap()), ["a"]);
}

#[test]
fn claude_code() {
    let config = r#"{"mcpServers": {
        "a": {"command": "npx", "args": ["${TOKEN}", "${NONE:-d}", "H:${OWN}", "pa$TOKEN"], "env": {"OWN": "1"}},
        "b": {"type": "sse", "url": "http://127.0.0.1/${TOKEN}"}, "off": {"command": "x"}}}"#;
    let folder = TempDir::new().unwrap();
    let settings = (".claude/settings.local.json", r#"{"disabledMcpjsonServers": ["off"]}"#);
    let declared = read_in(&folder, &[(".mcp.json", config), settings]).unwrap();
    assert_eq!(ids(&declared), ["a", "b"]);
    assert_eq!(stdio(&declared.servers[0]).args, ["t0k", "d", "H:${OWN}", "pa$TOKEN"]);
    assert_eq!(stdio(&declared.servers[0]).cwd.as_deref(), Some(folder.path()));
    assert_eq!(remote(&declared.servers[1]).protocol, Protocol::Sse);
    assert_eq!(declared.servers[1].substituted, ["t0k"]);

    let own = r#"{"projects": {"/p": {"mcpServers": {"a": {"command": "x"}, "b": {"command": "x"}},
        "disabledMcpServers": ["b"]}}}"#;
    let declared = read(".claude.json", own).unwrap();
    assert_eq!(ids(&declared), ["a"]);
    assert_eq!(stdio(&declared.servers[0]).cwd.as_deref(), Some(Path::new("/p")));
}

#[test]
fn vs_code() {
    let config = r#"{"inputs": [{"id": "region", "default": "eu"}], "servers": {
        "a": {"type": "stdio", "command": "${workspaceFolder}${/}run", "envFile": "${workspaceFolder}/.env",
              "env": {"KEY": "${input:api-key}", "REGION": "${input:region}", "PORT": 80, "GONE": null}},
        "asks": {"command": "x", "args": ["${input:other}"]}}}"#;
    let folder = TempDir::new().unwrap();
    let declared = read_in(&folder, &[(".vscode/mcp.json", config), (".env", "FILE=1\nPORT=2")]).unwrap();
    let program = stdio(&declared.servers[0]);
    assert_eq!(Path::new(&program.command), folder.path().join("run"));
    assert_eq!(json!(program.env), json!({"FILE": "1", "KEY": "t0k", "PORT": "80", "REGION": "eu"}));
    assert!(declared.skipped[0].reason.contains("TOOLSCOUT_INPUT_OTHER"));
}

#[test]
fn cursor_and_windsurf() {
    let config = r#"{"mcpServers": {"line": {"command": "npx -y server", "timeout": 60},
        "web": {"serverUrl": "http://127.0.0.1/", "headers": {"K": "${env:TOKEN}"}, "disabledTools": ["rm"],
                "auth": {"CLIENT_ID": "me"}},
        "off": {"command": "x", "disabled": true}}}"#;
    let declared = read("mcp_config.json", config).unwrap();
    let [line, web] = &declared.servers[..] else { panic!("{:?}", declared.skipped) };
    assert_eq!((stdio(line).command.as_str(), stdio(line).args.len()), ("npx", 2));
    assert_eq!(line.timeout, Some(Duration::from_secs(60)));
    assert_eq!((remote(web).headers["K"].as_str(), &web.exclude_tools[..]), ("t0k", &["rm".to_owned()][..]));
    assert_eq!(remote(web).oauth.as_ref().unwrap().client_id.as_deref(), Some("me"));
    assert!(!declared.skipped[0].is_fault);
}

#[test]
fn gemini_cli() {
    let config = r#"{"mcp": {"excluded": ["b"]}, "mcpServers": {"b": {"command": "x"}, "C": {"command": "x"},
        "a": {"httpUrl": "http://127.0.0.1/", "headers": {"K": "Bearer $TOKEN $NONE"}, "timeout": 500,
              "includeTools": ["t"]}}}"#;
    let states = (".gemini/mcp-server-enablement.json", r#"{"c": {"enabled": false}}"#);
    let declared = read_in(&TempDir::new().unwrap(), &[(".gemini/settings.json", config), states]).unwrap();
    assert_eq!(ids(&declared), ["a"]);
    let server = &declared.servers[0];
    assert_eq!(remote(server).headers["K"], "Bearer t0k $NONE");
    assert_eq!((server.timeout, &server.include_tools), (Some(Duration::from_millis(500)), &Some(vec!["t".into()])));
}

#[test]
fn codex() {
    let config = r#"model = "m"
        [mcp_servers]
        a = { command = "x", args = ["${TOKEN}"], env_vars = ["TOKEN", "NONE"], tool_timeout_sec = 9, other = 1 }
        b = { url = "http://127.0.0.1/", bearer_token_env_var = "TOKEN", env_http_headers = { K = "TOKEN" } }
        off = { command = "x", enabled = false }"#;
    let declared = read("config.toml", config).unwrap();
    let [a, b] = &declared.servers[..] else { panic!("{:?}", declared.skipped) };
    assert_eq!(json!([stdio(a).args, stdio(a).env]), json!([["${TOKEN}"], {"TOKEN": "t0k"}]));
    assert_eq!(a.timeout, Some(Duration::from_secs(9)));
    assert_eq!(json!(remote(b).headers), json!({"Authorization": "Bearer t0k", "K": "t0k"}));
}

#[test]
fn zed() {
    let config = r#"{"context_servers": {"old": {"command": {"path": "x", "args": ["1"]}, "timeout": 1200},
        "extension": {"settings": {}}}}"#;
    let declared = read("settings.json", config).unwrap();
    assert_eq!(stdio(&declared.servers[0]).args, ["1"]);
    assert_eq!(declared.servers[0].timeout, Some(Duration::from_secs(1200)));
    assert_eq!(declared.skipped[0].id, "extension");
    assert!(read("settings.json", r#"{"theme": "dark"}"#).unwrap().servers.is_empty());
}

#[test]
fn toolscout_toml() {
    let config = r#"[servers.local]
        command = "./run"
        timeout = "2m"
        [servers.typo]
        command = "x"
        exlude_tools = ["rm"]
        [servers.web]
        url = "http://127.0.0.1/"
        oauth = { client_id = "me", client_secret = "${TOKEN}", client_credentials = true, scopes = ["a b"] }"#;
    let folder = TempDir::new().unwrap();
    let declared = read_in(&folder, &[("toolscout.toml", config)]).unwrap();
    let [local, web] = &declared.servers[..] else { panic!("{:?}", declared.skipped) };
    assert_eq!(Path::new(&stdio(local).command), folder.path().join("run"));
    assert_eq!(local.timeout, Some(Duration::from_secs(120)));
    let oauth = json!({"client_id": "me", "client_secret": "t0k", "scopes": ["a", "b"], "client_credentials": true});
    assert_eq!(json!(remote(web).oauth), oauth);
    assert!(declared.skipped[0].reason.starts_with("line 6: `exlude_tools`"), "{:?}", declared.skipped);
}

#[test]
fn toolscout_never_starts_itself() {
    let config = json!({"mcpServers": {
        "direct": {"command": "C:\\bin\\Toolscout.exe"},
        "shell": {"command": "sh", "args": ["-c", "exec ~/bin/toolscout mcp"]},
        "image": {"command": "docker", "args": ["run", "-i", "acme/toolscout:1", "mcp"]},
        "files": {"command": "mcp-files", "args": ["/src/toolscout"]}}});
    let declared = read("mcp.json", &config.to_string()).unwrap();
    assert_eq!(ids(&declared), ["files"]);
    assert!(declared.skipped.iter().all(|skipped| !skipped.is_fault));
}

#[test]
fn a_file_that_is_no_config_says_so() {
    for (name, text, expected) in [
        ("mcp.json", "", "is empty"),
        ("mcp.json", r#"{"tools": []}"#, "--catalog"),
        ("mcp.json", r#"{"name": "package"}"#, "no servers found"),
        ("settings.json", r#"{"mcpServer": {"a": {"command": "x"}}}"#, "`mcpServer`"),
        ("mcp.json", "{\"mcpServers\": {\n\"a\": {\"command\": \"C:\\Users\"}}}", "line 2, column 22"),
        ("toolscout.toml", "[servers.a]\ncommand = x", "line 2"),
    ] {
        let message = read(name, text).err().unwrap().message;
        assert!(message.contains(name) && message.contains(expected), "{message}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn a_bad_entry_costs_only_itself_and_shows_no_value(
        base in prop::sample::select(vec!["command", "url"]),
        key in prop::sample::select(vec![
            "command", "args", "env", "envFile", "cwd", "url", "headers", "type", "timeout", "disabled", "oauth",
            "bearer_token", "bearer_token_env_var", "env_vars", "includeTools",
        ]),
        value in prop::sample::select(vec![
            json!("MARKER"), json!("MARKER\n."), json!([["MARKER"]]), json!({"k": ["MARKER"]}), json!({"k": "MARKER\n."}),
        ]),
    ) {
        let config = json!({"mcpServers": {"bad": {base: "http://127.0.0.1/", key: value}, "good": {"command": "x"}}});
        let declared = read("mcp.json", &config.to_string()).unwrap();
        prop_assert!(ids(&declared).contains(&"good"));
        prop_assert!(declared.skipped.iter().all(|skipped| !skipped.reason.contains("MARKER")));
    }

    #[test]
    fn a_syntax_error_shows_no_value(before in r#"["'\\\[{=,0 \n]{0,3}"#, after in r#"["'\\\]}=,\n]{0,3}"#) {
        let value = format!("{before}MARKER{after}");
        for (name, text) in [("a.toml", format!("token = {value}")), ("a.json", format!("{{\"token\": {value}}}"))] {
            prop_assert!(read(name, &text).err().is_none_or(|error| !error.message.contains("MARKER")));
        }
    }
}
