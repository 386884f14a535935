"""Read a trace set: one of ours, or any Zarr group with an array `traces`."""

import copy
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import zarr
from pydantic import BaseModel, TypeAdapter, ValidationError

from edlab.core.errors import InputError, LabError
from edlab.core.textfile import invalid
from edlab.report.model import Location
from edlab.report.verdict import count
from edlab.traces.calls import Flow
from edlab.traces.store import chunks
from edlab.traces.store.info import (
    ALIGNED,
    ATTRIBUTE,
    FORMAT_VERSION,
    LONG_TRACE_BYTES,
    MAP_ARRAY,
    MAP_GROUP,
    MAX_SAMPLES,
    METADATA,
    OTHER_PATHS,
    TRACES,
    Array,
    LongTrace,
    SampleMap,
    SetInfo,
    is_numeric,
)

ALL = slice(None)

_KEYS = "seed"
_CHIPWHISPERER_COLUMNS = {"plaintexts", "ciphertexts", "keys"}
_FIRST_CHUNKS = ("c/0", "0", "0.0")
_BATCH_BYTES = 1 << 26
_PIECE_SAMPLES = 1 << 21


class _Layout(BaseModel):
    """Format 1 does not list its arrays, and a set of another program's has no format."""

    format: int | None = None
    arrays: list[str] = []


class _Progress(BaseModel):
    committed: int | None = None
    planned: int | None = None
    counters: dict[str, int] = {}


def is_set(path: Path) -> bool:
    return _is_array(path / TRACES)


def _is_array(path: Path) -> bool:
    return any((path / name).is_file() for name in (METADATA, ".zarray"))


@contextmanager
def reading(place: object) -> Iterator[None]:
    """Name the file in whatever its format's library raises; each has exceptions of its own."""
    try:
        yield
    except (LabError, MemoryError):
        raise
    except ValidationError as error:
        raise invalid(Path(str(place)), error) from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{place}: cannot be read: {cause:.300}") from error


