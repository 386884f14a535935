"""Which code is the runtime's or the harness's, and whose call led into the runtime."""

import re
import signal
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from edlab.binary import flow, symbols
from edlab.binary.flow import Flow
from edlab.ct.sites import code
from edlab.ct.sites.wire import Place

# The native engine's library, whose string functions stand in for the C library's.
ENGINE = "native.so"
# A name alone could be anyone's, so each library must also define what only it would.
_LIBRARIES = {
    r"libc(\.so|-\d)": r"__libc_start_main$",
    r"ld[-.]": r"_r_debug$|_dl_debug_state$",
    r"libm(\.so|-\d)": r"fegetround$",
    r"libgcc_s\.so": r"_Unwind_Resume$",
    r"vgpreload_": r"_vg[rwn]",
    re.escape(ENGINE): r"find_stand_ins$",
}
_FUNCTION = re.compile(r"__(aeabi|gnu)_|__\w+[sdt]i[234]$|(mem(cmp|cpy|move|set)|bcmp)$")
_RUSTS_TEXT = re.compile(r"4core(3fmt|4time)|3std(2io|3sys|4time)|5alloc(6string|7raw_vec)")
# The crate comes first in a name, in the old mangling and in the new.
_RUSTS = re.compile(r"(_ZN|_R[^C]*Cs[^_]+_)(4core|3std|5alloc)|_ZN\d+_\$LT\$(core|std|alloc)\.")
HARNESS_PREFIX, _SUPPLIED = "edlab_ct_", "edlab_ct_runtime"
_MOST_TAIL_CALLS = 4
_DELIBERATE_ENDINGS = (-signal.SIGABRT, -signal.SIGILL, -signal.SIGTRAP)


@lru_cache(maxsize=256)
def is_library(path: Path) -> bool:
    """Whether it is the C library, its loader, or the like. The vDSO has no file."""
    if not path.is_file():
        return path.name.startswith(("linux-vdso.", "linux-gate."))
    return any(
        re.match(name, path.name)
        and any(re.match(mark, symbol.name) for symbol in symbols.load(path).symbols)
        for name, mark in _LIBRARIES.items()
    )


def is_loader(path: Path) -> bool:
    return path.name.startswith("ld") and is_library(path)


@lru_cache(maxsize=256)
def is_of_cpp(path: Path) -> bool:
    """Whether it is the shared library that throws and catches for C++."""
    return ".so" in path.suffixes and bool(symbols.load(path).symbol("__cxa_begin_catch"))


def only_formats(place: Place) -> bool:
    """Whether it is in C++'s shared library or in Rust's code for text and time, like `printf`."""
    is_cpps = place.module.name.startswith(("libstdc++", "libc++")) and is_of_cpp(place.module)
    return is_cpps or bool(_RUSTS_TEXT.search(code.function_name(place)))


def may_be_rusts(place: Place) -> bool:
    """Whether it is in Rust's standard library, or in a stripped binary that has that."""
    if not ((binary := code.binary_of(place)) and _is_of_rust(place.module)):
        return False
    return not binary.function_at(place.offset) or bool(_RUSTS.match(code.function_name(place)))


@lru_cache(maxsize=256)
def _is_of_rust(path: Path) -> bool:
    data = symbols.load(path).section(".rodata")
    return bool(data and b"RUST_BACKTRACE" in data.content)


def is_deliberate(ending: int) -> bool:
    """Whether a process that ended so did by its own choice."""
    return ending >= 0 or ending in _DELIBERATE_ENDINGS


def _is_supplied(place: Place) -> bool:
    """Whether it is in a function that the harness has in the place of the C library's."""
    section = (binary := code.binary_of(place)) and binary.section(_SUPPLIED)
    return bool(section and 0 <= place.offset - section.address < section.size)


def holds(place: Place) -> bool:
    """Whether it is in the runtime, where the caller is to blame.

    A helper that was linked in has a helper's name, and no source on this machine.
    """
    if is_library(place.module) or _is_supplied(place):
        return True
    if not _FUNCTION.match(code.function_name(place)) or not (binary := code.binary_of(place)):
        return False
    function = binary.function_at(place.offset)
    file = function and binary.frames([function.address])[function.address][-1].file
    return not (file and Path(file).is_file())


@lru_cache(maxsize=1 << 17)
def is_targets(place: Place) -> bool:
    """Whether it is in a file of the target's, and so could be probed."""
    if is_library(place.module) or not place.module.is_file() or _is_supplied(place):
        return False
    return not code.function_name(place).startswith(HARNESS_PREFIX)


def callee(place: Place, modules: Sequence[Path]) -> Place | str | None:
    """Where a call or jump leads. What none of the target's modules defines stays a name."""
    binary, one = code.binary_of(place), code.instruction_at(place)
    found = flow.destination(binary, one) if binary and one else None
    if not isinstance(found, str):
        return None if found is None else Place(place.module, found)
    for module in modules:
        is_own = module.is_file() and not is_library(module)
        if is_own and (symbol := symbols.load(module).symbol(found)):
            return Place(module, symbol.address)
    return found


@lru_cache(maxsize=4096)
def tail_call(call: Place, modules: tuple[Path, ...]) -> Place | None:
    """The jump into the runtime, if the call on the stack went to a function of the target's."""
    return min(_tail_calls(callee(call, modules), modules, _MOST_TAIL_CALLS), default=None)


def _tail_calls(start: Place | str | None, modules: Sequence[Path], depth: int) -> Iterator[Place]:
    if not (depth and isinstance(start, Place)) or holds(start):
        return
    binary = symbols.load(start.module)
    function = flow.function_around(binary, start.offset) or range(0)
    for one in flow.reachable(binary, function):
        if one.flow in (Flow.JUMP, Flow.BRANCH) and (one.target or -1) not in function:
            to = callee(jump := Place(start.module, one.address), modules)
            if isinstance(to, str) or (to and holds(to)):
                yield jump
            else:
                yield from _tail_calls(to, modules, depth - 1)
