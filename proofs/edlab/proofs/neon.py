"""ARMv7's NEON arithmetic, lane by lane, since SLEIGH leaves it opaque.

Loads, stores, moves and bitwise operations of whole registers stay with SLEIGH, whose registers
these share. Any other vector instruction is refused, since SLEIGH passes over some in silence.
"""

import re
from collections.abc import Callable
from functools import partial

from edlab.proofs import terms
from edlab.proofs.terms import StuckError, Term, binary, constant, extend, join, part, widen
from edlab.proofs.vector import Processor

_NAME = re.compile(r"v(add|sub|mul|mull|mlal|movn|mov|shl|shr|sra)\.([isu])(8|16|32|64)")
_OPERANDS = re.compile(r"[dq]\d+(, [dq]\d+)*(, #\w+)?")
_CORE = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12"}
_SHIFTS = ("shl", "shr", "sra")
_FOR_SLEIGH = re.compile(
    r"v(ldr|str|push|pop|ldm\w*|stm\w*) .*|v(ld|st)1\.\d+ \{[d\d, ]+\}.*"
    r"|v(and|orr|eor|mov|mov\.f32|mov\.f64) [\w, ]+|[^v].*"
)


def decode(mnemonic: str, operands: str) -> Callable[[Processor], None] | None:
    """What runs the instruction, if it is one for this module."""
    if _FOR_SLEIGH.fullmatch(f"{mnemonic} {operands}"):
        return None
    if mnemonic == "vmov.32":
        to, source = operands.split(", ")
        return partial(_move_word, to, source)
    name = _NAME.fullmatch(mnemonic)
    is_plain = name and ("#" in operands) == (name[1] in ("mov", *_SHIFTS))
    if not (name and is_plain and _OPERANDS.fullmatch(operands)):
        raise StuckError("the instruction is not modelled")
    return partial(_run, name[1], name[2] == "s", int(name[3]), operands.split(", "))


def _move_word(to: str, source: str, processor: Processor) -> None:
    """Between a core register and a lane, such as d17[1]."""
    register, index = re.findall(r"\w+", to if "[" in to else source)
    words = _lanes(processor.get(register), 2)
    if "[" in to:
        words[int(index)] = processor.get(_CORE.get(source, source))
        processor.put(register, join(words))
    else:
        processor.put(_CORE.get(to, to), words[int(index)])


def _run(name: str, signed: bool, width: int, operands: list[str], processor: Processor) -> None:
    number = int(operands[-1][1:], 0) if operands[-1][0] == "#" else 0
    old, *sources = (processor.get(one) for one in operands if one[0] != "#")
    count = (sources or [old])[0].width // width
    columns = zip(*(_lanes(one, count) for one in (old, *sources)), strict=True)
    lanes = [_lane(name, signed, number, *column) for column in columns]
    for lane in lanes:
        lane.at = lane.at or processor.at
    processor.put(operands[0], join(lanes))


def _lanes(a: Term, count: int) -> list[Term]:
    return [part(a, low, a.width // count) for low in range(0, a.width, a.width // count)]


def _lane(name: str, signed: bool, number: int, old: Term, *sources: Term) -> Term:
    right = terms.shift_signed if signed else terms.shift_right
    match name:
        case "mov":
            return constant(number, old.width)
        case "movn":
            return part(sources[0], 0, old.width)
        case "shl":
            return terms.shift_left(sources[0], number)
        case "shr":
            return right(sources[0], number)
        case "sra":
            return binary("add", old, right(sources[0], number))
        case "mull" | "mlal":
            product = binary("mul", *((extend if signed else widen)(x, old.width) for x in sources))
            return binary("add", old, product) if name == "mlal" else product
    return binary(name, *sources)
