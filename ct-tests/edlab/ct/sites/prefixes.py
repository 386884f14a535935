"""Sign messages that hold the target's own constants, to open a gate with a real input."""

import re
from collections.abc import Iterator
from itertools import product

from edlab.binary import flow, symbols
from edlab.binary.flow import Instruction
from edlab.ct.sites import hidden, sequences
from edlab.ct.sites.buffer import Source
from edlab.ct.sites.gates import Gates
from edlab.ct.sites.wire import Place

_STRING = re.compile(rb"[\t\n -~]{3,64}")
_CONSTANT = re.compile(r", (0x[0-9a-f]+|\d)$")
_LENGTH, _MOST_TAKEN_ON = 128, 12
# A field may follow a header. That of TLS 1.3's signed texts is 64 spaces.
_HEADERS = (*(bytes(size) for size in (1, 2, 3, 4, 5, 6, 8, 12, 16, 32)), b" " * 64)


def try_constants(gates: Gates) -> None:
    """Have the study take on the messages that run new code.

    A test for the signer's own public key makes no gate, since that key is tainted.
    """
    study = gates.study
    places = {at for gate in gates.found if gate.source is Source.MESSAGE for at in gate.stack}
    words = [word for place in sorted(places) for word in _compared(place)]
    for module in sorted({place.module for place in places}):
        data = symbols.load(module).section(".rodata")
        words += _STRING.findall(data.content) if data else []
    words = list(dict.fromkeys(words))
    texts = [study.case_set.base.signing(0).keys.public_key]
    texts += (text for word in words for text in (word.ljust(_LENGTH, b"\0"), word))
    texts += ((header + word).ljust(_LENGTH, b"\0") for header in _HEADERS for word in words)
    most = hidden.most_calls(study) - 1
    tries = list(product(texts, study.case_set.calls))[:most]
    swept, probes = (
        study.case_set.case(sequences.of_texts(tries).watching(())),
        hidden.watches(study),
    )
    study.tracer.idle()
    steps = sorted(set(hidden.reached(study.tracer.engine, swept, probes).values()) - {0})
    for step in steps[:_MOST_TAKEN_ON]:
        study.take_on(sequences.of_texts([tries[step - 1]]), is_swept=True)


def _compared(place: Place) -> Iterator[bytes]:
    """A compiler cuts a short string into constants, which lie on the path where all are equal."""
    binary = symbols.load(place.module)
    function = flow.function_around(binary, place.offset) or range(0)
    listed = {one.address: one for one in flow.reachable(binary, function)}
    for at in filter(lambda at: _constant(listed[at]), sorted(listed)):
        word = b""
        for _ in range(_LENGTH):
            if not ((one := listed.get(at)) and one.successors):
                break
            word, at = word + _constant(one), one.successors[-(one.mnemonic == "je")]
        yield word[:_LENGTH]


def _constant(one: Instruction) -> bytes:
    found = one.mnemonic in ("cmp", "xor", "movabs") and _CONSTANT.search(one.operands)
    return int(found[1], 0).to_bytes(8, "little").rstrip(b"\0") or b"\0" if found else b""
