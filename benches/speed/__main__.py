"""Times toolscout and its peers in one run, and prints Markdown tables."""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from harness import CORE_SETS

from speed import targets
from speed.peers import Peer
from speed.product import Bench
from speed.workload import distinct_requests, multiplied

PEERS = {
    "small": ("callbus-hybrid", "ratel-hybrid", "ratel-hybrid-local", "ratel-bm25"),
    "medium": ("callbus-hybrid", "ratel-hybrid", "ratel-bm25"),
    # These two have the medium catalog.
    "large": ("callbus-hybrid", "ratel-hybrid"),
}
REQUESTS = 800


def build() -> tuple[Path, Path]:
    """The release binary and the Rust half of this benchmark."""
    command = ["cargo", "build", "--release", "--bin", "toolscout", "--bench", "driver", "--message-format", "json"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    built = {row["target"]["name"]: Path(row["executable"]) for row in map(json.loads, lines) if row.get("executable")}
    return built["toolscout"], built["driver"]


def print_table(catalog: str, systems: dict[str, dict[str, float]]) -> None:
    print(f"\n| {catalog} | {' | '.join(systems)} |\n|---|{'---:|' * len(systems)}")
    for figure in systems["toolscout"]:
        print(
            f"| {figure} | {' | '.join(f'{row[figure]:.2f}' if figure in row else '' for row in systems.values())} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, help="the folder with the core sets and real-mcp-catalog")
    parser.add_argument("--peers", type=Path, help="the folder with peers.py, whose packages must be installed")
    parser.add_argument("--sizes", nargs="+", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--overload-seconds", type=float, default=60, help="0 leaves overload out")
    arguments = parser.parse_args()
    datasets: Path = arguments.datasets.resolve()
    binary, driver = build()

    indexed = cache(Peer)
    results: targets.Results = {}
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            catalog = datasets / ("azure-mcp" if size == "small" else "real-mcp-catalog") / "catalog.jsonl"
            labelled = catalog.with_name("queries.jsonl")
            peers = {name: indexed(arguments.peers, name, catalog) for name in PEERS[size] if arguments.peers}
            if size == "large":
                catalog = multiplied(catalog, 10, Path(scratch) / "catalog.jsonl")
            requests = distinct_requests(datasets, ("azure-mcp",) if size == "small" else CORE_SETS)[:REQUESTS]
            overload = arguments.overload_seconds if size == "medium" else 0
            figures = {}
            bench = Bench(binary, driver, Path(scratch), catalog, requests, labelled, list(peers.values()), overload)
            for figure, value in bench.measure():
                figures[figure] = value
                print(f"{size}: {figure} {value:.2f}", file=sys.stderr)
            results[size] = {"toolscout": figures} | {name: peer.take_figures(requests) for name, peer in peers.items()}
            print_table("large, with the peers on medium" if size == "large" else size, results[size])
    print("\n| Target | | Measured | |\n|---|---|---:|---|", *targets.report(results), sep="\n")


main()
