"""Leaks that need an odd call or a long run of calls, and public work that follows such a run."""

import pytest
from sites_helpers import (
    APART,
    DETERMINISTIC,
    LOOK,
    examine,
    functions,
    inputs,
    needs_native,
    signer,
    studied,
)

from edlab.ct.sites import (
    alibis,
    code,
    coverage,
    harness,
    hidden,
    roaming,
    scouting,
    sequences,
    shadow,
    thresholds,
)
from edlab.ct.sites.examination import TRACE, Examination
from edlab.ct.sites.harness import CaseError
from edlab.ct.sites.steps import Call, CallSequence, Step
from edlab.ct.sites.taint import Memcheck, Taint
from edlab.ct.sites.tainting import Taints, scouts_for
from edlab.resolve import resolve
from edlab.target.protocol import TOO_LONG

pytestmark = [needs_native, pytest.mark.slow]


def traced(path, take_on):
    """The names of the functions with each kind of site, once `take_on` has added to a study."""
    found = {}
    with studied(path, keys=4) as study:
        take_on(study)
        study.run(lambda _: None)
        alibis.find(study)
    for place, site in study.sites.items():
        found.setdefault(site.sort()[0], set()).add(code.function_name(place))
    return found


def test_the_sweep_joins_a_message_gives_a_wrong_key_and_signs_each_size(tmp_path):
    top = "".join(LOOK % name for name in ("joined", "wrong", "middling"))
    top += """
        edlab_status edlab_target_sign_with_key(uint8_t *signature, const uint8_t *key,
                                                const uint8_t *message, size_t length) {
            if (sodium_memcmp(key, secret + 32, 32)) return wrong(secret), EDLAB_REJECT;
            return edlab_target_sign(signature, message, length);
        }
    """
    sign = "if (message == signature + 64) joined(secret); if (length >> 18 == 1) middling(secret);"

    def sweep(study):
        study.case_set = study.case_set.offering([Call.SIGN, Call.SIGN_WITH_KEY])
        assert not hidden.sweep(study, study.tracer.engine).untraced

    found = traced(signer(tmp_path, top=top, sign=sign), sweep)
    assert found["leak"] == {"joined", "wrong", "middling"}


def test_the_sweep_signs_after_verifications_of_each_kind(tmp_path):
    top = "".join(LOOK % name for name in ("verified", "alarmed", "worn", "large_s", "bad_key"))
    top += "static int accepted, refused, large, bad;"
    top += """
        static int noting(const uint8_t *s, const uint8_t *m, size_t length, const uint8_t *key) {
            const int status = crypto_sign_verify_detached(s, m, length, key);
            large |= s[63] >> 5, bad |= !crypto_core_ed25519_is_valid_point(key);
            return accepted += !status, refused += !!status, status;
        }
        #define crypto_sign_verify_detached noting
    """
    sign = "if (accepted) verified(secret); if (refused > 20) alarmed(secret);"
    sign += "if (accepted + refused > 1000) worn(secret);"
    sign += "if (large) large_s(secret); if (bad) bad_key(secret);"
    path = signer(tmp_path, top=top, sign=sign)
    found = traced(path, lambda study: hidden.sweep(study, study.tracer.engine))
    assert found == {"leak": {"verified", "alarmed", "worn", "large_s", "bad_key"}}


def test_the_sweep_signs_in_place_at_odd_addresses_and_on_another_thread(tmp_path):
    top = "".join(LOOK % name for name in ("in_place", "odd_seed", "odd_signature", "elsewhere"))
    top += "static _Thread_local int has_loaded;"
    load = "has_loaded = 1; if ((uintptr_t)seed & 1) odd_seed(seed);"
    copying = f"uint8_t out[64]; {{ uint8_t *signature = out; {DETERMINISTIC} }}"
    sign = """
        memcpy(signature, out, 64);
        if (message == signature) in_place(secret);
        if ((uintptr_t)signature & 1) odd_signature(secret);
        if (!has_loaded) elsewhere(secret);
    """
    path = signer(tmp_path, top=top, load=load, signer=copying, sign=sign)
    found = traced(path, lambda study: hidden.sweep(study, study.tracer.engine))
    assert found == {"leak": {"in_place", "odd_seed", "odd_signature", "elsewhere"}}


def test_a_call_that_a_breakpoint_kills_is_traced(tmp_path):
    top = LOOK % "look" + "#include <signal.h>\nstatic _Thread_local int has_loaded;"
    sign = """
        sigset_t all, before;
        sigfillset(&all), syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, 8);
        if (!has_loaded) look(secret);
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, 8);
    """
    top += "\n#include <sys/syscall.h>"
    path = signer(tmp_path, top=top, load="has_loaded = 1;", sign=sign)
    found = traced(path, lambda study: hidden.sweep(study, study.tracer.engine))
    assert found == {"leak": {"look"}}


