"""`ct.matrix`: build a target's sources in every cell, and examine each build."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool

from edlab.build.assets import asset
from edlab.build.platforms import BARE_METAL
from edlab.core import process
from edlab.core.context import Context
from edlab.core.errors import BuildError, MissingToolError
from edlab.ct.sites import cases, checks, harness
from edlab.ct.sites.cases import CaseSet
from edlab.ct.sites.cells import LEVELS, Cell, audit_slice, lacked
from edlab.ct.sites.engines import Engine, cortex
from edlab.ct.sites.engines.linux import Linux
from edlab.ct.sites.engines.native import Native
from edlab.ct.sites.evidence import SiteKind
from edlab.ct.sites.examination import TAINT, TRACE, Examination
from edlab.ct.sites.examine import examine, examine_emulated
from edlab.report.checks import MATRIX
from edlab.report.model import Check, Coverage, Finding, Status, Table
from edlab.report.verdict import count
from edlab.target.target import Target

# What a compiler does to a mask, it does at every digit of every key: a few keys show it.
KEYS = 8

_CELLS_NAMED = 4
_GRAVEST_FIRST = (Status.FAIL, Status.ERROR, Status.INCONCLUSIVE, Status.SKIPPED, Status.INFO)
_WORDS = {
    Status.PASS: "clean",
    Status.INFO: "accepted",
    Status.FAIL: "LEAK",
    Status.INCONCLUSIVE: "unresolved",
    Status.SKIPPED: "not run",
    Status.ERROR: "no build",
}


@dataclass(frozen=True)
class _Result:
    cell: Cell
    status: Status
    summary: str
    compiler: str = ""
    tools: Sequence[str] = ()
    findings: list[Finding] = field(default_factory=list)
    engine: str | None = None
    coverage: Coverage = field(default_factory=Coverage)

    @property
    def word(self) -> str:
        leaks = any(finding.kind == SiteKind.LEAK for finding in self.findings)
        return "CRASH" if self.status is Status.FAIL and not leaks else _WORDS[self.status]


def check(target: Target, context: Context, cells: Sequence[Cell]) -> Check:
    case_set = cases.case_set(context, KEYS, is_thorough=False)
    results = []
    with (
        context.progress("Compiler matrix", len(cells)) as advance,
        ThreadPool(process.cores()) as pool,
    ):
        for result in pool.imap(lambda cell: _run(target, cell, case_set, context), cells):
            results.append(result)
            advance(1)
    return MATRIX.result(
        _status(results),
        _summary(target, results),
        findings=_merge(results),
        tables=[_grid(results)],
        data={
            "keys": KEYS,
            "cells": [_record(result) for result in results],
            "coverage": _coverage(results).model_dump(),
        },
    )


def check_slice(target: Target, context: Context) -> Check:
    """The cells that most often undo a mask, if the target has sources beside the lab's glue."""
    if all(source.is_relative_to(asset("adapters")) for source in target.sources):
        return MATRIX.skipped("The library comes ready built, so no compiler was tried on it.")
    cells, missing = audit_slice(), lacked()
    result = check(target, context, cells) if cells else MATRIX.skipped("No cell was run.")
    result.data["lacked"] = missing
    if missing:
        result.summary += (
            f" This machine lacks {missing[0]}, which may undo masks that others keep."
        )
    result.summary += " `edlab ct --matrix` tries every compiler, level and architecture."
    return result


def _coverage(results: Sequence[_Result]) -> Coverage:
    decided = [r for r in results if r.status in (Status.PASS, Status.INFO, Status.FAIL)]
    return Coverage(
        operations=list(dict.fromkeys(name for r in decided for name in r.coverage.operations)),
        lengths=sorted({length for result in decided for length in result.coverage.lengths}),
        paths=[result.cell.name for result in decided],
        declined=Counter(result.word for result in results if result not in decided),
    )


