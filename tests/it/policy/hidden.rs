//! A hidden tool shows nowhere.
//!
//! Over seeded random catalogs, profiles and requests, a key must get the same answers as it does
//! from a twin service that never had the hidden tools: the same tools, counts and errors.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use reqwest::Method;
use serde_json::{Value, json};

use crate::access::client::{Client, routes};
use crate::support::{Answer, Sandbox, Service, tool};

const SERVERS: [&str; 4] = ["mail", "files", "billing", "wiki"];
const VERBS: [&str; 5] = ["get", "list", "update", "delete", "export"];
const NOUNS: [&str; 6] = ["invoice", "message", "folder", "customer", "report", "calendar"];
const EFFECTS: [&str; 4] = ["read", "write", "destructive", "unknown"];
/// They differ between any two services.
const VOLATILE: [&str; 3] = ["selection_id", "revision", "id"];

#[derive(Clone)]
struct Sample {
    server: &'static str,
    verb: &'static str,
    /// Occurs in this tool's name and nowhere else.
    marker: String,
    effect: &'static str,
    is_held: bool,
    definition: Value,
}

impl Sample {
    fn draw(random: &mut StdRng, number: usize) -> Self {
        let (verb, noun) = (*VERBS.choose(random).unwrap(), NOUNS.choose(random).unwrap());
        let (marker, is_held) = (format!("zq{number}x"), number >= SERVERS.len() && random.random_bool(0.15));
        // All tools have as many words, since the mean length of a field is the one statistic that spans profiles.
        let poison = if is_held { "\u{200b}" } else { "" };
        let mut definition = tool(&format!("{verb}_{noun}_{marker}"), &format!("Use it to {verb} a {noun}.{poison}"));
        let hint = *[Some(true), Some(false), None].choose(random).unwrap();
        definition["annotations"] = hint.map_or(json!({}), |reads| json!({"readOnlyHint": reads}));
        let effect = match (verb, hint) {
            ("delete", _) => "destructive",
            (_, None) => "unknown",
            ("update", _) | (_, Some(false)) => "write",
            _ => "read",
        };
        Self { server: SERVERS[number % SERVERS.len()], verb, marker, effect, is_held, definition }
    }

    fn name(&self) -> String {
        format!("{}__{}", self.server, self.definition["name"].as_str().unwrap())
    }
}

