"""Tell the lab's own files from all others, by what they hold.

No list of written files is kept, so a file is still known after it was copied or committed, and
whichever release wrote it.
"""

import io
import json
import struct
import zipfile
from enum import StrEnum
from pathlib import Path
from typing import Any

from edlab.core.hashes import digest

MAX_BYTES = 1 << 28
PNG_SOFTWARE = "edlab"

_SEAL = "edlab replaces this file only while its cases have the digest "
_HEAD_BYTES = 1 << 16


class FileKind(StrEnum):
    """An output replaces only a file of its own kind."""

    REPORT = "a JSON report"
    PAGE = "an HTML report"
    JUNIT = "a JUnit report"
    SARIF = "a SARIF report"
    PLOT = "a plot"
    TIMINGS = "a file of raw timings"
    SUMS = "the sums of a t-test"
    VECTORS = "a file of generated cases"
    FIRMWARE = "firmware"


def seal(groups: object) -> str:
    """A line for the header of generated cases, which shows whether they have been edited."""
    return f"{_SEAL}{digest(groups)}."


def kind_of_file(path: Path, size: int) -> FileKind | None:
    """Only sums can be too large to read whole, and their head shows what they are."""
    if size <= MAX_BYTES:
        return kind_of(path.read_bytes())
    with path.open("rb") as file:
        return FileKind.SUMS if kind_of(file.read(_HEAD_BYTES)) is FileKind.SUMS else None


def kind_of(data: bytes) -> FileKind | None:
    """None for whatever the lab cannot show that it wrote."""
    head = data[:_HEAD_BYTES]
    if head.startswith(b"\x89PNG"):
        return FileKind.PLOT if _is_plot(head) else None
    if head.startswith(b"\x7fELF"):
        return FileKind.FIRMWARE if b"\0edlab_chip_" in data else None
    if head.startswith(b"PK") and head[30:].startswith(b"edlab_tvla.npy"):
        return FileKind.SUMS
    if head.startswith(b"<?xml"):
        root = head.partition(b"?>")[2].lstrip()
        return FileKind.JUNIT if root.startswith(b'<testsuites name="edlab"') else None
    if head.lstrip().startswith(b"<!DOCTYPE html>"):
        return FileKind.PAGE if " · edlab</title>".encode() in head else None
    try:
        return _zip_kind(data) if head.startswith(b"PK") else _json_kind(json.loads(data))
    except (ValueError, LookupError, TypeError, RecursionError, zipfile.BadZipFile):
        return None


def _is_plot(head: bytes) -> bool:
    """Version 0.1.0 left Matplotlib's name in its plots, which all have one unusual size."""
    if b"tEXtSoftware\0" + PNG_SOFTWARE.encode() in head:
        return True
    marks = (b"tEXtSoftware\0Matplotlib", b"IHDR" + struct.pack(">II", 960, 432))
    return all(mark in head for mark in marks)


def _zip_kind(data: bytes) -> FileKind | None:
    names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    return FileKind.TIMINGS if names[:2] == ["format.npy", "cycles_per_tick.npy"] else None


def _json_kind(fields: Any) -> FileKind | None:
    if not isinstance(fields, dict):
        return None
    if {"schema", "lab_version", "targets"} <= fields.keys():
        return FileKind.REPORT
    if "runs" in fields:
        tools = [run["tool"]["driver"]["name"] for run in fields["runs"]]
        return FileKind.SARIF if tools == ["edlab"] else None
    sources = {group["source"]["name"] for group in fields["testGroups"]}
    cases = sum(len(group["tests"]) for group in fields["testGroups"])
    seals = {line for line in fields["header"] if str(line).startswith(_SEAL)}
    is_whole = cases == fields["numberOfTests"] and seals <= {seal(fields["testGroups"])}
    return FileKind.VECTORS if sources == {"edlab"} and is_whole else None
