"""Reproduces the shipped encoder, its shortcut and the second stage. Run it from the repository's root."""

import argparse
import json
import logging
import subprocess
from dataclasses import fields
from pathlib import Path

import torch

from . import fit
from .bert import Bert, base_folder
from .corpus import encoder_corpus, own_queries
from .distil import SKIPPED, distil
from .export import blend_with_stock, export, save_int8
from .recipe import Recipe
from .scenarios import scenarios
from .task import task_direction
from .train import Trainer

ROOT = Path(__file__).resolve().parents[2]


def train_encoder(datasets: Path, recipe: Recipe) -> None:
    """Writes `models/encoder` and `models/task.json`."""
    corpus = encoder_corpus(datasets, recipe.made_up_requests)
    model = Bert(base_folder())
    stock_vectors = model.encode([tool.view.text() for tool in corpus.tools]).pooled()
    Trainer(model, corpus, recipe, stock_vectors).run()
    blend_with_stock(model, recipe.tuned_share)
    export(model, ROOT / "models" / "encoder")
    talk = [query["query"] for query in own_queries(datasets, "talk")]
    (ROOT / "models" / "task.json").write_text(json.dumps(task_direction(model, corpus, talk)) + "\n")


def train_shortcut(datasets: Path, recipe: Recipe) -> None:
    """Writes `models/encoder/shortcut.safetensors`."""
    folder = ROOT / "models" / "encoder"
    skipped = json.dumps({"start": SKIPPED.start, "end": SKIPPED.stop})
    save_int8(distil(Bert(folder), datasets, recipe), folder / "shortcut.safetensors", {"skipped_layers": skipped})


def fit_ranker(datasets: Path, binary: Path) -> None:
    """Writes `models/ranker.json`, a network a line."""
    tables = fit.measure(binary, scenarios(datasets), list(fit.NETWORKS))
    lines = [
        f'"{name}":{json.dumps(fit.fit(tables[name], fit.NETWORKS[name]), separators=(",", ":"))}'
        for name in fit.NETWORKS
    ]
    (ROOT / "models" / "ranker.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def build() -> Path:
    """Builds the binary, which embeds the files in `models`."""
    subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    return ROOT / "target" / "release" / "toolscout"


def main() -> None:
    """Runs the stages that the command line asks for."""
    parser = argparse.ArgumentParser(prog="python -m models.training", description=__doc__)
    parser.add_argument("datasets", type=Path, help="the folder of labelled sets")
    parser.add_argument("--only", choices=["encoder", "shortcut", "ranker"], help="run one stage")
    parser.add_argument("--binary", type=Path, help="fit with this toolscout instead of building one")
    parser.add_argument("--threads", type=int, default=1)
    for field in fields(Recipe):
        parser.add_argument(f"--{field.name.replace('_', '-')}", type=type(field.default), default=field.default)
    arguments = parser.parse_args()
    if not (arguments.datasets / "real-mcp-catalog").is_dir():
        parser.error(f"{arguments.datasets} has no real-mcp-catalog folder; models/README.md lists the sets needed")
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    torch.set_num_threads(arguments.threads)

    recipe = Recipe(**{field.name: getattr(arguments, field.name) for field in fields(Recipe)})
    if arguments.only in (None, "encoder"):
        train_encoder(arguments.datasets, recipe)
    if arguments.only in (None, "shortcut"):
        train_shortcut(arguments.datasets, recipe)
    if arguments.only in (None, "ranker"):
        fit_ranker(arguments.datasets, arguments.binary or build())


if __name__ == "__main__":
    main()
