"""Guards that a short value may set off by chance."""

from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest
from sites_helpers import APART, examine, functions, needs_native, signer, studied

from edlab.core.process import BreakdownError
from edlab.ct.sites import code, coincidences, guards, sequences, shadow
from edlab.ct.sites.harness import CaseError
from edlab.ct.sites.wire import RunResult

pytestmark = needs_native


@contextmanager
def with_guards(path):
    with studied(path) as study:
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        guards.find(study)
        yield study


def doubted_among(path):
    """The functions whose guards a coincidence sets off."""
    with with_guards(path) as study:
        assert all(site.guard for site in study.sites.values())
        coincidences.doubt_guards(study)
    return {code.function_name(at) for at, site in study.sites.items() if not site.guard}


def asserting(checks):
    return "".join(
        f"{APART} void {name}(const uint8_t *s) {{ assert({c}); }}" for name, c in checks.items()
    )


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
    balance = "volatile int more = 0; for (int i = 0; i < 64; i++) "
    balance += "more += (s[i / 8] >> i % 8 & 1) * 2 - 1"
    wide = balance.replace("int more", "long more")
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
        "weight": f"__builtin_popcountll({long}[0]) - 9u <= 55 - 9",
        "any_weight": f"__builtin_popcountll({long}[0]) - 1u < 64",
        "balance": f"({{ {balance}; more + 46u <= 2 * 46; }})",
        "long_high": f"({{ {wide}; more <= 46; }})",
        "long_low": f"({{ {wide}; more >= -46; }})",
        "any_long": f"({{ {wide}; more >= -64; }})",
        "any_balance": f"({{ {balance}; more + 64u <= 2 * 64; }})",
        "odd_digit": f"({{ volatile int digit = ({word}[0] % 32 | 1) - 16; digit + 15u <= 30; }})",
        "letter": f"({{ volatile unsigned c = '0' + {word}[0] % 16; c - '0' < 16; }})",
        "broad": f"{long}[0]",
        "same": f"{word}[0] == {word}[8]",
        "flag": "!sodium_is_zero(s, 32)",
        "all_words": f"({{ volatile uint32_t any = {every}; any; }})",
    }
    top = asserting(checks)
    sign = "uint8_t b[64]; crypto_hash_sha256(b, secret, 32), memcpy(b + 32, b, 32);"
    sign += "".join(f"{name}(b);" for name in checks)
    top += f"{APART} void second_caller(uint64_t x) {{ assert(x); }}"
    sign += "second_caller(*(uint64_t *)b), second_caller(*(uint32_t *)b * 77 >> 8);"
    doubted = doubted_among(signer(tmp_path, top=top, sign=sign))
    sound = {"reduced", "broad", "same", "flag", "all_words", "no_carry"}
    sound |= {"fits", "kept_fit", "added_fit", "is_rest", "biased", "any_weight", "letter"}
    sound |= {"any_balance", "any_long", "odd_digit"}
    assert doubted == {*checks, "second_caller"} - sound


@pytest.mark.slow
def test_a_guard_that_two_short_values_set_off_by_being_equal_is_doubted(tmp_path):
    word, long = "((const volatile uint32_t *)s)", "((const volatile uint64_t *)s)"
    busy = "uint8_t other[64]; crypto_hash_sha512(other, s, 32);"
    limb = f"((int){word}[0] >> 6)"
    top = f"""
        uint64_t kept_field;
        {APART} int order(uint32_t a, uint32_t b) {{ return (a > b) - (a < b); }}
        {APART} uint64_t mixed(uint64_t x) {{ return x * 0x9e3779b97f4a7c15; }}
        {APART} int is_set(uint64_t x) {{ return ((mixed(x) >> 32) + 0xffffffff) >> 32; }}
        {APART} int status(const uint8_t *s) {{ int is = is_set(*{long}); {busy} return 2 * is; }}
    """
    checks = {
        "earlier_call": f"({{ static uint32_t last = 1; uint32_t tag = {word}[0] * 77 >> 8; "
        f"volatile _Bool is_new = tag != last; last = tag; {busy} is_new; }})",
        "in_message": f"{word}[0] * 77 != {word}[16]",
        "three_ways": f"order({word}[0] * 77, 0x40000007)",
        "cut_short": f"(uint32_t)mixed({long}[0])",
        "below_one": f"({{ volatile int is = (uint32_t)mixed({long}[0]) ? 5 : 7; is == 5; }})",
        "wide_field": f"(kept_field = mixed({long}[0]) & 0xffffff00000)",
        "nine_nibbles": f"mixed({long}[0]) >> 28 != 0x987654321",
        "in_a_helper": f"({{ int is_fit = is_set({long}[0]); {busy} is_fit; }})",
        "handed_on": "status(s)",
        "signed_sum": f"({{ int sum; !__builtin_add_overflow({limb}, {limb} ^ 5, &sum); }})",
        "signed_range": f"{limb} + 36909875u <= 2 * 36909875",
        "long_values": f"{long}[0] != {long}[1]",
    }
    sign = "uint8_t b[68] = {0}; memcpy(b + 64, message, 4);"
    sign += "crypto_generichash(b, 64, message, length, secret, 32);"
    sign += "".join(f"{name}(b);" for name in checks)
    path = signer(tmp_path, top=top + asserting(checks), sign=sign)
    assert doubted_among(path) == {*checks} - {"signed_sum", "signed_range", "long_values"}


