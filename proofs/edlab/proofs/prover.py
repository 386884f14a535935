"""One function and one contract, to a verdict.

It is proved only if every lane is proved for every placement of the arguments, and each symbolic
run predicts what the real code does. It is refuted only by a real run that breaks the contract.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from random import Random
from typing import Literal

from edlab.binary.symbols import Binary, Symbol
from edlab.proofs import search, terms
from edlab.proofs.calls import Case, Placement, Signature
from edlab.proofs.execute import execute
from edlab.proofs.lift import Function
from edlab.proofs.obligations import Lane
from edlab.proofs.terms import OutsideError, StuckError, Term
from edlab.target.contract import OPERANDS, Contract

CROSS_CHECKS = 12
_FIRST_CASES, _MORE_CASES = 64, 8192
_DEPTH = 100_000


@dataclass(frozen=True)
class Verdict:
    """`at` is where the proof stuck. `witness` has the operands and the result, as stored."""

    outcome: Literal["proved", "refuted", "unproved"]
    reason: str = ""
    at: int | None = None
    witness: dict[str, str] | None = None


def prove(binary: Binary, symbol: Symbol, contract: Contract, random: Random) -> Verdict:
    attempt = _Attempt(binary, symbol, Signature(contract), random)
    with _room():
        try:
            attempt.prove()
        except StuckError as error:
            with suppress(StuckError):  # Code that cannot be run stays unproved.
                if not isinstance(error, OutsideError) and (found := attempt.refute(error.at)):
                    return found
            return Verdict("unproved", str(error) + _remark(attempt.placement), error.at)
    return Verdict("proved")


@contextmanager
def _room() -> Iterator[None]:
    """A term is as deep as its function is long."""
    depth = sys.getrecursionlimit()
    sys.setrecursionlimit(_DEPTH)
    try:
        yield
    finally:
        sys.setrecursionlimit(depth)
        terms.forget()


def _remark(placement: Placement) -> str:
    return f", when {placement}" if str(placement) else ""


class _Attempt:
    def __init__(self, binary: Binary, symbol: Symbol, signature: Signature, random: Random):
        self.binary, self.symbol, self.signature, self.random = binary, symbol, signature, random
        self.cases = search.extreme_cases(signature, random, _FIRST_CASES // signature.lanes + 8)
        self.function, self.placement = Function(binary, symbol), Placement()
        self.lane: Lane | None = None

    def prove(self) -> None:
        signature, apart = self.signature, Placement()
        if len(self.cases) < CROSS_CHECKS:
            raise StuckError("too few inputs were found that meet the contract")
        general: list[Lane] = []
        for placement in signature.placements():
            self.placement = placement
            result = self._lift(signature.offsets(placement), placement)
            # If aliasing leaves the terms as they were, the first proof covers it.
            is_covered = general and result == self._lift(signature.offsets(apart), placement)
            lanes = general if is_covered else self._translate(result, placement)
            self._cross_check(lanes, placement)
            for self.lane in () if is_covered else lanes:
                self.lane.prove()
            if not general and result != self._lift(signature.awkward_offsets(), apart):
                raise StuckError("what it does depends on where its arguments lie")
            general = general or lanes

    def refute(self, at: int | None) -> Verdict | None:
        signature = self.signature
        for cases in self._candidates():
            for placement in signature.placements():
                for case, result in zip(cases, self._execute(placement, cases), strict=True):
                    if breach := signature.breach(case, placement, result):
                        self._check_loaded(case, placement)
                        operands = map(signature.encode, signature.operands(case, placement))
                        witness = {x: one.hex() for x, one in zip(OPERANDS, operands, strict=False)}
                        witness["out"] = signature.encode(result, signature.output).hex()
                        return Verdict("refuted", breach + _remark(placement), at, witness)
        return None

    def _candidates(self) -> Iterator[list[Case]]:
        yield self.cases
        for count in (_MORE_CASES // 16, _MORE_CASES):
            yield search.extreme_cases(self.signature, self.random, count // self.signature.lanes)
        if self.lane:
            yield from (
                [one] for one in search.solved_cases(self.signature, self.lane, self.random)
            )

    def _check_loaded(self, case: Case, placement: Placement) -> None:
        """Raises OutsideError if this real run used what is not loaded, and so shows nothing."""
        try:
            self._lift(self.signature.offsets(placement), placement, case)
        except OutsideError:
            raise
        except StuckError:
            pass

    def _lift(self, offsets: list[int], values: Placement, case: Case | None = None) -> list[Term]:
        signature = self.signature
        width, size = 8 * signature.input.limb_bytes, signature.output.limb_bytes
        inputs = [
            terms.constant(case[n], width) if case else terms.variable(n, width)
            for n in range(signature.count * signature.arity)
        ]
        result = self.function.run(
            offsets, signature.operands(inputs, values), signature.output_bytes
        )
        return [result.read(at, size) for at in range(0, signature.output_bytes, size)]

    def _translate(self, result: list[Term], placement: Placement) -> list[Lane]:
        try:
            return [Lane(self.signature, placement, result, n) for n in range(self.signature.lanes)]
        except RecursionError:
            raise StuckError("its terms are nested too deeply") from None

    def _cross_check(self, lanes: Sequence[Lane], placement: Placement) -> None:
        signature, cases = self.signature, self.cases[:CROSS_CHECKS]
        for case, result in zip(cases, self._execute(placement, cases), strict=True):
            inputs = list(chain(*signature.operands(case, placement)))
            for index, lane in enumerate(lanes):
                if lane.predict(inputs) != result[index :: signature.lanes]:
                    raise StuckError("the symbolic run disagrees with a real one")

    def _execute(self, placement: Placement, cases: Sequence[Case]) -> list[list[int]]:
        return execute(self.binary, self.symbol, self.signature, placement, cases)
