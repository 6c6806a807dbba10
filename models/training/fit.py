"""Fits the second stage's networks to signals that the real engine reports through `explain`."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional

from benches.harness import Json

from .bert import base_folder
from .losses import EXCLUDED
from .scenarios import Scenario
from .service import serve

# These two match `src/rank`.
SHORTLIST = 32
HIDDEN = 16
# Rules that apply after the network also show up in the evidence.
RULES = {"named", "keywords", "idle", "copy", "unread", "reranker"}
STEPS = 2500
WEIGHT_DECAY = 7e-3
BATCH_REQUESTS = 128


@dataclass(frozen=True)
class Network:
    """How one network is fitted."""

    on_stock_encoder: bool
    mode: str
    one_request_in: int
    # What decides that a request needs no tool, and for what share of those that need one it may be wrong.
    gate_signals: tuple[str, ...]
    gate_errors: float


NETWORKS = {
    "hybrid": Network(False, "hybrid", 1, ("cosine", "task"), 0.02),
    "semantic": Network(False, "semantic", 2, ("cosine", "task"), 0.02),
    "lexical": Network(False, "lexical", 2, ("words", "words_known", "catalog_size"), 0.005),
    "other_hybrid": Network(True, "hybrid", 2, ("cosine", "words", "catalog_size"), 0.01),
    "other_semantic": Network(True, "semantic", 3, ("cosine", "catalog_size"), 0.01),
}


@dataclass
class Table:
    """For each request and each of its candidates: the signals, and whether it is needed or only padding."""

    names: list[str]
    signals: Tensor
    needed: Tensor
    present: Tensor


def measure(binary: Path, scenarios: list[Scenario], networks: list[str]) -> dict[str, Table]:
    """Puts every request to the engine, once for each network."""
    rows: dict[str, list[tuple[list[str], Tensor, Tensor]]] = defaultdict(list)
    for is_stock in sorted({NETWORKS[name].on_stock_encoder for name in networks}):
        for scenario in scenarios:
            with serve(binary, scenario.servers, base_folder() if is_stock else None) as client:
                for name in (name for name in networks if NETWORKS[name].on_stock_encoder == is_stock):
                    mode = NETWORKS[name].mode
                    for query in scenario.queries[:: NETWORKS[name].one_request_in]:
                        answer = client.select(query=query["query"], mode=mode, k=SHORTLIST, min_score=0, explain=True)
                        rows[name] += _row(answer["tools"], query["relevant"], mode)
    return {name: _table(its_rows) for name, its_rows in rows.items()}


def _row(tools: list[Json], labels: list[Json], mode: str) -> list[tuple[list[str], Tensor, Tensor]]:
    wanted = {(tool["server"], tool["tool"]) for label in labels for tool in [label, *label.get("alternatives", [])]}
    needed = [tool for tool in tools if (tool["server"], tool["tool"]) in wanted]
    needed_copies = {tool["tool"] for tool in needed if "copy" in tool["explain"]["signals"]}
    originals = [tool for tool in tools if "copy" not in tool["explain"]["signals"]]
    evidence = [tool["explain"]["signals"] for tool in originals]
    # Where the encoder cannot read a request, the lexical network steps in with signals of its own.
    if not evidence or any("unread" in signals or ("cosine" in signals) == (mode == "lexical") for signals in evidence):
        return []
    names = sorted(evidence[0].keys() - RULES)
    values = torch.tensor([[signals[name]["value"] for name in names] for signals in evidence])
    return [(names, values, torch.tensor([tool in needed or tool["tool"] in needed_copies for tool in originals]))]


def _table(rows: list[tuple[list[str], Tensor, Tensor]]) -> Table:
    def padded(tensors: list[Tensor]) -> Tensor:
        return nn.utils.rnn.pad_sequence(tensors, batch_first=True)

    names, signals, needed = zip(*rows, strict=True)
    return Table(names[0], padded([*signals]), padded([*needed]), padded([torch.ones_like(row) for row in needed]))


def fit(table: Table, network: Network) -> Json:
    """One network, in the form that `src/rank/network.rs` reads."""
    torch.manual_seed(0)
    values = table.signals[table.present]
    low, high = values.amin(0), values.amax(0)
    mean, deviation = values.mean(0), values.std(0).clamp_min(1e-6)
    inputs = (table.signals - mean) / deviation
    linear, hidden = nn.Linear(len(mean), 1), nn.Linear(len(mean), HIDDEN)
    output = nn.Linear(HIDDEN, 1, bias=False)
    nn.init.constant_(linear.bias, -5.0)
    optimizer = torch.optim.Adam(nn.ModuleList([linear, hidden, output]).parameters())

    def logits(rows: Tensor) -> Tensor:
        sums: Tensor = linear(inputs[rows]) + output(hidden(inputs[rows]).relu())
        return sums.squeeze(-1).masked_fill(~table.present[rows], EXCLUDED)

    for step in range(STEPS):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / STEPS)
        rows = torch.randint(len(inputs), (BATCH_REQUESTS,))
        loss = _loss(logits(rows), table.needed[rows])
        penalty = sum(layer.weight.square().sum() for layer in (linear, hidden, output))
        optimizer.zero_grad()
        torch.autograd.backward(loss + WEIGHT_DECAY * penalty)
        optimizer.step()

    def rounded(tensor: Tensor) -> list[float]:
        return [round(value, 4) for value in tensor.flatten().tolist()]

    return {
        "inputs": [
            {
                "signal": name,
                "mean": rounded(mean)[column],
                "range": [rounded(low)[column], rounded(high)[column]],
                "linear": rounded(linear.weight / deviation)[column],
                "hidden": rounded(hidden.weight[:, column] / deviation[column]),
            }
            for column, name in enumerate(table.names)
        ],
        "hidden_bias": rounded(hidden.bias),
        "output": rounded(output.weight),
        "bias": rounded(linear.bias)[0],
        "gate": _gate(table, network),
    }


def _gate(table: Table, network: Network) -> Json:
    """A logistic regression on the shortlist's highest values: does the request need any tool?"""
    columns = [table.names.index(name) for name in network.gate_signals]
    highest = table.signals[..., columns].masked_fill(~table.present[..., None], EXCLUDED).amax(1)
    needs_tool = table.needed.any(1)
    weights = torch.tensor(LogisticRegression(C=100).fit(highest.numpy(), needs_tool.numpy()).coef_[0]).float()
    least = (highest[needs_tool] @ weights).quantile(network.gate_errors).item()
    named = {name: round(weight, 4) for name, weight in zip(network.gate_signals, weights.tolist(), strict=True)}
    return {"weights": named, "least": round(least, 4)}


def _loss(logits: Tensor, needed: Tensor) -> Tensor:
    """Log loss makes the scores probabilities; the second term puts each needed tool above all needless ones."""
    calibration = functional.binary_cross_entropy_with_logits(logits, needed.float(), reduction="sum")
    needless = logits.masked_fill(needed, EXCLUDED).logsumexp(1, keepdim=True)
    order = (functional.softplus(needless - logits) * needed / needed.sum(1, keepdim=True).clamp_min(1)).sum()
    return (calibration + order) / len(logits)
