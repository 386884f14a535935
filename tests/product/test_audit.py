"""`edlab audit` from end to end: its reports, its gate, and targets that make it impossible."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jsonschema
import pytest
from misbehaving import planted

from edlab import api

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/report.schema.json").read_text())
SUITES = {
    "vectors": ("rfc8032", "wycheproof", "chalkias"),
    "classify": (
        *("rule", "suf-cma", "bs", "sbs", "batch", "signer", "robustness"),
        *("values", "state", "memory", "limits"),
    ),
    "ct": ("taint", "trace", "timing", "residue", "matrix"),
    "power": ("tvla", "path"),
    "faults": ("signing", "verification"),
}
EVERY_CHECK = {f"{suite}.{name}" for suite, names in SUITES.items() for name in names}
NO_MEASURING = ("--skip", "ct,power,prove,values,state,memory,limits")


def statuses(report):
    return {check["id"]: check["status"] for check in report["targets"][0]["checks"]}


def test_an_audit_writes_every_report(edlab, tmp_path):
    run = edlab("audit", "libsodium", "--skip", "timing", "-o", "my report", report=True)
    assert run.code == 0, run.said
    assert run.stdout.startswith("PASS")
    jsonschema.validate(run.report, SCHEMA)
    found = statuses(run.report)
    assert found.keys() == EVERY_CHECK | {"prove.arithmetic"}
    assert (found["ct.taint"], found["ct.trace"]) == ("pass", "pass")
    assert found["prove.arithmetic"] == "pass"
    assert (found["ct.timing"], found["power.tvla"]) == ("skipped", "skipped")
    (target,) = run.report["targets"]
    assert all((target["version"], target["hash"], target["compiler"], run.report["cpu"]))
    written = {path.name for path in (tmp_path / "my report").iterdir()}
    assert written >= {"report.json", "report.html", "junit.xml", "report.sarif"}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        pytest.param((), 0, marks=pytest.mark.slow),
        pytest.param(("--policy", "openssl"), 0, marks=pytest.mark.slow),
        (("--policy", "strict"), 1),
        pytest.param(("--require", "batch"), 4, marks=pytest.mark.slow),
    ],
)
def test_the_gate_asks_for_more(edlab, arguments, code):
    run = edlab("audit", "openssl", *NO_MEASURING, *arguments)
    assert run.code == code, run.said


def test_requiring_what_cannot_run_is_never_a_pass(edlab):
    run = edlab("audit", "node", "--skip", "classify,timing", "--require", "residue")
    assert run.code == 4 and "no verdict from ct.residue" in run.said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--require", "sbz"), "'sbz' is not one of"),
        (("--require", "timing", "--skip", "ct"), "both required and skipped"),
        (("--policy", "lax"), "zip215"),
        (("--baseline", "absent.json"), "absent.json: No such file"),
        (("-o", "/dev/null/report"), "cannot create"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_cause(edlab, arguments, cause):
    run = edlab("audit", "libsodium", *arguments)
    assert run.code == 2 and cause in run.said


def test_a_missing_valgrind_is_never_a_pass(edlab, tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("cc", "as", "ld", "ldd"):
        (tools / name).symlink_to(shutil.which(name))
    env = {**os.environ, "PATH": str(tools)}
    run = edlab(
        "audit", "libsodium", "--skip", "classify,timing,residue,prove", report=True, env=env
    )
    assert (run.code, run.check("ct.taint")["status"]) == (4, "skipped")
    assert "apt-get install valgrind" in run.said


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        ("if operation == 'verify': return 'ok'", 1, "accepts everything"),
        ("if operation == 'verify': return 'reject'", 1, "refuses everything"),
        ("if operation == 'verify': os.abort()", 1, "SIGABRT"),
        ("if operation == 'verify': return 'banana'", 1, "answered 'banana'"),
        ("while True: print('y')", 3, "flooded its output"),
        ("sys.exit('no licence')", 3, "no licence"),
    ],
)
def test_an_impossible_audit_says_why_and_still_reports(edlab, tmp_path, body, code, message):
    run = edlab(
        "audit", planted(tmp_path, body), "--skip", "timing,values,state,limits", report=True
    )
    assert run.code == code and message in run.said
    found = statuses(run.report)
    assert found.keys() >= EVERY_CHECK
    assert found["vectors.wycheproof"] != "pass" and found["classify.suf-cma"] != "pass"


def test_ctrl_c_leaves_a_partial_report_and_no_process(tmp_path):
    body = """
    fault.calls = getattr(fault, "calls", 0) + 1
    if fault.calls == 100:
        open("pid.partial", "w").write(str(os.getpid()))
        os.rename("pid.partial", "pid")
        time.sleep(600)
    """
    target = planted(tmp_path, body, timeout=600)
    command = [sys.executable, "-m", "edlab.cli", "audit", target, "-o", tmp_path / "report"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as lab:
        while lab.poll() is None and not (tmp_path / "pid").exists():
            time.sleep(0.05)
        lab.send_signal(signal.SIGINT)
        assert lab.stdout.read().startswith("INTERRUPTED")
    assert lab.returncode == 130
    report = json.loads((tmp_path / "report/report.json").read_text())
    found = statuses(report)
    assert report["interrupted"] and found.keys() == EVERY_CHECK
    assert (found["vectors.rfc8032"], found["classify.rule"]) == ("pass", "skipped")
    assert not Path("/proc", (tmp_path / "pid").read_text()).exists()


@pytest.mark.slow
def test_the_python_interface(tmp_path):
    result = api.audit("openssl", require="sbs", skip=NO_MEASURING[1:], output=tmp_path)
    assert (result.passed, bool(result), result.exit_code) == (False, False, 1)
    assert result.check("classify.sbs")["data"]["holds"] is False
    assert "classify.sbs" in str(result) and "FAIL" in repr(result)
    again = {
        "require": "sbs",
        "skip": NO_MEASURING[1],
        "baseline": tmp_path / "report.json",
        "seed": 5,
    }
    assert api.audit("openssl", **again).passed
    with pytest.raises(api.LabError, match="neither a built-in target nor a file"):
        api.audit(tmp_path / "absent.toml")
