"""What a suite is given beside its target: a seed, somewhere to show progress, and a folder."""

import hashlib
import os
import random
import shlex
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

Advance = Callable[[float], None]

# The variables that choose how a target is built, what it loads, and which path it takes.
_SHAPING = (
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "RUSTFLAGS", "GOFLAGS"),
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
    *("LD_LIBRARY_PATH", "LD_PRELOAD", "GLIBC_TUNABLES", "OPENSSL_ia32cap", "OPENSSL_armcap"),
)


@contextmanager
def _silent(label: str, total: float | None) -> Iterator[Advance]:
    yield lambda _: None


@dataclass
class Share:
    """How far a task with a total of 1 has come, if its stages may be left out or done again."""

    advance: Advance
    done: float = 0

    def reach(self, share: float) -> None:
        share = min(max(share, self.done), 1)
        self.advance(share - self.done)
        self.done = share

    def of(self, part: float) -> Advance:
        """For a stage that takes so much of the task, and has a total of 1 itself."""
        return lambda share: self.reach(self.done + part * share)


@dataclass(frozen=True)
class Context:
    """`with context.progress("label", total) as advance:` shows a task; `total` may be None.

    `output` is where bulky evidence (raw timings) may be saved, if the user named a folder.
    """

    seed: int = 0
    progress: Callable[[str, float | None], AbstractContextManager[Advance]] = _silent
    output: Path | None = None

    def derive(self, purpose: str) -> int:
        """A 128-bit seed for one purpose, so that a check's draws do not depend on what ran."""
        return int.from_bytes(hashlib.sha256(f"{self.seed} {purpose}".encode()).digest()[:16])

    def random(self, purpose: str) -> random.Random:
        return random.Random(self.derive(purpose))

    def repeat(self, *arguments: str | Path) -> str:
        """The shell command that runs `edlab` with these arguments, as this run was set up."""
        settings = [f"{name}={value}" for name in _SHAPING if (value := os.environ.get(name))]
        prefix = ["env", *settings] if settings else []
        return shlex.join([*prefix, "edlab", *map(str, arguments), "--seed", str(self.seed)])
