"""From terms to polynomials.

A term of w bits becomes a polynomial that is congruent to it modulo 2^w, so sums and products need
no thought for overflow. It is truncated only where its exact value matters.
"""

import re
from collections.abc import Iterator

from edlab.proofs import terms
from edlab.proofs.algebra import Algebra
from edlab.proofs.polynomials import Polynomial, add, centre, combine, multiply, number, twos
from edlab.proofs.terms import BITWISE, StuckError, Term

_MAX_DEPTH = 6


class Words:
    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self._congruent: dict[Term, Polynomial] = {}
        self._unsigned: dict[Term, Polynomial] = {}

    def unsigned(self, term: Term) -> Polynomial:
        if term not in self._unsigned:
            if term.kind == "join":
                below, above = term.operands
                exact = add(self.unsigned(below), self.unsigned(above), 1 << below.width)
            else:
                exact = self._truncate(self.congruent(term), term)
            self._unsigned[term] = exact
        return self._unsigned[term]

    def signed(self, term: Term) -> Polynomial:
        half = number(1 << term.width - 1)
        return add(self._truncate(add(self.congruent(term), half), term), half, -1)

    def congruent(self, term: Term) -> Polynomial:
        if term not in self._congruent:
            outer = self.algebra.at
            self.algebra.at = term.at or outer
            self._congruent[term] = self._translate(term)
            self.algebra.at = outer
        return self._congruent[term]

    def name_carry(self, term: Term) -> None:
        """Give a variable to the carry that a last sum drops, for the solver to reason by."""
        if term.kind in ("add", "sub"):
            self.algebra.quotient(self._sum(term, _MAX_DEPTH), term.width)

    def _sum(self, term: Term, depth: int) -> Polynomial:
        if term.kind not in ("add", "sub") or not depth:
            return self.unsigned(term)
        a, b = (self._unsigned.get(one) or self._sum(one, depth - 1) for one in term.operands)
        return add(a, b, 1 if term.kind == "add" else -1)

    def _truncate(self, a: Polynomial, term: Term) -> Polynomial:
        outer = self.algebra.at
        self.algebra.at = term.at or outer
        remainder = self.algebra.remainder(a, term.width)
        self.algebra.at = outer
        return remainder

    def _translate(self, term: Term) -> Polynomial:
        match term.kind, term.operands:
            case "constant", ():
                return number(term.number)
            case "input", ():
                return {(term.number,): 1}
            case "add" | "sub", (a, b):
                return add(self.congruent(a), self.congruent(b), 1 if term.kind == "add" else -1)
            case "mul", (a, b):
                return multiply(self.congruent(a), self.congruent(b))
            case "part", (a,):
                return self.algebra.quotient(self.congruent(a), term.number)
            case "join", (below, above):
                return add(self.unsigned(below), self.congruent(above), 1 << below.width)
            case "extend", (a,):
                return self.signed(a)
            case "and", (a, b) if b.kind == "constant":
                return self._masked(a, b.number)
            case "or" | "xor", (a, b) if b.kind == "constant":
                return _from_and(
                    term, self.congruent(a), number(b.number), self._masked(a, b.number)
                )
            case "or" | "xor", (a, b) if not a.ones & b.ones:
                return add(self.congruent(a), self.congruent(b))
            case "and" | "or" | "xor", (a, b):
                return self._bitwise(term, a, b)
        reason = (
            "its result depends on a register, a flag or memory that the contract does not give"
        )
        raise StuckError(reason, self.algebra.at)

    def _masked(self, a: Term, mask: int) -> Polynomial:
        """a AND mask, by the mask's runs of ones."""
        parts = []
        for run in re.finditer("1+", f"{mask:b}"[::-1]):
            field = terms.part(a, run.start(), len(run[0]))
            is_top = run.end() == a.width
            parts.append((1 << run.start(), (self.congruent if is_top else self.unsigned)(field)))
        return combine(parts)

    def _bitwise(self, term: Term, a: Term, b: Term) -> Polynomial:
        algebra = self.algebra
        if a.ones == b.ones == 1:
            x, y = self.unsigned(a), self.unsigned(b)
            exclusive = algebra.bounds(add(x, y), lambda _, high: high <= 1)[1] <= 1
            return _from_and(term, x, y, {} if exclusive else multiply(x, y))
        for leaf in _leaves(term, _MAX_DEPTH):  # A choice by a mask of all zeros or all ones.
            if (bit := self._mask_bit(leaf)) is not None:
                masks = (terms.constant(n, term.width) for n in (0, -1))
                return self._choice(bit, *(_replace(term, leaf, m, _MAX_DEPTH) for m in masks))
        for below, above in ((a, b), (b, a)):  # Two fields of bits that do not meet.
            high = self.congruent(above)
            if cut := min(map(twos, high.values()), default=term.width):
                low = self.unsigned(below)
                if not algebra.bounds(low)[1] >> cut:
                    return _from_and(term, low, high, {})
        raise StuckError(f"the bitwise {term.kind} of two variables is not modelled", algebra.at)

    def _choice(self, bit: Polynomial, if_clear: Term, if_set: Term) -> Polynomial:
        """A conditional increment stays linear. Any other choice is between exact values."""
        clear, full = self.congruent(if_clear), self.congruent(if_set)
        if add(full, clear, -1).keys() - {()}:
            clear, full = self.unsigned(if_clear), self.unsigned(if_set)
        return add(clear, multiply(bit, add(full, clear, -1)))

    def _mask_bit(self, term: Term) -> Polynomial | None:
        """The bit of which the term is minus one times, if it is a mask."""
        if term.ones != terms.mask(term.width) or term.kind == "constant":
            return None
        bit = centre(combine([(-1, self.congruent(term))]), 1 << term.width)
        low, high = self.algebra.bounds(bit)
        return self.algebra.named(bit) if low >= 0 and high <= 1 else None


def _from_and(term: Term, a: Polynomial, b: Polynomial, both: Polynomial) -> Polynomial:
    """a OR b = a + b - (a AND b), and a XOR b = a + b - 2 (a AND b)."""
    return both if term.kind == "and" else add(add(a, b), both, -1 if term.kind == "or" else -2)


def _leaves(term: Term, depth: int) -> Iterator[Term]:
    if term.kind in BITWISE and depth:
        for operand in term.operands:
            yield from _leaves(operand, depth - 1)
    elif term.kind not in BITWISE:
        yield term


def _replace(term: Term, old: Term, new: Term, depth: int) -> Term:
    if term.kind in BITWISE and depth:
        a, b = (_replace(operand, old, new, depth - 1) for operand in term.operands)
        return terms.binary(term.kind, a, b)
    return new if term is old else term
