"""The three endings of ct.timing: a leak and its size, no leak above a bound, or inconclusive."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from edlab.ct.nonces import INPUT_BYTES
from edlab.ct.timing import evidence
from edlab.ct.timing.design import Role
from edlab.ct.timing.experiment import Comparison, Measured
from edlab.ct.timing.statistics import THRESHOLD
from edlab.report.checks import TIMING
from edlab.report.model import Check, Coverage, Finding, Status


def judge(
    outcomes: Sequence[Measured], repeat: str, *, method: str = "", explained: bool = False
) -> Check:
    """With `explained`, time that varies but follows no secret is put down to public values."""
    trusted = [outcome for outcome in outcomes if not outcome.control_differs]
    findings = [_leak(outcome, leak, repeat) for outcome in trusted if (leak := outcome.leak)]
    if findings:
        status, summary = Status.FAIL, findings[0].summary
    else:
        findings = [_variation(each, repeat, explained) for each in trusted if each.follows_input]
        status, summary = _without_leak(outcomes, varies=bool(findings), explained=explained)
    bound = max(outcome.bound or 0 for outcome in outcomes) if status is Status.PASS else None
    unit, operations = outcomes[0].unit, [outcome.design.activity for outcome in outcomes]
    return TIMING.result(
        status,
        summary + f" The times were taken {method}." * (unit.name != "cycles" and bool(method)),
        data={
            "samples": sum(len(outcome.samples) for outcome in outcomes),
            "unit": unit.name,
            "bound": bound,
            "bound_ns": math.ceil(bound * unit.nanoseconds) if bound and unit.nanoseconds else None,
            "coverage": Coverage(
                operations=operations, lengths=[INPUT_BYTES], paths=[method] * bool(method)
            ).model_dump(),
            "threshold": THRESHOLD,
            "experiments": {outcome.design.name: _data(outcome) for outcome in outcomes},
        },
        findings=findings,
        tables=[evidence.table(outcome) for outcome in outcomes],
        plots=[plot for outcome in outcomes for plot in evidence.plots(outcome)],
    )


def _without_leak(
    outcomes: Sequence[Measured], *, varies: bool, explained: bool
) -> tuple[Status, str]:
    for outcome in outcomes:
        activity = outcome.design.activity
        if outcome.control_differs:
            return Status.INCONCLUSIVE, f"Two equal classes differed in {activity}: run it again."
        if suspect := outcome.suspect:
            return Status.INCONCLUSIVE, (
                f"A {suspect.name} may change the time of {activity} (t = {suspect.t:.1f}, where "
                f"{THRESHOLD} decides): give it a larger budget."
            )
        if outcome.bound is None:
            return Status.INCONCLUSIVE, (
                f"{len(outcome.samples):,} measurements of {activity} were too few, or too noisy, "
                "to find a planted delay: give it a larger budget or a quieter machine."
            )
        if outcome.is_blunt:
            return Status.INCONCLUSIVE, (
                f"Only a leak above {outcome.bound:,} {outcome.unit.name} could have been seen in "
                f"{activity}, which is more than a nonce's leading zeros would save: give it a "
                "larger budget or a quieter machine."
            )
    bounds = ", or ".join(f"{o.bound:,} {o.unit.name} in {o.design.activity}" for o in outcomes)
    total = sum(len(outcome.samples) for outcome in outcomes)
    if varies and not explained:
        return Status.INCONCLUSIVE, (
            "The time depends on the input, perhaps only on public values: it follows no tested "
            f"property of a secret by more than {bounds}."
        )
    remark = " The time does vary with public values." if varies else ""
    return Status.PASS, f"No leak above {bounds} ({total:,} measurements).{remark}"


def _leak(outcome: Measured, leak: Comparison, repeat: str) -> Finding:
    assert leak.shift and leak.t
    design, shift = outcome.design, leak.shift
    low, high = (shift.low, shift.high) if shift.value > 0 else (-shift.high, -shift.low)
    is_class = any(group.name == leak.name for group in design.groups)
    return Finding(
        kind="leak",
        status=Status.FAIL,
        key=f"{design.name}:leak",
        summary=f"{design.activity.capitalize()} is {abs(shift.value):,.0f} {outcome.unit.name} "
        f"{'slower' if shift.value > 0 else 'faster'} with {'a ' * is_class}{leak.name} "
        f"(95% interval {low:,.0f} to {high:,.0f}; |t| = {abs(leak.t):.1f} "
        f"after {len(outcome.samples):,} measurements).",
        why="Whoever can time the signer learns about its secrets. A few bits of each of many "
        "nonces can be enough to compute the key.",
        fix="Do the same work for every value of the secret. For a native target, `edlab ct TARGET "
        "--tool taint,trace` finds the branch or the lookup.",
        repeat=repeat,
        inputs=[] if design.hedged_key else [_inputs(outcome, index) for index in leak.examples],
        data={"experiment": design.name, **_comparison(outcome, leak)},
    )


def _variation(outcome: Measured, repeat: str, explained: bool) -> Finding:
    fixed = (f", {c.t or 0:.1f} for fixed against random" for c in outcome.having(Role.FIXED))
    ending = (
        "taint and trace show that it depends on public values"
        if explained
        else "timing alone cannot tell whether public values or secrets cause it"
    )
    return Finding(
        kind="public" if explained else "unresolved",
        status=Status.PASS if explained else Status.INCONCLUSIVE,
        key=f"{outcome.design.name}:varies",
        summary=f"The time of {outcome.design.activity} varies with the input (t = "
        f"{outcome.dispersion:.1f} between inputs{''.join(fixed)}); "
        f"{ending}.",
        why="Time may depend on the message, A, R and S, as when a signer verifies its own "
        "signature. A variable-time inversion looks the same, and is a leak.",
        fix="" if explained else "Sort its causes with `edlab ct TARGET --tool taint,trace`.",
        repeat=repeat,
        data={"experiment": outcome.design.name},
    )


def _inputs(outcome: Measured, index: int) -> dict[str, str]:
    seed, message = outcome.design.pairs[index]
    return {"seed": seed.hex(), "message": message.hex()}


def _comparison(outcome: Measured, comparison: Comparison) -> dict[str, Any]:
    return {
        "class": comparison.name,
        "role": comparison.role.value,
        "samples": comparison.samples,
        "t": comparison.t,
        "dudect_t": comparison.dudect_t,
        outcome.unit.name: comparison.shift and asdict(comparison.shift),
    }


def _data(outcome: Measured) -> dict[str, Any]:
    return {
        "samples": len(outcome.samples),
        f"median_{outcome.unit.name}": round(float(np.median(outcome.samples.times))),
        "hedged": outcome.design.hedged_key is not None,
        "smallest_delay_found": outcome.smallest_found,
        "t_between_inputs": outcome.dispersion,
        "classes": [_comparison(outcome, comparison) for comparison in outcome.comparisons],
    }
