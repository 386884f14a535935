"""What a reader sees first: severities, findings merged by cause, and no green that is unearned."""

import hashlib
import re
import subprocess
from pathlib import Path

import pytest
from in_process import run
from misbehaving import planted

from edlab.render.html import to_html
from edlab.report.concerns import concerns
from edlab.report.gate import Gate
from edlab.report.model import Check, Finding, Report, TargetReport, status_of
from edlab.report.scorecard import scorecard
from edlab.report.verdict import judge
from edlab.target import artefacts

FORGED, MALLEABLE, BINDS, RULE, RARE, TIMING, MEMORY, POWER, FAULTS = range(9)
NO_CHECK_OF_S = """
if operation == "verify" and len(fields[1]) == 64:
    s = curve.to_int(fields[1][32:]) % curve.L
    return honest(operation, [fields[0], fields[1][:32] + curve.to_bytes(s), fields[2]])
"""


def found(kind, status="fail", cause="", **data):
    return Finding(kind=kind, status=status, key=kind, cause=cause, summary="", data=data)


def check(check_id, *findings, status=None, **data):
    status = status or status_of(findings)
    return Check(id=check_id, status=status, summary="why", findings=findings, data=data)


HUNTS = [check(f"classify.{name}") for name in ("values", "state", "limits")]


def gated(*checks, roles=None):
    target = TargetReport(name="t", checks=checks, roles=roles)
    Gate().apply(target)
    return target


def rule(*findings):
    return check("classify.rule", *findings, behaviour="0", name="strict")


@pytest.mark.parametrize(
    ("check_id", "finding", "severity", "line"),
    [
        ("classify.batch", found("fault", forgery=True), "critical", FORGED),
        ("vectors.file", found("fault", cause="s-out-of-range", forgery=True), "critical", FORGED),
        ("classify.signer", found("witness", "info", recovered=True), "critical", FORGED),
        ("classify.signer", found("fault", cause="nonce-reused"), "critical", FORGED),
        ("power.nonce", found("leak", "info", recovered=True), "critical", POWER),
        ("faults.signing", found("same-r", recovered=True), "critical", FAULTS),
        ("ct.taint", found("leak"), "high", TIMING),
        ("ct.taint", found("crash"), "high", RARE),
        ("vectors.rfc8032", found("fault", cause="honest"), "high", RARE),
        ("vectors.wycheproof", found("fault", cause="signature-length"), "medium", MALLEABLE),
        ("classify.rule", found("difference", cause="s-out-of-range"), "medium", RULE),
        ("power.cpa", found("leak", "info", recovered=False), "medium", POWER),
        ("classify.sbs", found("witness", "info"), "low", BINDS),
        ("ct.residue", found("leak", "info"), "low", MEMORY),
    ],
)
def test_a_finding_has_its_severity_on_its_own_line(check_id, finding, severity, line):
    target = gated(check(check_id, finding))
    assert target.checks[0].findings[0].severity == severity
    marks = [one.mark for one in scorecard(target)]
    assert marks.pop(line) == severity
    assert set(marks) <= {"not tested", "not decided", "partly tested"}


@pytest.mark.parametrize(
    ("checks", "line", "mark"),
    [
        ([check("ct.taint"), check("ct.trace")], TIMING, "held"),
        ([check("ct.taint"), check("ct.trace", status="skipped")], TIMING, "partly tested"),
        ([check("ct.timing")], TIMING, "partly tested"),
        ([check("ct.taint"), check("ct.trace", status="error")], TIMING, "not decided"),
        ([check("ct.taint", found("crash")), check("ct.trace")], TIMING, "not decided"),
        (
            [check("ct.taint", found("unresolved", "info", accepted="seen")), check("ct.trace")],
            TIMING,
            "not decided",
        ),
        (
            [check("ct.taint", found("leak", "info", accepted="seen")), check("ct.trace")],
            TIMING,
            "high",
        ),
        ([check("ct.taint", status="fail")], TIMING, "high"),
        ([check("ct.residue", status="skipped")], MEMORY, "not tested"),
        ([check("power.tvla", status="info")], POWER, "not decided"),
        ([check("vectors.wycheproof")], FORGED, "partly tested"),
        ([rule(), check("classify.suf-cma", found("witness")), *HUNTS], FORGED, "held"),
        ([rule(), check("classify.suf-cma"), *HUNTS[:2]], FORGED, "partly tested"),
        ([rule(), check("classify.limits", status="inconclusive")], FORGED, "not decided"),
        ([rule(found("undecided", "inconclusive"), found("fault"))], FORGED, "not decided"),
        ([check("classify.rule", found("fault"), behaviour=None)], FORGED, "not decided"),
        ([rule()], RULE, "measured"),
    ],
)
def test_green_is_only_for_what_was_tested_and_held(checks, line, mark):
    assert scorecard(gated(*checks))[line].mark == mark


