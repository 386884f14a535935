"""Taint and trace on the controls and on Debian's libraries."""

import pytest
from control_table import CLEAN, LEAKY
from releases import need_release
from sites_helpers import CLANG, examine, functions, kinds

from edlab.ct.sites import aftermath
from edlab.ct.sites.cases import KEYS

FOLLOWS = {
    "mixed-branch": "nonce",
    "shift-and-add": "scalar",
    "hex-seed": "seed",
    "seed-weight": "seed",
}
# Only about one nonce in sixteen, or fewer, shows these.
NEED_ALL_KEYS = {"early-reduction", "carry-loop"}
# The few calls that the matrix makes do not reach these.
NEED_ALL_CALLS = {"long-message", "one-length", "late-signature"}
NEED_ALL_CALLS |= {"tagged-message", "distant-refresh", "public-gates"}


# Other controls, or other tests, cover what these do. `make test-slow` runs them.
VARIATIONS = {
    *("cache-bank", "carry-loop", "double-and-add", "dummy-write", "early-scan", "half-table"),
    *("ladder-branch", "ladder-index", "prefix-checksum", "seed-weight", "trim-zeros", "wnaf"),
    *("clang-mask", "projective-sign", "self-verify", "skip-zero", "variable-inversion"),
    *("long-message", "late-signature", "either-assertion", "public-table", "early-reduction"),
    *("rare-branch", "hex-seed", "nonce-length", "shift-and-add", "second-signature"),
    *("one-length", "supplied-key", "tagged-message", "distant-refresh", "public-gates"),
}


def cases(controls):
    slow = [pytest.mark.slow]
    return [pytest.param(name, marks=slow if name in VARIATIONS else []) for name in controls]


@pytest.mark.parametrize("name", cases(LEAKY))
def test_a_leaky_control_is_flagged_in_the_right_function(name, monkeypatch):
    expected = LEAKY[name]
    if expected.compiler:
        if not CLANG:
            pytest.skip("clang is not installed")
        monkeypatch.setenv("CC", CLANG)
    keys = KEYS if name in NEED_ALL_KEYS else 4
    checks = examine(f"control:{name}", keys=keys, thorough=name in NEED_ALL_CALLS)
    assert {check.status for check in checks} != {"pass"}
    found = [one for check in checks for one in check.findings if one.kind in expected.kinds]
    assert {one.location.function for one in found} >= set(expected.functions)
    for one in found:
        if one.location.function in expected.functions:
            assert one.location.line and one.location.excerpt
        if one.kind == "leak":
            first, second = one.inputs
            assert first["seed"] != second["seed"] and first["message"] == second["message"]
    own = [one.data for one in found if one.location.function in expected.functions]
    assert not expected.site or expected.site in {data["effect"] for data in own}
    assert name not in FOLLOWS or {data["follows"] for data in own} == {FOLLOWS[name]}


@pytest.mark.parametrize("name", cases(CLEAN))
def test_a_clean_control_passes(name):
    expected = CLEAN[name]
    checks = examine(f"control:{name}", thorough=name in NEED_ALL_CALLS)
    assert [check.status for check in checks] == ["pass", "pass"]
    assert kinds(*checks) == set(expected.kinds)
    for kind in expected.kinds:
        assert functions(kind, *checks) >= set(expected.functions)


def test_libsodium_is_clean_and_the_taint_reaches_its_signature(edlab):
    run = edlab("ct", "libsodium", "--tool", "taint,trace", report=True)
    assert run.code == 0
    taint, trace = run.check("ct.taint"), run.check("ct.trace")
    assert taint["findings"] == trace["findings"] == []
    assert taint["data"]["tainted_signature_bytes"] == 64
    assert trace["data"]["keys"] == 64
    assert set(taint["data"]["features"]) == {"native", "taint", "trace"}
    for check in (taint, trace):
        coverage = check["data"]["coverage"]
        declined = [cause for cause in coverage["declined"] if "no time to invert" not in cause]
        assert coverage["operations"] == ["load", "sign"]
        assert set(declined) <= {aftermath.LEFT_OUT}  # Some inversions spoil the later calls.
        assert {0, 47, 48, 79, 80, 111, 112, 128, 16_411} <= set(coverage["lengths"])
        assert f"{len(coverage['lengths']):,} message lengths" in check["summary"]
    assert {613, 131_073} <= set(taint["data"]["coverage"]["lengths"])


def test_nettle_has_at_most_guards():
    expected = {"3.8": {"guard"}, "3.10": set()}[need_release("nettle")]
    checks = examine("nettle")
    assert [check.status for check in checks] == ["pass", "pass"]
    assert kinds(*checks) == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", ["edlab", "openssl", "botan", "cryptopp"])
def test_a_constant_time_library_has_no_sites(name):
    need_release(name)
    checks = examine(name, keys=KEYS)
    assert [(check.status, check.findings) for check in checks] == [("pass", [])] * 2


@pytest.mark.slow
def test_the_hardened_signers_check_for_faults_steers_only_its_status():
    taint, trace = examine("edlab:hardened", keys=KEYS)
    assert (taint.status, kinds(taint), trace.status, trace.findings) == (
        "pass",
        {"public"},
        "pass",
        [],
    )
    assert functions("public", taint) == {"caller_tests_status"}


@pytest.mark.slow
def test_wolfssl_has_no_leak():
    need_release("wolfssl")
    assert kinds(*examine("wolfssl", keys=KEYS)) == {"public"}


@pytest.mark.slow
def test_libgcrypt_has_leaks_with_witnesses():
    need_release("libgcrypt")
    for check in examine("libgcrypt", keys=KEYS):
        leaks = [finding for finding in check.findings if finding.kind == "leak"]
        assert check.status == "fail"
        assert leaks and all(len(leak.inputs) == 2 and leak.location.excerpt for leak in leaks)
