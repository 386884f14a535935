"""Trace code for another processor under Unicorn, with the recorder as its hooks."""

import ctypes
import mmap
import os
import signal
import tempfile
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import unicorn
from unicorn.unicorn_py3.unicorn import uclib
from unicorn.x86_const import UC_X86_REG_XMM0

from edlab.binary import symbols
from edlab.binary.cpus import Cpu
from edlab.binary.emulator import RETURN, Emulator
from edlab.build.toolchain import build_tool
from edlab.core.process import CrashError
from edlab.ct.sites import wire
from edlab.ct.sites.buffer import TraceBuffer, Trouble
from edlab.ct.sites.cases import Case
from edlab.ct.sites.engines import Engine, sources
from edlab.ct.sites.harness import Processor
from edlab.ct.sites.wire import (
    FIRST_VECTOR_REGISTER,
    FIRST_X87_REGISTER,
    NO_REGISTER,
    Operand,
    Patch,
    Place,
    Probe,
    RunResult,
)

_FILES = ("unicorn.c", "arm.c", "x86.c")


class _Guest(ctypes.Structure):
    """As in unicorn.c."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("read_register", "stop", "memory")),
        ("registers", ctypes.c_int * 32),
        ("status_register", ctypes.c_int),
    )


class Unicorn(Engine):
    """Each run gets a new processor, and a private copy of the memory as it was set up."""

    name, is_emulated = "unicorn", True
    entry: str

    def __init__(self, program: Path, cpu: Cpu, size: int) -> None:
        self.program, self.processor, self.cpu = program, Processor({}), cpu
        self.draws = wire.Draws.ALL  # For all that is known: it cannot be run natively first.
        self.binary = symbols.load(program)
        library = build_tool("unicorn.so", sources(_FILES), ["-fno-semantic-interposition"])
        self._library = ctypes.CDLL(str(library))
        self._library.hooks_open.restype = ctypes.c_void_p
        self._hooks = ctypes.c_void_p(self._library.hooks_open())
        if not self._hooks:
            raise MemoryError
        self._memory = tempfile.TemporaryFile()  # noqa: SIM115
        os.truncate(self._memory.fileno(), size)
        self.buffer = TraceBuffer(self.binary.architecture)

    def close(self) -> None:
        self._library.hooks_close(self._hooks)
        self._memory.close()
        self.buffer.close()

    @abstractmethod
    def resume(self, session: Emulator) -> int:
        """Make a new processor ready to call the program. Returns the top of the free stack."""

    def session(self, *, lasting: bool = False) -> Emulator:
        """What a lasting session does to the memory, all later ones find there."""
        flags = mmap.MAP_SHARED if lasting else mmap.MAP_PRIVATE
        return Emulator(self.cpu, mmap.mmap(self._memory.fileno(), 0, flags))

    def address_of(self, name: str, *, to_call: bool = False) -> int:
        symbol = self.binary.required_symbol(name)
        return (self.bias(self.program) or 0) + symbol.address + (to_call and symbol.is_thumb)

    def find_markers(self) -> None:
        self.buffer.set_markers(*map(self.address_of, ("edlab_ct_begin", "edlab_ct_end")))

    def can_read(self, probe: Probe) -> bool:
        return all(one.base < FIRST_X87_REGISTER and one.size <= 16 for one in probe.operands)

    def run(self, case: Case, changes: Sequence[Probe | Patch] = ()) -> RunResult:
        session = self.session()
        operands: dict[Place, list[int]] = {}
        for change in changes:
            bias = self.bias(change.place.module) or 0
            if isinstance(change, Patch):
                session.write(change.place.offset + bias, change.code)
            else:
                _watch_operands(session, change, bias, operands)
        outcome = self.operate(session, case)
        probes = {place: (len(values), hash(tuple(values))) for place, values in operands.items()}
        return replace(outcome, probes=probes)

    def operate(self, session: Emulator, case: Case) -> RunResult:
        start = self.address_of("edlab_ct_input")
        session.write(start, wire.pack_steps(case, self.draws, self.longest))
        session.write(start + wire.MESSAGE_AT, case.message)
        self.cpu.prepare_call(session.uc, self.resume(session), RETURN)
        self._attach(session)
        if session.reaches(self.address_of(self.entry, to_call=True), RETURN):
            output = self.address_of("edlab_ct_output")
            end = output + wire.STEP_RESULT.size * len(case.sequence.steps)
            return RunResult(wire.unpack_results(session.memory[output:end]))
        if session.ending is not None:
            return RunResult(ending=session.ending)
        if (
            self.buffer.head.trouble & Trouble.ABANDONED
            and not self.buffer.head.trouble & Trouble.FULL
        ):
            return RunResult(ending=-signal.SIGKILL)
        raise CrashError("did not finish within the steps that the recorder allows")

    def _attach(self, session: Emulator) -> None:
        """The binding takes only Python hooks, which would be a hundred times slower."""
        calls = map(_pointer, (uclib.uc_reg_read, uclib.uc_emu_stop))
        guest = _Guest(*calls, session.host_address, self.cpu.encoded, self.cpu.status)
        self._library.hooks_start(self._hooks, ctypes.byref(self.buffer.head), ctypes.byref(guest))
        names = {unicorn.UC_HOOK_BLOCK: "on_block", unicorn.UC_HOOK_CODE: "on_instruction"}
        if self.buffer.head.pattern_count:
            names[unicorn.UC_HOOK_MEM_WRITE] = "on_store"
        for kind, name in names.items():
            handle, callback = ctypes.c_size_t(), _pointer(getattr(self._library, name))
            everywhere = ctypes.c_uint64(1), ctypes.c_uint64(0)
            uclib.uc_hook_add(
                session.uc._uch, ctypes.byref(handle), kind, callback, self._hooks, *everywhere
            )


def _pointer(function: "ctypes._CData") -> ctypes.c_void_p:
    return ctypes.cast(function, ctypes.c_void_p)


def _value_of(session: Emulator, operand: Operand, bias: int) -> int:
    """As `edlab_ct_digest` reads it, in operands.c."""
    if operand.base >= FIRST_VECTOR_REGISTER:
        whole: int = session.uc.reg_read(UC_X86_REG_XMM0 + operand.base - FIRST_VECTOR_REGISTER)
        return whole & (1 << 8 * operand.size) - 1
    base, scaled = (
        0 if number == NO_REGISTER else session.uc.reg_read(session.cpu.probed[number])
        for number in (operand.base, operand.scaled)
    )
    total: int = (base >> operand.shift) + scaled * operand.scale + operand.displacement
    total = (total + bias * operand.from_module) % (1 << 8 * session.cpu.word)
    if operand.in_memory:
        return int.from_bytes(session.memory[total : total + operand.size], "little")
    return total & (1 << 8 * operand.size) - 1


def _watch_operands(
    session: Emulator, probe: Probe, bias: int, seen: dict[Place, list[int]]
) -> None:
    def read(*_: object) -> None:
        values = tuple(_value_of(session, operand, bias) for operand in probe.operands)
        seen.setdefault(probe.place, []).append(hash(values))

    address = probe.place.offset + bias
    session.uc.hook_add(unicorn.UC_HOOK_CODE, read, begin=address, end=address)
