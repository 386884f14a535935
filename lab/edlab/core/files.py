"""The rules for every output, so that nothing of the user's is lost.

1. An output is never one of the run's inputs, and never holds one.
2. It replaces only what the lab can show that it wrote, as the same kind of output.
3. It is made as a draft, so a failure leaves the old one whole.

Commands check the first two before their work, and the second is checked again at the end.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from edlab.core import authorship
from edlab.core.authorship import FileKind
from edlab.core.drafts import drafting
from edlab.core.errors import InputError

Output = tuple[Path, FileKind]


class StrangerError(InputError):
    """Something that the lab did not write is in an output's place."""

    def __init__(self, path: Path, kind: str) -> None:
        super().__init__(
            f"{path} exists and is not {kind} that edlab wrote, so it is left alone: "
            "name another output, or move it away"
        )


def real(path: Path) -> Path:
    """The path with its links followed, as far as they lead."""
    return Path(os.path.realpath(path))


def check_outputs(outputs: Sequence[Output], inputs: Iterable[Path] = ()) -> None:
    """Fail before the work, not after it, if one of these files could not be saved."""
    files = [(path, kind) for path, kind in outputs if not _is_stream(path)]
    check_apart([path for path, _ in files], inputs)
    kinds: dict[Path, FileKind] = {}
    for path, kind in files:
        if (other := kinds.setdefault(real(path), kind)) != kind:
            raise InputError(f"{path} cannot be both {other} and {kind}: name another output")
        _check_replaceable(path, kind)
    for path, _ in files:
        check_writable(path)


def check_apart(outputs: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that is an input or holds one, under whatever name or link."""
    for source in inputs:
        for output in outputs:
            if is_same(output, source):
                alias = "" if output == source else f" ({source})"
                raise InputError(f"{output} is an input of this run{alias}: name another output")
            if any(is_same(output, folder) for folder in real(source).parents):
                raise InputError(
                    f"{output} holds {source}, an input of this run: name another output"
                )


def is_same(first: Path, second: Path) -> bool:
    try:
        return real(first).samefile(real(second))
    except (OSError, ValueError):
        return False


def check_folder(folder: Path, is_ours: Callable[[str], bool]) -> None:
    """Refuse to replace a folder with a link in it, or a file whose relative path is not ours."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot look into {error.filename}: {error.strerror}")

    for parent, folders, files in os.walk(folder, onerror=refuse):
        for path in (Path(parent, name) for name in sorted(folders + files)):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink() or not (path.is_dir() or is_ours(name)):
                raise InputError(
                    f"{folder} is left alone, since it holds {name}, which edlab cannot show "
                    "that it wrote: name another output, or move that away"
                )


def check_writable(path: Path) -> None:
    """Make the folder that `path` lies in, and see that a draft can be made there."""
    folder = real(path).parent
    try:
        for needed in (path.parent, folder):
            needed.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the folder {path.parent}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the output, and not its draft, in whatever the system refuses."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def write_file(path: Path, content: str | bytes) -> None:
    """Write a new file, or replace one of the content's own kind."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    with writing(path):
        if _is_stream(path):
            standard = _standard_stream(path)
            # A reader that has seen enough is no failure of the run.
            with suppress(BrokenPipeError), open(standard or path, "ab", closefd=not standard) as f:
                f.write(data)
            return
        check_writable(path)
        with drafting(path, wait=True) as draft:
            draft.path.write_bytes(data)
            _check_replaceable(path, authorship.kind_of(data))
            draft.publish()


def _check_replaceable(path: Path, kind: FileKind | None) -> None:
    """An empty file, as `mktemp` makes, has nothing to lose."""
    place = real(path)
    with writing(path):
        if place.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if place.is_symlink():
            raise InputError(f"cannot write {path}: its links lead in a circle")
        if not place.exists() or not (size := place.stat().st_size):
            return
        found = authorship.kind_of_file(place, size)
    if found is None or found != kind:
        raise StrangerError(path, kind or "a file")


def _standard_stream(path: Path) -> int | None:
    """The descriptor, if `path` is where standard output or error goes."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _is_stream(path: Path) -> bool:
    """A pipe, a device or an open descriptor: those are added to, and never replaced."""
    try:
        is_special = path.exists() and not (path.is_file() or path.is_dir())
    except OSError:
        return False
    return is_special or real(path.parent).match("/proc/*/fd") or bool(_standard_stream(path))
