"""Is the randomness that a process draws as it starts a secret?

A language's runtime draws a salt for its hash tables, and a signer may draw a mask for its key.
Only the mask is ever mixed with the key, which shows as values that change with each of the two.
"""

from edlab.core.process import BreakdownError
from edlab.ct.sites import shadow
from edlab.ct.sites.sequences import FIRST_CALLS
from edlab.ct.sites.study import SiteStudy

_MOST_EVENTS = 2 * 10**7
# Where a salt lies beside the key, a word at each of its ends may hold some of each.
_FEWEST_MIXED = 4


def are_drawn_at_first(study: SiteStudy) -> bool:
    tracer, engine = study.tracer, study.tracer.engine
    if tracer.events.get(study.case_set.warm_up, _MOST_EVENTS) >= _MOST_EVENTS:
        study.left_out["the search for masks in a slow start"] = 1
        return False
    case, other_key = (study.case_set.case(FIRST_CALLS, number) for number in (0, 1))
    try:
        logs = [shadow.logged_values(tracer, case)]
        engine.is_hedged = True
        logs.append(shadow.logged_values(tracer, case))
        engine.is_hedged = False
        if logs[0].digests.tobytes() == logs[1].digests.tobytes():
            return False
        logs += [shadow.logged_values(tracer, one) for one in (other_key, case)]
    except BreakdownError:  # The native taint cannot follow this target, and the report says so.
        engine.is_hedged = False
        return False
    _, (usual, redrawn, rekeyed, again) = shadow.in_step(logs)
    is_mixed = (usual == again) & (usual != redrawn) & (usual != rekeyed)
    return len(set(usual[is_mixed].tolist())) >= _FEWEST_MIXED
