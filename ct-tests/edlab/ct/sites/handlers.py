"""The sequences that run the target's handlers, for exit, for fork and for signals.

The target still holds its key then. See handlers.c.
"""

import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from edlab.core.curve import to_int
from edlab.core.process import BreakdownError, describe_exit
from edlab.ct.sites import runtime, sequences, shadow
from edlab.ct.sites.cases import Case
from edlab.ct.sites.harness import checked
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.steps import CallSequence, Event, Step
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import RunResult


class Handler(NamedTuple):
    """Its offset in its module is the same in every process."""

    signal: int
    offset: int


def to_watch(study: SiteStudy) -> Iterator[CallSequence]:
    """One that hangs or crashes leaves the study with a sequence that it cannot follow."""
    if study.tracer.engine.threads > 1:  # One may wait for ever for a thread, which a fork lacks.
        study.left_out["the handlers for exit, fork and signals"] = 1
        return
    for sequence in sequences.ENDINGS:
        if not _run(study, sequence):
            break
        yield sequence
    yield sequences.WITH_A_FORK
    known = set[Handler]()
    for start in sequences.BEFORE_SIGNALS:
        found = _set_after(study, start)
        # The hint of a steady load may change what an old handler does.
        for number, _ in sorted(found - known if start is sequences.BEFORE_SIGNALS[-1] else found):
            yield from _on_signal(study, start, number, found)
        known |= found


def listed(tracer: Tracer, listing: Case) -> set[Handler]:
    tracer.idle()
    steps = checked(listing, tracer.engine.attempt(listing)).steps[-sequences.OFFSET_BYTES :]
    offsets = (to_int(bytes(one)) for one in zip(*(step.value for step in steps), strict=True))
    return {Handler(number, offset) for number, offset in enumerate(offsets, 1) if offset}


def _set_after(study: SiteStudy, start: Sequence[Step]) -> set[Handler]:
    return listed(study.tracer, study.case_set.case(sequences.listing(start)))


def _on_signal(
    study: SiteStudy, start: Sequence[Step], number: int, known: set[Handler] | None
) -> Iterator[CallSequence]:
    """A handler may wipe the key, or have the process end at the next signal or call.

    It may also set one for exit, or for another signal than those `known`, as for the alarm that
    ends a period of grace.
    """
    short, repeated, *longer = sequences.on_signal(start, number)
    outcome, step = _run(study, short), short.steps[-1]
    if not outcome or outcome.ending is not None:
        yield from [short] * bool(outcome)
        return
    going = [one for one in longer if _goes_on(study, one)]
    yield from going
    if len(going) < len(longer):
        study.left_out[f"some calls after {step.event}, which then fail"] = 1
        yield short
        yield from [repeated] * bool(_run(study, repeated))
        yield from (one for one in longer if one not in going and _ends(study, one, step))
    yield from _at_exit(study, short)
    if known is not None:
        for later, _ in sorted(_set_after(study, short.steps) - known):
            yield from _on_signal(study, short.steps, later, None)


def _at_exit(study: SiteStudy, signalled: CallSequence) -> Iterator[CallSequence]:
    """A crash is no fault here: the handler may have freed the key, meaning to end the process."""
    sequence = sequences.handling(signalled.steps, Event.EXIT)
    ending = _ending(study, sequence)
    if ending is not None and not _is_meant(ending, sequence.steps[-1]):
        study.left_out[f"some of the exit after {signalled.steps[-1].event}, which then fails"] = 1
    if ending != -signal.SIGALRM:
        yield sequence


def can_start_again(study: SiteStudy) -> bool:
    """Whether the constructors can be run once more, where the lab sees their decisions."""
    case = study.case_set.case(sequences.STARTING_AGAIN)
    if study.tracer.engine.threads == 1 and _goes_on(study, case.sequence):
        with suppress(BreakdownError):
            checked(case, shadow.follow(study.tracer, case, Order()))
            return True
    study.left_out["the decisions of constructors, which could not be run again"] = 1
    return False


def _run(study: SiteStudy, sequence: CallSequence) -> RunResult | None:
    """None if it hangs. Its last step runs the handlers."""
    study.tracer.idle()
    outcome, step = study.tracer.engine.attempt(study.case_set.case(sequence)), sequence.steps[-1]
    if (ending := outcome.ending) == -signal.SIGALRM:
        study.untraceable[sequence] = f"never came out of a handler for {step.event}"
        return None
    if ending is not None and not _is_meant(ending, step):
        study.untraceable[sequence] = f"{describe_exit(ending)} in a handler for {step.event}"
    elif ending is not None:
        study.left_out["settings in a handler that ends the process"] = 1
    return outcome


def _is_meant(ending: int, step: Step) -> bool:
    """A signal has one handler, which may abort. At exit, that would hide the others."""
    if step.start not in list(Event):
        return ending == -step.start or runtime.is_deliberate(ending)
    return ending >= 0


def _ending(study: SiteStudy, sequence: CallSequence) -> int | None:
    study.tracer.idle()
    return study.tracer.engine.attempt(study.case_set.case(sequence)).ending


def _ends(study: SiteStudy, sequence: CallSequence, step: Step) -> bool:
    ending = _ending(study, sequence)
    return ending is not None and ending != -signal.SIGALRM and _is_meant(ending, step)


def _goes_on(study: SiteStudy, sequence: CallSequence) -> bool:
    study.tracer.idle()
    try:
        checked(case := study.case_set.case(sequence), study.tracer.engine.attempt(case))
    except BreakdownError:
        return False
    return True
