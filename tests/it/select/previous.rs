//! `previous` keeps the host's prompt cache warm.

use super::*;
use crate::support::names;

#[test]
fn paraphrases_and_small_talk_leave_the_block_byte_for_byte() {
    let (service, _sandbox) = start("");
    let ask = |query: &str, previous: &[&str]| {
        service.select(json!({"query": query, "previous": previous, "k": 4, "format": "anthropic", "fallback": true}))
    };
    let first = ask("weather in Paris", &[]);
    assert_eq!((&first["changed"], names(&first).len()), (&json!(true), 5));
    for query in
        ["will it rain in Paris?", "Paris forecast", "how cold does it get tomorrow", "is snow coming", "thanks!"]
    {
        let answer = ask(query, &names(&first));
        assert_eq!(answer["changed"], false, "{query}");
        assert_eq!(answer["params"].to_string(), first["params"].to_string());
    }
}

#[test]
fn a_new_need_changes_the_block_and_fills_it_with_likely_next_tools() {
    let (service, _sandbox) = start("");
    let answer = service.select(json!({"query": "refund the payment", "previous": [FORECAST, READ, SEND], "k": 3}));
    assert_eq!(answer["changed"], true);
    assert_eq!(names(&answer)[0], REFUND);
    assert!(names(&answer).iter().all(|name| name.starts_with("pay__")), "{:?}", names(&answer));
    assert_eq!(names(&answer).len(), 3);
    let strict = service.select(json!({"query": "refund the payment", "previous": [], "min_score": 0.5}));
    assert_eq!(names(&strict), [REFUND]);
}

#[test]
fn a_block_that_breaks_a_rule_is_never_kept() {
    let (service, _sandbox) = start(GUEST);
    let ask = |previous: &[&str], field: &str, value: Value| {
        service.select(json!({"query": "weather forecast", "previous": previous, field: value}))
    };
    assert_eq!(names(&ask(&[DELETE, FORECAST], "k", json!(2))), [DELETE, FORECAST]);
    for (other, field, value) in [
        ("gone__tool", "k", json!(2)),
        ("search_tools", "k", json!(2)),
        (DELETE, "k", json!(1)),
        (DELETE, "profile", json!("guest")),
        (DELETE, "read_only", json!(true)),
        (DELETE, "max_tokens", json!(60)),
    ] {
        let answer = ask(&[other, FORECAST], field, value);
        assert_eq!(answer["changed"], true);
        assert!(names(&answer).contains(&FORECAST) && !names(&answer).contains(&other), "{field}: {answer}");
    }
    assert_eq!(ask(&[FORECAST, FORECAST], "k", json!(2))["changed"], true);
}
