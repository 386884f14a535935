"""The terms, the algebra and the solver against integers, on every input of small programs."""

import itertools
from random import Random

import pytest

from edlab.proofs import terms
from edlab.proofs.algebra import Algebra
from edlab.proofs.polynomials import add, evaluate, number
from edlab.proofs.solver import is_impossible
from edlab.proofs.words import Words

BITS, MASK = 8, 255
RANGES = [(0, 12), (-6, 5)]
INPUTS = list(itertools.product(*(range(low, high + 1) for low, high in RANGES)))


def signed(x):
    return x - (x >> BITS - 1 << BITS)


def steps(n, c):
    """Operations on terms, each beside the same on integers."""
    binary, bit, k = terms.binary, lambda t: terms.widen(t, BITS), terms.constant(c, BITS)
    return [
        (lambda a, b: binary("add", a, b), lambda a, b: a + b),
        (lambda a, b: binary("sub", a, b), lambda a, b: a - b),
        (lambda a, b: binary("mul", a, b), lambda a, b: a * b),
        (lambda a, b: binary("or", a, b), lambda a, b: a | b),
        (lambda a, b: binary("and", a, b), lambda a, b: a & b),
        (lambda a, _: binary("mul", a, k), lambda a, _: a * c),
        (lambda a, _: binary("add", k, a), lambda a, _: a + c),
        (lambda a, _: binary("and", a, k), lambda a, _: a & c),
        (lambda a, _: binary("or", k, a), lambda a, _: a | c),
        (lambda a, _: binary("xor", a, k), lambda a, _: a ^ c),
        (lambda a, _: terms.invert(a), lambda a, _: ~a),
        (lambda a, _: terms.shift_left(a, n), lambda a, _: a << n),
        (lambda a, _: terms.shift_right(a, n), lambda a, _: a >> n),
        (lambda a, _: terms.shift_signed(a, n), lambda a, _: signed(a) >> n),
        (lambda a, b: bit(terms.carry("add", a, b)), lambda a, b: a + b > MASK),
        (lambda a, b: bit(terms.carry("sub", a, b)), lambda a, b: a < b),
        (lambda a, b: bit(terms.differ(a, b)), lambda a, b: a != b),
        (
            lambda a, b: bit(terms.overflow("sub", a, b)),
            lambda a, b: signed(a) - signed(b) != signed(a - b & MASK),
        ),
        (
            lambda a, b: terms.select(terms.part(a, n % BITS, 1), a, b),
            lambda a, b: a if a >> n % BITS & 1 else b,
        ),
        (
            lambda a, b: binary("or", terms.shift_right(a, n), terms.shift_left(b, BITS - n)),
            lambda a, b: (b << BITS | a) >> n,
        ),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_polynomials_bounds_and_the_solver_agree_with_every_run(seed):
    random, compared = Random(seed), 0
    for _ in range(25):
        words = Words(algebra := Algebra(RANGES))
        pool = [(terms.variable(n, BITS), [one[n] & MASK for one in INPUTS]) for n in range(2)]
        found = []
        for _ in range(10):
            symbolic, plain = random.choice(steps(random.randint(0, BITS), random.randint(0, MASK)))
            (a, xs), (b, ys) = random.choice(pool[-3:]), random.choice(pool)
            term, results = (
                symbolic(a, b),
                [plain(*pair) & MASK for pair in zip(xs, ys, strict=True)],
            )
            try:
                found += [(words.unsigned(term), results)] if random.random() < 0.6 else []
                words.congruent(term)
            except terms.StuckError:
                continue
            pool.append((term, results))
        runs = [*map(algebra.values, INPUTS)]
        for polynomial, results in found:
            assert [evaluate(polynomial, run) for run in runs] == results
            assert [evaluate(algebra.normal(polynomial), run) for run in runs] == results
            low, high = algebra.bounds(polynomial)
            assert low <= min(results) <= max(results) <= high
            compared += 1
        for polynomial, results in found[-1:]:
            assert not is_impossible(algebra, [], add(polynomial, number(max(results)), -1))
    assert compared > 100
