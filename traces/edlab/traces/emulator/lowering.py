"""Thumb instructions as the few operations of emulator/lockstep.c.

It covers what compilers make of integer code. An instruction is lowered for one place on a path, so
a branch becomes a test that it goes where the path went.
"""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from typing import Any

from capstone import arm

from edlab.traces.emulator.decode import NUMBERS

SLOTS = 48

_WORD = 0xFFFFFFFF
_CONSTANT = 15
_SINGLE = re.compile(r"(ld|st)r(s?)([bhd]?)")
_EXTENSION = re.compile(r"([us])xt(a?)([bh])")
_BYTES = {"b": 1, "h": 2, "d": 4, "": 4}
_SHIFTS = ("asr", "lsl", "lsr", "ror")  # In Capstone's order.
_COMPARISONS = {"cmp": "sub", "cmn": "add", "tst": "and", "teq": "eor"}
_SYNONYMS = {"addw": "add", "subw": "sub", "movw": "mov", "movs": "mov"}


class UnknownInstructionError(Exception):
    pass


class Code(IntEnum):
    MOVE = 0
    AND = 1
    OR = 2
    XOR = 3
    ADD = 4
    SUB = 5
    MUL = 6
    MUL_HIGH = 7
    LEFT = 8
    RIGHT = 9
    RIGHT_SIGNED = 10
    BELOW = 11
    WEIGHT = 12
    LOAD = 13
    STORE = 14
    EXPECT = 15


_LOGIC = {"and": Code.AND, "bic": Code.AND, "orr": Code.OR, "orn": Code.OR, "eor": Code.XOR}


@dataclass(frozen=True)
class Slot:
    number: int


# After the registers: a word whose top bit is N, one that is zero if Z, C, and V in the top bit.
NEGATIVE, NONZERO, CARRY, OVERFLOW = FLAGS = tuple(map(Slot, range(16, 20)))
_SP, _LR = Slot(13), Slot(14)

Value = Slot | int
Operation = tuple[int, int, int, int, int]


