"""Calls in which the C library really fails, so that a leak on a way out can get a witness.

An inverted decision comes to that code too, but shows only that a secret might. Each call of a
function that can fail is a chance. The harness counts those, and has a chosen one fail.
"""

from collections.abc import Iterator

from edlab.core.curve import to_int
from edlab.core.process import BreakdownError
from edlab.ct.sites import sequences, wire
from edlab.ct.sites.cases import Case
from edlab.ct.sites.harness import checked, is_hedged
from edlab.ct.sites.steps import Call, CallSequence, Failure, Manner, Step
from edlab.ct.sites.study import SiteStudy

_PAST_EVERY_CHANCE, _MOST_CHANCES = 0xFFFF, 12
# What the calls for one step and one kind of failure may come to, in a trace's blocks and accesses.
_EVENTS = 10**7
_NOT_SURVIVED = "runs in which the target stops or signs wrongly once the C library fails"


def to_watch(study: SiteStudy) -> Iterator[CallSequence]:
    """Those that the target survives."""
    case_set = study.case_set
    has_hedges = is_hedged(case_set.base, study.tracer.outcome(case_set.base))
    for step in sequences.to_fail(case_set.calls):
        for failing in _failing(study, step):
            case = case_set.case(sequences.around_failure(failing))
            study.tracer.idle()
            outcome = study.tracer.engine.attempt(case)
            if _was_spared(outcome):
                continue
            if not _is_right(case, outcome):
                study.left_out[_NOT_SURVIVED] += 1
            elif has_hedges and step.call is not Call.LOAD and not outcome.steps[1].is_ok:
                # Its R and S cannot be foreseen, and would look like secrets.
                study.left_out["failures that cost a hedged signer its signature"] += 1
            elif study.tracer.engine.attempt(case).steps != outcome.steps:
                study.left_out["failures after which the results cannot be repeated"] += 1
            else:
                yield case.sequence


def _failing(study: SiteStudy, step: Step) -> Iterator[Step]:
    """The chances are spread over the call, and end with its last."""
    counting = step._replace(failure=Failure.LASTING, chance=_PAST_EVERY_CHANCE)
    study.tracer.idle()
    outcome = study.tracer.engine.attempt(study.case_set.case(sequences.around_failure(counting)))
    if not _was_spared(outcome):
        study.left_out[_NOT_SURVIVED] += 1
        return
    count = to_int(outcome.steps[1].value)
    most = min(count, _MOST_CHANCES, 2 + _EVENTS // study.tracer.events[study.case_set.base])
    study.left_out["some of the C library's calls that could fail"] += count - most
    for failure in (Failure.LASTING, Failure.PASSING):
        for number in range(1, most + 1):
            yield step._replace(failure=failure, chance=number * count // most - 1)
    if step.call is not Call.LOAD and _may_use_a_thread(study, step):
        yield step._replace(failure=Failure.CANCELLATION, manner=Manner.ON_A_NEW_THREAD)


def _may_use_a_thread(study: SiteStudy, step: Step) -> bool:
    return step._replace(manner=Manner.ON_A_NEW_THREAD) in study.case_set.daring


def _was_spared(outcome: wire.RunResult) -> bool:
    return any(step.status == wire.SPARED for step in outcome.steps)


def _is_right(case: Case, outcome: wire.RunResult) -> bool:
    try:
        checked(case, outcome)
    except BreakdownError:
        return False
    return True
