"""Measures what selection does for a host's turn, and prints each figure beside its target.

python3 benches/turns.py target/release/toolscout DATASETS --stock-model FOLDER
"""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

from harness import CORE_SETS, Client, Json, read_jsonl, serve
from provider_rules import FORMATS, faults, unwrap

OWN_SETS = Path(__file__).parent.parent / "datasets"
FEEDBACK_SETS = ("bfcl-live", "metatool-single", "seal-tools")


@dataclass
class Bench:
    binary: Path
    datasets: Path
    data_dir: Path
    stock_model: Path | None

    @contextmanager
    def serving(self, folder: Path, *arguments: str | Path) -> Iterator[Client]:
        with serve(self.binary, self.data_dir, "--catalog", folder / "catalog.jsonl", *arguments) as service:
            service.client.wait_for_vectors()
            yield service.client

    def queries(self, name: str) -> list[Json]:
        return read_jsonl(self.datasets / name / "queries.jsonl")


def report(what: str, value: float, at_least: float | None = None, at_most: float | None = None) -> None:
    target = ""
    if at_least is not None:
        target = f"at least {at_least:.1f}: {'met' if value >= at_least else 'MISSED'}"
    if at_most is not None:
        target = f"at most {at_most:.1f}: {'met' if value <= at_most else 'MISSED'}"
    print(f"  {what:<58}{value:>9.1f}  {target}", flush=True)


def recall(query: Json, answer: Json) -> float:
    """The percentage of the labels that the answer meets."""
    offered = {(tool["server"], tool["tool"]) for tool in answer["tools"]}
    choices = ([label, *label.get("alternatives", [])] for label in query["relevant"])
    return 100 * fmean(any((tool["server"], tool["tool"]) in offered for tool in choice) for choice in choices)


def mean_recall(queries: Iterable[Json], answers: Iterable[Json]) -> float:
    return fmean(recall(query, answer) for query, answer in zip(queries, answers, strict=True) if query["relevant"])


def mean_tokens(answers: Iterable[Json]) -> float:
    return fmean(answer["tokens"]["selected"] for answer in answers)


def last_user_text(messages: list[Json]) -> str:
    def text(content: Any) -> str:
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)

    return next(filter(None, (text(item["content"]) for item in reversed(messages) if item.get("role") == "user")))


def portable_names(client: Client) -> dict[tuple[str, str], str]:
    """Each tool's `name`, by its server and own name."""
    offsets = range(0, client.status()["tools"], 1000)
    pages = (client.request("GET", f"/v1/tools?limit=1000&offset={offset}") for offset in offsets)
    return {(tool["server"], tool["tool"]): tool["name"] for page in pages for tool in page["tools"]}


def conversations(bench: Bench) -> None:
    queries = bench.queries("bfcl-multi-turn")
    with bench.serving(bench.datasets / "bfcl-multi-turn") as client:
        alone = [client.select(query=query["query"], k=5, min_score=0) for query in queries]
        whole = [client.select(query=q["query"], messages=q.get("messages"), k=5, min_score=0) for q in queries]
    report("bfcl-multi-turn Recall@5, last turn alone", mean_recall(queries, alone))
    report("bfcl-multi-turn Recall@5, with history", mean_recall(queries, whole), mean_recall(queries, alone))

    queries = read_jsonl(OWN_SETS / "conversations/queries.jsonl")
    with bench.serving(OWN_SETS / "demo") as client:
        alone = [client.select(query=last_user_text(query["messages"]), k=5, min_score=0) for query in queries]
        whole = [client.select(messages=query["messages"], k=5, min_score=0) for query in queries]
        by_default = [client.select(messages=query["messages"]) for query in queries]
    report("held-back conversations Recall@5, last turn alone", mean_recall(queries, alone))
    report("held-back conversations Recall@5, with history", mean_recall(queries, whole), 90)
    for kind in sorted({query["kind"] for query in queries}):
        pairs = (pair for pair in zip(queries, whole, strict=True) if pair[0]["kind"] == kind)
        report(f"  {kind}", fmean(recall(*pair) for pair in pairs))
    report("held-back conversations recall, default settings", mean_recall(queries, by_default))
    report("  tools offered", fmean(len(answer["tools"]) for answer in by_default))


def cut(bench: Bench) -> None:
    rows = []
    for name in CORE_SETS:
        queries = bench.queries(name)
        with bench.serving(bench.datasets / name) as client:
            fixed = [client.select(query=query["query"], min_score=0) for query in queries]
            default = [client.select(query=query["query"]) for query in queries]
        tokens = mean_tokens(default) / mean_tokens(fixed)
        rows.append((mean_recall(queries, fixed), mean_recall(queries, default), 100 * (1 - tokens)))
        print(
            f"  {name}: recall {rows[-1][0]:.1f} at top 8, {rows[-1][1]:.1f} by default, {rows[-1][2]:.0f}% fewer tokens"
        )
    top, kept, saved = map(fmean, zip(*rows, strict=True))
    report("core suite: % of top-8 recall kept", 100 * kept / top, 98)
    report("core suite: % fewer tokens", saved, 30)

    queries = bench.queries("metatool-awareness")
    with bench.serving(bench.datasets / "metatool-awareness") as client:
        empty = [(bool(query["relevant"]), not client.select(query=query["query"])["tools"]) for query in queries]
    report("% of no-tool requests that get nothing", 100 * fmean(none for needs, none in empty if not needs), 60)
    report("% of the others that get nothing", 100 * fmean(none for needs, none in empty if needs), at_most=2)


