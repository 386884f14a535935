"""Run the real code: on this processor if it is the code's own, and otherwise under Unicorn.

Only code and constants are loaded, and nothing of the library is set up.
"""

import platform
import struct
from collections.abc import Sequence

import unicorn
from unicorn import arm64_const, arm_const

from edlab.binary.symbols import Architecture, Binary, Symbol
from edlab.build.assets import asset
from edlab.build.toolchain import build_tool
from edlab.core import process
from edlab.proofs.calls import Case, Placement, Signature
from edlab.proofs.state import constants
from edlab.proofs.terms import StuckError

_PAGE = 0x1000
_ARENA, _STACK, _RETURN = 0x5000_0000, 0x5800_0000, 0x5900_0000
_STACK_BYTES = 1 << 16
_MAX_IMAGE = 1 << 28
_MAX_INSTRUCTIONS = 1_000_000
_SECONDS = 20
# The family, the mode, and the registers: the counter, the stack, the link, then the arguments.
_ARM64 = ("PC", "SP", "LR", "X0", "X1", "X2", "X3")
_ARM = ("PC", "SP", "LR", "R0", "R1", "R2", "R3")
_EMULATED = {
    Architecture.AARCH64: (
        (unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM),
        [getattr(arm64_const, f"UC_ARM64_REG_{r}") for r in _ARM64],
    ),
    Architecture.ARM: (
        (unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB),
        [getattr(arm_const, f"UC_ARM_REG_{r}") for r in _ARM],
    ),
}


def is_native(binary: Binary) -> bool:
    return binary.architecture.replace("-", "_") == platform.machine()


def execute(
    binary: Binary,
    symbol: Symbol,
    signature: Signature,
    placement: Placement,
    cases: Sequence[Case],
) -> list[list[int]]:
    """The limbs of the result for each case."""
    offsets, size = signature.offsets(placement), signature.stride * (signature.arity + 1)
    arenas = []
    for case in cases:
        arena = bytearray(b"\xa5" * size)
        for offset, limbs in zip(offsets[1:], signature.operands(case, placement), strict=True):
            arena[offset : offset + signature.input_bytes] = signature.encode(limbs)
        arenas.append(bytes(arena))
    run = _natively if is_native(binary) else _emulated
    return [*map(signature.decode, run(binary, symbol, offsets, arenas))] if cases else []


def _image(binary: Binary) -> tuple[int, bytes]:
    parts = constants(binary)
    start = min((address for address, _ in parts), default=0) & -_PAGE
    size = max((address + len(content) for address, content in parts), default=0) - start
    if not 0 < size <= _MAX_IMAGE:
        raise StuckError("its file has no code that can be loaded")
    image = bytearray(size + -size % _PAGE)
    for address, content in parts:
        image[address - start : address - start + len(content)] = content
    return start, bytes(image)


def _natively(
    binary: Binary, symbol: Symbol, offsets: list[int], arenas: list[bytes]
) -> list[bytes]:
    (start, image), size = _image(binary), len(arenas[0])
    places = [*offsets, 0, 0][:4]
    span = max(len(image), *(one.address + one.size - start for one in binary.segments))
    request = struct.pack("9Q", start, span, len(image), symbol.address - start, size, *places)
    caller = build_tool("call", [asset("proofs/harness/call.c")], ["-fPIE"], ["-pie"])
    done = process.run([caller], timeout=_SECONDS, stdin=b"".join([request, image, *arenas]))
    if done.problem or len(done.stdout) != size * len(arenas):
        raise StuckError(f"on this processor it {done.problem or 'did not return'}")
    return [done.stdout[at : at + size] for at in range(0, len(done.stdout), size)]


def _emulated(
    binary: Binary, symbol: Symbol, offsets: list[int], arenas: list[bytes]
) -> list[bytes]:
    if binary.architecture not in _EMULATED:
        raise StuckError(f"this processor cannot run {binary.architecture} code")
    model, (counter, stack, link, *arguments) = _EMULATED[binary.architecture]
    (start, image), size, results = _image(binary), len(arenas[0]), []
    try:
        emulator = unicorn.Uc(*model)
        if binary.architecture is Architecture.ARM:  # NEON is off after a reset.
            emulator.reg_write(arm_const.UC_ARM_REG_FPEXC, 1 << 30)
        emulator.mem_map(start, len(image), unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        emulator.mem_write(start, image)
        emulator.mem_map(_RETURN, _PAGE)
        for address in (_ARENA, _STACK - _STACK_BYTES):
            emulator.mem_map(address, _STACK_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        for arena in arenas:
            emulator.mem_write(_ARENA, arena)
            emulator.reg_write(stack, _STACK)
            emulator.reg_write(link, _RETURN | symbol.is_thumb)
            for register, offset in zip(arguments, offsets, strict=False):
                emulator.reg_write(register, _ARENA + offset)
            emulator.emu_start(symbol.address | symbol.is_thumb, _RETURN, count=_MAX_INSTRUCTIONS)
            if emulator.reg_read(counter) != _RETURN:
                raise StuckError("under emulation it did not return")
            results.append(bytes(emulator.mem_read(_ARENA, size)))
    except unicorn.UcError as error:
        raise StuckError(f"under emulation it faulted: {error}") from error
    return results
