"""`edlab tvla`, the sorting of leaks into secret and public, and `power.path`."""

import json
from pathlib import Path

import numpy as np
import pytest
from firmware_kit import firmware, planted
from in_process import run

from edlab.core.context import Context
from edlab.traces.analysis import methods, snr, tvla
from edlab.traces.analysis.study import Study
from edlab.traces.analysis.view import select
from edlab.traces.capture.loop import Batch, Parting
from edlab.traces.capture.plans import Plan
from edlab.traces.capture.request import Request
from edlab.traces.capture.run import capture
from edlab.traces.emulator.machine import Leakage
from edlab.traces.emulator.signer import Signer
from edlab.traces.firmware.device import Phase
from edlab.traces.parallel import Workers
from edlab.traces.store import open_set
from edlab.traces.streaming.run import assess

SHARES = Path(__file__).parent / "glue/shares.toml"


def streamed(built, request, state=None):
    return next(assess(built, request, state, Context(), "repeat"))


def analysed(path):
    with Workers(jobs=1) as workers:
        return tvla.check(Study(select(open_set(path)), workers, Context()))


@pytest.mark.parametrize("kind", ["clean", "register", "bus", "cell", "operand"])
def test_each_way_in_which_two_shares_meet_is_named(kind):
    request = Request(260, phase=Phase.NONCE, leakage=Leakage.FULL, apart=True)
    check = streamed(firmware(f"{SHARES}:{kind}"), request)
    found = {(one.data["component"], one.location.function) for one in check.findings}
    assert found == ({(kind, f"shares_{kind}")} if kind != "clean" else set())
    assert check.status == ("pass" if kind == "clean" else "info")


def test_its_t_is_that_of_the_stored_traces_and_it_resumes(tmp_path):
    request = Request(130, phase=Phase.RESPONSE)
    capture(firmware(), request, tmp_path / "set", Context())
    stored, state = analysed(tmp_path / "set"), tmp_path / "sums.npz"
    streamed(firmware(), Request(40, phase=Phase.RESPONSE), state)
    resumed = streamed(firmware(), Request(130, phase=Phase.RESPONSE, resume=True), state)
    assert resumed.data["classes"] == stored.data["classes"]
    for name in ("max_t", "max_t2"):
        assert resumed.data[name] == pytest.approx(stored.data[name], rel=1e-9)
    assert resumed.plots[0].series[0].x[0] <= 40 < resumed.plots[0].series[0].x[-1] == 130


def test_sums_are_resumed_only_with_their_settings_and_never_lost(tmp_path):
    command = ("tvla", "edlab", "--samples", 50, "-n", 10, "-o", tmp_path)
    assert run(*command, "--json", tmp_path / "r.json")[0] == 4
    assert (
        json.loads((tmp_path / "r.json").read_text())["targets"][0]["checks"][0]["id"]
        == "power.tvla"
    )
    before = (tmp_path / "tvla-sums.npz").read_bytes()
    assert "give --resume or --overwrite" in run(*command)[1]
    assert "made with another noise" in run(*command, "--resume", "--noise", 3)[1]
    assert (tmp_path / "tvla-sums.npz").read_bytes() == before
    assert run(*command, "--overwrite", "--message-template", "00 ??{95}")[0] == 4
    assert "made with another message_template" in run(*command, "--resume")[1]
    (tmp_path / "tvla-sums.npz").write_bytes(before[:200])
    assert "damaged" in run(*command, "--resume")[1]


def test_the_challenge_hash_is_public_and_the_response_is_secret():
    built = firmware()
    check = streamed(built, Request(130, phase=Phase.ALL, offset=206_500))
    rows = {(row["function"], row["public"]) for row in check.data["functions"]}
    assert ("sha512_rounds", True) in rows and ("sha512_rounds", False) not in rows
    assert check.data["public"] > 10 * check.data["secret"] > 0
    assert [finding.kind for finding in check.findings][-2:] == ["leak", "public"]


@pytest.mark.slow
def test_a_window_of_public_work_alone_passes():
    check = streamed(firmware(), Request(130, phase=Phase.ALL, offset=211_500, samples=3000))
    assert (check.status, check.data["secret"], check.data["public"] > 0) == ("pass", 0, True)
    assert "over 3,000 samples of signing" in check.summary


