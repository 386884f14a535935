"""Guess the names and values of a target's settings from the strings in its binaries.

A compiler puts the strings of one function side by side. So the words that a variable takes lie
next to its name, and the names of a file's settings next to the file's.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from edlab.binary import symbols
from edlab.ct.sites import runtime

# The harness serves a file that is absent from the variable that has this before its path.
FILE = "EDLAB_FILE:"
# On, a level that small ranges take, one that passes most thresholds, and off.
_NUMBERS = ("1", "3", "127", "0")
_AFTER, _BEFORE = 8, 2
_WORD, _ENTRY = re.compile(r"[a-z]{2,8}"), re.compile(r"[A-Z][A-Z\d]*(_[A-Z\d]+)+=")
# A name with its separator, or a format for `scanf` that ends with one whole number.
_SETTING = re.compile(r' ?"?([A-Za-z][\w.-]{2,40})"?( ?[=: ] ?)?(%[hljz]*[diux]\s?)?')


def variables(modules: Sequence[Path]) -> list[str]:
    """Those that are not set, and that code may look for by walking the environment itself."""
    names = (one[:-1] for strings in _strings(modules) for one in strings if _ENTRY.fullmatch(one))
    return [name for name in dict.fromkeys(names) if name not in os.environ]


def values(name: str, modules: Sequence[Path]) -> list[str]:
    if name.startswith(FILE):
        near = list(_near(PurePath(name.removeprefix(FILE)).name, modules))
        return [text for number in _NUMBERS for text in _texts(near, number)]
    return [*_NUMBERS, *dict.fromkeys(filter(_WORD.fullmatch, _near(name, modules)))]


def _texts(near: Sequence[str], number: str) -> list[str]:
    """The bare number, and each setting with that number, as lines and as JSON.

    `fscanf` stops at a line that does not fit, so each of its formats gets a file to itself.
    """
    lines, fields, alone = [], {}, [f"{number}\n"]
    for found in filter(None, map(_SETTING.fullmatch, near)):
        name, separator, is_format = found.groups()
        mine = [f"{name}{one}{number}\n" for one in ([separator] if separator else "= ")]
        lines += mine
        fields[name] = int(number)
        alone += mine * bool(is_format)
    joined = ("".join(lines), json.dumps(fields)) if fields else ()
    return list(dict.fromkeys((*alone, *joined)))


def _near(name: str, modules: Sequence[Path]) -> Iterator[str]:
    for strings in _strings(modules):
        for at in (at for at, one in enumerate(strings) if one.rstrip("=").endswith(name)):
            yield from (*strings[at + 1 : at + 1 + _AFTER], *strings[max(at - _BEFORE, 0) : at])


def _strings(modules: Sequence[Path]) -> Iterator[list[str]]:
    for module in modules:
        is_own = module.is_file() and not runtime.is_library(module)
        if is_own and (data := symbols.load(module).section(".rodata")):
            yield list(filter(None, os.fsdecode(data.content).split("\0")))
