"""`faults.verification`: offer forgeries that need no key, and fault their verification."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from edlab.core import curve
from edlab.core.context import Context
from edlab.core.errors import InputError, MissingToolError
from edlab.report.checks import VERIFICATION_FAULTS, as_forgery
from edlab.report.model import Check, Finding, Status, Table
from edlab.report.verdict import count
from edlab.target.protocol import Signed
from edlab.target.seam import SeamStatus
from edlab.traces.emulator.machine import Recording, Stop
from edlab.traces.emulator.signer import Signer
from edlab.traces.faults import campaign as campaigns
from edlab.traces.faults.campaign import Campaign
from edlab.traces.faults.execution import Ending, Replay
from edlab.traces.faults.sites import Fault, FaultModel, FaultSites
from edlab.traces.faults.summary import where_faults_succeed
from edlab.traces.firmware.device import ACCEPTED, Phase, RefusedError
from edlab.traces.firmware.image import Firmware
from edlab.traces.firmware.simpleserial import GlitchError

_OUTCOMES = ("accepted", "refused", "crash")
_WHY = "One glitch at boot is enough to run unsigned code, and it can be tried again and again."
_FIX = (
    "Verify twice, return a value that no single fault produces, and test that value twice. "
    "Refuse a point with Z = 0 in the final comparison."
)
_REPLAYED = "replayed"
_threads = threading.local()


def forgeries(honest: Signed) -> dict[str, Signed]:
    """Each is false, and becomes true if one term of [S]B = R + [h]A is lost or collapses."""
    key, identity = honest.public_key, curve.to_bytes(1)
    made = {
        "r-is-a": key + bytes([1]) * 32,
        "r-is-b": curve.base_times(1).encode() + curve.to_bytes(1),
        "identity": identity + bytes(32),
        "zeros": bytes(64),
    }
    moved = replace(honest, message=honest.message[:-1] + bytes([honest.message[-1] ^ 1]))
    forged = {name: replace(honest, signature=one) for name, one in made.items()}
    return forged | {"moved": moved, _REPLAYED: moved}


@dataclass
class Tally:
    """`accepted` has each fault that got a forgery through, with that forgery's name."""

    outcomes: Counter[tuple[FaultModel, str]] = field(default_factory=Counter)
    accepted: list[tuple[str, Fault]] = field(default_factory=list)
    addresses: set[int] = field(default_factory=set)


def run_campaign(firmware: Firmware, campaign: Campaign, context: Context) -> Check:
    rng = context.random("forgeries")
    keys, message = curve.KeyPair.from_seed(rng.randbytes(32)), rng.randbytes(32)
    honest = Signed(keys.public_key, keys.sign(message), message)
    offered, only = forgeries(honest), None
    repeat = partial(campaigns.repeating(firmware, context), "--operation", "verify")
    if campaign.only is not None:
        name, _, only = campaign.only.partition("/")
        if name not in offered:
            raise InputError(f"--only takes FORGERY/FAULT; the forgeries are {', '.join(offered)}")
        offered = {name: offered[name]}
    with context.progress("Recording verifications", None):
        board = Signer(firmware, Phase.ALL)
        try:
            if flaw := _flaw(board, honest, offered, repeat()):
                flaw.fix = firmware.advice
                return VERIFICATION_FAULTS.result(Status.FAIL, flaw.summary, findings=[flaw])
            runs = {name: _record(board, honest, name, one) for name, one in offered.items()}
        except GlitchError as error:
            return VERIFICATION_FAULTS.result(Status.INCONCLUSIVE, f"With no fault, {error}.")
        sites = campaigns.sites_of(firmware, runs, campaign, "verification")
    plan = _plan(sites, replace(campaign, only=only), runs, context)
    total = sum(number for _, number in plan.values())
    work = (
        (name, offered[name], batch)
        for name, (faults, _) in plan.items()
        for batch in campaigns.batches(faults)
    )
    tally = Tally()
    with campaigns.working(campaign, total, context) as (workers, advance):
        for part in workers.map(partial(_try_faults, firmware, honest), work):
            tally.outcomes += part.outcomes
            tally.accepted += part.accepted
            tally.addresses |= part.addresses
            advance(part.outcomes.total())
    check = _summarise(tally, sites, campaign)
    check.data |= {"chip": firmware.chip.name, "forgeries": list(offered)}
    check.findings = list(_findings(firmware, tally, offered, repeat))
    successes = {name: [f.index for n, f in tally.accepted if n == name] for name in offered}
    longest = max(runs.values(), key=lambda recording: recording.count)
    check.plots = where_faults_succeed(firmware, longest, successes, "verification")
    return check


def _plan(
    sites: dict[str, FaultSites], campaign: Campaign, runs: dict[str, Recording], context: Context
) -> dict[str, tuple[Iterator[Fault], int]]:
    """The forgeries share the faults. One that is refused early leaves more for the rest."""
    plan, left = {}, campaign.count_for(max(recording.count for recording in runs.values()))
    skipped: set[int] = set()
    # The first leaves what all have in common to the others.
    common = set.intersection(*({*one.addresses(campaign.models)} for one in sites.values()))
    for done, name in enumerate(sorted(sites, key=lambda name: runs[name].count)):
        share = None if left is None else left // (len(sites) - done)
        seed = context.derive(f"faults on {name}")
        plan[name] = campaigns.choose(sites[name], campaign, share, seed, skipped or common)
        if left is not None:
            faults = list(plan[name][0])
            plan[name], left = (iter(faults), len(faults)), left - len(faults)
            skipped |= {fault.address for fault in faults if fault.model is FaultModel.SKIP}
    return plan