@pytest.mark.slow
def test_a_load_may_leave_a_flag_for_signing_to_test(tmp_path):
    flags = {
        "compared": "(uint32_t)x != 77",
        "computed": "((x >> 32) + 0xffffffff) >> 32",
        "long_enough": "(x | -x) >> 63",
    }
    top = "".join(
        f"static int is_{name}; {APART} void set_{name}(uint64_t x) {{ is_{name} = {flag}; }}"
        for name, flag in flags.items()
    )
    top += asserting({name: f"is_{name}" for name in flags})
    load = "".join(f"set_{name}(*(uint64_t *)seed * 0x9e3779b97f4a7c15);" for name in flags)
    path = signer(tmp_path, top=top, load=load, sign="".join(f"{name}(0);" for name in flags))
    assert doubted_among(path) == {"compared", "computed"}


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["sse4_1", "avx2", "avx512vl"])
def test_a_guard_that_one_lane_of_a_vector_sets_off_is_doubted(tmp_path, flag):
    if flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor lacks {flag}")
    top = """
        typedef unsigned lanes __attribute__((vector_size(32), aligned(1)));
        #include <immintrin.h>
        #define FIRST _mm_loadu_si128((const void *)s)
        #define MATCHES(x) _mm_movemask_epi8(_mm_cmpeq_epi8(FIRST, _mm_set1_epi64x(x)))
        #define AT(n) (*(const lanes *)(s + n))
        #define ANY(test) ({ volatile lanes m = (lanes)(test); !sodium_is_zero((void *)&m, 32); })
    """
    checks = {
        "stuck": "!ANY(AT(0) == AT(32))",
        "constant": "!ANY(AT(0) == 0x12345678)",
        "small": "!ANY(AT(0) < 3)",
        "four_bytes": "(MATCHES(0x0123456789abcdef) & 15) != 15",
        "three_bytes": "(MATCHES(0x0123456789abcdef) & 28) != 28",
        "eight_bytes": "(MATCHES(0x0123456789abcdef) & 255) != 255",
        "masked": "!_mm_testz_si128(FIRST, _mm_set_epi32(0, 0, 0, -1))",
        "unmasked": "!_mm_testz_si128(FIRST, FIRST)",
        "all_zero": "ANY(AT(0) != 0)",
        "same": "!ANY(AT(0) != AT(64))",
        "bounded": "!ANY(AT(96) > 1 << 26)",
    }
    sign = "uint32_t b[32]; crypto_hash_sha512((void *)b, secret, 32);"
    sign += "for (int i = 0; i < 8; i++) b[16 + i] = b[i], b[24 + i] = b[i] >> 6;"
    sign += "".join(f"{name}((void *)b);" for name in checks)
    toml = f'cflags = ["-O2", "-g", "-m{flag.replace("_", ".")}"]'
    path = signer(tmp_path, top=top + asserting(checks), sign=sign, toml=toml)
    assert doubted_among(path) == {
        "stuck",
        "constant",
        "small",
        "four_bytes",
        "three_bytes",
        "masked",
    }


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
    with with_guards(signer(tmp_path, top=top, load=load, sign="narrow();")) as study:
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
    with with_guards(signer(tmp_path, sign=sign)) as study:
        coincidences.doubt_guards(study)
    assert numbers
    assert [site.sort()[0] for site in study.sites.values()] == ["guard"]


@pytest.mark.parametrize("fault", ["breakdown", "crash", "no entry"])
def test_a_guard_whose_values_cannot_be_logged_is_doubted(tmp_path, monkeypatch, fault):
    def break_down(*_):
        raise BreakdownError("ran longer than the recorder can hold")

    with with_guards(signer(tmp_path, sign="assert(*(uint64_t *)secret);")) as study:
        (site,) = study.sites.values()
        coincidences.doubt_guards(study)
        assert site.sort()[0] == "guard"
        if fault == "no entry":
            monkeypatch.setattr(study.tracer, "index", lambda _: 0)
        else:
            crash = fault == "crash" and (lambda *_: RunResult(ending=-11))
            monkeypatch.setattr(shadow, "follow", crash or break_down)
        with pytest.raises(CaseError) if fault == "crash" else nullcontext():
            coincidences.doubt_guards(study)
    assert site.sort()[0] == "unresolved"


@pytest.mark.parametrize(
    ("callers", "turns", "is_whole"), [(3, 1, True), (14, 1, False), (1, 5000, False)]
)
def test_ways_to_a_guard_that_are_not_tried_count_as_left_out(tmp_path, callers, turns, is_whole):
    top = f"{APART} void check(uint64_t x) {{ assert(x); }}"
    calls = "".join(f"check(*(volatile uint64_t *)secret + {n});" for n in range(callers))
    sign = f"for (int i = 0; i < {turns}; i++) {{ {calls} }}"
    with with_guards(signer(tmp_path, top=top, sign=sign)) as study:
        coincidences.doubt_guards(study)
    assert all("ways" not in cause for cause in +study.left_out) == is_whole


@pytest.mark.slow
@pytest.mark.parametrize(("mask", "status"), [("511", "fail"), ("-1ul", "pass")])
def test_a_guard_is_searched_where_another_caller_gives_it_few_bits(tmp_path, mask, status):
    top = f"{APART} void require(uint64_t tag) {{ assert(tag); }}"
    sign = "uint64_t d[8]; crypto_hash_sha512((void *)d, secret, 32), require(*d);"
    sign += f"if (length == 300) require(d[1] & {mask});"
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"], keys=2, thorough=True)
    assert taint.status == status
