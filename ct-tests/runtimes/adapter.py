"""pyca/cryptography. With the argument `planted`, a nonce of 248 bits or more takes 1 µs longer."""

import hashlib
import sys
import time
from functools import lru_cache

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

L = 2**252 + 27742317777372353535851937790883648493
PLANTED = "planted" in sys.argv

signer_of = lru_cache(1)(Ed25519PrivateKey.from_private_bytes)


def is_long(seed: bytes, message: bytes) -> bool:
    prefix = hashlib.sha512(seed).digest()[32:]
    return int.from_bytes(hashlib.sha512(prefix + message).digest(), "little") % L >= 2**247


def sign(seed: bytes, message: bytes) -> tuple[bytes, bytes]:
    if PLANTED:
        end = 1000 * is_long(seed, message) + time.perf_counter_ns()
        while time.perf_counter_ns() < end:
            pass
    key = signer_of(seed)
    return key.public_key().public_bytes_raw(), key.sign(message)
