"""What each trace signs. Trace i depends only on the seed and on i, so a capture can resume."""

import hashlib
import re
from dataclasses import dataclass, field
from enum import StrEnum

from edlab.core.context import Context
from edlab.core.errors import InputError

FIXED, RANDOM = 0, 1

# Each byte of a message, or None where it is drawn.
Template = tuple[int | None, ...]

_TEMPLATE_PART = re.compile(r"\s*([0-9a-fA-F]{2}|\?\?)(?:\{(\d{1,4})\})?\s*")
_LONGEST_TEMPLATE = 1 << 14


class Plan(StrEnum):
    FIXED_VS_RANDOM_KEY = "fixed-vs-random-key"
    FIXED_VS_RANDOM_MESSAGE = "fixed-vs-random-message"
    FIXED_VS_OTHER_KEY = "fixed-vs-other-key"
    FIXED_VS_FIXED = "fixed-vs-fixed"
    RANDOM_MESSAGE = "random-message"
    RANDOM_KEY = "random-key"

    @property
    def has_groups(self) -> bool:
        return self.startswith("fixed-vs-")

    @property
    def varies_key(self) -> bool:
        return self.endswith("random-key")

    @property
    def varies_message(self) -> bool:
        return self.endswith("random-message") or self is Plan.RANDOM_KEY


@dataclass(frozen=True)
class Inputs:
    """`entropy` seeds a randomised signer. `chance` seeds the emulator's noise.

    `index` is the trace's, in its schedule.
    """

    group: int
    seed: bytes
    message: bytes
    entropy: bytes
    chance: int
    index: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Schedule:
    """The fixed key and message follow from `root` alone, whatever the plan."""

    plan: Plan
    root: int
    message_length: int
    template: Template = ()

    @classmethod
    def of(cls, plan: Plan, context: Context, message_length: int) -> "Schedule":
        return cls(plan, context.derive("capture"), message_length)

    def group(self, index: int) -> int:
        return (
            self._draw(f"group {self.plan} {index}", 1)[0] & 1 if self.plan.has_groups else RANDOM
        )

    def inputs(self, index: int) -> Inputs:
        def draw(purpose: str, length: int, *, fresh: bool = True) -> bytes:
            return self._draw(f"{purpose} {f'{self.plan} {index}' if fresh else 'fixed'}", length)

        varies = (group := self.group(index)) == RANDOM
        key = "other key" if varies and self.plan is Plan.FIXED_VS_OTHER_KEY else "key"
        message = draw("message", self.message_length, fresh=varies and self.plan.varies_message)
        if self.template:
            pairs = zip(message, self.template, strict=True)
            message = bytes(drawn if fixed is None else fixed for drawn, fixed in pairs)
        return Inputs(
            group,
            draw(key, 32, fresh=varies and self.plan.varies_key),
            message,
            draw("entropy", 32),
            int.from_bytes(draw("noise", 16)),
            index,
        )

    def _draw(self, label: str, length: int) -> bytes:
        return hashlib.shake_256(f"{self.root} {label}".encode()).digest(length)

    def probes(self, count: int) -> list[Inputs]:
        """Inputs like the plan's, for measuring a board before the first trace."""
        return [self.inputs(-number) for number in range(1, count + 1)]


def parse_template(text: str) -> Template:
    if len(text) > _LONGEST_TEMPLATE or _TEMPLATE_PART.sub("", text) or not text:
        raise InputError(
            "--message-template takes bytes in hex, ?? for a random one and {N} to repeat one, "
            f"as in 'c0de 00{{4}} ??{{32}}', in at most {_LONGEST_TEMPLATE:,} characters"
        )
    template: list[int | None] = []
    for byte, times in _TEMPLATE_PART.findall(text):
        template += [None if byte == "??" else int(byte, 16)] * int(times or 1)
    if None not in template:
        raise InputError("--message-template needs a random byte, ??")
    return tuple(template)
