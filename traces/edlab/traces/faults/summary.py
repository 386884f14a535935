"""What a fault campaign reports: a finding for each kind of recovery and each function."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from edlab.core import curve
from edlab.report.checks import SIGNING_FAULTS
from edlab.report.model import Check, Finding, Plot, Series, Status, Table
from edlab.report.verdict import count
from edlab.traces import calls
from edlab.traces.emulator.machine import Recording
from edlab.traces.emulator.signer import calls_in, signer_of
from edlab.traces.faults.execution import Ending
from edlab.traces.faults.recovery import Attack
from edlab.traces.faults.sites import FaultModel
from edlab.traces.faults.tally import FaultTally, Scene
from edlab.traces.firmware.device import Phase
from edlab.traces.firmware.image import Firmware

_BINS = 200
_VERIFY = "Verify each signature before it is released, and mix fresh randomness into the nonce."
# For each kind: its name for people, why it matters, and how to fix it.
_KINDS = {
    Attack.SAME_R: (
        "the same R with a different S",
        "One true and one faulty signature give a = (S − S′)/(h − h′), and with it any signature "
        "can be forged (Romailler and Pelissier).",
        _VERIFY,
    ),
    Attack.SAME_NONCE: (
        "the same nonce under a faulted R",
        "Both challenges are public, so one true and one faulty signature give the secret scalar "
        "with no search (Samwel and Batina).",
        _VERIFY,
    ),
    Attack.WEAK_NONCE: (
        "a weak nonce",
        "The signature may even be valid, and a nonce that is known, or known relative to another, "
        "gives the secret scalar.",
        "Verifying the signature is not enough: derive the nonce twice, once for R and once for S, "
        "and then verify.",
    ),
    Attack.SECRET_OUTPUT: (
        "a secret in the output",
        "A step of S is left out or takes the wrong operand, so the output shows a secret.",
        "Verify each signature before it is released, and wipe one that fails.",
    ),
}


@dataclass(frozen=True)
class Extent:
    """What could have been faulted: `addresses` distinct instructions, in `possible` ways."""

    instructions: int
    addresses: int
    possible: int
    function: str | None


def summarise(scene: Scene, tally: FaultTally, extent: Extent, repeat: Callable[..., str]) -> Check:
    outcomes = {o: sum(tally.outcomes[model, o] for model in FaultModel) for o in Ending}
    kinds = {
        kind: sum(number for (k, _), number in tally.revealing.items() if k is kind)
        for kind in Attack
    }
    total, findings = tally.outcomes.total(), list(_findings(scene, tally, repeat))
    return SIGNING_FAULTS.result(
        Status.FAIL if findings else Status.PASS if total else Status.INCONCLUSIVE,
        _sentence(scene, tally, extent),
        data={
            "emulated": True,
            "reached": len(tally.addresses) / max(1, extent.addresses),
            "chip": scene.firmware.chip.name,
            "instructions": extent.instructions,
            "total": total,
            "possible": extent.possible,
            "outcomes": outcomes,
            "kinds": kinds,
        },
        findings=findings,
        tables=[_table(tally, kinds)],
    )


def where_faults_succeed(
    firmware: Firmware, recording: Recording, indices: Mapping[str, list[int]], operation: str
) -> list[Plot]:
    """A plot, if any did. `indices` are the instructions at which they struck, by their kind."""
    series = []
    for label, struck in indices.items():
        counts, edges = np.histogram(struck, _BINS, (0, recording.count))
        (used,) = counts.nonzero()
        x, y = (edges[used] + edges[1] / 2).round().tolist(), counts[used].tolist()
        series += [Series(label=label, x=x, y=y, style="points")] * bool(struck)
    plot = Plot(
        name="where",
        title=f"Where emulated faults in {operation} succeeded",
        x_label="Instruction",
        y_label="Successful faults",
        series=series,
        spans=calls.bands(calls_in(recording, firmware)) if series else [],
        log_y=True,
    )
    return [plot] * bool(series)


def _sentence(scene: Scene, tally: FaultTally, extent: Extent) -> str:
    total, revealing = tally.outcomes.total(), tally.revealing.total()
    result = f"{revealing:,} revealed the key" if revealing else "no recovery of the key was found"
    within = f" in {extent.function}" if extent.function else ""
    sentence = (
        f"Of {count(total, 'emulated fault')}{within}, {result}. They are "
        f"{'all' if total == extent.possible else 'a sample of'} {extent.possible:,}, and reach "
        f"{len(tally.addresses):,} of {extent.addresses:,} distinct instructions."
    )
    if signer_of(scene.firmware, Phase.ALL).identity.has_reseed:
        sentence += " The signer takes randomness, and was judged as if that repeated."
    return sentence


def _table(tally: FaultTally, kinds: dict[Attack, int]) -> Table:
    rows = []
    for outcome in Ending:
        numbers = [tally.outcomes[model, outcome] for model in FaultModel]
        name = outcome.replace("key_", "key-").replace("_", " ")
        rows.append([name, *(f"{number:,}" for number in (*numbers, sum(numbers)))])
        if outcome is Ending.KEY_REVEALING:
            rows += [[f"  {_KINDS[kind][0]}", "", "", f"{kinds[kind]:,}"] for kind in Attack]
    columns = ["Outcome", "Skipped instruction", "Flipped bit", "All"]
    return Table(title="Emulated faults", columns=columns, rows=rows)


def _findings(scene: Scene, tally: FaultTally, repeat: Callable[..., str]) -> Iterator[Finding]:
    """By the function that was called, which stays the same however much is inlined into it."""
    frames = scene.firmware.binary.frames(address for _, address in tally.revealing)
    groups: dict[tuple[Attack, str], Counter[int]] = {}
    for (kind, address), number in sorted(tally.revealing.items()):
        function = frames[address][-1].function or "an unknown function"
        groups.setdefault((kind, function), Counter())[address] = number
    for (kind, function), sites in sorted(groups.items(), key=lambda group: -group[1].total()):
        witness = tally.witnesses[kind, sites.most_common(1)[0][0]]
        name, why, fix = _KINDS[kind]
        lines: Counter[str] = Counter()
        for address, number in sites.items():
            lines[str(frames[address][0])] += number
        yield Finding(
            kind=kind,
            status=Status.FAIL,
            key=f"{kind} {function}",
            summary=f"{count(sites.total(), 'fault')} in {function} gave {name}. "
            f"With {witness.fault} the test key was recovered, because {witness.recovery.how}.",
            why=why,
            fix=fix,
            repeat=repeat("--only", str(witness.fault)),
            location=frames[witness.fault.address][0],
            inputs=[
                {
                    "seed": scene.victim.seed.hex(),
                    "public_key": curve.keys_of(scene.victim.seed).public_key.hex(),
                    "message": scene.victim.message.hex(),
                    "signature": witness.signature.hex(),
                }
            ],
            data={
                "recovered": True,
                "count": sites.total(),
                "fault": str(witness.fault),
                "scalar": curve.to_bytes(witness.recovery.scalar).hex(),
                "lines": dict(lines.most_common()),
            },
        )
