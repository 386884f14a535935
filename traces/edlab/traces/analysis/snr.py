"""Signal-to-noise ratio: how much of each sample's variance a label explains.

With no leakage, SNR·(n − k)/(k − 1) follows Fisher's F for n traces in k classes. So the SNR is
about k/n even then, and the threshold allows for that. F takes samples to be Gaussian. One that is
seldom high, as a mask is, can pass the threshold when a few of its high values fall into one small
class, so a peak counts only if it does not rest on a few traces.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from edlab.report.checks import SNR
from edlab.report.model import Check, Status, Table
from edlab.traces.analysis import labels, moments, plots, values
from edlab.traces.analysis.study import FALSE_ALARM, Study
from edlab.traces.recodings import OF_THE_NONCE
from edlab.traces.store import Array

# To find nothing decides only if a signal as strong as the noise would have shown.
_LEAST_TO_CONCLUDE, _BLUNTEST = 100, 1.0
_ROWS_SHOWN = 10
_FEW_TRACES = 8
_WHY = "A sample that tells the classes of a secret apart is where a template or CPA would look."
_FIX = "If this value is secret and the device can be measured, mask or blind it."

Row = dict[str, Any]


@dataclass(frozen=True)
class Peaks:
    """For each variable, its highest SNRs and their samples, the highest first.

    `envelope` is the highest SNR of any variable at each sample.
    """

    snr: Array
    samples: Array
    envelope: plots.Outline


def _finish(found: list[moments.Moments]) -> Array:
    return np.array([moments.snr(classes, found[-1]) for classes in found[:-1]])


def strips(study: Study, classes: Array) -> Iterator[Array]:
    """The SNR, variables × samples, a strip at a time."""
    return study.moments("Signal-to-noise ratio", classes, _finish)


def peaks(study: Study, classes: Array, kept: int) -> Peaks:
    best: Array = np.empty((classes.shape[1], 0))
    places: Array = np.empty(best.shape, np.int64)
    envelope = plots.Outline(study.view.samples)
    for samples, strip in study.view.numbered(strips(study, classes)):
        envelope.add(samples, highest := strip.max(axis=0), highest)
        best = np.hstack([best, np.nan_to_num(strip)])
        places = np.hstack([places, np.broadcast_to(samples, strip.shape)])
        order = np.argpartition(-best, min(kept, best.shape[1]) - 1, axis=1)[:, :kept]
        best, places = (np.take_along_axis(a, order, axis=1) for a in (best, places))
    order = np.argsort(-best, axis=1, kind="stable")
    best, places = (np.take_along_axis(a, order, axis=1) for a in (best, places))
    return Peaks(best, places, envelope)


def thresholds(classes: Array, chance: float) -> Array:
    """The SNR that noise alone passes with this chance; infinite where none can be told."""
    n, k = len(classes), classes.max(axis=0).astype(np.int64) + 1
    with np.errstate(all="ignore"):
        share = special.betainccinv((k - 1) / 2, (n - k) / 2, chance)
        return np.where((k > 1) & (n > k), share / (1 - share), np.inf)


def _without_a_few(samples: Array, classes: Array) -> float:
    """One sample's SNR without the traces that add most to it."""

    def means(samples: Array, classes: Array) -> Array:
        sizes = np.bincount(classes)[classes]
        return np.asarray(np.bincount(classes, samples)[classes] / sizes)

    shares = (samples - samples.mean()) * (means(samples, classes) - samples.mean())
    kept = np.argsort(-shares)[min(_FEW_TRACES, len(samples) // 20) :]
    signal = means(samples[kept], classes[kept])
    with np.errstate(all="ignore"):
        return float(signal.var() / (samples[kept] - signal).var())


def _confirmed(study: Study, classes: Array, rows: list[Row]) -> list[Row]:
    """`classes` has a column for each row."""
    if not rows:
        return []
    places, columns = np.unique([row["sample"] for row in rows], return_inverse=True)
    samples = study.gather("Confirming the peaks", places).astype(np.float64).T[columns]
    return [
        row
        for row, own, labelled in zip(rows, samples, classes.T, strict=True)
        if _without_a_few(own, labelled) > row["threshold"]
    ]


def check(study: Study, by: str, *, decides: bool = True) -> Check:
    """Without `decides`, the label only stands in for secrets that the set does not have."""
    label = labels.resolve(study.view, by)
    classes = label.classes()
    data = {**study.subject.data, "by": by, "max": None}
    levels = thresholds(classes, FALSE_ALARM / (study.view.samples * len(label.names)))
    usable = np.flatnonzero(np.isfinite(levels))
    if not len(usable):
        cause = "needs more traces than values" if classes.any() else "never changes"
        summary = f"no SNR from {study.subject.scope}: {by} {cause}"
        return SNR.result(Status.INCONCLUSIVE, summary, data=data)
    found = peaks(study, classes[:, usable], 1)
    rows: list[Row] = [
        {"name": label.names[v], "max": snr, "sample": sample, "threshold": float(levels[v])}
        for v, snr, sample in zip(
            usable, found.snr[:, 0].tolist(), found.samples[:, 0].tolist(), strict=True
        )
    ]
    rows.sort(key=lambda row: -row["max"])
    crossing = [row for row in rows if row["max"] > row["threshold"]][:_ROWS_SHOWN]
    variables = [label.names.index(row["name"]) for row in crossing]
    leaking = _confirmed(study, classes[:, variables], crossing)
    top = (leaking or crossing or rows)[0]
    data |= {"max": rows[0]["max"], "sample": rows[0]["sample"], "variables": rows}
    peak = f"SNR {top['max']:.3g} for {top['name']} at sample {top['sample']:,}"
    summary = f"{peak} in {study.subject.scope}; noise alone could give {top['threshold']:.3g}"
    findings = (
        [study.subject.leak(by, summary, top["sample"], why=_WHY, fix=_FIX)] if leaking else []
    )
    status = Status.INFO
    # A hedged signer hashes more than the lab knows, and may multiply by shares of its nonce.
    is_assumed = labels.source_of(by) in ("schedule", *OF_THE_NONCE)
    is_guess = (is_assumed and values.is_hedged(study.view)) or labels.may_be_foreign(
        study.view, by
    )
    is_sharp = study.view.count >= _LEAST_TO_CONCLUDE and levels[classes.any(0)].max() <= _BLUNTEST
    doubts = ["that peak rests on a few traces, so take more"] if crossing else []
    blind_spots = [] if findings else [*doubts, *study.subject.blind_spots]
    summary = "; ".join([summary, *blind_spots])
    data["conclusive"] = bool(decides and is_sharp and not is_guess and not blind_spots)
    if not findings and not (found.envelope.is_finite and found.envelope.points[1].any()):
        status, summary = Status.INCONCLUSIVE, f"{summary}; samples are constant or not finite"
    table = Table(
        title=f"SNR by {by}: {study.subject.scope}",
        columns=["Value", "SNR", "Sample", "Place"],
        rows=[
            [
                r["name"],
                f"{r['max']:.3g}",
                f"{r['sample']:,}",
                str(study.subject.locate(r["sample"]) or ""),
            ]
            for r in leaking
        ],
    )
    level = {"noise": top["threshold"]}
    drawn = plots.over_samples(
        study.subject, "snr", f"SNR by {by}", "SNR", found.envelope, by, level
    )
    return SNR.result(
        status,
        summary,
        data=data,
        findings=findings,
        tables=[table] if len(leaking) > 1 else [],
        plots=drawn,
    )
