"""The registers and memory of a symbolic run. Each byte is a byte of some term."""

import struct

from edlab.binary.symbols import Architecture, Binary
from edlab.proofs import terms
from edlab.proofs.terms import OutsideError, StuckError, Term

# The address of every symbol that a file leaves to others. Nothing is loaded there.
NOWHERE = 0x0FF6_B5C0
_TEXT_RELOCATIONS, _FLAGS, _TEXT_FLAG = 22, 30, 4  # DT_TEXTREL, DT_FLAGS and DF_TEXTREL.


class Space:
    """Bytes by address. One that was never written is unknown."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.bytes: dict[int, tuple[Term, int]] = {}

    def write(self, address: int, term: Term) -> None:
        for index in range(term.width // 8):
            self.bytes[address + index] = term, index

    def read(self, address: int, size: int) -> Term:
        parts, end = [], address + size
        while address < end:
            term, first = self.bytes.get(address) or (self._unwritten(address), 0)
            count = 1
            while address + count < end and self.bytes.get(address + count) == (
                term,
                first + count,
            ):
                count += 1
            parts.append(terms.part(term, 8 * first, 8 * count))
            address += count
        return terms.join(parts)

    def _unwritten(self, address: int) -> Term:
        return terms.unknown(f"{self.name} {address:#x}", 8)


class Memory(Space):
    """A function may write its stack and its result, and read its arguments and constants too.

    Writable data is refused, since the file does not say what it holds at the time of a call.
    """

    def __init__(self, binary: Binary, result: range, stack: range) -> None:
        super().__init__("memory")
        self._binary, self._writable = binary, (result, stack)
        self._stack, self._deepest = stack, stack.stop

    def store(self, address: int, term: Term) -> None:
        last = address + term.width // 8 - 1
        if not any(address in area and last in area for area in self._writable):
            raise StuckError("it writes outside its result and its stack")
        if address in self._stack:
            self._deepest = min(self._deepest, address)
        self.write(address, term)

    def forget_stack_below(self, floor: int) -> None:
        """An interrupt or a signal may overwrite it at any time."""
        while self._deepest < min(floor, self._stack.stop):
            self.bytes.pop(self._deepest, None)
            self._deepest += 1

    def _unwritten(self, address: int) -> Term:
        if any(address in area for area in self._writable):
            return super()._unwritten(address)
        if byte := read_only(self._binary, address, 1):
            return terms.constant(byte[0], 8)
        raise OutsideError("it reads outside its arguments, its stack and its constants")


def constants(binary: Binary) -> list[tuple[int, bytes]]:
    """The address and content of all that the file fixes for good.

    Without a loader to fill them in, its tables of addresses are among that.
    """
    found = [(one.address, one.content) for one in binary.segments if not one.is_writable]
    tables = () if binary.section(".dynamic") else map(binary.section, (".got", ".data.rel.ro"))
    return found + [(one.address, one.content) for one in tables if one]


def has_relocated_code(binary: Binary) -> bool:
    dynamic = binary.section(".dynamic")
    entry = "<II" if binary.architecture is Architecture.ARM else "<QQ"
    tags = dict(struct.iter_unpack(entry, dynamic.content)) if dynamic else {}
    return _TEXT_RELOCATIONS in tags or bool(tags.get(_FLAGS, 0) & _TEXT_FLAG)


def read_only(binary: Binary, address: int, length: int) -> bytes:
    """Up to `length` bytes of code or constants."""
    for start, content in constants(binary):
        if start <= address < start + len(content):
            return content[address - start : address - start + length]
    return b""
