"""Signals that arrive in the middle of a call."""

import pytest
from sites_helpers import APART, LOOK, needs_native, signer, studied

from edlab.core.process import BreakdownError
from edlab.ct.sites import code, interruptions, sequences, shadow
from edlab.ct.sites.buffer import Extra
from edlab.ct.sites.steps import Call, CallSequence, Step

pytestmark = needs_native

TOP = f"""{LOOK % "look"}
    #include <pthread.h>
    #include <setjmp.h>
    #include <signal.h>
    #include <stdlib.h>
    #include <ucontext.h>
    static _Alignas(8) uint8_t scratch[32], key[32];
    static const uint8_t *volatile job, *volatile at_work;
    static volatile int is_busy, sampled;
    static sigset_t all;
    static sigjmp_buf deadline;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    {APART} void fill(uint8_t *to) {{ memcpy(to, USED, 32); }}
    {APART} void wipe(uint8_t *to) {{ memset(to, 0xdb, 32); }}
    static void handle(int number, siginfo_t *about, void *context) {{ BODY; }}
    static void set(void *handler) {{
        struct sigaction action = {{.sa_sigaction = handler, .sa_flags = SA_SIGINFO}};
        sigaction(SIGUSR1, &action, NULL), sigfillset(&all);
    }}
"""
USE = "fill(scratch), wipe(scratch);"


def interrupted(folder, body, sign, used="secret", load="set(handle);"):
    """The functions that are doubted, and what was left out."""
    top = TOP.replace("USED", used).replace("BODY", body)
    load += "memcpy(key, public_key, 32);"
    with studied(signer(folder, top=top, load=load, sign=sign)) as study:
        study.take_on(CallSequence((Step(Call.LOAD), Step(Call.SIGN, 300))))
        doubts = list(interruptions.doubts(study, set()))
        return {code.function_name(one.place) for one in doubts}, list(+study.left_out)


WINDOWS = {
    "before a wipe": ("look(scratch)", USE),
    "and an abort": ("look(scratch), abort()", USE),
    "in a long message": ("look(scratch)", f"if (length > 200) {USE}"),
    "a pointer": ("if (job) look(job)", "uint8_t own[32]; fill(own), job = own, job = NULL;"),
    "a pointer first": (
        "if (job) look(job)",
        "uint8_t own[32]; wipe(own), job = own, fill(own), wipe(own), job = NULL;",
    ),
    "a flag": ("if (is_busy) look(scratch)", f"is_busy = 1, {USE} is_busy = 0;"),
    "a flag inside": ("if (is_busy) look(USED)", "is_busy = 1, is_busy = 0;"),
    "a phase": (
        "if (is_busy == 9) look(scratch)",
        "fill(scratch); for (is_busy = 1; is_busy < 12;) is_busy++; wipe(scratch);",
    ),
    "a second tick": (
        "if (is_busy && ++*table > 1) look(scratch)",
        f"is_busy = 1, {USE} is_busy = 0;",
    ),
    "a timer's": ("if (about->si_code == SI_TIMER && about->si_overrun) look(scratch)", USE),
    "a signal's value": ("look((uint8_t *[]){key, key, scratch, key}[about->si_int & 3])", USE),
    "a copy for later": (
        "static uint8_t copy[32]; job = memcpy(copy, scratch, 32)",
        f"{USE} if (job) look(job);",
    ),
    "a pointer for later": (
        "job = at_work",
        "at_work = USED, at_work = NULL; if (job) look(job);",
    ),
    "an index for later": (
        "sampled = is_busy",
        "is_busy = 1, is_busy = 0, look((const uint8_t *[]){key, USED}[sampled]);",
    ),
    "what the kernel wrote": (
        "look(scratch)",
        """int ends[2];
        sink = pipe(ends), sink = write(ends[1], USED, 32), sink = read(ends[0], scratch, 32);
        wipe(scratch), close(ends[0]), close(ends[1]);""",
    ),
    "a jump out": (
        "if (is_busy) siglongjmp(deadline, 1)",
        """if (sigsetjmp(deadline, 1)) return look(scratch), EDLAB_ERROR;
        is_busy = 1, fill(scratch), is_busy = 0, wipe(scratch);""",
    ),
    "no call in between": (
        "look(scratch)",
        "*(volatile uint8_t *)scratch = *(USED), *(volatile uint8_t *)scratch = 0;",
    ),
}


