"""`faults.signing`: record one signature, fault it, and try to recover the key."""

from dataclasses import replace
from functools import partial

from edlab.core.context import Context
from edlab.report.checks import SIGNING_FAULTS
from edlab.report.model import Check
from edlab.traces.capture import emulated
from edlab.traces.capture.loop import TraceError
from edlab.traces.capture.plans import Plan, Schedule
from edlab.traces.capture.request import DEFAULT_MESSAGE_BYTES
from edlab.traces.capture.summary import broken_signer
from edlab.traces.faults import campaign as campaigns
from edlab.traces.faults import summary
from edlab.traces.faults.campaign import Campaign
from edlab.traces.faults.tally import FaultTally, Scene, try_faults
from edlab.traces.firmware.device import Phase
from edlab.traces.firmware.image import Firmware


def run_campaign(firmware: Firmware, campaign: Campaign, context: Context) -> Check:
    scene, repeat = _scene(firmware, context), campaigns.repeating(firmware, context)
    with context.progress("Recording a signature", None):
        try:
            *_, recording = emulated.survey(
                firmware, Phase.ALL, [scene.own, scene.second, scene.victim]
            )
        except TraceError as error:
            return broken_signer(SIGNING_FAULTS, error, firmware, repeat())
        (sites,) = campaigns.sites_of(firmware, {"": recording}, campaign, "signing").values()
        wanted = campaign.count_for(recording.count)
        faults, total = campaigns.choose(sites, campaign, wanted, context.derive("faults"))
    tally = FaultTally()
    with campaigns.working(campaign, total, context) as (workers, advance):
        for part in workers.map(partial(try_faults, scene), campaigns.batches(faults)):
            tally.merge(part)
            advance(part.outcomes.total())
    addresses, possible = len(sites.addresses(campaign.models)), sites.count(campaign.models)
    extent = summary.Extent(recording.count, addresses, possible, campaign.function)
    check = summary.summarise(scene, tally, extent, repeat)
    check.plots = summary.where_faults_succeed(firmware, recording, tally.indices, "signing")
    return check


def _scene(firmware: Firmware, context: Context) -> Scene:
    """The second message has the first one's randomness, as if the generator had stuck."""
    schedule = Schedule.of(Plan.RANDOM_KEY, context, DEFAULT_MESSAGE_BYTES)
    victim, other = schedule.inputs(0), schedule.inputs(1)
    second, own = replace(victim, message=other.message), replace(other, message=victim.message)
    return Scene(firmware, victim, second, own)
