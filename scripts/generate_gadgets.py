"""Write the masked gadgets of impl/src/masked/gadgets.h as Thumb-2 assembly.

Each gadget below is a list of operations on words, every one of which is independent of the
secrets. The assembler gives each result a register, and puts one instruction before each operation
that zeroes all that the operation will drive: its destination and both operands of the ALU, or the
bus and the register or RAM cell. Every transition is then from zero or to zero, and leaks no more
than one word does.

Usage: python3 scripts/generate_gadgets.py [FILE]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

# r0 to r3 hold the arguments, and both ip and the top of the stack hold zero.
REGISTERS = ("r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "lr")
HALVES = SHARES = (0, 1)

HEAD = """\
/* Written by scripts/generate_gadgets.py. Do not edit. */
/* clang-format off */
#include "masked/gadgets.h"

#if HAVE_MASKED && GADGETS_IN_ASSEMBLY

#pragma GCC diagnostic ignored "-Wunused-parameter"
"""


@dataclass(frozen=True)
class Word:
    """The result of the operation with this number. As a second operand it may be shifted."""

    number: int
    shift: str = ""

    def __lshift__(self, count: int) -> "Word":
        return replace(self, shift=f"lsl #{count}")

    def __rshift__(self, count: int) -> "Word":
        return replace(self, shift=f"lsr #{count}")


Masked = tuple[Word, Word]


class Assembler:
    """Straight-line code. In a template, {r} is the result and {0} and {1} are the sources."""

    def __init__(self) -> None:
        self._operations: list[tuple[str, tuple[Word, ...]]] = []

    def emit(self, template: str, *sources: Word) -> Word:
        self._operations.append((template, sources))
        return Word(len(self._operations) - 1)

    def compute(self, name: str, a: Word, b: Word) -> Word:
        shift = f", {b.shift}" if b.shift else ""
        return self.emit(f"and {{r}}, ip, ip; {name} {{r}}, {{0}}, {{1}}{shift}", a, b)

    def shifted(self, a: Word) -> Word:
        name, count = a.shift.split()
        return self.emit(f"and {{r}}, ip, ip; {name} {{r}}, {{0}}, {count}", a)

    def load(self, argument: int, index: int) -> Word:
        return self.emit(f"ldr {{r}}, [sp]; ldr {{r}}, [r{argument}, #{4 * index}]")

    def store(self, argument: int, index: int, value: Word) -> None:
        cell = f"[r{argument}, #{4 * index}]"
        self.emit(f"str ip, {cell}; str {{0}}, {cell}", value)

    def read(self, argument: int, half: int) -> Masked:
        return self.load(argument, 2 * half), self.load(argument, 2 * half + 1)

    def write(self, argument: int, half: int, value: Masked) -> None:
        for share in SHARES:
            self.store(argument, 2 * half + share, value[share])

    def xor(self, a: Masked, b: Masked) -> Masked:
        return self.compute("eor", a[0], b[0]), self.compute("eor", a[1], b[1])

    def xor_product(self, c: Masked, x: Masked, y: Masked) -> Masked:
        """c XOR (x AND y), for independent inputs. Its mask is c's XOR (x's mask AND y).

        Each product is of two independent shares, and c's share covers their sums.
        """
        sums = list(c)
        for i in reversed(SHARES):
            for j in (i, 1 - i):
                sums[i] = self.compute("eor", sums[i], self.compute("and", x[i], y[j]))
        return sums[0], sums[1]

    def lines(self) -> list[str]:
        """A result never takes the register of one of its sources, since it is zeroed first."""
        last_use = {
            source.number: number
            for number, (_, sources) in enumerate(self._operations)
            for source in sources
        }
        places: dict[int, str] = {}
        body = []
        for number, (template, sources) in enumerate(self._operations):
            if "{r}" in template:
                taken = {place for word, place in places.items() if last_use[word] >= number}
                places[number] = next(name for name in REGISTERS if name not in taken)
            body.append(template.format(*(places[s.number] for s in sources), r=places.get(number)))
        used = [name for name in REGISTERS if name in places.values()]
        saved = ", ".join(used)
        return [
            f"push {{{saved}}}; mov ip, #0; push {{ip}}",
            *body,
            *(f"and {name}, ip, ip" for name in used),
            f"pop {{ip}}; pop {{{saved}}}; bx lr",
        ]


def left(value: Masked, count: int) -> Masked:
    return value[0] << count, value[1] << count


def share(code: Assembler) -> None:
    """No instruction changes one wire by the value and another by the mask, so that a leakage test
    can tell what it sees of a public value from what it sees of a secret."""
    for half in HALVES:
        mask = code.load(2, half)
        code.store(0, 2 * half, mask)
        value = code.load(1, half)
        template = "and {r}, ip, ip; tst {0}, ip; eor {r}, {0}, {1}; tst {0}, ip"
        masked = code.emit(template, value, mask)
        code.emit("tst ip, ip; ldr {0}, [sp]", value)
        code.store(0, 2 * half + 1, masked)


def refresh(code: Assembler) -> None:
    for half in HALVES:
        mask = code.load(2, half)
        code.write(0, half, code.xor(code.read(1, half), (mask, mask)))


def open_(code: Assembler) -> None:
    """As in `share`, the instructions that move the result move nothing else."""
    template = "and {r}, ip, ip; tst {0}, {1}; eor {r}, {0}, {1}"
    value = code.emit(template, code.load(1, 0), code.load(2, 0))
    code.store(0, 0, value)
    code.emit("ldr {0}, [sp]", value)


def choose(code: Assembler, *, by_majority: bool = False) -> None:
    """The majority is b where a and c differ, and c elsewhere."""
    for half in HALVES:
        selector, c = code.read(1, half), code.read(3, half)
        if by_majority:
            selector = code.xor(selector, c)
        code.write(0, half, code.xor_product(c, code.xor(code.read(2, half), c), selector))


def carry_save(code: Assembler) -> None:
    """The XOR of three words, and their majority shifted left.

    The mask of the bit that is shifted out masks the zero that is shifted in. The high half waits
    in the output, for lack of registers.
    """
    for half in reversed(HALVES):
        c = code.read(3, half)
        differs = code.xor(code.read(0, half), c)
        b = code.read(2, half)
        code.write(0, half, code.xor(differs, b))
        low = code.xor_product(c, code.xor(b, c), differs)
        if half:
            code.write(1, half, low)
    high = code.read(1, 1)
    spare = code.shifted(high[0] >> 31)
    code.write(1, 0, code.xor((spare, spare), left(low, 1)))
    tops = code.shifted(low[0] >> 31), code.shifted(low[1] >> 31)
    code.write(1, 1, code.xor(tops, left(high, 1)))


def add(code: Assembler) -> None:
    """Kogge and Stone's adder, a half at a time.

    `generate` keeps its fresh mask, changed only by what is independent of it. Each new `propagate`
    takes its mask from a guard, and the old one's mask is the next guard, so the three stay
    independent (Daemen, "Changing of the guards", 2017). A third fresh word makes the shifted
    `propagate` independent of the one that it multiplies.
    """
    for half in HALVES:
        x, y, mask = code.read(0, half), code.read(1, half), code.load(3, half)
        generate = code.xor_product((mask, mask), x, y)
        propagate, guard = code.xor(x, y), x[0]
        carry = code.read(2, 0)
        code.write(0, half, code.xor(propagate, carry))
        generate = code.xor_product(generate, propagate, carry)
        for span in (1, 2, 4, 8):
            generate = code.xor_product(generate, propagate, left(generate, span))
            mask = code.load(3, 2)
            lower = code.xor((mask, mask), left(propagate, span))
            propagate, guard = code.xor_product((guard, guard), propagate, lower), propagate[0]
        generate = code.xor_product(generate, propagate, left(generate, 16))
        code.write(0, half, code.xor(code.read(0, half), left(generate, 1)))
        code.write(2, 0, (code.shifted(generate[0] >> 31), code.shifted(generate[1] >> 31)))


def sigma(code: Assembler, rotations: tuple[int, ...], shift: int = 0) -> None:
    """One share at a time. The XOR of rotations to the right, and perhaps of a shift."""
    for i in SHARES:
        halves = [code.load(1, 2 * half + i) for half in HALVES]
        for half in HALVES:
            terms = []
            for count in rotations:
                near = (half + count // 32) % 2
                terms += [halves[near] >> count % 32, halves[1 - near] << -count % 32]
            if shift:
                terms += [halves[half] >> shift, halves[1] << 32 - shift][: 2 - half]
            total = code.shifted(terms[0])
            for term in terms[1:]:
                total = code.compute("eor", total, term)
            code.store(0, 2 * half + i, total)


_TWO = "masked64 *r, const masked64 *a"
_B_AND_C = "const masked64 *b, const masked64 *c"
GADGETS: dict[str, Callable[[Assembler], None]] = {
    "share(masked64 *r, const uint32_t value[2], const uint32_t fresh[2])": share,
    f"refresh({_TWO}, const uint32_t fresh[2])": refresh,
    "open(uint32_t *r, const uint32_t *first, const uint32_t *second)": open_,
    f"choose(masked64 *r, const masked64 *selector, {_B_AND_C})": choose,
    f"majority({_TWO}, {_B_AND_C})": partial(choose, by_majority=True),
    f"carry_save(masked64 *sum, masked64 *carry, {_B_AND_C})": carry_save,
    "add(masked64 *sum, const masked64 *addend, masked32 *carry, const uint32_t fresh[3])": add,
    f"big_sigma0({_TWO})": partial(sigma, rotations=(28, 34, 39)),
    f"big_sigma1({_TWO})": partial(sigma, rotations=(14, 18, 41)),
    f"small_sigma0({_TWO})": partial(sigma, rotations=(1, 8), shift=7),
    f"small_sigma1({_TWO})": partial(sigma, rotations=(19, 61), shift=6),
}
FLUSH = [
    *(f"mov {name}, #0" for name in ("r0", "r1", "r2", "r3", "ip")),
    "umlal r0, r1, r2, r3",
    "push {ip}; pop {ip}; bx lr",
]


def function(prototype: str, lines: list[str]) -> str:
    body = "".join(f'    __asm__("{line}");\n' for line in lines)
    return f"\nASSEMBLY void gadget_{prototype} {{\n{body}}}\n"


def source() -> str:
    text = HEAD
    for prototype, write in GADGETS.items():
        write(code := Assembler())
        text += function(prototype, code.lines())
    return text + function("flush(void)", FLUSH) + "\n#endif\n"


if __name__ == "__main__":
    default = Path(__file__).resolve().parents[1] / "impl/src/gadgets_thumb2.c"
    (Path(sys.argv[1]) if sys.argv[1:] else default).write_text(source())
