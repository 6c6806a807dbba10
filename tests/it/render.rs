//! Definitions in each provider's format.

use serde_json::{Value, json};

use crate::support::{Sandbox, Service};

const PROVIDERS: [(&str, &str); 5] = [
    ("openai-chat", "/function/parameters"),
    ("openai-responses", "/parameters"),
    ("anthropic", "/input_schema"),
    ("gemini", "/parametersJsonSchema"),
    ("bedrock", "/toolSpec/inputSchema/json"),
];

/// Serves one tool, called `s__t`.
fn serve(mut tool: Value) -> (Service, Sandbox) {
    let sandbox = Sandbox::new();
    tool["name"] = "t".into();
    let catalog = sandbox.catalog(&[("s", vec![tool])]);
    (sandbox.serve(&["--catalog", &catalog, "--model", "none"]).with_tools(1), sandbox)
}

fn select(service: &Service, format: &str) -> Value {
    service.select(json!({"query": "s__t", "format": format}))
}

/// The schema in one provider's format, and the repairs that it took.
fn repaired(service: &Service, format: &str) -> (Value, String) {
    let tool = &select(service, format)["tools"][0];
    let pointer = PROVIDERS.iter().find(|provider| provider.0 == format).unwrap().1;
    (tool["definition"].pointer(pointer).unwrap().clone(), tool["repairs"].to_string())
}

#[test]
fn each_format_has_its_providers_shape() {
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    let (service, _sandbox) = serve(json!({"description": "Reads.", "inputSchema": schema, "_meta": {"a": 1}}));
    let fields = |schema_field: &str| json!({"name": "s__t", "description": "Reads.", schema_field: schema});
    let flat =
        json!({"type": "function", "name": "s__t", "description": "Reads.", "parameters": schema, "strict": false});
    let spec = json!({"toolSpec": {"name": "s__t", "description": "Reads.", "inputSchema": {"json": schema}}});
    for (format, params) in [
        ("openai-chat", json!({"tools": [{"type": "function", "function": fields("parameters")}]})),
        ("openai-responses", json!({"tools": [flat]})),
        ("anthropic", json!({"tools": [fields("input_schema")]})),
        ("gemini", json!({"tools": [{"functionDeclarations": [fields("parametersJsonSchema")]}]})),
        ("bedrock", json!({"toolConfig": {"tools": [spec]}})),
    ] {
        let answer = select(&service, format);
        assert_eq!((&answer["params"], answer["tools"][0].get("repairs")), (&params, None));
        assert_eq!(service.select(json!({"query": "zzqx", "format": format}))["params"], json!({}));
    }
    let tool = &select(&service, "mcp")["tools"][0];
    assert_eq!(
        tool["definition"],
        json!({"name": "s__t", "description": "Reads.", "inputSchema": schema, "_meta": {"a": 1}})
    );
    assert_eq!(tool["tokens"], tiktoken::encoding::o200k_base().count(&tool["definition"].to_string()));
}

#[test]
fn a_root_of_alternatives_becomes_one_object_with_every_argument() {
    let (service, _sandbox) = serve(json!({"inputSchema": {
        "$defs": {"ByName": {"properties": {"kind": {"const": "name"}, "name": {"$ref": "#/anyOf/0/properties/id"}}, "required": ["kind", "name"]}},
        "anyOf": [
            {"properties": {"kind": {"const": "id"}, "id": {"type": "string"}}, "required": ["kind", "id"]},
            {"$ref": "#/$defs/ByName"},
        ],
    }}));
    for (format, _) in PROVIDERS {
        let (schema, repairs) = repaired(&service, format);
        assert!(schema["type"] == "object" && schema.get("anyOf").is_none() && repairs.contains("anyOf"), "{schema}");
        assert_eq!(schema["properties"].as_object().unwrap().keys().collect::<Vec<_>>(), ["kind", "id", "name"]);
        assert_eq!(schema["description"], "Give kind and id, or kind and name.");
        assert!(jsonschema::is_valid(&schema, &json!({"kind": "name", "name": "a"})));
        assert!(!jsonschema::is_valid(&schema, &json!({"kind": "name", "name": 1})));
        assert!(!jsonschema::is_valid(&schema, &json!({"id": "a"})));
    }
    assert_eq!(select(&service, "bedrock")["tools"][0]["definition"]["toolSpec"]["description"], "t");
    assert_eq!(select(&service, "mcp")["tools"][0]["definition"]["inputSchema"]["type"], "object");
}

#[test]
fn a_repair_is_made_only_where_the_provider_needs_it() {
    let properties = json!({"tags": {"type": "array"}, "$top": {"type": "integer"}});
    let schema =
        json!({"type": "object", "properties": properties, "required": ["$top"], "additionalProperties": false});
    let (service, _sandbox) = serve(json!({"description": "Lists.", "inputSchema": schema}));

    let (openai, repairs) = repaired(&service, "openai-chat");
    assert_eq!(openai["properties"], json!({"tags": {"type": "array", "items": {}}, "$top": {"type": "integer"}}));
    assert!(repairs.contains("tags is an array without"), "{repairs}");

    let (anthropic, repairs) = repaired(&service, "anthropic");
    assert_eq!(anthropic["properties"], json!({"tags": {"type": "array"}}));
    assert!(repairs.contains("$top"), "{repairs}");
    assert!(
        jsonschema::is_valid(&anthropic, &json!({"$top": 1}))
            && !jsonschema::is_valid(&anthropic, &json!({"$top": "a"}))
    );
}

#[test]
fn compact_shortens_prose_and_nothing_else() {
    let prose = format!("Finds a page, e.g. home. {}", "More words follow and follow, ".repeat(20));
    let title = json!({"type": "string", "title": "Title", "description": prose, "enum": [prose], "examples": ["a"]});
    let (service, _sandbox) =
        serve(json!({"description": prose, "inputSchema": {"type": "object", "properties": {"title": title}}}));
    let tool = &service.select(json!({"query": "s__t", "compact": true}))["tools"][0];
    let short = "Finds a page, e.g. home.";
    assert_eq!(tool["definition"]["description"], short);
    assert_eq!(
        tool["definition"]["inputSchema"]["properties"]["title"],
        json!({"type": "string", "description": short, "enum": [prose]})
    );
    assert!(tool["tokens"].as_u64() < select(&service, "mcp")["tools"][0]["tokens"].as_u64());
}

#[test]
fn the_providers_own_tool_search_gets_its_answer() {
    let (service, _sandbox) = serve(json!({"description": "Reads."}));
    let search =
        |query: &str, format: &str| service.select(json!({"query": query, "format": format, "search_call_id": "c\"1"}));

    let anthropic = search("s__t", "anthropic");
    let reference = json!({"type": "tool_reference", "tool_name": "s__t"});
    assert_eq!(
        anthropic["search_result"],
        json!({"type": "tool_result", "tool_use_id": "c\"1", "content": [reference]})
    );
    assert_eq!(anthropic["params"]["tools"][0]["defer_loading"], true);
    assert_eq!(search("zzqx", "anthropic")["search_result"]["content"][0]["type"], "text");

    let openai = search("s__t", "openai-responses");
    let tools = [&openai["tools"][0]["definition"]];
    assert_eq!(
        openai["search_result"],
        json!({"type": "tool_search_output", "execution": "client", "status": "completed", "call_id": "c\"1", "tools": tools})
    );
}
