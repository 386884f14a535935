"""The report: what suites produce, and the one source of every rendering."""

import math
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

SCHEMA_VERSION = 1


class Status(StrEnum):
    """`skipped` did not run, `inconclusive` did not decide, and `error` broke while running."""

    PASS = "pass"
    FAIL = "fail"
    INFO = "info"
    INCONCLUSIVE = "inconclusive"
    SKIPPED = "skipped"
    ERROR = "error"


class Severity(StrEnum):
    """`critical` is a forgery or a recovered key. A `note` is a remark or a doubt."""

    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"
    NOTE = "note"

    @property
    def rank(self) -> int:
        """The gravest is 0."""
        return list(Severity).index(self)


class Role(StrEnum):
    """A `signer` takes the lab's keys, and a `key-holder` signs only with a key of its own."""

    VERIFIER = "verifier"
    SIGNER = "signer"
    KEY_HOLDER = "key-holder"


class Location(BaseModel):
    """A place in the target's code, as far as it is known."""

    function: str | None = None
    file: str | None = None
    line: int | None = None
    module: str | None = Field(None, description="The program or shared library.")
    offset: int | None = Field(None, description="The instruction's address within the module.")
    excerpt: str | None = Field(None, description="The source line, or else the disassembly.")

    def __str__(self) -> str:
        where = self.module
        if self.file:
            where = f"{self.file}:{self.line}" if self.line else self.file
        elif self.offset is not None:
            where = f"{self.module or ''}+{self.offset:#x}"
        return " at ".join(filter(None, (self.function, where))) or "an unknown place"


class Finding(BaseModel):
    """One thing that a check saw."""

    kind: str = Field(description="Its class within the check, such as `leak` or `fault`.")
    status: Status = Field(description="What this finding alone would make of its check.")
    key: str = Field(
        description="Its identity within the check. It holds no address, line number or random "
        "input, so it survives a rebuild and another seed. Findings may share one."
    )
    summary: str
    severity: Severity | None = Field(None, description="How grave it is, whatever the gate says.")
    cause: str = Field("", description="A word that findings of one cause share, across checks.")
    why: str = Field("", description="Why it matters.")
    fix: str = Field("", description="How to fix it.")
    repeat: str = Field("", description="A shell command that shows it again.")
    location: Location | None = None
    inputs: list[dict[str, str]] = Field([], description="Inputs that show it, each field in hex.")
    data: dict[str, Any] = {}
    known: bool = Field(False, description="The baseline has it, so it does not fail the run.")


class Series(BaseModel):
    """One curve of a plot."""

    label: str
    x: list[float]
    y: list[float]
    style: Literal["line", "steps", "points"] = "line"

    @model_validator(mode="after")
    def _drop_what_json_cannot_hold(self) -> Self:
        points = [p for p in zip(self.x, self.y, strict=True) if math.isfinite(sum(p))]
        self.x, self.y = [x for x, _ in points], [y for _, y in points]
        return self


class Span(BaseModel):
    """A named stretch of the x axis, such as a phase of signing."""

    label: str
    start: float
    end: float


class Plot(BaseModel):
    """A plot as data. `levels` are named horizontal lines, such as thresholds."""

    name: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*$", description="Part of the picture's name.")
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    levels: dict[str, float] = {}
    spans: list[Span] = []
    log_x: bool = False
    log_y: bool = False


class Table(BaseModel):
    """Rows of text for people. What programs need is in a check's `data`."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    marked: list[tuple[int, int]] = Field([], description="The cells to stress: row and column.")
    terms: dict[str, str] = Field({}, description="What a row's first cell means.")


class Coverage(BaseModel):
    """What a check looked at, which is all that its pass claims: its `data.coverage`."""

    operations: list[str] = []
    lengths: list[int] = Field([], description="Of the messages, in bytes.")
    paths: list[str] = Field([], description="The builds and code paths that were examined.")
    declined: dict[str, int] = Field({}, description="The cases left undecided, by their cause.")


class Check(BaseModel):
    """The result of one check on one target."""

    id: str
    status: Status
    summary: str
    data: dict[str, Any] = {}
    findings: list[Finding] = []
    tables: list[Table] = []
    plots: list[Plot] = []
    required: bool = Field(False, description="Unless it reaches a verdict, the run exits with 4.")


class File(BaseModel):
    """A file that was audited."""

    path: str
    sha256: str
    compiler: str | None = Field(None, description="As a binary file records it.")
    package: str | None = Field(None, description="The system's package and version that hold it.")


class TargetReport(BaseModel):
    """One subject of a run: a target, or a trace set."""

    name: str
    path: str | None = Field(None, description="Its target file, glue or shared library.")
    description: str = ""
    version: str | None = None
    hash: str | None = Field(None, description="SHA-256 over the code that ran.")
    roles: list[Role] | None = Field(None, description="If it declares that it has only these.")
    platform: str | None = Field(None, description="The processor that was emulated for it.")
    files: list[File] = []
    compiler: str | None = Field(None, description="Of what the lab compiled: sources and glue.")
    flags: list[str] = []
    notes: list[str] = []
    checks: list[Check] = []


class Report(BaseModel):
    """An edlab report."""

    model_config = ConfigDict(populate_by_name=True)

    schema_version: int = Field(SCHEMA_VERSION, alias="schema")
    lab_version: str = ""
    command: str = ""
    created: str = ""
    seed: int | None = None
    cpu: str = ""
    interrupted: bool = Field(False, description="The run was stopped before its end.")
    targets: list[TargetReport] = []
    tables: list[Table] = Field([], description="Comparisons across the targets.")


def status_of(findings: Iterable[Finding]) -> Status:
    """The status of a check that ran to its end: that of its gravest finding."""
    seen = {finding.status for finding in findings}
    gravest_first = (Status.FAIL, Status.ERROR, Status.INCONCLUSIVE, Status.INFO)
    return next((status for status in gravest_first if status in seen), Status.PASS)
