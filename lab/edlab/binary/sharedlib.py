"""Which shared libraries a program really loads, and what built them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from edlab.binary.library import is_elf
from edlab.core import process
from edlab.core.errors import BuildError

_RUNTIME = re.compile(r"(ld-linux.*|lib(c|m|dl|pthread|gcc_s|stdc\+\+))\.so")


def loaded_by(program: Path, emulator: Sequence[str] = ()) -> dict[Path, str]:
    """Each library's file, and the name that the loader searched for, if it was given no path."""
    lister = [*emulator, "-E", "LD_TRACE_LOADED_OBJECTS=1"] if emulator else ["ldd"]
    listing = process.run([*lister, program], timeout=60).text
    found = re.findall(r"(?m)^\s*(?:([^/\s]+) => |\S+ => )?(/.*) \(0x[0-9a-f]+\)$", listing)
    return {Path(path).resolve(): name for name, path in found}


def beyond_runtime(program: Path, emulator: Sequence[str] = ()) -> list[Path]:
    """The libraries that it loads, less those that come with C and C++."""
    return [path for path in loaded_by(program, emulator) if not _RUNTIME.match(path.name)]


def sonames(library: Path) -> list[str]:
    with library.open("rb") as file:
        dynamic = ELFFile(file).iter_segments("PT_DYNAMIC")
        return [tag.soname for table in dynamic for tag in table.iter_tags("DT_SONAME")]


def compiler_of(path: Path) -> str | None:
    """As an ELF file records it. Distributions strip that record."""
    with suppress(ELFError), path.open("rb") as file:
        if section := ELFFile(file).get_section_by_name(".comment"):
            names = section.data().decode(errors="replace").split("\0")
            return "; ".join(dict.fromkeys(filter(None, names))) or None
    return None


def check_sonames(linked: Iterable[Path]) -> None:
    """Refuse a library in whose place the loader would take another file, such as the system's."""
    for library in filter(is_elf, linked):
        for soname in sonames(library):
            if "/" not in soname and (library.parent / soname).resolve() != library.resolve():
                raise BuildError(
                    f"{library} calls itself {soname}, so the loader would take another file "
                    f"in its place; put a symbolic link named {soname} beside it"
                )
