"""Capturing on the emulated board."""

import json
import random
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import zarr
from firmware_kit import firmware, planted

from edlab.core import curve
from edlab.core.context import Context
from edlab.core.errors import InputError, MissingToolError
from edlab.report.model import Status
from edlab.traces.capture import emulated
from edlab.traces.capture.plans import Plan
from edlab.traces.capture.replayed import Replayed
from edlab.traces.capture.request import Request
from edlab.traces.capture.run import capture
from edlab.traces.firmware import image
from edlab.traces.store import open_set


def arrays(path):
    return {name: array[:] for name, array in zarr.open_group(path, mode="r").arrays()}


def assert_same(first, second):
    np.testing.assert_equal(arrays(first), arrays(second))
    assert open_set(first).info == open_set(second).info


@pytest.fixture
def take(tmp_path):
    def run(count, name="set", built=None, seed=0, **options):
        request = Request(count, **({"phase": "response"} if built is None else {}) | options)
        return capture(built or firmware(), request, tmp_path / name, Context(seed))[0]

    return run


@pytest.mark.parametrize(
    ("plan", "keys", "messages"),
    [
        (Plan.FIXED_VS_RANDOM_KEY, "by group", 1),
        (Plan.FIXED_VS_RANDOM_MESSAGE, 1, "by group"),
        (Plan.FIXED_VS_FIXED, 1, 1),
        (Plan.RANDOM_MESSAGE, 1, 40),
        (Plan.RANDOM_KEY, 40, 40),
    ],
)
def test_a_plan_varies_what_it_names(take, tmp_path, plan, keys, messages):
    take(40, plan=plan)
    stored = arrays(tmp_path / "set")
    assert stored["message"].shape == (40, 96) and ("group" in stored) == plan.has_groups
    for column, distinct in (("seed", keys), ("message", messages)):
        if distinct == "by group":
            assert 10 < np.count_nonzero(np.diff(stored["group"])) < 30
            assert len(np.unique(stored[column][stored["group"] == 0], axis=0)) == 1
            distinct = 1 + stored["group"].sum()
        assert len(np.unique(stored[column], axis=0)) == distinct
    keys = curve.KeyPair.from_seed(bytes(stored["seed"][-1]))
    assert bytes(stored["signature"][-1]) == keys.sign(bytes(stored["message"][-1]))


@pytest.mark.slow
def test_a_phase_is_the_same_samples_as_its_span_in_the_whole_signature(take, tmp_path):
    whole = take(2, "whole", phase="all", noise=0)
    spans = {span["name"]: span for span in whole.data["phases"]}
    assert list(spans) == ["nonce", "scalarmult", "response"]
    for name, span in spans.items():
        take(2, name, phase=name, noise=0)
        part = arrays(tmp_path / name)["traces"][1, :-20]
        within = arrays(tmp_path / "whole")["traces"][1, span["start"] :]
        assert abs(span["end"] - span["start"] - len(part) - 20) < 20
        # All but the few that save and restore the firmware's own note of the phase.
        assert max(np.mean(part == within[i : i + len(part)]) for i in range(20)) > 0.98
    assert [span.label for span in whole.plots[0].spans] == list(spans)
    part = take(1, "part", phase="all", offset=spans["scalarmult"]["start"], samples=50)
    assert part.data["phases"] == [{"name": "scalarmult", "start": 0, "end": 50}]


def test_each_sample_maps_to_its_instruction_and_line(take, tmp_path):
    take(1, built=planted("plain"), samples=40, noise=0)
    traces = open_set(tmp_path / "set")
    lines = [traces.sample_map.locate(sample).excerpt for sample in range(40)]
    sample = lines.index("mvn r2, #0")
    assert arrays(tmp_path / "set")["traces"][0, sample] == 32
    assert traces.sample_map.locate(sample).file.endswith("known.S")