/// A server, a verb and an effect, each of which may be left open.
struct Rule([Option<&'static str>; 3]);

impl Rule {
    fn draw(random: &mut StdRng) -> Self {
        let given = random.random_range(0..3);
        let choices: [&[&str]; 3] = [&SERVERS, &VERBS, &EFFECTS];
        Self(
            [0, 1, 2].map(|field| {
                choices[field].choose(random).copied().filter(|_| field == given || random.random_bool(0.2))
            }),
        )
    }

    fn matches(&self, tool: &Sample) -> bool {
        self.0
            .iter()
            .zip([tool.server, tool.verb, tool.effect])
            .all(|(rule, fact)| rule.is_none_or(|rule| rule == fact))
    }

    fn toml(&self) -> String {
        let fields = self.0.iter().zip([("server", ""), ("tool", "_*"), ("effect", "")]);
        let given = fields.filter_map(|(value, (key, end))| value.map(|value| format!("{key} = '{value}{end}'")));
        format!("{{ {} }}", given.collect::<Vec<_>>().join(", "))
    }
}

fn write_catalog(sandbox: &Sandbox, tools: &[Sample]) -> String {
    let of = |server| tools.iter().filter(|tool| tool.server == server).map(|tool| tool.definition.clone()).collect();
    let servers = SERVERS.into_iter().map(|server| (server, of(server)));
    sandbox.catalog(&servers.filter(|(_, tools): &(_, Vec<Value>)| !tools.is_empty()).collect::<Vec<_>>())
}

fn start(sandbox: &Sandbox, tools: &[Sample], settings: &str, with_model: bool) -> Service {
    let (catalog, config) = (write_catalog(sandbox, tools), sandbox.write("toolscout.toml", settings));
    let arguments = ["--catalog", &catalog, "--config", &config, "--model", "./no-model-here"];
    sandbox.serve(&arguments[..if with_model { 4 } else { 6 }]).with_tools(offered(tools))
}

fn offered(tools: &[Sample]) -> usize {
    tools.iter().filter(|tool| !tool.is_held).count()
}

fn steady(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(steady),
        Value::Object(fields) => {
            fields.retain(|key, value| !(VOLATILE.contains(&key.as_str()) && (key != "id" || value.is_number())));
            fields.values_mut().for_each(steady);
        }
        _ => {}
    }
}

/// Asks about `tool` in every way that a key can.
fn probe(client: &Client, tool: &Sample, other: &Sample, mode: &str) -> Vec<(String, Value)> {
    let (name, query) = (tool.name(), tool.definition["description"].as_str().unwrap());
    let call = json!({"id": "1", "type": "function", "function": {"name": name, "arguments": "{}"}});
    let messages = json!([{"role": "assistant", "tool_calls": [call]}, {"role": "user", "content": "again"}]);
    let selections = [
        json!({"query": query, "k": 3, "min_score": 0, "explain": true, "mode": mode}),
        json!({"query": name, "previous": [name, other.name()], "fallback": true, "format": "anthropic"}),
        json!({"queries": [query, other.marker], "read_only": true, "max_tokens": 200}),
        json!({"messages": messages}),
        json!({"query": query, "why_not": name}),
        json!({"query": query, "servers": [tool.server]}),
        json!({"intent": tool.server}),
        json!({"intent": "chosen"}),
    ];
    let mut answers = Vec::new();
    let mut note = |what: String, answer: Answer| answers.push((what, json!([answer.status, answer.body])));
    for request in selections {
        note(request.to_string(), client.post("/v1/select", request));
    }
    for query in [format!("q={}", tool.marker), format!("server={}", tool.server), format!("effect={}", tool.effect)] {
        note(query.clone(), client.get(&format!("/v1/tools?{query}")));
    }
    for (method, path) in routes(client.service) {
        let body = match path.as_str() {
            "/v1/changes" | "/v1/events" => continue,
            "/v1/call" => json!({"name": name, "arguments": {}}),
            _ => json!({"name": name, "query": query}),
        };
        let path = path.replace("{name}", &name).replace("{id}", tool.server);
        let request = client.request(method.clone(), &path);
        let mut answer = Answer::of(if method == Method::GET { request } else { request.json(&body) });
        answer.body.get_mut("confirmation").map(Value::take);
        note(format!("{method} {path}"), answer);
    }
    note("tools/list".into(), client.mcp("tools/list", json!({})));
    let arguments = [json!({"query": query}), json!({"name": name}), json!({"name": name}), json!({})];
    for (front, arguments) in ["search_tools", "call_read_tool", "call_tool", &name].into_iter().zip(arguments) {
        note(front.into(), client.mcp("tools/call", json!({"name": front, "arguments": arguments})));
    }
    answers.iter_mut().for_each(|(_, answer)| steady(answer));
    answers
}

fn check(seed: u64) {
    let random = &mut StdRng::seed_from_u64(seed);
    let every: Vec<Sample> = (0..48).map(|number| Sample::draw(random, number)).collect();
    let (allow, deny) = ([(); 3].map(|()| Rule::draw(random)), Rule::draw(random));
    let is_visible =
        |tool: &Sample| !tool.is_held && allow.iter().any(|rule| rule.matches(tool)) && !deny.matches(tool);
    let kept = &every[..40];
    let (visible, hidden): (Vec<_>, Vec<_>) = kept.iter().cloned().partition(is_visible);
    let chosen = json!([hidden[0].name(), visible[0].name()]);
    let settings = format!(
        "[policy.profiles.narrow]\nallow = [{}]\ndeny = [{}]\n\
         [select]\npinned = {chosen}\n[select.intents.chosen]\ndescription = 'Chosen'\ntools = [{{ tool = {chosen} }}]",
        allow.each_ref().map(Rule::toml).join(", "),
        deny.toml()
    );

    // Every other case runs degraded, with a model that cannot be loaded.
    let (sandboxes, with_model) = ([Sandbox::new(), Sandbox::new()], seed.is_multiple_of(2));
    let full = start(&sandboxes[0], &every, &settings, with_model);
    write_catalog(&sandboxes[0], kept);
    full.wait_for_tools(offered(kept));
    let twin = start(&sandboxes[1], &visible, &settings, with_model);
    let key = json!({"name": "host", "profile": "narrow", "rights": ["select", "feedback", "call"]});
    let [full, twin] = [&full, &twin].map(|service| Client::with_new_key(service, key.clone()));

    for tool in hidden.sample(random, 4).chain(visible.sample(random, 1)) {
        let (other, mode) = (kept.choose(random).unwrap(), ["hybrid", "lexical", "semantic"].choose(random).unwrap());
        for (answer, expected) in probe(&full, tool, other, mode).iter().zip(probe(&twin, tool, other, mode)) {
            assert!(
                *answer == expected,
                "seed {seed}: {}\n{}\nand without hidden tools\n{}",
                answer.0,
                answer.1,
                expected.1
            );
        }
    }
    let streamed = full.events(Some("0")).until(|event| event.name == "revision");
    for history in [full.get("/v1/changes?limit=1000").ok().to_string(), format!("{streamed:?}")] {
        every.iter().for_each(|tool| assert_eq!(history.contains(&tool.marker), is_visible(tool), "seed {seed}"));
    }
}

#[test]
fn a_key_cannot_tell_a_hidden_tool_from_none() {
    (0..8).for_each(check);
}