def test_a_sound_verifier_earns_nothing_for_the_signer_of_an_own_key():
    checks = [rule(), check("classify.suf-cma"), check("classify.robustness"), *HUNTS]
    for roles, mark in ((["verifier"], "held"), (["verifier", "key-holder"], "partly tested")):
        lines = scorecard(gated(*checks, roles=roles))
        assert (lines[FORGED].mark, lines[RARE].mark) == (mark, mark)
    undecided = check("classify.signer", status="inconclusive")
    report = Report(targets=[gated(*checks, undecided, roles=["verifier", "key-holder"])])
    assert judge(report).exit_code == 4


def test_a_recovered_key_heads_a_page_that_passes():
    prefix = check("power.nonce", found("leak", "info", recovered=True), origin="emulated")
    report = Report(targets=[gated(check("ct.residue", found("leak", "info")), prefix)])
    verdict = judge(report)
    assert (verdict.exit_code, verdict.word) == (0, "PASS")
    assert verdict.sentence.endswith(
        "critical, and does not fail the gate: its power traces give away its key, in emulation "
        "(power.nonce)."
    )
    assert '<header class="critical">' in to_html(report, bytes)


def test_a_benchmark_has_no_scorecard():
    assert scorecard(gated(check("bench.sign", status="info"))) == []


@pytest.fixture
def malleable(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return planted(tmp_path, NO_CHECK_OF_S)


def vectors_of(target, accept=""):
    target.write_text(target.read_text() + accept)
    code, said = run("vectors", target, "--json", "report.json")
    report = Report.model_validate_json(Path("report.json").read_text()) if code < 2 else None
    return code, said, report


def test_one_missing_check_of_s_is_one_concern_and_can_be_accepted(malleable):
    accept = '[[accept]]\ncause = "s-out-of-range"\nreason = "Old ledgers hold these."\n'
    code, said, report = vectors_of(malleable, accept)
    assert code == 0, said
    (target,) = report.targets
    (concern,) = concerns(target.checks)
    assert concern.check_ids == ["vectors.wycheproof", "vectors.chalkias"]
    assert concern.standing == "is accepted in the target file"
    assert concern.lead.data["accepted"] == "Old ledgers hold these."
    assert scorecard(target)[MALLEABLE].mark == "medium"
    adapter = malleable.with_suffix(".py")
    digest = hashlib.sha256(adapter.read_bytes()).hexdigest()
    assert {file.path: file.sha256 for file in target.files}[str(adapter)] == digest


class AnyFinding:
    reason = "Reviewed."

    def covers(self, *_):
        return True


@pytest.mark.parametrize(
    ("check_id", "findings", "status"),
    [
        ("vectors.file", [found("fault")], "info"),
        ("vectors.file", [found("fault"), found("undecided", "inconclusive")], "inconclusive"),
        ("vectors.file", [found("fault"), found("fault", forgery=True)], "fail"),
        ("vectors.file", [found("hang")], "fail"),
        ("target.sanity", [found("fault")], "fail"),
    ],
)
def test_no_reason_excuses_a_forgery_a_hang_or_a_doubt(check_id, findings, status):
    target = TargetReport(name="t", checks=[check(check_id, *findings)])
    Gate(accepted=[AnyFinding()]).apply(target)
    assert target.checks[0].status == status


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ('cause = "honest"', "accept.0.reason: Field required"),
        ('check = "vectors.file"\nreason = "All of it."', "`cause`, or both `check` and `key`"),
        ('line = 3\nreason = "Seen."', "accept.0.function: Field required"),
    ],
)
def test_an_acceptance_names_its_finding_and_a_reason(malleable, entry, said):
    code, printed, _ = vectors_of(malleable, f"[[accept]]\n{entry}\n")
    assert code == 2
    assert said in printed


def test_a_library_is_named_by_its_package_or_its_compiler(tmp_path):
    built = tmp_path / "libempty.so"
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", built], check=True)
    found_by_cc = subprocess.check_output(["cc", "-print-file-name=libsodium.so"], text=True)
    own, system = artefacts.describe([built, tmp_path / "absent", Path(found_by_cc.strip())])
    assert re.search(r"\d+\.\d+", own.compiler)
    assert own.package is None
    assert system.package.startswith("libsodium")
