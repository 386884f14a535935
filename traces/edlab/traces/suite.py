"""The audit's power assessment: a short fixed-against-random-key t-test on the emulated board."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from edlab.build.cache import scratch
from edlab.core.context import Context
from edlab.report.checks import PATH, TVLA
from edlab.report.model import Check, Status
from edlab.runner import Step
from edlab.target.target import Target
from edlab.traces.analysis import tvla
from edlab.traces.analysis.study import Study
from edlab.traces.analysis.view import select
from edlab.traces.capture.plans import Plan
from edlab.traces.capture.request import Request
from edlab.traces.capture.run import arguments, capture
from edlab.traces.firmware.device import Phase
from edlab.traces.firmware.image import Firmware
from edlab.traces.firmware.target import firmware_for
from edlab.traces.parallel import Workers
from edlab.traces.store import open_set

# Enough that each class nearly always has the traces that a pass needs.
TRACES = 140
MOST_SAMPLES = 700_000

_PLAN = Plan.FIXED_VS_RANDOM_KEY
_KEPT_SET = "power.zarr"


def steps(target: Target, context: Context) -> list[Step]:
    """A target that cannot be firmware is `skipped`."""

    @cache
    def both() -> dict[str, Check]:
        with scratch() as path:
            return {check.id: check for check in _assess(firmware_for(target), context, path)}

    return [Step([check], partial(lambda name: [both()[name]], check.id)) for check in (TVLA, PATH)]


def _assess(firmware: Firmware, context: Context, path: Path) -> Iterator[Check]:
    request = Request(TRACES, _PLAN, Phase.ALL, thin=MOST_SAMPLES)
    captured, *paths = capture(firmware, request, path, context)
    words = [*arguments(firmware, request), "--overwrite", "-o", _KEPT_SET]
    capturing = context.repeat("capture", *words)
    if captured.status is Status.FAIL:
        # The other suites judge its signatures on the host, for which it may have been written.
        summary = f"no traces: {captured.summary} To see it again: {capturing}"
        yield from (check.result(Status.INCONCLUSIVE, summary) for check in (TVLA, PATH))
        return
    traces = open_set(path)
    repeat = f"{capturing} && edlab analyse {_KEPT_SET}"
    with Workers(threads=True) as workers:
        leakage = tvla.check(Study(select(traces), workers, context, repeat))
    for finding in paths[0].findings:
        finding.repeat = capturing
        if finding.status is Status.FAIL:  # Only --require makes it fail: it may never be firmware.
            finding.status = paths[0].status = Status.INFO
    if whole := traces.info.scope.get("thinned_from"):
        leakage.summary += (
            f"; of signing's {whole:,} instructions {traces.samples:,} were kept, "
            "with its loops cut short"
        )
    if traces.info.scope.get("lacks_its_end") and paths[0].status is Status.PASS:
        paths[0].status = Status.INCONCLUSIVE
    yield from (leakage, paths[0])
