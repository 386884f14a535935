"""What the lab needs to know about single instructions, on each architecture."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import capstone
from capstone import arm64_const, x86_const

from edlab.binary import flow, symbols
from edlab.binary.flow import Flow, Instruction
from edlab.binary.symbols import Architecture, Binary
from edlab.ct.sites.wire import (
    FIRST_VECTOR_REGISTER,
    FIRST_X87_REGISTER,
    NO_REGISTER,
    Operand,
    Patch,
    Place,
    Probe,
    ProbeKind,
)

_X86 = (Architecture.X86_64, Architecture.I386)
_STRETCH, _LONGEST_TEST, _MOST_BEFORE = 256, 32, 6
_TESTS_RESULT = re.compile(r"([er]ax), \1")
_CONSTANT = re.compile(r"(?:, |\[(?!rip)\w+ [-+] )-?(0x[0-9a-f]+)\]?$")
_DIVISION = re.compile(r"[isu]?div|v?(div|sqrt)[sp][sd]$|fi?div|fprem|fsqrt|vdiv|vsqrt")
# AMD's processors before Zen 3 take a step for each bit in the mask of PDEP and PEXT. Many
# take one for each place by which RCL or RCR rotates.
_MICROCODED = re.compile(r"p(dep|ext)|rc[lr]|f(sin|cos|sincos|pa?tan|yl2x(p1)?|2xm1|scale|bstp)")


def _x86_registers(order: str) -> dict[str, tuple[int, int]]:
    """Each name of a register, with its number in the signal context and its shift."""
    table = {}
    for number, name in enumerate(order.split()):
        if name[0] == "r":
            aliases = [name, f"{name}d", f"{name}w", f"{name}b"]
        else:
            aliases = [f"r{name}", f"e{name}", name, f"{name.removesuffix('x')}l"]
            if name[1] == "x":
                table[f"{name[0]}h"] = number, 8
        table.update(dict.fromkeys(aliases, (number, 0)))
    return table


_REGISTERS = {
    Architecture.X86_64: {
        **_x86_registers("r8 r9 r10 r11 r12 r13 r14 r15 di si bp bx dx ax cx sp"),
        **{f"{width}mm{n}": (FIRST_VECTOR_REGISTER + n, 0) for width in "xyz" for n in range(32)},
        **{f"st({number})": (FIRST_X87_REGISTER + number, 0) for number in range(8)},
    },
    Architecture.I386: _x86_registers("gs fs es ds di si bp sp bx dx cx ax"),
    Architecture.AARCH64: {
        **{f"{width}{number}": (number, 0) for width in "xw" for number in range(31)},
        "fp": (29, 0),
        "lr": (30, 0),
        "sp": (31, 0),
    },
    Architecture.ARM: {
        name: (number, 0)
        for number, name in enumerate(
            [*(f"r{n}" for n in range(9)), "sb", "sl", "fp", "ip", "sp", "lr"]
        )
    },
}


def binary_of(place: Place) -> Binary | None:
    """None for code that has no file, such as the vDSO's."""
    return symbols.load(place.module) if place.module.is_file() else None


def decode(place: Place) -> Any:
    binary = binary_of(place)
    return next(iter(binary.instructions(place.offset)), None) if binary else None


def instruction_at(place: Place) -> Instruction | None:
    binary = binary_of(place)
    return flow.instruction_at(binary, place.offset) if binary else None


def function_name(place: Place) -> str:
    """Or else the name of the library."""
    binary = binary_of(place)
    function = binary and binary.function_at(place.offset)
    return function.name if function else place.module.name


def function_around(place: Place) -> Place:
    """The start of its function, or else the place itself."""
    binary = binary_of(place)
    function = binary and flow.function_around(binary, place.offset)
    return place._replace(offset=function.start) if function else place


def call_before(returns_to: Place) -> Place:
    """The call that pushed a return address.

    Read backwards, x86 is ambiguous: `call r15` ends in the bytes of `call rdi`.
    """
    binary = binary_of(returns_to)
    calls = []
    for size in (5, 6, 2, 3, 4, 7) if binary and binary.architecture in _X86 else (4, 2):
        call = decode(place := returns_to._replace(offset=returns_to.offset - size))
        if call and call.size == size and call.group(capstone.CS_GRP_CALL):
            calls.append(place)
    if binary and calls[1:] and (function := flow.function_around(binary, returns_to.offset - 1)):
        starts = {one.address for one in flow.listing(binary, function.start, returns_to.offset)}
        calls.sort(key=lambda place: place.offset not in starts)
    return next(iter(calls), returns_to._replace(offset=returns_to.offset - 1))


def system_call_before(after: Place) -> Place:
    one = instruction_at(call := after._replace(offset=after.offset - 2))
    return call if one and one.mnemonic == "syscall" else after