class Lowering:
    """The `operations` of one instruction, after which the path goes to `following`."""

    def __init__(self, instruction: Any, following: int) -> None:
        if instruction is None:
            raise UnknownInstructionError
        self.operations: list[Operation] = []
        self._instruction, self._operands = instruction, instruction.operands
        self._following, self._free = following, OVERFLOW.number + 1
        self._after = instruction.address + instruction.size

    def expect_condition(self, condition: int, holds: bool) -> None:
        """The condition is in Arm's own four bits."""
        unequal = self._do(Code.BELOW, 0, NONZERO)
        at_least = self._do(Code.BELOW, self._do(Code.XOR, NEGATIVE, OVERFLOW), 1 << 31)
        tests = (
            lambda: self._do(Code.XOR, unequal, 1),
            lambda: CARRY,
            lambda: self._do(Code.RIGHT, NEGATIVE, 31),
            lambda: self._do(Code.RIGHT, OVERFLOW, 31),
            lambda: self._do(Code.AND, CARRY, unequal),
            lambda: at_least,
            lambda: self._do(Code.AND, at_least, unequal),
            lambda: 1,
        )
        self._expect(tests[condition >> 1](), holds ^ condition & 1)

    def execute(self, *, in_block: bool) -> None:
        """In an IT block, a short instruction sets no flags unless it is a comparison."""
        instruction = self._instruction
        name = _SYNONYMS.get(instruction.insn_name(), instruction.insn_name())
        sets_flags = instruction.mnemonic.partition(".")[0] == f"{name}s"
        sets_flags &= not in_block or instruction.size == 4
        if single := _SINGLE.fullmatch(name):
            self._single(single[1] == "ld", bool(single[2]), single[3])
        elif name in ("push", "pop", "ldm", "stm", "ldmdb", "stmdb"):
            self._multiple(name)
        elif name in ("b", "bl", "bx", "blx", "cbz", "cbnz"):
            self._branch(name)
        elif name in ("umull", "umlal", "umaal"):
            self._long_product(name)
        elif name in _COMPARISONS:
            self._result(_COMPARISONS[name], sets_flags=True)
        elif name != "it" and not instruction.mnemonic.startswith("nop"):
            self._write(0, self._result(name, sets_flags=sets_flags))

    def _do(self, code: Code, a: Value, b: Value) -> Slot:
        first, result = self._slot(a), self._new()
        self._emit(code, result, first, b)
        return result

    def _new(self) -> Slot:
        if self._free == SLOTS:
            raise UnknownInstructionError(self._instruction.mnemonic)
        self._free += 1
        return Slot(self._free - 1)

    def _emit(self, code: Code, to: Slot, a: Slot, b: Value) -> None:
        second = (b.number, 0) if isinstance(b, Slot) else (_CONSTANT, b & _WORD)
        self.operations.append((code, to.number, a.number, *second))

    def _set(self, to: Slot, value: Value) -> Slot:
        self._emit(Code.MOVE, to, to, value)
        return to

    def _slot(self, value: Value) -> Slot:
        return value if isinstance(value, Slot) else self._set(self._new(), value)

    def _expect(self, value: Value, wanted: int) -> None:
        slot = self._slot(value)
        self._emit(Code.EXPECT, slot, slot, wanted)

    def _not(self, value: Value) -> Value:
        return self._do(Code.XOR, value, _WORD) if isinstance(value, Slot) else ~value & _WORD

    def _register(self, register: int) -> Value:
        if register == arm.ARM_REG_PC:
            return int(self._instruction.address + 4)
        if register not in NUMBERS:
            raise UnknownInstructionError(self._instruction.mnemonic)
        return Slot(NUMBERS[register])

    def _read(self, index: int, *, sets_carry: bool = False) -> Value:
        operand = self._operands[index]
        if operand.type == arm.ARM_OP_IMM:
            value = int(operand.imm & _WORD)
            low, high = value & 0xFF, value & 0xFF00
            if sets_carry and value not in (low, low * 0x10001, high * 0x10001, low * 0x1010101):
                self._set(CARRY, value >> 31)  # It was encoded as a rotation.
            return value
        if operand.type != arm.ARM_OP_REG or operand.shift.type > len(_SHIFTS):
            raise UnknownInstructionError(self._instruction.mnemonic)
        if not operand.shift.type:
            return self._register(operand.reg)
        name = _SHIFTS[operand.shift.type - 1]
        return self._shift(name, self._register(operand.reg), operand.shift.value, sets_carry)

    def _write(self, index: int, value: Value) -> None:
        if self._operands[index].reg == arm.ARM_REG_PC:
            self._expect(self._do(Code.OR, value, 1), self._following | 1)
        else:
            self._set(self._slot(self._read(index)), value)

    def _shift(self, name: str, value: Value, count: Value, sets_carry: bool) -> Slot:
        if name == "ror":
            turn = self._do(Code.AND, count, 31)
            high = self._do(Code.LEFT, value, self._do(Code.SUB, 32, turn))
            result = self._do(Code.OR, self._do(Code.RIGHT, value, turn), high)
        else:
            code = {"lsl": Code.LEFT, "lsr": Code.RIGHT, "asr": Code.RIGHT_SIGNED}[name]
            result = self._do(code, value, count)
        if sets_carry:
            last = result if name == "ror" else self._do(code, value, self._do(Code.SUB, count, 1))
            bit = self._do(Code.RIGHT, last, 31) if name in ("lsl", "ror") else last
            change = self._do(Code.XOR, bit, CARRY)
            self._emit(
                Code.XOR, CARRY, CARRY, self._do(Code.AND, change, self._do(Code.BELOW, 0, count))
            )
        return result

    def _carrying(self, a: Value, b: Value) -> tuple[Slot, Slot]:
        total = self._do(Code.ADD, a, b)
        return total, self._do(Code.BELOW, total, b)

    def _sum(self, name: str, sets_flags: bool) -> Slot:
        a, b = self._read(-2), self._read(-1)
        if isinstance(a, int) and isinstance(b, int):
            a &= ~3  # An address, from the program counter.
        a, b = (b, a) if name == "rsb" else (a, b)
        if name not in ("adc", "sbc") and not sets_flags:
            return self._do(Code.ADD if name == "add" else Code.SUB, a, b)
        b = b if name in ("add", "adc") else self._not(b)
        partial, first = self._carrying(a, b)
        total, second = self._carrying(partial, CARRY if name[-1] == "c" else int(name != "add"))
        if sets_flags:
            self._emit(Code.OR, CARRY, first, second)
            self._emit(Code.AND, OVERFLOW, *(self._do(Code.XOR, total, x) for x in (a, b)))
        return total

    def _result(self, name: str, *, sets_flags: bool) -> Value:
        """With two operands, the first is also a source."""
        result: Value
        if name in ("add", "adc", "sub", "sbc", "rsb"):
            result = self._sum(name, sets_flags)
        elif name in (*_LOGIC, "mov", "mvn"):
            result = self._read(-1, sets_carry=sets_flags)
            result = self._not(result) if name in ("bic", "orn", "mvn") else result
            result = self._do(_LOGIC[name], self._read(-2), result) if name in _LOGIC else result
        elif name in _SHIFTS:
            count = self._read(-1)
            count = count if isinstance(count, int) else self._do(Code.AND, count, 0xFF)
            result = self._shift(name, self._read(-2), count, sets_flags)
        elif name == "rrx":
            top = self._do(Code.LEFT, CARRY, 31)
            result = self._do(Code.OR, top, self._shift("lsr", self._read(-1), 1, sets_flags))
        elif name == "mul":
            result = self._do(Code.MUL, self._read(-2), self._read(-1))
        else:
            result = self._flagless(name)
        if sets_flags:
            self._set(NEGATIVE, result)
            self._set(NONZERO, result)
        return result

    def _field(self, value: Value, low: int, bits: int, is_signed: bool) -> Slot:
        top = self._do(Code.LEFT, value, 32 - low - bits)
        return self._do(Code.RIGHT_SIGNED if is_signed else Code.RIGHT, top, 32 - bits)

    def _flagless(self, name: str) -> Value:
        read, numbers = self._read, [operand.imm for operand in self._operands[-2:]]
        if extension := _EXTENSION.fullmatch(name):
            field = self._field(read(-1), 0, 8 * _BYTES[extension[3]], extension[1] == "s")
            return self._do(Code.ADD, read(1), field) if extension[2] else field
        if name in ("ubfx", "sbfx"):
            return self._field(read(1), numbers[0], numbers[1], name == "sbfx")
        if name in ("bfi", "bfc", "movt"):
            low, bits = (16, 16) if name == "movt" else numbers
            placed = self._do(Code.LEFT, 0 if name == "bfc" else read(1), low)
            change = self._do(Code.AND, self._do(Code.XOR, placed, read(0)), 2**bits - 1 << low)
            return self._do(Code.XOR, read(0), change)
        if name in ("mla", "mls"):
            product = self._do(Code.MUL, read(1), read(2))
            return self._do(Code.ADD if name == "mla" else Code.SUB, read(3), product)
        if name == "rev":
            parts = [
                self._do(Code.LEFT, self._field(read(1), low, 8, False), 24 - low)
                for low in range(0, 32, 8)
            ]
            return reduce(lambda a, b: self._do(Code.OR, a, b), parts)
        if name == "clz":
            smeared = read(1)
            for count in (1, 2, 4, 8, 16):
                smeared = self._do(Code.OR, smeared, self._do(Code.RIGHT, smeared, count))
            return self._do(Code.SUB, 32, self._do(Code.WEIGHT, smeared, 0))
        if name == "adr":
            return int((self._instruction.address + 4 & ~3) + numbers[1])
        raise UnknownInstructionError(self._instruction.mnemonic)

    def _long_product(self, name: str) -> None:
        low, high = (self._do(c, self._read(2), self._read(3)) for c in (Code.MUL, Code.MUL_HIGH))
        for index in range(("umull", "umlal", "umaal").index(name)):
            low, carry = self._carrying(low, self._read(index))
            self._emit(Code.ADD, high, high, carry)
        self._write(1, self._do(Code.ADD, high, self._read(1)) if name == "umlal" else high)
        self._write(0, low)

    def _branch(self, name: str) -> None:
        is_taken = self._following != self._after
        if name in ("cbz", "cbnz"):
            self._expect(self._do(Code.BELOW, 0, self._read(0)), is_taken == (name == "cbnz"))
        elif name in ("bx", "blx"):
            self._expect(self._read(0), self._following | 1)
        elif self._instruction.cc != arm.ARM_CC_AL:
            self.expect_condition(self._instruction.cc - arm.ARM_CC_EQ, is_taken)
        if name in ("bl", "blx"):
            self._set(_LR, self._after | 1)

    def _transfer(self, loads: bool, indices: range, base: Value, offset: int, width: int) -> None:
        """Registers to or from consecutive places."""
        slots = [self._slot(self._read(index)) for index in indices]
        address = self._set(self._new(), base) if base in slots else self._slot(base)
        for place, (index, slot) in enumerate(zip(indices, slots, strict=True)):
            code, at = Code.LOAD if loads else Code.STORE, offset + 4 * place & _WORD
            self.operations.append((code, slot.number, address.number, width, at))
            if loads and self._operands[index].reg == arm.ARM_REG_PC:
                self._write(index, slot)

    def _single(self, loads: bool, is_signed: bool, size: str) -> None:
        count = 2 if size == "d" else 1
        place, *after = self._operands[count:]
        base = address = self._register(place.mem.base)
        if isinstance(base, int):
            address = base & ~3
        if place.mem.index:
            index = self._do(Code.LEFT, self._register(place.mem.index), place.shift.value)
            address = self._do(Code.ADD, base, index)
        self._transfer(loads, range(count), address, place.mem.disp, _BYTES[size])
        if is_signed:
            self._write(0, self._field(self._read(0), 0, 8 * _BYTES[size], True))
        if isinstance(base, Slot) and (after or self._instruction.op_str.endswith("!")):
            self._emit(Code.ADD, base, base, after[0].imm if after else place.mem.disp)

    def _multiple(self, name: str) -> None:
        is_stack = name in ("push", "pop")
        base = _SP if is_stack else self._slot(self._read(0))
        indices = range(not is_stack, len(self._operands))
        change = 4 * len(indices) * (-1 if name in ("push", "ldmdb", "stmdb") else 1)
        self._transfer(name.startswith(("ld", "pop")), indices, base, min(change, 0), 4)
        if is_stack or "!" in self._instruction.op_str:
            self._emit(Code.ADD, base, base, change)