def replay(client: Client, queries: list[Json], k: int, with_previous: bool) -> tuple[int, float, float]:
    """Changes of the block after a conversation's first turn, recall, and tokens a turn."""
    changes, answers = 0, []
    for _, turns in groupby(queries, lambda query: query["id"].rpartition("-")[0]):
        previous: list[str] = []
        for place, turn in enumerate(turns):
            fields = {"query": turn["query"], "messages": turn.get("messages"), "k": k}
            answers.append(client.select(**fields, previous=previous if with_previous else None))
            names = [tool["name"] for tool in answers[-1]["tools"]]
            changes += place > 0 and names != previous
            previous = names
    return changes, mean_recall(queries, answers), mean_tokens(answers)


def cache(bench: Bench) -> None:
    queries = bench.queries("bfcl-multi-turn")
    with bench.serving(bench.datasets / "bfcl-multi-turn") as client:
        for k in (8, 16, 32):
            without, kept = (replay(client, queries, k, with_previous) for with_previous in (False, True))
            report(f"k {k}: changes without previous", without[0])
            report(f"k {k}: changes with previous", kept[0], at_most=without[0] / 2)
            report(f"k {k}: recall without previous", without[1])
            report(f"k {k}: recall with previous", kept[1], without[1] - 1)
            report(f"k {k}: tokens a turn without previous", without[2])
            report(f"k {k}: tokens a turn with previous", kept[2])


def formats(bench: Bench) -> None:
    folder = bench.datasets / "real-mcp-catalog"
    listings = read_jsonl(folder / "catalog.jsonl")
    originals = {(listing["server"], tool["name"]): tool for listing in listings for tool in listing["tools"]}
    with bench.serving(folder, "--model", "none") as client:
        # Review holds a few tools, which have to render too.
        held = client.request("GET", "/v1/held?limit=1000")["tools"]
        releases = [{"name": tool["name"], "fingerprint": tool["fingerprint"]} for tool in held]
        if releases:
            client.request("POST", "/v1/approvals", {"tools": releases})
        names = list(portable_names(client).values())
        for format in FORMATS:
            tally: Counter[str] = Counter()
            for start in range(0, len(names), 128):
                # Nothing matches this text, so the answer is the block in `previous`.
                for tool in client.select(query="?", previous=names[start : start + 128], k=128, format=format)[
                    "tools"
                ]:
                    schema = unwrap(format, tool["definition"])[1]
                    declared = len(schema.get("properties", {})) + len(schema.get("patternProperties", {}))
                    arguments = originals[tool["server"], tool["tool"]]["inputSchema"].get("properties", {})
                    found = list(faults(format, tool["definition"])) + ["lost arguments"] * (declared < len(arguments))
                    if found:
                        print(f"  {tool['name']}: {json.dumps(found)}")
                    tally.update(valid=not found, repaired="repairs" in tool)
            report(f"{format}: valid tools ({tally['repaired']} repaired)", tally["valid"], len(originals))


def feedback(bench: Bench) -> None:
    if bench.stock_model is None:
        print("  not measured: pass --stock-model")
        return
    for name in FEEDBACK_SETS:
        queries = bench.queries(name)
        with bench.serving(bench.datasets / name, "--model", bench.stock_model) as client:
            client.request("DELETE", "/v1/feedback?all=true")
            before = hit_at_1(client, queries)
            entries = teach(client, read_jsonl(bench.datasets / name / "queries-train.jsonl"))
            after = hit_at_1(client, queries)
            client.request("DELETE", "/v1/feedback?all=true")
        report(f"{name}: Hit@1 before", before)
        report(f"{name}: Hit@1 after {entries} entries", after, before + 5)


def hit_at_1(client: Client, queries: list[Json]) -> float:
    return 100 * fmean(recall(query, client.select(query=query["query"], k=1, min_score=0)) > 0 for query in queries)


def teach(client: Client, queries: list[Json]) -> int:
    """Posts each label as feedback, one by one, and returns how many there were."""
    names = portable_names(client)
    entries = [
        {"query": query["query"][:1000], "name": names[label["server"], label["tool"]]}
        for query in queries
        for label in query["relevant"]
        if (label["server"], label["tool"]) in names
    ]
    for entry in entries:
        client.request("POST", "/v1/feedback", entry)
    return len(entries)


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part for part in (conversations, cut, cache, formats, feedback)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("datasets", type=Path, help="the folder of the public sets")
    parser.add_argument("--stock-model", type=Path, help="an encoder that never saw the train files, for feedback")
    parser.add_argument("--data-dir", type=Path, help="a folder for this benchmark alone, to keep vectors between runs")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.binary, options.datasets, options.data_dir or Path(scratch, "data"), options.stock_model)
        for name in options.only:
            print(name)
            PARTS[name](bench)


if __name__ == "__main__":
    main()
