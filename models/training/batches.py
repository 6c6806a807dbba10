"""Orders requests into batches whose tools are easily confused, and varies their text."""

import random
from collections import defaultdict
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .corpus import Corpus
from .recipe import Recipe
from .sets import Request
from .view import View

SIBLING_BONUS = 0.2
NEIGHBOURS = 48
GROUP_REQUESTS_PER_TOOL = 3
MAX_JOINED_WORDS = 22
JOINERS = (" and ", ", then ", ". ", ". Also, ", " and then ", "; ", ". After that, ", ", and ")


@dataclass(frozen=True)
class Example:
    """One text to encode: a request, or several joined. Each part has its character range."""

    text: str
    parts: tuple[tuple[Request, int, int], ...]


def epoch(
    number: int, corpus: Corpus, neighbours: list[list[int]], recipe: Recipe, rng: random.Random
) -> list[list[Example]]:
    """One pass over all sources, shuffled."""
    share = len(corpus.made_up) // recipe.epochs
    sources = [*corpus.requests, corpus.made_up[number * share : (number + 1) * share]]
    groups = [group for requests in sources for group in _groups(requests, neighbours, recipe, rng)]
    rng.shuffle(groups)
    batches = []
    for start in range(0, len(groups), recipe.batch_groups):
        requests = [request for group in groups[start : start + recipe.batch_groups] for request in group]
        requests += [Request(text, ()) for text in rng.sample(corpus.no_tool, recipe.no_tool_requests)]
        batches.append(_examples(requests, recipe, rng))
    return batches


def nearest_tools(corpus: Corpus, vectors: Tensor) -> list[list[int]]:
    """For each tool, itself and the most alike tools of its source, siblings first."""
    sources, servers = torch.tensor(corpus.tool_sources), server_numbers(corpus)
    nearest: list[list[int]] = []
    for rows in torch.arange(len(vectors)).split(256):
        similarity = vectors[rows] @ vectors.T + SIBLING_BONUS * (servers[rows, None] == servers)
        nearest += similarity.masked_fill(sources[rows, None] != sources, -1).topk(NEIGHBOURS).indices.tolist()
    return nearest


def server_numbers(corpus: Corpus) -> Tensor:
    """For each tool, a number that it shares with its siblings."""
    numbers: dict[tuple[int, str], int] = {}
    keys = [(source, tool.server) for source, tool in zip(corpus.tool_sources, corpus.tools, strict=True)]
    return torch.tensor([numbers.setdefault(key, len(numbers)) for key in keys])


def vary_view(view: View, recipe: Recipe, rng: random.Random) -> str:
    """The tool's text, sometimes without a part, as real tools lack parts too."""
    if rng.random() < recipe.drop_rate:
        view = replace(view, server="")
    if rng.random() < 2 * recipe.drop_rate:
        view = replace(view, parameters="")
    if rng.random() < recipe.drop_rate / 2:
        view = replace(view, description="")
    return view.text()


def join(requests: list[Request], rng: random.Random) -> Example:
    """Several requests as one."""
    text, parts = "", []
    for request in requests:
        if text:
            text = text.rstrip(".?!") + rng.choice(JOINERS)
        parts.append((request, len(text), len(text) + len(request.text.rstrip(".?!"))))
        text += request.text
    return Example(text, tuple(parts))


def misspell(text: str, rng: random.Random) -> str:
    """Drops, doubles or swaps a letter of one longer word."""
    words = text.split(" ")
    long_words = [index for index, word in enumerate(words) if len(word) > 4 and word.isalpha()]
    if long_words:
        index = rng.choice(long_words)
        word = words[index]
        at = rng.randrange(1, len(word) - 1)
        words[index] = (
            word[:at]
            + rng.choice([word[at + 1], word[at] * 2 + word[at + 1], word[at + 1] + word[at]])
            + word[at + 2 :]
        )
    return " ".join(words)


def _groups(
    requests: list[Request], neighbours: list[list[int]], recipe: Recipe, rng: random.Random
) -> list[list[Request]]:
    waiting: dict[int, list[Request]] = defaultdict(list)
    for request in rng.sample(requests, len(requests)):
        queue = waiting[rng.choice(request.steps)[0]]
        if len(queue) < recipe.requests_per_tool:
            queue.append(request)
    ordered: list[Request] = []
    while seeds := [tool for tool, queue in waiting.items() if queue]:
        for seed in rng.sample(seeds, len(seeds)):
            if not waiting[seed]:
                continue
            full = (len(ordered) // recipe.group_requests + 1) * recipe.group_requests
            for tool in [seed, *neighbours[seed]]:
                queue = waiting.get(tool, [])
                for _ in range(min(len(queue), GROUP_REQUESTS_PER_TOOL, full - len(ordered))):
                    ordered.append(queue.pop())
    return [ordered[start : start + recipe.group_requests] for start in range(0, len(ordered), recipe.group_requests)]


def _examples(requests: list[Request], recipe: Recipe, rng: random.Random) -> list[Example]:
    examples, pending = [], []
    for request in rng.sample(requests, len(requests)):
        if rng.random() < recipe.typo_rate:
            request = replace(request, text=misspell(request.text, rng))
        if (
            len(request.steps) == 1
            and len(request.text.split()) <= MAX_JOINED_WORDS
            and rng.random() < recipe.join_rate
        ):
            pending.append(request)
        else:
            examples.append(join([request], rng))
    return examples + [join(pending[start : start + 2], rng) for start in range(0, len(pending), 2)]
