"""The timing test's decisions, on simulated signers under heavy, drifting, quantised noise."""

import hashlib
import io
import math
import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import signal, stats

from edlab.core.curve import KeyPair, L, hash_to_int, to_bytes
from edlab.ct.timing import design, dudect, evidence, statistics
from edlab.ct.timing.design import POOL, Role
from edlab.ct.timing.experiment import measure
from edlab.ct.timing.statistics import Samples, ScoreSums
from edlab.ct.timing.stopwatch import Unit
from edlab.ct.timing.verdict import judge
from edlab.render.plots import to_png

KEY = KeyPair.from_seed(bytes(32))
BASE = 60_000
SIGNING = design.signing(KEY, random.Random(1), BASE, tries=32 * POOL)
KEYING = design.keying(random.Random(2), BASE, tries=POOL)


class Simulated:
    """A stopwatch. The cost of a call is a function of its seed and message."""

    seconds_per_call = 1e-5
    unit = Unit("cycles", nanoseconds=0.25, per_tick=32.0)

    def __init__(self, cost, seed, noise):
        self.cost, self.rng, self.noise, self.known = cost, np.random.default_rng(seed), noise, {}

    def own_cycles(self, calls):
        pairs = [
            (s.tobytes(), m.tobytes()) for s, m in zip(calls["seed"], calls["message"], strict=True)
        ]
        for pair in set(pairs) - self.known.keys():
            self.known[pair] = self.cost(*pair)
        return np.array([self.known[pair] for pair in pairs]), []

    def time(self, calls, *, loads_key):
        count = len(calls)
        own, signatures = self.own_cycles(calls) if self.cost else (0, [])
        drift = signal.lfilter([1], [1, -0.995], self.rng.normal(0, 0.1, count))
        busy = (self.rng.random(count // 256 + 1) < 0.3).repeat(256)[:count]
        jitter = self.rng.standard_t(2, count) * np.where(busy, 20, 1)
        cycles = BASE + own + 10.0 * calls["delay_steps"] + 20_000 * busy
        return (cycles + self.noise * (drift + jitter)) // 32 * 32, signatures


def run(cost=None, *, chosen=SIGNING, samples=40_000, seed=0, noise=100, stopwatch=Simulated):
    order = np.random.default_rng(seed + 1000)
    return measure(stopwatch(cost, seed, noise), chosen, order, math.inf, most=samples)


def public_cost(seed, message):
    """Time that follows a public value: it looks random, and is the same for the same input."""
    return 20 * hashlib.sha256(seed + message).digest()[0]


def test_a_constant_time_signer_passes_with_a_measured_bound():
    check = judge([run()], "repeat")
    assert (check.status, check.findings) == ("pass", [])
    assert check.data["bound"] in (30, 100)
    assert check.data["bound_ns"] == math.ceil(check.data["bound"] / 4)
    assert f"No leak above {check.data['bound']} cycles" in check.summary


def test_more_noise_gives_a_weaker_bound():
    assert run(noise=3000).bound >= 10 * run(noise=30).bound


def test_t_is_standard_normal_under_correlated_noise_and_public_variation():
    values = [
        comparison.t
        for seed in range(12)
        for comparison in run(
            lambda key, message, seed=seed: public_cost(bytes([seed]), message),
            samples=16_000,
            seed=seed,
        ).comparisons
        if comparison.role in (Role.SECRET, Role.CONTROL)
    ]
    assert len(values) == 48
    assert max(map(abs, values)) < 4
    assert 0.7 < np.std(values) < 1.3


def test_the_interval_covers_the_planted_delays():
    covered = [
        comparison.shift.low <= comparison.delay <= comparison.shift.high
        for seed in range(10)
        for comparison in run(samples=16_000, seed=seed).having(Role.PLANTED)
    ]
    assert len(covered) == 60
    assert sum(covered) >= 52


def test_a_leak_of_the_nonces_length_is_sized_and_ends_the_run_early():
    outcome = run(lambda _, message: -500 * (KEY.nonce(message) < 2**248), samples=10**6)
    check = judge([outcome], "repeat")
    (finding,) = check.findings
    assert (check.status, finding.kind, finding.key) == ("fail", "leak", "sign:leak")
    assert "faster with a short nonce" in finding.summary
    assert -540 < finding.data["cycles"]["value"] < -440
    assert len(outcome.samples) < 10_000
    assert KEY.nonce(bytes.fromhex(finding.inputs[0]["message"])) < 2**248


def test_a_leak_of_one_bit_of_the_seed_is_named():
    outcome = run(lambda seed, _: 300 * (seed[1] >> 2 & 1), chosen=KEYING)
    assert outcome.leak.name == "bit 10 of the seed set"
    assert outcome.leak.shift.value == pytest.approx(300, abs=60)


def test_time_that_follows_public_values_is_never_a_leak():
    outcome = run(public_cost, samples=200_000)
    check = judge([outcome], "repeat")
    assert check.status == "inconclusive"
    assert [finding.kind for finding in check.findings] == ["unresolved"]
    explained = judge([outcome], "repeat", explained=True)
    assert (explained.status, explained.findings[0].kind) == ("pass", "public")
    # The same times fool a test whose unit is the measurement.
    assert max(c.dudect_t for c in outcome.having(Role.FIXED)) > dudect.ALARM


def test_public_variation_does_not_hide_a_leak():
    def cost(seed, message):
        return public_cost(seed, message) + 40 * KEY.nonce(message).bit_count()

    assert judge([run(cost)], "repeat", explained=True).status == "fail"


def test_a_difference_just_short_of_the_threshold_is_no_pass():
    outcome = run()
    comparisons = [replace(c, t=4.5) if c.name == "dense nonce" else c for c in outcome.comparisons]
    check = judge([replace(outcome, comparisons=comparisons)], "repeat")
    assert (check.status, check.findings) == ("inconclusive", [])
    assert "dense nonce may change" in check.summary


def test_a_control_that_differs_voids_the_run():
    control = {message for _, message in SIGNING.groups[1].pool}
    check = judge([run(lambda _, message: 300 * (message in control))], "repeat")
    assert (check.status, check.findings) == ("inconclusive", [])
    assert "Two equal classes differed" in check.summary


@pytest.mark.parametrize(("samples", "noise"), [(32, 100), (640, 100), (8000, 10**6)])
def test_a_run_that_sees_no_planted_delay_is_inconclusive(samples, noise):
    check = judge([run(samples=samples, noise=noise)], "repeat")
    assert (check.status, check.data["bound"]) == ("inconclusive", None)
    assert "NaN" not in check.model_dump_json()


def test_a_bound_that_would_hide_skipped_zeros_is_no_pass():
    check = judge([run(samples=8000, noise=8000)], "repeat")
    assert check.status == "inconclusive"
    assert "leading zeros would save" in check.summary


def test_times_without_any_noise_are_judged_too():
    assert judge([run(noise=0, samples=8000)], "repeat").status == "pass"


def test_a_hedged_signers_nonces_are_sorted_after_signing():
    class Hedged(Simulated):
        def own_cycles(self, calls):
            drawn = [int.from_bytes(self.rng.bytes(40)) % L for _ in calls]
            challenges = (
                hash_to_int(bytes(32), KEY.public_key, m.tobytes()) for m in calls["message"]
            )
            signatures = [
                bytes(32) + to_bytes((nonce + challenge * KEY.scalar) % L)
                for nonce, challenge in zip(drawn, challenges, strict=True)
            ]
            return np.array([self.cost(nonce) for nonce in drawn]), signatures

    hedged = design.signing(KEY, random.Random(3), BASE, hedged=True)
    leaky = run(lambda nonce: 100 * nonce.bit_length(), chosen=hedged, stopwatch=Hedged)
    assert leaky.leak.name == "short nonce"
    clean = run(lambda nonce: 0, chosen=hedged, stopwatch=Hedged, samples=16_000)
    assert judge([clean], "repeat").status == "pass"


def test_the_budget_ends_the_run():
    now, spent = iter(range(10**6)), []
    order = np.random.default_rng(0)
    measure(Simulated(None, 0, 100), SIGNING, order, 3, spent.append, clock=lambda: next(now))
    assert spent == [1, 1, 1]


def test_with_one_measurement_an_input_the_statistic_is_welchs():
    rng = np.random.default_rng(0)
    samples = Samples.detrend(np.arange(640, dtype=np.int32), rng.normal(BASE, 99, 640))
    tally = ScoreSums(640)
    tally.add(samples)
    first = np.arange(640) % 3 == 0
    expected = stats.ttest_ind(samples.scores()[first], samples.scores()[~first], equal_var=False)
    assert tally.t(first, ~first) == pytest.approx(expected.statistic)


def test_dispersion_agrees_with_scipys_analysis_of_variance():
    rng = np.random.default_rng(0)
    inputs = rng.integers(200, size=3200).astype(np.int32)
    samples = Samples.detrend(inputs, rng.normal(BASE, 99, 3200) + rng.normal(0, 20, 200)[inputs])
    expected = stats.f_oneway(*(samples.clipped()[inputs == each] for each in range(200)))
    assert statistics.dispersion(samples) == pytest.approx(
        stats.norm.isf(expected.pvalue), abs=0.05
    )


def test_dudects_102_tests_agree_with_scipy():
    rng = np.random.default_rng(0)
    first, second = (BASE + rng.gamma(2, scale, 30_000).round() for scale in (300, 310))
    both = np.concatenate([first, second])
    limits = [np.inf, *(np.quantile(both, 1 - 0.5 ** (i / 10)) for i in range(1, 101))]
    pairs = [(first[first < limit], second[second < limit]) for limit in limits]
    pairs.append(((first - first.mean()) ** 2, (second - second.mean()) ** 2))
    expected = [
        stats.ttest_ind(a, b, equal_var=False).statistic if len(a) + len(b) >= 10_000 else np.nan
        for a, b in pairs
    ]
    np.testing.assert_allclose(dudect.tests(first, second), expected, rtol=1e-6)
    assert dudect.largest(first[:99], second[:99]) is None


def test_the_plots_can_be_drawn():
    plots = evidence.plots(run(samples=8000))
    assert [plot.name for plot in plots] == ["timing-sign-distribution", "timing-sign-t"]
    assert all(to_png(plot).startswith(b"\x89PNG") for plot in plots)


def test_raw_timings_keep_format_1(tmp_path):
    outcome = run(samples=640)
    evidence.save(tmp_path / "raw.npz", [outcome])
    saved = np.load(io.BytesIO((tmp_path / "raw.npz").read_bytes()))
    assert {name: (saved[name].dtype.kind, saved[name].shape) for name in saved} == {
        "format": ("i", ()),
        "cycles_per_tick": ("f", ()),
        "ns_per_tick": ("f", ()),
        "sign_ticks": ("i", (640,)),
        "sign_class": ("u", (640,)),
        "sign_input": ("i", (640,)),
        "sign_class_names": ("U", (12,)),
        "sign_seeds": ("u", (12 * POOL, 32)),
        "sign_messages": ("u", (12 * POOL, 32)),
    }
    assert saved["format"] == 1
    assert (32 * saved["sign_ticks"] == outcome.samples.times).all()
    short = saved["sign_input"][saved["sign_class_names"][saved["sign_class"]] == "short nonce"]
    assert all(KEY.nonce(message.tobytes()) < 2**248 for message in saved["sign_messages"][short])