@pytest.mark.parametrize("sign", ["assert(has_loaded);", "while (!has_loaded) pause();"])
def test_a_signer_need_not_work_in_place_or_on_another_thread(tmp_path, sign):
    top, load = "static _Thread_local int has_loaded;", "has_loaded = 1;"
    with studied(signer(tmp_path, top=top, load=load, sign=sign)) as study:
        assert not hidden.sweep(study, study.tracer.engine).crashes
        assert not study.case_set.daring


def test_a_library_may_start_up_on_a_thread_of_its_own(tmp_path):
    top = """
        #include <pthread.h>
        static volatile int is_ready;
        static void *start(void *_) {
            for (int i = 0; i < 1 << 27; i++) sink++;
            for (is_ready = 1;;) pause();
        }
        __attribute__((constructor)) static void begin(void) {
            pthread_create(&(pthread_t){0}, 0, start, 0);
        }
    """
    with studied(signer(tmp_path, top=top, load="assert(is_ready);")) as study:
        result = Examination(study=study, memcheck=Taint(study.tracer.engine.processor, {}, []))
        Taints(None, None, result, is_wanted=True, memcheck=True).watch_long_lives(study)
    assert list(coverage.of(TRACE, [result]).declined) == [
        "long runs of calls, in a target that keeps threads"
    ]


@needs_native
def test_memcheck_scouts_fewer_lengths_where_sites_are_passed_very_often(tmp_path):
    def scouted(passes):
        sign = f"for (int i = 0; i < {passes}; i++) assert(*(volatile uint64_t *)secret);"
        with studied(signer(tmp_path / str(passes), sign=sign), thorough=True) as study:
            return sum(len(case.sequence.steps) for case in scouts_for(study))

    assert 0 < 10 * scouted(100_000) < scouted(1)


def test_no_message_is_longer_than_the_target_file_allows(tmp_path):
    path = signer(tmp_path, sign="assert(length <= 4096);", toml="max_message = 4096")
    (trace,) = examine(path, ["trace"], keys=2, thorough=True)
    assert trace.status == "pass" and 1024 <= max(trace.data["coverage"]["lengths"]) <= 4096
    assert TOO_LONG in trace.data["coverage"]["declined"]


@pytest.mark.parametrize(
    ("ending", "crashes"),
    [("abort()", 0), ("__builtin_trap()", 0), ("_exit(1)", 0), ("*(volatile int *)8 = 0", 1)],
)
def test_to_stop_on_purpose_at_a_wrong_public_key_is_no_crash(tmp_path, ending, crashes):
    with studied(signer(tmp_path, top=WITH_KEY % ending)) as study:
        study.case_set = study.case_set.offering([Call.SIGN, Call.SIGN_WITH_KEY])
        assert len(hidden.sweep(study, study.tracer.engine).crashes) == crashes


def test_the_sweep_signs_a_message_between_any_two_powers_of_two():
    lengths = {step.length for run in sequences.sweeps([Call.SIGN], 8192) for step in run.steps}
    assert {length.bit_length() for length in lengths} == set(range(24))


def test_a_secret_that_a_late_call_or_a_length_brings_to_old_code_is_found(tmp_path):
    top = LOOK % "late" + APART + " void divides(const uint8_t *s) { sink = ~0u / (*s | 1); }"
    top += "static uint8_t ring[70], staged[614]; static unsigned at;"
    load = "at = 0, ring[69] = seed[0], staged[613] = seed[1];"
    sign = "late(ring + at++ % 70); divides(staged + length % 614);"
    (taint,) = examine(signer(tmp_path, top=top, load=load, sign=sign), ["taint"], 4, True)
    assert functions("leak", taint) == {"late", "divides"}


def test_a_late_call_is_found_though_a_child_does_its_work(tmp_path):
    top = LOOK % "late" + "#include <sys/wait.h>\nstatic uint8_t ring[40]; static unsigned at;"
    sign = "if (!fork()) late(ring + at % 40), _exit(0); at++, wait(NULL);"
    path = signer(tmp_path, top=top, load="at = 0, ring[39] = *seed;", sign=sign)
    target, case_set = resolve(path), inputs(2, True)
    long = case_set.case(CallSequence((Step(Call.LOAD), *[Step(Call.SIGN)] * 45)))
    taint = Memcheck(target, harness.build(target), [case_set.base], scouts=[long]).run()
    assert set(map(code.function_name, taint.places)) == {"late"}


