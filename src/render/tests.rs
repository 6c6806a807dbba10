//! Properties of rendering, over random and often broken schemas.

use proptest::prelude::*;
use serde_json::json;

use super::*;

const FORMATS: [Format; 6] =
    [Format::Mcp, Format::OpenaiChat, Format::OpenaiResponses, Format::Anthropic, Format::Gemini, Format::Bedrock];

fn schema() -> impl Strategy<Value = Value> {
    let odd = vec![
        json!({"type": "array"}),
        json!({"type": "Str", "examples": "a", "required": true}),
        json!({"type": ["int", "integer", "null"], "minimum": 1, "exclusiveMinimum": true}),
        json!({"type": "array", "items": [{"type": "string"}, 3]}),
        json!({"$ref": "#/anyOf/0"}),
        json!({"$ref": "#/$defs/missing"}),
        json!({"type": "string", "title": "Title", "enum": ["a", "b"], "default": {"title": "kept"}}),
        json!("string"),
        json!(true),
    ];
    let leaf = prop_oneof![prop::sample::select(odd), "\\PC{0,150}".prop_map(|text| json!({"description": text}))];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            object(inner.clone()),
            prop::collection::vec(inner, 0..3).prop_map(|branches| json!({"anyOf": branches}))
        ]
    })
}

fn object(inner: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    let name = || "a|b|title|\\$c d|é";
    (prop::collection::btree_map(name(), inner, 0..4), prop::collection::vec(name(), 0..3))
        .prop_map(|(properties, required)| json!({"type": "object", "properties": properties, "required": required}))
}

fn tool() -> impl Strategy<Value = Tool> {
    let branches = prop::collection::vec(object(schema()), 1..3).prop_map(|branches| json!({"anyOf": branches}));
    (prop::option::of("\\PC{0,40}|[ .\"/}]{0,9}"), prop_oneof![object(schema()), branches]).prop_map(
        |(description, schema)| {
            Tool::parse(json!({"inputSchema": schema, "name": "a \"tool\"", "description": description})).unwrap()
        },
    )
}

/// Whether the tool takes each of a few arguments.
fn verdicts(schema: &Value) -> Vec<bool> {
    let validator = jsonschema::draft202012::new(schema).unwrap();
    let values = [json!("a"), json!("z"), json!(1), json!([1]), json!({"a": "a"})];
    let calls =
        values.iter().flat_map(|value| [json!({"a": value}), json!({"title": value, "b": value}), json!({"é": value})]);
    calls.map(|arguments| validator.is_valid(&arguments)).collect()
}

proptest! {
    #![proptest_config(crate::seeded(96))]

    #[test]
    fn the_quick_path_gives_the_same_bytes(tool in tool()) {
        prop_assert_eq!(render("s__t", &tool, Style::default()).0, definition("s__t", &tool).to_string());
    }

    #[test]
    fn providers_get_a_valid_schema_with_a_plain_root(tool in tool(), format in prop::sample::select(&FORMATS[1..])) {
        let schema = Repairs::new(format).input_schema(tool.fields()["inputSchema"].clone());
        prop_assert!(jsonschema::draft202012::meta::is_valid(&schema), "{schema}");
        prop_assert!(schema["type"] == "object" && schema["properties"].is_object() && schema.get("anyOf").is_none());
    }

    #[test]
    fn moved_names_and_short_prose_change_no_verdict(original in object(schema())) {
        let expected = verdicts(&Repairs::new(Format::OpenaiChat).input_schema(original.clone()));
        let mut schema = Repairs::new(Format::Anthropic).input_schema(original);
        compact::schema(&mut schema);
        prop_assert_eq!(verdicts(&schema), expected);
    }

    #[test]
    fn a_budget_holds_for_the_sum_and_the_array(
        tools in prop::collection::vec(tool(), 1..5),
        format in prop::sample::select(&FORMATS[..]),
        slack in 0..8_usize,
    ) {
        let style = Style { format, ..Style::default() };
        let mut rendered: Vec<_> = tools.iter().map(|tool| Costs::default().rendered("s__t", tool, style).unwrap()).collect();
        let limit = rendered.iter().map(|rendered| rendered.tokens).sum::<usize>() + slack - 1;
        let mut budget = Budget::new(format, Some(limit));
        rendered.retain(|rendered| budget.take(rendered));
        let definitions: Vec<_> = rendered.iter().rev().map(|rendered| rendered.definition.get()).collect();
        let (open, close) = format.brackets();
        let array = format!("{open}{}{close}", definitions.join(","));
        prop_assert!(definitions.iter().map(|text| count_tokens(text)).sum::<usize>() <= limit);
        prop_assert!(count_tokens(&array) <= limit);
    }
}
