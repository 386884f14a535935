"""The races, and the checks that say how a target did in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from edlab.bench.arena import Arena, single
from edlab.bench.contenders import Contender
from edlab.bench.driver import BAD_BATCH, BATCH, KEYGEN, PREPARED, SIGN, VERIFY, Lane
from edlab.bench.ratios import Ratio, Times, microseconds
from edlab.report.checks import Definition, definition_of
from edlab.report.model import Check, Plot, Series, Status, Table

TITLES = {
    KEYGEN: "Key generation",
    SIGN: "Signing",
    VERIFY: "Verification",
    PREPARED: "Verification, prepared key",
}
LONE_SIGN, LONE_VERIFY = "sign-lone", "verify-lone"
# Races of real use. The lone ones time a single call of another race's operation.
USE_TITLES = {
    LONE_SIGN: "One signature after other work",
    LONE_VERIFY: "One verification after other work",
    BAD_BATCH: "Batch of 1,024 with 16 bad",
}
_LONE = {LONE_SIGN: SIGN, LONE_VERIFY: VERIFY}
_GAP_MICROSECONDS = 3000
_INPUTS = {
    KEYGEN: "distinct seeds",
    SIGN: "distinct messages under a key that is already expanded",
    VERIFY: "from bytes, under distinct keys",
    PREPARED: "distinct messages under a key that is already expanded",
    BATCH: "from bytes, under distinct keys",
    BAD_BATCH: "from bytes, under distinct keys, with a verdict on each",
}
# How a peer does the job of an operation that it lacks.
_WITHOUT = {PREPARED: "from bytes", BATCH: "singly", BAD_BATCH: "singly"}
_SMALL_BATCH = 64
_BASE_BATCH = 1024  # Larger batches are also paired with this size, to see whether cost rises.
_LEAST_ROUNDS = 5
# A shared machine is busy or quiet for seconds at a time, so each race is spread over the run.
SITTINGS = 4


@dataclass
class Race:
    """One operation at one size. `times` has each lane's nanoseconds a case, by round."""

    operation: str
    size: int = 0
    times: dict[Lane, Times] = field(default_factory=dict)

    @property
    def call(self) -> str:
        """The contenders' operation that it times."""
        return _LONE.get(self.operation, self.operation)

    @property
    def check(self) -> Definition:
        return definition_of(f"bench.{self.operation}" + (f"-{self.size}" if self.size else ""))

    @property
    def title(self) -> str:
        return f"Batch of {self.size:,}" if self.size else (TITLES | USE_TITLES)[self.operation]

    def sittings(self, rounds: int) -> list[int]:
        """The rounds to run at each sitting. Batches that take longer get fewer than `rounds`."""
        size = _BASE_BATCH if self.operation == BAD_BATCH else max(self.size, _SMALL_BATCH)
        fewer = round(rounds * (_SMALL_BATCH / size) ** 0.65)
        total = max(fewer, min(rounds, _LEAST_ROUNDS))
        count = max(1, min(SITTINGS, total // _LEAST_ROUNDS))
        return [(total + sitting) // count for sitting in range(count)]

    def run(self, arena: Arena, contenders: Sequence[Contender], rounds: int) -> None:
        """Add a sitting. A lane is kept only if it has run in every round, so that they pair."""
        if not any(not c.is_peer and arena.offers(c, self.call) for c in contenders):
            return
        times = arena.race([lane for c in contenders for lane in self._lanes(arena, c)], rounds)
        if self.times:
            kept = (lane for lane in self.times if lane in times)
            times = {lane: np.concatenate([self.times[lane], times[lane]]) for lane in kept}
        self.times = times

    def _lanes(self, arena: Arena, contender: Contender) -> Iterator[Lane]:
        if not arena.offers(contender, self.call):
            if contender.is_peer and self.operation in _WITHOUT:
                yield Lane(contender, VERIFY, 8, 2)  # It does the same job one by one, from bytes.
        elif self.operation in _LONE:
            yield Lane(contender, self.call, 1, gap=_GAP_MICROSECONDS)
        elif self.operation == BAD_BATCH:
            yield Lane(contender, BAD_BATCH, _BASE_BATCH)
        elif not self.size:
            yield single(contender, self.operation)
        else:
            calls = max(1, 16 // self.size)
            warm = self.size if self.size <= _SMALL_BATCH else 0
            yield Lane(contender, BATCH, calls * self.size, warm, self.size)
            if self.size > _BASE_BATCH and not contender.is_peer:
                calls = min(self.size // _BASE_BATCH, 16)
                yield Lane(contender, BATCH, calls * _BASE_BATCH, 0, _BASE_BATCH)

    def ranked(self, arena: Arena) -> dict[Contender, Lane]:
        """The lane of each contender that has not been wrong, here or in any other race."""
        lanes = (lane for lane in self.times if lane.batch_size in (0, self.size))
        return {lane.contender: lane for lane in lanes if lane.contender not in arena.faults}

    def speedups(self, arena: Arena, target: Contender) -> dict[Lane, Ratio]:
        """Over each peer, the fastest first."""
        lanes = self.ranked(arena)
        ratios = {
            lane: Ratio.of(self.times[lane], self.times[lanes[target]])
            for contender, lane in lanes.items()
            if contender.is_peer
        }
        return dict(sorted(ratios.items(), key=lambda item: item[1].median))

    def growth(self, arena: Arena, target: Contender) -> Ratio | None:
        """The cost of a signature at this size, over its cost in batches of 1,024."""
        own = self.ranked(arena)[target]
        base = [lane for lane in self.times if lane.contender == target and lane != own]
        return Ratio.of(self.times[own], self.times[base[0]]) if base else None

    def label(self, lane: Lane) -> str:
        """Its contender's name, and whether it had to do without this operation."""
        how = "" if lane.operation == self.call else f" ({_WITHOUT[self.operation]})"
        return lane.contender.name + how


def check(race: Race, arena: Arena, target: Contender) -> Check:
    lane = race.ranked(arena).get(target)
    if lane is None:
        limit = " at this size" if arena.offers(target, race.call) else ""
        return race.check.skipped(f"its glue does not offer this operation{limit}")
    cost = microseconds(race.times[lane])
    speedups = race.speedups(arena, target)
    data: dict[str, object] = {
        "speedup": None,
        "peer": None,
        "microseconds": cost,
        "rounds": len(race.times[lane]),
        "inputs": _INPUTS[race.call],
        "peers": {
            other.contender.name: {
                "speedup": ratio.median,
                "microseconds": microseconds(race.times[other]),
                "operation": other.operation,
            }
            for other, ratio in speedups.items()
        },
    }
    summary = f"{cost:,.1f} µs{' a signature' if race.call in (BATCH, BAD_BATCH) else ''}"
    if not speedups:
        summary += "; no peer ran, so there is no ratio"
        return race.check.result(Status.INCONCLUSIVE, summary, data=data)
    fastest, ratio = next(iter(speedups.items()))
    data |= {
        "speedup": ratio.median,
        "quartiles": [ratio.low, ratio.high],
        "peer": fastest.contender.name,
    }
    summary += f": {ratio} the speed of {race.label(fastest)}, the fastest peer"
    if growth := race.growth(arena, target):
        data["cost_over_batch_1024"] = growth.median
        summary += f"; {growth.median:.2f}× its cost in batches of {_BASE_BATCH:,}"
    return race.check.result(Status.INFO, summary, data=data)


def table(races: Sequence[Race], arena: Arena) -> Table:
    """Every contender's time in every race."""
    ranked = [(race, lanes) for race in races if (lanes := race.ranked(arena))]
    contenders = list(dict.fromkeys(contender for _, lanes in ranked for contender in lanes))

    def cell(race: Race, lane: Lane | None) -> str:
        if lane is None:
            return ""
        return f"{microseconds(race.times[lane]):,.1f}{'*' * (lane.operation != race.call)}"

    return Table(
        title="Microseconds each, at the lowest decile (* by single verification from bytes)",
        columns=["Operation", *(contender.name for contender in contenders)],
        rows=[
            [race.title, *(cell(race, lanes.get(c)) for c in contenders)] for race, lanes in ranked
        ],
    )


def plot(races: Sequence[Race], arena: Arena) -> Plot:
    """The cost of a signature against the size of its batch, for every contender."""
    curves: dict[str, Series] = {}
    for race in (race for race in races if race.size):
        for lane in race.ranked(arena).values():
            label = race.label(lane)
            series = curves.setdefault(label, Series(label=label, x=[], y=[]))
            series.x.append(race.size)
            series.y.append(microseconds(race.times[lane]))
    # Those that verify singly are flat, and only the lowest is of interest.
    flat = sorted((s for s in curves.values() if s.label.endswith("(singly)")), key=lambda s: s.y)
    return Plot(
        name="cost",
        title="Cost per signature against batch size",
        x_label="Signatures in a batch",
        y_label="Microseconds a signature",
        series=[series for series in curves.values() if series not in flat[1:]],
        log_x=True,
    )
