"""Finds the direction that tells tasks for tools from small talk and general questions."""

import random

import torch
from sklearn.linear_model import LogisticRegression

from .bert import Bert
from .corpus import Corpus

REQUESTS_PER_SOURCE = 700


def task_direction(model: Bert, corpus: Corpus, more_talk: list[str]) -> list[float]:
    """The weights of a logistic regression on the encoder's own training requests, and `more_talk`."""
    rng = random.Random(0)
    samples = [rng.sample(requests, min(len(requests), REQUESTS_PER_SOURCE)) for requests in corpus.requests]
    # The first source is the most varied, and counts three times.
    tasks = [
        request.text
        for sample in [*samples, rng.sample(corpus.requests[0], 2 * REQUESTS_PER_SOURCE)]
        for request in sample
    ]
    talk = corpus.no_tool + more_talk
    vectors = torch.cat([model.encode(texts).pooled() for texts in (tasks, talk)])
    is_task = [True] * len(tasks) + [False] * len(talk)
    regression = LogisticRegression(C=3, class_weight="balanced").fit(vectors.numpy(), is_task)
    return [round(weight, 3) for weight in regression.coef_[0].tolist()]