@pytest.mark.slow
def test_noise_has_its_sigma_and_follows_the_seed(take, tmp_path):
    for name, noise, seed in (("clean", 0, 0), ("noisy", 4, 0), ("again", 4, 0), ("other", 4, 1)):
        take(20, name, noise=noise, seed=seed)
    clean, noisy, other = (arrays(tmp_path / name) for name in ("clean", "noisy", "other"))
    assert (noisy["traces"] - clean["traces"]).std() == pytest.approx(4, rel=0.03)
    assert_same(tmp_path / "noisy", tmp_path / "again")
    assert not np.array_equal(noisy["seed"][0], other["seed"][0])


def test_jitter_shifts_each_trace_and_a_window_cuts_it(take, tmp_path):
    take(30, "still", plan=Plan.FIXED_VS_FIXED, noise=0)
    take(30, "shaken", plan=Plan.FIXED_VS_FIXED, noise=0, jitter=2, offset=100, samples=200)
    still = arrays(tmp_path / "still")["traces"][0]
    shifts = {still[110 + shift : 290 + shift].tobytes(): shift for shift in range(-2, 3)}
    shaken = arrays(tmp_path / "shaken")["traces"]
    assert {shifts[trace[10:-10].tobytes()] for trace in shaken} == {-2, -1, 0, 1, 2}


@pytest.mark.slow
def test_traces_depend_on_neither_resuming_nor_the_workers(take, tmp_path, monkeypatch):
    options = {"built": firmware("edlab:hardened"), "phase": "response", "leakage": "distance"}
    take(12, "whole", **options)
    take(5, "parts", **options)
    monkeypatch.setattr(emulated, "_SERIAL_SECONDS", 0)
    monkeypatch.setattr(emulated, "_BATCH_SECONDS", 0)
    take(12, "parts", resume=True, **options)
    take(12, "parts", resume=True, **options)
    assert_same(tmp_path / "whole", tmp_path / "parts")
    assert len(np.unique(arrays(tmp_path / "whole")["signature"], axis=0)) == 12


def test_a_set_is_not_overwritten_unasked_or_resumed_with_other_settings(take):
    take(2)
    with pytest.raises(InputError, match="--overwrite"):
        take(2)
    with pytest.raises(InputError, match="noise"):
        take(4, resume=True, noise=3)
    assert take(1, overwrite=True).data["traces"] == 1


def committed(path):
    try:
        return json.loads((path / "traces/zarr.json").read_text())["shape"][0]
    except OSError:
        return 0


# The command, committing at every chance, so that a kill often falls inside a commit.
EAGER = """
from edlab.cli.main import main
from edlab.traces.capture import emulated
from edlab.traces.store import writer
writer._COMMIT_SECONDS = writer._WORK_PER_COMMIT = emulated._BATCH_SECONDS = 0
emulated._SERIAL_SECONDS = 1e9
main()
"""


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_capture_killed_at_random_moments_equals_an_unbroken_one(take, tmp_path, kills):
    path, draw = tmp_path / "broken", random.Random(kills)
    shutil.copy(firmware().elf, elf := tmp_path / "firmware.elf")
    arguments = ["capture", elf, "--phase", "response", "-n", "1000000", "--resume", "-o", path]
    for kill in range(kills):
        before = committed(path)
        with subprocess.Popen([sys.executable, "-c", EAGER, *arguments]) as child:
            while kill and committed(path) == before and child.poll() is None:
                time.sleep(0.002)
            time.sleep(draw.uniform(0, 0.05 if kill else 1))
            child.kill()
        assert committed(path) >= before
    assert committed(path) >= kills - 1
    options = {"count": committed(path) + 5, "built": image.read(elf), "phase": "response"}
    take(name="broken", resume=True, **options)
    take(name="unbroken", **options)
    assert_same(path, tmp_path / "unbroken")


