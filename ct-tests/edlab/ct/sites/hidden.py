"""Does the real processor run code that the tracer never ran?

It may for another length or a later call than those that were traced, or because an emulating
engine lacks some of its features. To leave the traced code, a run must take the untaken side of a
branch, take a new way from an indirect jump, or enter another function. A breakpoint goes on each
of those, and far more calls than a tool could watch are then made at full speed.
"""

import bisect
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from edlab.binary import flow, symbols
from edlab.binary.flow import Flow
from edlab.ct.sites import code, runtime, sequences
from edlab.ct.sites.cases import Case
from edlab.ct.sites.harness import CaseError, Harness, checked
from edlab.ct.sites.sequences import CallSequence
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import MAX_STEPS, Place, Probe

# What the calls of one sweep may come to, in the blocks and accesses that a trace would hold.
_SWEPT_EVENTS = 2 * 10**9
_ROUNDS, _STEPS_IN_A_ROUND, _STEPS_IN_A_SEQUENCE = 4, 12, 6


def watches(tracer: Tracer) -> list[Probe]:
    """One on each place where a run could leave the traced code, in every module of the target."""
    ran = tracer.first_runs
    modules = {path for path in tracer.engine.paths if runtime.is_targets(Place(path, 0))}
    places = {*_ways_on(at for at in ran if at.module in modules), *_function_starts(modules)}
    new = filter(runtime.is_targets, sorted(places.difference(ran)))
    return list(map(code.watch_probe, new))


def _ways_on(ran: Iterable[Place]) -> Iterator[Place]:
    for module, one in code.instructions(ran):
        if one.flow is Flow.BRANCH:
            yield from (Place(module, side) for side in one.successors)
        elif one.flow is Flow.JUMP and one.target is None:  # A table may lead anywhere in it.
            binary = symbols.load(module)
            if function := flow.function_around(binary, one.address):
                listed = flow.listing(binary, function.start, function.stop)
                yield from (Place(module, other.address) for other in listed)


def _function_starts(modules: Collection[Path]) -> Iterator[Place]:
    for module in modules:
        yield from (Place(module, one.start) for one in flow.functions(symbols.load(module)))


def reached(harness: Harness, case: Case, probes: list[Probe]) -> dict[Place, int]:
    """The watches that a case comes to, each with the first step that does."""
    return {at: step for at, (_, step) in checked(case, harness.run(case, probes)).probes.items()}


def sweep(study: SiteStudy, harness: Harness) -> tuple[int, list[Place]]:
    """Have the study take on each call of the sweeps that runs new code.

    Returns the number of calls, and the new code that the tracer could not be brought to.
    """
    case_set, tracer = study.case_set, study.tracer
    most = min(MAX_STEPS, max(_SWEPT_EVENTS // tracer.events[case_set.base], 2))
    sweeps = [case_set.case(one) for one in sequences.sweeps(case_set.calls, most)]
    tried: set[Place] = set()
    for rounds_left in range(_ROUNDS, -1, -1):
        probes = watches(tracer)
        tracer.idle()
        found = {case: _reached_or_narrowed(harness, case, probes) for case in sweeps}
        if not rounds_left or all(tried >= places.keys() for places in found.values()):
            break
        for case, places in found.items():
            fresh = {at: step for at, step in places.items() if at not in tried}
            steps = sorted(set(fresh.values()))[:_STEPS_IN_A_ROUND]
            wanted = {at: step for at, step in fresh.items() if step in steps}
            tried.update(wanted)
            _take_on(study, case.sequence, wanted)
    left = sorted({place for places in found.values() for place in places})
    return sum(len(case.sequence.steps) for case in sweeps), left


def _take_on(study: SiteStudy, swept: CallSequence, wanted: dict[Place, int]) -> None:
    """A step is tried alone first. If the calls before it matter, they run too, unwatched."""
    for shape in (swept.only, swept.up_to):
        steps = sorted({step for at, step in wanted.items() if at not in study.tracer.first_runs})
        for at in range(0, len(steps), _STEPS_IN_A_SEQUENCE):
            study.take_on(shape(steps[at : at + _STEPS_IN_A_SEQUENCE]))


def _reached_or_narrowed(harness: Harness, case: Case, probes: list[Probe]) -> dict[Place, int]:
    """If the process ends, the error has the shortest case that was found to end it."""
    try:
        return reached(harness, case, probes)
    except CaseError as error:
        swept = case.sequence

        def ends(sequence: CallSequence) -> bool:
            return harness.run(replace(case, sequence=sequence)).ending is not None

        steps = range(len(swept.steps))
        last = bisect.bisect_left(steps[:-1], True, key=lambda step: ends(swept.up_to([step])))
        shortest = alone if ends(alone := swept.only([last])) else swept.up_to([last])
        error.case = replace(case, sequence=shortest)
        raise
