"""Masked signing gives RFC 8032's signatures. tests/capture has the tests of what it leaks."""

import ctypes
import random
import struct
import sys
from itertools import product

import cryptography_vectors
import lib_cortex_m
import pytest
from lib_builds import BUILDS, IMPL, load, program, run, sized

from edlab.core import curve
from edlab.core.curve import KeyPair

MASKED, SMALL = "-DEDLAB_MASKED", "-DEDLAB_PROFILE_SMALL"
SEED = bytes(range(32))
KEY_BYTES = 224
COMPILERS = ("gcc", "clang-14", "clang-19", "clang-22")
LEVELS = ("-O0", "-O1", "-O2", "-O3", "-Os")
ENTRIES = ("edlab_masked_keypair_from_seed", "edlab_sign_masked")
slow = pytest.mark.slow


class Key:
    def __init__(self, seed=SEED, entropy=b"k" * 32, build="field51"):
        self.library = load(build) if MASKED in BUILDS[build] else load(build, MASKED)
        self.shares = ctypes.create_string_buffer(KEY_BYTES)
        self.library.c.edlab_masked_keypair_from_seed(self.shares, seed, entropy)

    def sign(self, message, entropy=b"s" * 32):
        return self.library.try_sign("edlab_sign_masked", self.shares, *sized(message), entropy)


@pytest.mark.parametrize(
    ("build", "step"),
    [("field51", 17), *(pytest.param(build, 1, marks=slow) for build in list(BUILDS)[:-2])],
)
def test_sign_input(build, step):
    """The first three cases and the last are those of RFC 8032, section 7.1."""
    with cryptography_vectors.open_vector_file("asymmetric/Ed25519/sign.input", "r") as file:
        lines = file.read().split()
    for line in lines[:3] + lines[3::step]:
        secret, public, message, signed = map(bytes.fromhex, line.split(":")[:4])
        key = Key(secret[:32], signed[:32], build)
        assert key.library.output("edlab_masked_keypair_public", 32, key.shares) == public
        assert key.sign(message, signed[32:64]) == (True, signed[:64])


def test_one_key_signs_at_each_edge_of_the_padding_and_gets_new_shares_each_time():
    key, model, seen = Key(), KeyPair.from_seed(SEED), set()
    lengths = (0, 1, 79, 80, 95, 96, 97, 207, 208, 224)
    for length in lengths:
        assert key.sign(bytes(length), bytes([length]) * 32) == (True, model.sign(bytes(length)))
        seen |= set(struct.unpack("48I", key.shares[:192]))
    assert len(seen) == 48 * len(lengths)


@pytest.mark.parametrize("byte", [0, 255])
def test_a_stuck_generator_gives_the_right_signature_at_every_length(byte):
    entropy = bytes([byte]) * 32
    key, model = Key(entropy=entropy), KeyPair.from_seed(SEED)
    for message in (random.Random(length).randbytes(length) for length in range(byte & 1, 360, 2)):
        assert key.sign(message, entropy) == (True, model.sign(message))


@pytest.mark.parametrize("start", [0, 32])
def test_a_signature_that_overlaps_its_message_is_refused_and_the_key_still_signs(start):
    key, buffer = Key(), ctypes.create_string_buffer(b"m" * 64, 64)
    sign = key.library.c["edlab_sign_masked"]
    sign.restype = ctypes.c_bool
    assert not sign(buffer, key.shares, ctypes.byref(buffer, start), ctypes.c_size_t(32), SEED)
    assert buffer.raw == bytes(64)
    assert key.sign(b"m") == (True, KeyPair.from_seed(SEED).sign(b"m"))


def test_the_same_random_bytes_for_the_key_and_a_signature_do_not_cancel():
    key = Key(entropy=bytes(32))
    assert key.sign(b"", bytes(32))[0]
    assert 0 not in struct.unpack("48I", key.shares[:192])


@pytest.mark.parametrize("damaged", range(0, KEY_BYTES, 32))
def test_nothing_is_released_from_a_key_pair_with_any_part_damaged(damaged):
    key = Key()
    key.shares[damaged] = key.shares.raw[damaged] ^ 1
    assert key.sign(b"m") == (False, bytes(64))


def chacha8(state):
    x = list(state)
    columns = [(i, 4 + i, 8 + i, 12 + i) for i in range(4)]
    diagonals = [(i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4) for i in range(4)]
    for a, b, c, d in 4 * (columns + diagonals):
        for p, q, r, turn in ((a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)):
            x[p] = (x[p] + x[q]) % 2**32
            x[r] = ((x[r] ^ x[p]) * (2**32 + 1) >> 32 - turn) % 2**32
    return [(first + last) % 2**32 for first, last in zip(state, x, strict=True)]


