"""The memory that the lab shares with the recorder. It mirrors recorder.h."""

import ctypes
import mmap
import os
import struct
import weakref
from collections.abc import Collection, Sequence
from enum import IntEnum, IntFlag
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edlab.binary.symbols import Architecture
from edlab.build.toolchain import build_tool
from edlab.core.process import BreakdownError
from edlab.ct.sites.harness import source
from edlab.ct.sites.steps import MAX_WATCHED_STEPS

_MAX_INSTRUCTIONS = 1 << 20
_MAX_PATTERNS = _MAX_GLEANED = 64
_MAX_EVENTS = 1 << 27
MAX_NOTES = 1 << 15
MAX_GATES, GATE_CALLERS = 64, 2
CALLERS = 10
_NOTE_WORDS = 2 + CALLERS
_FAMILIES = (Architecture.X86_64, Architecture.I386, Architecture.AARCH64, Architecture.ARM)
_INSTRUCTION = np.dtype(
    [
        ("address", "<u8"),
        ("successors", "<u4", 2),
        ("replaces", "<u8"),
        ("offsets", "<u4"),
        ("size", "u1"),
        ("flags", "u1"),
    ],
    align=True,
)
_RULE = np.dtype([("code", "V16"), ("rule", "V80")])


class Mode(IntEnum):
    IDLE = 0
    REFERENCE = 1
    COMPARE = 2
    PATCHED = 3
    LOCATE = 4
    FIND = 5
    SHADOW = 6
    GLEAN = 7


class Source(IntEnum):
    """As in source.h."""

    SECRETS = 0
    MESSAGE = 1
    PROGRESS = 2
    POSITION = 3
    ROAMING = 4
    VARIABLES = 5
    DRAWS = 6
    SETTINGS = 7


class Extra(IntFlag):
    """What a run of the taint does besides, as in recorder.h."""

    NONE = 0
    LISTS_DECISIONS = 1
    KEEPS_LIBRARY = 2
    LOGS_VALUES = 4
    CLEARS_VALUES = 8
    FINDS_ROAMERS = 16
    TAINTS_DRAWS = 32
    DUMPS_TAINT = 64
    TURNS_SITES = 128
    LOGS_SHORT = 256
    SETS_SHORT = 512
    TRIES_SHORT = 1024
    IS_FAITHFUL = 2048
    IS_FENCED = 4096
    DELIVERS_SIGNALS = 8192


class Note(IntEnum):
    BRANCH = 0
    ADDRESS = 1
    DIVISION = 2
    SUBNORMAL = 3
    FALSE = 6
    TRUE = 7
    SWITCH = 8
    SECRET_FALSE = 9
    SECRET_TRUE = 10


class Trouble(IntFlag):
    FULL = 1
    THREADS = 2
    UNALIGNED = 4
    INSTRUCTION = 8
    REWRITTEN = 16
    SIGNAL = 32
    ABANDONED = 64
    NO_RULE = 128


_BLOCK_MARK = 1 << 31
_IS_CALL = 1
WAS_RUN = 2
WAS_UNEQUAL = 8
MAY_ROAM = 16
IS_STEERED = 32
ROAMS_NEAR_SECRET = 64
PICKS_POINTER = 128
_KEPT_FLAGS = 0xFF ^ (WAS_UNEQUAL | MAY_ROAM | IS_STEERED | ROAMS_NEAR_SECRET | PICKS_POINTER)


class Pattern(NamedTuple):
    """A value to look for after each store, and what to put in its place. An empty one is unused.

    `is_point` marks an encoding, whose last bit is written apart from the rest.
    """

    old: bytes
    new: bytes
    is_point: bool = False


class Store(NamedTuple):
    """An instruction that completes a pattern, by writing at an offset in it (see pattern.h)."""

    instruction: int
    number: int
    offset: int


class Patterns(NamedTuple):
    """The patterns of each watched step. They are replaced at `stores`; those numbered in
    `anywhere`, wherever they appear."""

    steps: Sequence[Sequence[Pattern]] = ()
    stores: Collection[Store] = ()
    anywhere: Collection[int] = ()


_PATTERN = struct.Struct("<II128s128s")


class _Head(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("begin", "end", "focus", "anywhere")),
        *((name, ctypes.c_uint32) for name in ("family", "mode", "pattern_count", "usual_events")),
        *((name, ctypes.c_uint16) for name in ("source", "extras")),
        *((name, ctypes.c_uint32) for name in ("gate_count", "set_row", "set_value")),
        ("most_work", ctypes.c_uint64),
        ("gates", ctypes.c_uint64 * (4 + GATE_CALLERS) * MAX_GATES),
        *((name, ctypes.c_uint64) for name in ("stopped_at", "work", "reports", "tainted_output")),
        *((name, ctypes.c_uint32) for name in ("trouble", "finished", "event_count")),
        *(
            (name, ctypes.c_uint32)
            for name in ("reference_count", "note_count", "instruction_count")
        ),
        *((name, ctypes.c_uint64 * MAX_WATCHED_STEPS) for name in ("declassified", "reached")),
        *((name, ctypes.c_uint64) for name in ("has_shared_secret", "has_seen_handler")),
        *((name, ctypes.c_uint64) for name in ("missed_signals", "gleaned_count")),
        ("gleaned", ctypes.c_uint8 * 128 * _MAX_GLEANED),
        ("patterns", ctypes.c_uint8 * _PATTERN.size * _MAX_PATTERNS * MAX_WATCHED_STEPS),
    )


