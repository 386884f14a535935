"""The TARGET of a command line. Firmware is `firmware[@CHIP]:TARGET`, or an .elf file."""

import glob
import os
import re
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from edlab.target import catalog
from edlab.target.target import Target

if TYPE_CHECKING:
    from edlab.traces.firmware.image import FirmwareSource

_FIRMWARE = re.compile(r"firmware(?:@([^:]*))?:(.*)", re.DOTALL)


def resolve(argument: str) -> Target:
    if not _prefixed(argument) and not _is_elf(argument):
        target = catalog.resolve(argument)
        return _on_a_board(argument, target.name, target) if target.file.is_firmware else target
    source, chip = resolve_firmware(argument)
    name = f"firmware{f'@{chip}' if chip else ''}:{source.name}"
    return _on_a_board(argument, name, source, chip)


def _on_a_board(
    argument: str, name: str, source: "FirmwareSource", chip: str | None = None
) -> Target:
    from edlab.traces.firmware.target import as_target  # Most commands never need it.

    return as_target(argument, name, source, chip)


def resolve_firmware(argument: str) -> "tuple[FirmwareSource, str | None]":
    """What firmware is made of, or read from, and the chip if the argument names one."""
    from edlab.traces.firmware import chips, image

    chip = None
    if prefixed := _prefixed(argument):
        argument = prefixed[2]
        chip = None if prefixed[1] is None else chips.chip_named(prefixed[1]).name
    return image.read(Path(argument)) if _is_elf(argument) else catalog.resolve(argument), chip


def files_of(*sources: "FirmwareSource") -> list[Path]:
    """The files that these targets are made of, as far as that is known without building them."""
    return [path for source in sources for path in _files_of(source)]


def _files_of(source: "FirmwareSource") -> list[Path]:
    source = getattr(source, "source", source)  # What a firmware target is built from.
    if not isinstance(source, Target):
        return [source.elf]
    file, folder = source.file, source.folder
    patterns = [*file.sources, *(file.build_inputs or ()), *([file.elf.file] if file.elf else [])]
    found = (glob.glob(pattern, root_dir=folder, recursive=True) for pattern in patterns)  # noqa: PTH207
    words = chain([catalog.TARGET_FILE], patterns, *found, file.libs, file.command, *file.build)
    named = {source.argument, source.argument.rpartition(":")[0]}
    return list(filter(os.path.isfile, [*map(Path, named), *(folder / word for word in words)]))


def _prefixed(argument: str) -> re.Match[str] | None:
    match = _FIRMWARE.fullmatch(argument)
    return None if match and Path(argument).exists() else match


def _is_elf(argument: str) -> bool:
    return argument.lower().endswith(".elf")
