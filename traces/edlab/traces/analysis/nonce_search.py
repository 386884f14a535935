"""Find the steps' constants from traces, known messages and a learned model.

An addition's low bits do not depend on its high bits, so each constant is guessed four bits at a
time from the low end. A guess is scored by how much of the samples' variance its bits explain, and
the best few guesses so far go on to the next bits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edlab.traces.analysis import nonce_plan
from edlab.traces.analysis.nonce_plan import Step
from edlab.traces.analysis.nonce_profile import Feature, Half, WordModel
from edlab.traces.store import Array

_BEAM = 16
_GUESSES = np.arange(16, dtype=np.uint8)[:, None]


@dataclass(frozen=True)
class _Path:
    """The last constant has only the bits guessed so far. `residual` is samples × traces."""

    score: float
    constants: tuple[int, ...]
    operands: list[Array]
    residual: Array


def search(
    steps: Sequence[Step], models: Sequence[WordModel], traces: Sequence[Array], messages: Array
) -> list[Array]:
    """Candidates for the constants, the likeliest first. `traces` has each model's samples."""
    best: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for step, model, samples in zip(steps, models, traces, strict=True):
        spread = np.sqrt(model.variance)[:, None]
        residual = ((samples - samples.mean(axis=0)).T / spread).astype(np.float32)
        weights = (model.weights / spread).astype(np.float32)
        paths = [
            _Path(
                score,
                (*found, 0),
                step.operands(nonce_plan.guessed(messages, steps, found)),
                residual,
            )
            for score, found in best
        ]
        for bit in range(0, 64, 4):
            paths = _extend(paths, model.features, weights, bit)
        best = [(path.score, path.constants) for path in paths]
    return [np.array(constants, np.uint64) for _, constants in best]


def _is_due(feature: Feature, bit: int) -> bool:
    """Whether four more of the feature's bits are known once these of the constant are."""
    needs_high = any(half.is_secret and half.is_high for half in feature.halves)
    return needs_high == (bit >= 32) and bool(feature.mask >> bit % 32 & 1)


def _nibbles(path: _Path, half: Half, bit: int, guesses: Array) -> Array:
    place = 32 * half.is_high + bit % 32
    value = path.operands[half.operand] + np.uint64(path.constants[-1] * half.is_secret)
    nibbles = (value >> np.uint64(place)).astype(np.uint8)
    return nibbles + (guesses if half.is_secret and place == bit else np.zeros_like(guesses))


def _predictions(path: _Path, features: list[Feature], bit: int, guesses: Array) -> Array:
    """Guesses × features × traces: the centred weight of the four new bits."""
    halves = {half for feature in features for half in feature.halves}
    nibbles = {half: _nibbles(path, half, bit, guesses) for half in halves}
    bits = np.zeros((len(guesses), len(features), path.residual.shape[1]), np.uint8)
    for index, feature in enumerate(features):
        for half in feature.halves:
            bits[:, index] ^= nibbles[half]
    pairs = (bits & 5) + (bits >> 1 & 5)
    weights = ((pairs & 3) + (pairs >> 2)).astype(np.float32)
    weights -= weights.mean(axis=2, keepdims=True)
    return np.asarray(weights)


def _extend(paths: list[_Path], features: list[Feature], weights: Array, bit: int) -> list[_Path]:
    is_due = [_is_due(feature, bit) for feature in features]
    due = [feature for feature, wanted in zip(features, is_due, strict=True) if wanted]
    weights = weights[:, is_due]
    scores = np.empty((len(paths), len(_GUESSES)))
    for row, path in zip(scores, paths, strict=True):
        # |r|² − |r − Wh|² = 2 (Wᵀr)·h − h·(WᵀW h), which is cheaper with few features.
        h = _predictions(path, due, bit, _GUESSES)
        row[:] = np.einsum(
            "gft,gft->g", h, 2 * (weights.T @ path.residual) - weights.T @ weights @ h
        )
        row += path.score
    kept = []
    for place in np.argsort(-scores, axis=None, kind="stable")[:_BEAM]:
        index, guess = divmod(int(place), len(_GUESSES))
        path = paths[index]
        explained = weights @ _predictions(path, due, bit, _GUESSES[guess : guess + 1])[0]
        constants = (*path.constants[:-1], path.constants[-1] | guess << bit)
        kept.append(
            _Path(scores[index, guess], constants, path.operands, path.residual - explained)
        )
    return kept
