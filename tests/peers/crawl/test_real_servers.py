"""Crawls the reference servers, and servers on both major versions of the Python SDK."""

import contextlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest
from scout import Scout

PEERS = Path(os.environ["PEERS"])
NPM = PEERS / "npm/node_modules/.bin"
SDK_SERVER = str(Path(__file__).with_name("sdk_server.py"))
# server-everything would listen on every interface.
ON_LOOPBACK = (
    "data:text/javascript,import {Server} from 'node:net'; const {listen} = Server.prototype;"
    "Server.prototype.listen = function (port, ready) { return listen.call(this, port, '127.0.0.1', ready) }"
)


def wait_until(holds):
    deadline = time.monotonic() + 90
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def listen():
    """Starts a command whose `PORT` argument or variable is a free port, and gives its base URL."""
    with contextlib.ExitStack() as running:

        def start(*command):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            command = [str(port) if word == "PORT" else word for word in command]
            server = running.enter_context(subprocess.Popen(command, env={**os.environ, "PORT": str(port)}))
            running.callback(server.kill)
            wait_until(lambda: is_listening(port))
            return f"http://127.0.0.1:{port}"

        yield start


def scout_on(folder, entries, *options):
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": entries}, default=str))
    return Scout(folder, "--config", str(folder / "mcp.json"), *options)


def test_reference_servers(tmp_path, listen):
    everything = ["node", "--import", ON_LOOPBACK, NPM / "mcp-server-everything"]
    entries = {
        "everything": {"command": NPM / "mcp-server-everything"},
        "everything-http": {"url": listen(*everything, "streamableHttp") + "/mcp"},
        "everything-sse": {"url": listen(*everything, "sse") + "/sse"},
        "filesystem": {"command": NPM / "mcp-server-filesystem", "args": [tmp_path]},
        "git": {"command": PEERS / "mcp2/bin/mcp-server-git"},
        "memory": {"command": NPM / "mcp-server-memory"},
        "time": {"command": PEERS / "mcp2/bin/mcp-server-time"},
    }
    scout = scout_on(tmp_path, entries)
    servers = scout.run("servers", "list", "--json")["servers"]
    assert {
        server["id"]: (server["state"], server["transport"], server["era"], server["tools"]) for server in servers
    } == {
        "everything": ("ready", "stdio", "handshake", 13),
        "everything-http": ("ready", "http", "handshake", 13),
        "everything-sse": ("ready", "sse", "handshake", 13),
        "filesystem": ("ready", "stdio", "handshake", 14),
        "git": ("ready", "stdio", "stateless", 12),
        "memory": ("ready", "stdio", "handshake", 9),
        "time": ("ready", "stdio", "stateless", 2),
    }
    best = scout.run("search", "What changed in the last commits?", "-k", "3", "--json")["tools"]
    assert "git" in [tool["server"] for tool in best]
    assert '"taskSupport":"required"' in subprocess.check_output([*scout.command, "export"], env=scout.env, text=True)


@pytest.mark.parametrize(
    ("sdk", "transport", "era"),
    [
        ("mcp1", "stdio", "handshake"),
        ("mcp1", "streamable-http", "handshake"),
        ("mcp1", "sse", "handshake"),
        ("mcp2", "stdio", "stateless"),
        ("mcp2", "streamable-http", "stateless"),
    ],
)
def test_a_tool_that_a_python_sdk_server_adds_can_be_found_and_called(tmp_path, listen, sdk, transport, era):
    python = PEERS / sdk / "bin/python"
    entry = {"command": python, "args": [SDK_SERVER, transport]}
    if transport != "stdio":
        entry = {"url": listen(python, SDK_SERVER, transport, "PORT") + ("/sse" if transport == "sse" else "/mcp")}
    scout = scout_on(tmp_path, {"garden": entry}, "--model", "none")
    with scout.host() as call:
        wait_until(lambda: "garden__grow" in json.dumps(call("search_tools", {"query": "grow"})))
        assert "grown" in json.dumps(call("call_tool", {"name": "garden__grow", "arguments": {}}))
        wait_until(lambda: "garden__water_plants" in json.dumps(call("search_tools", {"query": "water the plants"})))
        poured = call("call_tool", {"name": "garden__water_plants", "arguments": {"litres": 2}})
        assert "poured 2 litres" in json.dumps(poured)
        assert scout.run("servers", "list", "--json")["servers"][0]["era"] == era
