"""One signature or verification, which can be run again from any instruction with a fault."""

from collections.abc import Callable, Mapping
from enum import StrEnum

from edlab.traces.capture.plans import Inputs
from edlab.traces.emulator.machine import Flip, Machine, Stop
from edlab.traces.emulator.signer import Signer
from edlab.traces.faults.sites import Fault
from edlab.traces.firmware.device import RefusedError
from edlab.traces.firmware.simpleserial import GlitchError

# A run that takes this many times as long as the true one has hung.
_PATIENCE = 3


class Ending(StrEnum):
    NO_EFFECT = "no_effect"
    CRASH = "crash"
    REFUSED = "refused"
    KEY_REVEALING = "key_revealing"
    NO_RECOVERY_FOUND = "no_recovery_found"


class Replay:
    """It keeps a snapshot at the last fault, so faults are cheapest in the order of time."""

    def __init__(self, machine: Machine, finish: Callable[[], bytes], at_least: int = 0) -> None:
        """The machine has just raised its trigger, and `finish` runs it until it has replied.

        `at_least` is what another path costs, onto which a fault may lead.
        """
        self._machine, self._finish = machine, finish
        self._start = self._snapshot = machine.save()
        self._index = 0
        budget = machine.budget
        self.reply = finish()
        self.cost = budget - machine.budget
        self._budget = _PATIENCE * max(self.cost, at_least)

    def run(self, fault: Fault, edits: Mapping[bytes, bytes] | None = None) -> bytes | Ending:
        """The reply that comes out, if one does. `edits` are made in RAM before the fault."""
        machine = self._machine
        if not self._seek(fault.index - fault.place) or machine.register(15) != fault.entry:
            return Ending.NO_EFFECT  # With these inputs the code takes another path.
        for old, new in (edits or {}).items():
            machine.replace_in_ram(old, new)
        machine.budget = self._budget
        try:
            if fault.register is None:
                machine.skip(fault.place)
            else:
                flip = Flip(fault.place, fault.register, fault.bit)
                stop = machine.record(fault.place + 1, keep=False, flip=flip).stop
                machine.expect(stop, Stop.FULL, Stop.EDGE)
            return self._finish()
        except RefusedError:
            return Ending.REFUSED
        except GlitchError:
            return Ending.CRASH

    def _seek(self, index: int) -> bool:
        if index < self._index:
            self._snapshot, self._index = self._start, 0
        self._machine.restore(self._snapshot)
        if index > self._index:
            recording = self._machine.record(index - self._index, keep=False)
            if recording.stop is not Stop.FULL and self._index + recording.count < index:
                return False
            self._snapshot, self._index = self._machine.save(), self._index + recording.count
        return index == self._index


class Execution(Replay):
    """Of a signature."""

    def __init__(self, signer: Signer, inputs: Inputs) -> None:
        signer.start(inputs.seed, inputs.message, inputs.entropy)
        super().__init__(signer.machine, signer.device.signature)
        self.inputs, self.signature = inputs, self.reply
