"""Taint again, with public values losing their taint as soon as they stand in memory."""

from edlab.ct.sites import shadow
from edlab.ct.sites.evidence import SLOW_OPERATIONS
from edlab.ct.sites.examination import Examination
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.taint import Memcheck
from edlab.ct.sites.valgrinds_path import ValgrindsPath
from edlab.ct.sites.wire import Place


def run(
    result: Examination, memcheck: Memcheck | None, main: SiteStudy, paths: ValgrindsPath
) -> None:
    """Tell each tainted site whether it keeps its taint."""
    remaining, same = set[Place](), main.repeatable
    if memcheck and (first := result.memcheck):
        studies = [main, *filter(None, [paths.if_another()])]
        probes = {probe.place: probe for study in studies for probe in study.store_probes()}
        # A probed store runs as a copy elsewhere, where a report would name no known place.
        second = memcheck.run([probes[at] for at in probes if at not in first.places], first)
        same &= all(one.steps == second.outcomes[c].steps for c, one in first.outcomes.items())
        result.sites.note_taint(second.sightings)
        remaining |= second.places
        if unprobed := first.places & probes.keys():  # What those store may clear other sites.
            remaining &= unprobed | memcheck.run(list(probes.values()), first).places
    provisional = set[Place]()
    if result.shadow:
        stores = {case: main.twins.stores(case.sequence) for case in main.cases}
        remaining |= shadow.run(main.tracer, main.cases, stores).places
        if result.shadow.places - remaining:
            final = {case: main.twins.final_stores(case) for case in main.cases}
            fewer = [case for case in main.cases if final[case] != stores[case]]
            provisional = shadow.run(main.tracer, fewer, final).places - remaining
    for place, site in result.sites.items():
        if not same:
            site.obstacle = (
                "the signer does not repeat its signatures, so R and S cannot be told from "
                "secrets: define edlab_target_reseed"
            )
        elif place in provisional:
            site.tainted_after_declassifying = None
            site.obstacle = "it uses a value that equalled S in each run, and may yet be reduced"
        elif site.tainted and (result.shadow or not SLOW_OPERATIONS & site.effects):
            # Memcheck is silent on a division's operands, so there its silence shows nothing.
            site.tainted_after_declassifying = place in remaining
