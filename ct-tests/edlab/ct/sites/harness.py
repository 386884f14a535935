"""Build the harness around a target, and talk to it wherever it runs."""

import math
import os
import shutil
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from edlab.build.assets import asset
from edlab.core.process import BreakdownError, Child, Closing, CrashError, describe_exit
from edlab.ct.sites import wire
from edlab.ct.sites.cases import Case, Signing
from edlab.ct.sites.cells import Cell
from edlab.ct.sites.sequences import BASIC, RUNS_AT
from edlab.ct.sites.steps import Call, Manner
from edlab.ct.sites.wire import Draws, Patch, Place, Probe, RunResult, Trial
from edlab.target.seam import SeamStatus
from edlab.target.target import Target

# How many times a request's time limit a run may take under a tool.
SLOWDOWN = 30
_MAX_REPLY_BYTES = 1 << 24
_FILES = (
    "main",
    "operation",
    "interlude",
    "handlers",
    "probe",
    "operands",
    "declassify",
    "draws",
    "failures",
    "clocks",
    "search",
    "settings",
    "tasks",
)
# An emulator finds these by name, in a stripped program too.
_EXPORTS = [f"-Wl,--export-dynamic-symbol={name}" for name in ("main", "edlab_ct_*")]
_STATIC, _RUNTIME = {"-static", "-static-pie"}, {"-lc", "-ldl", "-lm", "-lpthread", "-lrt"}
# Go's collector would wait for ever for threads that a fork lacks.
_NO_COLLECTOR = {"GOGC": "off"}
# A signer may have a limit on the length of its messages, but none as low as this.
# Some services take no empty message, or none that is one byte repeated.
_ORDINARY_LENGTH = 300


def source(name: str) -> Path:
    return asset(f"ct-tests/harness/sites/{name}")


def _with_shared_runtime(target: Target) -> Target:
    """The lab knows the C library by its file, so `-static` holds only for the other libraries."""
    file = target.file
    if _STATIC.isdisjoint((*file.cflags, *file.libs)):
        return target
    own = (flag for flag in file.libs if flag not in _STATIC | _RUNTIME)
    flags = {
        "cflags": [flag for flag in file.cflags if flag not in _STATIC],
        "libs": ["-no-pie", "-Wl,-Bstatic", *own, "-Wl,-Bdynamic", "-lm"],
    }
    return replace(target, file=file.model_copy(update=flags))


def build(target: Target, cell: Cell | None = None) -> Path:
    """The harness, in a cell of the matrix or else as the target is built by default."""
    valgrind = ["-DWITH_VALGRIND"] if shutil.which("valgrind") else []
    return _with_shared_runtime(target).link(
        [source(f"{name}.c") for name in _FILES],
        name="harness",
        toolchain=cell.platform.toolchain(cell.compiler) if cell else None,
        harness_flags=[f"-I{asset('ct-tests/harness')}", *valgrind],
        target_flags=[f"-{cell.level}"] if cell else [],
        # Bound at once, a function is the same to the target whether or not the harness used it.
        link_flags=["-ldl", "-pthread", "-Wl,-z,now", *_EXPORTS],
    )


@dataclass(frozen=True)
class Configured(Target):
    """A target with more variables in its environment. See settings.py."""

    settings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Processor:
    """What the harness was told about the CPU. `features` has each one that it asked about."""

    features: Mapping[str, bool]

    @property
    def present(self) -> list[str]:
        return [name for name, has in self.features.items() if has]

    def hidden_from(self, other: "Processor") -> list[str]:
        return [name for name in self.present if not other.features.get(name)]


@dataclass(frozen=True)
class Module:
    path: Path
    bias: int
    low: int
    high: int


class Harness(Closing):
    """Somewhere that the harness runs."""

    program: Path
    processor: Processor
    modules: list[Module]
    draws = Draws.LATER
    draws_early = False  # Whether a constructor drew randomness, which no input can then change.
    threads = 1  # The most that it has had. A fork lacks those that the target's start-up made.
    has_background = False  # Whether a thread or a process outlives the start-up.
    longest: int | None = None  # Of the messages that the target takes.
    starts_cold = True  # Whether it can run a cold sequence in a new process.

    @abstractmethod
    def run(self, case: Case, changes: Sequence[Probe | Patch] = ()) -> RunResult:
        """Run once from a fresh copy of the process, with changes to the code of that copy."""

    @abstractmethod
    def warm_up(self, case: Case) -> None:
        """Run a case unwatched. Every later run that is not cold starts from what that set up."""

    def attempt(self, case: Case) -> RunResult:
        """Run a short case on which the target may hang, and end it if so."""
        return self.run(case)

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(module.path for module in self.modules))

    def place(self, address: int) -> Place:
        """Code that is in no module, as a JIT compiler's is, keeps its address."""
        for module in self.modules:
            if module.low <= address < module.high:
                return Place(module.path, address - module.bias)
        return Place(Path("generated code"), address)

    def bias(self, path: Path) -> int | None:
        return next((module.bias for module in self.modules if module.path == path), None)


