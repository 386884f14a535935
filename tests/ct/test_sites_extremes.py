"""Guards that fire too seldom for any search, and ones that never do."""

import pytest
from sites_helpers import APART, HEDGED, examine, functions, needs_native, signer, studied

from edlab.ct.sites import code, coverage, extremes, guards, search, shadow
from edlab.ct.sites.examination import TRACE, Examination
from edlab.ct.sites.steps import Call

pytestmark = needs_native
RANDOM = HEDGED % "getrandom(noise, 32, 0);"
REDUCTION = "crypto_core_ed25519_scalar_reduce(r, wide);"
# With the nonces of RFC 8032, and a copy of their hash.
PLAIN = (
    (HEDGED % "")
    .replace("crypto_hash_sha512_update(&state, noise, 32);", "")
    .replace(REDUCTION, "uint8_t kept[64]; memcpy(kept, wide, 64);" + REDUCTION)
)


def doubted(folder, checks, uses, **snippets):
    """Each check is an assertion on `s`, and must be a guard until the extremes are tried."""
    top = "".join(f"{APART} void {name}(const uint8_t *s) {{ assert({c}); }}" for name, c in checks)
    with studied(signer(folder, top=top, sign=uses, **snippets)) as study:
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        before = {at for at, site in study.sites.items() if site.guard}
        extremes.doubt_guards(study)
    assert set(map(code.function_name, before)) >= {name for name, _ in checks}
    return {code.function_name(at) for at in before if not study.sites[at].guard}


def test_a_guard_that_a_few_bytes_of_any_secret_set_off_is_doubted(tmp_path):
    places = {"of_seed": "secret + 9", "of_prefix": "a + 41", "of_hash": "kept + 60"}
    places["of_nonce"] = "r + 27"
    checks = [(name, "!sodium_is_zero(s, 4)") for name in places]
    checks += [("ones", "*(uint32_t *)s != ~0u")]
    checks += [("poison", "*(uint32_t *)s != 0xdeadbeef")]
    checks += [("weight", " + ".join(f"!s[{at}]" for at in range(16)) + " < 10")]
    checks += [("whole", "!sodium_is_zero(s, 32)")]
    checks += [("either", "*(uint64_t *)s >> 32 > 9 || ((volatile uint64_t *)s)[2] != 1")]
    checks += [("text", "(" + " | ".join(f"s[{at}]" for at in range(32)) + ") >> 7")]
    checks += [("digits", "(" + " | ".join(f"(s[{at}] ^ 48)" for at in range(32)) + ") >> 4")]
    uses = "".join(f"{name}({place});" for name, place in places.items()) + "ones(r), whole(r);"
    uses += "poison(r + 8), weight(r), either(r), text(secret), digits(secret);"
    rare = {"ones", "poison", "weight", "either", "text", *places}
    assert doubted(tmp_path, checks, uses, signer=PLAIN) == rare


def test_a_guard_against_a_few_bytes_in_step_is_doubted(tmp_path):
    def in_step(step, count):
        return " | ".join(f"(uint8_t)(s[{at + 1}] - s[{at}] - {step})" for at in range(3, count))

    rare = {"rising": in_step(1, 7), "falling": in_step(255, 7)}
    rare["clocked"] = "(*(uint32_t *)s ^ *(uint32_t *)s >> 1 | 1u << 31) + 1"
    is_hex = "((uint8_t)(s[{0}] - 48) < 10 | (uint8_t)((s[{0}] | 32) - 97) < 6)"
    rare["encoded"] = "+".join(map(is_hex.format, range(8))) + " < 8"
    checks = [*rare.items(), ("whole", in_step(1, 30))]
    uses = "".join(f"{name}(secret);" for name, _ in checks)
    assert doubted(tmp_path, checks, uses) == set(rare)


@pytest.mark.slow
def test_a_hedged_nonce_is_made_extreme_too(tmp_path):
    checks = [("rare", "!sodium_is_zero(s, 4)")]
    assert doubted(tmp_path, checks, "rare(r + 3);", signer=RANDOM) == {"rare"}


def test_a_reduction_is_given_the_hash_of_an_extreme_nonce_and_an_extreme_s(tmp_path):
    checks = [(name, "!sodium_is_zero(s + 27, 5)") for name in ("of_product", "of_sum")]
    # Neither value ever stands in memory as the nonce or as S does.
    uses = """
        uint8_t both[32], two[32] = {2};
        sodium_increment(kept, 64), crypto_core_ed25519_scalar_reduce(both, kept), of_product(both);
        crypto_core_ed25519_scalar_add(both, h, two), crypto_core_ed25519_scalar_add(both, both, r);
        of_sum(both);
    """
    assert doubted(tmp_path, checks, uses, signer=PLAIN) == {"of_product", "of_sum"}


def test_a_guard_is_tried_in_each_signing_call(tmp_path):
    top = f"""
        {APART} void note(uint64_t tag) {{ assert(tag); }}
        edlab_status edlab_target_sign_with_key(uint8_t *signature, const uint8_t *key,
                                                const uint8_t *message, size_t length) {{
            return note(*(uint32_t *)secret), edlab_target_sign(signature, message, length);
        }}
    """
    with studied(signer(tmp_path, top=top, sign="note(*(uint64_t *)secret);")) as study:
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        (site,) = study.sites.values()
        for calls, is_guard in (([Call.SIGN], True), ([Call.SIGN, Call.SIGN_WITH_KEY], False)):
            study.case_set = study.case_set.offering(calls)
            extremes.doubt_guards(study)
            assert bool(site.guard) is is_guard


