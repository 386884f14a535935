"""Curves over samples as report data, reduced to a few thousand points that keep their peaks."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np

from edlab.report.model import Plot, Series, Span
from edlab.traces.analysis.subject import Subject
from edlab.traces.store import Array

_BINS = 1500
_ZOOM = 60


class _Zoom:
    """Every point around the one with the highest rank."""

    def __init__(self) -> None:
        self.points = self._latest = np.empty((2, 0))
        self._rank, self._lacking = 0.0, 0

    def add(self, points: Array, rank: Array) -> None:
        self.points = np.hstack([self.points, points[:, : self._lacking]])
        self._lacking = max(0, self._lacking - len(rank))
        recent = np.hstack([self._latest, points])
        if rank.max(initial=0) > self._rank:
            self._rank, centre = rank.max(), self._latest.shape[1] + int(rank.argmax())
            self.points = recent[:, max(0, centre - _ZOOM) : centre + _ZOOM + 1].copy()
            self._lacking = max(0, centre + _ZOOM + 1 - recent.shape[1])
        self._latest = recent[:, -_ZOOM:].copy()


class Outline:
    """A curve of up to `total` points, taken a strip at a time and never held whole.

    It keeps the lowest and the highest point of each stretch, and none that is not finite.
    """

    def __init__(self, total: int) -> None:
        self._size = -(-total // _BINS) if total > 2 * _BINS else 1
        self._kept: list[Array] = []
        self._waiting: Array = np.empty((2, 0))
        self._zoom = _Zoom()
        self.is_finite = True

    def add(self, x: Array, y: Array, rank: Array | None = None) -> None:
        """A long curve also keeps all of the place with the highest positive `rank`."""
        finite = np.isfinite(y)
        if rank is not None and self._size > 1:
            self._zoom.add(np.array([x[finite], y[finite]]), rank[finite])
        self.is_finite &= bool(finite.all())
        points = np.hstack([self._waiting, [x[finite], y[finite]]])
        whole = points.shape[1] - points.shape[1] % self._size
        self._kept.append(_extremes(points[:, :whole], self._size))
        self._waiting = points[:, whole:]

    @property
    def points(self) -> Array:
        """A row of x, and one of y."""
        return np.hstack([*self._kept, _extremes(self._waiting, self._waiting.shape[1] or 1)])

    def series(self, label: str, limit: float = np.inf) -> Series:
        return _series(label, self.points, limit)

    def zoomed(self, label: str, limit: float) -> Series:
        return _series(label, self._zoom.points, limit)


def _series(label: str, points: Array, limit: float) -> Series:
    shown = [float(f"{value:.6g}") for value in np.clip(points[1], -limit, limit)]
    return Series(label=label, x=points[0].tolist(), y=shown)


def _extremes(points: Array, size: int) -> Array:
    bins = points[1].reshape(-1, size)
    starts = np.arange(len(bins)) * size
    return points[:, np.unique([starts + bins.argmin(axis=1), starts + bins.argmax(axis=1)])]


def curve(label: str, x: Array, y: Array) -> Series:
    outline = Outline(len(y))
    outline.add(x, y)
    return outline.series(label)


def over_samples(
    subject: Subject,
    name: str,
    title: str,
    y_label: str,
    outline: Outline,
    label: str,
    levels: Mapping[str, float] | None = None,
    limit: float = np.inf,
) -> list[Plot]:
    """The whole curve, and then its worst place if that was kept."""
    first, last = subject.spans[0][0], subject.spans[-1][-1]
    spans = [
        Span(label=phase.name, start=max(phase.start, first), end=min(phase.end, last))
        for phase in subject.bands
        if phase.end > first and phase.start <= last
    ]
    fields = {"x_label": "Sample", "y_label": y_label, "levels": dict(levels or {})}
    drawn = [
        _plot(subject, name, title, series=[outline.series(label, limit)], spans=spans, **fields)
    ]
    if (near := outline.zoomed(label, limit)).x:
        title, spans = f"{title}, around its worst place", _functions(subject, near.x)
        drawn.append(_plot(subject, f"{name}-zoom", title, series=[near], spans=spans, **fields))
    return drawn


def _functions(subject: Subject, samples: list[float]) -> list[Span]:
    runs = groupby(samples, lambda x: (place := subject.locate(int(x))) and place.function)
    named = ((name, list(run)) for name, run in runs if name)
    return [Span(label=name, start=run[0] - 0.5, end=run[-1] + 0.5) for name, run in named]


def over_traces(
    subject: Subject,
    name: str,
    title: str,
    y_label: str,
    counts: list[int],
    curves: Mapping[str, Array],
) -> Plot:
    series = [curve(label, np.array(counts), y) for label, y in curves.items()]
    return _plot(subject, name, title, x_label="Traces", y_label=y_label, series=series, log_x=True)


def _plot(subject: Subject, name: str, title: str, **fields: Any) -> Plot:
    return Plot(name=name, title=f"{title}: {subject.scope}", **fields)


def mean_trace(subject: Subject, mean: Outline) -> list[Plot]:
    return over_samples(subject, "mean", "Mean trace", "Sample value", mean, "mean")
