//! What ranking promises, each on a tiny catalog:
//!
//! - Words are found inside identifiers, in text without spaces, and despite a typo.
//! - A tool's exact name wins, and a common word does not.
//! - Each step of a request gets its tool, however many copies another step's tool has.
//! - What a server repeats on every tool does not decide between them.
//! - Scores are graded, and nonsense and small talk get nothing.
//! - Asking for more tools does not reorder the first ones.

use serde_json::{Value, json};

use crate::support::{Sandbox, Service, names, tool};

const MODES: [&str; 3] = ["hybrid", "lexical", "semantic"];

/// Serves `servers` beside a few everyday ones.
fn serve(servers: &[(&str, Vec<Value>)], arguments: &[&str]) -> (Service, Sandbox) {
    let everyday = [
        ("weather", vec![tool("get_forecast", "Get the weather forecast for a city")]),
        ("mail", vec![tool("send_email", "Send an email message"), tool("list_inbox", "List received emails")]),
        ("calendar", vec![tool("create_event", "Create a calendar event"), tool("delete_event", "Delete an event")]),
        ("files", vec![tool("read_file", "Read a file from disk"), tool("write_file", "Write text to a file")]),
    ];
    let servers = [&everyday, servers].concat();
    let sandbox = Sandbox::new();
    let catalog = sandbox.catalog(&servers);
    let service = sandbox.serve(&[&["--catalog", &catalog], arguments].concat());
    (service.with_tools(servers.iter().map(|(_, tools)| tools.len()).sum()), sandbox)
}

/// The tools that survive the default cut.
fn offered(service: &Service, query: &str, mode: &str) -> Vec<String> {
    names(&service.select(json!({"query": query, "mode": mode}))).into_iter().map(Into::into).collect()
}

#[track_caller]
fn assert_first(service: &Service, query: &str, modes: &[&str], expected: &str) {
    for mode in modes {
        let tools = offered(service, query, mode);
        assert_eq!(tools.first().map(String::as_str), Some(expected), "{query:?} in {mode} mode gave {tools:?}");
    }
}

fn scores(answer: &Value) -> Vec<f64> {
    answer["tools"].as_array().unwrap().iter().map(|tool| tool["score"].as_f64().unwrap()).collect()
}

#[test]
fn text_without_spaces_is_found_in_every_mode() {
    let tools = vec![tool("capture", "截取屏幕"), tool("reboot", "重新启动电脑"), tool("parse_pdf", "")];
    let (service, _sandbox) = serve(&[("desk", tools)], &[]);
    assert_first(&service, "帮我截取屏幕", &MODES, "desk__capture");
    assert_first(&service, "解析pdf", &MODES, "desk__parse_pdf");
}

#[test]
fn words_are_found_inside_identifiers() {
    let tools = vec![tool("appTableRecord_search", ""), tool("keyvault_list", ""), tool("star", "Star it on GitHub")];
    let (service, _sandbox) = serve(&[("app", tools)], &[]);
    assert_first(&service, "table record", &MODES, "app__appTableRecord_search");
    assert_first(&service, "key vault", &["lexical"], "app__keyvault_list");
    assert_first(&service, "github", &["lexical"], "app__star");
}

#[test]
fn an_exact_name_wins_and_a_common_word_does_not() {
    let tools = ["address_lookup", "add", "list", "list_pull_requests"].map(|name| tool(name, "")).to_vec();
    let (service, _sandbox) = serve(&[("hub", tools)], &[]);
    assert_first(&service, "add", &MODES, "hub__add");
    assert_first(&service, "list my open pull requests", &MODES, "hub__list_pull_requests");
    assert!(
        offered(&service, "weather in Oslo, using `address_lookup`", "hybrid").contains(&"hub__address_lookup".into())
    );
}

#[test]
fn a_tool_named_as_an_identifier_comes_first() {
    let tools = vec![tool("get-env", "For debugging"), tool("a.b", "Does a thing")];
    let (service, _sandbox) = serve(&[("odd", tools)], &[]);
    assert_first(&service, "send an email message with get-env", &MODES, "odd__get-env");
    let answer = service.select(json!({"query": "get the weather forecast through a.b."}));
    assert_eq!(answer["tools"][0]["tool"], "a.b");
}

#[test]
fn keywords_that_a_tool_has_never_get_nothing() {
    let widget = |number| tool(&format!("t{number}"), &format!("Manage widget number {number}"));
    let mut reply = tool("reply", "Answer an invitation");
    reply["inputSchema"]["properties"] = json!({"how": {"type": "string", "description": "Firmly or tentatively"}});
    let (service, _sandbox) = serve(&[("shop", (0..12).map(widget).collect()), ("invites", vec![reply])], &[]);
    assert_first(&service, "tentatively", &["hybrid", "lexical"], "invites__reply");
    for mode in ["hybrid", "lexical"] {
        assert_eq!(offered(&service, "widget", mode).iter().filter(|name| name.starts_with("shop__")).count(), 8);
    }
}

#[test]
fn a_bare_verb_is_a_step() {
    let sandbox = Sandbox::new();
    let service = sandbox.serve(&["--catalog", &crate::support::demo_catalog()]).with_tools(100);
    let tools = offered(&service, "create a branch then commit and open a pull request", "hybrid");
    assert!(tools.contains(&"git__git_commit".into()), "{tools:?}");
}

