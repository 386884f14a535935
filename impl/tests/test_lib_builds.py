"""The library builds, installs and gives the same answers everywhere."""

import os
import platform
import re
import shutil
import sys
from functools import cache

import pytest
from lib_builds import COMMON, IMPL, SOURCES, WARNINGS, need_cpu, need_programs, program, run

from edlab.build.toolchain import Toolchain

ROUNDS = 100
EXAMPLE = re.compile(r"```c\n(#include.*?)```", re.DOTALL)
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")


def selftest(*command):
    """The backend that ran, and the digest of its results."""
    return tuple(run(*command, ROUNDS).split())


@cache
def expected_digest():
    return selftest(program("selftest.c", "-O2"))[1]


@pytest.mark.parametrize(
    "options",
    [
        "-DEDLAB_PROFILE_LARGE",
        "-DEDLAB_PROFILE_SMALL",
        pytest.param("-DEDLAB_FIELD_25", marks=pytest.mark.slow),
        pytest.param("-DEDLAB_BACKEND_PORTABLE", marks=pytest.mark.slow),
    ],
)
def test_address_and_undefined_behaviour_sanitisers_find_nothing(options):
    flags = ("-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", options)
    environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
    assert run(program("selftest.c", *flags), 30, env=environment).split()[1]


@pytest.mark.parametrize(
    ("cc", "emulator"),
    [
        pytest.param("i686-linux-gnu-gcc", "qemu-i386", marks=pytest.mark.slow),
        pytest.param("aarch64-linux-gnu-gcc", "qemu-aarch64", marks=pytest.mark.slow),
        ("arm-linux-gnueabihf-gcc", "qemu-arm"),
    ],
)
def test_other_architectures_give_the_same_results(cc, emulator):
    need_programs(emulator)
    built = program("selftest.c", "-O2", cc=cc, link=["-static"])
    assert selftest(emulator, built) == ("portable", expected_digest())


@x86_only
@pytest.mark.parametrize(
    ("cpu", "backend"),
    [("Nehalem", "portable"), ("max,-adx", "portable"), ("max,-avx2", "adx"), ("max", "avx2")],
)
def test_one_binary_picks_the_backend_that_the_processor_has(cpu, backend):
    need_programs("qemu-x86_64")
    built = program("selftest.c", "-O2")
    assert selftest("qemu-x86_64", "-cpu", cpu, built) == (backend, expected_digest())


def backends_of_one_call(built, log, vendor, steady):
    """Those that signed and verified, by QEMU's log of the code that ran."""
    need_programs("qemu-x86_64")
    run("qemu-x86_64", "-cpu", f"max,vendor={vendor}", "-d", "in_asm", "-D", log, built, steady)
    return [
        set(re.findall(rf"^IN: edlab_(\w+)_curve_{name}$", log.read_text(), re.M))
        for name in ("mul_base", "check_vartime")
    ]


@x86_only
@pytest.mark.parametrize(
    ("vendor", "steady", "backend"),
    [("AuthenticAMD", 0, "avx2"), ("GenuineIntel", 0, "adx"), ("GenuineIntel", 1, "avx2")],
)
def test_a_lone_call_avoids_vector_multipliers_that_start_slowly(tmp_path, vendor, steady, backend):
    """QEMU's Intel lacks SERIALIZE, as the older cores do."""
    built = program("one_call.c", "-O2", link=["-no-pie"])
    assert backends_of_one_call(built, tmp_path / "log", vendor, steady) == [{backend}] * 2


@x86_only
def test_a_newer_intel_without_ifma_signs_in_vectors_and_verifies_without(tmp_path):
    (tmp_path / "cpuid.h").write_text("""
        #include_next <cpuid.h>
        #define __get_cpuid_count(leaf, subleaf, a, b, c, d) \\
            (__get_cpuid_count(leaf, subleaf, a, b, c, d) && (*(d) |= 1u << 14))
    """)
    dispatch = IMPL / "src" / "dispatch.c"
    others = [IMPL / "tests" / "one_call.c", *(one for one in SOURCES if one != dispatch)]
    objects = Toolchain().compile(others, [*COMMON, *WARNINGS, "-O2"])
    objects += Toolchain().compile([dispatch], [*COMMON, f"-I{tmp_path}"])
    built = Toolchain().link(objects, ["-no-pie"])
    assert backends_of_one_call(built, tmp_path / "log", "GenuineIntel", 0) == [{"avx2"}, {"adx"}]


