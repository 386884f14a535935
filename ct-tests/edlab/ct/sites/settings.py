"""Does a variable of the environment bring a secret to new code, as that of a key log does?

The harness notes each one that the target looks for and does not find. Each is then set in a new
process, under the native taint. One with which a secret reaches more, a guard fires or a thread
stays behind is examined in full. A file that is absent counts as a variable too.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from edlab.core.process import BreakdownError
from edlab.ct.sites import absent_files, shadow
from edlab.ct.sites.buffer import GATE_CALLERS, Mode
from edlab.ct.sites.cases import Case
from edlab.ct.sites.engines.native import Native
from edlab.ct.sites.harness import CaseError, Configured, HarnessProcess, checked
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.steps import MAX_WATCHED_STEPS
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.twins import public_anywhere
from edlab.ct.sites.wire import MAX_TRIALS, Place, Trial
from edlab.target.target import Target

# A switch, a level that small ranges take, and one that passes most thresholds.
_VALUES = ("1", "3", "127")
_MOST, _KEYS, _SEARCHED_EVENTS = 24, 8, 2 * 10**9

_Stack = tuple[Place, ...]


@contextmanager
def configured(target: Target, name: str, value: str) -> Iterator[Target]:
    """It runs in a folder of its own, since the value may be taken for the name of a file."""
    with TemporaryDirectory(prefix="edlab-") as folder:
        yield Configured(target.name, target.argument, Path(folder), target.file, {name: value})


def tried(
    target: Target, study: SiteStudy, later: Sequence[Case] = ()
) -> Iterator[tuple[str, list[str]]]:
    """Each variable with which the target still signs, and the values that need an examination.

    A variable that only one of the `later` cases looks for is tried on that case too.
    """
    samples = study.case_set.samples
    short = (case for case in later if len(case.sequence.steps) <= MAX_WATCHED_STEPS)
    firsts = _looked_for(target, study, [*samples, *short])
    study.left_out["further variables of the environment"] = max(len(firsts) - _MOST, 0)
    usual = _reached(study, study.tracer, samples) if firsts else set()
    for name, first in islice(firsts.items(), _MOST):
        cases = samples if first in samples else [*samples, first]
        seen, is_taken, telling = set(usual), False, []
        for value in _values(name, study):
            with configured(target, name, value) as other:
                if _signs(other, study):
                    is_taken = True
                    telling += [value] * _matters(other, study, cases, seen)
        if is_taken:
            yield name, telling
        else:
            study.left_out[f"a run with {in_words(name)}, which the target does not take"] = 1


def in_words(name: str, value: str | None = None) -> str:
    if (path := name.removeprefix(absent_files.VARIABLE)) != name:
        return f"a made-up file {path}" + (f" that holds {value!r}" if value else "")
    return f"{name}={value}" if value else f"{name} set"


def _values(name: str, study: SiteStudy) -> Sequence[str]:
    if (path := name.removeprefix(absent_files.VARIABLE)) == name:
        return _VALUES
    modules = study.tracer.engine.paths
    return [text for value in _VALUES for text in absent_files.texts(path, modules, value)]


def _plain(target: Target, study: SiteStudy) -> HarnessProcess:
    harness = HarnessProcess(target, study.tracer.engine.program)
    harness.draws = study.tracer.engine.draws
    return harness


def _looked_for(target: Target, study: SiteStudy, cases: Iterable[Case]) -> dict[str, Case]:
    """Each variable that is not set, with the first case to ask for it."""
    firsts = dict[str, Case]()
    with _plain(target, study) as harness:
        for case in cases:
            if harness.run(case).ending is None:
                harness.run_here(case)
            else:  # To judge the crash is the sweep's job.
                study.left_out["the variables of calls that crash"] += 1
            for name in harness.unset_variables():
                firsts.setdefault(name, case)
    return firsts


def _signs(target: Target, study: SiteStudy) -> bool:
    """With no tool at work. A name that no environment can hold is a ValueError."""
    try:
        with _plain(target, study) as harness:
            checked(study.case_set.base, harness.run_here(study.case_set.base))
    except (BreakdownError, ValueError):
        return False
    return True


def _taken(target: Target, study: SiteStudy, cases: Iterable[Case]) -> Iterator[Case]:
    """Those that it signs under some key, since a value may be a limit on the message."""
    with _plain(target, study) as harness:
        for case in cases:
            for seed in study.case_set.seeds[:_KEYS]:
                with suppress(CaseError):
                    checked(other := replace(case, seed=seed), harness.run(other))
                    break
            else:
                study.left_out["calls that no key gets through once a variable is set"] += 1
                continue
            yield case


def _matters(target: Target, study: SiteStudy, cases: Sequence[Case], seen: set[_Stack]) -> bool:
    """So does one with which the native taint breaks down, since that has shown nothing.

    What a secret reaches is added to `seen`.
    """
    main = study.tracer.engine
    try:
        if study.case_set.base not in (cases := list(_taken(target, study, cases))):
            return True  # It signs, but not in the forks that the taint would watch.
        with Native(target, main.program) as engine:
            engine.draws = main.draws
            engine.warm_up(study.case_set.warm_up)
            # A run with patterns is cut short at twice the length of the longest trace.
            engine.buffer.head.usual_events = main.buffer.head.usual_events
            (tracer := Tracer(engine)).record(study.case_set.warm_up)
            seen |= (new := _reached(study, tracer, cases) - seen)
            is_busier = engine.has_background and not main.has_background
            return bool(new) or is_busier or _refuses_a_key(study, engine)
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


def _reached(study: SiteStudy, tracer: Tracer, cases: Sequence[Case]) -> set[_Stack]:
    found = set[_Stack]()
    for case in cases:
        if not study.sites:  # To look for public values is slow, and may be of no use.
            checked(case, shadow.follow(tracer, case, Order()))
        if study.sites or tracer.sightings():
            checked(case, shadow.follow(tracer, case, Order(public_anywhere(tracer, case))))
        found.update((one.place, *one.callers[:GATE_CALLERS]) for one in tracer.sightings())
    return found
