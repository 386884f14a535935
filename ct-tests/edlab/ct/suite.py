"""The timing suite as steps: taint, trace, timing and residue."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from edlab.core.context import Context
from edlab.ct import residue, timing
from edlab.ct.sites import run as sites
from edlab.report.checks import MATRIX, RESIDUE, TAINT, TIMING, TRACE, Definition
from edlab.report.model import Check, Status
from edlab.runner import Step
from edlab.target.target import Target

TOOLS = {check.id.removeprefix("ct."): check for check in (TAINT, TRACE, TIMING, RESIDUE)}


def steps(
    target: Target, context: Context, *, tools: Collection[str] = TOOLS, budget: float | None = None
) -> list[Step]:
    """`budget` is the timing test's, in seconds."""
    sorted_sites: list[Check] = []

    def sort_sites() -> Iterator[Check]:
        for check in sites.run(target, context, tools):
            sorted_sites.append(check)
            yield check

    def time() -> Iterator[Check]:
        yield timing.check(target, context, budget=budget, explained=_only_public(sorted_sites))

    wanted = [TOOLS[name] for name in tools]
    every = (
        ((TAINT, TRACE), sort_sites),
        ((TIMING,), time),
        ((RESIDUE,), lambda: [residue.check(target, context)]),
    )
    found = (_step(target, [c for c in checks if c in wanted], work) for checks, work in every)
    return [step for step in found if step.checks]


def matrix_step(target: Target, context: Context, patterns: Sequence[str] = ()) -> Step:
    """The cells whose names match a pattern, or else all."""
    from edlab.ct.sites import cells, matrix  # Only the matrix needs Unicorn.

    chosen = cells.select(patterns)
    step = Step([MATRIX], lambda: [matrix.check(target, context, chosen)])
    # The matrix emulates other processors by itself.
    return step if target.emulated else _step(target, [MATRIX], step.work)


def slice_step(target: Target, context: Context) -> Step:
    """An audit's part of the matrix."""

    def work() -> Iterator[Check]:
        from edlab.ct.sites import matrix  # Only the matrix needs Unicorn.

        yield matrix.check_slice(target, context)

    return _step(target, [MATRIX], work)


def _step(target: Target, checks: list[Definition], work: Callable[[], Iterable[Check]]) -> Step:
    reason = "It needs native glue, and this target only speaks the protocol."
    can_run = target.is_native or checks == [TIMING]
    if target.emulated and not (TAINT in checks or TRACE in checks):
        can_run, reason = False, f"It needs a real {target.emulated} processor."
    elif target.emulated and not target.foreign:
        reason = "It does not run on firmware, whose branches `power.path` compares."
    return Step(checks, work if can_run else lambda: [c.skipped(reason) for c in checks])


def _only_public(checks: Collection[Check]) -> bool:
    """Whether both tools passed and saw public values steer the code, which makes its time vary."""
    passed = [check for check in checks if check.status is Status.PASS]
    return len(passed) == len(sites.TOOLS) and any(c.data["sites"]["public"] for c in passed)
