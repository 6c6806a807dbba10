//! Other models, missing models, and what gets embedded when.

use serde_json::{Value, json};

use crate::support::embeddings::{API_KEY, Behaviour, Embeddings};
use crate::support::{Finished, Sandbox, Service, demo_catalog, names, repository, tool, wait_until};

fn household() -> Vec<Value> {
    vec![
        tool("boil", "Heat water in the kettle"),
        tool("sweep", "Clean the floor with a broom"),
        tool("iron", "Press creases out of shirts"),
    ]
}

fn semantic(service: &Service, query: &str) -> Value {
    service.select(json!({"query": query, "mode": "semantic", "min_score": 0}))
}

#[test]
fn only_changed_tools_are_embedded_and_a_restart_embeds_none() {
    let (sandbox, endpoint) = (Sandbox::new(), Embeddings::start());
    let config = endpoint.config(&sandbox, "first");
    let service = sandbox.serve(&["--config", &config]);
    let mut tools = household();
    service.put("/v1/servers/home", json!({"tools": tools})).ok();
    service.wait_for_tools(3);
    assert_eq!(endpoint.take_texts().len(), 3);

    tools[0] = tool("boil", "Cook eggs in a saucepan");
    service.put("/v1/servers/home", json!({"tools": tools})).ok();
    service.wait_for_tools(3);
    let embedded = endpoint.take_texts();
    assert!(embedded.len() == 1 && embedded[0].contains("saucepan"), "{embedded:?}");

    drop(service);
    let service = sandbox.serve(&["--config", &config]);
    assert_eq!(service.get("/v1/status").ok()["pending_embeddings"], 0);
    assert_eq!(names(&semantic(&service, "eggs saucepan"))[0], "home__boil");
    assert_eq!(endpoint.take_texts(), ["eggs saucepan"]);
}

#[test]
fn a_new_model_embeds_again_while_search_goes_on() {
    let (sandbox, endpoint) = (Sandbox::new(), Embeddings::start());
    let catalog = sandbox.catalog(&[("home", household())]);
    drop(sandbox.serve(&["--config", &endpoint.config(&sandbox, "first"), "--catalog", &catalog]).with_tools(3));

    endpoint.behave(Behaviour::Zeros);
    let service = sandbox.serve(&["--config", &endpoint.config(&sandbox, "second"), "--catalog", &catalog]);
    assert_eq!(service.get("/v1/status").ok()["pending_embeddings"], 3, "the first model's vectors were used");
    let answer = service.select(json!({"query": "clean the floor"}));
    assert_eq!(names(&answer)[0], "home__sweep");
    assert_ne!(answer["degraded"], json!([]));
    wait_until("the cause in the log", || service.log().contains("all zeros"));

    endpoint.behave(Behaviour::Sound);
    service.wait_for_tools(3);
    wait_until("a sound answer", || semantic(&service, "broom floor")["degraded"] == json!([]));
    assert_eq!(names(&semantic(&service, "broom floor"))[0], "home__sweep");
    assert!(!service.log().contains(API_KEY));
}

#[test]
fn vectors_of_the_wrong_size_are_refused_even_after_a_restart() {
    let (sandbox, endpoint) = (Sandbox::new(), Embeddings::start());
    let arguments =
        ["--config", &endpoint.config(&sandbox, "first"), "--catalog", &sandbox.catalog(&[("home", household())])];
    drop(sandbox.serve(&arguments).with_tools(3));

    endpoint.behave(Behaviour::WrongSize);
    let service = sandbox.serve(&arguments);
    service.put("/v1/servers/garden", json!({"tools": [tool("mow", "Cut the lawn")]})).ok();
    wait_until("the cause in the log", || service.log().contains("48 values where others have 64"));
    assert_eq!(service.get("/v1/status").ok()["pending_embeddings"], 1);
    assert_eq!(names(&service.select(json!({"query": "cut the lawn"})))[0], "garden__mow");
}

