"""Decisions that no input changes, and values that only look like secrets."""

import platform

import pytest
from sites_helpers import HEDGED, examine, functions, kinds, signer

from edlab.core.context import Context
from edlab.ct.sites import cases, code, harness
from edlab.ct.sites.detours import Detours
from edlab.ct.sites.evidence import Sites
from edlab.ct.sites.examine import start_engine
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.resolve import resolve

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs the native engine"),
    pytest.mark.slow,
]

APART = "static __attribute__((noipa))"
LOOK = APART + " void %s(const uint8_t *s) { sink = table[*s]; }\n"
# Each has %s for the bytes that it would look up.
DECISIONS = {
    "odd_length": "if (length == 9001) odd_length(%s);",
    "no_memory": "void *volatile p = malloc(9); if (!p) no_memory(%s); free(p);",
    "first_process": "if (getpid() == 0) first_process(%s);",
    "two_deep": "if (table[1]) if (table[2]) two_deep(%s);",
    "by_move": """
        const uint8_t *from = message;
        __asm__("cmp $9001, %%2; cmove %%1, %%0" : "+r"(from) : "r"(%s), "r"(length) : "cc");
        by_move(from);
    """,
    "by_index": "const uint8_t *volatile two[] = {message, %s}; by_index(two[length == 9002]);",
}


@pytest.mark.parametrize(("value", "doubted"), [("secret", set(DECISIONS)), ("signature", set())])
def test_only_a_secret_behind_an_inverted_decision_is_a_doubt(tmp_path, value, doubted):
    top = "".join(LOOK % name for name in DECISIONS)
    sign = "".join(one % value for one in DECISIONS.values())
    target = resolve(signer(tmp_path, top=top, sign=sign))
    with start_engine(target, harness.build(target)) as engine:
        study = SiteStudy(Tracer(engine), cases.case_set(Context(), 2), Sites())
        study.begin()
        (detours := Detours(study)).take()
    assert set(map(code.function_name, detours.doubts)) == doubted
    assert detours.tried > len(DECISIONS) and not detours.left


def test_no_decision_in_the_labs_own_getrandom_is_inverted(tmp_path):
    sign = "uint8_t b; getrandom(&b, 1, 0); sink = b;"
    target = resolve(signer(tmp_path, sign=sign))
    with start_engine(target, harness.build(target)) as engine:
        study = SiteStudy(Tracer(engine), cases.case_set(Context(), 2), Sites())
        study.begin()
        (detours := Detours(study)).take()
    assert not detours.tried


def test_what_the_signers_randomness_varies_is_not_called_a_leak(tmp_path):
    top = "".join(LOOK % name for name in ("delay", "masked", "bare"))
    sign = "uint8_t b; getrandom(&b, 1, 0); delay(&b); b ^= *secret; masked(&b); bare(secret);"
    (trace,) = examine(signer(tmp_path, top=top, sign=sign), ["trace"], keys=3)
    assert functions("unresolved", trace) == {"delay", "masked"}
    assert functions("leak", trace) == {"bare"}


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
    hedged = HEDGED % "memset(noise, 0, 32);"
    path = signer(tmp_path, top=LOOK % "look", load=load, signer=hedged, sign=sign)
    (trace,) = examine(path, ["trace"], keys=4)
    assert (trace.status, kinds(trace)) == ("pass", {"public"})


def test_only_secret_arithmetic_that_meets_a_subnormal_number_is_a_site(tmp_path):
    scale = APART + " double %s(union bits x) { volatile double y = x.real * 0.75; return y; }"
    top = "union bits { uint64_t whole; double real; };"
    top += "".join(scale % name for name in ("tiny", "normal", "public"))
    sign = """
        tiny((union bits){secret[0] + 1}), public((union bits){length + 1});
        normal((union bits){.real = secret[0]});
    """
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"], keys=2)
    assert (taint.status, functions("unresolved", taint)) == ("inconclusive", {"tiny"})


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
