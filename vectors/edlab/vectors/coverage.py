"""What a check looked at, from the answers that it got: a case with no verdict leaves no pass.

`unsupported` is counted apart, and leaves no gap, in two cases only: the input has a length that
an API of fixed sizes cannot take, or the target has no such operation at all.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from edlab.report.model import Check, Coverage, Finding, Status
from edlab.report.verdict import count
from edlab.target.protocol import Outcome
from edlab.vectors.prober import OUT_OF_TIME, Answer

_DECLINED = "well-formed, but declined"
_WRONG_LENGTH = "a length that the API cannot take"
_LEFT_OUT = "left-out"
_BROKE_DOWN = "the target broke down"


class Tally:
    """`declined` are the well-formed requests that the target called unsupported."""

    def __init__(self, answers: Iterable[Answer]) -> None:
        answers = list(answers)
        self.decided = [answer for answer in answers if answer.verdict is not None]
        self.left_out = [answer for answer in answers if answer.reply is None]
        self.declined: list[Answer] = []
        self._operations = {answer.request.operation for answer in self.decided}
        self._causes = Counter(f"left out {answer.excuse}" for answer in self.left_out)
        for answer in answers:
            if answer.reply and answer.verdict is None:
                self._causes[cause := self._cause(answer)] += 1
                self.declined += [answer] * (cause == _DECLINED)

    def _cause(self, answer: Answer) -> str:
        request = answer.request
        if answer.outcome is not Outcome.UNSUPPORTED:
            return _BROKE_DOWN
        if answer.reply and answer.reply.detail:  # The lab answered, by what the target declares.
            return answer.reply.detail
        if request.operation.removesuffix("-long") not in {"verify", *self._operations}:
            return f"`{request.operation}` is not offered"
        if not request.is_well_formed:
            return _WRONG_LENGTH
        return request.optional or _DECLINED

    @property
    def is_late(self) -> bool:
        return any(answer.excuse == OUT_OF_TIME for answer in self.left_out)

    @cached_property
    def lengths(self) -> list[int]:
        return sorted({answer.request.length for answer in self.decided})

    @property
    def coverage(self) -> dict[str, Any]:
        operations, declined = sorted(self._operations), dict(self._causes)
        return Coverage(operations=operations, lengths=self.lengths, declined=declined).model_dump()

    def close(self, check: Check) -> Check:
        """Give the check its coverage, and take away a pass that the coverage does not bear out."""
        check.data["coverage"] = self.coverage
        has_failed = check.status is Status.FAIL
        for finding in self._gaps():
            # What a crash kept from being asked is part of that failure, also in a baseline.
            check.findings += [finding] * (not has_failed or finding.key != _LEFT_OUT)
            check.summary += f" {finding.summary}"
            check.status = Status.FAIL if has_failed else Status.INCONCLUSIVE
        return check

    def _gaps(self) -> Iterable[Finding]:
        if self.declined:
            first = min(self.declined, key=lambda answer: answer.request.length).request
            longer = first.length > max(self.lengths, default=first.length)
            yield Finding(
                kind="undecided",
                status=Status.INCONCLUSIVE,
                key="declined",
                summary=f"It answered `unsupported` to {count(len(self.declined), 'request')} "
                f"that any Ed25519 library can be asked"
                f"{f', with messages of {first.length:,} bytes or more' * longer}.",
                why="That is no verdict: the library may accept these inputs, or get them wrong.",
                fix="Have the adapter pass on the library's own answer. `unsupported` is for a "
                "length that its API cannot take, and for an operation that it lacks.",
                inputs=first.inputs() if first.length < 1 << 16 else [],
            )
        for excuse, number in Counter(answer.excuse for answer in self.left_out).items():
            yield Finding(
                kind="undecided",
                status=Status.INCONCLUSIVE,
                key="out-of-time" if excuse == OUT_OF_TIME else _LEFT_OUT,
                summary=f"{excuse.capitalize()}, the lab left out {count(number, 'request')}.",
                why="The target may be wrong on those.",
                fix="Mend any crash or hang first. Give a slow target a larger --budget.",
            )
