"""Sign natively with many keys, to set off a guard or a tainted site that no sampled input did."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from edlab.core.process import BreakdownError
from edlab.ct.sites import code
from edlab.ct.sites.evidence import Guard, Site, SiteKind
from edlab.ct.sites.harness import CaseError, HarnessProcess
from edlab.ct.sites.sequences import BASIC, CallSequence
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import MAX_TRIALS, Probe

# Work is counted in the blocks and accesses of a trace, so that no verdict depends on a clock.
_MOST_KEYS, _MOST_WORK = 1 << 18, 4 * 10**10
_WORK_OF_A_FORK, _WORK_OF_A_TRAP = 2 * 10**6, 3 * 10**4
# A brief examination gets this much less, and so does one that has found a leak already.
_BRIEF = 16


def run(study: SiteStudy, harness: HarnessProcess) -> int:
    """Returns the number of keys tried. Raises CaseError for one that gives no signature."""
    groups: dict[CallSequence, list[Site]] = defaultdict(list)
    for place, site in study.sites.items():
        is_open = site.sort()[0] in (SiteKind.GUARD, SiteKind.UNRESOLVED)
        if is_open and site.tainted and not site.differs_in and place in study.tracer.first_runs:
            groups[study.tracer.first_runs[place].sequence].append(site)
    has_leak = any(site.witness for site in study.sites.values())
    share = len(groups) * (_BRIEF if has_leak or not study.case_set.is_thorough else 1)
    return sum(_search(study, harness, *group, share) for group in groups.items())


def _search(
    study: SiteStudy, harness: HarnessProcess, sequence: CallSequence, sites: list[Site], share: int
) -> int:
    tracer, usual = study.tracer, study.pairs[sequence][0][0]
    rng, tried, work = study.case_set.context.random("ct.search"), 0, 0
    # A key in a fork of its own meets the very state that the tracer will give it.
    per_process = MAX_TRIALS if sequence is BASIC else 1
    events = tracer.events[usual] * len(sequence.steps) // len(sequence.watched)
    while tried < _MOST_KEYS // share and work < _MOST_WORK // share:
        probes = [probe for site in sites for probe in _probes(tracer, site)]
        if not (probes or any(site.guard for site in sites)):
            break
        traps = sum(hits for hits, _ in harness.run(usual, probes).probes.values())
        cost = events + traps * _WORK_OF_A_TRAP + _WORK_OF_A_FORK // per_process
        count = min(MAX_TRIALS - 1, _MOST_WORK // share // cost + 1)
        seeds = [rng.randbytes(32) for _ in range(count)]
        try:
            passed = harness.search(usual, probes, seeds, per_process)
        except BreakdownError as error:
            _give_up(sites, f"the harness {error}")
            break
        tried, work = tried + min(passed + 1, count), work + min(passed + 1, count) * cost
        if passed == count:
            continue
        try:
            study.add((usual, replace(usual, seed=seeds[passed])))
        except CaseError:
            fired = [site for site in sites if tracer.is_two_sided(site.sighting.place)]
            _give_up(fired, "it went the other way for an input that gave no signature")
            raise
        if any(site.differs_in for site in sites):
            sites = [site for site in sites if not site.differs_in]
        elif per_process > 1 and passed < 2:
            per_process = 1
        else:
            _give_up(sites, "a key stood out in a long run of keys, and did not when traced alone")
            break
    for site in sites:
        site.searched = tried
    return tried


def _give_up(sites: Sequence[Site], reason: str) -> None:
    for site in sites:
        site.guard, site.obstacle = None, reason


def _probes(tracer: Tracer, site: Site) -> Iterator[Probe]:
    """A guard that fires shows by itself. A watch costs nothing until it is reached."""
    if site.guard in (Guard.ENDS, Guard.REFUSES):
        return
    for place in sorted(site.instructions & tracer.first_runs.keys()):
        side = tracer.untaken_side(place)
        if side and side not in tracer.first_runs:
            yield code.watch_probe(side)
        elif place.module.is_file() and (probe := code.outcome_probe(place)):
            yield probe
