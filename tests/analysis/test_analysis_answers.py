"""Analyses that end in a key, a rank, or a statement of what is missing."""

import itertools
import random

import numpy as np
import pytest
from synthetic import nonce_set, rows, save, study

from edlab.core import curve
from edlab.core.errors import InputError
from edlab.traces.analysis import enumeration, labels, nonce, nonce_plan, snr, template, tvla
from edlab.traces.analysis.enumeration import Odds
from edlab.traces.recodings import BYTES, COMBS, OF_THE_NONCE
from edlab.traces.store import SetInfo

KEY = bytes(range(32))
PAIR = curve.KeyPair.from_seed(KEY)
FIDO2 = range(37, 69)


@pytest.mark.parametrize("recoding", [BYTES, *OF_THE_NONCE.values()])
def test_a_scalar_is_the_sum_of_its_digits_terms(recoding):
    scalars = [0, 1, curve.L - 1, *(random.Random(i).randrange(curve.L) for i in range(5))]
    for scalar, digits in zip(scalars, recoding.digits(scalars).tolist(), strict=True):
        assert sum(itertools.starmap(recoding.term, enumerate(digits))) % curve.L == scalar


def test_the_search_and_the_rank_agree_with_a_sorted_list():
    chances = np.random.default_rng(0).normal(size=(4, 5))
    digits = [Odds(np.arange(5), row) for row in chances]
    ranked = sorted(
        itertools.product(range(5), repeat=4), key=lambda v: -chances[range(4), v].sum()
    )
    for place in (1, 2, 7, 100, 625):
        scalar = curve.to_int(bytes(ranked[place - 1]))
        assert enumeration.search(digits, BYTES, curve.base_times(scalar)) == (scalar, place)
        bits = enumeration.rank_bits(digits, np.array(ranked[place - 1]))
        assert bits == pytest.approx(np.log2(place), abs=0.2)
    assert enumeration.search(digits, BYTES, curve.base_times(9)) is None


def test_a_value_that_the_profile_lacks_costs_only_its_own_digit():
    sure = Odds(np.arange(15), -50.0 * np.arange(15))
    assert enumeration.rank_bits([sure] * 64, np.array([15] + [0] * 63)) == 4


def digit_set(path, count, noise, *, has_keys=True, info=None):
    """Each bit of the nonce plus 0x88…88 has a sample, which is how ref10's digits come about."""
    rng = np.random.default_rng(count)
    messages = [rng.bytes(8) for _ in range(count)]
    raised = (PAIR.nonce(one) % curve.L + int("8" * 64, 16) for one in messages)
    bits = np.unpackbits(rows(map(curve.to_bytes, raised)), axis=1)
    signatures = [PAIR.sign(one) if index < 10 else bytes(64) for index, one in enumerate(messages)]
    columns = {
        "message": messages,
        "signature": signatures,
        "public_key": [PAIR.public_key] * count,
    }
    columns |= {"seed": [KEY] * count} if has_keys else {}
    traces = (bits + rng.normal(0, noise, bits.shape)).astype(np.float32)
    return study(save(path, traces, info, **{name: rows(one) for name, one in columns.items()}))


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return digit_set(tmp_path_factory.mktemp("profile") / "set", 500, 0.2)


def test_one_trace_gives_the_key_though_some_digits_are_misread(profile, tmp_path):
    check = template.check(digit_set(tmp_path / "set", 3, 0.2, has_keys=False), profile, "radix16")
    assert check.data["scalar"] == curve.to_bytes(PAIR.scalar % curve.L).hex()
    assert check.data["candidates"] > 1 and check.findings[0].data["recovered"]
    assert max(check.data["samples_used"]) <= 30 and np.mean(check.data["probabilities"]) > 0.9


def test_a_poor_result_under_another_window_s_profile_decides_nothing(tmp_path):
    taught, other = (SetInfo(settings={"phase": phase}) for phase in ("scalarmult", "nonce"))
    profile = digit_set(tmp_path / "profile", 100, 0.2, info=taught)
    for info, status in ((taught, "info"), (other, "inconclusive")):
        check = template.check(digit_set(tmp_path / status, 3, 99, info=info), profile, "nonce[0]")
        assert (check.status, "window (phase)" in check.summary) == (status, info is other)


