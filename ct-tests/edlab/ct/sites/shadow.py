"""Taint on the real processor, by the native engine. See engines/native_shadow.c."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edlab.core.process import BreakdownError
from edlab.ct.sites import runtime
from edlab.ct.sites.buffer import (
    GATE_CALLERS,
    Extra,
    Mode,
    Pattern,
    Patterns,
    Source,
    Store,
    Trouble,
)
from edlab.ct.sites.cases import PLANTED_PAIR, Case
from edlab.ct.sites.evidence import SLOW_OPERATIONS, Effect, Sighting
from edlab.ct.sites.harness import checked
from edlab.ct.sites.rules import rule_of
from edlab.ct.sites.taint import Taint
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.twins import public_patterns
from edlab.ct.sites.wire import Draws, Place, RunResult

_ATTEMPTS = 8


class Turn(NamedTuple):
    """A decision and its nearest callers. For so many passes in each step, it goes the way that it
    did not first want; or, if it is an indirect jump or call, to `destination`. In the first
    `prolongs` of them it goes the way that it wanted, which makes a loop so long."""

    stack: tuple[Place, ...]
    passes: int = 2**64 - 1
    destination: Place | None = None
    prolongs: int = 0


class Order(NamedTuple):
    """As in recorder.h. `flags` has the instructions that get each flag, by their indices."""

    patterns: Patterns | None = None
    source: Source = Source.SECRETS
    turns: Sequence[Turn] = ()
    extras: Extra = Extra.NONE
    most_work: int = 0
    flags: Mapping[int, list[int]] = {}
    focus: Place | None = None
    setting: tuple[int, int] = (0, 0)

    @property
    def is_faithful(self) -> bool:
        """Whether the target runs as it would unwatched. Its patterns then only remove taint."""
        steps = self.patterns.steps if self.patterns else ()
        replaces = any(one.old != one.new for step in steps for one in step)
        return not (replaces or self.turns or self.extras & (Extra.SETS_SHORT | Extra.TRIES_SHORT))


class Values(NamedTuple):
    """What a run reads or computes, in order. A name is an instruction and a pass through it."""

    names: NDArray[Any]
    digests: NDArray[Any]


def see_planted(tracer: Tracer) -> None:
    follow(tracer, PLANTED_PAIR[0], Order())
    if not {Effect.BRANCH, Effect.ADDRESS} <= {one.effect for one in tracer.sightings()}:
        raise BreakdownError("showed no sign of its planted leaks to the native taint")


def run(
    tracer: Tracer, cases: Sequence[Case], stores: Mapping[Case, Collection[Store]] | None = None
) -> Taint:
    """With `stores`, public values are declassified at those."""
    see_planted(tracer)
    outcomes, sightings = {}, []
    for case in cases:
        order = Order(public_patterns(case, tracer.outcome(case), stores[case]) if stores else None)
        outcomes[case] = checked(case, follow(tracer, case, order))
        sightings += _in_the_real_library(tracer, case, order)
    for one in (found := list(dict.fromkeys(sightings))):
        if one.effect in SLOW_OPERATIONS:
            tracer.tainted_divisions.setdefault(one.inner or one.place, []).append(one)
    return Taint(tracer.engine.processor, outcomes, found)


def reaches_in_memory(tracer: Tracer, case: Case) -> bool:
    """Whether each R and S had all its taint as it first stood in memory.

    On its way out it may still lose that in a table, such as base64's.
    """
    signatures = [signature for _, signature in tracer.outcome(case).results(case)]
    steps = [[Pattern(half, half) for half in (one[:32], one[32:])] for one in signatures]
    follow(tracer, case, Order(Patterns(steps, anywhere=range(2))))
    reached = zip(signatures, tracer.buffer.head.reached, strict=False)
    return all(halves == 0b11 for signature, halves in reached if signature)


def _in_the_real_library(tracer: Tracer, case: Case, order: Order) -> list[Sighting]:
    """The last run's sightings. A search needs the C library's instructions, not a stand-in's."""
    found = tracer.sightings()
    calls = {one.place for one in found if one.inner and one.inner.module.name == runtime.ENGINE}
    if not calls:
        return found
    follow(tracer, case, order._replace(extras=Extra.KEEPS_LIBRARY))
    return [*(one for one in tracer.sightings() if one.place in calls), *found]


def follow(tracer: Tracer, case: Case, order: Order) -> RunResult:
    """A run that meets new instructions is repeated, once those have their rules."""
    buffer, head = tracer.buffer, tracer.buffer.head
    for _ in range(_ATTEMPTS):
        table = buffer.rules[1:]
        for at in np.flatnonzero(table["rule"] == np.zeros((), table["rule"].dtype)):
            table["rule"][at] = rule_of(table["code"][at].tobytes())
        buffer.order(Mode.SHADOW, order.patterns, tracer.address(order.focus) if order.focus else 0)
        head.source, head.extras, head.most_work = order.source, order.extras, order.most_work
        head.extras |= Extra.IS_FAITHFUL * order.is_faithful
        head.set_row, head.set_value = order.setting
        if order.source is Source.DRAWS or (
            order.source is Source.SECRETS
            and not (case.sequence.is_cold or tracer.engine.draws is Draws.NONE)
        ):
            head.extras |= Extra.TAINTS_DRAWS
        buffer.set_gates([_gate(tracer, turn) for turn in order.turns])
        for flag, indices in order.flags.items():
            buffer.instructions["flags"][indices] |= flag
        outcome = tracer.engine.run(case)
        if head.trouble & Trouble.UNALIGNED:
            raise BreakdownError("had more tainted sites than the recorder can hold")
        if not head.trouble & Trouble.NO_RULE:
            tracer.raise_trouble()
            return outcome
    raise BreakdownError("kept running new code under the native taint")


def logged_values(tracer: Tracer, case: Case, patterns: Patterns | None = None) -> Values:
    follow(tracer, case, Order(patterns, extras=Extra.LOGS_VALUES))
    instructions, digests = tracer.buffer.values().astype(np.int64).T
    order, counts = np.argsort(instructions, kind="stable"), np.bincount(instructions)
    passes = np.empty_like(order)
    passes[order] = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    return Values(instructions << 32 | passes, digests)


def in_step(logs: Iterable[Values]) -> tuple[NDArray[Any], list[NDArray[Any]]]:
    """The names that all the logs have, and each log's digests for them."""
    names, first = next(rest := iter(logs))
    columns = [first]
    for others, digests in rest:
        names, here, there = np.intersect1d(names, others, assume_unique=True, return_indices=True)
        columns = [*(column[here] for column in columns), digests[there]]
    return names, columns


def _gate(tracer: Tracer, turn: Turn) -> list[int]:
    addresses = [*map(tracer.address, turn.stack), *[0] * GATE_CALLERS][: 1 + GATE_CALLERS]
    destination = tracer.address(turn.destination) if turn.destination else 0
    return [*addresses, destination, turn.passes, turn.prolongs]