def test_a_target_that_counts_is_watched_through_thousands_of_calls(tmp_path):
    top = LOOK % "signs" + LOOK % "loads" + "static uint8_t ring[1500], ids[600];"
    top += "static unsigned at, id;"
    load = "ring[1499] = ids[599] = *seed; loads(ids + id++ % 600);"
    path = signer(tmp_path, top=top, load=load, sign="signs(ring + at++ % 1500);")
    (taint,) = examine(path, ["taint"], 4, True)
    assert functions("leak", taint) == {"signs", "loads"}


def test_a_length_that_brings_a_secret_to_a_public_site_is_found(tmp_path):
    top = LOOK % "look" + "static uint8_t staged[614];"
    sign = "memset(staged, *signature, 613), staged[613] = *secret; look(staged + length % 614);"
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"], 4, True)
    assert functions("leak", taint) == {"look"}


def test_a_length_that_the_code_compares_with_is_signed(tmp_path):
    top = LOOK % "window" + LOOK % "next_load" + "static volatile int is_bulk;"
    sign = "if (length - 9001 < 32) window(secret); if (length == 23456) is_bulk = 1;"

    def sweep(study):
        swept = thresholds.sweeps(roaming.find(study)[1], study)
        assert not hidden.sweep(study, study.tracer.engine, swept).untraced

    path = signer(tmp_path, top=top, load="if (is_bulk) next_load(seed);", sign=sign)
    assert traced(path, sweep) == {"leak": {"window", "next_load"}}


def test_a_length_that_overflows_the_stack_is_left_out(tmp_path):
    sign = "if (length > 9000000) abort(); if (length > 20000) sink++;"
    with studied(signer(tmp_path, sign=sign)) as study:
        swept = thresholds.sweeps(roaming.find(study)[1], study)
    lengths = {step.length for one in swept for step in one.steps}
    assert 20001 in lengths and max(lengths) == 9_000_000
    assert +study.left_out == {"messages of over 4 MiB that crash the target": 1}


def test_the_native_taint_scouts_lengths_that_memcheck_cannot_judge(tmp_path):
    top = LOOK % "look" + "#include <valgrind/valgrind.h>"
    sign = "uint8_t b[16] = {[10] = *secret}; if (!RUNNING_ON_VALGRIND) look(b + length / 64 % 16);"
    found = traced(
        signer(tmp_path, top=top, sign=sign),
        lambda study: scouting.run(study, (), [study.case_set.base]),
    )
    assert found == {"leak": {"look"}}


def scouted(study):
    study.case_set = study.case_set.offering([Call.SIGN, Call.SIGN_WITH_KEY])
    return scouting.run(study, roaming.find(study)[1], [study.case_set.base])


WITH_KEY = """
    edlab_status edlab_target_sign_with_key(uint8_t *signature, const uint8_t *key,
                                            const uint8_t *message, size_t length) {
        if (sodium_memcmp(key, secret + 32, 32)) { %s; }
        return edlab_target_sign(signature, message, length);
    }
"""


def test_a_full_buffer_and_a_refused_call_are_scouted(tmp_path):
    top = LOOK % "padding" + LOOK % "stale" + "static uint8_t scratch[1];"
    top += WITH_KEY % "return *scratch = *secret, EDLAB_REJECT"
    sign = """
        uint8_t frame[1504] = {[1503] = *secret};
        if (length <= 1500) padding(frame + (length | 7));
        stale(scratch), *scratch = 0;
    """
    assert traced(signer(tmp_path, top=top, sign=sign), scouted)["leak"] == {"padding", "stale"}


@pytest.mark.parametrize(
    ("load", "sign"),
    [("*padding = *seed;", ""), ("", "*padding = length > 4096 ? *secret : 0;")],
    ids=["a load", "a long message"],
)
def test_one_byte_is_signed_after_what_may_leave_a_secret_behind(tmp_path, load, sign):
    top = LOOK % "look" + "static uint8_t padding[1];"
    sign = f"if (length != 1) *padding = 0; look(padding), *padding = 0; {sign}"
    assert traced(signer(tmp_path, top=top, load=load, sign=sign), scouted)["leak"] == {"look"}


@pytest.mark.parametrize("after", ["load", "sign"])
def test_a_call_follows_a_refusal_that_may_skip_a_wipe(tmp_path, after):
    top = """
        static uint8_t scratch[1];
        edlab_status edlab_target_sign_ctx(uint8_t *signature, const uint8_t *context, size_t size,
                                           const uint8_t *message, size_t length) {
            *scratch = *secret;
            if (size) sodium_memzero(scratch, 1);
            return EDLAB_ERROR;
        }
    """
    path = signer(tmp_path, top=LOOK % "look" + top, **{after: "look(scratch);"})
    with studied(path) as study:
        cases = map(study.case_set.case, sequences.in_pairs([Call.SIGN, Call.SIGN_CTX]))
        places = shadow.run(study.tracer, list(cases)).places
    assert set(map(code.function_name, places)) == {"look"}