def test_a_library_without_hooks_is_captured_over_the_whole_call(take):
    assert take(1, built=planted("plain")).data["samples"] > 100_000
    with pytest.raises(InputError, match="--phase all"):
        take(1, "other", built=planted("plain"), phase="nonce")


def test_traces_that_take_other_paths_are_counted_and_warned_of(take):
    check = take(6, built=planted("branchy"), plan=Plan.RANDOM_MESSAGE, samples=3000)
    assert check.data["counters"] == {"other_paths": 6} and check.findings[0].key == "other_paths"


@pytest.mark.parametrize(
    ("variant", "said"),
    [("wrong", "a wrong signature"), ("deep", "stack overflowed"), ("stuck", "hung")],
)
def test_a_signer_that_does_not_work_fails_before_the_first_trace(take, tmp_path, variant, said):
    check = take(3, built=planted(variant))
    assert check.status is Status.FAIL and said in check.summary
    assert not (tmp_path / "set").exists()


def test_a_rare_wrong_signature_ends_the_set_before_it(take, tmp_path):
    check = take(500, built=planted("seldom-wrong"), plan=Plan.RANDOM_MESSAGE, samples=10)
    assert check.status is Status.FAIL and int(check.findings[0].inputs[0]["message"][:2], 16) < 8
    assert arrays(tmp_path / "set")["message"][:, 0].min() >= 8


def test_a_library_that_only_verifies_cannot_be_captured(take):
    with pytest.raises(MissingToolError, match="does not sign"):
        take(1, built=planted("mute"))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"board": "uno"}, "choose emulated, nano"),
        ({"gain": 3}, "--gain does not apply"),
        ({"board": "lite", "noise": 3}, "--noise does not apply"),
        ({"noise": float("nan")}, "--noise must be"),
        ({"offset": 10**6}, "past the phase"),
        ({"jitter": 10**6}, "--jitter must be"),
        ({"message_length": 5000}, "up to 2,048 bytes"),
    ],
)
def test_a_bad_request_names_its_cause(take, options, said):
    with pytest.raises(InputError, match=said):
        take(1, **options)


def test_the_command_writes_the_set_a_picture_and_the_firmware(edlab, tmp_path):
    run = edlab("capture", "edlab", "-n", 3, "-o", "my set", "--elf", "a.elf", report=True)
    assert run.code == 0 and "3 emulated traces" in run.said
    assert (tmp_path / "my set.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "a.elf").read_bytes() == firmware().elf.read_bytes()
    info = open_set(tmp_path / "my set").info
    assert (info.origin, info.firmware_hash) == ("emulated", run.report["targets"][0]["hash"])


@pytest.mark.parametrize(
    ("variant", "leakage", "replays"),
    [
        ("plain", "weight", True),
        pytest.param("plain", "full", True, marks=pytest.mark.slow),
        pytest.param("rare-branch", "distance", False, marks=pytest.mark.slow),
    ],
)
def test_a_replay_gives_the_very_traces_that_unicorn_does(
    take, tmp_path, monkeypatch, variant, leakage, replays
):
    options = {"built": planted(variant), "samples": 900, "leakage": leakage, "phase": "all"}
    take(18 if replays else 100, "one by one", plan=Plan.RANDOM_KEY, **options)
    replayed, record = [], Replayed.record
    monkeypatch.setattr(
        Replayed, "record", lambda *a: replayed.append(record(*a)) or {**replayed[-1]}
    )
    for name in ("_REPLAY_LENGTH", "_REPLAY_WORK"):
        monkeypatch.setattr(emulated, name, 0)
    monkeypatch.setattr(emulated, "_SERIAL_SECONDS", 1000)
    take(18 if replays else 100, "replayed", plan=Plan.RANDOM_KEY, **options)
    first, second = (open_set(tmp_path / name) for name in ("one by one", "replayed"))
    np.testing.assert_array_equal(first.read(), second.read())
    assert first.counters == second.counters
    assert replayed and all(replayed) == replays
