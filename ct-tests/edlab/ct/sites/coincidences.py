"""Does a guard fire when a short value happens to equal another?

A checksum or a limb of Z cannot be chosen as the extremes are. But one that is new with every key,
and has at most 32 bits, will meet what it is compared with once in 2^32 keys or sooner. A flag, or
the OR of a whole secret's words, is told from it by taking the same value again.
"""

from dataclasses import replace

from edlab.ct.sites import code
from edlab.ct.sites.evidence import SiteKind
from edlab.ct.sites.study import SiteStudy

_KEYS, _MOST_BYTES = 64, 4


def doubt_guards(study: SiteStudy) -> None:
    tracer, rng = study.tracer, study.case_set.context.random("ct.coincidences")
    seeds = [rng.randbytes(32) for _ in range(_KEYS)]
    for site in study.sites.values():
        place = site.test or site.sighting.place
        side = site.sort()[0] is SiteKind.GUARD and tracer.untaken_side(place)
        probe = side and code.equality_probe(place, side)
        if not probe or probe.operands[0].size > _MOST_BYTES:
            continue
        cases = (replace(tracer.first_runs[place], seed=seed) for seed in seeds)
        seen: set[object] = set()
        for digest in (tracer.probe(case, [probe]).probes.get(probe.place) for case in cases):
            if digest in seen:
                break
            seen.add(digest)
        else:
            site.guard = None
            site.obstacle = (
                "it goes the other way if two values of 32 bits or fewer are equal, and they "
                "change with every key"
            )
