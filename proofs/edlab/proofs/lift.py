"""Run a function's machine code on terms.

Ghidra's SLEIGH, through pypcode, says what each instruction does in p-code, a language of some
thirty integer operations. Addresses and branches must come out as constants, so a function has one
path, and its result is one term for each limb. Whatever is not listed here is refused.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

import iced_x86
import pypcode

from edlab.binary.symbols import Architecture, Binary, Symbol
from edlab.proofs import neon, terms, vector
from edlab.proofs.polynomials import twos
from edlab.proofs.state import NOWHERE, Memory, Space, has_relocated_code, read_only
from edlab.proofs.terms import (
    OutsideError,
    StuckError,
    Term,
    binary,
    carry,
    constant,
    invert,
    known,
    part,
)

MAX_INSTRUCTIONS = 100_000
_ARGUMENTS, _STACK, _RETURN, _THREAD = 0x6000_0000, 0x7000_0000, 0x7100_0000, 0x7200_0000
_STACK_BYTES = 1 << 16
_CANARY = 0x28
_X86_FLAGS = ("CF", "OF", "SF", "ZF", "AF", "PF")


@dataclass(frozen=True)
class _Convention:
    """`link` holds the return address, or else the stack does. A function preserves `kept`.

    The stack is aligned to `alignment`, and an interrupt spares `red_zone` bytes below it.
    Data lies above `base`, so that a pointer which is cut to 32 bits points to nothing.
    """

    language: str
    arguments: Sequence[str]
    stack: str
    link: str | None
    kept: Sequence[str]
    alignment: int = 16
    red_zone: int = 0
    base: int = 1 << 40


_CONVENTIONS = {
    Architecture.X86_64: _Convention(
        "x86:LE:64:default",
        ("RDI", "RSI", "RDX", "RCX"),
        "RSP",
        None,
        ("RBX", "RBP", "R12", "R13", "R14", "R15", "DF", "FS_OFFSET", "MXCSR"),
        red_zone=128,
    ),
    Architecture.AARCH64: _Convention(
        "AARCH64:LE:64:v8A",
        ("x0", "x1", "x2", "x3"),
        "sp",
        "x30",
        (*(f"x{n}" for n in range(19, 30)), *(f"d{n}" for n in range(8, 16)), "tpidr_el0"),
    ),
    Architecture.ARM: _Convention(
        "ARM:LE:32:Cortex",
        ("r0", "r1", "r2", "r3"),
        "sp",
        "lr",
        (*(f"r{n}" for n in range(4, 12)), *(f"d{n}" for n in range(8, 16))),
        alignment=8,
        base=0,
    ),
}


def _shift(shift: Callable[[Term, int], Term]) -> Callable[[Term, Term], Term]:
    return lambda a, count: shift(a, known(count, "the length of a shift"))


def _logic(kind: str) -> Callable[[Term, Term], Term]:
    return lambda a, b: binary(kind, part(a, 0, 1), part(b, 0, 1))


def _borrow(a: Term, b: Term, bit: Term) -> Term:
    """That of a - b - bit."""
    second = carry("sub", binary("sub", a, b), terms.widen(bit, a.width))
    return binary("or", carry("sub", a, b), second)


def _shift_lanes(a: Term, counts: Term, size: Term) -> Term:
    """Each lane moves left by the signed low byte of its count."""
    width, lanes = 8 * size.number, []
    for low in range(0, a.width, width):
        lane, n = part(a, low, width), known(part(counts, low, 8), "the length of a shift")
        lanes.append(terms.shift_left(lane, n) if n < 128 else terms.shift_right(lane, 256 - n))
    return terms.join(lanes)


def _multiply_long(a: Term, b: Term, size: Term) -> Term:
    width = 8 * size.number
    x, y = (
        [terms.widen(part(one, low, width), 2 * width) for low in range(0, a.width, width)]
        for one in (a, b)
    )
    return terms.join([*map(partial(binary, "mul"), x, y)])


# A result that is narrower than its place is widened with zeros.
_OPERATIONS: dict[str, Callable[..., Term]] = {
    "COPY": lambda a: a,
    "INT_ZEXT": lambda a: a,
    "PIECE": lambda above, below: terms.join([below, above]),
    "INT_ADD": partial(binary, "add"),
    "INT_SUB": partial(binary, "sub"),
    "INT_MULT": partial(binary, "mul"),
    "INT_AND": partial(binary, "and"),
    "INT_OR": partial(binary, "or"),
    "INT_XOR": partial(binary, "xor"),
    "INT_NEGATE": invert,
    "INT_2COMP": lambda a: binary("sub", constant(0, a.width), a),
    "INT_LEFT": _shift(terms.shift_left),
    "INT_RIGHT": _shift(terms.shift_right),
    "INT_SRIGHT": _shift(terms.shift_signed),
    "INT_CARRY": partial(carry, "add"),
    "INT_SCARRY": partial(terms.overflow, "add"),
    "INT_SBORROW": partial(terms.overflow, "sub"),
    "INT_LESS": partial(carry, "sub"),
    "INT_SLESS": partial(carry, "sub", signed=True),
    "INT_LESSEQUAL": lambda a, b: invert(carry("sub", b, a)),
    "INT_SLESSEQUAL": lambda a, b: invert(carry("sub", b, a, signed=True)),
    "INT_NOTEQUAL": terms.differ,
    "INT_EQUAL": lambda a, b: invert(terms.differ(a, b)),
    "SBC_CARRY": lambda a, b, c: invert(_borrow(a, b, invert(part(c, 0, 1)))),
    "BOOL_AND": _logic("and"),
    "BOOL_OR": _logic("or"),
    "BOOL_XOR": _logic("xor"),
    "BOOL_NEGATE": lambda a: invert(part(a, 0, 1)),
    "NEON_ext": lambda a, b, start, _: part(terms.join([a, b]), 8 * start.number, a.width),
    "NEON_ushl": _shift_lanes,
    "NEON_umull": _multiply_long,
}
_SBC = ["INT_SUB", "INT_LESS", "INT_ZEXT", "INT_LESS", "BOOL_OR"]
_JUMPS = ("BRANCH", "CBRANCH", "CALL", "BRANCHIND", "CALLIND", "RETURN")


class _Place(NamedTuple):
    space: str
    offset: int
    size: int


class _Operation(NamedTuple):
    name: str
    output: _Place | None
    inputs: list[_Place]


def _place(node: Any) -> _Place:
    return _Place(node.space.name, node.offset, node.size)


@cache
def _sleigh(architecture: Architecture) -> Any:
    context = pypcode.Context(_CONVENTIONS[architecture].language)
    if architecture is Architecture.ARM:
        context.setVariableDefault("TMode", 1)
    return context


@cache
def _registers(architecture: Architecture) -> dict[str, _Place]:
    return {name: _place(node) for name, node in _sleigh(architecture).registers.items()}


class Function:
    """A function of a program, which can be run with its arguments placed in different ways."""

    def __init__(self, binary: Binary, symbol: Symbol) -> None:
        self.binary, self.symbol = binary, symbol
        self._decoded: dict[int, tuple[int, Any]] = {}

    def run(self, offsets: Sequence[int], contents: Sequence[Sequence[Term]], size: int) -> Space:
        """The `size` bytes of the result, from address 0.

        Each argument points to its offset in one arena. The first is the result, and the others
        have the `contents`. If the result is not aligned to 64 bytes, nor is the stack.
        """
        if self.binary.architecture not in _CONVENTIONS:
            raise StuckError(f"{self.binary.architecture} code is not modelled")
        if self.binary.architecture is Architecture.ARM and not self.symbol.is_thumb:
            raise StuckError("of 32-bit Arm, only Thumb code is modelled")
        if has_relocated_code(self.binary):
            raise OutsideError("the loader changes its file's code or constants")
        arena = _CONVENTIONS[self.binary.architecture].base + _ARGUMENTS
        result = range(arena + offsets[0], arena + offsets[0] + size)
        run = _Run(self, result, is_aligned=offsets[0] % 64 == 0)
        for register, offset in zip(run.convention.arguments, offsets, strict=False):
            run.set(register, arena + offset)
        for offset, words in zip(offsets[1:], contents, strict=True):
            for index, word in enumerate(words):
                run.memory.write(arena + offset + index * word.width // 8, word)
        run.call()
        if any(address not in run.memory.bytes for address in result):
            raise StuckError("it leaves part of its result unwritten")
        found = Space("result")
        found.bytes = {index: run.memory.bytes[address] for index, address in enumerate(result)}
        return found

    def decode(self, address: int) -> tuple[int, Any]:
        """An instruction's length, and its p-code or else what runs it on vectors."""
        if address not in self._decoded:
            self._decoded[address] = self._decode(address)
        return self._decoded[address]

    def _decode(self, address: int) -> tuple[int, Any]:
        architecture = self.binary.architecture
        if not (code := read_only(self.binary, address, 20)):
            raise OutsideError("it calls code that is not in its file")
        if architecture is Architecture.X86_64 and (found := vector.decode(code, address)):
            return found.len, partial(vector.run, found)
        sleigh, count = _sleigh(architecture), 1
        if architecture is Architecture.ARM and code[1:2] == b"\xbf" and (pattern := code[0] & 15):
            # IT is taken as one with the instructions that it governs. SLEIGH remembers their
            # conditions by address, so they get a translator of their own.
            sleigh, count = _sleigh.__wrapped__(architecture), 5 - twos(pattern)
        if architecture is Architecture.ARM:
            for _, length, *text in islice(self.binary.decode_quickly(address, len(code)), count):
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
            flags = map(_registers(architecture).get, _doubtful_flags(architecture, own))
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
        inputs[0] = _Place("const", to_end, 4)
    return _Operation(name, one.output and _place(one.output), inputs)


