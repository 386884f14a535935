"""Builds that are awkward for the tools, and must get the right verdict all the same."""

import platform
from pathlib import Path

import pytest
from sites_helpers import LOOK, examine, functions, shared_library, signer, studied

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs the native engine")
slow = pytest.mark.slow


@slow
def test_a_library_with_a_name_like_the_runtimes_is_examined(tmp_path):
    source = "volatile int cells[256];\nint look(int x) { return cells[x]; }"
    libs = shared_library(tmp_path, source, "c-2ed25519", "-g")
    path = signer(tmp_path, top="int look(int);", load="look(seed[0]);", libs=libs)
    assert functions("leak", *examine(path, keys=2)) == {"look"}


@slow
@pytest.mark.parametrize("mark", ["", "__attribute__((constructor))"], ids=["late", "at the start"])
def test_a_build_that_valgrind_cannot_run_gets_the_native_taint(tmp_path, mark):
    if "avx512f" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this processor has no avx512f")
    top = mark + ' static void wide(void) { __asm__("vpxord %zmm17, %zmm17, %zmm17"); }'
    (taint,) = examine(signer(tmp_path, top=top, sign="wide();"), ["taint"])
    assert (taint.status, taint.data["coverage"]["paths"]) == ("pass", ["default, on this CPU"])


@slow
@pytest.mark.parametrize(
    ("load", "sign", "status"),
    [
        ("assert(!RUNNING_ON_VALGRIND);", "", "pass"),
        (
            "assert(!RUNNING_ON_VALGRIND);",
            "staged[613] = *secret, look(staged + length % 614);",
            "fail",
        ),
        ("", "assert(!RUNNING_ON_VALGRIND);", "inconclusive"),
    ],
    ids=["clean", "a leak at one length", "an abort after the load"],
)
def test_a_library_that_refuses_valgrinds_processor_gets_the_native_taint(
    tmp_path, load, sign, status
):
    top = "#include <valgrind/valgrind.h>\nstatic uint8_t staged[614];" + LOOK % "look"
    path = signer(tmp_path, top=top, load=load, sign=sign)
    (taint,) = examine(path, ["taint"], keys=3, thorough=True)
    assert taint.status == status
    assert status != "pass" or 613 in taint.data["coverage"]["lengths"]
    assert "refused" not in taint.summary


@pytest.mark.parametrize(
    ("through", "status"), [("signature[i]", "pass"), ("secret[i % 32]", "inconclusive")]
)
def test_a_signature_may_lose_its_taint_only_once_it_is_made(tmp_path, through, status):
    top = """
        static uint8_t same[256];
        static __attribute__((noipa)) uint8_t copied(uint8_t x) { return same[x]; }
        __attribute__((constructor)) static void start(void) {
            for (int i = 0; i < 256; i++) same[i] = i;
        }
    """
    copying = f"for (int i = 0; i < 64; i++) {through} = copied({through});"
    toml = '[[accept]]\nfunction = "copied"\nreason = "The test is of the reach."'
    snippets = {"sign": copying} if status == "pass" else {"load": copying}
    (taint,) = examine(signer(tmp_path, top=top, toml=toml, **snippets), ["taint"], keys=2)
    assert taint.status == status
    assert (taint.data["tainted_signature_bytes"] == 64) is (status == "pass")


@slow
@pytest.mark.parametrize(("sign", "status"), [("", "pass"), ("sink = table[*secret];", "fail")])
def test_a_target_that_links_statically_is_examined(tmp_path, sign, status):
    path = signer(tmp_path, sign=sign, libs='"-static", "-lsodium", "-lpthread"')
    assert {check.status for check in examine(path, keys=2)} == {status}


@slow
def test_a_target_may_refuse_the_empty_message(tmp_path):
    path = signer(tmp_path, sign="if (!length) return EDLAB_ERROR;")
    (trace,) = examine(path, ["trace"], keys=2, thorough=True)
    assert trace.status == "pass" and min(trace.data["coverage"]["lengths"]) == 1
    assert "the target refused to sign 0 bytes" in trace.data["coverage"]["declined"]


