import os
import shlex
from pathlib import Path

import pytest

HOST = "keygen,sign,verify,verify-prepared,batch,memory"
TIMED = ("keygen", "sign", "verify", "batch-4", "batch-64")

# lib25519's two calls, on libsodium, for the systems that have no package of it.
LIB25519 = """
#include <sodium.h>
#define lib25519_sign_ed25519(sm, n, ...) crypto_sign(sm, (void *)(n), __VA_ARGS__)
#define lib25519_sign_ed25519_open(m, n, ...) crypto_sign_open(m, (void *)(n), __VA_ARGS__)
"""


@pytest.mark.slow
def test_the_report_has_the_fixed_fields_and_a_plot(edlab, tmp_path):
    options = ("--peers", "openssl,libsodium", "--batch", "64, 4", "--rounds", 2, "-o", "out")
    run = edlab("bench", "--only", HOST, *options, report=True)
    assert run.code == 0
    for name in TIMED:
        data = run.check(f"bench.{name}")["data"]
        assert data["speedup"] == min(peer["speedup"] for peer in data["peers"].values())
        assert data["speedup"] == data["peers"][data["peer"]]["speedup"]
    (plot,) = run.check("bench.batch-64")["plots"]
    assert (plot["series"][0]["label"], plot["series"][0]["x"]) == ("edlab", [4, 64])
    assert run.check("bench.memory")["data"]["sign"]["heap"] == 0
    assert run.check("bench.size")["data"]["tables"] > 30_000
    assert list((tmp_path / "out").glob("*cost.png"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--only", "sing"], "'sing' is not one of keygen"),
        (["--peers", "ring"], "'ring' is not one of graviola"),
        (["--batch", "163841"], "not a size from 1 to 163840"),
        (["--batch", "4,"], "'' is not a size"),
        (["protocol.toml"], "needs native glue"),
    ],
)
def test_bad_usage_is_named(edlab, tmp_path, arguments, cause):
    (tmp_path / "protocol.toml").write_text('command = ["cat"]')
    run = edlab("bench", *arguments)
    assert (run.code, cause in run.said) == (2, True)


def test_the_wrapper_for_lib25519_signs_and_verifies(edlab, tmp_path):
    (tmp_path / "lib25519.h").write_text(LIB25519)
    (tmp_path / "lib25519.so").write_text("INPUT(-lsodium)")
    env = {**os.environ, "EDLAB_CACHE": str(tmp_path / "cache")}
    env["CC"] = shlex.join(["cc", f"-I{tmp_path}", f"-L{tmp_path}"])
    options = ("--peers", "lib25519", "--only", "keygen,sign,verify", "--rounds", 2)
    run = edlab("bench", "libsodium", *options, report=True, env=env)
    peers = [run.check(f"bench.{name}")["data"]["peer"] for name in ("keygen", "sign", "verify")]
    assert peers == [None, "lib25519", "lib25519"]


@pytest.mark.slow
def test_the_peers_in_rust_and_go_give_right_results(edlab):
    run = edlab("bench", "--only", HOST, "--batch", "4,64,2048", "--rounds", 3, report=True)
    assert run.code == 0
    for name in (*TIMED, "batch-2048"):
        assert {"graviola", "dalek", "voi"} <= run.check(f"bench.{name}")["data"]["peers"].keys()


@pytest.mark.slow
def test_the_peers_that_only_verify_give_right_results(edlab):
    has_ifma = "avx512ifma" in Path("/proc/cpuinfo").read_text()
    options = ("--peers", "ed25519-simd,commonware", "--batch", 9, "--rounds", 2)
    run = edlab("bench", "--only", "verify,batch,batch-bad", *options, report=True)
    for name in ("verify", "batch-9", "batch-bad"):
        peers = run.check(f"bench.{name}")["data"]["peers"]
        assert ("commonware" in peers, "ed25519-simd" in peers) == (True, has_ifma)


@pytest.mark.slow
def test_the_builds_differ_in_their_tables(edlab):
    run = edlab("bench", "--only", "builds", "--rounds", 2, report=True)
    tables = [build["tables"] for build in run.check("bench.builds")["data"].values()]
    assert tables[-1] < tables[-2] < tables[1]