class _Run:
    def __init__(self, function: Function, result: range, *, is_aligned: bool) -> None:
        self.function, self.architecture = function, function.binary.architecture
        self.convention = _CONVENTIONS[self.architecture]
        self._top = self.convention.base + _STACK - (0 if is_aligned else self.convention.alignment)
        self.memory = Memory(function.binary, result, range(self._top - _STACK_BYTES, self._top))
        self.vectors = Space("vector register")
        self.spaces = {"register": Space("register"), "unique": Space("temporary")}
        self.at = function.symbol.address

    def get(self, register: str) -> Term:
        return self._read(_registers(self.architecture)[register])

    def put(self, register: str, term: Term) -> None:
        self._write(_registers(self.architecture)[register], term)

    def set(self, register: str, value: int) -> None:
        self.put(register, constant(value, self.get(register).width))

    def call(self) -> None:
        convention = self.convention
        for name in convention.kept:
            self.put(name, terms.unknown(name, self.get(name).width))
        self.set(convention.stack, self._top)
        before = {convention.stack: self.get(convention.stack)}
        if convention.link:
            self.set(convention.link, _RETURN | self.function.symbol.is_thumb)
        else:
            self.set(convention.stack, self._top - 8)
            self.memory.write(self._top - 8, constant(_RETURN, 64))
            self.set("DF", 0)
            self.set("FS_OFFSET", _THREAD)
            self.memory.write(_THREAD + _CANARY, terms.unknown("the stack's canary", 64))
        before |= {name: self.get(name) for name in convention.kept}
        try:
            for _ in range(MAX_INSTRUCTIONS):
                if (following := self._step()) == _RETURN:
                    break
                pointer = known(self.get(convention.stack), "its stack pointer")
                self.memory.forget_stack_below(pointer - convention.red_zone)
                self.at = following
            else:
                raise StuckError(f"it runs for more than {MAX_INSTRUCTIONS:,} instructions")
            for name, term in before.items():
                if self.get(name) is not term:
                    raise StuckError(f"it does not preserve {name}")
        except StuckError as error:
            error.at = self.at
            raise

    def _step(self) -> int:
        """Run one instruction, and return the address of the next."""
        length, operations = self.function.decode(self.at)
        following = self.at + length
        if not isinstance(operations, list):
            operations(self)
            return following
        self.spaces["unique"].bytes.clear()
        # A conditional move skips some of its p-code. What that writes becomes a choice.
        index, skip, skip_until = 0, None, 0
        while index < len(operations):
            name, output, inputs = operations[index]
            skip = skip if index < skip_until else None
            if name in _JUMPS:
                taken = part(self._read(inputs[1]), 0, 1) if name == "CBRANCH" else constant(1, 1)
                goal = index + inputs[0].offset if inputs[0].space == "const" else None
                if skip or (goal is not None and not index < goal <= len(operations)):
                    raise StuckError("the instruction is not modelled")
                if goal is not None and taken.kind != "constant":
                    skip, skip_until = taken, goal
                elif known(taken, "a branch"):
                    if goal is None:
                        return self._jump(name, inputs[0])
                    index = goal - 1
            elif name == "STORE" and not skip:
                self.memory.store(self._address(inputs[1]), self._read(inputs[2]))
            elif output:
                term = self._compute(name, inputs, 8 * output.size)
                is_fresh = output.space == "unique" and self._is_unwritten(output)
                if skip and not is_fresh:
                    term = terms.select(skip, self._read(output), term)
                self._write(output, term)
            elif name != "setISAMode":  # `_jump` sees that the code stays Thumb.
                raise StuckError("the instruction is not modelled")
            index += 1
        return following

    def _is_unwritten(self, place: _Place) -> bool:
        written = self.spaces[place.space].bytes
        return all(place.offset + index not in written for index in range(place.size))

    def _jump(self, name: str, target: _Place) -> int:
        if name in ("BRANCH", "CBRANCH", "CALL"):
            return target.offset
        if self.architecture is Architecture.ARM:
            mode = self.get("ISAModeSwitch")
            if mode.kind == "constant" and not mode.number:
                raise StuckError("of 32-bit Arm, only Thumb code is modelled")
        return known(self._read(target), "a branch") & ~self.function.symbol.is_thumb

    def _compute(self, name: str, inputs: list[_Place], width: int) -> Term:
        if name == "LOAD":
            return self.memory.read(self._address(inputs[1]), width // 8)
        if name == "INT_SEXT":
            return terms.extend(self._read(inputs[0]), width)
        if name == "SUBPIECE":
            return part(terms.shift_right(self._read(inputs[0]), 8 * inputs[1].offset), 0, width)
        if name == "UNKNOWN":
            return _fresh(width)
        if name not in _OPERATIONS:
            raise StuckError("the instruction is not modelled")
        term = _OPERATIONS[name](*map(self._read, inputs))
        term.at = term.at or self.at
        return term if term.width == width else terms.widen(term, width)

    def _address(self, place: _Place) -> int:
        return known(self._read(place), "an address")

    def _read(self, place: _Place) -> Term:
        if place.space == "const":
            term = constant(place.offset, 8 * place.size)
        else:
            space = self.memory if place.space == "ram" else self.spaces[place.space]
            term = space.read(place.offset, place.size)
        if term.kind == "constant" and term.number == NOWHERE:
            raise OutsideError("it uses a symbol that its file does not settle")
        return term

    def _write(self, place: _Place, term: Term) -> None:
        if place.space == "ram":
            self.memory.store(place.offset, term)
        else:
            self.spaces[place.space].write(place.offset, term)


def _fresh(width: int) -> Term:
    """An unknown that is equal to no other."""
    return Term("unknown", width, (), 0, terms.mask(width))
