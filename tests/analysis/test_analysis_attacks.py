import importlib.metadata

import numpy as np
import pytest
from synthetic import nonce_set, required, rows, save, schedule_bus, study

from edlab.core import curve
from edlab.core.errors import InputError
from edlab.report.model import Status
from edlab.traces.analysis import cpa, labels, nonce, snr, template, values

KEY = bytes(range(32))
PAIR = curve.KeyPair.from_seed(KEY)
AES_KEY = "2b7e151628aed2a6abf7158809cf4f3c"


@pytest.mark.parametrize(
    "lab", ["lab4_2", *(pytest.param(lab, marks=pytest.mark.slow) for lab in ("lab3_3", "lab4_1"))]
)
def test_cpa_recovers_the_key_from_measured_traces(tmp_path, lab):
    folder = importlib.metadata.distribution("cwtraces").locate_file("cwtraces/sca101")
    traces, texts = (np.load(folder / f"{lab}_{name}.npy") for name in ("traces", "textin"))
    check = cpa.check(study(save(tmp_path / "set", traces, textin=texts)), "aes-sbox")
    assert check.data["key"] == AES_KEY
    assert check.findings


def test_cpa_finds_nothing_in_noise(tmp_path):
    rng = np.random.default_rng(0)
    texts = rng.integers(0, 256, (300, 16), dtype=np.uint8)
    check = cpa.check(
        study(save(tmp_path / "s", rng.normal(size=(300, 50)), textin=texts)), "aes-sbox"
    )
    assert (check.findings, check.data["confirmed"]) == ([], None)


def test_cpa_of_the_schedule_is_confirmed_by_a_signature_or_says_nothing(tmp_path):
    target = study(nonce_set(tmp_path / "target", 3000, 1, key=KEY, noise=1))
    profile = study(nonce_set(tmp_path / "profile", 3000, 2, noise=1))
    short = target.on(target.view.first(40))
    assert cpa.check(short, "schedule").status is Status.INCONCLUSIVE
    assert cpa.check(target, "schedule", profile).data["confirmed"]


def product_set(path, seeds, *, leaks=True, has_keys=True):
    rng = np.random.default_rng(len(set(seeds)))
    widths = {"signature": 64, "public_key": 32, "message": 8}
    public = {n: rng.integers(0, 256, (len(seeds), w), dtype=np.uint8) for n, w in widths.items()}
    scalars = {seed: curve.KeyPair.from_seed(seed).scalar % curve.L for seed in set(seeds)}
    traces = []
    for seed, signature, key, message in zip(seeds, *public.values(), strict=True):
        h = curve.hash_to_int(bytes(signature[:32]), bytes(key), bytes(message)) % curve.L
        words = [scalars[seed] >> 32 * j & 0xFFFFFFFF for j in range(8)]
        words = words if leaks else [2**32] * 8
        traces.append([(h % 2**32 * word >> 32).bit_count() for word in words])
    return study(save(path, np.array(traces, np.int16), seed=rows(seeds) * has_keys, **public))


def test_cpa_of_the_product_ranks_the_scalar_s_bytes_near_the_top(tmp_path):
    profile = product_set(tmp_path / "profile", [bytes([i]) * 32 for i in range(1, 51)] * 40)
    check = cpa.check(product_set(tmp_path / "target", [KEY] * 6000), "product", profile)
    assert [row["sample"] for row in check.data["parts"]] == list(range(7))
    assert max(row["rank"] for row in check.data["parts"]) <= 4
    assert check.findings


@pytest.mark.parametrize("has_keys", [False, True])
def test_cpa_does_not_take_the_public_challenge_for_a_leak(tmp_path, has_keys):
    seeds = [bytes([i]) * 32 for i in range(1, 21)] * 20
    profile = product_set(tmp_path / "profile", seeds, leaks=False)
    target = product_set(tmp_path / "target", [KEY] * 1000, leaks=False, has_keys=has_keys)
    check = cpa.check(target, "product", profile)
    assert check.data["parts"][0]["r"] > check.data["threshold"]
    assert not check.findings


@pytest.mark.parametrize(
    "options", [{"leakage": "weight"}, {"leakage": "distance"}, {"length": 72}]
)
def test_the_prefix_is_recovered_from_public_columns(tmp_path, options):
    target = study(nonce_set(tmp_path / "target", 1000, 1, key=KEY, **options))
    profile = study(nonce_set(tmp_path / "profile", 1000, 2, **options))
    check = required(nonce.check(target, profile))
    assert (check.status, check.data["prefix"]) == (Status.FAIL, PAIR.prefix.hex())
    assert not check.data["success"][0]["recovered"]


def test_a_hedged_nonce_gives_no_prefix(tmp_path):
    target = study(nonce_set(tmp_path / "target", 400, 1, key=KEY, hedged=True))
    for hedged in (False, True):
        check = nonce.check(target, study(nonce_set(tmp_path / "profile", 600, 2, hedged=hedged)))
        assert (check.status, check.data["prefix"], check.findings) == (Status.INFO, None, [])
        assert check.data["candidate"] != PAIR.prefix.hex()
        assert required(check).status is Status.INCONCLUSIVE
    assert "not deterministic" in check.summary


