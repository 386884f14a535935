"""The lengths of message that the target singles out, read from the constants that it compares."""

import re
from collections.abc import Collection, Iterator

from edlab.binary import flow, symbols
from edlab.binary.flow import Flow
from edlab.ct.sites import code, runtime, sequences
from edlab.ct.sites.sequences import CallSequence
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.wire import Place

_CONSTANT = re.compile(r"(?:, |\[(?!rip)\w+ [-+] )-?(0x[0-9a-f]+)\]?$")
_LONGEST_TEST, _MOST_LENGTHS = 6, 48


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


def _compared(place: Place) -> Iterator[int]:
    """A compiler tests for a range by subtracting its start."""
    one = runtime.is_targets(place) and code.instruction_at(place)
    if not one or one.flow is not Flow.BRANCH:
        return
    binary = symbols.load(place.module)
    function = flow.function_around(binary, place.offset) or range(place.offset, place.offset)
    for before in list(flow.listing(binary, function.start, place.offset))[-_LONGEST_TEST:]:
        is_arithmetic = before.mnemonic in ("cmp", "add", "sub", "lea", "mov")
        if is_arithmetic and (found := _CONSTANT.search(before.operands)):
            value = int(found[1], 16)
            yield min(value, -value % 2**32)
