"""What a shared library exports, and which ones a program really loads."""

import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from edlab.core import process
from edlab.core.errors import BuildError, InputError

_MACHINES = {"x86_64": "EM_X86_64", "aarch64": "EM_AARCH64", "i686": "EM_386", "armv7l": "EM_ARM"}
# pyelftools knows an indirect function's type by its number's other name.
_FUNCTIONS = ("STT_FUNC", "STT_NOTYPE", "STT_GNU_IFUNC", "STT_LOOS")
_RUNTIME = re.compile(r"(ld-linux.*|lib(c|m|dl|pthread|gcc_s|stdc\+\+))\.so")


def is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def exports(path: Path) -> set[str]:
    """The functions that a shared library for this machine defines."""
    with path.open("rb") as file:
        try:
            elf = ELFFile(file)
            kind, machine = elf["e_type"], elf["e_machine"]
            tables = [*elf.iter_sections("SHT_DYNSYM")] or elf.iter_segments("PT_DYNAMIC")
            names = {
                symbol.name
                for table in tables
                for symbol in table.iter_symbols()
                if symbol["st_shndx"] != "SHN_UNDEF" and symbol["st_info"]["type"] in _FUNCTIONS
            }
        except Exception as error:  # A damaged file can trip the parser anywhere.
            raise InputError(f"{path}: a damaged or truncated ELF file ({error})") from error
    if kind != "ET_DYN":
        raise InputError(f"{path}: an ELF file, but not a shared library; link it through glue")
    if machine != _MACHINES.get(platform.machine(), machine):
        raise InputError(f"{path}: built for {machine}, and this is {platform.machine()}")
    return names


def loaded_by(program: Path) -> dict[Path, str]:
    """Each library's file, and the name that the loader searched for, if it was given no path."""
    listing = process.run(["ldd", program], timeout=60).text
    found = re.findall(r"(?m)^\s*(?:([^/\s]+) => |\S+ => )?(/.*) \(0x[0-9a-f]+\)$", listing)
    return {Path(path).resolve(): name for name, path in found}


def beyond_runtime(program: Path) -> list[Path]:
    """The libraries that it loads, less those that come with C and C++."""
    return [path for path in loaded_by(program) if not _RUNTIME.match(path.name)]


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
