"""How each x86-64 instruction passes taint on, from what iced-x86 says that it reads and writes.

The rules err towards more taint. They are packed as in rule.h.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cache, lru_cache
from types import ModuleType
from typing import Any, NamedTuple

import iced_x86 as iced
from iced_x86 import FlowControl, OpAccess, OpKind, Register, RegisterExt

from edlab.ct.sites.code import is_microcoded

_READS, _WRITES, _KEEPS, _FROM_COUNTER, _FROM_THREAD, _REPEATS = (1 << bit for bit in range(6))
_NONE, _COUNT, _STACK, _FIRST_VECTOR, _X87 = 0xFF, 1, 4, 16, 56
_MAX_PARTS, _MAX_ACCESSES = 8, 2
_RULE = struct.Struct("<Q32s32sHHHBB")
_ACCESS = struct.Struct("<QIBBBB")
_FLAGS_OF: dict[object, int] = {
    OpAccess.READ: _READS,
    OpAccess.COND_READ: _READS,
    OpAccess.WRITE: _WRITES,
    OpAccess.COND_WRITE: _WRITES | _KEEPS,
    OpAccess.READ_WRITE: _READS | _WRITES,
    OpAccess.READ_COND_WRITE: _READS | _WRITES | _KEEPS,
}
_COPIES = re.compile(r"mov(zx|s[bwq])?|stos.|v?mov(dq[au]\d*|[au]p[sd]|nt\w+)")
_DIVIDES = re.compile(r"i?div|v?(div|sqrt)[sp][sdh]|fi?divr?p?|fprem1?|fsqrt")
_FLOATS = re.compile(
    r"v?(h?add|h?sub|addsub|mul|dp|scalef)[sp][sdh]|vfn?m(add|sub)\w+|v?cvt[sp][sd]2[sp][sd]"
    r"|fi?(add|subr?|mul)p?"
)
# These leave flags in MXCSR, which has the second of the x87's marks. The others are sites anyway.
_RAISE_FLAGS = re.compile(r"v?(cvt.*|(u?comi|cmp|round|rndscale|min|max)[sp][sdh])")
_OF_FLAGS = {"stmxcsr": _READS, "ldmxcsr": _WRITES}
# A compiler may put a secret and a counter side by side in one of these.
_LANEWISE = re.compile(r"v?p((add|sub)[bwdq]|(andn?|x?or)[dq]?)")
_SHIFTS = re.compile(r"v?ps(ll|rl|ra)[wdq]")
# OpenSSL's SHA-2 fills the upper half of each register from the stack, for want of a next block.
_WITHIN_HALVES = re.compile(r"vp(alignr|shuf[bd]|s[lr]ldq)")
_INSERTS = {"vinserti128": 16, "vinsertf128": 16, "vpinsrq": 8, "vpinsrd": 4}
_LANES = {"w": 2, "d": 4, "q": 8}
# These work on the lowest lane, and leave what may be stale in the rest of their destination.
_SCALAR = re.compile(
    r"(?P<both>add|sub|mul|div|min|max|u?comi)?(sqrt|round|cvtt?s(?P<from>.)2)?s(?P<to>[isd])"
)
# These move a piece of a vector register, whose other bytes may be stale: from where, and to where.
_HALVES = {
    "hlps": (8, 0),
    "lhps": (0, 8),
    "hps": (8, 8),
    "hpd": (8, 8),
    "lps": (0, 0),
    "lpd": (0, 0),
}
_SAME_AS = {"punpcklqdq": "movlhps", "unpcklpd": "movlhps"}
_PIECE = re.compile(rf"mov(?P<half>{'|'.join(_HALVES)})|(?P<kind>v?mov|v?pextr|pinsr)[bwdq]")
_TESTS_LANES = re.compile(r"v?p((cmp(?P<how>eq|gt|u?)|testn?m)[bwdq]|test)")
_STRINGS = re.compile(r"(movs|stos|lods|cmps|scas)[bwdq]")
# These leave every value, or at least every secret, where it was.
_IDLE = re.compile(r"nop|reservednop|syscall")
_STATES = re.compile(r"f?x(save|rstor)\w*")
# So many bytes of each of the first 16 vector registers outlast these.
_ZEROES = {"vzeroall": 0, "vzeroupper": 16}
# Given one register twice, the result of these does not depend on it.
_CANCELS = re.compile(r"sbb|v?pcmp(eq|gt).|kxn?or.")
# What these give may become a mask, and so is secret. Whether they succeeded is not.
_DRAWS = ("rdrand", "rdseed")
_JUMPS = (
    FlowControl.CONDITIONAL_BRANCH,
    FlowControl.INDIRECT_BRANCH,
    FlowControl.INDIRECT_CALL,
    FlowControl.RETURN,
)


class _Kind(IntEnum):
    UNKNOWN = 1
    MIXES = 2
    MOVES = 3
    JUMPS = 4
    DIVIDES = 5
    DRAWS = 6
    SWAPS = 7
    FLOATS = 8
    LANES = 9
    ZEROES = 10
    STATE = 11
    EQUATES = 12
    ORDERS = 13


# A register's number, the first of its bytes and their count, and what is done with them.
_Part = tuple[int, int, int, int]


class _Piece(NamedTuple):
    """Its offsets are those in vector registers. With no `destination`, it fills all of one."""

    source: int
    destination: int | None
    size: int


@cache
def _names(constants: ModuleType) -> dict[int, str]:
    return {value: name.lower() for name, value in vars(constants).items() if name.isupper()}


@lru_cache(maxsize=1 << 18)
def rule_of(code: bytes) -> bytes:
    one = iced.Decoder(64, code).decode()
    name = _names(iced.Mnemonic)[int(one.mnemonic)]
    if _IDLE.fullmatch(name):
        return _RULE.pack(0, b"", b"", 0, 0, 0, _Kind.MIXES, 0)
    if name in _ZEROES:
        return _RULE.pack(0, b"", b"", 0, 0, 0, _Kind.ZEROES, _ZEROES[name])
    info = iced.InstructionInfoFactory().info(one)
    if _STATES.fullmatch(name):
        return _of_state(one, info, name)
    is_string = one.is_string_instruction and bool(_STRINGS.fullmatch(name))
    piece = _piece(one, name)
    kind = _Kind.MOVES if piece else _kind(one, name, is_string=is_string)
    parts = list(dict.fromkeys(_parts(one, info, name, kind)))
    if piece:
        parts = list(_narrowed(one, parts, piece))
    elif scalar := _SCALAR.fullmatch(name):
        parts = list(_in_lowest_lane(one, parts, scalar))
    accesses = [_access(one, use, name) for use in info.used_memory()]
    if len(parts) > _MAX_PARTS or len(accesses) > _MAX_ACCESSES:
        kind = _Kind.UNKNOWN
    return _RULE.pack(
        sum(1 << number for number in _steering(one, info, name)),
        b"".join(accesses),
        b"".join(map(bytes, parts)),
        0 if is_string else one.rflags_read,
        0 if name in _DRAWS else one.rflags_written | one.rflags_undefined,
        one.rflags_modified if name in _DRAWS else one.rflags_cleared | one.rflags_set,
        kind,
        16 if _WITHIN_HALVES.fullmatch(name) else _LANES.get(name[-1], 1),
    )


def _of_state(one: Any, info: Any, name: str) -> bytes:
    steers = sum(1 << number for number in _steering(one, info, name))
    access = _access(one, info.used_memory()[0], name)
    layout = 0 if name.startswith("f") else 2 if name.startswith("xsavec") else 1
    return _RULE.pack(steers, access, b"", 0, 0, 0, _Kind.STATE, layout)


def _kind(one: Any, name: str, *, is_string: bool) -> _Kind:
    if one.is_invalid:
        return _Kind.UNKNOWN
    if _DIVIDES.fullmatch(name) or (name[0] == "f" and is_microcoded(name)):
        return _Kind.DIVIDES
    if _FLOATS.fullmatch(name):
        return _Kind.FLOATS
    if one.code in (iced.Code.XCHG_RM64_R64, iced.Code.XCHG_R64_RAX):
        return _Kind.SWAPS if one.op0_kind == OpKind.REGISTER else _Kind.MIXES
    if _is_lanewise(one, name) and not (one.op_mask or one.is_broadcast or _is_mmx(one)):
        return _Kind.LANES
    if (test := _TESTS_LANES.fullmatch(name)) and not _is_mmx(one):
        is_equality = one.immediate8 % 4 == 0 if test["how"] in ("", "u") else test["how"] == "eq"
        return _Kind.EQUATES if is_equality else _Kind.ORDERS
    if name in _DRAWS:
        return _Kind.DRAWS
    if one.flow_control in _JUMPS or (is_string and _repeats(one) and name[:4] in ("cmps", "scas")):
        return _Kind.JUMPS
    is_plain = not one.op_mask or _is_masked_in_memory(one, name)
    return _Kind.MOVES if _COPIES.fullmatch(name) and is_plain else _Kind.MIXES


def _is_masked_in_memory(one: Any, name: str) -> bool:
    """The engine sees which bytes such a move touches. A secret mask is a site."""
    return name.startswith("vmovdq") and OpKind.MEMORY in (one.op0_kind, one.op1_kind)


def _is_lanewise(one: Any, name: str) -> bool:
    if _SHIFTS.fullmatch(name):
        return bool(one.op_kind(one.op_count - 1) == OpKind.IMMEDIATE8)
    return bool(_LANEWISE.fullmatch(name) or _WITHIN_HALVES.fullmatch(name))


def _is_mmx(one: Any) -> bool:
    return bool(RegisterExt.is_mm(one.op0_register))


def _repeats(one: Any) -> bool:
    return bool(one.is_string_instruction and (one.has_rep_prefix or one.has_repne_prefix))


@cache
def _place(register: Any) -> tuple[int, int, int] | None:
    """A register's number, and the first of its bytes and their count."""
    size, number = (
        RegisterExt.size(register),
        RegisterExt.number(RegisterExt.full_register(register)),
    )
    if RegisterExt.is_gpr(register):
        return number, register in (Register.AH, Register.CH, Register.DH, Register.BH), size
    if RegisterExt.is_vector_register(register):
        return _FIRST_VECTOR + number, 0, size
    if RegisterExt.is_k(register):
        return 48 + number, 0, size
    return (_X87, 0, 1) if RegisterExt.is_st(register) or RegisterExt.is_mm(register) else None


