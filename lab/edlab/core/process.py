"""Child processes with time limits and bounded output, none of which outlives the lab."""

import fcntl
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from edlab.core import packages
from edlab.core.errors import MissingToolError

Command = Sequence[str | Path]

_WARDEN = Path(__file__).with_name("warden.py")
_STDERR_KEPT = 1 << 16
_CHUNK = 1 << 16
# What says why a program died, the most telling first. Long traces follow most of these lines.
_CAUSES = (
    r"SUMMARY: \w+Sanitizer: .*",
    r"ERROR: \w+Sanitizer: .*",
    r"^.{0,400}: runtime error: .*",
    r"panicked at .*:\n.*|panicked at .*",
    r"^(panic|fatal error): .*",
    r"^terminate called .*(\n *what\(\): .*)?",
    r"^.{0,400}(Assertion .{0,400} failed|\*\*\* .{0,400} \*\*\*).*",
    r"^(Exception in thread |Fatal Python error: |FATAL ERROR: |#  SIG[A-Z]+ ).*",
    r"^\w*Error\b.*(?=\n +at )",
)


def _cause_of_death(said: str) -> str:
    """The line that says why, or else the last few."""
    found = next(filter(None, (re.search(cause, said, re.MULTILINE) for cause in _CAUSES)), None)
    if found:
        return " ".join(found[0].split())[:400]
    return " / ".join(said.strip().splitlines()[-3:])[-400:]


class BreakdownError(Exception):
    """A program gave no usable answer. The message ends a sentence that starts with its name."""


class CrashError(BreakdownError):
    """It ended with the code `ending`, or hung if that is None. `said` is what it printed."""

    def __init__(self, message: str, ending: int | None = None, said: str = "") -> None:
        last_words = _cause_of_death(said)
        super().__init__(f"{message} ({last_words})" if last_words else message)
        self.ending = ending


class Closing(ABC):
    """What a `with` block closes at its end."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...


def require(program: str, package: str | None = None) -> str:
    """The path of an installed program. `package` is the Debian package that has it."""
    path = shutil.which(program)
    if path is None:
        raise MissingToolError(
            f"{program} is not installed ({packages.advice([package or program])})"
        )
    return path


def describe_exit(code: int) -> str:
    """How a process ended, as the end of a sentence: "was killed by SIGSEGV"."""
    if code >= 0:
        return f"exited with status {code}"
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-code).name}"
    return f"was killed by signal {-code}"


def cores() -> int:
    return len(os.sched_getaffinity(0))


def _above_standard_streams(descriptor: int) -> int:
    """Where the caller has closed a standard stream, a new descriptor takes its number."""
    try:
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
    finally:
        os.close(descriptor)


class Child(Closing):
    """A running command with pipes: `send` it a request, and read its answer.

    Every target and harness is talked to in this way, so that a crash or a hang (CrashError) and a
    flood (BreakdownError) read the same everywhere. `output` holds what the child wrote and nobody
    has taken yet, up to `limit` bytes. Standard error is drained during every wait, and its end is
    kept.
    """

    def __init__(
        self,
        command: Command,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        limit: int = 1 << 28,
    ) -> None:
        """`env` is added to the lab's own environment."""
        theirs, ours = map(_above_standard_streams, os.pipe())
        self._lifeline = os.fdopen(ours, "wb")
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", _WARDEN, str(theirs), *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=cwd,
                env={**os.environ, **(env or {})},
                pass_fds=[theirs],
                process_group=0,  # Out of Ctrl-C's reach, so that it lives to clean up.
            )
        finally:
            os.close(theirs)
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._stdin = self._process.stdin
        self._stdout = self._process.stdout.fileno()
        self._open = {self._stdout, self._process.stderr.fileno()}
        os.set_blocking(self._stdin.fileno(), False)
        self._limit = limit
        self._seconds = self._deadline = 0.0
        self._stderr = b""
        self.output = bytearray()

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace")

    def forget_stderr(self) -> None:
        self._stderr = b""

    def send(self, request: bytes, seconds: float) -> None:
        """Write a request, and allow so many seconds for it and for all that is read in answer."""
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        rest = memoryview(request)
        while rest:
            try:
                rest = rest[os.write(self._stdin.fileno(), rest) :]
            except BlockingIOError:
                self._pump(writing=True)
            except BrokenPipeError:  # That it has stopped listening shows at the next read.
                return

    def read_line(self) -> bytes:
        """The next line, without its end. A child that ends instead has crashed."""
        searched = 0
        while (end := self.output.find(b"\n", searched)) < 0:
            if self._stdout not in self._open:
                raise CrashError(describe_exit(code := self.finish()), code, self.stderr)
            searched = len(self.output)
            self._pump()
        line = bytes(self.output[:end])
        del self.output[: end + 1]
        return line

    def has_output(self) -> bool:
        """Whether output is waiting, without waiting for any."""
        self._transfer(0)
        return bool(self.output)

    def finish(self) -> int:
        """Close the child's input, read to the end, and return its exit code (minus a signal)."""
        self._stdin.close()
        while self._open:
            self._pump()
        return self._process.wait()

    def close(self) -> None:
        """End the child and all its descendants."""
        self._lifeline.close()
        self._process.terminate()  # In case a fork of the lab still holds the lifeline.
        self._process.__exit__(None, None, None)

    def _pump(self, *, writing: bool = False) -> None:
        remaining = self._deadline - time.monotonic()
        if remaining <= 0:
            raise CrashError(f"gave no answer in {self._seconds:g} seconds")
        self._transfer(min(remaining, 60), writing=writing)

    def _transfer(self, seconds: float, *, writing: bool = False) -> None:
        poll = select.poll()
        for descriptor in self._open:
            poll.register(descriptor, select.POLLIN)
        if writing:
            poll.register(self._stdin, select.POLLOUT)
        for descriptor in self._open & {ready for ready, _ in poll.poll(seconds * 1000)}:
            data = os.read(descriptor, _CHUNK)
            if not data:
                self._open.remove(descriptor)
            elif descriptor == self._stdout:
                self.output += data
            else:
                self._stderr = (self._stderr + data)[-_STDERR_KEPT:]
        if len(self.output) > self._limit:
            raise BreakdownError(f"flooded its output with more than {self._limit:,} bytes")


@dataclass(frozen=True)
class Finished:
    """How a command ended. `problem` is empty for a clean exit, and else ends a sentence."""

    code: int | None
    problem: str
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")


def run(
    command: Command,
    *,
    timeout: float,
    stdin: bytes = b"",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    limit: int = 1 << 28,
) -> Finished:
    """Run a command to its end. `code` is None if the lab had to stop it."""
    code = None
    with Child(command, cwd=cwd, env=env, limit=limit) as child:
        try:
            child.send(stdin, timeout)
            code = child.finish()
            problem = describe_exit(code) if code else ""
        except BreakdownError as error:
            problem = str(error)
        return Finished(code, problem, bytes(child.output), child.stderr)
