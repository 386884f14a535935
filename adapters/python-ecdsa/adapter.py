from functools import lru_cache, partial

import ecdsa

signer_of = lru_cache(1)(partial(ecdsa.SigningKey.from_string, curve=ecdsa.Ed25519))
verifier_of = lru_cache(1)(partial(ecdsa.VerifyingKey.from_string, curve=ecdsa.Ed25519))


def version() -> str:
    return str(ecdsa.__version__)


def sign(seed: bytes, message: bytes) -> tuple[bytes, bytes]:
    key = signer_of(seed)
    return bytes(key.verifying_key.to_string()), bytes(key.sign(message))


def verify(public_key: bytes, signature: bytes, message: bytes) -> bool:
    key = verifier_of(public_key)
    try:
        return bool(key.verify(signature, message))
    except ecdsa.BadSignatureError:
        return False