def _number(register: Any) -> int:
    return place[0] if (place := _place(register)) else _NONE


def _is_constant(one: Any, name: str) -> bool:
    """Whether its result owes nothing to its operands. iced-x86 itself knows of XOR and SUB."""
    if name == "cpuid":  # Most of its leaves ignore ECX, which may hold anything.
        return True
    last = one.op_count - 1
    if name in ("and", "or") and one.op1_kind not in (OpKind.REGISTER, OpKind.MEMORY):
        return bool(one.immediate(1) == (0 if name == "and" else 2**64 - 1))
    if name.startswith("vpternlog"):
        return one.immediate8 in (0, 0xFF) and not one.op_mask
    return bool(
        _CANCELS.fullmatch(name)
        and one.op_kind(last) == OpKind.REGISTER == one.op_kind(last - 1)
        and one.op_register(last) == one.op_register(last - 1)
        and not one.op_mask
    )


def _parts(one: Any, info: Any, name: str, kind: _Kind) -> Iterator[_Part]:
    """Where a stack or a string lies owes nothing to the data in it."""
    operands = {one.op_register(at) for at in range(one.op_count)}
    is_constant = _is_constant(one, name)
    if name.startswith("f"):  # iced-x86 leaves out what the x87 pushes.
        yield _X87, 0, 1, _READS | _WRITES | _KEEPS
    if _RAISE_FLAGS.fullmatch(name) and not one.is_string_instruction:
        yield _X87, 1, 1, _WRITES | _KEEPS
    if flags := _OF_FLAGS.get(name.removeprefix("v")):
        yield _X87, 1, 1, flags
    for use in info.used_registers():
        if not (place := _place(use.register)):
            continue
        flags = _FLAGS_OF.get(use.access, 0) | _KEEPS * (place[0] == _X87)
        is_named = use.register in operands
        if one.is_stack_instruction and place[0] == _STACK and not is_named:
            continue
        if one.is_string_instruction and place[0] != 0:
            continue
        if is_constant or (kind is _Kind.MOVES and not is_named):
            flags &= ~_READS
        yield *place, flags


