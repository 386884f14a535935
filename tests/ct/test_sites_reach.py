"""What taint and trace must reach: other calls, threads and children, rare keys, the runtime."""

import platform
from itertools import pairwise, product
from pathlib import Path

import pytest
from sites_helpers import HEDGED, LOOK, examine, functions, kinds, shared_library, signer

from edlab.ct.sites import sequences, study
from edlab.ct.sites.steps import SIGNING_CALLS, Call
from edlab.ct.sites.wire import MAX_STEPS

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs the native engine")
slow = pytest.mark.slow

TASKS = """
    #include <pthread.h>
    #include <sys/wait.h>
    static __attribute__((noipa)) void *work(void *unused) { %s; return NULL; }
"""
IN_THREAD = "pthread_t t; pthread_create(&t, NULL, work, NULL); pthread_join(t, NULL);"
IN_CHILD = "pid_t child = fork(); if (!child) work(NULL), _exit(0); waitpid(child, NULL, 0);"


def statuses(checks):
    return [check.status for check in checks]


@pytest.mark.parametrize("start", [IN_THREAD, IN_CHILD], ids=["thread", "child"])
def test_a_leak_in_a_thread_or_a_child_is_found_by_both_tools(tmp_path, start):
    path = signer(tmp_path, top=TASKS % "sink = table[secret[0]]", sign=start)
    for check in examine(path, keys=2):
        assert (check.status, functions("leak", check)) == ("fail", {"work"})


@slow
@pytest.mark.parametrize("start", [IN_THREAD, IN_CHILD], ids=["thread", "child"])
def test_clean_work_in_a_thread_or_a_child_passes(tmp_path, start):
    checks = examine(signer(tmp_path, top=TASKS % "sink ^= secret[0]", sign=start))
    assert (statuses(checks), kinds(*checks)) == (["pass", "pass"], set())


@slow
def test_a_division_in_a_child_is_compared(tmp_path):
    path = signer(tmp_path, top=TASKS % "sink = ~0u / (secret[0] | 1)", sign=IN_CHILD)
    assert functions("leak", *examine(path, ["trace"])) == {"work"}


@pytest.mark.parametrize("call", ["ctx", pytest.param("ph", marks=slow)])
def test_a_leak_in_ed25519ctx_or_ed25519ph_alone_is_found(tmp_path, call):
    sources = Path(__file__).parents[2] / "impl"
    glue = (sources.parent / "adapters/edlab/glue.c").read_text()
    (tmp_path / "glue.c").write_text(f"""
        #define edlab_target_load plain_load
        #define edlab_target_sign_{call} plain_sign
        {glue}
        #undef edlab_target_load
        #undef edlab_target_sign_{call}
        static volatile uint8_t table[256], kept;
        edlab_status edlab_target_load(uint8_t *key, const uint8_t *seed) {{
            return kept = seed[0], plain_load(key, seed);
        }}
        edlab_status edlab_target_sign_{call}(uint8_t *out, const uint8_t *context, size_t size,
                                              const uint8_t *message, size_t length) {{
            return table[kept]++, plain_sign(out, context, size, message, length);
        }}
    """)
    (tmp_path / "target.toml").write_text(f"""
        sources = ["glue.c", "{sources}/src/*.c"]
        include = ["{sources}/include"]
        cflags = ["-DEDLAB_BACKEND_PORTABLE", "-DEDLAB_PROFILE_SMALL"]
    """)
    (trace,) = examine(str(tmp_path / "target.toml"), ["trace"], keys=2)
    assert functions("leak", trace) == {f"edlab_target_sign_{call}"}
    assert f"sign_{call}" in trace.data["coverage"]["operations"]


@slow
@pytest.mark.parametrize(
    "dispatch",
    [
        pytest.param(
            "switch (length % 1000) { case 700: sink = 1; break; case 701: sink += 2; break;"
            "case 702: sink ^= 3; break; case 703: sink = look(secret); break;"
            "case 704: sink |= 5; break; case 705: sink &= 6; break; }",
            id="a jump table",
        ),
        pytest.param(
            "static int (*volatile ways[2])(const uint8_t *) = {rest, look};"
            "ways[length == 703](secret);",
            id="a pointer into another library",
        ),
    ],
)
def test_a_path_behind_an_indirect_jump_is_found_at_its_length(tmp_path, dispatch):
    source = "volatile int cells[256];\nint look(const unsigned char *s) { return cells[*s]; }"
    top = "int look(const uint8_t *);\nstatic int rest(const uint8_t *s) { return 0; }"
    path = signer(
        tmp_path, top=top, sign=dispatch, libs=shared_library(tmp_path, source, "far", "-g")
    )
    for check in examine(path, keys=4, thorough=True):
        assert functions("leak", check) == {"look"} and 703 in check.data["coverage"]["lengths"]


