"""The calls in a run, from the addresses of its instructions alone."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edlab.core.errors import InputError
from edlab.report.model import Span

# Of a run: the least that gets a band of its own, and the least that is divided further.
_LEAST_BAND, _LARGEST_BAND = 0.02, 0.3
_NUMBERED = re.compile(r"(.*[^:]):(\d{1,9})")
_NAMES_SHOWN = 25


@dataclass(frozen=True)
class Flow:
    """The function that starts at each address, and where each call instruction returns to."""

    functions: dict[int, str]
    returns: dict[int, int]


@dataclass
class Call:
    """It ran the instructions from `start` up to `end`, with those of its callees.

    `site` is the address of the instruction that made it.
    """

    function: str
    start: int
    end: int
    site: int
    callees: list["Call"]

    def walk(self) -> Iterator["Call"]:
        """Itself and every call below it, in the order of time."""
        waiting = [self]
        while waiting:
            yield (call := waiting.pop())
            waiting += reversed(call.callees)


def of(addresses: NDArray[Any], flow: Flow) -> Call:
    """The whole run, as one call. A tail call ends when the function that made it would."""
    functions, returns = flow.functions, flow.returns
    arrivals = np.isin(addresses[1:], [*functions, *returns.values()])
    whole = Call("", 0, len(addresses), 0, [])
    # Each open call, and the address to which it returns. A tail call has none of its own.
    stack: list[tuple[Call, int | None]] = [(whole, None)]
    for index in np.flatnonzero(arrivals).tolist():
        before, here = int(addresses[index]), int(addresses[index + 1])
        if before not in returns and any(here == back for _, back in stack):
            back = None
            while back != here:
                call, back = stack.pop()
                call.end = index + 1
        elif here in functions and (before in returns or functions[here] != stack[-1][0].function):
            call = Call(functions[here], index + 1, len(addresses), before, [])
            stack[-1][0].callees.append(call)
            stack.append((call, returns.get(before)))
    return whole


def named(whole: Call, text: str) -> Call:
    """The call that `FUNCTION` or `FUNCTION:N` names: the first, or the Nth, counted from 1."""
    numbered = _NUMBERED.fullmatch(text)
    name, number = (numbered[1], int(numbered[2])) if numbered else (text, 1)
    _, *every = whole.walk()
    found = [call for call in every if _path(call.function).endswith(_path(name))]
    if 0 < number <= len(found):
        return found[number - 1]
    if found:
        raise InputError(f"--phase {text}: the calls of {name} are numbered 1 to {len(found):,}")
    longest = sorted(every, key=lambda call: call.start - call.end)
    names = list(dict.fromkeys(call.function for call in longest))[:_NAMES_SHOWN]
    raise InputError(
        f"--phase {text}: that is no marked phase, and no such function is called (an inlined one "
        f"has no calls). The longest calls are of: {', '.join(names) or 'none'}"
    )


@cache
def _path(function: str) -> str:
    """Without the types that Rust and C++ add, so that `Hash::update` finds all its instances."""
    return "::" + re.sub(r"::<.*|\(.*|[<>]", "", function)


def within(
    whole: Call, addresses: NDArray[Any], name: str, own: Collection[int]
) -> NDArray[np.bool_]:
    """The instructions of a function and of all that it calls. `own` has its inlined parts too."""
    inside = np.isin(addresses, [*own])
    for call in whole.walk():
        if call.function == name or call.site in own:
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


def thinned(whole: Call, most: int) -> list[range]:
    """At most so many instructions, from every part of the run: only loops are cut short.

    Of the calls that one instruction makes within one call, as many of the first are kept as fit.
    If even one of each is too much, the end is cut off too.
    """
    kept, repeats = _first_calls(whole, 1), 1
    while (size := sum(map(len, kept))) < whole.end:
        repeats += -(-repeats // 2)
        if sum(map(len, more := _first_calls(whole, repeats))) > most:
            break
        kept = more
    while size > most:
        last = kept.pop()
        size -= len(last)
        if size < most:
            return [*kept, last[: most - size]]
    return kept


def _first_calls(whole: Call, repeats: int) -> list[range]:
    gaps, waiting = [], [whole]
    while waiting:
        made: Counter[int] = Counter()
        for call in waiting.pop().callees:
            made[call.site] += 1
            if made[call.site] > repeats:
                gaps.append((call.start, call.end))
            else:
                waiting.append(call)
    edges = [0, *(edge for gap in sorted(gaps) for edge in gap), whole.end]
    return list(filter(None, map(range, edges[::2], edges[1::2])))
