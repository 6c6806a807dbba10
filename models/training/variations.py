"""An endless stream of request-like texts. Distilling needs no labels, so they need not make sense."""

import itertools
import random
from collections.abc import Iterator
from pathlib import Path

from benches.harness import Json

from .batches import JOINERS, misspell
from .corpus import no_tool_queries, own_queries, public_sources, servers_of, unlabelled_servers
from .view import sentences, split_identifier

# One public source has most of the requests but few subjects, so a source counts for at most this many.
PUBLIC_WEIGHT = 2500
LONGEST_SENTENCE_WORDS = 60


class Variations:
    """Made of the encoder's training requests, the text of training servers, and the vocabulary."""

    def __init__(self, datasets: Path, vocabulary: list[str]) -> None:
        own = own_queries(datasets, "encoder")
        public = public_sources(datasets)
        talk = no_tool_queries(datasets)[0] + own_queries(datasets, "talk")
        sources = [own, talk, *(queries for _, _, queries, _ in public)]
        self.requests: list[list[str]] = [[query["query"] for query in queries] for queries in sources]
        self.weights = [len(own), *(min(2 * len(queries), PUBLIC_WEIGHT) for queries in sources[1:])]
        servers = servers_of(datasets, own) + unlabelled_servers(datasets)
        servers += [server for _, its_servers, _, _ in public for server in its_servers]
        self.tool_texts = sorted({text for server in servers for text in _texts_of(server) if text})
        everything = itertools.chain(self.tool_texts, *self.requests)
        self.rare_words = sorted({word for text in everything for word in text.split() if len(word) < 40})
        self.vocabulary = [token for token in vocabulary if not token.startswith("[")]

    def texts(self, rng: random.Random) -> Iterator[str]:
        """Mostly single requests, and some of several steps."""
        while True:
            text = self._varied(rng)
            for _ in range(rng.choices((0, 1, 2, 4), (78, 14, 5, 3))[0]):
                text = text.rstrip(".?!") + rng.choice(JOINERS) + self._varied(rng)
            yield text

    def _request(self, rng: random.Random) -> str:
        return rng.choice(rng.choices(self.requests, self.weights)[0])

    def _any(self, rng: random.Random) -> str:
        return self._request(rng) if rng.random() < 0.6 else rng.choice(self.tool_texts)

    def _varied(self, rng: random.Random) -> str:
        words = self._any(rng).split()
        for _ in range(rng.choices((0, 1, 2, 3), (15, 40, 30, 15))[0]):
            at = rng.randint(0, len(words))
            match rng.choices(("opening", "ending", "phrase", "word", "drop", "crop"), (2, 2, 4, 5, 1, 1))[0]:
                case "opening":
                    words = self._request(rng).split()[: rng.randint(1, 6)] + words[min(at, rng.randint(0, 3)) :]
                case "ending":
                    words = words[: max(1, at)] + self._any(rng).split()[-rng.randint(1, 8) :]
                case "phrase":
                    words[at : at + rng.randint(0, 3)] = _phrase(self._any(rng).split(), 4, rng)
                case "word":
                    words[at : at + rng.randint(0, 1)] = [rng.choice(rng.choice((self.rare_words, self.vocabulary)))]
                case "drop":
                    words = [word for word in words if rng.random() < 0.7] or words
                case "crop":
                    words = _phrase(words, 8, rng)
        text = " ".join(words).replace(" ##", "")
        return misspell(text, rng) if rng.random() < 0.05 else text


def _phrase(words: list[str], most: int, rng: random.Random) -> list[str]:
    start = rng.randrange(max(1, len(words)))
    return words[start : start + rng.randint(1, most)]


def _texts_of(server: Json) -> Iterator[str]:
    descriptions = [server.get("description")]
    for tool in server["tools"]:
        yield " ".join(split_identifier(tool["name"]))
        descriptions.append(tool.get("description"))
        properties = (tool.get("inputSchema") or {}).get("properties")
        if isinstance(properties, dict):
            descriptions += [schema.get("description") for schema in properties.values() if isinstance(schema, dict)]
    for description in descriptions:
        if isinstance(description, str):
            yield from (" ".join(text.split()[:LONGEST_SENTENCE_WORDS]) for text in sentences(description))
