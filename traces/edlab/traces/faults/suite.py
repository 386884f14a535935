"""An audit's short campaigns, on a target that builds as firmware."""

from collections.abc import Callable, Iterator
from functools import partial

from edlab.core.context import Context
from edlab.report.checks import SIGNING_FAULTS, VERIFICATION_FAULTS, Definition
from edlab.report.model import Check, Status
from edlab.runner import Step
from edlab.target.target import Target
from edlab.traces.faults import signing, verification
from edlab.traces.faults.campaign import Campaign
from edlab.traces.firmware.image import Firmware
from edlab.traces.firmware.target import firmware_for

_SHORT = Campaign(count=2000, instructions=2_000_000_000)

_Run = Callable[[Firmware, Campaign, Context], Check]


def steps(target: Target, context: Context) -> list[Step]:
    def work(check: Definition, run: _Run) -> Iterator[Check]:
        yield _for_an_audit(check, run(firmware_for(target), _SHORT, context))

    runs = (SIGNING_FAULTS, signing.run_campaign), (VERIFICATION_FAULTS, verification.run_campaign)
    return [Step([check], partial(work, check, run)) for check, run in runs]


def _for_an_audit(definition: Definition, check: Check) -> Check:
    """Most libraries do not claim to resist faults, so only `--require` makes these failures."""
    if check.status is Status.FAIL and all(definition.is_forbidden(f.kind) for f in check.findings):
        for finding in check.findings:
            finding.status = check.status = Status.INFO
    elif check.status is Status.FAIL:
        # The other suites judge its answers on the host, for which it may have been written.
        return definition.result(Status.INCONCLUSIVE, f"No campaign: {check.summary}")
    elif check.data and (check.status is not Status.PASS or check.data.get("reached", 1) < 1):
        check.status = Status.INCONCLUSIVE
        check.summary += " That is too few for a pass: run `edlab faults`."
    return check
