"""ct.timing and ct.residue against real processes. Only gross leaks are timed."""

from contextlib import contextmanager

import pytest
from variant_signers import HEDGED, signer_with

from edlab.core.context import Context
from edlab.core.errors import InputError
from edlab.ct import residue, timing
from edlab.target import catalog

# Signing takes three times as long for a nonce that is not short, and so does a key for a scalar.
GROSS = """
static void multiply(point *r, const scalar *k) {
    for (int again = words_length_vartime(k->limb, WORDS) > 249 ? 3 : 1; again > 0; again--) {
        comb_mul_base(r, k);
    }
}"""


def gross(folder, source="", steps=""):
    source = f"#include <curve/comb.h>\n{GROSS}{source}"
    return catalog.resolve(str(signer_with(folder, source, f".mul_base = multiply, {steps}")))


def test_a_gross_leak_is_caught_shown_and_saved(tmp_path):
    spent = []

    @contextmanager
    def progress(label, total):
        yield spent.append

    # The budget is no limit here: each experiment ends as soon as its leak is clear.
    check = timing.check(gross(tmp_path), Context(7, progress, tmp_path / "out"), budget=600)
    assert check.status == "fail"
    assert [finding.key for finding in check.findings] == ["sign:leak", "key:leak"]
    assert check.findings[0].data["class"] == "short nonce"
    assert check.findings[0].data["cycles"]["high"] < 0
    assert check.findings[0].repeat.endswith("--tool timing --budget 600 --seed 7")
    assert (tmp_path / "out" / check.data["raw_timings"]).is_file()
    assert spent


@pytest.mark.slow
def test_a_hedged_signer_that_prints_is_caught_too(tmp_path):
    source = f"""{HEDGED}
    __attribute__((constructor)) static void greet(void) {{ printf("hello"); fflush(stdout); }}
    static void chatter(const signing_key *key) {{ puts("edlab refused "); }}"""
    target = gross(tmp_path, source, ".nonce = hedge, .after_load = chatter")
    check = timing.check(target, Context(), budget=600)
    assert check.data["experiments"]["sign"]["hedged"]
    assert check.findings[0].data["class"] == "short nonce"


@pytest.mark.slow
def test_signing_by_sliding_windows_is_caught():
    assert timing.check(catalog.resolve("control:wnaf"), Context(), budget=300).status == "fail"


TROUBLES = {
    "crash": ('fputs("dying", stderr); abort();', "the target was killed by SIGABRT (dying)"),
    "exit": ("exit(0);", "exited with status 0"),
    "hang": ("for (;;) { pause(); }", "gave no answer in"),
    "wrong signature": ("((signing *)work)->signature[40] ^= 1;", "signature is not valid"),
}


@pytest.mark.parametrize("suite", [timing, residue])
@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_broken_target_is_an_error_that_says_why(tmp_path, suite, trouble):
    statements, said = TROUBLES[trouble]
    source = f"#include <unistd.h>\nstatic void misbehave(const signing *work) {{ {statements} }}"
    path = signer_with(tmp_path, source, ".after_sign = misbehave", 0.3 if trouble == "hang" else 9)
    check = suite.check(catalog.resolve(str(path)), Context())
    assert (check.id, check.status) == (suite.__name__.removeprefix("edlab."), "error")
    assert said in check.summary


@pytest.mark.parametrize("suite", [timing, residue])
def test_a_target_that_does_not_sign_is_skipped(suite):
    check = suite.check(catalog.resolve("edlab:verify-only"), Context())
    assert check.status == "skipped"
    assert "does not sign" in check.summary


@pytest.mark.parametrize("budget", [0, -1, float("nan"), float("inf")])
def test_a_budget_must_be_a_positive_number(budget):
    with pytest.raises(InputError, match="budget"):
        timing.check(catalog.resolve("control:clean"), Context(), budget=budget)