@pytest.mark.parametrize(("value", "doubted"), [("secret", ["look"]), ("secret + 32", [])])
def test_a_secret_on_the_way_to_an_abort_is_a_doubt(tmp_path, value, doubted):
    top = LOOK % "look" + WITH_KEY % f"look({value}), abort()"
    with studied(signer(tmp_path, top=top)) as study:
        assert [code.function_name(one.place) for one in scouted(study)] == doubted


def test_a_scout_that_crashes_is_not_passed_over(tmp_path):
    sign = "assert(length != 500 || !((uintptr_t)signature & 1));"
    path = signer(tmp_path, top=WITH_KEY % "abort()", sign=sign)
    with studied(path) as study, pytest.raises(CaseError, match="SIGABRT"):
        scouted(study)


def test_the_sweep_signs_after_a_reseed(tmp_path):
    top = LOOK % "look" + "static int is_fresh;"
    top += "edlab_status edlab_target_reseed(const uint8_t *e) { return is_fresh = 1, EDLAB_OK; }"
    path = signer(tmp_path, top=top, load="is_fresh = 0;", sign="if (is_fresh) look(secret);")
    assert traced(path, lambda study: hidden.sweep(study, study.tracer.engine)) == {
        "leak": {"look"}
    }


@pytest.mark.parametrize(("size", "doubted"), [(4095, ["R is made all ones"]), (4096, [])])
def test_an_index_that_a_rare_signature_takes_to_a_secret_is_a_doubt(tmp_path, size, doubted):
    top = LOOK % "look" + "static uint8_t cells[4097];"
    sign = f"cells[{size}] = *secret, look(cells + (*(uint16_t *)signature & 4095));"
    with studied(signer(tmp_path, top=top, sign=sign + "look(signature);"), keys=4) as study:
        study.run(lambda _: None)
        doubts = scouting.run(study, (), [])
    assert [one.circumstance.removeprefix("once ") for one in doubts] == doubted


@pytest.mark.parametrize(("check", "left_out"), [("0", 0), ("*(uint64_t *)signature + 1 < 2", 2)])
def test_an_extreme_signature_that_is_refused_counts_as_left_out(tmp_path, check, left_out):
    sign = f"look(signature); if ({check}) return EDLAB_ERROR;"
    with studied(signer(tmp_path, top=LOOK % "look", sign=sign), keys=4) as study:
        study.run(lambda _: None)
        assert not scouting.run(study, (), [])
    assert study.left_out.total() == left_out


def test_work_on_much_earlier_signatures_is_not_called_a_leak(tmp_path):
    top = LOOK % "journal" + LOOK % "check" + "static uint8_t kept[40]; static unsigned used;"
    sign = "kept[used++] = *signature; if (used == 40) journal(kept + 9), check(secret), used = 0;"
    path = signer(tmp_path, top=top, load="used = 0;", sign=sign)
    run = sequences.scouts([Call.SIGN], 200)[-1].up_to([40])
    found = traced(path, lambda study: study.take_on(run))
    assert found == {"unresolved": {"journal"}, "leak": {"check"}}


def test_a_wrapper_that_gets_a_secret_only_on_the_real_cpu_is_tainted(tmp_path):
    top = f"""
        #include <valgrind/valgrind.h>
        static uint8_t zeros[32], unset[32];
        {APART} void same(const uint8_t *s) {{ sink = memcmp(s, zeros, 32 + table[0]); }}
    """
    sign = "same(unset); if (!RUNNING_ON_VALGRIND) same(secret); sink = 0;"
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"], keys=2)
    assert (taint.status, functions("leak", taint)) == ("fail", {"same"})


def test_a_line_that_is_unresolved_gets_no_second_doubt_from_an_inversion(tmp_path):
    sign = "if (*(uint64_t *)secret == 7) sink++; if (table[1]) sink = table[*secret];"
    (taint,) = examine(signer(tmp_path, sign=sign), ["taint"], keys=2, thorough=True)
    assert [one.kind for one in taint.findings] == ["unresolved"]


@needs_native
@pytest.mark.slow
@pytest.mark.parametrize("block", ["sigprocmask", "pthread_sigmask"])
@pytest.mark.parametrize(("used", "status"), [("secret", "fail"), ("secret + 32", "pass")])
def test_the_sweep_survives_a_signer_that_blocks_every_signal(tmp_path, block, used, status):
    sign = f"""sigset_t all, before;
        sigfillset(&all), {block}(SIG_BLOCK, &all, &before);
        if (length == 777) look({used});
        {block}(SIG_SETMASK, &before, NULL);
    """
    path = signer(tmp_path, top="#include <signal.h>\n" + LOOK % "look", sign=sign)
    assert [one.status for one in examine(path, ["trace"], 3, True)] == [status]
