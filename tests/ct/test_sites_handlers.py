"""What a target sets to run at its start, at exit, in a fork or on a signal."""

import pytest
from sites_helpers import (
    LOOK,
    WHOLE_PAIRS,
    examine,
    functions,
    leaks,
    needs_native,
    on_signals,
    signer,
    studied,
)

from edlab.ct.sites import code, scouting, sequences
from edlab.ct.sites.detours import Detours

pytestmark = [needs_native, pytest.mark.slow]

HANDLERS = ("handled", "told", "ended", "hurried")


@pytest.mark.parametrize(("used", "found"), [("secret", set(HANDLERS)), ("key", set())])
def test_the_handlers_for_exit_may_still_use_the_key(tmp_path, used, found):
    top = f"""{"".join(LOOK % name for name in HANDLERS)}
        static const uint8_t key[1];
        static void tell(int status, void *_) {{ told({used}); }}
        static void handle(void) {{ handled({used}); }}
        static void hurry(void) {{ hurried({used}); }}
        __attribute__((destructor)) static void end(void) {{ ended({used}); }}
    """
    load = "atexit(handle), on_exit(tell, NULL), at_quick_exit(hurry);"
    with studied(signer(tmp_path, top=top, load=load), keys=4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert (leaks(study), +study.left_out) == (found, {})


@pytest.mark.parametrize(
    ("body", "doubted", "trouble"),
    [
        ("look(secret), _exit(0);", ["look"], None),
        ("look(secret + 32), _exit(0);", [], None),
        ("look(secret), *(volatile int *)8 = 0;", ["look"], "SIGSEGV"),
        ("pause();", [], "never came out"),
    ],
)
def test_a_handler_may_end_the_process_itself_or_never_return(tmp_path, body, doubted, trouble):
    top = LOOK % "look" + f"static void handle(void) {{ {body} }}"
    with studied(signer(tmp_path, top=top, load="atexit(handle);", toml="timeout = 2")) as study:
        doubts = scouting.run(study, (), [study.case_set.base])
        assert {code.function_name(one.place) for one in doubts} == set(doubted)
        if trouble:
            assert trouble in study.untraceable[sequences.TO_THE_END]
        else:
            assert not study.untraceable
            assert ["a handler that ends the process" in one for one in +study.left_out] == [True]


def test_a_handler_that_never_returns_leaves_no_pass(tmp_path):
    top = "__attribute__((destructor)) static void end(void) { if (*table) pause(); }"
    path = signer(tmp_path, top=top, sign="*table = 1;", toml="timeout = 2")
    for check in examine(path, keys=3, thorough=True):
        assert check.status == "inconclusive"
        assert "never came out of a handler for exit" in check.summary


@pytest.mark.parametrize(
    ("use", "found"),
    [
        ("if (table[1] > 15) look(secret)", {"look"}),
        ("if (table[2]) look(secret)", {"look"}),
        ("if (table[1] > 15 || table[2]) look(secret + 32)", set()),
    ],
    ids=["many signatures", "a hint", "clean"],
)
def test_exit_is_also_watched_after_a_busy_life(tmp_path, use, found):
    top = f"""{LOOK % "look"}
        edlab_status edlab_target_expect_steady_load(int on) {{ return table[2] = on, EDLAB_OK; }}
        __attribute__((destructor)) static void end(void) {{ {use}; }}
    """
    with studied(signer(tmp_path, top=top, load="table[1] = 0;", sign="table[1]++;"), 4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == found


@pytest.mark.parametrize("name", ["botan", "cryptopp"])
def test_the_glue_for_a_library_in_cpp_frees_its_key_at_exit_without_a_crash(name):
    with studied(name) as study:
        assert study.tracer.probe(study.case_set.case(sequences.TO_THE_END), ()).ending is None


@pytest.mark.parametrize(
    ("body", "found", "doubted"),
    [
        ("if (number == SIGUSR1) look(secret)", {"look"}, set()),
        ("is_asked = 1", {"look"}, set()),
        ("look(secret), memset(secret, 0, 64), exit(1)", {"look"}, set()),
        ("look(secret), raise(number)", {"look"}, set()),
        ("look(secret), abort()", set(), {"look"}),
        ("look(secret + 32), memset(secret, 0, 64)", set(), set()),
        ("look(secret + 32), raise(number)", set(), set()),
        ("look(secret + 32), abort()", set(), set()),
        ("is_asked = ++table[1] == 3", {"look"}, set()),
        ("if (table[1]++) look(secret), _exit(1)", set(), {"look"}),
        ("if (table[1]++) look(secret + 32), _exit(1)", set(), set()),
        ("if (table[1]++) look(secret); secret[40] ^= 1", {"look"}, set()),
    ],
)
def test_a_handler_for_a_signal_may_use_the_key(tmp_path, body, found, doubted):
    path = signer(tmp_path, top=on_signals(body), sign="if (is_asked) look(secret);")
    with studied(path, keys=4) as study:
        doubts = scouting.run(study, (), [study.case_set.base])
        assert {code.function_name(one.place) for one in doubts} == doubted
        assert (leaks(study), study.untraceable) == (found, {})
        is_spoilt = any(word in body for word in ("memset", "_exit", "^="))
        assert any("after SIGTERM" in one for one in study.left_out) == is_spoilt


@pytest.mark.parametrize(
    "number", ["SIGABRT", "SIGSEGV", "SIGTRAP", "SIGTSTP", "SIGRTMIN + 1", "SIGRTMAX"]
)
@pytest.mark.parametrize(("used", "found"), [("secret", {"look"}), ("secret + 32", set())])
def test_any_signal_may_have_a_handler(tmp_path, number, used, found):
    top = on_signals(f"if (number == {number}) look({used})")
    with studied(signer(tmp_path, top=top, load=f"signal({number}, handle);"), keys=4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert (leaks(study), study.untraceable) == (found, {})


@pytest.mark.parametrize(("used", "status"), [("secret", "fail"), ("secret + 32", "pass")])
def test_a_handler_may_stop_the_process(tmp_path, used, status):
    top = on_signals(f"if (number == SIGTSTP) look({used}), raise(SIGSTOP)")
    path = signer(tmp_path, top=top, load="signal(SIGTSTP, handle);")
    assert [one.status for one in examine(path, keys=3, thorough=True)] == [status, status]


@pytest.mark.parametrize("event", ["atexit((void *)tell)", "signal(SIGUSR1, tell)"])
@pytest.mark.parametrize(("used", "status"), [("secret", "fail"), ("secret + 32", "pass")])
def test_a_handler_may_leave_by_a_tail_call(tmp_path, event, used, status):
    top = f"""{WHOLE_PAIRS}
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        static char line[9];
        static void tell(int _) {{ snprintf(line, 9, "%x", *(int *)({used})); }}
    """
    (taint,) = examine(signer(tmp_path, top=top, load=event + ";"), ["taint"], 3, True)
    assert taint.status == status


def test_a_handler_is_told_from_one_at_the_same_place_in_another_page(tmp_path):
    top = f"""{LOOK % "look"}
        #include <signal.h>
        __attribute__((aligned(4096))) static void early(int _) {{ sink++; }}
        __attribute__((aligned(4096))) static void late(int _) {{ look(secret); }}
        __attribute__((constructor)) static void start(void) {{ signal(SIGUSR1, early); }}
    """
    path = signer(tmp_path, top=top, sign="if (length > 9000) signal(SIGUSR1, late);")
    with studied(path, keys=4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == {"look"}


@pytest.mark.parametrize(
    ("body", "doubted", "is_whole"),
    [
        ("look(secret), _exit(0)", {"look"}, True),
        ("look(secret + 32), _exit(0)", set(), True),
        ("look(secret), *(volatile int *)8 = 0", {"look"}, False),
        ("pause()", set(), False),
    ],
)
def test_the_exit_after_a_signal_may_not_come_to_its_end(tmp_path, body, doubted, is_whole):
    top = on_signals("is_asked = number == SIGUSR1")
    top += f"__attribute__((destructor)) static void end(void) {{ if (is_asked) {body}; }}"
    with studied(signer(tmp_path, top=top, toml="timeout = 2"), keys=4) as study:
        doubts = scouting.run(study, (), [study.case_set.base])
    assert {code.function_name(one.place) for one in doubts} == doubted
    assert ["for exit after SIGUSR1" in one for one in +study.left_out] == [True] * (not is_whole)


@pytest.mark.parametrize(("used", "status"), [("secret", "fail"), ("secret + 32", "pass")])
def test_a_variable_may_bring_a_handler(tmp_path, used, status):
    top = f"""{LOOK % "look"}
        #include <signal.h>
        #include <stdlib.h>
        {WHOLE_PAIRS}
        static void dump(int _) {{ look({used}); }}
        __attribute__((constructor)) static void start(void) {{
            if (getenv("DUMP") && atoi(getenv("DUMP")) == 1) signal(SIGHUP, dump);
        }}
    """
    assert examine(signer(tmp_path, top=top), ["trace"], 3, True)[0].status == status


def test_a_handler_that_ends_the_process_is_named_as_watched(tmp_path):
    (taint,) = examine(signer(tmp_path, top=on_signals("_exit(1)")), ["taint"], 3, True)
    assert taint.status == "pass" and "SIGUSR1 and SIGTERM" in taint.summary


@pytest.mark.parametrize(("used", "found"), [("secret", {"look"}), ("secret + 32", set())])
@pytest.mark.parametrize("event", ["exit", "a signal"])
def test_exit_flushes_the_targets_streams(tmp_path, event, used, found):
    write = f'fwrite({used}, 1, 32, fopencookie(0, "w", (cookie_io_functions_t){{.write = put}}));'
    load, handler = (write, "") if event == "exit" else ("", f"{write} exit(0)")
    top = f"""static ssize_t put(void *, const char *, size_t); {on_signals(handler)}
        static ssize_t put(void *_, const char *text, size_t n) {{ return look((void *)text), n; }}
    """
    path = signer(tmp_path, top=top, load=load, toml='cflags = ["-O2", "-g", "-D_GNU_SOURCE"]')
    with studied(path, keys=4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == found


@pytest.mark.parametrize(("used", "doubted"), [("secret", {"look"}), ("secret + 32", set())])
@pytest.mark.parametrize("end", ["signal(number, SIG_DFL), raise(number)", "abort()", "hook(1)"])
def test_the_report_of_a_crash_has_its_decisions_inverted(tmp_path, used, doubted, end):
    top = f"""{LOOK % "look"}
        #include <signal.h>
        #include <stdlib.h>
        {WHOLE_PAIRS}
        static void (*volatile hook)(int) = _exit;
        static void report(int number, siginfo_t *it, void *context) {{
            sink = ((ucontext_t *)context)->uc_mcontext.fpregs->mxcsr;
            sink = *(uint8_t *)((struct sigcontext *)&((ucontext_t *)context)->uc_mcontext)->rip;
            if (it->si_code > 0) look({used});
            {end};
        }}
        static const struct sigaction action = {{.sa_sigaction = report, .sa_flags = SA_SIGINFO}};
    """
    with studied(signer(tmp_path, top=top, load="sigaction(SIGSEGV, &action, 0);")) as study:
        in_calls = scouting.run(study, (), [study.case_set.base])
        assert {code.function_name(one.place) for one in in_calls} == doubted
        (detours := Detours(study)).take_asides()
    assert (set(map(code.function_name, detours.doubts)), study.untraceable) == (doubted, {})


def test_a_signal_may_be_ignored_in_a_steady_load(tmp_path):
    top = f"""{on_signals("if (number == SIGUSR1) look(secret)")}
        edlab_status edlab_target_expect_steady_load(int is_steady) {{
            return signal(SIGUSR1, SIG_IGN), EDLAB_OK;
        }}
    """
    with studied(signer(tmp_path, top=top), keys=4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == {"look"}


def test_a_handler_may_be_set_late_and_ask_who_sent_its_signal(tmp_path):
    top = f"""{LOOK % "look"}
        #include <signal.h>
        static void handle(int number, siginfo_t *it, void *_) {{ if (it->si_pid) look(secret); }}
        edlab_status edlab_target_expect_steady_load(int is_steady) {{
            const struct sigaction action = {{.sa_sigaction = handle, .sa_flags = SA_SIGINFO}};
            return sigaction(SIGUSR2, &action, NULL), EDLAB_OK;
        }}
    """
    with studied(signer(tmp_path, top=top), keys=4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == {"look"}


@pytest.mark.parametrize(
    ("body", "status"),
    [("look(secret)", "fail"), ("if (table[1]) look(secret)", "inconclusive"), ("sink++", "pass")],
)
def test_the_verdict_covers_the_handlers_for_signals(tmp_path, body, status):
    taint, trace = examine(signer(tmp_path, top=on_signals(body)), keys=3, thorough=True)
    assert (taint.status, trace.status) == (status, status)
    assert functions("leak", taint) == ({"look"} if status == "fail" else set())
    assert "the handlers for exit, quick exit, fork, SIGUSR1" in taint.summary


@pytest.mark.parametrize(("used", "status"), [("secret", "fail"), ("(uint8_t *)table", "pass")])
def test_a_handler_for_fork_may_use_the_key(tmp_path, used, status):
    top = f"""{LOOK % "look"}
        #include <pthread.h>
        static void stir(void) {{ look({used}); }}
        __attribute__((constructor)) static void start(void) {{ pthread_atfork(0, 0, stir); }}
    """
    taint, trace = examine(signer(tmp_path, top=top), keys=3, thorough=True)
    assert (taint.status, trace.status) == (status, status)


@pytest.mark.parametrize(("used", "found"), [("secret", {"look"}), ("secret + 33", set())])
def test_the_parent_of_a_fork_signs_again(tmp_path, used, found):
    top = f"""{LOOK % "look"}
        #include <pthread.h>
        static const uint8_t *volatile shown = secret + 32;
        static void parent(void) {{ shown = {used}; }}
        static void child(void) {{ shown = secret + 32; }}
        __attribute__((constructor)) static void start(void) {{ pthread_atfork(0, parent, child); }}
    """
    with studied(signer(tmp_path, top=top, sign="look(shown);"), keys=4) as study:
        scouting.run(study, (), [study.case_set.base])
        assert leaks(study) == found


def after_inverting(folder, start):
    """The functions in doubt, and what was left out."""
    top = f"""{LOOK % "look"}
        #include <pthread.h>
        #include <stdlib.h>
        #include <threads.h>
        static const uint8_t *volatile shown = secret + 32;
        __attribute__((constructor)) static void start(void) {{ {start} }}
    """
    with studied(signer(folder, top=top, sign="look(shown);")) as study:
        (detours := Detours(study)).take()
        assert not detours.doubts
        detours.take_asides()
    return set(map(code.function_name, detours.doubts)), " ".join(+study.left_out)


CHOOSERS = {
    "a variable": 'if (getenv("MODE") && !strcmp(getenv("MODE"), "Mode #7")) shown = %s;',
    "a file": """
        char tag[9], word[9];
        FILE *file = fopen("own.xml", "r");
        if (file && fscanf(file, "<%%8[^>]>%%8[^<]", tag, word) == 2 && !strcmp(tag, "private"))
            shown = %s;
    """,
    "a failed call": "if (sysconf(_SC_PAGESIZE) < 0) shown = %s;",
    "only once": """
        static pthread_once_t once;
        void choose(void) { if (getenv("MODE") && !strcmp(getenv("MODE"), "Mode #7")) shown = %s; }
        pthread_once(&once, choose);
    """,
    "only once, in C11": """
        static once_flag once;
        void choose(void) { if (getenv("MODE") && atoi(getenv("MODE")) & 256) shown = %s; }
        call_once(&once, choose);
    """,
}


@pytest.mark.parametrize("chooser", CHOOSERS.values(), ids=CHOOSERS)
@pytest.mark.parametrize(("used", "doubted"), [("secret", {"look"}), ("secret + 33", set())])
def test_the_decisions_of_a_constructor_are_inverted(tmp_path, chooser, used, doubted):
    assert after_inverting(tmp_path, chooser % used)[0] == doubted


def test_a_constructor_that_runs_again_makes_no_file(tmp_path):
    after_inverting(tmp_path, 'if (getenv("LOG")) fopen(getenv("LOG"), "w");')
    assert {one.name for one in tmp_path.iterdir()} == {"glue.c", "target.toml"}


def test_a_constructor_that_cannot_run_again_is_named(tmp_path):
    doubts, left_out = after_inverting(tmp_path, "assert(!table[0]++);")
    assert not doubts and "constructors, which could not be run again" in left_out


@pytest.mark.parametrize(("used", "status"), [("secret", "fail"), ("secret + 33", "pass")])
def test_a_program_that_never_forks_is_examined_too(tmp_path, used, status):
    top = f"""{LOOK % "look"}
        #include <pthread.h>
        static const uint8_t *volatile shown = {used};
        static void in_child(void) {{ shown = secret + 32; }}
        __attribute__((constructor)) static void start(void) {{ pthread_atfork(0, 0, in_child); }}
    """
    (trace,) = examine(signer(tmp_path, top=top, sign="look(shown);"), ["trace"], 3, True)
    assert trace.status == status
    assert ("EDLAB_NO_FORK_HANDLERS=1" in str(trace.data["builds"])) == (status == "fail")