@pytest.mark.parametrize(
    ("variant", "leaks"),
    [("hardened", False), pytest.param("hardened+no-shares", True, marks=pytest.mark.slow)],
)
def test_a_hedged_signer_gets_no_pass_and_its_true_nonce_is_sought(tmp_path, variant, leaks):
    request = Request(220, phase=Phase.SCALARMULT, samples=20_000)
    capture(firmware(f"edlab:{variant}"), request, tmp_path / "set", Context())
    with Workers(jobs=1) as workers:
        study = Study(select(open_set(tmp_path / "set")), workers, Context())
        t_test, by_nonce = (
            c for step in methods.steps(study, methods.Choices()) for c in step.work()
        )
    assert t_test.status == "inconclusive" and "random in both classes" in t_test.summary
    assert bool(by_nonce.findings) == leaks


@pytest.mark.slow
@pytest.mark.parametrize(("variant", "leaks"), [("hardened", False), ("hardened+no-shares", True)])
def test_the_nonces_digits_show_in_the_comb_only_without_shares(tmp_path, variant, leaks):
    request = Request(600, Plan.RANDOM_MESSAGE, Phase.SCALARMULT, offset=13_000, samples=22_000)
    capture(firmware(f"edlab:{variant}"), request, tmp_path / "set", Context())
    with Workers(jobs=1) as workers:
        check = snr.check(
            Study(select(open_set(tmp_path / "set")), workers, Context()), "digit[0:4]"
        )
    assert bool(check.findings) == leaks


@pytest.mark.parametrize(
    ("variant", "plan", "traces", "status"),
    [
        ("plain", Plan.RANDOM_KEY, 5, "inconclusive"),
        ("plain", Plan.RANDOM_KEY, 16, "pass"),
        ("branchy", Plan.RANDOM_MESSAGE, 10, "pass"),
        pytest.param("branch-on-s", Plan.RANDOM_KEY, 10, "pass", marks=pytest.mark.slow),
        ("secret-branch", Plan.RANDOM_KEY, 10, "fail"),
        ("behind-public", Plan.RANDOM_MESSAGE, 10, "fail"),
        ("rare-branch", Plan.RANDOM_KEY, 100, "fail"),
    ],
)
def test_a_branch_fails_only_if_a_secret_decides_it(tmp_path, variant, plan, traces, status):
    request = Request(traces, plan, samples=None if variant == "branch-on-s" else 600)
    _, path = capture(planted(variant), request, tmp_path / "set", Context())
    assert path.status == status
    assert [one.kind for one in path.findings] == ["leak" if status == "fail" else "public"] * (
        variant != "plain"
    )
    if status == "fail":
        assert path.findings[0].location.function == "branch_on"
    sample_map = open_set(tmp_path / "set").sample_map
    assert sample_map.locate(0)
    assert (sample_map.locate(len(sample_map.site) - 1) is None) == (variant != "plain")


def test_one_key_alone_gives_a_secret_branch_no_pass(tmp_path):
    request = Request(3, Plan.RANDOM_MESSAGE, samples=600)
    _, path = capture(planted("secret-branch"), request, tmp_path / "set", Context())
    assert path.status == "skipped"


def test_a_resumed_capture_remembers_its_secret_branch(tmp_path):
    for count in (10, 10, 11):
        request = Request(count, Plan.RANDOM_KEY, samples=600, resume=True)
        stored, path = capture(planted("secret-branch"), request, tmp_path / "set", Context())
        assert (path.status, [*stored.data["counters"]]) == ("fail", ["other_paths"])


def test_a_released_set_s_unknown_partings_stay_unknown():
    inputs = Request(1).schedule(Context()).inputs(7)
    batch = Batch(counters={"other_paths": 1}, partings={0x80: Parting(50, inputs)})
    assert batch.added_to({"other_paths": 2}) == {"other_paths": 3}
    assert batch.added_to({}) == {"other_paths": 1, "aligned_samples": 50, "first_at_0x80": 7}


def test_a_secret_that_a_public_bit_masks_to_zero_is_not_public(tmp_path):
    request = Request(1, Plan.FIXED_VS_RANDOM_MESSAGE, samples=200)
    capture(planted("gated"), request, tmp_path / "set", Context())
    public = open_set(tmp_path / "set").sample_map.is_public(np.arange(200))
    signer = Signer(planted("gated"), Phase.ALL)

    def samples(key, byte):
        signer.start(bytes([key]) * 32, bytes([byte]) * 96, bytes(32))
        return signer.record(200).samples[:200][public].tolist()

    assert samples(0, 0) != samples(0, 1)
    assert all(samples(key, byte) == samples(0, byte) for key in range(1, 4) for byte in (0, 1))


def test_thinned_traces_get_no_pass(tmp_path):
    request = Request(130, phase=Phase.NONCE, thin=20)
    capture(firmware(), request, tmp_path / "set", Context())
    for method in (["tvla"], ["snr", "--by", "group"]):
        code, said = run("analyse", tmp_path / "set", "--require", "--method", *method)
        assert (code, "are thinned" in said) == (4, True)
