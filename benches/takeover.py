"""Times how long three replicas under load take to replace the one that crawls, when it is killed or paused."""

import argparse
import json
import os
import signal
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from harness import Client, serve, wait_until
from speed.product import LIVE_SERVER


def offers(client: Client, tool: str) -> bool:
    return tool in [offered["tool"] for offered in client.select(query=tool)["tools"]]


def takeover_seconds(binary: Path, database: str, blow: signal.Signals) -> float:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        config = scratch / "mcp.json"
        config.write_text(json.dumps({"mcpServers": {"live": {"command": LIVE_SERVER[0], "args": LIVE_SERVER[1:]}}}))
        arguments = ("--database", database, "--config", config)
        leader, second, third = (stack.enter_context(serve(binary, scratch / name, *arguments)) for name in "abc")
        stack.callback(os.kill, leader.pid, signal.SIGKILL)

        # The next crawler starts a server of its own, which lists the first name again.
        wait_until(lambda: offers(leader.client, "first"), 60)
        leader.client.request("POST", "/v1/call", {"name": "live__rename", "arguments": {"name": "renamed"}})
        wait_until(lambda: offers(second.client, "renamed"), 60)
        load = threading.Thread(target=wait_until, args=(lambda: offers(third.client, "first"), 60, 0))
        wait_until(lambda: offers(third.client, "renamed"), 60)
        load.start()
        started = time.perf_counter()
        os.kill(leader.pid, blow)
        wait_until(lambda: offers(second.client, "first"), 60, pause=0)
        load.join()
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("database", help="the URL of a scratch PostgreSQL database")
    arguments = parser.parse_args()
    for blow in (signal.SIGKILL, signal.SIGSTOP):
        print(f"{blow.name}: {takeover_seconds(arguments.binary, arguments.database, blow):.1f} s")


if __name__ == "__main__":
    main()