_NOTES_AT = ctypes.sizeof(_Head)
_INSTRUCTIONS_AT = _NOTES_AT + MAX_NOTES * _NOTE_WORDS * 4
_RULES_AT = _INSTRUCTIONS_AT + _MAX_INSTRUCTIONS * _INSTRUCTION.itemsize
_TRACES_AT = _RULES_AT + _MAX_INSTRUCTIONS * (_RULE.itemsize + 8)
_SIZE = _TRACES_AT + 2 * _MAX_EVENTS * 8


@cache
def _aligner() -> ctypes.CDLL:
    files = [source(f"{name}.c") for name in ("align", "recorder", "patterns")]
    return ctypes.CDLL(str(build_tool("align.so", files)))


class TraceBuffer:
    """Another process can map it from `path`. Only the pages that are used take memory."""

    def __init__(self, architecture: Architecture) -> None:
        file = os.memfd_create("edlab-trace-buffer")
        weakref.finalize(self, os.close, file)
        os.truncate(file, _SIZE)
        self.path = Path(f"/proc/{os.getpid()}/fd/{file}")
        self._memory = mmap.mmap(file, _SIZE)
        self.head = _Head.from_buffer(self._memory)
        self.head.family = _FAMILIES.index(architecture)

    def close(self) -> None:
        """Give back the memory of the traces. All else can still be read."""
        self._memory.madvise(mmap.MADV_REMOVE, -(-_TRACES_AT // mmap.PAGESIZE) * mmap.PAGESIZE)

    def set_markers(self, begin: int, end: int) -> None:
        """The addresses between which a run is recorded."""
        self.head.begin, self.head.end = begin, end

    def align(self) -> None:
        """Note where the last run differs from the reference, if it got to its end."""
        if self.head.finished:
            _aligner().align(ctypes.byref(self.head))

    @property
    def instructions(self) -> NDArray[Any]:
        """A view of the instructions met so far. The first row stands for none."""
        count = self.head.instruction_count + 1
        return np.frombuffer(self._memory, _INSTRUCTION, count, _INSTRUCTIONS_AT)

    @property
    def rules(self) -> NDArray[Any]:
        """A view of each instruction's bytes and of its taint's rule, as in rule.h."""
        return np.frombuffer(self._memory, _RULE, self.head.instruction_count + 1, _RULES_AT)

    def block_counts(self) -> NDArray[Any]:
        """How often each instruction ended a block of the reference."""
        events = np.frombuffer(self._memory, "<u4", 2 * self.head.reference_count, _TRACES_AT)[::2]
        ends = events[events >= _BLOCK_MARK] - _BLOCK_MARK
        return np.bincount(ends, minlength=len(self.instructions))

    def values(self) -> NDArray[Any]:
        """The last log of values: a name and a digest in each row. See native_values.c.

        After a dump, each row has the low half of an address and the byte there.
        """
        start, count = _TRACES_AT + 8 * _MAX_EVENTS, self.head.event_count
        return np.frombuffer(self._memory, "<u4", 2 * count, start).reshape(-1, 2)

    def trials(self, log_length: int, count: int) -> NDArray[Any]:
        """A view of those behind a log, each with the words of a `trial`."""
        if log_length + 2 * count > _MAX_EVENTS:
            raise BreakdownError("ran longer than the recorder can hold")
        start = _TRACES_AT + 8 * (_MAX_EVENTS + log_length)
        return np.frombuffer(self._memory, "<u4", 4 * count, start).reshape(-1, 4)

    def notes(self) -> list[list[int]]:
        """The last run's notes: a kind, an instruction, and the calls that led to it."""
        words = np.frombuffer(self._memory, "<u4", self.head.note_count * _NOTE_WORDS, _NOTES_AT)
        rows: list[list[int]] = words.reshape(-1, _NOTE_WORDS).tolist()
        return rows

    def with_flag(self, flag: int) -> list[int]:
        return [int(index) for index in np.flatnonzero(self.instructions["flags"] & flag)]

    def gleaned(self) -> list[bytes]:
        return [bytes(row[1 : 1 + row[0]]) for row in self.head.gleaned[: self.head.gleaned_count]]

    def steps_with(self, number: int) -> set[int]:
        """The watched steps of the last run in which the taint met this pattern."""
        return {step for step, met in enumerate(self.head.declassified) if met >> number & 1}

    def forget_coverage(self) -> None:
        self.instructions["flags"] &= _IS_CALL
        self.instructions["successors"] = 0

    def order(self, mode: Mode, patterns: Patterns | None = None, focus: int = 0) -> None:
        """Clear the last run's results, and say what to do with the next."""
        head, table = self.head, self.instructions
        steps, stores, anywhere = patterns or Patterns()
        head.mode, head.focus, head.pattern_count = mode, focus, len(steps[0]) if steps else 0
        head.trouble = head.finished = head.note_count = head.source = head.gate_count = 0
        head.extras = head.most_work = head.work = head.reports = head.missed_signals = 0
        head.tainted_output = head.has_shared_secret = head.gleaned_count = 0
        head.declassified[:] = head.reached[:] = [0] * MAX_WATCHED_STEPS
        head.anywhere = sum(1 << number for number in anywhere)
        table["replaces"] = table["offsets"] = 0
        table["flags"] &= _KEPT_FLAGS
        for index, number, offset in stores:
            table["replaces"][index] |= np.uint64(1 << number)
            table["offsets"][index] |= np.uint32(1 << offset)
        for room, step in zip(head.patterns, steps, strict=False):
            for slot, (old, new, is_point) in zip(room, step, strict=False):
                _PATTERN.pack_into(slot, 0, min(len(old), len(new)), is_point, old, new)

    def set_gates(self, gates: Sequence[Sequence[int]]) -> None:
        """Add to an order for the taint. Each has the words of a `gate`."""
        self.head.gate_count = len(gates)
        for slot, words in zip(self.head.gates, gates, strict=False):
            slot[:] = words
