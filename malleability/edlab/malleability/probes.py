"""Requests whose right answer no policy disputes, and the record of a check made of them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

from edlab.core.context import Context
from edlab.core.curve import KeyPair
from edlab.report.checks import Definition, as_forgery
from edlab.report.model import Check, Finding, Status, status_of
from edlab.target.protocol import Reply, Signed
from edlab.target.request import Request, batch_of
from edlab.vectors import signing
from edlab.vectors.cases import PLAIN, Scheme
from edlab.vectors.coverage import Tally
from edlab.vectors.prober import Answer, Asker, Prober, breakdown
from edlab.vectors.signing import Signing

_HANGS = 3
_REPLAYS = 8  # After so many mistakes that came again in a new process, the rest are believed.


class Subject(Asker, Protocol):
    """The part of a Session that is needed. After `close`, requests go to a new process."""

    @property
    def operations(self) -> Collection[str]: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Probe:
    """`what` completes "Asked to ...". A verifier must give `verdict`, unless that is None, and a
    signer's reply goes to `judge`. To accept it is a forgery unless it is `malleated`."""

    what: str
    request: Request
    verdict: bool | None = None
    judge: Callable[[Reply], Signing] | None = None
    malleated: bool = False

    def in_manner(self, manner: str) -> "Probe":
        return replace(self, request=replace(self.request, manner=manner))


def verifying(what: str, signed: Signed, verdict: bool | None, scheme: Scheme = PLAIN) -> Probe:
    request = scheme.request("verify", signed.public_key, signed.signature, signed.message)
    return Probe(f"verify {what}{_in(scheme)}", Request(*request), verdict)


def batching(what: str, members: Collection[Signed], verdict: bool | None) -> Probe:
    return Probe(f"verify a batch of {len(members):,} {what}".strip(), batch_of(members), verdict)


def signing_of(what: str, keys: KeyPair, expected: Signed, scheme: Scheme = PLAIN) -> Probe:
    request = signing.request(keys, expected.message, scheme)
    return Probe(
        f"sign {what}{_in(scheme)}", request, judge=partial(_judge, keys, expected, scheme)
    )


def signed_by(keys: KeyPair, message: bytes, scheme: Scheme = PLAIN) -> Signed:
    return Signed(keys.public_key, keys.sign(scheme.hashed(message), scheme.dom), message)


def _in(scheme: Scheme) -> str:
    return f" in Ed25519{scheme.name}" if scheme.name else ""


def _judge(keys: KeyPair, expected: Signed, scheme: Scheme, reply: Reply) -> Signing:
    if reply.fields == (expected.public_key, expected.signature):
        return Signing.EXACT
    return signing.judge(reply, keys, expected.message, scheme)


@dataclass(frozen=True)
class Mistake:
    """A wrong answer to a probe. `did` completes "the target ...", and `slug` is for keys."""

    probe: Probe
    reply: Reply
    slug: str
    did: str

    @property
    def key(self) -> str:
        return f"{self.probe.request.operation}:{self.slug}"

    def finding(self, key: str, why: str, fix: str) -> Finding:
        asked, inputs = self.probe.what, self.probe.request.inputs()
        if self.reply.broke_down:
            found = breakdown(self.reply, key="", asked=asked, inputs=inputs)
            return found.model_copy(update={"key": key})
        if self.reply.fields:
            made = zip(("signature", "public_key"), reversed(self.reply.fields), strict=False)
            inputs[0] |= {name: field.hex() for name, field in made}
        said = f" ({self.reply.detail})" if self.reply.detail else ""
        found = Finding(
            kind="fault",
            status=Status.FAIL,
            key=key,
            summary=f"Asked to {asked}, the target {self.did}{said}.",
            why=why,
            fix=fix,
            inputs=inputs,
        )
        return as_forgery(found, self.slug == "accepted" and not self.probe.malleated)


