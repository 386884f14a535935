"""Taint and trace on a target's default build, and on each backend that its file can force."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from multiprocessing.pool import ThreadPool

from edlab.core import process
from edlab.core.context import Context
from edlab.core.errors import BuildError
from edlab.ct.sites import cases, checks, harness
from edlab.ct.sites.examine import TAINT, TRACE, Examination, examine
from edlab.report.model import Check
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


def run(
    target: Target, context: Context, tools: Collection[str] = TOOLS, keys: int = cases.KEYS
) -> Iterator[Check]:
    case_set = cases.case_set(context, keys)
    builds = {"": target, **backends(target)}
    wanted = [tool for tool in TOOLS if tool in tools]
    with context.progress(" and ".join(wanted).capitalize(), len(builds)) as advance:

        def work(label: str) -> Examination | None:
            """None for a backend that is not for this machine."""
            try:
                program = harness.build(builds[label])
            except BuildError:
                if not label:
                    raise
                return None
            result = examine(builds[label], program, case_set, wanted, advance)
            result.label = label
            return None if label and result.needs_another_cpu else result

        # Unlike an executor, this pool does not hold up Ctrl-C.
        with ThreadPool(process.cores()) as pool:
            results = dict(zip(builds, pool.imap(work, builds), strict=True))
    examined = list(filter(None, results.values()))
    left_out = [label for label, result in results.items() if not result]
    for tool in wanted:
        repeat = context.repeat("ct", target.argument, "--tool", ",".join(wanted))
        check = checks.check(tool, examined, case_set, target.file.accepted_sites, repeat)
        if left_out and check.data:
            check.data["not_built"] = left_out
            check.summary += f" Unchecked, as they do not build or run here: {', '.join(left_out)}."
        if tool == wanted[-1] and len(examined[0].processors) > 1:
            check.tables.append(checks.features_table(examined[0]))
        yield check
