"""Sites that only the corpus of rare values sets off: no random key of a search does."""

import hashlib

import pytest
from sites_helpers import APART, HEDGED, examine, functions, kinds, signer

from edlab.core.curve import KeyPair
from edlab.ct.sites import search

PLAIN = (HEDGED % "").replace("crypto_hash_sha512_update(&state, noise, 32);", "")
SKIP = APART + " void %s(const uint8_t *s) { if (*(const uint32_t *)s == %s) sink++; }"


@pytest.fixture(autouse=True)
def few_keys(monkeypatch):
    monkeypatch.setattr(search, "_MOST_KEYS", 1 << 14)


def last_input(finding):
    return [{name: bytes.fromhex(text) for name, text in one.items()} for one in finding.inputs][-1]


def test_a_branch_on_a_whole_word_of_the_scalar_or_the_nonce_gets_a_witness(tmp_path):
    top = SKIP % ("of_scalar", "0") + SKIP % ("of_nonce", "~0u") + SKIP % ("never", "0x1234567")
    sign = "of_scalar(a + 8), of_nonce(r + 8), never(r);"
    (taint,) = examine(signer(tmp_path, top=top, signer=PLAIN, sign=sign), ["taint"], keys=2)
    assert functions("unresolved", taint) == {"never"}
    leaks = {one.location.function: last_input(one) for one in taint.findings if one.inputs}
    assert hashlib.sha512(leaks["of_scalar"]["seed"]).digest()[8:12] == bytes(4)
    nonce = KeyPair.from_seed(leaks["of_nonce"]["seed"]).nonce(leaks["of_nonce"]["message"])
    assert nonce >> 64 & 0xFFFFFFFF == 0xFFFFFFFF


def test_an_assertion_that_a_tiny_nonce_sets_off_fails_with_its_message(tmp_path):
    sign = "assert(*(uint32_t *)(r + 28));"
    (taint,) = examine(signer(tmp_path, signer=PLAIN, sign=sign), ["taint"], keys=2)
    found = last_input(next(one for one in taint.findings if one.kind == "crash"))
    assert taint.status == "fail"
    assert KeyPair.from_seed(found["seed"]).nonce(found["message"]) < 2**224


def test_a_target_may_refuse_the_corpus_for_its_seeds(tmp_path):
    load = "const uint64_t *w = (const void *)seed; uint64_t high = w[0] | w[1] | w[2] | w[3];"
    load += "if (!(high & 0x8080808080808080)) return sink++, EDLAB_ERROR;"
    (taint,) = examine(signer(tmp_path, load=load), ["taint"], keys=2)
    assert (taint.status, kinds(taint)) == ("pass", {"guard"})
    assert "It left out the corpus of rare values" in taint.summary


def test_a_crash_on_the_corpus_is_no_refusal(tmp_path):
    load = "const uint64_t *w = (const void *)seed;"
    load += "assert((w[0] | w[1] | w[2] | w[3]) & 0x8080808080808080);"
    (taint,) = examine(signer(tmp_path, load=load), ["taint"], keys=2)
    assert (taint.status, taint.findings[0].kind) == ("fail", "crash")


@pytest.mark.parametrize(("width", "status", "kind"), [(4, "fail", "crash"), (32, "pass", "guard")])
def test_a_status_that_a_secret_steers_with_no_branch_is_a_site(tmp_path, width, status, kind):
    sign = f"return EDLAB_OK + sodium_is_zero(r, {width}) * (EDLAB_ERROR - EDLAB_OK);"
    (taint,) = examine(signer(tmp_path, signer=PLAIN, sign=sign), ["taint"], keys=2)
    assert (taint.status, taint.findings[0].kind) == (status, kind)
    assert "caller_tests_status" in functions("guard", taint) | functions("unresolved", taint)
