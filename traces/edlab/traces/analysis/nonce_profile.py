"""Learn, from traces with known keys, where and how a device leaks the schedule words.

Nothing is assumed about the compiled code. The candidates are the Hamming weights of the 32-bit
halves, and the bytes, of each schedule word, its partial sums and its known terms, and the Hamming
distances between any two halves. Each sample that correlates with one is explained by a few of
them, chosen greedily by least squares.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from edlab.traces.analysis import nonce_plan, schedule, values
from edlab.traces.analysis.moments import Accumulator, Moments, significant_r
from edlab.traces.analysis.nonce_plan import Step, Words
from edlab.traces.analysis.study import Study
from edlab.traces.analysis.view import Block
from edlab.traces.store import Array

MOST_TRACES = 16_384

_WHOLE = 0xFFFFFFFF
_CHANCE = 1e-3
_SCREENED = 150
_SAMPLES_KEPT = 16
_TERMS_PER_SAMPLE = 5
_STRIP = 1 << 13


@dataclass(frozen=True)
class Half:
    """Half of one of a step's operands, to which the secret constant is added if `is_secret`."""

    operand: int
    is_secret: bool
    is_high: bool
    is_varied: bool


@dataclass(frozen=True)
class Feature:
    """The weight, under `mask`, of one half or of the XOR of two."""

    halves: tuple[Half, ...]
    mask: int = _WHOLE

    @property
    def tells_the_constant(self) -> bool:
        """What is the same in all the traces of one key tells nothing."""
        return any(h.is_secret for h in self.halves) and any(h.is_varied for h in self.halves)


@dataclass(frozen=True)
class WordModel:
    """Sample i is about `weights[i] @ features` plus a constant, and has `variance[i]` in all."""

    samples: Array
    features: list[Feature]
    weights: Array
    variance: Array


class _Candidates:
    """Every feature of one schedule word."""

    def __init__(self, w: Words, step: Step) -> None:
        self._operands, self._constant = step.operands(w), w[step.word] - step.known_sum(w)
        sums, every = step.sums, len(self._operands)
        sources = [*((i, True) for i in range(sums)), *((i, False) for i in range(1, every))]
        halves = [
            Half(index, is_secret, is_high, step.is_varied[index])
            for index, is_secret in sources
            for is_high in (False, True)
        ]
        whole = [half for half in halves if half.is_secret and half.operand == sums - 1]
        self.features = [
            *(Feature((half,)) for half in halves),
            *(Feature((half,), 0xFF << shift) for half in whole for shift in range(0, 32, 8)),
            *map(Feature, combinations(halves, 2)),
        ]
        self.likeliest = [
            feature
            for feature in self.features
            if feature.tells_the_constant
            and (len(feature.halves) == 1 or {*whole} & {*feature.halves})
        ]

    def centred(self, features: list[Feature]) -> Array:
        """Traces × features."""
        weights = np.array([self._weight(feature) for feature in features], np.float64).T
        return np.asarray(weights - weights.mean(axis=0))

    def _weight(self, feature: Feature) -> Array:
        bits = np.zeros(len(self._constant), np.uint32)
        for half in feature.halves:
            value = self._operands[half.operand]
            if half.is_secret:
                value = value + self._constant
            bits ^= (value >> np.uint64(32 * half.is_high)).astype(np.uint32)
        return schedule.weight(bits & np.uint32(feature.mask))


def learn(profile: Study, steps: Sequence[Step]) -> list[WordModel]:
    """A model for each step's word. One that does not leak has no samples."""
    profile = profile.on(profile.view.first(min(profile.view.count, MOST_TRACES)))
    messages = values.byte_column(profile.view, "message")
    w = nonce_plan.under(values.prefix(profile.view), messages, steps[-1].word)
    words = [_Candidates(w, step) for step in steps]
    screens = [_unit(word.centred(word.likeliest)).astype(np.float32) for word in words]
    tests = profile.view.samples * sum(screen.shape[1] for screen in screens)
    level = significant_r(profile.view.count, _CHANCE / tests)
    strength: Array = np.empty((len(words), 0))
    best: Array = np.empty(strength.shape, np.int64)
    for samples, strip in profile.view.numbered(_screen(profile, screens)):
        strength = np.hstack([strength, strip])
        best = np.hstack([best, np.broadcast_to(samples, strip.shape)])
        order = np.argsort(-strength, axis=1, kind="stable")[:, :_SCREENED]
        strength, best = (np.take_along_axis(a, order, axis=1) for a in (strength, best))
    chosen = [samples[row > level] for samples, row in zip(best, strength, strict=True)]
    traces = profile.gather("Learning the leakage", np.concatenate(chosen))
    parts = np.split(traces, np.cumsum([len(samples) for samples in chosen])[:-1], axis=1)
    return [_fit(*arguments) for arguments in zip(words, chosen, parts, strict=True)]


