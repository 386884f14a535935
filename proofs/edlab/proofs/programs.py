"""Find the machine code that a contract is about.

Objects are linked at a fixed address with no C library, which applies their relocations and changes
nothing else. A symbol that they leave undefined, or that another member of their archive overrides,
is put where nothing is loaded, so code that uses it is refused.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edlab.binary import symbols
from edlab.binary.symbols import Binary, Symbol
from edlab.build.assets import asset
from edlab.build.cache import cached
from edlab.build.toolchain import Toolchain, run_step
from edlab.core import process
from edlab.core.errors import MissingToolError
from edlab.core.hashes import file_hash
from edlab.proofs.state import NOWHERE
from edlab.target.contract import Contract
from edlab.target.target import Target

_LINK = ("-nostdlib", "-static", "-no-pie", "-Wl,--entry=0", "-Wl,-Ttext-segment=0x10000000")
_BINARY = re.compile(r"[^-].*\.(o|a|so(\.[\d.]+)?)")


@dataclass(frozen=True)
class Copy:
    """One compiled copy of a function. `origin` is its file, or empty if it is from the sources.

    There is no `symbol` if the name is an untyped label, or a function that the loader chooses.
    """

    binary: Binary
    symbol: Symbol | None
    origin: str


class Programs:
    """`compiler` compiles the target's sources, and `linker` links for the same processor."""

    def __init__(self, target: Target, compiler: Toolchain, linker: Toolchain) -> None:
        self._target, self._compiler, self._linker = target, compiler, linker
        self.files: dict[Path, None] = {}
        for program in ("ar", "nm"):
            process.require(program, "binutils")

    def copies(self, contract: Contract) -> list[Copy]:
        """A static function has a copy in each object that uses it."""
        found, name = [], contract.function
        for origin, binary in self._binaries(contract):
            typed = [one for one in binary.symbols if one.is_function and one.name == name]
            found += [Copy(binary, symbol, origin) for symbol in typed]
            found += [Copy(binary, None, origin)] * (name in binary.labels)
        return found

    def _binaries(self, contract: Contract) -> Iterator[tuple[str, Binary]]:
        target = self._target
        if contract.file:
            yield from self._read(self._find(contract.file), contract.function)
            return
        if target.sources:
            self.files |= dict.fromkeys(target.sources)
            yield "", self._compiled
        for name in filter(_BINARY.fullmatch, target.libs):
            yield from self._read(self._find(name), contract.function)

    @cached_property
    def _compiled(self) -> Binary:
        return self._link(self._target.objects(self._compiler))

    def _find(self, name: str) -> Path:
        """Beside the target file, or else where the linker looks for libraries."""
        if "{build}" in name:
            name = name.replace("{build}", str(self._target.prepare()))
        path = self._target.folder / name
        if not path.is_file():
            answer = run_step([*self._linker.cc, f"-print-file-name={name}"], f"find {name}")
            path = self._target.folder / answer.text.strip()
        if not path.is_file():
            raise MissingToolError(f"{name} is neither in {self._target.folder} nor installed")
        self.files[path.resolve()] = None
        return path.resolve()

    def _read(self, path: Path, function: str) -> Iterator[tuple[str, Binary]]:
        if path.suffix == ".a":
            for member in _members(path, function):
                overridden = (member.parent.with_suffix(".weak")).read_text().split()
                yield f"{path.name}({member.name})", self._link([member], overridden)
        else:
            binary = symbols.load(path)
            yield path.name, binary if binary.segments else self._link([path])

    def _link(self, objects: list[Path], overridden: Sequence[str] = ()) -> Binary:
        def make(folder: Path) -> list[Path]:
            listing = run_step(["nm", "--undefined-only", *objects], "list the symbols").text
            names = set(re.findall(r"(?m)^ +[Uvw] ([\w.$]+)$", listing)) - {"_GLOBAL_OFFSET_TABLE_"}
            lines = [f'PROVIDE("{name}" = {NOWHERE});\n' for name in sorted(names)]
            lines += [f'"{name}" = {NOWHERE};\n' for name in overridden]
            (folder / "missing.ld").write_text("".join(lines))
            return []

        script = (
            cached("missing", [NOWHERE, *overridden, *map(file_hash, objects)], make) / "missing.ld"
        )
        memory = self._linker.compile([asset("proofs/harness/memory.c")], ["-O1", "-fno-builtin"])
        flags = [*_LINK, "-lgcc", str(script)]
        return symbols.load(self._linker.link([*objects, *memory], flags, name="arithmetic"))


def _members(archive: Path, function: str) -> list[Path]:
    """The objects of an archive that hold the function's name. Two may have one name themselves.

    Beside the folder of each is a list of its weak symbols that another member defines.
    """

    def make(folder: Path) -> list[Path]:
        listing = run_step(["nm", "--defined-only", archive], f"read {archive}").text
        seen: list[str] = []
        strong = set(re.findall(r"(?m) [BDRTi] ([\w.$]+)$", listing)) - {function}
        for name, body in re.findall(r"(?m)^(.+):\n((?:.+\n)*)", listing):
            seen.append(name)
            if re.search(rf"(?m) [tTWi] {re.escape(function)}$", body):
                (place := folder / str(len(seen))).mkdir()
                weak = strong.intersection(re.findall(r"(?m) [VW] (.+)$", body))
                place.with_suffix(".weak").write_text(" ".join(sorted(weak)))
                command: list[str | Path] = ["ar", "xN", str(seen.count(name)), archive, name]
                run_step(command, f"read {archive}", place)
        return []

    return sorted(cached("archive", (file_hash(archive), function), make).glob("*/*"))
