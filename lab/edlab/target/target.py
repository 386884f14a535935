"""A target: an implementation under test, and how it becomes a program."""

import glob
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from edlab.binary import sharedlib
from edlab.binary.library import is_elf
from edlab.build.assets import asset
from edlab.build.cache import cached, locked
from edlab.build.platforms import PLATFORMS, Platform
from edlab.build.toolchain import Toolchain, run_step
from edlab.core import packages, process
from edlab.core.errors import InputError, MissingToolError
from edlab.core.hashes import file_hash
from edlab.target.targetfile import Need, TargetFile, Variant

_SHARED_OBJECT = re.compile(r"[^-].*\.so(\.[\d.]+)?")


@dataclass(frozen=True)
class Target:
    """`argument` names it on a command line, and leads to `path`. Its paths start in `folder`.

    `lacks` gains the operations that it has declared away, once a run has started it.
    """

    name: str
    argument: str
    folder: Path
    file: TargetFile
    path: str | None = field(default=None, kw_only=True)
    has_guessed_glue: bool = field(default=False, kw_only=True)
    lacks: set[str] = field(default_factory=set, init=False, compare=False)

    @property
    def is_native(self) -> bool:
        """Whether it offers the C seam, which the timing and power suites link against."""
        return not self.file.command

    @property
    def foreign(self) -> Platform | None:
        """Its platform, if it is native glue for another processor, and so runs under emulation."""
        name = "cortex-m4" if self.file.is_firmware else self.file.platform
        platform = PLATFORMS.get(name or "") if self.is_native else None
        return None if platform is None or platform.is_host else platform

    @property
    def emulated(self) -> str | None:
        """The processor that an emulator stands in for, whose times mean nothing."""
        return self.foreign.name if self.foreign else None

    @property
    def origin(self) -> "Target":
        """The target as its file gives it, before the lab put it on a board."""
        return self

    @property
    def toolchain(self) -> Toolchain:
        return self.foreign.toolchain() if self.foreign else Toolchain.default()

    @property
    def libraries(self) -> list[Path]:
        """The shared libraries that its program loads, less those that come with C and C++."""
        if self.foreign:
            return sharedlib.beyond_runtime(self.program, self.foreign.emulator)
        return sharedlib.beyond_runtime(self.program) if is_elf(self.program) else []

    @property
    def program(self) -> Path:
        """The lab's server for native glue, and otherwise the first word of its command."""
        first = self.command[-1 if self.is_native else 0]
        return self.folder / (shutil.which(first) or first)

    def with_variant(self, variant: Variant, name: str) -> "Target":
        return replace(self, name=name, file=self.file.with_variant(variant))

    @cached_property
    def sources(self) -> list[Path]:
        return [path for pattern in self.file.sources for path in self._matches(pattern)]

    @property
    def build_inputs(self) -> list[Path]:
        return [path for pattern in self.file.build_inputs or () for path in self._matches(pattern)]

    @property
    def cflags(self) -> list[str]:
        folders = [asset("adapters"), *(self.path_of(text) for text in self.file.include)]
        return ["-O2", *(f"-I{folder}" for folder in folders), *map(self._expand, self.file.cflags)]

    @property
    def libs(self) -> list[str]:
        """The linker's flags. A library found through them is the one that is loaded, too."""
        libs = [
            str(self.folder / flag) if _SHARED_OBJECT.fullmatch(flag) else flag
            for flag in map(self._expand, self.file.libs)
        ]
        folders = [self.path_of(flag[2:]) for flag in libs if flag.startswith("-L") and flag[2:]]
        folders += [Path(flag).parent for flag in libs if _SHARED_OBJECT.fullmatch(flag)]
        # DT_RPATH, unlike DT_RUNPATH, goes before LD_LIBRARY_PATH.
        paths = [part for path in folders for part in ("-Xlinker", f"-rpath={path}")]
        return [*libs, *paths, "-Wl,--disable-new-dtags"] if paths else libs

    def objects(self, toolchain: Toolchain | None = None, flags: Sequence[str] = ()) -> list[Path]:
        """The target's own sources, compiled with its flags and then `flags`."""
        self.prepare()
        toolchain = toolchain or self.toolchain
        return toolchain.compile(self.sources, [*self.cflags, *flags], self.folder)

    def link(
        self,
        harness: Sequence[Path],
        *,
        name: str,
        toolchain: Toolchain | None = None,
        harness_flags: Sequence[str] = (),
        target_flags: Sequence[str] = (),
        link_flags: Sequence[str] = (),
    ) -> Path:
        """A program made of a harness's sources and this native target."""
        toolchain = toolchain or self.toolchain
        objects = self.objects(toolchain, target_flags)
        sharedlib.check_sonames(map(Path, filter(_SHARED_OBJECT.fullmatch, self.libs)))
        flags = ["-std=gnu11", "-O2", f"-I{asset('adapters')}", *harness_flags]
        return toolchain.link(
            [*toolchain.compile(harness, flags), *objects],
            [*map(self._expand, self.file.cflags), *self.libs, *link_flags],
            name=name,
            cwd=self.folder,
        )

    @cached_property
    def command(self) -> list[str]:
        """The command that speaks the line protocol, built if need be. It runs in `folder`."""
        if self.is_native:
            server = self.link([asset("adapters/server.c")], name="server", link_flags=["-pthread"])
            return [*(self.foreign.emulator if self.foreign else ()), str(server)]
        self.prepare()
        return [self._expand(word) for word in self.file.command]

    def path_of(self, text: str) -> Path:
        """A path as the target file gives it."""
        return (self.folder / self._expand(text)).resolve()

    def missing(self) -> list[Need]:
        return [need for need in self.file.needs if not _is_met(need)]

    def prepare(self) -> Path:
        """Check what the target needs, run its `build` steps, and return their folder."""
        return self._prepared

    @cached_property
    def _prepared(self) -> Path:
        if missing := self.missing():
            things = " and ".join(need.program or need.header or "" for need in missing)
            advice = packages.advice(need.package for need in missing)
            raise MissingToolError(f"{self.name} needs {things} ({advice})")
        if not self.file.build:
            return self.folder

        def make(build: Path) -> Iterable[Path]:
            for step in self.file.build:
                run_step([_fill(word, build) for word in step], f"build {self.name}", self.folder)
            return ()

        if self.file.build_inputs is None:  # Only the build's own tools know what it reads.
            with locked("targets", (self.file.build, self.folder)) as build:
                make(build)
            return build
        # A program that is upgraded, or an interpreter that is replaced, builds again.
        tools = [shutil.which(_fill(step[0], self.folder)) for step in self.file.build]
        inputs = [*map(file_hash, [*self.build_inputs, *map(Path, filter(None, tools))])]
        return cached("targets", (self.file.build, sys.base_prefix, inputs), make)

    def _expand(self, word: str) -> str:
        return _fill(word, self.prepare() if "{build}" in word else self.folder)

    def _matches(self, pattern: str) -> list[Path]:
        if self.path_of(pattern).is_file():
            return [self.path_of(pattern)]
        found = glob.glob(self._expand(pattern), root_dir=self.folder, recursive=True)  # noqa: PTH207
        if not found:
            raise InputError(f"{self.argument}: no file {pattern!r} in {self.folder}")
        return sorted((self.folder / path).resolve() for path in found)


def _fill(word: str, build: Path) -> str:
    return word.replace("{build}", str(build)).replace("{python}", sys.executable)


def _is_met(need: Need) -> bool:
    if need.program is not None:
        return shutil.which(need.program) is not None
    source = f"#if !__has_include(<{need.header}>)\n#error\n#endif\n"
    command = [*Toolchain.default().cc, "-E", "-x", "c", "-"]
    return not process.run(command, timeout=60, stdin=source.encode()).problem
