"""Target files: the TOML that says how to build and start a target."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError, model_validator

from edlab.core import textfile
from edlab.core.errors import InputError
from edlab.target.contract import Contract
from edlab.target.shipped import Shipped

FORMAT_VERSION = 1
MAX_BYTES = 1 << 20
DEFAULT_TIMEOUT = 5.0

_Word = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_Name = Annotated[str, Field(min_length=1, max_length=200)]
_Reason = Annotated[str, Field(pattern=r"\S")]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Need(_Section):
    """Something that must be installed first, and the Debian package that has it."""

    program: _Word | None = None
    header: _Word | None = None
    package: _Name

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if (self.program is None) == (self.header is None):
            raise ValueError("give either `program` or `header`")
        return self


class AcceptedSite(_Section):
    """A timing site that the user has reviewed. `file` and `line` narrow it down."""

    function: _Name
    file: _Name | None = None
    line: int | None = None
    reason: _Reason


class AcceptedFinding(_Section):
    """Conformance findings that the user has reviewed: those of a cause, or a check's one key."""

    cause: _Name | None = None
    check: _Name | None = None
    key: _Word | None = None
    reason: _Reason

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if self.cause is None and None in (self.check, self.key):
            raise ValueError("give `function`, or `cause`, or both `check` and `key`")
        return self

    def covers(self, check_id: str, cause: str, key: str) -> bool:
        wanted = ((self.check, check_id), (self.cause, cause), (self.key, key))
        return all(given in (None, found) for given, found in wanted)


def _accepted(fields: object) -> AcceptedSite | AcceptedFinding:
    is_site = isinstance(fields, dict) and not fields.keys().isdisjoint(
        {"function", "file", "line"}
    )
    return (AcceptedSite if is_site else AcceptedFinding).model_validate(fields)


class Variant(_Section):
    """The lists that a variant can add to. `backend` says that it forces one code path."""

    description: str = ""
    backend: bool = False
    platform: Literal["x86-64", "i386", "aarch64", "armv7", "cortex-m"] | None = None
    sources: list[_Word] = []
    include: list[_Word] = []
    cflags: list[_Word] = []
    libs: list[_Word] = []
    command: list[_Word] = []
    build: list[Annotated[list[_Word], Field(min_length=1)]] = []
    prove: list[Contract] = []
    proofs: list[_Word] = []


class Bench(_Section):
    """Builds to time beside the default one, and variants to run on a Cortex-M4 in its place."""

    builds: dict[_Name, Variant] = {}
    cortex_m4: list[_Name] = []


class TargetFile(Variant):
    format: int = FORMAT_VERSION
    name: _Name | None = None
    version: str | None = None
    timeout: Annotated[float, Field(gt=0, le=3600)] = DEFAULT_TIMEOUT
    thread_safe: bool = False
    elf: Shipped | None = None
    max_message: Annotated[int, Field(ge=1024)] | None = None
    argument: str | None = None  # For a built-in target that takes one, its form.
    build_inputs: list[_Word] | None = None
    needs: list[Need] = []
    accept: list[Annotated[AcceptedSite | AcceptedFinding, PlainValidator(_accepted)]] = []
    variants: dict[str, Variant] = {}
    bench: Bench = Bench()

    @model_validator(mode="after")
    def _has_the_variants_that_it_names(self) -> Self:
        if unknown := [name for name in self.bench.cortex_m4 if name not in self.variants]:
            raise ValueError(f"bench.cortex_m4: there is no variant {unknown[0]!r}")
        return self

    @property
    def is_firmware(self) -> bool:
        """Whether it runs only on a microcontroller."""
        return self.platform == "cortex-m" or self.elf is not None

    @property
    def accepted_sites(self) -> list[AcceptedSite]:
        return [entry for entry in self.accept if isinstance(entry, AcceptedSite)]

    @property
    def accepted_findings(self) -> list[AcceptedFinding]:
        return [entry for entry in self.accept if isinstance(entry, AcceptedFinding)]

    @property
    def startup_timeout(self) -> float:
        """A runtime may take longer to start than to answer."""
        return 3 * self.timeout

    def with_variant(self, variant: Variant) -> Self:
        """`bench` is about the default build, so a variant has none."""
        lists = {name: getattr(self, name) + more for name, more in variant if type(more) is list}
        description = variant.description or self.description
        backend = self.backend or variant.backend
        others = {"description": description, "backend": backend, "bench": Bench()}
        others["platform"] = variant.platform or self.platform
        lists["proofs"] = variant.proofs or self.proofs
        return self.model_copy(update=lists | others)


def read(path: Path) -> TargetFile:
    text = textfile.read_text(path, MAX_BYTES)
    textfile.check_nesting(text, path)
    if re.search(rf"(?m)^[^=#.\n]*+(\.[^=#.\n]*+){{{textfile.MAX_NESTING}}}", text):
        raise InputError(f"{path}: a key is nested more than {textfile.MAX_NESTING} levels deep")
    try:
        fields = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; the file has no-break spaces, so type those again" * ("\xa0" in text)
        raise InputError(f"{path}: not valid TOML: {error}{hint}") from error
    textfile.check_version(path, "format", fields.get("format", FORMAT_VERSION), FORMAT_VERSION)
    try:
        return TargetFile.model_validate(fields)
    except ValidationError as error:
        raise textfile.invalid(path, error) from error
