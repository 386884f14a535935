"""A t-test of each masked gadget alone, as it lies in the firmware, without noise.

    python gadget_leakage.py [TRACES]

Half of the traces have fixed secrets and half random ones, and all have fresh masks. Each kind of
leakage is tested apart. The surroundings are the worst that the rules allow: the caller's registers
hold masks, and an output's cells hold the first input's shares, the other way round.
"""

import sys
from dataclasses import dataclass
from functools import cache

import numpy as np
from firmware_kit import firmware

from edlab.binary import symbols
from edlab.traces.analysis import ttest
from edlab.traces.analysis.moments import Accumulator, welch
from edlab.traces.emulator.lockstep import MOST_LANES, Replay
from edlab.traces.emulator.machine import COMPONENTS, STATUS, Apart
from edlab.traces.emulator.signer import Signer
from edlab.traces.firmware.device import Phase

FIXED = (0, 2**64 - 1, 0x243F6A8885A308D3)
RAM_WORDS = 96  # Four for each argument, and then the stack.


def rotated(x, count):
    return x >> np.uint64(count) | x << np.uint64(64 - count)


def sigma(*counts, shift=None):
    def function(a):
        terms = [rotated(a, count) for count in counts] + ([a >> np.uint64(shift)] if shift else [])
        return np.bitwise_xor.reduce(terms)

    return ("out in", function)


# Each gadget's arguments, and the value that it leaves in the first, or the first two together.
GADGETS = {
    "share": ("out plain fresh", lambda value: value),
    "refresh": ("out in fresh", lambda a: a),
    "open": ("word first second", lambda a: a & np.uint64(2**32 - 1)),
    "choose": ("out in in in", lambda s, b, c: s & b | ~s & c),
    "majority": ("out in in in", lambda a, b, c: a & b | a & c | b & c),
    "carry_save": ("in out in in", lambda a, b, c: a + b + c),
    "add": ("in in carry fresh", lambda a, b, carry: a + b + (carry & np.uint64(1))),
    "big_sigma0": sigma(28, 34, 39),
    "big_sigma1": sigma(14, 18, 41),
    "small_sigma0": sigma(1, 8, shift=7),
    "small_sigma1": sigma(19, 61, shift=6),
}
# These two handle one value in the clear. They must show it only in samples that no mask moves.
IN_THE_CLEAR = ("share", "open")


@cache
def recorded(target):
    signer = Signer(firmware(target), Phase.ALL)
    signer.start(bytes(32), b"", bytes(32))
    start = signer.machine.save()
    return signer.machine, start, signer.record(1_000_000).addresses


def halves(values):
    return values.view(np.uint32).reshape(-1, 2)


def joined(cells):
    return np.ascontiguousarray(cells[:, 0::2] ^ cells[:, 1::2]).view(np.uint64)[:, 0]


@dataclass
class Result:
    """Kinds × samples: |t| at each order, and whether the fixed class has one value."""

    first: np.ndarray
    second: np.ndarray
    is_unmasked: np.ndarray
    threshold: float

    def kinds(self, t):
        return {name for name, row in zip(COMPONENTS, t, strict=True) if row.max() > self.threshold}


