"""What the gate makes of a check, and the headline that its findings give."""

import numpy as np
import pytest
from in_process import run

from edlab import api, audit
from edlab.report import checks
from edlab.report.checks import Definition, Must
from edlab.report.gate import Gate
from edlab.report.model import Check, Finding, Report, TargetReport, status_of
from edlab.report.verdict import judge
from edlab.runner import Step


def entry(check_id, *kinds, status="fail", **data):
    found = [Finding(kind=kind, status=status, key=kind, summary="") for kind in kinds]
    check = Check(id=check_id, status=status_of(found), summary="", findings=found, data=data)
    return TargetReport(name="t", checks=[check])


def headline(target):
    return judge(Report(targets=[target])).sentence


@pytest.mark.parametrize(
    ("check_id", "kinds", "said"),
    [
        ("ct.taint", ["leak"], "Its timing depends on the key"),
        ("ct.trace", ["crash"], "Its signer crashes or hangs"),
        ("classify.rule", ["difference"], "It does not follow the policy asked for"),
        ("vectors.file", ["file"], "The vectors' file is wrong"),
        (
            "vectors.file",
            ["fault", "hang"],
            "vectors wrong (vectors.file). It hangs on some inputs",
        ),
        ("later.release", ["new"], "A check failed"),
    ],
)
def test_the_headline_says_what_the_findings_show(check_id, kinds, said):
    assert headline(entry(check_id, *kinds)).endswith(f"{said} ({check_id}).")


def test_the_headline_leaves_out_what_the_baseline_has():
    target = entry("ct.taint", "leak", "crash")
    Gate(baseline=entry("ct.taint", "leak")).apply(target)
    assert headline(target) == "Its signer crashes or hangs (ct.taint)."


@pytest.mark.parametrize(
    ("check_id", "kind", "code"),
    [("ct.taint", "leak", 0), ("ct.taint", "crash", 4), ("faults.signing", "fault", 4)],
)
def test_a_baseline_does_not_excuse_a_check_that_was_cut_short(check_id, kind, code):
    Gate(named=[check_id], baseline=entry(check_id, kind)).apply(
        target := entry(check_id, kind), is_native=True
    )
    assert judge(Report(targets=[target])).exit_code == code


def test_the_headline_says_that_traces_are_emulated():
    assert "in emulation" in headline(entry("power.tvla", "leak", origin="emulated"))
    assert "in emulation" not in headline(entry("power.tvla", "leak", origin="measured"))


@pytest.mark.parametrize(
    ("check_id", "kind", "status"),
    [
        ("ct.residue", "leak", "fail"),
        ("classify.sbs", "witness", "fail"),
        ("power.cpa", "leak", "fail"),
        ("classify.signer", "hedged", "info"),
        ("ct.taint", "leak", "info"),  # A site that the target file accepts.
    ],
)
def test_require_fails_what_a_check_forbids_and_nothing_else(check_id, kind, status):
    for gate, expected in ((Gate([check_id]), status), (Gate(named=[check_id]), "info")):
        gate.apply(target := entry(check_id, kind, status="info"))
        (check,) = target.checks
        assert (check.status, check.findings[0].status, check.required) == (*[expected] * 2, True)


@pytest.mark.parametrize(
    ("gate", "is_native", "required"),
    [(Gate(), True, True), (Gate(), False, False), (Gate(skipped=["ct.taint"]), True, False)],
)
def test_taint_is_required_of_native_targets_unless_it_is_skipped(gate, is_native, required):
    gate.apply(target := entry("ct.taint"), is_native=is_native)
    assert target.checks[0].required is required
    assert set(target.checks[0].data["coverage"]) >= {"operations", "lengths", "paths", "declined"}


@pytest.mark.parametrize("check_id", ["bench.builds", "bench.memory"])
def test_data_that_is_a_table_by_name_gains_no_entry(check_id):
    Gate().apply(target := entry(check_id, sign={"stack": 1}))
    assert list(target.checks[0].data) == ["sign"]


def test_a_new_check_needs_only_its_definition_and_its_step(monkeypatch, tmp_path):
    monkeypatch.setattr(checks, "DEFINITIONS", dict(checks.DEFINITIONS))
    new = Definition("power.hum", "Is it quiet?", "It hums", Must.NONE, forbids="noise")
    found = [Finding(kind="noise", status="info", key="hum", summary="50 Hz")]
    step = Step([new], lambda: [new.result("info", "It hums.", findings=found)])
    monkeypatch.setattr(audit.power, "steps", lambda *_: [step])
    result = api.audit("libsodium", require="hum", skip="vectors,classify,ct", output=tmp_path)
    assert repr(result) == "<FAIL: It hums (power.hum).>"
    assert "Is it quiet?" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("--method tvla", 0),
        ("--by group", 0),
        ("--by group -n 20", 4),
        ("--by textin[0]", 4),
        ("--model aes-sbox", 4),
        ("--method template --by group --profile set.npz", 1),
        ("--method template --by secret --profile profile.npz", 4),
    ],
)
def test_an_analysis_that_decided_nothing_does_not_meet_require(
    tmp_path, monkeypatch, options, code
):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    texts, group = rng.integers(0, 256, (400, 16), np.uint8), rng.integers(0, 2, 400, np.uint8)
    traces = rng.normal(size=(400, 30)) + (code == 1) * 3 * group[:, None]
    np.savez("set.npz", traces=traces, textin=texts, group=group)
    np.savez("profile.npz", traces=traces + 3 * group[:, None], secret=group)
    assert run("analyse", "set.npz", *options.split())[0] == 0
    assert run("analyse", "set.npz", "--require", *options.split())[0] == code


def test_a_public_value_that_stands_in_for_unknown_keys_does_not_meet_require(tmp_path):
    rng, path = np.random.default_rng(0), str(tmp_path / "set.npz")
    messages = rng.integers(0, 256, (400, 32), np.uint8)
    np.savez(path, traces=rng.normal(size=(400, 30)), message=messages)
    assert run("analyse", path, "--require")[0] == 4
    assert run("analyse", path, "--require", "--by", "hw32(message)")[0] == 0
