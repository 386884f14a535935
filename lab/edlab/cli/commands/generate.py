"""`edlab generate`."""

import importlib.metadata
from pathlib import Path
from typing import Annotated

import typer

from edlab.cli import console
from edlab.cli.options import DEFAULT_SEED, PolicyOption, SeedOption
from edlab.core.authorship import FileKind
from edlab.core.context import Context
from edlab.core.files import check_outputs, write_file
from edlab.vectors import export, generator, policies


def command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to save.")],
    policy: PolicyOption = None,
    seed: SeedOption = DEFAULT_SEED,
) -> None:
    """Write the edge cases and the rare values in Wycheproof's format, for a library's tests."""
    if policy is not None:
        policies.find(policy)
    check_outputs([(output, FileKind.VECTORS)])
    made_by = Context(seed).repeat("generate", *(["--policy", policy] if policy else []))
    version = importlib.metadata.version("edlab")
    cases = generator.generate(seed)
    write_file(output, export.to_wycheproof(cases, policy=policy, version=version, command=made_by))
    console.say(f"The cases are in {output}")
