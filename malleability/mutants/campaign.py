"""Put each mutant to the lab, the cheapest checks first, until one fails."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path

from edlab.core.context import Context
from edlab.core.errors import BuildError, LabError, TargetLostError
from edlab.malleability import suite as classify
from edlab.report.checks import RESTART, WYCHEPROOF
from edlab.report.model import Check, Status
from edlab.target.target import Target
from edlab.vectors import suite as vectors
from mutants import known_inputs
from mutants.planting import Library, Mutant

_Seen = set[tuple[str, str]]


class Fate(StrEnum):
    BROKEN = "does not compile"
    SAME = "same code"
    SILENT = "no known input exposes it"
    MISSED = "missed"
    NOTED = "noted"  # The audit passes, but with a rule or a finding that libedlab lacks.
    INCONCLUSIVE = "inconclusive"
    FAILED = "failed"


@dataclass(frozen=True)
class Result:
    """`check` is the first that caught it."""

    mutant: str
    area: str
    rule: str
    fate: Fate
    check: str = ""

    @property
    def is_built(self) -> bool:
        return self.fate not in (Fate.BROKEN, Fate.SAME)

    @property
    def is_exposed(self) -> bool:
        return self.is_built and self.fate != Fate.SILENT

    @property
    def is_caught(self) -> bool:
        return self.is_exposed and self.fate != Fate.MISSED


def _checks(target: Target, context: Context) -> Iterator[Check]:
    """Those of a default audit that are about conformance, with Wycheproof first."""
    steps = [*vectors.steps(target, context), *classify.steps(target, context)]
    try:
        for step in sorted(steps, key=lambda step: WYCHEPROOF not in step.checks):
            yield from step.work()
    except TargetLostError as error:
        yield RESTART.result(Status.FAIL, str(error))


def _seen(check: Check) -> _Seen:
    return {(check.id, word) for word in (check.status, *(f.key for f in check.findings))}


class Bench:
    """One build of libedlab, and what the lab and the known inputs get from it unchanged."""

    def __init__(self, build: str, folder: Path, context: Context) -> None:
        self._library, self._context = Library(build, folder), context
        self._expected: _Seen = set()
        for check in _checks(self._library.original, context):
            if check.status not in (Status.PASS, Status.INFO):
                raise LabError(f"with no fault planted, {build} has {check.id}: {check.summary}")
            self._expected |= _seen(check)
        self._replies = cache(
            lambda giant: known_inputs.replies(self._library.original, with_a_giant=giant)
        )

    def examine(self, mutant: Mutant) -> Result:
        return Result(str(mutant), mutant.area.name, mutant.edit.rule, *self._fate(mutant))

    def _fate(self, mutant: Mutant) -> tuple[Fate, str]:
        try:
            if (target := self._library.with_fault(mutant)) is None:
                return Fate.SAME, ""
            target.command  # noqa: B018
        except BuildError:
            return Fate.BROKEN, ""
        lesser: dict[Fate, str] = {}
        for check in _checks(target, self._context):
            if check.status is Status.FAIL:
                return Fate.FAILED, check.id
            if _seen(check) - self._expected:
                is_open = check.status is Status.INCONCLUSIVE
                lesser.setdefault(Fate.INCONCLUSIVE if is_open else Fate.NOTED, check.id)
        for fate in (Fate.INCONCLUSIVE, Fate.NOTED):
            if fate in lesser:
                return fate, lesser[fate]
        giant = mutant.file == "sha512.c"
        is_exposed = known_inputs.replies(target, with_a_giant=giant) != self._replies(giant)
        return Fate.MISSED if is_exposed else Fate.SILENT, ""
