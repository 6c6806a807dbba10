"""The requests and catalogs that are timed."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

from harness import CORE_SETS, Json, read_jsonl, write_jsonl

SERVER_TOOLS = 5000
PAGE_TOOLS = 500
WORD = re.compile(r"[A-Za-z]{4,}")


def distinct_requests(datasets: Path, sets: tuple[str, ...] = CORE_SETS) -> list[str]:
    """Every distinct request of these sets, in a seeded order."""
    requests = sorted({row["query"] for name in sets for row in read_jsonl(datasets / name / "queries.jsonl")})
    random.Random(1).shuffle(requests)
    return requests


def conversation(requests: list[str], turns: int) -> list[Json]:
    """A system prompt and `turns` exchanges that end in a follow-up."""
    messages = [{"role": "system", "content": "You are a careful assistant. " * 200}]
    for request in requests[:turns]:
        messages.append({"role": "user", "content": request})
        messages.append({"role": "assistant", "content": "Here is what I found. " * 20 + "Shall I go on?"})
    return [*messages, {"role": "user", "content": "yes, do it"}]


def multiplied(catalog: Path, copies: int, target: Path) -> Path:
    """The catalog and variants of it, in which a third of each tool's words are swapped, so that no text repeats."""
    servers = read_jsonl(catalog)
    words = [
        word for server in servers for tool in server["tools"] for word in WORD.findall(tool.get("description") or "")
    ]
    chance = random.Random(2)

    def vary(tool: Json) -> Json:
        text = WORD.sub(
            lambda word: chance.choice(words) if chance.random() < 1 / 3 else word[0], tool.get("description") or ""
        )
        return {**tool, "name": f"{tool['name']}_{chance.choice(words).lower()}", "description": text}

    variants = [
        {**server, "server": f"{server['server']}-variant{copy}", "tools": [vary(tool) for tool in server["tools"]]}
        for copy in range(1, copies)
        for server in servers
    ]
    return write_jsonl(target, [*servers, *variants])


def paged(catalog: Path, folder: Path) -> Iterator[Path]:
    """The catalog's tools, dealt out to a few servers: a file for each, with a `tools/list` result a line."""
    listed = (tool for server in read_jsonl(catalog) for tool in server["tools"])
    tools = [{**tool, "name": f"t{number}_{tool['name'][:100]}"} for number, tool in enumerate(listed)]
    for first in range(0, len(tools), SERVER_TOOLS):
        own = tools[first : first + SERVER_TOOLS]
        pages: list[Json] = [{"tools": own[start : start + PAGE_TOOLS]} for start in range(0, len(own), PAGE_TOOLS)]
        for number, page in enumerate(pages[:-1], 1):
            page["nextCursor"] = str(number)
        yield write_jsonl(folder / f"pages-{first}.jsonl", pages)
