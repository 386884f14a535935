"""Templates: learn a label from a profiling set, then read it from single traces of another.

For each variable, the samples with the highest SNR in the profile feed a linear discriminant, which
gives each value's probability. The profile's last fifth decides how many samples are used.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from edlab.report.checks import TEMPLATE
from edlab.report.model import Check, Status
from edlab.traces.analysis import discriminant, labels, plots, snr, template_key, values
from edlab.traces.analysis.enumeration import Odds
from edlab.traces.analysis.study import FALSE_ALARM, Study
from edlab.traces.store import Array

_MOST_SAMPLES = 1000
_TRACES_PER_SAMPLE = 4
_TRAINING_SHARE = 0.8
_VALUES_HELD = 1 << 24
_PREDICTIONS_KEPT = 1 << 16
# Another recoding of the same nonce never lets templates read this many digits.
_RIGHT_RECODING = 0.9
_WHY = "A value that one trace gives away is not protected by changing it for every signature."
_FIX = "Mask the value where it is used, or add noise or shielding to the device."


@dataclass(frozen=True)
class _Reading:
    """One variable's likeliest value in each trace, and its probability; then all values' odds."""

    samples: int
    predicted: Array
    probability: Array
    first: list[Odds]
    together: Odds


def _reading(templates: discriminant.Templates, traces: Array) -> _Reading:
    chances, seen = templates.log_probabilities(traces), templates.values
    return _Reading(
        templates.samples,
        seen[chances.argmax(axis=1)],
        np.exp(chances.max(axis=1)),
        [Odds(seen, row.copy()) for row in chances[: template_key.TRACES]],
        Odds(seen, (chances - templates.log_prior).sum(axis=0) + templates.log_prior),
    )


def _read(
    study: Study, profile: Study, known: Array, chosen: list[Array], training: int
) -> list[_Reading] | None:
    """None if a chosen sample is not finite."""
    readings = []
    held = max(map(len, chosen)) * (study.view.count + profile.view.count)
    for first in range(0, len(chosen), step := max(1, _VALUES_HELD // held)):
        samples = np.unique(np.concatenate(chosen[first : first + step]))
        taught, traces = (s.gather("Templates", samples) for s in (profile, study))
        if not (np.isfinite(traces).all() and np.isfinite(taught).all()):
            return None
        for index in range(first, min(first + step, len(chosen))):
            own = np.searchsorted(samples, chosen[index])
            templates = discriminant.learn(taught[:, own], known[:, index], training)
            readings.append(_reading(templates, traces[:, own]))
    return readings


def _truth(study: Study, by: str) -> Array | None:
    source = labels.source_of(by)
    is_there = source in study.view.traces.column_names or labels.is_computed(source)
    if is_there and (source != "seed" or values.has_keys(study.view)):
        with suppress(values.UnknownKeyError):
            return labels.resolve(study.view, by).values
    return None


def check(study: Study, profile: Study, by: str) -> Check:
    label, truth = labels.resolve(profile.view, by), _truth(study, by)
    training = max(1, int(_TRAINING_SHARE * profile.view.count))
    classes = labels.Label(by, label.names, label.values[:training]).classes()
    data: dict[str, Any] = {**study.subject.data, "by": by, "accuracy": None}

    def undecided(cause: str) -> Check:
        summary = f"no template for {by} on {study.subject.scope}: {cause}"
        return TEMPLATE.result(Status.INCONCLUSIVE, summary, data=data)

    usable = np.flatnonzero(np.isfinite(snr.thresholds(classes, FALSE_ALARM)))
    if not len(usable):
        return undecided("the profile needs several values of it, and more traces than values")
    kept = int(np.clip(training // _TRACES_PER_SAMPLE, 1, _MOST_SAMPLES))
    found = snr.peaks(profile.on(profile.view.first(training)), classes[:, usable], kept)
    if not found.snr[:, 0].all():
        return undecided("the profile's samples are constant or not finite")
    chosen = [samples[row > 0] for samples, row in zip(found.samples, found.snr, strict=True)]
    with threadpool_limits(1):  # On matrices this small, threads only wait for one another.
        readings = _read(study, profile, label.values[:, usable], chosen, training)
    if readings is None:
        return undecided("its samples are not all finite")
    predicted, shown = (
        np.array([one.predicted for one in readings]).T,
        _PREDICTIONS_KEPT // len(usable),
    )
    data["predictions"] = predicted[:shown].tolist()
    data["probabilities"] = np.round([one.probability[:shown] for one in readings], 4).T.tolist()
    data["samples_used"] = [one.samples for one in readings]
    title = f"SNR by {by} in the profile"
    drawn = plots.over_samples(profile.subject, "snr", title, "SNR", found.envelope, by)
    result = TEMPLATE.result(Status.INFO, "", data=data, plots=drawn)
    each, together = _odds(readings, usable, label.values[0], study.view.count)
    if truth is None or truth.shape[1] != len(label.names):
        result.summary = (
            f"read {by} from {study.subject.scope} into the report's `predictions`; "
            "the set does not give the true values, so the accuracy is unknown"
        )
    else:
        _judge(result, study, predicted, truth[:, usable], int(found.samples[0, 0]))
        template_key.add_rank(result, each, together, truth)
    template_key.add_key(result, study, each, together)
    is_confirmed = result.data.get("recovered") or (result.data["accuracy"] or 0) > _RIGHT_RECODING
    if labels.may_be_foreign(profile.view, by) and not is_confirmed:
        result.status = Status.INCONCLUSIVE
        result.summary += "; but the set does not show that its signer has libedlab's digits"
    if not is_confirmed and (mismatch := study.mismatch(profile)):
        result.summary += f"; but {mismatch}"
        if result.data["accuracy"] is not None and not result.findings:
            result.status = Status.INCONCLUSIVE
    return result


def _odds(
    readings: list[_Reading], usable: Array, usual: Array, traces: int
) -> tuple[list[list[Odds]], list[Odds]]:
    """For each of the first traces, and for all. A variable with no template keeps one value."""
    read = dict(zip(usable.tolist(), readings, strict=True))
    fixed = [Odds(np.array([value]), np.zeros(1)) for value in usual]
    each = [
        [read[place].first[trace] if place in read else one for place, one in enumerate(fixed)]
        for trace in range(min(traces, template_key.TRACES))
    ]
    return each, [read[place].together if place in read else one for place, one in enumerate(fixed)]


def _judge(result: Check, study: Study, predicted: Array, truth: Array, sample: int) -> None:
    """Chance is what the same predictions would score if they were given to other traces."""
    right = predicted == truth
    shares = []
    for guesses, column in zip(predicted.T, truth.T, strict=True):
        seen, counts = np.unique(column, return_counts=True)
        hits = [np.count_nonzero(guesses == value) for value in seen]
        shares.append(counts @ hits / len(column) ** 2)
    accuracy, chance, whole = float(right.mean()), float(np.mean(shares)), right.all(axis=1).mean()
    result.data |= {"accuracy": accuracy, "chance": chance, "all_right": float(whole)}
    by, parts = result.data["by"], right.shape[1]
    is_fixed = (truth == truth[0]).all()
    beside = "" if is_fixed else f" (chance {chance:.1%})"
    result.summary = (
        f"one trace gives {by} with accuracy {accuracy:.1%}{beside} over {study.subject.scope}"
    )
    if parts > 1:
        result.summary += f"; all {parts} parts are right in {whole:.1%} of the traces"
    if is_fixed and parts == 1:
        result.summary += "; its value never changes in this set, so that may be luck"
    elif not is_fixed and stats.binom.sf(right.sum() - 1, right.size, chance) < FALSE_ALARM:
        result.findings = [study.subject.leak(by, result.summary, sample, why=_WHY, fix=_FIX)]
