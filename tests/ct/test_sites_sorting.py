"""The sorting, on code that is built to fool it."""

import platform
import subprocess
from pathlib import Path

import pytest
from sites_helpers import (
    CLANG,
    HEDGED,
    examine,
    functions,
    kinds,
    needs_clang,
    needs_native,
    signer,
)

from edlab.core.errors import MissingToolError
from edlab.ct.sites.engines.valgrind import Valgrind

BRANCH = "static __attribute__((noipa)) void test(unsigned x) { if (x) sink++; }"
RARE = "(secret[0] | secret[1] << 8 | secret[2] << 16) == 0x5a5a5a"
OPENED = 'FILE *f = fopen("/dev/urandom", "rb"); sink = %s; fclose(f);'


@pytest.mark.parametrize(
    "sign",
    [
        pytest.param(
            f"test((signature[0] & 1) | ({RARE}));", id="a rare secret in a public branch"
        ),
        pytest.param(
            f"sink = 0; if ({RARE}) sink = 1; if (sink && secret[9]) abort();",
            id="an abort further on",
            marks=pytest.mark.slow,
        ),
        pytest.param(f"if ({RARE}) for (;;) sink++;", id="an endless loop", marks=pytest.mark.slow),
    ],
)
def test_a_rare_secret_branch_is_unresolved_whatever_it_looks_like(tmp_path, sign):
    taint, _ = examine(signer(tmp_path, top=BRANCH, sign=sign))
    assert (taint.status, kinds(taint)) == ("inconclusive", {"unresolved"})


def test_a_function_that_sees_both_public_and_secret_values_leaks(tmp_path):
    sign = "test(signature[0] & 1); test(secret[0] & 1); test(signature[32] & 1);"
    for check in examine(signer(tmp_path, top=BRANCH, sign=sign)):
        assert (check.status, functions("leak", check)) == ("fail", {"test"})


@pytest.mark.slow
def test_values_computed_from_public_ones_are_public(tmp_path):
    sign = """
        uint8_t digest[64];
        crypto_hash_sha512(digest, signature, 64);
        sink = table[digest[0] ^ secret[40] ^ (length ? message[0] : 0)];
        if (crypto_sign_verify_detached(signature, message, length, secret + 32)) sink++;
    """
    for check in examine(signer(tmp_path, sign=sign)):
        assert (check.status, kinds(check)) == ("pass", {"public"})


def test_trace_sorts_public_from_secret_without_valgrind(tmp_path):
    top = f"{BRANCH}\nstatic __attribute__((noipa)) void look(uint8_t x) {{ sink = table[x]; }}"
    path = signer(tmp_path, top=top, sign="test(signature[1] & 1); look(signature[0] ^ secret[0]);")
    (trace,) = examine(path, ["trace"])
    assert (functions("public", trace), functions("leak", trace)) == ({"test"}, {"look"})


def test_a_leak_in_the_c_library_is_put_down_to_its_caller(tmp_path):
    load = "static uint8_t copy[256]; memset(copy, 1, seed[0]); sink = copy[sink & 1];"
    for check in examine(signer(tmp_path, load=load, toml='cflags = ["-fno-builtin"]')):
        (leak,) = check.findings
        assert (leak.kind, leak.location.function) == ("leak", "edlab_target_load")
        assert "memset" in leak.location.excerpt and leak.data["through"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it uses x86-64's instructions")
def test_secret_divisions_are_found_in_memory_and_vector_operands(tmp_path):
    top = """
        static unsigned divisor;
        static __attribute__((noipa)) void in_memory(void) {
            unsigned low = ~0u, high = 0;
            __asm__ volatile("divl %2" : "+a"(low), "+d"(high) : "m"(divisor));
        }
        static __attribute__((noipa)) double in_vector(double x, double y) { return x / y; }
        static __attribute__((noipa)) unsigned by_length(unsigned x) { return 1000 / x; }
    """
    sign = "divisor = secret[0] | 1; in_memory(); in_vector(1, secret[1]); by_length(length + 1);"
    (trace,) = examine(signer(tmp_path, top=top, sign=sign), ["trace"])
    assert functions("leak", trace) == {"in_memory", "in_vector"}
    assert (len(trace.findings), trace.data["divisions_and_prefetches"]) == (2, 3)


def test_a_prefetch_of_a_secret_address_leaks(tmp_path):
    path = signer(tmp_path, load="__builtin_prefetch((const void *)&table[seed[0]]);")
    (trace,) = examine(path, ["trace"])
    assert [(one.kind, one.data["effect"]) for one in trace.findings] == [("leak", "address")]


@pytest.mark.slow
def test_a_public_bit_from_outside_its_encoding_is_not_called_a_leak(tmp_path):
    # −A is public, and its sign is the opposite of A's, but no buffer equal to A leads to it.
    load = """
        uint8_t a[64], negated[32];
        crypto_hash_sha512(a, seed, 32);
        a[0] &= 248, a[31] = (a[31] & 63) | 64;
        crypto_core_ed25519_scalar_negate(a, a);
        crypto_scalarmult_ed25519_base_noclamp(negated, a);
        test(negated[31] & 0x80);
    """
    (trace,) = examine(signer(tmp_path, top=BRANCH, load=load), ["trace"], keys=64)
    assert (trace.status, functions("unresolved", trace)) == ("inconclusive", {"test"})
    assert "bit 255 of A" in trace.findings[0].summary


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw",
    [
        "getrandom(noise, 32, 0)",
        "fread(noise, 32, 1, f)",
        "read(fileno(f), noise, 32)",
        "fread(noise, 1, 32 + table[0], f) + read(fileno(f), noise, 16 + table[0])",
    ],
    ids=["getrandom", "fread", "read", "fortified"],
)
def test_a_hedged_signer_whose_draws_are_supplied_is_sorted_like_any_other(tmp_path, draw):
    hedged, toml = HEDGED % OPENED % draw, 'cflags = ["-O2", "-D_FORTIFY_SOURCE=2"]'
    sign = "sink = table[signature[0]]; test(r[0] & 1);"
    _, trace = examine(signer(tmp_path, top=BRANCH, signer=hedged, sign=sign, toml=toml))
    assert functions("leak", trace) == {"test"}
    assert functions("public", trace) == {"edlab_target_sign"}
    assert "could not be chosen" in trace.summary