class CaseError(BreakdownError):
    """The target ended its process on a case, or refused it."""

    def __init__(self, what: str, case: Case, ending: int | None = None) -> None:
        super().__init__(f"{what} the seed {case.seed.hex()}")
        self.case, self.ending = case, ending


def checked(case: Case, outcome: RunResult) -> RunResult:
    """Raise unless each watched step gave the right result, or is one that may be declined."""
    if outcome.ending is not None:
        raise CaseError(f"{describe_exit(outcome.ending)} on", case, outcome.ending)
    for number in case.sequence.watched:
        step, result = case.sequence.steps[number], outcome.steps[number]
        if not (result.is_ok or step.failure):
            is_plain = step.call is Call.SIGN and step.start < RUNS_AT
            is_ordinary = is_plain and 0 < step.length <= _ORDINARY_LENGTH
            is_declined = result.status == SeamStatus.UNSUPPORTED and case.sequence is not BASIC
            if step.call is Call.LOAD or (is_ordinary and not (is_declined or case.sequence.text)):
                raise CaseError("got no signature for", case)
        if step.manner is Manner.WITH_WRONG_KEY or step.call is Call.INTERLUDE:
            continue
        is_claimed = result.is_ok or result.status == wire.WIPED
        if is_claimed and not _is_right(case.signing(number), step.call, result.value):
            what = "a wrong key or signature" if result.is_ok else "a wiped signature and no error"
            raise BreakdownError(f"got {what} for the seed {case.seed.hex()}, in this call: {step}")
    return outcome


@lru_cache(maxsize=4096)
def _is_right(signing: Signing, call: Call, value: bytes) -> bool:
    keys, message, dom = signing
    if call is Call.LOAD:
        return value.startswith(keys.public_key)
    return keys.has_signed(message, value, dom)


def is_hedged(case: Case, outcome: RunResult) -> bool:
    """Whether the nonce of its last step was other than RFC 8032's."""
    keys, message, dom = case.signing(len(outcome.steps) - 1)
    return outcome.steps[-1].value != keys.sign(message, dom)


def unwatched(case: Case) -> Case:
    return replace(case, sequence=case.sequence.watching(()))


