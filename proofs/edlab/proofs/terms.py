"""Terms: what a register or a stretch of memory holds, as a function of the inputs.

A term is an unsigned integer of a fixed width in bits. Shifts, carries and comparisons are all
written with `part` and `join`, so the algebra has only a dozen kinds of term to understand. Equal
terms are one object, and constants are folded, which is what makes addresses and branches concrete.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce

BITWISE = ("and", "or", "xor")
_FOLD = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


class StuckError(Exception):
    """The proof cannot go on. `at` is the address of the instruction to blame."""

    def __init__(self, reason: str, at: int | None = None) -> None:
        super().__init__(reason)
        self.at = at


class OutsideError(StuckError):
    """The function uses code or data that is not loaded, so a run of it would show nothing."""


@dataclass(eq=False, slots=True, repr=False)
class Term:
    """`number` is a constant's value, an input's index, or the lowest bit of a part.

    `ones` has every bit that may be set, and `at` is the first instruction that wrote the term.
    """

    kind: str
    width: int
    operands: "tuple[Term, ...]"
    number: int
    ones: int
    name: str = ""
    at: int | None = None


_term = cache(Term)
forget = _term.cache_clear


def mask(width: int) -> int:
    return (1 << width) - 1


def constant(value: int, width: int) -> Term:
    return _term("constant", width, (), value & mask(width), value & mask(width))


def variable(index: int, width: int) -> Term:
    return _term("input", width, (), index, mask(width))


def unknown(name: str, width: int) -> Term:
    """What the contract says nothing about. It may be moved, but must not reach the result."""
    return _term("unknown", width, (), 0, mask(width), name)


def binary(kind: str, a: Term, b: Term) -> Term:
    """A sum, difference or product modulo 2^width, or a bitwise operation."""
    width, full = a.width, mask(a.width)
    if b.width != width:
        raise StuckError("its operands differ in width")
    if a.kind == b.kind == "constant":
        return constant(_FOLD[kind](a.number, b.number), width)
    if a.kind == "constant" and kind != "sub":
        a, b = b, a
    if a is b and kind not in ("add", "mul"):
        return a if kind in ("and", "or") else constant(0, width)
    if not b.ones:
        return constant(0, width) if kind in ("and", "mul") else a
    if b.kind == "constant" and b.number == full and kind in ("and", "or"):
        return a if kind == "and" else b
    if kind == "xor":
        for x, y in ((a, b), (b, a)):
            if y.kind == "xor" and x in y.operands:
                return y.operands[y.operands[0] is x]
    ones = a.ones & b.ones if kind == "and" else a.ones | b.ones if kind in BITWISE else full
    return _term(kind, width, (a, b), 0, ones) if ones else constant(0, width)


def part(a: Term, low: int, width: int) -> Term:
    """The `width` bits from bit `low` up."""
    if low + width > a.width:
        raise StuckError("it reads beyond its operand")
    ones = a.ones >> low & mask(width)
    if width == a.width:
        return a
    if a.kind == "constant" or not ones:
        return constant(ones, width)
    if a.kind == "part":
        return part(a.operands[0], a.number + low, width)
    if a.kind in ("join", "extend") and low + width <= a.operands[0].width:
        return part(a.operands[0], low, width)
    if a.kind == "join":
        below, above = a.operands
        if low >= below.width:
            return part(above, low - below.width, width)
        taken = below.width - low
        return join([part(below, low, taken), part(above, 0, width - taken)])
    if a.kind in BITWISE and a.width > 64:
        return binary(a.kind, *(part(one, low, width) for one in a.operands))
    return _term("part", width, (a,), low, ones)


def join(parts: Sequence[Term]) -> Term:
    """The parts side by side, the least significant first."""
    return reduce(_pair, (one for one in parts if one.width))


def _pair(below: Term, above: Term) -> Term:
    width, ones = below.width + above.width, below.ones | above.ones << below.width
    if below.kind == above.kind == "constant":
        return constant(ones, width)
    is_cut = below.kind == above.kind == "part" and below.operands == above.operands
    if is_cut and above.number == below.number + below.width:
        return part(below.operands[0], below.number, width)
    return _term("join", width, (below, above), 0, ones)


def widen(a: Term, width: int) -> Term:
    return join([a, constant(0, width - a.width)])


def extend(a: Term, width: int) -> Term:
    """Widened with copies of its top bit."""
    if width == a.width or not a.ones >> a.width - 1:
        return widen(a, width)
    if a.kind == "constant":
        return constant(a.number - (1 << a.width), width)
    return _term("extend", width, (a,), 0, mask(width))


def invert(a: Term) -> Term:
    return binary("xor", a, constant(-1, a.width))


def shift_left(a: Term, count: int) -> Term:
    count = min(count, a.width)
    return join([constant(0, count), part(a, 0, a.width - count)])


def shift_right(a: Term, count: int) -> Term:
    count = min(count, a.width)
    return widen(part(a, count, a.width - count), a.width)


def shift_signed(a: Term, count: int) -> Term:
    count = min(count, a.width - 1)
    return extend(part(a, count, a.width - count), a.width)


def carry(kind: str, a: Term, b: Term, *, signed: bool = False) -> Term:
    """The bit above a sum or a difference. For a difference, that says whether a < b."""
    wider = extend if signed else widen
    return part(binary(kind, wider(a, a.width + 1), wider(b, a.width + 1)), a.width, 1)


def overflow(kind: str, a: Term, b: Term) -> Term:
    """Whether a signed sum or difference does not fit."""
    sign = part(binary(kind, a, b), a.width - 1, 1)
    return binary("xor", carry(kind, a, b, signed=True), sign)


def differ(a: Term, b: Term) -> Term:
    return carry("sub", constant(0, a.width), binary("sub", a, b))


def select(bit: Term, if_set: Term, if_clear: Term) -> Term:
    change = binary("and", extend(bit, if_set.width), binary("xor", if_set, if_clear))
    return binary("xor", if_clear, change)


def known(a: Term, what: str) -> int:
    if a.kind != "constant":
        raise StuckError(f"{what} depends on the inputs, or on what the caller left behind")
    return a.number
