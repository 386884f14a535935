"""Write a trace set so that whatever was committed survives any interruption.

A commit writes the chunks, then each column's length, and last the length of `traces`, which is
the set's. Each file is synced and then renamed into place.
"""

import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import zarr
from numpy.typing import ArrayLike
from pydantic import TypeAdapter

from edlab.core.drafts import drafting, sync
from edlab.core.errors import InputError
from edlab.core.files import check_writable, is_same, real
from edlab.traces.calls import Flow
from edlab.traces.store import chunks, durable
from edlab.traces.store.authorship import check_is_ours
from edlab.traces.store.info import (
    ATTRIBUTE,
    FORMAT_VERSION,
    LONG_TRACE_BYTES,
    MAP_ARRAY,
    TRACES,
    Array,
    LongTrace,
    SampleMap,
    SetInfo,
    check_column_name,
)
from edlab.traces.store.reader import is_set, open_set

_CHUNK_SAMPLES = 1 << 13
_LEAST_CHUNK_VALUES = 1 << 15
_CHUNK_BYTES = 1 << 22
_BLOCK_BYTES = 2 * LONG_TRACE_BYTES
_MAX_CHUNK_ROWS = 4096
_MAP_CHUNK_SAMPLES = 1 << 18
_COMMIT_SECONDS = 1.0
_WORK_PER_COMMIT = 10


