"""The emulator's time limit."""

import mmap

from edlab.binary import cpus
from edlab.binary.emulator import Emulator

START, LOOP, NOTHING = 0x2000, b"\xfe\xe7", b"\x00\xbf"


def test_a_time_limit_ends_an_endless_loop_and_nothing_else():
    emulator = Emulator(cpus.CORTEX_M["cortex-m4"], mmap.mmap(-1, 1 << 22))
    emulator.write(START, NOTHING + NOTHING + LOOP + NOTHING)
    assert emulator.reaches(START | 1, START + 2, 600)
    assert not emulator.reaches(START | 1, START + 6, 0.05)
    assert emulator.ending is None
