"""Smooth stand-ins for decisions.

A figure that counts decisions moves in steps, which no search can follow.
"""

import math

import numpy as np

from quantscope.schema.dtypes import Array

LOGIT_REACH = 8.0  # This far from its threshold, a logit is as good as infinite.
_CLASS_TEMPERATURE = 3
_SCORE_TEMPERATURE, _SCORE_REACH = 2, 6


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def class_noise(before: Array, after: Array, are_logits: bool) -> tuple[Array, Array]:
    """Signal and noise for each sample, from samples × positions × classes.

    Logits are weighted so that their squared error is the divergence of softened probabilities. Otherwise
    the few undecided samples would outvote all the others.
    """
    if are_logits:
        weights = softmax(before / _CLASS_TEMPERATURE)
        before, after = (
            np.sqrt(weights) * (z - (weights * z).sum(axis=-1, keepdims=True)) for z in (before, after)
        )
    return squares(before), squares(after - before)


def soft_decisions(probabilities: Array, threshold: float) -> Array:
    """0 far below the threshold and about 1 far above it, with a slope wide enough to feel near misses."""
    odds = np.log(probabilities.clip(1e-9)) - np.log((1 - probabilities).clip(1e-9)) - logit(threshold)
    soft = sigmoid(odds.clip(-_SCORE_REACH, _SCORE_REACH) / _SCORE_TEMPERATURE)
    return np.asarray(soft - sigmoid(np.array(-_SCORE_REACH / _SCORE_TEMPERATURE)))


def squares(values: Array) -> Array:
    """Their sum, for each sample."""
    flat = values.reshape(len(values), values[:1].size).astype(np.float64)
    return np.asarray(np.einsum("ij,ij->i", flat, flat))
