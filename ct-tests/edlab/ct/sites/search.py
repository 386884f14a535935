"""Sign natively with many keys, to set off a guard or a tainted site that no sampled input did.

The corpus goes first: its scalars and nonces have shapes that one random input in 2^32 has.
A public branch that never varied is tried too. What it tests may equal S only until a rare
correction changes it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, islice

from edlab import corpus
from edlab.core.process import BreakdownError
from edlab.ct.sites import code
from edlab.ct.sites.cases import Case
from edlab.ct.sites.evidence import Effect, Guard, Site, SiteKind
from edlab.ct.sites.harness import CaseError, HarnessProcess, checked
from edlab.ct.sites.sequences import BASIC, OF_THE_CORPUS
from edlab.ct.sites.steps import CallSequence
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.wire import MAX_TRIALS, Probe, ProbeKind, Trial

# Work is counted in the blocks and accesses of a trace, so that no verdict depends on a clock.
_MOST_KEYS, _MOST_WORK = 1 << 18, 4 * 10**10
_WORK_OF_A_FORK, _WORK_OF_A_TRAP = 2 * 10**6, 3 * 10**4
# Tracing a pair and its twin costs this many native runs.
_WORK_OF_A_PAIR = 500
# A brief examination gets this much less, and so does one that has found a leak already.
# So do public sites.
_BRIEF = 16
_ONLY_IN_A_RUN = "a key stood out in a long run of keys, and did not when traced alone"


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
        search = _Search(study, harness, study.pairs[sequence][0][0], sites, share)
        search.try_inputs()
        for site in search.sites:
            site.searched = search.tried
        tried += search.tried
    return tried


def run_in(study: SiteStudy, harness: HarnessProcess, likely: Mapping[Case, list[Site]]) -> None:
    """The same, for guards that another caller gives other values in these cases."""
    for case, sites in likely.items():
        if case.sequence not in study.pairs:
            study.take_on(case.sequence)
        if case.sequence not in study.untraceable:
            _Search(study, harness, case, sites, len(likely)).try_inputs()


@dataclass
class _Search:
    """`sites` are those that no input has set off yet. It gets one `share` of the work."""

    study: SiteStudy
    harness: HarnessProcess
    usual: Case
    sites: list[Site]
    share: int
    tried: int = 0
    _work: int = 0

    def try_inputs(self) -> None:
        """The corpus chose its nonces for one plain signature, of a message of its own."""
        usual, head = self.usual, self.usual.message[: corpus.MESSAGE_BYTES]
        if self._takes_the_corpus():
            seeds, signed = _from_the_corpus()
            self._try(usual, (Trial(seed, head) for seed in seeds))
            if usual.sequence is BASIC:
                self._try(replace(usual, message=head, sequence=OF_THE_CORPUS), signed)
        rng = self.study.case_set.context.random("ct.search")
        self._try(usual, (Trial(rng.randbytes(32), head) for _ in count()))

    @property
    def _events(self) -> int:
        sequence = self.usual.sequence
        return self.study.tracer.events[self.usual] * len(sequence.steps) // len(sequence.watched)

    def _takes_the_corpus(self) -> bool:
        """Its seeds are text and a counter, and a library may have its reasons to refuse those."""
        try:
            checked(case := replace(self.usual, seed=corpus.FIRST_SEED), self.harness.run(case))
        except CaseError as error:
            if error.ending is not None:
                raise
            self.study.left_out["the corpus of rare values, whose seeds the target refuses"] += 1
            return False
        return True

    def _try(self, usual: Case, trials: Iterable[Trial]) -> None:
        # A key in a fork of its own meets the very state that the tracer will give it.
        per_process = MAX_TRIALS if usual.sequence in (BASIC, OF_THE_CORPUS) else 1
        rest, batch, most_work = iter(trials), list[Trial](), _MOST_WORK // self.share
        while self.tried < _MOST_KEYS // self.share and self._work < most_work:
            probes = [probe for site in self.sites for probe in _probes(self.study.tracer, site)]
            if not (probes or any(site.guard for site in self.sites)):
                return
            cost = self._events + self._traps(probes) * _WORK_OF_A_TRAP
            cost += _WORK_OF_A_FORK // per_process
            size = min(MAX_TRIALS - 1, (most_work - self._work) // cost + 1)
            if not (batch := batch or list(islice(rest, size))):
                return
            try:
                passed = self.harness.search(usual, probes, batch, per_process)
            except BreakdownError as error:
                self._close(self.sites, f"the harness {error}")
                return
            made = min(passed + 1, len(batch))
            odd, batch = batch[passed:made], batch[made:]
            self.tried, self._work = self.tried + made, self._work + made * cost
            if not odd:
                continue
            self._work += self._events * _WORK_OF_A_PAIR
            if varied := self._set_off_by(odd[0].of(usual)):
                self._close(varied, "")
            elif per_process > 1 and passed < 2:
                per_process = 1
            else:
                self._close(self.sites, _ONLY_IN_A_RUN)

    def _traps(self, probes: Sequence[Probe]) -> int:
        traps = sum(hits for hits, _ in self.harness.run(self.usual, probes).probes.values())
        branches = (probe.place for probe in probes if probe.kind is ProbeKind.BRANCH)
        return traps + sum(self.study.tracer.passes(self.usual, branches).values())

    def _set_off_by(self, case: Case) -> list[Site]:
        study, tracer = self.study, self.study.tracer
        if case.sequence not in study.pairs:
            study.take_on(case.sequence)
        try:
            study.add((replace(case, seed=self.usual.seed), case))
        except CaseError:
            fired = [site for site in self.sites if tracer.is_two_sided(site.sighting.place)]
            self._close(fired, "it went the other way for an input that gave no signature")
            raise
        return [site for site in self.sites if _has_varied(tracer, site)]

    def _close(self, sites: Sequence[Site], reason: str) -> None:
        """With a reason, a public site is in doubt too: nothing has looked behind it."""
        for site in sites:
            site.guard, site.obstacle = None, reason
            if reason:
                site.tainted_after_declassifying = None
        self.sites = [site for site in self.sites if site not in sites]


@cache
def _from_the_corpus() -> tuple[list[bytes], list[Trial]]:
    """The seeds with rare keys, and the messages with rare signatures under one key."""
    signed = [(one, one.seed) for one in corpus.most_telling_first() if one.seed]
    seeds = (seed for one, seed in signed if one.is_of_a_key)
    trials = (Trial(seed, one.message) for one, seed in signed if not one.is_of_a_key)
    return list(dict.fromkeys(seeds)), list(dict.fromkeys(trials))


def _has_varied(tracer: Tracer, site: Site) -> bool:
    is_branch = site.effect is Effect.BRANCH and not site.sighting.inner
    return bool(site.differs_in) or (is_branch and tracer.is_two_sided(site.sighting.place))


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
