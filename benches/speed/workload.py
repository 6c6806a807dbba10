"""The requests and catalogs that are timed."""

import random
import re
from pathlib import Path

from harness import CORE_SETS, Json, read_jsonl, write_jsonl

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