def _run(target: Target, cell: Cell, case_set: CaseSet, context: Context) -> _Result:
    tools = [TAINT, TRACE] if cell.platform.is_host else [TRACE]
    try:
        compiler = cell.platform.toolchain(cell.compiler).version
        examination = _examine(target, cell, case_set)
    except MissingToolError as error:
        return _Result(cell, Status.SKIPPED, str(error))
    except BuildError as error:
        return _Result(cell, Status.ERROR, str(error))
    repeat = context.repeat("ct", target.argument, "--matrix", "--cells", cell.name)
    done = [
        checks.check(tool, [examination], case_set, target.file.accepted_sites, repeat)
        for tool in tools
    ]
    status = _gravest([one.status for one in done])
    summary = next(one.summary for one in done if one.status is status)
    found = [finding for one in done for finding in one.findings]
    data = done[-1].data
    covered = Coverage(**data.get("coverage", {}))
    return _Result(cell, status, summary, compiler, tools, found, data.get("engine"), covered)


def start_engine(target: Target, cell: Cell) -> Engine:
    """Build the harness for a cell of another architecture, and start it."""
    if cell.platform.triple == BARE_METAL:
        return cortex.CortexM(target, cell)
    return Linux(target, harness.build(target, cell), cell.platform.library_root())


def _examine(target: Target, cell: Cell, case_set: CaseSet) -> Examination:
    if not cell.platform.is_host:
        return examine_emulated(lambda: start_engine(target, cell), case_set)
    return examine(target, harness.build(target, cell), case_set, [TAINT, TRACE])


def _gravest(statuses: Sequence[Status]) -> Status:
    return next((status for status in _GRAVEST_FIRST if status in statuses), Status.PASS)


def _status(results: Sequence[_Result]) -> Status:
    """A cell that did not run leaves the whole without a verdict."""
    statuses = [result.status for result in results]
    if set(statuses) <= {Status.SKIPPED}:
        return Status.SKIPPED
    gravest = _gravest(statuses)
    return Status.INCONCLUSIVE if gravest in (Status.ERROR, Status.SKIPPED) else gravest


def _summary(target: Target, results: Sequence[_Result]) -> str:
    words = Counter(result.word.lower() for result in results)
    tally = ", ".join(f"{number} {word}" for word, number in words.most_common())
    sentences = [f"Of {count(len(results), 'cell')}: {tally}. Each cell compares {KEYS} keys."]
    if len(results) <= _CELLS_NAMED:
        sentences.append(f"They are {', '.join(result.cell.name for result in results)}.")
    emulated = (r.cell.platform.name for r in results if r.engine not in (None, Native.name))
    if names := ", ".join(dict.fromkeys(emulated)):
        sentences.append(f"The traces of {names} are emulated.")
    if target.file.libs:
        sentences.append(f"Only its sources were rebuilt, not {' '.join(target.file.libs)}.")
    for status in (Status.SKIPPED, Status.ERROR):
        if first := next((result for result in results if result.status is status), None):
            sentences.append(f"{first.cell.name}: {first.summary}")
    return " ".join(sentences)


def _merge(results: Sequence[_Result]) -> list[Finding]:
    """Each finding once, from the first cell that has it, with the names of all that do."""
    merged: dict[tuple[str, Status], Finding] = {}
    for result in results:
        for finding in result.findings:
            data = merged.setdefault((finding.key, finding.status), finding).data
            data["cells"] = list(dict.fromkeys([*data.get("cells", ()), result.cell.name]))
    for finding in merged.values():
        first, *others = finding.data["cells"]
        finding.summary += f" In {first}" + (f" and {len(others)} more." if others else ".")
    return sorted(merged.values(), key=lambda finding: ["crash", *SiteKind].index(finding.kind))


def _grid(results: Sequence[_Result]) -> Table:
    levels = [level for level in LEVELS if any(result.cell.level == level for result in results)]
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for result in results:
        cell = result.cell
        rows.setdefault((cell.platform.name, cell.compiler), {})[cell.level] = result.word
    return Table(
        title="Compiler matrix (taint and trace on this machine's architecture; else trace alone)",
        columns=["Architecture", "Compiler", *(f"-{level}" for level in levels)],
        rows=[[*row, *(words.get(level, "") for level in levels)] for row, words in rows.items()],
    )


def _record(result: _Result) -> dict[str, object]:
    return {
        "compiler": result.cell.compiler,
        "architecture": result.cell.platform.name,
        "level": result.cell.level,
        "status": result.status.value,
        "summary": result.summary,
        "compiler_version": result.compiler,
        "tools": list(result.tools),
        "engine": result.engine,
    }
