"""What the user asks of a capture."""

import math
from dataclasses import dataclass, replace

from edlab.core.context import Context
from edlab.core.errors import InputError
from edlab.traces.capture.plans import Plan, Schedule, parse_template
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

_EMULATED_ONLY = ("noise", "leakage", "jitter", "scheduler", "thin")
_MEASURED_ONLY = ("fit", "gain", "serial")


@dataclass(frozen=True)
class Request:
    """None asks for the default. A phase that is no Phase names a function's call. `offset` and
    `samples` choose a part of it; `thin` keeps so many samples by cutting its loops short.

    With `apart`, a trace of full leakage holds each component's samples, one after another.
    """

    count: int
    plan: Plan = Plan.FIXED_VS_RANDOM_KEY
    phase: str | None = None
    board: str = EMULATED
    message_length: int = DEFAULT_MESSAGE_BYTES
    message_template: str | None = None
    offset: int = 0
    samples: int | None = None
    resume: bool = False
    overwrite: bool = False

    noise: float | None = None
    leakage: Leakage | None = None
    jitter: int | None = None
    scheduler: str | None = None
    thin: int | None = None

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
        if self.thin and (self.offset or self.samples or self.jitter):
            raise InputError("--thin cannot go with --offset, --samples or --jitter")

    def schedule(self, context: Context) -> Schedule:
        if self.message_template is None:
            return Schedule.of(self.plan, context, self.message_length)
        template = parse_template(self.message_template)
        if self.message_length not in (DEFAULT_MESSAGE_BYTES, len(template)):
            raise InputError(f"the template has {len(template):,} bytes: give no --message-length")
        return replace(Schedule.of(self.plan, context, len(template)), template=template)

    def phase_of(self, firmware: Firmware) -> Phase | str:
        """By default the nonce hash, if the target marks its phases."""
        if self.phase and self.phase not in tuple(Phase):
            return self.phase
        if firmware.phase_hook is not None:
            return Phase(self.phase or Phase.NONCE)
        if self.phase and self.phase != Phase.ALL:
            raise InputError(
                f"{firmware.name} does not call edlab_phase: use --phase all, or on the emulated "
                "board a function's name"
            )
        return Phase.ALL

    def part_of(self, length: int) -> int:
        """How many samples are wanted of a phase of this length."""
        if self.offset >= length:
            raise InputError(f"--offset {self.offset:,} is past the phase's {length:,} samples")
        return min(self.samples or length, length - self.offset)