def _accepts(board: Signer, signed: Signed) -> bool:
    board.start_verifying(signed)
    try:
        return board.device.verdict() == ACCEPTED
    except RefusedError as error:
        if error.code == SeamStatus.UNSUPPORTED:
            raise MissingToolError(f"the target does not verify: {error}") from None
        return False


def _flaw(board: Signer, honest: Signed, offered: dict[str, Signed], repeat: str) -> Finding | None:
    """A verifier that refuses everything would resist every fault."""
    for name, signed in {"honest": honest, **offered}.items():
        if _accepts(board, signed) != (signed is honest):
            did = "refused an honest signature" if signed is honest else f"accepted `{name}`"
            finding = Finding(
                kind="fault",
                status=Status.FAIL,
                key=name,
                cause="honest" * (signed is honest),
                summary=f"With no fault, the emulated firmware {did}.",
                repeat=repeat,
                inputs=[signed.to_hex()],
            )
            return as_forgery(finding, signed is not honest)
    return None


def _start(board: Signer, honest: Signed, name: str, signed: Signed) -> None:
    """A skipped store leaves what lay in RAM: zeros after a reset, or an acceptance's values."""
    if name != _REPLAYED:
        board.start_verifying(signed)
        return
    _accepts(board, honest)
    board.device.start_verifying(signed.public_key, signed.signature, signed.message)
    board.machine.expect(board.machine.run(stop_at_edge=True), Stop.EDGE)


def _record(board: Signer, honest: Signed, name: str, signed: Signed) -> Recording:
    _start(board, honest, name, signed)
    recording = board.record(board.length())
    return replace(recording, samples=recording.samples[:0].copy())  # Six long runs are held.


def _try_faults(
    firmware: Firmware, honest: Signed, work: tuple[str, Signed, Sequence[Fault]]
) -> Tally:
    """This part runs in the workers, whose snapshots carry over from one batch to the next."""
    name, signed, faults = work
    if getattr(_threads, "case", None) != (firmware, honest, name, signed):
        board = Signer(firmware, Phase.ALL)
        # A run that a fault has led past an early refusal takes as long as an honest one.
        board.start_verifying(honest)
        whole = Replay(board.machine, partial(_verdict, board)).cost
        _start(board, honest, name, signed)
        _threads.replay = Replay(board.machine, partial(_verdict, board), whole)
        _threads.case = firmware, honest, name, signed
    tally = Tally()
    for fault in faults:
        result = _threads.replay.run(fault)
        outcome = {ACCEPTED: "accepted", Ending.CRASH: "crash"}.get(result, "refused")
        tally.outcomes[fault.model, outcome] += 1
        tally.accepted += [(name, fault)] * (result == ACCEPTED)
        tally.addresses.add(fault.address)
    return tally


def _verdict(board: Signer) -> bytes:
    """An error is a refusal here, with or without a fault."""
    try:
        return board.device.verdict()
    except RefusedError:
        return b""


def _summarise(tally: Tally, sites: dict[str, FaultSites], campaign: Campaign) -> Check:
    outcomes = {o: sum(tally.outcomes[model, o] for model in FaultModel) for o in _OUTCOMES}
    total, possible = tally.outcomes.total(), sum(s.count(campaign.models) for s in sites.values())
    distinct = len(
        {address for one in sites.values() for address in one.addresses(campaign.models)}
    )
    within = f" in {campaign.function}" if campaign.function else ""
    summary = (
        f"Of {count(total, 'emulated fault')}{within}, {outcomes['accepted'] or 'none'} got a "
        f"forgery accepted. They are {'all' if total == possible else 'a sample of'} {possible:,}, "
        f"and reach {len(tally.addresses):,} of {distinct:,} distinct instructions."
    )
    is_whole = total and (campaign.only is not None or len(tally.addresses) == distinct)
    status = Status.FAIL if tally.accepted else Status.PASS if is_whole else Status.INCONCLUSIVE
    rows = [
        [name, *(f"{tally.outcomes[model, name]:,}" for model in FaultModel), f"{number:,}"]
        for name, number in outcomes.items()
    ]
    columns = ["Outcome", "Skipped instruction", "Flipped bit", "All"]
    return VERIFICATION_FAULTS.result(
        status,
        summary,
        data={"origin": "emulated", "total": total, "possible": possible, "outcomes": outcomes},
        tables=[Table(title="Emulated faults", columns=columns, rows=rows)],
    )


def _findings(
    firmware: Firmware, tally: Tally, offered: dict[str, Signed], repeat: Callable[..., str]
) -> Iterator[Finding]:
    """By the function that was called, which stays the same however much is inlined into it."""
    frames = firmware.binary.frames(fault.address for _, fault in tally.accepted)
    groups: dict[str, list[tuple[str, Fault]]] = {}
    for name, fault in sorted(tally.accepted, key=lambda one: one[1].model is FaultModel.FLIP):
        function = frames[fault.address][-1].function or "an unknown function"
        groups.setdefault(function, []).append((name, fault))
    for function, found in sorted(groups.items(), key=lambda group: -len(group[1])):
        name, fault = found[0]
        lines = Counter(str(frames[one.address][0]) for _, one in found)
        yield Finding(
            kind="accepted",
            status=Status.FAIL,
            key=f"accepted {function}",
            summary=f"{count(len(found), 'fault')} in {function} got a forgery accepted, as "
            f"{fault} did the forgery `{name}`.",
            why=_WHY,
            fix=_FIX,
            repeat=repeat("--only", f"{name}/{fault}"),
            location=frames[fault.address][0],
            inputs=[offered[name].to_hex()],
            data={
                "count": len(found),
                "fault": f"{name}/{fault}",
                "forgeries": dict(Counter(name for name, _ in found)),
                "lines": dict(lines.most_common()),
            },
        )
