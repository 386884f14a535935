"""The definition of every check: what it asks, what its failure means, and who must pass it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from edlab.report.model import Check, Finding, Role, Severity, Status


class Must(Enum):
    """The targets on which a run is incomplete without the check's verdict, if it has the check."""

    ALL = auto()
    NATIVE = auto()
    NONE = auto()


class Topic(Enum):
    """The lines of the scorecard."""

    FORGERY = auto()
    MALLEABILITY = auto()
    BINDING = auto()
    RULE = auto()
    CORRECTNESS = auto()
    TIMING = auto()
    MEMORY = auto()
    POWER = auto()
    FAULTS = auto()


@dataclass(frozen=True)
class Definition:
    """`failure` is the headline for a failing finding, unless `kinds` has one for its kind.

    `forbids` has the kinds of finding that are `info` by default, and fail under `--require`.
    A finding of the kind `halts` stopped the check before it had looked at everything.
    `severity` is that of its findings, or `tolerated` of the kind that it forbids, unless
    `concerns.meaning` knows better.
    """

    id: str
    question: str
    failure: str = "A check failed"
    must: Must = Must.NONE
    forbids: str | tuple[str, ...] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)
    halts: str | None = None
    by_name: bool = False  # Its data is a table by name, which has no room for `coverage`.
    topic: Topic | None = Topic.CORRECTNESS
    severity: Severity = Severity.HIGH
    tolerated: Severity | None = None
    roles: Collection[Role] = (Role.VERIFIER, Role.SIGNER)  # It examines any of these.

    def __post_init__(self) -> None:
        DEFINITIONS[self.id] = self

    def result(self, status: Status, summary: str, **fields: Any) -> Check:
        return Check(id=self.id, status=status, summary=summary, **fields)

    def skipped(self, reason: object) -> Check:
        return self.result(Status.SKIPPED, str(reason))

    def is_forbidden(self, kind: str) -> bool:
        return kind in ((self.forbids,) if isinstance(self.forbids, str) else self.forbids)

    def applies_to(self, roles: Collection[Role] | None) -> bool:
        return roles is None or any(role in self.roles for role in roles)

    def meaning(self, kind: str) -> str:
        return self.kinds.get(kind) or _ANY_CHECK.get(kind, self.failure)


def as_forgery(finding: Finding, is_one: bool = True) -> Finding:
    """Mark the acceptance of a false signature, whose headline is the same in every check."""
    if is_one:
        finding.data["forgery"] = True
    return finding


def as_recovery(finding: Finding, is_one: bool = True) -> Finding:
    """Mark a finding in which the lab got a whole key or prefix, which makes it critical."""
    finding.data["recovered"] = is_one
    return finding


FORGERY = "It accepts forgeries"
DEFINITIONS: dict[str, Definition] = {}
# A finding of these kinds means the same in whichever check it turns up.
_ANY_CHECK = {
    "crash": "It crashes on some inputs",
    "hang": "It hangs on some inputs",
    "nonsense": "It answers some requests with nonsense",
    "stale": "Its answers depend on earlier calls",
    "policy": "It does not follow the policy asked for",
}

_VERIFIERS, _SIGNERS = (Role.VERIFIER,), (Role.SIGNER,)
_BROKEN = "It does not work as an Ed25519 verifier"
START = Definition("target.start", "Does it build and start?")
SANITY = Definition("target.sanity", "Is it an Ed25519 verifier at all?", _BROKEN)
RESTART = Definition("target.restart", "Does it start again after a crash?")


def _vectors(
    name: str, vectors: str, roles: Collection[Role] = _VERIFIERS + _SIGNERS
) -> Definition:
    question, kinds = f"Does it get {vectors} right?", {"file": "The vectors' file is wrong"}
    failure = "It gets test vectors wrong"
    return Definition(f"vectors.{name}", question, failure, Must.ALL, kinds=kinds, roles=roles)


RFC8032 = _vectors("rfc8032", "the vectors of RFC 8032")
WYCHEPROOF = _vectors("wycheproof", "Wycheproof's vectors", _VERIFIERS)
CHALKIAS = _vectors("chalkias", "the 12 edge cases of Chalkias et al.", _VERIFIERS)
VECTOR_FILE = _vectors("file", "the vectors in your files")


def _property(name: str, question: str, failure: str, topic: Topic) -> Definition:
    severity = Severity.LOW if topic is Topic.BINDING else Severity.MEDIUM
    return Definition(
        f"classify.{name}",
        question,
        failure,
        Must.ALL,
        "witness",
        topic=topic,
        severity=severity,
        roles=_VERIFIERS,
    )


