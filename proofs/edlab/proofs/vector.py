"""The x86 vector instructions, lane by lane, since SLEIGH leaves most of them opaque.

Every instruction that names a vector register comes here, in its SSE, VEX or EVEX form. One that is
not in these tables is refused, and so is any that has a write mask.
"""

import re
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Protocol

import iced_x86
from iced_x86 import EncodingKind, MemorySizeExt, OpKind, Register, RegisterExt

from edlab.proofs import terms
from edlab.proofs.state import Memory, Space
from edlab.proofs.terms import StuckError, Term, binary, constant, extend, join, known, part, widen

_REGISTERS = {number: name for name, number in vars(Register).items() if name.isupper()}
_MNEMONICS = {n: name.lower() for name, n in vars(iced_x86.Mnemonic).items() if name.isupper()}
_WIDTHS = {"b": 8, "w": 16, "d": 32, "q": 64}
_FULL = 512
_LANEWISE: dict[str, Callable[[Term, Term], Term]] = {
    "add": partial(binary, "add"),
    "sub": partial(binary, "sub"),
    "mull": partial(binary, "mul"),
    "and": partial(binary, "and"),
    "andn": lambda a, b: binary("and", terms.invert(a), b),
    "or": partial(binary, "or"),
    "xor": partial(binary, "xor"),
    "muludq": lambda a, b: binary("mul", widen(part(a, 0, 32), 64), widen(part(b, 0, 32), 64)),
    "muldq": lambda a, b: binary("mul", extend(part(a, 0, 32), 64), extend(part(b, 0, 32), 64)),
}
_SHIFTS = {"ll": terms.shift_left, "rl": terms.shift_right, "ra": terms.shift_signed}


class Processor(Protocol):
    memory: Memory
    vectors: Space
    at: int

    def get(self, register: str) -> Term: ...

    def put(self, register: str, term: Term) -> None: ...


def decode(code: bytes, address: int) -> Any:
    """The instruction if it is one for this module, and otherwise None."""
    one = iced_x86.Decoder(64, code, ip=address).decode()
    if one.is_invalid:
        raise StuckError("the instruction is not valid")
    names = [_REGISTERS[one.op_register(index)] for index in range(one.op_count)]
    is_vector = any(re.fullmatch(r"([XYZ]?MM|K)\d+", name) for name in names)
    is_implicit = _MNEMONICS[one.mnemonic].startswith(("vzero", "fxrstor", "xrstor"))
    return one if is_vector or is_implicit else None


def run(one: Any, processor: Processor) -> None:
    name, is_sse = _MNEMONICS[one.mnemonic], one.encoding == EncodingKind.LEGACY
    if name == "vzeroupper":
        for number in range(16):
            processor.vectors.write(64 * number + 16, constant(0, _FULL - 128))
        return
    if one.op_mask != Register.NONE or not one.op_count:
        raise StuckError("the instruction is not modelled")
    old, *sources = (_read(one, index, processor) for index in range(one.op_count))
    name = name.removeprefix("v")
    # SSE's first operand is a source too, where the later forms have an operand for that.
    term = _result(name, old, sources, [old, *sources] if is_sse else sources)
    if term.width != old.width:
        raise StuckError("the instruction is not modelled")
    for lane in _lanes(term, min(term.width, 64)):
        lane.at = lane.at or processor.at
    register = one.op0_register
    if one.op0_kind == OpKind.MEMORY:
        processor.memory.store(_address(one, processor), term)
    elif RegisterExt.is_gpr(register):
        processor.put(_REGISTERS[RegisterExt.full_register(register)], widen(term, 64))
    else:
        whole = term if is_sse else widen(term, _FULL)
        processor.vectors.write(64 * RegisterExt.number(register), whole)


