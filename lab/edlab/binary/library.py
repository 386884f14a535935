"""What a shared library or a static archive defines and needs, and for which processor."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from edlab.build.platforms import PLATFORMS, Platform
from edlab.core import process
from edlab.core.errors import InputError

_ELF, _ARCHIVES = b"\x7fELF", (b"!<arch>\n", b"!<thin>\n")
# By the width, byte order and machine in an ELF header.
_PLATFORMS = {(2, 1, 62): "x86-64", (1, 1, 3): "i386", (2, 1, 183): "aarch64", (1, 1, 40): "armv7"}
# pyelftools knows an indirect function's type by its number's other name.
_FUNCTIONS = ("STT_FUNC", "STT_NOTYPE", "STT_GNU_IFUNC", "STT_LOOS")


def _start_of(path: Path, size: int) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def is_elf(path: Path) -> bool:
    return _start_of(path, 4) == _ELF


def is_archive(path: Path) -> bool:
    return _start_of(path, 8) in _ARCHIVES


def platform_of(path: Path) -> Platform | None:
    """That of an ELF file, or of an archive's first member. None for any other file."""
    header = _start_of(path, 20)
    if is_archive(path):
        members = _tool("ar", "t", path).splitlines()[:1]
        header = process.run(["ar", "p", path, *members], timeout=60).stdout[:20]
    if not header.startswith(_ELF) or len(header) < 20:
        return None
    machine = int.from_bytes(header[18:], "little")
    if (name := _PLATFORMS.get((header[4], header[5], machine))) is None:
        raise InputError(f"{path}: not built for {', '.join(_PLATFORMS.values())}")
    return PLATFORMS[name]


@dataclass(frozen=True)
class CortexM:
    """What a file's build attributes say. Code may use the FPU and yet pass no argument in it."""

    is_armv6: bool
    uses_fpu: bool
    is_hard_float: bool


def cortex_m_of(path: Path) -> CortexM | None:
    """None unless it is an ELF file or an archive for a Cortex-M."""
    if platform_of(path) is not PLATFORMS["armv7"]:
        return None
    tags = _tool("readelf", "-A", path)
    if "Tag_CPU_arch_profile: Microcontroller" not in tags:
        return None
    is_armv6 = set(re.findall(r"Tag_CPU_arch: (\S+)", tags)) <= {"v6-M", "v6S-M"}
    return CortexM(is_armv6, "Tag_FP_arch" in tags, "Tag_ABI_VFP_args: VFP" in tags)


def _tool(name: str, *arguments: str | Path) -> str:
    result = process.run([process.require(name, "binutils"), *arguments], timeout=120)
    if result.problem:
        raise InputError(f"{arguments[-1]}: a damaged archive ({result.stderr.strip()[-200:]})")
    return result.text


@dataclass(frozen=True)
class Archive:
    path: Path
    exported: set[str]
    imported: set[str]

    @classmethod
    def read(cls, path: Path) -> "Archive":
        symbols = re.findall(r"(?m)^(\S+) ([A-Za-z])\b", _tool("nm", "-g", "-P", path))
        exported = {name for name, kind in symbols if kind in "TWi"}
        return cls(path, exported, {name for name, kind in symbols if kind == "U"} - exported)


@dataclass(frozen=True)
class SharedLibrary:
    """`addresses` are those of the plain functions that it exports."""

    path: Path
    exported: set[str]
    imported: set[str]
    addresses: dict[str, int]

    @classmethod
    def read(cls, path: Path) -> "SharedLibrary":
        with _opened(path) as elf:
            kind = elf["e_type"]
            tables = [*elf.iter_sections("SHT_DYNSYM")] or elf.iter_segments("PT_DYNAMIC")
            symbols = [symbol for table in tables for symbol in table.iter_symbols()]
        if kind != "ET_DYN":
            raise InputError(f"{path}: an ELF file, but not a library; link it through glue")
        imported = {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"}
        exported = {s.name for s in symbols if s["st_info"]["type"] in _FUNCTIONS} - imported
        return cls(path, exported, imported, _addresses(symbols))

    @cached_property
    def hidden(self) -> dict[str, int]:
        """Where the functions are that only its `.symtab` names. A stripped file has none."""
        with _opened(self.path) as elf:
            tables = elf.iter_sections("SHT_SYMTAB")
            named = _addresses(symbol for table in tables for symbol in table.iter_symbols())
        return {name: address for name, address in named.items() if name not in self.exported}


def _addresses(symbols: Iterable[Any]) -> dict[str, int]:
    """A name that two functions share is left out."""
    found: dict[str, set[int]] = {}
    for symbol in symbols:
        if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_shndx"] != "SHN_UNDEF":
            found.setdefault(symbol.name, set()).add(symbol["st_value"])
    return {name: min(addresses) for name, addresses in found.items() if len(addresses) == 1}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            yield ELFFile(file)
        except Exception as error:  # A damaged file can trip the parser anywhere.
            raise InputError(f"{path}: a damaged or truncated ELF file ({error})") from error
