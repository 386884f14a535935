"""Does a variable of the environment bring a secret to new code, as that of a key log does?

The harness notes each one that the target looks for and does not find. Each is then set in a new
process, under the native taint. One with which a secret reaches more, or a guard fires, is examined
in full.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from edlab.core.process import BreakdownError
from edlab.ct.sites import shadow
from edlab.ct.sites.buffer import GATE_CALLERS, Mode
from edlab.ct.sites.engines.native import Native
from edlab.ct.sites.harness import Configured, HarnessProcess, checked
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.twins import public_anywhere
from edlab.ct.sites.wire import MAX_TRIALS, Place, Trial
from edlab.target.target import Target

# A switch, a level that small ranges take, and one that passes most thresholds.
_VALUES = ("1", "3", "127")
_MOST, _SEARCHED_EVENTS = 24, 2 * 10**9


@contextmanager
def configured(target: Target, name: str, value: str) -> Iterator[Target]:
    """It runs in a folder of its own, since the value may be taken for the name of a file."""
    with TemporaryDirectory(prefix="edlab-") as folder:
        yield Configured(target.name, target.argument, Path(folder), target.file, {name: value})


def tried(target: Target, study: SiteStudy, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each with which the target still signs, and the value that needs an examination, if any."""
    study.left_out["further variables of the environment"] = len(names[_MOST:])
    usual = _reached(study, study.tracer) if names else set()
    for name in names[:_MOST]:
        is_taken, telling = False, ""
        for value in _VALUES:
            with configured(target, name, value) as other:
                if _signs(other, study):
                    is_taken, telling = True, value if _matters(other, study, usual) else ""
            if telling:
                break
        if is_taken:
            yield name, telling
        else:
            study.left_out[f"a run with {name} set, which the target does not take"] = 1


def _signs(target: Target, study: SiteStudy) -> bool:
    """With no tool at work. A name that no environment can hold is a ValueError."""
    try:
        with HarnessProcess(target, study.tracer.engine.program) as harness:
            checked(study.case_set.base, harness.run_here(study.case_set.base))
    except (BreakdownError, ValueError):
        return False
    return True


def _matters(target: Target, study: SiteStudy, usual: set[tuple[Place, ...]]) -> bool:
    """So does one with which the native taint breaks down, since that has shown nothing."""
    main = study.tracer.engine
    try:
        with Native(target, main.program) as engine:
            engine.draws = main.draws
            engine.warm_up(study.case_set.warm_up)
            # A run with patterns is cut short at twice the length of the longest trace.
            engine.buffer.head.usual_events = main.buffer.head.usual_events
            (tracer := Tracer(engine)).record(study.case_set.warm_up)
            return bool(_reached(study, tracer) - usual) or _refuses_a_key(study, engine)
    except BreakdownError:
        return True


def _refuses_a_key(study: SiteStudy, engine: Native) -> bool:
    """A setting may only tighten the bound of a guard."""
    if not any(site.guard for site in study.sites.values()):
        return False
    base, rng = study.case_set.base, study.case_set.context.random("ct.settings")
    keys = min(MAX_TRIALS - 1, _SEARCHED_EVENTS // study.tracer.events[base])
    trials = [Trial(rng.randbytes(32), base.message) for _ in range(keys)]
    engine.buffer.order(Mode.IDLE)
    return engine.search(base, [], trials, MAX_TRIALS) < keys


def _reached(study: SiteStudy, tracer: Tracer) -> set[tuple[Place, ...]]:
    found = set[tuple[Place, ...]]()
    for case in study.case_set.samples:
        if not study.sites:  # To look for public values is slow, and may be of no use.
            checked(case, shadow.follow(tracer, case, Order()))
        if study.sites or tracer.sightings():
            checked(case, shadow.follow(tracer, case, Order(public_anywhere(tracer, case))))
        found.update((one.place, *one.callers[:GATE_CALLERS]) for one in tracer.sightings())
    return found
