"""As much of Linux as a loader, a C library and a signer ask for. It writes to no file."""

import errno
import mmap
import os
import signal
import struct
import time
from dataclasses import dataclass, field
from inspect import signature
from pathlib import Path

from unicorn import UC_HOOK_INSN, UC_HOOK_INTR, UcError
from unicorn.x86_const import UC_X86_INS_SYSCALL

from edlab.binary import symbols
from edlab.binary.emulator import PAGE, STACK_SIZE, Emulator
from edlab.binary.symbols import Binary
from edlab.ct.sites.buffer import TraceBuffer, Trouble
from edlab.ct.sites.engines.abis import THREAD_SEGMENT, Abi
from edlab.ct.sites.harness import Module

_ARCH_SET_FS = 0x1002
_MAP_FIXED = 0x10
_ALIGNMENT = 1 << 16
_PATH_MAX = 4096
_PRINTED_KEPT = 400
_PROCESS = 100
_ANSWERS = {
    **dict.fromkeys(("brk", "futex", "mprotect", "munmap"), 0),  # With no break, malloc maps.
    **dict.fromkeys(("madvise", "mlock", "munlock", "rt_sigaction", "rt_sigprocmask"), 0),
    **dict.fromkeys(("getpid", "gettid", "set_tid_address"), _PROCESS),
}


