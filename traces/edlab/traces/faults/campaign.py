"""What campaigns on signing and on verification share: which faults to try, and who tries them."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from edlab.core.context import Advance, Context
from edlab.core.errors import InputError
from edlab.traces import calls
from edlab.traces.emulator.decode import Decoder
from edlab.traces.emulator.machine import Recording
from edlab.traces.emulator.signer import calls_in
from edlab.traces.faults.sites import Fault, FaultModel, FaultSites
from edlab.traces.firmware.image import Firmware
from edlab.traces.parallel import Workers
from edlab.traces.store import Array

DEFAULT_COUNT = 20_000

_BATCH = 200
_SERIAL_FAULTS = 1000


@dataclass(frozen=True)
class Campaign:
    """A `count` of None is exhaustive. `only` names one fault, as a finding does.

    `instructions` lowers the count for slow code, so that the runs come to no more than that.
    """

    count: int | None = DEFAULT_COUNT
    models: tuple[FaultModel, ...] = tuple(FaultModel)
    function: str | None = None
    callees: bool = False
    only: str | None = None
    scheduler: str | None = None
    instructions: int | None = None

    def count_for(self, length: int) -> int | None:
        if self.count is None or self.instructions is None:
            return self.count
        return min(self.count, self.instructions // length)


def repeating(firmware: Firmware, context: Context) -> Callable[..., str]:
    return partial(context.repeat, "faults", *firmware.arguments)


def sites_of(
    firmware: Firmware, runs: Mapping[str, Recording], campaign: Campaign, operation: str
) -> dict[str, FaultSites]:
    decoder = Decoder(firmware.image, firmware.chip.flash.start)
    allowed = {name: _allowed(firmware, run, campaign) for name, run in runs.items()}
    if not any(mask.any() for mask in allowed.values()):
        ran = np.unique(np.concatenate([run.addresses for run in runs.values()])).tolist()
        names = {one.function or "" for at in firmware.binary.frames(ran).values() for one in at}
        close = difflib.get_close_matches(campaign.function or "", names, n=1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise InputError(
            f"--function: {operation} runs no function named {campaign.function!r}{hint}"
        )
    return {name: FaultSites(run, decoder, allowed[name]) for name, run in runs.items()}


def _allowed(firmware: Firmware, recording: Recording, campaign: Campaign) -> Array:
    """For each instruction run, whether it may be faulted."""
    allowed = np.ones(len(recording.addresses), np.bool_)
    if firmware.server:  # What a fault does to the lab's own calls says nothing of theirs.
        allowed &= recording.addresses < firmware.server.start
    if campaign.function is not None:
        allowed &= _within(firmware, recording, campaign.function, callees=campaign.callees)
    return allowed


def _within(firmware: Firmware, recording: Recording, function: str, *, callees: bool) -> Array:
    binary = firmware.binary
    own = [
        address
        for address, frames in binary.frames(np.unique(recording.addresses).tolist()).items()
        if any(frame.function == function for frame in frames)
        or ((symbol := binary.function_at(address)) and symbol.name == function)
    ]
    if callees:
        return calls.within(calls_in(recording, firmware), recording.addresses, function, {*own})
    return np.isin(recording.addresses, own)


def choose(
    sites: FaultSites,
    campaign: Campaign,
    count: int | None,
    seed: int,
    skipped: set[int] | None = None,
) -> tuple[Iterator[Fault], int]:
    """The faults in the order of time, and their number."""
    if campaign.only is not None:
        return iter([sites.named(campaign.only)]), 1
    possible = sites.count(campaign.models)
    if count is None or count >= possible:
        return sites.every(campaign.models), possible
    faults = sites.sample(campaign.models, count, seed, skipped)
    return iter(faults), len(faults)


@contextmanager
def working(campaign: Campaign, total: int, context: Context) -> Iterator[tuple[Workers, Advance]]:
    with (
        context.progress(f"Trying {total:,} faults", total) as advance,
        Workers(campaign.scheduler, jobs=1 if total <= _SERIAL_FAULTS else None) as workers,
    ):
        yield workers, advance


def batches(faults: Iterable[Fault]) -> Iterator[list[Fault]]:
    stream = iter(faults)
    while batch := list(islice(stream, _BATCH)):
        yield batch
