"""Exact division by powers of two, on polynomials in bounded integer variables.

Where a polynomial P may not fit in k bits, P = 2^k q + r with 0 <= r < 2^k brings in two variables.
Two ways of reading that one equation do all the work.

- Putting q = (P - r) / 2^k, the newest quotient first, makes a chain of carries telescope. Interval
  arithmetic at each step gives `bounds`, which show that a dropped carry is zero when it is.
- Putting r = P - 2^k q throughout gives the `normal` form, in inputs and quotients, with integer
  coefficients. Polynomials whose normal forms agree modulo 2^k share one remainder.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from heapq import heappop, heappush

from edlab.proofs.polynomials import (
    Monomial,
    Polynomial,
    add,
    centre,
    combine,
    evaluate,
    multiply,
    number,
    primitive,
    separate,
    twos,
)
from edlab.proofs.terms import StuckError

Interval = tuple[int, int]
_Name = frozenset[tuple[Monomial, int]]

MAX_VARIABLES = 20_000
# `bounds` computes in multiples of 2^-_POINT, and stops where that is no longer exact.
_POINT = 768


@dataclass(frozen=True)
class Variable:
    """An input, `source` modulo 2^bits (a remainder), or `source` / 2^bits exactly (a quotient)."""

    kind: str
    low: int
    high: int
    normal: Polynomial
    source: Polynomial
    bits: int
    at: int | None


class Algebra:
    """The first variables are the inputs. `at` is the instruction that new ones are blamed on."""

    def __init__(self, inputs: Sequence[Interval]) -> None:
        self.variables = [
            Variable("input", low, high, {(index,): 1}, {}, 0, None)
            for index, (low, high) in enumerate(inputs)
        ]
        self.at: int | None = None
        self._ranges: dict[Monomial, Interval] = {(): (1, 1)}
        self._remainders: dict[tuple[_Name, int], Polynomial] = {}
        self._cuts: dict[int, dict[_Name, Polynomial]] = {}
        self._quotients: dict[_Name, Polynomial] = {}

    def values(self, inputs: Sequence[int]) -> list[int]:
        """Every variable's value for these inputs. It checks all that is claimed of each."""
        values = list(inputs)
        for one in self.variables[len(inputs) :]:
            quotient, remainder = divmod(evaluate(one.source, values), 1 << one.bits)
            values.append(remainder if one.kind == "remainder" else quotient)
            if not one.low <= values[-1] <= one.high or (one.kind == "quotient" and remainder):
                raise StuckError("the prover's own bounds failed on a concrete input", one.at)
        return values

    def range_of(self, monomial: Monomial) -> Interval:
        if monomial not in self._ranges:
            one = self.variables[monomial[0]]
            corners = [x * y for x in (one.low, one.high) for y in self.range_of(monomial[1:])]
            self._ranges[monomial] = min(corners), max(corners)
        return self._ranges[monomial]

    def interval(self, a: Polynomial) -> Interval:
        low = high = 0
        for monomial, coefficient in a.items():
            ends = self.range_of(monomial)
            low += coefficient * ends[coefficient < 0]
            high += coefficient * ends[coefficient > 0]
        return low, high

    def bounds(self, a: Polynomial, suffices: Callable[[int, int], bool] | None = None) -> Interval:
        """The tightest interval found while quotients are undone, or the first that suffices."""
        best_low, best_high = self.interval(a)
        scaled: Polynomial = {}
        pending: list[int] = []
        low = high = 0
        change, factor = a, 1 << _POINT
        while not (suffices and suffices(best_low, best_high)):
            for monomial, coefficient in change.items():
                old = scaled.get(monomial, 0)
                new = scaled[monomial] = old + factor * coefficient
                ends = self.range_of(monomial)
                low += new * ends[new < 0] - old * ends[old < 0]
                high += new * ends[new > 0] - old * ends[old > 0]
                if (
                    not old
                    and len(monomial) == 1
                    and self.variables[monomial[0]].kind == "quotient"
                ):
                    heappush(pending, -monomial[0])
            best_low, best_high = max(best_low, -(-low >> _POINT)), min(best_high, high >> _POINT)
            while pending and not scaled[-pending[0],]:
                heappop(pending)
            if not pending:
                break
            newest = -heappop(pending)
            one = self.variables[newest]
            factor, inexact = divmod(scaled[newest,], 1 << one.bits)
            if inexact:
                break
            change = {**one.source, (newest,): -1 << one.bits}  # This polynomial is zero.
        return best_low, best_high

    def undone(self, a: Polynomial) -> Polynomial:
        """A positive multiple of a, with its quotients undone."""
        a = combine([(1 << _POINT, a)])
        for index, one in reversed([*enumerate(self.variables)]):
            if one.kind == "quotient" and (factor := a.get((index,), 0) >> one.bits):
                a = add(a, {**one.source, (index,): -1 << one.bits}, factor)
        return primitive(a)

    def normal(self, a: Polynomial) -> Polynomial:
        return combine(
            (c, reduce(multiply, (self.variables[v].normal for v in m)) if m else {(): 1})
            for m, c in a.items()
        )

    def remainder(self, a: Polynomial, bits: int) -> Polynomial:
        """a modulo 2^bits, from 0 up."""
        low, high = self.interval(a)
        if low >> bits == high >> bits:
            return add(a, number(low >> bits << bits), -1)
        normal = self.normal(a)
        key = _name(normal, bits), bits
        if key not in self._remainders:
            self._remainders[key] = self._find_remainder(a, normal, bits)
        return self._remainders[key]

    def quotient(self, a: Polynomial, bits: int) -> Polynomial:
        """a / 2^bits, rounded down."""
        if not bits:
            return a
        if len(a) == 1 and all(self.variables[v].kind == "input" for m in a for v in m):
            # An input that was cut higher up keeps its pieces, so that no bit gets two names.
            for cut, known in sorted(self._cuts.items()):
                if cut > bits and (low := known.get(_name(a, cut))):
                    return add(self.quotient(low, bits), self.quotient(a, cut), 1 << cut - bits)
        whole, rest = separate(add(a, self.remainder(a, bits), -1), bits)
        return add(whole, self.named(rest, bits))

    def named(self, a: Polynomial, bits: int = 0) -> Polynomial:
        """The whole number a / 2^bits as one variable, whose multiples keep its rounded bounds."""
        normal, inexact = separate(self.normal(a), bits)
        if inexact:
            raise StuckError("the prover's own division was not exact", self.at)
        offset = number(normal.get((), 0))
        if not (varying := add(normal, offset, -1)):
            return offset
        for sign in (1, -1):  # A variable that differs by a sign and a constant will do.
            if known := self._quotients.get(frozenset(combine([(sign, varying)]).items())):
                return add(offset, known, sign)
        low, high = self.bounds(a)
        variable = self._new("quotient", (-(-low >> bits), high >> bits), normal, a, bits)
        self._quotients[frozenset(varying.items())] = add(variable, offset, -1)
        return variable

    def _find_remainder(self, a: Polynomial, normal: Polynomial, bits: int) -> Polynomial:
        """In terms of the variables that there are, if that can be done."""
        size = 1 << bits
        inverse = self._remainders.get((_name(add(number(-1), normal, -1), bits), bits))
        if inverse is not None:  # The same word, with every bit flipped.
            return add(number(size - 1), inverse, -1)
        forms = list(self._forms(a, bits))
        for form in (*forms, centre(normal, size)):
            low, high = self.bounds(form, lambda low, high: low >> bits == high >> bits)
            if high == low + 1 and high % size == 0:  # A mask: all ones, or zero.
                return combine([(size - 1, self.named(add(number(high), form, -1)))])
            if low >> bits == high >> bits:
                exact = add(form, number(low >> bits << bits), -1)
                return self.named(exact) if bits == 1 else exact
        for form in forms:  # Two fields of bits, side by side.
            for cut in sorted({twos(c) for c in form.values()} & set(range(1, bits)), reverse=True):
                above, below = separate(form, cut)
                low, high = self.interval(below)
                if low >= 0 and not high >> cut:
                    return add(below, self.remainder(above, bits - cut), 1 << cut)
        for cut, known in sorted(self._cuts.items()):  # The same value was cut at another bit.
            other = known.get(_name(normal, cut))
            if other and cut < bits:
                return add(other, self.remainder(self.quotient(a, cut), bits - cut), 1 << cut)
            if other and cut > bits:
                return self._cut(other, bits)
        return self._cut(separate(a, bits)[1], bits)

    def _forms(self, a: Polynomial, bits: int) -> Iterator[Polynomial]:
        """Polynomials that are congruent to a modulo 2^bits, and may be smaller."""
        yield (plain := separate(a, bits)[1])
        if (centred := centre(a, 1 << bits)) | {(): 0} != plain | {(): 0}:
            yield centred
        if (unwrapped := centre(self._unwrap(centred, bits), 1 << bits)) != centred:
            yield unwrapped

    def _unwrap(self, a: Polynomial, bits: int) -> Polynomial:
        """Undo the truncations that make no difference modulo 2^bits."""
        parts = []
        for monomial, coefficient in a.items():
            one = self.variables[monomial[0]] if len(monomial) == 1 else None
            if one and one.kind == "remainder" and twos(coefficient) + one.bits >= bits:
                parts.append((coefficient, self._unwrap(one.source, one.bits)))
            else:
                parts.append((coefficient, {monomial: 1}))
        return combine(parts)

    def _cut(self, a: Polynomial, bits: int) -> Polynomial:
        """A new remainder, and its quotient."""
        low, high = self.bounds(a)
        normal = self.normal(a)
        quotient: Polynomial = {(len(self.variables) + 1,): 1}
        interval = 0, (1 << bits) - 1
        remainder = self._new("remainder", interval, add(normal, quotient, -1 << bits), a, bits)
        self._new("quotient", (low >> bits, high >> bits), quotient, add(a, remainder, -1), bits)
        self._quotients[frozenset(quotient.items())] = quotient
        self._cuts.setdefault(bits, {})[_name(normal, bits)] = remainder
        return remainder

    def _new(
        self, kind: str, interval: Interval, normal: Polynomial, source: Polynomial, bits: int
    ) -> Polynomial:
        if len(self.variables) >= MAX_VARIABLES:
            raise StuckError(f"it needs more than {MAX_VARIABLES:,} variables", self.at)
        self.variables.append(Variable(kind, *interval, normal, source, bits, self.at))
        return {(len(self.variables) - 1,): 1}


def _name(normal: Polynomial, bits: int) -> _Name:
    mask = (1 << bits) - 1
    return frozenset((m, c & mask) for m, c in normal.items() if c & mask)
