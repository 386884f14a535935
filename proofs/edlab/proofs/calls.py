"""How a contract's numbers lie in memory, and what the contract says of one real call.

A case is a flat list of limbs: all of a, then b, then c. Within an operand, limb i of lane l is
number i * lanes + l.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import TypeVar

from edlab.target.contract import MODULI, OPERANDS, Contract, Shape

Case = list[int]
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Placement:
    """Where each operand lies. Place 0 is the result's, and operand n's own is n + 1."""

    places: tuple[int, ...] = (1, 2, 3)

    def __str__(self) -> str:
        """Such as `out = a`, and empty if all are apart."""
        names = [*zip(("out", *OPERANDS), (0, *self.places), strict=False)]
        groups = ([name for name, at in names if at == place] for place in range(len(names)))
        return " and ".join(" = ".join(group) for group in groups if len(group) > 1)


class Signature:
    def __init__(self, contract: Contract) -> None:
        self.contract, self.input, self.output = contract, contract.input, contract.output
        self.lanes, self.arity, self.formula = contract.lanes, contract.arity, contract.formula
        self.modulus = MODULI[contract.modulus]
        self.count = len(self.input.weights) * self.lanes
        self.input_bytes = self.count * self.input.limb_bytes
        self.output_bytes = len(self.output.weights) * self.lanes * self.output.limb_bytes
        # A gap after each argument shows up a read or a write beyond its end.
        self.stride = (max(self.input_bytes, self.output_bytes) + 127) // 64 * 64

    def placements(self) -> Iterator[Placement]:
        """Every way for the arguments to share places. The one with no sharing comes first."""
        may_alias = self.contract.aliasing
        if may_alias is None:
            may_alias = self.input_bytes == self.output_bytes
        choices = (range(n + 1, -1 if may_alias else 0, -1) for n in range(self.arity))
        for places in product(*choices):
            if all(not place or places[place - 1] == place for place in places):
                yield Placement(places)

    def offsets(self, placement: Placement) -> list[int]:
        """Of the result and of each operand, in one arena."""
        return [self.stride * place for place in (0, *placement.places[: self.arity])]

    def awkward_offsets(self) -> list[int]:
        """Apart, in the opposite order, and aligned to no more than a limb."""
        sizes = enumerate([self.output.limb_bytes, *[self.input.limb_bytes] * self.arity])
        return [self.stride * (self.arity - n) + size * (2 * n + 1) for n, size in sizes]

    def operands(self, case: Sequence[_Item], placement: Placement) -> list[list[_Item]]:
        """Operands that share their place have the first one's value."""
        sources = map(placement.places.index, placement.places[: self.arity])
        return [list(case[n * self.count : (n + 1) * self.count]) for n in sources]

    def encode(self, limbs: Sequence[int], shape: Shape | None = None) -> bytes:
        """An operand as it is stored, or a number of another shape."""
        size, signed = (shape or self.input).limb_bytes, (shape or self.input).signed
        return b"".join(limb.to_bytes(size, "little", signed=signed) for limb in limbs)

    def decode(self, result: bytes) -> list[int]:
        size, signed = self.output.limb_bytes, self.output.signed
        starts = range(0, self.output_bytes, size)
        return [int.from_bytes(result[at : at + size], "little", signed=signed) for at in starts]

    def admits(self, case: Case) -> bool:
        operands, lanes = self.operands(case, Placement()), range(self.lanes)
        return all(self.input.holds(one[lane :: self.lanes]) for one in operands for lane in lanes)

    def expected(self, values: Sequence[int]) -> int:
        named = dict(zip(OPERANDS, values, strict=False))
        return (
            sum(n * prod(named[x] for x in letters) for n, letters in self.formula) % self.modulus
        )

    def breach(self, case: Case, placement: Placement, result: list[int]) -> str | None:
        """How a real result breaks the contract, if it does."""
        operands, contract = self.operands(case, placement), self.contract
        for lane in range(self.lanes):
            limbs = result[lane :: self.lanes]
            wanted = self.expected([self.input.value(one[lane :: self.lanes]) for one in operands])
            if self.output.value(limbs) % self.modulus != wanted:
                return f"its result is not {contract.computes} modulo {contract.modulus}"
            if not self.output.holds(limbs):
                return "its result is outside the contract's bounds"
        return None