def _piece(one: Any, name: str) -> _Piece | None:
    if name in _INSERTS and one.op0_register == one.op1_register:
        room = RegisterExt.size(one.op0_register)
        return _Piece(0, one.immediate8 * _INSERTS[name] % room, _INSERTS[name])
    has_vector = any(map(RegisterExt.is_xmm, (one.op0_register, one.op1_register)))
    if not (found := has_vector and _PIECE.fullmatch(_SAME_AS.get(name, name))):
        return None
    if found["half"]:
        return _Piece(*_HALVES[found["half"]], size=8)
    size = _LANES.get(name[-1], 1)
    at = 0 if found["kind"].endswith("mov") else one.immediate8 * size % 16
    return _Piece(at, at if found["kind"] == "pinsr" else None, size)


def _narrowed(one: Any, parts: Iterable[_Part], piece: _Piece) -> Iterator[_Part]:
    source = _number(one.op2_register if one.op_count == 4 else one.op1_register)
    for number, first, size, flags in parts:
        if number < _FIRST_VECTOR:
            yield number, first, size, flags
            continue
        if flags & _READS and number == source:
            yield number, piece.source, piece.size, _READS
        if flags & _WRITES:
            to = (first, size) if piece.destination is None else (piece.destination, piece.size)
            yield number, *to, _WRITES


