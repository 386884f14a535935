"""Firmware: a native target linked with the SimpleSerial server and a chip's file."""

import hashlib
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from edlab.binary import library, symbols
from edlab.build.assets import asset
from edlab.build.platforms import PLATFORMS, bare_link_flags
from edlab.build.toolchain import Toolchain
from edlab.core.errors import BuildError, InputError, MissingToolError
from edlab.report.model import TargetReport
from edlab.target import artefacts
from edlab.target.target import Target
from edlab.traces.calls import Flow
from edlab.traces.firmware.chips import Chip, chips
from edlab.traces.firmware.layout import Window

MAX_ELF_BYTES = 1 << 28

_CHIP_SYMBOL = "edlab_chip_"
_HARNESS = ("main.c", "simpleserial.c", "startup.c")


class NotPortableError(MissingToolError):
    """The target cannot run on a microcontroller, so an audit skips what needs one."""


@dataclass(frozen=True)
class Server:
    """The lab's part of shipped firmware, from `start` on, and the RAM of the maker's part."""

    elf: Path
    start: int
    windows: tuple[Window, ...] = field(repr=False)


@dataclass(frozen=True)
class Firmware:
    """`image` is what goes into flash. Only locating an address needs the file at `elf`."""

    name: str
    argument: str
    chip: Chip
    elf: Path
    image: bytes = field(repr=False)
    phase_hook: int | None
    compiler: str | None = None
    flags: tuple[str, ...] = ()
    server: Server | None = None

    @property
    def windows(self) -> tuple[Window, ...]:
        return self.server.windows if self.server else ()

    @property
    def hash(self) -> str:
        ram = (window.content for window in self.windows)
        return hashlib.sha256(b"".join([self.image, *ram])).hexdigest()

    @property
    def arguments(self) -> list[str]:
        """Those that name it on a command line."""
        return [self.argument] if self.server else [self.argument, "--chip", self.chip.name]

    @property
    def advice(self) -> str:
        """What to do if it gives wrong answers with no fault."""
        if self.server:
            return "Check the calls under [elf] first: their arguments, comparisons and buffers."
        return "Look for what assumes a 64-bit host, a large stack or an operating system."

    @property
    def binary(self) -> symbols.Binary:
        own = symbols.load(self.elf)
        return _beside(own, symbols.load(self.server.elf)) if self.server else own

    def flow(self, addresses: Collection[int]) -> Flow:
        """Of the distinct addresses of a run. A function with no symbol is named by its address."""
        binary = self.binary
        starts = [at for at in addresses if (one := binary.function_at(at)) and one.address == at]
        names = {at: frames[-1].function or "" for at, frames in binary.frames(starts).items()}
        returns = {}
        for at in addresses:
            for place, size, mnemonic, operand in binary.decode_quickly(at, 4):
                if place == at and mnemonic in ("bl", "blx"):
                    returns[at] = at + size
                    if mnemonic == "bl" and not binary.function_at(goal := int(operand[1:], 0)):
                        names[goal] = f"{goal:#x}"
        return Flow(names, returns)

    @property
    def checksum(self) -> int:
        """What the running firmware says of itself."""
        return zlib.crc32(self.image)

    def describe(self) -> TargetReport:
        return TargetReport(
            name=self.name,
            description=f"Firmware for the {self.chip.description}",
            hash=self.hash,
            files=artefacts.describe([self.elf]),
            compiler=self.compiler,
            flags=list(self.flags),
        )


FirmwareSource = Target | Firmware

_beside = lru_cache(maxsize=4)(symbols.Binary.beside)


def build(target: Target, chip: Chip) -> Firmware:
    _check_portable(target)
    target = _fitted(target, chip)
    elf, toolchain = link(target, chip)
    return replace(
        read(elf),
        name=target.name,
        argument=target.argument,
        compiler=toolchain.version,
        flags=("-O2", *target.file.cflags, "-DEDLAB_PHASE_HOOKS", *toolchain.flags),
    )


