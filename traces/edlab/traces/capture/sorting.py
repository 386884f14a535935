"""Sort what differs between emulated traces into secret and public, by twin runs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from edlab.report.checks import PATH
from edlab.report.model import Check, Finding, Location, Status
from edlab.report.verdict import count
from edlab.traces.capture.loop import Parting
from edlab.traces.capture.plans import Inputs, Plan, Schedule
from edlab.traces.emulator.twins import Run, Twins, parting
from edlab.traces.firmware.image import Firmware
from edlab.traces.store import Array
from edlab.traces.store.info import OTHER_PATHS

# A sample that follows one secret bit is equal in all of them once in 16 million times.
_SAMPLE_TWINS = 24
# One that follows the message is called public only if it does so this often.
_LEAST_CHANGES = 6
_BRANCHES_TRIED = 8
# So many keys agree on a branch that one secret bit decides once in 65,536 times.
_LEAST_KEYS = 16
_KEYS_COUNTED = 10_000


def _strangers(schedule: Schedule, number: int) -> list[Inputs]:
    return replace(schedule, plan=Plan.RANDOM_KEY).probes(number)


def public_samples(twins: Twins, schedule: Schedule, usual: Inputs) -> Array | None:
    """The samples that change with A, R, S or the message, and never with a twin's secrets.

    The twins are of many signatures, since one's public values may mask a secret to zero.
    None if the phase ends before any public value that varies can be there, or if a twin fails.
    """
    path: Run | None = None
    originals = (usual, *schedule.probes(_SAMPLE_TWINS - 1))
    for stranger, original in zip(_strangers(schedule, _SAMPLE_TWINS), originals, strict=True):
        twin = twins.twin(stranger, original)
        if twin is None or not (twin.before or twin.within or schedule.plan.varies_message):
            return None
        own = twins.run(original, twin)
        if path is None:
            path, changes = own, np.zeros(own.samples.shape, np.uint8)
            secret, follows = (np.zeros(own.samples.shape, np.bool_) for _ in range(2))
        secret |= _differences(path, own, twins.run(twin.inputs, twin, swapped=True))
        follows |= _differences(path, own, twins.run(twin.inputs, twin))
        if schedule.plan.varies_message:
            changes += _differences(path, own, twins.run(stranger, twin))
    return np.asarray((follows | (changes >= _LEAST_CHANGES)) & ~secret)


def _differences(path: Run, first: Run, second: Run) -> Array:
    """Everything differs from where either run leaves the path."""
    ends = (parting(path.addresses, run.addresses) for run in (first, second))
    aligned = min((end for end in ends if end is not None), default=None)
    differs = np.ones(path.samples.shape, np.bool_)
    differs[..., :aligned] = first.samples[..., :aligned] != second.samples[..., :aligned]
    return differs


def path_check(
    twins: Twins,
    firmware: Firmware,
    schedule: Schedule,
    usual: Inputs,
    partings: Mapping[int, Parting],
    extent: str,
    traces: int,
    counters: Mapping[str, int],
    repeat: str,
) -> Check:
    """`partings` has the first at each branch, by its address. `extent` says what was compared."""
    keys = len({schedule.inputs(index).seed for index in range(min(traces, _KEYS_COUNTED))})
    data = {"origin": "emulated", "branches": len(partings), "keys": keys}
    too_few = f" A pass needs {_LEAST_KEYS} keys." * (keys < _LEAST_KEYS)
    clean = Status.INCONCLUSIVE if too_few else Status.PASS
    if counters.get(OTHER_PATHS) and not partings:
        summary = "Some traces from before it resumed ran other instructions: capture them again."
        return PATH.result(Status.INCONCLUSIVE, summary, data=data)
    if not partings and not (schedule.plan.varies_key or schedule.plan is Plan.FIXED_VS_OTHER_KEY):
        return PATH.skipped(f"the plan {schedule.plan} has one key, so no two were compared")
    if not partings:
        number = f"{'at least ' * (traces > _KEYS_COUNTED)}{count(keys, 'key')}"
        summary = f"Under {number}, every emulated trace ran the same instructions in {extent}."
        return PATH.result(clean, summary + too_few, data=data)
    first = sorted(partings, key=lambda address: partings[address].sample)
    strays = [partings[address].inputs for address in first[:_BRANCHES_TRIED]]
    frames = firmware.binary.frames
    has_failed_twins = False
    for found in _twin_partings(twins, schedule, usual, strays):
        if found is None:
            has_failed_twins = True
            continue
        address, pair = found
        location = frames([address])[address][0]
        finding = Finding(
            kind="leak",
            status=Status.FAIL,
            key=f"branch {_name(location)}",
            summary=f"In emulation, two keys run different instructions after a branch in "
            f"{_name(location)}, even with the same message, A, R and S.",
            why="One trace, or the time taken, shows which way the branch went. It also shifts "
            "the traces, so that other leaks after it can be missed.",
            fix="Do the same work for every value of the secret. The compiler or its runtime may "
            "have added the branch, so read the instructions.",
            repeat=repeat,
            location=location,
            inputs=[{"seed": one.seed.hex(), "message": one.message.hex()} for one in pair],
        )
        return PATH.result(Status.FAIL, finding.summary, data=data, findings=[finding])
    location = frames(first[:1])[first[0]][0]
    summary = (
        f"The emulated traces part at {count(len(first), 'place')}, first in {_name(location)}. "
    )
    if has_failed_twins or len(first) > _BRANCHES_TRIED:
        kind, status = "unresolved", Status.INCONCLUSIVE
        summary += "The lab could not tell of each whether a secret decides it."
    else:
        kind, status = "public", Status.PASS
        summary += (
            f"Twins under {_LEAST_KEYS} other keys followed them through {extent}, "
            "so public values decide."
        )
    finding = Finding(kind=kind, status=status, key="branch", summary=summary, location=location)
    return PATH.result(status, summary, data=data, findings=[finding])


def _name(location: Location) -> str:
    return location.function or f"the code at {location.offset:#x}"


def _twin_partings(
    twins: Twins, schedule: Schedule, usual: Inputs, strays: list[Inputs]
) -> Iterator[tuple[int, tuple[Inputs, Inputs]] | None]:
    """Each branch at which a twin leaves its original, and None for a twin that fails.

    Each run is the original in turn, since a rare branch may be taken by that one alone.
    """
    strangers = _strangers(schedule, _LEAST_KEYS)
    for original in (*strays, usual):
        for other in (usual, *strays[:1], *strangers):
            if (twin := twins.twin(other, original)) is None:
                yield None
                continue
            own, theirs = twins.run(original, twin), twins.run(twin.inputs, twin, swapped=True)
            if index := parting(own.addresses, theirs.addresses):
                yield int(own.addresses[index - 1]), (original, twin.inputs)