class SetWriter:
    """Appends traces to a set. Leaving its `with` block commits them, after an error too.

    An existing set is refused unless `resume` or `overwrite` is given. With `resume`, `count` is
    the index of the next trace; it is 0 if nothing had been committed. A new set is a draft, and
    an old one stays, until the first commit; with `whole`, until the block has ended well.

    `counters` and `planned` are saved with each commit. `info` and `sample_map` may change until
    the first traces arrive.
    """

    def __init__(
        self,
        path: Path,
        info: SetInfo,
        *,
        planned: int | None = None,
        sample_map: SampleMap | None = None,
        resume: bool = False,
        overwrite: bool = False,
        whole: bool = False,
    ) -> None:
        self.path = path
        self.count = 0
        self.counters: dict[str, int] = {}
        self.info = SetInfo.model_validate_json(info.model_dump_json())
        self.planned = planned
        self.sample_map = sample_map
        self._check_place = partial(
            self.check_destination, path, resume=resume, overwrite=overwrite
        )
        self._is_whole = whole
        self._is_published = False
        self._arrays: dict[str, durable.GrowingArray] = {}
        self._committed = 0
        self._commit_due = 0.0
        with self._explained(), ExitStack() as stack:
            check_writable(path)
            self._draft = stack.enter_context(drafting(path))
            self._check_place()
            _clear_earlier_draft(self._draft.place)
            if resume and is_set(path):
                self._resume()
            self._stack = stack.pop_all()

    @staticmethod
    def check_destination(path: Path, *, resume: bool = False, overwrite: bool = False) -> None:
        """Raise now what the constructor would. Only a set of the lab's is ever overwritten."""
        if resume and overwrite:
            raise InputError("give --resume or --overwrite, not both")
        place = real(path)
        if resume and is_set(place) and open_set(path).count:
            return
        if place.exists() and (not place.is_dir() or any(place.iterdir())):
            check_is_ours(path if path.exists() else place)
            if resume:
                open_set(path)
            elif not overwrite:
                raise InputError(
                    f"{path} already exists: name another output, or replace it with --overwrite "
                    "(a capture can go on with --resume)"
                )
        if is_same(place, Path()):
            raise InputError(f"{path} is the working folder: name a new folder for the set")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        with self._stack:
            if not (self._is_whole and error):
                self.commit()
                self._publish()

    def append(self, traces: ArrayLike | LongTrace, columns: Mapping[str, ArrayLike]) -> None:
        """Add traces × samples, and as many rows of each column. The first call fixes the types."""
        long = None
        if isinstance(traces, LongTrace):  # Its shape and type stand in for it.
            long, traces = traces, np.broadcast_to(np.zeros((), traces.dtype), (1, traces.samples))
        batch = {name: np.asarray(rows) for name, rows in {**columns, TRACES: traces}.items()}
        total = len(batch[TRACES])
        if total and not self._arrays:
            with self._explained():
                self._create(batch)
        if total:
            self._check(batch)
        done = 0
        while done < total:
            height = len(self._arrays[TRACES].block)
            row = self.count % height
            if row == 0:
                self.commit()
            taken = min(height - row, total - done)
            if height == 1:
                take = long.take if long else partial(_stretch, batch[TRACES][done])
                with self._explained():
                    self._arrays[TRACES].write_row(self.count, take)
            for name, array in self._held():
                array.block[row : row + taken] = batch[name][done : done + taken]
                if row == 0:
                    array.block[taken:] = 0
            done += taken
            self.count += taken
        if time.monotonic() >= self._commit_due:
            self.commit()

    def commit(self) -> None:
        """Make all appended traces durable. `append` does so about once a second."""
        if self.count == self._committed:
            return
        started = time.monotonic()
        progress = {"committed": self.count, "planned": self.planned, "counters": self.counters}
        with self._explained():
            for _, array in self._held():
                array.write_block((self.count - 1) // len(array.block))
            for name, array in self._arrays.items():
                array.stage(self.count, {ATTRIBUTE: progress} if name == TRACES else {})
            for array in self._arrays.values():  # `traces` is the last.
                array.publish()
            self._committed = self.count
            for array in self._arrays.values():
                sync(array.folder)
        if not self._is_whole:
            self._publish()
        now = time.monotonic()
        self._commit_due = now + max(_COMMIT_SECONDS, _WORK_PER_COMMIT * (now - started))

    def _held(self) -> list[tuple[str, durable.GrowingArray]]:
        """The arrays that wait in memory. A trace with chunks of its own goes straight to them."""
        return [(n, a) for n, a in self._arrays.items() if n != TRACES or len(a.block) > 1]

    def _publish(self) -> None:
        if self._is_published or not self._committed:
            return
        with self._explained():
            self._check_place()
            try:
                self._draft.publish()
            finally:  # It may be in place, although the last step failed or was interrupted.
                self._is_published = not self._draft.path.exists()
                for name, array in self._arrays.items() if self._is_published else ():
                    array.folder = self._draft.place / name

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kept = f"; its first {self._committed:,} traces are intact" * self._is_published
            raise InputError(f"cannot write {self.path}: {error.strerror}{kept}") from error

    def _check(self, batch: Mapping[str, Array]) -> None:
        if batch.keys() != self._arrays.keys():
            raise InputError(f"{self.path} has {sorted(self._arrays)}, not {sorted(batch)}")
        for name, rows in batch.items():
            block = self._arrays[name].block
            shape = (len(batch[TRACES]), *block.shape[1:])
            if rows.shape != shape or not np.can_cast(rows.dtype, block.dtype):
                raise InputError(
                    f"{self.path}: {name} takes {block.dtype} of shape {shape}, "
                    f"not {rows.dtype} of shape {rows.shape}"
                )

    def _create(self, batch: Mapping[str, Array]) -> None:
        for name in batch.keys() - {TRACES}:
            check_column_name(name)
        _lay_out(self._draft.path, self.info, batch, self.sample_map)
        self._arrays = {name: durable.GrowingArray(self._draft.path / name) for name in batch}

    def _resume(self) -> None:
        """Go on in the set's own format. All of it is read first: days may be spent on it next."""
        old = open_set(self.path)
        if old.count == 0:
            return
        # The combs follow from the firmware, and older sets do not list them.
        before, after = (info.model_dump(exclude={"combs"}) for info in (old.info, self.info))
        if changes := _differences(before, after):
            raise InputError(f"cannot resume {self.path}: it was made with {'; '.join(changes)}")
        for name in (*old.column_names, TRACES):
            self._arrays[name] = durable.GrowingArray(self._draft.place / name)
        heights = {len(array.block) for array in self._arrays.values()}
        if len(heights) > 1 or not all(array.is_as_created for array in self._arrays.values()):
            raise InputError(f"cannot resume {self.path}: another program has changed its arrays")
        for _ in old.tiles():
            pass
        held = old.count % heights.pop()
        for name, array in self._held():
            rows = old.read(slice(old.count - held, None)) if name == TRACES else old.column(name)
            array.block[:held] = rows[len(rows) - held :]
        if lost := sorted(old.assumed):
            raise InputError(
                f"cannot resume {self.path}: {lost[0]} is missing. If you zeroed that column, "
                "`edlab import` makes a copy that can go on"
            )
        self.count = self._committed = old.count
        self.counters = dict(old.counters)
        self._is_published = True


def _stretch(trace: Array, start: int, stop: int) -> Array:
    return trace[start:stop]


def _clear_earlier_draft(place: Path) -> None:
    """Version 0.1.0 gave a set's draft this name."""
    with suppress(InputError):
        check_is_ours(draft := place.with_name(f".{place.name}.draft"))
        shutil.rmtree(draft, ignore_errors=True)


def _chunk_rows(batch: Mapping[str, Array]) -> int:
    row_bytes = sum(rows[0].nbytes for rows in batch.values())
    chunk_row_bytes = batch[TRACES][0, :_CHUNK_SAMPLES].nbytes
    fit = min(_BLOCK_BYTES // row_bytes, _CHUNK_BYTES // chunk_row_bytes, _MAX_CHUNK_ROWS)
    return 1 << max(0, int(fit).bit_length() - 1)


def _lay_out(
    folder: Path, info: SetInfo, batch: Mapping[str, Array], sample_map: SampleMap | None
) -> None:
    names = sorted([*batch, *([MAP_ARRAY] if sample_map else [])])
    record = {"format": FORMAT_VERSION, **info.model_dump(mode="json"), "arrays": names}
    group = zarr.create_group(folder, attributes={ATTRIBUTE: record})
    height = _chunk_rows(batch)
    widest = max(_CHUNK_SAMPLES, _LEAST_CHUNK_VALUES // height)
    for name, rows in batch.items():
        widths = (max(1, min(width, widest)) for width in rows.shape[1:])
        chunks.create_array(group, name, (0, *rows.shape[1:]), rows, (height, *widths))
    if sample_map:
        site = np.asarray(sample_map.site, np.int32)
        width = min(len(site), _MAP_CHUNK_SAMPLES)
        array = chunks.create_array(group, MAP_ARRAY, site.shape, site, (width,))
        array[:] = site
        array.attrs["sites"] = [place.model_dump(exclude_none=True) for place in sample_map.sites]
        array.attrs["public_from"] = sample_map.public_from
        array.attrs["flow"] = TypeAdapter(Flow | None).dump_python(sample_map.flow, mode="json")
    for path in (*folder.rglob("*"), folder):
        sync(path)


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    found = []
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            found += _differences(before, after)
        elif before != after:
            found.append(f"{key} {before!s:.70}, not {after!s:.70}")
    return found
