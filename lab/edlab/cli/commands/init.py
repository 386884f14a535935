"""`edlab init`."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from edlab.build.assets import asset
from edlab.cli import console
from edlab.core.errors import InputError
from edlab.core.files import write_file
from edlab.target.catalog import TARGET_FILE

Language = Literal["c", "rust", "rust-no-std", "go", "go-native", "python", "node", "java"]

# The folder below adapters/, and its files: the one to edit first.
_TEMPLATES = {
    "c": ("templates/c", ["glue.c"]),
    "rust": ("templates/rust", ["src/lib.rs", "Cargo.toml"]),
    "rust-no-std": ("templates/rust-no-std", ["src/lib.rs", "Cargo.toml"]),
    "go": ("go", ["main.go", "server.go", "timing.go", "go.mod"]),
    "go-native": ("templates/go", ["main.go", "glue.c", "go.mod"]),
    "python": ("pyca", ["adapter.py"]),
    "node": ("node", ["adapter.mjs"]),
    "java": ("jdk", ["Adapter.java"]),
}


def _as_the_users_own(target_file: str) -> str:
    """Without `build_inputs`, so that the build notices changes to the user's library too."""
    fields = re.sub(r"(?m)^(name|description|build_inputs) = .*\n", "", target_file)
    return f'format = 1\nname = "mylib"\n{fields}'


def command(
    language: Annotated[Language, typer.Argument(case_sensitive=False)],
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")] = Path(),
) -> None:
    """Write a working adapter and target file, for you to point at your library."""
    template, names = _TEMPLATES[language]
    texts = {
        name: asset(f"adapters/{template}/{name}").read_text() for name in (*names, TARGET_FILE)
    }
    texts[TARGET_FILE] = _as_the_users_own(texts[TARGET_FILE])
    if taken := [str(folder / name) for name in texts if os.path.lexists(folder / name)]:
        raise InputError(
            f"{', '.join(taken)} would be overwritten; name a new folder: edlab init {language} DIR"
        )
    for name, text in texts.items():
        write_file(folder / name, text)
        console.tell(folder / name)
    console.say(
        "",
        f"It works as written:  edlab audit {shlex.quote(str(folder / TARGET_FILE))}",
        f"Then put your library's calls into {folder / names[0]}.",
    )
