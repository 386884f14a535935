"""Race contenders on shared cases, and put out any that is ever wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edlab.bench import driver
from edlab.bench.contenders import Contender
from edlab.bench.driver import (
    BAD_BATCH,
    BATCH,
    CASE,
    INPUTS,
    KEYGEN,
    PREPARED,
    SIGN,
    VERIFY,
    Lane,
    Log,
)
from edlab.core import curve
from edlab.core.context import Context

# A turn of single operations. Signing and prepared verification have one key for each turn.
WARM, COUNT = 8, 24
_PROBE_CASES = 4
_LEAST_POOL = 4096
_DEEDS = {
    KEYGEN: "made a wrong public key",
    SIGN: "made a wrong signature",
    BAD_BATCH: "gave a signature the wrong verdict",
}

Cases = NDArray[np.void]


@dataclass(frozen=True)
class Mistake:
    """Why a contender is not ranked. `inputs` is the case, where one is known."""

    operation: str
    kind: str
    summary: str
    inputs: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"in {self.operation}, {self.summary}"


def single(contender: Contender, operation: str) -> Lane:
    return Lane(contender, operation, COUNT, WARM)


def _hex(case: np.void) -> dict[str, str]:
    return {name: case[name].tobytes().hex() for name in INPUTS}


def _complete(case: np.void) -> None:
    key = curve.KeyPair.from_seed(case["seed"].tobytes())
    case["public_key"] = np.frombuffer(key.public_key, np.uint8)
    case["signature"] = np.frombuffer(key.sign(case["message"].tobytes()), np.uint8)


def _is_correct(case: np.void) -> bool:
    seed, public_key, signature, message = (case[name].tobytes() for name in INPUTS)
    key = curve.KeyPair.from_seed(seed)
    return key.public_key == public_key and key.has_signed(message, signature)


class Arena:
    """The cases come from the referee, which is the first contender that signs and has no fault.

    The lab's own model is too slow to make them all. It makes the few on which each contender is
    admitted, and decides every case on which a contender and the referee disagree.
    """

    def __init__(self, folder: Path, context: Context) -> None:
        self.faults: dict[Contender, Mistake] = {}
        self._offers: dict[Contender, set[str]] = {}
        self._folder = folder
        self._context = context
        self._pools: dict[tuple[Contender | None, bool], Path] = {}

    def admit(self, contender: Contender) -> None:
        """Try each operation in a process of its own, and note those that the contender offers."""
        self._offers[contender] = set()
        for operations in ((KEYGEN, VERIFY, BATCH, BAD_BATCH), (SIGN, PREPARED)):
            lanes = [Lane(contender, operation, _PROBE_CASES) for operation in operations]
            pool = self._pool(None, SIGN in operations, _PROBE_CASES)
            log = driver.run("race", pool, self._referee() or contender, lanes)
            self._blame(log, pool, None)
            self._offers[contender] |= {lane.operation for lane in log["time"]}

    def offers(self, contender: Contender, operation: str) -> bool:
        return contender not in self.faults and operation in self._offers.get(contender, ())

    def race(self, lanes: Sequence[Lane], rounds: int) -> dict[Lane, NDArray[np.float64]]:
        """Nanoseconds a case, in each round, for every lane that was right in them all."""
        times = self.run("race", lanes, rounds)["time"]
        return {
            lane: np.array(times[lane]) / lane.count
            for lane in lanes
            if len(times.get(lane, ())) == rounds
        }

    def run(self, program: str, lanes: Sequence[Lane], rounds: int = 1) -> Log:
        """Run the lanes that are offered, and again without any contender that is put out."""
        one_key = any(lane.operation in (SIGN, PREPARED) for lane in lanes)
        while lanes := [lane for lane in lanes if self.offers(lane.contender, lane.operation)]:
            turn = max(lane.warm + lane.count for lane in lanes)
            referee = self._referee()
            faults = len(self.faults)
            pool = self._pool(referee, one_key, max(turn, min(turn * (rounds + 1), _LEAST_POOL)))
            if len(self.faults) == faults:
                seed = self._context.derive("bench order") % 2**48
                log = driver.run(program, pool, referee or lanes[0].contender, lanes, rounds, seed)
                self._blame(log, pool, referee)
            if len(self.faults) == faults:
                return log
        return Log({}, None, "")

    def _referee(self) -> Contender | None:
        able = (c for c in self._offers if all(self.offers(c, op) for op in driver.CORE_OPERATIONS))
        return next(able, None)

    def _pool(self, maker: Contender | None, one_key: bool, size: int) -> Path:
        """A file of at least `size` cases. Without a maker, the model makes them."""
        path = self._pools.setdefault((maker, one_key), self._folder / f"{len(self._pools)}.pool")
        if path.exists() and path.stat().st_size >= size * CASE.itemsize:
            return path
        random = np.random.default_rng(self._context.derive(f"bench cases {one_key}"))
        cases = np.frombuffer(bytearray(random.bytes(size * CASE.itemsize)), CASE)
        cases["message"][:, 0] = 0  # One peer's messages must begin with a namespace's length.
        if one_key:
            cases["seed"] = cases["seed"][np.arange(size) // (WARM + COUNT)]
        for case in () if maker else cases:
            _complete(case)
        cases.tofile(path)
        if maker:
            lanes = [Lane(maker, KEYGEN, size), Lane(maker, SIGN, size)]
            self._blame(driver.run("fill", path, maker, lanes), path, None)
        return path

    def _blame(self, log: Log, pool: Path, maker: Contender | None) -> None:
        cases: Cases = np.memmap(pool, CASE, "r")
        for lane, (index, *_) in log["wrong"].items():
            suspects = cases[index : index + (lane.batch_size or 1)]
            if maker and (bad := next(filterfalse(_is_correct, suspects), None)) is not None:
                fault = Mistake(SIGN, "wrong", "it made a wrong key or signature", _hex(bad))
                self.faults.setdefault(maker, fault)
                continue
            summary = f"it {_DEEDS.get(lane.operation, 'refused an honest signature')}"
            inputs = {} if lane.operation in (BATCH, BAD_BATCH) else _hex(cases[index])
            fault = Mistake(lane.operation, "wrong", summary, inputs)
            self.faults.setdefault(lane.contender, fault)
        for lane, (offset, *_) in log["fooled"].items():
            index, byte = divmod(offset, CASE.itemsize)
            forged = np.array(cases[index : index + 1])
            forged.view(np.uint8)[byte] ^= 1
            fault = Mistake(lane.operation, "wrong", "it accepted a forgery", _hex(forged[0]))
            self.faults.setdefault(lane.contender, fault)
        if log.lost:
            kind = "hang" if log.problem.startswith("hung") else "crash"
            fault = Mistake(log.lost.operation, kind, f"it {log.problem}")
            self.faults.setdefault(log.lost.contender, fault)
