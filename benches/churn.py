"""Crawls 500 loopback servers, a tenth of them hostile, and then edits their tools without pause.

Reports how soon the healthy servers are searchable, and memory, open files and child processes over time.
Needs Linux and Python 3.11: python3 benches/churn.py target/release/toolscout --seconds 600
"""

import argparse
import asyncio
import contextlib
import json
import os
import random
import resource
import statistics
import tempfile
import time
from pathlib import Path

from harness import Client, Json, Service, serve, wait_until

TOOLS_PER_SERVER = 10
HOSTILE_HTTP = ["hang", "garbage", "error", "cursors", "flood", "drip", "reset"]
HOSTILE_STDIO = ["sleep 600 & wait", "echo broken >&2; exit 1", "while :; do echo noise; sleep 0.1; done"]
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n"


def response(status: int, body: bytes = b"") -> bytes:
    head = f"HTTP/1.1 {status} X\r\ncontent-type: application/json\r\nmcp-session-id: 1\r\n"
    return f"{head}content-length: {len(body)}\r\n\r\n".encode() + body


def event(name: str, params: Json) -> bytes:
    return f"data: {json.dumps({'jsonrpc': '2.0', 'method': f'notifications/{name}', 'params': params})}\n\n".encode()


class Server:
    """One MCP server on a port of its own. `kind` is an era or a way to misbehave."""

    def __init__(self, number: int, kind: str) -> None:
        self.number, self.kind, self.edits = number, kind, 0
        self.streams: dict[asyncio.StreamWriter, Json] = {}

    def newest_word(self) -> str:
        return f"mark{self.number}x{self.edits}"

    def edit(self) -> None:
        self.edits += 1
        for stream, params in self.streams.items():
            stream.write(event("tools/list_changed", params))

    def result(self, method: str) -> Json | None:
        capabilities = {"tools": {"listChanged": True}}
        common = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        if method == "server/discover" and self.kind != "handshake":
            return {**common, "supportedVersions": ["2026-07-28"], "capabilities": capabilities}
        if method == "initialize":
            about = {"name": "churn", "version": "1"}
            return {"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": about}
        if method != "tools/list":
            return None
        if self.kind == "cursors":
            return {**common, "tools": [0], "nextCursor": str(random.random())}
        if self.kind == "flood":
            return {**common, "tools": [0]}
        names = [f"task_{self.number}_{index}" for index in range(TOOLS_PER_SERVER - 1)] + [self.newest_word()]
        tools = [{"name": name, "description": f"Runs {name}", "inputSchema": {"type": "object"}} for name in names]
        return {**common, "tools": tools}

    async def stream(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, request: Json) -> None:
        params = {"_meta": {"io.modelcontextprotocol/subscriptionId": request["id"]}} if request else {}
        writer.write(STREAM_HEAD)
        if request:
            writer.write(event("subscriptions/acknowledged", {**params, "notifications": {"toolsListChanged": True}}))
        while self.kind == "flood":
            writer.write(event("tools/list_changed", params) * 20)
            await writer.drain()
            await asyncio.sleep(0.02)
        self.streams[writer] = params
        await reader.read()

    async def misbehave(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self.kind == "hang":
            await reader.read()
        elif self.kind in ("garbage", "error"):
            writer.write(response(200 if self.kind == "garbage" else 500, b"<html>"))
        elif self.kind == "drip":
            writer.write(STREAM_HEAD)
            while True:
                writer.write(b"data: " + b"x" * 1000)
                await writer.drain()
                await asyncio.sleep(0.1)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = int(head.partition(b"content-length:")[2].partition(b"\r")[0] or 0)
                request = json.loads(await reader.readexactly(length) or "{}")
                if self.kind not in ("stateless", "handshake", "cursors", "flood"):
                    await self.misbehave(reader, writer)
                    break
                if head.startswith(b"get") or request.get("method") == "subscriptions/listen":
                    await self.stream(reader, writer, request)
                    break
                if "id" not in request:
                    writer.write(response(202))
                    continue
                result = self.result(request["method"])
                outcome = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
                writer.write(response(200, json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}).encode()))
        self.streams.pop(writer, None)
        writer.close()


