"""What the encoder trains on, and what is kept back for the second stage."""

import random
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

from benches.harness import Json, read_jsonl

from .sets import Request, Tool, requests_of, tools_of
from .view import sentences

OWN_DATA = Path(__file__).resolve().parents[2] / "datasets" / "train"
# Set, file of requests that are free for training, and one in how many of them the second stage gets.
PUBLIC_SOURCES = (
    ("metatool-single", "queries-train.jsonl", 40),
    ("seal-tools", "queries-train.jsonl", 8),
    ("bfcl-live", "queries-train.jsonl", 6),
    ("bfcl-static", "queries.jsonl", 6),
)


@dataclass
class Corpus:
    """Tools and requests of all sources. A request's negatives are mined from its own source's tools."""

    tools: list[Tool] = field(default_factory=list)
    tool_sources: list[int] = field(default_factory=list)
    requests: list[list[Request]] = field(default_factory=list)
    # Requests cut out of unlabelled tools' own text, server by server. Each is used in one epoch only.
    made_up: list[Request] = field(default_factory=list)
    no_tool: list[str] = field(default_factory=list)

    def add(self, servers: list[Json], queries: list[Json]) -> None:
        """Adds one source."""
        tools, first = tools_of(servers), len(self.tools)
        self.tools += tools
        self.tool_sources += [len(self.requests)] * len(tools)
        self.requests.append(
            [
                Request(request.text, tuple(tuple(first + tool for tool in step) for step in request.steps))
                for request in requests_of(queries, tools)
            ]
        )

    def add_made_up(self, servers: list[Json], count: int, rng: random.Random) -> None:
        """Adds a last source, whose requests are a tool's name or first sentence, taken out of that tool's view."""
        for tool in tools_of(rng.sample(servers, len(servers))):
            first, *rest = sentences(tool.view.description) or [""]
            if len(self.made_up) == count or len(first.split()) < 3:
                continue
            if rng.random() < 0.5:
                text, view = " ".join(first.split()[:20]), replace(tool.view, description=" ".join(rest))
            else:
                text, view = tool.view.name, replace(tool.view, name="")
            self.made_up.append(Request(text, ((len(self.tools),),)))
            self.tools.append(replace(tool, view=view))
            self.tool_sources.append(len(self.requests))


def own_queries(datasets: Path, name: str) -> list[Json]:
    """One file of `datasets/train`, less any request that a scoring set also holds."""
    return _unscored(datasets, read_jsonl(OWN_DATA / f"{name}.jsonl"))


def servers_of(datasets: Path, queries: list[Json]) -> list[Json]:
    """The servers of real-mcp-catalog that `queries` are labelled with."""
    wanted = {label["server"] for query in queries for label in query["relevant"]}
    return [server for server in train_servers(datasets) if server["server"] in wanted]


def train_servers(datasets: Path) -> list[Json]:
    """The servers of real-mcp-catalog that share no tool with a scoring set."""
    folder = datasets / "real-mcp-catalog"
    allowed = set((folder / "train-servers.txt").read_text(encoding="utf-8").splitlines())
    return [server for server in read_jsonl(folder / "catalog.jsonl") if server["server"] in allowed]


def unlabelled_servers(datasets: Path) -> list[Json]:
    """The training servers that no request of `datasets/train` is labelled with."""
    queries = [query for path in OWN_DATA.glob("*.jsonl") for query in read_jsonl(path)]
    labelled = {label["server"] for query in queries for label in query["relevant"]}
    return [server for server in train_servers(datasets) if server["server"] not in labelled]


def split(queries: list[Json], one_in: int) -> tuple[list[Json], list[Json]]:
    """Requests for the encoder and for the second stage, by a hash of their text."""
    halves: tuple[list[Json], list[Json]] = ([], [])
    for query in queries:
        halves[zlib.crc32(_plain(query["query"]).encode()) % one_in == 0].append(query)
    return halves


def public_sources(datasets: Path) -> list[tuple[str, list[Json], list[Json], list[Json]]]:
    """Each public set's name, servers, requests for the encoder and requests for the second stage."""
    return [
        (
            name,
            read_jsonl(datasets / name / "catalog.jsonl"),
            *split(_unscored(datasets, read_jsonl(datasets / name / file)), one_in),
        )
        for name, file, one_in in PUBLIC_SOURCES
    ]


def no_tool_queries(datasets: Path) -> tuple[list[Json], list[Json]]:
    """Requests that need no tool: for the encoder, and for the second stage."""
    return split(own_queries(datasets, "no-tool"), 2)


def encoder_corpus(datasets: Path, made_up_requests: int) -> Corpus:
    """Everything that the encoder may see."""
    corpus = Corpus(no_tool=[query["query"] for query in no_tool_queries(datasets)[0]])
    queries = own_queries(datasets, "encoder")
    corpus.add(servers_of(datasets, queries), queries)
    for _, servers, queries, _ in public_sources(datasets):
        corpus.add(servers, queries)
    others = [server for server in unlabelled_servers(datasets) if 4 <= len(server["tools"]) <= 40]
    corpus.add_made_up(others, made_up_requests, random.Random(0))
    return corpus


def _plain(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _unscored(datasets: Path, queries: list[Json]) -> list[Json]:
    free = {datasets / name / file for name, file, _ in PUBLIC_SOURCES}
    scoring_files = [path for path in datasets.glob("*/queries.jsonl") if path not in free]
    scored = {_plain(query["query"]) for path in scoring_files for query in read_jsonl(path)}
    return [query for query in queries if _plain(query["query"]) not in scored]
