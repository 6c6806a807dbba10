//! Configs as hosts save them, and settings from flags, variables and `toolscout.toml`.

use serde_json::Value;

use crate::support::mock::{Mock, STATELESS};
use crate::support::{Finished, Sandbox, tool};

/// Writes a catalog of one server, named after its file.
fn catalog(sandbox: &Sandbox, path: &str) {
    sandbox.write(path, Value::from(vec![tool("t", "")]).to_string());
}

/// Runs `export` with these variables and flags, and without the sandbox's own store.
fn export(sandbox: &Sandbox, variables: &[(&str, &str)], flags: &[&str]) -> Finished {
    let mut command = sandbox.command(&["export"]);
    command.args(flags).env_remove("TOOLSCOUT_DATA_DIR").envs(variables.iter().copied());
    Finished::of(&mut command)
}

#[track_caller]
fn servers(finished: Finished) -> Vec<String> {
    let server = |line: &str| serde_json::from_str::<Value>(line).unwrap()["server"].as_str().unwrap().to_owned();
    finished.success().lines().map(server).collect()
}

#[test]
fn a_flag_wins_over_a_variable_and_a_variable_over_the_file() {
    let sandbox = Sandbox::on_sqlite();
    ["etc/file.json", "variable.json", "second.json", "flag.json"].iter().for_each(|path| catalog(&sandbox, path));
    sandbox.write("etc/toolscout.toml", "catalog = 'file.json'\ndata_dir = 'by-file'\nmodel = 'none'");
    let config = ["--config", "etc/toolscout.toml"];
    let listed = std::env::join_paths(["second.json", "variable.json"]).unwrap().into_string().unwrap();
    let variables = [("TOOLSCOUT_CATALOG", &*listed), ("TOOLSCOUT_DATA_DIR", "by-variable")];
    let flags = [&config[..], &["--catalog", "flag.json", "--data-dir", "by-flag"]].concat();
    let stores = || ["etc/by-file", "by-variable", "by-flag"].map(|folder| sandbox.path(folder).exists());

    assert_eq!(servers(export(&sandbox, &variables, &flags)), ["flag"]);
    assert_eq!(stores(), [false, false, true]);
    assert_eq!(servers(export(&sandbox, &variables, &config)), ["second", "variable"]);
    assert_eq!(stores(), [false, true, true]);
    assert_eq!(servers(export(&sandbox, &[("TOOLSCOUT_DATA_DIR", "")], &config)), ["file"]);
    assert_eq!(stores(), [true, true, true]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_users_file_is_found_and_the_current_folders_is_not() {
    let sandbox = Sandbox::on_sqlite();
    ["here.json", "mine.json"].iter().for_each(|path| catalog(&sandbox, path));
    sandbox.write("toolscout.toml", "catalog = 'here.json'");
    let unread = export(&sandbox, &[], &[]);
    assert!(unread.stdout.is_empty() && unread.stderr.contains("--config toolscout.toml"), "{unread:?}");
    sandbox.write(".config/toolscout/toolscout.toml", "catalogs = ['~/mine.json']");
    assert_eq!(servers(export(&sandbox, &[], &[])), ["mine"]);
    assert_eq!(servers(export(&sandbox, &[], &["--catalog", "here.json"])), ["here"]);
}

#[test]
fn a_bad_setting_is_refused_by_place_and_never_quoted() {
    let sandbox = Sandbox::on_sqlite();
    for (content, expected) in [
        ("\nlisen = 'MARKER'", "toolscout.toml: line 2: `lisen`: unknown key; expected one of"),
        ("[model]\n\nnmae = 'MARKER'", "line 3: `model.nmae`: unknown key"),
        ("listen = 'MARKER'", "line 1: `listen`"),
        ("crawl = 'MARKER'", "line 1: `crawl`: expected a table"),
        ("configs = [\n'a.json',\n['MARKER']]", "line 3: `configs.1`"),
        ("database = postgres://u:MARKER@db", "line 1: not valid TOML"),
    ] {
        sandbox.write("toolscout.toml", content);
        let error = export(&sandbox, &[], &["--config", "toolscout.toml"]).failure();
        assert!(error.contains(expected) && !error.contains("MARKER"), "{error}");
    }
    for name in ["TOOLSCOUT_LISTEN", "TOOLSCOUT_CRAWL_NO_SUCH_KEY", "TOOLSCOUT_CRAWL_CONCURRENCY"] {
        let error = export(&sandbox, &[(name, "MARKER")], &[]).failure();
        assert!(error.contains(name) && !error.contains("MARKER"), "{error}");
    }
}

#[test]
fn a_variable_takes_the_type_of_its_key() {
    let sandbox = Sandbox::on_sqlite();
    catalog(&sandbox, "a.json");
    let variables = [
        ("TOOLSCOUT_DATA_DIR", "2027"),
        ("TOOLSCOUT_CRAWL_CONCURRENCY", "3"),
        ("TOOLSCOUT_CRAWL_ALLOWED_HOSTS", "127.0.0.1:1, localhost"),
    ];
    assert_eq!(servers(export(&sandbox, &variables, &["--catalog", "a.json"])), ["a"]);
    assert!(sandbox.path("2027").is_dir());
}

#[test]
fn settings_come_from_one_file_and_never_from_a_hosts() {
    let sandbox = Sandbox::on_sqlite();
    catalog(&sandbox, "a.json");
    sandbox.write("one.toml", "catalog = 'a.json'\nconfig = '.codex/config.toml'");
    sandbox.write("two.toml", "listen = '127.0.0.1:0'");
    sandbox.write(".codex/config.toml", "model = 'gpt'\napproval_policy = 'never'");
    assert_eq!(servers(export(&sandbox, &[], &["--config", "one.toml"])), ["a"]);
    let error = export(&sandbox, &[], &["--config", "one.toml", "--config", "two.toml"]).failure();
    assert!(error.contains("one.toml and two.toml both hold settings"), "{error}");
}

#[test]
fn every_dialect_is_crawled_and_an_unusable_entry_is_reported_by_name() {
    let (sandbox, mock) = (Sandbox::on_sqlite(), Mock::start(STATELESS, &["alpha"]));
    let (url, program, toolscout) = (mock.url(), mock.stdio(), env!("CARGO_BIN_EXE_toolscout"));
    let ourselves = serde_json::json!({"command": toolscout, "args": ["mcp"]});
    let vs_code = r#"{"servers": {"code": {"type": "http", "url": "${env:MOCK_URL}",}, /* old */ "half": {},},}"#;
    let configs = [
        ("claude.json", format!("// mine\r\n{{\"mcpServers\": {{\"claude\": {program}, \"us\": {ourselves},}}}}")),
        (".vscode/mcp.json", format!("\u{feff}{vs_code}")),
        (".codex/config.toml", format!("[mcp_servers.codex]\nurl = '{url}'\nbearer_token_env_var = 'TOKEN'")),
        ("toolscout.toml", "[servers.own]\nurl = '${MOCK_URL}'\nheaders.X-Key = '${TOKEN}'".into()),
    ];
    let paths = configs.map(|(name, content)| sandbox.write(name, content));
    let flags: Vec<_> = paths.iter().flat_map(|path| ["--config", path]).collect();
    let finished = export(&sandbox, &[("MOCK_URL", &url), ("TOKEN", "MARKER")], &flags);
    assert!(finished.stderr.contains("\"half\"") && !finished.stderr.contains("MARKER"), "{finished:?}");
    assert_eq!(servers(finished), ["claude", "code", "codex", "own"]);

    let lists = mock.received("tools/list");
    let was_sent = |header: &str, value: &str| lists.iter().any(|message| message["headers"][header] == value);
    assert!(was_sent("authorization", "Bearer MARKER") && was_sent("x-key", "MARKER"), "{lists:?}");
}
