"""Run a Linux program for another processor under Unicorn, with its own loader and libraries."""

import struct
from copy import copy
from pathlib import Path

from edlab.binary import symbols
from edlab.binary.emulator import PAGE, Emulator
from edlab.core.errors import BuildError
from edlab.core.process import BreakdownError, CrashError, describe_exit
from edlab.ct.sites.cases import Case
from edlab.ct.sites.engines.abis import ABIS
from edlab.ct.sites.engines.kernel import Kernel
from edlab.ct.sites.engines.unicorn import Unicorn
from edlab.ct.sites.harness import SLOWDOWN, checked
from edlab.target.target import Target

_MEMORY = 1 << 29
# The auxiliary vector's keys.
_PHDR, _PHNUM, _PAGESZ, _BASE, _ENTRY, _HWCAP, _RANDOM = 3, 5, 6, 7, 9, 16, 25


class Linux(Unicorn):
    """The program runs as far as `main`. From there on, the lab calls the operation itself."""

    entry = "edlab_ct_operate"
    starts_cold = False

    def __init__(self, target: Target, program: Path, sysroot: Path) -> None:
        self._abi = ABIS[symbols.load(program).architecture]
        super().__init__(program, self._abi.cpu, _MEMORY)
        self.longest = target.file.max_message
        self._kernel = self._running = Kernel(self._abi, target.folder, self.buffer)
        try:
            self._boot(sysroot, target.file.timeout * SLOWDOWN)
        except BaseException:
            self.close()
            raise

    def warm_up(self, case: Case) -> None:
        self._kernel.refused = ()
        try:
            checked(case, self.operate(self.session(lasting=True), case))
        except BreakdownError as error:
            if numbers := ", ".join(map(str, dict.fromkeys(self._running.refused))):
                lacking = f"the emulator had refused the system calls with the numbers {numbers}"
                raise BreakdownError(f"{error}; {lacking}") from error
            raise
        self._kernel = self._running
        self.modules = list(self._kernel.modules)

    def resume(self, session: Emulator) -> int:
        self._running = copy(self._kernel)
        self._running.attach(session)
        return self._stack

    def _boot(self, sysroot: Path, seconds: float) -> None:
        session, kernel = self.session(lasting=True), self._kernel
        kernel.attach(session)
        bias = kernel.load(self.binary)
        start, loader_bias = self.binary.entry + bias, 0
        if name := self.binary.interpreter:
            if not (path := next(sysroot.glob(f"lib*/{Path(name).name}"), None)):
                raise BuildError(f"the program's loader, {name}, is not in {sysroot}")
            loader = symbols.load(path.resolve())
            loader_bias = kernel.load(loader)
            start = loader.entry + loader_bias
        self.modules = list(kernel.modules)
        self._fill_stack(session, f"LD_LIBRARY_PATH={sysroot}/lib", bias, loader_bias)
        if not session.reaches(start, self.address_of("main"), seconds):
            ending = "did not start" if session.ending is None else describe_exit(session.ending)
            raise CrashError(ending, session.ending, kernel.printed)
        self.modules = list(kernel.modules)
        kernel.keep_thread_pointer()
        self._stack: int = session.uc.reg_read(self.cpu.stack)
        self.find_markers()

    def _fill_stack(self, session: Emulator, variable: str, bias: int, loader_bias: int) -> None:
        """One argument, one variable and the auxiliary vector, as the kernel leaves them."""
        text = session.stack_top - 2 * PAGE
        name, value, random = text, text + 16, session.stack_top - 16
        session.write(name, b"harness")
        session.write(value, variable.encode(errors="surrogateescape"))
        auxiliary = {
            _PHDR: bias + self.binary.segments[0].address + self.binary.header_offset,
            _PHNUM: self.binary.header_count,
            _PAGESZ: PAGE,
            _BASE: loader_bias,
            _ENTRY: self.binary.entry + bias,
            _HWCAP: self._abi.capabilities,
            _RANDOM: random,
            0: 0,
        }
        words = [1, name, 0, value, 0, *(word for pair in auxiliary.items() for word in pair)]
        session.write(text - PAGE, struct.pack(f"<{len(words)}{self._abi.word_format}", *words))
        session.uc.reg_write(self.cpu.stack, text - PAGE)
