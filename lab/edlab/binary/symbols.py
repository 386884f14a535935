"""From an address in an ELF file to its function, source line and instruction.

Addresses are the file's own virtual addresses: a run-time address less the module's load bias.
Symbols and code are read here. DWARF, which may be in a separate debug file, is read by binutils'
addr2line; without that program, locations have a function and disassembly but no source line.
"""

import bisect
import copy
import re
import shutil
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from os.path import normpath
from pathlib import Path
from typing import Any

import capstone
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from edlab.core import process
from edlab.core.errors import BuildError
from edlab.core.hashes import file_hash
from edlab.report.model import Location

_DEBUG_ROOT = Path("/usr/lib/debug")
_MAX_SOURCE_BYTES = 1 << 24
_MAX_EXCERPT = 200
_LONGEST_INSTRUCTION = 15
_UNTYPED, _OBJECT, _FUNCTION, _INDIRECT = 0, 1, 2, 10
_CONSTANT = (0xFFF1, 0)  # SHN_ABS and STT_NOTYPE: what the linker was told to define.
_EXECUTABLE = 4
_WRITE = 2
# What a compiler appends to the name of a function that it has specialised or split.
_CLONE = re.compile(r"(\.(constprop|isra|part|cold|lto_priv|llvm|localalias)(\.\d+)?)+$")
_SYSTEM_HEADER = re.compile(r"/usr/(.*/)?include/|(/rustc/\w+|.*/rustlib/src/rust)/library/")
# What addr2line gives for a function that it cannot name: on Arm, perhaps a mapping symbol.
_NO_NAME = re.compile(r"\?\?|\$[adtx](\..*)?")


class Architecture(StrEnum):
    X86_64 = "x86-64"
    I386 = "i386"
    AARCH64 = "aarch64"
    ARM = "arm"


