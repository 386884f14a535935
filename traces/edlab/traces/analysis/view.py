"""The part of a set that an analysis sees: some traces, some spans of samples, perhaps aligned."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edlab.core.errors import InputError
from edlab.traces import calls
from edlab.traces.store import Array, TraceSet, open_set

_TILE_BYTES = 1 << 23
_TASK_ROWS = 4096


@dataclass(frozen=True)
class Block:
    """A rectangle of a set, small enough to send to a worker, which reads it tile by tile."""

    folder: Path
    rows: range
    samples: range
    shifts: Array | None

    def tiles(self) -> Iterator[tuple[slice, Array]]:
        """Each tile, with the place of its rows within the block."""
        if not self.folder.is_dir():
            raise InputError(f"a worker cannot see {self.folder}: every worker needs the set there")
        traces = open_set(self.folder)
        width = len(self.samples)
        height = _whole_chunks(max(1, _TILE_BYTES // (width * traces.dtype.itemsize)), traces, 0)
        for top in range(0, len(self.rows), height):
            part = slice(top, top + height)
            rows = slice(self.rows[part].start, self.rows[part].stop)
            if self.shifts is None:
                yield part, traces.read(rows, slice(self.samples.start, self.samples.stop))
                continue
            low, high = int(self.shifts[part].min()), int(self.shifts[part].max())
            wide = traces.read(rows, slice(self.samples.start + low, self.samples.stop + high))
            starts = self.shifts[part] - low
            yield part, np.stack([x[s : s + width] for x, s in zip(wide, starts, strict=True)])


def _whole_chunks(size: int, traces: TraceSet, axis: int) -> int:
    return size - size % traces.chunks[axis] or size


@dataclass(frozen=True)
class View:
    """The first `count` traces. With `shifts`, sample s of trace i is the set's s + shifts[i]."""

    traces: TraceSet
    count: int
    spans: tuple[range, ...]
    shifts: Array | None = None

    @property
    def samples(self) -> int:
        return sum(map(len, self.spans))

    def positions(self, indices: Array) -> Array:
        """The numbers in the set of these samples of the view."""
        ends = np.cumsum([len(span) for span in self.spans])
        offsets = np.array([span.stop for span in self.spans]) - ends
        return np.asarray(indices + offsets[np.searchsorted(ends, indices, side="right")])

    def has(self, samples: Array) -> bool:
        """Whether all of these samples of the set are in the view."""
        inside = [(span.start <= samples) & (samples < span.stop) for span in self.spans]
        return bool(np.any(inside, axis=0).all())

    def numbered(self, strips: Iterable[Array]) -> Iterator[tuple[Array, Array]]:
        """Consecutive strips, whose last axis is the samples, each after its samples' numbers."""
        done = 0
        for strip in strips:
            yield self.positions(np.arange(done, done + strip.shape[-1])), strip
            done += strip.shape[-1]

    def column(self, name: str) -> Array:
        return self.traces.column(name, slice(self.count))

    def look_for_chunks(self) -> None:
        """Start the set's `assumed` afresh, with the chunks that workers will find missing."""
        self.traces.assumed.clear()
        for span in self.spans:
            self.traces.check_present(slice(self.count), slice(span.start, span.stop))

    def first(self, count: int) -> "View":
        return replace(self, count=count)

    def within(self, start: int, stop: int) -> "View":
        spans = (range(max(s.start, start), min(s.stop, stop)) for s in self.spans)
        return replace(self, spans=tuple(span for span in spans if span))

    def strips(self, widest: int) -> list[range]:
        """The spans, cut where the set's chunks end if that is possible."""
        width = _whole_chunks(widest, self.traces, 1)
        return [
            range(max(edge, span.start), min(edge + width, span.stop))
            for span in self.spans
            for edge in range(span.start - span.start % width, span.stop, width)
        ]

    def blocks(self, samples: range) -> list[Block]:
        height = _whole_chunks(_TASK_ROWS, self.traces, 0)
        parts = (range(top, min(top + height, self.count)) for top in range(0, self.count, height))
        return [Block(self.traces.folder, rows, samples, self._shifts(rows)) for rows in parts]

    def _shifts(self, rows: range) -> Array | None:
        return None if self.shifts is None else self.shifts[rows.start : rows.stop]


def select(
    traces: TraceSet, phase: str | None = None, samples: str | None = None, count: int | None = None
) -> View:
    """The view that the options `--phase`, `--samples START:STOP` and `-n` describe."""
    if not traces.count:
        raise InputError(f"{traces.path}: it holds no traces")
    spans = [range(traces.samples)]
    if phase and phase != "all":
        found = sorted((p.start, p.end) for p in traces.info.phases if p.name == phase)
        if not found and traces.sample_map and traces.sample_map.flow:
            call = calls.named(traces.sample_map.whole, phase)
            found = [(call.start, call.end)]
        if not found:
            known = ", ".join(dict.fromkeys(p.name for p in traces.info.phases)) or "none"
            raise InputError(f"{traces.path} has no phase {phase!r}; its phases are: {known}")
        spans = [range(start, end) for start, end in found]
    view = View(traces, min(count or traces.count, traces.count), tuple(spans))
    window = re.fullmatch(r"(\d*):(\d*)", samples or ":")
    if not window:
        raise InputError(f"--samples {samples}: write START:STOP, such as 1000:5000")
    view = view.within(int(window[1] or 0), min(int(window[2] or traces.samples), traces.samples))
    if not view.spans:
        raise InputError(f"{traces.path}: none of its {traces.samples:,} samples is in that window")
    return view
