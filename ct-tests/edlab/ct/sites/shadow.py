"""Taint on the real processor, by the native engine. See engines/native_shadow.c."""

from collections.abc import Sequence

import numpy as np

from edlab.core.process import BreakdownError
from edlab.ct.sites.buffer import Mode, Patterns, Source, Trouble
from edlab.ct.sites.cases import PLANTED_PAIR, Case
from edlab.ct.sites.evidence import Effect, Sighting
from edlab.ct.sites.harness import checked
from edlab.ct.sites.rules import rule_of
from edlab.ct.sites.taint import Taint
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.twins import Twins, public_patterns
from edlab.ct.sites.wire import Patch, Place, RunResult

_ATTEMPTS = 3


def run(tracer: Tracer, cases: Sequence[Case], twins: Twins | None = None) -> Taint:
    """With `twins`, public values are declassified at the stores that those know of."""
    follow(tracer, PLANTED_PAIR[0])
    if not {Effect.BRANCH, Effect.ADDRESS} <= {one.effect for one in tracer.sightings()}:
        raise BreakdownError("showed no sign of its planted leaks to the native taint")
    outcomes = {}
    sightings: dict[Sighting, None] = {}
    for case in cases:
        patterns = None
        if twins:
            patterns = public_patterns(case, tracer.outcome(case), twins.stores(case.sequence))
        outcomes[case] = checked(case, follow(tracer, case, patterns))
        for one in tracer.sightings():
            if one.effect is Effect.DIVISION:
                tracer.tainted_divisions.setdefault(one.inner or one.place, []).append(one)
            sightings[one] = None
    return Taint(tracer.engine.processor, outcomes, list(sightings))


def follow(
    tracer: Tracer,
    case: Case,
    patterns: Patterns | None = None,
    source: Source = Source.SECRETS,
    gates: Sequence[Sequence[Place]] = (),
    patches: Sequence[Patch] = (),
) -> RunResult:
    """A run that meets new instructions is repeated, once those have their rules."""
    buffer = tracer.buffer
    for _ in range(_ATTEMPTS):
        table = buffer.rules[1:]
        for at in np.flatnonzero(table["rule"] == np.zeros((), table["rule"].dtype)):
            table["rule"][at] = rule_of(table["code"][at].tobytes())
        buffer.order(Mode.SHADOW, patterns)
        buffer.steer(source, [list(map(tracer.address, stack)) for stack in gates])
        outcome = tracer.engine.run(case, patches)
        tracer.raise_trouble()
        if buffer.head.trouble & Trouble.UNALIGNED:
            raise BreakdownError("had more tainted sites than the recorder can hold")
        if not buffer.head.trouble & Trouble.NO_RULE:
            return outcome
    raise BreakdownError("kept running new code under the native taint")
