"""The tools that the lab uses, each with a small job that shows whether it works."""

import importlib
import importlib.metadata
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from edlab.build.cache import cache_folder
from edlab.build.platforms import PLATFORMS, Platform
from edlab.build.toolchain import Toolchain, run_step
from edlab.core import packages, process
from edlab.core.errors import BuildError, MissingToolError
from edlab.ct.sites import cells, trials
from edlab.ct.sites.cells import Cell
from edlab.traces.hardware import package as chipwhisperer

_BUILD = ("build-essential",)
_OLDEST_RUST = "1.85"
_RUST_FILES = {
    "Cargo.toml": f'[package]\nname = "trial"\nversion = "0.1.0"\nrust-version = "{_OLDEST_RUST}"',
    "src/main.rs": "fn main() {}",
}
_JAVA_FILES = {"Trial.java": "class Trial { public static void main(String[] words) {} }"}
_GO_FILES = {"trial.go": "package main\nfunc main() {}"}
_NODE_FILES = {"trial.mjs": "await 0"}
_C_FILES = {"trial.c": "#include <stdlib.h>\nint main(void) { return EXIT_SUCCESS; }\n"}


@dataclass(frozen=True)
class Tool:
    """`find` returns its version, and `trial` does a job with it. Both raise LabError.

    It is installed as the Debian `packages`, unless there is other `advice`. Without a vital tool,
    a default audit cannot finish.
    """

    name: str
    needed_for: str
    find: Callable[[], str]
    trial: Callable[[], object]
    packages: Sequence[str] = ()
    advice: str = ""
    is_vital: bool = False
    needs_basics: bool = False

    @property
    def remedy(self) -> str:
        return self.advice or packages.advice(self.packages)


def _version(*command: str) -> str:
    process.require(command[0])
    result = run_step(command, "ask its version")
    number = re.search(r"\d+(\.\d+)+", result.text + result.stderr)
    return number[0] if number else "present"


def _run(files: Mapping[str, str], *steps: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory(prefix="edlab-") as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        for step in steps:
            run_step(step, "run an empty program", Path(folder))


def _program(
    asking: Sequence[str], needed_for: str, package: str, files: Mapping[str, str], *steps: str
) -> Tool:
    """`asking` prints its version. Its job is the steps, in a folder that has these files."""
    trial = partial(_run, files, *map(shlex.split, steps))
    return Tool(asking[0], needed_for, partial(_version, *asking), trial, [package])


def _compiler(command: Sequence[str], needed_for: str, package: str) -> Tool:
    steps = shlex.join([*command, "trial.c"]), "./a.out"
    return _program([*command, "--version"], needed_for, package, _C_FILES, *steps)


def basics() -> list[Tool]:
    """What every build needs: the C compiler, and the cache."""
    tool = _compiler(Toolchain.default().cc, "every check of a native target", "build-essential")
    others = ", ".join(filter(shutil.which, cells.compilers())) if os.environ.get("CC") else ""
    elsewhere = "set EDLAB_CACHE to a folder that you can write"
    return [
        replace(tool, advice=others and f"unset CC, or set it to one of {others}", is_vital=True),
        Tool(
            "the cache", "every build", lambda: "usable", _try_cache, (), elsewhere, is_vital=True
        ),
    ]


def _try_cache() -> None:
    try:
        tempfile.TemporaryFile(dir=cache_folder()).close()
    except OSError as error:
        raise BuildError(f"cannot write in {cache_folder()}: {error.strerror}") from error


def _column(where: Platform) -> Tool:
    def find() -> str:
        where.library_root()
        return _version(where.gcc, "-dumpfullversion")

    needed_for = f"the {where.name} column of `ct --matrix`"
    if where.name == "cortex-m4":
        needed_for = f"power.tvla, `capture`, `faults`, and {needed_for}"
    trial = partial(trials.try_cell, Cell("gcc", where, "O2"))
    return Tool(f"{where.triple}-gcc", needed_for, find, trial, where.packages)


def _for_timing() -> list[Tool]:
    def find_valgrind_and_pkg_config() -> str:
        process.require("pkg-config")
        return valgrind()

    valgrind = partial(_version, "valgrind", "--version")
    tools = [
        Tool("valgrind", "ct.taint", valgrind, trials.try_taint, ["valgrind"], is_vital=True),
        Tool("tracer", "ct.trace", lambda: "built in", trials.try_tracer, _BUILD, is_vital=True),
        Tool(
            "valgrind engine",
            "sorting what taint finds on a path that only valgrind takes",
            find_valgrind_and_pkg_config,
            trials.try_valgrind_engine,
            ["valgrind", "pkg-config"],
        ),
        *(_column(where) for where in PLATFORMS.values() if not where.is_host),
    ]
    clangs = cells.compilers()[1:] or ["clang"]
    return [
        *(replace(tool, needs_basics=True) for tool in tools),
        *(_compiler([name], "its rows of `ct --matrix`", name) for name in clangs),
    ]


def _for_other_languages() -> list[Tool]:
    rust, go = (
        f"Rust targets and peers ({_OLDEST_RUST} or later)",
        "Go targets, and a peer of `bench`",
    )
    java, script = ("javac Trial.java", "java -cp . Trial"), "node trial.mjs"
    return [
        _program(["cargo", "--version"], rust, "cargo", _RUST_FILES, "cargo run --offline"),
        _program(["go", "version"], go, "golang-go", _GO_FILES, "go run trial.go"),
        _program(
            ["javac", "--version"], "Java targets", "default-jdk-headless", _JAVA_FILES, *java
        ),
        _program(["mvn", "--version"], "the Bouncy Castle and i2p targets", "maven", {}),
        _program(["node", "--version"], "JavaScript targets", "nodejs", _NODE_FILES, script),
        _program(["npm", "--version"], "the noble and tweetnacl targets", "npm", {}),
    ]


def _module(name: str, needed_for: str, load: Callable[[], object], advice: str) -> Tool:
    def find() -> str:
        try:
            return importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            raise MissingToolError(f"{name} is not installed") from None

    def trial() -> None:
        try:
            load()
        except (ImportError, OSError) as error:
            raise BuildError(f"it cannot be imported: {error}") from error

    return Tool(name, needed_for, find, trial, advice=advice)


def others() -> list[Tool]:
    """All but the basics."""
    dask = partial(importlib.import_module, "distributed")
    proofs = "pip install '.[proofs]', in a clone"
    return [
        *_for_timing(),
        *_for_other_languages(),
        _module(
            "chipwhisperer", "`capture` on hardware", chipwhisperer.load, chipwhisperer.INSTALL
        ),
        _module("distributed", "--scheduler", dask, "pip install '.[cluster]', in a clone"),
        *(
            _module(name, "`prove`", partial(importlib.import_module, module), proofs)
            for name, module in (("pypcode", "pypcode"), ("z3-solver", "z3"))
        ),
    ]
