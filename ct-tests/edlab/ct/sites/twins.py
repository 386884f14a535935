"""Twin runs: change the secrets of a run while its public values stay the same.

No two keys share A, R and S, so the recorder makes it so. As the second run of a pair completes
each of them in memory, in any of its forms, it is overwritten with the first run's. Whatever still
differs between the two traces depends on a secret. Overwriting the scalar or the nonce as well
shows on which.
"""

import hashlib
from collections.abc import Collection, Iterable

from edlab.core.curve import L, base_times, challenge, to_bytes, to_int
from edlab.ct.sites import forms
from edlab.ct.sites.buffer import Mode, Pattern, Patterns, Store
from edlab.ct.sites.cases import Case, CaseSet, Pair, Signing
from edlab.ct.sites.sequences import BASIC
from edlab.ct.sites.steps import CallSequence
from edlab.ct.sites.tracer import TraceDiff, Tracer
from edlab.ct.sites.wire import Place, RunResult

SCALAR, NONCE = "scalar", "nonce"
_RUNS_FOR_STORES = 32
_FORMS_OF_A_SECRET = 3
# A twin computes an S from its own secrets and the first's R. This is the number of its encoding;
# its other forms take the places of the second run's.
_TWINS_RESPONSE = forms.COUNT
_FIRST_SECRET = _TWINS_RESPONSE + 1


def public_patterns(case: Case, outcome: RunResult, stores: Collection[Store] = ()) -> Patterns:
    """Those that find a run's public values, and leave them as they are."""
    steps = [
        [Pattern(form, form) for form in forms.of(*publics)] for publics in outcome.publics(case)
    ]
    return Patterns(steps, stores)


def public_anywhere(tracer: Tracer, case: Case, outcome: RunResult | None = None) -> Patterns:
    """For a run whose stores are not known: any of them may complete a public value."""
    patterns = public_patterns(case, outcome or tracer.outcome(case))
    return patterns._replace(anywhere=range(forms.COUNT))


def public_with_challenges(tracer: Tracer, case: Case) -> Patterns:
    """As `public_anywhere`, and the hash of R, A and the message too, whatever went into it."""
    steps, publics = [], tracer.outcome(case).publics(case)
    for number, (key, signature) in zip(case.sequence.watched, publics, strict=True):
        _, message, dom = case.signing(number)
        digest = signature and hashlib.sha512(dom + signature[:32] + key + message).digest()
        values = (*forms.of(key, signature), digest[:32], digest[32:])
        steps.append(list(map(Pattern, values, values)))
    return Patterns(steps, anywhere=range(len(steps[0])))


def with_public(
    case: Case, outcome: RunResult, number: int, value: bytes
) -> tuple[Patterns, list[tuple[bytes, bytes]]]:
    """Those that put a value in the place of A, R or S, and the results that should follow."""
    steps, results = [], []
    for step, (key, signature) in zip(case.sequence.watched, outcome.publics(case), strict=True):
        old, new = forms.of(key, signature), forms.of(key, signature)
        new[number] = old[number] and value
        if signature and number != forms.RESPONSE:
            keys, message, dom = case.signing(step)
            h = challenge(new[forms.COMMITMENT], new[forms.KEY], message, dom)
            response = (keys.recover_nonce(message, signature, dom) + h * keys.scalar) % L
            for at, form in zip(
                forms.RESPONSES, forms.of_response(to_bytes(response)), strict=True
            ):
                old[at] = new[at] = form
        steps.append(list(map(Pattern, old, new)))
        results.append((new[forms.KEY], new[forms.COMMITMENT] + new[forms.RESPONSE]))
    return Patterns(steps), results


