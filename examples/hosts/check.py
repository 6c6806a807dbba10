"""Runs each example against toolscout, real MCP servers and the stand-in provider. `.ci/host-examples` starts it."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from harness import serve, wait_until, write_jsonl
from stand_in import StandIn, Step

HERE = Path(__file__).parent
PEERS = Path(os.environ["PEERS"])
#: Every provider would refuse this schema as it is.
ODD_TOOL = {
    "name": "look_up",
    "inputSchema": {"oneOf": [{"properties": {"$ids": {"type": "array"}}}, {"properties": {"text": {"type": "str"}}}]},
}
MESSAGES = ["What time is it in Tokyo?", "and in Lima?", "Finish ticket 41.", "Thanks!"]


def script(notes: Path) -> list[Step]:
    """A request, a follow-up, a miss that the model recovers from, and small talk."""
    return [
        ("time__get_current_time", {"timezone": "Asia/Tokyo"}),
        None,
        ("time__get_current_time", {"timezone": "America/Lima"}),
        None,
        ("search_tools", {"query": "read a text file"}),
        ("files__read_text_file", {"path": str(notes)}),
        None,
        None,
    ]


def run(command: list[str | Path], address: str, key: str, notes: Path) -> None:
    with StandIn(script(notes)) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{provider.server_port}"
        settings = {"SCOUT_URL": f"http://{address}", "SCOUT_KEY": key, "no_proxy": "127.0.0.1"}
        settings |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "none"}
        settings |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none"}
        settings |= {"PATH": os.environ["PATH"]}
        replies = subprocess.check_output([*command, "model"], input="\n".join(MESSAGES), env=settings, text=True)
        provider.shutdown()
    tokyo, lima, ticket, _ = replies.splitlines()
    assert "+09:00" in tokyo and "-05:00" in lima and ticket == notes.read_text(), replies
    assert len(set(provider.blocks[:4])) == 1, "the follow-up changed the tool block"
    assert "odd__look_up" in provider.blocks[0]
    print(f"ok: {Path(command[-1]).name}")


def main(typescript_example: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (notes := folder / "notes.txt").write_text("Ticket 41: water the plants.")
        servers = {
            "time": {"command": str(PEERS / "mcp2/bin/mcp-server-time")},
            "files": {"command": str(PEERS / "npm/node_modules/.bin/mcp-server-filesystem"), "args": [scratch]},
        }
        (config := folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        (settings := folder / "toolscout.toml").write_text('[select]\npinned = ["odd__look_up"]\n')
        catalog = write_jsonl(folder / "odd.jsonl", [{"server": "odd", "tools": [ODD_TOOL]}])
        files = ("--config", config, "--config", settings, "--catalog", catalog)
        with serve(Path(os.environ["TOOLSCOUT"]), folder / "data", *files) as service:
            client = service.client
            wait_until(lambda: client.status()["servers"] == 3, seconds=120, pause=0.1)
            client.wait_for_vectors()
            key = client.request("POST", "/v1/keys", {"name": "host", "rights": ["select", "call"]})["key"]
            run([sys.executable, HERE / "openai_chat.py"], client.address, key, notes)
            run([sys.executable, HERE / "anthropic_messages.py"], client.address, key, notes)
            run(["node", typescript_example], client.address, key, notes)


if __name__ == "__main__":
    main(sys.argv[1])
