"""Copies of a program and its libraries without debug information, at the same addresses.

Valgrind 3.19 gives up on the DWARF 5 that clang writes by default. The lab reads the debug
information itself, from the originals, so valgrind can do without.
"""

import struct
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from edlab.binary import sharedlib, symbols
from edlab.build.toolchain import run_step
from edlab.core.process import CrashError
from edlab.ct.sites import runtime
from edlab.ct.sites.harness import HarnessProcess

_ENTRY = struct.Struct("<qQ")
_DT_RPATH, _DT_RUNPATH = 15, 29

_Started = TypeVar("_Started", bound=HarnessProcess)


def if_need_be(
    start: Callable[[Path, Mapping[str, str], Mapping[Path, Path]], _Started],
    program: Path,
) -> _Started:
    """Start a program under valgrind, or if that fails a copy.

    `start` takes the program, its environment, and the original of each copy.
    """
    env = {"DEBUGINFOD_URLS": ""}
    try:
        return start(program, env, {})
    except CrashError:
        scratch = TemporaryDirectory(prefix="edlab-")
    originals = _copy(program, folder := Path(scratch.name).resolve())
    started = start(folder / program.name, {**env, "LD_LIBRARY_PATH": str(folder)}, originals)
    weakref.finalize(started, scratch.cleanup)
    return started


def _copy(program: Path, folder: Path) -> dict[Path, Path]:
    """Fill `folder`, which must then be on LD_LIBRARY_PATH. Returns the original of each copy."""
    originals = {folder / program.name: program.resolve()}
    for path, name in sharedlib.loaded_by(program).items():
        if name and not runtime.is_library(path):
            originals[folder / name] = path
    for stripped, original in originals.items():
        options = ["--strip-debug", "--remove-section=.gnu_debuglink"]
        run_step(["objcopy", *options, original, stripped], "strip a copy for valgrind")
    _prefer_library_path(folder / program.name)
    return originals


def _prefer_library_path(program: Path) -> None:
    """DT_RPATH goes before LD_LIBRARY_PATH, and DT_RUNPATH after it."""
    if dynamic := symbols.load(program).section(".dynamic"):
        entries = _ENTRY.iter_unpack(dynamic.content)
        changed = (_ENTRY.pack(_DT_RUNPATH if tag == _DT_RPATH else tag, at) for tag, at in entries)
        program.write_bytes(program.read_bytes().replace(dynamic.content, b"".join(changed)))