@pytest.mark.slow
def test_a_signer_whose_randomness_is_out_of_reach_never_passes_with_a_site(tmp_path):
    hedged = HEDGED % "syscall(SYS_getrandom, noise, 32, 0);"
    top, sign = "#include <sys/syscall.h>", "sink = table[r[0]];"
    path = signer(tmp_path, top=top, signer=hedged, sign=sign)
    taint, trace = examine(path)
    assert (taint.status, trace.status) == ("inconclusive", "inconclusive")
    assert "edlab_target_reseed" in " ".join(finding.summary for finding in taint.findings)


def test_what_varies_with_one_key_is_no_leak(tmp_path):
    (trace,) = examine(signer(tmp_path, sign="sink = table[getpid() & 255];"), ["trace"])
    assert (trace.status, kinds(trace)) == ("inconclusive", {"unresolved"})
    assert "same key" in trace.findings[0].summary


@needs_clang
def test_debug_information_that_valgrind_cannot_read_is_no_obstacle(tmp_path):
    for name in ("look", "other"):
        source = f"static volatile int cells[256];\nint {name}(int x) {{ return cells[x]; }}\n"
        (tmp_path / f"{name}.c").write_text(source)
    command = f"{CLANG} -O2 -gdwarf-5 -shared -fPIC look.c other.c -o libleak.so"
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    libs = '"-lsodium", "-L.", "-lleak"'
    path = signer(tmp_path, top="int look(int);", load="look(seed[0]);", libs=libs)
    (taint,) = examine(path, ["taint"], keys=2)
    assert [(one.kind, one.location.line) for one in taint.findings] == [("leak", 2)]


