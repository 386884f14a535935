"""Build targets and peers into the shared libraries that the benchmark loads side by side."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edlab.binary import sharedlib
from edlab.build.assets import asset
from edlab.core import process
from edlab.target import catalog, identity, targetfile
from edlab.target.session import Session
from edlab.target.target import Target

# The first that works also makes the cases, so the fast signers lead.
PEERS = ("graviola", "libsodium", "dalek", "voi", "openssl", "lib25519", "ed25519-simd")
# These run only when they are named, since they take minutes to build.
OPTIONAL_PEERS = ("commonware",)

# Code as good as a static link's, and none that the seam cannot reach.
COMPILE_FLAGS = ("-fPIC", "-fno-semantic-interposition", "-ffunction-sections", "-fdata-sections")


@dataclass(frozen=True)
class Contender:
    name: str
    library: Path
    is_peer: bool = False
    version: str = ""
    description: str = ""
    timeout: float = targetfile.DEFAULT_TIMEOUT


def _link(target: Target, harness: Sequence[Path]) -> Path:
    exports = asset("bench/driver/exports.ld")
    return target.link(
        harness,
        name="contender.so",
        harness_flags=COMPILE_FLAGS,
        target_flags=COMPILE_FLAGS,
        link_flags=["-shared", "-Wl,--gc-sections,-z,defs", f"-Wl,--version-script,{exports}"],
    )


def from_target(target: Target) -> Contender:
    """A native target, through the seam."""
    library = _link(target, [asset("bench/driver/seam.c")])
    return Contender(target.name, library, timeout=target.file.timeout)


def _processor() -> str:
    """Its name and its features. A virtual machine's name may cover several generations."""
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    return " ".join([identity.cpu_name(), *re.findall(r"(?m)^(?:flags|Features)\s*:.*", text)[:1]])


def _native(step: list[str]) -> list[str]:
    """A step of cargo, made to build for this processor. Otherwise dalek would go without IFMA.

    Only this variable overrules the user's RUSTFLAGS and cargo's configuration. The digest is for
    the cache, so that a build for another processor or by another Rust is not taken for this one.
    """
    if step[0] != "cargo" or not shutil.which("cargo"):
        return step
    version = process.run(["cargo", "--version"], timeout=60).text
    digest = hashlib.sha256(f"{_processor()} {version}".encode()).hexdigest()
    return ["env", "CARGO_ENCODED_RUSTFLAGS=-Ctarget-cpu=native", f"BUILT_FOR={digest}", *step]


def peer(name: str) -> Contender:
    """A peer with a wrapper of its own, or else the built-in target of that name."""
    path = asset("bench/peers") / name / "peer.toml"
    if not path.exists():
        target = catalog.resolve(name)
        with Session(target) as session:
            version = identity.describe(session).version or ""
        description = f"{target.file.description}, through the seam"
        return replace(from_target(target), is_peer=True, version=version, description=description)
    file = targetfile.read(path)
    file = file.model_copy(update={"build": [_native(step) for step in file.build]})
    target = Target(name, name, path.parent, file)
    library = _link(target, []) if target.file.sources else Path(target.libs[0])
    return Contender(name, library, True, target.file.version or "", target.file.description)


def _sonames(contender: Contender) -> dict[str, Path]:
    loaded = sharedlib.loaded_by(contender.library)
    return {name: path for path in loaded for name in sharedlib.sonames(path)}


def clash(newcomer: Contender, others: Sequence[Contender]) -> str:
    """Why a contender cannot join the others in a process; empty if it can.

    The loader keeps one library for each soname, so one of the two would run the other's code.
    """
    needed = _sonames(newcomer)
    for other in others if needed else ():
        for name, path in _sonames(other).items():
            if needed.get(name, path) != path:
                return f"it needs {needed[name]}, but {other.name} loads another {name}"
    return ""
