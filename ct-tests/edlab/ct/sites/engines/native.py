"""Trace on the real x86-64 processor, which hides no path. See engines/native.c."""

from pathlib import Path

from edlab.binary.symbols import Architecture
from edlab.build.toolchain import build_tool
from edlab.ct.sites.buffer import TraceBuffer
from edlab.ct.sites.engines import ProcessEngine, sources
from edlab.ct.sites.runtime import ENGINE
from edlab.target.target import Target

_FILES = (
    "native.c",
    "native_arguments.c",
    "native_comparisons.c",
    "native_copies.c",
    "native_fence.c",
    "native_gates.c",
    "native_kernel.c",
    "native_marks.c",
    "native_reach.c",
    "native_shadow.c",
    "native_signals.c",
    "native_sources.c",
    "native_stand_ins.c",
    "native_states.c",
    "native_system.c",
    "native_tasks.c",
    "native_trials.c",
    "native_values.c",
    "native_work.c",
    "native_switch.S",
    "x86.c",
    "x86_vectors.c",
)
_FLAGS = (
    *("-fvisibility=hidden", "-ffreestanding", "-fno-stack-protector"),
    *("-U_FORTIFY_SOURCE", "-mgeneral-regs-only"),
)
# To print a backtrace takes longer than a turned run may, which then never comes to its abort.
_QUIET_PANICS = {"RUST_BACKTRACE": "0"}


class Native(ProcessEngine):
    name, is_emulated = "native", False

    def __init__(self, target: Target, program: Path) -> None:
        library = build_tool(ENGINE, sources(_FILES), _FLAGS, ["-nostdlib", "-Wl,-z,defs"])
        self.buffer = TraceBuffer(Architecture.X86_64)
        super().__init__(target, program, _QUIET_PANICS, arguments=[library, self.buffer.path])
        self.buffer.set_markers(*self.markers)
