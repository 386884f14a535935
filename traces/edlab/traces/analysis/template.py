"""Templates: learn a label from a profiling set, then read it from single traces of another.

For each variable, the samples with the highest SNR in the profile feed a linear discriminant:
Gaussian classes with one covariance, shrunk towards its diagonal.
"""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from edlab.report.checks import TEMPLATE
from edlab.report.model import Check, Status
from edlab.traces.analysis import labels, plots, snr, values
from edlab.traces.analysis.study import FALSE_ALARM, Study
from edlab.traces.store import Array

_MOST_SAMPLES = 200
_TRACES_PER_SAMPLE = 5
_VALUES_HELD = 1 << 24
_PREDICTIONS_KEPT = 1 << 16
_WHY = "A value that one trace gives away is not protected by changing it for every signature."
_FIX = "Mask the value where it is used, or add noise or shielding to the device."


def _classify(training: Array, known: Array, traces: Array) -> Array:
    spread = training.std(axis=0)
    training, traces = ((x - training.mean(axis=0)) / spread for x in (training, traces))
    # Without some noise in each class the covariance has no inverse.
    training += np.random.default_rng(0).normal(0, 1e-3, training.shape)
    names, numbered = np.unique(known, return_inverse=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About classes with a single trace.
        model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.02).fit(training, numbered)
    return np.asarray(names[model.predict(traces)])


def _predict(study: Study, profile: Study, known: Array, chosen: list[Array]) -> Array | None:
    """Traces × variables, or None if a chosen sample is not finite."""
    predicted = np.empty((study.view.count, len(chosen)), known.dtype)
    step = max(1, _VALUES_HELD // (_MOST_SAMPLES * (study.view.count + profile.view.count)))
    for first in range(0, len(chosen), step):
        samples = np.unique(np.concatenate(chosen[first : first + step]))
        training, traces = (s.gather("Templates", samples) for s in (profile, study))
        if not np.isfinite(traces).all():
            return None
        for index in range(first, min(first + step, len(chosen))):
            own = np.searchsorted(samples, chosen[index])
            predicted[:, index] = _classify(training[:, own], known[:, index], traces[:, own])
    return predicted


def _truth(study: Study, by: str) -> Array | None:
    source = labels.source_of(by)
    is_there = source in study.view.traces.column_names or source in values.INTERMEDIATES
    if is_there and (source != "seed" or values.has_keys(study.view)):
        with suppress(values.UnknownKeyError):
            return labels.resolve(study.view, by).values
    return None


def check(study: Study, profile: Study, by: str) -> Check:
    label = labels.resolve(profile.view, by)
    classes = label.classes()
    data: dict[str, Any] = {**study.subject.data, "by": by, "accuracy": None}

    def undecided(cause: str) -> Check:
        summary = f"no template for {by} on {study.subject.scope}: {cause}"
        return TEMPLATE.result(Status.INCONCLUSIVE, summary, data=data)

    levels = snr.thresholds(classes, 1 / (1 + profile.view.samples))
    usable = np.flatnonzero(np.isfinite(levels))
    if not len(usable):
        return undecided("the profile needs several values of it, and more traces than values")
    kept = int(np.clip(profile.view.count // _TRACES_PER_SAMPLE, 1, _MOST_SAMPLES))
    found = snr.peaks(profile, classes[:, usable], kept)
    if not found.snr[:, 0].all():
        return undecided("the profile's samples are constant or not finite")
    counts = np.maximum(1, (found.snr > levels[usable, None]).sum(axis=1))
    chosen = [samples[:count] for samples, count in zip(found.samples, counts, strict=True)]
    predicted = _predict(study, profile, label.values[:, usable], chosen)
    if predicted is None:
        return undecided("its samples are not all finite")
    data["predictions"] = predicted[: _PREDICTIONS_KEPT // len(usable)].tolist()
    title = f"SNR by {by} in the profile"
    plot = plots.over_samples(profile.subject, "snr", title, "SNR", found.envelope.series(by))
    result = TEMPLATE.result(Status.INFO, "", data=data, plots=[plot])
    truth = _truth(study, by)
    if truth is None or truth.shape[1] != len(label.names):
        result.summary = (
            f"read {by} from {study.subject.scope} into the report's `predictions`; "
            "the set does not give the true values, so the accuracy is unknown"
        )
    else:
        _judge(result, study, predicted, truth[:, usable], int(found.samples[0, 0]))
    return result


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
    result.summary = (
        f"one trace gives {by} with accuracy {accuracy:.1%} (chance {chance:.1%}) "
        f"over {study.subject.scope}"
    )
    if parts > 1:
        result.summary += f"; all {parts} parts are right in {whole:.1%} of the traces"
    if (truth == truth[0]).all():
        result.summary += "; its value never changes in this set, so that may be luck"
    elif stats.binom.sf(right.sum() - 1, right.size, chance) < FALSE_ALARM:
        result.findings = [study.subject.leak(by, result.summary, sample, why=_WHY, fix=_FIX)]