def test_of_result(call: Place) -> Instruction | None:
    """The branch on whether a call returned 0, if that comes before any other jump."""
    binary = symbols.load(call.module)
    first, *rest = flow.listing(binary, call.offset, call.offset + _LONGEST_TEST)
    end = next((at for at, later in enumerate(rest) if later.flow is not Flow.ON), 0)
    tests = (one for one in rest[:end] if one.mnemonic in ("test", "cmp"))
    is_tested = [bool(_TESTS_RESULT.fullmatch(one.operands)) for one in tests][-1:] == [True]
    return (
        rest[end]
        if first.flow is Flow.CALL and is_tested and rest[end].flow is Flow.BRANCH
        else None
    )


def before(place: Place) -> list[Instruction]:
    """The last few instructions of its function that lie before it."""
    binary = symbols.load(place.module)
    function = flow.function_around(binary, place.offset) or range(place.offset, place.offset)
    return list(flow.listing(binary, function.start, place.offset))[-_MOST_BEFORE:]


def call_tested_by(decision: Place) -> Place | None:
    """The call just before it, if it goes by what that returned."""
    is_tested = False
    for one in reversed(before(decision)):
        if one.flow is not Flow.ON:
            is_call = is_tested and one.flow is Flow.CALL
            return decision._replace(offset=one.address) if is_call else None
        is_tested |= one.mnemonic in ("test", "cmp") and one.operands.startswith(("eax", "rax"))
    return None


def constants_before(branch: Place) -> Iterator[int]:
    """Those that it may compare with. A compiler tests for a range by subtracting its start."""
    for one in before(branch):
        is_arithmetic = one.mnemonic in ("cmp", "add", "sub", "lea", "mov", "movabs")
        if is_arithmetic and (found := _CONSTANT.search(one.operands)):
            yield int(found[1], 16)


def is_prefetch(mnemonic: str) -> bool:
    return mnemonic.startswith(("prefetch", "clflush", "prfm", "prfum"))


def is_microcoded(mnemonic: str) -> bool:
    return bool(_MICROCODED.fullmatch(mnemonic))


def instructions(places: Iterable[Place]) -> Iterator[tuple[Path, Instruction]]:
    """Those that have a file and that capstone knows, decoded a stretch at a time."""
    for module, group in groupby(sorted(places), lambda place: place.module):
        binary, known = binary_of(Place(module, 0)), dict[int, Instruction]()
        for _, offset in group if binary else ():
            if binary and offset not in known:
                known = {
                    one.address: one for one in flow.listing(binary, offset, offset + _STRETCH)
                }
            if offset in known:
                yield module, known[offset]


def unseen(places: Iterable[Place]) -> list[Place]:
    """Neither tool sees a slow operation's operands, nor the address that a prefetch names."""
    return [
        Place(module, one.address)
        for module, one in instructions(places)
        if _DIVISION.match(one.mnemonic) or is_microcoded(one.mnemonic) or is_prefetch(one.mnemonic)
        if not one.mnemonic.startswith("rc") or one.operands.endswith(", cl")
    ]


def inverted(place: Place) -> Patch | None:
    """The conditional branch with its condition negated."""
    branch, binary = decode(place), binary_of(place)
    if not (branch and binary and flow.flow_of(branch.mnemonic) is Flow.BRANCH):
        return None
    if binary.architecture in _X86:
        if branch.mnemonic.startswith("loop") or branch.mnemonic.endswith("cxz"):
            return None
        bit = 8 * (branch.imm_offset - 1)
    elif binary.architecture is Architecture.AARCH64:
        bit = 0 if branch.mnemonic[0] == "b" else 24
    elif not binary.is_thumb(place.offset):
        bit = 28
    else:
        bit = 11 if branch.mnemonic[0] == "c" else 8 if branch.size == 2 else 6
    word = int.from_bytes(branch.bytes, "little") ^ 1 << bit
    return Patch(place, word.to_bytes(branch.size, "little"))


def operand_probe(place: Place) -> Probe | None:
    """None if the lab cannot read the operands, as with Arm's floating-point divisions."""
    one, family = decode(place), symbols.load(place.module).architecture
    try:
        if is_prefetch(one.mnemonic):
            operands = [_named_address(family, one)]
        elif family not in _X86:
            names = [one.reg_name(operand.reg) for operand in one.operands[-2:]]
            operands = [_register(family, name, 8 if name[0] == "x" else 4) for name in names]
        elif one.mnemonic in ("div", "idiv"):
            size = one.operands[0].size
            halves = [_register(family, name, size) for name in ("ax", "dx" if size > 1 else "ah")]
            operands = [_x86_operand(family, one, one.operands[0]), *halves]
        elif one.mnemonic[0] == "f":
            # The x87 names st(0) only at times, and some name neither of their two operands.
            has_two = one.mnemonic.startswith(("fprem", "fpatan", "fyl2x", "fscale"))
            implied = ["st(0)", "st(1)"] if has_two else ["st(0)"]
            operands = [_register(family, name, 10) for name in implied]
            operands += [
                _x86_operand(family, one, source)
                for source in one.operands
                if one.mnemonic != "fbstp"
            ]
        else:
            sources = one.operands[-2 if "div" in one.mnemonic else -1 :]
            operands = [_x86_operand(family, one, source) for source in sources]
            if size := {"ss": 4, "sd": 8}.get(one.mnemonic[-2:]):
                operands = [operand._replace(size=size) for operand in operands]
    except KeyError:
        return None
    return _probe(place, ProbeKind.OPERANDS, one, operands)


