//! Children never outlive their use, and processes on one store share the crawling.

use super::*;
use crate::support::tool;

/// A launcher that never answers, ignores SIGTERM, and notes its own id and its child's.
fn stubborn(sandbox: &Sandbox) -> Value {
    let script = sandbox.write("stubborn.sh", "trap '' TERM; sleep 600 & echo $$ $! >>\"$0.pids\"; wait");
    json!({"command": "sh", "args": [script]})
}

fn noted_pids(sandbox: &Sandbox) -> Vec<String> {
    let noted = std::fs::read_to_string(sandbox.path("stubborn.sh.pids")).unwrap_or_default();
    noted.split_whitespace().map(str::to_owned).collect()
}

/// A process that has ended but that nobody has reaped does not count.
fn is_running(pid: &str) -> bool {
    let state = Finished::of(Command::new("ps").args(["-o", "stat=", "-p", pid])).stdout;
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}

#[test]
fn no_child_outlives_a_signal() {
    for signal in ["TERM", "INT"] {
        let (sandbox, mock) = (Sandbox::new(), Mock::start(HANDSHAKE, &["alpha"]));
        configure(&sandbox, json!({"stubborn": stubborn(&sandbox), "polite": mock.stdio()}));
        let mut service = serve(&sandbox, &[]).with_tools(1);
        wait_until("the launcher", || noted_pids(&sandbox).len() == 2);
        let pids = [noted_pids(&sandbox), vec![mock.state().children[0]["pid"].to_string()]].concat();
        assert!(pids.iter().all(|pid| is_running(pid)));
        assert!(service.stop_with(signal).success());
        wait_until("the children to end", || !pids.iter().any(|pid| is_running(pid)));
    }
}

#[test]
fn no_child_outlives_an_interrupted_search() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({"stubborn": stubborn(&sandbox)}));
    let mut search = command(&sandbox, &["search", "alpha"], &[]);
    let mut search = search.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the launcher", || noted_pids(&sandbox).len() == 2);
    Finished::of(Command::new("sh").args(["-c", &format!("kill -s INT {}", search.id())])).success();
    assert_eq!(search.wait().unwrap().code(), Some(130));
    wait_until("the children to end", || !noted_pids(&sandbox).iter().any(|pid| is_running(pid)));
}

#[test]
fn timeouts_leave_no_process_behind() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({"stubborn": stubborn(&sandbox)}));
    let service = serve(&sandbox, &[("timeout_seconds", "0.5")]);
    wait_until("three tries", || noted_pids(&sandbox).len() >= 6);
    wait_until("those three to end", || !noted_pids(&sandbox)[..6].iter().any(|pid| is_running(pid)));
    assert_holds(&expect_state(&service, "stubborn", "down")["error"], "no answer within 0.5 s");
}

#[test]
fn fifty_reconnects_leave_one_child() {
    let mock = Mock::start(HANDSHAKE, &["alpha"]);
    let (_sandbox, service) = start(json!({"restless": mock.stdio()}), &[]);
    expect_state(&service, "restless", "ready");
    for _ in 0..50 {
        assert_eq!(service.post("/v1/servers/restless/refresh", json!({})).ok()["state"], "ready");
    }
    let pids: Vec<String> = mock.state().children.iter().map(|child| child["pid"].to_string()).collect();
    assert_eq!(pids.len(), 51);
    wait_until("one child", || pids.iter().filter(|pid| is_running(pid)).count() == 1);
}

#[test]
fn a_child_that_cannot_announce_is_stopped_when_idle_and_started_on_need() {
    let quiet = Mock::start(STATELESS, &["alpha"]).with(|state| state.announces = false);
    let announcing = Mock::start(STATELESS, &["alpha"]);
    let (_sandbox, service) =
        start(json!({"quiet": quiet.stdio(), "announcing": announcing.stdio()}), &[("idle_seconds", "0.2")]);
    service.wait_for_tools(2);
    wait_until("the idle child to end", || quiet.state().open_children == 0);
    quiet.set_tools(vec![tool("alpha", ""), tool("beta", "")]);
    assert_eq!(service.post("/v1/servers/quiet/refresh", json!({})).ok()["tools"], 2);
    let state = announcing.state();
    assert_eq!((state.children.len(), state.open_children), (1, 1));
}

#[test]
fn a_child_gets_its_own_variables_and_the_basic_ones_only() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(HANDSHAKE, &["alpha"]));
    let mut entry = mock.stdio();
    entry["env"]["COLOUR"] = "teal".into();
    configure(&sandbox, json!({"child": entry}));
    Finished::of(command(&sandbox, &["servers", "list"], &[]).env("CLOUD_TOKEN", "ours")).success();
    let env = mock.state().children[0]["env"].clone();
    assert!(env["COLOUR"] == "teal" && env["PATH"].is_string() && env["HOME"].is_string());
    assert!(env["CLOUD_TOKEN"].is_null() && env["TOOLSCOUT_ADMIN_KEY"].is_null());
}

#[test]
fn one_process_crawls_and_another_takes_over_when_it_dies() {
    let mock = Mock::start(STATELESS, &["alpha"]);
    let (sandbox, mut leader) = start(json!({"shared": mock.stdio()}), &[]);
    expect_state(&leader, "shared", "ready");
    let follower = serve(&sandbox, &[]);
    mock.set_tools(vec![tool("beta", "")]);
    expect_tools(&follower, "shared", &["beta"]);
    assert_holds(run(&sandbox, &["search", "beta"]).success(), "shared__beta");
    assert_eq!(expect_state(&follower, "shared", "ready")["era"], "stateless");
    assert_eq!(mock.state().children.len(), 1);

    mock.state().tools = vec![tool("gamma", "")];
    run(&sandbox, &["servers", "refresh", "shared"]).success();
    expect_tools(&follower, "shared", &["gamma"]);

    leader.stop_with("KILL");
    mock.set_tools(vec![tool("delta", "")]);
    expect_tools(&follower, "shared", &["delta"]);
    wait_until("the dead leader's child to see its stdin close", || mock.state().open_children == 1);
}

#[test]
fn processes_with_different_configs_keep_their_servers_apart() {
    let (sandbox, first) = start(json!({"same": Mock::start(STATELESS, &["alpha"]).http()}), &[]);
    let other = json!({"mcpServers": {"same": Mock::start(STATELESS, &["beta"]).http()}});
    let second = sandbox.serve(&["--config", &sandbox.write("other.json", other.to_string()), "--model", "none"]);
    expect_tools(&second, "same", &["beta"]);
    expect_tools(&first, "same", &["alpha"]);
}