class Examination:
    """One check's questions to a target. Findings with one key are kept once, and counted."""

    def __init__(self, subject: Subject, context: Context, name: str = "") -> None:
        self.subject = subject
        self.context = context
        self.name = name
        self.prober = Prober(subject, hangs=_HANGS, isolates=True)
        self.findings: dict[str, Finding] = {}
        self.hedges: dict[str, bool] = {}
        self._replayed = 0

    def offers(self, probe: Probe) -> bool:
        return probe.request.operation in self.subject.operations

    def ask(self, probe: Probe, feature: str = "") -> Answer:
        """After repeated breakdowns and no answer, the probes with this feature are left out."""
        return self.prober.ask(probe.request, frozenset({feature or probe.request.words}))

    def attempt(self, probe: Probe, feature: str = "") -> Mistake | None:
        return self.mistake(probe, self.ask(probe, feature)) if self.offers(probe) else None

    def attempt_alone(self, probe: Probe, feature: str = "") -> Mistake | None:
        """A mistake that is due to the probe itself. One that a new process does not repeat is
        reported here, so that nobody looks for its cause in the probe's inputs."""
        earlier = self.prober.log[-1:]
        found = self.attempt(probe, feature)
        if found is None or found.reply.broke_down or self._replayed == _REPLAYS:
            return found
        self.subject.close()
        again = self.ask(probe, feature)
        if again.verdict is None or self.mistake(probe, again):
            self._replayed += 1
            return found
        why = "Its answer depends on earlier calls, or on chance."
        finding = found.finding(f"{found.key}:not-alone", why, "See what `classify.state` found.")
        finding.kind = "stale"
        finding.summary += " In a new process it answers rightly."
        finding.inputs[:0] = [item for answer in earlier for item in answer.request.inputs()]
        self.add(finding)
        return None

    def mistake(self, probe: Probe, answer: Answer) -> Mistake | None:
        if (reply := answer.reply) and reply.broke_down:
            return Mistake(probe, reply, str(reply.outcome), reply.detail)
        if reply is None or answer.verdict is None:
            return None
        if probe.judge:
            result = probe.judge(reply)
            if result is Signing.OTHER_NONCE and self._is_hedged(probe, reply):
                return None
            if result is Signing.EXACT:
                self.hedges[probe.request.operation] = False
            is_right = result in (Signing.EXACT, Signing.DECLINED)
            return None if is_right else Mistake(probe, reply, result.slug, result.value)
        if probe.verdict in (None, answer.verdict):
            return None
        did = "accepted" if answer.verdict else "refused"
        return Mistake(probe, reply, did, f"{did} it")

    def _is_hedged(self, probe: Probe, reply: Reply) -> bool:
        """Whether it signs a message in two ways, and never with RFC 8032's nonce."""
        operation = probe.request.operation
        if operation not in self.hedges:
            assert probe.judge
            again = self.ask(probe.in_manner("")).reply or reply
            differs = again != reply and probe.judge(again) is Signing.OTHER_NONCE
            self.hedges[operation] = differs
        return self.hedges[operation]

    def add(self, finding: Finding) -> None:
        data = self.findings.setdefault(finding.key, finding).data
        data["count"] = data.get("count", 0) + 1

    @property
    def decided(self) -> int:
        return self.decided_since(0)

    def decided_since(self, asked: int) -> int:
        """How many verdicts it gave after the first `asked` questions."""
        return sum(answer.verdict is not None for answer in self.prober.log[asked:])

    def result(self, check: Definition, summary: str, **data: Any) -> Check:
        findings = list(self.findings.values())
        status = status_of(findings)
        if status is Status.FAIL:
            summary += " There are faults."
        elif not self.decided:
            status, summary = Status.INCONCLUSIVE, "The target gave no verdict."
        data["requests"] = self.decided
        result = check.result(status, summary, data=data, findings=findings)
        return Tally(self.prober.log).close(result)
