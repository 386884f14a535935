"""The tracer's whole study of a build: what varies, whether with a secret, and with which."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from edlab.core.context import Advance
from edlab.core.curve import to_int
from edlab.ct.sites import code, runtime, self_tests
from edlab.ct.sites.buffer import Patterns
from edlab.ct.sites.cases import PATTERNED_SEEDS, Case, CaseSet, Pair
from edlab.ct.sites.evidence import Effect, Site, Sites
from edlab.ct.sites.harness import CaseError
from edlab.ct.sites.operands import Operands
from edlab.ct.sites.sequences import BASIC
from edlab.ct.sites.steps import CallSequence
from edlab.ct.sites.tracer import TraceDiff, Tracer, UntraceableError
from edlab.ct.sites.twins import NONCE, SCALAR, Twins
from edlab.ct.sites.wire import Place, Probe, RunResult

_EVENTS_OF_A_SEQUENCE = 10**8
_TWINS_EVENTS_AFTER_A_LEAK = 10**8
_PAIRS_TO_EXPLAIN = 8
_PAIRS_TO_MATCH_A_BIT = 64
# A run with a probe on each division is slow, and an operand that follows a secret shows at once.
_RANDOM_PAIRS_PROBED = 12
_STRAYS_AT_ONCE, _PAIRS_OF_A_STRAY = 6, 3


@dataclass
class SiteStudy:
    """Adds what it learns to `sites`, which may already hold what the taint reached.

    `pairs` has those of each sequence that the tracer can follow, and `untraceable` why it cannot
    follow the others. `scouted` has the further runs that the native taint watched. `ending` has
    those in which a handler ends the process, with the results that they would have without it.
    `left_out` counts what else was not looked at, by cause. `has_parted` is whether two real runs
    could not be aligned again.
    """

    tracer: Tracer
    case_set: CaseSet
    sites: Sites
    pairs: dict[CallSequence, list[Pair]] = field(default_factory=dict)
    untraceable: dict[CallSequence, str] = field(default_factory=dict)
    scouted: dict[Case, RunResult] = field(default_factory=dict)
    ending: dict[Case, RunResult] = field(default_factory=dict)
    traced: set[Place] = field(default_factory=set)
    refused_seeds: int = 0
    interrupted_runs: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    repeatable: bool = True
    aligned: bool = True
    has_parted: bool = False
    _adopted: list[Case] = field(default_factory=list)
    _unsteady: set[CallSequence] = field(default_factory=set)
    _ahead: dict[Pair, TraceDiff] = field(default_factory=dict)
    _compared: set[Pair] = field(default_factory=set)
    _twinned: set[Pair] = field(default_factory=set)
    _events_after_a_leak: int = 0

    @cached_property
    def twins(self) -> Twins:
        return Twins(self.tracer, self.case_set)

    @cached_property
    def operands(self) -> Operands:
        return Operands(self.tracer, self.twins)

    @property
    def cases(self) -> list[Case]:
        """Those that lead, and that the taint runs: the first of each sequence, and past strays."""
        return [*(pairs[0][0] for pairs in self.pairs.values()), *self._adopted]

    @property
    def is_spent(self) -> bool:
        """Whether it has stopped sorting, which could only add to a check that fails anyway."""
        return self._events_after_a_leak > _TWINS_EVENTS_AFTER_A_LEAK

    @property
    def strays(self) -> dict[Case, Place]:
        """The cases that went where no leading case did, as a branch on A, R or S may send one.

        Nothing has looked there: a comparison skips what only one run does, and a twin goes the way
        of its pair's first.
        """
        leading = set(self.cases)
        ways = self.tracer.ways.items()
        return {one: at for one, at in ways if one not in leading and one.sequence in self.pairs}

    def begin(self, sequences: Iterable[CallSequence] = ()) -> None:
        """Prove that the tracer can see, and take on these sequences or else the usual."""
        self.tracer.see_planted()
        self.tracer.engine.warm_up(self.case_set.warm_up)
        self_test = self_tests.message(self.tracer, self.case_set.pairs[0])
        self.case_set = self.case_set.with_self_test(self_test)
        for _ in range(2):
            self.control(self.case_set.base)
        self.pairs[BASIC] = list(self.case_set.pairs)
        for sequence in sequences or self.case_set.sequences:
            self.take_on(sequence)

    def take_on(self, sequence: CallSequence, *, is_swept: bool = False) -> None:
        """One that runs new code gets more keys, unless it is long or one of a sweep's many."""
        first, known = self.case_set.case(sequence), len(self.tracer.first_runs)
        try:
            self.control(first)
        except UntraceableError as error:
            self.untraceable[sequence] = str(error)
        else:
            is_new = any(map(runtime.is_targets, list(self.tracer.first_runs)[known:]))
            pairs = self.case_set.pairs_of(sequence, is_new=is_new and not is_swept)
            self.pairs[sequence] = pairs[: 1 + _EVENTS_OF_A_SEQUENCE // self.tracer.events[first]]

    def look_ahead(self) -> None:
        """Trace the basic pairs now, so that a sweep need not find the code that they run."""
        for pair in list(self.pairs[BASIC]):
            try:
                self._ahead[pair] = self.tracer.compare(pair)
            except CaseError as error:
                if error.ending is not None or error.case.seed not in PATTERNED_SEEDS:
                    raise
                self.refused_seeds += 1
                self.pairs[BASIC].remove(pair)
        self.adopt_strays()

    def adopt_strays(self) -> None:
        """Let each lead pairs of its own, in which twins take its way with other secrets."""
        for case in list(self.strays)[:_STRAYS_AT_ONCE]:
            self._adopted.append(case)
            seeds = [seed for seed in self.case_set.seeds if seed != case.seed][:_PAIRS_OF_A_STRAY]
            pairs = [*self.pairs[case.sequence], *((case, replace(case, seed=s)) for s in seeds)]
            self.pairs[case.sequence] = list(dict.fromkeys(pairs))

    def run(self, advance: Advance) -> None:
        """`advance` is told of shares of the work that add up to 1."""
        if not (self._ahead or self._compared):
            self.look_ahead()
        for pairs in self.pairs.values():
            some = pairs[:1] if self.is_spent else pairs
            varying = {pair: self._compare(pair) for pair in some if pair not in self._compared}
            self._compared.update(varying)
            for pair, differing in varying.items():
                self._compare_twin(pair, differing)
            advance(0.8 / len(self.pairs))
        self._match_public_bits()
        self._compare_operands()
        self._conclude()
        advance(0.2)

    def add(self, pair: Pair) -> None:
        """Study one more pair, which a search has found."""
        self._compare_twin(pair, self._compare(pair))
        if self.operands.probes:
            self._compare_operands_in(pair)
        self._conclude()

    def store_probes(self) -> list[Probe]:
        """Probes that declassify public values under valgrind. The runtime only copies them."""
        masks: dict[Place, tuple[int, int]] = {}
        for sequence in self.pairs:
            for index, number, offset in self.twins.stores(sequence):
                values, offsets = masks.get(place := self.tracer.place(index), (0, 0))
                masks[place] = values | 1 << number, offsets | 1 << offset
        own = (at for at in masks if at.module.is_file() and not runtime.holds(at))
        return list(filter(None, (code.store_probe(place, *masks[place]) for place in own)))

    def explain_leaks(self) -> None:
        """Say of each leak whether it follows the scalar, the nonce, or the seed in another way."""
        leaks = [site for site in self.sites.values() if site.witness and not site.follows]
        for _ in range(_PAIRS_TO_EXPLAIN):
            if not leaks or (pair := leaks[0].witness) is None:
                return
            shown = [site for site in leaks if pair in site.twin_differs_in]
            leaks = [site for site in leaks if pair not in site.twin_differs_in]
            by_seed, by_scalar, by_nonce = (
                self.still_differing(pair, self.twins.patterns(pair, same))
                for same in ([SCALAR, NONCE], [NONCE], [SCALAR])
            )
            if by_seed is None or by_scalar is None or by_nonce is None:
                continue
            for site in shown:
                alone = {SCALAR: by_scalar, NONCE: by_nonce}
                names = [name for name in alone if site.sighting.place in alone[name]] or alone
                site.follows = "seed" if site.sighting.place in by_seed else " and ".join(names)

    def control(self, case: Case) -> None:
        """What differs between runs with one key says nothing about keys."""
        self.tracer.record(case)
        before = self.tracer.outcomes[case]
        comparison = self.tracer.compare((case, case))
        self.repeatable &= comparison.outcome.steps == before.steps
        self.has_parted |= not comparison.aligned
        for site in self.differing(comparison):
            site.unstable = site.varies_alone = True
            self._unsteady.add(case.sequence)

    def _compare(self, pair: Pair) -> list[Site]:
        comparison = self._ahead.pop(pair, None) or self.tracer.compare(pair)
        for site in (differing := self.differing(comparison)):
            site.differs_in.append(pair)
        self.aligned &= comparison.aligned or bool(differing)
        self.has_parted |= not comparison.aligned
        return differing

    def _compare_twin(self, pair: Pair, differing: Sequence[Site]) -> None:
        if all(site.witness for site in differing) or not self._may_twin(pair):
            return
        if comparison := self.twins.compare(pair):
            self._twinned.add(pair)
            self.aligned &= comparison.aligned
            for site in self.differing(comparison):
                site.twin_differs_in.append(pair)
            for one in reversed(comparison.sightings):
                if (site := self.sites[one.place]).witness == pair:
                    site.witnessed_from = one.callers

    def _may_twin(self, pair: Pair) -> bool:
        self._events_after_a_leak += self.sites.has_leak * self.tracer.events[pair[0]]
        return self.repeatable and not self.is_spent

    def differing(self, comparison: TraceDiff) -> list[Site]:
        """Alignment skips the inside of a secret branch, so a tainted site need not be aligned."""
        sites = {site.sighting.place: site for site in self.sites.note_all(comparison.sightings)}
        self.traced.update(sites)
        sites |= {place: self.sites[place] for place in self.unequal_sites(comparison)}
        return list(sites.values())

    def unequal_sites(self, comparison: TraceDiff) -> Iterator[Place]:
        """The tainted ones that did something else over the whole run."""
        for place in comparison.unequal.keys() & self.sites.keys():
            site = self.sites[place]
            can_vary = site.effect is not Effect.BRANCH or comparison.unequal[place]
            if site.tainted and not site.sighting.inner and can_vary:
                yield place

    def _conclude(self) -> None:
        for place, site in self.sites.items():
            site.was_traced |= bool(site.differs_in) or place in self.tracer.first_runs
            if place not in self.operands.sites:
                site.twin_agrees = bool(site.differs_in) and self._twinned >= set(site.differs_in)
            # Once something varies by itself, a difference is no evidence without taint.
            is_steady = any(first.sequence not in self._unsteady for first, _ in site.differs_in)
            site.unstable |= bool(site.differs_in) and not (is_steady or site.tainted)

    def _match_public_bits(self) -> None:
        """A twin cannot fix a bit of A, R or S that is used before it stands in memory."""
        pairs = self.pairs[BASIC]
        if len(pairs) < _PAIRS_TO_MATCH_A_BIT:
            return

        def publics(case: Case) -> int:
            return to_int(b"".join(self.tracer.outcomes[case].publics(case)[-1]))

        changes = [publics(first) ^ publics(second) for first, second in pairs]
        bits = {tuple(bool(change >> bit & 1) for change in changes): bit for bit in range(3 * 256)}
        for site in self.sites.values():
            varied = tuple(map(set(site.differs_in).__contains__, pairs))
            bit = bits.get(varied)
            if bit is not None and len(pairs) // 4 < sum(varied) < len(pairs) * 3 // 4:
                site.public_bit = f"bit {bit % 256} of {'ARS'[bit // 256]}"

    def _compare_operands(self) -> None:
        self.operands.find()
        for site in self._note_probed(self.operands.unreadable):
            site.obstacle = "the lab cannot read its operands"
        chosen = self.pairs[BASIC][self.case_set.keys - 1 :]
        for sequence, pairs in self.pairs.items() if self.operands.probes else ():
            for site in self._note_probed(self.operands.unsteady(pairs[0][0])):
                site.unstable = True
            some = pairs[:_RANDOM_PAIRS_PROBED] + chosen * (sequence is BASIC)
            some += [pair for pair in pairs if pair[0] in self._adopted]
            for pair in dict.fromkeys(some):
                self._compare_operands_in(pair)

    def _compare_operands_in(self, pair: Pair) -> None:
        sites = self._note_probed(self.operands.differing(pair))
        if all(site.witness for site in sites):
            return
        in_twin = None
        if self._may_twin(pair):
            in_twin = self.operands.differing_in_twin(pair, self.twins.patterns(pair))
        for site in sites:
            site.twin_agrees = in_twin is not None and (site.twin_agrees or not site.differs_in)
            site.differs_in.append(pair)
        for site in self._note_probed(in_twin or ()):
            site.twin_differs_in.append(pair)

    def _note_probed(self, places: Iterable[Place]) -> list[Site]:
        sites = self.sites.note_all(map(self.operands.sighting_at, places))
        self.traced.update(site.sighting.place for site in sites)
        return sites

    def still_differing(self, pair: Pair, patterns: Patterns) -> set[Place] | None:
        """Where a twin with these patterns differs; None if they did not take."""
        if not self.twins.took(pair, (comparison := self.tracer.compare(pair, patterns)).outcome):
            return None
        probed = self.operands.differing_in_twin(pair, patterns) if self.operands.probes else None
        sites = (*self.differing(comparison), *self._note_probed(probed or ()))
        return {site.sighting.place for site in sites}
