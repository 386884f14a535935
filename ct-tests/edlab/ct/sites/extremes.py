"""Does a guard fire for keys that are too rare for the search to find?

No input can be chosen that gives a nonce 48 zero bits in a row, but the recorder can put such a
nonce in the place of the real one. A guard that fires then does so for one input in 2^48 or fewer.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import partial
from itertools import product

from edlab.core.curve import L, base_times, to_bytes, to_int
from edlab.ct.sites import code, sequences
from edlab.ct.sites.buffer import Pattern, Patterns
from edlab.ct.sites.cases import Case, Signing
from edlab.ct.sites.evidence import Guard, Site, SiteKind
from edlab.ct.sites.sequences import BASIC
from edlab.ct.sites.steps import Call, Manner
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import WIPED, Place

# Some window holds any 33 bits in a row. Every fourth one is first tried in the same run.
_WIDTH, _STRIDE, _STRIPES = 48, 16, 4
_RAREST_SEARCHED, _WIDEST, _FEW_BYTES = 2**16, 64, 4
_FILLS = {"zero": 0, "one": -1}
# What tests for weak keys and health tests look for. Alternating bits are equal bytes too.
_RUNS = _FILLS | {
    "bytes that count up": to_int(bytes(range(0x21, 0x61))),
    "bytes that count down": to_int(bytes(range(0x60, 0x20, -1))),
    "zero and one in turn": to_int(b"\x55" * 64),
}
# 32 bytes are all printable once in 2^46. These fit no smaller alphabet, and are less than L.
_TEXT = b"Wq7#kZ~2 (mB!x^5Ft{9,eJ@r|0Yd&u\n"
# A load may refuse what looks like an encoded seed. Each of these comes about once in 2^42 or so.
_ENCODED = {"hex digits": b"3fA9c07Be5d1", "base64": b"Wq7+kZ/2mBx5Ft9eJr0Yd"}


class _Secret(StrEnum):
    SEED = "seed"
    EXPANDED_KEY = "expanded key"
    NONCES_HASH = "nonce's hash"
    NONCE = "nonce"
    RESPONSE = "signature's S"

    @property
    def bits(self) -> int:
        return {_Secret.SEED: 256, _Secret.NONCE: 252, _Secret.RESPONSE: 252}.get(self, 512)

    def windows(self) -> list[int]:
        starts = range(0, self.bits - _WIDTH + _STRIDE, _STRIDE)
        return [(2**_WIDTH - 1 << start) % 2**self.bits for start in starts]


def doubt_guards(study: SiteStudy) -> None:
    """Each guard that an extreme secret sets off becomes unresolved.

    That must leave no signature, unless the guard makes further tests: those take time too.
    """
    tracer = study.tracer
    sites = (site for site in study.sites.values() if site.sort()[0] is SiteKind.GUARD)
    guards: dict[Place, list[Site]] = {}
    for site in sites:
        guards.setdefault(site.test or site.sighting.place, []).append(site)
    first_tests = {at for at, (site, *_) in guards.items() if site.guard is Guard.TESTS}
    constants = {one for at in guards for one in code.constants_before(at) if _is_rare(one)}

    def fired(case: Case, secret: _Secret, mask: int, bits: int | None) -> set[Place]:
        places, outcome = tracer.turned(*_with_bits(tracer, case, secret, mask, bits))
        is_whole = outcome.ending is None and all(step.is_ok for step in outcome.steps)
        return places & first_tests if is_whole else places

    # A helper's other callers may give it fewer bits, and a guard may compare two calls.
    others = (call for call in study.case_set.calls if call is not Call.SIGN)
    calls = [sequences.TWICE, *(sequences.in_manner(call, Manner.USUAL) for call in others)]
    firsts = (
        one for one in map(tracer.first_runs.get, guards) if one and one.sequence is not BASIC
    )
    cases = [*map(study.case_set.case, calls), *firsts]
    for case in dict.fromkeys(cases if guards else ()):
        for secret in _Secret:
            for place, what in _set_off(partial(fired, case, secret), secret, sorted(constants)):
                for site in guards.pop(place, ()):
                    site.guard = None
                    site.obstacle = (
                        f"it went the other way once some bits in a row of the {secret} were made "
                        f"{what}, so it may do so for rare inputs"
                    )


def silent_wipe(study: SiteStudy) -> tuple[str, str] | None:
    """A secret and a bit, if a run of those in it has the signature wiped with no error to show it.

    A mask can do that with no branch, so that neither tool finds a site. A run shows nothing if
    the bits never took, or if the target refuses any tampering.
    """
    tracer, case = study.tracer, study.case_set.base

    def signature(secret: _Secret, mask: int, bits: int | None) -> bytes | None:
        """The signature that the target claims to be good."""
        _, outcome = tracer.turned(*_with_bits(tracer, case, secret, mask, bits))
        claimed = (one for one in outcome.steps[-1:] if one.is_ok or one.status == WIPED)
        return next((one.value for one in claimed), None)

    secrets, usual = (_Secret.SEED, _Secret.EXPANDED_KEY, _Secret.NONCE), tracer.outcome(case)
    for secret, (name, fill), first in product(secrets, _FILLS.items(), range(_STRIPES)):
        mask = sum(secret.windows()[first::_STRIPES])
        filled = signature(secret, mask, fill)
        if _is_wiped(filled) and not _is_wiped(signature(secret, mask, None)):
            return secret, name
        if filled in (None, usual.steps[-1].value) or _is_wiped(filled):
            cause = f"wipes for {name}s in the {secret}, which it could not bring about"
            study.left_out[cause] += 1
    return None


def _is_wiped(signature: bytes | None) -> bool:
    """R or S is filled with a byte, or is a small constant such as the neutral point."""
    return bool(signature and min(len(set(signature[:32])), len(set(signature[32:]))) <= _FEW_BYTES)


def _is_rare(constant: int) -> bool:
    """The search finds a short one, and the runs of equal bits a plain one."""
    return (
        _RAREST_SEARCHED < constant < 2**_WIDEST - _RAREST_SEARCHED
        and (constant + 1) & constant != 0
    )


def _set_off(
    fired: Callable[[int, int | None], set[Place]], secret: _Secret, constants: Sequence[int]
) -> Iterator[tuple[Place, str]]:
    """Ordinary bits are the control: a check for faults may fire at any tampering."""
    windows, tries = secret.windows(), list[tuple[int, int, str]]()
    for (name, fill), first in product(_RUNS.items(), range(_STRIPES)):
        if fired(sum(stripe := windows[first::_STRIPES]), fill):
            tries += [(mask, fill, name) for mask in (*stripe, sum(stripe))]
    tries += [(2**256 - 1 << at, to_int(_TEXT) << at, "text") for at in range(0, secret.bits, 256)]
    for name, text in _ENCODED.items() if secret is _Secret.SEED else ():
        ends = (0, secret.bits - 8 * len(text))
        tries += [(256 ** len(text) - 1 << at, to_int(text) << at, name) for at in ends]
    for constant in constants:
        width = 32 if constant < 2**32 else _WIDEST
        starts = range(0, secret.bits - width + 1, width)
        tries += [(2**width - 1 << at, constant << at, hex(constant)) for at in starts]
    for mask, bits, name in tries:
        if places := fired(mask, bits):
            yield from product(places - fired(mask, None), [name])


def _with_bits(
    tracer: Tracer, case: Case, secret: _Secret, mask: int, bits: int | None
) -> tuple[Case, Patterns | None]:
    if secret is _Secret.SEED:
        return replace(case, seed=_filled(case.seed, mask, bits)), None
    signatures = (signature for _, signature in tracer.outcome(case).publics(case))
    steps = [
        _patterns(case.signing(number), signature, secret, mask, bits)
        for number, signature in zip(case.sequence.watched, signatures, strict=True)
    ]
    return case, Patterns(steps, anywhere=range(len(steps[0])))


def _patterns(
    signing: Signing, signature: bytes, secret: _Secret, mask: int, bits: int | None
) -> list[Pattern]:
    """Two for the halves of a hash, one for the nonce and one for R. Some may be empty.

    A nonce comes with a hash that reduces to it, since a reduction errs at its extreme results.
    """
    keys, message, dom = signing
    unused = Pattern(b"", b"")
    if secret is _Secret.EXPANDED_KEY:
        digest = hashlib.sha512(keys.seed).digest()
        return [*_halves(digest, _filled(digest, mask, bits)), unused, unused]
    if not signature:
        return [unused] * 4
    digest = hashlib.sha512(dom + keys.prefix + message).digest()
    if secret is _Secret.NONCES_HASH:
        return [*_halves(digest, _filled(digest, mask, bits)), unused, unused]
    nonce, commitment = keys.recover_nonce(message, signature, dom), unused
    if secret is _Secret.NONCE:
        other = to_int(_filled(to_bytes(nonce), mask, bits))
    else:  # S moves with the nonce while R, and so h, stays as it was.
        other = (nonce + to_int(_filled(signature[32:], mask, bits)) - to_int(signature[32:])) % L
        commitment = Pattern(base_times(other).encode(), signature[:32])
    wide = ((to_int(digest) + other - nonce) % 2**512).to_bytes(64, "little")
    return [*_halves(digest, wide), Pattern(to_bytes(nonce), to_bytes(other)), commitment]


def _halves(old: bytes, new: bytes) -> list[Pattern]:
    return [Pattern(old[:32], new[:32]), Pattern(old[32:], new[32:])]


def _filled(value: bytes, mask: int, bits: int | None) -> bytes:
    """With no `bits`, they are ordinary ones, which differ from value to value."""
    if bits is None:
        bits = to_int(hashlib.sha512(value).digest())
    return (to_int(value) & ~mask | bits & mask).to_bytes(len(value), "little")
