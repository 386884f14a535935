"""Run one vector against a target, and say what its answers come to."""

from dataclasses import dataclass, field

from edlab.core.curve import KeyPair
from edlab.report.checks import as_forgery
from edlab.report.model import Finding, Status
from edlab.target.protocol import Outcome
from edlab.vectors import model, policies, signing, validity
from edlab.vectors.cases import Expected, Vector
from edlab.vectors.prober import Answer, Prober, breakdown
from edlab.vectors.signing import Signing
from edlab.vectors.validity import Validity

_STATED = {Expected.VALID: True, Expected.INVALID: False}


@dataclass
class Trial:
    """`signed` says that the signer was judged too."""

    vector: Vector
    answer: Answer
    signed: bool = False
    findings: list[Finding] = field(default_factory=list)

    @property
    def decided(self) -> bool:
        return self.answer.verdict is not None or self.signed

    @property
    def mismatched(self) -> bool:
        return any(finding.kind not in ("hedged", "note") for finding in self.findings)


def run(prober: Prober, vector: Vector, policy: str | None) -> Trial:
    answer = prober.verify(vector.signed, vector.scheme)
    trial = Trial(vector, answer)
    inputs = [vector.signed.to_hex() | vector.scheme.to_hex()]
    if answer.reply and answer.reply.broke_down:
        asked = f"verify {vector.analysis}"
        trial.findings.append(breakdown(answer.reply, key="verify", asked=asked, inputs=inputs))
    elif answer.verdict is not None and (finding := _mismatch(vector, answer, policy)):
        if prober.verify(vector.signed, vector.scheme).verdict == (not answer.verdict):
            finding.summary += " Asked again it said the opposite, so earlier calls play a part."
        trial.findings.append(finding.model_copy(update={"inputs": inputs}))
    if vector.seed is not None:
        _sign(prober, trial, vector.seed)
    return trial


def _mismatch(vector: Vector, answer: Answer, policy: str | None) -> Finding | None:
    """On an edge case the policy, if there is one, speaks in the file's place."""
    accepted, stated = answer.verdict, _STATED.get(vector.expected)
    if not policy and (accepted == stated or vector.expected is Expected.ACCEPTABLE):
        return None
    analysis = vector.analysis
    said = f" (exception: {answer.reply.detail})" if answer.reply and answer.reply.detail else ""
    seen = f"{'Accepted' if accepted else 'Refused'} {analysis}{said}."

    def finding(kind: str, status: Status, meaning: str) -> Finding:
        key = f"{kind}:{'accepted' if accepted else 'refused'}"
        data = {"nature": str(analysis.validity), "traits": [t.slug for t in analysis.traits]}
        found = Finding(kind=kind, status=status, key=key, summary=f"{seen} {meaning}", data=data)
        return found.model_copy(update=validity.advice(analysis))

    if analysis.required not in (None, accepted):
        is_false = analysis.validity is Validity.FALSE
        found = finding("fault", Status.FAIL, f"This is a {'forgery' if is_false else 'fault'}.")
        return as_forgery(found, is_false)
    if policy and model.accepts(policies.find(policy), vector.facts) != accepted:
        return finding("policy", Status.FAIL, f"The {policy} policy does the opposite.")
    if stated in (None, accepted):
        return None
    if analysis.validity is Validity.EDGE:
        meaning = "This is a policy difference, not a fault."
        return None if policy else finding("policy", Status.INFO, meaning)
    meaning = f"The file calls it {vector.expected}, but by its bytes the target is right."
    return finding("file", Status.FAIL, meaning).model_copy(update=_WRONG_FILE)


_WRONG_FILE = {
    "why": "A wrong vector fails correct code and passes faulty code.",
    "fix": "Check this case against the file's source.",
}


def _sign(prober: Prober, trial: Trial, seed: bytes) -> None:
    vector, message = trial.vector, trial.vector.signed.message
    keys = KeyPair.from_seed(seed)
    request = signing.request(keys, message, vector.scheme)
    reply = prober.ask(request).reply
    if reply is None or reply.outcome is Outcome.UNSUPPORTED:
        return
    trial.signed = True
    if reply.fields == (vector.signed.public_key, vector.signed.signature):
        return
    result = signing.judge(reply, keys, message, vector.scheme)
    if result is Signing.OTHER_NONCE and (again := prober.ask(request).reply) not in (None, reply):
        assert again is not None
        reply, result = again, signing.judge(again, keys, message, vector.scheme)
        result = Signing.HEDGED if result is Signing.OTHER_NONCE else result
    if reply.broke_down:
        inputs = [{"seed": seed.hex(), "message": message.hex(), **vector.scheme.to_hex()}]
        trial.findings.append(breakdown(reply, key="sign", asked="sign", inputs=inputs))
        return
    finding = signing.finding(result, reply, keys, message, vector.scheme)
    if result is Signing.EXACT:
        summary = f"{finding.summary} The file has another key or signature for this seed."
        finding = finding.model_copy(update={"kind": "file", "summary": summary, **_WRONG_FILE})
    trial.findings.append(finding)