def test_noisy_traces_give_a_rank_and_no_key(profile, tmp_path):
    check = template.check(digit_set(tmp_path / "set", 2, 0.5), profile, "radix16")
    assert check.data["recovered"] == 0 and min(check.data["rank_bits"]) > 40
    assert not any(finding.data.get("recovered") for finding in check.findings)


def test_libedlab_s_digits_reassure_nobody_about_another_signer(profile, tmp_path):
    other = digit_set(tmp_path / "set", 2, 0.2, info=SetInfo(combs=[]))
    for name in COMBS:
        with pytest.raises(InputError, match="Use --by radix16"):
            labels.resolve(other.view, name)
    assert template.check(profile, profile, "digit[0:2]").status == "inconclusive"
    assert not snr.check(profile, "digit[0:2]").data["conclusive"]


def test_a_user_s_function_gives_labels(profile, tmp_path):
    (path := tmp_path / "mine.py").write_text(
        "def low(trace): return [trace['nonce'][0] & 1, trace['nonce'][0] >> 1 & 1]\n"
        "def ragged(trace): return trace['message'][: trace.index % 3]\n"
        "def broken(trace): return 1 // 0\n"
    )
    assert snr.check(profile, f"{path}:low[1]").data["sample"] == 6
    for name, said in {
        "ragged": "must return",
        "broken": "ZeroDivision",
        "x": "no function",
    }.items():
        with pytest.raises(InputError, match=said):
            labels.resolve(profile.view, f"{path}:{name}")


@pytest.mark.parametrize(
    ("length", "varied", "words"),
    [
        (96, range(96), [16, 17, 18, 19]),
        (69, FIDO2, [16, 17, 18, 19]),
        (48, range(48), [16, 18, 19, 24]),
        (32, range(32), [19, 20, 23, 24]),
        (8, range(8), [19, 20, 23, 24]),
        (64, range(56, 64), [18, 24, 25, 26]),
    ],
)
def test_four_steps_give_the_prefix(length, varied, words):
    messages = np.full((50, length), 7, np.uint8)
    messages[:, varied] = np.random.default_rng(0).integers(0, 256, (50, len(varied)))
    steps = nonce_plan.steps_for(messages)
    w = nonce_plan.under(rows([PAIR.prefix] * 50), messages, steps[-1].word)
    (constants,) = np.unique([w[step.word] - step.known_sum(w) for step in steps], axis=1).T
    assert [step.word for step in steps] == words
    assert nonce_plan.prefix_of(messages, steps, constants) == PAIR.prefix


@pytest.mark.parametrize("options", [{"length": 32}, {"length": 69, "varied": FIDO2}])
def test_a_digest_or_a_fido2_assertion_gives_the_prefix(tmp_path, options):
    target = study(nonce_set(tmp_path / "target", 300, 1, key=KEY, noise=1, **options))
    taught = study(nonce_set(tmp_path / "profile", 600, 2, noise=1, **options))
    assert nonce.check(target, taught).data["prefix"] == PAIR.prefix.hex()


def test_a_message_that_varies_half_a_word_gives_half_a_word(tmp_path):
    target = study(nonce_set(tmp_path / "target", 300, 1, key=KEY, noise=1, length=44))
    check = nonce.check(target, study(nonce_set(tmp_path / "profile", 600, 2, noise=1, length=44)))
    assert (check.status, check.data["exposed_bits"]) == ("inconclusive", 32)
    w = nonce_plan.under(rows([PAIR.prefix]), np.zeros((1, 44), np.uint8), 16)
    (guess,) = check.data["constants"]
    true = w[16] - nonce_plan.Step(16, (7, 2), ()).known_sum(w)
    assert abs((int(guess["value"], 16) >> 32) - (int(true[0]) >> 32)) <= 1


def test_a_long_plot_is_followed_by_every_sample_of_its_worst_place(tmp_path):
    group = np.arange(40, dtype=np.uint8) % 2
    traces = np.random.default_rng(0).normal(size=(40, 9000))
    traces[:, [100, 8190]] += group[:, None] * [5, 9]
    drawn = {
        plot.name: plot
        for plot in tvla.check(study(save(tmp_path / "s", traces, group=group))).plots
    }
    assert [*drawn][:2] == ["t", "t-zoom"]
    assert drawn["t-zoom"].series[0].x == list(range(8130, 8251))
