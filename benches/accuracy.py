"""Accuracy on every labelled set, and whether scores are calibrated."""

import argparse
import bisect
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from harness import CORE_SETS, environment, read_jsonl, serve, write_jsonl

HELD_OUT = Path(__file__).resolve().parents[1] / "datasets" / "train" / "held-out.jsonl"
UNSEEN_SETS = CORE_SETS[:3]
METRICS = ("hit@1", "recall@5", "ndcg@10", "complete@10")
SCORE_BANDS = (0.0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9)


def held_out_set(datasets: Path, scratch: Path) -> Path:
    """The held-out requests with a catalog of just their servers."""
    queries, folder = read_jsonl(HELD_OUT), scratch / "held-out"
    wanted = {label["server"] for query in queries for label in query["relevant"]}
    servers = read_jsonl(datasets / "real-mcp-catalog" / "catalog.jsonl")
    folder.mkdir()
    write_jsonl(folder / "catalog.jsonl", (server for server in servers if server["server"] in wanted))
    write_jsonl(folder / "queries.jsonl", queries)
    return folder


def print_ranking(binary: Path, folders: list[Path], options: list[str], scratch: Path) -> None:
    command = [str(binary), "eval", "--json", *map(str, folders), *options]
    output = subprocess.run(command, env=environment(scratch / "eval"), stdout=subprocess.PIPE, check=True).stdout
    for system in json.loads(output)["systems"]:
        rows = {folder.name: figures for folder, figures in zip(folders, system["sets"], strict=True)}
        for name, members in (("mean of the core sets", CORE_SETS), ("mean of the unseen sets", UNSEEN_SETS)):
            rows[name] = {metric: mean(rows[member][metric] for member in members) for metric in METRICS}
        print(f"\n{system['name']}:", *METRICS)
        for name, figures in rows.items():
            print(f"  {name:24}", *(f"{figures[metric]:5.1f}" for metric in METRICS))


def judged_scores(binary: Path, folder: Path, scratch: Path) -> Iterator[tuple[float, bool]]:
    """The score of each tool in every request's top 8, and whether the request needs it."""
    with serve(binary, scratch / f"data-{folder.name}", "--catalog", folder / "catalog.jsonl") as service:
        service.client.wait_for_vectors()
        for query in read_jsonl(folder / "queries.jsonl"):
            labels = [tool for label in query["relevant"] for tool in [label, *label.get("alternatives", [])]]
            needed = {(tool["server"], tool["tool"]) for tool in labels}
            for tool in service.client.select(query=query["query"], min_score=0)["tools"]:
                yield tool["score"], (tool["server"], tool["tool"]) in needed


def print_calibration(binary: Path, datasets: Path, scratch: Path) -> None:
    bands: list[list[tuple[float, bool]]] = [[] for _ in SCORE_BANDS]
    for name in CORE_SETS:
        for score, is_needed in judged_scores(binary, datasets / name, scratch):
            bands[bisect.bisect(SCORE_BANDS, score) - 1].append((score, is_needed))
    for least, band in zip(SCORE_BANDS, bands, strict=True):
        scores, needed = zip(*band, strict=True)
        print(f"score from {least}: {len(band)} tools, mean score {mean(scores):.3f}, needed {mean(needed):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options, such as --model, go to `eval`.")
    parser.add_argument("binary", type=Path)
    parser.add_argument("datasets", type=Path, help="the folder of labelled sets")
    parser.add_argument("--calibration", action="store_true", help="compare scores with real frequencies instead")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch, datasets = Path(folder), arguments.datasets
        if arguments.calibration:
            print_calibration(arguments.binary, datasets, scratch)
        else:
            folders = [*(datasets / name for name in (*CORE_SETS, "real-mcp-catalog")), held_out_set(datasets, scratch)]
            print_ranking(arguments.binary, folders, options, scratch)


if __name__ == "__main__":
    main()