class Twins:
    def __init__(self, tracer: Tracer, case_set: CaseSet) -> None:
        self._tracer, self._case_set = tracer, case_set
        self._stores: dict[CallSequence, set[Store]] = {}
        self._is_final: dict[Store, bool] = {}

    def stores(self, sequence: CallSequence) -> set[Store]:
        """The stores that complete a public value in one step of every run.

        A buffer that equals S only when no correction follows is not S: that it does is a secret.
        """
        if sequence is BASIC and not self._stores:
            cases = list(dict.fromkeys(case for pair in self._case_set.pairs for case in pair))
            self._stores[BASIC] = self._common(cases[:_RUNS_FOR_STORES], set())
        elif sequence not in self._stores:
            known = self.stores(BASIC).union(*self._stores.values())
            numbers = range(min(self._case_set.keys, _RUNS_FOR_STORES))
            found = self._common((self._case_set.case(sequence, n) for n in numbers), known)
            self._stores[sequence] = found
        return self._stores[sequence]

    def patterns(self, pair: Pair, same: Collection[str] = ()) -> Patterns:
        """`same` names the secrets that the twin gets from the first run too."""
        found = self.stores(pair[0].sequence)
        responses = (one for one in found if one.number == forms.RESPONSE)
        again = [one._replace(number=_TWINS_RESPONSE) for one in responses]
        ours, theirs = (self._tracer.outcome(case).publics(case) for case in pair)
        steps = [
            _step_patterns([case.signing(number) for case in pair], publics, same)
            for number, *publics in zip(pair[0].sequence.watched, ours, theirs, strict=True)
        ]
        return Patterns(steps, [*found, *again], range(_FIRST_SECRET, len(steps[0])))

    def final_stores(self, case: Case) -> set[Store]:
        """Without those of a value that equals S in every run, but may be corrected after them.

        Such a store is made to write S + L, and the signature comes out as ever.
        """
        stores, usual = self.stores(case.sequence), self._tracer.outcome(case)
        for store in sorted(stores - self._is_final.keys()):
            self._is_final[store] = store.number not in forms.RESPONSES
            if not self._is_final[store]:
                steps = [_unreduced_patterns(*publics) for publics in usual.publics(case)]
                outcome = self._tracer.probe(case, (), Patterns(steps, [store]))
                self._is_final[store] = outcome.steps != usual.steps
        return {store for store in stores if self._is_final[store]}

    def turned_by_carries(self, case: Case) -> set[Place]:
        """The branches that go a new way once a coordinate's limbs are stored with carries left.

        They test how the value is held, which follows Z. The signatures must come out as ever.
        """
        usual, places = self._tracer.outcome(case), set[Place]()
        steps = [
            list(map(Pattern, forms.of(*publics), forms.of(*publics, carry=1)))
            for publics in usual.publics(case)
        ]
        for store in sorted(self.stores(case.sequence)):
            if any(step[store.number].old != step[store.number].new for step in steps):
                turned, outcome = self._tracer.turned(case, Patterns(steps, [store]))
                places |= turned if outcome.steps == usual.steps else set()
        return places

    def keep_nonces(self, pair: Pair) -> bool:
        """Whether a run with the first's key gives its signatures, once it is given its nonces."""
        patterns = self.patterns(pair, [NONCE])._replace(stores=())
        outcome = self._tracer.probe(pair[1], (), patterns)
        return outcome.steps == self._tracer.outcome(pair[0]).steps

    def took(self, pair: Pair, outcome: RunResult) -> bool:
        """Whether the twin really came out with the first run's public values."""
        return outcome.results(pair[1]) == self._tracer.outcome(pair[0]).results(pair[0])

    def compare(self, pair: Pair) -> TraceDiff | None:
        """None if the replacement did not take."""
        comparison = self._tracer.compare(pair, self.patterns(pair))
        return comparison if self.took(pair, comparison.outcome) else None

    def at_one_response(self, pair: Pair) -> Patterns:
        """As `patterns`, but the twin gets a nonce with which it really comes to the first's S.

        Whatever it computes from its secrets is then the same too, if that follows from S.
        """
        second = pair[1]
        ours, theirs = (self._tracer.outcome(case).publics(case) for case in pair)
        steps = [
            _response_patterns(second.signing(number), *publics)
            for number, *publics in zip(second.sequence.watched, ours, theirs, strict=True)
        ]
        nonces = range(forms.COUNT, forms.COUNT + _FORMS_OF_A_SECRET)
        return Patterns(steps, self.stores(second.sequence), nonces)

    def _common(self, cases: Iterable[Case], known: set[Store]) -> set[Store]:
        """Stores that are `known` have stood the test of many runs already."""
        buffer, always = self._tracer.buffer, None
        for case in cases:
            patterns = public_anywhere(self._tracer, case)
            if always is not None:  # To look at every store is slow.
                patterns = Patterns(patterns.steps, [store for _, store in always])
            buffer.order(Mode.FIND, patterns)
            self._tracer.engine.run(case)
            found = {(note[2], Store(note[1], note[3], note[4])) for note in buffer.notes()}
            always = found if always is None else always & found
            if all(store in known for _, store in always):
                break
        return {store for _, store in always or ()}


