"""Guards whose decision is taken apart from their test."""

import shutil
import subprocess

import pytest
from sites_helpers import APART, examine, needs_native, signer, studied

from edlab.ct.sites import code, guards, sequences, shadow
from edlab.ct.sites.steps import Call, Manner

pytestmark = needs_native


def guarded(folder, calls=(), **snippets):
    """Each function with a tainted site, and whether all of its sites are guards."""
    with studied(signer(folder, **snippets)) as study:
        for call in calls:
            study.take_on(sequences.in_manner(call, Manner.USUAL))
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
    others = {code.function_name(at) for at, site in study.sites.items() if not site.guard}
    return {name: name not in others for name in map(code.function_name, study.sites)}


def test_memcmp_is_a_guard_only_if_every_difference_ends_the_signature(tmp_path):
    uses = {
        "aborts": "if (memcmp(secret, copy, size)) abort();",
        "repairs": "if (memcmp(secret, copy, size)) memcpy(secret, copy, 32);",
        "must_differ": "if (!memcmp(secret, secret + 1, size)) abort();",
    }
    top = "static uint8_t copy[32]; static volatile size_t size = 32;"
    top += "".join(f"{APART} void {name}(void) {{ {use} }}" for name, use in uses.items())
    sign = "".join(f"{name}();" for name in uses)
    found = guarded(tmp_path, top=top, load="memcpy(copy, seed, 32);", sign=sign)
    assert found == {"aborts": True, "repairs": False, "must_differ": False}


@pytest.mark.parametrize(
    ("then", "is_guard"),
    [("abort();", True), ("if (secret[9] | 1 << table[0]) abort();", False), ("sink++;", False)],
    ids=["aborts", "looks again", "goes on"],
)
def test_a_caller_may_end_the_process_on_a_guards_error(tmp_path, then, is_guard):
    top = f"""
        {APART} int is_zero(const uint8_t *s) {{
            if (*(const uint64_t *)s == 0) return sink = 7, 1;
            return 0;
        }}
    """
    found = guarded(tmp_path, top=top, sign=f"if (is_zero(secret)) {{ {then} }}")
    assert found["is_zero"] is is_guard


@pytest.mark.parametrize(
    ("then", "is_guard"),
    [
        ("panics();", True),
        ("if (table[0]) panics(); return EDLAB_ERROR;", True),
        ("if (table[0]) sink++; else panics();", False),
    ],
    ids=["always", "unless it refuses", "unless it recovers"],
)
def test_the_decisions_of_a_panic_need_not_be_inverted(tmp_path, then, is_guard):
    top = f"{APART} void panics(void) {{ {'if (table[1]) sink++;' * 60} abort(); }}"
    top += f"{APART} int is_zero(void) {{ return *(uint64_t *)secret ? 0 : (sink = 7, 1); }}"
    assert guarded(tmp_path, top=top, sign=f"if (is_zero()) {{ {then} }}") == {"is_zero": is_guard}


@pytest.mark.parametrize(
    ("ending", "is_guard"),
    [("abort()", True), ("longjmp(start, 1)", False)],
    ids=["ends", "goes on"],
)
def test_a_panic_may_outlast_its_trace(tmp_path, ending, is_guard):
    top = f"""
        #include <setjmp.h>
        static jmp_buf start;
        {APART} _Noreturn void panics(void) {{ for (int i = 1 << 23; i--;) sink++; {ending}; }}
        {APART} void checks(uint64_t *s) {{ if (!s[0]) panics(); sink++; if (!s[1]) panics(); }}
    """
    sign = "if (!setjmp(start)) checks((void *)secret);"
    assert guarded(tmp_path, top=top, sign=sign) == {"checks": is_guard}


