"""What backs a timing verdict: a table, plots, and the raw times."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edlab.core.files import write_file
from edlab.ct.timing.design import POOL, Role
from edlab.ct.timing.experiment import Comparison, Measured
from edlab.ct.timing.statistics import THRESHOLD
from edlab.report.model import Plot, Series, Table

FORMAT_VERSION = 1

_BINS = 80
_SHOWN = (0.05, 0.95)
_SMALLEST_T_SHOWN = 0.1


def table(outcome: Measured) -> Table:
    median = np.median(outcome.samples.times)
    return Table(
        title=f"Time of {outcome.design.activity} (about {median:,.0f} {outcome.unit.name}), "
        f"against a {outcome.design.groups[0].name}",
        columns=["Class", "Samples", _more(outcome), "95% interval", "t", "dudect's t", "Differs"],
        rows=[_row(comparison) for comparison in outcome.comparisons],
    )


def _more(outcome: Measured) -> str:
    return "Cycles more" if outcome.unit.name == "cycles" else "Nanoseconds more"


def _row(comparison: Comparison) -> list[str]:
    head = [comparison.name, f"{comparison.samples:,}"]
    if (shift := comparison.shift) is None:
        return [*head, "", "", "", "", "too few samples"]
    return [
        *head,
        f"{shift.value:+z,.0f}",
        f"{shift.low:+z,.0f} to {shift.high:+z,.0f}",
        f"{comparison.t:z.1f}",
        "" if comparison.dudect_t is None else f"{comparison.dudect_t:.1f}",
        "yes" if comparison.differs else "no",
    ]


def plots(outcome: Measured) -> list[Plot]:
    return [plot for plot in (_distributions(outcome), _growth(outcome)) if plot.series]


def _distributions(outcome: Measured) -> Plot:
    design, samples = outcome.design, outcome.samples
    classes = {
        group.name: samples.of(mask).residual
        for group, mask in zip(design.groups, design.masks, strict=True)
        if group.role in (Role.REFERENCE, Role.SECRET, Role.FIXED)
    }
    classes = {name: times for name, times in classes.items() if len(times)}
    ends = [np.quantile(times, _SHOWN) for times in classes.values()] or [np.zeros(2, np.float32)]
    edges = np.linspace(np.min(ends) - 1, np.max(ends) + 1, _BINS + 1)
    middles = ((edges[:-1] + edges[1:]) / 2).round(1).tolist()
    shares = {name: np.histogram(times, edges)[0] / len(times) for name, times in classes.items()}
    return Plot(
        name=f"timing-{design.name}-distribution",
        title=f"Time of {design.activity}, by class",
        x_label=f"{_more(outcome)} than the neighbouring measurements",
        y_label="Share of the class",
        series=[
            Series(label=name, x=middles, y=share.round(5).tolist(), style="steps")
            for name, share in shares.items()
        ],
    )


def _growth(outcome: Measured) -> Plot:
    series = []
    for group in outcome.design.groups[1:]:
        looks = [look for look in outcome.looks if math.isfinite(look.groups[group.name])]
        if looks and group.delay in (0, outcome.smallest_found):
            values = [max(abs(look.groups[group.name]), _SMALLEST_T_SHOWN) for look in looks]
            series.append(Series(label=group.name, x=[look.samples for look in looks], y=values))
    return Plot(
        name=f"timing-{outcome.design.name}-t",
        title=f"Evidence that a class differs in {outcome.design.activity}",
        x_label="Measurements",
        y_label="|t|",
        series=series,
        levels={"threshold": THRESHOLD},
        log_x=True,
        log_y=True,
    )


def save(path: Path, outcomes: Sequence[Measured]) -> None:
    """Write every measurement, in the order taken, as docs/timing.md describes."""
    unit = outcomes[0].unit
    arrays: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "cycles_per_tick": unit.per_tick if unit.name == "cycles" else math.nan,
        "ns_per_tick": unit.per_tick * (unit.nanoseconds or math.nan),
    }
    for outcome in outcomes:
        design, samples = outcome.design, outcome.samples
        columns = {
            "ticks": np.rint(samples.times / unit.per_tick).astype(np.int64),
            "class": (samples.inputs // POOL).astype(np.uint8),
            "input": samples.inputs,
            "class_names": np.array([group.name for group in design.groups]),
            "seeds": design.calls["seed"],
            "messages": design.calls["message"],
        }
        arrays |= {f"{design.name}_{name}": column for name, column in columns.items()}
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    write_file(path, content.getvalue())
