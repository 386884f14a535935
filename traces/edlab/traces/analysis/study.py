"""What every method is given, and the passes over the traces that they are built from.

A pass cuts the view into strips of samples, and each strip into blocks of traces. Workers reduce
blocks to moments, which are merged in order. Only a strip's moments are held at a time, and the
cuts depend on the set alone, so any number of workers gives the same digits.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from edlab.core.context import Context
from edlab.core.errors import InputError
from edlab.traces.analysis import kernel
from edlab.traces.analysis.moments import Accumulator, Moments
from edlab.traces.analysis.subject import Subject
from edlab.traces.analysis.view import Block, View
from edlab.traces.parallel import Workers
from edlab.traces.store import Array, TraceSet

Result = TypeVar("Result")

# The chance that a set with no leakage is called leaky by one test, over all its samples.
FALSE_ALARM = 1e-5

_WIDEST_STRIP = 1 << 13
_WIDEST_CHUNK = 1 << 15  # A strip is wider only to take such chunks whole.
_SUMS_PER_STRIP = 5 << 20


@dataclass(frozen=True)
class Study:
    """`repeat` is the command that runs it again."""

    view: View
    workers: Workers
    context: Context
    repeat: str = ""

    def on(self, view: View) -> "Study":
        return replace(self, view=view)

    @cached_property
    def subject(self) -> Subject:
        view, traces = self.view, self.view.traces
        return Subject(traces.info, view.count, view.spans, traces.sample_map, self.repeat)

    def mismatch(self, profile: "Study") -> str | None:
        """Why an attack's failure may be the profile's fault. What a set does not say may agree."""
        ours, theirs = (_making(one.view.traces) for one in (self, profile))
        other = [name for name in ours if len({ours[name], theirs[name]} - {None}) > 1]
        if not other:
            return None
        return f"the profile comes from other firmware, or another window ({', '.join(other)})"

    def moments(
        self,
        label: str,
        classes: Array,
        finish: Callable[[list[Moments]], Result],
        order: int = 1,
    ) -> Iterator[Result]:
        """`finish` of each strip's moments by each column of `classes`, numbered from 0.

        For order 1 the list ends with the mean and variance of all traces together.
        """
        sizes = [int(size) + 1 for size in classes.max(axis=0)]
        chunk = np.clip(self.view.traces.chunks[1], _WIDEST_STRIP, _WIDEST_CHUNK)
        widest = min(int(chunk), _SUMS_PER_STRIP // (1 + order * sum(sizes)))
        strips = [self.view.blocks(strip) for strip in self.view.strips(_power_of_two(widest))]
        is_whole = len(strips[0]) == 1
        work = partial(_accumulate, sizes, order, finish if is_whole else list)
        tasks = ((b, classes[b.rows.start : b.rows.stop]) for blocks in strips for b in blocks)
        results = self.map(label, work, tasks, sum(map(len, strips)))
        if is_whole:
            return results
        return (finish(reduce(_merge, islice(results, len(blocks)))) for blocks in strips)

    def gather(self, label: str, samples: Sequence[int] | Array) -> Array:
        """Traces × these few samples, in memory."""
        wanted = np.asarray(samples, np.int64)
        if not self.view.has(wanted):
            raise InputError(
                f"{self.view.traces.path} lacks samples that the profile's traces have"
            )
        values = np.empty((self.view.count, len(wanted)))
        tasks = []
        for strip in self.view.strips(_WIDEST_STRIP):
            inside = np.flatnonzero((strip.start <= wanted) & (wanted < strip.stop))
            if len(inside):
                span = range(wanted[inside].min(), wanted[inside].max() + 1)
                tasks += [(b, inside, wanted[inside] - span.start) for b in self.view.blocks(span)]
        picks = ((block, offsets) for block, _, offsets in tasks)
        results = self.map(label, _pick, picks, len(tasks))
        for (block, inside, _), picked in zip(tasks, results, strict=True):
            values[block.rows.start : block.rows.stop, inside] = picked
        return values

    def map(
        self, label: str, function: Callable[[Any], Any], tasks: Iterator[Any], total: int
    ) -> Iterator[Any]:
        with self.context.progress(label, total) as advance:
            for result in self.workers.map(function, tasks):
                advance(1)
                yield result


def checkpoints(count: int, least: int) -> list[int]:
    """Numbers of traces that double up to `count`, for a curve of success."""
    return [count >> halvings for halvings in range(6, 0, -1) if count >> halvings >= least] + [
        count
    ]


def _making(traces: TraceSet) -> dict[str, str | None]:
    """What decides which sample shows which value."""
    info = traces.info
    facts = {"firmware": info.firmware_hash, "samples": traces.samples}
    facts |= {name: info.settings.get(name) for name in ("phase", "message_length")}
    facts |= {name: info.scope.get(name) for name in ("offset", "leakage")}
    return {name: None if fact is None else str(fact) for name, fact in facts.items()}


def _power_of_two(limit: int) -> int:
    return 1 << max(0, limit.bit_length() - 1)


def _accumulate(
    sizes: list[int], order: int, finish: Callable[[list[Moments]], Any], task: tuple[Block, Array]
) -> Any:
    block, classes = task
    width = len(block.samples)
    accumulators = [Accumulator(size, width, order) for size in sizes]
    for rows, tile in block.tiles():
        tile = kernel.prepared(tile)
        for accumulator, labels in zip(accumulators, classes[rows].T, strict=True):
            accumulator.add(tile, labels)
    total = [accumulators[0].total()] if order == 1 else []
    return finish([*(accumulators.pop(0).moments() for _ in sizes), *total])


def _merge(first: list[Moments], second: list[Moments]) -> list[Moments]:
    return [a + b for a, b in zip(first, second, strict=True)]


def _pick(task: tuple[Block, Array]) -> Array:
    block, offsets = task
    return np.concatenate([tile[:, offsets] for _, tile in block.tiles()])
