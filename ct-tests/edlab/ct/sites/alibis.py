"""Reasons why a site may be no leak, though it has a witness. Each leaves it unresolved."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from edlab.core.process import BreakdownError
from edlab.ct.sites import shadow, slices
from edlab.ct.sites.buffer import Source
from edlab.ct.sites.cases import Case, Pair
from edlab.ct.sites.evidence import Site
from edlab.ct.sites.harness import is_hedged
from edlab.ct.sites.sequences import BASIC
from edlab.ct.sites.shadow import Order
from edlab.ct.sites.steps import CallSequence
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.twins import NONCE, public_anywhere
from edlab.ct.sites.wire import Place

_WITNESSES, _REPEATS, _OTHER_PASTS = 4, 3, 6
# Once randomness has varied one site, it gets more tries at those that seldom vary.
_FEWEST_DRAWS, _MOST_DRAWS = 6, 96
# A site that varies in a quarter of all twin runs is missed by these once in 10,000 times.
_RESPONSES_HELD = 32
_FLEETING = "its witness did not show it again, so it may follow the clock or chance"
_MASKED = "the signer's own randomness varies it under one key, so it may be masked"
_DRAWN = "it follows work on the signer's own randomness, which varies other sites and may mask it"
_INHERITED = "it follows much earlier calls, and so perhaps only their A, R and S"
_OF_RESPONSE = "it did not vary among keys and nonces that give the same S, so may be public"
_OF_POINT = "it follows an encoded point of the curve, which may be public as A and R are"
_SLICED = "it follows values that matched bits of A, R or S in every run, so may be public"


def find(study: SiteStudy) -> None:
    _find_fleeting(study)
    _find_masked(study)
    _find_inherited(study)
    _find_of_response(study)
    if study.case_set.is_thorough and not study.tracer.engine.is_emulated:
        for pair, places in islice(_witnesses(study), _WITNESSES):
            sliced, of_points = slices.cleared(study, pair, places)
            _excuse(study, sliced, _SLICED)
            _excuse(study, of_points, _OF_POINT)


def _witnesses(
    study: SiteStudy, is_wanted: Callable[[Site], bool] = lambda _: True
) -> Iterator[tuple[Pair, set[Place]]]:
    """Of the sites that have no alibi yet."""
    found: dict[Pair, set[Place]] = defaultdict(set)
    for place, site in study.sites.items():
        if site.witness and not (site.alibi or site.unstable) and is_wanted(site):
            found[site.witness].add(place)
    yield from found.items()


def _excuse(study: SiteStudy, places: set[Place], alibi: str) -> None:
    for site in map(study.sites.get, places):
        if site and site.witness:
            site.alibi = site.alibi or alibi


def _varied(study: SiteStudy, pair: Pair) -> set[Place]:
    """A site whose witness only ran it more often in one run is held to the same measure here."""
    comparison = study.tracer.compare(pair)
    places = {one.place for one in comparison.sightings}
    places.update(
        at for at in study.unequal_sites(comparison) if not study.sites[at].witnessed_from
    )
    probed = study.operands.differing(pair) if study.operands.probes else ()
    return places.union(study.operands.sighting_at(at).place for at in probed)


def _find_fleeting(study: SiteStudy) -> None:
    """One odd reference differs from every run, twins too. A secret's taint rules that out."""

    def lacks_taint(site: Site) -> bool:
        return not site.tainted or site.tainted_after_declassifying is False

    for pair, places in islice(_witnesses(study, lacks_taint), _WITNESSES):
        for _ in range(_REPEATS):
            study.tracer.record(pair[0], afresh=True)
            again = {site.sighting.place for site in study.differing(study.tracer.compare(pair))}
            # A pair may always differ for a public reason, and its twin only by chance.
            if (in_twin := study.still_differing(pair, study.twins.patterns(pair))) is not None:
                again &= in_twin
            _excuse(study, places - again - study.operands.sites, _FLEETING)


