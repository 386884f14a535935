"""Compile emulator/machine.c against the unicorn package's own library, and declare its types."""

import ctypes
import importlib.metadata
from ctypes import (
    CFUNCTYPE,
    POINTER,
    c_bool,
    c_char_p,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint,
    c_uint32,
    c_uint64,
    c_void_p,
)
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from edlab.build.assets import asset
from edlab.build.toolchain import build_tool
from edlab.core.errors import BuildError
from edlab.traces.emulator.peripherals import Ports
from edlab.traces.firmware.layout import MAX_WINDOWS

UART_BYTES = 4096
SLOT_PLACE, SLOT_NOT_EXECUTED = 7, 0x80

PeripheralCallback = CFUNCTYPE(c_int64, c_uint32, c_int32, c_uint32)
DecodeCallback = CFUNCTYPE(c_uint64, c_uint32)


def _typed(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Config(ctypes.Structure):
    _fields_ = (
        *_typed(c_void_p, "flash ram"),
        *_typed(c_uint32, "flash_start flash_size ram_start ram_size vectors is_armv6 has_fpu"),
        ("window_count", c_uint32),
        ("windows", c_uint32 * 3 * MAX_WINDOWS),
        *_typed(c_uint32, "watched arrival"),
        *((port.name, c_uint32) for port in fields(Ports)),
        ("phase_hook", c_uint32),
        ("peripheral", PeripheralCallback),
        *_typed(DecodeCallback, "decode detail"),
    )


class RawRecording(ctypes.Structure):
    _fields_ = (
        *_typed(c_uint32, "limit capacity kinds apart flip_index flip_register flip_mask"),
        *_typed(c_void_p, "samples addresses slots"),
        *_typed(c_uint32, "count mark_count"),
        ("marks", c_uint32 * 3 * 64),
    )


_PROTOTYPES: dict[str, tuple[Any, list[Any]]] = {
    "open": (c_void_p, [POINTER(Config)]),
    "close": (None, [c_void_p]),
    "send": (None, [c_void_p, c_char_p, c_size_t]),
    "receive": (c_size_t, [c_void_p, c_char_p]),
    "run": (c_int, [c_void_p, POINTER(c_uint64), c_bool]),
    "record": (c_int, [c_void_p, POINTER(RawRecording)]),
    "skip": (None, [c_void_p, c_uint]),
    "register": (c_uint32, [c_void_p, c_uint]),
    "get_registers": (None, [c_void_p, c_void_p]),
    "set_registers": (None, [c_void_p, c_void_p]),
    "crash_reason": (c_char_p, [c_void_p]),
    "save": (c_void_p, [c_void_p]),
    "restore": (None, [c_void_p, c_void_p]),
    "discard": (None, [c_void_p]),
}


@cache
def library() -> ctypes.CDLL:
    unicorn = Path(str(importlib.metadata.distribution("unicorn").locate_file("unicorn")))
    engine = unicorn / "lib/libunicorn.so.2"
    sources = [asset(f"traces/emulator/{name}.c") for name in ("machine", "leakage")]
    path = build_tool("machine.so", sources, [f"-I{unicorn}/include"], [str(engine)])
    try:
        ctypes.CDLL(str(engine))  # Once loaded, it is found by its name.
        loaded = ctypes.CDLL(str(path))
    except OSError as error:
        raise BuildError(f"cannot load the emulator: {error}") from error
    for name, (result, arguments) in _PROTOTYPES.items():
        function = getattr(loaded, f"machine_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded
