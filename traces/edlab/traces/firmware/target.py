"""The firmware of a target, and firmware as a target of the vectors and the classification."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edlab.core.errors import InputError
from edlab.target.target import Target
from edlab.target.targetfile import TargetFile
from edlab.traces.firmware import image, shipped
from edlab.traces.firmware.chips import DEFAULT_CHIP, chip_named
from edlab.traces.firmware.image import Firmware, FirmwareSource

_SERVER = (sys.executable, "-m", "edlab.traces.emulator.server")
_SECONDS = 30.0
_BESIDE_A_MESSAGE = 2 + 32 + 64


def firmware_of(
    source: FirmwareSource, chip: str | None = None, default: str = DEFAULT_CHIP
) -> Firmware:
    """Firmware as it is, or a target's for the chip that the user named, if any."""
    if isinstance(source, Firmware):
        if chip and chip_named(chip) != source.chip:
            raise InputError(f"{source.argument} is built for the {source.chip.name}, not {chip}")
        return source
    if source.file.elf is None:
        return image.build(source, chip_named(chip or default))
    if chip:
        raise InputError(f"{source.argument} is already linked, so no chip can be chosen for it")
    return shipped.build(source, source.file.elf)


@dataclass(frozen=True)
class FirmwareTarget(Target):
    """It is built when it is first started, as any target is."""

    source: FirmwareSource
    chip: str | None

    @property
    def emulated(self) -> str:
        return "Cortex-M"

    @property
    def origin(self) -> Target:
        source = self.source
        return source if isinstance(source, Target) and source.file.is_firmware else self

    @cached_property
    def firmware(self) -> Firmware:
        return firmware_of(self.source, self.chip)

    @cached_property
    def command(self) -> list[str]:
        elf, server = self.firmware.elf, self.firmware.server
        return [*_SERVER, str(elf), *([str(server.elf)] if server else [])]


def as_target(argument: str, name: str, source: FirmwareSource, chip: str | None = None) -> Target:
    board = source.chip if isinstance(source, Firmware) else chip_named(chip or DEFAULT_CHIP)
    own = source.file if isinstance(source, Target) and source.file.is_firmware else TargetFile()
    file = TargetFile(description="Firmware on an emulated board", command=[*_SERVER])
    fields = {"accept": own.accept, "timeout": max(_SECONDS, own.timeout)}
    fields["max_message"] = board.input_bytes - _BESIDE_A_MESSAGE
    return FirmwareTarget(name, argument, Path.cwd(), file.model_copy(update=fields), source, chip)


def firmware_for(target: Target) -> Firmware:
    """Raises NotPortableError for a target that cannot be firmware."""
    return target.firmware if isinstance(target, FirmwareTarget) else firmware_of(target)
