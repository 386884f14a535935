"""Say exactly what was tested, and on what: versions, hashes, the compiler and the CPU."""

import hashlib
import platform
import re
from contextlib import suppress
from itertools import chain
from pathlib import Path

from edlab.core.hashes import file_hash
from edlab.report.model import TargetReport
from edlab.target import artefacts
from edlab.target.session import Session
from edlab.target.target import Target


def cpu_name() -> str:
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return f"{model[1]} ({platform.machine()})"
    return platform.machine()


def _code(target: Target) -> list[Path]:
    if target.is_native:
        return [target.program, *target.libraries]
    words = [str(target.program), *target.command[1:], *chain(*target.file.build)]
    return [*(target.folder / word for word in words), *target.build_inputs]


def describe(session: Session) -> TargetReport:
    """The head of a target's report."""
    target = session.target
    reply = session.request("version")
    hashes = "".join(map(file_hash, _code(target)))
    entry = TargetReport(
        name=target.name,
        path=target.path,
        description=target.file.description,
        version=(reply.accepted and reply.detail) or target.file.version,
        hash=hashlib.sha256(hashes.encode()).hexdigest(),
        files=artefacts.of_target(target),
    )
    if target.is_native:
        entry.compiler = target.toolchain.version
        entry.flags = ["-O2", *target.file.cflags, *target.file.libs]
    if target.emulated:
        entry.platform = target.emulated
        entry.notes.append(f"It is built for {entry.platform}, and ran under emulation.")
    if session.banner:
        entry.notes.append(
            f"It printed a banner before its `hello`, which was ignored: {session.banner[0]}. "
            "Print such text to standard error."
        )
    return entry
