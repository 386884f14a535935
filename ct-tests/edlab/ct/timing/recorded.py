"""ct.timing on a recording, for a device that the lab cannot drive."""

import random
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray

from edlab.core.context import Context
from edlab.core.curve import KeyPair, to_bytes
from edlab.core.errors import InputError
from edlab.ct import nonces
from edlab.ct.nonces import INPUT_BYTES, Shape
from edlab.ct.timing import experiment, recording
from edlab.ct.timing.design import POOL, TRIES, Design, Group, Role
from edlab.ct.timing.recording import Row
from edlab.ct.timing.statistics import FEWEST_INPUTS, THRESHOLD, WINDOW, Samples
from edlab.ct.timing.verdict import judge
from edlab.report.checks import TIMING
from edlab.report.model import Check, Status

# Each secret class, and the control, is this share of the distinct signatures.
_PARTS = 6
_VERIFIED = 256


def messages(key: KeyPair, context: Context, count: int) -> Iterator[bytes]:
    """What to send, in this order: half are random, and half are chosen by their nonces."""
    rng = context.random("timing inputs")
    pool = [
        message for chosen in nonces.messages(key, rng, POOL, TRIES).values() for message in chosen
    ]
    pool += [rng.randbytes(INPUT_BYTES) for _ in range((_PARTS - len(Shape)) * POOL)]
    return (rng.choice(pool) for _ in range(count))


def check(path: Path, key: KeyPair, unit: str | None, context: Context) -> Check:
    """Raises InputError for a file that cannot be what was measured under this key."""
    rows, measured_in = recording.read(path, unit)
    rng = context.random("recorded timings")
    for row in [rows[0], *rng.sample(rows, min(len(rows), _VERIFIED))]:
        if not key.has_signed(row.message, row.signature):
            raise InputError(f"{path}, line {row.line}: this key did not sign this message")
    _require_durations(path, rows)
    # Neighbours set each time's level, so a run of one input would cancel its own leak.
    runs = [[*run] for _, run in groupby(rows, lambda row: (row.message, row.signature))]
    nonce_of = {
        (row.message, row.signature): key.recover_nonce(row.message, row.signature)
        for row, *_ in runs
    }
    if len(nonce_of) < (least := _PARTS * FEWEST_INPUTS):
        summary = f"{len(nonce_of):,} distinct signatures are too few: record {least} or more."
        return TIMING.result(Status.INCONCLUSIVE, summary)
    design, numbers = _design(key, nonce_of, rng)
    del runs[len(runs) // WINDOW * WINDOW :]
    inputs = np.array([numbers[row.message, row.signature] for row, *_ in runs], np.int32)
    if _follows_classes(design, inputs):
        summary = (
            "The rows are ordered by their nonces, so a drift cannot be told from a leak: "
            "send the messages in a random order."
        )
        return TIMING.result(Status.INCONCLUSIVE, summary)
    times = np.array([median(row.time for row in run) for run in runs])
    outcome = experiment.analyse(design, Samples.detrend(inputs, times), measured_in)
    options = [
        "--timings",
        str(path),
        "--key",
        key.seed.hex(),
        *["--unit", unit or ""] * bool(unit),
    ]
    result = judge([outcome], context.repeat("ct", *options), method="as recorded")
    result.data["coverage"]["lengths"] = sorted({len(row.message) for row in rows})
    return result


def _require_durations(path: Path, rows: Sequence[Row]) -> None:
    """Durations in the order taken rise about as often as they fall."""
    steps = np.sign(np.diff([row.time for row in rows]))
    changes = np.count_nonzero(steps)
    if changes >= WINDOW and abs(steps.sum()) > changes / 2:
        raise InputError(
            f"{path}: its times are sorted, or are readings of a clock; give each signature's "
            "duration, in the order taken"
        )


def _design(
    key: KeyPair, nonce_of: dict[tuple[bytes, bytes], int], rng: random.Random
) -> tuple[Design, dict[tuple[bytes, bytes], int]]:
    """Sort the signatures into classes after the fact, and number them through the classes."""
    rest, size = [*nonce_of], len(nonce_of) // _PARTS
    classes = {}
    for shape in Shape:
        best = set(nonces.extremes([nonce_of[signed] for signed in rest], size)[shape])
        classes[f"{shape} nonce", Role.SECRET] = [rest[place] for place in sorted(best)]
        rest = [signed for place, signed in enumerate(rest) if place not in best]
    rng.shuffle(rest)
    classes = {
        ("typical nonce", Role.REFERENCE): rest[size:],
        ("same class again", Role.CONTROL): rest[:size],
    } | classes
    groups = [
        Group(name, role, [(key.seed, message) for message, _ in members])
        for (name, role), members in classes.items()
    ]
    ordered = [signed for members in classes.values() for signed in members]
    secrets = {"nonce": [to_bytes(nonce_of[signed]) for signed in ordered]}
    numbers = {signed: number for number, signed in enumerate(ordered)}
    return Design("sign", "signing", False, groups, secrets), numbers


def _follows_classes(design: Design, inputs: NDArray[np.int32]) -> bool:
    """Whether a row's class tells that of the next one."""
    member = design.masks[2:, inputs].astype(np.float64)
    member -= member.mean(axis=1, keepdims=True)
    alike = (member[:, 1:] * member[:, :-1]).sum(axis=1) / (member**2).sum(axis=1)
    return bool((alike * np.sqrt(len(inputs)) > THRESHOLD).any())
