"""Signing erases all the stack that it used: `make test-slow` tries every compiler and level."""

from itertools import product

import pytest
from lib_builds import need_cpu, need_programs, program, run

OPTIONS = {
    "default": (),
    "adx": ("-DEDLAB_BACKEND_ADX",),
    "portable": ("-DEDLAB_BACKEND_PORTABLE",),
    "field25": ("-DEDLAB_FIELD_25",),
    "medium": ("-DEDLAB_PROFILE_MEDIUM",),
    "small": ("-DEDLAB_PROFILE_SMALL",),
}
CROSS_OPTIONS = OPTIONS | {"neon": ("-DEDLAB_BACKEND_NEON",)}
LEVELS = ("-O0", "-O1", "-O2", "-O3", "-Os")
QUICK = [("cc", "-O2", "default"), ("cc", "-Os", "small")]
ALL = product(("gcc", "clang-14", "clang-19", "clang-22"), LEVELS, OPTIONS)
CROSS = [
    ("i686-linux-gnu-gcc", "qemu-i386"),
    ("aarch64-linux-gnu-gcc", "qemu-aarch64"),
    ("arm-linux-gnueabihf-gcc", "qemu-arm"),
]


def residue(*command):
    rows = map(str.split, run(*command).splitlines())
    return {name: int(differing) for name, _, differing in rows}


def assert_clean(found):
    assert found.pop("careless") > 200
    assert found == dict.fromkeys(["keygen", "sign", "ctx", "ph", "hardened"], 0)


@pytest.mark.parametrize(
    ("cc", "level", "options"), QUICK + [pytest.param(*c, marks=pytest.mark.slow) for c in ALL]
)
def test_nothing_on_the_dead_stack_depends_on_the_key(cc, level, options):
    need_cpu(options)
    assert_clean(residue(program("residue.c", level, *OPTIONS[options], cc=cc)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cc", "emulator", "options"),
    [(*cross, options) for cross in CROSS for options in ("default", "medium", "small")]
    + [(*cross, "neon") for cross in CROSS[1:]],
)
@pytest.mark.parametrize("level", LEVELS)
def test_nor_on_other_architectures(cc, emulator, level, options):
    need_programs(emulator)
    built = program("residue.c", level, *CROSS_OPTIONS[options], cc=cc, link=["-static"])
    assert_clean(residue(emulator, built))


def test_too_shallow_a_burn_is_noticed():
    found = residue(program("residue.c", "-O0", "-DEDLAB_PROFILE_SMALL", "-DEDLAB_BURN_BYTES=256"))
    assert found["keygen"] > 0 and found["sign"] > 0
