"""Try faults, and count what comes of them. This part runs in the workers."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from edlab.traces.capture.plans import Inputs
from edlab.traces.emulator.signer import Signer
from edlab.traces.faults.execution import Ending, Execution
from edlab.traces.faults.recovery import Attack, Attacker, Recovery
from edlab.traces.faults.sites import Fault, FaultModel
from edlab.traces.firmware.device import Phase
from edlab.traces.firmware.image import Firmware

_threads = threading.local()


@dataclass(frozen=True)
class Scene:
    firmware: Firmware
    victim: Inputs
    second: Inputs
    own: Inputs


@dataclass(frozen=True)
class Witness:
    fault: Fault
    signature: bytes
    recovery: Recovery


@dataclass
class FaultTally:
    """`revealing` counts by kind and address, and `witnesses` has the first fault of each."""

    outcomes: Counter[tuple[FaultModel, Ending]] = field(default_factory=Counter)
    revealing: Counter[tuple[Attack, int]] = field(default_factory=Counter)
    witnesses: dict[tuple[Attack, int], Witness] = field(default_factory=dict)
    addresses: set[int] = field(default_factory=set)
    indices: dict[str, list[int]] = field(default_factory=dict)  # Of the revealing ones, by kind.

    def merge(self, later: "FaultTally") -> None:
        self.outcomes.update(later.outcomes)
        self.revealing.update(later.revealing)
        self.witnesses = later.witnesses | self.witnesses
        self.addresses |= later.addresses
        for kind, indices in later.indices.items():
            self.indices.setdefault(kind, []).extend(indices)


def try_faults(scene: Scene, faults: Sequence[Fault]) -> FaultTally:
    attacker, tally = _attacker(scene), FaultTally()
    for fault in faults:
        result = attacker.victim.run(fault)
        if isinstance(result, Ending):
            outcome = result
        elif result == attacker.victim.signature:
            outcome = Ending.NO_EFFECT
        elif recovery := attacker.recover(fault, result):
            outcome, site = Ending.KEY_REVEALING, (recovery.kind, fault.address)
            tally.revealing[site] += 1
            tally.indices.setdefault(recovery.kind, []).append(fault.index)
            tally.witnesses.setdefault(site, Witness(fault, result, recovery))
        else:
            outcome = Ending.NO_RECOVERY_FOUND
        tally.outcomes[fault.model, outcome] += 1
        tally.addresses.add(fault.address)
    return tally


def _attacker(scene: Scene) -> Attacker:
    """This thread's, whose snapshots carry over from one batch to the next."""
    if getattr(_threads, "scene", None) != scene:
        signer = Signer(scene.firmware, Phase.ALL)
        runs = [Execution(signer, inputs) for inputs in (scene.victim, scene.second, scene.own)]
        _threads.attacker, _threads.scene = Attacker(*runs), scene
    attacker: Attacker = _threads.attacker
    return attacker