# Each ELF machine, with capstone's family and mode for it.
_MACHINES = {
    "EM_X86_64": (Architecture.X86_64, capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "EM_386": (Architecture.I386, capstone.CS_ARCH_X86, capstone.CS_MODE_32),
    "EM_AARCH64": (Architecture.AARCH64, capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
    "EM_ARM": (Architecture.ARM, capstone.CS_ARCH_ARM, capstone.CS_MODE_ARM),
}


@dataclass(frozen=True)
class Symbol:
    """A function, an object or a constant. A Thumb function's address has its low bit cleared."""

    name: str
    address: int
    size: int
    is_function: bool
    is_thumb: bool


@dataclass(frozen=True)
class Segment:
    """A loadable part of the file. In memory, zeros follow `content` up to `size`.

    `stored_at` is where firmware keeps the content, which its start-up code copies to `address`.
    """

    address: int
    size: int
    content: bytes
    stored_at: int
    is_writable: bool = False


@dataclass(frozen=True)
class Section:
    """One that starts as zeros has no `content`, and one that is not loaded has the address 0."""

    name: str
    address: int
    size: int
    content: bytes
    is_code: bool


class Binary:
    """An ELF program or shared library. Get one from `load`.

    `interpreter` is the loader that a dynamically linked program names. `labels` are the names of
    its untyped symbols and of the functions that the loader chooses, which `symbols` leaves out.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._frames: dict[int, list[Location]] = {}
        try:
            with path.open("rb") as file:
                self._parse(ELFFile(file))
        except Exception as error:  # A damaged file can trip the parser anywhere.
            raise BuildError(f"cannot read {path} as an ELF file: {error}") from error

    def _parse(self, elf: Any) -> None:
        if elf["e_machine"] not in _MACHINES:
            raise ValueError(f"it is for {elf['e_machine']}, which the lab does not know")
        self.architecture, self._family, self._mode = _MACHINES[elf["e_machine"]]
        self.entry: int = elf["e_entry"]
        self.header_offset, self.header_count = elf["e_phoff"], elf["e_phnum"]
        self.interpreter = next((s.get_interp_name() for s in elf.iter_segments("PT_INTERP")), None)
        self.segments = [
            Segment(p["p_vaddr"], p["p_memsz"], p.data(), p["p_paddr"], bool(p["p_flags"] & _WRITE))
            for p in elf.iter_segments("PT_LOAD")
        ]
        self.sections = [
            _section(s) for s in elf.iter_sections() if not s.name.startswith(".debug")
        ]
        self.labels: set[str] = set()
        self._own_symbols = list(self._symbols_in(elf))

    @cached_property
    def symbols(self) -> list[Symbol]:
        """Functions and objects by address, from this file and from its separate debug file."""
        found = set(self._own_symbols)
        if debug := self._debug_file():
            with suppress(OSError, ELFError), debug.open("rb") as file:
                found.update(self._symbols_in(ELFFile(file)))
        # Among aliases, a look-up finds the last: the one with a size and the plainest name.
        return sorted(found, key=lambda s: (s.address, s.size, -len(s.name), s.name))

    def beside(self, other: "Binary") -> "Binary":
        """With the code and symbols of a file that shares its memory, but not that file's lines."""
        both = copy.copy(self)
        both.entry = other.entry  # That of a file with no start-up code may not say it is Thumb.
        both._frames, both.segments = {}, self.segments + other.segments
        both.symbols = sorted(self.symbols + other.symbols, key=lambda symbol: symbol.address)
        vars(both).pop("_functions", None)
        return both

    def symbol(self, name: str) -> Symbol | None:
        return next((symbol for symbol in self.symbols if symbol.name == name), None)

    def required_symbol(self, name: str) -> Symbol:
        if (symbol := self.symbol(name)) is None:
            raise BuildError(f"the program has no symbol {name}: do not strip it")
        return symbol

    def function_at(self, address: int) -> Symbol | None:
        """The function that holds an address. In a stripped file, most addresses have none."""
        nearest = self._function_before(address)
        return nearest if nearest and address < nearest.address + max(nearest.size, 1) else None

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def read(self, address: int, length: int) -> bytes:
        """Up to `length` bytes of what the file loads at an address."""
        for segment in self.segments:
            if 0 <= (start := address - segment.address) < len(segment.content):
                return segment.content[start : start + length]
        return b""

    def is_thumb(self, address: int) -> bool:
        if self.architecture is not Architecture.ARM:
            return False
        nearest = self._function_before(address)
        return nearest.is_thumb if nearest else bool(self.entry & 1)

    def instructions(self, address: int, count: int = 1) -> list[Any]:
        """Up to `count` capstone instructions from an address on, with their details."""
        decoder = self._decoder(address)
        decoder.detail = True
        code = self.read(address, count * _LONGEST_INSTRUCTION)
        return list(decoder.disasm(code, address, count))

    def decode_quickly(self, address: int, length: int) -> Iterator[tuple[int, int, str, str]]:
        """The address, size, mnemonic and operands of each instruction in a stretch of code."""
        yield from self._decoder(address).disasm_lite(self.read(address, length), address)

    def disassembly(self, address: int) -> str:
        return "".join(f"{one.mnemonic} {one.op_str}".strip() for one in self.instructions(address))

    def frames(self, addresses: Iterable[int]) -> dict[int, list[Location]]:
        """For each address, its function and then those that it was inlined into.

        Never an empty list. Frames in system headers (intrinsics, fortified `memcpy`) and
        in Rust's own library are left out. Ask for many addresses at once: each call with a new one
        starts a program.
        """
        wanted = set(addresses)
        if new := sorted(wanted - self._frames.keys()):
            lines = _source_frames(self.path, new)
            self._frames.update({at: self._describe(at, lines.get(at, [])) for at in new})
        return {address: self._frames[address] for address in wanted}

    def _describe(self, address: int, lines: list[tuple[str, str, int]]) -> list[Location]:
        symbol = self.function_at(address)
        bare = Location(
            function=symbol and _plain_name(_demangle(symbol.name)),
            module=self.path.name,
            offset=address,
            excerpt=self.disassembly(address) or None,
        )
        own = [frame for frame in lines if not _SYSTEM_HEADER.match(frame[1])] or lines
        return [
            bare.model_copy(
                update={
                    "function": bare.function
                    if _NO_NAME.fullmatch(function)
                    else _plain_name(function),
                    "file": file,
                    "line": line or None,
                    "excerpt": source_line(file, line) or bare.excerpt,
                }
            )
            for function, file, line in own
        ] or [bare]

    def _decoder(self, address: int) -> Any:
        mode = capstone.CS_MODE_THUMB if self.is_thumb(address) else self._mode
        return capstone.Cs(self._family, mode)

    @cached_property
    def _functions(self) -> list[Symbol]:
        return [symbol for symbol in self.symbols if symbol.is_function]

    def _function_before(self, address: int) -> Symbol | None:
        index = bisect.bisect_right(self._functions, address, key=lambda symbol: symbol.address)
        return self._functions[index - 1] if index else None

    def _symbols_in(self, elf: Any) -> Iterator[Symbol]:
        """Unpacked here, since pyelftools takes seconds over a large library's tables."""
        wide, is_arm = elf.elfclass == 64, self.architecture is Architecture.ARM
        for table in (*elf.iter_sections("SHT_SYMTAB"), *elf.iter_sections("SHT_DYNSYM")):
            names = table.stringtable.data()
            for entry in struct.iter_unpack("<IBxHQQ" if wide else "<IIIBxH", table.data()):
                at, info, section, value, size = (
                    entry if wide else (entry[0], *entry[3:], *entry[1:3])
                )
                kind = info & 15
                name = names[at : names.find(b"\0", at)].decode(errors="replace").partition("@")[0]
                if (section and kind in (_OBJECT, _FUNCTION)) or (section, kind) == _CONSTANT:
                    thumb = value & 1 if kind == _FUNCTION and is_arm else 0
                    yield Symbol(name, value - thumb, size, kind == _FUNCTION, bool(thumb))
                elif section and kind in (_UNTYPED, _INDIRECT):
                    self.labels.add(name)

    def _debug_file(self) -> Path | None:
        """Where GDB would look: by build id, then by the name in `.gnu_debuglink`."""
        candidates = []
        if note := self.section(".note.gnu.build-id"):
            build = note.content[16:].hex()
            candidates.append(_DEBUG_ROOT / ".build-id" / build[:2] / f"{build[2:]}.debug")
        if link := self.section(".gnu_debuglink"):
            name = link.content.partition(b"\0")[0].decode(errors="replace")
            folder = self.path.parent
            folders = (folder, folder / ".debug", _DEBUG_ROOT / folder.relative_to("/"))
            candidates += [place / name for place in folders]
        return next(filter(Path.is_file, candidates), None)


def load(path: Path) -> Binary:
    """The file as it is now, parsed once."""
    return _load(path.absolute(), file_hash(path))


@lru_cache(maxsize=32)
def _load(path: Path, _version: str) -> Binary:
    return Binary(path)


def _section(header: Any) -> Section:
    content = b"" if header["sh_type"] == "SHT_NOBITS" else header.data()
    is_code = bool(header["sh_flags"] & _EXECUTABLE)
    return Section(header.name, header["sh_addr"], header["sh_size"], content, is_code)


def source_line(file: str, line: int) -> str | None:
    """A line of a source file without its indentation, if the file is at hand."""
    lines = _source(Path(file), file_hash(Path(file))) if Path(file).is_file() else []
    return lines[line - 1].strip()[:_MAX_EXCERPT] if 0 < line <= len(lines) else None


@lru_cache(maxsize=64)
def _source(path: Path, _version: str) -> list[str]:
    with suppress(OSError), path.open(errors="replace") as file:
        return file.read(_MAX_SOURCE_BYTES).split("\n")
    return []


def _plain_name(name: str) -> str:
    return _CLONE.sub(
        "", re.sub(r" \[clone [^]]*\]|::h[0-9a-f]{16}$|\[[0-9a-f]{14,16}\]", "", name)
    )


@lru_cache(maxsize=1024)
def _demangle(name: str) -> str:
    if not name.startswith(("_Z", "_R")) or not shutil.which("c++filt"):
        return name
    return process.run(["c++filt", name], timeout=60).text.strip() or name


def _source_frames(path: Path, addresses: list[int]) -> dict[int, list[tuple[str, str, int]]]:
    """(function, file, line) for the frames at each address that the debug information covers."""
    if not shutil.which("addr2line"):
        return {}
    # At first, addr2line names an inlined function with no linkage name after the symbol around it.
    request = "".join(f"{address:#x}\n" * 2 for address in addresses).encode()
    result = process.run(["addr2line", "-afiC", "-e", path], timeout=300, stdin=request)
    parts = re.split(r"(?m)^(0x[0-9a-f]+)\n", result.text)[1:]
    found = {}
    for address, text in zip(parts[::2], parts[1::2], strict=True):
        frames = re.findall(r"(.*)\n(.*):(\d+|\?)(?: \(discriminator \d+\))?\n", text)
        # With no DWARF, addr2line guesses from the nearest symbol, and gives no folder or line.
        found[int(address, 16)] = [
            (function, normpath(file), int(line.replace("?", "0")))
            for function, file, line in frames
            if "/" in file or line not in ("0", "?")
        ]
    return found
