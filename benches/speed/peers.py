"""The peers' timings, in process, through the adapters in a `peers.py` that the caller names."""

import importlib
import os
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from harness import read_jsonl

from speed.timing import by_length, milliseconds

#: toolscout indexes on every core and encodes a request on up to two. A peer's better time counts.
THREADS = (1, 2)
#: ONNX Runtime's threads spin for a while after their last work, which must not slow whoever is timed next.
SETTLING_SECONDS = 0.3


class Peer:
    """One peer with a catalog indexed."""

    def __init__(self, tools_folder: Path, name: str, catalog: Path) -> None:
        sys.path.insert(0, str(tools_folder))
        self.adapters = importlib.import_module("peers")
        tools = {
            f"{row['server']}__{tool['name']}": (row["server"], tool)
            for row in read_jsonl(catalog)
            for tool in row["tools"]
        }
        self.use_threads(os.cpu_count() or 1)
        self.adapters.PEERS[name](dict(list(tools.items())[:2]))("imports and model loading are not timed")
        started = time.perf_counter()
        self.search = self.adapters.PEERS[name](tools)
        self.search("warm up")
        self.index_seconds = time.perf_counter() - started
        self.threads = THREADS if name in ("callbus-hybrid", "ratel-hybrid") else THREADS[:1]
        self.times: dict[int, list[float]] = {}
        self.runs = 0

    def use_threads(self, count: int) -> None:
        os.environ["PEER_THREADS"] = str(count)
        self.adapters.encoder.cache_clear()

    def take_turn(self, requests: Sequence[str]) -> None:
        for count in self.threads:
            self.use_threads(count)
            self.runs += 1
            # Trailing spaces make each request new to any cache.
            texts = [request + " " * self.runs for request in requests]
            milliseconds(self.search, [f"warm up {self.runs} {number}" for number in range(3)])
            self.times.setdefault(count, []).extend(milliseconds(self.search, texts))
        time.sleep(SETTLING_SECONDS)

    def take_figures(self, requests: Sequence[str]) -> dict[str, float]:
        """For the turns since the last call, in which it was given `requests`."""
        times = min(self.times.values(), key=statistics.median)
        self.times = {}
        lengths = {f"select, {band}, ms": ms for band, ms in by_length(requests, times).items()}
        return {"select, ms": statistics.median(times), **lengths, "cold index, s": self.index_seconds}
