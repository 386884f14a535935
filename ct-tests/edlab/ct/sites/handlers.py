"""The sequences that run the target's handlers, for exit, for fork and for signals.

The target still holds its key then. See handlers.c.
"""

import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import product
from typing import NamedTuple

from edlab.core.curve import to_int
from edlab.core.process import BreakdownError, describe_exit
from edlab.ct.sites import runtime, sequences, shadow
from edlab.ct.sites.cases import Case
from edlab.ct.sites.harness import checked
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.steps import MAX_WATCHED_STEPS, Call, CallSequence, Event, Step
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import Place, RunResult

# Of the runs in other states: what they may come to, and how many they may be.
_EVENTS, _FEWEST, _MOST = 10**8, 32, 96


class Handler(NamedTuple):
    """Its offset in its module is the same in every process."""

    signal: int
    offset: int


def to_watch(study: SiteStudy, failed: Iterable[tuple[Step, ...]] = ()) -> Iterator[CallSequence]:
    """One that hangs or crashes leaves the study with a sequence that it cannot follow.

    Each of `failed` ends with a call in which the C library fails.
    """
    if study.tracer.engine.threads > 1:  # One may wait for ever for a thread, which a fork lacks.
        study.left_out["the handlers for exit, fork and signals"] = 1
        return
    for sequence in sequences.ENDINGS:
        if not _run(study, sequence):
            break
        yield sequence
    yield sequences.WITH_A_FORK
    if goes_on(study, sequences.WITH_A_THREAD):
        yield sequences.WITH_A_THREAD
    else:
        study.left_out["a load on a new thread, which fails"] = 1
    known = set[Handler]()
    for start in sequences.BEFORE_SIGNALS:
        found = _set_after(study, start)
        # The hint of a steady load may change what an old handler does.
        for number, _ in sorted(found - known if start is sequences.BEFORE_SIGNALS[-1] else found):
            yield from _on_signal(study, start, number, found)
        known |= found
    later = [] if study.untraceable else [*_in_other_states(study), *_after_each(study, failed)]
    most = min(max(_EVENTS // study.tracer.events[study.case_set.base], _FEWEST), _MOST)
    study.left_out["the handlers after some rarer calls or signals"] = max(len(later) - most, 0)
    for steps, event in later[:most]:
        yield from _after(study, steps, event)


def _in_other_states(study: SiteStudy) -> Iterator[tuple[Sequence[Step], int]]:
    """Each event after other last calls, and each signal after each other one.

    The taint is slow to follow a long life, so the handlers must run new code after that.
    """
    case_set, usual = study.case_set, sequences.BEFORE_SIGNALS[0]

    @cache
    def code_after(start: tuple[Step, ...], event: int) -> set[Place]:
        return study.tracer.code_of(case_set.case(sequences.handling(start, event)))

    def is_telling(start: tuple[Step, ...], event: int) -> bool:
        is_short = len(start) < MAX_WATCHED_STEPS
        return is_short or not code_after(start, event) <= code_after(usual, event)

    samples = {case.sequence for case in case_set.samples}
    rare = [one for one in study.pairs if one not in samples]
    starts = sequences.before_handlers(case_set.calls, rare)
    if Call.SIGN_WITH_KEY in case_set.calls and goes_on(study, sequences.WRONG_KEY):
        starts.insert(0, sequences.WRONG_KEY.steps[:-1])
    for start in starts:
        events = (Event.EXIT, *_signals_after(study, start))
        yield from ((start, event) for event in events if is_telling(start, event))
    numbers = _signals_after(study, usual)
    for first in numbers:
        if _ending(study, signalled := sequences.handling(usual, first)) is None:
            yield from ((signalled.steps, number) for number in numbers if number != first)
    yield from (one for one in product(starts, (Event.FORK, Event.QUICK_EXIT)) if is_telling(*one))


def _after_each(
    study: SiteStudy, starts: Iterable[tuple[Step, ...]]
) -> Iterator[tuple[Sequence[Step], int]]:
    """A run that a handler ends is judged by one in which a signature takes its place."""
    for start in starts:
        for event in (Event.EXIT, *_signals_after(study, start)):
            sequence = sequences.handling(start, event)
            if _ending(study, sequence) is None or goes_on(study, sequences.going_on(sequence)):
                yield start, event
            else:
                study.left_out["handlers that end the process after a failure"] += 1


def plainest(cases: Iterable[Case]) -> list[CallSequence]:
    """Up to each event that one of these has straight after its first signature."""
    usual = sequences.BASIC.steps
    alike = (case.sequence.steps for case in cases if case.sequence.steps[: len(usual)] == usual)
    following = dict.fromkeys(steps[len(usual)] for steps in alike if steps != usual)
    return [sequences.handling(usual, step.start) for step in following if step.runs_handlers]


def listed(tracer: Tracer, listing: Case) -> set[Handler]:
    tracer.idle()
    return in_listing(checked(listing, tracer.engine.attempt(listing)))


def in_listing(outcome: RunResult) -> set[Handler]:
    steps = outcome.steps[-sequences.OFFSET_BYTES :]
    offsets = (to_int(bytes(one)) for one in zip(*(step.value for step in steps), strict=True))
    return {Handler(number, offset) for number, offset in enumerate(offsets, 1) if offset}


def _set_after(study: SiteStudy, start: Sequence[Step]) -> set[Handler]:
    return listed(study.tracer, study.case_set.case(sequences.listing(start)))


def _signals_after(study: SiteStudy, start: Sequence[Step]) -> list[int]:
    return sorted(one.signal for one in _set_after(study, start))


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
    going = [one for one in longer if goes_on(study, one)]
    yield from going
    if len(going) < len(longer):
        study.left_out[f"some calls after {step.event}, which then fail"] = 1
        yield short
        yield from [repeated] * bool(_run(study, repeated))
        yield from (one for one in longer if one not in going and _ends(study, one, step))
    yield from _after(study, short.steps, Event.EXIT)
    if known is not None:
        for later, _ in sorted(_set_after(study, short.steps) - known):
            yield from _on_signal(study, short.steps, later, None)


def _after(study: SiteStudy, start: Sequence[Step], event: int) -> Iterator[CallSequence]:
    """A crash is no fault here: a handler may have freed the key, meaning to end the process."""
    ending = _ending(study, sequence := sequences.handling(start, event))
    if ending is not None and not _is_meant(ending, step := sequence.steps[-1]):
        last = start[-1].event if start[-1].runs_handlers else "some calls"
        study.left_out[f"the end of the handlers for {step.event} after {last}, which fail"] = 1
    if ending != -signal.SIGALRM:
        yield sequence


def can_start_again(study: SiteStudy) -> bool:
    """Whether the constructors can be run once more, where the lab sees their decisions."""
    case = study.case_set.case(sequences.STARTING_AGAIN)
    if study.tracer.engine.threads == 1 and goes_on(study, case.sequence):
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


def goes_on(study: SiteStudy, sequence: CallSequence) -> bool:
    study.tracer.idle()
    try:
        checked(case := study.case_set.case(sequence), study.tracer.engine.attempt(case))
    except BreakdownError:
        return False
    return True