@pytest.mark.parametrize(
    ("name", "unit", "plant", "backend"),
    [
        ("AVX512", "avx512", None, "avx512"),
        ("AVX512", "avx512", ("0xffffffff", "0x03ffffff"), "avx2"),
        ("IFMA", "ifma_batch", None, "ifma"),
        ("IFMA", "ifma_batch", ("<< 52) - 1", "<< 50) - 1"), "avx2"),
    ],
)
def test_eight_lanes_are_used_only_if_they_pass_the_self_check(
    tmp_path, name, unit, plant, backend
):
    """A narrower mask plants a fault in the emulated multiplication."""
    need_cpu("avx2")
    copy = shutil.copytree(IMPL / "src", tmp_path / "src")
    lanes = copy / "x86" / "lanes.h"
    lanes.write_text(lanes.read_text().replace(*plant or ("", "")))
    replaced = [copy / "dispatch.c", copy / f"backend_{unit}.c"]
    replaced += [IMPL / "src" / "backend_ifma.c"] * (name == "IFMA")
    kept = [path for path in SOURCES if path.name not in {new.name for new in replaced}]
    toolchain = Toolchain()
    objects = toolchain.compile([*kept, IMPL / "tests" / "selftest.c"], [*COMMON, *WARNINGS, "-O2"])
    objects += toolchain.compile(replaced, [*COMMON, "-O0", f"-DEDLAB_EMULATE_{name}"])
    assert selftest(toolchain.link(objects)) == (backend, expected_digest())


@pytest.mark.slow
def test_clang_gives_the_same_results():
    clang = "clang-14" if shutil.which("clang-14") else "clang"
    assert selftest(program("selftest.c", "-O2", cc=clang))[1] == expected_digest()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("make", "-C", IMPL, "install", f"BUILD={folder}/build", f"PREFIX={folder}", "CFLAGS=-O1")
    return folder


@pytest.mark.parametrize("linking", [[], ["-static"]])
def test_the_manuals_example_links_through_pkg_config(prefix, tmp_path, linking):
    need_programs("pkg-config")
    source = tmp_path / "example.c"
    source.write_text(EXAMPLE.search((IMPL.parent / "docs" / "c-api.md").read_text())[1])
    paths = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{prefix}/lib"}
    flags = run("pkg-config", "--cflags", "--libs", "edlab", env=os.environ | paths).split()
    run("cc", "-Wall", "-Werror", source, *linking, *flags, "-o", tmp_path / "example")
    assert run(tmp_path / "example", env=os.environ | paths) == "valid\n"


def test_every_example_builds_and_prints_what_it_should(prefix):
    build = prefix / "build"
    run("make", "-C", IMPL, "examples", f"BUILD={build}", "CFLAGS=-O1")
    sources = list((IMPL / "examples").glob("*.c"))
    run("cc", "-fsyntax-only", *COMMON, *WARNINGS, *sources)
    assert {path.stem: run(build / "examples" / path.stem).splitlines() for path in sources} == {
        "sign_and_verify": ["as signed: valid", "altered: invalid"],
        "policies": [
            "strict: the public key has small order",
            "ZIP-215: accepted",
            "custom: R has small order",
        ],
        "prepared_key": ["99 of 100 are valid"],
        "batch": ["all 64 are valid", "signature 41 is invalid"],
        "hardened": ["the two signatures are different", "both are valid"],
        "secure_boot": ["started", "refused"],
    }


def symbols(*arguments):
    lines = run("nm", "--format=posix", *arguments).splitlines()
    return [line.split()[:2] for line in lines if line and not line.endswith(":")]


def test_only_the_public_api_is_exported_and_every_symbol_is_prefixed(prefix):
    header = (IMPL / "include" / "edlab" / "ed25519.h").read_text()
    declared = set(re.findall(r"^\w.*?\b(edlab_\w+)\(", header, re.MULTILINE))
    exported = symbols("-D", "--defined-only", prefix / "lib" / "libedlab.so")
    assert {name for name, _ in exported} == declared
    external = symbols("-g", "--defined-only", prefix / "lib" / "libedlab.a")
    assert [name for name, _ in external if not name.startswith("edlab_")] == []


def test_there_is_no_heap_and_no_mutable_state_but_the_choice_of_backend(prefix):
    found = symbols(prefix / "lib" / "libedlab.a")
    imported = {name for name, kind in found if kind == "U" and not name.startswith(("edlab", "_"))}
    assert imported <= {"getentropy", "memcpy", "memmove", "memset"}
    assert {name.split(".")[0] for name, kind in found if kind in "bBdDC"} <= {
        "cached",
        "steady_load",
    }


def test_the_committed_tables_are_the_generators(tmp_path):
    run(sys.executable, IMPL.parent / "scripts" / "generate_tables.py", tmp_path)
    committed = IMPL / "src" / "tables"
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        path.name: path.read_bytes() for path in committed.iterdir() if path.name != "tables.h"
    }
