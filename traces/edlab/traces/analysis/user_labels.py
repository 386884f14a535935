"""`--by FILE.py:FUNCTION`: labels from the user's own function, which is called for each trace."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edlab.core.errors import InputError, LabError
from edlab.traces.store import Array


@dataclass(frozen=True)
class Trace:
    """`trace[NAME]` is a column or an intermediate value: bytes, or else a list of numbers."""

    _lookup: Callable[[str], Array]
    index: int

    def __getitem__(self, name: str) -> bytes | list[float]:
        row = self._lookup(name)[self.index]
        return bytes(row) if row.dtype == np.uint8 else list(row.tolist())


def is_one(name: str) -> bool:
    return ".py:" in name


def values(name: str, count: int, lookup: Callable[[str], Array]) -> Array:
    """Traces × variables. `lookup` gives the same of a column or an intermediate value."""
    path, _, function_name = name.rpartition(":")
    try:
        function = runpy.run_path(path).get(function_name)
        if not callable(function):
            raise InputError(f"--by {name}: {path} has no function {function_name!r}")
        rows = [function(Trace(lookup, index)) for index in range(count)]
    except LabError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"--by {name}: {type(error).__name__}: {error}") from error
    try:
        table = np.array([[*row] if np.iterable(row) else [row] for row in rows])
    except ValueError:
        table = np.empty((0, 0))
    if table.ndim != 2 or not table.size or table.dtype.kind not in "biu":
        raise InputError(
            f"--by {name}: it must return an integer of up to 64 bits, or as many for each trace"
        )
    return table
