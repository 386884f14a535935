"""`classify.state`: what one call leaves behind for the next, and what threads do to each other.

A sequence is an honest verification, an upset under the same key, and a follow-up whose answer is
known. An upset carries the head of a message, so a verifier that keeps it will refuse the whole
message next, and accept its tail for the whole.
"""

from collections.abc import Iterator
from dataclasses import replace

from edlab.core import curve
from edlab.core.curve import KeyPair, L
from edlab.malleability import probes, threads
from edlab.malleability.probes import Examination, Mistake, Probe, signed_by, verifying
from edlab.report.checks import STATE
from edlab.report.model import Check, Finding
from edlab.report.verdict import count
from edlab.target.protocol import Signed
from edlab.target.request import Request
from edlab.vectors.cases import PLAIN, Scheme
from edlab.vectors.making import CaseMaker, flipped
from edlab.vectors.points import SMALL_ORDER
from edlab.vectors.signing import SPECIAL_SEEDS

_HEAD, _TAIL = b"Do not ", b"pay Mallory"
_SCHEMES = (Scheme("ctx", b"state"), Scheme("ph", b"state"))
_MANY = 300  # Past a counter of one byte.
_MOST_FINDINGS = 12  # Each costs a few restarts.
_WHY = "A caller who reuses the library's objects gets answers that depend on earlier inputs."
_FIX = "Reset what a call keeps on every way out of it, refusals and exceptions included."


class _Sequences:
    def __init__(self, maker: CaseMaker) -> None:
        self.maker = maker
        self.keys, self.stranger = (KeyPair.from_seed(maker.random.randbytes(32)) for _ in "ab")
        self.head, self.whole = signed_by(self.keys, _HEAD), signed_by(self.keys, _HEAD + _TAIL)
        self.opening = verifying("an honest signature", signed_by(self.keys, b"first"), True)

    def follow_ups(self) -> Iterator[tuple[str, Probe]]:
        first = Signed(*self.opening.request.fields)
        for scheme in (PLAIN, *_SCHEMES):
            whole = signed_by(self.keys, _HEAD + _TAIL, scheme)
            tail = replace(whole, message=_TAIL)
            yield "honest", verifying("an honest signature", whole, True, scheme)
            yield "split", verifying("a signature for a part of its message", tail, False, scheme)
            yield "honest", probes.signing_of("a message", self.keys, whole, scheme)
        moved = replace(first, message=b"fir5t")
        yield "moved", verifying("the first signature for another message", moved, False)
        yield "other-key", verifying("another key's signature", self._strangers(), True)
        yield "honest", probes.batching("honest signatures", [self.whole, first], True)
        tail = replace(self.whole, message=_TAIL)
        yield "split", probes.batching("with a part of a message", [tail, first], False)

    def _strangers(self) -> Signed:
        return signed_by(self.stranger, _HEAD)

    def _under(self, key: bytes) -> Signed:
        """What a verifier accepts if it hashes this key, but still computes with the last one."""
        commitment, nonce = self.head.signature[:32], self.keys.nonce(_HEAD)
        s = nonce + curve.challenge(commitment, key, _HEAD) * self.keys.scalar
        return Signed(key, commitment + curve.to_bytes(s % L), _HEAD)

    def upsets(self) -> Iterator[tuple[str, list[Probe]]]:
        """Each kind of refusal, error and change of key. Some verdicts are a matter of policy."""
        for cause, what, signed, verdict in self._verifications():
            yield cause, [verifying(what, signed, verdict)]
        yield from self._signings()
        for scheme in _SCHEMES:
            head = signed_by(self.keys, _HEAD, scheme)
            short, long = replace(head, signature=b"short"), replace(scheme, context=bytes(256))
            yield scheme.name, [verifying("an honest signature", head, True, scheme)]
            yield scheme.name, [verifying("a plain signature", self.head, False, scheme)]
            yield scheme.name, [verifying("a 5-byte signature", short, False, scheme)]
            yield scheme.name, [verifying("with a 256-byte context", head, None, long)]
            yield scheme.name, [probes.signing_of("a message", self.keys, head, scheme)]
            request = Request(*long.request("sign", self.keys.seed, _HEAD))
            yield scheme.name, [Probe("sign with a 256-byte context", request)]
        false = replace(self.whole, message=_HEAD)
        yield "batch", [probes.batching("honest signatures", [self.whole, self.head], True)]
        yield "batch", [probes.batching("with a false signature", [self.head, false], False)]
        short = replace(self.head, signature=b"short")
        yield "batch", [probes.batching("with a 5-byte signature", [self.head, short], False)]

    def _verifications(self) -> Iterator[tuple[str, str, Signed, bool | None]]:
        head, key, signature = self.head, self.keys.public_key, self.head.signature
        r, s = signature[:32], signature[32:]
        for length in (65, 63, 0, 128):
            signed = replace(head, signature=(2 * signature)[:length])
            yield "signature-length", f"a {length}-byte signature", signed, None
        for length in (33, 31, 0):
            signed = replace(head, public_key=(2 * key)[:length])
            yield "key-length", f"under a {length}-byte key", signed, None
        for what, other in (("S + L", curve.to_int(s) + L), ("every bit of S set", 2**256 - 1)):
            signed = replace(head, signature=r + curve.to_bytes(other))
            yield "s-out-of-range", f"a signature with {what}", signed, None
        strange = {
            "off the curve": self.maker.off_curve(),
            "of small order": bytes(32),
            "in a non-canonical encoding": max(SMALL_ORDER, key=curve.to_int),
        }
        for what, point in strange.items():
            yield "bad-r", f"an R {what}", replace(head, signature=point + s), False
        yield "false", "a false signature", replace(self.whole, message=_HEAD), False
        yield "honest", "another honest signature", head, True
        yield "honest", "an empty message", signed_by(self.keys, b""), True
        yield "honest", "a long message", signed_by(self.keys, _HEAD * 600), True
        yield "key-change", "under another key", self._strangers(), True
        yield "key-change", "under another key", self._under(self.stranger.public_key), False
        for what, point in strange.items():
            yield "bad-key", f"under a key {what}", self._under(point), False
        for bit in (0, 128, 248, 255):
            what = f"under the key with bit {bit} flipped"
            yield "key-change", what, self._under(flipped(key, bit)), False
            yield "key-change", what, replace(head, public_key=flipped(key, bit)), False

    def _signings(self) -> Iterator[tuple[str, list[Probe]]]:
        own = probes.signing_of("a message", self.keys, self.head)
        yield "signing", [own]
        near = [flipped(self.keys.seed, bit) for bit in (0, 255)]
        for keys in map(KeyPair.from_seed, (*near, *SPECIAL_SEEDS)):
            yield (
                "key-change",
                [own, probes.signing_of("with another key", keys, signed_by(keys, _HEAD))],
            )
        request = Request(
            "sign-with-key", (self.keys.seed, self.stranger.public_key, _HEAD), "a wrong public key"
        )
        yield "wrong-key", [Probe("sign with a wrong public key", request)]


