"""Sign and verify from several threads of a native target's server, which does the racing."""

from collections.abc import Iterator
from dataclasses import replace

from edlab.core.curve import KeyPair
from edlab.malleability import probes
from edlab.malleability.probes import Examination, Probe, signed_by
from edlab.report.model import Finding, Status
from edlab.target.protocol import Outcome
from edlab.target.request import Request
from edlab.vectors.cases import PLAIN, Scheme

THREADS = 4
# The calls that each thread makes, if it can within a second.
_ROUNDS = {"sign": 2000, "verify": 500}
_OTHER_ROUNDS = 150


def _races(exam: Examination, keys: KeyPair) -> Iterator[list[Probe]]:
    """A call for each thread. The seam holds one secret key, so the signers share that."""
    random = exam.context.random("threads")
    others = [KeyPair.from_seed(random.randbytes(32)) for _ in range(THREADS)]
    messages = [random.randbytes(20 + 40 * number) for number in range(THREADS)]
    for name in ("", "ctx", "ph"):
        forms = {f"{operation}-{name}".rstrip("-") for operation in _ROUNDS}
        if forms.isdisjoint(exam.subject.operations):
            continue
        signers, verifiers = [], []
        for number, (other, message) in enumerate(zip(others, messages, strict=True)):
            scheme = Scheme(name, message[: 1 + number]) if name else PLAIN
            signers.append(probes.signing_of("", keys, signed_by(keys, message, scheme), scheme))
            honest = signed_by(other, message, scheme)
            signed = honest if number else replace(honest, message=b"false")
            verifiers.append(probes.verifying("", signed, None, scheme))
        yield from (signers, verifiers)
    honest_ones = list(map(signed_by, others, messages))
    yield [probes.batching("", [honest_ones[n - 1], honest_ones[n]], None) for n in range(THREADS)]


def race(exam: Examination, keys: KeyPair, *, thread_safe: bool) -> dict[str, int]:
    """The number of calls made of each operation."""
    made = {}
    for calls in _races(exam, keys):
        if not exam.offers(calls[0]):
            continue
        operation = calls[0].request.operation
        fields = tuple(field for call in calls for field in call.request.fields)
        manner = f"raced:{_ROUNDS.get(operation, _OTHER_ROUNDS)}"
        request = Request(operation, fields, manner=manner)
        reply = exam.ask(Probe("", request)).reply
        if reply and reply.accepted:
            made[operation], *wrong = map(int, reply.detail.split())
            if not any(wrong):
                continue
            seen = f"{sum(wrong):,} of {made[operation]:,} calls gave another result than alone"
        elif reply and reply.broke_down:
            seen = f"the target {reply.detail}"
        else:
            continue
        exam.subject.close()
        exam.add(
            Finding(
                kind="race",
                status=Status.FAIL if thread_safe else Status.INFO,
                key=f"race:{operation}",
                summary=f"`{operation}` is unsafe across threads: from {THREADS} at once, {seen}.",
                why="Threads that share it get wrong results, and two signatures that share a "
                "nonce reveal the key.",
                fix="Look for static buffers and shared objects, in the glue as in the library. "
                "Or document that callers must take turns.",
                inputs=request.inputs(),
            )
        )
        if reply.outcome is Outcome.HANG:
            break
    return made
