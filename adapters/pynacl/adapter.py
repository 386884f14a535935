from functools import lru_cache

import nacl
from nacl import bindings, exceptions, signing

signer_of, verifier_of = lru_cache(1)(signing.SigningKey), lru_cache(1)(signing.VerifyKey)


def version() -> str:
    return str(nacl.__version__)


def sign(seed: bytes, message: bytes) -> tuple[bytes, bytes]:
    key = signer_of(seed)
    return bytes(key.verify_key), key.sign(message).signature


def sign_with_key(seed: bytes, public_key: bytes, message: bytes) -> tuple[bytes]:
    return (bindings.crypto_sign(message, seed + public_key)[:64],)


def verify(public_key: bytes, signature: bytes, message: bytes) -> bool:
    try:
        verifier_of(public_key).verify(message, signature)
    except exceptions.BadSignatureError:
        return False
    return True
