"""The settings of a training run. The defaults made the shipped encoder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """Each field is also an option of `train`."""

    seed: int = 0
    epochs: int = 3
    learning_rate: float = 1.5e-4
    warmup_share: float = 0.05
    frozen_layers: int = 0
    # Share of the tuned weights in the result; the rest is the stock model's.
    tuned_share: float = 0.7

    group_requests: int = 12
    batch_groups: int = 5
    requests_per_tool: int = 12
    made_up_requests: int = 5400
    no_tool_requests: int = 3
    mined_negatives: int = 12
    # Tools of different servers that the stock model finds this alike are not negatives of each other.
    duplicate_cosine: float = 0.75

    join_rate: float = 0.15
    typo_rate: float = 0.05
    drop_rate: float = 0.1

    cosine_scale: float = 16.0
    token_scale: float = 26.0
    token_weight: float = 1.0
    # The cosine that a relevant tool must beat, and that nothing may reach for a request that needs no tool.
    no_tool_cosine: float = 0.3
    # How strongly tools' vectors are held near the stock model's.
    keep_weight: float = 1.0

    shortcut_steps: int = 4000
    shortcut_batch_texts: int = 128
    shortcut_learning_rate: float = 1e-3

    def pace(self, step: int, steps: int) -> float:
        """The share of the learning rate at a step, counted from one: up in a straight line, and down again."""
        progress = step / (steps + 1)
        return min(progress / self.warmup_share, (1 - progress) / (1 - self.warmup_share))
