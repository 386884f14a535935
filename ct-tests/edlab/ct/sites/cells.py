"""The cells of the matrix: a compiler, an architecture and an optimisation level each."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import product
from pathlib import Path

from edlab.build.platforms import PLATFORMS, Platform
from edlab.build.toolchain import Toolchain
from edlab.core.errors import InputError

LEVELS = ("O0", "O1", "O2", "O3", "Os")
# Clang undoes masks most often at these levels, and from this version on it undoes some that
# earlier ones leave alone.
SLICE_LEVELS, NEWER_CLANG = ("O1", "Os"), 19


@dataclass(frozen=True)
class Cell:
    compiler: str
    platform: Platform
    level: str

    @property
    def name(self) -> str:
        return f"{self.compiler}/{self.platform.name}/{self.level}"


def compilers() -> list[str]:
    """gcc, and each clang on PATH once, by its versioned name if it has one."""
    folders = [Path(folder) for folder in os.get_exec_path() if Path(folder).is_dir()]
    names = {path.name for folder in folders for path in folder.glob("clang*")}
    versioned = sorted(
        (n for n in names if re.fullmatch(r"clang-\d+", n)), key=lambda n: (len(n), n)
    )
    found: dict[Path, str] = {}
    for name in [*versioned, "clang"]:
        if path := shutil.which(name):
            found.setdefault(Path(path).resolve(), name)
    return ["gcc", *found.values()]


def audit_slice() -> list[Cell]:
    """The oldest and the newest clang, on this machine's architecture."""
    clangs = sorted(compilers()[1:], key=_version)
    hosts = [platform for platform in PLATFORMS.values() if platform.is_host]
    choices = product(hosts, dict.fromkeys(clangs[:1] + clangs[-1:]), SLICE_LEVELS)
    return [Cell(compiler, where, level) for where, compiler, level in choices]


def lacked() -> list[str]:
    """The compilers that an audit would have used, and that are not installed."""
    if not (versions := list(map(_version, compilers()[1:]))):
        return ["clang"]
    return [] if max(versions) >= NEWER_CLANG else [f"clang {NEWER_CLANG} or later"]


def _version(clang: str) -> int:
    found = re.search(r"version (\d+)", Toolchain((clang,)).version)
    return int(found[1]) if found else 0


def select(patterns: Sequence[str] = ()) -> list[Cell]:
    """The cells whose names match a pattern, such as `clang*/cortex-m0/O2`; or else all."""
    choices = product(PLATFORMS.values(), compilers(), LEVELS)
    every = [Cell(compiler, where, level) for where, compiler, level in choices]
    for pattern in patterns:
        if not any(fnmatch(cell.name, pattern) for cell in every):
            raise InputError(
                f"--cells: nothing matches {pattern!r}. A cell is COMPILER/ARCHITECTURE/LEVEL: "
                f"{', '.join(compilers())}; {', '.join(PLATFORMS)}; "
                f"and {', '.join(LEVELS)}"
            )
    return [cell for cell in every if any(fnmatch(cell.name, one) for one in patterns or ["*"])]
