"""The forms in which public values stand in memory: A, R and S, and the points' coordinates.

A form's number means the same in every step. The affine x and y of a point follow from its
encoding, so they are public in whatever limbs a library keeps them.
"""

from collections.abc import Sequence
from functools import lru_cache

from edlab.core.curve import P, decode

KEY, COMMITMENT, RESPONSE = ENCODINGS = range(3)
_MIXED = (26, 25) * 5
# The widths of the limbs, the bytes that each takes, and whether they are signed.
_LAYOUTS = (
    ((51,) * 5, 8, False),
    ((52,) * 5, 8, False),
    *((_MIXED, size, is_signed) for size in (4, 8) for is_signed in (False, True)),
    ((26,) * 10, 4, False),
    ((29,) * 9, 4, False),
    ((16,) * 16, 4, False),
    ((16,) * 16, 8, False),
)
_FORMS_OF_A_POINT = 2 * (2 + len(_LAYOUTS))
COUNT = len(ENCODINGS) + 2 * _FORMS_OF_A_POINT


def of(public_key: bytes, signature: bytes) -> list[bytes]:
    """Each form, by its number. Without a signature, those of R and S are empty."""
    commitment = signature[:32]
    return [public_key, commitment, signature[32:], *_affine(public_key), *_affine(commitment)]


@lru_cache(maxsize=4096)
def _affine(encoding: bytes) -> tuple[bytes, ...]:
    if not (point := encoding and decode(encoding)):
        return (b"",) * _FORMS_OF_A_POINT
    return tuple(
        form
        for value in point.affine()
        for form in (
            value.to_bytes(32, "little"),
            value.to_bytes(32, "big"),
            *(_limbs(value, *layout) for layout in _LAYOUTS),
        )
    )


def _limbs(value: int, widths: Sequence[int], size: int, is_signed: bool) -> bytes:
    """Signed limbs are balanced about zero, as ref10 leaves them, and may hold value − p."""
    limbs, rest = [], value
    for width in widths:
        half = is_signed << width - 1
        rest, limb = divmod(rest + half, 1 << width)
        limbs.append((limb - half).to_bytes(size, "little", signed=True))
    return _limbs(value - P, widths, size, is_signed) if rest > 0 else b"".join(limbs)
