"""Every backend, profile and policy gives the model's verdict, by every way of verifying."""

import ctypes
import random
from collections import defaultdict

import lib_model as model
import pytest
from lib_builds import (
    POLICIES,
    STRICT,
    every_batch_build,
    every_vector_build,
    every_verifying_build,
    load,
)
from lib_model import Reason, edge_cases, honest_cases

from edlab.core.curve import L, to_bytes, to_int

ZIP215 = POLICIES["zip215"]
KEY_FAULTS = (Reason.KEY_NONCANONICAL, Reason.KEY_SMALL_ORDER, Reason.KEY_OFF_CURVE)


def accepts(case, policy):
    return model.reason(*case, policy) == Reason.NONE


def test_the_edge_cases_reach_every_reason_and_tell_the_policies_apart():
    rows = [[model.reason(*case, policy) for case in edge_cases()] for policy in POLICIES.values()]
    assert {reason for row in rows for reason in row} == set(Reason) - {Reason.UNKNOWN_POLICY}
    assert len({tuple(map(bool, row)) for row in rows}) == len(POLICIES)


@every_verifying_build
def test_single_verification_gives_the_models_reason(build):
    library = load(build)
    for policy in POLICIES.values():
        for case in edge_cases():
            assert library.reason(*case, policy) == model.reason(*case, policy), (policy, case)


def test_every_combination_of_flags_and_the_default():
    library, rng = load("field51"), random.Random(10)
    for case in edge_cases():
        assert library.verify(*case) == accepts(case, STRICT)
        for policy in rng.sample(range(64), 4):
            assert library.verify(*case, policy) == accepts(case, policy)


def test_a_verify_only_build_verifies_and_cannot_sign():
    library = load("small", "-DEDLAB_VERIFY_ONLY")
    for policy in POLICIES.values():
        for case in edge_cases()[policy % 5 :: 5]:
            assert library.reason(*case, policy) == model.reason(*case, policy)
    assert not hasattr(library.c, "edlab_sign") and not hasattr(library.c, "edlab_base_comb")


@every_verifying_build
@pytest.mark.parametrize("policy", ["strict", "zip215", "ref10"])
def test_prepared_keys_give_the_same_verdicts(build, policy):
    library, flags, by_key = load(build), POLICIES[policy], defaultdict(list)
    for case in edge_cases() + honest_cases(8):
        by_key[case[0]].append(case)
    for key, cases in by_key.items():
        valid, verify = library.prepare(key, flags)
        honest = honest_cases(1)[0][1:]
        assert valid == (model.reason(key, *honest, flags) not in KEY_FAULTS)
        assert valid == library.ask("edlab_public_key_valid", key, flags)
        assert [verify(*case[1:]) for case in cases] == [accepts(case, flags) for case in cases]


def test_an_unknown_flag_refuses_everything():
    library, cases = load("field51"), honest_cases(8)
    assert library.reason(*cases[0], 0x40) == Reason.UNKNOWN_POLICY
    assert not library.prepare(cases[0][0], 0x40)[0]
    assert library.batch(cases, 0x40, each=True) == [False] * 8


def test_each_reason_has_its_own_words():
    text = load("field51").c.edlab_reason_text
    text.restype = ctypes.c_char_p
    assert len({text(reason) for reason in [*Reason, 99]}) == len(Reason) + 1


@every_batch_build
@pytest.mark.parametrize("policy", ["strict", "zip215", "openssl"])
def test_batches_of_edge_cases_agree_with_single_verification(build, policy):
    library, flags = load(build), POLICIES[policy]
    assert library.batch([case for case in edge_cases() if accepts(case, flags)], flags)
    cases = edge_cases()[::7]
    assert library.batch(cases, flags, each=True) == [accepts(case, flags) for case in cases]


@every_batch_build
def test_one_refused_edge_case_spoils_a_batch(build):
    library, rng = load(build), random.Random(11)
    for case in [case for case in edge_cases() if not accepts(case, ZIP215)][::4]:
        cases = honest_cases(40)[: rng.choice([3, 6, 7, 9, 18])]
        cases.insert(rng.randint(0, len(cases)), case)
        assert not library.batch(cases, ZIP215)


@every_batch_build
def test_batches_of_each_size_find_their_one_bad_signature(build):
    library, rng = load(build), random.Random(12)
    assert library.batch([])
    for size in [*range(1, 19), 31, 40]:
        cases, bad = honest_cases(40)[:size], rng.randrange(size)
        assert library.batch(cases) and library.batch(cases, random=rng.randbytes(32))
        cases[bad] = (*cases[bad][:2], b"another message")
        assert not library.batch(cases)
        assert library.batch(cases, each=True) == [i != bad for i in range(size)]


@pytest.mark.parametrize("build", ["field51", "avx2", "ifma"])
def test_errors_that_would_cancel_under_equal_coefficients_are_caught(build):
    for other in range(1, 40):
        cases = list(honest_cases(40))
        for index, error in ((0, 1), (other, -1)):
            key, signature, message = cases[index]
            s = (to_int(signature[32:]) + error) % L
            cases[index] = (key, signature[:32] + to_bytes(s), message)
        assert not load(build).batch(cases)


@pytest.mark.parametrize("build", ["field51", "avx2"])
@pytest.mark.parametrize("size", [0, 1, 63, 1000, 3000, 10_000, 30_000, 100_000])
def test_any_amount_of_scratch_works(build, size):
    library, cases = load(build), honest_cases(40) * 3
    assert library.batch(cases, scratch_size=size)
    cases[-1] = (*cases[-1][:2], b"another message")
    assert library.batch(cases, each=True, scratch_size=size) == [True] * 119 + [False]


@every_vector_build
def test_large_batches_work_in_bounded_scratch(build):
    library = load(build)
    sizes = [library.scratch_size(count) for count in (*range(5000), 163_840, 2**64 - 1)]
    assert sizes == sorted(sizes) and sizes[-1] <= 4 << 20
    for count in (130, 300, 700, 1500, 4500):
        cases = (honest_cases(40) * 120)[:count]
        assert library.batch(cases)
        assert not library.batch([*cases[1:], (*cases[0][:2], b"another message")])
