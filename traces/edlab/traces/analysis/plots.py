"""Curves over samples as report data, reduced to a few thousand points that keep their peaks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edlab.report.model import Plot, Series, Span
from edlab.traces.analysis.subject import Subject
from edlab.traces.store import Array

_BINS = 1500


class Outline:
    """A curve of up to `total` points, taken a strip at a time and never held whole.

    It keeps the lowest and the highest point of each stretch, and none that is not finite.
    """

    def __init__(self, total: int) -> None:
        self._size = -(-total // _BINS) if total > 2 * _BINS else 1
        self._kept: list[Array] = []
        self._waiting: Array = np.empty((2, 0))
        self.is_finite = True

    def add(self, x: Array, y: Array) -> None:
        finite = np.isfinite(y)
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
        x, y = self.points
        shown = [float(f"{value:.6g}") for value in np.clip(y, -limit, limit)]
        return Series(label=label, x=x.tolist(), y=shown)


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
    series: Series,
    levels: Mapping[str, float] | None = None,
) -> Plot:
    first, last = subject.spans[0][0], subject.spans[-1][-1]
    spans = [
        Span(label=phase.name, start=max(phase.start, first), end=min(phase.end, last))
        for phase in subject.info.phases
        if phase.end > first and phase.start <= last
    ]
    marks = {"levels": dict(levels or {}), "spans": spans}
    return _plot(subject, name, title, x_label="Sample", y_label=y_label, series=[series], **marks)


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


def mean_trace(subject: Subject, mean: Outline) -> Plot:
    return over_samples(subject, "mean", "Mean trace", "Sample value", mean.series("mean"))
