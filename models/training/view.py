"""The one text that the encoder reads for a tool. It mirrors `src/text/tool.rs`."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

DESCRIPTION_WORDS = 56
PARAMETERS = 8
CHOICE_WORDS = 8
SERVER_NOISE = {"mcp", "server"}
MIN_BOILERPLATE_TOOLS = 4
MIN_BOILERPLATE_WORDS = 4

_CASE_CHANGE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=。)|\n")


@dataclass(frozen=True)
class View:
    """The parts of a tool that the encoder reads."""

    name: str
    server: str
    description: str
    parameters: str

    def text(self) -> str:
        """The parts joined, name first."""
        text = self.name
        if self.server:
            text += f" ({self.server})"
        text += f": {self.description}"
        if self.parameters:
            text += f" [{self.parameters}]"
        return text


def split_identifier(identifier: str) -> list[str]:
    """`appTableRecord_search` gives app, table, record, search."""
    return re.findall(r"[^\W_]+", _CASE_CHANGE.sub(" ", identifier).lower())


def server_words(server: str) -> list[str]:
    """The words of a server id that say what it does: no `mcp`, and no publisher unless that is all there is."""
    for part in (server.rsplit("/", 1)[-1], server):
        if words := [word for word in split_identifier(part) if word not in SERVER_NOISE]:
            return words
    return []


def sentences(text: str) -> list[str]:
    """The sentences and lines of `text`, with white space collapsed."""
    return [" ".join(words) for part in _SENTENCE_END.split(text) if (words := part.split())]


def server_views(server: str, tools: list[dict[str, Any]]) -> list[View]:
    """A view of each tool, without the sentences and parameters that most of its siblings repeat."""
    descriptions = [sentences(tool.get("description") or "") for tool in tools]
    parameters = [_parameters(tool) for tool in tools]
    boilerplate = {text for text in _repeated(descriptions) if len(text.split()) >= MIN_BOILERPLATE_WORDS}
    common_parameters = _repeated(parameters)
    server_text = " ".join(server_words(server))
    views = []
    for tool, description, its_parameters in zip(tools, descriptions, parameters, strict=True):
        name = " ".join(split_identifier(tool["name"]))
        own_sentences = [sentence for sentence in description if sentence not in boilerplate] or description
        own_parameters = [text for text in its_parameters if text not in common_parameters][:PARAMETERS]
        views.append(
            View(
                name=name,
                server="" if server_text == name else server_text,
                description=" ".join(" ".join(own_sentences).split()[:DESCRIPTION_WORDS]),
                parameters=", ".join(own_parameters),
            )
        )
    return views


def _parameters(tool: dict[str, Any]) -> list[str]:
    schema = tool.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return [_parameter(*item) for item in properties.items()] if isinstance(properties, dict) else []


def _parameter(name: str, schema: object) -> str:
    choices = schema.get("enum") if isinstance(schema, dict) else None
    texts = [choice for choice in choices if isinstance(choice, str)] if isinstance(choices, list) else []
    choice_words = split_identifier(" ".join(texts))[:CHOICE_WORDS]
    return " ".join(split_identifier(name)) + (f": {' '.join(choice_words)}" if choice_words else "")


def _repeated(items_by_tool: list[list[str]]) -> set[str]:
    counts = Counter(item for items in items_by_tool for item in set(items))
    return {item for item, count in counts.items() if count >= MIN_BOILERPLATE_TOOLS and 2 * count > len(items_by_tool)}