@dataclass
class Kernel:
    """A shallow copy is a fork: nothing here is changed in place. Memory is never used twice."""

    abi: Abi
    folder: Path
    buffer: TraceBuffer
    modules: tuple[Module, ...] = ()
    printed: str = ""
    refused: tuple[int, ...] = ()
    _free: int = _ALIGNMENT
    _thread: int = 0
    _files: dict[int, tuple[Path, int]] = field(default_factory=dict)

    def attach(self, session: Emulator) -> None:
        self._session = session
        self.abi.enter(session, self._thread)
        session.uc.hook_add(UC_HOOK_INTR, self._on_interrupt)
        if self.abi.interrupt is None:
            session.uc.hook_add(UC_HOOK_INSN, self._on_call, aux1=UC_X86_INS_SYSCALL)

    def keep_thread_pointer(self) -> None:
        if self.abi.thread_register:
            self._thread = self._session.uc.reg_read(self.abi.thread_register)

    def load(self, binary: Binary) -> int:
        """Returns the bias. A program with fixed addresses must come first."""
        is_fixed = binary.segments[0].address >= PAGE
        end = max(segment.address + segment.size for segment in binary.segments)
        place = self._reserve(end)
        bias = 0 if is_fixed else place
        self._session.load(binary, bias)
        self._add_module(binary, bias)
        return bias

    def _add_module(self, binary: Binary, bias: int) -> None:
        low, last = binary.segments[0].address, binary.segments[-1]
        self.modules += (Module(binary.path, bias, bias + low, bias + last.address + last.size),)

    def _reserve(self, size: int) -> int:
        place, end = self._free, self._free + size + _ALIGNMENT - 1 & -_ALIGNMENT
        if end > self._session.stack_top - STACK_SIZE:
            raise OSError(errno.ENOMEM, "the emulated memory is full")
        self._free = end
        return place

    def _on_interrupt(self, _uc: object, interrupt: int, _data: object) -> None:
        if interrupt == self.abi.interrupt:
            self._on_call()
        else:
            self._session.end(-signal.SIGTRAP)

    def _on_call(self, *_: object) -> None:
        uc, registers = self._session.uc, self.abi.cpu.encoded
        number = uc.reg_read(registers[self.abi.number])
        if not (name := self.abi.calls.get(number, "")):
            self.refused += (number,)
        result = _ANSWERS.get(name, -errno.ENOSYS)
        if call := getattr(self, f"_call_{name}", None):
            wanted = self.abi.arguments[: len(signature(call).parameters)]
            try:
                result = call(*(uc.reg_read(registers[index]) for index in wanted))
            except OSError as error:
                result = -(error.errno or errno.EIO)
            except UcError:
                result = -errno.EFAULT
        uc.reg_write(registers[0], result % (1 << 8 * self.abi.cpu.word))

    def _path(self, descriptor: int, name: int) -> Path:
        """An empty name stands for the open file."""
        text = self._session.memory[name : name + _PATH_MAX].partition(b"\0")[0]
        return self.folder / os.fsdecode(text) if text else self._file(descriptor)[0]

    def _file(self, descriptor: int) -> tuple[Path, int]:
        if descriptor not in self._files:
            raise OSError(errno.EBADF, "not open")
        return self._files[descriptor]

    def _fill(self, address: int, path: Path, offset: int, size: int) -> bytes:
        with path.open("rb") as file:
            content = os.pread(file.fileno(), min(size, len(self._session.memory)), offset)
        self._session.write(address, content)
        return content

    def _call_openat(self, descriptor: int, name: int, flags: int) -> int:
        if flags & os.O_ACCMODE != os.O_RDONLY:
            return -errno.EROFS
        path, opened = self._path(descriptor, name), max(self._files, default=2) + 1
        self._files = {**self._files, opened: (path.resolve(strict=True), 0)}
        return opened

    def _call_access(self, name: int) -> int:
        return self._call_faccessat(-1, name)

    def _call_faccessat(self, descriptor: int, name: int) -> int:
        return 0 if self._path(descriptor, name).exists() else -errno.ENOENT

    def _call_clock_gettime(self, _clock: int, buffer: int) -> int:
        self._session.write(buffer, struct.pack("<qq", *divmod(time.time_ns(), 10**9)))
        return 0

    def _call_close(self, descriptor: int) -> int:
        self._files = {key: file for key, file in self._files.items() if key != descriptor}
        return 0

    def _call_read(self, descriptor: int, buffer: int, size: int) -> int:
        path, offset = self._file(descriptor)
        count = len(self._fill(buffer, path, offset, size))
        self._files = {**self._files, descriptor: (path, offset + count)}
        return count

    def _call_pread(self, descriptor: int, buffer: int, size: int, offset: int) -> int:
        return len(self._fill(buffer, self._file(descriptor)[0], offset, size))

    def _call_getrandom(self, buffer: int, size: int) -> int:
        return len(self._fill(buffer, Path("/dev/urandom"), 0, size))

    def _call_write(self, _descriptor: int, buffer: int, size: int) -> int:
        text = self._session.memory[buffer : buffer + size].decode(errors="replace")
        self.printed = (self.printed + text)[-_PRINTED_KEPT:]
        return size

    def _call_writev(self, descriptor: int, vector: int, count: int) -> int:
        pairs = self._session.memory[vector : vector + 2 * count * self.abi.cpu.word]
        parts = struct.iter_unpack(f"<2{self.abi.word_format}", pairs)
        return sum(self._call_write(descriptor, *part) for part in parts)

    def _call_fstat(self, descriptor: int, buffer: int) -> int:
        return self._write_stat(self._file(descriptor)[0], buffer)

    def _call_fstatat(self, descriptor: int, name: int, buffer: int) -> int:
        return self._write_stat(self._path(descriptor, name), buffer)

    def _write_stat(self, path: Path, buffer: int) -> int:
        found = path.stat()
        layout = "<QQ8xI12xQQ88x" if self.abi.interrupt is None else "<QQI12xQ8xQ72x"
        fields = (found.st_dev, found.st_ino, found.st_mode, found.st_rdev, found.st_size)
        self._session.write(buffer, struct.pack(layout, *fields))
        return 0

    def _call_statx(self, descriptor: int, name: int, _flags: int, mask: int, buffer: int) -> int:
        found = self._path(descriptor, name).stat()
        devices = os.major(found.st_rdev), os.minor(found.st_rdev), os.minor(found.st_dev)
        fields = (mask, found.st_mode, found.st_ino, found.st_size, *devices)
        self._session.write(buffer, struct.pack("<I24xH2xQQ80xII4xI112x", *fields))
        return 0

    def _call_mmap(self, place: int, size: int, _: int, flags: int, file: int, offset: int) -> int:
        if not flags & _MAP_FIXED:
            place = self._reserve(size)
        elif flags & mmap.MAP_ANONYMOUS:
            self._session.write(place, bytes(size + PAGE - 1 & -PAGE))
        if not flags & mmap.MAP_ANONYMOUS:
            path = self._file(file)[0]
            content = self._fill(place, path, offset, size + PAGE - 1 & -PAGE)
            if offset == 0 and content.startswith(b"\x7fELF"):
                binary = symbols.load(path)
                self._add_module(binary, place - (binary.segments[0].address & -PAGE))
        return place

    def _call_mmap2(self, place: int, size: int, _: int, flags: int, file: int, page: int) -> int:
        return self._call_mmap(place, size, _, flags, file, page * PAGE)

    def _call_set_tls(self, thread: int) -> int:
        self._thread = thread
        self.abi.enter(self._session, thread)
        return 0

    def _call_arch_prctl(self, request: int, thread: int) -> int:
        return self._call_set_tls(thread) if request == _ARCH_SET_FS else -errno.EINVAL

    def _call_set_thread_area(self, description: int) -> int:
        self._session.write(description, struct.pack("<I", THREAD_SEGMENT))
        return self._call_set_tls(
            struct.unpack_from("<I", self._session.memory, description + 4)[0]
        )

    def _call_clone(self) -> int:
        self.buffer.head.trouble |= Trouble.THREADS
        return self._call_tgkill(_PROCESS, _PROCESS, signal.SIGKILL)

    def _call_tgkill(self, _process: int, _thread: int, number: int) -> int:
        self._session.end(-number)
        return 0

    def _call_exit_group(self, status: int) -> int:
        self._session.end(status & 0xFF)
        return 0
