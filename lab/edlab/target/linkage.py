"""How a program reaches the functions of a library that comes with no headers and no build."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from edlab.binary.library import Archive, SharedLibrary
from edlab.build.cache import cached
from edlab.build.toolchain import Toolchain, run_step

STAND_INS = "stand-ins"

_OF_PYTHON = re.compile(r"_?Py\w+")
_OF_CXX = re.compile(r"_Z|__cxa_|__gxx_")
# One definition serves a function and a variable, since neither is used: only the loader asks.
_PYTHON_STUB = "void {}(void) {{ __builtin_trap(); }}\n"
_HIDDEN_CALL = """
static void *find_{name}(void) {{ return (char *)anchor + {distance}; }}
void {name}(void) __attribute__((ifunc("find_{name}")));
"""


@dataclass(frozen=True)
class Linkage:
    sources: list[str] = field(default_factory=list)
    libs: list[str] = field(default_factory=list)


def of_archive(archive: Archive, names: Collection[str], *, is_relocatable: bool) -> Linkage:
    """Glue refers weakly to optional calls, which alone would draw nothing from an archive."""
    libs = [*(f"-Wl,--undefined={name}" for name in sorted(names)), str(archive.path)]
    libs += ["-lstdc++"] * any(map(_OF_CXX.match, archive.imported))
    return Linkage(libs=[*libs, "-lm", "-ldl", "-pthread", *["-no-pie"] * (not is_relocatable)])


def of_shared(library: SharedLibrary, names: Collection[str], toolchain: Toolchain) -> Linkage:
    """The file is loaded as it is. A hidden function is found at its distance from an export."""
    hidden = {name for name in names if name not in library.exported}
    anchor = min(library.addresses) if hidden else ""
    wanted = sorted({*names, anchor} - {*hidden, ""})
    # The soname of the stand-in is the real library's path, so the loader takes no other.
    source = "".join(f"void {name}(void) {{}}\n" for name in wanted)
    libs = [_library(source, library.path, toolchain)]
    if python := sorted(filter(_OF_PYTHON.fullmatch, library.imported)):
        libs.append(_library("".join(map(_PYTHON_STUB.format, python)), None, toolchain))
    # The run path is for the libraries that it needs in turn.
    libs = ["-Wl,--no-as-needed", *libs, "-Xlinker", f"-rpath={library.path.parent}"]
    if not hidden:
        return Linkage(libs=libs)
    source = f'void anchor(void) __asm__("{anchor}");\n' + "".join(
        _HIDDEN_CALL.format(name=name, distance=library.hidden[name] - library.addresses[anchor])
        for name in sorted(hidden)
    )
    return Linkage([str(_written(source))], libs)


def _written(source: str) -> Path:
    def make(folder: Path) -> Iterable[Path]:
        (folder / "names.c").write_text(source)
        return ()

    return cached(STAND_INS, source, make) / "names.c"


def _library(source: str, soname: Path | None, toolchain: Toolchain) -> str:
    def make(folder: Path) -> Iterable[Path]:
        naming = ["-Xlinker", f"-soname={soname}"] if soname else []
        flags = ["-shared", "-fPIC", "-nostdlib", *naming, "-o", "stand-in.so"]
        run_step([*toolchain.cc, *flags, _written(source)], "make a stand-in library", folder)
        return ()

    return str(cached(STAND_INS, (soname, source, toolchain.cc), make) / "stand-in.so")
