"""Points with a coordinate whose limbs are empty or full, in each common radix."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import count, pairwise

from edlab.core import curve
from edlab.core.curve import D, P
from edlab.vectors.points import SMALL_ORDER

_RADICES = (16, 21, 25.5, 32, 51, 52, 64)
_FULL = 2**255 - 1


def _patterns() -> Iterator[tuple[int, str]]:
    yield 0, "every limb nearly empty"
    yield P - 1, "every limb nearly full"
    for radix in _RADICES:
        edges = [*(math.ceil(radix * i) for i in range(math.ceil(255 / radix))), 255]
        limbs = [2**high - 2**low for low, high in pairwise(edges)]
        yield sum(limbs[::2]), f"its even {radix}-bit limbs full"
        yield sum(limbs[1::2]), f"its odd {radix}-bit limbs full"
        yield sum(2**low for low in edges[:-1]), f"1 in every {radix}-bit limb"
        yield sum(2 ** (high - 1) for high in edges[1:]), f"every {radix}-bit limb at a half"
        for number, limb in enumerate(limbs if radix > 21 else ()):
            yield limb, f"only {radix}-bit limb {number} full"
            yield _FULL - limb, f"only {radix}-bit limb {number} empty"


def _with_y(y: int) -> bytes | None:
    encoding = curve.to_bytes(y)
    return encoding if curve.decode(encoding) else None


def _with_x(x: int) -> bytes | None:
    square = (1 + x * x) * pow(1 - D * x * x, -1, P) % P
    y = curve.square_root(square)
    return None if y is None else curve.to_bytes(int(y) | (x & 1) << 255)


@cache
def with_extreme_limbs() -> list[tuple[bytes, str]]:
    """Canonical encodings, each with a phrase. Half of all values are coordinates, so the lowest
    few bits of a pattern give way."""
    found = {}
    for value, limbs in _patterns():
        for name, point_with in (("a y", _with_y), ("an x", _with_x)):
            nearby = (point_with(near) for step in count() if (near := value ^ step) < P)
            encoding = next(e for e in nearby if e and e not in SMALL_ORDER)
            found[encoding] = f"{name} with {limbs}"
    return list(found.items())
