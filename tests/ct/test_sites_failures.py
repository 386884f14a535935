"""Signers whose way out of a failed allocation, write or lock has a leak, or has none."""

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

from edlab.ct.sites import failures, shadow
from edlab.ct.sites.steps import Failure

pytestmark = needs_native

TOP = f"""{LOOK % "look"}{LOOK % "look_again"}
    #include <errno.h>
    #include <fcntl.h>
    #include <pthread.h>
    #include <stdlib.h>
    static int journal;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    __attribute__((constructor)) static void init(void) {{ journal = open("/dev/null", O_WRONLY); }}
    {APART} int has_room(void) {{ void *volatile p = malloc(9); return free(p), p != NULL; }}
    static void report(void *what) {{ look(what); }}
    static const uint8_t *left;
    __attribute__((destructor)) static void end(void) {{ if (left) look(left); }}
"""
WAYS_OUT = {
    "memory": "if (!has_room()) return look(%s), EDLAB_ERROR;",
    "a later allocation": "has_room(), has_room(); if (has_room() + has_room() == 1) look(%s);",
    "within the C library": 'char *volatile p = strdup("a"); if (!p) look(%s); free(p);',
    "a full disk": 'if (write(journal, "a", 1) < 0 && errno == ENOSPC) look(%s);',
    "an interruption": 'while (write(journal, "a", 1) < 0 && errno == EINTR) look(%s);',
    "a busy lock": "if (pthread_mutex_trylock(&lock)) look(%s); else pthread_mutex_unlock(&lock);",
    "no randomness": "uint8_t id; if (getrandom(&id, 1, 0) < 0) look(%s);",
    "the next call": "static int was_bad; if (was_bad) look(%s); was_bad = !has_room();",
    "a long message": "if (length > 9000 && !has_room()) return look(%s), EDLAB_ERROR;",
    "a broken disk": 'if (write(journal, "a", 1) < 0) look(errno == EIO ? %s : secret + 32);',
    "a full pipe": 'if (write(journal, "a", 1) < 0 && errno == EAGAIN) look(%s);',
    "a short write": 'if (write(journal, "abc", 3) == 1) look(%s);',
    "exit": "if (!has_room()) return left = %s, EDLAB_ERROR; left = NULL;",
    "a late cancellation": """
        static uint8_t job[1];
        pthread_cleanup_push(report, job);
        sink = write(journal, "a", 1), *job = *%s, sink = write(journal, "b", 1), *job = 0;
        pthread_cleanup_pop(0);
    """,
    "a cancelled thread": """
        pthread_cleanup_push(report, %s);
        sink = write(journal, "a", 1);
        pthread_cleanup_pop(0);
    """,
}


def watched(path):
    with studied(path, thorough=True) as study:
        steps = [step for one in failures.to_watch(study) for step in one.steps if step.failure]
    return {(one.failure, one.chance) for one in steps if one.length == 32}, +study.left_out


def test_each_call_that_can_fail_does_so_in_each_way_that_it_can(tmp_path):
    sign = 'if (!has_room() || write(journal, "abc", 3) < 0) return EDLAB_ERROR;'
    expected = {(Failure.A_LASTING_FAILURE, 0), (Failure.A_PASSING_FAILURE, 0)}
    expected |= {(kind, 1) for kind in Failure if kind not in (0, Failure.A_CANCELLATION)}
    assert watched(signer(tmp_path, top=TOP, sign=sign)) == (expected, {})


@pytest.mark.parametrize(
    "call", ["sink = !getcwd(text, sizeof text)", "uname((void *)text)", "sink = 0"]
)
def test_the_kernels_answer_takes_the_place_of_a_secret(tmp_path, call):
    sign = f"char text[4096]; *text = *secret, {call}, look((uint8_t *)text);"
    with studied(signer(tmp_path, top=TOP + "#include <sys/utsname.h>", sign=sign)) as study:
        assert bool(shadow.run(study.tracer, [study.case_set.base]).sightings) == (
            call == "sink = 0"
        )


