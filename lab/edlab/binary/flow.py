"""Control flow, read from an ELF file without running it: functions, jumps, and where calls go."""

import bisect
import re
import struct
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from edlab.binary.symbols import Binary

_ARM_CONDITION = "(eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)"
# The one form of .eh_frame_hdr that linkers write: a sorted table of 32-bit offsets.
_UNWIND_INDEX = b"\x01\x1b\x03\x3b"
_TARGET = re.compile(r"(?:^|#)(0x[0-9a-f]+|\d+)$")
_SLOT = re.compile(r"\[rip ([+-]) (\w+)\]")
_LONGEST_INSTRUCTION = 15


class Flow(Enum):
    ON = auto()
    BRANCH = auto()
    JUMP = auto()
    CALL = auto()
    RETURN = auto()
    TRAP = auto()


_FLOWS = {
    Flow.BRANCH: re.compile(rf"j(?!mp)\w+|loop\w*|b\.?{_ARM_CONDITION}(\.w)?|[ct]bn?z"),
    Flow.JUMP: re.compile(r"jmp|b|b\.w|br|bx|tb[bh]"),
    Flow.CALL: re.compile(r"call|bl|blx|blr"),
    Flow.RETURN: re.compile(r"ret\w*"),
    Flow.TRAP: re.compile(r"ud[012f](\.w)?|int3|hlt|brk|bkpt|trap"),
}


@lru_cache(maxsize=4096)
def flow_of(mnemonic: str) -> Flow:
    """Prefixes such as `notrack` are passed over."""
    name = mnemonic.rpartition(" ")[2]
    return next((flow for flow, names in _FLOWS.items() if names.fullmatch(name)), Flow.ON)


class Instruction(NamedTuple):
    address: int
    size: int
    mnemonic: str
    operands: str

    @property
    def flow(self) -> Flow:
        pops_counter = self.mnemonic.startswith("pop") and "pc" in self.operands
        if pops_counter or (self.mnemonic, self.operands) == ("bx", "lr"):
            return Flow.RETURN
        return flow_of(self.mnemonic)

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def target(self) -> int | None:
        """Where a direct jump or call leads."""
        found = self.flow is not Flow.ON and _TARGET.search(self.operands)
        return int(found[1], 0) if found else None

    @property
    def named_address(self) -> int | None:
        """That of an operand which x86-64 gives relative to the instruction."""
        found = _SLOT.search(self.operands)
        return self.end + int(found[1] + found[2], 0) if found else None

    @property
    def successors(self) -> list[int]:
        """Within its function, as far as they are known. A call is taken to return."""
        jumps = self.flow in (Flow.BRANCH, Flow.JUMP) and self.target is not None
        goes_on = self.flow in (Flow.ON, Flow.BRANCH, Flow.CALL)
        return [self.end] * goes_on + [self.target or 0] * jumps


def listing(binary: Binary, start: int, end: int) -> Iterator[Instruction]:
    """The instructions of a stretch in order, up to one that capstone does not know."""
    return map(Instruction._make, binary.decode_quickly(start, end - start))


def instruction_at(binary: Binary, address: int) -> Instruction | None:
    return next(listing(binary, address, address + _LONGEST_INSTRUCTION), None)


@lru_cache(maxsize=32)
def functions(binary: Binary) -> list[range]:
    """In order, from the symbols and from the unwinder's table, which stripping leaves."""
    sizes = {one.address: one.size for one in binary.symbols if one.is_function}
    index, text = binary.section(".eh_frame_hdr"), binary.section(".text")
    if index and text and index.content.startswith(_UNWIND_INDEX):
        for start, entry in struct.iter_unpack("<ii", index.content[12:]):
            if 0 <= index.address + start - text.address < text.size:
                size = int.from_bytes(binary.read(index.address + entry + 12, 4), "little")
                sizes[index.address + start] = size
    return [range(start, start + size) for start, size in sorted(sizes.items()) if size]


def function_around(binary: Binary, address: int) -> range | None:
    known = functions(binary)
    index = bisect.bisect_right(known, address, key=lambda function: function.start)
    return known[index - 1] if index and address in known[index - 1] else None


def reachable(binary: Binary, function: range) -> Iterator[Instruction]:
    """What direct jumps lead to from a function's start, and so no table that lies in its code."""
    waiting, seen = [function.start], set()
    while waiting:
        if (at := waiting.pop()) in function and at not in seen:
            seen.add(at)
            if one := instruction_at(binary, at):
                yield one
                waiting += one.successors


def destination(binary: Binary, one: Instruction) -> int | str | None:
    """Where a call or jump leads: an address in this file, or the name of an import.

    Imports are followed on x86-64 only. None is for a pointer that the program computes.
    """
    if (target := one.target) is None:
        return _slots(binary).get(one.named_address or 0)
    stubs = (section for section in binary.sections if section.name.startswith(".plt"))
    if not any(0 <= target - section.address < section.size for section in stubs):
        return target
    jump = next((i for i in listing(binary, target, target + 16) if i.flow is Flow.JUMP), None)
    return destination(binary, jump) if jump and jump.target is None else None


@lru_cache(maxsize=32)
def pointers(binary: Binary) -> dict[int, int | str]:
    """What the loader of an x86-64 file writes to each place: an address in it, or a symbol's."""
    table, names = binary.section(".dynsym"), binary.section(".dynstr")
    found: dict[int, int | str] = {}
    for section in filter(None, map(binary.section, (".rela.dyn", ".rela.plt"))):
        for slot, _, symbol, addend in struct.iter_unpack("<QIIq", section.content):
            if table and names:
                (at,) = struct.unpack_from("<I", table.content, 24 * symbol)
                name = names.content[at : names.content.find(b"\0", at)]
                found[slot] = name.decode(errors="replace") or addend
    return found


@lru_cache(maxsize=32)
def _slots(binary: Binary) -> dict[int, int | str]:
    """Those of the global offset table, which the program never changes."""
    tables = [section for section in binary.sections if section.name.startswith(".got")]
    return {
        slot: value
        for slot, value in pointers(binary).items()
        if any(0 <= slot - got.address < got.size for got in tables)
    }
