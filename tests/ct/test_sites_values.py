"""Values that only look like secrets, and work on secrets that only looks harmless."""

from pathlib import Path

import pytest
from sites_helpers import (
    APART,
    HEDGED,
    LOOK,
    examine,
    functions,
    kinds,
    needs_native,
    shared_library,
    signer,
    studied,
)

from edlab.core.curve import base_times
from edlab.ct.sites import alibis, slices

pytestmark = [needs_native, pytest.mark.slow]

UNHEDGED = HEDGED % "memset(noise, 0, 32);"


def test_what_the_signers_randomness_varies_is_not_called_a_leak(tmp_path):
    top = "".join(LOOK % name for name in ("delay", "masked", "bare"))
    sign = "uint8_t b; getrandom(&b, 1, 0); delay(&b); b ^= *secret; masked(&b); bare(secret);"
    (trace,) = examine(signer(tmp_path, top=top, sign=sign), ["trace"], keys=3)
    assert functions("unresolved", trace) == {"delay", "masked"}
    assert functions("leak", trace) == {"bare"}


@pytest.mark.parametrize(("more", "leaks"), [("", set()), ("bare(secret);", {"bare"})])
def test_a_site_that_a_mask_seldom_varies_is_not_called_a_leak(tmp_path, more, leaks):
    top = "".join(LOOK % name for name in ("masked", "seldom", "bare"))
    sign = """
        uint32_t mask;
        getrandom(&mask, 4, 0);
        masked(&(uint8_t){*secret ^ mask}), seldom(&(uint8_t){*secret + (mask < 99)});
    """
    (trace,) = examine(signer(tmp_path, top=top, sign=sign + more), ["trace"], keys=3)
    assert (functions("unresolved", trace), functions("leak", trace)) == (
        {"masked", "seldom"},
        leaks,
    )


def test_a_leak_names_the_caller_for_which_it_differs(tmp_path):
    load, sign = "volatile uint8_t c = *seed; look(&(uint8_t){*seed ^ c});", "look(secret);"
    (taint,) = examine(signer(tmp_path, top=LOOK % "look", load=load, sign=sign), ["taint"], keys=3)
    assert "Reached from edlab_target_sign." in taint.findings[0].summary


def test_a_leak_in_a_stripped_library_names_the_line_that_calls_it(tmp_path):
    libs = shared_library(tmp_path, "volatile char t[256]; void own(unsigned char *s) { t[*s]++; }")
    path = signer(tmp_path, top="void own(uint8_t *);", sign="own(secret);", libs=libs)
    (trace,) = examine(path, ["trace"], keys=3)
    assert "source line is in edlab_target_sign (glue.c:21)." in trace.findings[0].summary


def test_a_store_of_the_key_at_a_secret_address_is_a_site_where_it_stands(tmp_path):
    top = f"""
        static uint8_t slots[256][32];
        {APART} void put(volatile uint8_t *to, const uint8_t *key) {{
            for (int i = 0; i < 32; i++) to[i] = key[i];
        }}
    """
    (taint,) = examine(
        signer(tmp_path, top=top, load="put(slots[*seed], public_key), assert(*(long *)seed);"),
        ["taint"],
    )
    assert {one.location.function for one in taint.findings} == {"put", "edlab_target_load"}


@pytest.mark.slow
def test_s_is_public_where_it_is_first_stored_at_a_public_address(tmp_path):
    top = f"""{LOOK % "look"}
        static uint8_t slots[256][32];
        {APART} void put(volatile uint8_t *to, const uint8_t *more) {{
            for (int i = 0, carry = -1; i < 32; i++, carry >>= 8) to[i] = carry += more[i];
        }}
    """
    add = """
        crypto_core_ed25519_scalar_add(h, h, (uint8_t[32]){1});
        crypto_core_ed25519_scalar_add(h, h, r);
        uint8_t *slot = slots[*signature];
        put(slot, h), look(slot + 8), memcpy(signature + 32, slot, 32);
    """
    made = (HEDGED % "memset(noise, 0, 32);").rpartition("crypto_core")[0] + add
    (taint,) = examine(signer(tmp_path, top=top, signer=made), ["taint"], keys=3)
    assert taint.status == "pass" and {"put", "look"} <= functions("public", taint)


