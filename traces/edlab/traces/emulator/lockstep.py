"""A path that Unicorn has recorded, replayed for many states of the machine at once.

emulator/lockstep.c does the work. It is a second emulator, so its user must hold it to the first.
"""

import ctypes
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from edlab.build.assets import asset
from edlab.build.toolchain import Toolchain
from edlab.core.hashes import digest
from edlab.traces.emulator import lowering
from edlab.traces.emulator.decode import NO_DETAIL
from edlab.traces.emulator.machine import COMPONENTS, KINDS, STATUS, Leakage, Machine, Recording
from edlab.traces.emulator.native import SLOT_NOT_EXECUTED, SLOT_PLACE
from edlab.traces.store import Array

MOST_LANES, TAINT_LANES = 256, 16

_WIDTH, _NOISE_VECTORS = 16, 1024
_OPERATION = np.dtype([*((name, np.uint8) for name in ("code", "to", "a", "b")), ("k", np.uint32)])
_INSTRUCTION = np.dtype([("effect", "u8"), ("detail", "u8"), ("first", "u4"), ("end", "u4")])


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class _Taint(ctypes.Structure):
    _fields_ = (
        *_fields(ctypes.c_void_p, "public slots registers ram samples"),
        ("public_bytes", ctypes.c_uint64),
        ("wires", ctypes.c_bool * 16),
    )


class _Job(ctypes.Structure):
    _fields_ = (
        *_fields(ctypes.c_void_p, "operations instructions path is_kept flash slots ram"),
        *_fields(ctypes.c_void_p, "noise is_real traces pivots"),
        ("sums", ctypes.c_void_p * 4),
        ("taint", ctypes.POINTER(_Taint)),
        *_fields(ctypes.c_uint64, "steps samples"),
        *_fields(ctypes.c_uint32, "vectors kinds sets_pivots"),
        *_fields(ctypes.c_uint32, "flash_start flash_size ram_start ram_size"),
    )


