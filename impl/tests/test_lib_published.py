"""Each build and policy on the published vector sets, and on the lab's generated edge cases."""

import subprocess
from functools import cache

import pytest
from lib_builds import POLICIES, every_batch_build, every_build, load, need_programs, program
from lib_model import Reason, edge_cases, reason

from edlab.vectors import generator, model, policies, published
from edlab.vectors.cases import Expected

EXPECTED = {
    "strict": ("XXVVVVXXXXXX", []),
    "rfc8032": ("VVVVVVXXXXXX", []),
    "zip215": ("VVVVVVXXXVVV", [151]),
    "libsodium": ("XXXVXXXXXXXX", []),
    "openssl": ("VVVVXXXXXXXV", []),
    "ref10": ("VVVVXXVXXXXV", [63, 85]),
}


def fields(signed):
    return signed.public_key, signed.signature, signed.message


def fits(signed):
    """The API has no way to pass another length."""
    return (len(signed.public_key), len(signed.signature)) == (32, 64)


@cache
def generated(policy):
    """The cases of the lab's generator, each with the verdict of the lab's model."""
    rule = policies.find(policy)
    cases = [case for case in generator.generate(0) if fits(case.signed)]
    return [(fields(case.signed), model.accepts(rule, case.facts)) for case in cases]


@every_build
@pytest.mark.parametrize("policy", POLICIES)
def test_chalkias_row_and_wycheproof_mismatches(build, policy):
    def accepts(vector):
        return fits(vector.signed) and load(build).verify(*fields(vector.signed), POLICIES[policy])

    row = "".join("XV"[accepts(vector)] for vector in published.chalkias().vectors)
    decided = [v for v in published.wycheproof().vectors if v.expected != Expected.ACCEPTABLE]
    mismatched = [v.id for v in decided if accepts(v) != (v.expected == Expected.VALID)]
    assert (row, mismatched) == EXPECTED[policy]


@pytest.mark.slow
@every_batch_build
@pytest.mark.parametrize("policy", POLICIES)
def test_generated_edge_cases_singly_and_in_batches(build, policy):
    library, flags = load(build), POLICIES[policy]
    cases, verdicts = map(list, zip(*generated(policy), strict=True))
    assert [library.verify(*case, flags) for case in cases] == verdicts
    assert library.batch(cases, flags, each=True, scratch_size=20_000) == verdicts
    assert library.batch([case for case, valid in generated(policy) if valid], flags)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cc", "emulator"),
    [("aarch64-linux-gnu-gcc", "qemu-aarch64"), ("arm-linux-gnueabihf-gcc", "qemu-arm")],
)
@pytest.mark.parametrize("policy", ["zip215", "ref10"])
def test_a_checked_neon_build_gives_the_models_verdicts_in_every_way(cc, emulator, policy):
    """These two policies let through to a backend all that any does."""
    need_programs(emulator)
    flags = ("-O1", "-DEDLAB_CHECKED", "-DEDLAB_BACKEND_NEON")
    built, bits = program("verdicts.c", *flags, cc=cc, link=["-static"]), POLICIES[policy]
    edges = [(case, reason(*case, bits) == Reason.NONE) for case in edge_cases()]
    cases = sorted(generated(policy) + edges)
    sent = b"".join(a + s + len(m).to_bytes(4, "little") + m for (a, s, m), _ in cases)
    said = subprocess.run([emulator, built, str(bits)], input=sent, capture_output=True, check=True)
    expected = "".join("01"[valid] for _, valid in cases)
    assert said.stdout.decode().split() == ["neon", expected, expected, expected, "0", "1"]
