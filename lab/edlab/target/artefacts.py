"""The very files that a target is made of, and what is known of how each was built."""

import re
import shutil
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from edlab.binary import sharedlib
from edlab.binary.library import is_archive, is_elf
from edlab.core import process
from edlab.core.hashes import file_hash
from edlab.report.model import File
from edlab.target import linkage
from edlab.target.target import Target

# What an interpreter or a virtual machine loads, among the files that a build leaves.
_LOADABLE = re.compile(r".*\.(py|js|mjs|cjs|wasm|node|jar|so(\.[\d.]+)?)")
_INSTALLERS = {"pip", "setuptools", "pkg_resources", "_distutils_hack"}


def of_target(target: Target) -> list[File]:
    """Libraries come first, since they are what a reader looks for."""
    if target.is_native:
        named = (target.folder / word for word in target.libs)
        return describe(_own([*target.libraries, *named, *target.sources]))
    words = chain(target.command[1:], *target.file.build)
    named = (target.folder / word for word in words)
    return describe(
        [*_installed(target), *target.build_inputs, target.program, *target.libraries, *named]
    )


def _own(paths: list[Path]) -> list[Path]:
    """Without what the lab made in order to link with a bare library."""
    return [path for path in paths if linkage.STAND_INS not in path.parts]


def _installed(target: Target) -> list[Path]:
    if not target.file.build:
        return []
    build = target.prepare()
    found = (path for path in build.rglob("*") if _LOADABLE.fullmatch(path.name))
    return sorted(path for path in found if _INSTALLERS.isdisjoint(path.relative_to(build).parts))


def describe(paths: Iterable[Path]) -> list[File]:
    """Each of these that is a file, once."""
    files = dict.fromkeys(path.resolve() for path in paths if file_hash(path))
    return [
        File(path=str(path), sha256=file_hash(path), **_origin(path) if _is_binary(path) else {})
        for path in files
    ]


def _is_binary(path: Path) -> bool:
    return is_archive(path) or is_elf(path)


def _origin(path: Path) -> dict[str, str | None]:
    return {"compiler": sharedlib.compiler_of(path), "package": _package(path)}


def _package(path: Path) -> str | None:
    if not (path.is_relative_to("/usr") and shutil.which("dpkg-query")):
        return None
    # A package may have put the file under /lib, which is now a link into /usr.
    names = [path, Path("/") / path.relative_to("/usr")]
    listing = process.run(["dpkg-query", "--search", *names], timeout=60).text
    if not (owner := re.search(r"(?m)^([^\s,]+): /", listing)):
        return None
    asked = ["dpkg-query", "--show", "--showformat=${Package} ${Version}", owner[1]]
    return process.run(asked, timeout=60).text
