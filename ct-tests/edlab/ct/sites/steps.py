"""The calls that the harness can make, and a sequence of them. It mirrors operation.h."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import groupby
from signal import Signals
from typing import NamedTuple

MAX_WATCHED_STEPS = 32
_SPELT_OUT = 4


class Call(IntEnum):
    """As in operation.h. In lower case, the names are those of the seam."""

    LOAD = 0
    SIGN = 1
    SIGN_CTX = 2
    SIGN_PH = 3
    SIGN_WITH_KEY = 4
    PLANTED = 5
    INTERLUDE = 6
    NONE = 7


SIGNING_CALLS = (Call.SIGN, Call.SIGN_CTX, Call.SIGN_PH, Call.SIGN_WITH_KEY)


class Manner(IntEnum):
    """How a call is made, as in operation.h."""

    USUAL = 0
    BEHIND_THE_SIGNATURE = 1
    IN_PLACE = 2
    AT_ODD_ADDRESSES = 3
    WITH_WRONG_KEY = 4
    ON_A_NEW_THREAD = 5


# The seam does not promise that these work.
DARING_MANNERS = (Manner.IN_PLACE, Manner.ON_A_NEW_THREAD)


class Interlude(IntEnum):
    """A call that signs nothing, as in operation.h."""

    NONE = 0
    VERIFY_IT = 1
    VERIFY_FORGERIES = 2
    VERIFY_WITH_A_LARGE_SCALAR = 3
    VERIFY_UNDER_A_BAD_KEY = 4
    VERIFY_A_SHORT_SIGNATURE = 5
    VERIFY_A_BATCH = 6
    PREPARE_THE_PUBLIC_KEY = 7
    EXPECT_A_STEADY_LOAD = 8
    EXPECT_LONE_CALLS = 9
    RESEED = 10
    VERIFY_A_BATCH_WITH_A_FORGERY = 11
    ASK_FOR_THE_VERSION = 12
    VERIFY_A_LONG_SIGNATURE = 13
    VERIFY_A_LARGE_BATCH = 14
    RUN_THE_HANDLERS = 15


class Failure(IntEnum):
    """How the C library fails in a step, as in operation.h."""

    NONE = 0
    A_LASTING_FAILURE = 1
    A_PASSING_FAILURE = 2
    AN_ERROR_OF_THE_DEVICE = 3
    A_SHORT_TRANSFER = 4
    A_BUSY_FILE = 5
    A_CANCELLATION = 6


class Event(IntEnum):
    """What handlers are for, if not for a signal. As in handlers.c."""

    EXIT = 0
    FORK = 128
    START_UP = 129
    QUICK_EXIT = 130
    LISTING = 131  # No handler runs, and the step gives a byte of where each signal's lies.
    PLANTED = 132  # Nor here. The harness sets a leaky one of its own.


class Step(NamedTuple):
    """Its message and context both begin at `start` in a case's text. A case has keys 0 to 255.

    A step that is not watched only brings the target into a state. Nor is an interlude watched,
    unless it has a step of its own. If that has a length, it is the size of its batch. One
    that runs handlers has their event, or their signal, as its `start`. A `failure` comes at the
    call that has the number `chance`, among those that could fail.
    """

    call: Call
    length: int = 0
    start: int = 0
    key: int = 0
    context_length: int = 0
    is_watched: bool = True
    manner: Manner = Manner.USUAL
    then: Interlude = Interlude.NONE
    failure: Failure = Failure.NONE
    chance: int = 0

    @property
    def flags(self) -> int:
        """As in operation.h."""
        return self.is_watched | self.manner << 1 | self.then << 4

    @property
    def event(self) -> str:
        """What the handlers that it runs are for."""
        if self.start in list(Event):
            return _words(Event(self.start))
        return Signals(self.start).name if self.start in list(Signals) else f"signal {self.start}"

    @property
    def runs_handlers(self) -> bool:
        return self.then is Interlude.RUN_THE_HANDLERS

    @property
    def may_end(self) -> bool:
        """Whether the target may rightly end the process in it."""
        return self.runs_handlers or self.manner is Manner.WITH_WRONG_KEY

    def __str__(self) -> str:
        if self.failure:
            where = f"at call {self.chance + 1} of those into the C library that can fail"
            return f"{self._replace(failure=Failure.NONE)} with {_words(self.failure)} {where}"
        if self.runs_handlers:
            return f"run the handlers for {self.event}"
        if self.call is Call.INTERLUDE:
            return _words(self.then) + f" of {self.length}" * bool(self.length)
        if self.key > 1:
            return f"load the second key with its first byte XOR {self.key - 1}"
        manner = f" {_words(self.manner)}" if self.manner else ""
        if self.call is Call.LOAD:
            return ("load a second key" if self.key else "load") + manner
        context = f" with {self.context_length} of context" if self.context_length else ""
        then = f", {_words(self.then)}" if self.then else ""
        return f"{self.call.name.lower()} {self.length} bytes{manner}{context}{then}"


def _words(member: IntEnum) -> str:
    return member.name.lower().replace("_", " ")


@dataclass(frozen=True, eq=False)
class CallSequence:
    """A cold one runs in a process that has not called the target yet.

    Its messages are taken from `text` if it has one, and otherwise from a random text.
    """

    steps: tuple[Step, ...]
    is_cold: bool = False
    text: bytes = b""

    @cached_property
    def watched(self) -> list[int]:
        return [number for number, step in enumerate(self.steps) if step.is_watched]

    @property
    def is_all_watched(self) -> bool:
        return len(self.watched) == len(self.steps)

    @property
    def runs_handlers(self) -> bool:
        return any(step.runs_handlers for step in self.steps)

    @cached_property
    def text_length(self) -> int:
        return max(step.start + max(step.length, step.context_length) for step in self.steps)

    def watching(self, numbers: Collection[int]) -> "CallSequence":
        """The same calls up to the last of these steps, with only those watched."""
        steps = self.steps[: max(numbers, default=len(self.steps)) + 1]
        marked = (step._replace(is_watched=at in numbers) for at, step in enumerate(steps))
        return replace(self, steps=tuple(marked))

    def up_to(self, numbers: Collection[int]) -> "CallSequence":
        """The same, with the calls whose results those steps are likely to use watched too."""
        near = {*numbers, *(number - 1 for number in numbers if number)}
        return self.watching({*near, *map(self.load_before, near)})

    def only(self, numbers: Collection[int]) -> "CallSequence":
        """Those steps and their loads, and none of the others."""
        kept = sorted({*numbers, *map(self.load_before, numbers)})
        return CallSequence(tuple(self.steps[at]._replace(is_watched=True) for at in kept))

    def windows(self) -> list["CallSequence"]:
        """A load and many signatures, in parts that are short enough for the recorder."""
        size, end = MAX_WATCHED_STEPS - 1, len(self.steps)
        return [self.watching({0, *range(at, min(at + size, end))}) for at in range(1, end, size)]

    def after_others(self, shift: int) -> "CallSequence":
        """The same, but the steps that are not watched have other keys and messages."""

        def changed(step: Step) -> Step:
            if step.call is Call.LOAD:
                return step._replace(key=step.key ^ shift << 5)
            return step._replace(start=step.start ^ shift)

        steps = (step if step.is_watched else changed(step) for step in self.steps)
        return replace(self, steps=tuple(steps))

    def again(self) -> "CallSequence":
        """The same calls, after they have all been made once unwatched."""
        return replace(self, steps=(*self.watching(()).steps, *self.steps))

    def load_before(self, number: int) -> int:
        return next(at for at in range(number, -1, -1) if self.steps[at].call is Call.LOAD)

    def __str__(self) -> str:
        parts = []
        for is_watched, group in groupby(self.steps, lambda step: step.is_watched):
            if not is_watched:
                parts.append(f"{len(list(group))} other calls")
                continue
            for text, alike in groupby(map(str, group)):
                times = len(list(alike))
                parts += [f"{text} {times} times"] if times > _SPELT_OUT else [text] * times
        return ("in a new process: " if self.is_cold else "") + ", ".join(parts)