def _find_masked(study: SiteStudy) -> None:
    """Under a good mask, what differs between keys has the same distribution for each.

    A site that seldom varies does so in one case of its witness, and not with another draw there.
    """
    first = next(_witnesses(study), None)
    for draw in range(1, _MOST_DRAWS + 1) if first else ():
        if not any(_witnesses(study)) or (draw > _FEWEST_DRAWS and not _has_masks(study)):
            break
        _excuse(study, _redrawn(study, first[0][0], draw) if first else set(), _MASKED)
    for pair, _ in islice(_witnesses(study), _MOST_DRAWS if _has_masks(study) else _WITNESSES):
        _excuse(study, _redrawn(study, pair[1], 1), _MASKED)
    # A generator that a constructor has seeded gives other masks only as it moves on.
    for (case, _), places in _witnesses(study) if study.tracer.engine.draws_early else ():
        later = replace(case, sequence=case.sequence.again())
        _excuse(study, places & _varied(study, (case, later)), _MASKED)
    base = study.case_set.base
    if _has_masks(study) and not is_hedged(base, study.tracer.outcome(base)):
        _find_drawn(study)


def _find_drawn(study: SiteStudy) -> None:
    """A routine such as Euclid's has sites that a mask varies too seldom for any draw to show it.

    A site with no taint may follow the ways that those went, as the binding of a function does.
    """
    tracer = study.tracer
    if tracer.engine.is_emulated:
        return
    cases = [*dict.fromkeys(case for pair, _ in _witnesses(study) for case in pair)][:_MOST_DRAWS]

    def reached(source: Source) -> Iterator[Place]:
        for case in cases:
            shadow.follow(tracer, case, Order(public_anywhere(tracer, case), source))
            yield from (one.place for one in tracer.sightings())

    try:
        drawn, tainted = set(reached(Source.DRAWS)), set(reached(Source.SECRETS))
    except BreakdownError:  # The native taint cannot follow this target, so its leaks stand.
        return
    _excuse(study, drawn, _DRAWN)
    left = {place for _, places in _witnesses(study) for place in places}
    if drawn and not any(place in tainted or study.sites[place].tainted for place in left):
        _excuse(study, left, _DRAWN)


def _has_masks(study: SiteStudy) -> bool:
    return any(site.alibi == _MASKED for site in study.sites.values())


def _redrawn(study: SiteStudy, case: Case, draw: int) -> set[Place]:
    """What other randomness varies. That of a hedged signer must leave its nonces as they were."""
    pair = case, replace(case, draw=draw)
    if study.tracer.outcome(pair[1]).steps == study.tracer.outcome(case).steps:
        return _varied(study, pair)
    if not study.twins.keep_nonces(pair):
        return set()
    return study.still_differing(pair, study.twins.patterns(pair, [NONCE])) or set()


def _find_inherited(study: SiteStudy) -> None:
    """A twin keeps its own A, R and S in the calls that are not watched."""

    def needs_others(site: Site) -> bool:
        return not any(one.sequence.is_all_watched for one, _ in site.twin_differs_in)

    for (case, _), places in _witnesses(study, needs_others):
        for shift in range(1, _OTHER_PASTS + 1):
            other = replace(case, sequence=case.sequence.after_others(shift))
            _excuse(study, places & _varied(study, (case, other)), _INHERITED)


def _find_of_response(study: SiteStudy) -> None:
    """A check for faults may compute a function of S, such as 2S, straight from the secrets."""
    if study.case_set.keys <= _RESPONSES_HELD:
        return
    groups: dict[CallSequence, set[Place]] = defaultdict(set)
    for (case, _), places in _witnesses(study):
        groups[case.sequence] |= places
    for sequence, places in groups.items():
        if sequence.is_all_watched:
            _excuse(study, _of_response(study, sequence, places), _OF_RESPONSE)


def _of_response(study: SiteStudy, sequence: CallSequence, places: set[Place]) -> set[Place]:
    first, *others = (study.case_set.case(sequence, n) for n in range(1 + _RESPONSES_HELD))
    pairs = [(first, one) for one in others]
    if sequence is BASIC:
        pairs = study.pairs[BASIC][:_RESPONSES_HELD]
    for pair in pairs:
        varied = study.still_differing(pair, study.twins.at_one_response(pair))
        if varied is None or not (places := places - varied):
            return set()
    twins = (study.still_differing(pair, study.twins.patterns(pair)) for pair in pairs)
    counts = Counter(place for varied in twins for place in varied or ())
    return {place for place in places if 4 * counts[place] >= len(pairs)}