class Gadget:
    def __init__(self, name, target="edlab:masked"):
        self.name, (roles, self.function) = name, GADGETS[name]
        self.roles = roles.split()
        machine, start, addresses = recorded(target)
        address = symbols.load(firmware(target).elf).symbol(f"edlab_gadget_{name}").address
        machine.restore(start)
        arrival = int(np.flatnonzero(addresses == address)[0])
        machine.record(arrival, keep=False)
        length = int(np.argmax(addresses[arrival:] == machine.register(14) - 1))
        self.blank = machine.state()[: STATUS + 1 + RAM_WORDS]
        self.blank[:4] = machine.chip.ram.start + 16 * np.arange(4)
        self.blank[13] = machine.chip.ram.start + 4 * RAM_WORDS

        whole = machine.state()
        whole[: len(self.blank)] = state = self.states(np.random.default_rng(0), 1, None)[0][0]
        machine.set_state(whole)
        recording = machine.record(length, Apart())
        self.replay = Replay(machine, recording, np.ones(length, np.bool_))
        assert np.array_equal(self.replay.trace(state), recording.samples)

    def states(self, rng, count, fixed, masked=True):
        """States at the gadget's entry, and the secrets in them."""
        states, secrets = np.tile(self.blank, (count, 1)), []
        cells = states[:, STATUS + 1 :][:, :16].reshape(count, 4, 4).swapaxes(0, 1)
        masks = rng.integers(2**32 if masked else 1, size=(4, count, 4), dtype=np.uint32)
        for role, cell, mask in zip(self.roles, cells, masks, strict=False):
            if role in ("in", "plain", "carry", "first"):
                drawn = rng.integers(2**64, size=count, dtype=np.uint64)
                secrets.append(drawn if fixed is None else np.full(count, fixed, np.uint64))
            if role == "in":
                cell[:, 0::2], cell[:, 1::2] = mask[:, :2], mask[:, :2] ^ halves(secrets[-1])
            elif role == "carry":  # Its mask is bit 0 of fresh[2], as in masked_add.
                cell[:, 0] = masks[3, :, 2] & 1
                cell[:, 1] = cell[:, 0] ^ halves(secrets[-1])[:, 0] & 1
            elif role == "plain":
                cell[:, :2] = halves(secrets[-1])
            elif role == "second":
                cell[:, 0] = masks[1, :, 0] ^ halves(secrets[-1])[:, 0]
            else:
                cell[:] = mask
        if "out" in self.roles and "in" in self.roles:
            cells[self.roles.index("out")] = cells[self.roles.index("in")][:, [1, 0, 3, 2]]
        states[:, 4:12] = np.hstack(masks[:, :, :2])
        return states, secrets

    def outputs(self, states):
        return self.replay.ends(states)[:, STATUS + 1 :][:, :16]

    def value(self, cells):
        if self.name == "open":
            return cells[:, 0]
        return joined(cells[:, :4]) + (joined(cells[:, 4:8]) if self.name == "carry_save" else 0)

    def t_test(self, traces, fixed, masked=True):
        rng, samples = np.random.default_rng(fixed), len(COMPONENTS) * self.replay.samples
        accumulator = Accumulator(2, samples, order=4)
        for start in range(0, traces // 2, MOST_LANES):
            count = min(MOST_LANES, traces // 2 - start)
            for label, secret in enumerate((fixed, None)):
                states, secrets = self.states(rng, count, secret, masked)
                if start == 0:
                    assert (self.value(self.outputs(states)) == self.function(*secrets)).all()
                self.replay.add_powers(states, 0, 0, *accumulator.rows_to_add_to(label, count))
        moments = accumulator.moments()
        rows = (abs(welch(moments, 1)), abs(welch(moments, 2)), moments.central[0][0] == 0)
        shaped = (row.reshape(len(COMPONENTS), -1) for row in rows)
        return Result(*shaped, ttest.threshold(samples, traces // 2))

    def secret_t(self, result):
        return result.first * ~(result.is_unmasked & (self.name in IN_THE_CLEAR))


if __name__ == "__main__":
    count, failed = int(sys.argv[1]) if sys.argv[1:] else 1_000_000, False
    for gadget in map(Gadget, GADGETS):
        results = [gadget.t_test(count, fixed) for fixed in FIXED]
        largest = max(gadget.secret_t(one).max() for one in results)
        second = set().union(*(one.kinds(one.second * ~one.is_unmasked) for one in results))
        failed |= largest > results[0].threshold
        print(
            f"{gadget.name}: {gadget.replay.samples} instructions, "
            f"{len(FIXED)} x {count:,} traces, "
            f"max |t| {largest:.1f} of {results[0].threshold:.1f} allowed; "
            f"second order by {', '.join(sorted(second)) or 'nothing'}",
            flush=True,
        )
    sys.exit(int(failed))