def test_a_stripped_library_shows_disassembly(tmp_path):
    (tmp_path / "leak.c").write_text(
        "volatile int cells[256];\n"
        "static __attribute__((noipa)) int hidden(int x) { return cells[x]; }\n"
        "int look(int x) { return hidden(x) + 1; }\n"
    )
    command = ["cc", "-O2", "-s", "-shared", "-fPIC", "leak.c", "-o", "libleak.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    libs = '"-lsodium", "-L.", "-lleak", "-s"'
    for check in examine(signer(tmp_path, top="int look(int);", load="look(seed[0]);", libs=libs)):
        (leak,) = check.findings
        assert (leak.location.module, leak.location.function) == ("libleak.so", None)
        assert "[" in leak.location.excerpt and "look" in leak.summary


@pytest.mark.skipif(" adx " not in Path("/proc/cpuinfo").read_text(), reason="it needs ADX")
def test_a_rare_branch_on_a_path_that_valgrind_hides_is_tainted(tmp_path):
    top = f"static __attribute__((noipa)) void with_adx(void) {{ if ({RARE}) sink++; }}"
    sign = 'if (__builtin_cpu_supports("adx")) with_adx();'
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"])
    assert (taint.status, functions("unresolved", taint)) == ("inconclusive", {"with_adx"})


ELSEWHERE = """
    #include <valgrind/valgrind.h>
    static __attribute__((noipa)) void hidden(void) { sink = table[secret[0]]; }
    static __attribute__((noipa)) void look(uint8_t x) { sink = table[x]; }
    static __attribute__((noipa)) void check(void) { assert(secret[0] | secret[1] | secret[2]); }
    static void (*volatile const paths[2])(void) = {hidden, check};
"""


@needs_native
def test_a_path_that_only_the_real_cpu_takes_is_traced(tmp_path):
    path = signer(tmp_path, top=ELSEWHERE, sign="paths[RUNNING_ON_VALGRIND]();")
    (trace,) = examine(path, ["trace"])
    assert (trace.status, functions("leak", trace)) == ("fail", {"hidden"})


def test_a_path_that_an_emulating_engine_missed_is_inconclusive(tmp_path, monkeypatch):
    monkeypatch.setattr("edlab.ct.sites.examine.start_engine", Valgrind.start)
    path = signer(tmp_path, top=ELSEWHERE, sign="if (!RUNNING_ON_VALGRIND) hidden();")
    (trace,) = examine(path, ["trace"])
    assert (trace.status, trace.data["engine"]) == ("inconclusive", "valgrind")
    assert "hidden" in functions("unresolved", trace) and "emulated" in trace.summary


@pytest.mark.slow
def test_sites_that_only_valgrind_reaches_are_sorted_on_its_path(tmp_path):
    sign = "if (RUNNING_ON_VALGRIND) hidden(), look(signature[0]), check();"
    taint, _ = examine(signer(tmp_path, top=ELSEWHERE, sign=sign))
    found = {one.location.function: one.kind for one in taint.findings}
    assert found == {"hidden": "leak", "look": "public", "check": "guard"}


def no_pkg_config():
    raise MissingToolError("pkg-config is not installed")


@needs_native
@pytest.mark.slow
def test_without_the_valgrind_engine_those_sites_stay_unresolved(tmp_path, monkeypatch):
    monkeypatch.setattr("edlab.ct.sites.engines.valgrind.build", no_pkg_config)
    taint, _ = examine(signer(tmp_path, top=ELSEWHERE, sign="if (RUNNING_ON_VALGRIND) hidden();"))
    assert (taint.status, kinds(taint)) == ("inconclusive", {"unresolved"})
    assert "pkg-config" in taint.findings[0].summary


@needs_native
def test_an_instruction_that_no_engine_knows_is_inconclusive(tmp_path, monkeypatch):
    monkeypatch.setattr("edlab.ct.sites.engines.valgrind.build", no_pkg_config)
    sign = '__asm__ volatile("push %%fs; pop %%rax" : : : "rax", "memory");'
    (trace,) = examine(signer(tmp_path, sign=sign), ["trace"])
    assert trace.status == "inconclusive" and "does not know, at harness+0x" in trace.summary


@needs_native
@pytest.mark.parametrize(
    "sign",
    [
        pytest.param("signal(SIGUSR1, leaks); raise(SIGUSR1);", id="in a signal's handler"),
        pytest.param(
            """
            static uint8_t code[4096] __attribute__((aligned(4096)));
            mprotect(code, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC);
            void (*const steps[])(int) = {rests, leaks};
            for (int i = 0; i < 2; i++) { /* mov rax, STEP; jmp rax */
                memcpy(code, "\\x48\\xb8........\\xff\\xe0", 12);
                memcpy(code + 2, &steps[i], 8);
                ((void (*volatile)(int))code)(0);
            }
            """,
            id="behind code that is rewritten",
        ),
    ],
)
def test_valgrind_takes_over_to_find_a_leak(tmp_path, sign):
    top = """
        #include <signal.h>
        #include <sys/mman.h>
        static void rests(int unused) {}
        static void leaks(int unused) { sink = table[secret[0]]; }
    """
    (trace,) = examine(signer(tmp_path, top=top, sign=sign), ["trace"], keys=2)
    assert (trace.data["engine"], functions("leak", trace)) == ("valgrind", {"leaks"})


@needs_native
@pytest.mark.slow
def test_a_pass_under_valgrinds_engine_says_what_was_not_tried(tmp_path):
    top = "#include <signal.h>\nstatic void rests(int unused) {}"
    path = signer(tmp_path, top=top, sign="signal(SIGUSR1, rests); raise(SIGUSR1);")
    (trace,) = examine(path, ["trace"], keys=2, thorough=True)
    assert trace.data["gates"] is None and "left out gates, inversions, settings" in trace.summary


@needs_native
@pytest.mark.slow
def test_the_search_finds_a_rare_count_of_a_string_instruction(tmp_path):
    sign = """
        uint8_t hash[64];
        void *to = (void *)table;
        crypto_hash_sha512(hash, secret, 32);
        size_t count = 1 + !(*(uint16_t *)(hash + 50) >> 5);
        __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(0) : "memory");
    """
    (taint,) = examine(signer(tmp_path, sign=sign), ["taint"], keys=3)
    assert functions("leak", taint) == {"edlab_target_sign"}
