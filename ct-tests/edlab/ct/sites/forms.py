"""The forms in which public values stand in memory: A, R and S, and the points' coordinates.

A form's number means the same in every step. The affine x and y of a point follow from its
encoding, so they are public in whatever limbs a library keeps them. So is A's X25519 key.
"""

from collections.abc import Sequence
from functools import lru_cache

from edlab.core.curve import P, decode, to_bytes, to_int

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
_SCALAR_LAYOUTS = (((52,) * 5, 8, False), ((56,) * 5, 8, False))
# The forms of S other than its encoding come last.
FIRST_OTHER_RESPONSE = len(ENCODINGS) + 2 * _FORMS_OF_A_POINT + 1
COUNT = FIRST_OTHER_RESPONSE + 1 + len(_SCALAR_LAYOUTS)
RESPONSES = (RESPONSE, *range(FIRST_OTHER_RESPONSE, COUNT))


def of(public_key: bytes, signature: bytes, carry: int = 0) -> list[bytes]:
    """Each form, by its number. Without a signature, those of R and S are empty.

    Each limb of a coordinate holds a `carry` that belongs in the next.
    """
    commitment, (response, *others) = signature[:32], of_response(signature[32:])
    points = (*_affine(public_key, carry), *_affine(commitment, carry), _montgomery(public_key))
    return [public_key, commitment, response, *points, *others]


def of_response(encoding: bytes) -> list[bytes]:
    limbs = (encoding and _limbs(to_int(encoding), *layout) for layout in _SCALAR_LAYOUTS)
    return [encoding, encoding[::-1], *limbs]


@lru_cache(maxsize=4096)
def _montgomery(encoding: bytes) -> bytes:
    y = to_int(encoding) % 2**255
    return to_bytes((1 + y) * pow(1 - y, P - 2, P) % P)


@lru_cache(maxsize=4096)
def _affine(encoding: bytes, carry: int) -> tuple[bytes, ...]:
    if not (point := encoding and decode(encoding)):
        return (b"",) * _FORMS_OF_A_POINT
    return tuple(
        form
        for value in point.affine()
        for form in (
            value.to_bytes(32, "little"),
            value.to_bytes(32, "big"),
            *(_limbs(value, *layout, carry) for layout in _LAYOUTS),
        )
    )


def _limbs(value: int, widths: Sequence[int], size: int, is_signed: bool, carry: int = 0) -> bytes:
    """Signed limbs are balanced about zero, as ref10 leaves them, and may hold value − p."""
    limbs, rest = [], value
    for number, width in enumerate(widths, start=1):
        half, kept = is_signed << width - 1, carry * (number < len(widths))
        rest, limb = divmod(rest + half, 1 << width)
        rest, limb = rest - kept, limb - half + (kept << width)
        limbs.append(limb.to_bytes(size, "little", signed=True))
    return _limbs(value - P, widths, size, is_signed, carry) if rest > 0 else b"".join(limbs)