def test_a_guard_may_compare_a_few_bits_of_one_call_with_the_last(tmp_path):
    repeats = "({ static %s last; int is_same = *(%s *)s == last; last = *(%s *)s; !is_same; })"
    checks = [
        (name, repeats % ((kind,) * 3)) for name, kind in (("narrow", "int"), ("broad", "long"))
    ]
    uses = "narrow(r), broad(r);"
    assert doubted(tmp_path, checks, uses, signer=PLAIN) == {"narrow"}


def test_a_check_that_any_tampering_sets_off_stays_a_guard(tmp_path):
    checks = [
        ("untouched", "!sodium_memcmp(s, s + 32, 32)"),
        ("reduced", "s[31] < 16 || (s[31] == 16 && s[30] == 0)"),
    ]
    uses = """
        uint8_t both[64], one[32] = {1};
        sodium_increment(kept, 64);
        crypto_core_ed25519_scalar_reduce(both, kept);
        crypto_core_ed25519_scalar_add(both + 32, r, one);
        untouched(both), reduced(r);
    """
    assert doubted(tmp_path, checks, uses, signer=PLAIN) == set()


@pytest.mark.slow
def test_a_rare_refusal_leaves_the_check_inconclusive(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_MOST_KEYS", 1 << 8)
    sign = "if (sodium_is_zero(secret + 3, 4)) return sink++, EDLAB_ERROR;"
    (taint,) = examine(signer(tmp_path, sign=sign), ["taint"], keys=2, thorough=True)
    assert functions("unresolved", taint) == {"edlab_target_sign"}
    assert "bits in a row of the seed were made zero" in taint.findings[0].summary


def test_a_run_that_an_extreme_value_keeps_from_its_end_is_counted(tmp_path):
    sign = "assert(*(uint64_t *)secret); while (!*(volatile uint32_t *)r) sink++;"
    with studied(signer(tmp_path, signer=PLAIN, sign=sign)) as study:
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        assert not study.tracer.cut_short
        extremes.doubt_guards(study)
    covered = coverage.of(TRACE, [Examination(study=study)])
    assert any("did not come to an end" in cause for cause in covered.declined)


MASKED = """
    uint8_t any = 0;
    for (int i = 0; i < %d; i++) any |= %s[i];
    for (int i = %d; i < 64; i++) signature[i] &= -(uint32_t)any >> 24;
"""


@pytest.mark.parametrize(
    ("size", "tested", "start", "secret"),
    [
        (2, "(r + 8)", 0, ("nonce", "zero")),
        (4, "(a + 40)", 32, ("expanded key", "zero")),
        (4, "~(a + 40)", 0, ("expanded key", "one")),
        (32, "r", 0, None),
    ],
)
def test_a_wipe_with_no_branch_is_found(tmp_path, size, tested, start, secret):
    with studied(signer(tmp_path, signer=PLAIN, sign=MASKED % (size, tested, start))) as study:
        assert (extremes.silent_wipe(study), +study.left_out) == (secret, {})


@pytest.mark.parametrize("mark", ["", "*signature |= (any - 1u) >> 31;"], ids=["zeros", "neutral"])
def test_so_is_a_wipe_of_r_alone(tmp_path, mark):
    sign = (MASKED % (4, "(r + 8)", 0)).replace("i < 64", "i < 32") + mark
    with studied(signer(tmp_path, signer=PLAIN, sign=sign)) as study:
        assert extremes.silent_wipe(study) == ("nonce", "zero")


@pytest.mark.parametrize("refusal", ["abort()", "return EDLAB_ERROR"])
def test_a_run_with_no_signature_shows_nothing_of_rare_wipes(tmp_path, refusal):
    sign = f"if (!(r[8] | r[9] | r[10] | r[11])) {refusal};"
    with studied(signer(tmp_path, top="#include <stdlib.h>", signer=PLAIN, sign=sign)) as study:
        assert extremes.silent_wipe(study) is None
        assert ["wipes for zeros in the nonce" in one for one in study.left_out] == [True]


def test_nor_does_one_in_which_the_zeros_do_not_take(tmp_path, monkeypatch):
    monkeypatch.setattr(extremes, "_patterns", lambda *_: [extremes.Pattern(b"", b"")])
    with studied(signer(tmp_path, signer=PLAIN, sign=MASKED % (2, "(r + 8)", 0))) as study:
        assert extremes.silent_wipe(study) is None
        assert len(study.left_out) == 4


@pytest.mark.slow
def test_a_rare_wipe_leaves_no_pass(tmp_path):
    expands = "uint8_t a[64]; crypto_hash_sha512(a, secret, 32);"
    path = signer(tmp_path, sign=expands + MASKED % (4, "(a + 40)", 0))
    for check in examine(path, keys=3, thorough=True):
        assert check.status == "inconclusive" and "key were made zero" in check.summary
