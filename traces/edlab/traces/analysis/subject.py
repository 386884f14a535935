"""What a result is about: some samples of some traces, whether or not those were stored."""

from dataclasses import dataclass
from typing import Any

from edlab.report.model import Finding, Location, Status
from edlab.traces.store import Phase, SampleMap, SetInfo


@dataclass(frozen=True)
class Subject:
    """`repeat` is the command that gives the result again."""

    info: SetInfo
    count: int
    spans: tuple[range, ...]
    sample_map: SampleMap | None
    repeat: str = ""

    @property
    def samples(self) -> int:
        return sum(map(len, self.spans))

    @property
    def scope(self) -> str:
        return self.info.describe(self.count)

    @property
    def data(self) -> dict[str, Any]:
        """The fields that every check has."""
        return {"traces": self.count, "samples": self.samples, "origin": self.info.origin}

    @property
    def bands(self) -> list[Phase]:
        """The longest calls, or if the set knows of none, its phases."""
        return (self.sample_map.bands if self.sample_map else []) or self.info.phases

    @property
    def phases(self) -> list[Phase]:
        """Code that marks none has its longest calls."""
        return self.info.phases or self.bands

    def locate(self, sample: int) -> Location | None:
        return self.sample_map.locate(sample) if self.sample_map else None

    def leak(self, key: str, summary: str, sample: int | None, *, why: str, fix: str) -> Finding:
        return Finding(
            kind="leak",
            status=Status.INFO,
            key=key,
            summary=summary,
            why=why,
            fix=fix,
            repeat=self.repeat,
            location=None if sample is None else self.locate(sample),
            data={} if sample is None else {"sample": sample},
        )
