"""From the probabilities of a secret's digits to the secret: its rank, and a search in order.

A candidate's cost is how much less likely it is than the best, as a logarithm. The rank counts the
candidates that cost no more than the true one, by convolving each digit's histogram of costs
(Glowacz, Grosso, Poussier, Schüth and Standaert, 2015).
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count

import numpy as np

from edlab.core import curve
from edlab.traces.recodings import Recoding
from edlab.traces.store import Array

MOST_CANDIDATES = 1 << 14

_BINS = 600


@dataclass(frozen=True)
class Odds:
    """The values that a digit may have, and their log-probabilities."""

    values: Array
    chances: Array

    @property
    def costs(self) -> Array:
        return np.asarray(self.chances.max() - self.chances)


def rank_bits(digits: Sequence[Odds], truth: Array) -> float:
    """About log₂ of the true value's place among the candidates.

    A digit whose true value the profile never showed is tried through, and the rest are ranked.
    """
    own = [one.costs[one.values == value] for one, value in zip(digits, truth, strict=True)]
    unseen = [one for one, cost in zip(digits, own, strict=True) if not len(cost)]
    digits = [one for one, cost in zip(digits, own, strict=True) if len(cost)]
    costs = np.concatenate(own)
    width = max(float(costs.sum()), 1e-9) / _BINS
    last = int(np.rint(costs / width).sum())
    counts, bits = np.ones(1), sum((math.log2(len(one.values) + 1) for one in unseen), 0.0)
    for one in digits:
        bins = np.rint(np.minimum(one.costs / width, last + 1)).astype(np.int64)
        counts = np.convolve(counts, np.bincount(bins))[: last + 1]
        bits += math.log2(total := counts.sum())
        counts /= total
    return max(0.0, bits)


def search(digits: Sequence[Odds], recoding: Recoding, goal: curve.Point) -> tuple[int, int] | None:
    """The scalar whose multiple of B is the goal, and how many candidates that took.

    With the digits in the order of their second choice's cost, each candidate has three successors
    that cost no less: its last change moves on to the next value, or the next digit changes as
    well, or (from a second choice) instead. Each then takes one addition of points.
    """
    orders = [np.argsort(one.costs, kind="stable") for one in digits]
    costs = [one.costs[order].tolist() for one, order in zip(digits, orders, strict=True)]
    open_places = (place for place, choices in enumerate(costs) if choices[1:])
    places = sorted(open_places, key=lambda place: costs[place][1])

    def term(place: int, choice: int) -> int:
        return recoding.term(place, int(digits[place].values[orders[place][choice]]))

    @cache
    def change(place: int, choice: int) -> tuple[int, curve.Point]:
        difference = term(place, choice) - term(place, 0)
        return difference, curve.base_times(difference)

    _Candidate = tuple[float, int, curve.Point]
    waiting: list[tuple[float, int, int, int, _Candidate]] = []
    numbers = count()

    def offer(index: int, choice: int, before: _Candidate) -> None:
        if index < len(places) and choice < len(choices := costs[places[index]]):
            heapq.heappush(
                waiting, (before[0] + choices[choice], next(numbers), index, choice, before)
            )

    scalar = sum(term(place, 0) for place in range(len(digits)))
    point, tried = curve.base_times(scalar), 1
    offer(0, 1, (0.0, scalar, point))
    while point != goal:
        if not waiting or tried == MOST_CANDIDATES:
            return None
        cost, _, index, choice, before = heapq.heappop(waiting)
        difference, step = change(places[index], choice)
        scalar, point, tried = before[1] + difference, before[2] + step, tried + 1
        offer(index, choice + 1, before)
        offer(index + 1, 1, (cost, scalar, point))
        if choice == 1:
            offer(index + 1, 1, before)
    return scalar % curve.L, tried
