"""The platforms that the lab compiles for, and the recipe for each."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path

from edlab.build.toolchain import Toolchain, run_step
from edlab.core import packages, process
from edlab.core.errors import MissingToolError

BARE_METAL = "arm-none-eabi"
# With a section for each function and object, the linker can leave out all that nothing reaches.
_CORTEX_M = ("-mthumb", "-mfloat-abi=soft", "-ffunction-sections", "-fdata-sections")
_QEMU = {"x86-64": "x86_64", "armv7": "arm"}


@dataclass(frozen=True)
class Platform:
    """`library` is the Debian package of its C library."""

    name: str
    triple: str
    library: str

    @property
    def is_host(self) -> bool:
        return self.triple.startswith(f"{platform.machine()}-")

    @property
    def packages(self) -> list[str]:
        """The Debian packages of its cross gcc and its C library."""
        return [f"gcc-{self.triple}".replace("_", "-"), self.library]

    @property
    def gcc(self) -> str:
        """The cross gcc. Clang needs it too, for the linker and the C library."""
        if self.is_host:
            return "gcc"
        name = f"{self.triple}-gcc"
        process.require(name, " ".join(self.packages))
        return name

    @property
    def emulator(self) -> list[str]:
        """The command that runs a Linux program for it on another processor."""
        qemu = process.require(f"qemu-{_QEMU.get(self.name, self.name)}", "qemu-user")
        return [qemu, "-L", str(self.library_root())]

    def library_root(self) -> Path:
        """The folder above the platform's C library."""
        name = "libc.a" if self.triple == BARE_METAL else "libc.so.6"
        found = run_step([self.gcc, f"-print-file-name={name}"], "find the C library").text.strip()
        if not Path(found).is_absolute():
            raise MissingToolError(
                f"{self.gcc} has no C library ({packages.advice([self.library])})"
            )
        return Path(os.path.normpath(found)).parents[1]

    def toolchain(self, compiler: str = "gcc") -> Toolchain:
        """With gcc, or the clang of that name. Raises MissingToolError if a part is missing."""
        is_bare = self.triple == BARE_METAL
        flags: tuple[str, ...] = (f"-mcpu={self.name}", *_CORTEX_M) if is_bare else ()
        if compiler == "gcc":
            return Toolchain((self.gcc,), (f"{self.gcc.removesuffix('cc')}++",), flags)
        if not self.is_host:
            flags, root = (f"--target={self.triple}", *flags), self.library_root()
            if is_bare:
                flags += ("-fshort-enums", f"-isystem{root}/include")
        return Toolchain((compiler,), (compiler.replace("clang", "clang++"),), flags)


_ALL = (
    Platform("x86-64", "x86_64-linux-gnu", "libc6-dev-amd64-cross"),
    Platform("i386", "i686-linux-gnu", "libc6-dev-i386-cross"),
    Platform("aarch64", "aarch64-linux-gnu", "libc6-dev-arm64-cross"),
    Platform("armv7", "arm-linux-gnueabihf", "libc6-dev-armhf-cross"),
    Platform("cortex-m0", BARE_METAL, "libnewlib-arm-none-eabi"),
    Platform("cortex-m4", BARE_METAL, "libnewlib-arm-none-eabi"),
)
PLATFORMS = {one.name: one for one in _ALL}


def bare_link_flags(*entries: str) -> list[str]:
    """For a Cortex-M program with only what these functions, or else its linker script, reach.

    Whichever compiler made the objects, gcc links them, since it has the C library.
    """
    return [
        *("-nostartfiles", "--specs=nano.specs", "--specs=nosys.specs", "-Wl,--gc-sections"),
        *(f"-Wl,--entry={entry}" for entry in entries[:1]),
        *(f"-Wl,--undefined={entry}" for entry in entries[1:]),
    ]
