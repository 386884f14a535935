"""What a Thumb instruction does to data, in the form that emulator/machine.h defines."""

import re
from collections.abc import Iterable
from typing import Any

import capstone
from capstone import arm

NUMBERS = {
    **{arm.ARM_REG_R0 + number: number for number in range(13)},
    arm.ARM_REG_SP: 13,
    arm.ARM_REG_LR: 14,
}
_SINGLE = re.compile(r"(ld|st)r(?:ex)?s?([bhd]?)t?")
_MULTIPLE = re.compile(r"(ld|st)m.*|push|pop")
_WIDTHS = {"b": 1, "h": 2}
_DECODED = 1 << 63
_NONE = 15
_NO_STORE = _NONE << 16 | _NONE << 20
NO_DETAIL = _NO_STORE | 0xFFFF


def _mask(registers: Iterable[int]) -> int:
    return sum({1 << NUMBERS[register] for register in registers if register in NUMBERS})


class Decoder:
    def __init__(self, image: bytes, start: int) -> None:
        self._image, self._start = image, start
        self._capstone = capstone.Cs(
            capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS
        )
        self._capstone.detail = True

    def instruction(self, address: int) -> Any:
        """Capstone's, or None."""
        offset = address - self._start
        return next(self._capstone.disasm(self._image[offset : offset + 4], address, 1), None)

    def effect(self, address: int) -> int:
        if not (instruction := self.instruction(address)):
            return _DECODED
        written, moved, width = _effect(instruction)
        return _DECODED | width << 32 | moved << 16 | written

    def detail(self, address: int) -> int:
        one = self.instruction(address)
        ports, store = (_ports(one), _store(one)) if one else ([], _NO_STORE)
        ports += [_NONE] * (4 - len(ports))
        return _DECODED | store | sum(number << 4 * port for port, number in enumerate(ports))

    def transfers(self, address: int) -> int:
        return (self.effect(address) >> 16 & 0x7FFF).bit_count()

    def written(self, address: int) -> list[int]:
        """The numbers of the registers that an instruction writes."""
        mask = self.effect(address)
        return [number for number in NUMBERS.values() if mask >> number & 1]


def _effect(instruction: Any) -> tuple[int, int, int]:
    """Capstone's own list of accesses is unreliable for transfers, so theirs is worked out."""
    name, operands = instruction.insn_name(), instruction.operands
    registers = [operand.reg for operand in operands if operand.type == arm.ARM_OP_REG]
    if single := _SINGLE.fullmatch(name):
        moved = _mask(registers[: 2 if single[2] == "d" else 1])
        bases = [operand.mem.base for operand in operands if operand.type == arm.ARM_OP_MEM]
        post_indexed = operands[-1].type != arm.ARM_OP_MEM or "]," in instruction.op_str
        base = _mask(bases) if instruction.writeback or post_indexed else 0
        return base | (moved if single[1] == "ld" else 0), moved, _WIDTHS.get(single[2], 4)
    if _MULTIPLE.fullmatch(name):
        if name in ("push", "pop"):
            base, moved = _mask([arm.ARM_REG_SP]), _mask(registers)
        else:
            base = _mask(registers[:1]) if "!" in instruction.op_str else 0
            moved = _mask(registers[1:])
        return base | (moved if name.startswith(("ld", "pop")) else 0), moved, 4
    return _mask(instruction.regs_access()[1]), 0, 4


def _ports(instruction: Any) -> list[int]:
    """The registers at the ALU's ports: two operands, and then what a multiplication adds."""
    name = instruction.insn_name()
    if _SINGLE.fullmatch(name) or _MULTIPLE.fullmatch(name):
        return []
    operands = [operand for operand in instruction.operands if operand.type == arm.ARM_OP_REG]
    read = [NUMBERS.get(one.reg, _NONE) for one in operands if one.access & capstone.CS_AC_READ]
    if name in ("umaal", "umlal", "smlal"):
        numbers = [NUMBERS.get(one.reg, _NONE) for one in operands]
        return numbers[2:] + numbers[:2]
    # A move, a shift and the like take their one register as the second operand.
    has_immediate = any(operand.type == arm.ARM_OP_IMM for operand in instruction.operands)
    is_first = has_immediate and name not in ("lsl", "lsr", "asr", "ror")
    return [_NONE, *read] if len(read) == 1 and not is_first else read[:4]


def _store(instruction: Any) -> int:
    name, operands = instruction.insn_name(), instruction.operands
    numbers = [NUMBERS.get(one.reg, _NONE) for one in operands if one.type == arm.ARM_OP_REG]
    index, shift, order = _NONE, 0, 0
    if name.startswith("str") and _SINGLE.fullmatch(name):
        (place,) = (operand for operand in operands if operand.type == arm.ARM_OP_MEM)
        base, index = NUMBERS.get(place.mem.base, _NONE), NUMBERS.get(place.mem.index, _NONE)
        offset = 0 if "]," in instruction.op_str else place.mem.disp
        shift = place.shift.value
        if name == "strd":
            order = (numbers[0] > numbers[1]) | (numbers[0] == numbers[1]) << 1
    elif name == "push":
        base, offset = NUMBERS[arm.ARM_REG_SP], -4 * len(numbers)
    elif name.startswith("stm"):
        base, offset = numbers[0], -4 * len(numbers[1:]) * name.endswith("db")
    else:
        return _NO_STORE
    return int(base << 16 | index << 20 | shift << 24 | order << 26 | (offset & 0xFFFF) << 32)
