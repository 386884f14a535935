"""The report as SARIF 2.1.0, within the part of it that GitHub's code scanning takes.

GitHub refuses a file with a result that has no physical location, with too many results, or with
a run that calls itself unsuccessful. It ignores `suppressions`, and it tells alerts apart by rule,
file and `primaryLocationLineHash`.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from edlab.core.hashes import digest
from edlab.render.text import describe, printable
from edlab.report.concerns import findings_of
from edlab.report.model import Check, Finding, Location, Report, Severity, Status, TargetReport
from edlab.report.verdict import Exit, judge, leaves_a_gap

_MAX_RESULTS = 25_000
_LEVELS = {Status.FAIL: "error", Status.ERROR: "error", Status.INCONCLUSIVE: "warning"}
_GRAVEST_FIRST = ("error", "warning", "note")
# In a message, braces are placeholders and brackets begin links.
_ESCAPES = str.maketrans({"{": "{{", "}": "}}", "[": r"\[", "]": r"\]"})


def _uri(file: str) -> str:
    """Relative to the working folder where possible, which is how services match their files."""
    path = Path(file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_uri() if path.is_absolute() else quote(str(path), errors="replace")


def _location(target: TargetReport, location: Location) -> dict[str, Any]:
    """What has no line of its own goes on the first line of its file, or else of the target's."""
    file = location.file or location.module or target.path or target.name
    line = location.line if location.file else None
    physical = {"artifactLocation": {"uri": _uri(file)}, "region": {"startLine": line or 1}}
    if not line and location.offset is not None:
        physical["address"] = {"relativeAddress": location.offset}
    found: dict[str, Any] = {"physicalLocation": physical}
    if location.function:
        found["logicalLocations"] = [{"name": printable(location.function), "kind": "function"}]
    return found


def _incomplete(summary: str) -> Finding:
    why = "The lab could not look everywhere, so the want of other alerts shows nothing."
    return Finding(kind="incomplete", status=Status.ERROR, key="", summary=summary, why=why)


def _findings(check: Check) -> Iterator[Finding]:
    """The findings worth an alert, and one for whatever else keeps the check from passing."""
    for finding in findings_of(check):
        if finding.location or finding.status in _LEVELS or finding.severity is Severity.CRITICAL:
            yield finding
    if leaves_a_gap(check):
        yield _incomplete(f"{check.id} gave no verdict: {check.summary}")


def _result(
    target: TargetReport, check_id: str, finding: Finding, seen: Counter[str]
) -> dict[str, Any]:
    location = finding.location or Location()
    fingerprints = {"edlab/v1": digest(check_id, finding.key)}
    if not (location.file and location.line):
        # A hash of the first line, which GitHub would take, makes one alert of all of these.
        identity = digest(target.name, check_id, finding.key)
        seen[identity] += 1
        fingerprints["primaryLocationLineHash"] = f"{identity}:{seen[identity]}"
    result = {
        "ruleId": f"{check_id}/{finding.kind}",
        "level": "note" if finding.known else _LEVELS.get(finding.status, "note"),
        "message": {"text": describe(finding).translate(_ESCAPES)},
        "locations": [_location(target, location)],
        "partialFingerprints": fingerprints,
    }
    if finding.severity:
        result["properties"] = {"severity": finding.severity}
    if finding.known:
        result["suppressions"] = [{"kind": "external", "justification": "It is in the baseline."}]
    return result


def _rule(rule_id: str) -> dict[str, Any]:
    check_id, _, kind = rule_id.partition("/")
    return {
        "id": rule_id,
        "shortDescription": {"text": f"Ed25519, {check_id}: {kind}"},
        "fullDescription": {"text": f"What edlab reports as `{kind}` under `{check_id}`."},
        "help": {"text": "The same run's report.html has the details, and the inputs."},
    }


def to_sarif(report: Report) -> str:
    verdict = judge(report)
    found = [
        (target, check.id, finding)
        for target in report.targets
        for check in target.checks
        for finding in _findings(check)
    ]
    if verdict.exit_code > Exit.FAILED:  # A run that could not look must not read as a clean scan.
        target = report.targets[0] if report.targets else TargetReport(name="edlab")
        found.insert(0, (target, "run", _incomplete(verdict.sentence)))
    seen: Counter[str] = Counter()
    results = [_result(*entry, seen) for entry in found]
    results.sort(key=lambda result: _GRAVEST_FIRST.index(result["level"]))
    del results[_MAX_RESULTS:]
    rules = [_rule(rule_id) for rule_id in sorted({result["ruleId"] for result in results})]
    run = {
        "tool": {"driver": {"name": "edlab", "version": report.lab_version, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "exitCode": verdict.exit_code}],
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"
