"""The calls in a recording, from its addresses alone."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edlab.binary.symbols import Binary
from edlab.report.model import Span
from edlab.traces.emulator.machine import Recording
from edlab.traces.emulator.native import SLOT_NOT_EXECUTED

# Of a recording: the least that gets a band of its own, and the least that is divided further.
_LEAST_BAND, _LARGEST_BAND = 0.02, 0.3


@dataclass
class Call:
    """It ran the instructions from `start` up to `end`, with those of its callees."""

    function: str
    start: int
    end: int
    callees: list["Call"]

    def walk(self) -> Iterator["Call"]:
        """Itself and every call below it, in the order of time."""
        waiting = [self]
        while waiting:
            yield (call := waiting.pop())
            waiting += reversed(call.callees)


def of(recording: Recording, binary: Binary) -> Call:
    """The whole recording, as one call. A tail call ends when the function that made it would."""
    addresses = recording.addresses
    distinct = np.unique(addresses).tolist()
    functions = {at: f.name for at in distinct if (f := binary.function_at(at)) and f.address == at}
    returns = {
        at: at + one.size
        for at in distinct
        for one in binary.instructions(at)
        if one.mnemonic in ("bl", "blx")
    }
    arrivals = np.isin(addresses, [*functions, *returns.values()])
    arrivals &= recording.slots & SLOT_NOT_EXECUTED == 0
    whole = Call("", 0, len(addresses), [])
    # Each open call, and the address to which it returns. A tail call has none of its own.
    stack: list[tuple[Call, int | None]] = [(whole, None)]
    for index in np.flatnonzero(arrivals[1:]).tolist():
        before, here = int(addresses[index]), int(addresses[index + 1])
        if before not in returns and any(here == back for _, back in stack):
            back = None
            while back != here:
                call, back = stack.pop()
                call.end = index + 1
        elif here in functions and (before in returns or functions[here] != stack[-1][0].function):
            call = Call(functions[here], index + 1, len(addresses), [])
            stack[-1][0].callees.append(call)
            stack.append((call, returns.get(before)))
    return whole


def within(whole: Call, recording: Recording, name: str, own: Collection[int]) -> NDArray[np.bool_]:
    """The instructions of a function and of all that it calls. `own` has its inlined parts too."""
    is_own = np.isin(recording.addresses, [*own])
    inside = is_own.copy()
    for call in whole.walk():
        if call.function == name or (call.start and is_own[call.start - 1]):
            inside[call.start : call.end] = True
    return inside


def bands(whole: Call) -> list[Span]:
    """A few long stretches, each named for the function that ran in it."""

    def divided(call: Call) -> list[Span]:
        parts = [one for one in call.callees if one.end - one.start >= _LEAST_BAND * whole.end]
        length, covered = call.end - call.start, sum(one.end - one.start for one in parts)
        if call is whole or (length > _LARGEST_BAND * whole.end and covered > length / 2):
            return [span for one in parts for span in divided(one)]
        return [Span(label=call.function, start=call.start, end=call.end)]

    return divided(whole)
