"""Taint and trace on a target's default build, and on each backend that its file can force."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path

from edlab.build.platforms import Platform
from edlab.core import process
from edlab.core.context import Context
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
    inputs = case_set or cases.case_set(context)
    builds = {"": target, **backends(target)}
    wanted = [tool for tool in TOOLS if tool in tools]
    left_out: set[str] = set()
    with context.progress(" and ".join(wanted).capitalize(), len(builds)) as advance:

        def work(label: str) -> Examination:
            try:
                program = harness.build(builds[label])
            except BuildError as error:
                if not label:
                    raise
                left_out.add(label)
                reason = f"It does not build: {' '.join(str(error).splitlines()[:2])}"
                return Examination(label).stop(Status.INCONCLUSIVE, reason)
            if target.foreign:
                result = _under_emulation(builds[label], target.foreign, program, inputs)
            else:
                result = examine(builds[label], program, inputs, wanted, advance)
            result.label = label
            if label and result.needs_another_cpu:
                left_out.add(label)
                result.stop(Status.INCONCLUSIVE, "It needs an instruction that this CPU lacks.")
            return result

        def with_setting(build: Examination, name: str) -> Examination:
            program = harness.build(builds[build.label])
            with settings.configured(builds[build.label], name) as configured:
                result = examine(configured, program, inputs, wanted, lambda _: None)
            result.label = f"{build.label or 'default'} and run with {name}={settings.VALUE}"
            return result

        # Unlike an executor, this pool does not hold up Ctrl-C.
        with ThreadPool(process.cores()) as pool:
            examined = list(pool.imap(work, builds))
            more = [
                (one, name) for one in examined for name, is_new in one.settings.items() if is_new
            ]
            examined += pool.starmap(with_setting, more)
    for tool in wanted:
        repeat = context.repeat("ct", target.argument, "--tool", ",".join(wanted))
        check = checks.check(tool, examined, inputs, target.file.accepted_sites, repeat)
        if left_out and check.data:
            check.data["not_built"] = sorted(left_out)
        if tool == wanted[-1] and len(examined[0].processors) > 1:
            check.tables.append(checks.features_table(examined[0]))
        yield check
