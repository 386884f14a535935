"""Calls that sign nothing, and the order of those that do."""

import pytest
from sites_helpers import HEDGED, LOOK, examine, functions, leaks, needs_native, signer, studied

from edlab.ct.sites import code, hidden, scouting, sequences
from edlab.ct.sites.detours import Detours
from edlab.ct.sites.gates import Gates

pytestmark = [needs_native, pytest.mark.slow]

IN_VERIFY = """
    static int noting(const uint8_t *s, const uint8_t *m, size_t length, const uint8_t *key) {
        %s;
        return crypto_sign_verify_detached(s, m, length, key);
    }
    #define crypto_sign_verify_detached noting
"""
WITH_KEY = """
    edlab_status edlab_target_sign_with_key(uint8_t *signature, const uint8_t *key,
                                            const uint8_t *message, size_t length) {
        %s;
        crypto_sign_ed25519_detached(signature, NULL, message, length, secret);
        return EDLAB_OK;
    }
"""


@pytest.mark.parametrize(("used", "found"), [("secret", {"verifying", "hinted"}), ("key", set())])
def test_a_call_that_signs_nothing_may_still_use_the_key(tmp_path, used, found):
    top = LOOK % "verifying" + LOOK % "hinted" + IN_VERIFY % f"verifying({used})"
    top += f"""
        edlab_status edlab_target_expect_steady_load(int is_steady) {{
            static const uint8_t key[1];
            return hinted({used}), EDLAB_OK;
        }}
    """
    with studied(signer(tmp_path, top=top), keys=4) as study:
        known = len(study.pairs)
        scouting.run(study, (), [study.case_set.base])
        assert (len(study.pairs) > known, leaks(study)) == (bool(found), found)


