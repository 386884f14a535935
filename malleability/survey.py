"""Write the tables of docs/survey.md from the report of `edlab classify`.

Usage: survey.py REPORT.json PAGE.md. The text between the page's two markers is replaced.
"""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from edlab.malleability import matrix
from edlab.report.checks import (
    BATCH,
    LIMITS,
    MEMORY_SAFETY,
    ROBUSTNESS,
    RULE,
    SIGNER,
    STATE,
    VALUES,
)
from edlab.report.model import Report, TargetReport

START, END = "<!-- make survey: start -->", "<!-- make survey: end -->"
_BUGS = {"Rare values": VALUES, "State": STATE, "Memory": MEMORY_SAFETY, "Limits": LIMITS}


def _markdown(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        plain = (re.sub(r"[\\|<>*_`]", r"\\\g<0>", " ".join(cell.split())) for cell in cells)
        return f"| {' | '.join(plain)} |"

    return "\n".join([line(columns), "|---" * len(columns) + "|", *map(line, rows)])


def _remarks(target: TargetReport) -> Iterator[str]:
    """What the matrix has no column for."""
    rule = matrix.data_of(target, RULE.id)
    if detail := rule.get("details", {}).get("s"):
        yield f"S: {detail}."
    for check in target.checks:
        if check.id == BATCH.id and "trials" in check.data:
            yield check.summary
        elif check.id == ROBUSTNESS.id and check.data["breakdowns"]:
            yield f"It crashed or hung on {check.data['breakdowns']:,} requests."
        elif check.id in (RULE.id, SIGNER.id):
            yield from (f.summary for f in check.findings if f.kind in ("fault", "witness"))


def _bugs(targets: Sequence[TargetReport]) -> Iterator[list[str]]:
    """Targets with the same statuses share a row."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for target in targets:
        statuses = {check.id: str(check.status) for check in target.checks}
        alike.setdefault(tuple(statuses[one.id] for one in _BUGS.values()), []).append(target.name)
    return ([", ".join(names), *statuses] for statuses, names in alike.items())


def tables(report: Report) -> str:
    versions = {target.name: target.version or "?" for target in report.targets}
    rows = [[*row[:2], versions[row[1]], *row[2:]] for row in matrix.table(report.targets).rows]
    remarks = [[target.name, " ".join(_remarks(target))] for target in report.targets]
    return "\n\n".join(
        [
            _markdown([*matrix.COLUMNS[:2], "Version", *matrix.COLUMNS[2:]], rows),
            _markdown(["Target", "Also measured"], (row for row in remarks if row[1])),
            _markdown(["Targets", *_BUGS], _bugs(report.targets)),
            f"Seed {report.seed}, edlab {report.lab_version}.",
        ]
    )


def main(report_path: Path, page: Path) -> None:
    report = Report.model_validate_json(report_path.read_bytes())
    before, rest = page.read_text(encoding="utf-8").split(START)
    page.write_text(f"{before}{START}\n\n{tables(report)}\n\n{END}{rest.split(END)[1]}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
