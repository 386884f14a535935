"""A processor under Unicorn, on one flat memory with the stack at its top."""

import ctypes
import mmap
import signal
import threading

import unicorn
from unicorn import UcError

from edlab.binary.cpus import Cpu
from edlab.binary.symbols import Binary
from edlab.core.errors import BuildError

PAGE = 0x1000
# The first page is left out, so that a null pointer faults. Calls return to the second.
LOW = RETURN = PAGE
STACK_SIZE = 1 << 20

_SIGNALS = {unicorn.UC_ERR_INSN_INVALID: signal.SIGILL}


class Emulator:
    """A new processor on a view of the memory. If the program ends, `ending` says how."""

    def __init__(self, cpu: Cpu, memory: mmap.mmap) -> None:
        self.cpu, self.memory = cpu, memory
        self.host_address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        self.stack_top = len(memory) - PAGE
        self.ending: int | None = None
        self.uc = unicorn.Uc(cpu.family, cpu.mode)
        self.uc.ctl_set_cpu_model(cpu.model)
        # Unicorn searches for code to discard at each store to a page that may hold some.
        stack, data = self.stack_top - STACK_SIZE, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        self.uc.mem_map_ptr(LOW, stack - LOW, unicorn.UC_PROT_ALL, self.host_address + LOW)
        self.uc.mem_map_ptr(stack, STACK_SIZE, data, self.host_address + stack)

    def load(self, binary: Binary, bias: int = 0) -> None:
        """Put a program in the lower half of the memory, before any code has run."""
        for segment in binary.segments:
            start = bias + segment.address
            if start + segment.size > len(self.memory) // 2:
                raise BuildError(f"the program is larger than {len(self.memory) // 2:,} bytes")
            # Not through Unicorn, since the file's headers may lie in the unmapped page.
            self.memory[start : start + len(segment.content)] = segment.content

    def write(self, address: int, content: bytes) -> None:
        self.uc.mem_write(address, content)

    def end(self, ending: int) -> None:
        self.ending = ending
        self.uc.emu_stop()

    def reaches(self, start: int, stop: int, seconds: float = 0) -> bool:
        """Run from one address until the other, or until the program ends or a hook stops it.

        Unicorn's own time limit can expire at once if another thread makes a processor meanwhile:
        that switches the whole library, for a moment, to a clock with another origin.
        """
        limit = threading.Timer(seconds, self.uc.emu_stop)
        if seconds:
            limit.start()
        try:
            self.uc.emu_start(start, stop)
        except UcError as error:
            self.ending = -_SIGNALS.get(error.errno, signal.SIGSEGV)
        finally:
            limit.cancel()
        return self.ending is None and self.uc.reg_read(self.cpu.counter) == stop
