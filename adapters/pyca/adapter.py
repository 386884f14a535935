"""Speaks edlab's line protocol. Call your library in `answer`; add no check that it lacks."""

import sys
from functools import lru_cache

import cryptography
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

signer_of = lru_cache(1)(Ed25519PrivateKey.from_private_bytes)  # Real callers reuse their keys.
verifier_of = lru_cache(1)(Ed25519PublicKey.from_public_bytes)


def answer(operation: str, fields: list[bytes]) -> str:
    match operation, fields:
        case "hello", []:
            return "ok 1 verify sign version"
        case "version", []:
            return f"ok {cryptography.__version__}"
        case "sign", [seed, message]:
            key = signer_of(seed)
            return f"ok {key.public_key().public_bytes_raw().hex()} {key.sign(message).hex()}"
        case "verify", [public_key, signature, message]:
            try:
                verifier_of(public_key).verify(signature, message)
            except InvalidSignature:
                return "reject"
            return "ok"
    return "unsupported"


for line in sys.stdin:
    operation, *words = line.split()
    try:
        reply = answer(operation, [bytes.fromhex(word.strip("-")) for word in words])
    except Exception as error:
        reply = f"error {error!r}"
    print(reply, flush=True)
