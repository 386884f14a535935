"""The inputs of taint and trace. The two of a pair share their calls and messages."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import NamedTuple

from edlab.core.context import Context
from edlab.core.curve import KeyPair, domain
from edlab.ct import nonces
from edlab.ct.sites import sequences
from edlab.ct.sites.sequences import BASIC, PLANTED
from edlab.ct.sites.steps import Call, CallSequence, Step

KEYS = 64
# Seeds that no random draw gives. A library may have its reasons to refuse them.
PATTERNED_SEEDS = (bytes(31) + b"\x01", b"\xff" * 32)

# In a brief and in a thorough examination: for a sequence that runs known code, and new code.
_KEYS_OF_A_SEQUENCE = ((2, 4), (4, 16))

_keys_of = lru_cache(maxsize=1024)(KeyPair.from_seed)
_signed = lru_cache(maxsize=1024)(KeyPair.sign)


class Signing(NamedTuple):
    """What a step signs, in the terms of RFC 8032: Ed25519ph's message is already hashed."""

    keys: KeyPair
    message: bytes
    dom: bytes


@dataclass(frozen=True)
class Case:
    """Its steps take their messages from `message`. All its secrets follow from `seed`.

    Another `draw` gives the signer other randomness, with the same keys. `self_test` is a message
    that each load is known to sign for itself.
    """

    seed: bytes
    message: bytes
    sequence: CallSequence = BASIC
    draw: int = 0
    self_test: bytes | None = None

    @property
    def secrets(self) -> bytes:
        """The seed, a second seed, and the randomness that a hedged signer gets."""
        keys, entropy = (secrets := secrets_of(self.seed))[:64], secrets[64:]
        return keys + hashlib.sha256(entropy * self.draw).digest() if self.draw else secrets

    def signing(self, number: int) -> Signing:
        steps = self.sequence.steps
        step, key = steps[number], steps[self.sequence.load_before(number)].key
        message, context = (
            self.message[step.start : step.start + length]
            for length in (step.length, step.context_length)
        )
        keys = _keys_of(self._seed_of(key))
        if step.call is Call.LOAD:
            return Signing(keys, self.self_test or b"", b"")
        if step.call is Call.SIGN_PH:
            return Signing(keys, hashlib.sha512(message).digest(), domain(context, prehashed=True))
        has_domain = step.call is Call.SIGN_CTX
        return Signing(keys, message, domain(context, prehashed=False) if has_domain else b"")

    def own_signature(self, number: int) -> bytes:
        """That which a load makes for itself, or which a failure keeps a step from giving."""
        step = self.sequence.steps[number]
        has_one = self.self_test is not None if step.call is Call.LOAD else step.failure
        return _signed(*self.signing(number)) if has_one else b""

    def _seed_of(self, key: int) -> bytes:
        """As in operation.h."""
        return bytes([self.secrets[32] ^ key - 1]) + self.secrets[33:64] if key else self.seed

    def to_hex(self) -> dict[str, str]:
        fields = {"seed": self.seed, "message": self.message[: self.sequence.text_length]}
        if any(step.key for step in self.sequence.steps):
            fields["second_seed"] = self.secrets[32:64]
        return {name: value.hex() for name, value in fields.items()}


def secrets_of(seed: bytes) -> bytes:
    return seed + hashlib.sha512(b"more secrets" + seed).digest()


Pair = tuple[Case, Case]
# The harness's planted leaks differ between these.
PLANTED_PAIR = Case(b"\x02" * 32, b"", PLANTED), Case(b"\x05" * 32, b"", PLANTED)


@dataclass(frozen=True)
class CaseSet:
    """`pairs` load a key and sign once. The other `sequences` are run with the first of `seeds`.

    A warm process is one that has run `warm_up`, whose key no other case has. `daring` has the
    calls that the target makes rightly, though the seam does not ask it to.
    """

    context: Context
    seeds: list[bytes]
    chosen: int
    warm_up: Case
    pairs: list[Pair]
    is_thorough: bool
    calls: Collection[Call] = (Call.SIGN,)
    sequences: tuple[CallSequence, ...] = ()
    daring: tuple[Step, ...] = ()

    @property
    def keys(self) -> int:
        return len(self.seeds)

    @property
    def base(self) -> Case:
        return self.pairs[0][0]

    def case(self, sequence: CallSequence, number: int = 0) -> Case:
        """The first case of a cold sequence is the warm-up itself."""
        seed = self.warm_up.seed if sequence.is_cold and not number else self.seeds[number]
        text = sequence.text or _text(self.context.derive("ct.text"), sequence.text_length)
        return Case(seed, text, sequence, self_test=self.base.self_test)

    @property
    def samples(self) -> list[Case]:
        """One of each sequence, the cold one first."""
        return [*map(self.case, self.sequences), self.base]

    def pairs_of(self, sequence: CallSequence, *, is_new: bool) -> list[Pair]:
        """More if it runs code that is new."""
        numbers = range(1, min(self.keys, _KEYS_OF_A_SEQUENCE[self.is_thorough][is_new]))
        return [(self.case(sequence), self.case(sequence, number)) for number in numbers]

    def with_self_test(self, message: bytes | None) -> "CaseSet":
        known = partial(replace, self_test=message)
        pairs = [(known(first), known(second)) for first, second in self.pairs]
        return replace(self, warm_up=known(self.warm_up), pairs=pairs)

    def offering(self, calls: Collection[Call]) -> "CaseSet":
        """With the sequences for a target that has these signing calls."""
        chosen = (sequences.thorough if self.is_thorough else sequences.brief)(calls)
        return replace(self, warm_up=self.case(chosen[0]), calls=calls, sequences=tuple(chosen))


@cache
def _text(seed: int, length: int) -> bytes:
    """A shorter text is the start of a longer one."""
    text = hashlib.shake_128(seed.to_bytes(16)).digest(length)
    runs = b"".join(bytes([value]) * sequences.RUN_LENGTH for value in range(256))
    return (text[: sequences.RUNS_AT] + runs + text[sequences.RUNS_AT + len(runs) :])[:length]


def case_set(context: Context, keys: int = KEYS, *, is_thorough: bool = True) -> CaseSet:
    """Random keys and extreme nonces; and with the default number of keys, extreme scalars."""
    rng, full = context.random("ct.sites"), keys >= KEYS
    message = rng.randbytes(nonces.INPUT_BYTES)
    warm_up, base, *others = (Case(rng.randbytes(32), message) for _ in range(keys + 1))
    found = nonces.messages(_keys_of(base.seed), rng, 2 if full else 1)
    texts = [text for texts in found.values() for text in texts]
    pairs = [(base, other) for other in others]
    if full:
        seeds = [*(best for (best,) in nonces.seeds(rng).values()), *PATTERNED_SEEDS]
        pairs += [(base, Case(seed, message)) for seed in seeds]
    pairs += [(Case(base.seed, text), Case(others[0].seed, text)) for text in texts]
    seeds = [case.seed for case in (base, *others)]
    return CaseSet(context, seeds, len(texts), warm_up, pairs, is_thorough)