def test_the_x25519_key_and_the_limbs_of_s_are_public(tmp_path):
    load = """
        uint8_t a[64], u[32];
        crypto_hash_sha512(a, seed, 32);
        crypto_scalarmult_curve25519_base(u, a);
        look(u);
    """
    # These limbs of S owe nothing to its bytes: they are made from S + 1.
    sign = """
        static const uint8_t one[32] = {1};
        uint64_t limbs[5] = {0}, borrow = 1;
        crypto_core_ed25519_scalar_add(h, h, one);
        crypto_core_ed25519_scalar_add(h, h, r);
        for (int i = 0; i < 5; i++) {
            uint64_t limb = 0;
            memcpy(&limb, h + 7 * i, i < 4 ? 7 : 4);
            limb -= borrow, borrow = limb >> 63;
            ((volatile uint64_t *)limbs)[i] = limb << 8 >> 8;
        }
        look((uint8_t *)limbs);
    """
    path = signer(tmp_path, top=LOOK % "look", load=load, signer=UNHEDGED, sign=sign)
    (trace,) = examine(path, ["trace"], keys=4)
    assert (trace.status, kinds(trace)) == ("pass", {"public"})


@pytest.mark.parametrize("group", ["ed25519_base_noclamp", "ristretto255_base", "curve25519_base"])
def test_another_point_that_comes_from_the_secrets_is_not_called_a_leak(tmp_path, group):
    top = LOOK % "of_point" + LOOK % "of_scalar"
    load = f"""
        uint8_t scalar[32], point[32];
        crypto_core_ed25519_scalar_add(scalar, seed, seed);
        sink = crypto_scalarmult_{group}(point, scalar);
        of_point(point + 3), of_scalar(scalar + 3);
    """
    (trace,) = examine(signer(tmp_path, top=top, load=load), ["trace"], keys=3, thorough=True)
    assert (functions("unresolved", trace), functions("leak", trace)) == (
        {"of_point"},
        {"of_scalar"},
    )


def test_a_withheld_signature_with_the_true_r_is_not_taken_for_a_public_one(tmp_path):
    top = LOOK % "look"
    top += """
        edlab_status edlab_target_sign_with_key(uint8_t *signature, const uint8_t *key,
                                                const uint8_t *message, size_t length) {
            uint8_t pair[64], made[64];
            memcpy(pair, secret, 32), memcpy(pair + 32, key, 32);
            crypto_sign_detached(made, NULL, message, length, pair);
            if (sodium_memcmp(key, secret + 32, 32)) return look(made + 35), EDLAB_REJECT;
            return memcpy(signature, made, 64), EDLAB_OK;
        }
    """
    (trace,) = examine(signer(tmp_path, top=top), ["trace"], keys=3, thorough=True)
    assert functions("leak", trace) == {"look"}


def test_a_signature_that_a_load_makes_for_itself_is_not_called_a_leak(tmp_path):
    load = """
        uint8_t own[96];
        crypto_sign_detached(own, NULL, public_key, 32, secret), memcpy(own + 64, seed, 32);
        of_s(own + 35), of_seed(own + 67);
    """
    path = signer(tmp_path, top=LOOK % "of_s" + LOOK % "of_seed", load=load)
    (trace,) = examine(path, ["trace"], keys=3, thorough=True)
    assert (functions("unresolved", trace), functions("leak", trace)) == ({"of_s"}, {"of_seed"})


@pytest.mark.parametrize("message", ["", "PCT"])
def test_the_signature_of_a_self_test_is_public_and_its_nonce_is_not(tmp_path, message):
    load = f"""
        uint8_t own[64], a[64], nonce[64];
        crypto_sign_detached(own, NULL, (const uint8_t *)"{message}", {len(message)}, secret);
        crypto_hash_sha512(a, seed, 32), memcpy(a, a + 32, 32), strcpy((char *)a + 32, "{message}");
        crypto_hash_sha512(nonce, a, 32 + {len(message)});
        of_r(own + 3), of_s(own + 35), of_nonce(nonce);
    """
    top = "".join(LOOK % name for name in ("of_r", "of_s", "of_nonce"))
    for check in examine(signer(tmp_path, top=top, load=load), keys=3):
        assert functions("public", check) == {"of_r", "of_s"}
        assert functions("leak", check) == {"of_nonce"}
        assert f"a fixed message of {len(message)} bytes" in check.summary


def test_a_load_may_verify_a_signature_of_its_own(tmp_path):
    load = """
        uint8_t own[64], text[16] = {16};
        crypto_sign_detached(own, NULL, text, sizeof text, secret);
        if (crypto_sign_verify_detached(own, text, sizeof text, public_key)) return EDLAB_ERROR;
    """
    for check in examine(signer(tmp_path, load=load), keys=4, thorough=True):
        assert (check.status, kinds(check)) == ("pass", {"public"})


