"""The report for a terminal: the verdict, then the checks and findings, then what was not run."""

import re

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from edlab.render.text import advice, continued, one_line
from edlab.report.concerns import Concern, concerns, is_adverse
from edlab.report.model import Check, Finding, Report, Severity, Status, Table, TargetReport
from edlab.report.scorecard import Line, Mark, scorecard
from edlab.report.verdict import Exit, count, judge

_STYLES: dict[str, str] = {
    Status.PASS: "green",
    Status.FAIL: "bold red",
    Status.INFO: "cyan",
    Status.INCONCLUSIVE: "yellow",
    Status.SKIPPED: "dim",
    Status.ERROR: "bold yellow",
    Severity.CRITICAL: "bold reverse red",
    Severity.HIGH: "bold red",
    Severity.MEDIUM: "red",
    Severity.LOW: "yellow",
    Mark.HELD: "green",
    Mark.MEASURED: "cyan",
    Mark.PARTLY: "yellow",
    Mark.UNDECIDED: "yellow",
    Mark.UNTESTED: "dim",
}
_GRAVEST_FIRST = (Status.FAIL, Status.ERROR, Status.INCONCLUSIVE)
_GRAVE_SHOWN = 20
_OTHERS_SHOWN = 8
_HEX_SHOWN = 512


def plain(text: object, style: str = "") -> Text:
    """Text that rich will not read as markup, nor the terminal as commands."""
    return Text(one_line(text), style=style)


def show(report: Report, console: Console, *, brief: bool = False) -> None:
    """`brief` is for a whole audit: it has a scorecard, and no tables to bury the findings."""
    with console.capture() as capture:
        _show_report(report, console, brief)
    console.file.write(re.sub(r"(?m) +$", "", capture.get()))  # rich pads every line.
    console.file.flush()


def _show_report(report: Report, console: Console, brief: bool) -> None:
    verdict = judge(report)
    colour = {Exit.PASSED: "", Exit.FAILED: "red"}.get(verdict.exit_code, "yellow")
    console.print(plain(verdict.word, f"bold {colour}") + plain(f"  {verdict.sentence}", "bold"))
    for table in report.tables:
        show_table(table, console)
    for target in report.targets:
        _show_target(target, console, brief)


def show_table(table: Table, console: Console) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns:
        grid.add_column(plain(column), overflow="fold")
    for row, cells in enumerate(table.rows):
        styles = ("bold yellow" * ((row, column) in table.marked) for column in range(len(cells)))
        grid.add_row(*map(plain, cells, styles))
    console.print()
    console.print(plain(table.title, "bold"))
    console.print(grid)


def _show_target(target: TargetReport, console: Console, brief: bool) -> None:
    console.print()
    about = "".join(f"  {text}" for text in (target.version, target.description) if text)
    console.print(plain(target.name, "bold") + plain(about, "dim"))
    for note in target.notes:
        console.print(Padding(plain(note, "yellow"), (0, 0, 0, 2), expand=False))
    if brief and (lines := scorecard(target)):
        _show_scorecard(lines, console)
    ran = [check for check in target.checks if check.status is not Status.SKIPPED]
    _show_checks(ran, console)
    for concern in concerns(ran):
        _show_concern(concern, console)
    for check in ran:
        if others := [finding for finding in check.findings if not is_adverse(check, finding)]:
            console.print()
            console.print(plain(f"Doubts and remarks of {check.id}", "bold"))
            _show_findings(others, console)
        for table in () if brief else check.tables:
            show_table(table, console)
    if not_run := [check for check in target.checks if check.status is Status.SKIPPED]:
        console.print("\nNot run", style="bold")
        _show_checks(not_run, console)


def _show_scorecard(lines: list[Line], console: Console) -> None:
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for line in lines:
        text = plain(line.question, "bold") + plain(f" {line.answer}")
        grid.add_row(plain("  ") + plain(line.mark, _STYLES[line.mark]), text)
    console.print(grid)
    console.print()


def _show_checks(checks: list[Check], console: Console) -> None:
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for check in checks:
        status = plain(f"  {check.status}", _STYLES[check.status])
        quotes_a_tool = check.status in (Status.ERROR, Status.SKIPPED)
        summary = Text(continued(check.summary)) if quotes_a_tool else plain(check.summary)
        grid.add_row(status, plain(check.id), summary)
    if checks:
        console.print(grid)


def _show_concern(concern: Concern, console: Console) -> None:
    """What two checks both found is shown once."""
    alike = {(one.key, one.summary, one.known, str(one.inputs)): one for _, one in concern.evidence}
    severity, findings = concern.meaning.severity, list(alike.values())
    console.print()
    head = plain(severity, _STYLES[severity]) + plain(f"  {concern.title}", "bold")
    console.print(head + plain(f" ({', '.join(concern.check_ids)}). This {concern.standing}."))
    # Where the cause is known, the other findings only show it again.
    _show_findings(findings, console, 1 if concern.meaning.cause else _GRAVE_SHOWN)


def _show_findings(findings: list[Finding], console: Console, most: int = _GRAVE_SHOWN) -> None:
    new = [finding for finding in findings if not finding.known]
    grave = [finding for status in _GRAVEST_FIRST for finding in new if finding.status is status]
    others = [finding for finding in new if finding.status not in _GRAVEST_FIRST]
    said: set[str] = set()
    shown = (grave + others[:_OTHERS_SHOWN])[:most]
    for finding in shown:
        _show_finding(finding, console, said)
    if more := len(new) - len(shown):
        console.print(f"  and {more:,} more, which --json saves", style="dim", highlight=False)
    if known := len(findings) - len(new):
        console.print(plain(f"  {count(known, 'finding')} that the baseline has", "dim"))


def _show_finding(finding: Finding, console: Console, said: set[str]) -> None:
    """Advice that an earlier finding of the group gave is in `said`, and is not repeated."""

    def detail(label: str, text: object) -> None:  # Unwrapped, so that it can be copied.
        console.print(plain(f"      {label}: ", "dim") + plain(text), soft_wrap=True)

    head = plain(finding.kind, _STYLES[finding.status]) + plain(f"  {finding.summary}")
    console.print(Padding(head, (0, 0, 0, 2), expand=False))
    if finding.location:
        detail("in", finding.location)
        if finding.location.excerpt:
            detail("code", finding.location.excerpt.strip())
    if finding.status not in _GRAVEST_FIRST and finding.kind != "witness":
        return
    for number, inputs in enumerate(finding.inputs[:2], 1):
        for name, value in inputs.items():
            label = f"{name} {number}" if len(finding.inputs) > 1 else name
            detail(label, value[:_HEX_SHOWN] + "…" * (len(value) > _HEX_SHOWN) or "(empty)")
    for label, text in [*advice(finding), *[("cause", finding.cause)] * bool(finding.cause)]:
        if text not in said:
            said.add(text)
            detail(label, text)
