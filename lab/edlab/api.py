"""edlab's public Python interface. Every other module is private, and may change.

from edlab.api import audit

def test_my_library():
    result = audit("target.toml", require=["sbs"], skip=["timing", "power"])
    assert result.passed, result
"""

import io as _io
import json as _json
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from rich.console import Console as _Console

from edlab.audit import Audit as _Audit
from edlab.core.context import Context as _Context
from edlab.core.errors import LabError
from edlab.core.files import check_outputs as _check_outputs
from edlab.render import folder as _folder
from edlab.render import terminal as _terminal
from edlab.report import verdict as _verdict
from edlab.report.model import Report as _Report
from edlab.resolve import resolve as _resolve
from edlab.runner import Runner as _Runner

__all__ = ["LabError", "Result", "audit"]


class Result:
    """What `audit` returns. It is true when it passed, and its text is the terminal report."""

    def __init__(self, report: _Report) -> None:
        self._report = report

    @property
    def exit_code(self) -> int:
        """What `edlab audit` would have exited with."""
        return int(_verdict.judge(self._report).exit_code)

    @property
    def passed(self) -> bool:
        """Nothing failed, and every required check reached a verdict."""
        return self.exit_code == 0

    @property
    def report(self) -> dict[str, Any]:
        """The JSON report."""
        return dict(_json.loads(_folder.to_json(self._report)))

    def check(self, check_id: str) -> dict[str, Any]:
        """One check of the report, such as "classify.sbs". Raises KeyError for any other id."""
        checks = self.report["targets"][0]["checks"]
        return dict({check["id"]: check for check in checks}[check_id])

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verdict = _verdict.judge(self._report)
        return f"<{verdict.word}: {verdict.sentence}>"

    def __str__(self) -> str:
        text = _io.StringIO()
        _terminal.show(self._report, _Console(file=text, width=100, color_system=None), brief=True)
        return text.getvalue()


def audit(
    target: str | PathLike[str],
    *,
    policy: str | None = None,
    require: str | Iterable[str] = (),
    skip: str | Iterable[str] = (),
    baseline: str | PathLike[str] | None = None,
    output: str | PathLike[str] | None = None,
    seed: int = 0,
    thorough: bool = False,
    budget: float | None = None,
) -> Result:
    """Run `edlab audit`, whose options these are, without printing.

    Bad arguments, a bad file, an output that would replace a file of yours, and a shared library
    of an unknown ABI raise LabError. Whatever the target does after that, failing to build
    included, is in the result.
    """
    folder = None if output is None else Path(output)
    work = _Audit(
        _resolve(target if isinstance(target, str) else str(Path(target).absolute())),
        policy,
        [require] if isinstance(require, str) else require,
        [skip] if isinstance(skip, str) else skip,
        None if baseline is None else Path(baseline),
        thorough,
        budget,
    )
    _check_outputs(_folder.outputs(folder), work.inputs)
    runner = _Runner(_Context(seed, output=folder), "edlab.api.audit")
    work.run(runner)
    if folder:
        _folder.save(runner.report, folder)
    return Result(runner.report)
