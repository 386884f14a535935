"""One result from the t-tests of each kind of leakage, which were made apart."""

from collections.abc import Mapping

from edlab.report.model import Check, Status, Table

_GRAVEST_FIRST = (Status.INFO, Status.INCONCLUSIVE, Status.PASS)
_COUNTS = ("secret", "secret_1", "public", "leaking_samples", "leaking_samples_2", "samples")
_PEAKS = ("max_t", "max_t_secret", "max_t2")


def _gravity(part: Check) -> tuple[int, int, int]:
    return _GRAVEST_FIRST.index(part.status), -part.data["secret_1"], -part.data["secret"]


def merged(parts: Mapping[str, Check]) -> Check:
    """It leads with the kind that leaks most, or else with one that has no verdict."""
    order = sorted(parts, key=lambda name: _gravity(parts[name]))
    check = parts[order[0]].model_copy(deep=True)
    check.data |= {key: sum(part.data[key] for part in parts.values()) for key in _COUNTS}
    check.data |= {key: max(part.data[key] for part in parts.values()) for key in _PEAKS}
    check.data["components"] = {
        name: {key: part.data[key] for key in (*_COUNTS, *_PEAKS)} for name, part in parts.items()
    }
    leaking = [name for name in order if parts[name].data["secret"]]
    lead = f"secrets leak by {', '.join(leaking)}" if leaking else f"tested by {', '.join(parts)}"
    if leaking and check.data["max_t_secret"] <= check.data["threshold"]:
        lead += ", and by no kind at first order"
    elif leaking and not check.data["secret_1"]:
        lead += f", and first-order |t| reaches {check.data['max_t_secret']:.1f} unconfirmed"
    check.summary = f"{lead}; by {order[0]}, {check.summary}"
    check.findings = [
        finding.model_copy(
            update={
                "key": f"{name}:{finding.key}",
                "summary": f"By {name}, {finding.summary}",
                "data": finding.data | {"component": name},
            }
        )
        for name in order
        for finding in parts[name].findings
    ]
    check.findings.sort(key=lambda finding: finding.status is Status.PASS)
    rows = [
        [name, *(f"{data[key]:,}" for key in _COUNTS[:3]), f"{data['max_t_secret']:,.1f}"]
        for name, data in check.data["components"].items()
    ]
    columns = ["Leakage", "Secret samples", "At first order", "Public samples", "Max secret |t|"]
    check.tables.insert(0, Table(title="Each kind of emulated leakage", columns=columns, rows=rows))
    for table in check.tables[1:]:
        table.title += f", by {order[0]}"
    for plot in check.plots:
        plot.title += f", by {order[0]}"
    return check
