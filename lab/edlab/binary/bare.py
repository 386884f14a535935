"""Call the functions of a program for a bare Cortex-M under Unicorn, and measure each call."""

import hashlib
import mmap
import signal
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from unicorn import UC_HOOK_BLOCK

from edlab.binary import cpus, symbols
from edlab.binary.emulator import RETURN, STACK_SIZE, Emulator
from edlab.core.errors import LabError

_MEMORY = 1 << 25
_PAINT = b"\xa5"
_SECONDS = 60
_IN_REGISTERS = 4


class EmulationError(LabError):
    """The emulated program faulted, or did not return."""


@dataclass(frozen=True)
class Call:
    """`buffers` are the call's byte arguments as it left them, and `stack` all of that it wrote.

    If it was traced, `instructions` is how many ran, and `path` a digest of its blocks' addresses.
    `blocks` counts the runs of each, by its start and end, and `jumps` the branches taken.
    """

    result: int
    buffers: list[bytes]
    stack: bytes
    instructions: int
    path: bytes
    blocks: Counter[tuple[int, int]]
    jumps: int


def _instruction_count(code: bytes) -> int:
    """A Thumb instruction is two halfwords if the top five bits of its first are above 11100."""
    count = position = 0
    while position < len(code):
        position += 4 if code[position + 1] >> 3 > 0b11100 else 2
        count += 1
    return count


class BareProgram:
    """Each call gets a new processor, and the memory as the last one left it.

    `flash` is the bytes of code, constants and initial values that the program would store.
    """

    def __init__(self, path: Path, model: str) -> None:
        self.binary, self._cpu = symbols.load(path), cpus.CORTEX_M[model]
        self.flash = sum(len(one.content) for one in self.binary.sections if one.address)
        self._memory = mmap.mmap(-1, _MEMORY)
        Emulator(self._cpu, self._memory).load(self.binary)

    def call(self, function: str, *arguments: bytes | int, trace: bool = False) -> Call:
        """Each `bytes` argument is passed as a pointer to a copy. Tracing is slow."""
        emulator, memory = Emulator(self._cpu, self._memory), self._memory
        buffers, top = _pass_arguments(emulator, arguments)
        bottom = emulator.stack_top - STACK_SIZE
        memory[bottom:top] = _PAINT * (top - bottom)
        blocks, path = Counter[tuple[int, int]](), hashlib.sha256()
        jumps, following = 0, None

        def enter_block(_uc: object, address: int, size: int, _data: object) -> None:
            nonlocal jumps, following
            jumps, following = jumps + (address != following), address + size
            blocks[address, following] += 1
            path.update(address.to_bytes(4))

        if trace:
            emulator.uc.hook_add(UC_HOOK_BLOCK, enter_block)
        start = self.binary.required_symbol(function).address | 1  # Thumb sets the low bit.
        if not emulator.reaches(start, RETURN, _SECONDS):
            if emulator.ending is None:
                raise EmulationError(f"{function} did not return in {_SECONDS} seconds")
            raise EmulationError(f"{function} faulted ({signal.Signals(-emulator.ending).name})")
        return Call(
            emulator.uc.reg_read(self._cpu.encoded[0]),
            [memory[buffer] for buffer in buffers],
            memory[bottom:top].lstrip(_PAINT),
            sum(_instruction_count(memory[a:b]) * runs for (a, b), runs in blocks.items()),
            path.digest(),
            blocks,
            jumps,
        )


def _pass_arguments(
    emulator: Emulator, arguments: Sequence[bytes | int]
) -> tuple[list[slice], int]:
    """Set a call up as the AAPCS says. Returns the buffers' places, and the stack pointer."""
    words, buffers, top = [], [], emulator.stack_top
    for argument in arguments:
        if isinstance(argument, bytes):
            emulator.write(top := (top - len(argument)) & -8, argument)
            buffers.append(slice(top, top + len(argument)))
        words.append(top if isinstance(argument, bytes) else argument)
    for register, word in zip(emulator.cpu.encoded, words[:_IN_REGISTERS], strict=False):
        emulator.uc.reg_write(register, word)
    stacked = b"".join(word.to_bytes(4, "little") for word in words[_IN_REGISTERS:])
    emulator.write(top := (top - len(stacked)) & -16, stacked)
    emulator.cpu.prepare_call(emulator.uc, top, RETURN)
    return buffers, top