def _unit(columns: Array) -> Array:
    return np.asarray(columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-9))


def _products(task: tuple[Block, Array]) -> tuple[Array, Moments]:
    block, features = task
    products = np.zeros((features.shape[1], len(block.samples)))
    total = Accumulator(1, len(block.samples), 2)
    with np.errstate(all="ignore"):
        for rows, tile in block.tiles():
            total.add(tile, np.zeros(len(tile), np.int64))
            offset = tile.mean(axis=0)  # Taken out so that single precision is enough.
            products += features[rows].T @ (tile - offset).astype(np.float32)
            products += np.outer(features[rows].sum(axis=0, dtype=np.float64), offset)
    return products, total.moments()


def _screen(profile: Study, screens: list[Array]) -> Iterator[Array]:
    """Words × samples: the highest |r| with any of the word's features, a strip at a time."""
    features = np.hstack(screens)
    starts = np.cumsum([0, *(screen.shape[1] for screen in screens[:-1])])
    strips = [profile.view.blocks(strip) for strip in profile.view.strips(_STRIP)]
    tasks = ((b, features[b.rows.start : b.rows.stop]) for blocks in strips for b in blocks)
    results = profile.map("Finding the schedule", _products, tasks, sum(map(len, strips)))
    for blocks in strips:
        products, total = next(results)
        for more, moments in islice(results, len(blocks) - 1):
            products, total = products + more, total + moments
        with np.errstate(all="ignore"):
            products -= np.outer(features.sum(axis=0, dtype=np.float64), total.mean)
            r = np.nan_to_num(np.abs(products) / np.sqrt(total.central[0]), posinf=0)
        yield np.maximum.reduceat(r, starts)


def _explain(gram: Array, products: Array, energy: float, level: float) -> dict[int, float]:
    """Forward selection, on the features' products with one another and with the sample."""
    chosen: list[int] = []
    weights = np.zeros(0)
    while len(chosen) < _TERMS_PER_SAMPLE:
        projection = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen])
        novelty = np.diag(gram) - (gram[chosen] * projection).sum(axis=0)
        gain = (products - weights @ gram[chosen]) ** 2 / np.maximum(novelty, 1.0)
        unexplained = energy - float(weights @ products[chosen])
        if gain.max() <= level**2 * max(unexplained, 1e-6 * energy):
            break
        chosen.append(int(gain.argmax()))
        weights = np.linalg.solve(gram[np.ix_(chosen, chosen)], products[chosen])
    return dict(zip(chosen, weights.tolist(), strict=True))


def _fit(word: _Candidates, samples: Array, traces: Array) -> WordModel:
    pool, traces = word.centred(word.features), traces - traces.mean(axis=0)
    gram, products, energy = pool.T @ pool, traces.T @ pool, (traces**2).sum(axis=0)
    level = significant_r(len(traces), _CHANCE / len(word.features))
    weights = np.zeros(products.shape)
    for index, row in enumerate(weights):
        for feature, weight in _explain(gram, products[index], energy[index], level).items():
            row[feature] = weight
    is_telling = np.array([feature.tells_the_constant for feature in word.features])
    worth = (weights**2 * np.diag(gram) * is_telling).sum(axis=1) / energy
    kept = np.argsort(-worth, kind="stable")[: min(_SAMPLES_KEPT, np.count_nonzero(worth))]
    used = np.flatnonzero(weights[kept].any(axis=0))
    features = [word.features[index] for index in used]
    return WordModel(
        samples[kept], features, weights[np.ix_(kept, used)], energy[kept] / len(traces)
    )
