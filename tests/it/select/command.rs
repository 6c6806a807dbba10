//! `toolscout search`.

use super::*;
use crate::support::names;

#[test]
fn search_prints_a_table_with_evidence_and_verdicts() {
    let sandbox = Sandbox::new();
    let catalog = catalog(&sandbox);
    let search = |more: &[&str]| sandbox.run(&[&["search", "--catalog", &catalog], more].concat());
    let text =
        search(&["weather forecast", "--format", "bedrock", "--explain", "--why-not", "refund_payment"]).success();
    let best = text.lines().nth(1).unwrap();
    assert!(best.contains(FORECAST) && best.contains("Get the weather forecast"), "{text}");
    assert!(text.contains("CONTRIBUTION") && text.contains("below the cut"), "{text}");
    assert!(search(&["--intents"]).success().contains("read:weather"));
    assert!(search(&["zzqx", "--mode", "lexical"]).stderr.contains("No tool matches"));
    assert_eq!(search(&["weather", "-k", "0"]).code, Some(2));
}

#[test]
fn search_takes_the_fields_of_a_request() {
    let sandbox = Sandbox::new();
    let history =
        sandbox.write("chat.json", json!({"messages": [{"role": "user", "content": "weather in Paris"}]}).to_string());
    let flags =
        ["--messages", &history, "--and", "delete a file", "-k", "2", "--format", "gemini", "--fallback", "--json"];
    let answer = sandbox.run(&[&["search", "do it", "--catalog", &catalog(&sandbox)], &flags[..]].concat()).json();
    let mut found = names(&answer);
    found.sort_unstable();
    assert_eq!(found, [DELETE, "search_tools", FORECAST]);
    assert_eq!(answer["params"]["tools"][0]["functionDeclarations"].as_array().unwrap().len(), 3);
}