@cache
def _library() -> ctypes.CDLL:
    """It is built for this very processor, whose features are therefore part of the cache's key."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    features = digest(sorted({one for one in lines if one.startswith(("flags", "Features"))}))
    flags = ["-std=gnu11", "-O2", "-fPIC", "-march=native", "-Wno-psabi", f"-DCPU={features}"]
    flags.append("-fno-builtin")  # Else short loops become calls of memset and memcpy.
    toolchain = Toolchain.default()
    sources = [asset(f"traces/emulator/{name}.c") for name in ("lockstep", "taint")]
    objects = toolchain.compile(sources, flags)
    library = ctypes.CDLL(str(toolchain.link(objects, ["-shared"], name="lockstep.so")))
    library.lockstep_run.restype = ctypes.c_bool
    return library


def _aligned(rows: int, columns: int, dtype: type) -> Array:
    spare: Array = np.zeros(rows * columns + _WIDTH, dtype)
    return spare[-spare.ctypes.data // 4 % _WIDTH :][: rows * columns].reshape(rows, columns)


class Replay:
    """The machine stands where the recording ended. `is_kept` says which steps give samples.

    States are rows, as `Machine.state` gives them, and at most MOST_LANES of them. They may end
    where the path's use of RAM does. Raises UnknownInstructionError for a path that it cannot run.
    """

    def __init__(self, machine: Machine, recording: Recording, is_kept: Array) -> None:
        self._machine, self._is_kept = machine, is_kept
        self.samples = int(is_kept.sum())
        addresses, start = recording.addresses, machine.chip.flash.start
        following = np.append(addresses[1:], machine.register(15))
        keys = (addresses - start).astype(np.int64) << 36 | (following - start) << 8
        _, firsts, path = np.unique(keys | recording.slots, return_index=True, return_inverse=True)
        decoder, operations, instructions = machine.decoder, list[lowering.Operation](), []
        for step in firsts.tolist():
            address, slot = int(addresses[step]), int(recording.slots[step])
            lowered = lowering.Lowering(decoder.instruction(address), int(following[step]))
            runs = not slot & SLOT_NOT_EXECUTED
            if place := slot & SLOT_PLACE:
                block = decoder.instruction(int(addresses[step - place])).bytes[0]
                lowered.expect_condition(block >> 4 & 14 | block >> 5 - place & 1, runs)
            if runs:
                lowered.execute(in_block=bool(place))
            leakage = (decoder.effect(address), decoder.detail(address)) if runs else (0, NO_DETAIL)
            first = len(operations)
            operations += lowered.operations
            instructions.append((*leakage, first, len(operations)))
        self._operations = np.array(operations, _OPERATION)
        self._instructions = np.array(instructions, _INSTRUCTION)
        self._path = path.astype(np.uint32)

    def ends(self, states: Array) -> Array | None:
        """The states at the end of the path, or None if one of them leaves it."""
        return self._run(states, _Job())

    def trace(self, state: Array) -> Array | None:
        """Kinds × samples, without noise."""
        pivots = np.zeros((len(COMPONENTS), self.samples))
        ends = self._run(state[None], _Job(pivots=pivots.ctypes.data, sets_pivots=True))
        return None if ends is None else pivots

    def traces(self, states: Array, leakage: Leakage) -> tuple[Array, Array] | None:
        """The states at the end of the path, and for each its samples without noise."""
        traces = np.empty((len(states) + -len(states) % _WIDTH, self.samples), np.int16)
        ends = self._run(states, _Job(traces=traces.ctypes.data, kinds=KINDS[leakage]))
        return None if ends is None else (ends, traces[: len(states)])

    def add_powers(
        self,
        states: Array,
        noise: float,
        seed: int,
        pivots: Array,
        sums: Sequence[Array],
        is_new: bool,
    ) -> None:
        """For states that keep to the path. If the sums are new, their pivots are chosen here.

        Each sample takes its noise from some place in one pool, and so has independent noise in
        each trace. That other samples reuse it makes no difference to a test of one at a time.
        """
        pool = _aligned(_NOISE_VECTORS + MOST_LANES // _WIDTH, _WIDTH, np.float32)
        pool[:] = np.rint(np.random.default_rng(seed).normal(0, noise, pool.shape))
        is_real = _aligned(1, MOST_LANES, np.float32)
        is_real[0, : len(states)] = 1
        job = _Job(noise=pool.ctypes.data, is_real=is_real.ctypes.data, sets_pivots=is_new)
        job.pivots, job.sums = pivots.ctypes.data, tuple(row.ctypes.data for row in sums)
        ends = self._run(states, job)
        assert ends is not None

    def untainted(self, states: Array, public: Array, is_secret: Array) -> Array | None:
        """Kinds × samples: those that no data reaches from the words of a state that are secret.

        There are TAINT_LANES states, each with a row of its public bytes: see emulator/taint.c.
        """
        slots = np.full(lowering.SLOTS, is_secret[STATUS])
        slots[:STATUS] = registers = is_secret[:STATUS].copy()
        ram = np.repeat(is_secret[STATUS + 1 :], 4)
        samples = np.ones((len(COMPONENTS), self.samples), np.bool_)
        arrays = (public, slots, registers, ram, samples)
        taint = _Taint(*(one.ctypes.data for one in arrays), public.shape[1])
        return None if self._run(states, _Job(taint=ctypes.pointer(taint))) is None else ~samples

    def _run(self, states: Array, job: _Job) -> Array | None:
        chip, count = self._machine.chip, len(states)
        job.vectors = -(-count // _WIDTH)
        slots = _aligned(lowering.SLOTS, MOST_LANES, np.uint32)
        ram = _aligned(states.shape[1] - STATUS - 1, job.vectors * _WIDTH, np.uint32)
        for to, part in (
            (slots[: STATUS + 1], states[:, : STATUS + 1]),
            (ram, states[:, STATUS + 1 :]),
        ):
            to[:, :count], to[:, count:] = part.T, part[0, :, None]
        status = slots[STATUS].copy()
        negative, nonzero, carry, overflow = (slots[flag.number] for flag in lowering.FLAGS)
        negative[:], nonzero[:] = status, ~status >> 30 & 1
        carry[:], overflow[:] = status >> 29 & 1, status << 3

        job.operations, job.instructions, job.path, job.is_kept = (
            a.ctypes.data for a in (self._operations, self._instructions, self._path, self._is_kept)
        )
        job.flash, job.slots, job.ram = (a.ctypes.data for a in (self._machine.flash, slots, ram))
        job.steps, job.samples = len(self._path), self.samples
        job.flash_start, job.flash_size = chip.flash.start, chip.flash.size
        job.ram_start, job.ram_size = chip.ram.start, min(chip.ram.size, 4 * len(ram))
        if not _library().lockstep_run(ctypes.byref(job)):
            return None

        zero = (nonzero == 0).astype(np.uint32)
        slots[STATUS] = negative >> 31 << 31 | zero << 30 | carry << 29 | overflow >> 31 << 28
        return np.vstack([slots[: STATUS + 1, :count], ram[:, :count]]).T
