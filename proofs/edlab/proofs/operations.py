"""What each operation of p-code computes, on terms."""

from collections.abc import Callable
from functools import partial

from edlab.proofs import terms
from edlab.proofs.terms import Term, binary, carry, constant, invert, known, part


def _shift(shift: Callable[[Term, int], Term]) -> Callable[[Term, Term], Term]:
    return lambda a, count: shift(a, known(count, "the length of a shift"))


def _logic(kind: str) -> Callable[[Term, Term], Term]:
    return lambda a, b: binary(kind, part(a, 0, 1), part(b, 0, 1))


def _borrow(a: Term, b: Term, bit: Term) -> Term:
    """That of a - b - bit."""
    second = carry("sub", binary("sub", a, b), terms.widen(bit, a.width))
    return binary("or", carry("sub", a, b), second)


def _shift_lanes(a: Term, counts: Term, size: Term) -> Term:
    """Each lane moves left by the signed low byte of its count."""
    width, lanes = 8 * size.number, []
    for low in range(0, a.width, width):
        lane, n = part(a, low, width), known(part(counts, low, 8), "the length of a shift")
        lanes.append(terms.shift_left(lane, n) if n < 128 else terms.shift_right(lane, 256 - n))
    return terms.join(lanes)


def _multiply_long(a: Term, b: Term, size: Term) -> Term:
    width = 8 * size.number
    x, y = (
        [terms.widen(part(one, low, width), 2 * width) for low in range(0, a.width, width)]
        for one in (a, b)
    )
    return terms.join([*map(partial(binary, "mul"), x, y)])


# A result that is narrower than its place is widened with zeros.
OPERATIONS: dict[str, Callable[..., Term]] = {
    "COPY": lambda a: a,
    "INT_ZEXT": lambda a: a,
    "PIECE": lambda above, below: terms.join([below, above]),
    "INT_ADD": partial(binary, "add"),
    "INT_SUB": partial(binary, "sub"),
    "INT_MULT": partial(binary, "mul"),
    "INT_AND": partial(binary, "and"),
    "INT_OR": partial(binary, "or"),
    "INT_XOR": partial(binary, "xor"),
    "INT_NEGATE": invert,
    "INT_2COMP": lambda a: binary("sub", constant(0, a.width), a),
    "INT_LEFT": _shift(terms.shift_left),
    "INT_RIGHT": _shift(terms.shift_right),
    "INT_SRIGHT": _shift(terms.shift_signed),
    "INT_CARRY": partial(carry, "add"),
    "INT_SCARRY": partial(terms.overflow, "add"),
    "INT_SBORROW": partial(terms.overflow, "sub"),
    "INT_LESS": partial(carry, "sub"),
    "INT_SLESS": partial(carry, "sub", signed=True),
    "INT_LESSEQUAL": lambda a, b: invert(carry("sub", b, a)),
    "INT_SLESSEQUAL": lambda a, b: invert(carry("sub", b, a, signed=True)),
    "INT_NOTEQUAL": terms.differ,
    "INT_EQUAL": lambda a, b: invert(terms.differ(a, b)),
    "SBC_CARRY": lambda a, b, c: invert(_borrow(a, b, invert(part(c, 0, 1)))),
    "BOOL_AND": _logic("and"),
    "BOOL_OR": _logic("or"),
    "BOOL_XOR": _logic("xor"),
    "BOOL_NEGATE": lambda a: invert(part(a, 0, 1)),
    "NEON_ext": lambda a, b, start, _: part(terms.join([a, b]), 8 * start.number, a.width),
    "NEON_ushl": _shift_lanes,
    "NEON_umull": _multiply_long,
}
