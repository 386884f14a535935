"""What the templates' probabilities come to: the private key, or the rank of the true value."""

from collections.abc import Sequence
from statistics import median

from edlab.core import curve
from edlab.report.checks import as_recovery
from edlab.report.model import Check
from edlab.report.verdict import count
from edlab.traces.analysis import enumeration, values
from edlab.traces.analysis.enumeration import Odds
from edlab.traces.analysis.study import Study
from edlab.traces.recodings import BYTES, OF_THE_NONCE
from edlab.traces.store import Array

TRACES = 10

_COLUMNS = ("signature", "public_key", "message")
_WHY = "With one nonce r, S = r + h·a gives the secret scalar. Whoever has that can sign."
_FIX = "Split the scalar into random shares, randomise the point, and hide the table's scan."


def add_rank(
    result: Check, each: Sequence[Sequence[Odds]], together: Sequence[Odds], truth: Array
) -> None:
    """`each` has the digits' odds in the first traces, and `together` those from all traces."""
    bits = [enumeration.rank_bits(odds, row) for odds, row in zip(each, truth, strict=False)]
    result.data["rank_bits"] = [round(one, 1) for one in bits]
    result.summary += f"; from one trace the true value's median rank is about 2^{median(bits):.0f}"
    if len(truth) > 1 and (truth == truth[0]).all():
        result.data["rank_bits_together"] = round(enumeration.rank_bits(together, truth[0]), 1)
        result.summary += f", and from all about 2^{result.data['rank_bits_together']:.0f}"


def add_key(
    result: Check, study: Study, each: Sequence[Sequence[Odds]], together: Sequence[Odds]
) -> None:
    """For a label that is all of the nonce or of the scalar. It reads only public columns."""
    by, view = result.data["by"].strip(), study.view
    if by not in ("nonce", "scalar", *OF_THE_NONCE) or {*_COLUMNS} - {*view.traces.column_names}:
        return
    keys = values.byte_column(view, "public_key")
    is_pooled = by == "scalar" and (keys == keys[0]).all()
    attempts = [together] if is_pooled else each
    rows = zip(*(values.byte_column(view.first(len(attempts)), c) for c in _COLUMNS), strict=True)
    found = [_key(by, odds, *map(bytes, row)) for odds, row in zip(attempts, rows, strict=True)]
    result.data |= {"tried": len(found), "recovered": len(list(filter(None, found)))}
    source = "all the traces together" if is_pooled else "a single trace"
    if not any(found):
        limit = enumeration.MOST_CANDIDATES
        result.summary += f"; the key was not among the first {limit:,} candidates from {source}"
        return
    trace, (scalar, tried) = next((index, one) for index, one in enumerate(found) if one)
    result.data |= {"scalar": curve.to_bytes(scalar).hex(), "trace": trace, "candidates": tried}
    result.summary = (
        f"recovered the private scalar {result.data['scalar']} from {source} "
        f"({result.data['recovered']} of {count(len(found), 'attempt')}), and confirmed it by the "
        f"public key; {result.summary}"
    )
    summary = (
        f"templates for {by} give away the private key from {source}, in {study.subject.scope}"
    )
    result.findings.insert(
        0, as_recovery(study.subject.leak("key", summary, None, why=_WHY, fix=_FIX))
    )


def _key(
    by: str, odds: Sequence[Odds], signature: bytes, public_key: bytes, message: bytes
) -> tuple[int, int] | None:
    """The scalar modulo L, and the candidates that were tried."""
    goal = curve.decode(public_key if by == "scalar" else signature[:32])
    if not (found := goal and enumeration.search(odds, OF_THE_NONCE.get(by, BYTES), goal)):
        return None
    scalar, tried = found
    if by != "scalar":
        h = curve.challenge(signature, public_key, message)
        scalar = curve.divide(curve.to_int(signature[32:]) - scalar, h)
    return (scalar, tried) if curve.base_times(scalar).encode() == public_key else None
