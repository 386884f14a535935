"""Each class's mean and central moments at each sample, and the statistics made from them.

Powers are summed about a pivot, the class's first trace, so that a large offset costs no precision.
Parts are merged by moving their sums to the common mean with the binomial theorem.
"""

from dataclasses import dataclass
from math import comb

import numpy as np
from scipy import special

from edlab.traces.analysis import kernel
from edlab.traces.store import Array

# Stands for the infinite t or SNR of classes that differ and have no noise.
UNBOUNDED = 1e9

_ALL = slice(None)


def _moved(sums: list[Array], by: Array) -> list[Array]:
    """From the sums of x⁰, x¹, … to those of (x + by)², (x + by)³, …"""
    steps = [np.ones(())]
    for _ in sums[1:]:
        steps.append(steps[-1] * by)
    return [
        sum((comb(k, j) * sums[j] * steps[k - j] for j in range(k)), sums[k])
        for k in range(2, len(sums))
    ]


@dataclass(frozen=True)
class Moments:
    """`count` is classes × 1, the rest classes × samples. `central` is Σ(x − mean)^k, k ≥ 2."""

    count: Array
    mean: Array
    central: list[Array]

    def __getitem__(self, classes: slice) -> "Moments":
        return Moments(self.count[classes], self.mean[classes], [m[classes] for m in self.central])

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        with np.errstate(all="ignore"):
            mean = self.mean + (other.mean - self.mean) * (other.count / np.maximum(count, 1))
            if not self.central:
                return Moments(count, mean, [])
            parts = (
                _moved([m.count, np.zeros(()), *m.central], m.mean - mean) for m in (self, other)
            )
            return Moments(count, mean, [a + b for a, b in zip(*parts, strict=True)])


class Accumulator:
    """Takes tiles of traces with a class for each row. `order` is 1, 2 or 4.

    Order 1 gives the classes' means, and through `total` the variance of all traces together.
    """

    def __init__(self, classes: int, samples: int, order: int) -> None:
        self._is_pooled = order == 1
        self._count = np.zeros(classes, np.int64)
        self._sums = np.zeros((order * classes + self._is_pooled, samples))
        self._pivots = np.zeros((1 if self._is_pooled else classes, samples))

    def add(self, tile: Array, labels: Array) -> None:
        if not self._is_pooled:
            present, first = np.unique(labels, return_index=True)
            new = self._count[present] == 0
            self._pivots[present[new]] = tile[first[new]]
        elif not self._count.any():
            self._pivots[0] = tile[0]
        with np.errstate(all="ignore"):
            kernel.add_powers(self._sums, tile, labels, self._pivots, len(self._count))
        self._count += np.bincount(labels, minlength=len(self._count))

    def rows_to_add_to(self, label: int, traces: int) -> tuple[Array, list[Array], bool]:
        """For a caller that adds a class's traces itself: its pivots, its sums of each power, and
        whether it was empty, in which case the caller chooses the pivots."""
        is_new = not self._count[label]
        self._count[label] += traces
        return self._pivots[label], list(self._sums[label :: len(self._count)]), is_new

    @property
    def arrays(self) -> dict[str, Array]:
        """All that it holds, to be saved, or overwritten with what was saved."""
        return {"count": self._count, "sums": self._sums, "pivots": self._pivots}

    def moments(self, samples: slice = _ALL, order: int = 4) -> Moments:
        classes = len(self._count)
        planes = np.split(self._sums[:, samples], range(classes, len(self._sums), classes))
        return self._centred(self._count, planes[: 1 if self._is_pooled else order], samples)

    def total(self) -> Moments:
        with np.errstate(all="ignore"):
            sums = [self._sums[:-1].sum(axis=0, keepdims=True), self._sums[-1:]]
        return self._centred(self._count.sum(keepdims=True), sums)

    def _centred(self, counts: Array, sums: list[Array], samples: slice = _ALL) -> Moments:
        count = counts[:, None].astype(np.float64)
        with np.errstate(all="ignore"):
            mean = sums[0] / np.maximum(count, 1)
            central = _moved([count, *sums], -mean) if len(sums) > 1 else []
            mean += self._pivots[:, samples]
        return Moments(count, mean, central)


def _ratio(numerator: Array, denominator: Array) -> Array:
    """Nothing over nothing is 0. What was not finite stays so."""
    ratio = np.clip(numerator / denominator, -UNBOUNDED, UNBOUNDED)
    is_finite = np.isfinite(numerator) & np.isfinite(denominator)
    return np.where(is_finite, np.where(numerator == 0, 0.0, ratio), np.nan)


def welch(pair: Moments, order: int = 1) -> Array:
    """Welch's t between two classes: of the samples, or for order 2 of (sample − class mean)²."""
    n = pair.count
    with np.errstate(all="ignore"):
        if order == 1:
            mean, spread = pair.mean, pair.central[0]
        else:
            mean = pair.central[0] / n
            spread = pair.central[2] - n * mean**2
        error = np.sqrt((np.maximum(spread, 0) / (n * (n - 1))).sum(axis=0))
        return _ratio(mean[0] - mean[1], error)


def snr(classes: Moments, total: Moments) -> Array:
    """The variance of the class means over the variance within classes, both weighted by size."""
    with np.errstate(all="ignore"):
        between = classes.count[:, 0] @ np.square(classes.mean - total.mean)
        between[total.central[0][0] == 0] = 0
        return _ratio(between, np.maximum(total.central[0][0] - between, 0))


def correlation(classes: Moments, total: Moments, table: Array) -> Array:
    """Pearson's r, guesses × samples, where guess g predicts `table[c, g]` for class c.

    It is 0 for a guess or a sample that is constant, and for a sample that is not finite.
    """
    count = classes.count[:, 0]
    seen = np.flatnonzero(count) if not count.all() else slice(None)
    centred = (table - count @ table / count.sum())[seen]
    weighted = centred * classes.count[seen]
    with np.errstate(all="ignore"):
        norms = np.sqrt((weighted * centred).sum(axis=0)), np.sqrt(total.central[0][0])
        by_guess, by_sample = (np.where(norm > 0, 1 / norm, 0) for norm in norms)
        deviations = classes.mean[seen] - total.mean
        deviations *= by_sample
        deviations[:, ~np.isfinite(total.central[0][0])] = 0
        return np.asarray((weighted * by_guess).T @ deviations)


def significant_r(traces: int, chance: float) -> float:
    """The |r| that unrelated normal samples pass with this chance."""
    if traces < 3:
        return 1.0
    t = -special.stdtrit(traces - 2, chance / 2)
    return float(t / np.sqrt(traces - 2 + t * t))
