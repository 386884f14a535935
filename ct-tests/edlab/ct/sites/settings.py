"""Does a variable of the environment bring a secret to new code, as that of a key log does?

The harness notes each one that the target looks for and does not find. Each is then set in a new
process, under the native taint. One with which a secret reaches more, a guard fires, a signal gets
a handler or a thread stays behind is examined in full. An absent file counts as a variable too.
"""

import os
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import accumulate, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from edlab.core.process import BreakdownError
from edlab.ct.sites import guesses, handlers, scouting, sequences, shadow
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

_MOST, _KEYS, _SEARCHED_EVENTS = 24, 8, 2 * 10**9
_SMALL = 3
_LISTINGS = tuple(map(sequences.listing, sequences.BEFORE_SIGNALS))

# A place that a secret reaches, with its callers; or a handler, in which one might.
_Reached = tuple[Place, ...] | handlers.Handler


@contextmanager
def configured(target: Target, name: str, value: str) -> Iterator[Target]:
    """It runs in a folder of its own, since the value may be taken for the name of a file."""
    with TemporaryDirectory(prefix="edlab-") as folder:
        yield Configured(target.name, target.argument, Path(folder), target.file, {name: value})


def tried(
    target: Target, study: SiteStudy, later: Sequence[Case] = ()
) -> Iterator[tuple[str, list[str]]]:
    """Each variable with which the target still signs, and the values that need an examination.

    A variable that only one of the `later` cases looks for is tried on that case too. So is
    each on the calls that sign nothing, if the study has scouted those.
    """
    case_set, modules = study.case_set, study.tracer.engine.paths
    short = [case for case in later if len(case.sequence.steps) <= MAX_WATCHED_STEPS]
    others = list(map(case_set.case, (*scouting.signing_nothing(study), *_LISTINGS)))
    firsts = _looked_for(target, study, [*case_set.samples, *short, *others])
    firsts |= {name: case_set.base for name in guesses.variables(modules) if name not in firsts}
    study.left_out["further variables of the environment"] = max(len(firsts) - _MOST, 0)
    common, names = [*case_set.samples, *others], {*firsts, *os.environ}
    common += _rare_cases(study) if firsts else []
    usual = _reached(study, study.tracer, common) if firsts else set()
    for name, first in islice(firsts.items(), _MOST):
        usual |= _reached(study, study.tracer, states := _in_other_states(study, name, first))
        cases = list(dict.fromkeys((*common, first, *states)))
        new, telling, declined = set[_Reached](), list[str](), 0
        values = guesses.values(name, modules)
        values += _largest_taken(target, study, name) if guesses.LARGE in values else []
        for value in values:
            # A neighbour's name is rarely a value, so it must show more than the others did.
            known, is_spare = len(new), bool(telling) and value in names
            with configured(target, name, value) as other:
                if not _signs(other, study):
                    declined += 1
                elif _matters(other, study, cases, usual, new, may_refuse=name == guesses.LEAPS):
                    telling += [value] * (len(new) > known or not is_spare)
        if declined:
            runs = "a run" if declined == len(values) else "some runs"
            study.left_out[f"{runs} with {in_words(name)}, which the target does not take"] = 1
        if declined < len(values):
            yield name, telling


def _in_other_states(study: SiteStudy, name: str, case: Case) -> list[Case]:
    """The scouted cases that end with the same handlers; or a signature at each hour of the day."""
    if name == guesses.LEAPS:
        return [one for one in study.scouted if one.sequence is sequences.SPREAD]
    last = case.sequence.steps[-1]
    return [one for one in study.scouted if last.runs_handlers and one.sequence.steps[-1] == last]


def _rare_cases(study: SiteStudy) -> list[Case]:
    """Those that the sweeps found, the cheapest first, with as much work as the usual ones take."""
    samples, events = study.case_set.samples, study.tracer.events
    rare = [case for case in study.cases if case not in samples]
    short = sorted((case for case in rare if case.sequence.is_all_watched), key=events.__getitem__)
    most = sum(events.get(case, 0) for case in samples)
    count = bisect(list(accumulate(map(events.__getitem__, short))), most)
    study.left_out["some rare calls, once a variable is set"] = len(rare) - count
    return short[:count]


def in_words(name: str, value: str | None = None) -> str:
    if (path := name.removeprefix(guesses.FILE)) != name:
        return f"a made-up file {path}" + (f" that holds {value!r}" if value else "")
    if name == guesses.LEAPS:
        return "a clock that leaps" + (f" by {int(value):,} seconds at each call" if value else "")
    if value == guesses.LONG_TEXT:
        return f"{name} set to {len(value)} letters"
    return f"{name}={value}" if value else f"{name} set"


def _plain(target: Target, study: SiteStudy) -> HarnessProcess:
    harness = HarnessProcess(target, study.tracer.engine.program)
    harness.draws = study.tracer.engine.draws
    return harness


