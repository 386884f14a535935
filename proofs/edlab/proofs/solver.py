"""Side conditions that need cases, such as "if the sum overflowed, its low word is small".

Z3 gets the variables' bounds and equations in linear real arithmetic. A variable with a few values
is split into cases, and any other product is a new variable within its interval. Every true run
satisfies that relaxation, so what it rules out cannot happen. Effort is counted in Z3's own steps,
so a verdict does not depend on the machine's speed.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import z3

from edlab.proofs.algebra import Algebra
from edlab.proofs.polynomials import Monomial, Polynomial

_FEW = 4
_RECENT = (32, 96, 256)
_PROOF_EFFORT = 1_000_000
_SEARCH_EFFORT = 300_000


def is_impossible(algebra: Algebra, facts: Sequence[Polynomial], claim: Polynomial) -> bool:
    """Whether claim >= 0 cannot hold, given that each fact is at least 0.

    The last steps of a function often suffice, and are much quicker to reason about than all of it.
    """
    claims, count = [*facts, claim], len(algebra.variables)
    undone = [*map(algebra.undone, claims)]
    for first in (count - recent for recent in _RECENT if recent < count):
        if _Problem(algebra, first).solver(undone, _PROOF_EFFORT).check() == z3.unsat:
            return True
    return count <= _RECENT[-1] and bool(
        _Problem(algebra, 0).solver(claims, _PROOF_EFFORT).check() == z3.unsat
    )


def example(
    algebra: Algebra, claims: Sequence[Polynomial], fixed: Mapping[int, int]
) -> dict[int, int]:
    """Whole values of inputs that may make each claim at least 0. Only a real run can tell."""
    solver = _Problem(algebra, 0, fixed).solver(claims, _SEARCH_EFFORT)
    if solver.check() != z3.sat:
        return {}
    model = solver.model()
    found = {one.name(): model[one] for one in model.decls()}
    inputs = (n for n, one in enumerate(algebra.variables) if one.kind == "input")
    return {n: found[f"v{n}"].as_long() for n in inputs if f"v{n}" in found}


class _Problem:
    """The equations of the variables from `first` on. With `fixed` inputs, it is over integers."""

    def __init__(self, algebra: Algebra, first: int, fixed: Mapping[int, int] | None = None):
        self._algebra, self._fixed = algebra, fixed
        self._names: dict[Monomial, str] = {}
        self._lines: list[str] = []
        for index, one in enumerate(algebra.variables[first:], first):
            if one.kind == "quotient":
                self._state(
                    f"(= (* {1 << one.bits} {self._name((index,))}) {self._sum(one.source)})"
                )

    def solver(self, claims: Sequence[Polynomial], effort: int) -> Any:
        for claim in claims:
            self._state(f"(>= {self._sum(claim)} 0)")
        solver = z3.SimpleSolver(ctx=z3.Context())
        solver.set("rlimit", effort)
        solver.from_string("\n".join(self._lines))
        return solver

    def _sum(self, a: Polynomial) -> str:
        return f"(+ 0 0 {' '.join([f'(* {_number(c)} {self._name(m)})' for m, c in a.items()])})"

    def _name(self, monomial: Monomial) -> str:
        """Declares the monomial when it is first met."""
        if not monomial:
            return "1"
        if monomial in self._names:
            return self._names[monomial]
        name = self._names[monomial] = "v" + "_".join(map(str, monomial))
        low, high = self._algebra.range_of(monomial)
        self._lines.append(f"(declare-const {name} {'Real' if self._fixed is None else 'Int'})")
        self._state(f"(<= {_number(low)} {name} {_number(high)})")
        for position, variable in enumerate(monomial):
            if cases := self._cases(variable):
                this = self._name((variable,))
                rest = self._name(monomial[:position] + monomial[position + 1 :])
                each = (f"(and {_equal(this, n)} {_equal(name, f'(* {n} {rest})')})" for n in cases)
                self._state(f"(or false {' '.join(each)})")
                break
        return name

    def _cases(self, variable: int) -> list[str]:
        if self._fixed and variable in self._fixed:
            return [_number(self._fixed[variable])]
        low, high = self._algebra.range_of((variable,))
        return [*map(_number, range(low, high + 1))] if high - low < _FEW else []

    def _state(self, fact: str) -> None:
        self._lines.append(f"(assert {fact})")


def _equal(a: str, b: str) -> str:
    return f"(<= {a} {b}) (>= {a} {b})"


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"
