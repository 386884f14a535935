"""Our builds under each analysis, on the emulated board at σ = 4; the masked build at σ = 1.

python campaign.py nonce|hardened|masked|countermeasures|costs SCRATCH_FOLDER [KEYS]
"""

import hashlib
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import zarr
from synthetic import rows, save, study

from edlab.core import curve
from edlab.core.context import Context
from edlab.target import catalog
from edlab.target.protocol import Signed
from edlab.traces.analysis import cpa, nonce, schedule, snr, template, values
from edlab.traces.analysis.nonce_plan import steps_for
from edlab.traces.analysis.nonce_profile import learn
from edlab.traces.analysis.nonce_search import search
from edlab.traces.capture.plans import Plan, Schedule
from edlab.traces.capture.request import Request
from edlab.traces.capture.run import capture, firmware_for
from edlab.traces.emulator.machine import Leakage
from edlab.traces.emulator.signer import signer_of
from edlab.traces.firmware.device import Phase
from edlab.traces.recodings import COMBS
from edlab.traces.store import SetInfo

NOISE = 4
PLAIN, HARDENED = "edlab", "edlab:hardened"
PROFILE_SEED = 1000
# The first 6,000 instructions of the hash hold every use of w16 to w19 that the analysis chooses.
WINDOW = 6000
MASKED, UNMASKED, MASKED_WINDOW = "edlab:masked", "edlab:masked+no-shares", 75_000


def captured(path, name, seed, count, plan, phase, noise=NOISE, **options):
    request = Request(count, plan, phase, noise=noise, overwrite=True, **options)
    capture(catalog.resolve(name), request, path, Context(seed))
    return study(path)


def cut_short(path, name, seed, count, leakage, samples=WINDOW):
    """Random messages under one key, and its prefix. The set has no seeds.

    To save time each signature is emulated only to the window's end, and the first also in full.
    """
    signer = signer_of(firmware_for(catalog.resolve(name), Request(count)), Phase.NONCE)
    plan = Schedule.of(Plan.RANDOM_MESSAGE, Context(seed), 96)
    traces, messages = np.empty((count, samples), np.int16), []
    noise = np.random.default_rng(seed)
    for index, trace in enumerate(traces):
        inputs = plan.inputs(index)
        signer.start(inputs.seed, inputs.message, inputs.entropy)
        trace[:] = signer.record(samples, leakage).samples
        trace += np.rint(NOISE * noise.standard_normal(samples, np.float32)).astype(np.int16)
        messages.append(inputs.message)
        if index == 0:
            signatures = np.zeros((count, 64), np.uint8)
            signatures[0] = list(signer.device.signature())
    save(path, traces, SetInfo(origin="emulated"), message=rows(messages), signature=signatures)
    return study(path), curve.KeyPair.from_seed(inputs.seed).prefix


def plain_profile(folder, leakage):
    arguments = (PLAIN, PROFILE_SEED, 1000, Plan.RANDOM_KEY, Phase.NONCE)
    return captured(folder / leakage, *arguments, leakage=leakage, samples=WINDOW)


def plain_nonce(folder, keys, leakage):
    profile = plain_profile(folder, leakage)
    recovered = Counter()
    for seed in range(keys):
        target, prefix = cut_short(folder / "target", PLAIN, seed, 2000, leakage)
        found = nonce.check(target, profile).data
        assert found["prefix"] in (None, prefix.hex())
        recovered.update({row["traces"]: int(row["recovered"]) for row in found["success"]})
    print(f"{PLAIN}, {leakage}: keys recovered of {keys}, by traces: {dict(recovered)}", flush=True)


def models_of(profile):
    return learn(profile, steps_for(values.byte_column(profile.view, "message")))


def first_compression(view):
    sample_map = view.traces.sample_map
    inside = [i for i, site in enumerate(sample_map.sites) if site.function == "sha512_rounds"]
    return int(np.isin(sample_map.site, inside).argmax())


def bits_right(folder, name, seed, count, models, shift):
    """R cannot confirm a hedged signer's prefix, so the candidates are compared with the truth."""
    target, prefix = cut_short(folder / "target", name, seed, count, Leakage.WEIGHT, WINDOW + shift)
    traces = target.gather("", np.concatenate([model.samples for model in models]) + shift)
    report_guesses(f"{name}, key {seed}", models, traces, target.view.column("message"), prefix)


def report_guesses(title, models, traces, messages, prefix):
    parts = np.split(traces, np.cumsum([len(model.samples) for model in models])[:-1], axis=1)
    truth = schedule.constants_of(rows([prefix])).ravel()
    candidates = search(steps_for(messages), models, parts, messages)
    right = max(256 - int(schedule.weight(found ^ truth).sum()) for found in candidates)
    print(f"{title}, {len(traces):,} traces: {right} of 256 bits right", flush=True)


def hardened_nonce(folder, keys):
    """The hardened build is attacked at the instructions where the plain one's hash leaks."""
    profile = plain_profile(folder, Leakage.WEIGHT)
    own = captured(folder / "own", HARDENED, PROFILE_SEED, 1000, Plan.RANDOM_KEY, Phase.NONCE)
    print(
        f"{HARDENED}: samples that its own profile finds:", [len(m.samples) for m in models_of(own)]
    )
    models, shift = (
        models_of(profile),
        first_compression(own.view) - first_compression(profile.view),
    )
    bits_right(folder, PLAIN, 0, 2000, models, 0)
    for seed in range(keys):
        bits_right(folder, HARDENED, seed, 20_000, models, shift)