@pytest.mark.parametrize(("body", "sign"), WINDOWS.values(), ids=WINDOWS)
@pytest.mark.parametrize(("used", "doubted"), [("secret", {"look"}), ("key", set())])
def test_a_handler_finds_what_the_call_holds_at_that_moment(tmp_path, body, sign, used, doubted):
    body, sign = (text.replace("USED", used) for text in (body, sign))
    assert interrupted(tmp_path, body, sign, used) == (doubted, [])


@pytest.mark.parametrize(
    ("sign", "doubted"),
    [
        ("fill(scratch), set(handle), set(SIG_DFL);", {"look"}),
        (f"set(handle), set(0), {USE}", set()),
    ],
)
def test_a_handler_may_be_set_only_during_a_call(tmp_path, sign, doubted):
    sign += "wipe(scratch);"
    assert interrupted(tmp_path, "look(scratch)", sign, load="") == (doubted, [])


@pytest.mark.parametrize(
    ("inside", "after", "doubted"),
    [(USE, "", set()), ("fill(scratch);", "wipe(scratch);", {"look"})],
)
def test_a_blocked_signal_waits(tmp_path, inside, after, doubted):
    sign = f"sigprocmask(SIG_BLOCK, &all, NULL), {inside} sigprocmask(SIG_UNBLOCK, &all, NULL);"
    assert interrupted(tmp_path, "look(scratch)", sign + after) == (doubted, [])


@pytest.mark.parametrize(("first", "last", "doubted"), [(0, 14, {"look"}), (15, 16, set())])
def test_a_handler_may_report_the_registers(tmp_path, first, last, doubted):
    saved = "(uint8_t *)((uint64_t *)&((ucontext_t *)context)->uc_mcontext + i)"
    body = f"for (int i = {first}; i <= {last}; i++) look({saved})"
    assert interrupted(tmp_path, body, "") == (doubted, [])


def test_a_handler_may_report_the_vector_registers(tmp_path):
    saved = "((ucontext_t *)context)->uc_mcontext.fpregs->_xmm"
    body = f"for (int i = 0; i < 16; i++) look((void *)&{saved}[i])"
    assert interrupted(tmp_path, body, "") == ({"look"}, [])


def test_what_a_handler_calls_last_is_blamed_on_it(tmp_path):
    assert interrupted(tmp_path, "strtol((char *)scratch, NULL, 16)", USE)[0] == {"handle"}


def test_a_public_key_is_not_reported_while_it_is_half_written(tmp_path):
    load = "uint8_t own[64]; set(handle), crypto_sign_seed_keypair(scratch, own, seed);"
    assert interrupted(tmp_path, "look(scratch)", "", load=load) == (set(), [])


def test_many_deliveries_do_not_fill_the_recorder(tmp_path):
    body = 'char line[64]; snprintf(line, 64, "%d %f %s", is_busy, 0.1, "busy")'
    sign = "is_busy++;" * 200
    assert interrupted(tmp_path, body, sign) == (set(), [])


def test_a_handler_changes_nothing_outside_its_fork(tmp_path):
    (kept := tmp_path / "kept").touch()
    assert interrupted(tmp_path, f'unlink("{kept}"), raise(SIGSTOP)', "") == (set(), [])
    assert kept.exists()


@pytest.mark.parametrize("body", ["pthread_mutex_lock(&lock)", "while (is_busy) {}"])
def test_the_summary_names_a_handler_that_waits_for_the_call(tmp_path, body):
    sign = "pthread_mutex_lock(&lock), is_busy = 1, is_busy = 0, pthread_mutex_unlock(&lock);"
    assert interrupted(tmp_path, body, sign)[1] == [
        "some moments at which a signal may arrive in a call"
    ]


def test_the_planted_handler_leaks_only_if_signals_are_delivered(tmp_path, monkeypatch):
    top = TOP.replace("USED", "key").replace("BODY", "")
    with studied(signer(tmp_path, top=top, load="set(handle);")) as study:
        shadow.follow(study.tracer, study.case_set.case(sequences.PLANTED_WINDOW), shadow.Order())
        assert not study.tracer.sightings()
        monkeypatch.setattr(interruptions, "_EXTRAS", Extra.NONE)
        with pytest.raises(BreakdownError, match="planted handler"):
            list(interruptions.doubts(study, set()))
