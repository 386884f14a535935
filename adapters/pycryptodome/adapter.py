from functools import lru_cache
from typing import Any

import Crypto
from Crypto.Hash import SHA512
from Crypto.Signature import eddsa


def version() -> str:
    return str(Crypto.__version__)


@lru_cache(1)
def signer_of(seed: bytes, context: bytes) -> tuple[bytes, Any]:
    key = eddsa.import_private_key(seed)
    return key.public_key().export_key(format="raw"), eddsa.new(key, "rfc8032", context)


@lru_cache(1)
def verifier_of(public_key: bytes, context: bytes) -> Any:
    return eddsa.new(eddsa.import_public_key(public_key), "rfc8032", context)


def sign_ctx(seed: bytes, context: bytes, message: Any) -> tuple[bytes, bytes]:
    public_key, signer = signer_of(seed, context)
    return public_key, signer.sign(message)


def verify_ctx(public_key: bytes, signature: bytes, context: bytes, message: Any) -> bool:
    try:
        verifier_of(public_key, context).verify(message, signature)
    except ValueError:  # The library's one way to refuse.
        return False
    return True


def sign(seed: bytes, message: bytes) -> tuple[bytes, bytes]:
    return sign_ctx(seed, b"", message)


def verify(public_key: bytes, signature: bytes, message: bytes) -> bool:
    return verify_ctx(public_key, signature, b"", message)


def sign_ph(seed: bytes, context: bytes, message: bytes) -> tuple[bytes, bytes]:
    return sign_ctx(seed, context, SHA512.new(message))


def verify_ph(public_key: bytes, signature: bytes, context: bytes, message: bytes) -> bool:
    return verify_ctx(public_key, signature, context, SHA512.new(message))
