"""Does the real processor run code that the tracer never ran?

It may for another length or a later call than those that were traced, or because an emulating
engine lacks some of its features. To leave the traced code, a run must take the untaken side of a
branch, take a new way from an indirect jump, or enter another function. A breakpoint goes on each
of those, and far more calls than a tool could watch are then made at full speed.
"""

import bisect
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, product
from pathlib import Path
from typing import NamedTuple

from edlab.binary import flow, symbols
from edlab.binary.flow import Flow
from edlab.core.process import BreakdownError
from edlab.ct.sites import code, runtime, sequences
from edlab.ct.sites.cases import Case
from edlab.ct.sites.harness import CaseError, Harness, checked
from edlab.ct.sites.steps import DARING_MANNERS, CallSequence, Manner, Step
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.wire import MAX_STEPS, Place, Probe, ProbeKind, RunResult

# What the calls of one sweep may come to, in the blocks and accesses that a trace would hold.
_SWEPT_EVENTS = 2 * 10**9
_CRASHES, _TRAPS_IN_A_RUN = 4, 200
_ROUNDS, _STEPS_IN_A_ROUND, _STEPS_IN_A_SEQUENCE = 4, 12, 6


def watches(study: SiteStudy) -> list[Probe]:
    """A probe on each way out of the traced paths, in every module of the target."""
    tracer, ran = study.tracer, study.tracer.first_runs
    modules = {path for path in tracer.engine.paths if runtime.is_targets(Place(path, 0))}
    places, skips = set(_function_starts(modules)), {}
    for module, one in code.instructions(at for at in ran if at.module in modules):
        place = Place(module, one.address)
        if one.flow is Flow.BRANCH and (side := tracer.untaken_side(place)):
            places.add(side)
            if side in ran and runtime.is_targets(place):
                skips[place] = side
        elif one.flow is Flow.JUMP and one.target is None:
            places.update(_function_around(place))  # A table may lead anywhere in it.
    new = filter(runtime.is_targets, sorted(places.difference(ran)))
    return [*map(code.watch_probe, new), *_branch_probes(study, skips)]


def _branch_probes(study: SiteStudy, skips: dict[Place, Place]) -> Iterator[Probe]:
    """A branch that would only skip code needs a trap at each pass, so the busiest go without."""
    passes = study.tracer.passes(study.case_set.base, skips)
    places = sorted(skips, key=passes.__getitem__)
    for place, total in zip(places, accumulate(map(passes.__getitem__, places)), strict=True):
        if total <= _TRAPS_IN_A_RUN and (probe := code.branch_probe(place, skips[place])):
            yield probe


def _function_around(place: Place) -> Iterator[Place]:
    binary = symbols.load(place.module)
    if function := flow.function_around(binary, place.offset):
        listed = flow.listing(binary, function.start, function.stop)
        yield from (place._replace(offset=one.address) for one in listed)


def _function_starts(modules: Collection[Path]) -> Iterator[Place]:
    for module in modules:
        yield from (Place(module, one.start) for one in flow.functions(symbols.load(module)))


def reached(harness: Harness, case: Case, probes: list[Probe]) -> dict[Place, int]:
    """The watches that a case comes to, each with the first step that does."""
    return _first_steps(checked(case, harness.run(case, probes)))


def _first_steps(outcome: RunResult) -> dict[Place, int]:
    return {at: step for at, (_, step) in outcome.probes.items()}


