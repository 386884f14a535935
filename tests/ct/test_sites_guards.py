"""Guards whose decision is taken apart from their test."""

import shutil
import subprocess

import pytest
from sites_helpers import APART, examine, functions, needs_native, signer, studied

from edlab.core.process import BreakdownError
from edlab.ct.sites import code, coincidences, guards, sequences, shadow
from edlab.ct.sites.steps import Call, Manner
from edlab.ct.sites.wire import RunResult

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


def fits(first, second):
    return f"({{ uint64_t sum; !__builtin_add_overflow({first}, {second}, &sum); }})"


def added(first, second):
    adds = '"add %2, %0; adc $0, %1" : "+r"(low), "+r"(high) : "r"(term) : "cc"'
    return f"({{ uint64_t low = {first}, term = {second}, high = 0; asm({adds}); !high; }})"


def kept(condition):
    return f"({{ volatile _Bool flag = {condition}; flag; }})"


@pytest.mark.slow
def test_a_guard_that_32_bits_of_a_derived_value_can_meet_is_doubted(tmp_path):
    word, long = "((const volatile uint32_t *)s)", "((const volatile uint64_t *)s)"
    every = " | ".join(f"{word}[{at}]" for at in range(8))
    busy = "uint8_t other[64]; crypto_hash_sha512(other, s, 32);"
    checks = {
        "narrow": f"{word}[0]",
        "first_test": f"{word}[0] || {long}[2]",
        "neighbours": f"{word}[0] != {word}[1]",
        "range": f"{word}[0] >= 256",
        "widened": f"({{ volatile uint64_t wider = {word}[0]; wider; }})",
        "three_bytes": 'sodium_memcmp(s, "abc", 3)',
        "wraps": f"({{ uint32_t sum; !__builtin_add_overflow({word}[0], 3, &sum); }})",
        "rounds": f"({{ int sum; !__builtin_add_overflow((int){word}[0], 8, &sum); }})",
        "late": f"({{ volatile int bad = !{word}[0]; {busy} !bad; }})",
        "crowded": f"({{ volatile int bad = !{word}[0]; sink = sodium_is_zero(s, 64); !bad; }})",
        "divisible": f"{long}[0] % 16777213",
        "reduced": f"({{ volatile uint64_t limb = {long}[0] >> 13; limb < 1ul << 51; }})",
        "no_carry": f"({{ volatile uint32_t a = {word}[0] / 2, b = a + {word}[1] / 2; b >= a; }})",
        "carries": fits(f"{long}[0] * 0x5812631a5cf5d3ed", f"{long}[1] >> 26"),
        "kept": kept(fits(f"{long}[0] * 0x5812631a5cf5d3ed", f"{long}[1] >> 26")),
        "added": added(f"{long}[0] * 0x5812631a5cf5d3ed", f"{long}[1] >> 26"),
        "added_fit": added(f"{long}[0] >> 1", f"{long}[1] >> 1"),
        "kept_fit": kept(fits(f"{long}[0] >> 1", f"{long}[1] >> 1")),
        "fits": fits(f"{long}[0] >> 1", f"{long}[1] >> 1"),
        "is_rest": fits(f"{long}[0]", f"~{long}[0] >> 1"),
        "biased": f"({{ volatile unsigned a = 0x7c0000 + {word}[0] / 8192; a > 9; }})",
        "broad": f"{long}[0]",
        "same": f"{word}[0] == {word}[8]",
        "flag": "!sodium_is_zero(s, 32)",
        "all_words": f"({{ volatile uint32_t any = {every}; any; }})",
    }
    top = "".join(
        f"{APART} void {name}(const uint8_t *s) {{ assert({c}); }}" for name, c in checks.items()
    )
    sign = "uint8_t b[64]; crypto_hash_sha256(b, secret, 32), memcpy(b + 32, b, 32);"
    sign += "".join(f"{name}(b);" for name in checks)
    top += f"{APART} void second_caller(uint64_t x) {{ assert(x); }}"
    sign += "second_caller(*(uint64_t *)b), second_caller(*(uint32_t *)b * 77 >> 8);"
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        assert all(site.guard for site in study.sites.values())
        coincidences.doubt_guards(study)
    doubted = {code.function_name(at) for at, site in study.sites.items() if not site.guard}
    sound = {"reduced", "broad", "same", "flag", "all_words", "no_carry"}
    sound |= {"fits", "kept_fit", "added_fit", "is_rest", "biased"}
    assert doubted == {*checks, "second_caller"} - sound


