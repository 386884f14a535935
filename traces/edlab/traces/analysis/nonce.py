"""Recover the secret prefix from the nonce hash's leakage, and confirm it by recomputing R.

Only the traces, the messages, the public key and one signature of the set under test are read.
"""

from functools import partial
from typing import Any

import numpy as np

from edlab.report.checks import NONCE, as_recovery
from edlab.report.model import Check, Status, Table
from edlab.traces.analysis import nonce_plan, nonce_profile, plots, schedule, values
from edlab.traces.analysis.nonce_plan import Step
from edlab.traces.analysis.nonce_profile import WordModel
from edlab.traces.analysis.nonce_search import search
from edlab.traces.analysis.study import Study, checkpoints
from edlab.traces.store import Array

LEAST_TRACES = 30
MOST_TRACES = 100_000

_WHY = (
    "The prefix gives the nonce r of any signature, and then S = r + h·a gives the secret scalar: "
    "whoever can measure these signatures can sign."
)
_FIX = (
    "Keep known data out of the hash block that holds the prefix, by filling it with random bytes, "
    "as edlab:hardened does. The signatures still verify but are no longer deterministic."
)


def check(study: Study, profile: Study) -> Check:
    study = study.on(study.view.first(min(study.view.count, MOST_TRACES)))
    messages = values.byte_column(study.view, "message")
    data: dict[str, Any] = {**study.subject.data, "prefix": None, "candidate": None}
    result = NONCE.result(Status.INCONCLUSIVE, "", data=data)
    steps = nonce_plan.steps_for(messages)
    obstacle = _obstacle(study, steps)
    if not obstacle:
        models = nonce_profile.learn(profile, steps)
        result.data["words"] = [step.word for step in steps]
        result.data["positions"] = [model.samples.tolist() for model in models]
        obstacle = _attack(result, study, steps, models, messages)
        if result.findings:
            return result
        if values.is_hedged(profile.view):
            result.status = Status.INFO
            obstacle = (
                "the profile's signatures are not deterministic, so the prefix does not decide "
                f"the nonce; {obstacle or 'no candidate gives R'}"
            )
    obstacle = obstacle or study.mismatch(profile)
    if not obstacle:
        result.status = Status.INFO
        obstacle = "no candidate gives R, but more traces or a better model might"
    result.summary = f"the prefix was not recovered from {study.subject.scope}: {obstacle}"
    return result


def _obstacle(study: Study, steps: list[Step]) -> str | None:
    view = study.view
    if view.count < LEAST_TRACES:
        return f"the analysis needs at least {LEAST_TRACES}"
    if "public_key" in view.traces.column_names:
        keys = view.column("public_key")
        if (keys != keys[0]).any():
            return "it needs one key, and these have several (use --plan random-message)"
    if not steps:
        return "it needs messages whose first 96 bytes vary (use --plan random-message)"
    return None


def _attack(
    result: Check, study: Study, steps: list[Step], models: list[WordModel], messages: Array
) -> str | None:
    """Fill in what was found, or return why the search could not be made or confirmed."""
    if silent := [
        f"w{s.word}" for s, model in zip(steps, models, strict=True) if not len(model.samples)
    ]:
        return (
            f"the profile shows no leakage of the schedule's {', '.join(silent)}. Its window may "
            "lack the nonce hash, which in many libraries comes after a hash of the key"
        )
    samples = np.concatenate([model.samples for model in models])
    if not study.view.has(samples):
        return "the profile's leaking samples lie outside these traces"
    gathered = study.gather("Reading the leaking samples", samples)
    if not np.isfinite(gathered).all() or not np.ptp(gathered, axis=0).any():
        return "the leaking samples are constant or not finite"
    traces = np.split(gathered, np.cumsum([len(model.samples) for model in models])[:-1], axis=1)
    counts = checkpoints(study.view.count, LEAST_TRACES)
    rankings = []
    with study.context.progress("Searching for the prefix", sum(counts)) as advance:
        for count in counts:
            rankings.append(
                search(steps, models, [part[:count] for part in traces], messages[:count])
            )
            advance(count)
    if len(steps) < schedule.WORDS or not steps[-1].is_whole:
        return _in_part(result, steps, rankings[-1][0])
    prefix_of = partial(nonce_plan.prefix_of, messages, steps)
    result.data["candidate"] = prefix_of(rankings[-1][0]).hex()
    if "signature" not in study.view.traces.column_names:
        return "the set has no signature with which to confirm the candidate"
    signature = values.byte_column(study.view.first(1), "signature")[0]

    def is_right(constants: Array) -> bool:
        return schedule.gives_commitment(prefix_of(constants), messages[0], signature)

    confirmed = [next(filter(is_right, ranking), None) for ranking in rankings]
    result.data["success"] = [
        {"traces": count, "recovered": found is not None}
        for count, found in zip(counts, confirmed, strict=True)
    ]
    truth = next((found for found in confirmed if found is not None), None)
    if truth is not None:
        right = [256 - schedule.weight(ranking[0] ^ truth).sum() for ranking in rankings]
        _report(result, study, prefix_of(truth), np.array(right), int(samples[0]))
    return None


def _in_part(result: Check, steps: list[Step], constants: Array) -> str:
    bits = result.data["exposed_bits"] = sum(step.mask.bit_count() for step in steps)
    result.data["constants"] = [
        {"word": step.word, "mask": f"{step.mask:016x}", "value": f"{value & step.mask:016x}"}
        for step, value in zip(steps, constants.tolist(), strict=True)
    ]
    return (
        f"these messages vary only {steps[-1].mask.bit_count()} bits of w{steps[-1].word}, which "
        f"leaves this analysis {bits} bits of the 256 that make the prefix. Its unconfirmed "
        "guesses are in `constants`. The hash's rounds may give away the rest"
    )


def _report(result: Check, study: Study, prefix: bytes, right: Array, sample: int) -> None:
    success = result.data["success"]
    needed = next(row["traces"] for row in success if row["recovered"])
    result.data |= {"prefix": prefix.hex(), "traces_needed": needed}
    result.summary = (
        f"recovered the prefix {prefix.hex()} from {needed:,} of {study.subject.scope}, "
        "and confirmed it by recomputing R"
    )
    summary = f"the nonce hash gives away the secret prefix within {study.subject.scope}"
    result.findings = [
        as_recovery(study.subject.leak("prefix", summary, sample, why=_WHY, fix=_FIX))
    ]
    result.status = Status.INFO
    rows = [
        [f"{row['traces']:,}", str(bits), "yes" if row["recovered"] else "no"]
        for row, bits in zip(success, right, strict=True)
    ]
    columns = ["Traces", "Bits right in the best guess, of 256", "Recovered"]
    result.tables = [Table(title=f"Success: {study.subject.scope}", columns=columns, rows=rows)]
    counts = [row["traces"] for row in success]
    curves = {"best guess at the schedule constants": right}
    plot = plots.over_traces(study.subject, "success", "Recovery", "Bits right", counts, curves)
    plot.levels = {"all": 256, "chance": 128}
    result.plots = [plot]
