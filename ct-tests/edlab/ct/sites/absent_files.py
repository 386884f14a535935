"""Make up a file of settings that the target has looked for in vain.

The harness serves it from a variable (see settings.c). Its format is not known, but a compiler puts
the strings of one function side by side, so the names of its settings lie next to its own.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from edlab.binary import symbols
from edlab.ct.sites import runtime

VARIABLE = "EDLAB_FILE:"
_AFTER, _BEFORE = 8, 2
# A name with its separator, or a format for `scanf` that ends with one whole number.
_SETTING = re.compile(rb" ?([A-Za-z][\w.-]{2,40})( ?[=: ] ?)?(%[hljz]*[diux]\s?)?")


def texts(path: str, modules: Sequence[Path], value: str) -> list[str]:
    """The bare value, and each setting with that value.

    `fscanf` stops at a line that does not fit, so each of its formats gets a file to itself.
    """
    lines, alone = [], [f"{value}\n"]
    for found in filter(None, map(_SETTING.fullmatch, _strings_near(path, modules))):
        name, separator, is_format = (part.decode() for part in found.groups(b""))
        mine = [f"{name}{one}{value}\n" for one in ([separator] if separator else "= ")]
        lines += mine
        alone += mine * bool(is_format)
    return list(dict.fromkeys(filter(None, (*alone, "".join(lines)))))


def _strings_near(path: str, modules: Sequence[Path]) -> Iterator[bytes]:
    name = os.fsencode(PurePath(path).name)
    for module in modules:
        is_own = module.is_file() and not runtime.is_library(module)
        data = is_own and symbols.load(module).section(".rodata")
        strings = list(filter(None, data.content.split(b"\0"))) if data else []
        for at in (at for at, one in enumerate(strings) if one.endswith(name)):
            yield from (*strings[at + 1 : at + 1 + _AFTER], *strings[max(at - _BEFORE, 0) : at])
