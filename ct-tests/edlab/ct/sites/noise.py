"""Clear the sites in the C library that vary by themselves, as with a process's id in a log.

No comparison can judge such a site, so the native taint does. One in the target's own code stays in
doubt: a trace skips what lies between a branch's sides, and the taint sees only one of them.
"""

from edlab.core.process import BreakdownError
from edlab.ct.sites import runtime, shadow
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import Site
from edlab.ct.sites.harness import checked
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.twins import public_anywhere
from edlab.ct.sites.wire import Place

# A site that varies in a tenth of all runs is missed by these once in 800 times.
_REPEATS = 64


def find(study: SiteStudy) -> None:
    """Each call judges them afresh, since a later sequence may bring a secret there."""
    for site in study.sites.values():
        site.is_noise = False
    if study.tracer.engine.is_emulated or study.is_spent or study.has_parted:
        return
    suspects = {at: site for at, site in study.sites.items() if _may_be_noise(study, at, site)}
    if not suspects:
        return
    cases = (case for site in suspects.values() for pair in site.differs_in[:1] for case in pair)
    try:
        for place in _reached(study, [*dict.fromkeys((*study.cases, *cases))]):
            suspects.pop(place, None)
    except BreakdownError:  # The native taint cannot follow this target, so the doubts stand.
        return
    for site in suspects.values():
        for _ in range(_REPEATS):
            if site.varies_alone:
                break
            study.control(site.differs_in[0][0])
    for site in suspects.values():
        site.is_noise = site.varies_alone and not study.has_parted


def _may_be_noise(study: SiteStudy, place: Place, site: Site) -> bool:
    """What the twins have cleared needs no more. The probes compare divisions, and no trace."""
    is_in_runtime = site.sighting.inner or runtime.only_formats(place)
    is_doubted = site.differs_in and (site.unstable or site.twin_differs_in)
    varies = site.varies_alone or (is_doubted and not site.tainted)
    return bool(is_in_runtime and varies) and place not in study.operands.sites


def _reached(study: SiteStudy, cases: list[Case]) -> set[Place]:
    """A taint that is blind, or a run that has crashed, would clear every site."""
    tracer, found = study.tracer, set[Place]()
    shadow.see_planted(tracer)
    for case in cases:
        checked(case, shadow.follow(tracer, case, Order(public_anywhere(tracer, case))))
        found.update(one.place for one in tracer.sightings())
    return found
