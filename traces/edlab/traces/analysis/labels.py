"""What `--by` names: a column, a computed value or the user's function, or a part of one."""

import re
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from edlab.core.errors import InputError
from edlab.traces.analysis import user_labels
from edlab.traces.analysis.schedule import weight
from edlab.traces.analysis.values import INTERMEDIATES, combs_of
from edlab.traces.analysis.view import View
from edlab.traces.recodings import COMBS
from edlab.traces.store import Array

MAX_CLASSES = 4096
MAX_VARIABLES = 256

_LABEL = re.compile(
    r"(?:(?P<weight>hw|hw32)\()?(?P<name>[^\[\]()]+)"
    r"(?:\[(?P<start>\d+)(?::(?P<stop>\d+))?\])?(?(weight)\))"
)


@dataclass(frozen=True)
class Label:
    """`values` is traces × variables, and each variable has a name."""

    text: str
    names: list[str]
    values: Array

    def classes(self) -> Array:
        """Each variable's values, numbered from 0."""
        numbered = np.empty(self.values.shape, np.uint16)
        for index, name in enumerate(self.names):
            seen, numbered[:, index] = np.unique(self.values[:, index], return_inverse=True)
            if len(seen) > MAX_CLASSES:
                raise InputError(f"{name} has {len(seen):,} values; the limit is {MAX_CLASSES:,}")
        return numbered


def source_of(text: str) -> str:
    """The column or intermediate value that a label is taken from."""
    return _parse(text)["name"]


def is_computed(source: str) -> bool:
    return source in INTERMEDIATES or user_labels.is_one(source)


def may_be_foreign(view: View, text: str) -> bool:
    """Whether it names libedlab's digits, in a set that does not say what signed."""
    source = source_of(text)
    return source in COMBS and source not in view.traces.column_names and combs_of(view) is None


def _parse(text: str) -> re.Match[str]:
    found = _LABEL.fullmatch(text.strip())
    if not found:
        raise InputError(f"--by {text}: write NAME, NAME[3], NAME[0:4], hw(NAME) or hw32(NAME)")
    return found


def resolve(view: View, text: str) -> Label:
    found = _parse(text)
    name = found["name"]
    values = _values(view, name)
    width = values.shape[1]
    start = int(found["start"] or 0)
    stop = int(found["stop"] or start + 1) if found["start"] else width
    if not start < stop <= width:
        raise InputError(f"--by {text}: {name} has the parts 0 to {width - 1}")
    values = values[:, start:stop]
    names = [f"{name}[{index}]" for index in range(start, stop)] if width > 1 else [name]
    if found["weight"]:
        if values.dtype.kind not in "biu":
            raise InputError(f"--by {text}: {name} does not hold integers")
        values, names = weight(values), [f"hw({part})" for part in names]
    if found["weight"] == "hw32":
        values = np.add.reduceat(values, range(0, stop - start, 4), axis=1, dtype=np.uint16)
        names = [f"hw32({name}[{i}:{min(i + 4, stop)}])" for i in range(start, stop, 4)]
    if len(names) > MAX_VARIABLES:
        raise InputError(f"--by {text}: choose at most {MAX_VARIABLES} parts, as in {name}[0:16]")
    return Label(text, names, values)


def _values(view: View, name: str) -> Array:
    if user_labels.is_one(name):
        return user_labels.values(name, view.count, cache(partial(_values, view)))
    columns = view.traces.column_names
    if name not in columns and name not in INTERMEDIATES:
        raise InputError(
            f"{view.traces.path} has no column {name!r}, only: {', '.join(columns) or 'none'}. "
            f"The intermediate values are: {', '.join(INTERMEDIATES)}"
        )
    values = view.column(name) if name in columns else INTERMEDIATES[name](view)
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError(f"{view.traces.path}: column {name!r} has values that are not finite")
    return values.reshape(view.count, -1)