def _result(name: str, old: Term, sources: list[Term], operands: list[Term]) -> Term:
    """`sources` follow the destination. `operands` are those of the three-operand form."""
    first, last = sources[0], sources[-1]
    if re.fullmatch(r"mov(dq[au](8|16|32|64)?|[au]p[sd])", name):
        return first
    if name in ("movd", "movq"):
        return widen(part(first, 0, _WIDTHS[name[-1]]), old.width)
    if found := re.fullmatch(r"pbroadcast([dq])|broadcasts(d)|broadcastss", name):
        width = _WIDTHS[found[1]] if found[1] else 64 if found[2] else 32
        return join([part(first, 0, width)] * (old.width // width))
    if found := re.fullmatch(
        r"p(add|sub|mull)([dq])|p?(andn?|or|xor|mulu?dq)(?:[dq]|p[sd])?", name
    ):
        width, operation = _WIDTHS[found[2] or "q"], _LANEWISE[found[1] or found[3]]
        a, b = operands
        if found[3] and "mul" not in found[3]:  # Its lanes are cut when they are read.
            return operation(a, b)
        return join([*map(operation, _lanes(a, width), _lanes(b, width))])
    if (found := re.fullmatch(r"ps(ll|rl|ra)([dq])", name)) and last.width == 8:
        shift = _SHIFTS[found[1]]
        return join([shift(lane, last.number) for lane in _lanes(operands[0], _WIDTHS[found[2]])])
    if found := re.fullmatch(r"pmadd52([lh])uq", name):
        halves = map(partial(_half, 52 * (found[1] == "h")), _lanes(first, 64), _lanes(last, 64))
        return join([*map(partial(binary, "add"), _lanes(old, 64), halves)])
    if re.fullmatch(r"pternlog[dq]", name):
        return _ternary(last.number, [old, *sources[:2]])
    if found := re.fullmatch(r"pmovzx([bwd])([dq])", name):
        narrow, wide = _WIDTHS[found[1]], _WIDTHS[found[2]]
        return join([widen(lane, wide) for lane in _lanes(first, narrow)[: old.width // wide]])
    if found := re.fullmatch(r"pextr([dq])", name):
        lanes = _lanes(first, _WIDTHS[found[1]])
        return lanes[last.number % len(lanes)]
    if found := re.fullmatch(r"pinsr([dq])", name):
        lanes = _lanes(operands[0], _WIDTHS[found[1]])
        lanes[last.number % len(lanes)] = operands[1]
        return join(lanes)
    if re.fullmatch(r"insert[if](128|32x[48]|64x[24])", name):
        lanes = _lanes(first, sources[1].width)
        lanes[last.number % len(lanes)] = sources[1]
        return join(lanes)
    if re.fullmatch(r"extract[if](128|32x[48]|64x[24])", name):
        lanes = _lanes(first, old.width)
        return lanes[last.number % len(lanes)]
    if name in ("movhps", "movhpd"):
        return part(first, 64, 64) if old.width == 64 else join([part(operands[0], 0, 64), last])
    if name == "shufpd" and old.width == 128:
        return join([_lanes(operands[n], 64)[last.number >> n & 1] for n in range(2)])
    if name == "pshufd":
        operands = sources
    blocks = (_lanes(one, 128) for one in operands if one.width == old.width >= 128)
    shuffled = [_shuffle(name, last.number, *block) for block in zip(*blocks, strict=True)]
    if not shuffled:
        raise StuckError("the instruction is not modelled")
    return join(shuffled)


def _shuffle(name: str, order: int, *blocks: Term) -> Term:
    """The instructions that move words within each block of 128 bits."""
    a, b = blocks[0], blocks[-1]
    if name in ("pshufd", "shufps"):
        chosen = enumerate((a, a, b, b))
        return join([_lanes(block, 32)[order >> 2 * index & 3] for index, block in chosen])
    if name in ("pslldq", "psrldq"):
        return _SHIFTS[name[2:4]](a, 8 * order)
    if (found := re.fullmatch(r"punpck([lh])(d|qd)q", name)) and len(blocks) == 2:
        start, width = 64 * (found[1] == "h"), _WIDTHS[found[2][0]]
        halves = (_lanes(part(block, start, 64), width) for block in blocks)
        return join([lane for pair in zip(*halves, strict=True) for lane in pair])
    raise StuckError("the instruction is not modelled")


def _half(low: int, a: Term, b: Term) -> Term:
    product = binary("mul", widen(part(a, 0, 52), 104), widen(part(b, 0, 52), 104))
    return widen(part(product, low, 52), 64)


def _ternary(table: int, operands: list[Term]) -> Term:
    """A function of three bits, as the exclusive or of products of them."""
    width = operands[0].width
    result = constant(0, width)
    for subset in range(8):
        if sum(table >> row & 1 for row in range(8) if row & subset == row) % 2:
            factors = (one for index, one in enumerate(operands) if subset & 4 >> index)
            product = reduce(partial(binary, "and"), factors, constant(-1, width))
            result = binary("xor", result, product)
    return result


def _lanes(a: Term, width: int) -> list[Term]:
    return [part(a, low, width) for low in range(0, a.width, width)]


def _read(one: Any, index: int, processor: Processor) -> Term:
    kind, register = one.op_kind(index), one.op_register(index)
    if kind == OpKind.IMMEDIATE8:
        return constant(one.immediate8, 8)
    if kind == OpKind.MEMORY:
        size = MemorySizeExt.size(one.memory_size)
        term = processor.memory.read(_address(one, processor), size)
        copies = RegisterExt.size(one.op0_register) // size if one.is_broadcast else 1
        return join([term] * copies)
    if RegisterExt.is_gpr32(register) or RegisterExt.is_gpr64(register):
        return processor.get(_REGISTERS[register])
    if not RegisterExt.is_vector_register(register):
        raise StuckError("the instruction is not modelled")
    return processor.vectors.read(64 * RegisterExt.number(register), RegisterExt.size(register))


def _address(one: Any, processor: Processor) -> int:
    address: int = one.memory_displacement
    if one.segment_prefix in (Register.FS, Register.GS) or not MemorySizeExt.size(one.memory_size):
        raise StuckError("the instruction is not modelled")
    for register, factor in ((one.memory_base, 1), (one.memory_index, one.memory_index_scale)):
        if RegisterExt.is_gpr64(register):
            address += factor * known(processor.get(_REGISTERS[register]), "an address")
        elif register not in (Register.NONE, Register.RIP):
            raise StuckError("the instruction is not modelled")
    return address & terms.mask(64)
