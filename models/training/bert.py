"""BERT for training on one CPU core: bfloat16 arithmetic, and texts packed into rows instead of padded."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from tokenizers import BertWordPieceTokenizer
from torch import Tensor
from torch.nn import functional

BASE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 96
ENCODE_CHUNK_TEXTS = 48


def base_folder() -> Path:
    """Downloads the stock model, once."""
    return Path(snapshot_download(BASE_MODEL, allow_patterns=["config.json", "vocab.txt", "model.safetensors"]))


@dataclass
class Encoded:
    """The token vectors of several texts, one after another."""

    tokens: Tensor
    lengths: Tensor

    def owners(self) -> Tensor:
        """For each token, the index of its text."""
        return torch.repeat_interleave(self.lengths)

    def pooled(self) -> Tensor:
        """One unit vector a text: the mean of its tokens."""
        sums = torch.zeros(len(self.lengths), self.tokens.shape[1]).index_add(0, self.owners(), self.tokens)
        return functional.normalize(sums, dim=-1)

    def split(self, texts: int) -> tuple["Encoded", "Encoded"]:
        """The first `texts` texts, and the others."""
        cut = int(self.lengths[:texts].sum())
        return Encoded(self.tokens[:cut], self.lengths[:texts]), Encoded(self.tokens[cut:], self.lengths[texts:])


class Bert:
    """A checkpoint's float32 weights under their Hugging Face names, and the forward pass over them."""

    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        self.tokenizer = BertWordPieceTokenizer(str(folder / "vocab.txt"), lowercase=True)
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.layers = [f"encoder.layer.{layer}" for layer in range(self.config["num_hidden_layers"])]
        tensors = load_file(folder / "model.safetensors")
        self.weights = {
            name: tensor * tensors[f"{name}.scale"][:, None] if tensor.dtype == torch.int8 else tensor.clone()
            for name, tensor in tensors.items()
            if name.endswith((".weight", ".bias")) and not name.startswith("pooler.")
        }

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        """Token ids with `[CLS]` and `[SEP]`."""
        return [self.tokenizer.encode(text).ids for text in texts]

    def forward(self, texts: list[list[int]], row_tokens: int = MAX_TOKENS) -> Encoded:
        """Encodes tokenized texts; none sees another."""
        lengths = torch.tensor([len(text) for text in texts])
        owners = torch.repeat_interleave(lengths)
        positions = torch.arange(len(owners)) - (lengths.cumsum(0) - lengths)[owners]
        width = max(row_tokens, int(lengths.max()))
        starts, rows = _pack(lengths.tolist(), width)
        slots = torch.tensor(starts)[owners] + positions

        def place(values: Tensor, filler: int) -> Tensor:
            return torch.full((rows * width,), filler).index_put((slots,), values).view(rows, width)

        owner_grid = place(owners, -1)
        apart = owner_grid[:, None, :, None] != owner_grid[:, None, None, :]
        mask = torch.zeros(apart.shape, dtype=torch.bfloat16).masked_fill(apart, -1e4)
        ids = place(torch.tensor([token for text in texts for token in text]), 0)
        hidden = (
            functional.embedding(ids, self.weights["embeddings.word_embeddings.weight"])
            + functional.embedding(place(positions, 0), self.weights["embeddings.position_embeddings.weight"])
            + self.weights["embeddings.token_type_embeddings.weight"][0]
        )
        hidden = self._norm(hidden.bfloat16(), "embeddings.LayerNorm")
        for layer in self.layers:
            hidden = self._layer(hidden, mask, layer)
        return Encoded(hidden.flatten(0, 1).index_select(0, slots).float(), lengths)

    def encode(self, texts: list[str]) -> Encoded:
        """Encodes any number of texts, without gradients."""
        tokenized = self.tokenize(texts)
        starts = range(0, len(texts), ENCODE_CHUNK_TEXTS)
        with torch.no_grad():
            chunks = [self.forward(tokenized[start : start + ENCODE_CHUNK_TEXTS]) for start in starts]
        return Encoded(torch.cat([chunk.tokens for chunk in chunks]), torch.cat([chunk.lengths for chunk in chunks]))

    def _layer(self, hidden: Tensor, mask: Tensor, layer: str) -> Tensor:
        heads = self.config["num_attention_heads"]
        query, key, value = (
            self._linear(hidden, f"{layer}.attention.self.{part}").unflatten(-1, (heads, -1)).transpose(1, 2)
            for part in ("query", "key", "value")
        )
        # Spelled out, because the fused kernel's backward pass is several times slower on a CPU.
        scores = (query * query.shape[-1] ** -0.5) @ key.transpose(2, 3) + mask
        context = (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)
        attended = hidden + self._linear(context, f"{layer}.attention.output.dense")
        attended = self._norm(attended, f"{layer}.attention.output.LayerNorm")
        inner = functional.gelu(self._linear(attended, f"{layer}.intermediate.dense"))
        return self._norm(attended + self._linear(inner, f"{layer}.output.dense"), f"{layer}.output.LayerNorm")

    def _linear(self, values: Tensor, name: str) -> Tensor:
        return functional.linear(
            values, self.weights[f"{name}.weight"].bfloat16(), self.weights[f"{name}.bias"].bfloat16()
        )

    def _norm(self, values: Tensor, name: str) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return functional.layer_norm(values, values.shape[-1:], weight, bias, self.config["layer_norm_eps"])


def _pack(lengths: list[int], width: int) -> tuple[list[int], int]:
    """First-fit-decreasing packing: each text's first slot, and the number of rows."""
    used: list[int] = []
    starts = [0] * len(lengths)
    for text in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        row = next((row for row, taken in enumerate(used) if taken + lengths[text] <= width), len(used))
        if row == len(used):
            used.append(0)
        starts[text] = row * width + used[row]
        used[row] += lengths[text]
    return starts, len(used)