def most_calls(study: SiteStudy) -> int:
    """In one sequence of a sweep."""
    return min(MAX_STEPS, max(_SWEPT_EVENTS // study.tracer.events[study.case_set.base], 2))


class Sweep(NamedTuple):
    """`calls` counts those that succeeded. `untraced` is new code that the tracer did not run."""

    calls: int = 0
    untraced: Sequence[Place] = ()
    crashes: Sequence[CaseError] = ()


def _usual_sweeps(study: SiteStudy, harness: Harness) -> list[CallSequence]:
    """The study learns which of the daring calls its target can make."""
    case_set = study.case_set = replace(study.case_set, daring=tuple(_daring(study, harness)))
    return sequences.sweeps(case_set.calls, most_calls(study), case_set.daring)


def sweep(study: SiteStudy, harness: Harness, swept: Sequence[CallSequence] = ()) -> Sweep:
    """Have the study take on each call that runs new code, of these sweeps or else the usual."""
    swept = swept or _usual_sweeps(study, harness)
    tracer, sweeps = study.tracer, list(map(study.case_set.case, swept))
    crashes: list[CaseError] = []
    tried: set[Place] = set()
    for rounds_left in range(_ROUNDS, -1, -1):
        probes = watches(study)
        tracer.idle()
        outcomes = dict(_survived(harness, case, probes, crashes) for case in sweeps)
        found = {case: _first_steps(outcome) for case, outcome in outcomes.items()}
        sweeps = list(found)
        if not rounds_left or all(tried >= places.keys() for places in found.values()):
            break
        branches = {probe.place for probe in probes if probe.kind is ProbeKind.BRANCH}
        for case, places in found.items():
            fresh = {at: step for at, step in places.items() if at not in tried}
            steps = sorted(set(fresh.values()))[:_STEPS_IN_A_ROUND]
            wanted = {at: step for at, step in fresh.items() if step in steps}
            tried.update(wanted)
            _take_on(study, case.sequence, wanted, branches)
    left = sorted({place for places in found.values() for place in places})
    return Sweep(sum(step.is_ok for one in outcomes.values() for step in one.steps), left, crashes)


def _daring(study: SiteStudy, harness: Harness) -> Iterator[Step]:
    """Where a call blocks every signal, as Go does on a new thread, a breakpoint is fatal.

    Such a call has run new code, so it is traced in place of a sweep.
    """
    probes = watches(study)
    for manner, call in product(DARING_MANNERS, study.case_set.calls):
        case = study.case_set.case(sequences.in_manner(call, manner))
        study.tracer.idle()
        if not _signs(case, harness.attempt(case)):
            continue
        if harness.run(case, probes).ending is None:
            yield case.sequence.steps[-1]
        else:
            study.take_on(case.sequence, is_swept=True)


def _signs(case: Case, outcome: RunResult) -> bool:
    try:
        return checked(case, outcome).steps[-1].is_ok
    except BreakdownError:
        return False


def _take_on(
    study: SiteStudy, swept: CallSequence, wanted: dict[Place, int], branches: set[Place]
) -> None:
    """A step is tried alone first. If the calls before it matter, they run too, unwatched."""

    def is_traced(place: Place) -> bool:
        return (
            study.tracer.is_two_sided(place)
            if place in branches
            else place in study.tracer.first_runs
        )

    for shape in (swept.only, swept.up_to):
        steps = sorted({step for at, step in wanted.items() if not is_traced(at)})
        for at in range(0, len(steps), _STEPS_IN_A_SEQUENCE):
            study.take_on(shape(steps[at : at + _STEPS_IN_A_SEQUENCE]), is_swept=True)


def _survived(
    harness: Harness, case: Case, probes: list[Probe], crashes: list[CaseError]
) -> tuple[Case, RunResult]:
    """A call that ends the process goes to `crashes`, and the sweep stops short of it."""
    try:
        return case, checked(case, harness.run(case, probes))
    except CaseError as error:
        swept = case.sequence

        def ends(sequence: CallSequence) -> bool:
            return harness.run(replace(case, sequence=sequence)).ending is not None

        steps = range(len(swept.steps))
        last = bisect.bisect_left(steps[:-1], True, key=lambda step: ends(swept.up_to([step])))
        shortest = alone if ends(alone := swept.only([last])) else swept.up_to([last])
        error.case = replace(case, sequence=shortest)
        if not last or not ends(shortest):
            raise
        is_defence = swept.steps[last].manner is Manner.WITH_WRONG_KEY
        if is_defence and error.ending is not None and runtime.is_deliberate(error.ending):
            others = CallSequence((*swept.steps[:last], *swept.steps[last + 1 :]))
            return _survived(harness, replace(case, sequence=others), probes, crashes)
        crashes.append(error)
        # If its length is to blame, the shorter messages that come later can still be signed.
        limit = swept.steps[last].length if shortest is alone and len(crashes) < _CRASHES else 0
        kept = (*swept.steps[:last], *(one for one in swept.steps[last:] if one.length < limit))
        return _survived(harness, replace(case, sequence=CallSequence(kept)), probes, crashes)
