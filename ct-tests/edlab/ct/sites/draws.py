"""Which of the randomness that a target draws is a secret?

All of a hedged signer's is. Of any other's, what comes after the first load is taken to be, since a
language's runtime draws a salt for its hash tables before that. Each guess is put to a test.
"""

from edlab.core.process import BreakdownError
from edlab.ct.sites import shadow
from edlab.ct.sites.buffer import Source
from edlab.ct.sites.evidence import SiteKind
from edlab.ct.sites.harness import checked
from edlab.ct.sites.sequences import FIRST_CALLS
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.wire import Draws, Place

_MOST_EVENTS = 2 * 10**7
# Where a salt lies beside the key, a word at each of its ends may hold some of each.
_FEWEST_MIXED = 4


def begin_with_masks(study: SiteStudy) -> bool:
    """Unlike a salt, a mask is mixed with the key, into values that change with each of the two."""
    tracer, engine = study.tracer, study.tracer.engine
    if tracer.events.get(study.case_set.warm_up, _MOST_EVENTS) >= _MOST_EVENTS:
        study.left_out["the search for masks in a slow start"] = 1
        return False
    case, other_key = (study.case_set.case(FIRST_CALLS, number) for number in (0, 1))
    try:
        logs = [shadow.logged_values(tracer, case)]
        engine.draws = Draws.ALL
        logs.append(shadow.logged_values(tracer, case))
        engine.draws = Draws.LATER
        if logs[0].digests.tobytes() == logs[1].digests.tobytes():
            return False
        logs += [shadow.logged_values(tracer, one) for one in (other_key, case)]
    except BreakdownError:  # The native taint cannot follow this target, and the report says so.
        engine.draws = Draws.LATER
        return False
    _, (usual, redrawn, rekeyed, again) = shadow.in_step(logs)
    is_mixed = (usual == again) & (usual != redrawn) & (usual != rekeyed)
    return len(set(usual[is_mixed].tolist())) >= _FEWEST_MIXED


def are_noise(study: SiteStudy) -> bool:
    """Whether the draws go only into such things as a request's id or a random delay.

    Taint never cancels, so that of a mask comes to the signature, though the mask itself does not.
    While the draws count as secrets, this matters only if they have left the verdict in doubt.
    """
    tracer, engine, reached = study.tracer, study.tracer.engine, set[Place]()
    kinds = {place: site.sort()[0] for place, site in study.sites.items()}
    doubted = {place for place, kind in kinds.items() if kind is SiteKind.UNRESOLVED}
    before = engine.draws
    is_settled = not doubted or SiteKind.LEAK in kinds.values()
    if before is Draws.ALL or (before is Draws.LATER and is_settled):
        return False
    engine.draws = Draws.LATER
    try:
        for case in study.cases:
            checked(case, shadow.follow(tracer, case, Order(source=Source.DRAWS)))
            if tracer.buffer.head.tainted_output:
                return False
            reached.update(one.place for one in tracer.sightings())
    except BreakdownError:
        return False
    finally:
        engine.draws = before
    return before is Draws.NONE or not doubted.isdisjoint(reached)
