"""The start of SHA-512's message schedule (FIPS 180-4) in the nonce hash, H(prefix ‖ message).

With the prefix in w0 to w3, each of w16 to w19 is a secret constant plus two known terms:

    w16 = k0 + w9  + σ1(w14)      k0 = w0 + σ0(w1)
    w17 = k1 + w10 + σ1(w15)      k1 = w1 + σ0(w2)
    w18 = k2 + w11 + σ1(w16)      k2 = w2 + σ0(w3)
    w19 = k3 + w12 + σ1(w17) + σ0(w4)      k3 = w3

The constants give the prefix (Samwel, Batina, Bertoni, Daemen and Susella, 2018).
"""

from collections.abc import Sequence

import numpy as np

from edlab.core import curve
from edlab.traces.store import Array

WORDS = 4

_WEIGHTS = np.array([value.bit_count() for value in range(256)], np.uint8)


def weight(values: Array) -> Array:
    """The Hamming weight of each unsigned integer."""
    parts = _WEIGHTS[np.ascontiguousarray(values)[..., None].view(np.uint8)]
    return np.asarray(parts.sum(axis=-1, dtype=np.uint8))


def _sigma(x: Array, first: int, second: int, shift: int) -> Array:
    a, b = ((x >> np.uint64(n)) | (x << np.uint64(64 - n)) for n in (first, second))
    return np.asarray(a ^ b ^ (x >> np.uint64(shift)))


def sigma0(x: Array) -> Array:
    return _sigma(x, 1, 8, 7)


def sigma1(x: Array) -> Array:
    return _sigma(x, 19, 61, 6)


def words_of(rows: Array) -> Array:
    return np.ascontiguousarray(rows).view(">u8").astype(np.uint64).T


def block_words(messages: Array) -> list[Array]:
    """w0 to w15 of each trace, padding included, with zeros for the prefix."""
    length = 32 + messages.shape[1]
    block = np.zeros((len(messages), 128), np.uint8)
    block[:, 32:length] = messages[:, :96]
    block[:, length : length + 1] = 0x80
    if length < 112:
        block[:, 120:] = list((8 * length).to_bytes(8))
    return list(words_of(block))


def _known_terms(w: Sequence[Array], word: int) -> list[Array]:
    """What is added to constant number `word`. `w` must reach the schedule word two before."""
    terms = [w[9 + word], sigma1(w[14 + word])]
    return [*terms, sigma0(w[4])] if word == 3 else terms


def extended(w: Sequence[Array], constants: Sequence[Array] | Array) -> list[Array]:
    """w0 to w15, and a further word for each constant."""
    w = list(w)
    for word, constant in enumerate(constants):
        w.append(sum(_known_terms(w, word), constant))
    return w


def constants_of(prefixes: Array) -> Array:
    """4 × traces, from traces × 32 bytes."""
    w = words_of(prefixes)
    return np.vstack([w[:3] + sigma0(w[1:]), w[3:]])


def prefix_of(constants: Array) -> bytes:
    w = np.array(constants, np.uint64).reshape(WORDS, 1)
    for word in (2, 1, 0):
        w[word] -= sigma0(w[word + 1])
    return w.astype(">u8").tobytes()


def gives_commitment(prefix: bytes, message: Array, signature: Array) -> bool:
    """Whether this prefix's nonce for the message gives the signature's R."""
    nonce = curve.hash_to_int(prefix, message.tobytes())
    return curve.base_times(nonce).encode() == signature[:32].tobytes()