def link(target: Target, chip: Chip) -> tuple[Path, Toolchain]:
    toolchain = PLATFORMS[chip.cpu].toolchain()
    if floats := _float_flags(target, chip):  # Given two ABIs, gcc picks the wrong C library.
        others = (flag for flag in toolchain.flags if not flag.startswith("-mfloat-abi"))
        toolchain = replace(toolchain, flags=(*others, *floats))
    try:
        elf = target.link(
            [*(asset(f"traces/firmware/{name}") for name in _HARNESS), chip.source],
            name="firmware.elf",
            toolchain=toolchain,
            harness_flags=[
                "-Os",
                f"-DCLOCK_HERTZ={chip.hertz}u",
                f"-DINPUT_BYTES={chip.input_bytes}",
                f"-DHEAP_BYTES={chip.ram.size // 4}",
            ],
            target_flags=["-DEDLAB_PHASE_HOOKS"],
            link_flags=_link_flags(chip),
        )
    except MissingToolError:
        raise
    except BuildError as error:
        too_large = "overflowed" in str(error) or "will not fit" in str(error)
        verdict = "does not fit in" if too_large else "does not build for"
        raise NotPortableError(f"{target.name} {verdict} the {chip.description}: {error}") from None
    return elf, toolchain


def parse(path: Path) -> symbols.Binary:
    try:
        if path.stat().st_size > MAX_ELF_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_ELF_BYTES >> 20} MiB")
        return symbols.load(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except BuildError as error:
        raise InputError(str(error)) from error


def read(path: Path) -> Firmware:
    """An ELF file that the lab has built."""
    binary = parse(path)
    chip = next((one for one in chips().values() if binary.symbol(_CHIP_SYMBOL + one.name)), None)
    if chip is None:
        raise InputError(
            f"{path} is not edlab's firmware, or was stripped; "
            "`edlab capture TARGET --elf FILE` makes one. For firmware of your own, write a target "
            "file whose `[elf]` names the functions to call (docs/firmware.md)"
        )
    hook = symbol.address if (symbol := binary.symbol("edlab_phase")) else None
    return Firmware(path.stem, str(path), chip, path.resolve(), flash_image(binary, chip), hook)


def _float_flags(target: Target, chip: Chip) -> list[str]:
    """Code that is already built decides how the rest must treat the floating-point unit."""
    folders = [flag[2:] for flag in target.libs if flag.startswith("-L")]
    names = [f"lib{flag[2:]}.a" for flag in target.libs if flag.startswith("-l")]
    paths = [*target.libs, *(f"{folder}/{name}" for folder in folders for name in names)]
    built = [core for path in paths if (core := library.cortex_m_of(target.folder / path))]
    if chip.cpu == "cortex-m0" and not all(core.is_armv6 for core in built):
        raise NotPortableError(f"{target.name} is built for a larger core than the {chip.name}'s")
    if not any(core.uses_fpu for core in built):
        return []
    if not chip.has_fpu:
        raise NotPortableError(
            f"{target.name} is built for a floating-point unit, which the {chip.description} lacks"
        )
    abi = "hard" if any(core.is_hard_float for core in built) else "softfp"
    return [f"-mfloat-abi={abi}", "-mfpu=fpv4-sp-d16"]


def _check_portable(target: Target) -> None:
    if not target.is_native:
        raise NotPortableError(
            f"{target.name} is a program that speaks the line protocol; firmware needs C sources"
        )
    shared = [flag for flag in target.file.libs if ".so" in Path(flag).suffixes]
    installed = [need.package for need in target.file.needs if need.header]
    if shared or installed or target.has_guessed_glue:
        raise NotPortableError(
            f"{target.name} is a library that is already built; firmware needs "
            "a target file that lists the library's C sources"
        )


def _fitted(target: Target, chip: Chip) -> Target:
    variant = target.file.variants.get(chip.variant or "")
    _, colon, chosen = target.name.rpartition(":")
    if variant is None or (colon and chip.variant in chosen.split("+")):
        return target
    return target.with_variant(variant, f"{target.name}{'+' if colon else ':'}{chip.variant}")


def _link_flags(chip: Chip) -> list[str]:
    constants = {
        "flash_start": chip.flash.start,
        "flash_size": chip.flash.size,
        "ram_start": chip.ram.start,
        "ram_size": chip.ram.size,
        _CHIP_SYMBOL + chip.name: 1,
    }
    return [
        *(f"-Wl,--defsym={name}={value:#x}" for name, value in constants.items()),
        f"-T{asset('traces/firmware/firmware.ld')}",
        *bare_link_flags(),
    ]


def flash_image(binary: symbols.Binary, chip: Chip) -> bytes:
    image = bytearray()
    for segment in sorted(binary.segments, key=lambda segment: segment.stored_at):
        start = segment.stored_at - chip.flash.start
        if segment.content:
            if not len(image) <= start <= chip.flash.size - len(segment.content):
                raise InputError(f"{binary.path}: it loads data outside the flash")
            image += b"\xff" * (start - len(image)) + segment.content
    return bytes(image)
