"""An acceptance rule: one value on each axis along which Ed25519 verifiers differ.

Most axes only refuse inputs. Each of their values lists the marks that it refuses, and
`model.Facts` lists the marks that an input bears. The others say what is computed.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import product
from typing import NamedTuple

from edlab.core.curve import L
from edlab.vectors.points import SMALL_ORDER


class Equation(StrEnum):
    COFACTORLESS = "cofactorless"
    COFACTORED = "cofactored"
    PREREDUCED = "cofactored, 8h reduced first"
    TIMES_FOUR = "multiplied by 4"
    # The result of taking x = 0 or y = 0 for a sign of the point at infinity.
    COLLAPSING = "cofactorless, orders 2 and 4 taken for the identity"


class Arithmetic(NamedTuple):
    """What a verifier computes once it has admitted the input."""

    equation: Equation
    reduces_h: bool
    reencodes_a: bool
    reencodes_r: bool


ARITHMETICS = [
    Arithmetic(*row) for row in product(Equation, (True, False), (False, True), (False, True))
]
# An input's verdicts under all of them are kept as one integer.
BIT = {arithmetic: 1 << index for index, arithmetic in enumerate(ARITHMETICS)}


@dataclass(frozen=True)
class Value:
    """`window` is (low, high): S must be below high, and either below L or at least low."""

    name: str
    refuses: frozenset[str] = frozenset()
    window: tuple[int, int] = (L, L)
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}" if self.detail else self.name


@dataclass(frozen=True)
class Axis:
    """The values of an axis that refuses inputs run from the strictest to the most lenient."""

    title: str
    values: tuple[Value, ...]
    meaning: str

    def value(self, name: str) -> Value:
        return {value.name: value for value in self.values}[name]


def mark(part: str, feature: str | bytes) -> str:
    """A feature of "a", "r", "key" or "signature". A small-order encoding is its own feature."""
    return f"{part} {feature if isinstance(feature, str) else feature.hex()}"


def _refusing(name: str, part: str, features: Iterable[str | bytes], detail: str = "") -> Value:
    return Value(name, frozenset(mark(part, feature) for feature in features), detail=detail)


def blocklist(part: str, encodings: Iterable[bytes]) -> Value:
    """The small-order axis of "a" or "r", when just these encodings are refused."""
    refused = list(encodings)
    listed = ", ".join(f"{encoding[:2].hex()}…{encoding[-1:].hex()}" for encoding in refused)
    return _refusing("blocklist", part, refused, f"refuses {listed}")


def _scalar_text(value: int) -> str:
    if value in (L, L + 1):
        return "L" if value == L else "L + 1"
    if value.bit_count() > 2:
        return f"{value >> 248:#x}·2^248"
    return " + ".join(f"2^{bit}" for bit in range(256, -1, -1) if value >> bit & 1)


def faulty_comparison(low: int, high: int) -> Value:
    """The S axis, when a stretch above L gets through."""
    detail = f"accepts {_scalar_text(low)} ≤ S < {_scalar_text(high)}"
    return Value("faulty comparison", window=(low, high), detail=detail)


def _choice(title: str, meaning: str, *names: str) -> Axis:
    return Axis(title, tuple(map(Value, names)), meaning)


def _gate(title: str, meaning: str, part: str, feature: str, *names: str) -> Axis:
    strict, lenient = names or ("refused", "accepted")
    return Axis(title, (_refusing(strict, part, [feature]), Value(lenient)), meaning)


def _point_axes(part: str) -> dict[str, Axis]:
    def small(name: str, *torsions: int) -> Value:
        return _refusing(name, part, (e for e, p in SMALL_ORDER.items() if p.torsion in torsions))

    point, what = part.upper(), {"a": "The public key", "r": "The signature's first half"}[part]
    small_order = (
        small("all refused", *range(8)),
        small("x = 0 refused", 0, 4),
        small("identity refused", 0),
        small("allowed"),
    )
    return {
        f"{part}_small_order": Axis(
            f"{point} of small order",
            small_order,
            f"{what} is one of eight points that hide no secret.",
        ),
        f"{part}_mixed_order": _gate(
            f"{point} of mixed order",
            f"{what} is an honest point plus one of small order.",
            part,
            "torsion",
            "must be torsion-free",
            "allowed",
        ),
        f"{part}_large_y": _gate(
            f"{point} with y ≥ p",
            f"{what} is a second spelling of a point, with y left unreduced.",
            part,
            "large y",
        ),
        f"{part}_negative_zero": _gate(
            f"{point} with x = −0",
            f"{what} is a second spelling of a point, with a minus sign on zero.",
            part,
            "negative zero",
        ),
        f"{part}_hashed": _choice(
            f"{point} in the hash",
            "Whether a second spelling is hashed as it came, or in its usual form.",
            "as received",
            "re-encoded",
        ),
    }


def _length_axes(part: str) -> dict[str, Axis]:
    long = (
        _refusing("refused", part, ["one zero", "zeros", "tail"]),
        _refusing("one zero byte ignored", part, ["zeros", "tail"]),
        _refusing("zero bytes ignored", part, ["tail"]),
        Value("trailing bytes ignored"),
    )
    return {
        f"long_{part}": Axis(f"Long {part}", long, f"The {part} has bytes after its end."),
        f"short_{part}": _gate(
            f"Short {part}", f"The {part} lacks its last bytes.", part, "short", "refused", "padded"
        ),
    }


_S_LIMITS = {
    "below L": L,
    "below 2^252": 2**252,
    "below 2^253": 2**253,
    "below 2^254": 2**254,
    "below 2^255": 2**255,
    "unchecked": 2**256,
}
# An honest S is below 2^252 but for a chance of 2^-127, so up to four bits can go unnoticed.
MASKINGS = ("all read", "top bit masked", *(f"top {bits} bits masked" for bits in (2, 3, 4)))

AXES = {
    "s": Axis(
        "S",
        tuple(Value(name, window=(L, high)) for name, high in _S_LIMITS.items()),
        "The signature's second half. If it may reach the group's order L, anyone can add L to it.",
    ),
    "s_bits": _choice("The bits of S", "A bit that is not read can be flipped freely.", *MASKINGS),
    **_point_axes("a"),
    **_point_axes("r"),
    "equation": _choice(
        "Equation",
        "A cofactored test multiplies both sides by 8, and so ignores parts of small order.",
        *map(str, Equation),
    ),
    "h": _choice(
        "h",
        "The hash of R, A and the message. Its reduction matters only under unusual keys.",
        "reduced mod L",
        "all 512 bits",
    ),
    **_length_axes("signature"),
    **_length_axes("key"),
}
COMPUTING_AXES = ("s_bits", "equation", "h", "a_hashed", "r_hashed")


@dataclass(frozen=True)
class Rule:
    values: Mapping[str, Value]

    @classmethod
    def named(cls, **names: str) -> "Rule":
        """An axis that is not named takes its first value. Raises KeyError for a wrong name."""
        first = {key: axis.values[0] for key, axis in AXES.items()}
        return cls(first | {key: AXES[key].value(name) for key, name in names.items()})

    def changed(self, values: Mapping[str, Value]) -> "Rule":
        return Rule({**self.values, **values})

    @cached_property
    def refuses(self) -> frozenset[str]:
        return frozenset[str]().union(*(value.refuses for value in self.values.values()))

    @cached_property
    def masked_bits(self) -> int:
        return MASKINGS.index(self.values["s_bits"].name)

    @cached_property
    def arithmetic_bit(self) -> int:
        equation, h, a, r = (self.values[key].name for key in COMPUTING_AXES[1:])
        choices = (h == "reduced mod L", a == "re-encoded", r == "re-encoded")
        return BIT[Arithmetic(Equation(equation), *choices)]