@pytest.mark.parametrize(
    ("load", "sign", "read"),
    [
        ("*stale = (uintptr_t)seed & 1 ? *seed : 0;", "", "stale"),
        ("", "*stale = 0; if (length > 4096) sink++, *stale = *secret;", "stale"),
        ("", "*stale = 0; if (!length) sink++, *stale = *secret;", "stale"),
        ("stale[1] = *seed;", "", "stale + (size > 64)"),
    ],
    ids=["an odd address", "a long message", "an empty one", "a long signature"],
)
def test_a_verification_may_read_what_only_an_unusual_call_brings_it(tmp_path, load, sign, read):
    top = LOOK % "look" + "static uint8_t stale[2];" + IN_VERIFY % f"look({read})"
    top = top.replace("*key) {", "*key, size_t size) {").replace(
        "verify_detached noting", "verify_detached(...) noting(__VA_ARGS__, signature_length)"
    )
    with studied(signer(tmp_path, top=top, load=load, sign=sign), keys=4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == {"look"}


def test_memcheck_watches_a_long_message_after_a_failed_verification(tmp_path):
    top = LOOK % "look" + "static int has_verified;" + IN_VERIFY % "has_verified = 1"
    sign = """
        const uint8_t *volatile staged[] = {message, message, message, secret};
        look(staged[2 * has_verified + (length > 4096)]);
    """
    path = signer(tmp_path, top=top, load="has_verified = 0;", sign=sign)
    (taint,) = examine(path, ["taint"], keys=3, thorough=True)
    assert functions("leak", taint) == {"look"}


def test_the_sweep_signs_after_a_large_batch_and_a_failed_prehash(tmp_path):
    top = LOOK % "after_batch" + LOOK % "after_prehash" + "static int is_large, has_failed;"
    top += """
        edlab_status edlab_target_batch(const edlab_target_item *items, size_t count) {
            return is_large |= count >= 190, EDLAB_OK;
        }
        edlab_status edlab_target_verify_ph(const edlab_target_item *item, const uint8_t *context,
                                            size_t context_length) {
            return has_failed = 1, EDLAB_REJECT;
        }
    """
    sign = "if (is_large) after_batch(secret); if (has_failed) after_prehash(secret);"
    path = signer(tmp_path, top=top, load="is_large = has_failed = 0;", sign=sign)
    with studied(path, keys=4) as study:
        hidden.sweep(study, study.tracer.engine)
        assert leaks(study) == {"after_batch", "after_prehash"}


@pytest.mark.parametrize(("used", "doubted"), [("secret", ["look"]), ("message", [])])
def test_a_count_of_verifications_is_a_gate(tmp_path, used, doubted):
    top = LOOK % "look" + "static void none(const uint8_t *s) {} static int count;"
    top += "static void (*volatile hook)(const uint8_t *) = none;"
    top += IN_VERIFY % "if (++count == 1 << 30) hook = look"
    with studied(signer(tmp_path, top=top, sign=f"hook({used});"), thorough=True) as study:
        (gates := Gates(study)).find()
        assert [code.function_name(one.place) for one in gates.force()] == doubted


def doubted_asides(folder, top):
    with studied(signer(folder, top=top, sign="next_signed(kept);")) as study:
        scouting.run(study, (), [study.case_set.base])
        (detours := Detours(study)).take()
        assert not detours.doubts
        detours.take_asides()
        return set(map(code.function_name, detours.doubts))


RARELY = ("accepted", "refused", "batched", "hinted", "ended", "next_signed")
WITH_LOOKS = "static uint8_t kept[1];" + "".join(LOOK % name for name in RARELY)


@pytest.mark.parametrize(("used", "doubted"), [("secret", set(RARELY)), ("secret + 32", set())])
def test_a_decision_in_a_call_that_signs_nothing_is_inverted(tmp_path, used, doubted):
    verifying = f"""
        if (table[1]) *kept = *({used});
        if (!crypto_sign_verify_detached(s, m, length, key)) {{ if (table[2]) accepted({used}); }}
        else if (table[3]) refused({used})
    """
    top = f"""{WITH_LOOKS} {IN_VERIFY % verifying}
        edlab_status edlab_target_batch(const edlab_target_item *items, size_t count) {{
            if (count == 77) batched({used});
            return EDLAB_OK;
        }}
        edlab_status edlab_target_expect_steady_load(int is_steady) {{
            if (table[4]) hinted({used});
            return EDLAB_OK;
        }}
        __attribute__((destructor)) static void end(void) {{ if (table[5]) ended({used}); }}
    """
    assert doubted_asides(tmp_path, top) == doubted


def test_an_inversion_that_spoils_a_verification_may_read_stale_secrets(tmp_path):
    verifying = """
        const uint8_t *volatile keys[] = {key, secret};
        accepted(key = keys[length == 9001])
    """
    assert not doubted_asides(tmp_path, WITH_LOOKS + IN_VERIFY % verifying)


@pytest.mark.parametrize(("used", "found"), [("secret", {"alarmed", "folded"}), ("key", set())])
def test_memcheck_watches_a_call_that_signs_nothing_many_times_over(tmp_path, used, found):
    top = LOOK % "alarmed" + LOOK % "folded"
    top += IN_VERIFY % f"if (++table[1] == 25) alarmed({used})"
    top += f"""
        edlab_status edlab_target_reseed(const uint8_t *entropy) {{
            static const uint8_t key[1];
            if (++table[2] == 25) folded({used});
            return EDLAB_OK;
        }}
    """
    path = signer(tmp_path, top=top, sign="table[1] = table[2] = 0;")
    (taint,) = examine(path, ["taint"], 3, True)
    assert (functions("leak", taint), taint.status) == (found, "fail" if found else "pass")


@pytest.mark.parametrize(
    ("sizes", "used", "status"),
    [
        ("count == 2", "secret", "fail"),
        ("count > 32 && memcmp(items[0].public_key, items[1].public_key, 32)", "secret", "fail"),
        ("count - 500 < 300", "secret", "fail"),
        ("count > 999", "secret", "fail"),
        ("count > 99", "weights", "pass"),
    ],
)
def test_memcheck_watches_batches_of_many_sizes(tmp_path, sizes, used, status):
    top = f"""{LOOK % "look"}
        edlab_status edlab_target_batch(const edlab_target_item *items, size_t count) {{
            static uint8_t zero[1], weights[1], *volatile sources[] = {{zero, {used}}};
            getrandom(weights, 1, 0);
            return look(sources[{sizes}]), EDLAB_OK;
        }}
    """
    (taint,) = examine(signer(tmp_path, top=top), ["taint"], 3, True)
    assert taint.status == status
    watched = "verification, batches of up to 1,024 and the handlers for exit"
    assert status == "fail" or watched in taint.summary


@pytest.mark.parametrize("is_alone", [True, False])
def test_a_batch_may_outlast_every_trace_in_a_target_with_a_public_site(tmp_path, is_alone):
    top = f"""{LOOK % "look"}
        edlab_status edlab_target_batch(const edlab_target_item *items, size_t count) {{
            for (long i = 0; count == 100 && i < 30000000; i++) sink++;
            return EDLAB_OK;
        }}
    """
    with studied(signer(tmp_path, top=top, sign="look(signature);"), 4) as study:
        study.run(lambda _: None)
        scouts = list(map(study.case_set.case, sequences.scouts([], 101)))
        batch = max(scouts, key=lambda case: case.sequence.steps[-1].length)
        assert not scouting.run(study, study.sites, [batch], is_alone=is_alone)
        assert (batch in study.scouted) == is_alone


def test_what_a_hint_draws_is_a_secret(tmp_path):
    top = f"""{LOOK % "look"}
        edlab_status edlab_target_expect_steady_load(int is_steady) {{
            uint8_t nonce;
            return getrandom(&nonce, 1, 0), look(&nonce), EDLAB_OK;
        }}
    """
    with studied(signer(tmp_path, top=top), keys=4) as study:
        known = len(study.pairs)
        scouting.run(study, (), [study.case_set.base])
        assert len(study.pairs) > known


def test_a_key_may_be_used_before_it_has_signed_and_when_a_prepared_key_refuses(tmp_path):
    top = "".join(LOOK % name for name in ("verified", "ended", "refused"))
    top += "static uint8_t unused;" + IN_VERIFY % "verified(&unused)"
    top += """
        __attribute__((destructor)) static void end(void) { ended(&unused); }
        static uint8_t peer[32];
        edlab_status edlab_target_prepare(const uint8_t *key) {
            return memcpy(peer, key, 32), EDLAB_OK;
        }
        edlab_status edlab_target_verify_prepared(const uint8_t *s, const uint8_t *m, size_t n) {
            if (crypto_sign_ed25519_verify_detached(s, m, n, peer)) refused(secret);
            return EDLAB_OK;
        }
    """
    with studied(signer(tmp_path, top=top, load="unused = *seed;", sign="unused = 0;"), 4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == {"verified", "ended", "refused"}


def test_each_signing_call_is_the_first_of_some_process(tmp_path):
    top = LOOK % "look" + "static int is_ready;" + WITH_KEY % "if (!is_ready) look(secret)"
    (trace,) = examine(signer(tmp_path, top=top, sign="is_ready = 1;"), ["trace"], 4, True)
    assert functions("leak", trace) == {"look"}


def test_each_signing_call_is_tainted_after_each_interlude(tmp_path):
    top = LOOK % "look" + "static const uint8_t zero; static int is_steady;"
    top += "edlab_status edlab_target_expect_steady_load(int s) { return is_steady = s, EDLAB_OK; }"
    top += WITH_KEY % "look(&zero + is_steady * (secret - &zero))"
    (taint,) = examine(signer(tmp_path, top=top), ["taint"], 4, True)
    assert functions("leak", taint) == {"look"}


def test_the_lab_supplies_arc4random(tmp_path):
    hedged = HEDGED % "arc4random_buf(noise, 28); *(uint32_t *)(noise + 28) = arc4random();"
    top = LOOK % "of_nonce" + LOOK % "of_signature"
    path = signer(tmp_path, top=top, signer=hedged, sign="of_nonce(r), of_signature(signature);")
    (taint,) = examine(path, ["taint"], keys=4)
    assert functions("leak", taint) == {"of_nonce"}
    assert "of_signature" in functions("public", taint)


def test_the_summary_claims_no_verification_that_the_target_declines(tmp_path):
    top = """
        #define crypto_sign_verify_detached(...) 1 ? EDLAB_UNSUPPORTED : 0
        edlab_status edlab_target_batch(const edlab_target_item *items, size_t count) {
            return count > 50 ? EDLAB_UNSUPPORTED : EDLAB_OK;
        }
    """
    (taint,) = examine(signer(tmp_path, top=top), ["taint"], 3, True)
    assert "It also watched batches of up to 40 and the handlers" in taint.summary
