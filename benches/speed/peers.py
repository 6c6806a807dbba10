"""The peers' timings, in process, through the adapters in a `peers.py` that the caller names."""

import importlib
import os
import statistics
import sys
import time
from pathlib import Path

from harness import read_jsonl

from speed.timing import by_length, milliseconds

#: toolscout indexes on every core and encodes a request on up to two. A peer's better time counts.
THREADS = (1, 2)


def measure(tools_folder: Path, peer: str, catalog: Path, requests: list[str]) -> dict[str, float]:
    sys.path.insert(0, str(tools_folder))
    adapters = importlib.import_module("peers")
    tools = {
        f"{row['server']}__{tool['name']}": (row["server"], tool)
        for row in read_jsonl(catalog)
        for tool in row["tools"]
    }

    def use_threads(count: int) -> None:
        os.environ["PEER_THREADS"] = str(count)
        adapters.encoder.cache_clear()
        adapters.PEERS[peer](dict(list(tools.items())[:2]))("imports and model loading are not timed")

    use_threads(os.cpu_count() or 1)
    started = time.perf_counter()
    search = adapters.PEERS[peer](tools)
    search("warm up")
    index_seconds = time.perf_counter() - started

    runs: list[list[float]] = []
    for count in THREADS if peer in ("callbus-hybrid", "ratel-hybrid") else THREADS[:1]:
        use_threads(count)
        # A trailing space makes each request new to any cache.
        runs.append(milliseconds(search, [request + " " * len(runs) for request in requests]))
    times = min(runs, key=statistics.median)
    lengths = {f"select, {band}, ms": ms for band, ms in by_length(requests, times).items()}
    return {"select, ms": statistics.median(times), **lengths, "cold index, s": index_seconds}
