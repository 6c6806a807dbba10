"""A stdio server of revision 2026-07-28 with the tools that the conformance suite's server scenarios ask for."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
Tool = Callable[[Json], Json]

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"}
RESOURCE = {"type": "resource", "resource": {"uri": "test://resource", "mimeType": "text/plain", "text": "Embedded"}}
PROMPT = [{"role": "user", "content": {"type": "text", "text": "What is the capital of France?"}}]
SAMPLING = {"method": "sampling/createMessage", "params": {"messages": PROMPT, "maxTokens": 100}}
ROOTS = {"method": "roots/list", "params": {}}
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"


class Refusal(Exception):
    """Its argument is a JSON-RPC error."""


def send(message: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def form(message: str, **fields: Json) -> Json:
    schema = {"type": "object", "properties": fields}
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}


def gives(*content: Json, **fields: Any) -> Tool:
    return lambda _: {"content": content, **fields}


def asks(*rounds: Json, with_state: bool = False) -> Tool:
    """A tool that needs the answers to each round of input requests, and then echoes the last ones."""
    states = [f"round {number}" for number in range(len(rounds))]

    def tool(params: Json) -> Json:
        state, answers = params.get("requestState", states[0]), params.get("inputResponses", {})
        if state not in states:
            raise Refusal({"code": -32602, "message": "the state was altered"})
        number = states.index(state)
        number += all(isinstance(answers.get(key), dict) for key in rounds[number])
        if number == len(rounds):
            return {"content": [text(f"state-ok {json.dumps(answers)}")]}
        waiting = {"resultType": "input_required", "inputRequests": rounds[number]}
        return waiting | ({"requestState": states[number]} if with_state else {})

    return tool


def report_progress(params: Json) -> Json:
    for progress in [0, 50, 100]:
        report = {"progressToken": params["_meta"]["progressToken"], "progress": progress, "total": 100}
        send({"method": "notifications/progress", "params": report})
        time.sleep(0.05)
    return {"content": [text("Done")]}


def ask_what_is_declared(params: Json) -> Json:
    kinds = {"sampling": SAMPLING, "elicitation": NAME}
    return asks({kind: kinds[kind] for kind in kinds if kind in params["_meta"][CAPABILITIES]})(params)


def need_sampling(params: Json) -> Json:
    if "sampling" not in params["_meta"][CAPABILITIES]:
        raise Refusal({"code": -32021, "message": "needs sampling", "data": {"requiredCapabilities": {"sampling": {}}}})
    return {"content": [text("Done")]}


def change_tools(_: Json) -> Json:
    global edition
    edition += 1
    for meta in subscriptions:
        send({"method": "notifications/tools/list_changed", "params": {"_meta": meta}})
    return {"content": [text("Done")]}


STRING = {"type": "string"}
NAME = form("What is your name?", name=STRING)
DEFAULTS = form(
    "Check these",
    name={"type": "string", "default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    verified={"type": "boolean", "default": True},
)
OPTIONS = ["option1", "option2", "option3"]
TITLED = [{"const": f"value{number}", "title": f"Option {number}"} for number in [1, 2, 3]]
ENUMS = form(
    "Choose",
    untitledSingle={"type": "string", "enum": OPTIONS},
    titledSingle={"type": "string", "oneOf": TITLED},
    legacyEnum={"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
    untitledMulti={"type": "array", "items": {"type": "string", "enum": OPTIONS}},
    titledMulti={"type": "array", "items": {"anyOf": TITLED}},
)
TOOLS: dict[str, Tool] = {
    "test_simple_text": gives(text("This is a simple text response for testing.")),
    "test_image_content": gives(IMAGE),
    "test_audio_content": gives(AUDIO),
    "test_embedded_resource": gives(RESOURCE),
    "test_multiple_content_types": gives(text("Several"), IMAGE, RESOURCE),
    "test_error_handling": gives(text("This tool fails"), isError=True),
    "test_custom_headers": gives(text("Done")),
    "test_logging_tool": gives(text("Done")),
    "json_schema_2020_12_tool": gives(text("Done")),
    "test_tool_with_progress": report_progress,
    "test_missing_capability": need_sampling,
    "test_trigger_tool_change": change_tools,
    "test_sampling": asks({"answer": SAMPLING}),
    "test_elicitation": asks({"user": form("Who are you?", username=STRING, email=STRING)}),
    "test_streaming_elicitation": asks({"user_name": NAME}),
    "test_elicitation_sep1034_defaults": asks({"values": DEFAULTS}),
    "test_elicitation_sep1330_enums": asks({"values": ENUMS}),
    "test_input_required_result_elicitation": asks({"user_name": NAME}),
    "test_input_required_result_sampling": asks({"capital_question": SAMPLING}),
    "test_input_required_result_list_roots": asks({"client_roots": ROOTS}),
    "test_input_required_result_capabilities": ask_what_is_declared,
    "test_input_required_result_tampered_state": asks({"user_name": NAME}, with_state=True),
    "test_input_required_result_request_state": asks(
        {"confirm": form("Sure?", ok={"type": "boolean"})}, with_state=True
    ),
    "test_input_required_result_multiple_inputs": asks(
        {"user_name": NAME, "greeting": SAMPLING, "client_roots": ROOTS}, with_state=True
    ),
    "test_input_required_result_multi_round": asks(
        {"step1": NAME}, {"step2": form("What is your favorite color?", color=STRING)}, with_state=True
    ),
}
SCHEMAS: dict[str, Json] = {
    "test_custom_headers": {"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}},
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": STRING}}},
        "properties": {
            "address": {"$ref": "#/$defs/address"},
            "contactMethod": STRING,
            "phone": STRING,
            "email": STRING,
        },
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}
edition = 1
subscriptions: list[Json] = []


def answer(method: str, params: Json) -> Json:
    fresh = {"ttlMs": 0, "cacheScope": "private"}
    if method == "server/discover":
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {"listChanged": True}}, **fresh}
    if method == "tools/list":
        schemas = {name: {"type": "object", **SCHEMAS.get(name, {})} for name in TOOLS}
        tools = [{"name": name, "description": f"Edition {edition}", "inputSchema": schemas[name]} for name in TOOLS]
        return {"tools": tools, **fresh}
    if method == "tools/call":
        return TOOLS[params["name"]](params)
    raise Refusal({"code": -32601, "message": "no such method"})


def main() -> None:
    for request in filter(lambda message: "id" in message, map(json.loads, sys.stdin)):
        if request["method"] == "subscriptions/listen":
            subscriptions.append({"io.modelcontextprotocol/subscriptionId": request["id"]})
            granted = {"_meta": subscriptions[-1], "notifications": {"toolsListChanged": True}}
            send({"method": "notifications/subscriptions/acknowledged", "params": granted})
            continue
        try:
            result = answer(request["method"], request.get("params", {}))
            send({"id": request["id"], "result": {"resultType": "complete", **result}})
        except Refusal as refusal:
            send({"id": request["id"], "error": refusal.args[0]})


if __name__ == "__main__":
    main()