@pytest.mark.parametrize(
    ("count", "varied", "noise", "cause"),
    [(10, 96, 1, "at least 30"), (99, 0, 1, "bytes vary"), (99, 96, 500, "no leakage")],
)
def test_a_nonce_analysis_that_cannot_start_says_why(tmp_path, count, varied, noise, cause):
    target = study(nonce_set(tmp_path / "target", count, 1, key=KEY, varied=range(varied)))
    check = nonce.check(target, study(nonce_set(tmp_path / "profile", 99, 2, noise=noise)))
    assert check.status is Status.INCONCLUSIVE
    assert cause in check.summary


def test_intermediate_values_are_those_of_signing(tmp_path):
    message = bytes(range(100, 180))
    signature = PAIR.sign(message)
    columns = {
        "seed": KEY,
        "message": message,
        "signature": signature,
        "public_key": PAIR.public_key,
    }
    view = study(save(tmp_path / "s", [[0]], **{n: rows([c]) for n, c in columns.items()})).view
    r, h, a = (
        curve.to_int(f(view).tobytes()) for f in (values.nonce, values.challenge, values.scalar)
    )
    assert (r + h * a) % curve.L == curve.to_int(signature[32:])
    halves = np.reshape(schedule_bus(PAIR.prefix, message), (11, -1))[:4, -2:].ravel().tolist()
    assert labels.resolve(view, "hw32(schedule)").values.tolist() == [
        [x.bit_count() for x in halves]
    ]
    terms = (
        (2 * (digit >> tooth & 1) - 1) << (step % 17 * 5 + tooth) * 3 + 2 - step // 17
        for step, digit in enumerate(labels.resolve(view, "digit").values[0].tolist())
        for tooth in range(5)
    )
    assert sum(terms) % curve.L == r
    with pytest.raises(InputError, match="parts 0 to 31"):
        labels.resolve(view, "nonce[32]")


def labelled(path, seed, gain, name="label"):
    rng = np.random.default_rng(seed)
    label = rng.integers(0, 8, 600)
    traces = rng.normal(size=(600, 100))
    traces[:, [10, 50, 90]] += gain * (label[:, None] >> np.arange(3) & 1)
    return study(save(path, traces, **{name: 3 * label})), 3 * label


@pytest.mark.parametrize(("gain", "low", "high"), [(8, 0.99, 1), (2, 0.5, 0.7), (0, 0.07, 0.2)])
def test_templates_read_a_label_as_well_as_the_noise_allows(tmp_path, gain, low, high):
    target, profile = (labelled(tmp_path / str(seed), seed, gain)[0] for seed in (1, 2))
    check = template.check(target, profile, "label")
    assert low <= check.data["accuracy"] <= high
    assert bool(check.findings) == bool(gain)


def test_templates_predict_for_a_set_without_the_label(tmp_path):
    target, truth = labelled(tmp_path / "target", 1, 20, "other")
    check = template.check(target, labelled(tmp_path / "profile", 2, 20)[0], "label")
    assert check.data["accuracy"] is None
    assert check.data["predictions"] == truth[:, None].tolist()


def test_snr_tells_a_leak_from_noise(tmp_path):
    check = snr.check(labelled(tmp_path / "a", 1, 4)[0], "label")
    assert check.data["max"] == pytest.approx(4, rel=0.25)
    assert check.findings[0].data["sample"] in (10, 50, 90)
    assert not snr.check(labelled(tmp_path / "b", 1, 0)[0], "label").findings


@pytest.mark.parametrize(("members", "is_leak"), [(5, False), (30, True)])
def test_an_snr_that_rests_on_a_few_traces_is_neither_a_leak_nor_a_pass(tmp_path, members, is_leak):
    """One trace in 16 is high at sample 3, as under a mask, and so is all of one class."""
    rng = np.random.default_rng(0)
    traces, label = rng.normal(size=(500, 8)), rng.integers(1, 16, 500)
    label[:members] = 0
    traces[:, 3] += 20 * ((label == 0) | (rng.random(500) < 1 / 16))
    check = snr.check(study(save(tmp_path / "set", traces, label=label)), "label")
    assert check.data["max"] > check.data["variables"][0]["threshold"]
    assert (bool(check.findings), check.data["conclusive"]) == (is_leak, is_leak)


@pytest.mark.parametrize(
    ("value", "label"), [(0.1, [0, 1] * 9), (np.nan, [0, 1] * 9), (1, [0] * 18)]
)
def test_snr_and_templates_do_not_decide_on_nothing(tmp_path, value, label):
    empty = study(save(tmp_path / "s", np.full((18, 5), value), label=label))
    assert snr.check(empty, "label").status is Status.INCONCLUSIVE
    assert template.check(empty, empty, "label").status is Status.INCONCLUSIVE
