"""The lengths of message that the target singles out, read from the constants that it compares."""

import re
from collections.abc import Collection, Iterator

from edlab.binary import flow, symbols
from edlab.binary.flow import Flow
from edlab.ct.sites import code, runtime, sequences
from edlab.ct.sites.sequences import CallSequence
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.wire import Place

_CONSTANT = re.compile(r"(?:, |\[\w+ [-+] )-?(0x[0-9a-f]+)\]?$")
_LONGEST_TEST, _MOST_LENGTHS = 6, 48


def sweeps(steered: Collection[Place], study: SiteStudy) -> list[CallSequence]:
    """`steered` has the places that a length steers. A message may be too long for the stack."""
    near = {one + side for place in steered for one in _compared(place) for side in (-1, 0, 1)}
    lengths = sorted(filter(sequences.is_unswept, near))[:_MOST_LENGTHS]
    case_set, engine = study.case_set, study.tracer.engine
    found = [sequences.at_length(length, case_set.calls) for length in lengths]
    study.tracer.idle()
    return [
        one
        for length, one in zip(lengths, found, strict=True)
        if length <= sequences.LONGEST_SWEPT or engine.run(case_set.case(one)).ending is None
    ]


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
