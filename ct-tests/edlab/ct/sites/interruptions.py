"""A signal may arrive in the middle of a call, before that has wiped its secrets.

The native engine picks the moments. See engines/native_signals.c.
"""

from collections.abc import Iterator

from edlab.core.process import BreakdownError
from edlab.ct.sites import sequences, shadow
from edlab.ct.sites.buffer import Extra, Patterns
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import Sighting
from edlab.ct.sites.gates import Doubt
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.twins import public_anywhere
from edlab.ct.sites.wire import Place

# Work is counted as in recorder.h.
_MOST_WORK = 3 * 10**8
_WHEN = "if a signal arrives in the middle of a call"


def doubts(study: SiteStudy, known: set[Place]) -> Iterator[Doubt]:
    """Of the places that are not `known`, in the cases that have been traced or scouted."""
    tracer, work = study.tracer, 0
    if not tracer.buffer.head.has_seen_handler or tracer.engine.threads > 1:
        return
    if not _reached(study, study.case_set.case(sequences.PLANTED_WINDOW)):
        raise BreakdownError("showed no sign of the leak in its planted handler")
    cases = dict.fromkeys((*study.cases, *study.scouted))
    plain = (case for case in cases if not any(step.may_end for step in case.sequence.steps))
    for case in sorted(plain, key=lambda case: len(case.sequence.steps)):
        if work > _MOST_WORK:
            study.left_out["signals in the middle of some longer runs"] += 1
            continue
        found = _reached(study, case)
        if not known >= found.keys():  # To look for public values is slow.
            found = _reached(study, case, public_anywhere(tracer, case))
        work += tracer.buffer.head.work
        study.left_out["some moments at which a signal may arrive in a call"] += (
            tracer.buffer.head.missed_signals
        )
        yield from (Doubt(at, None, one, _WHEN) for at, one in found.items() if at not in known)
        known = known.union(found)


def _reached(
    study: SiteStudy, case: Case, patterns: Patterns | None = None
) -> dict[Place, Sighting]:
    order = Order(patterns, extras=Extra.DELIVERS_SIGNALS)
    if shadow.follow(study.tracer, case, order).ending is not None:
        study.left_out["signals in the middle of calls that then fail"] += 1
    return {one.place: one for one in study.tracer.sightings()}
