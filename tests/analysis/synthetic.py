"""Sets with planted leaks, made without the code under test."""

import hashlib

import numpy as np

from edlab.core.context import Context
from edlab.core.curve import KeyPair
from edlab.report.gate import Gate
from edlab.report.model import TargetReport
from edlab.traces.analysis.study import Study
from edlab.traces.analysis.view import select
from edlab.traces.parallel import Workers
from edlab.traces.store import SetInfo, SetWriter, open_set

MASK = 2**64 - 1


def save(path, traces, info=None, sample_map=None, **columns):
    with SetWriter(path, info or SetInfo(), sample_map=sample_map, overwrite=True) as writer:
        writer.append(traces, columns)
    return path


def study(path, workers=None, **window):
    view = select(open_set(path), **window)
    return Study(view, workers or Workers(jobs=1), Context(), "edlab analyse set")


def rows(values):
    return np.array([list(value) for value in values], np.uint8)


def _sigma(x, a, b, c):
    return ((x >> a | x << 64 - a) ^ (x >> b | x << 64 - b) ^ x >> c) & MASK


def schedule_bus(prefix, message):
    """The 32-bit words that a plain loop moves to make w16 to w26, partial sums included."""
    padded = prefix + message + b"\x80" + bytes(96)
    length = 32 + len(message)
    block = padded[:120] + (8 * length).to_bytes(8) if length < 112 else padded[:128]
    w = [int.from_bytes(block[i : i + 8]) for i in range(0, 128, 8)]
    moved = []
    for t in range(16, 27):
        early = (w[t - 16] + w[t - 7]) & MASK
        late = _sigma(w[t - 2], 19, 61, 6)
        w.append((early + late + _sigma(w[t - 15], 1, 8, 7)) & MASK)
        moved += [w[t - 7], early, late, w[t - 2], w[t], 0, w[t]]
    return [half for value in moved for half in (value & 0xFFFFFFFF, value >> 32)]


def nonce_set(
    path,
    count,
    seed,
    *,
    key=None,
    leakage="weight",
    noise=2.0,
    length=96,
    hedged=False,
    varied=range(96),
):
    """With a `key` the set has no seeds. Only the first signature is real."""
    rng = np.random.default_rng(seed)
    seeds = [key or rng.bytes(32) for _ in range(count)]
    messages = [bytes(b * (i in varied) for i, b in enumerate(rng.bytes(length))) for _ in seeds]
    traces = []
    for private, message in zip(seeds, messages, strict=True):
        prefix = hashlib.sha512(private).digest()[32:]
        bus = schedule_bus(prefix, rng.bytes(length) if hedged else message)
        before = [0, *bus] if leakage == "distance" else [0] * len(bus)
        traces.append([(a ^ b).bit_count() for a, b in zip(bus, before, strict=False)])
    traces = np.pad(traces, ((0, 0), (20, 20))) + rng.normal(100, noise, (count, len(bus) + 40))
    pair = KeyPair.from_seed(seeds[0])
    if hedged:
        pair = KeyPair(pair.seed, pair.scalar, rng.bytes(32), pair.public_key)
    columns = {"message": rows(messages), "signature": rows([pair.sign(messages[0])] * count)}
    return save(
        path, traces.astype(np.float32), **columns, **({} if key else {"seed": rows(seeds)})
    )


def required(check):
    """What `--require` makes of a check."""
    Gate([check.id]).apply(entry := TargetReport(name="set", checks=[check]))
    return entry.checks[0]
