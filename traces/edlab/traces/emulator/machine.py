"""A chip that runs firmware. It is also the serial link to that firmware."""

import ctypes
import signal
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from enum import IntEnum, StrEnum
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from edlab.binary.symbols import Binary
from edlab.core.errors import BuildError
from edlab.traces.emulator import native
from edlab.traces.emulator.decode import Decoder
from edlab.traces.emulator.peripherals import peripherals_of
from edlab.traces.firmware.device import Phase
from edlab.traces.firmware.image import Firmware
from edlab.traces.firmware.simpleserial import GlitchError, encode_request

# In bytes of code run, of which an instruction has two or four: some minutes of a real chip's time.
COMMAND_BUDGET = 1 << 32
MAX_RECORDED = 1 << 28
# In a state, the flags come after r0 to r14, and then the words of RAM.
STATUS = 15

_STACK_GUARD = 1 << 16


class Leakage(StrEnum):
    WEIGHT = "weight"
    DISTANCE = "distance"
    FULL = "full"


# The kinds of leakage, in the order of emulator/machine.h.
COMPONENTS = ("weight", "register", "bus", "cell", "operand")
KINDS = {Leakage.WEIGHT: 0b1, Leakage.DISTANCE: 0b110, Leakage.FULL: 0b11111}


@dataclass(frozen=True)
class Apart:
    """Full leakage, with a row of samples for each of its components."""


Model = Leakage | Apart


class Stop(IntEnum):
    """Why a run ended."""

    IDLE = 1
    EDGE = 2
    FULL = 3
    HUNG = 4
    CRASHED = 5


@dataclass(frozen=True)
class Flip:
    """Invert a register's bit after the instruction at `index` of a recording."""

    index: int
    register: int
    bit: int


@dataclass(frozen=True)
class Watched:
    """A call that takes the trigger's place. It begins at the nth arrival at an address."""

    name: str
    address: int
    arrival: int

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Recording:
    """`count` instructions ran; the arrays hold as many of the first as there was room for."""

    stop: Stop
    count: int
    samples: NDArray[np.int16]
    addresses: NDArray[np.uint32]
    slots: NDArray[np.uint8]
    phases: list[tuple[Phase, int, int]]


class Snapshot:
    def __init__(self, handle: int | None) -> None:
        if not handle:
            raise MemoryError
        self.handle = handle
        weakref.finalize(self, native.library().machine_discard, handle)