def check(exam: Examination, *, is_native: bool = False, thread_safe: bool = False) -> Check:
    exam.prober.isolates = False
    plan = _Sequences(CaseMaker(exam.context.derive("state")))
    follow_ups = [(name, probe) for name, probe in plan.follow_ups() if exam.offers(probe)]
    upsets = [(cause, calls) for cause, calls in plan.upsets() if all(map(exam.offers, calls))]
    # The upset itself is a follow-up too: a refused key may be there the second time.
    sequences = [
        (name, cause, [plan.opening, *calls, probe])
        for cause, calls in upsets
        for name, probe in (*follow_ups, ("again", calls[-1]))
    ]
    sequences += [
        (name, "many", [probe] * _MANY)
        for name, probe in follow_ups
        if name == "honest" and probe.request.operation in ("verify", "sign")
    ]
    tried, wrong = 0, set[Probe]()
    last: tuple[str, list[Probe]] = ("honest", [])
    with exam.context.progress(f"Sequences on {exam.name}", len(sequences)) as advance:
        for name, cause, sequence in sequences:
            before = len(exam.prober.log)
            # What went wrong before its follow-up would go wrong before every other.
            if not wrong.isdisjoint(sequence[:-1]):
                advance(1)
                continue
            found = _first_mistake(exam, sequence)
            if found and found[0] == 0 and last[1]:  # The last sequence spoilt this one's opening.
                calls = [*last[1], sequence[0]]
                exam.add(_finding(exam, f"honest:after:{last[0]}", calls, found[1]))
                found = _first_mistake(exam, sequence)
            last = (cause, [] if found else sequence)
            if found:
                index, mistake = found
                is_early = index < len(sequence) - 1 and cause != "many"
                wrong |= {mistake.probe} if is_early else set()
                when = f"{cause}:after:honest" if is_early else f"{name}:after:{cause}"
                exam.add(_finding(exam, when, sequence[: index + 1], mistake))
                if len(exam.findings) >= _MOST_FINDINGS:
                    break
            tried += exam.decided_since(before) > 0
            advance(1)
    summary = f"{count(tried, 'sequence')} of calls under one key, after refusals and changes."
    raced = threads.race(exam, plan.keys, thread_safe=thread_safe) if is_native else {}
    if raced:
        summary += f" {count(sum(raced.values()), 'call')} from {threads.THREADS} threads."
    summary += " It is unsafe across threads." * any(
        finding.kind == "race" for finding in exam.findings.values()
    )
    return exam.result(STATE, summary, sequences=tried, threaded=raced)


def _first_mistake(exam: Examination, sequence: list[Probe]) -> tuple[int, Mistake] | None:
    attempts = ((index, exam.attempt(probe, probe.what)) for index, probe in enumerate(sequence))
    return next(((index, mistake) for index, mistake in attempts if mistake), None)


def _finding(exam: Examination, name: str, sequence: list[Probe], mistake: Mistake) -> Finding:
    """Replay in new processes, to see how much of the sequence the mistake needs."""
    key = f"{mistake.key}:{name}"
    if key in exam.findings:
        exam.subject.close()
        return exam.findings[key]

    def shows_in(calls: list[Probe]) -> bool:
        exam.subject.close()
        found = _first_mistake(exam, calls)
        exam.subject.close()
        return found is not None

    if shows_in(sequence[-1:]):
        finding = mistake.finding(f"{mistake.key}:alone", "It is wrong with no state at all.", "")
        finding.summary += " It does so in a new process too."
        return finding
    needed = next((calls for calls in (sequence[-2:], sequence) if shows_in(calls)), None)
    finding = mistake.finding(key, _WHY, _FIX)
    *earlier, _ = needed or sequence
    if earlier:
        times = f" {len(earlier)} times" * (len(earlier) > 3)
        finding.summary += f" It had just been asked to {earlier[-1].what}{times}."
    finding.summary += " Alone it answers rightly."
    finding.summary += " So it did in a replay: it needs more history." * (needed is None)
    finding.kind = "stale" if finding.kind == "fault" else finding.kind
    finding.inputs[:0] = [item for probe in earlier[-3:] for item in probe.request.inputs()]
    finding.data["sequence"] = [probe.what for probe in (*earlier[-3:], mistake.probe)]
    return finding
