"""Find the fixed message that a load signs for itself, as in FIPS 140-3's pairwise test of a key.

Anyone who may ask for signatures could get that one too. So it is as public as the others, and
may be verified in variable time. It never leaves the target, and is found by its nonce's hash,
whose block holds the key's prefix and then the message.
"""

import hashlib
from dataclasses import replace
from itertools import pairwise

from edlab.ct.sites.buffer import Mode, Pattern, Patterns
from edlab.ct.sites.cases import Case, Pair
from edlab.ct.sites.tracer import Tracer


def message(tracer: Tracer, pair: Pair) -> bytes | None:
    """The pair loads a key and signs. Both of its loads must come to the message's S."""
    _run(tracer, pair[0], Mode.GLEAN, pair[0].signing(0).keys.prefix)
    for text in dict.fromkeys(tracer.buffer.gleaned()):
        if all(_is_signed(tracer, replace(case, self_test=text)) for case in pair):
            return text
    return None


def is_verified(tracer: Tracer, case: Case) -> bool:
    """Whether its load hashes R, A and the message again once it has S, as a verifier does.

    To sign a second time, it would hash the prefix in between.
    """
    signature, (keys, text, _) = case.own_signature(0), case.signing(0)
    challenge = hashlib.sha512(signature[:32] + keys.public_key + text).digest()
    nonce = hashlib.sha512(keys.prefix + text).digest()
    _run(tracer, case, Mode.FIND, signature[32:], challenge[:32], nonce[:32])
    numbers = [number for _, _, _, number, *_ in tracer.buffer.notes()]
    return (0, 1) in pairwise(numbers)


def _is_signed(tracer: Tracer, case: Case) -> bool:
    _run(tracer, case, Mode.FIND, case.own_signature(0)[32:])
    return bool(tracer.buffer.notes())


def _run(tracer: Tracer, case: Case, mode: Mode, *values: bytes) -> None:
    """Look for values in the load alone."""
    steps = [list(map(Pattern, values, values)), [Pattern(b"", b"")] * len(values)]
    tracer.buffer.order(mode, Patterns(steps, anywhere=range(len(values))))
    tracer.engine.run(case)
