"""Inputs that are likely to break a wrong function. Nothing here is trusted: each is run for real.

Random inputs almost never carry through a full word. These do, because their limbs are extreme, or
because they were solved for a result whose limbs are.
"""

from collections.abc import Iterator
from random import Random

from edlab.proofs.calls import Case, Signature
from edlab.proofs.obligations import Lane
from edlab.proofs.solver import example
from edlab.target.contract import Shape

_SOLVER_TRIES = 4


def extreme_cases(signature: Signature, random: Random, count: int) -> list[Case]:
    """The largest, the smallest and a random case come first."""
    shape, lanes = signature.input, range(signature.lanes)
    cases = []
    for index in range(count):
        columns = [_operands(signature, random, index) for _ in lanes]
        limbs = range(len(shape.weights))
        cases.append([one[n][i] for n in range(signature.arity) for i in limbs for one in columns])
    return [*filter(signature.admits, cases)]


def solved_cases(signature: Signature, lane: Lane, random: Random) -> Iterator[Case]:
    """Cases from what a proof left in doubt. Fixing most inputs makes a product linear."""
    products = {letters for _, letters in signature.formula if len(letters) > 1}
    for case in extreme_cases(signature, random, 3 * _SOLVER_TRIES)[-_SOLVER_TRIES:]:
        free = set(range(signature.count if products else len(case)))
        if "aa" in products:
            free = set()
        fixed = {index: limb for index, limb in enumerate(case) if index not in free}
        for doubt in lane.doubts if free else ():
            found = example(lane.algebra, [*lane.facts, doubt], fixed)
            if found and signature.admits(new := [found.get(*pair) for pair in enumerate(case)]):
                yield new
        if not products:
            return


def _operands(signature: Signature, random: Random, index: int) -> list[list[int]]:
    shape, modulus = signature.input, signature.modulus
    if index < 3:
        picks = (max, min, lambda pair: random.randint(*pair))
        operands = [[*map(picks[index], shape.ranges)] for _ in range(signature.arity)]
        return [_clamp(shape, limbs) for limbs in operands]
    operands = [_clamp(shape, _extreme(shape, modulus, random)) for _ in range(signature.arity)]
    if index % 2:
        goal = signature.output.value(_extreme(signature.output, modulus, random))
        others = [shape.value(limbs) for limbs in operands[1:]]
        root = _solve(signature, others, goal) + modulus * random.randrange(3)
        if shape.holds(limbs := _split(shape, root)) or shape.holds(
            limbs := _split(shape, root % modulus)
        ):
            operands[0] = limbs
    return operands


def _extreme(shape: Shape, modulus: int, random: Random) -> list[int]:
    nudge = random.randint(-1, 1) * random.getrandbits(random.choice((1, 3, 6, 12)))
    if random.random() < 0.25:
        most = shape.value([high for _, high in shape.ranges])
        multiple = modulus * random.choice((1, 2, random.randint(0, most // modulus)))
        power = (
            random.choice(shape.weights) if random.random() < 0.5 else 1 << random.randrange(257)
        )
        if shape.holds(limbs := _split(shape, random.choice((multiple, power)) + nudge)):
            return limbs
    limbs, wild = [], random.choice((0, 0.2, 0.6))
    radices = [b // a for a, b in zip(shape.weights, shape.weights[1:], strict=False)]
    for (low, high), radix in zip(shape.ranges, [*radices, *radices[-1:], 2], strict=False):
        power = 1 << random.randrange(high.bit_length() + 1)
        limb = random.choice((0, low, high, high, radix - 1, high // 2, high // 2 + 1, power))
        limb += random.choice((0, 0, 0, 1, -1, nudge))
        limbs.append(random.randint(low, high) if random.random() < wild else limb)
    return [min(max(x, low), high) for x, (low, high) in zip(limbs, shape.ranges, strict=True)]


def _clamp(shape: Shape, limbs: list[int]) -> list[int]:
    if shape.below is None or shape.holds(limbs):
        return limbs
    value = shape.value(limbs)
    return _split(shape, shape.below - 1 - (~value & 15) if value >> 8 & 1 else value % shape.below)


def _split(shape: Shape, value: int) -> list[int]:
    limbs = []
    for weight in reversed(shape.weights):
        limb, value = divmod(value, weight)
        limbs.append(limb)
    return limbs[::-1]


def _solve(signature: Signature, others: list[int], goal: int) -> int:
    """An a for which the formula gives the goal, if the formula is linear in a or a square."""
    modulus = signature.modulus
    at_0, at_1, at_minus_1 = (signature.expected([a, *others]) for a in (0, 1, -1))
    if at_1 == at_0:
        return goal % modulus
    ratio = (goal - at_0) * pow(at_1 - at_0, -1, modulus) % modulus
    if at_1 != at_minus_1:
        return ratio
    root = pow(ratio, (modulus + 3) // 8, modulus)  # Both moduli are 5 modulo 8.
    is_root = root * root % modulus == ratio
    return root if is_root else root * pow(2, (modulus - 1) // 4, modulus) % modulus