class TraceSet:
    """`count` traces of `samples` samples. `path` names it in messages; it lies in `folder`.

    A chunk that is damaged or lost is an error. Where a missing chunk may instead be one that Zarr
    left out, it reads as fill values, and `assumed` gains its name: no pass may rest on that.
    """

    def __init__(self, path: Path, folder: Path | None = None) -> None:
        self.path = path
        self.folder = (folder or path).absolute()
        self.assumed: set[str] = set()
        self.account: list[str] = []  # If it was imported just now, what that said.
        with reading(path):
            group = zarr.open_group(self.folder, mode="r", use_consolidated=False)
            self._metadata = METADATA if group.metadata.zarr_format == 3 else ".zarray"
            self._arrays = _arrays_of(group, self.folder)
            self._traces = self._arrays.pop(TRACES)
            recorded = group.attrs.get(ATTRIBUTE, {})
            self._layout = _layout(path, recorded)
            self.info = SetInfo.model_validate(recorded)
            progress = _Progress.model_validate(self._traces.attrs.get(ATTRIBUTE, {}))
        self.planned, self.counters = progress.planned, progress.counters
        self._is_ours = ATTRIBUTE in self._traces.attrs or self._traces.shape[:1] == (0,)
        self.dtype: np.dtype[Any] = self._traces.dtype
        shape = self._traces.shape
        if len(shape) != 2 or not is_numeric(self.dtype) or not 0 < shape[1] <= MAX_SAMPLES:
            raise InputError(
                f"{path}: `traces` must be numbers, traces × samples (1 to {MAX_SAMPLES:,}), "
                f"not {self.dtype} of shape {shape}"
            )
        self.count, self.samples = shape
        self.chunks: tuple[int, ...] = self._traces.chunks
        # A commit that was cut short leaves columns with a block's worth of uncommitted rows.
        is_growing = self.count != self.planned and progress.committed in (None, self.count)
        self._spare_rows = (self._is_ours and is_growing) * self.chunks[0]
        attributes = {**self._traces.attrs, **group.attrs}
        if _CHIPWHISPERER_COLUMNS & self._arrays.keys() and "len" in attributes:
            self._leave_out_spare_rows(attributes["len"])
        self._check_arrays()

    @property
    def lacks_checksums(self) -> bool:
        """Whether the lab wrote it in format 1."""
        return self._is_ours and not chunks.has_checksum(self._traces)

    @property
    def column_names(self) -> list[str]:
        return list(self._arrays)

    def describe(self) -> str:
        return f"{self.info.describe(self.count)} of {count(self.samples, 'sample')}"

    def without_keys(self, columns: Collection[str]) -> Self:
        """The set less these columns, and less the number from which a capture drew its keys."""
        rest = copy.copy(self)
        rest._arrays = {name: array for name, array in self._arrays.items() if name not in columns}
        rest.info = self.info.model_copy(update={"seed": None})
        return rest

    def read(self, rows: slice = ALL, samples: slice = ALL) -> Array:
        """A tile of the traces."""
        return self._read(TRACES, self._traces, (slice(*rows.indices(self.count)), samples))

    def batches(self) -> Iterator[Array | LongTrace]:
        """All the traces, a row of chunks at a time if that is small enough."""
        row_bytes = self.samples * self.dtype.itemsize
        if row_bytes > LONG_TRACE_BYTES:
            for row in range(self.count):
                yield LongTrace(self.samples, self.dtype, partial(self._stretch, row))
            return
        step = min(self.chunks[0], _BATCH_BYTES // row_bytes)
        yield from (self.read(slice(top, top + step)) for top in range(0, self.count, step))

    def tiles(self) -> Iterator[tuple[int, int, Array]]:
        """All the samples in order, as tiles with the trace and the sample at which each starts."""
        top = 0
        for batch in self.batches():
            if isinstance(batch, LongTrace):
                for left in range(0, self.samples, _PIECE_SAMPLES):
                    yield top, left, batch.take(left, left + _PIECE_SAMPLES)[None]
            else:
                yield top, 0, batch
            top += len(batch)

    def column(self, name: str, rows: slice = ALL) -> Array:
        if name not in self._arrays:
            known = ", ".join(self._arrays) or "none"
            raise InputError(f"{self.path} has no column {name!r}; its columns are: {known}")
        array = self._arrays[name]
        if not is_numeric(array.dtype):
            raise InputError(f"{self.path}: column {name!r} holds {array.dtype}, not numbers")
        length = array.shape[0] if array.shape else 0
        if not self.count <= length <= self.count + self._spare_rows:
            raise InputError(
                f"{self.path}: column {name!r} has {length:,} rows for {self.count:,} traces"
            )
        return self._read(name, array, (slice(*rows.indices(self.count)),))

    @cached_property
    def sample_map(self) -> SampleMap | None:
        """The emulator's map, unless the traces have been cut so that it no longer fits."""
        if not (self.folder / MAP_GROUP).is_dir():
            return None
        with reading(self.path / MAP_GROUP):
            array = zarr.open_array(self.folder / MAP_ARRAY, mode="r")
            described: Any = array.attrs["sites"]
            sites = [Location.model_validate(site) for site in described]
            public_from = TypeAdapter(int | None).validate_python(array.attrs.get("public_from"))
            flow: Flow | None = TypeAdapter(Flow | None).validate_python(array.attrs.get("flow"))
        site = self._read(MAP_ARRAY, array, (ALL,))
        fits = site.shape == (self.samples,) and site.max() < len(sites)
        aligned = self.counters.get(ALIGNED, 0) if self.counters.get(OTHER_PATHS) else None
        return SampleMap(site, sites, public_from, flow).up_to(aligned) if fits else None

    def check_present(self, rows: slice = ALL, samples: slice = ALL) -> None:
        """Look for these traces' chunks as `read` would, without reading them."""
        self._check_present(TRACES, self._traces, (slice(*rows.indices(self.count)), samples))

    def describe_assumed(self) -> str:
        first, *others = sorted(self.assumed)
        more = f" (as are {count(len(others), 'more chunk')})" if others else ""
        return (
            f"{first} is missing{more} and was read as fill values, usually zeros: "
            "Zarr leaves out such a chunk, but it may have been lost"
        )

    def _stretch(self, row: int, start: int, stop: int) -> Array:
        return self.read(slice(row, row + 1), slice(start, stop)).reshape(-1)

    def _leave_out_spare_rows(self, length: Any) -> None:
        """A ChipWhisperer project allocates its arrays ahead, and says how much of them is used."""
        if type(length) is not int or not 0 <= length <= self.count:
            raise InputError(
                f"{self.path}: its attribute `len` is {length!r:.40}, "
                f"which is not a number of traces from 0 to {self.count:,}"
            )
        rows = (array.shape[0] for array in self._arrays.values() if array.shape)
        self.count, self._spare_rows = length, max(rows, default=length) - length

    def _check_arrays(self) -> None:
        """Zarr passes over an array without metadata, and the lab would choose another test."""
        first_chunks = (chunk for key in _FIRST_CHUNKS for chunk in self.folder.glob(f"*/{key}"))
        expected = {
            chunk.relative_to(self.folder).parts[0]
            for chunk in first_chunks
            if not _is_array(chunk)
        }
        expected |= set(self._layout.arrays) - {_KEYS}
        is_captured = self._is_ours and self.info.firmware_hash and self.info.board
        if self._layout.format == 1 and is_captured and "fixed-vs-" in (self.info.plan or ""):
            expected.add("group")
        for name in sorted(expected - {TRACES, *self._arrays}):
            if name != MAP_ARRAY or not _is_array(self.folder / name):
                raise InputError(
                    f"{self.path} is damaged: {name}/{self._metadata} is missing or broken"
                )

    def _read(self, name: str, array: Any, region: chunks.Region) -> Array:
        with reading(self.path / name):
            self._check_present(name, array, region)
            try:
                return np.asarray(array[tuple(region)])
            except (ValueError, RuntimeError):
                for key, part in chunks.within(array, region):  # Zarr does not say which.
                    with reading(f"{self.path} is damaged: {name}/{key}"):
                        array[tuple(part)]
                raise

    def _check_present(self, name: str, array: Any, region: chunks.Region) -> None:
        is_unchecked = chunks.has_our_codecs(array) and not chunks.has_checksum(array)
        for key, part in chunks.within(array, region):
            chunk = self.folder / name / key
            if chunk.is_file():
                if not chunk.stat().st_size or (is_unchecked and not chunks.has_its_length(chunk)):
                    raise InputError(f"{self.path} is damaged: {name}/{key} has a wrong length")
            elif not self._may_be_left_out(name, array, part):
                raise InputError(
                    f"{self.path} is damaged: {name}/{key} is missing, so {name} is incomplete "
                    f"from row {part[0].start:,} on"
                )
            elif name != MAP_ARRAY:  # No verdict rests on the map.
                self.assumed.add(f"{name}/{key}")

    def _may_be_left_out(self, name: str, array: Any, part: chunks.Region) -> bool:
        def has_any(region: chunks.Region) -> bool:
            keys = (key for key, _ in chunks.within(array, region))
            return any((self.folder / name / key).exists() for key in keys)

        if name == TRACES:  # Whole traces of fill values are no measurement, whoever wrote them.
            return not self._is_ours and has_any(part[:1])
        if name == MAP_ARRAY:  # In format 1 Zarr wrote it, and left out the map of a lone site.
            return not chunks.has_checksum(array) and len(array.attrs["sites"]) == 1
        if not (self._layout.format and chunks.has_our_codecs(array)):
            return True
        # Zeroing the keys of format 1 through Zarr deletes all their chunks.
        return name == _KEYS and not chunks.has_checksum(array) and not has_any(())


def _arrays_of(group: zarr.Group, folder: Path) -> dict[str, Any]:
    """Zarr's own listing warns of each file that a user keeps in the folder."""
    names = sorted(path.name for path in folder.iterdir() if _is_array(path))
    nodes = {name: group.get(name) for name in names}
    return {name: node for name, node in nodes.items() if isinstance(node, zarr.Array)}


def _layout(path: Path, recorded: Any) -> _Layout:
    version = recorded.get("format", FORMAT_VERSION)
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} is in format {version!r}, and this edlab reads up to {FORMAT_VERSION}: "
            "upgrade edlab"
        )
    return _Layout.model_validate(recorded)


def open_set(path: Path) -> TraceSet:
    if not path.exists():
        raise InputError(f"{path}: no such trace set")
    if not is_set(path):
        raise InputError(f"{path} is not a trace set (a Zarr group with an array `traces`)")
    return TraceSet(path)
