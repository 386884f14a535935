"""The sources keep to the layers that docs/library.md describes."""

import re

from lib_builds import IMPL

SRC = IMPL / "src"
LAYERS = ["base", "tables", "field", "curve", "x86", "arm", "lanes", "protocol", "masked"]
TEXTS = {path: path.read_text() for path in SRC.rglob("*.[ch]")}


def included(path):
    names = re.findall(r'^#include "(.*)"', TEXTS[path], re.MULTILINE)
    return [(path.parent / name).resolve() for name in names]


def test_the_top_folder_holds_the_translation_units_and_nothing_includes_them():
    assert all((path.parent == SRC) == (path.suffix == ".c") for path in TEXTS)
    assert {header.suffix for path in TEXTS for header in included(path)} == {".h"}


def test_no_header_includes_one_from_a_higher_layer():
    upward = [
        (path.name, header.name)
        for path in SRC.glob("*/*.h")
        for header in included(path)
        if LAYERS.index(header.parent.name) > LAYERS.index(path.parent.name)
    ]
    assert upward == []


def test_only_the_dispatcher_asks_which_backend_runs():
    asking = {
        path.name for path, text in TEXTS.items() if re.search(r"backend_(current|for_)", text)
    }
    assert asking == {"dispatch.c", "dispatch.h"}
