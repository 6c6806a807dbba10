"""Drives the toolscout binary as its users do: by its command line, and as an MCP host on stdio."""

import contextlib
import json
import os
import subprocess
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HOST_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}


class Scout:
    """toolscout with a folder of its own."""

    def __init__(self, folder: Path, *options: str) -> None:
        self.command = [os.environ["TOOLSCOUT"], "--data-dir", str(folder / "data"), *options]
        self.env = {**os.environ, "XDG_CONFIG_HOME": str(folder), "TOOLSCOUT_CRAWL_WAIT_SECONDS": "60"}

    def run(self, *arguments: str) -> Json:
        """The JSON that a command prints, whatever its exit status."""
        printed = subprocess.run([*self.command, *arguments], env=self.env, stdout=subprocess.PIPE, check=False).stdout
        answer: Json = json.loads(printed or "{}")
        return answer

    def log_in(self, server: str, *options: str) -> bool:
        """Runs `servers login` and plays the browser. False if the login itself fails."""
        command = [*self.command, "servers", "login", server, "--no-browser", *options]
        with subprocess.Popen(
            command, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as login:
            assert login.stderr and login.stdout
            for line in login.stderr:
                if line.startswith("http"):
                    urllib.request.urlopen(line.strip(), timeout=30).close()
                print(line, end="")
            return bool(login.stdout.read())

    @contextlib.contextmanager
    def host(self) -> Iterator[Callable[[str, Json], Json]]:
        """Gives a function that calls a tool of `toolscout mcp`, and agrees to whatever that asks."""
        pipe = subprocess.PIPE
        with subprocess.Popen([*self.command, "mcp"], env=self.env, stdin=pipe, stdout=pipe, text=True) as process:
            sent = 0

            def send(params: Json) -> Json:
                nonlocal sent
                assert process.stdin and process.stdout
                sent += 1
                request = {
                    "jsonrpc": "2.0",
                    "id": sent,
                    "method": "tools/call",
                    "params": params | {"_meta": HOST_META},
                }
                print(json.dumps(request), file=process.stdin, flush=True)
                answer: Json = next(answer for answer in map(json.loads, process.stdout) if answer.get("id") == sent)
                return dict(answer.get("result", answer))

            def call(tool: str, arguments: Json) -> Json:
                params = {"name": tool, "arguments": arguments}
                result = send(params)
                while result.get("resultType") == "input_required":
                    consent = {"action": "accept", "content": {"confirmed": True}}
                    state = {key: result[key] for key in ["requestState"] if key in result}
                    result = send(params | state | {"inputResponses": dict.fromkeys(result["inputRequests"], consent)})
                return result

            yield call
