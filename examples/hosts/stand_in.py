"""A loopback stand-in for OpenAI and Anthropic. It refuses what they refuse, and plays a script in place of a model."""

import json
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from provider_rules import faults, unwrap

#: A tool's name and arguments, or `None` for a reply that repeats the last result.
Step = tuple[str, dict[str, Any]] | None
FORMAT_OF_PATH = {
    "/v1/chat/completions": "openai-chat",
    "/v1/responses": "openai-responses",
    "/v1/messages": "anthropic",
}


class Refusal(Exception):
    pass


class StandIn(HTTPServer):
    def __init__(self, script: Iterable[Step]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = list(script)
        #: The `tools` of each request, as JSON.
        self.blocks: list[str] = []
        self.open_call: str | None = None

    def answer(self, format: str, request: Any) -> Any:
        names = offered(format, request)
        self.blocks.append(json.dumps(request.get("tools")))
        call_id, result = last_result(request.get("messages") or request["input"])
        if call_id != self.open_call:
            raise Refusal(f"the last message must be the result of {self.open_call}")
        step, self.open_call = self.script.pop(0), None
        if step is None:
            return reply(format, result.replace("\n", " ") or "You are welcome.")
        if step[0] not in names:
            raise Refusal(f"the model needs {step[0]}, but was offered {names}")
        self.open_call = f"call_{len(self.blocks)}"
        return tool_call(format, self.open_call, *step)


def offered(format: str, request: Any) -> list[str]:
    tools = request.get("tools")
    if tools is not None and not 1 <= len(tools) <= 128:
        raise Refusal("`tools` must hold 1 to 128 tools")
    names = [unwrap(format, tool)[0]["name"] for tool in tools or []]
    if len(set(names)) < len(names):
        raise Refusal("tool names must be unique")
    for name, tool in zip(names, tools or [], strict=True):
        for fault in faults(format, tool):
            raise Refusal(f"{name}: {fault}")
    return names


def last_result(messages: list[Any]) -> tuple[str | None, str]:
    last = messages[-1]["content"][0] if isinstance(messages[-1].get("content"), list) else messages[-1]
    call_id = last.get("tool_call_id") or last.get("call_id") or last.get("tool_use_id")
    return call_id, last.get("output", last.get("content")) if call_id else ""


def reply(format: str, text: str) -> Any:
    if format == "openai-chat":
        return {"choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}]}
    if format == "openai-responses":
        message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        return {"object": "response", "output": [message]}
    return {"type": "message", "role": "assistant", "content": [{"type": "text", "text": text}]}


def tool_call(format: str, call_id: str, name: str, arguments: dict[str, Any]) -> Any:
    function = {"name": name, "arguments": json.dumps(arguments)}
    if format == "openai-chat":
        message = {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}
        return {"choices": [{"index": 0, "finish_reason": "tool_calls", "message": message}]}
    if format == "openai-responses":
        return {"object": "response", "output": [{"type": "function_call", "call_id": call_id, **function}]}
    block = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
    return {"type": "message", "role": "assistant", "content": [block]}


class Handler(BaseHTTPRequestHandler):
    server: StandIn

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            status, answer = 200, self.server.answer(FORMAT_OF_PATH[self.path], request)
        except Refusal as refusal:
            status, answer = 400, {"error": {"type": "invalid_request_error", "message": str(refusal)}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
