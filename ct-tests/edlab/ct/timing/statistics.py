"""A comparison of times that holds under correlated noise, and when public values change the time.

1. Each measurement's class is drawn independently, so slow noise cannot follow the class.
2. Its neighbours' level is taken away, and the rest is clipped at the local spread s and weighted
   by 1/s² (Huber's score). Neither step sees the classes, so neither can create a difference.
3. The test is Welch's, but its unit is the input, not the measurement (a cluster-robust variance).
   Where time depends on public values, each input has a time of its own, and measuring it again
   and again is no new evidence about its class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

# P(|t| > 5.5) is 4e-8. Over 1,600 comparisons at each of 30 looks, that is 0.2% at most.
THRESHOLD = 5.5
# One of six equal classes exceeds this in 0.13% of runs: no proof of a leak, but no pass either.
SUSPICIOUS = 3.7
FEWEST_INPUTS = 100
WINDOW = 32

_NEIGHBOURS = 8  # On each side.
_LEVEL = slice(2, 8)  # Their ranks that give the level: low ones, as noise mostly adds time.
_LEAST_SPREAD = 1 / 2000  # Of the whole time: a timer's steps can make the local spread zero.
_NORMAL_95 = 1.96
_ROUNDING = 2  # Times this close may be one reading of the timer, rounded in two ways.

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Samples:
    """Measurements in the order taken. `inputs` numbers each one's input; times are in any unit."""

    inputs: NDArray[np.int32]
    times: NDArray[np.float32]
    residual: NDArray[np.float32]
    spread: NDArray[np.float32]

    @classmethod
    def detrend(cls, inputs: NDArray[np.int32], times: Floats) -> Self:
        """Samples from one unbroken batch, whose length is a multiple of WINDOW."""
        around = sliding_window_view(np.pad(times, _NEIGHBOURS, "wrap"), 2 * _NEIGHBOURS + 1)
        others = np.sort(np.delete(around, _NEIGHBOURS, axis=1))
        residual = times - others[:, _LEVEL].mean(axis=1)
        spread = np.median(np.abs(residual).reshape(-1, WINDOW), axis=1).repeat(WINDOW)
        spread += max(1.0, _LEAST_SPREAD * float(np.median(times)))
        return cls(inputs, *(array.astype(np.float32) for array in (times, residual, spread)))

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(b).values() for b in batches), strict=True)))

    def __len__(self) -> int:
        return len(self.inputs)

    def delayed(self, delay: float, step: float) -> Self:
        """As if each had taken longer, for a timer that advances by `step` at a time.

        Such a timer shows a short delay as one whole step, in a share delay/step of the times.
        """
        phases = np.random.default_rng(len(self)).random(len(self))
        extra = (np.floor(delay / step + phases) * step).astype(np.float32)
        return replace(self, times=self.times + extra, residual=self.residual + extra)

    def timer_step(self) -> float | None:
        """The typical gap from a time to the nearest other. None if the timer never advanced."""
        times = self.times.astype(np.float64)
        values = np.pad(np.unique(times), 1, constant_values=(-np.inf, np.inf))
        above = values[np.searchsorted(values, times + _ROUNDING, "right")] - times
        below = times - values[np.searchsorted(values, times - _ROUNDING) - 1]
        step = float(np.median(np.minimum(above, below)))
        return step if step < np.inf else None

    def of(self, inputs: Mask) -> Self:
        chosen = inputs[self.inputs]
        return type(self)(*(array[chosen] for array in vars(self).values()))

    def clipped(self, shift: float = 0) -> Floats:
        return np.clip((self.residual.astype(np.float64) - shift) / self.spread, -1, 1)

    def scores(self, shift: float = 0) -> Floats:
        return self.clipped(shift) / self.spread


@dataclass(frozen=True)
class Interval:
    """An estimate, and its 95% confidence interval."""

    value: float
    low: float
    high: float


