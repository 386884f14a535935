"""One run of the benchmark: measure all the targets together, then give each its checks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from edlab.bench import builds, contenders, cortex_m4, footprint, speed
from edlab.bench.arena import Arena, Mistake
from edlab.bench.contenders import Contender
from edlab.bench.driver import BATCH
from edlab.bench.speed import Race
from edlab.core.context import Context
from edlab.core.errors import BuildError, InputError, LabError
from edlab.report import checks
from edlab.report.model import Check, Finding, Status, Table
from edlab.target.target import Target

MEMORY, BUILDS, CORTEX_M4 = "memory", "builds", "cortex-m4"
PARTS = (*speed.TITLES, BATCH, *speed.USE_TITLES, MEMORY, BUILDS, CORTEX_M4)
BATCH_SIZES = (4, 8, 16, 64, 256, 1024, 4096, 16384)
LARGEST_BATCH = 163_840
ROUNDS = 200


@dataclass(frozen=True)
class Options:
    parts: tuple[str, ...] = PARTS
    batch_sizes: Sequence[int] = BATCH_SIZES
    peers: Sequence[str] = contenders.PEERS
    rounds: int = ROUNDS

    def races(self) -> list[Race]:
        """Every race that these options allow; `parts` says which are run."""
        batches = (Race(BATCH, size) for size in sorted(set(self.batch_sizes)))
        return [*map(Race, speed.TITLES), *batches, *map(Race, speed.USE_TITLES)]


class Benchmark:
    """Nothing is ranked until all has been measured, since a contender may yet prove wrong."""

    def __init__(self, options: Options, context: Context, folder: Path) -> None:
        self._options = options
        self._context = context
        self._arena = Arena(folder, context)
        self._races = [race for race in options.races() if race.operation in options.parts]
        self._finished: list[Race] = []
        self._targets: dict[str, Contender] = {}
        self._entered: list[Target] = []
        self._extras: dict[str, list[Check]] = defaultdict(list)
        self._peers: list[Contender] = []
        self._absent: dict[str, str] = {}
        self._peaks: footprint.Peaks | None = None

    def enter(self, target: Target) -> None:
        with self._context.progress(f"Building {target.name} for the benchmark", None):
            contender = contenders.from_target(target)
        if reason := contenders.clash(contender, list(self._targets.values())):
            raise InputError(f"{target.name} needs a run of its own: {reason}")
        self._targets[target.argument] = contender
        self._entered.append(target)

    def measure(self) -> None:
        if self._targets:
            self._measure_together()
        for target in self._entered:
            contender, extras = self._targets[target.argument], self._extras[target.argument]
            if contender in self._arena.faults:
                continue
            if BUILDS in self._options.parts and target.file.bench.builds:
                rounds = min(self._options.rounds, builds.ROUNDS)
                extras.append(builds.compare(self._arena, target, contender, rounds, self._context))
            elif BUILDS in self._options.parts and self._options.parts != PARTS:
                extras.append(checks.BUILDS.skipped("its target file lists no builds to compare"))
            if CORTEX_M4 in self._options.parts:
                extras.append(cortex_m4.check(target, self._context))

    def _measure_together(self) -> None:
        for name in self._options.peers if self._races or MEMORY in self._options.parts else ():
            if name not in self._targets:
                self._invite(name)
        field = [*self._targets.values(), *self._peers]
        for contender in (*self._peers, *self._targets.values()):
            self._arena.admit(contender)
        for sitting in range(speed.SITTINGS):
            for race in self._races:
                for rounds in race.sittings(self._options.rounds)[sitting : sitting + 1]:
                    with self._context.progress(f"{race.title}, sitting {sitting + 1}", None):
                        race.run(self._arena, field, rounds)
                if sitting == 0:
                    self._finished.append(race)
        if MEMORY in self._options.parts:
            with self._context.progress("Stack and heap", None):
                self._peaks = footprint.measure_peaks(self._arena, field, self._options.races())

    def _invite(self, name: str) -> None:
        try:
            with self._context.progress(f"Building the peer {name}", None):
                peer = contenders.peer(name)
            if reason := contenders.clash(peer, [*self._targets.values(), *self._peers]):
                raise BuildError(reason)
            self._peers.append(peer)
        except LabError as error:
            self._absent[name] = str(error)

    def tables(self) -> list[Table]:
        table = speed.table(self._finished, self._arena)
        return [table] if table.rows else []

    def checks(self, target: Target) -> Iterator[Check]:
        contender = self._targets[target.argument]
        if fault := self._arena.faults.get(contender):
            yield self._failure(target, fault)
            yield from (race.check.skipped("it is not ranked") for race in self._races)
            return
        results = [speed.check(race, self._arena, contender) for race in self._finished]
        sized = {race.check.id for race in self._finished if race.size}
        batches = [check for check in results if check.id in sized and check.data]
        if len(batches) > 1:
            batches[-1].plots.append(speed.plot(self._finished, self._arena))
        yield from results
        for race in self._races[len(self._finished) :]:
            yield race.check.skipped("the run was stopped first")
        if self._peaks is not None:
            yield footprint.memory_check(self._peaks, self._arena, contender)
            yield footprint.size_check(contender)
        yield from self._extras[target.argument]
        if self._peers or self._absent:
            yield self._peers_check()

    def _failure(self, target: Target, fault: Mistake) -> Check:
        summary = str(fault)
        finding = Finding(
            kind=fault.kind,
            status=Status.FAIL,
            key=f"{fault.kind} {fault.operation}",
            summary=summary,
            why="The speed of a wrong answer means nothing, so the target is not ranked.",
            fix="Check the glue first; `edlab audit` looks further.",
            repeat=self._context.repeat("bench", target.argument),
            inputs=[fault.inputs] if fault.inputs else [],
        )
        return checks.BENCH_RESULTS.result(Status.FAIL, summary, findings=[finding])

    def _peers_check(self) -> Check:
        absent = dict(self._absent)
        for peer in self._peers:
            if fault := self._arena.faults.get(peer):
                absent[peer.name] = str(fault)
        ran = [peer for peer in self._peers if peer.name not in absent]
        summary = f"ran: {', '.join(peer.name for peer in ran) or 'none'}"
        rows = [[peer.name, peer.version, peer.description] for peer in ran]
        rows += [[name, "did not run", reason] for name, reason in absent.items()]
        return checks.PEERS.result(
            Status.INFO if ran else Status.INCONCLUSIVE,
            f"{summary}; did not run: {', '.join(absent)}" if absent else summary,
            data={"ran": {peer.name: peer.version for peer in ran}, "absent": absent},
            tables=[Table(title="Peers", columns=["Peer", "Version", "Notes"], rows=rows)],
        )
