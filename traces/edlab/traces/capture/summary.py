"""What a capture reports."""

from pathlib import Path

import numpy as np

from edlab.report.checks import CAPTURE, Definition
from edlab.report.model import Check, Finding, Plot, Series, Span, Status, Table
from edlab.report.verdict import count
from edlab.traces.capture.loop import TraceError
from edlab.traces.firmware.image import Firmware
from edlab.traces.hardware.rig import CLIPPED, FAINT
from edlab.traces.store import TraceSet
from edlab.traces.store.info import ALIGNED, FIRST_AT, OTHER_PATHS

_PLOT_POINTS = 2000
_PLACES = (ALIGNED, FIRST_AT)
# For each counter of traces that were kept: what happened to them, why it matters, and the remedy.
_WARNINGS = {
    CLIPPED: (
        "reached the end of the ADC's range",
        "A clipped sample has lost its signal, and can make a false difference between groups.",
        "Capture again with a lower --gain.",
    ),
    FAINT: (
        "used little of the ADC's range",
        "A faint signal drowns in quantisation, so a leak may be missed.",
        "Check the measurement cable, or capture again with a higher --gain.",
    ),
    OTHER_PATHS: (
        "ran other instructions than the sample map's",
        "The code's path depends on its inputs. After the first branch that differs, the traces "
        "are not aligned, and no sample is given a source line.",
        "`power.path` says whether a secret decides the branch.",
    ),
}
_NO_GAIN = "This scope has no gain to set. Capture a new set, which draws another clock phase."


def success(traces: TraceSet, path: Path, notes: list[str]) -> Check:
    info = traces.info
    counters = {n: number for n, number in traces.counters.items() if not n.startswith(_PLACES)}
    retries = {name: number for name, number in counters.items() if name not in _WARNINGS}
    sentence = (
        f"{path} holds {count(traces.count, f'{info.origin} trace')} of "
        f"{count(traces.samples, 'sample')} (phase {info.settings['phase']}, plan {info.plan}, "
        f"{info.settings['chip']}). Every signature was verified."
    )
    if whole := info.scope.get("thinned_from"):
        sentence += f" Each trace is thinned from {whole:,} instructions"
        sentence += ", and lacks their end." if info.scope["lacks_its_end"] else "."
    rows = [[name.replace("_", " "), f"{number:,}"] for name, number in sorted(retries.items())]
    return CAPTURE.result(
        Status.INFO,
        " ".join([sentence, *notes]),
        data={
            "set": str(path),
            "origin": info.origin,
            "traces": traces.count,
            "samples": traces.samples,
            "phases": [phase.model_dump() for phase in info.phases],
            "scope": info.scope,
            "counters": counters,
        },
        findings=[
            Finding(
                kind="warning",
                status=Status.INFO,
                key=name,
                summary=f"{counters[name]:,} of the traces {what}.",
                why=why,
                fix=_NO_GAIN if name == CLIPPED and info.scope["gain_db"] is None else fix,
            )
            for name, (what, why, fix) in _WARNINGS.items()
            if counters.get(name)
        ],
        tables=[Table(title="Retries", columns=["Cause", "Count"], rows=rows)] if rows else [],
        plots=[_first_trace(traces)],
    )


def broken_signer(check: Definition, error: TraceError, firmware: Firmware, repeat: str) -> Check:
    summary = f"On the emulated {firmware.chip.description}, {error}."
    finding = Finding(
        kind="fault",
        status=Status.FAIL,
        key=error.kind,
        summary=summary,
        why="Nothing can be learned of a signer that does not work.",
        fix=firmware.advice,
        repeat=repeat,
        inputs=[{"seed": error.inputs.seed.hex(), "message": error.inputs.message.hex()}],
    )
    return check.result(Status.FAIL, summary, findings=[finding])


def _first_trace(traces: TraceSet) -> Plot:
    trace = traces.read(slice(0, 1), slice(None))[0].astype(float)
    width = -(-len(trace) // _PLOT_POINTS)
    starts = np.arange(0, len(trace), width)
    means = np.add.reduceat(trace, starts) / np.diff(starts, append=len(trace))
    phases = traces.info.phases or (traces.sample_map.bands if traces.sample_map else [])
    is_emulated = traces.info.origin == "emulated"
    label = "trace 0" + (f", in means of {width:,} samples" if width > 1 else "")
    return Plot(
        name="trace",
        title=f"One {traces.info.origin} trace of {traces.info.target}",
        x_label="Sample (one for each instruction)" if is_emulated else "Sample",
        y_label="Leakage in bits" if is_emulated else "ADC code",
        series=[Series(label=label, x=starts.tolist(), y=means.round(2).tolist())],
        spans=[Span(label=one.name, start=one.start, end=one.end) for one in phases],
    )
