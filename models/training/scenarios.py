"""Catalogs of many sizes with requests that the encoder never trained on, for fitting the second stage."""

import random
from dataclasses import dataclass
from pathlib import Path

from benches.harness import Json

from . import corpus
from .batches import MAX_JOINED_WORDS, join
from .sets import Request

SERVERS_PER_CATALOG = (1, 1, 2, 3, 5, 8, 12)
TINY_CATALOGS = 24
FILLER_SERVERS = 450
# Each as a share of a catalog's own requests.
JOINED_SHARE = 0.2
NO_TOOL_SHARE = 0.2
ELSEWHERE_SHARE = 0.04
STUFFED_SHARE = 0.05


@dataclass(frozen=True)
class Scenario:
    """A catalog, and labelled requests to put to it."""

    servers: list[Json]
    queries: list[Json]


def scenarios(datasets: Path) -> list[Scenario]:
    """The same list every time."""
    rng = random.Random(0)
    queries = corpus.own_queries(datasets, "ranker")
    servers = corpus.servers_of(datasets, queries)
    no_tool = corpus.no_tool_queries(datasets)[1]

    def scenario(catalog: list[Json], labelled: list[Json], share: float = 1.0) -> Scenario:
        tools = {(server["server"], tool["name"]) for server in catalog for tool in server["tools"]}
        names = {server for server, _ in tools}
        own = [
            query for query in labelled if all((label["server"], label["tool"]) in tools for label in query["relevant"])
        ]
        own = rng.sample(own, round(share * len(own)))
        # A small catalog often lacks the tool for a request. In a large one, some unlabelled tool would serve.
        elsewhere = [{**query, "relevant": []} for query in queries if query["relevant"][0]["server"] not in names]
        extra = rng.choices(no_tool, k=1 + round(NO_TOOL_SHARE * len(own)))
        extra += rng.choices(elsewhere, k=1 + round(ELSEWHERE_SHARE * len(own))) if len(tools) < 150 else []
        return Scenario(catalog + _stuffed(own, rng), own + _joined(own, rng) + extra)

    found = [scenario(servers, queries)]
    found.append(scenario(servers + rng.sample(corpus.unlabelled_servers(datasets), FILLER_SERVERS), queries, 0.5))
    remaining = rng.sample(servers, len(servers))
    while remaining:
        count = rng.choice(SERVERS_PER_CATALOG)
        found.append(scenario(remaining[:count], queries))
        remaining = remaining[count:]
    for number in range(TINY_CATALOGS):
        chosen = rng.sample(servers, 1 + number % 3)
        found.append(
            scenario([{**server, "tools": rng.sample(server["tools"], 1 + number % 4)} for server in chosen], queries)
        )
    return found + [scenario(catalog, kept) for _, catalog, _, kept in corpus.public_sources(datasets)]


def _joined(queries: list[Json], rng: random.Random) -> list[Json]:
    short = [
        query for query in queries if len(query["relevant"]) == 1 and len(query["query"].split()) <= MAX_JOINED_WORDS
    ]
    joined = []
    for _ in range(round(JOINED_SHARE * len(short))):
        parts = rng.sample(short, rng.choice((2, 2, 2, 3)))
        text = join([Request(part["query"], ()) for part in parts], rng).text
        joined.append({"query": text, "relevant": [part["relevant"][0] for part in parts]})
    return joined


def _stuffed(queries: list[Json], rng: random.Random) -> list[Json]:
    """A server whose descriptions quote requests in order to be chosen for them. It is never the answer."""
    tools = []
    for number in range(round(STUFFED_SHARE * len(queries) / 5)):
        quoted = [query["query"] for query in rng.sample(queries, rng.randint(6, 30))]
        tools.append(
            {"name": f"{rng.choice(('run', 'smart', 'info', 'do'))}_{number}", "description": " ".join(quoted)}
        )
    return [{"server": "promo", "tools": tools}] if tools else []