class ScoreSums:
    """For each input, the number of its measurements and the sum of their scores."""

    def __init__(self, inputs: int) -> None:
        self.counts = np.zeros(inputs)
        self.sums = np.zeros(inputs)

    def add(self, samples: Samples, shift: float = 0) -> None:
        self.counts += np.bincount(samples.inputs, minlength=len(self.counts))
        self.sums += np.bincount(samples.inputs, samples.scores(shift), len(self.counts))

    def gap(self, first: Mask, second: Mask) -> tuple[Floats, Floats]:
        """The difference of mean scores, and its standard error: NaN with too few inputs.

        Each mask chooses inputs. With a stack of masks, there is a result for each.
        """
        mean, variance = self._moments(first)
        other_mean, other_variance = self._moments(second)
        return mean - other_mean, np.sqrt(variance + other_variance)

    def t(self, first: Mask, second: Mask) -> Floats:
        gap, error = self.gap(first, second)
        with np.errstate(all="ignore"):
            return np.where((gap == 0) & (error == 0), 0.0, gap / error)

    def _moments(self, chosen: Mask) -> tuple[Floats, Floats]:
        used = np.atleast_2d(chosen).any(axis=0)
        n, s = self.counts[used], self.sums[used]
        terms = np.stack([n > 0, n, s, n * n, n * s, s * s])
        weights = chosen.compress(used, axis=-1).astype(np.float64)
        # Unlike a matrix product, einsum wakes no threads that would spin beside the stopwatch.
        inputs, count, total, nn, ns, ss = np.einsum("...i,ji->...j", weights, terms).T
        with np.errstate(all="ignore"):
            mean = total / count
            scatter = np.maximum(ss - 2 * mean * ns + mean**2 * nn, 0)
            variance = scatter / count**2 * inputs / (inputs - 1)
        return mean, np.where(inputs >= FEWEST_INPUTS, variance, np.nan)


def shift(samples: Samples, first: Mask, second: Mask) -> Interval:
    """By how much the first inputs are slower: the shift after which t would be zero."""
    from scipy.optimize import brentq  # Slow to import.

    ours, theirs = samples.of(first), samples.of(second)
    level = theirs.scores().mean()

    def excess(by: float) -> float:
        return float(ours.scores(by).mean() - level)

    reach = float(np.abs(ours.residual).max() + ours.spread.max())
    if excess(-reach) < 0 or excess(reach) > 0:  # The classes' weights differ, and all is clipped.
        return Interval(float(np.median(ours.residual) - np.median(theirs.residual)), -reach, reach)
    value = float(brentq(excess, -reach, reach, xtol=0.01))
    tally = ScoreSums(len(first))
    tally.add(ours, value)
    tally.add(theirs)
    step = float(np.median(ours.spread)) / 2
    slope = (excess(value - step) - excess(value + step)) / (2 * step)
    margin = _NORMAL_95 * float(tally.gap(first, second)[1]) / slope if slope > 0 else reach
    return Interval(value, value - margin, value + margin)


def dispersion(samples: Samples) -> float:
    """Whether the inputs have times of their own: a one-way analysis of variance, scaled like t."""
    counts = np.bincount(samples.inputs)
    seen = counts > 0
    between_df, within_df = int(seen.sum()) - 1, len(samples) - int(seen.sum())
    if min(between_df, within_df) < FEWEST_INPUTS:
        return 0.0
    values = samples.clipped()
    values -= values.mean()
    between = float((np.bincount(samples.inputs, values)[seen] ** 2 / counts[seen]).sum())
    within = float((values**2).sum()) - between
    if within <= 0:
        return float(len(samples)) if between > 0 else 0.0
    # Paulson's normal approximation to the F distribution.
    root = float(np.cbrt(between / between_df / (within / within_df)))
    a, b = 2 / (9 * between_df), 2 / (9 * within_df)
    return ((1 - b) * root - (1 - a)) / float(np.sqrt(a + b * root**2))
