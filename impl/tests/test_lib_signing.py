"""Key generation and every kind of signature, against published values, the model and libsodium."""

import ctypes
import ctypes.util
import hashlib
import random

import cryptography_vectors
import pytest
from lib_builds import IMPL, STRICT, Library, every_build, load, run, sized

from edlab.core import curve
from edlab.core.curve import KeyPair

SEED = bytes(range(32))
REFUSED = (False, bytes(64))


@every_build
def test_sign_input(build):
    """The first three cases and the last are those of RFC 8032, section 7.1."""
    library = load(build)
    with cryptography_vectors.open_vector_file("asymmetric/Ed25519/sign.input", "r") as file:
        lines = file.read().split()
    assert len(lines) == 1024
    slow = build in ("field25", "medium", "small")
    for line in lines[:3] + lines[3::17] if slow else lines:
        secret, key, message, signed = map(bytes.fromhex, line.split(":")[:4])
        keypair = library.keypair(secret[:32])
        assert library.public_key(keypair) == key
        assert library.sign(keypair, message) == signed[:64]
        assert library.verify(key, signed[:64], message)


@pytest.mark.slow
def test_ten_thousand_random_cases_agree_with_libsodium(tmp_path):
    if not (name := ctypes.util.find_library("sodium")):
        pytest.skip("libsodium is not installed")
    sodium, rng = ctypes.CDLL(name), random.Random(9)
    assert sodium.sodium_init() >= 0
    run("make", "-C", IMPL, f"BUILD={tmp_path}")
    library = Library(tmp_path / "libedlab.so.0")
    key, secret, expected = (ctypes.create_string_buffer(size) for size in (32, 64, 64))
    for _ in range(10_000):
        seed, message = rng.randbytes(32), rng.randbytes(rng.randrange(300))
        sodium.crypto_sign_seed_keypair(key, secret, seed)
        sodium.crypto_sign_detached(expected, None, *sized(message), secret)
        keypair = library.keypair(seed)
        assert (library.public_key(keypair), library.sign(keypair, message)) == (
            key.raw,
            expected.raw,
        )
        flip = (rng.randrange(2) << rng.randrange(768)).to_bytes(96, "little")
        case = bytes(a ^ b for a, b in zip(key.raw + expected.raw, flip, strict=True))
        refused = sodium.crypto_sign_verify_detached(case[32:], *sized(message), case[:32])
        assert library.verify(case[:32], case[32:], message) == (not refused) == (not any(flip))


@every_build
def test_rfc8032_ctx_and_ph_vectors(build):
    library = load(build)
    seed = bytes.fromhex("0305334e381af78f141cb666f6199f57bc3495335a256a95bd2a55bf546663f6")
    message = bytes.fromhex("f726936d19c800494e3fdaff20b276a8")
    arguments = (*sized(message), *sized(b"foo"))
    assert library.try_sign("edlab_sign_ctx", library.keypair(seed), *arguments)[1].hex() == (
        "55a4cc2f70a54e04288c5f4cd1e45a7bb520b36292911876cada7323198dd87a"
        "8b36950b95130022907a7fb7c4e9b2d5f6cca685a587b4b21f4b888e4e7edb0d"
    )
    seed = bytes.fromhex("833fe62409237b9d62ec77587520911e9a759cec1d19755b7da901b96dca3d42")
    arguments = (library.prehash(b"a", b"bc"), *sized(b""))
    assert library.try_sign("edlab_sign_ph", library.keypair(seed), *arguments)[1].hex() == (
        "98a70222f0b8121aa9d30f813d683f809e462b469c7ff87639499bb94e6dae41"
        "31f85042463c2a355a2003d062adf5aaa10b8c61e636062aaad11c2a26083406"
    )


@pytest.mark.parametrize("variant", ["ctx", "ph"])
@pytest.mark.parametrize("length", [0, 1, 94, 255, 256])
def test_contexts_bind_the_signature_and_have_limits(variant, length):
    library, model, message, context = load("field51"), KeyPair.from_seed(SEED), b"m", b"c" * length
    prehashed = variant == "ph"
    body = (library.prehash(message),) if prehashed else sized(message)

    def verify(signature, context):
        name = f"edlab_verify_{variant}"
        return library.ask(name, model.public_key, signature, *body, *sized(context), STRICT)

    def expected(context):
        text = hashlib.sha512(message).digest() if prehashed else message
        return model.sign(text, curve.domain(context, prehashed=prehashed))

    made = library.try_sign(f"edlab_sign_{variant}", library.keypair(SEED), *body, *sized(context))
    if length > 255 or not (length or prehashed):
        assert made == REFUSED
        assert not verify(expected(b""), context)
    else:
        assert made == (True, expected(context))
        assert verify(made[1], context)
        assert not verify(made[1], b"other")
        assert not library.verify(model.public_key, made[1], message)


def test_the_signature_may_overwrite_the_message():
    library, buffer = load("field51"), ctypes.create_string_buffer(b"x" * 64, 64)
    library.c.edlab_sign(buffer, library.keypair(SEED), buffer, ctypes.c_size_t(64))
    assert buffer.raw == KeyPair.from_seed(SEED).sign(b"x" * 64)


def test_generated_keys_are_fresh_and_come_from_the_seed():
    library = load("field51")
    first, second, seed = (ctypes.create_string_buffer(size) for size in (96, 96, 32))
    assert library.ask("edlab_keypair_generate", first, seed)
    assert library.ask("edlab_keypair_generate", second, None)
    assert first.raw == library.keypair(seed.raw) != second.raw
    library.c.edlab_wipe(first, ctypes.c_size_t(96))
    assert first.raw == bytes(96)


def sign_hardened(library, keypair, message, entropy):
    return library.try_sign("edlab_sign_hardened", keypair, *sized(message), entropy)


@every_build
def test_hardened_signatures_verify_and_never_share_a_nonce(build):
    library, key = load(build), KeyPair.from_seed(SEED).public_key
    inputs = [(bytes(length), bytes([fill]) * 32) for length in (0, 1, 200) for fill in (0, 1, 255)]
    results = [sign_hardened(library, library.keypair(SEED), *given) for given in inputs]
    for (message, _), (released, signature) in zip(inputs, results, strict=True):
        assert released and curve.verify(key, signature, message)
    assert len({signature[:32] for _, signature in results}) == len(inputs)


def test_the_hardened_nonce_hashes_a_block_of_randomness_and_prefix_before_the_message():
    library, entropy = load("field51"), b"\x07" * 32
    padding = b"".join(hashlib.sha512(entropy + bytes([use])).digest() for use in (0, 1))[:96]
    nonce = curve.hash_to_int(padding, KeyPair.from_seed(SEED).prefix, b"m")
    nonce += curve.hash_to_int(entropy, bytes([2]))  # Its random share.
    _, signature = sign_hardened(library, library.keypair(SEED), b"m", entropy)
    assert signature[:32] == curve.base_times(nonce).encode()


@every_build
@pytest.mark.parametrize("damaged", [0, 31, 64, 65, 66, 95])
def test_hardened_signing_releases_nothing_from_a_damaged_key_pair(build, damaged):
    library = load(build)
    keypair = bytearray(library.keypair(SEED))
    keypair[damaged] ^= 1
    assert sign_hardened(library, bytes(keypair), b"m", bytes(32)) == REFUSED