SUF_CMA = _property(
    "suf-cma", "Can a signature be altered?", "Its signatures are malleable", Topic.MALLEABILITY
)
BS = _property(
    "bs", "Is the message bound?", "One signature is valid for two messages", Topic.BINDING
)
SBS = _property(
    "sbs", "Is the key bound too?", "One signature is valid for two keys or messages", Topic.BINDING
)
RULE = Definition(
    "classify.rule",
    "Which signatures does it accept?",
    "It accepts or refuses the wrong signatures",
    Must.ALL,
    kinds={"difference": _ANY_CHECK["policy"]},
    roles=_VERIFIERS,
)
BATCH = Definition(
    "classify.batch",
    "Is a batch accepted exactly when each of its signatures is?",
    "Its batch verification is at odds with its single verification",
    forbids="witness",
    tolerated=Severity.LOW,
    roles=_VERIFIERS,
)
SIGNER = Definition(
    "classify.signer",
    "Does it sign rightly, with sound nonces?",
    "Its signer is faulty",
    forbids="witness",
    kinds={"witness": "Signing under a wrong public key repeats the nonce, which exposes its key"},
    roles=(Role.SIGNER, Role.KEY_HOLDER),
)
ROBUSTNESS = Definition(
    "classify.robustness", "Does it answer every input?", must=Must.ALL, roles=tuple(Role)
)
VALUES = Definition(
    "classify.values",
    "Does it compute rightly on rare values?",
    "Its arithmetic is wrong on rare values",
    Must.ALL,
)
STATE = Definition(
    "classify.state",
    "Does each answer depend on its own inputs alone?",
    "It gives wrong answers",
    Must.ALL,
    forbids="race",
    kinds={"race": "It is unsafe across threads"},
    tolerated=Severity.LOW,
)
MEMORY_SAFETY = Definition(
    "classify.memory",
    "Does it stay within its buffers, wherever they lie?",
    "It gives wrong answers against guard pages",
    Must.NATIVE,
    forbids="hazard",
    tolerated=Severity.LOW,
    kinds={
        "overrun": "It reads or writes outside its buffers",
        "hazard": "It writes to its inputs, or signs wrongly into a buffer that overlaps one",
    },
)
LIMITS = Definition(
    "classify.limits",
    "Is it right at each limit of size, and one step past it?",
    "It goes wrong at a limit of size",
    Must.ALL,
)
DIFF = Definition(
    "diff.verdicts",
    "Do the two targets accept the same signatures?",
    "One target accepts signatures that the other refuses",
    Must.ALL,
)


def _timing(name: str, question: str, must: Must) -> Definition:
    failure, kinds = "Its timing depends on the key", {"crash": "Its signer crashes or hangs"}
    return Definition(
        f"ct.{name}",
        question,
        failure,
        must,
        kinds=kinds,
        halts="crash",
        topic=Topic.TIMING,
        roles=_SIGNERS,
    )


TAINT = _timing("taint", "Does a secret reach a branch or an address?", Must.NATIVE)
TRACE = _timing("trace", "Do two keys run the same instructions and addresses?", Must.NATIVE)
TIMING = _timing("timing", "Does its time on this machine follow a secret?", Must.NONE)
MATRIX = _timing("matrix", "Is it constant time under every compiler?", Must.NONE)
RESIDUE = Definition(
    "ct.residue",
    "Does it wipe its secrets?",
    "It leaves secrets in memory",
    forbids="leak",
    topic=Topic.MEMORY,
    roles=_SIGNERS,
    severity=Severity.LOW,
)


def _power(name: str, question: str, failure: str = "Its power traces leak") -> Definition:
    topic, severity = Topic.POWER, Severity.MEDIUM
    return Definition(
        f"power.{name}",
        question,
        failure,
        forbids="leak",
        topic=topic,
        severity=severity,
        roles=_SIGNERS,
    )


_NO_SIGNATURE = "Its firmware does not sign rightly on the emulated board"
CAPTURE = Definition("power.capture", "What was captured?", _NO_SIGNATURE)
MEAN_TRACE = Definition("power.trace", "What does the mean trace look like?")
TVLA = _power("tvla", "Do two classes of traces differ?")
PATH = Definition(
    "power.path",
    "Do two keys run the same instructions on the microcontroller?",
    "Its firmware branches on a secret",
    forbids="leak",
    topic=Topic.POWER,
    roles=_SIGNERS,
)
SNR = _power("snr", "Which samples follow a known value?")
CPA = _power("cpa", "Which guess at the key correlates best?")
TEMPLATE = _power("template", "What does one trace give away?")
NONCE = _power("nonce", "Does the nonce hash leak?", "Its power traces give away its key")
SIGNING_FAULTS = Definition(
    "faults.signing",
    "Does one fault in signing reveal the key?",
    "An emulated fault gives away its key",
    forbids=("same-r", "same-nonce", "weak-nonce", "secret-output"),
    kinds={"fault": _NO_SIGNATURE},
    halts="fault",
    topic=Topic.FAULTS,
    roles=_SIGNERS,
)
VERIFICATION_FAULTS = Definition(
    "faults.verification",
    "Does one fault in verification get a forgery accepted?",
    "A fault makes it accept a forgery",
    forbids="accepted",
    halts="fault",
    topic=Topic.FAULTS,
    severity=Severity.CRITICAL,
    roles=_VERIFIERS,
)

ARITHMETIC = Definition(
    "prove.arithmetic",
    "Is its arithmetic right for every input?",
    "Its arithmetic breaks its contract on some inputs",
)

_WRONG = "It gives wrong results, so its speed is not ranked"
_WRONG_EMULATED = "It gives wrong results on an emulated Cortex-M4"
BENCH_RESULTS = Definition("bench.results", "Are its results right while it is timed?", _WRONG)
BUILDS = Definition("bench.builds", "How fast are its other builds?", _WRONG, by_name=True)
CORTEX_M4 = Definition("bench.cortex-m4", "What does it take on a Cortex-M4?", _WRONG_EMULATED)
MEMORY = Definition("bench.memory", "How much stack and heap does it take?", by_name=True)
SIZE = Definition("bench.size", "How large are its code and tables?")
PEERS = Definition("bench.peers", "Which libraries was it timed against?")


def definition_of(check_id: str) -> Definition:
    """Ids made at run time, such as `bench.batch-64`, and a later release's have the defaults."""
    return DEFINITIONS.get(check_id) or Definition(check_id, "")
