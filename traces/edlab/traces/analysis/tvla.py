"""`power.tvla`, test vector leakage assessment: the verdict and evidence of a t-test."""

from dataclasses import replace
from typing import Any

import numpy as np

from edlab.core.errors import InputError
from edlab.report.checks import TVLA
from edlab.report.model import Check, Finding, Plot, Status, Table
from edlab.report.verdict import count
from edlab.traces.analysis import labels, plots, ttest, values
from edlab.traces.analysis.moments import UNBOUNDED
from edlab.traces.analysis.study import Study
from edlab.traces.analysis.subject import Subject
from edlab.traces.analysis.tally import OUTSIDE, Tally
from edlab.traces.analysis.ttest import LEAST_TO_PASS, LEAST_TO_TEST
from edlab.traces.capture.plans import Plan
from edlab.traces.store import Array

_ROWS_SHOWN = 10
_LINES_KEPT = 200
_HANDLES = {
    "nonce": "secret: the prefix and the nonce (and the public message)",
    "scalarmult": "secret: the nonce (and at its end the public R)",
    "response": "secret: the scalar and the nonce (and the public h and S)",
}
_UNMARKED = "secret or public: the message, A, R and S show in a t-test too"
_WHY = (
    "The power drawn here depends on the data. Where that data is secret, someone who can measure "
    "the device may recover the key; a t-test does not say how many traces that takes."
)
_FIX = "If the device can be measured, mask or blind the secrets that this code handles."


def check(study: Study, by: str | None = None) -> Check:
    group, sizes = _two_classes(study, by or "group")
    if refusal := too_few(study.subject, sizes):
        return refusal
    level = ttest.threshold(study.view.samples, min(sizes))
    subject = study.subject
    if by not in (None, "group"):  # What the plan can tell says nothing of the user's classes.
        subject = replace(subject, info=subject.info.model_copy(update={"plan": None}))
    tally = ttest.tally_of(
        subject, study.view.numbered(ttest.strips(study, group)), level, min(sizes)
    )
    is_hedged = by in (None, "group") and values.is_hedged(study.view)
    result = conclude(subject, tally, sizes, level, is_hedged=is_hedged)
    if result.data["secret"] and not _is_interleaved(group):
        result.summary += "; the classes are not interleaved, so it may be drift"
    return result


def too_few(subject: Subject, sizes: list[int]) -> Check | None:
    if min(sizes) >= LEAST_TO_TEST:
        return None
    summary = (
        f"{subject.scope}, {sizes[0]:,} in one class and {sizes[1]:,} in the other: "
        f"a t-test needs {LEAST_TO_TEST} in each, and a pass {LEAST_TO_PASS}"
    )
    data = {**subject.data, "classes": sizes, "max_t": None}
    return TVLA.result(Status.INCONCLUSIVE, summary, data=data)


def conclude(
    subject: Subject, tally: Tally, sizes: list[int], level: float, *, is_hedged: bool
) -> Check:
    """A leaking sample counts as secret unless twin runs showed that it is public."""
    data: dict[str, Any] = {
        **subject.data,
        "classes": sizes,
        "secret": tally.leaking_at_all.count - tally.public.count,
        "secret_1": tally.secret_first.count,
        "public": tally.public.count,
        "max_t_secret": float(tally.highest_secret),
        "max_t": tally.highest[0].value,
        "max_t_sample": tally.highest[0].sample,
        "max_t2": tally.highest[1].value,
        "threshold": level,
        "leaking_samples": tally.leaking[0].count,
        "leaking_samples_2": tally.leaking[1].count,
        "phases": tally.by_phase(),
        "functions": tally.by_site(lines=False),
        "lines": tally.by_site(lines=True)[:_LINES_KEPT],
    }
    findings, doubts = (
        _findings(subject, data, tally),
        _doubts(subject, tally, min(sizes), is_hedged),
    )
    status = Status.INFO if data["secret"] else Status.INCONCLUSIVE if doubts else Status.PASS
    summary = _summary(subject, data, doubts)
    if status is Status.PASS and subject.info.plan == Plan.FIXED_VS_FIXED:
        data["conclusive"] = False
        summary = f"the classes are alike, so only the set-up was tested: {summary}"
    return TVLA.result(
        status,
        summary,
        data=data,
        findings=findings,
        tables=_tables(subject, data) if findings else [],
        plots=_plots(subject, tally, level),
    )


def _two_classes(study: Study, by: str) -> tuple[Array, list[int]]:
    label = labels.resolve(study.view, by)
    seen, group = np.unique(label.values, return_inverse=True)
    if len(label.names) > 1 or len(seen) > 2:
        raise InputError(f"a t-test needs two classes, and {by!r} has {len(seen):,} values")
    return group.ravel(), np.bincount(group.ravel(), minlength=2).tolist()


def _is_interleaved(group: Array) -> bool:
    """Whether the class changes about as often as in a random order, or more often."""
    expected = 2 * group.sum() * (1 - group.mean())
    return bool(np.count_nonzero(np.diff(group)) > expected / 4)


