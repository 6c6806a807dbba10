"""Scores requests against tools as the engine does, and turns the scores into a loss."""

import torch
from torch import Tensor
from torch.nn import functional

from .bert import Encoded

EXCLUDED = -1e4


def sign_bits(tokens: Tensor) -> Tensor:
    """Unit vectors of each token's signs. Gradients pass as if the tokens had only been normalised."""
    unit = functional.normalize(tokens, dim=-1)
    return unit + (tokens.sign() * tokens.shape[-1] ** -0.5 - unit).detach()


def best_token_matches(request_tokens: Tensor, tools: Encoded) -> Tensor:
    """For each request token and tool, the similarity of the tool's nearest token, both as sign bits."""
    similarity = sign_bits(tools.tokens).bfloat16() @ sign_bits(request_tokens).bfloat16().T
    return torch.stack([rows.max(0).values for rows in similarity.split(tools.lengths.tolist())], 1).float()


def contrastive(logits: Tensor, positive: Tensor, negative: Tensor, floor: float) -> Tensor:
    """Per row, the loss of ranking a `positive` column above the `negative` ones and above `floor`.

    A row without positives must rank `floor` first.
    """
    floors = torch.full((len(logits), 1), floor)
    needs_none = ~positive.any(1, keepdim=True)
    logits = torch.cat([logits, floors], 1)
    wanted = torch.cat([positive, needs_none], 1)
    counted = torch.cat([positive | negative, torch.ones_like(needs_none)], 1)
    return logits.masked_fill(~counted, EXCLUDED).logsumexp(1) - logits.masked_fill(~wanted, EXCLUDED).logsumexp(1)
