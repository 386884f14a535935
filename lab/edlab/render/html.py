"""The report as one page that needs no network and runs no script."""

import base64
from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from edlab.render.text import printable
from edlab.report import verdict
from edlab.report.checks import definition_of
from edlab.report.concerns import concerns
from edlab.report.model import Check, Finding, Plot, Report, Severity, Status
from edlab.report.scorecard import scorecard

# By the start of their checks' ids, in the order of the page.
_SECTIONS = {
    "target.": "The target",
    "classify.": "Which signatures it accepts",
    "ct.": "Whether its timing depends on the key",
    "power.": "What its power draw gives away",
    "vectors.": "Test vectors",
    "prove.": "Proofs of its arithmetic",
    "bench.": "Speed and size",
    "": "Results",
}
_FINDINGS_SHOWN = 200
_FILES_SHOWN = 4


def _sections(checks: list[Check]) -> dict[str, list[Check]]:
    sections: dict[str, list[Check]] = {title: [] for title in _SECTIONS.values()}
    for check in checks:
        if check.status is not Status.SKIPPED:
            start = next(start for start in _SECTIONS if check.id.startswith(start))
            sections[_SECTIONS[start]].append(check)
    return {title: members for title, members in sections.items() if members}


def _gravest_first(findings: list[Finding]) -> list[Finding]:
    def place(finding: Finding) -> tuple[bool, int, bool]:
        rank = (finding.severity or Severity.NOTE).rank
        return finding.known, rank, finding.status is Status.PASS

    return sorted(findings, key=place)


def to_html(report: Report, draw: Callable[[Plot], bytes]) -> str:
    environment = Environment(
        loader=PackageLoader("edlab.render", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        report=report,
        verdict=verdict.judge(report),
        scorecard=scorecard,
        concerns=concerns,
        sections=_sections,
        gravest_first=_gravest_first,
        definition=definition_of,
        findings_shown=_FINDINGS_SHOWN,
        files_shown=_FILES_SHOWN,
        picture=lambda plot: base64.b64encode(draw(plot)).decode(),
    )
