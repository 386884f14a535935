"""Choose the analyses that suit a set, and make them steps of a run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from edlab.core.errors import InputError
from edlab.report.checks import MEAN_TRACE, definition_of
from edlab.report.model import Check, Status, TargetReport
from edlab.runner import Step
from edlab.traces.analysis import cpa, nonce, plots, snr, tvla, values
from edlab.traces.analysis.models import AesSbox, find_column
from edlab.traces.analysis.study import Study
from edlab.traces.analysis.view import View
from edlab.traces.store import TraceSet

OVERVIEW = "trace"
EMULATED = "These traces are emulated: they show a model's leakage, not a device's."

_STAND_IN = "hw32(message)"  # The SNR's label when the keys are unknown.
# What is worth an SNR in each phase, when the keys are known.
_SECRETS = {"nonce": "hw32(schedule)", "scalarmult": "{}[0:4]", "response": "hw32(nonce)"}


@dataclass(frozen=True)
class Choices:
    """The options of `edlab analyse`. `align` is the largest shift, in samples."""

    methods: tuple[str, ...] = ()
    by: str | None = None
    model: str | None = None
    profile: View | None = None
    align: int = 0


def describe(view: View) -> TargetReport:
    traces, info = view.traces, view.traces.info
    notes = [EMULATED] if info.origin == "emulated" else []
    notes += traces.account
    if traces.planned and traces.count < traces.planned:
        notes.append(f"The capture stopped after {traces.count:,} of {traces.planned:,} traces.")
    if traces.lacks_checksums:
        notes.append(
            "It is of format 1, which has no checksums, so a flipped bit would go unseen. "
            "`edlab import` makes a copy that has them."
        )
    if values.is_hedged(view):
        notes.append(
            "Its signatures are not deterministic, so each nonce is worked out from its signature. "
            "The signer may never hold the values schedule and digit: to find no trace of those "
            "shows nothing."
        )
    if info.scope.get("jitter"):
        notes.append("The traces have jitter, so source lines are approximate.")
    version = ", ".join(filter(None, (info.target, info.plan, traces.describe())))
    return TargetReport(
        name=str(traces.path), version=version, hash=info.firmware_hash, notes=notes
    )


def steps(study: Study, request: Choices) -> list[Step]:
    """One for each method. It is an error to ask for one that lacks its inputs."""
    methods = request.methods or _suited(study.view, request)
    for method in {"template", "nonce"} & {*methods}:
        if request.profile is None:
            raise InputError(f"--method {method} needs --profile SET, traces with known keys")
    if request.profile and not {"template", "nonce", "cpa"} & {*methods}:
        raise InputError("--profile is for the methods template, nonce and cpa")
    studies = cache(lambda: _prepare(study, request))

    def step(method: str) -> Step:
        def work() -> Iterator[Check]:
            views = [study.view, *filter(None, [request.profile])]
            for view in views:
                view.look_for_chunks()
            check = _analyse(method, *studies(), request)
            for view in views:
                _qualify(check, view.traces)
            yield check

        return Step([definition_of(f"power.{method}")], work)

    return [step(method) for method in dict.fromkeys(methods)]


def _qualify(check: Check, traces: TraceSet) -> None:
    """Zeros in the place of a lost chunk would hide a leak, so finding none decides nothing."""
    if traces.assumed:
        check.summary += f"; in {traces.path}, {traces.describe_assumed()}"
        check.data.pop("conclusive", None)
        if check.status is Status.PASS:
            check.status = Status.INCONCLUSIVE


def _phases(view: View) -> list[str]:
    return list(
        dict.fromkeys(p.name for p in view.traces.info.phases if view.within(p.start, p.end).spans)
    )


def _has_groups(view: View) -> bool:
    plan = view.traces.info.plan or ""
    return "group" in view.traces.column_names and not plan.startswith("random")


def _is_aes(view: View) -> bool:
    return "message" not in view.traces.column_names and bool(find_column(view, *AesSbox.INPUTS))


def _suited(view: View, request: Choices) -> tuple[str, ...]:
    columns = view.traces.column_names
    if request.model or (_is_aes(view) and not request.by and "group" not in columns):
        return ("cpa",)
    if request.profile:
        return ("template",) if request.by or _phases(view) == ["scalarmult"] else ("nonce",)
    if request.by:
        return ("snr",)
    if _has_groups(view):
        return ("tvla", "snr") if values.is_hedged(view) else ("tvla",)
    return (OVERVIEW, "snr") if "message" in columns else (OVERVIEW,)


def _default_label(view: View) -> str:
    if values.is_hedged(view):  # Its nonce is random in both groups, but it is known.
        return _SECRETS["response"]
    if _has_groups(view):
        return "group"
    if "message" not in (columns := view.traces.column_names):
        names = ", ".join(columns) or "(there are none)"
        raise InputError(f"give --by, one of the columns {names}")
    if not values.has_keys(view):
        return _STAND_IN
    label = next((_SECRETS[name] for name in _phases(view) if name in _SECRETS), _SECRETS["nonce"])
    return label.format(_digits(view))


def _digits(view: View) -> str:
    """Most other libraries take theirs from ref10."""
    combs = values.combs_of(view)
    return "digit" if combs is None else next(iter(combs), "radix16")


def _prepare(study: Study, request: Choices) -> tuple[Study, Study | None]:
    profile = study.on(request.profile) if request.profile else None
    if not request.align:
        return study, profile
    from edlab.traces.analysis.align import aligned, reference  # Slow to import.

    pattern = reference((profile or study).view, request.align)
    if profile:
        profile = profile.on(aligned(profile, pattern, request.align))
    return study.on(aligned(study, pattern, request.align)), profile


def _overview(study: Study) -> Check:
    """The mean trace. Alone it decides nothing."""
    strips = study.moments("Averaging", np.zeros((study.view.count, 1), np.uint8), list)
    mean = plots.Outline(study.view.samples)
    for samples, values_there in study.view.numbered(found[-1].mean[0] for found in strips):
        mean.add(samples, values_there)
    status, summary = (
        Status.INFO,
        f"the mean of {study.subject.scope} of {study.view.samples:,} samples",
    )
    if "message" not in study.view.traces.column_names:
        status = Status.INCONCLUSIVE
        summary += "; a test needs a column `group` or `message`, or one named with --by"
    return MEAN_TRACE.result(
        status, summary, data=study.subject.data, plots=plots.mean_trace(study.subject, mean)
    )


def _usual_model(view: View) -> str:
    is_aes = _is_aes(view) or view.column("message").shape[1:] == (16,)
    return "aes-sbox" if is_aes else "product" if _phases(view) == ["response"] else "schedule"


def _analyse(method: str, study: Study, profile: Study | None, request: Choices) -> Check:
    match method:
        case "tvla":
            return tvla.check(study, request.by)
        case "snr":
            by = request.by or _default_label(study.view)
            return snr.check(study, by, decides=bool(request.by) or by != _STAND_IN)
        case "cpa":
            return cpa.check(study, request.model or _usual_model(study.view), profile)
        case "nonce" if profile:
            return nonce.check(study, profile)
        case "template" if profile:
            from edlab.traces.analysis import template  # scipy.stats is slow to import.

            has_digits = values.has_keys(profile.view)
            by = request.by or (
                _digits(profile.view) if has_digits else _default_label(profile.view)
            )
            return template.check(study, profile, by)
    return _overview(study)
