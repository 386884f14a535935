"""The capture loop, which is the same for an emulated board and a real one."""

from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from edlab.core.curve import keys_of
from edlab.core.errors import LabError
from edlab.report.model import Check
from edlab.traces import store
from edlab.traces.capture.plans import Inputs, Schedule
from edlab.traces.capture.settings import Settings
from edlab.traces.firmware.device import RefusedError
from edlab.traces.firmware.simpleserial import GlitchError
from edlab.traces.store.info import ALIGNED, FIRST_AT, OTHER_PATHS

Samples = NDArray[np.int16]
Result = TypeVar("Result")

WRONG_SIGNATURES = "wrong_signatures"

# The first key of RFC 8032, section 7.1.
KNOWN = Inputs(
    0,
    bytes.fromhex("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60"),
    b"",
    bytes(32),
    0,
)


class Board(Protocol):
    """Its methods raise GlitchError for what may go right another time."""

    attempts: int

    def load(self, seed: bytes) -> bytes:
        """Make this the key, and return its public key."""

    def sign(self, inputs: Inputs) -> bytes:
        """Sign with nothing watching."""

    def record(self, inputs: Inputs, counters: Counter[str]) -> tuple[bytes, Samples]:
        """Sign, and count what is worth a warning but does not spoil the trace."""

    def recover(self) -> None:
        """Bring the board back to a known state, with no key."""


class TraceError(LabError):
    """No attempt at one trace went right."""

    def __init__(self, kind: str, detail: str, inputs: Inputs) -> None:
        super().__init__(kind, detail, inputs)
        self.kind, self.inputs = kind, inputs

    def __str__(self) -> str:
        return str(self.args[1])


@dataclass(frozen=True)
class Parting:
    """A signature that first runs another instruction than the map's at this sample."""

    sample: int
    inputs: Inputs


@dataclass(frozen=True)
class Batch:
    """Good traces, and the error that came after them, if one did.

    `partings` has the first trace that left the usual path at each branch, by its address.
    """

    traces: list[Samples] = field(default_factory=list)
    columns: dict[str, list[Any]] = field(default_factory=dict)
    counters: Counter[str] = field(default_factory=Counter)
    errors: list[LabError] = field(default_factory=list)
    partings: dict[int, Parting] = field(default_factory=dict)

    def added_to(self, counters: dict[str, int]) -> dict[str, int]:
        total = {**counters, **{n: counters.get(n, 0) + more for n, more in self.counters.items()}}
        if counters.get(OTHER_PATHS) and ALIGNED not in counters:
            return total  # Version 0.1.0 did not note where its traces parted.
        for address, parting in self.partings.items():
            total[ALIGNED] = min(total.get(ALIGNED, parting.sample), parting.sample)
            total.setdefault(f"{FIRST_AT}{address:#x}", parting.inputs.index)
        return total


@dataclass(frozen=True)
class Source:
    """A board that is ready, what a set should record of it, and its traces by their indices.

    `path_check` is given the number of traces, the counters and the command, at the end.
    """

    batches: Callable[[range], Generator[Batch, None, None]]
    scope: dict[str, Any]
    phases: list[store.Phase]
    notes: list[str]
    sample_map: store.SampleMap | None = None
    path_check: Callable[[int, dict[str, int], str], Check] | None = None
    planes: int = 1
    emulation: Settings | None = None


def capture_batch(board: Board, schedule: Schedule, indices: range) -> Batch:
    batch = Batch()
    for inputs in map(schedule.inputs, indices):
        try:
            signature, samples = acquire(board, inputs, batch.counters)
        except LabError as error:
            batch.errors.append(error)
            break
        batch.traces.append(samples)
        fields = {
            "message": inputs.message,
            "signature": signature,
            "public_key": keys_of(inputs.seed).public_key,
            "seed": inputs.seed,
        }
        for name, value in fields.items():
            batch.columns.setdefault(name, []).append(np.frombuffer(value, np.uint8))
        if schedule.plan.has_groups:
            batch.columns.setdefault("group", []).append(np.uint8(inputs.group))
    return batch


def acquire(board: Board, inputs: Inputs, counters: Counter[str]) -> tuple[bytes, Samples]:
    """A signature that is right, and its trace."""

    def record() -> tuple[bytes, tuple[Samples, Counter[str]]]:
        warnings: Counter[str] = Counter()
        signature, samples = board.record(inputs, warnings)
        return signature, (samples, warnings)

    signature, (samples, warnings) = persist(board, inputs, record, counters)
    counters.update(warnings)
    return signature, samples


def check_known_signature(board: Board) -> None:
    persist(board, KNOWN, lambda: (board.sign(KNOWN), None), Counter())


def persist(
    board: Board, inputs: Inputs, sign: Callable[[], tuple[bytes, Result]], counters: Counter[str]
) -> tuple[bytes, Result]:
    """Load the key and call `sign`, until that gives a right signature without a glitch."""
    keys = keys_of(inputs.seed)
    failure = None
    for _ in range(board.attempts):
        try:
            if failure:
                board.recover()
            if board.load(inputs.seed) != keys.public_key:
                raise GlitchError(WRONG_SIGNATURES, "the firmware derived a wrong public key")
            signature, result = sign()
            if not keys.has_signed(inputs.message, signature):
                raise GlitchError(WRONG_SIGNATURES, "the firmware returned a wrong signature")
            return signature, result
        except GlitchError as error:
            failure = error
        except RefusedError as error:
            error.raise_if_unsupported()
            failure = GlitchError("refusals", str(error))
        counters[failure.kind] += 1
    assert failure is not None
    tries = f", on the last of {board.attempts} tries" if board.attempts > 1 else ""
    raise TraceError(failure.kind, f"{failure}{tries}", inputs)
