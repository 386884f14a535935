"""How a contract's numbers lie in memory, and what the contract says of one real call.

A case is a flat list of limbs: all of a, then b, then c. Within an operand, limb i of lane l is
number i * lanes + l.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import TypeVar

from edlab.target.contract import MODULI, OPERANDS, Contract, Shape

Case = list[int]
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Placement:
    """`shared` are the operands that lie where the result goes."""

    shared: tuple[int, ...] = ()

    def __str__(self) -> str:
        return " = ".join(["out", *(OPERANDS[index] for index in self.shared)])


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
        """The one with no aliasing comes first."""
        may_alias = self.contract.aliasing and self.input_bytes == self.output_bytes
        for count in range(self.arity + 1 if may_alias else 1):
            yield from map(Placement, combinations(range(self.arity), count))

    def offsets(self, placement: Placement) -> list[int]:
        """Of the result and of each operand, in one arena."""
        apart = (self.stride * (n + 1) * (n not in placement.shared) for n in range(self.arity))
        return [0, *apart]

    def operands(self, case: Sequence[_Item], placement: Placement) -> list[list[_Item]]:
        """Operands that share their place have the first one's value."""
        sources = (placement.shared[0] if n in placement.shared else n for n in range(self.arity))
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
