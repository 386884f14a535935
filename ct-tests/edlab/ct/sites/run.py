"""Taint and trace on a target's default build, and on each backend that its file can force."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from edlab.build.platforms import Platform
from edlab.core import process
from edlab.core.context import Advance, Context
from edlab.core.errors import BuildError
from edlab.ct.sites import cases, checks, harness, settings
from edlab.ct.sites.cases import CaseSet
from edlab.ct.sites.examination import TAINT, TRACE, Examination, Gap
from edlab.ct.sites.examine import examine, examine_emulated
from edlab.report.model import Check, Status
from edlab.target.target import Target

TOOLS = (TAINT, TRACE)


def backends(target: Target) -> dict[str, Target]:
    """None, if the user has already chosen one."""
    variants = {} if target.file.backend else target.file.variants
    return {
        name: replace(target, file=target.file.with_variant(variant))
        for name, variant in variants.items()
        if variant.backend
    }


def _under_emulation(
    target: Target, platform: Platform, program: Path, inputs: CaseSet
) -> Examination:
    from edlab.ct.sites.engines.linux import Linux  # Only this needs Unicorn.

    result = examine_emulated(lambda: Linux(target, program, platform.library_root()), inputs)
    result.gaps[TAINT] = Gap(Status.SKIPPED, f"Taint needs a real {platform.name} processor.")
    return result


def run(
    target: Target,
    context: Context,
    tools: Collection[str] = TOOLS,
    case_set: CaseSet | None = None,
) -> Iterator[Check]:
    """If the user stops it, the sites that it has found so far are reported."""
    wanted = [tool for tool in TOOLS if tool in tools]
    survey = _Survey(target, context, wanted, case_set or cases.case_set(context))
    try:
        examined = survey.examine_all()
    except KeyboardInterrupt:
        so_far = [survey.failed.get(one.label) or one.so_far() for one in survey.underway]
        if survey.failed or any(one.sites for one in so_far):
            yield from survey.checks_of(so_far)
        raise
    yield from survey.checks_of(examined)


@dataclass
class _Survey:
    """`left_out` has the backends that do not build, or do not run here.

    `failed` has each finished build with a leak or a crash, which no further run could clear.
    """

    target: Target
    context: Context
    tools: Sequence[str]
    inputs: CaseSet
    left_out: set[str] = field(default_factory=set)
    failed: dict[str, Examination] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.builds = {"": self.target, **backends(self.target)}
        self.underway = list(map(Examination, self.builds))

    def examine_all(self) -> list[Examination]:
        title = " and ".join(self.tools).capitalize()
        # Unlike an executor, this pool does not hold up Ctrl-C.
        with ThreadPool(process.cores()) as pool:
            with self.context.progress(title, len(self.builds)) as advance:
                examined = list(pool.imap(partial(self._examine, advance), self.underway))
            more = [
                (one.label, name, value)
                for one in examined
                for name, values in one.settings.items()
                for value in values
            ]
            if more:
                with self.context.progress(f"{title}, with settings", len(more)) as advance:
                    examined += pool.starmap(partial(self._with_setting, advance), more)
        return examined

    def checks_of(self, examined: Sequence[Examination]) -> Iterator[Check]:
        target = self.target
        repeat = self.context.repeat("ct", target.argument, "--tool", ",".join(self.tools))
        for tool in self.tools:
            check = checks.check(tool, examined, self.inputs, target.file.accepted_sites, repeat)
            if self.left_out and check.data:
                check.data["not_built"] = sorted(self.left_out)
            if tool == self.tools[-1] and len(examined[0].processors) > 1:
                check.tables.append(checks.features_table(examined[0]))
            yield check

    def _examine(self, advance: Advance, underway: Examination) -> Examination:
        build = self.builds[label := underway.label]
        try:
            program = harness.build(build)
        except BuildError as error:
            if not label:
                raise
            self.left_out.add(label)
            reason = f"It does not build: {' '.join(str(error).splitlines()[:2])}"
            return underway.stop(Status.INCONCLUSIVE, reason)
        if self.target.foreign:
            result = _under_emulation(build, self.target.foreign, program, self.inputs)
        else:
            result = examine(build, program, self.inputs, self.tools, advance, underway)
        result.label = label
        if label and result.needs_another_cpu:
            self.left_out.add(label)
            result.stop(Status.INCONCLUSIVE, "It needs an instruction that this CPU lacks.")
        if result.has_failed:
            self.failed[label] = result
        return result

    def _with_setting(self, advance: Advance, label: str, name: str, value: str) -> Examination:
        program = harness.build(self.builds[label])
        with settings.configured(self.builds[label], name, value) as configured:
            result = examine(configured, program, self.inputs, self.tools, advance)
        result.label = f"{label or 'default'} and run with {settings.in_words(name, value)}"
        return result
