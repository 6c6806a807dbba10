"""Teaches one layer to do the work of three of the encoder's, so that a request takes four layers instead of six."""

import copy
import itertools
import logging
import random
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from .bert import Bert, Encoded
from .corpus import encoder_corpus
from .recipe import Recipe
from .variations import Variations

log = logging.getLogger(__name__)

# The layers that the shortcut stands in for. It starts as a copy of the middle one.
SKIPPED = range(1, 4)
# Attention costs less in short rows, so only every few batches have requests as long as the engine reads.
ROW_TOKENS = (48, 48, 48, 48, 48, 128)
# The two networks must rank one in this many of the training tools alike, with cosines scaled into log-odds.
RANKED_TOOLS_ONE_IN = 4
RANKING_SCALE = 20.0
RANKING_WEIGHT = 0.3


def distil(teacher: Bert, datasets: Path, recipe: Recipe) -> dict[str, Tensor]:
    """The weights of the shortcut. `teacher` stays as it is, and so do the tools' vectors."""
    start = teacher.layers[SKIPPED[len(SKIPPED) // 2]]
    shortcut = {
        name.replace(start, "shortcut"): weight.clone().requires_grad_()
        for name, weight in teacher.weights.items()
        if name.startswith(start)
    }
    student = copy.copy(teacher)
    student.weights = teacher.weights | shortcut
    student.layers = [*teacher.layers[: SKIPPED.start], "shortcut", *teacher.layers[SKIPPED.stop :]]
    optimizers = [
        torch.optim.Muon(
            [weight for weight in shortcut.values() if weight.dim() == 2],
            weight_decay=0.02,
            adjust_lr_fn="match_rms_adamw",
        ),
        torch.optim.AdamW([weight for weight in shortcut.values() if weight.dim() == 1], weight_decay=0.0),
    ]

    tools = encoder_corpus(datasets, recipe.made_up_requests).tools[::RANKED_TOOLS_ONE_IN]
    tool_vectors = teacher.encode([tool.view.text() for tool in tools]).pooled()
    texts = Variations(datasets, sorted(teacher.tokenizer.get_vocab())).texts(random.Random(recipe.seed))
    running = 0.0
    for step, row_tokens in zip(range(1, recipe.shortcut_steps + 1), itertools.cycle(ROW_TOKENS)):
        teacher.tokenizer.enable_truncation(row_tokens)
        batch = teacher.tokenize(list(itertools.islice(texts, recipe.shortcut_batch_texts)))
        loss = _disagreement(student.forward(batch, row_tokens), teacher.forward(batch, row_tokens), tool_vectors)
        torch.autograd.backward(loss)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = recipe.shortcut_learning_rate * recipe.pace(step, recipe.shortcut_steps)
            optimizer.step()
            optimizer.zero_grad()
        running += loss.item()
        if step % 50 == 0:
            log.info("step %d of %d: loss %.3f", step, recipe.shortcut_steps, running / 50)
            running = 0.0
    return {name: weight.detach() for name, weight in shortcut.items()}


def _disagreement(given: Encoded, wanted: Encoded, tool_vectors: Tensor) -> Tensor:
    """In token vectors, in pooled vectors, and in how these rank the tools."""
    token_errors = (given.tokens - wanted.tokens).square().sum(1) / wanted.tokens.square().sum(1)
    pooled, wanted_pooled = given.pooled(), wanted.pooled()
    ranking, wanted_ranking = (
        (RANKING_SCALE * vectors @ tool_vectors.T).log_softmax(1) for vectors in (pooled, wanted_pooled)
    )
    ranking_error = functional.kl_div(ranking, wanted_ranking, reduction="batchmean", log_target=True)
    return token_errors.mean() + (pooled - wanted_pooled).square().sum(1).mean() + RANKING_WEIGHT * ranking_error
