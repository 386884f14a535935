"""The lengths of message that the target singles out, read from the constants that it compares."""

from collections.abc import Collection

from edlab.binary.flow import Flow
from edlab.ct.sites import code, runtime, sequences
from edlab.ct.sites.steps import CallSequence
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.wire import Place

_MOST_LENGTHS = 48


def lengths(steered: Collection[Place]) -> list[int]:
    """Those at and beside each constant. `steered` has the places that a length steers."""
    constants = {one for place in steered for one in _compared(place)}
    return sorted({one + side for one in constants for side in (-1, 0, 1) if one})


def sweeps(steered: Collection[Place], study: SiteStudy) -> list[CallSequence]:
    """A message that is longer than the usual sweep's may be too long for the stack."""
    case_set, engine = study.case_set, study.tracer.engine
    unswept = list(filter(sequences.is_unswept, lengths(steered)))
    found = {n: sequences.at_length(n, case_set.calls) for n in unswept[:_MOST_LENGTHS]}
    study.left_out["further lengths that the code compares with"] = len(unswept) - len(found)
    study.tracer.idle()
    longer = (length for length in found if length > sequences.LONGEST_SWEPT)
    crashing = [n for n in longer if engine.run(case_set.case(found[n])).ending is not None]
    study.left_out["messages of over 4 MiB that crash the target"] = len(crashing)
    return [one for length, one in found.items() if length not in crashing]


def _compared(place: Place) -> list[int]:
    one = runtime.is_targets(place) and code.instruction_at(place)
    constants = code.constants_before(place) if one and one.flow is Flow.BRANCH else ()
    return [min(value, -value % 2**32) for value in constants]
