"""Writes a tuned model as the folder that the engine embeds: int8 matrices with a scale a row."""

import json
import shutil
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from .bert import Bert, base_folder


def blend_with_stock(model: Bert, tuned_share: float) -> None:
    """Averages `model` with the stock weights in place, which keeps more of their general knowledge."""
    stock = Bert(base_folder()).weights
    model.weights = {name: stock[name].lerp(tuned.detach(), tuned_share) for name, tuned in model.weights.items()}


def export(model: Bert, folder: Path) -> None:
    """Saves `model` in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    save_int8(model.weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(model.config, indent=2) + "\n")
    shutil.copyfile(base_folder() / "vocab.txt", folder / "vocab.txt")


def save_int8(weights: dict[str, Tensor], file: Path, metadata: dict[str, str] | None = None) -> None:
    """Saves `weights` as safetensors, with the matrices quantised."""
    tensors = {}
    for name, weight in weights.items():
        if weight.dim() == 2:
            scale = weight.abs().amax(1).clamp_min(1e-12) / 127
            tensors[name] = (weight / scale[:, None]).round().to(torch.int8)
            tensors[f"{name}.scale"] = scale
        else:
            tensors[name] = weight
    save_file(tensors, file, metadata)
