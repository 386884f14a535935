"""Where a shipped ELF file lies in memory, and where there is room for the lab's server beside it.

The emulated chip is made to measure. Its flash spans the file's code and ends with the server's.
Its RAM is the server's, and each stretch of the file's own RAM is a window onto the end of that.
"""

from dataclasses import dataclass

from edlab.binary.symbols import Binary, Segment
from edlab.core.errors import InputError
from edlab.traces.firmware.chips import Memory

MAX_BYTES = 1 << 24
MAX_WINDOWS = 8

_PAGE = 0x1000
_SERVER_FLASH, _SERVER_RAM = 0x4000, 0x20000
# A heap starts where the file's data ends.
_HEAP = 0x8000
_RAM_PLACES = range(0x7000_0000, 0xE000_0000, 4 * MAX_BYTES)


@dataclass(frozen=True)
class Window:
    """RAM at an address of the file's own, as it is when `main` begins."""

    address: int
    content: bytes


@dataclass(frozen=True)
class Layout:
    """`image` starts at `start`, and reaches up to the server's flash."""

    start: int
    image: bytes
    windows: tuple[Window, ...]
    server_flash: Memory
    server_ram: Memory

    def is_flash(self, address: int) -> bool:
        in_ram = any(0 <= address - one.address < len(one.content) for one in self.windows)
        return 0 <= address - self.start < len(self.image) and not in_ram


def _pages(start: int, size: int) -> range:
    return range(start - start % _PAGE, start + size + -(start + size) % _PAGE)


def _in_flash(binary: Binary) -> list[Segment]:
    """What is near the most code. Linker scripts often leave the code's own segment writable."""
    code = [section for section in binary.sections if section.is_code]
    home = max(code, key=lambda section: section.size).address if code else binary.entry

    def is_flash(one: Segment) -> bool:
        is_home = 0 <= home - one.address < one.size == len(one.content)
        return is_home or (not one.is_writable and abs(one.address - home) < MAX_BYTES)

    return [one for one in binary.segments if one.content and is_flash(one)]


def _ram_ranges(segments: list[Segment], flash: list[range]) -> list[range]:
    ranges: list[range] = []
    for one in sorted(segments, key=lambda one: one.address):
        pages = _pages(one.address, one.size)
        above = (code.start for code in flash if code.start >= pages.stop)
        pages = range(pages.start, min(pages.stop + _HEAP, *above, 1 << 32))
        if ranges and pages.start <= ranges[-1].stop:
            last = ranges.pop()
            pages = range(last.start, max(last.stop, pages.stop))
        ranges.append(pages)
    return ranges


def _filled(place: range, parts: list[tuple[int, bytes]], blank: bytes) -> bytes:
    memory = bytearray(blank * len(place))
    for address, content in parts:
        if address in place and address + len(content) <= place.stop:
            memory[address - place.start : address - place.start + len(content)] = content
    return bytes(memory)


def _overlap(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop


def of(binary: Binary) -> Layout:
    stored = _in_flash(binary)
    others = [one for one in binary.segments if one.size and one not in stored]
    flash = [_pages(one.address, len(one.content)) for one in stored]
    ram = _ram_ranges(others, flash)
    if not flash or any(_overlap(code, data) for code in flash for data in ram):
        raise InputError(
            f"{binary.path}: its code shares a 4 KiB page with its data, or it has none. "
            "The emulated board runs firmware that is linked for flash"
        )
    if len(ram) > MAX_WINDOWS or sum(map(len, ram)) > MAX_BYTES or max(map(len, flash)) > MAX_BYTES:
        raise InputError(
            f"{binary.path}: the limits are {MAX_BYTES >> 20} MiB of flash, and as much RAM in "
            f"{MAX_WINDOWS} places"
        )
    start, end = min(code.start for code in flash), max(code.stop for code in flash)
    for data in ram:
        if _overlap(data, range(end, end + _SERVER_FLASH)):
            end = data.stop
    taken = [range(start, end + _SERVER_FLASH), *ram]
    place = next(
        place
        for place in _RAM_PLACES
        if not any(_overlap(one, range(place - MAX_BYTES, place + 2 * MAX_BYTES)) for one in taken)
    )
    initial = [(one.address, one.content) for one in others]
    return Layout(
        start,
        _filled(range(start, end), [(one.address, one.content) for one in stored], b"\xff"),
        tuple(Window(data.start, _filled(data, initial, b"\0")) for data in ram),
        Memory(start=end, size=_SERVER_FLASH),
        Memory(start=place, size=_SERVER_RAM),
    )
