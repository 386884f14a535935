import numpy as np
import pytest
import zarr
from synthetic import required, save, study

from edlab.core.errors import InputError
from edlab.report.model import Location, Status
from edlab.traces.analysis import align, plots, ttest, tvla
from edlab.traces.store import Phase, SampleMap, SetInfo

PHASES = [Phase(name="nonce", start=0, end=100), Phase(name="response", start=200, end=300)]
GROUP = np.random.default_rng(3).integers(0, 2, 1000, dtype=np.uint8)


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=(1000, 300))


def leaky():
    traces = noise()
    traces[:, 250] += GROUP
    return traces


@pytest.fixture
def run(tmp_path):
    def run(traces, group=GROUP, **options):
        sites = [Location(function=f"f{i // 10}", file="a.c", line=i) for i in range(30)]
        info = SetInfo(origin="emulated", phases=PHASES)
        sample_map = SampleMap(np.arange(300) // 10, sites)
        path = save(tmp_path / "set", traces, info, sample_map, group=group[: len(traces)])
        return tvla.check(study(path, **options))

    return run


@pytest.mark.parametrize(("samples", "level"), [(5000, 6.0), (10**6, 6.8), (2 * 10**7, 7.2)])
def test_the_threshold_grows_with_the_trace(samples, level):
    assert ttest.threshold(samples, 10**6) == pytest.approx(level, abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_fixed_against_fixed_passes(run, seed):
    check = run(noise(seed))
    assert (check.status, check.findings) == (Status.PASS, [])
    assert "emulated" in check.summary


def test_a_planted_leak_is_traced_to_its_phase_and_line(run):
    check = run(leaky())
    (finding,) = check.findings
    assert (check.status, finding.key, finding.location.line) == (Status.INFO, "f2", 25)
    assert {row["phase"]: row["leaking"] for row in check.data["phases"]}["response"] == 1
    assert all("emulated" in item.title for item in (*check.plots, *check.tables))
    assert required(run(leaky())).status is Status.FAIL
    assert run(leaky(), phase="nonce").status is Status.PASS


def test_a_masked_leak_shows_only_at_the_second_order(run):
    traces = noise()
    traces[:, 40] += 2 * GROUP * np.random.default_rng(9).choice([-1, 1], 1000)
    check = run(traces)
    assert (check.data["leaking_samples"], check.data["leaking_samples_2"]) == (0, 1)
    assert check.findings[0].location.line == 4


def test_a_leak_without_noise_is_found(run):
    check = run(np.outer(GROUP, np.arange(300) == 7) * 0.1)
    assert check.findings[0].data["sample"] == 7
    assert "unbounded" in check.summary


def _with(index, value):
    traces = noise()
    traces[index] = value
    return traces


@pytest.mark.parametrize(
    ("traces", "group", "cause"),
    [
        (noise()[:60], GROUP, "a pass needs 50"),
        (noise()[:1], GROUP, "needs 4"),
        (noise(), 0 * GROUP, "0 in the other"),
        (np.full((1000, 300), 0.1), GROUP, "the same in every trace"),
        (_with((slice(None), 5), 511), GROUP, "1 sample, from 5 on, the same"),
        (_with((3, 9), np.nan), GROUP, "from 9 on, not finite"),
        (_with((0, 9), np.inf), GROUP, "from 9 on, not finite"),
        (_with((slice(450), 9), noise(5)[:450, 0] + 2 * GROUP[:450]), GROUP, "both halves"),
    ],
)
def test_what_cannot_decide_never_passes(run, traces, group, cause):
    check = run(traces, group)
    assert check.status is Status.INCONCLUSIVE
    assert cause in check.summary


def test_more_than_two_classes_are_refused(run):
    with pytest.raises(InputError, match="two classes"):
        run(noise(), np.arange(1000) % 3)


def test_classes_taken_one_after_the_other_are_called_out(run):
    group = np.sort(GROUP)
    assert "drift" in run(noise() + group[:, None], group).summary


def test_alignment_brings_back_a_leak_that_jitter_hid(tmp_path):
    rng = np.random.default_rng(4)
    shifts = rng.integers(-8, 9, 1000)
    traces = leaky() + rng.normal(0, 4, 300)
    moved = np.array([np.roll(row, shift) for row, shift in zip(traces, shifts, strict=True)])
    plain = study(save(tmp_path / "set", moved, group=GROUP))
    view = align.aligned(plain, align.reference(plain.view, 12), 12)
    assert len(set(view.shifts - shifts)) == 1
    assert not tvla.check(plain).findings
    assert abs(tvla.check(plain.on(view)).findings[0].data["sample"] - 250) <= 3


def test_a_reduced_curve_keeps_its_peaks():
    y = np.zeros(1_000_003)
    y[[123_457, -1]] = 9, -7
    series = plots.curve("t", np.arange(len(y)), y)
    assert len(series.x) <= 3000
    assert {(123_457, 9), (1_000_002, -7)} <= set(zip(series.x, series.y, strict=True))


@pytest.mark.slow
def test_the_command_reads_a_plain_zarr_group_and_an_npz(edlab, tmp_path):
    group = zarr.open_group(tmp_path / "plain", mode="w", zarr_format=2)
    group["traces"], group["group"] = leaky(), GROUP.astype(bool)
    np.savez(tmp_path / "few.npz", traces=noise()[:20], group=GROUP[:20])
    run = edlab("analyse", "plain", "--require", "-o", "out", report=True)
    assert (run.code, run.check("power.tvla")["data"]["max_t_sample"]) == (1, 250)
    assert "edlab analyse plain" in run.check("power.tvla")["findings"][0]["repeat"]
    assert (tmp_path / "out/power-tvla-t.png").exists()
    assert edlab("analyse", "few.npz").code == 4
    wrong = edlab("analyse", "plain", "--by", "colour")
    assert wrong.code == 2
    assert "no column 'colour'" in wrong.said