def test_a_branch_on_how_a_coordinate_is_held_is_not_public(tmp_path):
    top = f"""
        {APART} void carries(uint32_t *y) {{ if (y[1] >> 16) y[2]++, y[1] &= 0xffff; }}
        {APART} void is_zero(uint32_t *y) {{ if (!(y[0] | y[1] | y[2] | y[3])) sink++; }}
    """
    sign = """
        uint32_t y[16];
        for (int i = 0; i < 16; i++)
            ((volatile uint32_t *)y)[i] = ((uint16_t *)signature)[i] & (i < 15 ? 0xffff : 0x7fff);
        carries(y), is_zero(y);
    """
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"], keys=3)
    assert (functions("unresolved", taint), functions("public", taint)) == (
        {"carries"},
        {"is_zero"},
    )


def test_a_zero_byte_of_a_signature_needs_no_taint(tmp_path):
    sign = "for (int i = 0; i < 64; i++) if (!signature[i]) ((volatile uint8_t *)signature)[i] = 0;"
    (taint,) = examine(signer(tmp_path, sign=sign), ["taint"], keys=3, thorough=True)
    assert (taint.status, taint.data["tainted_signature_bytes"]) == ("pass", 64)


def test_only_floating_point_arithmetic_on_secrets_is_a_site(tmp_path):
    scale = APART + " double %s(union bits x) { volatile double y = x.real * 0.75; return y; }"
    top = "union bits { uint64_t whole; double real; };"
    top += "".join(scale % name for name in ("tiny", "normal", "public"))
    sign = """
        tiny((union bits){secret[0] + 1}), public((union bits){length + 1});
        normal((union bits){.real = secret[0]});
    """
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"], keys=2)
    assert (taint.status, functions("unresolved", taint)) == ("inconclusive", {"tiny", "normal"})


def test_a_call_that_gets_a_secret_only_on_the_real_cpu_is_tainted(tmp_path):
    top = f"""
        #include <valgrind/valgrind.h>
        static uint8_t same[64];
        {APART} void scans(const uint8_t *s) {{ sink = memcmp(s, same, sizeof same + table[0]); }}
    """
    sign = """
        uint8_t bits[64];
        for (int i = 0; i < 64; i++) bits[i] = secret[i % 32] & 1;
        scans(RUNNING_ON_VALGRIND ? same : bits);
    """
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"], keys=4)
    assert (taint.status, functions("leak", taint)) == ("fail", {"scans"})


def test_a_string_function_may_read_past_its_data_into_a_secret(tmp_path):
    top = 'static struct { char name[8]; uint8_t key[56]; } slot = {"main"};'
    sign = """
        char *volatile name = slot.name;
        memcpy(slot.key, secret, 32);
        sink = strlen(name) + strcmp(name, "main") + !strpbrk(name, "?!");
        char line[64] = "", *volatile to = line;
        assert(stpncpy(to, name, 16) == to + strlen(name));
        assert(strlen(strncat(to, name, 2)) == strlen(name) + 2);
        void *memrchr(const void *, int, size_t);
        assert(memrchr(name, *name, 1) == name && strpbrk(name, to) == name);
    """
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"], keys=2)
    assert (taint.status, taint.findings) == ("pass", [])


@pytest.mark.skipif(" bmi2 " not in Path("/proc/cpuinfo").read_text(), reason="it needs BMI2")
def test_a_secret_mask_of_pext_and_a_secret_sine_leak(tmp_path):
    top = f"""
        #define PEXT(value, mask) __asm__("pext %2, %1, %0" : "=r"(sink) : "r"(value), "r"(mask))
        {APART} void as_mask(unsigned x) {{ PEXT(0x55u, x); }}
        {APART} void as_value(unsigned x) {{ PEXT(x, 0x55u); }}
        {APART} void sine(long double x) {{ __asm__ volatile("fsin" : "+t"(x)); }}
    """
    sign = "as_mask(secret[0]), as_value(secret[0]), sine(secret[1]);"
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"], keys=3)
    assert (functions("leak", taint), kinds(taint)) == ({"as_mask", "sine"}, {"leak"})


def test_what_a_hedged_signers_blinding_varies_is_not_called_a_leak(tmp_path):
    top = LOOK % "masked" + LOOK % "bare"
    sign = "uint8_t b; getrandom(&b, 1, 0); b ^= *r; masked(&b); bare(r);"
    path = signer(tmp_path, top=top, signer=HEDGED % "getrandom(noise, 32, 0);", sign=sign)
    (trace,) = examine(path, ["trace"], keys=4)
    assert (functions("unresolved", trace), functions("leak", trace)) == ({"masked"}, {"bare"})


