"""A whole audit: every suite on one target, under the gate that the user sets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from edlab.core.errors import InputError
from edlab.ct import suite as ct
from edlab.malleability import suite as classify
from edlab.proofs import suite as proofs
from edlab.report.baseline import read_baseline
from edlab.report.checks import PATH, RULE, SIGNING_FAULTS, TVLA, VERIFICATION_FAULTS
from edlab.report.gate import Gate
from edlab.resolve import files_of
from edlab.runner import Runner
from edlab.target.target import Target
from edlab.traces import suite as power
from edlab.traces.faults import suite as faults
from edlab.vectors import suite as vectors


def _choose(option: str, lists: Iterable[str], groups: Iterable[Sequence[str]]) -> set[str]:
    """The checks that suites, short names or ids stand for. A group goes only as a whole."""
    known: dict[str, list[str]] = {}
    for ids in groups:
        suite, _, short = ids[0].partition(".")
        for name in [suite, short, ids[0]] if len(ids) == 1 else [suite]:
            known.setdefault(name, []).extend(ids)
    names = " ".join(lists).lower().replace(",", " ").split()
    if unknown := [name for name in names if name not in known]:
        choices = ", ".join(name for name in known if "." not in name)
        raise InputError(f"{option}: {unknown[0]!r} is not one of {choices}")
    return {check_id for name in names for check_id in known[name]}


@dataclass
class Audit:
    target: Target
    policy: str | None = None
    require: Iterable[str] = ()
    skip: Iterable[str] = ()
    baseline: Path | None = None
    thorough: bool = False
    budget: float | None = None

    @property
    def inputs(self) -> list[Path]:
        """A report that replaced its baseline would let the next run pass what this one failed."""
        return [*files_of(self.target), *filter(None, [self.baseline])]

    def run(self, runner: Runner) -> None:
        """Bad options and a bad baseline raise InputError before any work."""
        target, context = self.target, runner.context
        steps = [
            *vectors.steps(target, context, policy=self.policy),
            *classify.steps(
                target, context, policy=self.policy, thorough=self.thorough, seconds=self.budget
            ),
            *ct.steps(target, context),
            ct.slice_step(target, context),
            *power.steps(target, context),
            *proofs.steps(target.origin, context),
            *faults.steps(target, context),
        ]
        required = _choose("--require", self.require, ([i] for step in steps for i in step.ids))
        skipped = _choose("--skip", self.skip, (step.ids for step in steps))
        if TVLA.id in skipped:  # Whoever leaves out power wants nothing from the emulated board.
            skipped |= {PATH.id, SIGNING_FAULTS.id, VERIFICATION_FAULTS.id} - required
        if both := required & skipped:
            raise InputError(f"{', '.join(sorted(both))} cannot be both required and skipped")
        if self.policy and RULE.id in skipped:
            raise InputError("--policy needs the classification, so that cannot be skipped")
        known = read_baseline(self.baseline, target.name) if self.baseline else None
        runner.examine(target, steps, Gate(required, skipped=skipped, baseline=known))