def test_the_masks_are_chacha8_with_each_blocks_end_fed_back():
    library, source = load("field51"), ctypes.create_string_buffer(256)
    library.c.edlab_masks_start(source, SEED, 1)
    drawn = ctypes.create_string_buffer(96)
    library.c.edlab_masks_fill(source, drawn, ctypes.c_size_t(96))
    keyed = struct.unpack("<12I", b"expand 32-byte k" + SEED)
    first = chacha8([*keyed, 0, 0, 0, 1])
    assert list(struct.unpack("24I", drawn)) == first[:12] + chacha8([*keyed, *first[12:]])[:12]


@pytest.mark.parametrize("modulus", [curve.L, curve.P])
def test_a_masked_sum_is_reduced_on_both_sides_of_the_modulus(modulus):
    library, source = load("field51"), ctypes.create_string_buffer(256)
    library.c.edlab_masks_start(source, SEED, 1)
    for a, b in product((0, 1, 2**128, modulus - 2**128, modulus - 1), repeat=2):
        numbers = map(curve.to_bytes, (a, b, modulus))
        total = library.output("edlab_masked_sum_modulo", 64, *numbers, source)
        opened = library.output("edlab_masked_publish", 32, total, None)
        assert curve.to_int(opened) == (a + b) % modulus


def test_the_committed_assembly_is_the_generators(tmp_path):
    run(sys.executable, IMPL.parent / "scripts" / "generate_gadgets.py", tmp_path / "made.c")
    assert (tmp_path / "made.c").read_text() == (IMPL / "src" / "gadgets_thumb2.c").read_text()


@slow
def test_the_sanitisers_find_nothing():
    flags = ("-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", MASKED)
    assert run(program("selftest.c", *flags), 30, env={"ASAN_OPTIONS": "detect_leaks=0"})


@slow
@pytest.mark.parametrize("profile", [(), (SMALL,), ("-DEDLAB_FIELD_25",)], ids=str)
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("cc", COMPILERS)
def test_nothing_on_the_dead_stack_depends_on_the_key(cc, level, profile):
    rows = map(str.split, run(program("residue.c", level, MASKED, *profile, cc=cc)).splitlines())
    found = {name: int(differing) for name, _, differing in rows}
    assert (found["split"], found["masked"], found["careless"] > 0) == (0, 0, True)


def emulated_calls(board, number, trace=False):
    rng = random.Random(number)
    model, message = KeyPair.from_seed(rng.randbytes(32)), bytes(range(96))
    split = board.call(ENTRIES[0], bytes(KEY_BYTES), model.seed, rng.randbytes(32))
    arguments = (bytes(64), split.buffers[0], message, 96, rng.randbytes(32))
    signed = board.call(ENTRIES[1], *arguments, trace=trace)
    assert (signed.result, signed.buffers[0]) == (1, model.sign(message))
    return split, signed


@slow
@pytest.mark.parametrize(
    "machine", [("cortex-m4",), ("cortex-m4", SMALL), ("cortex-m0", SMALL)], ids=str
)
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("cc", COMPILERS)
def test_a_microcontroller_signs_and_leaves_the_same_stack_for_two_keys(cc, level, machine):
    board = lib_cortex_m.program(*machine, level, MASKED, cc=cc, entries=ENTRIES)
    first, second = ([call.stack for call in emulated_calls(board, key)] for key in (1, 2))
    assert first == second


@slow
@pytest.mark.parametrize("level", ["-O0", "-Os"])
def test_a_cortex_m4_signs_at_each_edge_of_the_padding(level):
    board = lib_cortex_m.program("cortex-m4", level, MASKED, entries=ENTRIES)
    model, stuck = KeyPair.from_seed(SEED), b"\xff" * 32
    shares = board.call(ENTRIES[0], bytes(KEY_BYTES), SEED, stuck).buffers[0]
    for message in (bytes(range(length)) for length in (0, 79, 80, 95, 207, 208)):
        signed = board.call(ENTRIES[1], bytes(64), shares, message, len(message), stuck)
        assert (signed.result, signed.buffers[0]) == (1, model.sign(message))
        shares = signed.buffers[1]


@slow
def test_a_cortex_m4_takes_two_million_instructions_before_the_check_and_6_kb_of_stack():
    flags = ("-O2", MASKED, "-DEDLAB_CONTROL_WITHOUT=2")
    _, signed = emulated_calls(lib_cortex_m.program("cortex-m4", *flags, entries=ENTRIES), 1, True)
    assert signed.instructions <= 2_000_000 and len(signed.stack) <= 6000
