"""What a set records beside its samples, and the names that it keeps it under."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from edlab.core.errors import InputError
from edlab.report.model import Location
from edlab.report.verdict import count
from edlab.traces import calls

Array = NDArray[Any]

FORMAT_VERSION = 2
ATTRIBUTE = "edlab"
TRACES = "traces"
MAP_GROUP = "edlab_map"
MAP_ARRAY = f"{MAP_GROUP}/site"
METADATA = "zarr.json"
STAGED = ".staged"
# Counters: the traces that left the map's path, and the samples that all traces have in common.
OTHER_PATHS = "other_paths"
ALIGNED = "aligned_samples"
# With a branch's address after it: the index of the first trace that left the path there.
FIRST_AT = "first_at_"

MAX_SAMPLES = 1 << 28
LONG_TRACE_BYTES = 1 << 25
MAX_COLUMNS = 256
MAX_COLUMN_WIDTH = 1 << 16

_COLUMN_NAME = re.compile(r"(?!__)\w[\w-]{0,99}")


class Phase(BaseModel):
    """The samples from `start` up to, but without, `end`. A name may have several spans."""

    name: str
    start: int = Field(ge=0)
    end: int = Field(ge=0)


class SetInfo(BaseModel):
    """How a set was made. A capture can be resumed only with all of it unchanged."""

    origin: Literal["measured", "emulated", "unknown"] = "unknown"
    plan: str | None = None
    target: str | None = None
    board: str | None = None
    seed: int | None = None
    firmware_hash: str | None = None
    combs: list[str] | None = Field(None, description="libedlab's tables in the firmware.")
    phases: list[Phase] = []
    scope: dict[str, Any] = Field({}, description="The scope's settings, or the emulator's.")
    settings: dict[str, Any] = Field({}, description="Whatever else decides the traces.")

    def describe(self, traces: int) -> str:
        """So many traces in words; emulated ones always say so."""
        return count(traces, "trace" if self.origin == "unknown" else f"{self.origin} trace")


@dataclass(frozen=True)
class SampleMap:
    """Sample i comes from the instruction `sites[site[i]]`; a negative index means none.

    The sites from `public_from` on are those of the samples that were shown to be public.
    """

    site: Array
    sites: list[Location]
    public_from: int | None = None
    flow: calls.Flow | None = None

    @cached_property
    def whole(self) -> calls.Call:
        """The calls among the samples that have a site, as far as the map knows of them."""
        addresses = np.array([site.offset or 0 for site in self.sites], np.uint32)
        known = addresses[self.site[self.site >= 0]] if self.flow else addresses[:0]
        return calls.of(known, self.flow or calls.Flow({}, {}))

    @property
    def bands(self) -> list[Phase]:
        spans = calls.bands(self.whole)
        return [Phase(name=one.label, start=int(one.start), end=int(one.end)) for one in spans]

    def is_public(self, samples: Array) -> Array:
        return np.asarray(self.site[samples] >= (self.public_from or len(self.sites)))

    def up_to(self, aligned: int | None) -> "SampleMap":
        """Without the samples from `aligned` on, where the traces ran different instructions."""
        if aligned is None:
            return self
        return replace(self, site=np.where(np.arange(len(self.site)) < aligned, self.site, -1))

    def locate(self, sample: int) -> Location | None:
        index = int(self.site[sample])
        return self.sites[index] if index >= 0 else None


@dataclass(frozen=True)
class LongTrace:
    """A batch of one trace, of more than LONG_TRACE_BYTES, that is never held whole.

    `take(start, stop)` gives those samples, and is called with consecutive ranges.
    """

    samples: int
    dtype: np.dtype[Any]
    take: Callable[[int, int], Array]

    def __len__(self) -> int:
        return 1


def is_numeric(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biuf"


def check_column_name(name: str) -> None:
    """A column's name is also a folder's."""
    if not _COLUMN_NAME.fullmatch(name) or name in (TRACES, MAP_GROUP):
        raise InputError(f"{name!r} cannot name a column: use letters, digits, _ and -")
