"""The structures of the harness (operation.h, probe.h and main.c), and what a run gives back."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from edlab.core.process import BreakdownError
from edlab.ct.sites.cases import Case, secrets_of
from edlab.ct.sites.steps import SIGNING_CALLS, Call, Step
from edlab.target.seam import SeamStatus

NO_REGISTER = -1
FIRST_VECTOR_REGISTER = 64
FIRST_X87_REGISTER = 128
STEP_RESULT = struct.Struct("<I64s")
MAX_STEPS = 8192
# Where operation_input has its message.
MESSAGE_AT = 108 + 16 * MAX_STEPS
MAX_TRIALS = 4096
WIPED, SPARED = b"WS"  # Statuses, as in operation.h.

_INPUT = struct.Struct("<III96s")
_STEP = struct.Struct("<IIBBBBHH")
_VALUE = struct.Struct("<III128s")
_OPERAND = struct.Struct("<qiiBBB?4x")
_PROBE = struct.Struct(f"<QQBB?BI{3 * _OPERAND.size}s")
_TRIAL = struct.Struct("<96s8s")
_PATCH = struct.Struct("<QI20s")


class Place(NamedTuple):
    """An instruction, in terms that hold from one process to the next."""

    module: Path
    offset: int


class Operand(NamedTuple):
    """`size` bytes of (base >> shift) + scaled·scale + displacement, or of the memory there.

    With `from_module`, the displacement is an offset in the instruction's own module.
    """

    size: int
    base: int = NO_REGISTER
    scaled: int = NO_REGISTER
    scale: int = 0
    displacement: int = 0
    shift: int = 0
    in_memory: bool = False
    from_module: bool = False

    def pack(self, bias: int) -> bytes:
        displacement = self.displacement + bias * self.from_module
        fields = (self.base, self.scaled, self.shift, self.scale, self.size, self.in_memory)
        return _OPERAND.pack(displacement, *fields)


class ProbeKind(IntEnum):
    OPERANDS = 0
    STORE = 1
    WATCH = 2
    BRANCH = 3


@dataclass(frozen=True)
class Probe:
    """probe.h says what `values` and `offsets` mean for each kind."""

    place: Place
    kind: ProbeKind
    size: int = 0
    is_thumb: bool = False
    relative: int = 0
    values: int = 0
    operands: tuple[Operand, ...] = ()
    offsets: int = 0

    def pack(self, bias: int) -> bytes:
        head = (self.place.offset + bias, self.values, self.kind, self.size, self.is_thumb)
        operands = b"".join(operand.pack(bias) for operand in self.operands)
        return b"A" + _PROBE.pack(*head, self.relative, self.offsets, operands)


@dataclass(frozen=True)
class Patch:
    place: Place
    code: bytes

    def pack(self, bias: int) -> bytes:
        return b"P" + _PATCH.pack(self.place.offset + bias, len(self.code), self.code)


class Draws(IntEnum):
    """Which of a process's randomness is a secret, as in operation.h."""

    LATER = 0
    ALL = 1
    NONE = 2


def pack_steps(case: Case, draws: Draws, longest: int | None) -> bytes:
    """An operation_input up to its last step. A message over `longest` is refused unsent."""
    steps = [
        one._replace(call=Call.NONE) if longest and one.length > longest else one
        for one in case.sequence.steps
    ]
    return _INPUT.pack(len(steps), len(case.message), draws, case.secrets) + b"".join(
        map(_pack_step, steps)
    )


def _pack_step(one: Step) -> bytes:
    fields = (one.call, one.key, one.context_length, one.flags, one.failure, one.chance)
    return _STEP.pack(one.length, one.start, *fields)


def pack_values(values: Sequence[Sequence[bytes]]) -> bytes:
    """The forms to declassify in each watched step."""
    return b"".join(
        b"V" + _VALUE.pack(step, number, len(form), form)
        for step, forms in enumerate(values)
        for number, form in enumerate(forms)
    )


def pack_time_limit(seconds: int) -> bytes:
    return b"T" + struct.pack("<I", seconds)


class Trial(NamedTuple):
    """A search's usual case with another seed, and with its message beginning with `head`."""

    seed: bytes
    head: bytes

    def of(self, usual: Case) -> Case:
        message = self.head + usual.message[len(self.head) :]
        return replace(usual, seed=self.seed, message=message)


def pack_search(trials: Sequence[Trial], per_process: int, seconds: int) -> bytes:
    packed = (_TRIAL.pack(secrets_of(seed), head) for seed, head in trials)
    return b"S" + struct.pack("<III", len(trials), per_process, seconds) + b"".join(packed)


class StepResult(NamedTuple):
    """`value` starts with the public key, or with a verifier's answers, or is the signature."""

    status: int
    value: bytes

    @property
    def is_ok(self) -> bool:
        return self.status == SeamStatus.OK

    @property
    def has_verified(self) -> bool:
        """Whether an interlude's last answer was a verdict. See `note` in interlude.c."""
        return self.value[0] in (SeamStatus.OK, SeamStatus.REJECT)


def unpack_results(output: bytes) -> tuple[StepResult, ...]:
    return tuple(map(StepResult._make, STEP_RESULT.iter_unpack(output)))


@dataclass(frozen=True)
class RunResult:
    """One run. If the process ended in it, `ending` is its exit code, or minus its signal.

    `probes` has the number of hits and the digest of each probe that was hit.
    """

    steps: tuple[StepResult, ...] = ()
    tainted_bytes: int = 0
    probes: Mapping[Place, tuple[int, int]] = field(default_factory=dict)
    ending: int | None = None

    def signs_as(self, usual: "RunResult") -> bool:
        """Whether each call that succeeds in that run does in this one."""
        steps = zip(self.steps, usual.steps, strict=False)
        return self.ending is None and all(now.is_ok for now, before in steps if before.is_ok)

    def publics(self, case: Case) -> list[tuple[bytes, bytes]]:
        """Its results, with those that its steps work out and do not give."""
        steps = zip(case.sequence.watched, self.results(case), strict=False)
        return [
            (key or case.signing(number).keys.public_key, signed or case.own_signature(number))
            for number, (key, signed) in steps
        ]

    def results(self, case: Case) -> list[tuple[bytes, bytes]]:
        """The public key and the signature of each watched step. A failure may cost it either."""
        sequence, found = case.sequence, []
        for number in sequence.watched if self.steps else ():
            load, own = sequence.load_before(number), self.steps[number]
            has_signed = sequence.steps[number].call in SIGNING_CALLS and own.is_ok
            has_key = self.steps[load].is_ok or not sequence.steps[load].failure
            found.append((self.steps[load].value[:32] * has_key, own.value * has_signed))
        return found


class EngineLimitError(BreakdownError):
    """The target did something that this engine cannot follow, though another might."""
