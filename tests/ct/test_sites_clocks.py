"""Signers that read the clock."""

import pytest
from sites_helpers import LOOK, examine, inputs, needs_native, signer, studied

from edlab.ct.sites import harness, hidden, sequences
from edlab.ct.sites.steps import Call, Manner
from edlab.resolve import resolve


def test_reading_the_clock_is_no_site(tmp_path):
    sign = "struct timespec t; for (int i = 0; i < 20000; i++) clock_gettime(CLOCK_MONOTONIC, &t);"
    (trace,) = examine(signer(tmp_path, top="#include <time.h>", sign=sign), ["trace"])
    assert (trace.status, trace.findings) == ("pass", [])


@needs_native
@pytest.mark.parametrize(("added", "found"), [("0", set()), ("*secret", {"leak"})])
def test_a_signer_may_log_the_time_and_how_long_it_took(tmp_path, added, found):
    top = "#include <sys/time.h>\n#include <time.h>"
    sign = f"""
        struct timespec fine;
        struct timeval coarse;
        const clock_t start = clock();
        clock_gettime(CLOCK_MONOTONIC, &fine), gettimeofday(&coarse, NULL);
        assert(coarse.tv_sec > 1700000000 && time(NULL) - coarse.tv_sec < 2 && clock() > start);
        sink = table[(fine.tv_nsec + coarse.tv_usec + start + {added}) % 251];
    """
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        study.take_on(sequences.in_manner(Call.SIGN, Manner.ON_A_NEW_THREAD))
        study.run(lambda _: None)
    assert {site.sort()[0] for site in study.sites.values()} == found


def test_a_target_that_starts_a_thread_gets_the_real_time(tmp_path):
    top = "#include <pthread.h>\nstatic void *naps(void *_) { return usleep(50000), NULL; }"
    sign = """
        struct timespec before, after;
        pthread_t thread;
        pthread_create(&thread, NULL, naps, NULL), clock_gettime(CLOCK_MONOTONIC, &before);
        usleep(50000), clock_gettime(CLOCK_MONOTONIC, &after), pthread_join(thread, NULL);
        assert((after.tv_sec - before.tv_sec) * 1e9 + after.tv_nsec - before.tv_nsec >= 5e7);
    """
    target = resolve(signer(tmp_path, top=top, sign=sign))
    with harness.HarnessProcess(target, harness.build(target)) as process:
        assert process.run(inputs(2, False).base).ending is None


NOW = """
    #include <time.h>
    static uint64_t loaded;
    static uint64_t now(void) {
        struct timespec t;
        return timespec_get(&t, TIME_UTC), t.tv_sec * 1000000000ull + t.tv_nsec;
    }
"""


@pytest.mark.parametrize(
    "sign",
    [
        "for (int i = 0; i < 8; i++) assert(now() - loaded < 1000000000);",
        "for (uint64_t end = now() + 2000000, tries = 0; now() < end;) assert(++tries < 40);",
    ],
    ids=["a key's lifetime", "a wait"],
)
def test_the_supplied_clock_is_slow_unless_a_call_waits_for_it(tmp_path, sign):
    with studied(signer(tmp_path, top=NOW, load="loaded = now();", sign=sign)) as study:
        assert not hidden.sweep(study, study.tracer.engine).crashes


@pytest.mark.slow
@pytest.mark.parametrize("length", [32, 777])
@pytest.mark.parametrize(("limit", "status"), [("1000000", "inconclusive"), ("~0ul", "fail")])
def test_a_crash_that_needs_the_supplied_clock_is_no_failure(tmp_path, length, limit, status):
    waits = f"loaded = now(), usleep(1000), assert(now() - loaded >= {limit});"
    sign = f"if (length == {length}) {waits}"
    (trace,) = examine(signer(tmp_path, top=NOW, sign=sign), ["trace"], 2, thorough=True)
    assert trace.status == status


AFTER_A_WHILE = {
    "a day": ("if (now() - loaded > 86400e9) look(secret);", "fail"),
    "an hour of the day": ("look(slices[time(NULL) / 3600 % 24]);", "fail"),
    "a text that grows shorter": (
        """char text[32];
        memcpy(text, secret, 32);
        snprintf(text, 32, "%lu", 100000000 / (1 + (now() - loaded) / 1000000000));
        look((uint8_t *)text + 7);""",
        "fail",
    ),
    "harmless": ("if (now() - loaded > 86400e9) look(signature);", "pass"),
    "a key that expires": ("if (now() - loaded > 86400e9) return EDLAB_ERROR;", "pass"),
}


@pytest.mark.slow
@needs_native
@pytest.mark.parametrize(("sign", "status"), AFTER_A_WHILE.values(), ids=AFTER_A_WHILE)
def test_a_leak_that_comes_with_time_gets_a_witness(tmp_path, sign, status):
    top = NOW + LOOK % "look" + "static uint8_t slices[24][128];"
    load = "loaded = now(), memcpy(slices[(time(NULL) / 3600 + 20) % 24], seed, 32);"
    (taint,) = examine(signer(tmp_path, top=top, load=load, sign=sign), ["taint"], 3, True)
    assert taint.status == status
    assert ("with a clock that leaps" in str(taint.findings)) == (status == "fail")
