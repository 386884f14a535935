"""Which faults there are in one run, and which of them a campaign tries."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain

import numpy as np

from edlab.core.errors import InputError
from edlab.traces.emulator.decode import Decoder
from edlab.traces.emulator.machine import Recording
from edlab.traces.emulator.native import SLOT_NOT_EXECUTED, SLOT_PLACE
from edlab.traces.store import Array

_BITS = 32
_STRETCH = 1 << 22
_NAME = re.compile(r"skip:(\d{1,10})|flip:(\d{1,10}):r(\d{1,2}):(\d{1,2})")


class FaultModel(StrEnum):
    SKIP = "skip"
    FLIP = "flip"


@dataclass(frozen=True, slots=True)
class Fault:
    """Skip the instruction at `index`, or flip a bit of a register just after it.

    An emulation cannot stop inside an IT block. `place` is the instruction's within one, and
    `entry` the address of the IT; outside one they are 0 and the instruction's own address.
    """

    index: int
    address: int
    place: int
    entry: int
    register: int | None = None
    bit: int = 0

    @property
    def model(self) -> FaultModel:
        return FaultModel.SKIP if self.register is None else FaultModel.FLIP

    def __str__(self) -> str:
        flipped = "" if self.register is None else f":r{self.register}:{self.bit}"
        return f"{self.model}:{self.index}{flipped}"


class FaultSites:
    """The instructions that a run executed. `allowed` says of each whether it may be faulted."""

    def __init__(self, recording: Recording, decoder: Decoder, allowed: Array) -> None:
        self._addresses, self._slots = recording.addresses, recording.slots
        self._executed = allowed & (self._slots & SLOT_NOT_EXECUTED == 0)
        self._runs: Counter[int] = Counter()
        for indices in self._stretches():
            addresses, runs = np.unique(self._addresses[indices], return_counts=True)
            self._runs.update(dict(zip(addresses.tolist(), runs.tolist(), strict=True)))
        self._written = {address: decoder.written(address) for address in sorted(self._runs)}

    def addresses(self, models: Sequence[FaultModel]) -> list[int]:
        """The distinct instructions that can be faulted."""
        return [at for at, written in self._written.items() if written or FaultModel.SKIP in models]

    def count(self, models: Sequence[FaultModel]) -> int:
        flips = _BITS * sum(runs * len(self._written[at]) for at, runs in self._runs.items())
        return sum(self._runs.total() if m is FaultModel.SKIP else flips for m in models)

    def every(self, models: Sequence[FaultModel]) -> Iterator[Fault]:
        for index in map(int, chain.from_iterable(self._stretches())):
            if FaultModel.SKIP in models:
                yield self._fault(index)
            if FaultModel.FLIP in models:
                for register in self._written[int(self._addresses[index])]:
                    yield from (self._fault(index, register, bit) for bit in range(_BITS))

    def sample(
        self,
        models: Sequence[FaultModel],
        count: int,
        seed: int,
        skipped: Collection[int] | None = None,
    ) -> list[Fault]:
        """Spread evenly over the code, not over time: the glue between loops runs only once.

        `skipped` has the instructions that other runs have covered. Given that, skips go first to
        the rest, and to each instruction's last and first execution.
        """
        random = np.random.default_rng(seed)
        faults: list[Fault] = []
        pool = self._pool(count, random)
        for done, model in enumerate(models):
            share = (count - len(faults)) // (len(models) - done)
            if model is FaultModel.SKIP:
                faults += map(self._fault, self._spread(pool, share, random, skipped))
            else:
                faults += self._flips(pool, share, random)
        return sorted(faults, key=lambda fault: fault.index)

    def named(self, name: str) -> Fault:
        match = _NAME.fullmatch(name)
        if not match:
            raise InputError(f"--only takes skip:INDEX or flip:INDEX:rN:BIT, not {name!r}")
        index, *flipped = (int(group) for group in match.groups() if group)
        if not self._executed[index : index + 1].any():
            raise InputError(f"--only: this run executes no instruction {index:,}")
        if flipped and (flipped[0] > 14 or flipped[1] >= _BITS):
            raise InputError("--only: the registers are r0 to r14, and their bits 0 to 31")
        return self._fault(index, *flipped)

    def _stretches(self) -> Iterator[Array]:
        """The indices that may be faulted, a few million at a time."""
        for start in range(0, len(self._executed), _STRETCH):
            yield start + np.flatnonzero(self._executed[start : start + _STRETCH])

    def _pool(self, count: int, random: np.random.Generator) -> Array:
        """The indices from which to draw `count` faults. A long run has too many to shuffle.

        It then gives some executions of each instruction, with the first and the last.
        """
        if self._runs.total() <= _STRETCH:
            return np.flatnonzero(self._executed)
        distinct = np.array(sorted(self._runs))
        runs, most = np.array([self._runs[at] for at in distinct.tolist()]), _BITS
        while most < runs.max() and np.minimum(runs, most).sum() < 4 * count:
            most *= 2
        number = np.zeros(distinct[-1] - distinct[0] + 1, np.int32)
        number[distinct - distinct[0]] = np.arange(len(distinct))
        first, last = np.full(len(runs), len(self._executed)), np.zeros(len(runs), np.int64)
        drawn = []
        for indices in self._stretches():
            site = number[self._addresses[indices] - distinct[0]]
            np.minimum.at(first, site, indices)
            np.maximum.at(last, site, indices)
            drawn.append(indices[random.random(len(site)) < (most / runs)[site]])
        return np.unique(np.concatenate([first, last, *drawn]))

    def _flips(self, pool: Array, count: int, random: np.random.Generator) -> Iterator[Fault]:
        """An instruction that seldom runs is drawn several times, for different bits."""
        indices = pool[np.isin(self._addresses[pool], self.addresses([FaultModel.FLIP]))]
        _, site, runs = np.unique(self._addresses[indices], return_inverse=True, return_counts=True)
        tickets = np.repeat(indices, -(-_BITS // runs[site]))
        for index, draws in Counter(self._spread(tickets, count, random)).items():
            registers = self._written[int(self._addresses[index])]
            for choice in random.choice(_BITS * len(registers), draws, replace=False):
                yield self._fault(index, registers[choice // _BITS], int(choice % _BITS))

    def _spread(
        self,
        indices: Array,
        count: int,
        random: np.random.Generator,
        skipped: Collection[int] | None = None,
    ) -> list[int]:
        """One execution of every address, then a second of each that has one, and so on."""
        shuffled = random.permutation(indices)
        if skipped is not None:
            last, first = (
                run[np.unique(self._addresses[run], return_index=True)[1]]
                for run in (indices[::-1], indices)
            )
            ends = np.concatenate([last, np.setdiff1d(first, last)])
            shuffled = np.concatenate([ends, shuffled[~np.isin(shuffled, ends)]])
        order = np.argsort(self._addresses[shuffled], kind="stable")
        grouped = self._addresses[shuffled[order]]
        turn = np.empty(len(order))
        turn[order] = np.arange(len(order)) - np.searchsorted(grouped, grouped)
        if skipped is not None:
            turn -= (turn == 0) & ~np.isin(self._addresses[shuffled], [*skipped])
        chosen = np.argsort(turn + random.random(len(turn)))[:count]
        return [int(index) for index in shuffled[chosen]]

    def _fault(self, index: int, register: int | None = None, bit: int = 0) -> Fault:
        place = int(self._slots[index]) & SLOT_PLACE
        address, entry = int(self._addresses[index]), int(self._addresses[index - place])
        return Fault(index, address, place, entry, register, bit)
