"""A slice of the compiler matrix: every architecture, and both families of compiler."""

import json
import os
import subprocess
import sys

import pytest
from sites_helpers import CLANG, needs_clang, signer

from edlab.core.context import Context
from edlab.ct.sites import cells, matrix
from edlab.resolve import resolve


def check(name, *patterns):
    result = matrix.check(resolve(name), Context(), cells.select(patterns))
    if any(cell["status"] == "skipped" for cell in result.data["cells"]):
        pytest.skip(result.summary)
    return result


@pytest.mark.parametrize(
    "cell",
    [
        "gcc/i386/O1",
        "gcc/cortex-m4/O2",
        pytest.param(f"{CLANG}/aarch64/O2", marks=needs_clang),
        pytest.param(f"{CLANG}/cortex-m0/Os", marks=needs_clang),
    ],
)
def test_our_library_is_clean(cell):
    result = check("edlab", cell)
    assert (result.status, result.findings) == ("pass", [])


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["aarch64", "armv7"])
def test_the_neon_backend_is_clean(edlab, platform):
    run = edlab("ct", f"edlab:neon+{platform}", "--cells", f"gcc/{platform}/O2", report=True)
    assert run.check("ct.matrix")["status"] == "pass"


@needs_clang
@pytest.mark.slow
def test_the_grid_shows_which_compiler_undoes_a_mask(edlab):
    run = edlab(
        "ct", "control:clang-mask", "--cells", f"gcc/x86-64/O2,{CLANG}/x86-64/O2", report=True
    )
    result = run.check("ct.matrix")
    assert run.code == 1
    assert result["tables"][0]["rows"] == [
        ["x86-64", "gcc", "clean"],
        ["x86-64", CLANG, "LEAK"],
    ]
    assert f"--cells {CLANG}/x86-64/O2" in result["findings"][0]["repeat"]


@pytest.mark.parametrize(
    ("name", "cell", "kind", "function"),
    [
        ("indexed-table", "gcc/armv7/O2", "leak", "look_up_by_secret_index"),
        pytest.param(
            "cache-bank",
            "gcc/cortex-m4/O2",
            "leak",
            "gather_within_cache_lines",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "public-division",
            "gcc/cortex-m4/O2",
            "public",
            "divide_public_values",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_emulated_cells_sort_their_sites(name, cell, kind, function, monkeypatch):
    monkeypatch.setattr(matrix, "KEYS", 2 if kind == "leak" else matrix.KEYS)
    result = check(f"control:{name}", cell)
    assert {(one.kind, one.location.function) for one in result.findings} == {(kind, function)}


@pytest.mark.slow
def test_firmware_that_never_returns_is_no_pass(tmp_path):
    (tmp_path / "glue.c").write_text(
        "int edlab_target_load(void) { for (;;) {} }\nint edlab_target_sign(void) { return 0; }\n"
    )
    result = check(str(tmp_path / "glue.c"), "gcc/cortex-m0/O2")
    assert result.status == "inconclusive" and "did not finish" in result.findings[0].summary


def test_a_cell_that_does_not_build_is_no_pass(tmp_path):
    result = check(signer(tmp_path), "gcc/cortex-m4/O2")
    assert result.status == "inconclusive"
    assert result.tables[0].rows == [["cortex-m4", "gcc", "no build"]]


# A compiler's fault, planted: the look-up is there only under clang at -Os.
UNDER_CLANG = """
    #if defined(__clang__) && defined(__OPTIMIZE_SIZE__)
    sink = table[seed[0]];
    #endif
"""
SITES_ALONE = ("--skip", "vectors,classify,power,timing,residue")


def repeated(finding, folder):
    """The keys of what a finding's command finds, in a shell that has no CC."""
    env = {name: value for name, value in os.environ.items() if name != "CC"}
    env["PATH"] = f"{os.path.dirname(sys.executable)}:{env['PATH']}"  # noqa: PTH120
    subprocess.run(f"{finding['repeat']} --json again.json", shell=True, cwd=folder, env=env)
    checks = json.loads((folder / "again.json").read_text())["targets"][0]["checks"]
    return {one["key"] for check in checks for one in check["findings"]}


@needs_clang
@pytest.mark.slow
def test_an_audit_finds_what_only_clang_makes_and_its_command_repeats_that(edlab, tmp_path):
    run = edlab("audit", signer(tmp_path, load=UNDER_CLANG), *SITES_ALONE, report=True)
    result = run.check("ct.matrix")
    assert (run.code, run.check("ct.trace")["status"], result["status"]) == (1, "pass", "fail")
    assert {f"{CLANG}/x86-64/O1", f"{CLANG}/x86-64/Os"} <= set(result["data"]["coverage"]["paths"])
    assert result["findings"][0]["key"] in repeated(result["findings"][0], tmp_path)


@needs_clang
@pytest.mark.slow
def test_a_repeat_command_carries_the_compiler(edlab, tmp_path):
    path, env = signer(tmp_path, load=UNDER_CLANG, toml='cflags = ["-Os"]'), {"CC": f"{CLANG} -w"}
    run = edlab("ct", path, "--tool", "trace", report=True, env=os.environ | env)
    (leak,) = run.check("ct.trace")["findings"]
    assert repeated(leak, tmp_path) == {leak["key"]}


def test_an_audit_says_which_compiler_it_lacked(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "compilers", lambda: ["gcc"])
    result = matrix.check_slice(resolve(signer(tmp_path)), Context())
    assert (result.status, result.data["lacked"]) == ("skipped", ["clang"])
    assert "lacks clang" in result.summary


def test_the_whole_matrix_has_every_compiler_level_and_architecture():
    assert len(cells.select()) == 30 * len(cells.compilers())


def test_a_matrix_of_no_cells_does_not_pass():
    assert matrix.check(resolve("control:clean"), Context(), []).status == "skipped"
