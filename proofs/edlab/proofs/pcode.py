"""Translate machine code into p-code, with Ghidra's SLEIGH, and mend what that gets wrong."""

from functools import cache, partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

import iced_x86
import pypcode

from edlab.binary.symbols import Architecture, Binary
from edlab.proofs import neon, vector
from edlab.proofs.conventions import CONVENTIONS
from edlab.proofs.polynomials import twos
from edlab.proofs.state import read_only
from edlab.proofs.terms import OutsideError, StuckError

_X86_FLAGS = ("CF", "OF", "SF", "ZF", "AF", "PF")
_SBC = ["INT_SUB", "INT_LESS", "INT_ZEXT", "INT_LESS", "BOOL_OR"]


class Place(NamedTuple):
    space: str
    offset: int
    size: int


class _Operation(NamedTuple):
    name: str
    output: Place | None
    inputs: list[Place]


def _place(node: Any) -> Place:
    return Place(node.space.name, node.offset, node.size)


@cache
def _sleigh(architecture: Architecture) -> Any:
    context = pypcode.Context(CONVENTIONS[architecture].language)
    if architecture is Architecture.ARM:
        context.setVariableDefault("TMode", 1)
    return context


@cache
def registers(architecture: Architecture) -> dict[str, Place]:
    return {name: _place(node) for name, node in _sleigh(architecture).registers.items()}


def decode(binary: Binary, address: int) -> tuple[int, Any]:
    """An instruction's length, and its p-code or else what runs it on vectors."""
    architecture = binary.architecture
    if not (code := read_only(binary, address, 20)):
        raise OutsideError("it calls code that is not in its file")
    if architecture is Architecture.X86_64 and (found := vector.decode(code, address)):
        return found.len, partial(vector.run, found)
    sleigh, count = _sleigh(architecture), 1
    if architecture is Architecture.ARM and code[1:2] == b"\xbf" and (pattern := code[0] & 15):
        # IT is taken as one with the instructions that it governs. SLEIGH remembers their
        # conditions by address, so they get a translator of their own.
        sleigh, count = _sleigh.__wrapped__(architecture), 5 - twos(pattern)
    if architecture is Architecture.ARM:
        for _, length, *text in islice(binary.decode_quickly(address, len(code)), count):
            if (modelled := neon.decode(*text)) and count > 1:
                raise StuckError("the instruction is not modelled")
            if modelled:
                return length, modelled
    try:
        listed = sleigh.translate(code, address, max_instructions=count).ops
    except (pypcode.BadDataError, pypcode.UnimplError, pypcode.LowlevelError) as error:
        raise StuckError("the instruction is not modelled") from error
    marks = [index for index, one in enumerate(listed) if one.opcode.name == "IMARK"]
    if len(marks) != count:
        raise StuckError("the instruction is not modelled")
    operations, following = [], address
    for start, end in pairwise([*marks, len(listed)]):
        own = code[following - address :]
        following += listed[start].inputs[0].size
        for index in range(start + 1, end):
            operations.append(_operation(listed[index], following, end - index))
        flags = map(registers(architecture).get, _doubtful_flags(architecture, own))
        operations += [_Operation("UNKNOWN", flag, []) for flag in flags]
    return following - address, _with_plain_borrows(operations)


def _with_plain_borrows(operations: list[_Operation]) -> list[_Operation]:
    """SLEIGH gives the carry of Thumb's SBC as b < a or a - b < c, which no chain telescopes."""
    for index in range(len(operations) - 4):
        difference, less, bit, equal, either = found = operations[index : index + 5]
        if [one.name for one in found] == _SBC and (
            less.inputs == difference.inputs[::-1]
            and equal.inputs == [difference.output, bit.output]
            and either.inputs == [less.output, equal.output]
        ):
            inputs = [*difference.inputs, *bit.inputs]
            operations[index + 4] = _Operation("SBC_CARRY", either.output, inputs)
    return operations


def _doubtful_flags(architecture: Architecture, code: bytes) -> list[str]:
    """Those that an instruction leaves undefined, or that SLEIGH is known to get wrong."""
    if architecture is Architecture.X86_64:
        one = iced_x86.Decoder(64, code).decode()
        flags = [x for x in _X86_FLAGS if one.rflags_undefined & getattr(iced_x86.RflagsBits, x)]
        return flags + ["OF"] * (one.mnemonic == iced_x86.Mnemonic.SHR)
    # A wide AND, BIC, ORR, ORN or EOR that sets flags takes its carry from the shifter.
    first, second = int.from_bytes(code[:2], "little"), int.from_bytes(code[2:4], "little")
    has_register = first & 0xFE10 == 0xEA10 and first != 0xEA5F  # That one is a plain shift.
    has_immediate = first & 0xFA10 == 0xF010 and not second >> 15
    is_logical = (has_register or has_immediate) and first >> 5 & 15 <= 4
    return ["CY"] * (architecture is Architecture.ARM and is_logical)


def _operation(one: Any, following: int, to_end: int) -> _Operation:
    """A branch to the following instruction becomes a skip of `to_end` operations."""
    name, inputs = one.opcode.name, [*map(_place, one.inputs)]
    if name == "CALLOTHER":  # An operation that SLEIGH only names.
        name, inputs = one.inputs[0].getUserDefinedOpName(), inputs[1:]
    if name == "POPCOUNT":  # x86 sets a parity flag at nearly every step. No arithmetic reads it.
        name = "UNKNOWN"
    if name in ("BRANCH", "CBRANCH") and inputs[0][:2] == ("ram", following):
        inputs[0] = Place("const", to_end, 4)
    return _Operation(name, one.output and _place(one.output), inputs)
