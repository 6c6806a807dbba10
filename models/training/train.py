"""Tunes all-MiniLM-L6-v2 on requests and tools."""

import logging
import random
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from . import batches, losses
from .batches import Example
from .bert import Bert, Encoded
from .corpus import Corpus
from .recipe import Recipe

log = logging.getLogger(__name__)

# Even siblings are not negatives of each other when the stock model finds them this alike.
IDENTICAL_COSINE = 0.98


@dataclass
class Steps:
    """A batch's steps: the tokens that state each, the tools that serve it, and those of its whole text."""

    spans: Tensor
    weights: Tensor
    serving: list[tuple[int, ...]]
    labelled: list[set[int]]


class Trainer:
    """Holds the model, and the latest vector of every tool, from which negatives are mined."""

    def __init__(self, model: Bert, corpus: Corpus, recipe: Recipe, stock_vectors: Tensor) -> None:
        self.model, self.corpus, self.recipe = model, corpus, recipe
        self.rng = random.Random(recipe.seed)
        self.stock_vectors = stock_vectors
        self.latest_vectors = stock_vectors.clone()
        self.sources = torch.tensor(corpus.tool_sources)
        self.servers = batches.server_numbers(corpus)

    def run(self) -> None:
        """Trains the model in place."""
        recipe = self.recipe
        neighbours = batches.nearest_tools(self.corpus, self.stock_vectors)
        schedule = [
            batch
            for epoch in range(recipe.epochs)
            for batch in batches.epoch(epoch, self.corpus, neighbours, recipe, self.rng)
        ]
        trained = [
            tensor.requires_grad_()
            for name, tensor in self.model.weights.items()
            if name.startswith("encoder.") and int(name.split(".")[2]) >= recipe.frozen_layers
        ]
        optimizer = torch.optim.AdamW(trained, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
        running = 0.0
        for number, batch in enumerate(schedule, 1):
            optimizer.param_groups[0]["lr"] = recipe.learning_rate * recipe.pace(number, len(schedule))
            loss = self.loss(batch)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(trained, 1.0)
            optimizer.step()
            running += loss.item()
            if number % 50 == 0:
                log.info("step %d of %d: loss %.3f", number, len(schedule), running / 50)
                running = 0.0

    def loss(self, batch: list[Example]) -> Tensor:
        """The loss of pooled vectors and of token matches, over the batch's own and mined tools."""
        recipe = self.recipe
        requests, steps = self._encode_requests(batch)
        step_vectors = functional.normalize(steps.spans @ requests.tokens, dim=-1)
        positive, negative = self._label(steps)
        chosen = self._choose_tools(step_vectors.detach(), steps, negative)
        texts = [batches.vary_view(self.corpus.tools[tool].view, recipe, self.rng) for tool in chosen]
        tools = self.model.forward(self.model.tokenize(texts))
        tool_vectors = tools.pooled()
        self.latest_vectors[chosen] = tool_vectors.detach()
        positive, negative = positive[:, chosen], negative[:, chosen]

        cosines = recipe.cosine_scale * step_vectors @ tool_vectors.T
        loss = losses.contrastive(cosines, positive, negative, recipe.cosine_scale * recipe.no_tool_cosine)
        if recipe.token_weight:
            matches = recipe.token_scale * steps.spans @ losses.best_token_matches(requests.tokens, tools)
            token_loss = losses.contrastive(matches, positive, negative, losses.EXCLUDED) * positive.any(1)
            loss = loss + recipe.token_weight * token_loss
        drift = 1 - (tool_vectors * self.stock_vectors[chosen]).sum(1).mean()
        return (loss * steps.weights).sum() / steps.weights.sum() + recipe.keep_weight * drift

    def _encode_requests(self, batch: list[Example]) -> tuple[Encoded, Steps]:
        encodings = [self.model.tokenizer.encode(example.text) for example in batch]
        requests = self.model.forward([encoding.ids for encoding in encodings])
        spans, weights, serving, labelled = [], [], [], []
        first = 0
        for example, encoding in zip(batch, encodings, strict=True):
            whole = list(range(first, first + len(encoding.ids)))
            all_tools = {tool for request, _, _ in example.parts for tool in request.tools()}
            for request, start, end in example.parts:
                views = [(whole, request.tools() | all_tools)]
                own = [first + at for at, (low, high) in enumerate(encoding.offsets) if start <= low < high <= end]
                if len(example.parts) > 1 and own:
                    views.append((own, request.tools()))
                for tokens, tools in views:
                    span = torch.zeros(len(requests.tokens))
                    span[tokens] = 1 / len(tokens)
                    for step in request.steps or ((),):
                        spans.append(span)
                        weights.append(max(1, len(request.steps)) ** -0.5 / len(views))
                        serving.append(step)
                        labelled.append(tools)
            first += len(encoding.ids)
        return requests, Steps(torch.stack(spans), torch.tensor(weights), serving, labelled)

    def _label(self, steps: Steps) -> tuple[Tensor, Tensor]:
        positive = torch.zeros(len(steps.serving), len(self.corpus.tools), dtype=torch.bool)
        negative = torch.ones_like(positive)
        tools = sorted(set().union(*steps.labelled))
        similarity = self.stock_vectors[tools] @ self.stock_vectors.T
        elsewhere = self.servers[tools, None] != self.servers
        duplicates = (similarity > self.recipe.duplicate_cosine) & elsewhere | (similarity > IDENTICAL_COSINE)
        for row, (serving, labelled) in enumerate(zip(steps.serving, steps.labelled, strict=True)):
            positive[row, list(serving)] = True
            negative[row] = ~duplicates[[tools.index(tool) for tool in labelled]].any(0)
        return positive, negative

    def _choose_tools(self, step_vectors: Tensor, steps: Steps, negative: Tensor) -> list[int]:
        chosen = {tool for serving in steps.serving for tool in serving}
        rows = [row for row, serving in enumerate(steps.serving) if serving]
        sources = self.sources[[steps.serving[row][0] for row in rows]]
        eligible = negative[rows] & (sources[:, None] == self.sources)
        hardest = (step_vectors[rows] @ self.latest_vectors.T).masked_fill(~eligible, -1).topk(3).indices
        mined = sorted(set(hardest.flatten().tolist()) - chosen)
        return sorted(chosen) + self.rng.sample(mined, min(len(mined), self.recipe.mined_negatives))