def test_a_handler_behind_a_further_decision_may_recover(tmp_path):
    top = f"""
        #include <setjmp.h>
        static jmp_buf back;
        {APART} _Noreturn void raises(void) {{ if (table[1]) sink++; longjmp(back, 1); }}
        {APART} int check(void) {{
            if (*(uint64_t *)secret) return 0;
            if (sink++, table[0]) raises();
            return 1;
        }}
    """
    sign = "if (setjmp(back)) assert(table[2]); else if (check()) return EDLAB_ERROR;"
    assert guarded(tmp_path, top=top, sign=sign) == {"check": False}


def test_the_search_for_guards_stops_once_many_sites_are_unresolved(tmp_path, monkeypatch):
    monkeypatch.setattr(guards, "_MOST_DOUBTED", 1)
    top = f"{APART} void slow(void) {{ if (!*(uint64_t *)secret) sink++; }}"
    top += f"{APART} void sound(void) {{ assert(*(uint64_t *)secret); }}"
    found = guarded(tmp_path, top=top, sign="sound(), slow(), sound();")
    later = guarded(tmp_path / "later", top=top, sign="slow(), sound();")
    assert (found, later) == ({"sound": True, "slow": False}, {"slow": False, "sound": False})


@pytest.mark.parametrize(
    ("then", "is_guard"),
    [
        ("for (int i = 0; i < 64; i++) ((volatile uint8_t *)signature)[i] = 0;", True),
        ("for (int i = 0; i < 64; i++) if (table[i]) return sink++, EDLAB_OK;", False),
        ("for (int i = 0; i < 32; i++) if (secret[i] & 1) sink++;", False),
        ('if (table[0]) { fputs("fault", stderr); if (table[1]) abort(); }', True),
        ("if (table[0]) { sink++; if (table[1]) return sink = 2, EDLAB_OK; }", False),
        ("return !secret[9] ? EDLAB_OK : EDLAB_ERROR;", False),
    ],
    ids=["wipes", "may recover", "looks at the data", "may log", "deep", "with no branch"],
)
def test_nothing_on_the_way_to_a_refusal_may_lead_to_a_signature(tmp_path, then, is_guard):
    sign = f"if (!*(uint64_t *)secret) {{ {then} return EDLAB_ERROR; }}"
    assert guarded(tmp_path, sign=sign) == {"edlab_target_sign": is_guard}


@pytest.mark.parametrize(("then", "is_guard"), [("return EDLAB_ERROR;", True), ("sink++;", False)])
def test_each_caller_of_a_guard_must_refuse(tmp_path, then, is_guard):
    top = f"""
        {APART} int is_zero(void) {{ return *(uint64_t *)secret ? 0 : (sink = 7, 1); }}
        edlab_status edlab_target_sign_with_key(uint8_t *signature, const uint8_t *key,
                                                const uint8_t *message, size_t length) {{
            if (is_zero()) {{ {then} }}
            return crypto_sign_detached(signature, NULL, message, length, secret), EDLAB_OK;
        }}
    """
    refuses = "if (is_zero()) return EDLAB_ERROR;"
    found = guarded(tmp_path, [Call.SIGN, Call.SIGN_WITH_KEY], top=top, load=refuses, sign=refuses)
    assert found == {"is_zero": is_guard}


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
@pytest.mark.parametrize(("status", "is_guard"), [("1", True), ("0", False), ("!!s[9]", False)])
def test_a_check_may_throw_if_its_handler_refuses(tmp_path, status, is_guard):
    (tmp_path / "check.cpp").write_text(f"""
        #include <stdexcept>
        extern "C" __attribute__((noipa)) void check(const unsigned char *s) {{
            if (!*(const long *)s) throw std::runtime_error("a fault came to light");
        }}
        extern "C" int fails(const unsigned char *s) {{
            try {{ return check(s), 0; }} catch (const std::exception &) {{ return {status}; }}
        }}
    """)
    subprocess.run(["g++", "-O2", "-c", "check.cpp"], cwd=tmp_path, check=True)
    top, sign = "int fails(const uint8_t *);", "if (fails(secret)) return EDLAB_ERROR;"
    found = guarded(tmp_path, top=top, sign=sign, libs='"check.o", "-lsodium", "-lstdc++"')
    assert found == {"check": is_guard}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("rustc"), reason="Rust is not installed")
