"""Guess the names and values of a target's settings from the strings in its binaries.

A compiler puts the strings of one function side by side. So the words that a variable takes lie
next to its name, and the names of a file's settings next to the file's.
"""

import json
import os
import re
import string
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from edlab.binary import symbols
from edlab.ct.sites import runtime

# The harness serves a file that is absent from the variable that has this before its path.
FILE = "EDLAB_FILE:"
# Those of settings.c, which are only set or not.
_SWITCHES = ("EDLAB_MLOCK_FAILS", "EDLAB_NO_FORK_HANDLERS")
# On, a level that small ranges take, one that passes most thresholds, a mask of flags, and off.
_NUMBERS = ("1", "3", "127", LARGE := "65535", "0")
# Every flag or no limit, and a text that is longer than most buffers for a name.
_EXTREMES = ("-1", LONG_TEXT := "x" * 250)
# That of clocks.c. Its values are a little over an hour and over a month, in seconds.
LEAPS, _LEAPS = "EDLAB_CLOCK_LEAPS", ("3661", "2682061")
_AFTER, _BEFORE = 8, 2
_WORD = re.compile(r"[a-z]{2,8}(-[a-z]{2,8})?|[A-Z]{2,8}")
_ENTRY, _SECTION = re.compile(r"[A-Z][A-Z\d]*(_[A-Z\d]+)+="), re.compile(r"\[[\w.-]+\]")
_FIELD = re.compile(
    r"\{\{\w+\}\}|[$%]?\{\w+\}|[$%]\(\w+\)[a-z]?|<\w+>|@\w+@|\B:[a-z]{2,}|\$\w+|%[A-Za-z]+%?"
)
_PRINTED = re.compile(r"%[A-Za-z]+")
_LETTERS = [f"%{letter}" for letter in string.ascii_letters]
# A name with its separator, or a format for `scanf` that ends with one whole number or word.
_SETTING = re.compile(r' ?"?([A-Za-z][\w.-]{2,40})"?( ?[=: ] ?)?(%\d*[hljz]*[diuxs]\s?)?')


def variables(modules: Sequence[Path]) -> list[str]:
    """Those that are not set, and that code may look for by walking the environment itself."""
    names = (one[:-1] for strings in _strings(modules) for one in strings if _ENTRY.fullmatch(one))
    return [name for name in dict.fromkeys(names) if name not in os.environ]


def values(name: str, modules: Sequence[Path]) -> list[str]:
    if name in _SWITCHES:
        return ["1"]
    if name == LEAPS:
        return list(_LEAPS)
    if name.startswith(FILE):
        near = list(_near(PurePath(name.removeprefix(FILE)).name, modules))
        words = dict.fromkeys(filter(_WORD.fullmatch, near))
        return [text for value in (*_NUMBERS, *words) for text in _texts(near, value)]
    near = list(_near(name, modules))
    words = dict.fromkeys(filter(_WORD.fullmatch, near))
    return [*_NUMBERS, *_EXTREMES, *words, *_templates(near)]


def _templates(near: Sequence[str]) -> list[str]:
    """One with every field, if the strings have any: it may be the format of a log.

    A named field that is a string by itself is tried alone too, since another may hide it.
    """
    fields = [field for one in near for field in _FIELD.findall(one)]
    alone = (one for one in dict.fromkeys(near) if one in fields and not _PRINTED.fullmatch(one))
    return [" ".join(dict.fromkeys((*fields, *_LETTERS))), *alone] if fields else []


def _texts(near: Sequence[str], value: str) -> list[str]:
    """The bare value, and each setting with that value: as lines, in each section, and as JSON.

    A parser may stop at a line that does not fit. So each usual separator gets a file to itself,
    and so does each format for `fscanf`.
    """
    settings = [one.groups() for one in map(_SETTING.fullmatch, near) if one]
    texts = [f"{value}\n"]
    texts += (f"{name}{own or ''}{value}\n" for name, own, is_format in settings if is_format)
    for usual in "= ":
        lines = "".join(f"{name}{own or usual}{value}\n" for name, own, _ in settings)
        texts.append(lines + "".join(f"{one}\n{lines}" for one in near if _SECTION.fullmatch(one)))
    typed = json.loads(value) if value.isdigit() or value == "true" else value
    fields = {name: typed for name, *_ in settings}
    return list(dict.fromkeys((*texts, json.dumps(fields)) if settings else texts[:1]))


def _near(name: str, modules: Sequence[Path]) -> Iterator[str]:
    for strings in _strings(modules):
        for at in (at for at, one in enumerate(strings) if one.rstrip("=").endswith(name)):
            yield from (*strings[at + 1 : at + 1 + _AFTER], *strings[max(at - _BEFORE, 0) : at])


def _strings(modules: Sequence[Path]) -> Iterator[list[str]]:
    for module in modules:
        is_own = module.is_file() and not runtime.is_library(module)
        if is_own and (data := symbols.load(module).section(".rodata")):
            yield list(filter(None, os.fsdecode(data.content).split("\0")))