@slow
@pytest.mark.parametrize(
    ("load", "sign"),
    [
        pytest.param(
            "static uint8_t ids[16][32], used; int at = 0;"
            "while (at < used && memcmp(ids[at], public_key, 32)) at++;"
            "if (at == 16) look(secret); else used += at == used, memcpy(ids[at], public_key, 32);",
            "",
            id="a cache of keys that fills",
        ),
        pytest.param("", "if (length >> 20) look(secret);", id="a mebibyte"),
        pytest.param(
            "",
            "if (length > 64 && message[0] == 32 && message[9] == 32 && message[63] == 32)"
            "look(secret);",
            id="a message of spaces",
        ),
        pytest.param(
            "",
            "static uint8_t zero[1]; const uint8_t *volatile from[] = {zero, secret};"
            "look(from[length == 613]);",
            id="a length that picks a pointer and runs no new code",
        ),
    ],
)
def test_a_leak_that_needs_an_unusual_call_is_found(tmp_path, load, sign):
    (taint,) = examine(
        signer(tmp_path, top=LOOK % "look", load=load, sign=sign), ["taint"], 4, True
    )
    assert (taint.status, functions("leak", taint)) == ("fail", {"look"})


def test_the_sweep_has_each_call_after_each_and_signs_messages_again():
    runs = [one.steps for one in sequences.sweeps(SIGNING_CALLS, MAX_STEPS)]
    successions = {(first.call, then.call) for steps in runs for first, then in pairwise(steps)}
    assert successions >= set(product(SIGNING_CALLS, repeat=2))
    triples = (steps[at : at + 3] for steps in runs for at in range(len(steps) - 2))
    assert any(a == c != b and a.call is b.call is Call.SIGN for a, b, c in triples)


@pytest.mark.parametrize(
    ("sign", "said"),
    [
        ("assert(secret[0] != 7 || secret[1] & 3);", "SIGABRT"),
        pytest.param(
            "if (secret[0] + secret[1] < 9) return sink++, EDLAB_ERROR;", "no signa", marks=slow
        ),
    ],
)
def test_a_guard_that_fires_is_a_failure_with_its_input(tmp_path, sign, said):
    taint, _ = examine(signer(tmp_path, sign=sign), keys=2)
    failure = taint.findings[0]
    assert (taint.status, failure.kind) == ("fail", "crash") and said in failure.summary
    first, second = bytes.fromhex(failure.inputs[0]["seed"])[:2]
    assert (first == 7 and not second & 3) or first + second < 9
    assert "guard" not in kinds(taint)


@slow
def test_a_length_that_memcheck_did_not_survive_is_no_pass(tmp_path):
    sign = "int *volatile to[2] = {(int *)&sink}; *to[RUNNING_ON_VALGRIND & (length == 613)] = 0;"
    path = signer(tmp_path, top="#include <valgrind/valgrind.h>", sign=sign)
    (taint,) = examine(path, ["taint"], 2, thorough=True)
    assert taint.status == "inconclusive" and 613 not in taint.data["coverage"]["lengths"]


def test_sorting_stops_some_time_after_a_leak_and_calls_the_rest_unresolved(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "_TWINS_EVENTS_AFTER_A_LEAK", 0)
    path = signer(tmp_path, top=LOOK % "look", sign="look(secret); sink = table[signature[0]];")
    (taint,) = examine(path, ["taint"], 4)
    assert (taint.status, functions("leak", taint)) == ("fail", {"look"})
    assert functions("unresolved", taint) == {"edlab_target_sign"}


@slow
def test_a_crash_at_one_length_is_a_failure_with_that_message(tmp_path):
    (trace,) = examine(signer(tmp_path, sign="assert(length != 613);"), ["trace"], 2, thorough=True)
    assert (trace.status, trace.findings[0].data["calls"]) == ("fail", "load, sign 613 bytes")


@slow
@pytest.mark.parametrize(
    ("sign", "thorough"),
    [
        pytest.param(
            "sink = 3 + !((secret[0] ^ 7) | (secret[1] & 3)); sink = ~0u / sink;",
            False,
            id="a rare divisor",
        ),
        pytest.param(
            "volatile uint8_t at = secret[0]; if (length != 613) at = 0; sink = table[at];",
            True,
            id="a mask that one length skips",
        ),
        pytest.param(
            """
            static volatile uint8_t almost[32], is_over;
            is_over = !((secret[0] ^ 7) | (secret[1] & 3));
            for (int i = 0; i < 32; i++) almost[i] = signature[32 + i] | (i == 31) * is_over << 7;
            if (almost[31] & 128) sink++;
            """,
            False,
            id="a rare correction to S",
        ),
    ],
)
def test_what_every_sampled_run_does_alike_may_still_leak(tmp_path, sign, thorough):
    taint, _ = examine(signer(tmp_path, sign=sign), thorough=thorough)
    assert (taint.status, functions("leak", taint)) == ("fail", {"edlab_target_sign"})