def test_bits_of_s_that_never_stand_whole_in_memory_are_not_called_a_leak(tmp_path):
    # These bits owe nothing to S's bytes: they are made from S + 1.
    sign = """
        static const uint8_t one[32] = {1};
        crypto_core_ed25519_scalar_add(h, h, one);
        crypto_core_ed25519_scalar_add(h, h, r);
        volatile uint8_t low = h[0] - 1;
        sliced((uint8_t *)&low), bare(r);
    """
    path = signer(tmp_path, top=LOOK % "sliced" + LOOK % "bare", signer=UNHEDGED, sign=sign)
    (trace,) = examine(path, ["trace"], keys=4, thorough=True)
    assert (functions("unresolved", trace), functions("leak", trace)) == ({"sliced"}, {"bare"})


@pytest.mark.parametrize(("value", "kind"), [("h[0] - 1", "unresolved"), ("*r", "leak")])
def test_a_site_with_no_taint_shares_the_alibi_of_the_branch_before_it(tmp_path, value, kind):
    sign = f"""
        static const uint8_t one[32] = {{1}};
        crypto_core_ed25519_scalar_add(h, h, one);
        crypto_core_ed25519_scalar_add(h, h, r);
        volatile uint8_t low = {value}, count = 0;
        while (low--) count++;
        counted((uint8_t *)&count);
    """
    path = signer(tmp_path, top=LOOK % "counted", signer=UNHEDGED, sign=sign)
    (trace,) = examine(path, ["trace"], keys=4, thorough=True)
    assert (kinds(trace), functions(kind, trace)) == ({kind}, {"edlab_target_sign", "counted"})


def test_a_points_x_on_wei25519_is_public():
    # The generator's, as Bouncy Castle's Curve25519 has it.
    x = 0x2AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAD245A
    assert x in slices._numbers(base_times(1).encode(), b"")


def test_a_point_with_its_cofactor_cleared_is_public():
    assert base_times(40).affine()[0] in slices._numbers(base_times(5).encode(), b"")


def test_an_address_from_s_before_its_last_correction_is_not_public(tmp_path):
    sign = """
        uint8_t wider[64] = {0};
        for (int i = 0; i < 32; i++) ((volatile uint8_t *)wider)[i] = signature[32 + i];
        early(wider);
        crypto_core_ed25519_scalar_reduce(signature + 32, wider);
        late(signature + 32);
    """
    (taint,) = examine(
        signer(tmp_path, top=LOOK % "early" + LOOK % "late", sign=sign), ["taint"], 3
    )
    assert (functions("unresolved", taint), functions("public", taint)) == ({"early"}, {"late"})


@pytest.mark.parametrize(
    ("lasts", "later", "kind"),
    [
        (True, "message", "leak"),
        (False, "message", "unresolved"),
        (False, "signature", "unresolved"),
    ],
)
def test_a_witness_and_its_twin_must_show_their_leak_again(tmp_path, lasts, later, kind):
    (flag := tmp_path / "flag").touch()
    sign = f'look(access("{flag}", F_OK) ? {later} : secret);'
    path = signer(tmp_path, top=LOOK % "look", sign=sign)
    with studied(path) as study:
        study.run(lambda _: None)
        if not lasts:
            flag.unlink()
        alibis.find(study)
    assert [site.sort()[0] for site in study.sites.values()] == [kind]


def test_a_function_of_s_that_is_computed_from_the_secrets_is_not_called_a_leak(tmp_path):
    sign = """
        uint8_t twice[32];
        crypto_core_ed25519_scalar_add(twice, r, r);
        crypto_core_ed25519_scalar_add(h, h, h);
        crypto_core_ed25519_scalar_add(twice, twice, h);
        of_s(twice), of_product(h), of_nonce(r), divides_s(twice), divides_nonce(r);
    """
    top = "".join(LOOK % name for name in ("of_s", "of_product", "of_nonce"))
    divide = APART + " void %s(const uint8_t *s) { sink = *s / (table[0] + 7); }"
    top += divide % "divides_s" + divide % "divides_nonce"
    (trace,) = examine(signer(tmp_path, top=top, signer=UNHEDGED, sign=sign), ["trace"], keys=33)
    assert functions("unresolved", trace) == {"of_s", "divides_s"}
    assert functions("leak", trace) == {"of_product", "of_nonce", "divides_nonce"}


def test_public_work_that_a_draw_seldom_brings_about_is_no_leak(tmp_path):
    sign = """
        uint8_t lot;
        getrandom(&lot, 1, 0);
        for (int i = 0; i < 8 && lot < 40; i++) sink = table[signature[i]];
        sink = table[signature[9]];
    """
    checks = examine(signer(tmp_path, sign=sign), keys=64)
    assert [one.status for one in checks] == ["pass", "pass"]
