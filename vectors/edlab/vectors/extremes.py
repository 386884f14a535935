"""The signatures of the corpus. The constants here are those of `vectors/corpus/search.c`."""

from functools import cache

from edlab.core import curve
from edlab.core.curve import KeyPair, L
from edlab.corpus import STEM, Record
from edlab.vectors import making
from edlab.vectors.making import Case
from edlab.vectors.points import Element

_SHORT_SECRET = 0x5A3C96D
_FIXED_NONCE = curve.hash_to_int(STEM) % L

_element, _signer = cache(Element.make), cache(making.key_pair)


def keys_of(record: Record) -> KeyPair | None:
    return _signer(record.seed)[0] if record.seed else None


def case_of(record: Record) -> Case:
    return _case(record.search, record.seed, record.message)


@cache
def _case(search: str, seed: bytes | None, message: bytes) -> Case:
    if seed:
        keys, a = _signer(seed)
        r = Element.make(keys.nonce(message))
    elif search == "point":
        a = r = _element(_FIXED_NONCE + int.from_bytes(message))
    else:
        a, r = _element(_SHORT_SECRET), _element(_FIXED_NONCE)
    return making.sign("extreme", a, r, message)