@slow
@pytest.mark.parametrize(
    ("condition", "keys"),
    [("secret[32] < 8", 64), ("signature[32] == 0 && signature[33] < 64", 4)],
    ids=["one of the sampled keys", "a key that only the search finds"],
)
def test_a_leak_behind_a_rare_public_branch_is_found(tmp_path, condition, keys):
    path = signer(tmp_path, top=LOOK % "look", sign=f"if ({condition}) look(secret);")
    taint, _ = examine(path, keys=keys)
    assert (taint.status, functions("leak", taint)) == ("fail", {"look"})


@slow
def test_public_work_behind_a_rare_public_branch_passes(tmp_path):
    checks = examine(
        signer(tmp_path, top=LOOK % "look", sign="if (!signature[0]) look(signature + 1);")
    )
    assert (statuses(checks), functions("leak", *checks)) == (["pass", "pass"], set())
    assert "look" in functions("public", *checks)


@slow
def test_a_fault_check_that_returns_an_error_is_a_guard(tmp_path):
    load = "memcpy(copy, seed, 32);"
    sign = "if (sodium_memcmp(copy, secret, 32)) return memset(signature, 0, 64), EDLAB_ERROR;"
    checks = examine(signer(tmp_path, top="static uint8_t copy[32];", load=load, sign=sign))
    assert (statuses(checks), kinds(*checks)) == (["pass", "pass"], {"guard"})


@slow
def test_a_hedged_signer_that_verifies_itself_passes(tmp_path):
    sign = "if (crypto_sign_verify_detached(signature, message, length, secret + 32)) abort();"
    path = signer(tmp_path, signer=HEDGED % "getrandom(noise, 32, 0);", sign=sign)
    checks = examine(path, thorough=True)
    assert statuses(checks) == ["pass", "pass"] and kinds(*checks) <= {"public", "guard"}


@slow
def test_what_a_runtime_draws_as_it_starts_is_no_secret(tmp_path):
    top, load = (
        "static uint8_t salt[1], has_salt;",
        "if (!has_salt) has_salt = getrandom(salt, 1, 0);",
    )
    checks = examine(signer(tmp_path, top=top, load=load, sign="sink = table[salt[0]];"))
    assert (statuses(checks), kinds(*checks)) == (["pass", "pass"], set())


def test_packed_divisions_and_system_calls_and_the_callers_of_helpers(tmp_path):
    top = """
        typedef float lanes __attribute__((vector_size(16)));
        typedef unsigned __int128 wide;
        #define APART static __attribute__((noipa))
        APART lanes packed(lanes x, lanes y) { return x / y; }
        APART void seeks(long to) { sink = lseek(-1, to, SEEK_SET); }
        APART int compares(const void *a, const void *b, size_t size) { return memcmp(a, b, size); }
        APART void reduces(wide x, wide y) { sink = x % y; }
        APART void counts(wide x, wide y) { sink = 1 + x % y; }
    """
    sign = """
        packed((lanes){1, 1, 1, 1}, (lanes){1, 1, 1, secret[0]});
        seeks(secret[1]);
        uint8_t marks[32] = {0}, zeros[32] = {0};
        for (int i = 0; i < 32; i++) marks[i] = secret[i] & secret[31 - i] & 1;
        compares(marks, zeros, 32);
        counts(length, 7), reduces(secret[2] | secret[3] << 8, 1021);
    """
    _, trace = examine(signer(tmp_path, top=top, sign=sign))
    found = {one.location.function: one.data["effect"] for one in trace.findings}
    assert kinds(trace) == {"leak"} and found.pop("compares")
    assert found == {"packed": "division", "seeks": "system call", "reduces": "division"}


@slow
def test_a_secret_that_lies_just_past_a_string_taints_nothing(tmp_path):
    top = 'static struct { char name[4]; uint8_t seed[32]; } kept = {"key"};'
    load = 'memcpy(kept.seed, seed, 32); sink = strcmp(kept.name, "key");'
    path = signer(tmp_path, top=top, load=load, toml='cflags = ["-fno-builtin"]')
    (taint,) = examine(path, ["taint"])
    assert (taint.status, taint.findings) == ("pass", [])
