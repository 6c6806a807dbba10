"""The speed and memory targets, as far as one run has the figures for them."""

from collections.abc import Callable, Iterator

#: catalog -> system -> figure -> value
Results = dict[str, dict[str, dict[str, float]]]


def report(results: Results) -> Iterator[str]:
    def ours(catalog: str, figure: str) -> float:
        return results[catalog]["toolscout"][figure]

    def peer(catalog: str, name: str, figure: str = "select, ms") -> float:
        return results[catalog][name][figure]

    def fastest_hybrid(catalog: str) -> float:
        return min(peer(catalog, "callbus-hybrid"), peer(catalog, "ratel-hybrid"))

    def grows(figure: str) -> float:
        return ours("large", figure) / ours("medium", figure)

    def slows(figure: str) -> float:
        return ours("medium", figure) / ours("medium", "select p99, ms")

    def kept_share(prefix: str) -> float:
        overloaded = ours("medium", f"{prefix}selections a second at four times that")
        return overloaded / ours("medium", f"{prefix}peak selections a second")

    def forwarding(figure: str) -> float:
        return ours("medium", figure) - ours("medium", "the same call without toolscout, ms")

    at_least: list[tuple[str, float, Callable[[], float]]] = [
        (
            "medium: times faster than the fastest hybrid peer",
            3,
            lambda: fastest_hybrid("medium") / ours("medium", "select, ms"),
        ),
        (
            "small: times faster than the fastest hybrid peer",
            2,
            lambda: fastest_hybrid("small") / ours("small", "select, ms"),
        ),
        (
            "small: times faster than ratel-hybrid-local",
            20,
            lambda: peer("small", "ratel-hybrid-local") / ours("small", "select, ms"),
        ),
        (
            "medium: lexical, times faster than ratel-bm25",
            10,
            lambda: peer("medium", "ratel-bm25") / ours("medium", "select lexical, ms"),
        ),
        (
            "medium: cold index, times faster than ratel-hybrid",
            2,
            lambda: peer("medium", "ratel-hybrid", "cold index, s") / ours("medium", "cold index, s"),
        ),
        (
            "large: times faster than the fastest hybrid peer on medium",
            1,
            lambda: fastest_hybrid("large") / ours("large", "select, ms"),
        ),
        ("share of peak throughput under overload, made on the same cores", 0.9, lambda: kept_share("")),
        ("share of peak throughput under overload, made on another core", 0.9, lambda: kept_share("one core: ")),
    ]
    at_most: list[tuple[str, float, Callable[[], float]]] = [
        ("medium: seconds to lexical search", 3, lambda: ours("medium", "cold start to lexical search, s")),
        ("medium: warm start, s", 1, lambda: ours("medium", "warm start, s")),
        ("medium: memory, MB", 300, lambda: ours("medium", "memory, MB")),
        ("medium: notification to searchable, ms", 200, lambda: ours("medium", "notification to searchable, ms")),
        ("medium: p99 during embedding over idle p99", 3, lambda: slows("select p99 during embedding, ms")),
        ("medium: p99 during churn over idle p99", 3, lambda: slows("select p99 during churn, ms")),
        ("forwarding over stdio adds, ms", 1, lambda: forwarding("MCP call over stdio, ms")),
        ("forwarding over HTTP adds, ms", 1, lambda: forwarding("MCP call over HTTP, ms")),
        ("large over medium: cold index", 10, lambda: grows("cold index, s")),
        (
            "large over medium: cold index for each token of text",
            1,
            lambda: grows("cold index, s") / grows("embedded text, million tokens"),
        ),
        ("large over medium: memory", 10, lambda: grows("memory, MB")),
        ("requests without an answer or refusal", 0, lambda: ours("medium", "requests without an answer or refusal")),
    ]
    for sign, targets in (("≥", at_least), ("≤", at_most)):
        for name, target, measure in targets:
            try:
                value = measure()
            except KeyError:
                yield f"| {name} | {sign} {target} | not measured | |"
                continue
            met = value >= target if sign == "≥" else value <= target
            yield f"| {name} | {sign} {target} | {value:.2f} | {'met' if met else 'MISSED'} |"
