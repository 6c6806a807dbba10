//! `toolscout eval`: its figures, users' own files, side-by-side runs and the baseline gate.

use serde_json::{Value, json};

use crate::support::mock::{Mock, STATELESS};
use crate::support::{Sandbox, demo_catalog, repository, tool};

const FRUIT: [&str; 8] = ["apple", "banana", "cherry", "damson", "elder", "fig", "grape", "kiwi"];

/// A catalog in which each of the `described` fruit finds its own tool, and nothing else does.
fn orchard(sandbox: &Sandbox, described: usize) -> String {
    let tools =
        FRUIT.iter().enumerate().map(|(at, fruit)| tool(&format!("t{at}"), if at < described { fruit } else { "" }));
    sandbox.catalog(&[("shop", tools.collect())])
}

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

fn fruit_requests() -> String {
    lines(FRUIT.iter().enumerate().map(|(at, fruit)| json!({"query": fruit, "relevant": [format!("shop/t{at}")]})))
}

fn lexical(sandbox: &Sandbox, arguments: &[&str]) -> crate::support::Finished {
    sandbox.run(&[&["eval", "--mode", "lexical", "--model", "none"], arguments].concat())
}

fn first_set(report: &Value) -> &Value {
    &report["systems"][0]["sets"][0]
}

