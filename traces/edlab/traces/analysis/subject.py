"""What a result is about: some samples of some traces, whether or not those were stored."""

from dataclasses import dataclass
from typing import Any

from edlab.report.model import Finding, Location, Status
from edlab.report.verdict import count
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
    def extent(self) -> str | None:
        """Which part of signing this is, if the lab captured it."""
        if (phase := self.info.settings.get("phase")) is None:
            return None
        whole = "signing" if phase == "all" else f"the phase {phase}"
        return f"{count(self.samples, 'sample')} of {whole}"

    @property
    def blind_spots(self) -> list[str]:
        """Why any test could miss a leak in these samples' stretch of signing."""
        spots = []
        if self.sample_map and self.sample_map.site[self.spans[-1][-1]] < 0:
            spots.append("the traces ran different instructions, which can hide a leak")
        if self.info.scope.get("thinned_from"):
            spots.append("the traces are thinned, so a leak may lie in what was left out")
        return spots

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
