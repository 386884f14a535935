"""Calls in which the C library really fails, so that a leak on a way out can get a witness.

An inverted decision comes to that code too, but shows only that a secret might. Each call of a
function that can fail is a chance. The harness counts those, and has a chosen one fail.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

from edlab.core.curve import to_int
from edlab.core.process import BreakdownError
from edlab.ct.sites import sequences, shadow, wire
from edlab.ct.sites.harness import checked, is_hedged
from edlab.ct.sites.steps import Call, CallSequence, Failure, Interlude, Manner, Step
from edlab.ct.sites.study import SiteStudy

_PAST_EVERY_CHANCE, _MOST_CHANCES = 0xFFFF, 12
# What the calls for one step and one kind of failure may come to, in a trace's blocks and accesses.
_EVENTS = 10**7
_NOT_SURVIVED = "runs in which the target stops or signs wrongly once the C library fails"
_LOAD, _SIGN = sequences.BASIC.steps
# What a failure has left may show in the next signature, or in the calls that sign nothing.
_NEXT = (_SIGN._replace(start=1),)
_OTHERS = (Step(Call.INTERLUDE, then=Interlude.VERIFY_FORGERIES), _LOAD._replace(key=1), _SIGN)


def to_watch(study: SiteStudy) -> Iterator[CallSequence]:
    """Those that the target survives. A load that fails has the old key, which may so stay."""
    calls = [step for step in sequences.EVERY_CALL.steps if step.call in study.case_set.calls]
    long = _SIGN._replace(length=sequences.LENGTHS[-1])
    usual = [CallSequence((_LOAD, step)) for step in (_LOAD, *calls, long)]
    for sequence in (*usual, CallSequence((_LOAD,), is_cold=True)):
        for failing in _failing(study, sequence):
            if _can_be_judged(study, failing):
                yield from (one for one in _going_on(study, failing) if _is_repeatable(study, one))


def starts(watched: Iterable[CallSequence]) -> list[tuple[Step, ...]]:
    """The steps of those in a warm process, up to each lasting failure or cancellation."""
    kinds = (Failure.A_LASTING_FAILURE, Failure.A_CANCELLATION)
    warm = (one.steps[:2] for one in watched if not one.is_cold)
    return [steps for steps in dict.fromkeys(warm) if steps[-1].failure in kinds]


def _failing(study: SiteStudy, usual: CallSequence) -> Iterator[CallSequence]:
    """In its last step. The chances are spread over that call, and end with its last."""
    *before, step = usual.steps

    def having(failure: Failure, chance: int) -> CallSequence:
        manner = Manner.ON_A_NEW_THREAD if failure is Failure.A_CANCELLATION else step.manner
        failing = step._replace(failure=failure, chance=chance, manner=manner)
        return replace(usual, steps=(*before, failing))

    counted = _attempt(study, having(Failure.A_LASTING_FAILURE, _PAST_EVERY_CHANCE))
    if not _was_spared(counted):
        study.left_out[_NOT_SURVIVED] += 1
        return
    count, case_set = to_int(counted.steps[-1].value[32:36]), study.case_set
    events = study.tracer.events.get(case_set.warm_up if usual.is_cold else case_set.base, _EVENTS)
    most = min(count, _MOST_CHANCES, 2 + _EVENTS // events)
    study.left_out["some of the C library's calls that could fail"] += count - most
    chances = [number * count // most - 1 for number in range(1, most + 1)]
    *kinds, cancellation = list(Failure)[1:]
    yield from (having(*one) for one in product(kinds, chances))
    if _SIGN._replace(manner=Manner.ON_A_NEW_THREAD) in case_set.daring and before:
        yield from (having(cancellation, chance) for chance in dict.fromkeys((0, *chances)))


def _can_be_judged(study: SiteStudy, failing: CallSequence) -> bool:
    """A hedged signer's R and S cannot be foreseen, and would look like secrets if withheld."""
    if _was_spared(outcome := _attempt(study, failing)):
        return False
    if not _is_right(study, failing, outcome):
        study.left_out[_NOT_SURVIVED] += 1
        return False
    if failing.steps[-1].call is Call.LOAD or outcome.steps[-1].is_ok or not _is_hedged(study):
        return True
    study.left_out["failures that cost a hedged signer its signature"] += 1
    return False


def _is_hedged(study: SiteStudy) -> bool:
    return is_hedged(study.case_set.base, study.tracer.outcome(study.case_set.base))


def _is_repeatable(study: SiteStudy, sequence: CallSequence) -> bool:
    """A hedged signer that gets no randomness may take the time, or what lies on its stack."""
    if not _is_hedged(study):
        return True
    case = study.case_set.case(sequence)
    is_same = (
        shadow.follow(study.tracer, case, shadow.Order()).steps == _attempt(study, sequence).steps
    )
    study.left_out["failures after which the nonces cannot be repeated"] += not is_same
    return is_same


def _going_on(study: SiteStudy, failing: CallSequence) -> list[CallSequence]:
    """A cancelled thread may leave a lock held, and a load that failed may leave no key."""
    failure = failing.steps[-1].failure
    if failure is Failure.A_CANCELLATION:
        return [failing]
    tails = [_NEXT, *[_OTHERS] * (failure is Failure.A_LASTING_FAILURE)]
    longer = (replace(failing, steps=failing.steps + tail) for tail in tails)
    return [one for one in longer if _is_right(study, one, _attempt(study, one))] or [failing]


def _attempt(study: SiteStudy, sequence: CallSequence) -> wire.RunResult:
    study.tracer.idle()
    return study.tracer.engine.attempt(study.case_set.case(sequence))


def _was_spared(outcome: wire.RunResult) -> bool:
    return any(step.status == wire.SPARED for step in outcome.steps)


def _is_right(study: SiteStudy, sequence: CallSequence, outcome: wire.RunResult) -> bool:
    try:
        checked(study.case_set.case(sequence), outcome)
    except BreakdownError:
        return False
    return True