def test_a_secret_mask_is_not_called_an_address(tmp_path):
    if "avx2" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this processor has no avx2")
    sign = """
        __asm__("vmovdqu %0, %%ymm1; vpmaskmovd %1, %%ymm1, %%ymm0; vzeroupper"
                : : "m"(secret), "m"(table) : "xmm0", "xmm1");
    """
    (trace,) = examine(signer(tmp_path, sign=sign), ["trace"], keys=2)
    (finding,) = trace.findings
    assert finding.summary.startswith("The mask or the address") and "blend" in finding.fix


def test_both_tools_blame_one_call_through_a_register(tmp_path):
    top = """
        static int (*volatile compare)(const void *, const void *, size_t) = memcmp;
        static __attribute__((noipa)) void calls(void) {
            register __typeof__(memcmp) *function __asm__("r15") = compare;
            __asm__("" : "+r"(function));
            sink = function(secret, (const void *)table, 32), sink = function(secret, secret, 0);
        }
    """
    (taint,) = examine(signer(tmp_path, top=top, sign="calls();"), ["taint"], keys=2)
    calls = {one["text"] for finding in taint.findings for one in finding.data["instructions"]}
    assert calls == {"call r15"}


@slow
def test_the_native_taint_alone_cannot_clear_a_constructors_draws(tmp_path):
    if "avx512f" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this processor has no avx512f")
    top = """
        static uint8_t mask;
        __attribute__((constructor)) static void start(void) { sink = getrandom(&mask, 1, 0); }
    """
    sign = 'sink = table[mask]; __asm__("vpxord %zmm17, %zmm17, %zmm17");'
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"])
    assert taint.status == "inconclusive"


def test_a_target_may_have_its_own_memcpy(tmp_path):
    top = """
        __attribute__((noipa)) void *memcpy(void *to, const void *from, size_t size) {
            for (size_t i = 0; i < size; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
            return to;
        }
    """
    sign = "uint8_t copy[64]; memcpy(copy, signature, 64 + table[0]), look(copy);"
    (taint,) = examine(signer(tmp_path, top=top + LOOK % "look", sign=sign), ["taint"], keys=2)
    assert (taint.status, functions("public", taint)) == ("pass", {"look"})


SCRUBS = """
    #include <pthread.h>
    #include <sys/wait.h>
    static pthread_t worker;
    static void watch(void) { close(0), close(1), close(2), sleep(5), _exit(0); }
    static void *scrub(void *_) { for (;;) sleep(600), sink = table[secret[0]]; }
    static void *greet(void *_) { return NULL; }
    __attribute__((constructor)) static void start(void) { %s; }
"""
STAYS = "pthread_create(&worker, NULL, scrub, NULL)"


@pytest.mark.parametrize(
    ("start", "toml", "status"),
    [
        (STAYS, "", "inconclusive"),
        (STAYS, '[[accept]]\nfunction = "background threads"\nreason = "Read."', "info"),
        ("pthread_create(&worker, NULL, greet, NULL), pthread_join(worker, NULL)", "", "pass"),
        ("if (!fork()) watch()", "", "inconclusive"),
        ("if (!fork()) fork() ? _exit(0) : watch(); wait(NULL)", "", "inconclusive"),
        ("if (!fork()) _exit(0); waitid(P_ALL, 0, NULL, WEXITED | WNOWAIT)", "", "pass"),
    ],
    ids=["it stays", "it is accepted", "it ends", "a child", "a daemon", "a child that ends"],
)
def test_a_task_that_outlives_the_start_up_is_no_pass(tmp_path, start, toml, status):
    checks = examine(signer(tmp_path, top=SCRUBS % start, toml=toml), keys=2)
    assert [check.status for check in checks] == [status] * 2


def test_the_collector_of_go_is_switched_off(tmp_path):
    load = 'assert(!strcmp(getenv("GOGC"), "off"));'
    with studied(signer(tmp_path, top="#include <stdlib.h>", load=load)) as study:
        assert study.tracer.outcome(study.case_set.base).ending is None
