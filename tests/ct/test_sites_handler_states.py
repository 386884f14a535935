"""The states in which a handler may be set, and those in which it may find the target."""

import pytest
from sites_helpers import (
    APART,
    LOOK,
    examine,
    functions,
    leaks,
    needs_native,
    on_signals,
    signer,
    studied,
)

from edlab.ct.sites import aftermath, code, scouting
from edlab.ct.sites.detours import Detours
from edlab.ct.sites.steps import Call, CallSequence, Step

pytestmark = [needs_native, pytest.mark.slow]

LATE = {
    "by a handler": {"body": "signal(SIGALRM, later)"},
    "in another's place": {"body": "if (number == SIGUSR1) signal(SIGTERM, later)"},
    "for exit": {"body": "atexit((void *)later)"},
    "by a long message": {"sign": "if (length > 9000) signal(SIGUSR2, later);"},
    "for exit, by a long message": {"sign": "if (length > 9000) atexit((void *)later);"},
}


@pytest.mark.parametrize("way", LATE.values(), ids=LATE)
@pytest.mark.parametrize(("used", "found"), [("secret", {"look"}), ("secret + 32", set())])
def test_a_handler_may_be_set_at_any_time(tmp_path, way, used, found):
    top = f"static void later(int); {on_signals(way.get('body', ''))}"
    top += f"static void later(int number) {{ look({used}); }}"
    with studied(signer(tmp_path, top=top, sign=way.get("sign", "")), keys=4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == found


PREHASHING = """
    edlab_status edlab_target_sign_ph(uint8_t *signature, const uint8_t *context, size_t size,
                                      const uint8_t *message, size_t length) {
        crypto_sign_state state;
        if (size) return EDLAB_UNSUPPORTED;
        crypto_sign_init(&state), crypto_sign_update(&state, message, length);
        return shown = USED, crypto_sign_final_create(&state, signature, NULL, secret);
    }
"""
STATES = {
    "a long message": {"sign": "shown = secret + (length > 9000 ? USED - secret : 32);"},
    "an empty message": {"sign": "shown = secret + (length ? 32 : USED - secret);"},
    "a rare length": {"sign": "shown = secret + 32; if (length == 777) rarely();"},
    "another signal": {"body": "if (number == SIGTERM) shown = USED; else look(shown)"},
    "prehashing": {"top": PREHASHING, "sign": "shown = secret + 32;"},
}


@pytest.mark.parametrize("state", STATES.values(), ids=STATES)
@pytest.mark.parametrize(("used", "found"), [("secret", {"look"}), ("secret + 33", set())])
def test_a_handler_may_look_at_what_the_last_call_left(tmp_path, state, used, found):
    top = f"""#define USED ({used})
        static const uint8_t *volatile shown = secret + 32;
        {APART} void rarely(void) {{ shown = USED; }}
        {on_signals(state.get("body", "look(shown)"))} {state.get("top", "")}
    """
    with studied(signer(tmp_path, top=top, sign=state.get("sign", "")), keys=4) as study:
        study.case_set = study.case_set.offering([Call.SIGN, Call.SIGN_PH])
        study.take_on(CallSequence((Step(Call.LOAD), Step(Call.SIGN, 777))))
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == found


@pytest.mark.parametrize("event", ["atexit((void *)tell)", "signal(SIGUSR1, tell)"])
def test_a_handler_may_be_set_after_many_signatures(tmp_path, event):
    top = LOOK % "look" + "#include <signal.h>\n#include <stdlib.h>\n"
    top += "static int uses; static void tell(int _) { look(secret); }"
    path = signer(tmp_path, top=top, sign=f"if (++uses == 100) {event};")
    assert functions("leak", *examine(path, ["trace"], 3, True)) == {"look"}


@pytest.mark.parametrize(("used", "found"), [("secret", {"look"}), ("secret + 32", set())])
def test_the_thread_that_loaded_a_key_may_have_a_destructor(tmp_path, used, found):
    top = LOOK % "look" + "#include <pthread.h>\nstatic pthread_key_t slot;"
    load = f"pthread_key_create(&slot, (void *)look), pthread_setspecific(slot, {used});"
    with studied(signer(tmp_path, top=top, load=load), keys=4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert (leaks(study), +study.left_out) == (found, {})


REFUSING = """
    edlab_status edlab_target_sign_with_key(uint8_t *signature, const uint8_t *key,
                                            const uint8_t *message, size_t length) {
        shown = USED;
        if (sodium_memcmp(key, secret + 32, 32)) return EDLAB_REJECT;
        return shown = secret + 32, crypto_sign_detached(signature, NULL, message, length, secret);
    }
"""
TELLING = (
    LOOK % "look"
    + """
    #include <pthread.h>
    static const uint8_t *volatile shown = secret + 32;
    static void tell(void) { look(shown); }
"""
)


@pytest.mark.parametrize(
    ("call", "top", "load"),
    [
        (Call.SIGN_PH, PREHASHING, "pthread_atfork(tell, NULL, NULL);"),
        (Call.SIGN_PH, PREHASHING, "at_quick_exit(tell);"),
        (Call.SIGN_WITH_KEY, REFUSING, "atexit(tell);"),
        (Call.SIGN_WITH_KEY, REFUSING + "#define crypto_sign_verify_detached(...) (tell(), 1)", ""),
    ],
    ids=["a fork", "a quick exit", "exit after a refusal", "a verification after a refusal"],
)
@pytest.mark.parametrize(("used", "found"), [("secret", {"look"}), ("secret + 33", set())])
def test_what_an_optional_call_left_is_watched_in_each_event(
    tmp_path, call, top, load, used, found
):
    top = f"#define USED ({used})\n{TELLING}{top}"
    with studied(signer(tmp_path, top=top, load=load, sign="shown = secret + 32;"), 4) as study:
        study.case_set = study.case_set.offering([Call.SIGN, call])
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == found


@pytest.mark.parametrize(("used", "status"), [("secret", "fail"), ("secret + 33", "pass")])
def test_a_variable_that_a_handler_reads_is_tried_in_each_state(tmp_path, used, status):
    top = f"#define USED ({used})\n{TELLING}{PREHASHING}"
    top += '__attribute__((destructor)) static void end(void) { if (getenv("STATS")) tell(); }'
    path = signer(tmp_path, top=top, load="shown = secret + 32;", sign="shown = secret + 32;")
    assert [one.status for one in examine(path, ["trace"], 3, True)] == [status]


@pytest.mark.parametrize(("used", "status"), [("secret", "inconclusive"), ("secret + 32", "pass")])
def test_a_signal_may_arrive_before_a_call_has_wiped_its_secrets(tmp_path, used, status):
    top = "static uint8_t scratch[32];" + on_signals("look(scratch)")
    sign = f"if (length > 9000) memcpy(scratch, {used}, 32); sodium_memzero(scratch, 32);"
    checks = examine(signer(tmp_path, top=top, sign=sign), keys=3, thorough=True)
    assert [one.status for one in checks] == [status] * 2


@pytest.mark.parametrize(("used", "found"), [("secret", {"look"}), ("scratch", set())])
def test_the_value_that_comes_with_a_signal_may_pick_what_to_report(tmp_path, used, found):
    top = f"""{LOOK % "look"}
        #include <signal.h>
        static const uint8_t scratch[1], *const parts[4] = {{scratch, scratch, {used}, scratch}};
        static void tell(int _, siginfo_t *about, void *at) {{ look(parts[about->si_int & 3]); }}
        static const struct sigaction action = {{.sa_sigaction = tell, .sa_flags = SA_SIGINFO}};
    """
    with studied(signer(tmp_path, top=top, load="sigaction(SIGUSR1, &action, 0);"), 4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == found


def test_a_handler_may_allocate_where_a_secret_was_wiped(tmp_path):
    top = on_signals(
        'char *line = calloc(1, 64); sprintf(line, "%d", number), look(line), free(line)'
    )
    sign = "void *copy = memcpy(malloc(64), secret, 64); sodium_memzero(copy, 64), free(copy);"
    with studied(signer(tmp_path, top=top, sign=sign), keys=4) as study:
        assert scouting.run(study, (), [study.case_set.base]) == []


@pytest.mark.parametrize(("mask", "status"), [("255", "fail"), ("1023", "fail"), ("-1ul", "pass")])
def test_a_handler_may_give_a_known_guard_few_bits(tmp_path, mask, status):
    top = f"static uint64_t d[8]; {APART} void require(uint64_t tag) {{ assert(tag); }}"
    top += on_signals(f"require(d[1] & {mask})")
    load = "crypto_hash_sha256((void *)d, secret, 32), require(*d);"
    (taint,) = examine(signer(tmp_path, top=top, load=load), ["taint"], keys=2, thorough=True)
    assert taint.status == status


@pytest.mark.parametrize(("used", "found"), [("secret", {"look"}), ("secret + 33", set())])
def test_a_signal_may_change_what_an_optional_call_does(tmp_path, used, found):
    top = "static const uint8_t *volatile id = secret + 32;" + on_signals(f"id = {used}")
    top += PREHASHING.replace("shown = USED", "look(id)")
    with studied(signer(tmp_path, top=top), keys=4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == found


@pytest.mark.parametrize(
    "effect",
    [
        "signal(SIGQUIT, (void *)tell)",
        "signal(SIGBUS, tell_and_end)",
        "atexit(tell)",
        "label = secret",
    ],
    ids=["a signal", "a fatal one", "exit", "an optional call"],
)
@pytest.mark.parametrize("once", ["1", "!table[9]++"], ids=["in each load", "in the first"])
@pytest.mark.parametrize(("used", "doubted"), [("label", {"look"}), ("secret + 33", set())])
def test_an_inversion_may_show_only_in_a_handler_or_another_call(
    tmp_path, effect, once, used, doubted
):
    is_handler = "tell" in effect
    top = f"""{LOOK % "look"}
        #include <signal.h>
        static const uint8_t *volatile label = secret + {0 if is_handler else 32};
        static void tell(void) {{ look({used}); }}
        static void tell_and_end(int _) {{ tell(), _exit(1); }}
        {"" if is_handler else PREHASHING.replace("shown = USED", "tell()")}
    """
    path = signer(tmp_path, top=top, load=f"if ({once} && isatty(-1)) {effect};")
    with studied(path, thorough=True) as study:
        (detours := Detours(study)).take()
        detours.take_asides()
    assert set(map(code.function_name, detours.doubts)) == doubted


def test_an_inversion_that_spoils_a_later_call_hides_no_other_and_is_named(tmp_path):
    top = LOOK % "look" + "static const uint8_t *volatile label = secret + 32;"
    top += "static volatile uint8_t flaw;"
    top += PREHASHING.replace("shown = USED", "look(label)").replace(
        "NULL, secret)", "NULL, secret), *signature ^= flaw, EDLAB_OK"
    )
    load = "if (isatty(-1)) label = secret; if (isatty(-2)) flaw = 1;"
    with studied(signer(tmp_path, top=top, load=load), thorough=True) as study:
        (detours := Detours(study)).take()
        detours.take_asides()
    assert set(map(code.function_name, detours.doubts)) == {"look"}
    assert study.left_out[aftermath.LEFT_OUT]