@pytest.mark.slow
def test_the_values_before_a_guard_are_tried_in_each_sequence_and_for_many_callers(tmp_path):
    top = "".join(f"{APART} void {name}(uint64_t x) {{ assert(x); }}" for name in "abc")
    sign = "uint64_t w[4]; crypto_hash_sha256((void *)w, secret, 32);"
    sign += "if (length == 300) a((uint32_t)*w * 77 >> 8), c(w[1]); else a(*w), sink++, c(w[2]);"
    sign += "".join(f"b(((volatile uint64_t *)w)[0] + {n});" for n in range(6))
    sign += "b((uint32_t)w[1] * 77 >> 8);"
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        study.take_on(sequences.brief([])[0])
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        coincidences.doubt_guards(study)
    found = {code.function_name(at): bool(site.guard) for at, site in study.sites.items()}
    assert found == {"a": False, "b": False, "c": True}


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "advice"), [("PRIVATE", "WIPEONFORK"), ("SHARED", "NORMAL")])
def test_a_key_may_lie_in_a_page_that_a_fork_wipes_or_shares(tmp_path, kind, advice):
    top = f"""
        #include <sys/mman.h>
        static volatile uint64_t *page;
        {APART} void broad(void) {{ assert(page[1]); }}
        {APART} void narrow(void) {{ uint32_t x = *(uint32_t *)page; broad(), assert(x); }}
    """
    load = f"""
        page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_{kind} | MAP_ANONYMOUS, -1, 0);
        madvise((void *)page, 4096, MADV_{advice}), crypto_hash_sha256((void *)page, seed, 32);
    """
    with studied(signer(tmp_path, top=top, load=load, sign="narrow();")) as study:
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        coincidences.doubt_guards(study)
    found = {code.function_name(at): bool(site.guard) for at, site in study.sites.items()}
    assert found == {"broad": True, "narrow": False}


@pytest.mark.slow
def test_a_public_value_that_is_rarely_zero_may_not_stop_the_signer(tmp_path):
    uses = {"aborts": "assert(x)", "divides": "sink = 9 / x", "counts": "if (!x) sink++"}
    top = "".join(f"{APART} void {name}(uint32_t x) {{ {use}; }}" for name, use in uses.items())
    sign = "".join(
        f"{name}(*(uint32_t *)(signature + 4 * {at}) * 77 >> 4);" for at, name in enumerate(uses)
    )
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"], keys=3, thorough=True)
    assert functions("unresolved", taint) == {"aborts", "divides"}
    assert functions("public", taint) == {"counts"}


def test_a_trial_settles_a_value_at_the_very_end_of_a_run(tmp_path, monkeypatch):
    sign = "volatile uint64_t sum = *(uint32_t *)secret * 77 >> 8; assert(sum < 1ul << 40);"
    numbers, fires = [], coincidences._Runs.fires
    monkeypatch.setattr(coincidences._Runs, "fires", lambda *a: numbers.append(a) or fires(*a))
    monkeypatch.setattr(coincidences._Runs, "_run_with", lambda *_: pytest.fail("a whole run"))
    with studied(signer(tmp_path, sign=sign)) as study:
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        coincidences.doubt_guards(study)
    assert numbers
    assert [site.sort()[0] for site in study.sites.values()] == ["guard"]


@pytest.mark.parametrize("fault", ["breakdown", "crash", "no entry"])
def test_a_guard_whose_values_cannot_be_logged_is_doubted(tmp_path, monkeypatch, fault):
    def break_down(*_):
        raise BreakdownError("ran longer than the recorder can hold")

    with studied(signer(tmp_path, sign="assert(*(uint64_t *)secret);")) as study:
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        (site,) = study.sites.values()
        coincidences.doubt_guards(study)
        assert site.sort()[0] == "guard"
        if fault == "no entry":
            monkeypatch.setattr(study.tracer, "index", lambda _: 0)
        else:
            crash = fault == "crash" and (lambda *_: RunResult(ending=-11))
            monkeypatch.setattr(shadow, "follow", crash or break_down)
        coincidences.doubt_guards(study)
    assert site.sort()[0] == "unresolved"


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


@pytest.mark.parametrize(
    ("callers", "turns", "is_whole"), [(3, 1, True), (14, 1, False), (1, 5000, False)]
)
def test_ways_to_a_guard_that_are_not_tried_count_as_left_out(tmp_path, callers, turns, is_whole):
    top = f"{APART} void check(uint64_t x) {{ assert(x); }}"
    calls = "".join(f"check(*(volatile uint64_t *)secret + {n});" for n in range(callers))
    sign = f"for (int i = 0; i < {turns}; i++) {{ {calls} }}"
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        coincidences.doubt_guards(study)
    assert all("ways" not in cause for cause in +study.left_out) == is_whole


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