def _looked_for(target: Target, study: SiteStudy, cases: Sequence[Case]) -> dict[str, Case]:
    """Each variable that is not set, with the first case to ask for it.

    A file that is named after one key is no setting.
    """
    firsts = _unset_in(target, study, cases)
    if files := {name for name in firsts if name.startswith(guesses.FILE)}:
        rekeyed = (replace(case, seed=case.seed[::-1]) for case in cases)
        files -= _unset_in(target, study, rekeyed).keys()
        study.left_out["files that are named after a key"] = len(files)
    return {name: case for name, case in firsts.items() if name not in files}


def _unset_in(target: Target, study: SiteStudy, cases: Iterable[Case]) -> dict[str, Case]:
    """Handlers run only in forks, since they may leave a process unfit to go on."""
    firsts = dict[str, Case]()
    with _plain(target, study) as harness:
        harness.unset_variables()
        for case in cases:
            if harness.run(case).ending is not None:  # To judge the crash is the sweep's job.
                study.left_out["the variables of calls that crash"] += 1
                continue
            if not case.sequence.runs_handlers:
                harness.run_here(case)
            for name in harness.unset_variables():
                firsts.setdefault(name, case)
    return firsts


def _signs(target: Target, study: SiteStudy) -> bool:
    """Under some key, with no tool at work. A name that no environment can hold is a ValueError."""
    with suppress(BreakdownError, ValueError):
        for seed in study.case_set.seeds[:_KEYS]:
            with _plain(target, study) as harness, suppress(CaseError):
                checked(case := replace(study.case_set.warm_up, seed=seed), harness.run_here(case))
                return True
    return False


def _largest_taken(target: Target, study: SiteStudy, name: str) -> list[str]:
    """If it takes a small number and not a large one, as with a size that has a bound."""

    def is_refused(number: int) -> bool:
        with configured(target, name, str(number)) as other:
            return not _signs(other, study)

    large = int(guesses.LARGE)
    if not is_refused(large) or is_refused(_SMALL):
        return []
    return [str(bisect(range(large), False, _SMALL, key=is_refused) - 1)]


def _taken(target: Target, study: SiteStudy, cases: Iterable[Case]) -> Iterator[Case]:
    """Those that it signs under some key, since a value may limit the message or prehash it."""
    with _plain(target, study) as harness:
        for case in cases:
            for seed in study.case_set.seeds[:_KEYS]:
                with suppress(BreakdownError):
                    checked(other := replace(case, seed=seed), harness.run(other))
                    break
            else:
                study.left_out["calls that no key gets through once a variable is set"] += 1
                continue
            yield case


def _matters(
    target: Target,
    study: SiteStudy,
    cases: Sequence[Case],
    usual: set[_Reached],
    new: set[_Reached],
    *,
    may_refuse: bool,
) -> bool:
    """So does one with which the native taint breaks down, since that has shown nothing.

    `new` has what secrets reach under the earlier values and not as a rule, and is added to.
    A target `may_refuse` once time has passed, since a key can expire.
    """
    main = study.tracer.engine
    try:
        if study.case_set.base not in (cases := list(_taken(target, study, cases))):
            return not may_refuse  # It signs, but not in the forks that the taint would watch.
        with Native(target, main.program) as engine:
            engine.draws = main.draws
            engine.warm_up(study.case_set.warm_up)
            (tracer := Tracer(engine)).record(study.case_set.warm_up)
            known, reached = len(new), _reached(study, tracer, cases) - usual
            new |= reached
            if len(new) > known or (engine.has_background and not main.has_background):
                return True
            may_have_guards = reached or any(site.guard for site in study.sites.values())
            return bool(may_have_guards) and not may_refuse and _refuses_a_key(study, engine)
    except BreakdownError:
        return True


def _refuses_a_key(study: SiteStudy, engine: Native) -> bool:
    """A setting may only tighten the bound of a guard."""
    base, rng = study.case_set.base, study.case_set.context.random("ct.settings")
    keys = min(MAX_TRIALS - 1, _SEARCHED_EVENTS // study.tracer.events[base])
    trials = [Trial(rng.randbytes(32), base.message) for _ in range(keys)]
    engine.buffer.order(Mode.IDLE)
    return engine.search(base, [], trials, MAX_TRIALS) < keys


def _reached(study: SiteStudy, tracer: Tracer, cases: Sequence[Case]) -> set[_Reached]:
    found = set[_Reached]()
    for case in cases:
        if case.sequence in _LISTINGS:
            found |= handlers.listed(tracer, case)
            continue
        if not study.sites:  # To look for public values is slow, and may be of no use.
            checked(case, shadow.follow(tracer, case, Order()))
        if study.sites or tracer.sightings():
            checked(case, shadow.follow(tracer, case, Order(public_anywhere(tracer, case))))
        found.update((one.place, *one.callers[:GATE_CALLERS]) for one in tracer.sightings())
    return found
