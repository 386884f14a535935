"""One result from the t-tests of each kind of leakage, which were made apart."""

from collections.abc import Mapping

from edlab.report.model import Check, Status, Table

_GRAVEST_FIRST = (Status.INFO, Status.INCONCLUSIVE, Status.PASS)
_COUNTS = ("secret", "public", "leaking_samples", "leaking_samples_2", "samples")


def merged(parts: Mapping[str, Check]) -> Check:
    """It leads with the kind that leaks most, or else with one that has no verdict."""
    order = sorted(
        parts,
        key=lambda name: (_GRAVEST_FIRST.index(parts[name].status), -parts[name].data["secret"]),
    )
    check = parts[order[0]].model_copy(deep=True)
    leaking = [name for name in order if parts[name].data["secret"]]
    lead = f"secrets leak by {', '.join(leaking)}" if leaking else f"tested by {', '.join(parts)}"
    check.summary = f"{lead}; by {order[0]}, {check.summary}"
    check.data |= {key: sum(part.data[key] for part in parts.values()) for key in _COUNTS}
    check.data |= {
        key: max(part.data[key] for part in parts.values()) for key in ("max_t", "max_t2")
    }
    check.data["components"] = {
        name: {key: part.data[key] for key in (*_COUNTS, "max_t", "max_t2")}
        for name, part in parts.items()
    }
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
        [name, f"{data['secret']:,}", f"{data['public']:,}", f"{data['max_t']:,.1f}"]
        for name, data in check.data["components"].items()
    ]
    columns = ["Leakage", "Secret samples", "Public samples", "Max |t|"]
    check.tables.insert(0, Table(title="Each kind of emulated leakage", columns=columns, rows=rows))
    for table in check.tables[1:]:
        table.title += f", by {order[0]}"
    for plot in check.plots:
        plot.title += f", by {order[0]}"
    return check
