"""The arguments and options that commands share."""

import importlib.metadata
from pathlib import Path
from typing import Annotated

import typer

DEFAULT_SEED = 0

TARGET_ARGUMENT = typer.Argument(
    metavar="TARGET",
    help="A built-in name (see `edlab targets`), a target file, C glue or a shared library.",
)
TargetArgument = Annotated[str, TARGET_ARGUMENT]
JsonOption = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Save the report as JSON.")
]
OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="DIR", help="Save the report in every format."),
]
SeedOption = Annotated[
    int, typer.Option(metavar="N", min=0, max=2**63 - 1, help="The seed of all random inputs.")
]
PolicyOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Hold verdicts to a policy: strict, rfc8032, zip215, libsodium, openssl or ref10.",
    ),
]
ThoroughOption = Annotated[
    bool,
    typer.Option("--thorough", help="Add messages of 2^29 and 2^32 bytes, and lift the budget."),
]
BudgetOption = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="The time for each classification: 900 by default."),
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print("edlab", importlib.metadata.version("edlab"))
        raise typer.Exit


def about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """A side-channel and conformance test lab for Ed25519. Start with `edlab audit libsodium`."""