def _doubts(subject: Subject, tally: Tally, smaller_class: int, is_hedged: bool) -> list[str]:
    """The reasons why no leak found would still not be a pass."""
    doubts = []
    if is_hedged:
        doubts.append("the signer's nonce is random in both classes, so no leak of it can show")
    doubts += subject.blind_spots
    if smaller_class < LEAST_TO_PASS:
        doubts.append(f"one class has {smaller_class} traces, and a pass needs {LEAST_TO_PASS}")
    for bad, cause in (
        (tally.not_finite, "not finite in some trace"),
        (tally.constant, "the same in every trace (clipped, padded or free of noise)"),
    ):
        if bad.count:
            doubts.append(f"{count(bad.count, 'sample')}, from {bad.first:,} on, {cause}")
    if unconfirmed := tally.unconfirmed.count:
        doubts.append(f"{count(unconfirmed, 'sample')} over the threshold, but not in both halves")
    return doubts


def _shown(t: float) -> str:
    return "unbounded" if t >= UNBOUNDED else f"{t:,.1f}"


def _summary(subject: Subject, data: dict[str, Any], doubts: list[str]) -> str:
    figures = (
        f"max |t| {_shown(data['max_t'])} (second order {_shown(data['max_t2'])}), "
        f"threshold {data['threshold']:.1f}"
    )
    if data["public"]:
        figures += f"; {count(data['public'], 'more sample')} follow only public values"
    if data["secret"] and data["max_t_secret"] <= data["threshold"]:
        return (
            f"{data['secret']:,} of {data['samples']:,} samples leak in {subject.scope}, at second "
            f"order only: at first order, no secret sample has |t| above "
            f"{data['max_t_secret']:.1f}; {''.join(f'{one}; ' for one in doubts)}"
            f"over all samples, {figures}"
        )
    if data["secret"]:
        return (
            f"{data['secret']:,} of {data['samples']:,} samples leak in {subject.scope}: {figures}"
        )
    if doubts:
        return f"no verdict from {subject.scope}: {'; '.join(doubts)}; {figures}"
    reach = data["threshold"] * np.sqrt(sum(1 / size for size in data["classes"]))
    where = f", over {subject.extent}" if subject.extent else ""
    return (
        f"no {'secret ' * bool(data['public'])}leakage in {subject.scope}{where}: {figures}; "
        f"a difference below {reach:.2g} standard deviations could be missed"
    )


def _findings(subject: Subject, data: dict[str, Any], tally: Tally) -> list[Finding]:
    """One for each function, or without a map for each phase; and one for all that is public."""
    public = [row for row in data["functions"] if row["public"]]
    rows = [row for row in data["functions"] if not row["public"]]
    places = [(row["function"] or "unknown code", row) for row in rows]
    if data["secret"] and not places:
        places = [(row["phase"], row) for row in data["phases"] if row["leaking"]]
    findings = []
    for name, row in places:
        t = row["max_t"] if rows else tally.phases[name].strength
        place = "the trace" if name == OUTSIDE else name
        summary = (
            f"{place} leaks at {count(row['leaking'], 'sample')}"
            f" of {subject.scope}, with |t| {_shown(t)} at sample {row['sample']:,}"
        )
        findings.append(subject.leak(name, summary, row["sample"], why=_WHY, fix=_FIX))
    if public:
        names = ", ".join(str(row["function"]) for row in public[:_ROWS_SHOWN])
        summary = (
            f"{count(data['public'], 'sample')} follow only the message, A, R and S, in {names}"
        )
        findings.append(Finding(kind="public", status=Status.PASS, key="public", summary=summary))
    return findings


def _tables(subject: Subject, data: dict[str, Any]) -> list[Table]:
    phases = Table(
        title=f"Leakage by phase: {subject.scope}",
        columns=["Phase", "Samples", "Leaking", "Max |t|", "Second order", "What it handles"],
        rows=[
            [
                row["phase"],
                *(f"{row[key]:,}" for key in ("samples", "leaking")),
                *(_shown(row[key]) for key in ("max_t", "max_t2")),
                _HANDLES.get(row["phase"], _UNMARKED),
            ]
            for row in data["phases"]
        ],
    )
    lines = Table(
        title=f"The lines that leak most: {subject.scope}",
        columns=["Max |t|", "Leaking samples", "Place"],
        rows=[
            [_shown(row["max_t"]), f"{row['leaking']:,}", str(subject.locate(row["sample"]))]
            for row in data["lines"][:_ROWS_SHOWN]
            if not row["public"]
        ],
    )
    return [phases, lines] if lines.rows else [phases]


def _plots(subject: Subject, tally: Tally, level: float) -> list[Plot]:
    levels = {f"+{level:.1f}": level, f"−{level:.1f}": -level}
    top = 1.2 * max(level, tally.highest_bounded)
    titles = {"t": "First-order t-test", "t2": "Second-order t-test"}
    drawn = [
        plot
        for (name, title), t in zip(titles.items(), tally.t, strict=True)
        for plot in plots.over_samples(subject, name, title, "Welch's t", t, "t", levels, top)
    ]
    return drawn + plots.mean_trace(subject, tally.mean)