def test_a_fortified_call_fails_too(tmp_path):
    sign = "char text[9]; sink = pread(0, text, table[0], 0);"
    steps, _ = watched(signer(tmp_path, sign=sign, toml='cflags = ["-D_FORTIFY_SOURCE=2"]'))
    assert (Failure.A_LASTING_FAILURE, 0) in steps


def test_a_signer_that_calls_nothing_has_no_failures(tmp_path):
    assert watched(signer(tmp_path)) == (set(), {})


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"sign": "if (!has_room()) abort();"}, "stops or signs wrongly"),
        ({"sign": "signature[40] ^= !has_room();"}, "stops or signs wrongly"),
        ({"signer": HEDGED % "if (getrandom(noise, 32, 0) < 0) return EDLAB_ERROR;"}, "hedged"),
        ({"signer": HEDGED % "getrandom(noise, 32, 0);"}, "cannot be repeated"),
    ],
)
def test_a_failure_that_cannot_be_judged_is_left_out_by_name(tmp_path, parts, cause):
    steps, (left_out,) = watched(signer(tmp_path, top=TOP, **parts))
    assert not steps
    assert cause in left_out


def test_a_shared_librarys_calls_fail_too_and_only_in_that_step(tmp_path):
    source = "#include <stdlib.h>\nint fits(void) { void *volatile p = malloc(9); return !!p; }"
    sign, libs = "if (!fits()) return EDLAB_ERROR;", shared_library(tmp_path, source)
    with studied(signer(tmp_path, top="int fits(void);", sign=sign, libs=libs)) as study:
        outcome = study.tracer.outcome(study.case_set.case(next(failures.to_watch(study))))
    assert [one.is_ok for one in outcome.steps] == [True, False, True]


@pytest.mark.slow
@pytest.mark.parametrize("sign", WAYS_OUT.values(), ids=WAYS_OUT)
def test_a_leak_on_a_way_out_gets_a_witness(tmp_path, sign):
    sign = "look_again(signature), look_again(signature + 32);" + sign % "secret"
    checks = examine(signer(tmp_path, top=TOP, sign=sign), keys=3, thorough=True)
    assert [one.status for one in checks] == ["fail", "fail"]
    assert functions("leak", *checks) == {"look"}


@pytest.mark.slow
@pytest.mark.parametrize("way", ["memory", "a cancelled thread"])
def test_a_signature_that_a_failure_withholds_is_public(tmp_path, way):
    sign = "look_again(signature + 32);" + WAYS_OUT[way] % "signature"
    checks = examine(signer(tmp_path, top=TOP, sign=sign), keys=3, thorough=True)
    assert ([one.status for one in checks], kinds(*checks)) == (["pass", "pass"], {"public"})
    assert "in which the C library was made to fail" in checks[0].summary


@pytest.mark.slow
@pytest.mark.parametrize(("used", "status"), [("secret", "fail"), ("public_key", "pass")])
def test_a_load_may_fail_too(tmp_path, used, status):
    load = "look_again(public_key);" + WAYS_OUT["memory"] % used
    checks = examine(signer(tmp_path, top=TOP, load=load), keys=3, thorough=True)
    assert [one.status for one in checks] == [status, status]
    assert "look_again" in functions("public", *checks)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("load", "sign"),
    [
        ("if (!has_room()) return left = secret, EDLAB_ERROR;", "if (left) look(left), left = 0;"),
        ("static int loads; if (!loads++ && !has_room()) look(secret);", ""),
    ],
    ids=["the signature after it", "the first of a process"],
)
def test_a_leak_of_a_failed_load_gets_a_witness(tmp_path, load, sign):
    top = TOP.replace("__attribute__((destructor)) static", "")
    (taint,) = examine(signer(tmp_path, top=top, load=load, sign=sign), ["taint"], 3, True)
    assert functions("leak", taint) == {"look"}
