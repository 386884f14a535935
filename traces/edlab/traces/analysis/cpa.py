"""Correlation power analysis (Brier, Clavier and Olivier, 2004).

Traces with the same known byte have the same predictions, so they are averaged first and the 256
guesses cost one matrix product. A guess scores its highest |r| in the window; with a profile, its
|r| at the sample where the profile's true byte correlates best.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from edlab.report.checks import CPA, as_recovery
from edlab.report.model import Check, Plot, Status, Table
from edlab.traces.analysis import plots
from edlab.traces.analysis.models import MODELS, LeakageModel
from edlab.traces.analysis.moments import Accumulator, Moments, correlation, significant_r
from edlab.traces.analysis.study import Study, checkpoints
from edlab.traces.store import Array

LEAST_TRACES = 10

_CHANCE = 0.01
# Public values make some guess stand out for every byte, and now and then it is the true one.
_RIGHT_BEYOND_LUCK = 3
_WHY = "The traces correlate with a value that depends on a few bits of the key at a time."
_FIX = "Mask the value, or keep the key from meeting known data."


@dataclass(frozen=True)
class _Scores:
    """Parts × guesses: the highest |r|, and its sample."""

    r: Array
    samples: Array


def _best_samples(tables: list[Array], found: list[Moments]) -> tuple[Array, Array, int]:
    best, places = [], []
    for classes, table in zip(found[:-1], tables, strict=True):
        r = correlation(classes, found[-1], table[: len(classes.count)])
        np.abs(r, out=r)
        places.append(r.argmax(axis=1))
        best.append(r[np.arange(len(r)), places[-1]])
    return np.array(best), np.array(places), found[-1].mean.shape[1]


def _over_window(study: Study, known: Array, tables: list[Array]) -> _Scores:
    best = np.zeros((len(tables), tables[0].shape[1]))
    places, done = np.zeros(best.shape, np.int64), 0
    for r, where, width in study.moments("Correlating", known, partial(_best_samples, tables)):
        places, best = np.where(r > best, done + where, places), np.maximum(r, best)
        done += width
    return _Scores(best, study.view.positions(places))


def _at_samples(traces: Array, samples: Array, known: Array, table: Array) -> _Scores:
    """`traces` has one column for each part."""
    rows = []
    for column, labels in zip(traces.T, known.T, strict=True):
        classes = Accumulator(len(table), 1, 1)
        classes.add(column[:, None], labels)
        rows.append(np.abs(correlation(classes.moments(), classes.total(), table))[:, 0])
    return _Scores(np.array(rows), np.repeat(samples[:, None], table.shape[1], axis=1))


def _learn_samples(profile: Study, model: LeakageModel, truth: Array) -> Array:
    """For each part, the sample that follows its true prediction best."""
    table, classes, tables = model.table(), [], []
    for part in range(len(model.names)):
        predicted = np.round(table[model.known(part, truth), truth[:, part]], 1)
        levels, numbered = np.unique(predicted, return_inverse=True)
        classes.append(numbered)
        tables.append(levels[:, None].astype(np.float64))
    return _over_window(profile, np.array(classes).T, tables).samples[:, 0]


def _attack(
    study: Study, model: LeakageModel, samples: Array | None, counts: list[int]
) -> list[_Scores]:
    """The scores after each number of traces. Later stages build on the best guesses of all."""
    table, shape = model.table().astype(np.float64), (len(model.names), 256)
    scores = [_Scores(np.zeros(shape), np.zeros(shape, np.int64)) for _ in counts]
    traces = None if samples is None else study.gather("Reading the leaking samples", samples)
    for stage in model.stages:
        secret = scores[-1].r.argmax(axis=1).astype(np.uint8)[None]
        known = np.array([model.known(part, secret) for part in stage]).T
        for count, score in zip(counts, scores, strict=True):
            if traces is None or samples is None:
                part = study.on(study.view.first(count))
                found = _over_window(part, known[:count], [table] * len(stage))
            else:
                found = _at_samples(traces[:count, stage], samples[stage], known[:count], table)
            score.r[stage], score.samples[stage] = found.r, found.samples
    return scores


def check(study: Study, name: str, profile: Study | None = None) -> Check:
    model = MODELS[name](study.view)
    data: dict[str, Any] = {**study.subject.data, "model": name, "key": None}
    truth, samples = model.truth(), None
    cause = None
    if study.view.count < LEAST_TRACES:
        cause = f"it needs at least {LEAST_TRACES}"
    elif truth is not None and (truth != truth[0]).any():
        cause = "it needs one key, and these have several"
    elif profile:
        taught = MODELS[name](profile.view)
        keys = taught.truth()
        samples = None if keys is None else _learn_samples(profile, taught, keys)
        if samples is None or not study.view.has(samples):
            cause = "the profile must give its keys, and have the same window"
    if cause:
        summary = f"no CPA on {study.subject.scope}: {cause}"
        return CPA.result(Status.INCONCLUSIVE, summary, data=data)
    counts = checkpoints(study.view.count, LEAST_TRACES)
    if samples is None and len(model.stages) > 1:
        counts = counts[-1:]  # Each stage is a pass over the traces already.
    scores = _attack(study, model, samples, counts)
    guess = scores[-1].r.argmax(axis=1).astype(np.uint8)
    right = guess if truth is None else truth[0]
    ranks = np.array([(s.r >= s.r[np.arange(len(right)), right, None]).sum(axis=1) for s in scores])
    tests = 256 * (study.view.samples if samples is None else 1)
    level = significant_r(study.view.count, _CHANCE / tests)
    rows = [
        {
            "name": part,
            "guess": int(guess[i]),
            "r": float(scores[-1].r[i, guess[i]]),
            "sample": int(scores[-1].samples[i, guess[i]]),
            "rank": None if truth is None else int(ranks[-1, i]),
        }
        for i, part in enumerate(model.names)
    ]
    data |= {"key": guess.tobytes().hex(), "threshold": level, "parts": rows}
    data["confirmed"] = model.confirms(guess) if truth is None else bool((guess == right).all())
    result = CPA.result(Status.INFO, "", data=data)
    result.tables = [_table(study, rows)]
    result.plots = [_plot(study, counts, ranks, is_known=truth is not None)] * (len(counts) > 1)
    _judge(result, study, model, may_be_ghosts=model.has_ghosts and samples is None)
    return result


def _judge(result: Check, study: Study, model: LeakageModel, *, may_be_ghosts: bool) -> None:
    data, parts = result.data, result.data["parts"]
    clear = [row for row in parts if row["r"] > data["threshold"]]
    right = [row for row in clear if row["rank"] == 1]
    summary = f"best guess at {model.secret} from {study.subject.scope}: {data['key']}; "
    summary += f"{len(clear)} of {len(parts)} bytes stand out from the noise"
    if data["confirmed"]:
        summary += ", and the guess is right"
    elif parts[0]["rank"]:
        summary += f", and {sum(row['rank'] == 1 for row in parts)} are right"
    else:
        summary += "; the guess is " + ("unconfirmed" if data["confirmed"] is None else "wrong")
    evidence = right if parts[0]["rank"] or model.has_ghosts else clear
    if data["confirmed"]:
        evidence = parts
    if len(evidence) >= (_RIGHT_BEYOND_LUCK if model.has_ghosts else 1):
        sample = max(evidence, key=lambda row: row["r"])["sample"]
        leak = study.subject.leak(data["model"], summary, sample, why=_WHY, fix=_FIX)
        result.findings = [as_recovery(leak, bool(data["confirmed"]))]
    elif may_be_ghosts or not any(row["r"] for row in parts):
        result.status = Status.INCONCLUSIVE
    if may_be_ghosts and not data["confirmed"]:
        summary += "; public values and partial sums mislead this model unless it has a --profile"
    result.summary = summary


def _table(study: Study, rows: list[dict[str, Any]]) -> Table:
    return Table(
        title=f"CPA: {study.subject.scope}",
        columns=["Byte", "Best guess", "|r|", "Sample", "Rank of the true byte"],
        rows=[
            [
                r["name"],
                f"{r['guess']:02x}",
                f"{r['r']:.3f}",
                f"{r['sample']:,}",
                str(r["rank"] or ""),
            ]
            for r in rows
        ],
    )


def _plot(study: Study, counts: list[int], ranks: Array, *, is_known: bool) -> Plot:
    title = f"Rank of the {'true bytes' if is_known else 'final guesses'}"
    curves = {"worst byte": ranks.max(axis=1), "median byte": np.median(ranks, axis=1)}
    plot = plots.over_traces(study.subject, "rank", title, "Rank (1 is first)", counts, curves)
    plot.log_y = True
    return plot
