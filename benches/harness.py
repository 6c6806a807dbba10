"""Starting toolscout, talking to it over HTTP, and reading labelled sets."""

import http.client
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ADMIN_KEY = "key-for-the-benchmarks-0123456789"
CORE_SETS = ("azure-mcp", "mcpverse", "mcpproxy-golden", "bfcl-live", "metatool-single", "metatool-multi", "seal-tools")
HEADERS = {"Authorization": f"Bearer {ADMIN_KEY}", "Content-Type": "application/json"}

Json = dict[str, Any]


def read_jsonl(path: Path) -> list[Json]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def write_jsonl(path: Path, rows: Iterable[Json]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def wait_until(holds: Callable[[], object], seconds: float = 1800, pause: float = 0.005) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(pause)


class Client:
    """One kept-alive connection with the admin key."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.connection = http.client.HTTPConnection(address, timeout=120)

    def exchange(self, method: str, path: str, body: bytes | None, headers: dict[str, str] = HEADERS) -> bytes:
        self.connection.request(method, path, body, headers)
        response = self.connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.status} {answer[:300]!r}")
        return answer

    def request(self, method: str, path: str, body: Json | None = None) -> Any:
        return json.loads(self.exchange(method, path, None if body is None else json.dumps(body).encode()) or b"null")

    def select(self, **fields: Any) -> Any:
        return self.request("POST", "/v1/select", fields)

    def status(self) -> Any:
        return self.request("GET", "/v1/status")

    def wait_for_vectors(self) -> None:
        wait_until(lambda: self.status()["pending_embeddings"] == 0, pause=0.1)


@dataclass
class Service:
    pid: int
    client: Client
    #: From starting the process to its first answer.
    start_seconds: float

    def memory_mb(self, field: str = "VmRSS") -> float:
        """Resident memory now, or with `VmHWM` at its peak. Linux only."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def environment(data_dir: Path) -> dict[str, str]:
    return {**os.environ, "TOOLSCOUT_DATA_DIR": str(data_dir), "TOOLSCOUT_ADMIN_KEY": ADMIN_KEY}


@contextmanager
def serve(binary: Path, data_dir: Path, *arguments: str | Path) -> Iterator[Service]:
    """Runs `toolscout serve` on a free port, with its log beside the data folder."""
    log = data_dir.with_suffix(".log")
    started = time.perf_counter()
    with log.open("w") as stderr:
        command = [binary, "serve", "--listen", "127.0.0.1:0", *arguments]
        process = subprocess.Popen(command, env=environment(data_dir), stderr=stderr)
    try:
        wait_until(lambda: "\n" in log.read_text().partition("listening on")[2] or process.poll() is not None)
        if process.poll() is not None:
            raise RuntimeError(log.read_text())
        client = Client(log.read_text().split("listening on http://")[1].split()[0])
        client.status()
        yield Service(process.pid, client, time.perf_counter() - started)
    finally:
        process.terminate()
        process.wait()
