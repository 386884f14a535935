"""The values that signing works on, recomputed for each trace from a set's columns.

Each function gives traces × bytes (or digits), numbers in little-endian order.
"""

import hashlib
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from edlab.core import curve
from edlab.core.errors import InputError
from edlab.traces.analysis import schedule
from edlab.traces.analysis.view import View
from edlab.traces.recodings import COMBS, OF_THE_NONCE
from edlab.traces.store import Array

_WIDTHS = {"seed": 32, "public_key": 32, "signature": 64}


class UnknownKeyError(InputError):
    """The value depends on a key that the set does not give."""


def byte_column(view: View, name: str) -> Array:
    column = view.column(name)
    is_bytes = column.dtype == np.uint8 or np.isin(column, np.arange(256)).all()
    if column.ndim != 2 or not is_bytes or column.shape[1] != _WIDTHS.get(name, column.shape[1]):
        raise InputError(
            f"{view.traces.path}: column {name!r} must be traces × {_WIDTHS.get(name, 'length')} "
            f"bytes, not {column.dtype} of shape {column.shape}"
        )
    return column.astype(np.uint8)


def has_keys(view: View) -> bool:
    return "seed" in view.traces.column_names and bool(view.column("seed").any())


def is_hedged(view: View) -> bool:
    """Whether the first signature is valid under its seed's key, yet not the one of RFC 8032."""
    assumed = set(view.traces.assumed)
    try:
        names = ("seed", "signature", "message")
        seed, signature, message = (byte_column(view.first(1), name).tobytes() for name in names)
    except InputError:
        return False
    finally:  # Keys that were zeroed on purpose take nothing from a test that needs none.
        view.traces.assumed.intersection_update(assumed)
    keys = curve.KeyPair.from_seed(seed)
    return signature != keys.sign(message) and curve.verify(keys.public_key, signature, message)


def _rows(values: Iterable[bytes], view: View) -> Array:
    return np.frombuffer(b"".join(values), np.uint8).reshape(view.count, -1)


def _expanded(view: View) -> Array:
    if not has_keys(view):
        raise UnknownKeyError(f"{view.traces.path} has no private keys in a column `seed`")
    return _rows(
        (hashlib.sha512(seed.tobytes()).digest() for seed in byte_column(view, "seed")), view
    )


def _hashed(view: View, *columns: Array) -> Array:
    numbers = (curve.hash_to_int(row.tobytes()) % curve.L for row in np.hstack(columns))
    return _rows(map(curve.to_bytes, numbers), view)


def prefix(view: View) -> Array:
    return _expanded(view)[:, 32:]


def scalar(view: View) -> Array:
    """The secret scalar, reduced mod L as libedlab keeps it."""
    clamped = (curve.to_int(row[:32].tobytes()) & (2**254 - 8) | 2**254 for row in _expanded(view))
    return _rows((curve.to_bytes(number % curve.L) for number in clamped), view)


def nonce(view: View) -> Array:
    """r as RFC 8032 derives it, or for a hedged signer S − h·a."""
    if not is_hedged(view):
        return _hashed(view, prefix(view), byte_column(view, "message"))
    columns = byte_column(view, "signature")[:, 32:], challenge(view), scalar(view)
    numbers = ([curve.to_int(part.tobytes()) for part in row] for row in zip(*columns, strict=True))
    return _rows((curve.to_bytes((s - h * a) % curve.L) for s, h, a in numbers), view)


def challenge(view: View) -> Array:
    signature, *rest = (byte_column(view, name) for name in ("signature", "public_key", "message"))
    return _hashed(view, signature[:, :32], *rest)


def schedule_words(view: View) -> Array:
    """w16 to w19 of the nonce hash."""
    block = schedule.block_words(byte_column(view, "message"))
    words = schedule.extended(block, schedule.constants_of(prefix(view)))[16:]
    return np.stack(words, axis=1).astype("<u8").view(np.uint8)


def combs_of(view: View) -> list[str] | None:
    """Those of libedlab's combs that the signer may have, or None if the set does not tell."""
    combs, sample_map = view.traces.info.combs, view.traces.sample_map
    if combs is not None or sample_map is None:
        return combs
    has_one = any("comb_" in (site.function or "") for site in sample_map.sites)
    return [*COMBS] * has_one


def _digits(name: str, view: View) -> Array:
    if name in COMBS and (combs := combs_of(view)) is not None and name not in combs:
        other = combs[0] if combs else "radix16 for ref10's digits, or --by FILE.py:FUNCTION"
        raise InputError(
            f"{view.traces.path}: `{name}` are the digits of a comb of libedlab's, which this "
            f"signer does not have. Use --by {other}"
        )
    return OF_THE_NONCE[name].digits(curve.to_int(row.tobytes()) for row in nonce(view))


INTERMEDIATES: dict[str, Callable[[View], Array]] = {
    "prefix": prefix,
    "scalar": scalar,
    "nonce": nonce,
    "challenge": challenge,
    "schedule": schedule_words,
    **{name: partial(_digits, name) for name in OF_THE_NONCE},
}
