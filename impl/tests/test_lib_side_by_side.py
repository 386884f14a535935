"""Signatures that are hashed and verified in the lanes of a vector get their own verdicts."""

import ctypes
import hashlib
import random

import lib_model as model
import pytest
from lib_builds import POLICIES, every_vector_build, load
from lib_model import Reason, edge_cases, honest_cases

from edlab.core import curve
from edlab.core.curve import L, to_bytes

LANES = {"avx2": 4, "avx512": 8, "ifma": 8}


class HashInput(ctypes.Structure):
    _fields_ = (
        ("first", ctypes.c_char_p),
        ("second", ctypes.c_char_p),
        ("rest", ctypes.c_char_p),
        ("length", ctypes.c_size_t),
    )


class Equation(ctypes.Structure):
    _fields_ = (("key", ctypes.c_char_p), ("r", ctypes.c_char_p), ("s_and_h", ctypes.c_uint8 * 64))


def spoil(case):
    return (*case[:2], b"another message")


@every_vector_build
def test_each_lane_hashes_its_own_input_of_any_length(build):
    library, rng = load(build), random.Random(21)
    lengths = [*range(460), 1000, 5000] * 2
    rng.shuffle(lengths)
    while lengths:
        count = min(rng.randint(1, LANES[build]), len(lengths))
        whole = [rng.randbytes(64 + lengths.pop()) for _ in range(count)]
        inputs = (HashInput * count)(*((w[:32], w[32:64], w[64:], len(w) - 64) for w in whole))
        name = f"edlab_{build}_hash_each"
        digests = library.output(name, 64 * count + 64, inputs, ctypes.c_size_t(count))
        assert digests == b"".join(hashlib.sha512(w).digest() for w in whole) + bytes(64)


@every_vector_build
@pytest.mark.parametrize("policy", POLICIES)
def test_every_edge_case_gets_the_models_verdict_in_any_lane(build, policy):
    library, flags, cases = load(build), POLICIES[policy], list(edge_cases())
    random.Random(policy).shuffle(cases)
    expected = [model.reason(*case, flags) == Reason.NONE for case in cases]
    assert library.batch(cases, flags, each=True, scratch_size=0) == expected


@every_vector_build
def test_challenges_whose_fractions_are_lopsided_share_the_lanes_with_others(build):
    """No hash is known to give these, so the equations are handed to the backend directly."""
    check = getattr(load(build).c, f"edlab_{build}_check_each_vartime")
    rng, a, r = random.Random(22), 12345, 67890
    key, nonce = curve.base_times(a).encode(), curve.base_times(r).encode()
    lopsided = [0, 1, 2, L - 1, L // 2, L // 3]
    lopsided += [h for bits in range(120, 252) for h in (2**bits, 2**bits - 1)]
    lopsided += [8 * L // 2**bits % L for bits in range(3, 132)]
    for h in lopsided:
        count = rng.randint(1, LANES[build])
        challenges = rng.sample([h, *(rng.randrange(L) for _ in range(count - 1))], count)
        wrong = rng.getrandbits(count) & rng.getrandbits(count)
        claims = (Equation * count)()
        for i, challenge in enumerate(challenges):
            s = (r + challenge * a + (wrong >> i & 1)) % L
            claims[i] = (key, nonce, tuple(to_bytes(s) + to_bytes(challenge)))
        assert check(claims, ctypes.c_size_t(count), rng.random() < 0.5) == wrong


@pytest.mark.parametrize("build", ["avx2", "ifma"])
@pytest.mark.parametrize("bad", [[], [5], [127, 300, 899], [128], [3, 520], range(0, 900, 64)])
def test_each_verdict_is_right_wherever_the_bad_signatures_fall_in_a_long_batch(build, bad):
    cases = (honest_cases(40) * 23)[:900]
    for index in bad:
        cases[index] = spoil(cases[index])
    assert load(build).batch(cases, each=True) == [i not in bad for i in range(900)]