@pytest.mark.parametrize(
    ("status", "dropped", "is_guard"),
    [
        ("caught.unwrap_or(1)", "0", True),
        ("caught.unwrap_or(0)", "0", False),
        ("caught.unwrap_or_else(|_| if black_box(false) { black_box(0) } else { 1 })", "0", False),
        ("caught.unwrap_or(1)", "black_box(&[0; 256])[*self.0 as usize % 256]", False),
    ],
    ids=["refuses", "goes on", "may recover", "may look at the secret as it unwinds"],
)
def test_a_check_may_panic_if_whoever_catches_that_refuses(tmp_path, status, dropped, is_guard):
    (tmp_path / "check.rs").write_text(f"""
        use std::{{hint::black_box, panic::catch_unwind, sync::RwLock}};
        static LOCK: RwLock<()> = RwLock::new(());
        struct Report<'a>(&'a u64);
        impl Drop for Report<'_> {{
            fn drop(&mut self) {{ if black_box(false) {{ black_box({dropped}); }} }}
        }}
        #[no_mangle] #[inline(never)] fn check(s: &u64) -> u32 {{ assert!(*s != 0); 0 }}
        #[no_mangle] extern "C" fn fails(s: &u64) -> u32 {{
            let caught = catch_unwind(|| {{ let _held = (LOCK.read(), Report(s)); check(s) }});
            {status}
        }}
    """)
    command = ["rustc", "-O", "--crate-type=staticlib", "--allow=unused", "check.rs"]
    subprocess.run(command, cwd=tmp_path, check=True)
    top, sign = "int fails(const uint8_t *);", "if (fails(secret)) return EDLAB_ERROR;"
    found = guarded(tmp_path, top=top, sign=sign, libs='"libcheck.a", "-lsodium"')
    assert found == {"check": is_guard}


def test_a_runtime_helper_is_a_guard_only_if_its_other_side_traps(tmp_path):
    top = f"""
        long __addvdi3(long, long);
        {APART} void traps(const uint8_t *s) {{ sink = __addvdi3(*s, 1); }}
        {APART} void divides(const uint8_t *s) {{ sink = (unsigned __int128)-1 / (*s + 9 + sink); }}
    """
    found = guarded(tmp_path, top=top, sign="traps(secret), divides(secret);")
    assert found == {"traps": True, "divides": False}


def test_a_helper_that_jumps_to_a_slow_path_makes_no_guard(tmp_path):
    top = f"""
        #include <setjmp.h>
        static jmp_buf trap;
        {APART} _Noreturn void overflow(void) {{ longjmp(trap, 1); }}
        {APART} void narrow(const uint8_t *s) {{ if (*(const uint32_t *)s == 0) overflow(); }}
    """
    sign = "if (setjmp(trap)) assert(*(volatile uint32_t *)secret == 0); else narrow(secret);"
    assert guarded(tmp_path, top=top, sign=sign) == {"narrow": False}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "fill", "status"),
    [
        ("secret[0] != copy", "0", "pass"),
        ("(*(uint16_t *)secret & 1023) == 777", "0", "fail"),
        ("(*(uint16_t *)secret & 1023) == 777", "255", "fail"),
    ],
)
def test_to_wipe_the_signature_is_to_refuse(tmp_path, fault, fill, status):
    sign = f"if ({fault}) memset(signature, {fill}, 64);"
    path = signer(tmp_path, top="static volatile uint8_t copy;", load="copy = *seed;", sign=sign)
    (taint,) = examine(path, ["taint"])
    assert taint.status == status
    assert ("got no signature" in taint.summary) == (status == "fail")
