"""When a key or a signature counts as public, and when it does not."""

import pytest
from sites_helpers import (
    APART,
    HEDGED,
    LOOK,
    examine,
    functions,
    kinds,
    needs_native,
    signer,
)

pytestmark = [needs_native, pytest.mark.slow]


def test_s_is_public_in_big_endian_order(tmp_path):
    # These bytes owe nothing to S's own: they are made from S + 1.
    sign = """
        static const uint8_t one[32] = {1};
        volatile uint8_t big[32];
        crypto_core_ed25519_scalar_add(h, h, one);
        crypto_core_ed25519_scalar_add(h, h, r);
        for (int i = 0, carry = -1; i < 32; i++, carry >>= 8) big[31 - i] = carry += h[i];
        look((uint8_t *)big + 9);
    """
    hedged = HEDGED % "memset(noise, 0, 32);"
    (trace,) = examine(signer(tmp_path, top=LOOK % "look", signer=hedged, sign=sign), ["trace"], 4)
    assert (trace.status, kinds(trace)) == ("pass", {"public"})


@needs_native
def test_a_test_of_an_encoded_point_is_no_correction(tmp_path):
    top = f"{APART} void takes(uint8_t *to, uint8_t *a) {{ if (*(long *)a) memcpy(to, a, 32); }}"
    load = "memset(public_key, 0, 32), takes(public_key, secret + 32);"
    (taint,) = examine(signer(tmp_path, top=top, load=load), ["taint"], 2)
    assert (taint.status, functions("public", taint)) == ("pass", {"takes"})


def test_a_correction_to_s_that_no_search_can_reach_is_no_public_site(tmp_path):
    top = f"{APART} void corrects(uint8_t *s) {{ if (s[31] > 16) sink++, s[31] -= 16; }}"
    top += f"{APART} void counts(uint8_t *s) {{ if (s[31] > 16) sink++; }}"
    sign = "corrects(signature + 32), counts(signature + 32);"
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"], 2)
    assert functions("unresolved", taint) == {"corrects"}
    assert functions("public", taint) == {"counts"}


def test_a_wiped_signature_of_an_unusual_length_is_still_a_wrong_one(tmp_path):
    path = signer(tmp_path, sign="if (length > 1000) memset(signature, 0, 64);")
    (trace,) = examine(path, ["trace"], keys=2, thorough=True)
    assert trace.status == "inconclusive"
    assert "a wiped signature and no error" in trace.summary
    assert "in this call: sign 1024 bytes" in trace.summary


@pytest.mark.parametrize(("is_withheld", "status"), [(1, "fail"), (0, "pass")])
def test_a_signature_under_a_wrong_key_is_secret_if_it_is_withheld(tmp_path, is_withheld, status):
    top = f"""{LOOK % "look"}
        edlab_status edlab_target_sign_with_key(uint8_t *signature, const uint8_t *key,
                                                const uint8_t *message, size_t length) {{
            uint8_t pair[64];
            memcpy(pair, secret, 32), memcpy(pair + 32, key, 32);
            crypto_sign_ed25519_detached(signature, NULL, message, length, pair);
            look(signature + 40);
            if ({is_withheld} && key[0] == 'X' && key[31] == 'f') memset(signature, 0, 64);
            return EDLAB_OK;
        }}
    """
    (trace,) = examine(signer(tmp_path, top=top), ["trace"], keys=4, thorough=True)
    assert trace.status == status
    assert any("even if it is withheld" in one.why for one in trace.findings) == is_withheld


@pytest.mark.parametrize(
    ("check", "doubted"),
    [("", {"look"}), ("SIGN_AGAIN", {"look"}), ("sink = crypto_sign_verify_detached", set())],
)
def test_a_loads_own_signature_is_public_only_if_it_is_verified(tmp_path, check, doubted):
    top = LOOK % "look" + "#define SIGN_AGAIN(s, m, n, _) crypto_sign_detached(s, 0, m, n, secret)"
    load = f"""uint8_t own[64], text[] = "storage key";
        crypto_sign_detached(own, NULL, text, 11, secret), look(own + 40);
        {check}(own, text, 11, public_key);"""
    (trace,) = examine(signer(tmp_path, top=top, load=load), ["trace"], 4, True)
    assert functions("unresolved", trace) == doubted


@pytest.mark.parametrize(("kept", "found"), [("secret", {"look"}), ("public_key", set())])
def test_one_length_may_find_what_a_load_left_in_a_buffer(tmp_path, kept, found):
    top = LOOK % "look" + "static uint8_t scratch[32];"
    sign = "if (length == 70) look(scratch); sodium_memzero(scratch, 32);"
    path = signer(tmp_path, top=top, load=f"memcpy(scratch, {kept}, 32);", sign=sign)
    assert functions("leak", *examine(path, ["trace"], 3, True)) == found
