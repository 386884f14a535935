"""Read a recording: rows of a message, its signature, and the time that signing took."""

import csv
import io
import math
import re
from dataclasses import dataclass
from pathlib import Path

from edlab.core import textfile
from edlab.core.errors import InputError
from edlab.ct.timing.stopwatch import Unit

MAX_BYTES = 1 << 27
MAX_ROWS = 500_000
# The nanoseconds in each unit that a file may use. A cycle's length is not known.
UNITS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9, "cycles": None}

_COLUMNS = ("message", "signature", "time")
_TIME = re.compile(rf"(?:time)?[\W_]*({'|'.join(UNITS)})?\W*")
_COMMENT_OR_BLANK = re.compile(r"(?m)^(?:[ \t]*#.*|sep=.|[ \t,;]*)$")
_HEADING = re.compile(
    r'(?im)^(?=.*\bmessage\b)(?=.*\bsignature\b).*(?:^|[\t;, "])(?:time|[nuµm]?s\b|cycles).*$'
)
_SIGNATURE = re.compile(r"[0-9a-fA-F]{128}")
_TITLE_BYTES = 4096
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    message: bytes
    signature: bytes
    time: float


def read(path: Path, unit: str | None) -> tuple[list[Row], Unit]:
    """Times are in nanoseconds, or else in cycles. `unit` is needed if the heading has none."""
    text = _COMMENT_OR_BLANK.sub("", textfile.read_text(path, MAX_BYTES, unpack=True))
    if text.count("\n") > 2 * MAX_ROWS:
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows")
    text = _without_title(text)
    first = text.lstrip("\n").partition("\n")[0]
    separator = next((mark for mark in "\t;," if mark in first), " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader if cells]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    heading = [cell.lower().replace("µ", "u") for cell in lines[0][1]] if lines else []
    if not {*heading}.isdisjoint(_COLUMNS):
        del lines[0]
    else:
        heading = [*_COLUMNS]
    if not 0 < len(lines) <= MAX_ROWS:
        raise InputError(f"{path}: {len(lines):,} rows, where 1 to {MAX_ROWS:,} can be read")
    places, named = _columns(path, heading)
    if len(units := {unit, named} - {None}) != 1:
        cause = f"its heading says {named}, and --unit {unit}" if units else "its unit is not given"
        raise InputError(f"{path}: {cause}; head the column of times `time_ns`, or give --unit")
    scale = UNITS[unit or named or ""]
    rows = [_row(f"{path}, line {n}", n, cells, heading, places, scale or 1) for n, cells in lines]
    _refuse_thousands(path, [(number, cells[places[2]]) for number, cells in lines], unit or named)
    return rows, Unit("ns", nanoseconds=1.0) if scale else Unit("cycles")


def _without_title(text: str) -> str:
    """Blank the lines above the heading, so that the others keep their numbers."""
    heading = _HEADING.search(text, 0, _TITLE_BYTES)
    if heading is None or _SIGNATURE.search(title := text[: heading.start()]):
        return text
    return "\n" * title.count("\n") + text[heading.start() :]


def _columns(path: Path, heading: list[str]) -> tuple[list[int], str | None]:
    """The places of the three columns, and the unit that the heading names."""
    names = ["time" if name and _TIME.fullmatch(name) else name for name in heading]
    for name in _COLUMNS:
        if names.count(name) != 1:
            raise InputError(f"{path}: its heading needs one column named `{name}`")
    places = [names.index(name) for name in _COLUMNS]
    time = _TIME.fullmatch(heading[places[2]])
    return places, time[1] if time else None


def _row(
    where: str, line: int, cells: list[str], heading: list[str], places: list[int], scale: float
) -> Row:
    if len(cells) <= max(places) or any(cells[len(heading) :]):
        raise InputError(f"{where}: {len(cells)} cells, where {len(heading)} were expected")
    message, signature, time = (cells[place] for place in places)
    try:
        taken = float(time.replace(",", ".")) * scale
    except ValueError:
        taken = math.nan
    if not 0 <= taken < 1e15:
        raise InputError(f"{where}: {time!r:.40} is not the time that a signature took")
    signed = textfile.parse_hex(signature, f"{where}, signature")
    if len(signed) != 64:
        raise InputError(f"{where}: the signature has {len(signed)} bytes, not 64")
    return Row(line, textfile.parse_hex(message.strip("-"), f"{where}, message"), signed, taken)


def _refuse_thousands(path: Path, times: list[tuple[int, str]], unit: str | None) -> None:
    """A thousandth of a nanosecond or of a cycle is not measured, and a comma could be either."""
    marked = [(line, time) for line, time in times if not time.isdigit()]
    if marked and all(_GROUPED.fullmatch(time) for _, time in marked):
        line, time = marked[0]
        if "," in time or unit in ("ns", "cycles"):
            raise InputError(
                f"{path}, line {line}: {time!r} may be a fraction or thousands; save the times "
                "as whole numbers, without separators"
            )
