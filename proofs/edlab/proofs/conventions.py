"""How a function is called on each processor that the proofs model."""

from collections.abc import Sequence
from dataclasses import dataclass

from edlab.binary.symbols import Architecture


@dataclass(frozen=True)
class Convention:
    """`link` holds the return address, or else the stack does. A function preserves `kept`.

    The stack is aligned to `alignment`, and an interrupt spares `red_zone` bytes below it.
    Data lies above `base`, so that a pointer which is cut to 32 bits points to nothing.
    """

    language: str
    arguments: Sequence[str]
    stack: str
    link: str | None
    kept: Sequence[str]
    alignment: int = 16
    red_zone: int = 0
    base: int = 1 << 40


CONVENTIONS = {
    Architecture.X86_64: Convention(
        "x86:LE:64:default",
        ("RDI", "RSI", "RDX", "RCX"),
        "RSP",
        None,
        ("RBX", "RBP", "R12", "R13", "R14", "R15", "DF", "FS_OFFSET", "MXCSR"),
        red_zone=128,
    ),
    Architecture.AARCH64: Convention(
        "AARCH64:LE:64:v8A",
        ("x0", "x1", "x2", "x3"),
        "sp",
        "x30",
        (*(f"x{n}" for n in range(19, 30)), *(f"d{n}" for n in range(8, 16)), "tpidr_el0"),
    ),
    Architecture.ARM: Convention(
        "ARM:LE:32:Cortex",
        ("r0", "r1", "r2", "r3"),
        "sp",
        "lr",
        (*(f"r{n}" for n in range(4, 12)), *(f"d{n}" for n in range(8, 16))),
        alignment=8,
        base=0,
    ),
}
