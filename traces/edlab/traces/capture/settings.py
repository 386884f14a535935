"""All that decides an emulated trace, beside its inputs."""

from dataclasses import dataclass

from edlab.traces.capture.excerpt import Excerpt
from edlab.traces.capture.plans import Inputs
from edlab.traces.emulator.machine import Leakage, Model, Watched
from edlab.traces.firmware.device import Phase
from edlab.traces.firmware.image import Firmware

_NOTHING = Excerpt(())


@dataclass(frozen=True)
class Settings:
    """`usual` is the signature whose instructions the sample map describes."""

    firmware: Firmware
    phase: Phase | Watched
    leakage: Model = Leakage.WEIGHT
    noise: float = 0
    jitter: int = 0
    excerpt: Excerpt = _NOTHING
    usual: Inputs | None = None
