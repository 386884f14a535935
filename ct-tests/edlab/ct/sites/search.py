"""Sign natively with many keys, to set off a guard or a tainted site that no sampled input did.

A public branch that never varied is tried too. What it tests may equal S only until a rare
correction changes it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from edlab.core.process import BreakdownError
from edlab.ct.sites import code
from edlab.ct.sites.evidence import Effect, Guard, Site, SiteKind
from edlab.ct.sites.harness import CaseError, HarnessProcess
from edlab.ct.sites.sequences import BASIC
from edlab.ct.sites.steps import CallSequence
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import MAX_TRIALS, Probe, ProbeKind

# Work is counted in the blocks and accesses of a trace, so that no verdict depends on a clock.
_MOST_KEYS, _MOST_WORK = 1 << 18, 4 * 10**10
_WORK_OF_A_FORK, _WORK_OF_A_TRAP = 2 * 10**6, 3 * 10**4
# Tracing a pair and its twin costs this many native runs.
_WORK_OF_A_PAIR = 500
# A brief examination gets this much less, and so does one that has found a leak already.
# So do public sites.
_BRIEF = 16


def run(study: SiteStudy, harness: HarnessProcess) -> int:
    """Returns the number of keys tried. Raises CaseError for one that gives no signature."""
    groups: dict[tuple[CallSequence, bool], list[Site]] = defaultdict(list)
    for place, site in study.sites.items():
        is_public = site.sort()[0] is SiteKind.PUBLIC
        is_open = not is_public or study.tracer.untaken_side(place)
        if is_open and site.tainted and not site.differs_in and place in study.tracer.first_runs:
            groups[study.tracer.first_runs[place].sequence, is_public].append(site)
    is_brief = study.sites.has_leak or not study.case_set.is_thorough
    alike, tried = Counter(is_public for _, is_public in groups), 0
    for (sequence, is_public), sites in groups.items():
        share = alike[is_public] * (_BRIEF if is_brief or is_public else 1)
        tried += _search(study, harness, sequence, sites, share)
    return tried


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
        branches = (probe.place for probe in probes if probe.kind is ProbeKind.BRANCH)
        traps += sum(tracer.passes(usual, branches).values())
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
        work += events * _WORK_OF_A_PAIR
        try:
            study.add((usual, replace(usual, seed=seeds[passed])))
        except CaseError:
            fired = [site for site in sites if tracer.is_two_sided(site.sighting.place)]
            _give_up(fired, "it went the other way for an input that gave no signature")
            raise
        if (left := [site for site in sites if not _has_varied(tracer, site)]) != sites:
            _give_up([site for site in sites if site not in left], "")
            sites = left
        elif per_process > 1 and passed < 2:
            per_process = 1
        else:
            _give_up(sites, "a key stood out in a long run of keys, and did not when traced alone")
            break
    for site in sites:
        site.searched = tried
    return tried


def _has_varied(tracer: Tracer, site: Site) -> bool:
    is_branch = site.effect is Effect.BRANCH and not site.sighting.inner
    return bool(site.differs_in) or (is_branch and tracer.is_two_sided(site.sighting.place))


def _give_up(sites: Sequence[Site], reason: str) -> None:
    """With a reason, a public site is in doubt too: nothing has looked behind it."""
    for site in sites:
        site.guard, site.obstacle = None, reason
        if reason:
            site.tainted_after_declassifying = None


def _probes(tracer: Tracer, site: Site) -> Iterator[Probe]:
    """A guard that fires shows by itself. A watch costs nothing until it is reached."""
    if site.guard in (Guard.ENDS, Guard.REFUSES):
        return
    for place in sorted(site.instructions & tracer.first_runs.keys()):
        side = tracer.untaken_side(place)
        if side and side not in tracer.first_runs:
            yield code.watch_probe(side)
        elif place.module.is_file():
            probe = code.branch_probe(place, side) if side else code.value_probe(place)
            yield from filter(None, [probe])
