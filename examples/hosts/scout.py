"""The two requests that a host makes to toolscout. Set SCOUT_KEY to a key with the select and call rights."""

import json
import os
import urllib.error
import urllib.request
from typing import Any

URL = os.environ.get("SCOUT_URL", "http://127.0.0.1:7700")


def post(path: str, body: dict[str, Any]) -> Any:
    headers = {"Authorization": f"Bearer {os.environ['SCOUT_KEY']}", "Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(URL + path, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


class Tools:
    """The tools of one conversation."""

    def __init__(self, format: str) -> None:
        self.format = format
        self.names: list[str] = []
        self.selection_id = ""

    def select(self, messages: list[Any]) -> Any:
        """The fields to add to the next request to the provider."""
        request = {"messages": messages, "format": self.format, "previous": self.names, "fallback": True}
        answer = post("/v1/select", request)
        self.names = [tool["name"] for tool in answer["tools"]]
        self.selection_id = answer["selection_id"]
        return answer["params"]

    def call(self, name: str, arguments: object) -> str:
        """The tool's text, or a refusal that the model can act on."""
        try:
            result = post("/v1/call", {"name": name, "arguments": arguments, "selection_id": self.selection_id})
        except urllib.error.HTTPError as refusal:
            return f"error: {json.load(refusal)['error']['message']}"
        return "\n".join(block["text"] for block in result["content"] if block["type"] == "text")
