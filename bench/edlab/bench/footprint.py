"""What a target takes on the host: stack, heap, code and tables."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from edlab.bench.arena import Arena
from edlab.bench.contenders import Contender
from edlab.bench.driver import BATCH, Lane
from edlab.bench.speed import USE_TITLES, Race
from edlab.binary import sharedlib, symbols
from edlab.report.checks import MEMORY, SIZE
from edlab.report.model import Check, Status, Table

Peaks = dict[str, dict[Contender, tuple[int, int]]]


@dataclass(frozen=True)
class Size:
    """Bytes of instructions, of constants and tables, and of static variables."""

    code: int
    tables: int
    static: int

    @classmethod
    def of(cls, path: Path) -> "Size":
        sections = symbols.load(path).sections
        return cls(
            sum(one.size for one in sections if one.is_code),
            sum(one.size for one in sections if one.name.startswith((".rodata", ".data.rel.ro"))),
            sum(one.size for one in sections if one.name in (".data", ".bss", ".tdata", ".tbss")),
        )


def size_check(target: Contender) -> Check:
    if shared := sharedlib.beyond_runtime(target.library):
        return SIZE.skipped(f"its code is in {shared[0].name}, with much else")
    size = Size.of(target.library)
    summary = (
        f"{size.code:,} bytes of code, {size.tables:,} of constants and tables and "
        f"{size.static:,} of static variables, with the glue"
    )
    return SIZE.result(Status.INFO, summary, data=asdict(size))


def measure_peaks(arena: Arena, contenders: Sequence[Contender], races: Sequence[Race]) -> Peaks:
    """Stack and heap by check id: of the single operations, and the least and greatest batch."""
    sizes = [race.size for race in races if race.size]
    ends = (0, min(sizes, default=0), max(sizes, default=0))
    peaks: Peaks = {}
    for race in (race for race in races if race.size in ends and race.operation not in USE_TITLES):
        count = race.size if race.operation == BATCH else 8
        log = arena.run(
            "memory", [Lane(c, race.operation, count, 0, race.size) for c in contenders]
        )
        peaks[race.check.id.removeprefix("bench.")] = {
            lane.contender: (stack, log["heap"][lane][0]) for lane, (stack,) in log["stack"].items()
        }
    return peaks


def memory_check(peaks: Peaks, arena: Arena, target: Contender) -> Check:
    own = {name: found[target] for name, found in peaks.items() if target in found}
    if not own:
        return MEMORY.skipped("none of its operations ran")
    peers = (c for found in peaks.values() for c in found if c.is_peer and c not in arena.faults)
    columns = [target, *dict.fromkeys(peers)]
    rows = [
        [
            name,
            *("{:,} / {:,}".format(*peaks[name][c]) if c in peaks[name] else "" for c in columns),
        ]
        for name in own
    ]
    stack, heap = map(max, zip(*own.values(), strict=True))
    table = Table(
        title="Peak bytes of stack / heap",
        columns=["Operation", *(contender.name for contender in columns)],
        rows=rows,
    )
    return MEMORY.result(
        Status.INFO,
        f"at most {stack:,} bytes of stack and {heap:,} of heap",
        data={name: {"stack": stack, "heap": heap} for name, (stack, heap) in own.items()},
        tables=[table],
    )