#[test]
fn a_run_is_what_the_service_answers_and_scores_as_reported() {
    let sandbox = Sandbox::new();
    let report = sandbox.run(&["eval", &repository("datasets/demo"), "--json", "--run-out", "run.jsonl"]).json();
    let read = |path: String| -> Vec<Value> {
        std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let requests = read(repository("datasets/demo/queries.jsonl"));
    let run = read(sandbox.path("run.jsonl").display().to_string());

    let labelled: Vec<_> = requests.iter().zip(&run).filter(|(request, _)| request["relevant"] != json!([])).collect();
    let hits =
        labelled.iter().filter(|(request, run)| request["relevant"].as_array().unwrap().contains(&run["tools"][0]));
    let hit_at_1 = 100.0 * hits.count() as f64 / labelled.len() as f64;
    assert!((first_set(&report)["hit@1"].as_f64().unwrap() - hit_at_1).abs() < 0.051, "{hit_at_1}");
    assert!(first_set(&report)["no_tool_empty"].is_number());

    let service = sandbox.serve(&["--catalog", &demo_catalog()]).with_tools(100);
    for (request, run) in requests.iter().zip(&run).step_by(13) {
        let answer = service.select(json!({"query": request["query"], "k": 10, "min_score": 0}));
        let served = answer["tools"].as_array().unwrap().iter();
        let served: Value = served.map(|tool| json!({"server": tool["server"], "tool": tool["tool"]})).collect();
        assert_eq!(served, run["tools"]);
    }
}

#[test]
fn a_suite_is_the_plain_mean_of_its_sets() {
    let sandbox = Sandbox::new();
    let catalog = std::fs::read(orchard(&sandbox, 8)).unwrap();
    for (set, requests) in
        [("right", fruit_requests()), ("wrong", lines([json!({"query": "fig", "relevant": ["t0"]})]))]
    {
        sandbox.write(&format!("{set}/catalog.jsonl"), &catalog);
        sandbox.write(&format!("{set}/queries.jsonl"), requests);
    }
    let report = lexical(&sandbox, &["right", "wrong", "--json"]).json();
    let system = &report["systems"][0];
    assert_eq!(
        [&system["sets"][0]["hit@1"], &system["sets"][1]["hit@1"], &system["mean"]["hit@1"]],
        [100.0, 0.0, 50.0]
    );
    assert_eq!(system["sets"][1]["misses"][0]["instead"], json!({"server": "shop", "tool": "t5"}));
    let table = lexical(&sandbox, &["right", "wrong"]).success();
    assert!(table.contains("mean") && table.contains("shop/t5"), "{table}");
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let catalog = orchard(&sandbox, 8);
    let clean =
        "id,query,server,tool\n1,\"apple, fig\",shop,t0\n1,\"apple, fig\",shop,t5\n2,kiwi,shop,t1\n3,nothing,,\n";
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let saved: [(&str, Vec<u8>); 6] = [
        ("clean.csv", clean.into()),
        ("windows.CSV", format!("\u{feff}sep=,\r\n{}", clean.replace('\n', "\r\n")).into()),
        ("spaced.csv", "Query, Tool\n\"apple, fig\", \"t0, t5\"\nkiwi, Shop/T1\nnothing, \n".into()),
        ("titled.csv", "My requests;\n\nExpected tool;Request;\nt0;apple, fig;\nt5;apple, fig;\n;;\nt1;kiwi;\n;nothing;".into()),
        ("unicode.txt", utf16("prompt\ttools\napple, fig\tshop__t0; shop__t5\nkiwi\tt1\nnothing\t\n")),
        ("array.json", br#"[{"query": "apple, fig", "relevant": ["t0", "t5"]}, {"query": "kiwi", "tool": "t1"}, {"query": "nothing", "relevant": []},]"#.into()),
    ];
    for (name, content) in saved {
        let report = lexical(&sandbox, &[&sandbox.write(name, content), "--catalog", &catalog, "--json"]).json();
        let set = first_set(&report);
        let found = json!([set["queries"], set["hit@1"], set["scores"][0]["ndcg@10"], set["unknown_labels"]]);
        assert_eq!(found, json!([3, 50.0, 1.0, []]), "{name}");
    }
}

#[test]
fn a_bad_file_of_requests_is_refused_by_line() {
    let sandbox = Sandbox::new();
    for (name, content, expected) in [
        ("a.csv", "query,tool\n\napple, fig,t0\n", "a.csv: line 3: the row has 3 cells"),
        ("a.csv", "query,tool\n\"apple,t0\nfig,t5\n", "line 2: the row has 1 cells"),
        ("a.csv", "text,answer\napple,t0\n", "`query` and `tool`"),
        ("a.csv", "query,tool,Tool\napple,t0,t1\n", "two columns"),
        ("a.csv", "id,query,tool\n1,apple,t0\n1,fig,t5\n", "line 3: the id \"1\" is also"),
        ("a.csv", "query,tool\napple,\n", "names no tool"),
        ("a.jsonl", "{\"query\": \"a\", \"relevant\": []}\n{\"query\": \"b\"}", "line 2: `relevant` is missing"),
        ("a.jsonl", "{\"query\": \" \", \"relevant\": []}", "line 1: `query` is missing"),
        ("a.xlsx", "", "as CSV"),
    ] {
        sandbox.write(name, content);
        let error = lexical(&sandbox, &[name]).failure();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn labels_that_mean_no_one_tool_are_reported_and_count_as_misses() {
    let sandbox = Sandbox::new();
    let catalog =
        sandbox.catalog(&[("a", vec![tool("search", ""), tool("weather", "")]), ("b", vec![tool("search", "")])]);
    let requests =
        sandbox.write("mine.csv", "query,tool\nweather,a/wether\nsearch,search\nsearch it,a/search|b/search\n");
    let finished = lexical(&sandbox, &[&requests, "--catalog", &catalog, "--json"]);
    assert!(
        finished
            .stderr
            .contains("line 2: the label \"a/wether\" names no tool in the catalog; did you mean a/weather?")
    );
    assert!(finished.stderr.contains("line 3: the label \"search\" fits 2 tools"), "{}", finished.stderr);
    assert_eq!(first_set(&finished.json())["hit@1"], 33.3);
}

#[test]
fn a_conversation_is_sent_whole_unless_only_its_last_turn_is_asked_for() {
    let sandbox = Sandbox::new();
    let catalog = orchard(&sandbox, 8);
    let turn = |role: &str, text: &str| json!({"role": role, "content": [{"type": "text", "text": text}]});
    let earlier = [turn("user", "kiwi"), turn("assistant", "Shall I?")];
    let whole = [&earlier[..], &[turn("user", "do it")]].concat();
    let requests = lines([
        json!({"messages": earlier, "query": "do it", "relevant": ["t7"]}),
        json!({"messages": whole, "relevant": ["t7"]}),
    ]);
    let arguments = [&sandbox.write("talks.jsonl", requests), "--catalog", &catalog, "--json", "--last-turn"];
    assert_eq!(first_set(&lexical(&sandbox, &arguments).json())["hit@1"], 0.0);
    assert_eq!(first_set(&lexical(&sandbox, &arguments[..4]).json())["hit@1"], 100.0);
}

#[test]
fn the_baseline_gate_fails_on_a_real_regression_only() {
    let sandbox = Sandbox::new();
    sandbox.write("queries.jsonl", fruit_requests());
    orchard(&sandbox, 8);
    sandbox.write("before.json", lexical(&sandbox, &[".", "--json"]).success());
    for (described, code) in [(8, 0), (7, 0), (1, 1)] {
        orchard(&sandbox, described);
        let finished = lexical(&sandbox, &[".", "--baseline", "before.json"]);
        assert_eq!((finished.code, finished.stderr.contains("regression")), (Some(code), code == 1), "{finished:?}");
    }
    sandbox.write("queries.jsonl", lines([json!({"query": "another", "relevant": ["t0"]})]));
    assert!(lexical(&sandbox, &[".", "--baseline", "before.json"]).failure().contains("the baseline has no request"));
}

#[test]
fn modes_and_models_stand_side_by_side_in_a_page_where_text_stays_text() {
    let sandbox = Sandbox::new();
    let catalog = orchard(&sandbox, 8);
    let hostile = json!({"id": "<i>", "query": "<script>alert(1)</script> \u{1b}[2J fig", "relevant": ["<img src=x>"]});
    let requests = sandbox.write("mine.jsonl", fruit_requests() + &lines([hostile]));
    let systems = ["--mode", "lexical,hybrid", "--model", "default", "--model", "none"];
    let printed = sandbox
        .run(&[&["eval", &requests, "--catalog", &catalog, "--report", "r.html"][..], &systems].concat())
        .success();
    assert!(
        printed.contains("Side by side") && printed.contains("hybrid none") && !printed.contains('\u{1b}'),
        "{printed}"
    );

    let page = std::fs::read_to_string(sandbox.path("r.html")).unwrap();
    assert_eq!((page.matches("<svg").count(), page.matches("<polyline").count()), (2, 8));
    assert!(
        page.contains("&lt;script&gt;")
            && ["<script", "<img", "<i>", "NaN", "://"].iter().all(|text| !page.contains(text))
    );
}

#[test]
fn an_output_never_replaces_an_input() {
    let sandbox = Sandbox::new();
    orchard(&sandbox, 8);
    sandbox.write("queries.jsonl", fruit_requests());
    assert!(lexical(&sandbox, &[".", "--run-out", "queries.jsonl"]).failure().contains("also an input"));
    assert!(lexical(&sandbox, &[".", "--report", "absent/r.html"]).failure().contains("a folder that exists"));
    assert_eq!(std::fs::read_to_string(sandbox.path("queries.jsonl")).unwrap(), fruit_requests());
}

#[test]
fn several_models_share_one_crawl_of_a_live_server() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(STATELESS, &["forecast", "translate"]));
    let config = sandbox.write("mcp.json", json!({"mcpServers": {"live": mock.stdio()}}).to_string());
    let requests = sandbox.write("mine.csv", "query,tool\ntranslate this,live/translate\n");
    let report = lexical(&sandbox, &[&requests, "--config", &config, "--model", "default", "--json"]).json();
    let found: Vec<_> =
        (0..2).map(|at| json!([report["systems"][at]["name"], report["systems"][at]["mean"]["hit@1"]])).collect();
    assert_eq!(found, [json!(["lexical none", 100.0]), json!(["lexical default", 100.0])]);
    assert_eq!(mock.state().children.len(), 1);
}