#[test]
fn without_its_model_search_is_lexical_and_says_so() {
    let sandbox = Sandbox::new();
    let catalog = sandbox.catalog(&[("home", household())]);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = sandbox.command(&[
        "search",
        "clean the floor",
        "--json",
        "--catalog",
        &catalog,
        "--model",
        "someone/some-model",
    ]);
    let finished = Finished::of(command.env("HF_ENDPOINT", format!("http://{closed}")));
    assert!(finished.stderr.contains("someone/some-model: cannot download config.json"), "{}", finished.stderr);
    let answer = finished.json();
    assert_eq!(names(&answer)[0], "home__sweep");
    assert_ne!(answer["degraded"], json!([]));
}

#[test]
fn a_model_folder_loads_without_onnx_runtime() {
    let sandbox = Sandbox::new();
    let catalog = sandbox.catalog(&[("home", household())]);
    let answer = sandbox
        .run(&[
            "search",
            "make me some tea",
            "--json",
            "--min-score",
            "0",
            "--catalog",
            &catalog,
            "--model",
            &repository("models/encoder"),
        ])
        .json();
    assert_eq!((names(&answer)[0], &answer["degraded"]), ("home__boil", &json!([])));
}

#[test]
fn a_missing_onnx_runtime_is_named() {
    let sandbox = Sandbox::new();
    let catalog = sandbox.catalog(&[("home", household())]);
    let mut command =
        sandbox.command(&["search", "clean the floor", "--catalog", &catalog, "--model", "BGESmallENV15"]);
    let finished = Finished::of(command.env("ORT_DYLIB_PATH", sandbox.path("nothing.so")));
    assert!(finished.stderr.contains("set ORT_DYLIB_PATH"), "{}", finished.stderr);
    assert!(finished.success().contains("home__sweep"));
}

/// nDCG@10 on the demo set with these lines in the `[model]` table.
fn demo_ndcg(model_table: &str) -> f64 {
    let sandbox = Sandbox::on_sqlite();
    let config = sandbox.write("toolscout.toml", format!("[model]\n{model_table}"));
    let service = sandbox.serve(&["--config", &config, "--catalog", &demo_catalog()]).with_tools(100);
    let requests = std::fs::read_to_string(repository("datasets/demo/queries.jsonl")).unwrap();
    let requests = requests.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let gains: Vec<f64> = requests
        .filter(|request| request["relevant"].as_array().unwrap().len() == 1)
        .step_by(3)
        .map(|request| {
            let answer = service.select(json!({"query": request["query"], "k": 10, "min_score": 0}));
            assert!(answer["degraded"] == json!([]) || model_table.contains("none"), "{}", service.log());
            let rank = answer["tools"]
                .as_array()
                .unwrap()
                .iter()
                .position(|tool| tool["tool"] == request["relevant"][0]["tool"]);
            rank.map_or(0.0, |rank| 1.0 / (rank as f64 + 2.0).log2())
        })
        .collect();
    gains.iter().sum::<f64>() / gains.len() as f64
}

#[test]
#[ignore = "needs ONNX Runtime and the model hub"]
fn hub_models_rank_well_on_either_runtime() {
    let lexical = demo_ndcg("name = 'none'");
    for name in ["Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"] {
        let ndcg = demo_ndcg(&format!("name = '{name}'"));
        assert!(ndcg > lexical + 0.1, "{name}: {ndcg} against {lexical}");
    }
    let ndcg = demo_ndcg("name = 'intfloat/e5-small-v2'\nrequest_prefix = 'query: '\ntool_prefix = 'passage: '");
    assert!(ndcg > lexical, "e5: {ndcg} against {lexical}");
}

#[test]
#[ignore = "needs ONNX Runtime and TEST_RERANKER"]
fn a_reranker_rescores_the_candidates() {
    let folder = std::env::var("TEST_RERANKER").unwrap();
    let (alone, reranked) = (demo_ndcg(""), demo_ndcg(&format!("reranker = '{folder}'")));
    assert!(reranked != alone && reranked > 0.75, "{reranked} against {alone}");
}
