"""The corpus: honest inputs whose intermediate values are extreme, found once by `make corpus`.

`vectors/data/corpus.txt` has a line for each record, which names its input by a search and a
counter. The constants here are those of `vectors/corpus/search.c`.
"""

from dataclasses import dataclass
from functools import cache

from edlab.build.assets import asset

STEM = b"edlab corpus of extremes"
# The key of this one signs the messages that were searched for.
FIRST_SEED = STEM + bytes(8)
MESSAGE_BYTES = 8
_KEY_SEARCHES, _MESSAGE_SEARCHES = ("secret", "key"), ("nonce", "signature")
# The edges of the widest limbs, and the ends of the values.
_TELLING_EDGES = {0, 3, 51, 64, 102, 128, 153, 192, 204, 252, 254, 255, 256}

_VALUES = {
    "a": "the secret scalar",
    "r": "the nonce",
    "r.low": "the low half of the nonce's hash",
    "r.high": "the high half of the nonce's hash",
    "h.low": "the low half of h before its reduction",
    "h.high": "the high half of h before its reduction",
    **{f"{point}.{axis}": f"the {axis} of {point}" for point in "AR" for axis in "xy"},
    **{axis: f"the {axis} of A and of R" for axis in "xy"},
    **{name: f"the continued fraction of {name}" for name in ("h/L", "h/8L")},
}
_PROPERTIES = {
    "zeros-up": "{measure} zeros from bit {at} up",
    "ones-up": "{measure} ones from bit {at} up",
    "zeros-down": "{measure} zeros below bit {at}",
    "ones-down": "{measure} ones below bit {at}",
    "zero-bits": "{measure} bits clear",
    "one-bits": "{measure} bits set",
    "equal-pairs": "{measure} bits equal to the next",
    "unequal-pairs": "{measure} bits unlike the next",
    "quotient-bits": "a quotient of {measure} bits",
    "most-steps": "as many as {measure} steps in its first half",
    "fewest-steps": "only {measure} steps in its first half",
    "unit-quotients": "{measure} quotients of 1 in a row",
}


@dataclass(frozen=True)
class Record:
    """One line of the corpus: no other counter of the search gave `value` more of `trait`."""

    search: str
    counter: int
    value: str
    trait: str
    at: int
    measure: int

    @classmethod
    def parse(cls, line: str) -> "Record":
        search, counter, value, trait, at, measure = line.split()
        return cls(search, int(counter), value, trait, int(at), int(measure))

    @property
    def subject(self) -> str:
        return _VALUES.get(self.value, self.value)

    def __str__(self) -> str:
        trait = _PROPERTIES[self.trait].format(measure=self.measure, at=self.at)
        return f"{self.subject} has {trait}"

    @property
    def is_of_a_key(self) -> bool:
        return self.search in _KEY_SEARCHES

    @property
    def seed(self) -> bytes | None:
        """None if its case has a chosen nonce, and so is only for verifiers."""
        if self.is_of_a_key:
            return STEM + self.counter.to_bytes(8)
        return FIRST_SEED if self.search in _MESSAGE_SEARCHES else None

    @property
    def message(self) -> bytes:
        return self.counter.to_bytes(MESSAGE_BYTES)


@cache
def records() -> tuple[Record, ...]:
    return tuple(map(Record.parse, asset("vectors/data/corpus.txt").read_text().splitlines()))


def most_telling_first() -> list[Record]:
    """Weights, quotients, ends and wide limbs come first, with every value in turn."""
    return sorted(
        records(), key=lambda r: (r.at not in _TELLING_EDGES and "/" not in r.value, r.at)
    )


def ordinary(search: str) -> Record:
    """A case that is made as those of a search are, and has nothing extreme."""
    return Record(search, 1, "", "", 0, 0)
