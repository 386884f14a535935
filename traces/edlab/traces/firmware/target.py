"""Firmware as a target of the line protocol, for the vectors and the classification."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edlab.target.target import Target
from edlab.target.targetfile import TargetFile
from edlab.traces.firmware.chips import DEFAULT_CHIP, chip_named
from edlab.traces.firmware.image import Firmware, FirmwareSource, firmware_of

_SERVER = (sys.executable, "-m", "edlab.traces.emulator.server")
_SECONDS = 30.0
_BESIDE_A_MESSAGE = 2 + 32 + 64


@dataclass(frozen=True)
class FirmwareTarget(Target):
    """It is built when it is first started, as any target is."""

    source: FirmwareSource
    chip: str | None

    @property
    def emulated(self) -> str:
        return "Cortex-M"

    @cached_property
    def firmware(self) -> Firmware:
        return firmware_of(self.source, self.chip)

    @cached_property
    def command(self) -> list[str]:
        return [*_SERVER, str(self.firmware.elf)]


def as_target(argument: str, name: str, source: FirmwareSource, chip: str | None = None) -> Target:
    file = TargetFile(
        description="Firmware on an emulated board", command=[*_SERVER], timeout=_SECONDS
    )
    board = source.chip if isinstance(source, Firmware) else chip_named(chip or DEFAULT_CHIP)
    file = file.model_copy(update={"max_message": board.input_bytes - _BESIDE_A_MESSAGE})
    return FirmwareTarget(name, argument, Path.cwd(), file, source, chip)


def firmware_for(target: Target) -> Firmware:
    """Raises NotPortableError for a target that cannot be firmware."""
    return target.firmware if isinstance(target, FirmwareTarget) else firmware_of(target)
