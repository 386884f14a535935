"""`edlab ct` when something is missing or broken, accepted sites, backends, and finding keys."""

import json
import os
import platform
import subprocess
from contextlib import nullcontext
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

import pytest
from sites_helpers import examine, functions, inputs, signer

from edlab.build.assets import asset
from edlab.core.context import Context
from edlab.ct.sites import alibis, findings, wording
from edlab.ct.sites.run import run as run_sites
from edlab.report.model import Finding, Location
from edlab.resolve import resolve
from edlab.target.targetfile import AcceptedSite

LOOKUP = "sink = table[seed[0]];"


def without(tmp_path, prefix):
    """An environment whose PATH has all of today's programs but those named so."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for directory in filter(Path.is_dir, map(Path, os.get_exec_path())):
        for program in directory.iterdir():
            if not program.name.startswith(prefix) and not (folder / program.name).is_symlink():
                (folder / program.name).symlink_to(program)
    return {**os.environ, "PATH": str(folder)}


@pytest.mark.slow
def test_the_sliding_window_control_fails_and_names_its_two_leaks(edlab):
    run = edlab("ct", "control:wnaf", "--tool", "taint", report=True)
    assert run.code == 1
    assert [check["id"] for check in run.report["targets"][0]["checks"]] == ["ct.taint"]
    assert "window_recode_vartime" in run.said and "window_lookup_add_vartime" in run.said
    leak = run.check("ct.taint")["findings"][0]
    assert leak["why"] and leak["fix"]
    assert leak["repeat"].endswith("edlab ct control:wnaf --tool taint --seed 0")


def test_without_valgrind_taint_is_skipped(edlab, tmp_path):
    run = edlab(
        "ct", "libsodium", "--tool", "taint", report=True, env=without(tmp_path, "valgrind")
    )
    assert (run.code, run.check("ct.taint")["status"]) == (4, "skipped")
    assert "apt-get install valgrind" in run.said


@pytest.mark.slow
def test_a_tainted_site_is_sorted_with_no_qemu_and_the_report_names_the_engine(edlab, tmp_path):
    path, env = signer(tmp_path / "target", load=LOOKUP), without(tmp_path, "qemu")
    run = edlab("ct", path, "--tool", "taint,trace", report=True, env=env)
    assert run.code == 1
    for name in ("ct.taint", "ct.trace"):
        assert [finding["kind"] for finding in run.check(name)["findings"]] == ["leak"]
    engine = "native" if platform.machine() == "x86_64" else "valgrind"
    assert run.check("ct.trace")["data"]["engine"] == engine
    assert engine in run.check("ct.trace")["summary"]


@pytest.mark.parametrize(
    ("sign", "status", "said"),
    [
        ("return EDLAB_UNSUPPORTED;", "skipped", "does not sign"),
        ("abort();", "fail", "SIGABRT"),
        ("pause();", "fail", "no answer"),
        ("signature[0] ^= 1;", "inconclusive", "wrong key or signature"),
        ("return EDLAB_ERROR;", "inconclusive", "no signature"),
        ("memset(signature, 0, 64);", "inconclusive", "no signature"),
    ],
)
def test_a_target_that_does_not_sign_never_passes(tmp_path, sign, status, said):
    toml = "timeout = 1" if sign == "pause();" else ""
    for check in examine(signer(tmp_path, sign=sign, toml=toml)):
        assert check.status == status and said in check.summary


def test_a_signer_that_aborts_is_not_told_that_it_leaks(edlab, tmp_path):
    run = edlab("ct", signer(tmp_path / "target", sign="abort();"), "--tool", "taint,trace")
    assert run.code == 1 and "Its signer crashes or hangs (ct.taint, ct.trace)." in run.said
    assert "depends on the key" not in run.said


def test_a_crash_under_valgrind_alone_is_inconclusive(tmp_path):
    top, sign = "#include <valgrind/valgrind.h>", "if (RUNNING_ON_VALGRIND) abort();"
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"])
    assert taint.status == "inconclusive" and "Under valgrind" in taint.summary


def test_taint_that_is_lost_on_the_way_is_inconclusive(tmp_path):
    top, sign = "#include <valgrind/memcheck.h>", "VALGRIND_MAKE_MEM_DEFINED(signature, 3);"
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"])
    assert taint.status == "inconclusive" and "only 61 of the 64" in taint.summary


def test_a_thread_that_outlives_its_call_is_seen_by_taint_and_is_no_pass_for_trace(tmp_path):
    top = """
        #include <pthread.h>
        #include <semaphore.h>
        static sem_t asked, done;
        static pthread_t worker;
        static void *work(void *unused) {
            for (;;) sem_wait(&asked), sink = table[secret[0]], sem_post(&done);
        }
    """
    load = "if (!worker) pthread_create(&worker, NULL, work, NULL);"
    path = signer(tmp_path, top=top, load=load, sign="sem_post(&asked), sem_wait(&done);")
    taint, trace = examine(path)
    assert (taint.status, functions("unresolved", taint)) == ("inconclusive", {"work"})
    assert trace.status == "inconclusive" and "thread" in trace.summary


def test_a_run_that_is_stopped_reports_its_sites_so_far_and_calls_none_a_leak(
    tmp_path, monkeypatch
):
    def stop(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(alibis, "find", stop)
    monkeypatch.setattr(ThreadPool, "imap", lambda _, *arguments: map(*arguments))
    target, checks = resolve(signer(tmp_path, load=LOOKUP)), []
    with pytest.raises(KeyboardInterrupt):
        checks.extend(run_sites(target, Context(), case_set=inputs(2, False)))
    assert [check.status for check in checks] == ["inconclusive"] * 2
    for check in checks:
        assert functions("unresolved", check) == {"edlab_target_load"}
        assert "stopped before the lab had confirmed" in check.findings[-1].summary
        assert check.findings[0].fix == "Let it run to its end."


def test_a_build_that_has_failed_keeps_its_leak_when_a_later_one_is_stopped(tmp_path, monkeypatch):
    def stop_after_one(_, work, builds):
        yield work(builds[0])
        raise KeyboardInterrupt

    monkeypatch.setattr(ThreadPool, "imap", stop_after_one)
    path, checks = signer(tmp_path, load=LOOKUP, toml="variants.fast = { backend = true }"), []
    with pytest.raises(KeyboardInterrupt):
        checks.extend(run_sites(resolve(path), Context(), ["trace"], inputs(2, False)))
    assert (checks[0].status, functions("leak", *checks)) == ("fail", {"edlab_target_load"})


def test_a_protocol_target_is_skipped(edlab, tmp_path):
    command = json.dumps(resolve("libsodium").command)
    (tmp_path / "target.toml").write_text(f"command = {command}")
    run = edlab("ct", "target.toml", "--tool", "taint,trace,residue", report=True)
    assert run.code == 4
    assert [check["status"] for check in run.report["targets"][0]["checks"]] == ["skipped"] * 3


@pytest.mark.parametrize(
    "arguments",
    [["--tool", "tint"], ["--budget", "0"], ["--cells", "tcc/*"], ["--matrix", "--tool", "timing"]],
)
def test_bad_options_are_refused(edlab, arguments):
    assert edlab("ct", "libsodium", *arguments).code == 2


def test_an_accepted_site_is_printed_with_its_reason_and_excuses_no_other(tmp_path):
    toml = '[[accept]]\nfunction = "edlab_target_load"\nfile = "glue.c"\nreason = "offline only"'
    (trace,) = examine(signer(tmp_path, load=LOOKUP, toml=toml), ["trace"])
    assert trace.status == "info" and "Accepted: offline only" in trace.findings[0].summary
    path = signer(tmp_path, load=LOOKUP, sign="sink = table[secret[1]];", toml=toml)
    (trace,) = examine(path, ["trace"])
    assert sorted(finding.status for finding in trace.findings) == ["fail", "info"]


def test_each_backend_is_forced_in_turn(tmp_path):
    toml = """
        [variants]
        fast = { backend = true, cflags = ["-DFAST"] }
        foreign = { backend = true, cflags = ["-DFOREIGN"] }
        other = { cflags = ["-DFAST"] }
    """
    load = f"\n#ifdef FOREIGN\n#error\n#endif\n#ifdef FAST\n{LOOKUP}\n#endif"
    (trace,) = examine(signer(tmp_path, load=load, toml=toml), ["trace"])
    assert (trace.status, functions("leak", trace)) == ("fail", {"edlab_target_load"})
    assert trace.findings[-1].data["builds"] == ["fast"]
    assert (trace.data["builds"], trace.data["not_built"]) == (["default", "fast"], ["foreign"])


def test_a_backend_that_does_not_build_is_no_pass(tmp_path):
    toml = 'variants.foreign = { backend = true, cflags = ["-mno-such-option"] }'
    (trace,) = examine(signer(tmp_path, toml=toml), ["trace"], keys=2)
    assert trace.status == "inconclusive" and "foreign: It does not build" in trace.summary
    assert trace.data["coverage"]["declined"] == {"a build that was not examined": 1}


def test_keys_survive_a_rebuild_and_tell_a_new_leak_from_an_old_one(tmp_path):
    (old,) = examine(signer(tmp_path / "old", load=LOOKUP), ["trace"])
    load = f"sink = table[seed[9]];\n\n        {LOOKUP} /* Moved. */"
    path = signer(tmp_path / "new one", top="\n\n", load=load, toml='cflags = ["-O0"]')
    (new,) = examine(path, ["trace"])
    known = {finding.key for finding in old.findings}
    assert len(known) == 1 and len(new.findings) == 2
    fresh = [finding.location.excerpt for finding in new.findings if finding.key not in known]
    assert fresh == ["sink = table[seed[9]];"]


def test_a_harness_written_for_ctgrind_compiles_and_works(tmp_path):
    (tmp_path / "main.c").write_text(
        '#include "ctgrind.h"\n'
        "int main(int count, char **words) {\n"
        "    static volatile int secret, sink;\n"
        "    ct_poison((void *)&secret, sizeof secret);\n"
        "    if (count > 1) ct_unpoison((void *)&secret, sizeof secret);\n"
        "    if (secret) sink++;\n"
        "}\n"
    )
    subprocess.run(["cc", f"-I{asset('ct-tests/harness')}", "main.c"], cwd=tmp_path, check=True)
    command = ["valgrind", "-q", "--error-exitcode=9", tmp_path / "a.out"]
    codes = [subprocess.run(command + more, capture_output=True).returncode for more in ([], ["x"])]
    assert codes == [9, 0]


@pytest.mark.parametrize(
    ("function", "brief"),
    [
        ("pick<8>(fe&, int)", "pick<8>(fe&, int)"),
        (f"ns::Curve<ns::Field<long, {'9' * 50}> >::pick<8>(fe<5>&, int) const", "ns::Curve::pick"),
        (f"(anonymous namespace)::pick({'long, ' * 9}int)", "(anonymous namespace)::pick"),
        (f"<Point<{'T' * 50}> as Neg>::neg", "<Point as Neg>::neg"),
        (f"Int::operator<(Int<{'T' * 50}> const&) const", "Int::operator<"),
        (f"Less::operator()(Int<{'T' * 50}> const&) const", "Less::operator()"),
    ],
)
def test_a_sentence_names_a_long_function_briefly(function, brief):
    assert wording.briefly(function) == brief


def test_one_instance_of_a_template_is_accepted_by_its_full_name_alone():
    word, byte = (f"Integer<{kind}, {'P' * 50}>::trim" for kind in ("long", "char"))
    leak = partial(Finding, kind="leak", status="fail", key="", summary="")
    for accepted, statuses in ((word, ["info", "fail"]), (wording.briefly(word), ["fail"] * 2)):
        found = [leak(location=Location(function=f"{name}()")) for name in (word, byte)]
        findings.accept(found, [AcceptedSite(function=accepted, reason="Reviewed.")])
        assert [one.status for one in found] == statuses


@pytest.mark.parametrize("load", ["", LOOKUP], ids=["clean", "leaks"])
def test_the_progress_never_goes_back_and_ends_at_its_total(tmp_path, load):
    shares = []
    context = Context(progress=lambda *_: nullcontext(shares.append))
    list(run_sites(resolve(signer(tmp_path, load=load)), context, ["trace"], inputs(2, False)))
    assert min(shares) >= 0 and sum(shares) == pytest.approx(1)


def test_a_line_that_leaks_is_not_listed_as_unresolved_too(tmp_path):
    rare = "if (*(volatile const uint64_t *)seed == 7) sink = 1;"
    (alone,) = examine(signer(tmp_path / "alone", load=rare), ["taint"])
    (both,) = examine(signer(tmp_path, load=f"{rare} if (seed[9] & 1) sink = 2;"), ["taint"])
    assert [[one.kind for one in check.findings] for check in (alone, both)] == [
        ["unresolved"],
        ["leak"],
    ]
