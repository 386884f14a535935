"""Repeat the survey's findings of state, memory, values and limits, with no part of the lab.

Usage: confirm.py FINDING. Each calls a library directly and prints what it did.
"""

import sys
from collections.abc import Callable
from ctypes import CDLL, Array, byref, c_char, c_size_t, c_void_p, create_string_buffer
from ctypes.util import find_library

# RFC 8032, section 7.1, test 3.
SEED = bytes.fromhex("c5aa8df43f9f837bedb7442f31dcb7b166d38535076f094b85ce3a2e0b4458f7")
KEY = bytes.fromhex("fc51cd8e6218a1a38da47ed00230f0580816ed13ba3303ac5deb911548908025")
MESSAGE = bytes.fromhex("af82")
SIGNATURE = bytes.fromhex(
    "6291d657deec24024827e69c3abe01a30ce548a284743a445e3680d7db5ac3ac"
    "18ff9b538d16f290ae67f760984dc6594a7c15e9716ed28dc027beceea1ec40a"
)
LENGTH = c_size_t(len(MESSAGE))

Buffer = Array[c_char]


def library(name: str) -> CDLL:
    return CDLL(find_library(name) or sys.exit(f"lib{name} is not installed"))


def botan_state() -> None:
    botan, key, verifier = library("botan-2"), c_void_p(), c_void_p()
    botan.botan_pubkey_load_ed25519(byref(key), KEY)
    botan.botan_pk_op_verify_create(byref(verifier), key, b"Pure", 0)
    right, spoilt = (MESSAGE, SIGNATURE), (MESSAGE[:1], SIGNATURE + b"\0")
    for message, signature in (right, spoilt, right, spoilt, (MESSAGE[1:], SIGNATURE)):
        botan.botan_pk_op_verify_update(verifier, message, c_size_t(len(message)))
        refused = botan.botan_pk_op_verify_finish(verifier, signature, c_size_t(len(signature)))
        verdict = "refused" if refused else "accepted"
        print(f"message {message.hex()}, signature of {len(signature)} bytes: {verdict}")


def libgcrypt_verify(key: bytes, message: bytes) -> None:
    gcrypt = library("gcrypt")
    gcrypt.gcry_check_version(None)

    def expression(text: bytes, *fields: bytes) -> c_void_p:
        made, arguments = c_void_p(), (part for field in fields for part in (len(field), field))
        assert gcrypt.gcry_sexp_build(byref(made), None, text, *arguments) == 0
        return made

    refused = gcrypt.gcry_pk_verify(
        expression(b"(sig-val (eddsa (r %b) (s %b)))", SIGNATURE[:32], SIGNATURE[32:]),
        expression(b"(data (flags eddsa) (hash-algo sha512) (value %b))", message),
        expression(b"(public-key (ecc (curve Ed25519) (flags eddsa) (q %b)))", key),
    )
    verdict = "refused" if refused else "accepted"
    print(f"key {key.hex()}, message of {len(message):,} bytes: {verdict}", flush=True)


def libgcrypt_short_y() -> None:
    for key in (KEY, (3).to_bytes(32, "little")):
        libgcrypt_verify(key, MESSAGE)


def libgcrypt_long_message() -> None:
    for message in (MESSAGE, bytes(65_530), bytes(65_536)):
        libgcrypt_verify(KEY, message)


def libgcrypt_cut_message() -> None:
    for tail in (b"", b"\4", b"\4" * 2**16):
        libgcrypt_verify(KEY, MESSAGE + tail)


def libsodium_sign(signature: Buffer, message: Buffer) -> None:
    library("sodium").crypto_sign_detached(signature, None, message, LENGTH, SEED + KEY)


def nettle_sign(signature: Buffer, message: Buffer) -> None:
    library("hogweed").nettle_ed25519_sha512_sign(KEY, SEED, LENGTH, message, signature)


def openssl_sign(signature: Buffer, message: Buffer) -> None:
    crypto = library("crypto")
    crypto.EVP_PKEY_new_raw_private_key.restype = crypto.EVP_MD_CTX_new.restype = c_void_p
    kind, context = crypto.OBJ_sn2nid(b"ED25519"), c_void_p(crypto.EVP_MD_CTX_new())
    key = c_void_p(crypto.EVP_PKEY_new_raw_private_key(kind, None, SEED, c_size_t(32)))
    crypto.EVP_DigestSignInit(context, None, None, None, key)
    crypto.EVP_DigestSign(context, signature, byref(c_size_t(64)), message, LENGTH)


def wolfssl_sign(signature: Buffer, message: Buffer) -> None:
    wolfssl, key = library("wolfssl"), create_string_buffer(2048)
    wolfssl.wc_ed25519_init(key)
    wolfssl.wc_ed25519_import_private_key(SEED, 32, KEY, 32, key)
    wolfssl.wc_ed25519_sign_msg(message, len(MESSAGE), signature, byref(c_size_t(64)), key)


def overlap() -> None:
    for sign in (libsodium_sign, openssl_sign, nettle_sign, wolfssl_sign):
        apart, shared = create_string_buffer(64), create_string_buffer(MESSAGE, 64)
        sign(apart, shared)
        sign(shared, shared)
        results = ["right" if made.raw == SIGNATURE else "wrong" for made in (apart, shared)]
        print(f"{sign.__name__}: {results[0]} apart from the message, {results[1]} over it")


def pycryptodome_empty_context() -> None:
    from Crypto.Signature import eddsa

    eddsa.new(eddsa.import_public_key(KEY), "rfc8032", context=b"").verify(MESSAGE, SIGNATURE)
    print("a plain signature, with an empty context: accepted")


FINDINGS: dict[str, Callable[[], None]] = {
    finding.__name__.replace("_", "-"): finding
    for finding in (
        botan_state,
        libgcrypt_short_y,
        libgcrypt_long_message,
        libgcrypt_cut_message,
        overlap,
        pycryptodome_empty_context,
    )
}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in FINDINGS:
        sys.exit(f"usage: confirm.py {'|'.join(FINDINGS)}")
    FINDINGS[sys.argv[1]]()
