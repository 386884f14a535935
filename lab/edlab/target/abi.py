"""Make a target of a bare library, by its symbols and a known answer.

An ABI is an `abi.toml` beside an adapter's glue. It maps each function that the glue calls to a
pattern, in which `{}` stands for the same stem throughout; the glue is compiled with those names.
An `optional` call has several patterns, and `HAS_call` is defined if the library has one of them.
"""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from edlab.binary.library import Archive, SharedLibrary, is_archive, platform_of
from edlab.build.assets import asset
from edlab.core.curve import KeyPair
from edlab.core.errors import BuildError, MissingToolError, TargetLostError
from edlab.target import linkage
from edlab.target.session import Session, honest_signature
from edlab.target.target import Target
from edlab.target.targetfile import TargetFile, Variant

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_LOOKS_LIKE_ED25519 = re.compile(r"25519|eddsa|crypto_sign", re.IGNORECASE)
_LOOKS_LIKE_SIGNING = re.compile(r"sign|verify", re.IGNORECASE)
_SYMBOLS_SHOWN = 40
_IS_NOT_RELOCATABLE = re.compile(r"recompile with -fPI[CE]")
_UNLOADED = (
    "Put the libraries that it needs beside it, or name them under `libs` in a target file "
    "(`edlab init c`)."
)
_NEXT_STEP = (
    "Next: run `edlab init c`, call the library from the three functions in glue.c, "
    "and name it under `libs` in target.toml."
)


@dataclass(frozen=True)
class _Abi:
    folder: Path
    name: str
    stem: str
    symbols: dict[str, str]
    optional: dict[str, list[str]] = field(default_factory=dict)
    include: list[str] = field(default_factory=list)
    libs: list[str] = field(default_factory=list)
    archive_libs: list[str] = field(default_factory=list)
    last_resort: bool = False

    def bindings(self, exported: set[str]) -> Iterator[dict[str, str]]:
        """Each way to find all the symbols, the one with the shortest stem first."""
        first = re.compile(next(iter(self.symbols.values())).replace("{}", f"({self.stem})"))
        stems = [match[1] for name in exported if (match := first.fullmatch(name))]
        for stem in sorted(stems, key=lambda stem: (len(stem), stem)):
            names = {call: pattern.format(stem) for call, pattern in self.symbols.items()}
            if exported.issuperset(names.values()):
                yield names | {
                    call: pattern.format(stem)
                    for call, patterns in self.optional.items()
                    for pattern in reversed(patterns)
                    if pattern.format(stem) in exported
                }


def _abis() -> list[_Abi]:
    paths = sorted(asset("adapters").glob("*/abi.toml"))
    found = [_Abi(path.parent, **tomllib.loads(path.read_text())) for path in paths]
    return sorted(found, key=lambda abi: abi.last_resort)


def is_seam(file: TargetFile) -> bool:
    """Whether a recognised library has the seam's functions itself, so that no glue was chosen."""
    return all(Path(source).name != "glue.c" for source in file.sources)


def _target(
    library: Archive | SharedLibrary,
    abi: _Abi,
    names: dict[str, str],
    functions: set[str],
    *,
    is_relocatable: bool = True,
) -> Target:
    platform = platform_of(library.path)
    file = TargetFile.model_validate(
        {
            "name": library.path.name,
            "description": f"Recognised as {abi.name} by its symbols and a known answer.",
            "platform": platform and platform.name,
            "sources": [str(path) for path in abi.folder.glob("glue.c")],
            "include": [str(abi.folder / folder) for folder in abi.include],
            "cflags": [
                *(f"-D{call}={name}" for call, name in names.items() if call != name),
                *(f"-DHAS_{call}" for call in abi.optional if call in names),
            ],
        }
    )
    target = Target(library.path.name, str(library.path), library.path.parent, file)
    public = "edlab_" if file.include else "edlab_target_"  # libedlab's glue uses its whole API.
    wanted = {*names.values(), *(name for name in functions if name.startswith(public))}
    if isinstance(library, Archive):
        way = linkage.of_archive(library, wanted, is_relocatable=is_relocatable)
        way.libs.extend(abi.archive_libs)
    else:
        way = linkage.of_shared(library, wanted, target.toolchain)
    return target.with_variant(Variant(sources=way.sources, libs=way.libs + abi.libs), target.name)


def _fault_in_known_answer(target: Target) -> str | None:
    """Either half may confirm the guess, since a fault in the other is for the audit to find.

    Raises BuildError if the library does not link or load.
    """
    case, seed = honest_signature(), bytes(range(32))
    keys = KeyPair.from_seed(seed)
    try:
        with Session(target) as session:
            verdict = session.verify(case)
            if verdict.accepted and session.verify(replace(case, message=b"other")).refused:
                return None
            if session.sign(seed, b"").fields == (keys.public_key, keys.sign(b"")):
                return None
    except TargetLostError as error:
        return str(error)
    return f"it {verdict.detail}" if verdict.broke_down else "it neither signs nor verifies Ed25519"


def _candidates(exported: set[str]) -> str:
    for pattern in (_LOOKS_LIKE_ED25519, _LOOKS_LIKE_SIGNING):
        if names := sorted(filter(pattern.search, exported)):
            more = [f"and {len(names) - _SYMBOLS_SHOWN} more"] * (len(names) > _SYMBOLS_SHOWN)
            return "\n  ".join(["These symbols may be Ed25519's:", *names[:_SYMBOLS_SHOWN], *more])
    return f"None of its {len(exported):,} functions looks like Ed25519."


def _function_sets(library: Archive | SharedLibrary) -> Iterator[set[str]]:
    """What it exports comes first. The rest is slow to read, and needs an export to be found by."""
    yield set(filter(_IDENTIFIER.fullmatch, library.exported))
    if isinstance(library, SharedLibrary) and library.addresses and library.hidden:
        yield set(filter(_IDENTIFIER.fullmatch, {*library.exported, *library.hidden}))


def _loaded(
    library: Archive | SharedLibrary, abi: _Abi, names: dict[str, str], functions: set[str]
) -> Target:
    target = _target(library, abi, names, functions)
    try:
        _ = target.command
    except BuildError as error:
        if not _IS_NOT_RELOCATABLE.search(str(error)):
            raise
        return _target(library, abi, names, functions, is_relocatable=False)
    return target


def recognise(path: Path) -> TargetFile:
    library = (Archive if is_archive(path) else SharedLibrary).read(path.resolve())
    unloaded, refuted = [], []
    for functions in _function_sets(library):
        for abi, names in [(one, bound) for one in _abis() for bound in one.bindings(functions)]:
            try:
                fault = _fault_in_known_answer(target := _loaded(library, abi, names, functions))
            except MissingToolError:
                raise
            except BuildError as error:
                unloaded.append(f"{path} could not be loaded, as {abi.name}: {error}")
                continue
            if fault is None:
                return target.file.model_copy(update={"name": path.name})
            refuted.append(f"It has the symbols of {abi.name}, but failed a known answer: {fault}.")
    if unloaded:
        raise BuildError(f"{unloaded[0]}\n{_UNLOADED}")
    lines = [f"{path}: the ABI is not one that edlab recognises.", *dict.fromkeys(refuted)]
    if imported := sorted(filter(_LOOKS_LIKE_ED25519.search, library.imported)):
        lines.append(f"It takes {imported[0]} from another library, which is the one to audit.")
    raise BuildError("\n".join([*lines, _candidates(functions), _NEXT_STEP]))
