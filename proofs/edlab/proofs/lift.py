"""Run a function's machine code on terms.

Ghidra's SLEIGH, through pypcode, says what each instruction does in p-code, a language of some
thirty integer operations. Addresses and branches must come out as constants, so a function has one
path, and its result is one term for each limb. What operations.py lacks is refused.
"""

from collections.abc import Sequence
from functools import cache, partial

from edlab.binary.symbols import Architecture, Binary, Symbol
from edlab.proofs import pcode, terms
from edlab.proofs.conventions import CONVENTIONS
from edlab.proofs.operations import OPERATIONS
from edlab.proofs.pcode import Place, registers
from edlab.proofs.state import NOWHERE, Memory, Space, has_relocated_code
from edlab.proofs.terms import OutsideError, StuckError, Term, constant, known, part

MAX_INSTRUCTIONS = 100_000
_ARGUMENTS, _STACK, _RETURN, _THREAD = 0x6000_0000, 0x7000_0000, 0x7100_0000, 0x7200_0000
_STACK_BYTES = 1 << 16
_CANARY = 0x28
_JUMPS = ("BRANCH", "CBRANCH", "CALL", "BRANCHIND", "CALLIND", "RETURN")


class Function:
    """A function of a program, which can be run with its arguments placed in different ways."""

    def __init__(self, binary: Binary, symbol: Symbol) -> None:
        self.binary, self.symbol = binary, symbol
        self.decode = cache(partial(pcode.decode, binary))

    def run(self, offsets: Sequence[int], contents: Sequence[Sequence[Term]], size: int) -> Space:
        """The `size` bytes of the result, from address 0.

        Each argument points to its offset in one arena. The first is the result, and the others
        have the `contents`. If the result is not aligned to 64 bytes, nor is the stack.
        """
        if self.binary.architecture not in CONVENTIONS:
            raise StuckError(f"{self.binary.architecture} code is not modelled")
        if self.binary.architecture is Architecture.ARM and not self.symbol.is_thumb:
            raise StuckError("of 32-bit Arm, only Thumb code is modelled")
        if has_relocated_code(self.binary):
            raise OutsideError("the loader changes its file's code or constants")
        arena = CONVENTIONS[self.binary.architecture].base + _ARGUMENTS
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


class _Run:
    def __init__(self, function: Function, result: range, *, is_aligned: bool) -> None:
        self.function, self.architecture = function, function.binary.architecture
        self.convention = CONVENTIONS[self.architecture]
        self._top = self.convention.base + _STACK - (0 if is_aligned else self.convention.alignment)
        self.memory = Memory(function.binary, result, range(self._top - _STACK_BYTES, self._top))
        self.vectors = Space("vector register")
        self.spaces = {"register": Space("register"), "unique": Space("temporary")}
        self.at = function.symbol.address

    def get(self, register: str) -> Term:
        return self._read(registers(self.architecture)[register])

    def put(self, register: str, term: Term) -> None:
        self._write(registers(self.architecture)[register], term)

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

    def _is_unwritten(self, place: Place) -> bool:
        written = self.spaces[place.space].bytes
        return all(place.offset + index not in written for index in range(place.size))

    def _jump(self, name: str, target: Place) -> int:
        if name in ("BRANCH", "CBRANCH", "CALL"):
            return target.offset
        if self.architecture is Architecture.ARM:
            mode = self.get("ISAModeSwitch")
            if mode.kind == "constant" and not mode.number:
                raise StuckError("of 32-bit Arm, only Thumb code is modelled")
        return known(self._read(target), "a branch") & ~self.function.symbol.is_thumb

    def _compute(self, name: str, inputs: list[Place], width: int) -> Term:
        if name == "LOAD":
            return self.memory.read(self._address(inputs[1]), width // 8)
        if name == "INT_SEXT":
            return terms.extend(self._read(inputs[0]), width)
        if name == "SUBPIECE":
            return part(terms.shift_right(self._read(inputs[0]), 8 * inputs[1].offset), 0, width)
        if name == "UNKNOWN":
            return _fresh(width)
        if name not in OPERATIONS:
            raise StuckError("the instruction is not modelled")
        term = OPERATIONS[name](*map(self._read, inputs))
        term.at = term.at or self.at
        return term if term.width == width else terms.widen(term, width)

    def _address(self, place: Place) -> int:
        return known(self._read(place), "an address")

    def _read(self, place: Place) -> Term:
        if place.space == "const":
            term = constant(place.offset, 8 * place.size)
        else:
            space = self.memory if place.space == "ram" else self.spaces[place.space]
            term = space.read(place.offset, place.size)
        if term.kind == "constant" and term.number == NOWHERE:
            raise OutsideError("it uses a symbol that its file does not settle")
        return term

    def _write(self, place: Place, term: Term) -> None:
        if place.space == "ram":
            self.memory.store(place.offset, term)
        else:
            self.spaces[place.space].write(place.offset, term)


def _fresh(width: int) -> Term:
    """An unknown that is equal to no other."""
    return Term("unknown", width, (), 0, terms.mask(width))
