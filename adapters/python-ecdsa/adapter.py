from functools import lru_cache

import ecdsa

signer_of = lru_cache(1)(ecdsa.SigningKey.from_string)
verifier_of = lru_cache(1)(ecdsa.VerifyingKey.from_string)


def version() -> str:
    return str(ecdsa.__version__)


def sign(seed: bytes, message: bytes) -> tuple[bytes, bytes]:
    key = signer_of(seed, curve=ecdsa.Ed25519)
    return bytes(key.verifying_key.to_string()), bytes(key.sign(message))


def verify(public_key: bytes, signature: bytes, message: bytes) -> bool:
    key = verifier_of(public_key, curve=ecdsa.Ed25519)
    try:
        return bool(key.verify(signature, message))
    except ecdsa.BadSignatureError:
        return False
