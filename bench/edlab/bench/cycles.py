"""An estimate of a call's cycles on a Cortex-M4 whose memory has no wait states.

The timings are those of the core's Technical Reference Manual (Arm 100166, section 3.3). Where it
gives a range, the middle is taken. An instruction whose condition fails is charged as if it ran.
"""

import re

from edlab.binary.bare import Call
from edlab.binary.symbols import Binary

_REFILL = 2  # A jump refills the pipeline in 1 to 3 cycles.
_OTHERS = {"sdiv": 7, "udiv": 7, "tbb": 2, "tbh": 2}


def estimate(binary: Binary, call: Call) -> int:
    """For a call that was traced."""
    straight = sum(runs * _block(binary, *block) for block, runs in call.blocks.items())
    return straight + _REFILL * call.jumps


def _block(binary: Binary, start: int, end: int) -> int:
    cycles, just_loaded = 0, None
    for _, _, name, operands in binary.decode_quickly(start, end - start):
        loaded = None
        if "{" in operands:
            cycles += 1 + len(operands.partition("{")[2].split(","))
        elif name.startswith(("ldrd", "strd")):
            cycles += 3
        elif name.startswith(("ldr", "str")):
            # It overlaps with a load before it, unless it needs that load for its address.
            register, *address = re.findall(r"\w+", operands)
            cycles += 1 if just_loaded and just_loaded not in address else 2
            loaded = register if name.startswith("ldr") else None
        else:
            cycles += _OTHERS.get(name[:4], 1)
        just_loaded = loaded
    return cycles