class HarnessProcess(Harness):
    """The harness in a child process, perhaps under the tool that `prefix` starts."""

    def __init__(
        self,
        target: Target,
        program: Path,
        env: Mapping[str, str] | None = None,
        originals: Mapping[Path, Path] | None = None,
        *,
        prefix: Sequence[str] = (),
        arguments: Sequence[str | Path] = (),
    ) -> None:
        """`originals` has the files to report in place of the copies that are loaded."""
        self._originals = originals or {}
        self.program = program.resolve()
        self._folder, self.longest = target.folder, target.file.max_message
        self._warm_up: Case | None = None
        self._is_warm = False
        self._trial_seconds = math.ceil(target.file.startup_timeout)
        self._call_seconds = math.ceil(target.file.timeout)
        is_slowed = prefix or arguments
        self._seconds = target.file.timeout * SLOWDOWN if is_slowed else target.file.startup_timeout
        settings = target.settings if isinstance(target, Configured) else {}
        self._child = Child(
            [*prefix, program, *arguments],
            cwd=target.folder,
            env={**_NO_COLLECTOR, **(env or {}), **settings},
            limit=_MAX_REPLY_BYTES,
        )
        try:
            begin, end, drawn, *features = self._ask(b"H", "edlab-harness")[1:]
            self.markers = int(begin, 16) & ~1, int(end, 16) & ~1  # Thumb sets the low bit.
            self.draws_early = bool(int(drawn, 16))
            present = {word[1:]: word[0] == "+" for word in features}
            self.processor = Processor(present)
            has_children = self._list_modules()
            self._cold_modules, self.has_background = self.modules, has_children or self.threads > 1
        except BaseException:
            self._child.close()
            raise

    def close(self) -> None:
        self._child.close()

    def finish(self) -> None:
        """Let the harness end in good order, so that a tool can complete its log."""
        self._child.send(b"", self._seconds)
        if code := self._child.finish():
            raise CrashError(describe_exit(code), code, self._child.stderr)

    def warm_up(self, case: Case) -> None:
        self._warm_up = case
        self._enter(is_cold=False)

    def run(
        self, case: Case, changes: Sequence[Probe | Patch] = (), values: bytes = b""
    ) -> RunResult:
        """`values` are further requests, such as those of `wire.pack_values`."""
        self._enter(is_cold=case.sequence.is_cold)
        request = b"F" + self._pack(changes) + values + self._input(case) + b"R"
        reply = self._ask(request, "ran", "ended")
        if reply[0] == "ended":
            return RunResult(ending=int(reply[1]))
        self._ask(b"", "ended")
        return self._outcome(reply)

    def attempt(self, case: Case) -> RunResult:
        return self.run(case, values=wire.pack_time_limit(self._call_seconds))

    def run_here(self, case: Case, values: bytes = b"") -> RunResult:
        """Run in the process itself, where all that the target sets up stays."""
        try:
            reply = self._ask(values + self._input(case) + b"R", "ran", "ended")
        except CrashError as error:
            if error.ending is None:
                raise
            raise CaseError(f"{error} on", case, error.ending) from error
        if reply[0] == "ended":
            return RunResult(ending=int(reply[1]))
        self._list_modules()
        return self._outcome(reply)

    def unset_variables(self) -> list[str]:
        """Those that this process has looked for in vain, and its forks since the first call."""
        return [os.fsdecode(bytes.fromhex(word)) for word in self._ask(b"E", "unset")[1:]]

    def use_real_clocks(self) -> None:
        self._child.send(b"C", self._seconds)

    def arm(self, probes: Sequence[Probe]) -> None:
        """Set probes that stay, in the modules that are loaded by now."""
        self._child.send(self._pack(probes), self._seconds)

    def search(
        self, usual: Case, probes: Sequence[Probe], trials: Sequence[Trial], per_process: int
    ) -> int:
        """How many trials go as the usual case does, before one stands out. See search.h."""
        self._enter(is_cold=usual.sequence.is_cold)
        every = [Trial(usual.seed, usual.message), *trials]
        request = b"F" + self._pack(probes) + self._input(usual)
        request += wire.pack_search(every, per_process, self._trial_seconds)
        reply = self._ask(request, "searched", "ended", seconds=SLOWDOWN * self._trial_seconds)
        if reply[0] == "ended" or not int(reply[1], 16):
            raise BreakdownError("could not sign with the probes of a search in place")
        self._ask(b"", "ended")
        return int(reply[1], 16) - 1

    def _enter(self, *, is_cold: bool) -> None:
        """The process itself stays cold. A copy of it is warmed up, and kept while it is needed."""
        if self._is_warm and is_cold:
            self._is_warm = False
            self._ask(b"Q", "ended")
        elif self._warm_up and not (self._is_warm or is_cold):
            self._child.send(b"K", self._seconds)
            quiet = unwatched(self._warm_up)
            checked(quiet, self.run_here(quiet))
            self._is_warm = True

    def _input(self, case: Case) -> bytes:
        return b"I" + wire.pack_steps(case, self.draws, self.longest) + case.message

    def file_of(self, name: str) -> Path:
        """The file behind a module's name."""
        path = (self._folder / name).resolve() if name else self.program
        return self._originals.get(path, path)

    def _pack(self, changes: Sequence[Probe | Patch]) -> bytes:
        """A cold process lacks the libraries that the target loads on first use."""
        is_cold = self._warm_up and not self._is_warm
        biases = {one.path: one.bias for one in (self._cold_modules if is_cold else self.modules)}
        loaded = (change for change in changes if change.place.module in biases)
        return b"".join(change.pack(biases[change.place.module]) for change in loaded)

    def _list_modules(self) -> bool:
        """Returns whether the start-up left a process behind."""
        self.modules, request = [], b"M"
        while (reply := self._ask(request, "module", "done"))[0] == "module":
            bias, low, high = (int(word, 16) for word in reply[1:4])
            self.modules.append(Module(self.file_of(" ".join(reply[4:])), bias, low, high))
            request = b""
        self.threads = max(self.threads, int(reply[1]))
        return bool(int(reply[2]))

    def _outcome(self, reply: list[str]) -> RunResult:
        output, tainted, *probes = reply[1:]
        hit = ([int(number, 16) for number in word.split(":")] for word in probes)
        return RunResult(
            wire.unpack_results(bytes.fromhex(output)),
            int(tainted, 16),
            {self.place(address): (hits, digest) for address, hits, digest in hit},
        )

    def _ask(self, request: bytes, *expected: str, seconds: float = 0) -> list[str]:
        """Other lines are passed over: a library may print before the harness has started."""
        self._child.send(request, seconds or self._seconds)
        while True:
            words = self._child.read_line().decode(errors="surrogateescape").split(" ")
            if words[0] in expected:
                return words
