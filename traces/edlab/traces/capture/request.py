"""What the user asks of a capture."""

import math
from dataclasses import dataclass

from edlab.core.errors import InputError
from edlab.traces.capture.plans import Plan
from edlab.traces.emulator.machine import Leakage
from edlab.traces.firmware.device import Phase
from edlab.traces.firmware.image import Firmware
from edlab.traces.hardware.scopes import SCOPES
from edlab.traces.hardware.window import Fit

EMULATED = "emulated"
BOARDS = (EMULATED, *SCOPES)
DEFAULT_NOISE = 1.0
MAX_NOISE = 1000
# With the prefix they fill the nonce hash's first block.
DEFAULT_MESSAGE_BYTES = 96

_EMULATED_ONLY = ("noise", "leakage", "jitter", "scheduler")
_MEASURED_ONLY = ("fit", "gain", "serial")


@dataclass(frozen=True)
class Request:
    """None asks for the default. `offset` and `samples` choose a part of the phase.

    With `apart`, a trace of full leakage holds each component's samples, one after another.
    """

    count: int
    plan: Plan = Plan.FIXED_VS_RANDOM_KEY
    phase: Phase | None = None
    board: str = EMULATED
    message_length: int = DEFAULT_MESSAGE_BYTES
    offset: int = 0
    samples: int | None = None
    resume: bool = False
    overwrite: bool = False

    noise: float | None = None
    leakage: Leakage | None = None
    jitter: int | None = None
    scheduler: str | None = None

    fit: Fit | None = None
    gain: float | None = None
    serial: str | None = None
    apart: bool = False

    def __post_init__(self) -> None:
        if self.board not in BOARDS:
            raise InputError(f"there is no board {self.board!r}; choose {', '.join(BOARDS)}")
        for option in _MEASURED_ONLY if self.board == EMULATED else _EMULATED_ONLY:
            if getattr(self, option) is not None:
                raise InputError(f"--{option} does not apply to --board {self.board}")
        if self.noise is not None and not 0 <= self.noise <= MAX_NOISE:
            raise InputError(f"--noise must be from 0 to {MAX_NOISE:,} bits")
        if self.gain is not None and not math.isfinite(self.gain):
            raise InputError("--gain must be a number of decibels")

    def phase_of(self, firmware: Firmware) -> Phase:
        """By default the nonce hash, if the target marks its phases."""
        if firmware.phase_hook is not None:
            return Phase(self.phase or Phase.NONCE)
        if self.phase not in (None, Phase.ALL):
            raise InputError(
                f"{firmware.name} does not call edlab_phase, so its trigger can only cover the "
                "whole call: use --phase all, and --offset and --samples for a part of it"
            )
        return Phase.ALL

    def part_of(self, length: int) -> int:
        """How many samples are wanted of a phase of this length."""
        if self.offset >= length:
            raise InputError(f"--offset {self.offset:,} is past the phase's {length:,} samples")
        return min(self.samples or length, length - self.offset)