def outside_the_generator(view):
    """The samples that the masked build and its control have in common."""
    sample_map = view.traces.sample_map
    inside = [i for i, site in enumerate(sample_map.sites) if "masks.c" in (site.file or "")]
    return np.flatnonzero(~np.isin(sample_map.site, inside))


def attack_samples(name, seed, count, models, samples):
    signer = signer_of(firmware_for(catalog.resolve(name), Request(count)), Phase.NONCE)
    inputs = list(map(Schedule.of(Plan.RANDOM_MESSAGE, Context(seed), 96).inputs, range(count)))
    traces = np.rint(np.random.default_rng(seed).standard_normal((count, len(samples))))
    for trace, one in zip(traces, inputs, strict=True):
        signer.start(one.seed, one.message, one.entropy)
        trace += signer.record(samples.max() + 1).samples[samples]
    prefix = curve.KeyPair.from_seed(inputs[0].seed).prefix
    report_guesses(f"{name}, key {seed}", models, traces, rows(i.message for i in inputs), prefix)


def masked_nonce(folder, keys):
    """The masked build is attacked at the instructions that leak when its masks are zero."""
    arguments = (PROFILE_SEED, 1000, Plan.RANDOM_KEY, Phase.NONCE, 1)
    own, bare = (
        captured(folder / str(index), name, *arguments, samples=MASKED_WINDOW)
        for index, name in enumerate((MASKED, UNMASKED))
    )
    print(
        f"{MASKED}: samples that its own profile finds:", [len(m.samples) for m in models_of(own)]
    )
    models = models_of(bare)
    samples = np.concatenate([model.samples for model in models])
    places = np.searchsorted(outside_the_generator(bare.view), samples)
    moved = outside_the_generator(own.view)[places]
    for there, here in zip(samples, moved, strict=True):
        assert bare.subject.locate(there).line == own.subject.locate(here).line
    attack_samples(UNMASKED, 0, 500, models, samples)
    for seed in range(keys):
        attack_samples(MASKED, seed, 20_000, models, moved)


def add_share_digits(target):
    """The digits of the nonce's two shares, as sign_hardened.c and its glue derive them."""
    view, shares = target.view, []
    plan = Schedule.of(Plan(view.traces.info.plan), Context(view.traces.info.seed), 96)
    for index, prefix in enumerate(values.prefix(view)):
        entropy, message = plan.inputs(index).entropy, plan.inputs(index).message
        random = curve.to_bytes((curve.to_int(entropy) + 1) % 2**256)
        low, high, share = (hashlib.sha512(random + bytes([use])).digest() for use in range(3))
        hashed = curve.hash_to_int(low, high[:32], prefix.tobytes(), message)
        shares += [hashed % curve.L, curve.to_int(share) % curve.L]
    digits = COMBS["digit"].digits(shares)
    zarr.open_group(view.traces.path)["digit"] = digits.reshape(view.count, -1)
    return study(view.traces.path)


def countermeasures(folder, name):
    def pair(phase, counts, **options):
        plans = (Plan.RANDOM_MESSAGE, Plan.RANDOM_KEY)
        return [
            captured(folder / str(seed), name, seed, count, plan, phase, **options)
            for seed, count, plan in zip((0, PROFILE_SEED), counts, plans, strict=True)
        ]

    target, profile = pair(Phase.RESPONSE, (4000, 2000))
    found = cpa.check(target, "product", profile)
    print(f"{name}: {found.summary}; ranks", [row["rank"] for row in found.data["parts"]])
    sets = pair(Phase.SCALARMULT, (100, 600), samples=80_000)
    sets = map(add_share_digits, sets) if name == HARDENED else sets
    print(f"{name}: {template.check(*sets, 'digit[0:8]').summary}", flush=True)


def true_nonce(folder, name):
    """Up to the self-check, which handles only public values."""
    arguments = (0, 500, Plan.RANDOM_MESSAGE, Phase.ALL, 1)
    found = snr.check(captured(folder / "0", name, *arguments, samples=500_000), "hw32(nonce)")
    print(f"{name}: {found.summary}", flush=True)


def costs(name):
    """Instructions for a message of 96 bytes, glue included."""
    signer = signer_of(firmware_for(catalog.resolve(name), Request(1)), Phase.ALL)
    seed, message = bytes(32), bytes(range(96))
    signer.start(seed, message, bytes(32))
    signing = signer.length()
    signer.start_verifying(
        Signed(signer.public_key(seed), curve.keys_of(seed).sign(message), message)
    )
    print(f"{name}: {signing:,} instructions to sign, {signer.length():,} to verify", flush=True)


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=sys.argv[2]) as scratch:
        keys = int(sys.argv[3]) if sys.argv[3:] else 10
        if sys.argv[1] == "nonce":
            for leakage in Leakage:
                plain_nonce(Path(scratch), keys, leakage)
        elif sys.argv[1] == "hardened":
            hardened_nonce(Path(scratch), keys)
        elif sys.argv[1] == "costs":
            unchecked = (f"{HARDENED}+no-check", f"{MASKED}+no-check", f"{MASKED}+one-nonce")
            for build in (PLAIN, HARDENED, MASKED, *unchecked):
                costs(build)
        elif sys.argv[1] == "masked":
            masked_nonce(Path(scratch), keys if sys.argv[3:] else 3)
        else:
            for build in (HARDENED, f"{HARDENED}+no-shares"):
                true_nonce(Path(scratch), build)
            for build in (PLAIN, HARDENED):
                countermeasures(Path(scratch), build)
