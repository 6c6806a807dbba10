"""Timing calls, and the two MCP clients that the timings go through."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from harness import HEADERS, Client, Json

T = TypeVar("T")
CallTool = Callable[[str, Json], None]


def milliseconds(call: Callable[[T], object], inputs: Iterable[T]) -> list[float]:
    times = []
    for item in inputs:
        started = time.perf_counter()
        call(item)
        times.append(1000 * (time.perf_counter() - started))
    return times


def median_ms(call: Callable[[T], object], inputs: Iterable[T]) -> float:
    return statistics.median(milliseconds(call, inputs))


def select_times(client: Client, bodies: Iterable[Json]) -> list[float]:
    """From sending each request to the last byte of its answer."""
    encoded = [json.dumps(body).encode() for body in bodies]
    return milliseconds(lambda body: client.exchange("POST", "/v1/select", body), encoded)


def by_length(requests: Sequence[str], times: Sequence[float]) -> dict[str, float]:
    """The median for short, middling and long requests."""
    bands = {"up to 10 words": range(11), "11 to 30 words": range(11, 31), "over 30 words": range(31, 100_000)}
    groups = {
        name: [ms for text, ms in zip(requests, times, strict=True) if len(text.split()) in band]
        for name, band in bands.items()
    }
    return {name: statistics.median(group) for name, group in groups.items() if group}


@contextmanager
def on_cores(cores: Iterable[int]) -> Iterator[None]:
    """Processes that start meanwhile stay on these cores. Linux only."""
    earlier = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, earlier)


def _message(method: str, parameters: Json) -> bytes:
    return json.dumps(
        {"jsonrpc": "2.0", "id": time.perf_counter_ns() % 2**50, "method": method, "params": parameters}
    ).encode()


def _check(answer: bytes) -> None:
    if b'"result"' not in answer or b'"isError":true' in answer:
        raise RuntimeError(answer[:500])


def mcp_over_http(client: Client) -> CallTool:
    revision = "2026-07-28"
    meta = {"io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": {}}
    headers = {
        **HEADERS,
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": revision,
        "Mcp-Method": "tools/call",
    }

    def call(name: str, arguments: Json) -> None:
        body = _message("tools/call", {"name": name, "arguments": arguments, "_meta": meta})
        _check(client.exchange("POST", "/mcp", body, {**headers, "Mcp-Name": name}))

    return call


@contextmanager
def mcp_over_stdio(command: Sequence[str | Path], environment: dict[str, str]) -> Iterator[CallTool]:
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        stdin, stdout = process.stdin, process.stdout

        def ask(message: bytes) -> None:
            stdin.write(message + b"\n")
            stdin.flush()
            _check(next(line for line in stdout if b"notifications/" not in line[:60]))

        about = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        ask(_message("initialize", about))
        stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        yield lambda name, arguments: ask(_message("tools/call", {"name": name, "arguments": arguments}))
