"""The rules that each provider documents for tool definitions, written apart from the code that has to meet them."""

import re
from collections.abc import Iterator
from typing import Any

FORMATS = ("mcp", "openai-chat", "openai-responses", "anthropic", "gemini", "bedrock")
TYPES = {"string", "number", "integer", "boolean", "array", "object", "null"}
KINDS: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("description", "title", "pattern", "format", "$ref"), str),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), (int, float)),
    **dict.fromkeys(("required", "enum", "examples", "anyOf", "oneOf", "allOf", "prefixItems"), list),
    **dict.fromkeys(("properties", "patternProperties", "$defs", "definitions"), dict),
    **dict.fromkeys(("items", "additionalProperties", "not"), (dict, bool)),
}


def unwrap(format: str, definition: Any) -> tuple[Any, Any]:
    """The fields that hold the name and description, and the input schema."""
    if format == "openai-chat":
        return definition["function"], definition["function"]["parameters"]
    if format == "bedrock":
        return definition["toolSpec"], definition["toolSpec"]["inputSchema"]["json"]
    field = {"mcp": "inputSchema", "anthropic": "input_schema", "gemini": "parametersJsonSchema"}
    return definition, definition[field.get(format, "parameters")]


def faults(format: str, definition: Any) -> Iterator[str]:
    """Each reason for which the provider would refuse a request that holds `definition`."""
    fields, schema = unwrap(format, definition)
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", fields["name"]):
        yield "invalid name"
    if schema.get("type") != "object":
        yield "the root is not an object"
    if format == "mcp":
        if not all(isinstance(argument, dict) for argument in schema.get("properties", {}).values()):
            yield "an argument is not a schema object"
        return
    if format.startswith("openai") and (definition.get("type") != "function" or "properties" not in schema):
        yield "not a function with properties"
    if format == "openai-responses" and definition.get("strict") is not False:
        yield "strict mode would make optional arguments mandatory"
    if format == "bedrock" and not fields.get("description"):
        yield "empty description"
    yield from (f"{word} at the root" for word in ("anyOf", "oneOf", "allOf", "enum", "not") if word in schema)
    yield from schema_faults(format, schema)


def schema_faults(format: str, schema: Any) -> Iterator[str]:
    if not isinstance(schema, dict):
        yield from () if isinstance(schema, bool) else ["not a schema"]
        return
    for word, kind in KINDS.items():
        if word in schema and (not isinstance(schema[word], kind) or ("imum" in word and schema[word] is True)):
            yield f"invalid {word}"
            return
    types = schema.get("type", [])
    types = set(types if isinstance(types, list) else [types])
    if not types <= TYPES:
        yield "unknown type"
    if format in ("anthropic", "bedrock"):
        if not all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in schema.get("properties", {})):
            yield "invalid property name"
    elif "array" in types and "items" not in schema:
        yield "array without items"
    inner = [schema[word] for word in ("items", "additionalProperties", "not") if word in schema]
    inner += [part for word in ("anyOf", "oneOf", "allOf", "prefixItems") for part in schema.get(word, [])]
    for word in ("properties", "patternProperties", "$defs", "definitions"):
        inner += schema.get(word, {}).values()
    for part in inner:
        yield from schema_faults(format, part)
