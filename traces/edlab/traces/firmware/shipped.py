"""Firmware as its maker shipped it, with the lab's server beside it to make the calls.

No byte of the file is changed, and its own start-up code never runs.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from edlab.binary import library
from edlab.binary.symbols import Binary
from edlab.build.cache import cached
from edlab.core.errors import InputError
from edlab.target.shipped import Shipped
from edlab.target.target import Target
from edlab.traces.firmware import image, layout
from edlab.traces.firmware.chips import DEFAULT_CHIP, Chip, Memory, Wiring, chip_named
from edlab.traces.firmware.image import Firmware
from edlab.traces.firmware.layout import Layout


def build(target: Target, calls: Shipped) -> Firmware:
    target.prepare()
    path = target.path_of(calls.file)
    binary, plan, chip = _measured(path)
    try:
        text = calls.glue(partial(_locate, binary, plan))
    except ValueError as error:
        raise InputError(f"{target.argument}: {error}") from None

    def write(folder: Path) -> list[Path]:
        (folder / "calls.c").write_text(text)
        return []

    glue = cached("stand-ins", text, write) / "calls.c"
    own = {"sources": [str(glue)], "cflags": [], "include": [], "libs": [], "build": []}
    server = image.link(replace(target, file=target.file.model_copy(update=own)), chip)[0]
    return replace(read(path, server), name=target.name, argument=target.argument)


def read(path: Path, server: Path) -> Firmware:
    """`server` is what `build` has linked for this file."""
    _, plan, chip = _measured(path)
    code = plan.image + image.flash_image(image.parse(server), chip)
    flash = Memory(start=plan.start, size=len(plan.image) + chip.flash.size)
    return Firmware(
        path.stem,
        str(path),
        chip.model_copy(update={"flash": flash}),
        path,
        code,
        phase_hook=None,
        server=image.Server(server, chip.flash.start, plan.windows),
    )


def _measured(path: Path) -> tuple[Binary, Layout, Chip]:
    """The chip has only the server's memory."""
    binary = image.parse(path)
    if (core := library.cortex_m_of(path)) is None or not binary.segments:
        raise InputError(
            f"{path}: not a linked program for a Cortex-M, or `readelf -A` does not show that it is"
        )
    plan = layout.of(binary)
    chip = Chip(
        name="bare",
        description="Cortex-M0" if core.is_armv6 else "Cortex-M4",
        cpu="cortex-m0" if core.is_armv6 else "cortex-m4",
        has_fpu=not core.is_armv6,
        hertz=0,
        flash=plan.server_flash,
        ram=plan.server_ram,
        input_bytes=chip_named(DEFAULT_CHIP).input_bytes,
        programmer="",
        model=Wiring(family="bare", trigger_pin=0),
    )
    return binary, plan, chip


def _locate(binary: Binary, plan: Layout, name: str | int, is_called: bool) -> int:
    found = {one.address | one.is_thumb for one in binary.symbols if one.name == name}
    if isinstance(name, int):
        found = {name}
    if not found:
        raise ValueError(
            f"{binary.path.name} has no symbol {name}, and this operation has no such value. "
            "A function may have been inlined or stripped; its address can stand for its name"
        )
    if len(found) > 1:
        places = ", ".join(map(hex, sorted(found)))
        raise ValueError(f"several symbols are named {name}: write one's address ({places})")
    if is_called and not plan.is_flash(min(found)):
        raise ValueError(f"{min(found):#x} is not in the flash, and only code in flash can run")
    return min(found)
