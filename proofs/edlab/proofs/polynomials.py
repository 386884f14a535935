"""Polynomials with integer coefficients. A variable is a number, and a monomial a sorted tuple."""

from collections.abc import Iterable, Sequence
from math import gcd, prod

from edlab.proofs.terms import StuckError

Monomial = tuple[int, ...]
Polynomial = dict[Monomial, int]

_MAX_PRODUCT = 200_000
_MAX_DEGREE = 8


def number(value: int) -> Polynomial:
    return {(): value} if value else {}


def combine(parts: Iterable[tuple[int, Polynomial]]) -> Polynomial:
    """The sum of each factor times its polynomial."""
    total: Polynomial = {}
    for factor, polynomial in parts:
        for monomial, coefficient in polynomial.items():
            total[monomial] = total.get(monomial, 0) + factor * coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def add(a: Polynomial, b: Polynomial, factor: int = 1) -> Polynomial:
    """a + factor b."""
    return combine([(1, a), (factor, b)])


def multiply(a: Polynomial, b: Polynomial) -> Polynomial:
    degree = sum(max(map(len, one), default=0) for one in (a, b))
    if len(a) * len(b) > _MAX_PRODUCT or degree > _MAX_DEGREE:
        raise StuckError("its polynomials grow too large")
    return combine((c, {tuple(sorted(m + n)): d for n, d in b.items()}) for m, c in a.items())


def centre(a: Polynomial, modulus: int) -> Polynomial:
    """Each coefficient as its residue of the least size."""
    half = modulus // 2
    return {m: residue for m, c in a.items() if (residue := (c + half) % modulus - half)}


def separate(a: Polynomial, bits: int) -> tuple[Polynomial, Polynomial]:
    """(high, low) with a = 2^bits high + low, where 2^bits divides no term of low."""
    low = {m: c for m, c in a.items() if c & (1 << bits) - 1}
    return {m: c >> bits for m, c in a.items() if m not in low}, low


def primitive(a: Polynomial) -> Polynomial:
    """Without the positive factor that its coefficients share."""
    common = gcd(*a.values())
    return {m: c // common for m, c in a.items()}


def twos(coefficient: int) -> int:
    """How often 2 divides it."""
    return (coefficient & -coefficient).bit_length() - 1


def evaluate(a: Polynomial, values: Sequence[int]) -> int:
    return sum(c * prod(values[variable] for variable in m) for m, c in a.items())