def _in_lowest_lane(one: Any, parts: Iterable[_Part], scalar: re.Match[str]) -> Iterator[_Part]:
    read, written = (
        4 if kind == "s" else 8 for kind in (scalar["from"] or scalar["to"], scalar["to"])
    )
    for number, first, size, flags in parts:
        if not _FIRST_VECTOR <= number < _X87:
            yield number, first, size, flags
            continue
        if flags & _READS and (scalar["both"] or number == _number(one.op1_register)):
            yield number, 0, read, _READS
        if flags & _WRITES:
            yield number, 0, written, _WRITES


def _steering(one: Any, info: Any, name: str) -> set[int]:
    registers = [register for use in info.used_memory() for register in (use.base, use.index)]
    if name != "lea":  # A prefetch names an address, and uses no memory.
        registers += [one.memory_base, one.memory_index]
    if "maskmov" in name:
        registers.append(one.op_register(one.op_count - 1 if "dqu" in name else 1))
    if (one.is_vsib and one.op_count == 3) or name in ("pdep", "pext"):
        registers.append(one.op2_register)
    if name in ("rcl", "rcr") or (name.startswith("bt") and one.op0_kind == OpKind.MEMORY):
        registers.append(one.op1_register)
    return {*map(_number, registers), *[_COUNT] * _repeats(one)} - {_NONE}


def _access(one: Any, use: Any, name: str) -> bytes:
    flags, size = _FLAGS_OF.get(use.access, 0), use.memory_size
    displacement = use.displacement
    if _repeats(one):
        flags, size = flags & ~_KEEPS | _REPEATS, one.memory_size
    if _is_constant(one, name):
        flags &= ~_READS
    if use.segment == Register.FS:
        flags |= _FROM_THREAD
    if one.is_ip_rel_memory_operand and use.base == Register.NONE:
        flags, displacement = flags | _FROM_COUNTER, (displacement - one.len) % 2**64
    # The engine itself adds the index of each lane.
    registers = _number(use.base), _NONE if one.is_vsib else _number(use.index)
    return _ACCESS.pack(displacement, iced.MemorySizeExt.size(size), *registers, use.scale, flags)