class Machine:
    """A chip just out of reset. One thread may use it at a time."""

    def __init__(
        self, firmware: Firmware, *, has_clock: bool = True, watched: Watched | None = None
    ) -> None:
        self._firmware = firmware
        chip = self.chip = firmware.chip
        self.peripherals = peripherals_of(chip, has_clock=has_clock)
        self.decoder = Decoder(firmware.image, chip.flash.start)
        self.budget = COMMAND_BUDGET
        self.flash = np.frombuffer(firmware.image.ljust(chip.flash.size, b"\xff"), np.uint8).copy()
        parts = [bytes(chip.ram.size), *(window.content for window in firmware.windows)]
        self._ram = np.frombuffer(b"".join(parts), np.uint8).copy()
        self._config = native.Config(
            flash=self.flash.ctypes.data,
            ram=self._ram.ctypes.data,
            flash_start=chip.flash.start,
            flash_size=chip.flash.size,
            ram_start=chip.ram.start,
            ram_size=len(self._ram),
            vectors=firmware.server.start if firmware.server else chip.flash.start,
            is_armv6=chip.cpu == "cortex-m0",
            has_fpu=chip.has_fpu,
            window_count=len(firmware.windows),
            windows=tuple(
                (window.address, len(window.content), offset)
                for window, offset in zip(
                    firmware.windows, accumulate(map(len, parts)), strict=False
                )
            ),
            watched=watched.address if watched else 0,
            arrival=watched.arrival if watched else 0,
            phase_hook=firmware.phase_hook or 0,
            peripheral=native.PeripheralCallback(self.peripherals.access),
            decode=native.DecodeCallback(self.decoder.effect),
            detail=native.DecodeCallback(self.decoder.detail),
            **asdict(self.peripherals.ports),
        )
        self._c = native.library()
        self._handle = self._c.machine_open(self._config)
        if not self._handle:
            raise BuildError("Unicorn could not make a Cortex-M; is its version 2.1.3 or later?")
        weakref.finalize(self, self._c.machine_close, self._handle)
        self._buffer = ctypes.create_string_buffer(native.UART_BYTES)
        self._frames: deque[bytes] = deque()

    def boot(self) -> None:
        """Run until the firmware waits for a command, and see that it has set the board up."""
        try:
            with _interrupts_deferred():
                self.expect(self.run(), Stop.IDLE)
        except GlitchError as error:
            raise BuildError(f"while it started, {error}") from None
        if faults := self.peripherals.faults():
            raise BuildError(f"the firmware did not set up {', '.join(faults)}")

    def send(self, command: str, data: bytes) -> None:
        self.write(encode_request(command, data))

    def receive(self) -> bytes:
        if not self._frames:
            self.expect(self.run(), Stop.IDLE)
            self._frames.extend(filter(None, self.read().split(b"\0")[:-1]))
        if not self._frames:
            raise GlitchError("timeouts", "the firmware gave no reply")
        return self._frames.popleft()

    def write(self, data: bytes) -> None:
        """Bytes for the UART. They renew the budget."""
        self.budget = COMMAND_BUDGET
        self._c.machine_send(self._handle, data, len(data))

    def read(self) -> bytes:
        length = self._c.machine_receive(self._handle, self._buffer)
        return ctypes.string_at(self._buffer, length)

    def run(self, *, stop_at_edge: bool = False) -> Stop:
        budget = ctypes.c_uint64(self.budget)
        stop = Stop(self._c.machine_run(self._handle, budget, stop_at_edge))
        self.budget = budget.value
        return stop

    def record(
        self,
        limit: int = MAX_RECORDED,
        leakage: Model = Leakage.WEIGHT,
        *,
        keep: bool = True,
        flip: Flip | None = None,
    ) -> Recording:
        """Run until the trigger's next edge, or for `limit` instructions and the rest of their IT
        block. The memory for them is touched only as it is used."""
        room = limit if keep else 0
        is_apart = isinstance(leakage, Apart)
        samples = np.zeros((len(COMPONENTS), room) if is_apart else room, np.int16)
        addresses, slots = np.empty(room, np.uint32), np.empty(room, np.uint8)
        kinds = KINDS[Leakage.FULL if isinstance(leakage, Apart) else leakage]
        raw = native.RawRecording(limit, room, kinds, is_apart)
        raw.samples, raw.addresses, raw.slots = (a.ctypes.data for a in (samples, addresses, slots))
        if flip:
            raw.flip_index, raw.flip_register = flip.index, flip.register
            raw.flip_mask = 1 << flip.bit
        with _interrupts_deferred():
            stop = Stop(self._c.machine_record(self._handle, raw))
        kept = slice(raw.count)
        return Recording(
            stop, raw.count, samples[..., kept], addresses[kept], slots[kept], _phases(raw)
        )

    def skip(self, place: int = 0) -> None:
        """Leave out the next instruction, or else that at a place in the IT block that is next."""
        self._c.machine_skip(self._handle, place)

    def register(self, number: int) -> int:
        return int(self._c.machine_register(self._handle, number))

    def state(self) -> NDArray[np.uint32]:
        registers = np.empty(STATUS + 1, np.uint32)
        self._c.machine_get_registers(self._handle, registers.ctypes.data)
        return np.concatenate([registers, self._ram.view(np.uint32)])

    def set_state(self, state: NDArray[np.uint32]) -> None:
        registers = state[: STATUS + 1].copy()
        self._c.machine_set_registers(self._handle, registers.ctypes.data)
        self._ram.view(np.uint32)[:] = state[STATUS + 1 :]

    def holds(self, value: bytes) -> bool:
        """Whether it is in RAM, whole or as the XOR of two strings that lie side by side."""
        return value in self._ram.tobytes() or value in self._joined(len(value))

    def replace_in_ram(self, old: bytes, new: bytes) -> None:
        """Of two shares, the first is kept."""
        self._ram[:] = np.frombuffer(self._ram.tobytes().replace(old, new), np.uint8)
        if (first := self._joined(len(old)).find(old)) >= 0:
            change = np.frombuffer(old, np.uint8) ^ np.frombuffer(new, np.uint8)
            self._ram[first + len(old) :][: len(old)] ^= change

    def _joined(self, length: int) -> bytes:
        return bytes((self._ram[:-length] ^ self._ram[length:]).data)

    def save(self) -> Snapshot:
        return Snapshot(self._c.machine_save(self._handle))

    def restore(self, snapshot: Snapshot) -> None:
        self._c.machine_restore(self._handle, snapshot.handle)
        self._frames.clear()

    def expect(self, stop: Stop, *wanted: Stop) -> None:
        """Raise GlitchError unless a run ended in one of the wanted ways."""
        if stop in wanted:
            return
        if stop is Stop.CRASHED:
            reason = self._c.machine_crash_reason(self._handle).decode().partition(" (")[0].lower()
            if -_STACK_GUARD < self.register(13) - self.chip.ram.start < 64:
                reason = f"its stack overflowed the {self.chip.ram.size >> 10} KiB of RAM"
            raise GlitchError("crashes", f"the firmware crashed at {self._place()}: {reason}")
        if stop is Stop.IDLE:
            raise GlitchError("missed_triggers", "the firmware never raised the trigger")
        raise GlitchError("timeouts", f"the firmware hung near {self._place()}")

    def _place(self) -> str:
        address, names = self.register(15), self._names
        function = names and names.function_at(address)
        return f"{address:#x} in {function.name}" if function else f"{address:#x}"

    @cached_property
    def _names(self) -> Binary | None:
        """A worker on another machine may not have the file."""
        return self._firmware.binary if self._firmware.elf.is_file() else None


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """ctypes drops an exception in a callback, so Ctrl-C there would be lost, and a sample too."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if callable(signal.getsignal(n))]
    handlers = [signal.signal(n, lambda number, _: caught.append(number)) for n in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def _phases(raw: native.RawRecording) -> list[tuple[Phase, int, int]]:
    """A phase that had not ended lasts to the end of the recording."""
    names, begun, spans = dict(enumerate(Phase)), {}, []
    for index, number, begin in raw.marks[: raw.mark_count]:
        if begin and number in names:
            begun[number] = index
        elif number in begun:
            spans.append((names[number], begun.pop(number), index))
    return spans + [(names[number], start, raw.count) for number, start in begun.items()]
