"""Tools and labelled requests, as training reads them."""

from dataclasses import dataclass

from benches.harness import Json

from .view import View, server_views


@dataclass(frozen=True)
class Tool:
    """A tool of a catalog."""

    server: str
    name: str
    view: View


@dataclass(frozen=True)
class Request:
    """A request and its steps. A step lists the indices of the tools that each serve it."""

    text: str
    steps: tuple[tuple[int, ...], ...]

    def tools(self) -> set[int]:
        """Every tool that serves some step."""
        return {tool for step in self.steps for tool in step}


def tools_of(servers: list[Json]) -> list[Tool]:
    """The tools of all servers, in order."""
    return [
        Tool(server["server"], tool["name"], view)
        for server in servers
        for tool, view in zip(server["tools"], server_views(server["server"], server["tools"]), strict=True)
    ]


def requests_of(queries: list[Json], tools: list[Tool]) -> list[Request]:
    """Resolves each query's labels against `tools`."""
    index = {(tool.server, tool.name): position for position, tool in enumerate(tools)}

    def step(label: Json) -> tuple[int, ...]:
        return tuple(index[tool["server"], tool["tool"]] for tool in [label, *label.get("alternatives", [])])

    return [Request(query["query"], tuple(step(label) for label in query["relevant"])) for query in queries]