def _unreduced_patterns(public_key: bytes, signature: bytes) -> list[Pattern]:
    larger = signature and signature[:32] + to_bytes(to_int(signature[32:]) + L)
    return list(map(Pattern, forms.of(public_key, signature), forms.of(public_key, larger)))


def _step_patterns(
    signings: list[Signing], publics: list[tuple[bytes, bytes]], same: Collection[str]
) -> list[Pattern]:
    """Each list has the first run's, and then the second's."""
    patterns = _replacing(forms.of(*publics[1]), forms.of(*publics[0]))
    (key, signature), (first, second) = publics[0], signings
    nonces = [
        keys.recover_nonce(message, signed, dom)
        for (keys, message, dom), (_, signed) in zip(signings, publics, strict=True)
    ]
    h = challenge(signature, key, first.message, first.dom)
    response = nonces[NONCE not in same] + h * (first if SCALAR in same else second).keys.scalar
    responses = map(forms.of_response, (to_bytes(response % L), signature[32:]))
    encoding, *others = map(Pattern, *responses)
    patterns[forms.FIRST_OTHER_RESPONSE :] = [*others, encoding]
    for secret in same:
        if signature or secret == SCALAR:
            new, old = map(_secret_forms, signings, nonces, [secret] * 2)
            patterns += map(Pattern, old, new)
        else:
            patterns += [Pattern(b"", b"")] * _FORMS_OF_A_SECRET
    return patterns


def _response_patterns(
    signing: Signing, first: tuple[bytes, bytes], second: tuple[bytes, bytes]
) -> list[Pattern]:
    (keys, message, dom), (key, signature) = signing, first
    own, nonces = b"", [Pattern(b"", b"")] * _FORMS_OF_A_SECRET
    if signature:
        nonce = (to_int(signature[32:]) - challenge(signature, key, message, dom) * keys.scalar) % L
        own = base_times(nonce).encode() + signature[32:]
        old = _secret_forms(signing, keys.recover_nonce(message, second[1], dom), NONCE)
        upper = to_int(old[1]) << 256
        nonces = list(map(Pattern, old, (to_bytes((nonce - upper) % L), old[1], to_bytes(nonce))))
    return [*_replacing(forms.of(second[0], own), forms.of(*first)), *nonces]


def _replacing(old: list[bytes], new: list[bytes]) -> list[Pattern]:
    points = (forms.KEY, forms.COMMITMENT)
    return [Pattern(old[at], new[at], at in points) for at in range(forms.COUNT)]


def _secret_forms(signing: Signing, nonce: int, secret: str) -> list[bytes]:
    """The secret as it leaves SHA-512, and as it is once clamped or reduced."""
    keys, message, dom = signing
    if secret == SCALAR:
        expanded = hashlib.sha512(keys.seed).digest()
        return [expanded[:32], to_bytes(keys.scalar), to_bytes(keys.scalar % L)]
    digest = hashlib.sha512(dom + keys.prefix + message).digest()
    return [digest[:32], digest[32:], to_bytes(nonce)]
