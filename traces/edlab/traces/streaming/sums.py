"""All that a running t-test remembers, and the file from which it resumes."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edlab.core.errors import InputError
from edlab.core.files import write_file
from edlab.traces.analysis import ttest
from edlab.traces.analysis.moments import Accumulator, welch
from edlab.traces.store import Array

FORMAT_VERSION = 1

_STRIP = 1 << 13


@dataclass
class Sums:
    """Power sums for each half of each class. `growth` has the largest secret |t| by the traces.

    `settings` are all that decides the traces. `side_by_side` counts those that were replayed, and
    `varying_words` are the words of the machine's state in which they began differently.
    """

    settings: dict[str, Any]
    accumulator: Accumulator
    growth: dict[int, float] = field(default_factory=dict)
    counters: dict[str, int] = field(default_factory=dict)
    is_hedged: bool = False
    side_by_side: int = 0
    varying_words: list[int] = field(default_factory=list)

    @classmethod
    def empty(cls, settings: dict[str, Any], samples: int) -> "Sums":
        return cls(json.loads(json.dumps(settings)), Accumulator(4, samples, order=4))

    @property
    def classes(self) -> list[int]:
        counts = self.accumulator.arrays["count"]
        return [int(counts[side] + counts[side + 2]) for side in (0, 1)]

    @property
    def count(self) -> int:
        return sum(self.classes)

    def strips(self, start: int, stop: int) -> Iterator[tuple[Array, Array]]:
        """As `ttest.strips` gives them, each after its samples' numbers, counted from `start`."""
        for first in range(start, stop, _STRIP):
            last = min(first + _STRIP, stop)
            moments = self.accumulator.moments(slice(first, last))
            yield np.arange(first, last) - start, ttest.finish([moments])

    def first_order(self) -> Iterator[tuple[Array, Array]]:
        """The first row of every strip, at a fraction of the cost."""
        samples = self.accumulator.arrays["sums"].shape[1]
        for first in range(0, samples, _STRIP):
            halves = self.accumulator.moments(slice(first, first + _STRIP), order=2)
            t = welch(halves[:2] + halves[2:])
            yield first + np.arange(len(t)), t

    def save(self, path: Path) -> None:
        notes = {name: value for name, value in vars(self).items() if name != "accumulator"}
        arrays: dict[str, Any] = {"edlab_tvla": FORMAT_VERSION, "notes": json.dumps(notes)}
        arrays |= self.accumulator.arrays
        content = io.BytesIO()
        np.savez(content, **arrays)
        write_file(path, content.getvalue())

    def resume(self, path: Path) -> None:
        with _opened(path) as (saved, notes):
            old, new = notes["settings"], self.settings
            if other := [name for name in new | old if old.get(name) != new.get(name)]:
                raise InputError(f"{path} was made with another {', '.join(other)}")
            for name, array in self.accumulator.arrays.items():
                array[...] = saved[name]
            self.growth = {int(traces): t for traces, t in notes["growth"].items()}
            self.counters, self.is_hedged = notes["counters"], notes["is_hedged"]
            self.side_by_side = notes.get("side_by_side", 0)
            self.varying_words = notes.get("varying_words", [])


def settings_in(path: Path) -> dict[str, Any]:
    with _opened(path) as (_, notes):
        return dict(notes["settings"])


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        with np.load(path) as saved:
            if saved["edlab_tvla"] != FORMAT_VERSION:
                raise InputError(f"{path}: this edlab reads format {FORMAT_VERSION} only")
            yield saved, json.loads(str(saved["notes"]))
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not the sums of a t-test, or damaged ({error})") from error
