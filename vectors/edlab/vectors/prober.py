"""Put many questions to a target, and give up in good time on one that keeps breaking down."""

import math
import time
from collections import Counter
from dataclasses import dataclass
from typing import Protocol

from edlab.core.errors import TargetLostError
from edlab.report.model import Finding, Status
from edlab.target.protocol import Outcome, Reply, Signed
from edlab.target.request import Request
from edlab.target.session import honest_signature
from edlab.vectors.cases import PLAIN, Scheme

# A hang costs a whole time limit, and a crash only a restart.
_CRASHES_PER_HANG = 100
_HANGS_PER_FEATURE = 2
_CRASHES_PER_FEATURE = 16
OUT_OF_TIME = "for want of time"
_LOST = "after the target stopped working"

_VERDICTS: dict[Outcome | None, bool] = {
    Outcome.OK: True,
    Outcome.REJECT: False,
    Outcome.ERROR: False,
}

Features = frozenset[str]
_NONE: Features = frozenset()


class Asker(Protocol):
    """The part of a Session that is needed."""

    def request(self, operation: str, *fields: bytes) -> Reply: ...


@dataclass(frozen=True)
class Answer:
    """`reply` is None if the question was not put, and then `excuse` says why."""

    reply: Reply | None
    request: Request = Request()  # noqa: RUF009
    excuse: str = "as the run ended"

    @property
    def verdict(self) -> bool | None:
        return _VERDICTS.get(self.outcome)

    @property
    def outcome(self) -> Outcome | None:
        return self.reply.outcome if self.reply else None

    @property
    def letter(self) -> str:
        """V if accepted, X if refused or the target broke down, and ? if it gave no answer."""
        if self.outcome in (None, Outcome.UNSUPPORTED):
            return "?"
        return "V" if self.verdict else "X"


class Prober:
    """Stops after `hangs` hangs, a hundred times as many crashes, or the loss of the target.

    A question may list its features. One on which the target keeps breaking down, and has never
    answered, is shunned, which saves the remaining patience for other questions. No question is put
    after `deadline`, a time on the monotonic clock. `log` has every answer.

    An exception or a wrong length may spoil a verifier's next verdict under that key. A prober that
    `isolates` changes the key in between, and leaves that fault to `classify.state`.
    """

    def __init__(self, session: Asker, *, hangs: int, isolates: bool = False) -> None:
        self.isolates = isolates
        self._session = session
        self._patience = hangs * _CRASHES_PER_HANG
        self._strikes: Counter[str] = Counter()
        self._answered: set[str] = set()
        self._shunned: set[str] = set()
        self._lost: TargetLostError | None = None
        self.deadline = math.inf
        self.log: list[Answer] = []

    @property
    def stopped(self) -> bool:
        return self._lost is not None or self._patience <= 0

    def ask(self, request: Request, features: Features = _NONE) -> Answer:
        self.log.append(self._ask(request, features))
        return self.log[-1]

    def _ask(self, request: Request, features: Features) -> Answer:
        if self.stopped or not self._shunned.isdisjoint(features):
            return Answer(None, request, _LOST if self._lost else "after crashes or hangs")
        if time.monotonic() > self.deadline:
            return Answer(None, request, OUT_OF_TIME)
        try:
            reply = self._change_key(request) or self._session.request(
                request.words, *request.fields
            )
        except TargetLostError as error:
            self._lost = error
            return Answer(None, request, _LOST)
        if reply.broke_down:
            self._charge(reply, features)
        else:
            self._answered |= features
        return Answer(reply, request)

    def _change_key(self, request: Request) -> Reply | None:
        """Returns the reply only if the target broke down."""
        last = self.log[-1] if self.isolates and self.log else None
        if last is None or last.verdict is None or last.request.fields[:1] != request.fields[:1]:
            return None
        if last.outcome is not Outcome.ERROR and last.request.is_well_formed:
            return None
        other = honest_signature()
        reply = self._session.request("verify", other.public_key, other.signature, other.message)
        return reply if reply.broke_down else None

    def verify(self, case: Signed, scheme: Scheme = PLAIN, features: Features = _NONE) -> Answer:
        request = scheme.request("verify", case.public_key, case.signature, case.message)
        return self.ask(Request(*request), features)

    def _charge(self, reply: Reply, features: Features) -> None:
        hung = reply.outcome is Outcome.HANG
        self._patience -= _CRASHES_PER_HANG if hung else 1
        for feature in features - self._answered:
            self._strikes[feature] += _CRASHES_PER_FEATURE // _HANGS_PER_FEATURE if hung else 1
            if self._strikes[feature] >= _CRASHES_PER_FEATURE:
                self._shunned.add(feature)

    def raise_if_lost(self) -> None:
        """Call this once what was learnt has been reported."""
        if self._lost:
            raise self._lost


def breakdown(reply: Reply, *, key: str, asked: str, inputs: list[dict[str, str]]) -> Finding:
    """The finding for a crash, a hang or nonsense. `asked` completes "Asked to ..."."""
    return Finding(
        kind=str(reply.outcome),
        status=Status.FAIL,
        key=f"{reply.outcome}:{key}",
        summary=f"Asked to {asked}, the target {reply.detail}.",
        why="Whoever can send such an input can stop the program that handles it.",
        fix="Run this input under a debugger or a sanitizer, and return a refusal for it.",
        inputs=inputs,
    )
