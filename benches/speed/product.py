"""toolscout's timings on one catalog."""

import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, cycle, islice
from pathlib import Path

from harness import Client, Json, Service, environment, percentile, read_jsonl, serve, wait_until, write_jsonl

from speed.peers import Peer
from speed.timing import by_length, mcp_over_http, mcp_over_stdio, median_ms, on_cores, select_times
from speed.workload import conversation, paged

LIVE_SERVER = [sys.executable, str(Path(__file__).with_name("live_server.py"))]
FORMATS = ("openai-chat", "openai-responses", "anthropic", "gemini", "bedrock")
#: Requests for each feature other than plain selection.
SAMPLE = 200
#: toolscout and the peers take turns at this many requests, so that a host whose speed drifts treats them alike.
TURN = 100

Figures = Iterator[tuple[str, float]]


@dataclass
class Bench:
    binary: Path
    driver: Path
    scratch: Path
    catalog: Path
    requests: list[str]
    #: Requests with the tools of `catalog` that they need.
    labelled: Path
    peers: list[Peer]
    overload_seconds: float

    @property
    def data_dir(self) -> Path:
        return self.scratch / "data"

    def bodies(self, **fields: object) -> list[Json]:
        return [{"query": request, **fields} for request in self.requests[:SAMPLE]]

    def measure(self) -> Figures:
        servers = [row["server"] for row in read_jsonl(self.catalog)]
        narrow = json.dumps(servers[:: max(2, len(servers) // 5)])
        config = self.scratch / "toolscout.toml"
        config.write_text(
            f"[servers.live]\ncommand = {json.dumps(LIVE_SERVER[0])}\nargs = {json.dumps(LIVE_SERVER[1:])}\n"
            f"[policy.profiles.narrow]\nallow = [{{ server = {narrow} }}]\n"
        )
        yield from self.cold_start()
        with serve(self.binary, self.data_dir, "--catalog", self.catalog, "--config", config) as service:
            yield "warm start, s", service.start_seconds
            wait_until(lambda: service.client.status()["servers"] > len(servers))
            service.client.wait_for_vectors()
            yield from self.selections(service.client)
            yield "memory, MB", service.memory_mb()
            yield from self.features(service.client)
            yield from self.live_changes(service.client)
            yield "memory after every feature, MB", service.memory_mb()
            if self.overload_seconds:
                yield from self.overload(service)
        if self.overload_seconds:
            yield from self.overload_from_outside()
        yield from self.other_interfaces()
        yield from self.crawl()

    def cold_start(self) -> Figures:
        started = time.perf_counter()
        with serve(self.binary, self.data_dir, "--catalog", self.catalog) as service:
            yield "cold start to lexical search, s", service.start_seconds
            service.client.wait_for_vectors()
            yield "cold index, s", time.perf_counter() - started
            metrics = service.client.exchange("GET", "/metrics", None).decode()
            yield "embedded text, million tokens", int(metrics.split("tokens_embedded_total ")[1].split()[0]) / 1e6
            yield "peak memory of a cold index, MB", service.memory_mb("VmHWM")

    def crawl(self) -> Figures:
        files = paged(self.catalog, self.scratch)
        servers = {file.stem: {"command": LIVE_SERVER[0], "args": [*LIVE_SERVER[1:], str(file)]} for file in files}
        config = write_jsonl(self.scratch / "mcp.json", [{"mcpServers": servers}])
        started = time.perf_counter()
        with serve(self.binary, self.scratch / "crawled", "--config", config) as service:
            wait_until(lambda: service.client.status()["servers"] == len(servers), 300)
            yield "crawl to lexical search, s", time.perf_counter() - started

    def selections(self, client: Client) -> Figures:
        by_mode: dict[str, list[float]] = {"hybrid": [], "lexical": [], "semantic": []}
        for start in range(0, len(self.requests), TURN):
            turn = self.requests[start : start + TURN]
            for mode, times in by_mode.items():
                times += select_times(client, ({"query": request, "mode": mode} for request in turn))
            for peer in self.peers:
                peer.take_turn(turn)
        times = by_mode.pop("hybrid")
        yield "select, ms", statistics.median(times)
        yield from ((f"select, {band}, ms", ms) for band, ms in by_length(self.requests, times).items())
        yield "select p99, ms", percentile(times, 0.99)
        yield from ((f"select {mode}, ms", statistics.median(times)) for mode, times in by_mode.items())

    def features(self, client: Client) -> Figures:
        intent = client.request("GET", "/v1/intents")["intents"][0]["id"]
        previous = [tool["name"] for tool in client.select(query=self.requests[-1], min_score=0)["tools"]]
        formats = cycle(FORMATS)
        workloads = {
            "plain, on the sample for features": self.bodies(),
            "50-turn conversation": [
                {"messages": conversation(self.requests[start:], 50)} for start in range(SAMPLE // 2)
            ],
            "token budget": self.bodies(max_tokens=600, min_score=0, k=20),
            "provider formats": [{**body, "format": next(formats)} for body in self.bodies()],
            "previous": self.bodies(previous=previous),
            "narrow profile": self.bodies(profile="narrow"),
            "intent": self.bodies(intent=intent),
            "explain": self.bodies(explain=True),
            "60 KB request": [
                {"query": " ".join(islice(cycle(self.requests), start, start + 2000))[:58_000]} for start in range(20)
            ],
        }
        for name, bodies in workloads.items():
            yield f"{name}, ms", statistics.median(select_times(client, bodies))
        yield "list intents, ms", median_ms(lambda _: client.exchange("GET", "/v1/intents", None), range(SAMPLE))
        yield "a page of tools, ms", median_ms(lambda _: client.exchange("GET", "/v1/tools", None), range(20))

        mcp = mcp_over_http(client)
        yield "MCP search over HTTP, ms", median_ms(lambda body: mcp("search_tools", body), self.bodies())
        call = {"name": "live__echo", "arguments": {}}
        yield "call over REST, ms", median_ms(lambda _: client.request("POST", "/v1/call", call), range(SAMPLE))
        yield "MCP call over HTTP, ms", median_ms(lambda _: mcp("call_tool", call), range(SAMPLE))

    def live_changes(self, client: Client) -> Figures:
        def change(name: str) -> None:
            client.request("POST", "/v1/call", {"name": "live__rename", "arguments": {"name": name}})
            wait_until(lambda: name in [tool["tool"] for tool in client.select(query=name)["tools"]], 60, pause=0.002)
            wait_until(lambda: client.status()["pending_embeddings"] == 0, 60, pause=0.002)

        times = []
        for number in range(15):
            time.sleep(1)
            times.append(median_ms(change, [f"quokka_{number}"]))
        yield "notification to searchable, ms", statistics.median(times)
        yield "manual refresh, ms", median_ms(lambda _: client.request("POST", "/v1/servers/live/refresh"), range(5))

        def p99_while(pause: float, size: int) -> float:
            """With a server of `size` new tools put every `pause` seconds."""
            done, writer, serials = threading.Event(), Client(client.address), count()

            def write() -> None:
                while not done.is_set():
                    tools = [
                        {"name": f"t{next(serials)}", "description": text}
                        for text in islice(cycle(self.requests), size)
                    ]
                    writer.request("PUT", "/v1/servers/churn", {"tools": tools})
                    done.wait(pause)

            thread = threading.Thread(target=write)
            thread.start()
            time.sleep(0.5)
            times = select_times(client, ({"query": request} for request in self.requests))
            done.set()
            thread.join()
            writer.request("DELETE", "/v1/servers/churn")
            return percentile(times, 0.99)

        yield "select p99 during embedding, ms", p99_while(600, 10_000)
        yield "select p99 during churn, ms", p99_while(0.1, 20)

    def overload(self, service: Service) -> Figures:
        def offer(rate: float, seconds: float) -> tuple[float, dict[str, int]]:
            started = time.perf_counter()
            port = service.client.address.rpartition(":")[2]
            counts = json.loads(self.drive("load", port, str(rate), str(seconds)))
            return counts.get("200", 0) / (time.perf_counter() - started), counts

        rough, _ = offer(8000, 3)
        # The same rates before the overload and after it, since the host's speed drifts.
        rates = [rough * share for share in (1.0, 1.1, 1.25)]
        earlier = [offer(rate, 5)[0] for rate in rates]
        before = service.memory_mb()
        served, counts = offer(4 * max(earlier), self.overload_seconds)
        growth = service.memory_mb() - before
        later = [offer(rate, 5)[0] for rate in rates]
        yield "peak selections a second", max(map(statistics.mean, zip(earlier, later, strict=True)))
        yield "selections a second at four times that", served
        yield (
            "requests without an answer or refusal",
            sum(n for status, n in counts.items() if status not in ("200", "503")),
        )
        yield "memory growth under overload, MB", growth

    def overload_from_outside(self) -> Figures:
        """The service on one core and the load on the others, so that making the load takes nothing from it."""
        own, *others = sorted(os.sched_getaffinity(0))
        with on_cores([own]), serve(self.binary, self.data_dir, "--catalog", self.catalog) as service, on_cores(others):
            yield from ((f"one core: {figure}", value) for figure, value in self.overload(service))

    def other_interfaces(self) -> Figures:
        yield (
            "library select, ms",
            1000 * statistics.median(json.loads(self.drive("library", self.data_dir, self.catalog))),
        )
        variables = environment(self.data_dir)
        call = {"name": "live__echo", "arguments": {}}
        with mcp_over_stdio([self.binary, "mcp"], variables) as mcp:
            yield "MCP search over stdio, ms", median_ms(lambda body: mcp("search_tools", body), self.bodies())
            yield "MCP call over stdio, ms", median_ms(lambda _: mcp("call_tool", call), range(SAMPLE))
        with mcp_over_stdio(LIVE_SERVER, variables) as direct:
            yield "the same call without toolscout, ms", median_ms(lambda _: direct("echo", {}), range(SAMPLE))

        def run(*arguments: str | Path) -> None:
            subprocess.run(
                [self.binary, *arguments, "--catalog", self.catalog], env=variables, check=True, capture_output=True
            )

        yield "search command, ms", median_ms(lambda request: run("search", request), self.requests[:5])
        sample = write_jsonl(self.scratch / "labelled.jsonl", read_jsonl(self.labelled)[:SAMPLE])
        yield "eval command, s", median_ms(lambda file: run("eval", file), [sample]) / 1000

    def drive(self, *arguments: str | Path) -> str:
        bodies = write_jsonl(self.scratch / "bodies.jsonl", ({"query": request} for request in self.requests))
        return subprocess.run([self.driver, bodies, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout
