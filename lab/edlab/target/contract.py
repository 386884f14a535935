"""The `[[prove]]` tables of a target file: what a function of limbs must compute."""

import re
from dataclasses import dataclass
from itertools import accumulate, cycle
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from edlab.core.curve import L, P

OPERANDS = "abc"
MODULI = {"p": P, "L": L}
# The bounds are those of a product, as the code that made each layout known states them.
LAYOUTS: dict[str, dict[str, Any]] = {
    "5x51": {"limbs": [51] * 5, "input_bits": 54, "output_bits": 52},
    "4x64": {"limbs": [64] * 4},
    "8x32": {"limbs": [32] * 8},
    "ref10": {
        "limbs": [26, 25] * 5,
        "signed": True,
        "input_max": [165 * 2**26 // 100, 165 * 2**25 // 100],
        "output_max": [101 * 2**25 // 100, 101 * 2**24 // 100],
    },
}

_Bits = Annotated[int, Field(ge=1, le=64)]
_Limbs = Annotated[list[_Bits], Field(min_length=1, max_length=64)]
_Text = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=200)]
_Maxima = Annotated[list[Annotated[int, Field(ge=0)] | _Text], Field(min_length=1)]


def products(text: str, letters: str = "") -> list[tuple[int, str]]:
    """A sum of products such as `2 * a * a - 2^8 * p`: each product's number, and its letters."""
    factor = rf"(?:\d+(?:\^\d{{1,3}})?|[pL{letters}])"
    product = rf"{factor}(?: *\* *{factor})*"
    if not re.fullmatch(rf" *-? *{product}(?: *[-+] *{product})* *", text, re.ASCII):
        names = ", ".join([*letters, *MODULI])
        raise ValueError(f"{text!r} is not a sum of products of {names} and numbers such as 2^51")
    found = []
    for sign, body in re.findall(r"([-+]?)([^-+]+)", text.replace(" ", "")):
        powers = re.findall(r"(\d+)(?:\^(\d+))?", body)
        numbers = [int(base) ** int(power or 1) for base, power in powers]
        numbers += [MODULI[letter] for letter in body if letter in MODULI]
        if (size := prod(numbers)) >> 1024:
            raise ValueError(f"{text!r} has a number of more than 1,024 bits")
        found.append((-size if sign == "-" else size, "".join(x for x in body if x in letters)))
    return found


def _number(text: int | str) -> int:
    return text if isinstance(text, int) else sum(size for size, _ in products(text))


@dataclass(frozen=True)
class Shape:
    """How a number is stored: each limb's weight and range, and a bound on the number itself."""

    weights: list[int]
    ranges: list[tuple[int, int]]
    limb_bytes: int
    signed: bool
    below: int | None

    def value(self, limbs: list[int]) -> int:
        return sum(weight * limb for weight, limb in zip(self.weights, limbs, strict=True))

    def holds(self, limbs: list[int]) -> bool:
        fits = all(low <= x <= high for x, (low, high) in zip(limbs, self.ranges, strict=True))
        return fits and (self.below is None or 0 <= self.value(limbs) < self.below)


class Contract(BaseModel):
    """void function(limb *out, const limb *a, ...). docs/proofs.md explains each key."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    function: _Text
    file: _Text | None = None
    computes: _Text
    modulus: Literal["p", "L"] = "p"
    limbs: _Limbs
    output_limbs: _Limbs | None = None
    limb_bytes: Literal[1, 2, 4, 8] | None = None
    signed: bool = False
    lanes: Annotated[int, Field(ge=1, le=8)] = 1
    input_bits: _Bits | None = None
    output_bits: _Bits | None = None
    input_max: _Maxima | None = None
    output_max: _Maxima | None = None
    input_below: _Text | None = None
    output_below: _Text | None = None
    aliasing: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_from_layout(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or "layout" not in fields:
            return fields
        own = dict(fields)
        if not isinstance(name := own.pop("layout"), str) or name not in LAYOUTS:
            raise ValueError(f"`layout` must be one of {', '.join(LAYOUTS)}")
        stated = {key.partition("_")[0] for key in own if key.endswith(("_bits", "_max", "_limbs"))}
        return {k: v for k, v in LAYOUTS[name].items() if k.partition("_")[0] not in stated} | own

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        used = {letter for _, letters in self.formula for letter in letters}
        if not used or used != set(OPERANDS[: len(used)]):
            raise ValueError("`computes` must use a, or a and b, or a, b and c")
        if any(len(letters) > 2 for _, letters in self.formula):
            raise ValueError("a product in `computes` may have two operands at most")
        _ = self.input, self.output
        return self

    @property
    def formula(self) -> list[tuple[int, str]]:
        return products(self.computes, OPERANDS)

    @property
    def arity(self) -> int:
        return len(set(self.computes) & set(OPERANDS))

    @property
    def input(self) -> Shape:
        return self._shape("input", self.limbs, self.limb_bytes, self.signed)

    @property
    def output(self) -> Shape:
        if self.output_limbs:  # An encoding: unsigned, and each limb in the least room.
            return self._shape("output", self.output_limbs, None, False)
        return self._shape("output", self.limbs, self.limb_bytes, self.signed)

    def _shape(self, side: str, limbs: list[int], size: int | None, signed: bool) -> Shape:
        bits, maxima, below = (getattr(self, f"{side}_{key}") for key in ("bits", "max", "below"))
        size = size or (
            8 if self.lanes > 1 else next(n for n in (1, 2, 4, 8) if 8 * n >= max(limbs))
        )
        room = (1 << 8 * size - signed) - 1
        if bits and maxima:
            raise ValueError(f"give either `{side}_bits` or `{side}_max`")
        if maxima and len(limbs) % len(maxima):
            raise ValueError(f"`{side}_max` does not repeat evenly over {len(limbs)} limbs")
        tops = [*map(_number, maxima)] if maxima else [(1 << bits) - 1 if bits else room]
        if min(tops) < 0 or max(tops) > room or max(limbs) > 8 * size:
            raise ValueError(f"the {side}'s limbs do not fit in {size} bytes; see `limb_bytes`")
        if below and _number(below) <= 0:
            raise ValueError(f"`{side}_below` must be positive")
        weights = [1 << position for position in accumulate(limbs[:-1], initial=0)]
        spare = not (bits or maxima)  # Two's complement has one more negative value.
        ranges = [(-(top + spare) * signed, top) for top, _ in zip(cycle(tops), limbs)]
        return Shape(weights, ranges, size, signed, _number(below) if below else None)
