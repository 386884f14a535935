"""Who is ranked, and against whom. No test here asserts how fast anything is."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edlab.bench import contenders, speed
from edlab.bench.arena import Arena, single
from edlab.bench.contenders import Contender
from edlab.bench.driver import BAD_BATCH, BATCH, SIGN, VERIFY, Lane
from edlab.bench.ratios import Ratio
from edlab.bench.suite import Benchmark, Options
from edlab.binary import sharedlib
from edlab.build.assets import asset
from edlab.build.toolchain import Toolchain
from edlab.core import curve
from edlab.core.context import Context
from edlab.target import catalog

PLAN = Options((*speed.TITLES, BATCH), batch_sizes=(4, 16), peers=("libsodium",), rounds=3)


def bench(folder, *targets, **changes):
    benchmark = Benchmark(replace(PLAN, **changes), Context(), folder)
    for target in targets:
        benchmark.enter(target)
    benchmark.measure()
    checks = [{check.id: check for check in benchmark.checks(target)} for target in targets]
    return *checks, benchmark.tables()


@pytest.mark.parametrize(
    ("plant", "said"),
    [
        ("wrong-key", "in keygen, it made a wrong public key"),
        ("idle-signer", "in sign, it made a wrong signature"),
        ("refusal", "in verify, it refused an honest signature"),
        ("trusting-key", "in verify-prepared, it accepted a forgery"),
        ("short-batch", "in batch, it accepted a forgery"),
        ("crash", "in sign, it was killed by SIGABRT"),
        ("exit", "in sign, it ended the process"),
        ("hang", "in sign, it hung"),
    ],
)
def test_a_contender_that_is_ever_wrong_is_ranked_nowhere(tmp_path, planted, plant, said):
    faulty = planted(plant, timeout=2.0 if plant == "hang" else 60.0)
    bad, good, (table,) = bench(tmp_path, faulty, planted("clean"))
    assert (bad["bench.results"].status, bad["bench.results"].summary) == ("fail", said)
    assert {check.status for name, check in bad.items() if name != "bench.results"} == {"skipped"}
    assert table.columns == ["Operation", "clean", "libsodium"]
    assert {check.status for check in good.values()} == {"info"}


@pytest.mark.parametrize("plant", ["lax-verdict", "unwritten-verdict"])
def test_a_wrong_verdict_within_a_batch_is_caught(tmp_path, planted, plant):
    bad, good, _ = bench(tmp_path, planted(plant), planted("clean"), parts=(BAD_BATCH,), rounds=1)
    assert bad["bench.results"].summary == "in batch-bad, it gave a signature the wrong verdict"
    assert good["bench.batch-bad"].data["peers"]["libsodium"]["operation"] == VERIFY


def test_a_peer_whose_batch_has_one_verdict_finds_the_bad_ones_in_groups(tmp_path):
    """The library dies if it is asked singly for a case outside a group that it has refused."""
    source, toolchain = Path(__file__).with_name("plain_batch.c"), Toolchain.default()
    objects = toolchain.compile([source], ["-fPIC", f"-I{asset('bench/driver')}"])
    peer = Contender("plain", toolchain.link(objects, ["-shared", "-lsodium"]), is_peer=True)
    target, arena = contenders.from_target(catalog.resolve("libsodium")), Arena(tmp_path, Context())
    for contender in (target, peer):
        arena.admit(contender)
    lane = Lane(peer, BAD_BATCH, 1021)
    assert (list(arena.race([lane], 1)), arena.faults) == ([lane], {})


def test_a_lone_call_is_timed_after_its_target_is_told_so(tmp_path, planted):
    parts = (speed.LONE_SIGN, speed.LONE_VERIFY)
    checks, _ = bench(tmp_path, planted("sleep-if-alone"), parts=parts)
    assert checks["bench.sign-lone"].data["microseconds"] > 500
    assert checks["bench.verify-lone"].summary.endswith("libsodium, the fastest peer")


def test_the_forgery_that_was_accepted_is_shown(tmp_path, planted):
    checks, _ = bench(tmp_path, planted("short-batch"), parts=(BATCH,))
    (shown,) = checks["bench.results"].findings[0].inputs
    fields = (bytes.fromhex(shown[name]) for name in ("public_key", "signature", "message"))
    assert not curve.verify(*fields)


def test_a_referee_that_makes_a_wrong_case_takes_the_blame_itself(tmp_path, planted):
    arena = Arena(tmp_path, Context())
    referee, honest = (contenders.from_target(planted(p)) for p in ("idle-signer", "clean"))
    arena.admit(referee)
    arena.admit(honest)
    assert list(arena.race([single(honest, VERIFY)], 3)) == [single(honest, VERIFY)]
    assert list(arena.faults) == [referee]


@pytest.mark.slow
def test_a_hedged_signer_is_ranked_though_its_signatures_differ(tmp_path):
    checks, _ = bench(tmp_path, catalog.resolve("edlab:hardened"), parts=(SIGN,))
    assert checks["bench.sign"].data["peer"] == "libsodium"


def test_a_batch_size_that_is_not_offered_is_skipped(tmp_path, planted):
    checks, _ = bench(tmp_path, planted("small-batches"), parts=(BATCH,))
    assert checks["bench.batch-4"].data["peers"]["libsodium"]["operation"] == VERIFY
    assert checks["bench.batch-16"].status == "skipped"


def test_without_a_peer_there_is_no_ratio(tmp_path, planted):
    checks, _ = bench(tmp_path, planted("clean"), parts=(SIGN,), peers=())
    assert checks["bench.sign"].status == "inconclusive"
    assert checks["bench.sign"].data["speedup"] is None


def test_a_peer_that_cannot_be_built_is_named(tmp_path, planted, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "go" else which(name))
    checks, _ = bench(tmp_path, planted("clean"), parts=(SIGN,), peers=("voi", "libsodium"))
    assert checks["bench.peers"].summary == "ran: libsodium; did not run: voi"
    assert "golang-go" in checks["bench.peers"].data["absent"]["voi"]


@pytest.mark.parametrize("name", ["dalek", "graviola", "ed25519-simd", "commonware"])
def test_a_peer_in_rust_is_built_anew_for_each_processor(tmp_path, monkeypatch, name):
    """In place of a library, this cargo writes the flags that the real one would obey."""
    cargo = tmp_path / "cargo"
    cargo.write_text(
        '#!/bin/sh\n[ "$1" = build ] || exit 0\nmkdir "$5/release"\n'
        'echo "${CARGO_ENCODED_RUSTFLAGS-$RUSTFLAGS}" > "$5/release/libpeer.so"\n'
    )
    cargo.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("EDLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("RUSTFLAGS", "-Dwarnings")
    here = contenders.peer(name).library
    assert here.read_text() == "-Ctarget-cpu=native\n"
    assert contenders.peer(name).library == here
    monkeypatch.setattr(contenders.identity, "cpu_name", lambda: "another")
    assert contenders.peer(name).library != here


def test_a_peer_that_would_run_the_targets_own_library_is_left_out(tmp_path):
    system = sharedlib.loaded_by(contenders.peer("libsodium").library)
    copy = shutil.copy(next(path for path in system if "sodium" in path.name), tmp_path)
    checks, _ = bench(tmp_path, catalog.resolve(copy), parts=(SIGN,))
    assert "loads another libsodium.so" in checks["bench.peers"].data["absent"]["libsodium"]
    assert checks["bench.sign"].data["peer"] is None


def test_the_clock_charges_a_contender_for_sleeping(tmp_path, planted):
    """A lower bound, which load cannot break: processor time would show a fortieth of this."""
    checks, _ = bench(tmp_path, planted("sleep"), parts=(SIGN,))
    assert checks["bench.sign"].data["microseconds"] > 500


def test_the_ratio_ignores_drift_and_disturbed_rounds():
    drift = np.linspace(1, 3, 101)
    ours, theirs = 100 * drift, 150 * drift
    ours[::10] *= 50
    assert Ratio.of(theirs, ours) == Ratio(1.5, 1.5, 1.5)


def test_the_sittings_of_a_race_add_up(tmp_path, planted):
    checks, _ = bench(tmp_path, planted("clean"), parts=(SIGN,), rounds=22)
    assert checks["bench.sign"].data["rounds"] == 22
    assert speed.Race(BATCH, 163_840).sittings(200) == [5]


def test_the_speedup_is_over_the_fastest_peer_that_was_right(tmp_path):
    arena = Arena(tmp_path, Context())
    costs = {"ours": 10.0, "rival": 1.0, "slow": 40.0, "fast": 20.0, "wrong": 5.0}
    field = {name: Contender(name, Path(), name not in ("ours", "rival")) for name in costs}
    arena.faults[field["wrong"]] = "wrong"
    times = {Lane(field[name], BATCH, 4096, 0, 4096): np.full(5, costs[name]) for name in costs}
    times[Lane(field["ours"], BATCH, 4096, 0, 1024)] = np.full(5, 12.5)
    data = speed.check(speed.Race(BATCH, 4096, times), arena, field["ours"]).data
    assert (data["speedup"], data["peer"], data["cost_over_batch_1024"]) == (2, "fast", 0.8)
    assert list(data["peers"]) == ["fast", "slow"]


def test_a_planted_frame_and_allocation_are_measured(tmp_path, planted):
    checks, _ = bench(tmp_path, planted("memory"), parts=("memory",))
    peaks = checks["bench.memory"].data
    assert 50_000 < peaks["sign"]["stack"] < 60_000
    assert 300_000 <= peaks["sign"]["heap"] < 310_000
    assert peaks["verify"]["stack"] < 10_000
    assert peaks["verify"]["heap"] == peaks["batch-16"]["heap"] == 0
    assert checks["bench.size"].status == "skipped"


def test_the_builds_to_compare_come_from_the_target_s_file(tmp_path, planted):
    def having(name, plant):
        return planted("clean", bench={"builds": {name: {"cflags": [f'-DPLANT="{plant}"']}}})

    checks, _ = bench(tmp_path, having("Slow", "sleep"), parts=("builds",))
    assert list(checks["bench.builds"].data) == ["clean", "Slow"]
    assert checks["bench.builds"].data["Slow"]["sign"]["microseconds"] > 500
    checks, _ = bench(tmp_path, having("Wrong", "wrong-key"), parts=("builds",))
    assert checks["bench.builds"].status == "fail"
    checks, _ = bench(tmp_path, planted("clean"), parts=("builds",))
    assert checks["bench.builds"].status == "skipped"
