"""Which functions could an x86-64 program have put in the place of one that it calls by pointer?

Two addresses are rivals if the code can bring each to one destination: a variable, a field, or the
result of one function, such as the resolver of an IFUNC. So are the entries of two rival tables.
"""

import re
import struct
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache

from edlab.binary import flow
from edlab.binary.flow import Flow, Instruction
from edlab.binary.symbols import Binary

# LEA or MOV, between a 64-bit register and an address that is relative to the instruction.
_MENTION = re.compile(
    rb"[\x48\x4c][\x89\x8b\x8d][\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=(....))", re.S
)
_MENTION_BYTES = 7
_MOST_STEPS, _LARGEST_TABLE = 48, 512
_KEPT_BY_A_CALL = {"rbx", "rbp", "r12", "r13", "r14", "r15"}

# A variable's address, or the start of a function with an operand of it.
_Destination = int | tuple[int, str]


def of(binary: Binary, function: int) -> list[int]:
    """The starts of the rivals of the function that starts here."""
    index = _index(binary)
    found = {*index.rivals(function), *index.in_rival_tables(function)} - {function}
    return sorted(one for one in found if _start_of(binary, one) == one)


def _start_of(binary: Binary, address: int) -> int | None:
    function = flow.function_around(binary, address)
    return function.start if function else None


class _Index:
    """`_pointers` has the first value of each variable, and `_holders` the reverse.

    `_mentions` has the instructions that name each address.
    """

    def __init__(self, binary: Binary) -> None:
        self._binary = binary
        named = {symbol.name: symbol.address for symbol in binary.symbols}
        self._pointers = {
            slot: named.get(value, 0) if isinstance(value, str) else value
            for slot, value in flow.pointers(binary).items()
        }
        self._holders: dict[int, list[int]] = defaultdict(list)
        self._mentions: dict[int, list[int]] = defaultdict(list)
        self._flows_of: dict[int, set[tuple[int, _Destination]]] = {}
        for slot, value in self._pointers.items():
            self._holders[value].append(slot)
        for section in (one for one in binary.sections if one.is_code):
            for found in _MENTION.finditer(section.content):
                at = section.address + found.start()
                self._mentions[at + _MENTION_BYTES + struct.unpack("<i", found[1])[0]].append(at)

    def rivals(self, value: int) -> Iterator[int]:
        slots = self._holders.get(value, [])
        ours: set[_Destination] = {*slots}
        for function in self._functions_naming(value, *slots):
            ours.update(to for taken, to in self._flows(function) if taken == value)
        for to in ours:
            if isinstance(to, int) and to in self._pointers:
                yield self._pointers[to]
            for function in self._functions_naming(to) if isinstance(to, int) else [to[0]]:
                yield from (taken for taken, other in self._flows(function) if other == to)

    def in_rival_tables(self, function: int) -> Iterator[int]:
        for slot in self._holders.get(function, ()):
            table = self._known[bisect_right(self._known, slot) - 1]
            for rival in self.rivals(table) if 0 <= slot - table < _LARGEST_TABLE else ():
                yield self._pointers.get(rival + slot - table, 0)

    @cached_property
    def _known(self) -> list[int]:
        """The addresses that the program takes, of which one starts each table."""
        return sorted({0, *self._mentions, *self._holders})

    def _functions_naming(self, *addresses: int) -> set[int]:
        places = (at for address in addresses for at in self._mentions.get(address, ()))
        return {start for at in places if (start := _start_of(self._binary, at))}

    def _flows(self, start: int) -> set[tuple[int, _Destination]]:
        """Each address that a function takes, with each destination that it may come to."""
        if start not in self._flows_of:
            function = flow.function_around(self._binary, start) or range(0)
            listed = {one.address: one for one in flow.listing(self._binary, start, function.stop)}
            self._flows_of[start] = {
                (value, to if isinstance(to, int) else (start, to))
                for one in listed.values()
                if (value := self._taken_by(one))
                for to in _destinations(listed, one)
            }
        return self._flows_of[start]

    def _taken_by(self, one: Instruction) -> int | None:
        if one.mnemonic == "lea":
            return one.named_address
        is_load = one.mnemonic == "mov" and one.operands.endswith("]")
        return self._pointers.get(one.named_address or 0) if is_load else None


_index = lru_cache(maxsize=16)(_Index)


def _destinations(listed: dict[int, Instruction], first: Instruction) -> Iterator[int | str]:
    """Follow what an instruction puts in a register, through copies, to its stores and returns."""
    states = [(first.end, frozenset([first.operands.partition(",")[0]]))]
    for at, holders in states:
        if len(states) > _MOST_STEPS or not (one := listed.get(at)):
            continue
        target, _, source = one.operands.partition(", ")
        is_copy = source in holders and one.mnemonic.startswith(("mov", "cmov"))
        now = holders
        if one.flow is Flow.RETURN and "rax" in holders:
            yield "rax"
        elif is_copy and "[" in target:
            yield one.named_address or target
        elif is_copy:
            now = holders | {target}
        elif one.flow is Flow.CALL:
            now = holders & _KEPT_BY_A_CALL
        elif not one.mnemonic.startswith(("cmov", "cmp", "test", "push")):
            now = holders - {_whole(target)}
        states += [(to, now) for to in one.successors if now and (to, now) not in states]


def _whole(register: str) -> str:
    return re.sub(r"^e", "r", register).removesuffix("d")
