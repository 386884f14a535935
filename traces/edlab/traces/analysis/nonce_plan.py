"""Which words of SHA-512's schedule give away the prefix, for the messages at hand.

Each word is a sum of four earlier ones: w[t] = w[t−16] + σ0(w[t−15]) + w[t−7] + σ1(w[t−2]). The
prefix is w0 to w3. A word whose known terms vary, and which has secret ones too, is a step: power
analysis finds the constant that its secret terms add up to. A word in which nothing varies stays
secret, and turns up in a later step. σ0 and σ1 can be inverted, so four steps give the prefix.

Long random messages have the steps w16 to w19. Those of 8 to 40 bytes have w19, w20, w23 and w24.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from edlab.traces.analysis import schedule
from edlab.traces.store import Array

# For each trace, the words that are known so far, by their numbers.
Words = dict[int, Array]

_LAST_WORD = 79
# The search keeps enough candidates to try every value of so many bits that it cannot see.
_UNSEEN_BITS = 4
# How far back each term lies, and what is done to it.
_TERMS: dict[int, Callable[[Array], Array]] = {
    7: np.asarray,
    2: schedule.sigma1,
    15: schedule.sigma0,
    16: np.asarray,
}


@dataclass(frozen=True)
class Step:
    """`known` are its known terms, and `near` the known words just before it, by their distance.

    `mask` has the bits of the word that vary, and `is_varied` an entry for each of its operands.
    """

    word: int
    known: tuple[int, ...]
    near: tuple[int, ...]
    mask: int = 0
    is_varied: tuple[bool, ...] = ()

    @property
    def sums(self) -> int:
        return 1 << len(self.known)

    @property
    def is_whole(self) -> bool:
        return self.mask.bit_count() >= 64 - _UNSEEN_BITS

    def known_sum(self, w: Words) -> Array:
        return _sum(w, self.word, self.known)

    def operands(self, w: Words) -> list[Array]:
        """Each sum of the known terms, from none to all; then the words that are handled nearby."""
        sizes = range(len(self.known) + 1)
        sums = (_sum(w, self.word, part) for n in sizes for part in combinations(self.known, n))
        return [*sums, *(w[self.word - back] for back in self.near)]


def _sum(w: Words, word: int, terms: Sequence[int]) -> Array:
    return sum((_TERMS[back](w[word - back]) for back in terms), np.zeros_like(w[4]))


def _varying_bits(values: Array) -> int:
    return int(np.bitwise_or.reduce(values ^ values[0]))


def steps_for(messages: Array) -> list[Step]:
    """They end early if the messages vary too little, perhaps with one that is not whole."""
    w, steps = _given(messages), list[Step]()
    for word in range(16, _LAST_WORD + 1):
        _deduce(w, word)
        known, near = (tuple(b for b in backs if word - b in w) for backs in (_TERMS, (2, 1)))
        if word not in w and (mask := _varying_bits(total := _sum(w, word, known))):
            operands = Step(word, known, near).operands(w)
            is_varied = tuple(bool(_varying_bits(operand)) for operand in operands)
            steps.append(Step(word, known, near, mask, is_varied))
            if len(steps) == schedule.WORDS or not steps[-1].is_whole:
                break
            w[word] = total  # Any constant will do for planning.
    return steps


def guessed(messages: Array, steps: Sequence[Step], constants: Sequence[int] | Array) -> Words:
    """What follows from the first steps' constants, as far as the next step."""
    w = _given(messages)
    for index, step in enumerate(steps[: len(constants) + 1]):
        _deduce(w, step.word)
        if index < len(constants):
            w[step.word] = step.known_sum(w) + np.uint64(constants[index])
    return w


def prefix_of(messages: Array, steps: Sequence[Step], constants: Array) -> bytes:
    _deduce(w := guessed(messages[:1], steps, constants), steps[-1].word)
    return np.array([w[word] for word in range(schedule.WORDS)], ">u8").tobytes()


def under(prefixes: Array, messages: Array, last: int) -> Words:
    """The true words up to the last."""
    _deduce(w := _given(messages) | dict(enumerate(schedule.words_of(prefixes))), last)
    return w


def _given(messages: Array) -> Words:
    return dict(list(enumerate(schedule.block_words(messages)))[schedule.WORDS :])


def _deduce(w: Words, last: int) -> None:
    """Solve each of the sums up to the last in which only one word is unknown, until none is."""
    size = 0
    while size < len(w):
        size = len(w)
        for word in range(16, last + 1):
            match [back for back in (0, *_TERMS) if word - back not in w]:
                case [0]:
                    w[word] = _sum(w, word, [*_TERMS])
                case [back]:
                    term = w[word] - _sum(w, word, [other for other in _TERMS if other != back])
                    w[word - back] = _undone(back, term)


def _undone(back: int, term: Array) -> Array:
    """A secret word is the same in every trace."""
    value, bits = 0, int(term[0])
    for bit, source in enumerate(_inverse(back)):
        value ^= source * (bits >> bit & 1)
    return np.full_like(term, value)


@cache
def _inverse(back: int) -> list[int]:
    """The word that a term maps to each single bit, by Gaussian elimination over GF(2)."""
    units = np.uint64(1) << np.arange(64, dtype=np.uint64)
    rows = list(zip(_TERMS[back](units).tolist(), units.tolist(), strict=True))
    for bit in range(64):
        image, source = rows.pop(next(i for i in range(bit, 64) if rows[i][0] >> bit & 1))
        rows = [(i ^ image, s ^ source) if i >> bit & 1 else (i, s) for i, s in rows]
        rows.insert(bit, (image, source))
    return [source for _, source in rows]