def store_probe(place: Place, values: int, offsets: int) -> Probe | None:
    """None for a store that names no address, such as a push. Those only copy."""
    one, family = decode(place), symbols.load(place.module).architecture
    if one is None or one.group(capstone.CS_GRP_CALL):
        return None
    try:
        probe = _probe(place, ProbeKind.STORE, one, [_named_address(family, one)])
        return replace(probe, values=values, offsets=offsets)
    except KeyError:
        return None


@lru_cache(maxsize=256)
def switch_cases(place: Place) -> list[Place]:
    """Where an indirect jump may go: the code of its function that nothing else leads to."""
    binary = symbols.load(place.module)
    function = flow.function_around(binary, place.offset) or range(0)
    listed = flow.listing(binary, function.start, function.stop) if function else ()
    real = [one for one in listed if "nop" not in one.mnemonic and one.mnemonic != "int3"]
    led_to = sorted({function.start}.union(*(one.successors for one in real)))
    return [
        place._replace(offset=one.address)
        for before, one in pairwise(real)
        if bisect_left(led_to, before.end) == bisect_left(led_to, one.end)
    ]


def watch_probe(place: Place) -> Probe:
    return Probe(place, ProbeKind.WATCH, is_thumb=symbols.load(place.module).is_thumb(place.offset))


def value_probe(place: Place) -> Probe | None:
    """For the operands of a division, a string's count, or the addresses that others use."""
    one, family = decode(place), symbols.load(place.module).architecture
    if one is None or flow.flow_of(one.mnemonic) is not Flow.ON:
        return None
    if _DIVISION.match(one.mnemonic) or is_microcoded(one.mnemonic):
        return operand_probe(place)
    if family in _X86 and one.mnemonic.startswith("rep"):
        pointers = (each.mem.base for each in one.operands if each.type == x86_const.X86_OP_MEM)
        names = "cx", *map(one.reg_name, pointers)
        return _probe(place, ProbeKind.OPERANDS, one, [_register(family, at, 4) for at in names])
    try:
        return _probe(place, ProbeKind.OPERANDS, one, [_named_address(family, one)])
    except KeyError:
        return None


def branch_probe(place: Place, side: Place) -> Probe | None:
    """For the first time that a branch of x86 goes to this side."""
    if symbols.load(place.module).architecture not in _X86 or not inverted(place):
        return None
    one = decode(place)
    target = Operand(8, displacement=one.operands[0].imm, from_module=True)
    condition, jumps = one.bytes[one.imm_offset - 1] & 15, side.offset == target.displacement
    return Probe(
        place, ProbeKind.BRANCH, one.size, values=condition, operands=(target,), offsets=jumps
    )


def _probe(place: Place, kind: ProbeKind, one: Any, operands: list[Operand]) -> Probe:
    is_thumb = symbols.load(place.module).is_thumb(place.offset)
    relative = one.disp_offset if any(operand.from_module for operand in operands) else 0
    return Probe(place, kind, one.size, is_thumb, relative, operands=tuple(operands))


def _register(family: Architecture, name: str, size: int) -> Operand:
    number, shift = _REGISTERS[family][name]
    return Operand(size, number, shift=shift)


def _address(family: Architecture, one: Any, memory: Any, scale: int) -> Operand:
    base, index = (
        _REGISTERS[family][one.reg_name(register)][0] if register else NO_REGISTER
        for register in (memory.base, memory.index)
    )
    return Operand(8, base, index, scale, memory.disp)


def _named_address(family: Architecture, one: Any) -> Operand:
    """The address in an instruction of x86 or AArch64. Raises KeyError if it has none."""
    memory = {operand.type: operand for operand in one.operands}
    if family in _X86:
        operand = _x86_operand(family, one, memory[x86_const.X86_OP_MEM])
        return operand._replace(size=8, in_memory=False)
    target = memory[arm64_const.ARM64_OP_MEM]
    return _address(family, one, target.mem, 1 << target.shift.value)


def _x86_operand(family: Architecture, one: Any, operand: Any) -> Operand:
    """Raises KeyError for one that the harness cannot evaluate."""
    if operand.type == x86_const.X86_OP_REG:
        return _register(family, one.reg_name(operand.reg), operand.size)
    memory = operand.mem
    if memory.segment in (x86_const.X86_REG_FS, x86_const.X86_REG_GS):
        raise KeyError(memory.segment)
    if memory.base == x86_const.X86_REG_RIP:
        address = Operand(8, displacement=one.address + one.size + memory.disp, from_module=True)
    else:
        address = _address(family, one, memory, memory.scale)
    return address._replace(size=operand.size, in_memory=True)