#[test]
fn typos_are_tolerated() {
    let (service, _sandbox) = serve(&[], &[]);
    assert_first(&service, "waether forcast", &["hybrid", "lexical"], "weather__get_forecast");
    assert_first(&service, "craete a calender entry", &["hybrid", "lexical"], "calendar__create_event");
}

#[test]
fn a_goal_finds_a_tool_that_shares_no_word_with_it() {
    let (service, _sandbox) = serve(&[], &[]);
    assert_first(&service, "will it rain in Lisbon tomorrow?", &["hybrid", "semantic"], "weather__get_forecast");
}

#[test]
fn copies_of_one_tool_leave_room_for_the_other_steps() {
    let mirrors: Vec<_> = (0..50).map(|number| format!("mirror{number}")).collect();
    let servers: Vec<_> = mirrors.iter().map(|id| (id.as_str(), vec![tool("web_search", "Search the web")])).collect();
    let (service, _sandbox) = serve(&servers, &[]);
    for mode in MODES {
        let tools =
            offered(&service, "Search the web for flights, send an email to Ann and create a calendar event", mode);
        for step in ["__web_search", "__send_email", "__create_event"] {
            assert!(tools.iter().any(|name| name.ends_with(step)), "{mode} mode gave {tools:?}");
        }
    }
}

#[test]
fn naming_the_server_picks_among_copies() {
    let copy = || vec![tool("create_issue", "Create an issue in a repository")];
    let (service, _sandbox) = serve(&[("github", copy()), ("gitlab", copy())], &[]);
    assert_first(&service, "create an issue on gitlab", &MODES, "gitlab__create_issue");
    assert_first(&service, "create an issue on github", &MODES, "github__create_issue");
}

#[test]
fn boilerplate_does_not_drown_a_tools_own_words() {
    let preamble =
        "This tool is part of a suite that lets you send an email, read a file and check the weather. ".repeat(4);
    let own = [("t1", "Rotate an image"), ("t2", "Translate text"), ("t3", "Play a song"), ("t4", "Order a taxi")];
    let tools = own.map(|(name, text)| tool(name, &format!("{preamble}{text}"))).to_vec();
    let (service, _sandbox) = serve(&[("suite", tools)], &[]);
    assert_first(&service, "get me a cab to the airport", &["hybrid", "semantic"], "suite__t4");
    assert_first(&service, "check the weather", &MODES, "weather__get_forecast");
}

#[test]
fn scores_are_graded_and_nonsense_gets_nothing() {
    let verbs = "create delete list update archive export import share rename copy lock print".split(' ');
    let tools = verbs.map(|verb| tool(&format!("{verb}_invoice"), &format!("{verb} an invoice"))).collect();
    let (service, _sandbox) = serve(&[("billing", tools)], &[]);
    for mode in MODES {
        let scores = scores(&service.select(json!({"query": "export an invoice", "mode": mode, "min_score": 0})));
        assert!(scores[0] > 0.5 && scores[2] < 0.2 && scores.is_sorted_by(|a, b| a >= b), "{mode}: {scores:?}");
        for idle in ["zzqx", "thanks, that was lovely", "hello, how are you?", "?!"] {
            assert_eq!(offered(&service, idle, mode), [""; 0], "{idle:?} in {mode} mode");
        }
    }
}

#[test]
fn a_request_is_found_in_the_middle_of_long_text() {
    let (service, _sandbox) = serve(&[], &[]);
    let chatter = |from| (from..from + 400).map(|day| format!("Day {day} was quiet and slow. ")).collect::<String>();
    let query = format!("{}Get the weather forecast for Oslo. {}", chatter(0), chatter(400));
    assert_first(&service, &query, &MODES, "weather__get_forecast");
}

#[test]
fn asking_for_more_tools_keeps_the_first_in_order() {
    let tools = (0..90).map(|number| tool(&format!("report_{number}"), &format!("Read report {number}"))).collect();
    let (service, _sandbox) = serve(&[("reports", tools)], &[]);
    let ask = |k: usize| service.select(json!({"query": "read the report file", "k": k, "min_score": 0}));
    let (few, many) = (ask(5), ask(90));
    assert_eq!((names(&few).as_slice(), names(&many).len()), (&names(&many)[..5], 90));
}

#[test]
fn explain_shows_what_moved_the_score() {
    let (service, _sandbox) = serve(&[], &[]);
    let answer = service.select(json!({"query": "send an email", "explain": true}));
    let signals = &answer["tools"][0]["explain"]["signals"];
    assert_eq!(signals["name_covered"]["value"], 1.0);
    let moved: f64 = signals.as_object().unwrap().values().map(|signal| signal["contribution"].as_f64().unwrap()).sum();
    assert!(moved > 0.0, "{signals}");
}

#[test]
fn a_model_without_fitted_weights_ranks_well_too() {
    // Loaded from a folder, even the shipped weights count as another model.
    let (service, _sandbox) = serve(&[], &["--model", &crate::support::repository("models/encoder")]);
    assert_first(&service, "will it rain in Lisbon tomorrow?", &["hybrid", "semantic"], "weather__get_forecast");
    let tools = offered(&service, "read notes.txt from disk and then email it to Ann", "hybrid");
    assert!(["files__read_file", "mail__send_email"].iter().all(|name| tools.contains(&(*name).into())), "{tools:?}");
}