async def until_searchable(client: Client, server: Server) -> None:
    word = server.newest_word()

    def is_found() -> bool:
        return [tool["tool"] for tool in client.select(query=word, mode="lexical", k=1)["tools"]] == [word]

    await asyncio.to_thread(wait_until, is_found, 30)


def footprint(service: Service) -> Json:
    """Processes are counted by a variable that they inherit, so that orphans count too."""
    processes = 0
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            processes += f"CHURN={os.getpid()}\0".encode() in environment.read_bytes()
    open_files = len(os.listdir(f"/proc/{service.pid}/fd"))
    return {"rss_mb": round(service.memory_mb()), "open_files": open_files, "processes": processes}


async def start_servers(count: int) -> tuple[list[Server], Json]:
    healthy, entries = [], {}
    hostile = HOSTILE_HTTP + HOSTILE_STDIO
    for number in range(count):
        kind = hostile[number // 10 % len(hostile)] if number % 10 == 0 else ["stateless", "handshake"][number % 2]
        entry: Json = {"command": "sh", "args": ["-c", kind], "env": {"CHURN": str(os.getpid())}}
        if kind not in HOSTILE_STDIO:
            server = Server(number, kind)
            listener = await asyncio.start_server(server.serve, "127.0.0.1", 0)
            entry = {"url": f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/mcp"}
            if kind not in hostile:
                healthy.append(server)
        entries[f"server{number:03}"] = entry
    return healthy, entries


async def churn(service: Service, healthy: list[Server], seconds: float, rate: int) -> Json:
    """Each second, edits `rate` servers, cuts one stream, and times one more edit until it is searchable."""
    chance, start = random.Random(1), time.monotonic()
    samples: list[Json] = []
    delays = []
    while (elapsed := time.monotonic() - start) < seconds:
        if elapsed >= len(samples) * seconds / 10:
            samples.append({"second": round(elapsed), **footprint(service)})
        for server in chance.sample(healthy, rate):
            server.edit()
            await asyncio.sleep(1 / rate)
        for stream in list(chance.choice(healthy).streams):
            stream.close()
        timed, edited = chance.choice(healthy), time.monotonic()
        timed.edit()
        await until_searchable(service.client, timed)
        delays.append(1000 * (time.monotonic() - edited))
    for server in healthy:
        await until_searchable(service.client, server)
    samples.append({"second": round(time.monotonic() - start), **footprint(service)})
    edits = sum(server.edits for server in healthy)
    return {"edits": edits, "edit_to_searchable_p50_ms": round(statistics.median(delays)), "samples": samples}


async def measure(options: argparse.Namespace, folder: Path) -> Json:
    healthy, entries = await start_servers(options.servers)
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": entries}))
    with contextlib.ExitStack() as running:
        start = time.monotonic()
        serving = serve(options.toolscout, folder / "data", "--config", folder / "mcp.json")
        service = await asyncio.to_thread(running.enter_context, serving)
        tools = len(healthy) * TOOLS_PER_SERVER
        await asyncio.to_thread(wait_until, lambda: service.client.status()["tools"] == tools, 120, 0.02)
        report = {"servers": options.servers, "healthy_searchable_s": round(time.monotonic() - start, 2)}
        return report | await churn(service, healthy, options.seconds, options.rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolscout", type=Path, help="the binary")
    parser.add_argument("--servers", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=600, help="how long to churn")
    parser.add_argument("--rate", type=int, default=20, help="edits a second")
    options = parser.parse_args()
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(asyncio.run(measure(options, Path(folder))), indent=1))


if __name__ == "__main__":
    main()
