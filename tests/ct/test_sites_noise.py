"""Signers whose runs differ by themselves, since they use what the system tells them."""

import pytest
from sites_helpers import LOOK, examine, kinds, needs_native, signer, studied

from edlab.ct.sites import hidden, noise, shadow
from edlab.ct.sites.cases import PLANTED_PAIR
from edlab.ct.sites.wire import RunResult

pytestmark = needs_native

TOP = """
    #include <stdlib.h>
    #include <sys/mman.h>
    #include <sys/resource.h>
    #include <x86intrin.h>
    static char line[64];
    static int journal;
    __attribute__((constructor)) static void start(void) { journal = fileno(tmpfile()); }
"""
LOGS = {
    "a growing file": "sink = pwrite(journal, line, 8, lseek(journal, 0, SEEK_END) + %s);",
    "cycles": 'snprintf(line, 64, "%%llx", __rdtsc() * 0x9e3779b97f4a7c15 + %s);',
}


@pytest.mark.parametrize("sign", LOGS.values(), ids=LOGS)
@pytest.mark.parametrize("tools", [["trace"], ["taint", "trace"]])
@pytest.mark.parametrize(("added", "status"), [("0", "pass"), ("*secret", "inconclusive")])
def test_the_taint_judges_what_varies_by_itself_in_the_c_library(
    tmp_path, sign, tools, added, status
):
    *_, trace = examine(signer(tmp_path, top=TOP, sign=sign % added), tools)
    assert trace.status == status
    assert "between runs with the same key" in trace.findings[0].summary


@pytest.mark.slow
@pytest.mark.parametrize(("used", "status"), [("secret + 32", "pass"), ("secret", "inconclusive")])
def test_noise_does_not_end_the_search_for_leaks(tmp_path, used, status):
    sign = LOGS["a growing file"] % "0" + f"if (isatty(-1)) look({used});"
    path = signer(tmp_path, top=TOP + LOOK % "look", sign=sign)
    assert [one.status for one in examine(path, ["trace"], 3, True)] == [status]


@pytest.mark.slow
def test_a_rare_call_may_bring_a_secret_to_a_noisy_site(tmp_path):
    top = TOP + "static const uint8_t zero[1], *const from[] = {zero, secret};"
    sign = LOGS["a growing file"] % "*from[length >> 14 & 1]"
    (trace,) = examine(signer(tmp_path, top=top, sign=sign), ["trace"], 3, True)
    assert trace.status == "inconclusive"


@pytest.mark.parametrize("fault", ["none", "blind", "crashes"])
def test_a_taint_that_has_not_looked_clears_no_noise(tmp_path, monkeypatch, fault):
    follow = shadow.follow

    def faulty(tracer, case, order):
        outcome = follow(tracer, case, order)
        if fault == "blind":
            tracer.buffer.head.note_count = 0
        return RunResult(ending=-11) if fault == "crashes" and case not in PLANTED_PAIR else outcome

    with studied(signer(tmp_path, top=TOP, sign=LOGS["a growing file"] % "0")) as study:
        study.run(lambda _: None)
        monkeypatch.setattr(shadow, "follow", faulty)
        noise.find(study)
    assert [site.is_noise for site in study.sites.values()] == [fault == "none"]


def test_the_use_of_resources_is_the_same_in_each_run(tmp_path):
    sign = "struct rusage used; assert(!getrusage(RUSAGE_SELF, &used) && used.ru_minflt);"
    sign += "sink = table[(used.ru_utime.tv_usec + used.ru_stime.tv_usec + used.ru_minflt) % 251];"
    (trace,) = examine(signer(tmp_path, top=TOP, sign=sign), ["trace"])
    assert (trace.status, trace.findings) == ("pass", [])


def test_a_uniform_draw_can_be_repeated_and_covers_its_range(tmp_path):
    sign = """
        unsigned seen = 0;
        for (int i = 0; i < 200; i++) seen |= 1 << arc4random_uniform(5);
        assert(seen == 31), sink = table[arc4random_uniform(256)];
    """
    top = TOP + "uint32_t arc4random_uniform(uint32_t);"
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        assert not study.sites


def test_the_bound_of_a_uniform_draw_leaks(tmp_path):
    top = TOP + "uint32_t arc4random_uniform(uint32_t);"
    sign = "sink = arc4random_uniform(*(uint32_t *)secret);"
    assert kinds(*examine(signer(tmp_path, top=top, sign=sign))) == {"leak"}


@pytest.mark.parametrize("entry", ["swapcontext(&caller, &job)", "setcontext(&job)"])
def test_a_coroutine_may_block_every_signal(tmp_path, entry):
    top = """
        #include <signal.h>
        #include <ucontext.h>
        static ucontext_t caller, job;
        static uint8_t stack[65536];
        static void work(void) { table[2] = 1; if (table[1] > 20000) sink++; }
    """
    sign = """
        table[1] = length, getcontext(&job), sigfillset(&job.uc_sigmask);
        job.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack}, job.uc_link = &caller;
        makecontext(&job, work, 0), table[2] = 0, getcontext(&caller);
    """
    sign += f"if (!table[2]) {entry};"
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        assert hidden.sweep(study, study.tracer.engine)[1:] == ([], [])


def test_a_signer_that_blocks_the_labs_breakpoints_is_told_so(tmp_path):
    sign = """
        uint64_t all = -1;
        syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, 8);
        if (length > 20000) sink++;
        syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &all, NULL, 8);
    """
    path = signer(tmp_path, top="#include <signal.h>\n#include <sys/syscall.h>", sign=sign)
    (trace,) = examine(path, ["trace"], 2, True)
    assert (trace.status, kinds(trace)) == ("inconclusive", {"unresolved"})
    assert "breakpoints need SIGTRAP" in trace.findings[0].fix
