"""What must be shown of a function's result, for all inputs within the contract.

The value: D = result - formula must be a multiple of the modulus m. For any polynomial E with
integer coefficients, it is enough that D - m E is zero. Two choices of E are tried.

1. The one that leaves D's coefficients smallest. Most code leaves nothing at all; a carry that was
   dropped leaves its term, which must then be shown to be zero.
2. The one that makes D - m E a multiple of 2^n, for a result of n bits. It then has only to be
   smaller than 2^n. This is the argument for Barrett's reduction, which works modulo 2^n.

The bounds: each limb, and the number itself, must be within what the contract says.
"""

from collections.abc import Iterator, Sequence
from functools import reduce

from edlab.proofs.algebra import Algebra
from edlab.proofs.calls import Case, Placement, Signature
from edlab.proofs.polynomials import (
    Polynomial,
    add,
    centre,
    combine,
    evaluate,
    multiply,
    number,
    primitive,
)
from edlab.proofs.solver import is_impossible
from edlab.proofs.terms import StuckError, Term
from edlab.proofs.words import Words
from edlab.target.contract import OPERANDS


class Lane:
    """One lane of a result. `doubts` are what could not be ruled out: that each is at least 0."""

    def __init__(
        self, signature: Signature, placement: Placement, result: Sequence[Term], lane: int
    ) -> None:
        self._signature, shape, lanes = signature, signature.input, signature.lanes
        ranges = [one for one in shape.ranges for _ in range(lanes)] * signature.arity
        self.algebra = Algebra(ranges)
        inputs: list[Polynomial] = [{(index,): 1} for index in range(len(ranges))]
        self._operands = [
            combine(zip(shape.weights, limbs[lane::lanes], strict=True))
            for limbs in signature.operands(inputs, placement)
        ]
        self.facts: list[Polynomial] = []
        if shape.below is not None:
            self.facts += self._operands
            self.facts += [add(number(shape.below - 1), one, -1) for one in self._operands]
        self.doubts: list[Polynomial] = []
        self._terms = result[lane::lanes]
        words = Words(self.algebra)
        self._limbs = [
            *map(words.signed if signature.output.signed else words.unsigned, self._terms)
        ]
        if signature.output.below is not None:
            words.name_carry(self._terms[-1])

    def predict(self, case: Case) -> list[int]:
        values = self.algebra.values(case)
        return [evaluate(limb, values) for limb in self._limbs]

    def prove(self) -> None:
        """Raises StuckError unless the contract holds."""
        shape = self._signature.output
        value = combine(zip(shape.weights, self._limbs, strict=True))
        self._prove_congruent(value)
        for index, (limb, (low, high)) in enumerate(zip(self._limbs, shape.ranges, strict=True)):
            if not self._is_within(limb, low, high):
                reason = f"limb {index} of its result may be out of bounds"
                raise StuckError(reason, self._terms[index].at)
        if shape.below is not None and not self._is_within(value, 0, shape.below - 1):
            raise StuckError("its result may be out of bounds", self._terms[-1].at)

    def _prove_congruent(self, value: Polynomial) -> None:
        named = dict(zip(OPERANDS, self._operands, strict=False))
        formula = combine(
            (factor, reduce(multiply, (named[x] for x in letters), number(1)))
            for factor, letters in self._signature.formula
        )
        difference = self.algebra.normal(add(value, formula, -1))
        leftovers = list(self._leftovers(difference))
        for leftover in sorted(leftovers, key=len):
            if self._is_within(leftover, 0, 0):
                self.facts += [leftover, combine([(-1, leftover)])] if leftover else []
                return
        newest = max((variable for monomial in leftovers[0] for variable in monomial), default=0)
        reason = "a carry or some high bits may be lost"
        if (at := self.algebra.variables[newest].at) is None:
            reason = f"its result does not match {self._signature.contract.computes}"
        raise StuckError(reason, at)

    def _leftovers(self, difference: Polynomial) -> Iterator[Polynomial]:
        """D - m E for each choice of E, without the factor that its coefficients share."""
        modulus, contract = self._signature.modulus, self._signature.contract
        yield primitive(centre(difference, modulus))
        if contract.output_below:
            size = 1 << sum(contract.output_limbs or contract.limbs)
            multiple = centre(combine([(pow(modulus, -1, size), difference)]), size)
            yield primitive(add(difference, multiple, -modulus))

    def _is_within(self, a: Polynomial, low: int, high: int) -> bool:
        least, most = self.algebra.bounds(a, lambda least, most: low <= least and most <= high)
        doubts = [add(a, number(high + 1), -1)] * (most > high)
        doubts += [add(number(low - 1), a, -1)] * (least < low)
        for doubt in doubts:
            if not is_impossible(self.algebra, self.facts, doubt):
                self.doubts.append(doubt)
                return False
        return True
