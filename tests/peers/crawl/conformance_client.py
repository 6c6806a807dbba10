"""The client that the conformance suite starts: toolscout adds the URL, logs in if asked, and calls each tool."""

import json
import os
import sys
import tempfile
from pathlib import Path

from scout import Json, Scout

CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
# The suite expects this very text as the client id. Nothing fetches it.
CLIENT_METADATA = ["--client-metadata-url", "https://conformance-test.local/client-metadata.json"]
LOGINS = 3


def client_options() -> list[str]:
    if "client_id" not in CONTEXT:
        return []
    grant = ["--client-credentials"] if "client-credentials" in SCENARIO else []
    return ["--client-id", CONTEXT["client_id"], "--client-secret", CONTEXT["client_secret"], *grant]


def calls(tools: list[Json]) -> list[Json]:
    if "toolCalls" in CONTEXT:
        # A null that the schema forbids would be refused before it is sent, so the argument is left out instead.
        return [
            step | {"arguments": {name: value for name, value in step["arguments"].items() if value is not None}}
            for step in CONTEXT["toolCalls"]
        ]
    examples = {"number": 2, "string": "text", "object": tools[0]["inputSchema"] if tools else {}}

    def arguments(schema: Json) -> Json:
        return {name: examples[schema["properties"][name].get("type", "object")] for name in schema.get("required", [])}

    return [{"name": tool["name"], "arguments": arguments(tool["inputSchema"])} for tool in tools]


def wants_login(scout: Scout) -> bool:
    """Lists the tools and calls each. Says whether the server turned any of that down."""
    if scout.run("servers", "list", "--json")["servers"][0]["state"] == "needs_login":
        return True
    planned = calls(scout.run("export").get("tools", []))
    with scout.host() as call:
        results = [call("call_tool", step | {"name": f"peer__{step['name']}"}) for step in planned]
    print(results)
    return "servers login" in json.dumps(results)


with tempfile.TemporaryDirectory() as folder:
    scout = Scout(Path(folder), "--model", "none")
    scout.run("servers", "add", "peer", sys.argv[-1], "--json", *client_options())
    for _ in range(LOGINS):
        if not (wants_login(scout) and scout.log_in("peer", *(CLIENT_METADATA if "cimd" in SCENARIO else []))):
            break
