"""Runs `toolscout serve` over some servers."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
PEERS = Path(os.environ["PEERS"])
NPM = PEERS / "npm/node_modules/.bin"


@dataclass
class Service:
    #: The command line without its subcommand.
    command: list[str]
    url: str
    #: It may select and call.
    key: str


@contextlib.contextmanager
def serve(folder: Path, servers: dict[str, Any], settings: str) -> Iterator[Service]:
    (folder / "servers.json").write_text(json.dumps({"mcpServers": servers}))
    (folder / "toolscout.toml").write_text(f"configs = ['servers.json']\n{settings}\n[crawl]\nwait_seconds = 120")
    command = [os.environ["TOOLSCOUT"], "--data-dir", str(folder / "data"), "--config", str(folder / "toolscout.toml")]
    issue = [*command, "keys", "create", "host", "--right", "select", "--right", "call"]
    key = subprocess.check_output(issue, text=True).strip()
    log = folder / "serve.log"
    with log.open("w") as stderr:
        process = subprocess.Popen([*command, "serve", "--listen", "127.0.0.1:0"], stderr=stderr)
    try:
        while "listening on" not in log.read_text():
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        # It returns once every server has listed and every tool has its vector.
        subprocess.run([*command, "search", "anything"], stdout=subprocess.DEVNULL, check=True)
        yield Service(command, log.read_text().split("listening on ")[1].split()[0] + "/mcp", key)
    finally:
        process.terminate()
        process.wait()
