"""Welch's t between two classes of traces, at each sample.

The threshold holds the chance of any false alarm to FALSE_ALARM for each order (Bonferroni's bound
on Student's distribution). A crossing counts only if each half of the traces reaches half the
threshold with the same sign, which a burst of interference in one half does not. The method is that
of Goodwill, Jun, Jaffe and Rohatgi (2011); it shows that traces differ, not that a key can be had.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import special

from edlab.traces.analysis.moments import Moments, welch
from edlab.traces.analysis.study import FALSE_ALARM, Study
from edlab.traces.analysis.subject import Subject
from edlab.traces.analysis.tally import Tally
from edlab.traces.store import Array

LEAST_TO_TEST = 4
LEAST_TO_PASS = 50


def threshold(samples: int, smaller_class: int) -> float:
    """Welch's degrees of freedom are never fewer than the smaller class's."""
    return float(-special.stdtrit(smaller_class - 1, FALSE_ALARM / (2 * samples)))


def finish(moments: list[Moments]) -> Array:
    halves = moments[0][:2], moments[0][2:]
    both = halves[0] + halves[1]
    total = both[:1] + both[1:]
    t, *parts = (np.array([welch(m, 1), welch(m, 2)]) for m in (both, *halves))
    confirming = np.minimum(*(part * np.sign(t) for part in parts))
    return np.vstack([t, confirming, total.mean, total.central[0]])


def strips(study: Study, group: Array) -> Iterator[Array]:
    """Six rows of samples, a strip at a time. `group` holds 0 and 1.

    Two rows are t at each order. Two more are the t of the weaker half, signed as t; each class's
    later traces make its second half. The last are all traces' mean and sum of squares about it.
    """
    return study.moments("t-test", halved(group)[:, None], finish, order=4)


def halved(group: Array) -> Array:
    """The classes 0 and 1 for the first halves, and 2 and 3 for the second."""
    classes = group.astype(np.uint8)
    for side in (0, 1):
        members = np.flatnonzero(group == side)
        classes[members[len(members) // 2 :]] += 2
    return classes


def tally_of(
    subject: Subject, numbered: Iterable[tuple[Array, Array]], level: float, smaller_class: int
) -> Tally:
    tally = Tally(subject)
    for samples, strip in numbered:
        t, confirming, (mean, squares) = np.split(strip, 3)
        crossed = np.abs(t) > level
        crossed[1] &= smaller_class >= LEAST_TO_PASS  # Squares are too far from normal in fewer.
        leaking = crossed & (confirming > level / 2)
        tally.add(samples, t, leaking)
        tally.mean.add(samples, mean)
        tally.not_finite.add(samples[~np.isfinite(t).all(axis=0)])
        tally.constant.add(samples[squares == 0])
        tally.unconfirmed.add(samples[(crossed & ~leaking).any(axis=0) & ~tally.is_public(samples)])
    return tally
