"""Compare what a trace does not show: divisions' operands, and the addresses of prefetches."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from edlab.ct.sites import code
from edlab.ct.sites.buffer import Patterns
from edlab.ct.sites.cases import Case, Pair
from edlab.ct.sites.evidence import Effect, Sighting
from edlab.ct.sites.harness import checked
from edlab.ct.sites.steps import CallSequence
from edlab.ct.sites.tracer import Tracer
from edlab.ct.sites.twins import Twins
from edlab.ct.sites.wire import Place, Probe


class Operands:
    """Those of the instructions that had run by `find`. `sites` has the places it has named."""

    def __init__(self, tracer: Tracer, twins: Twins) -> None:
        self._tracer, self._twins = tracer, twins
        self.probes: list[Probe] = []
        self.unreadable: list[Place] = []
        self.sites: set[Place] = set()
        self._digests = cache(self._run)

    def find(self) -> None:
        self.probes, self.unreadable = [], []
        self._digests.cache_clear()
        for place in code.unseen(self._tracer.first_runs):
            if (probe := code.operand_probe(place)) and self._tracer.engine.can_read(probe):
                self.probes.append(probe)
            else:
                self.unreadable.append(place)

    def unsteady(self, case: Case) -> list[Place]:
        """Where two runs of one case differ."""
        first, second = self._digests(case), self._run(case)
        return [place for place in sorted(first) if first[place] != second.get(place)]

    def differing(self, pair: Pair) -> list[Place]:
        first, second = map(self._digests, pair)
        return [at for at in sorted(first.keys() & second.keys()) if first[at] != second[at]]

    def scout(self, usual: Pair, scouts: Iterable[Case]) -> Iterator[CallSequence]:
        """The first calls that bring a key to operands which the usual pair has alike."""
        self.find()
        known = set(self.differing(usual) if self.probes else ())

        def varied(case: Case) -> set[Place]:
            if not (probes := [probe for probe in self.probes if probe.place not in known]):
                return set()
            pair = case, replace(case, seed=usual[1].seed)
            first, second = (self._tracer.probe(one, probes).probes for one in pair)
            return {at for at in first.keys() & second.keys() if first[at] != second[at]}

        for case in filter(varied, scouts):
            for window in case.sequence.windows():
                if places := varied(replace(case, sequence=window)):
                    known |= places
                    yield window

    def differing_in_twin(self, pair: Pair, patterns: Patterns) -> list[Place] | None:
        """None if the twin did not take.

        One that merely runs more often does so because of a branch, which has the blame.
        """
        first = self._digests(pair[0])
        outcome = self._tracer.probe(pair[1], self.probes, patterns)
        if not self._twins.took(pair, outcome):
            return None
        return [
            place
            for place, (hits, digest) in sorted(outcome.probes.items())
            if place in first and first[place][0] == hits and first[place][1] != digest
        ]

    def sighting_at(self, place: Place) -> Sighting:
        """A helper's division is put down to its caller. Of several, the taint may tell which."""
        mnemonic, paths = code.decode(place).mnemonic, self._tracer.engine.paths
        effect = Effect.MICROCODE if code.is_microcoded(mnemonic) else Effect.DIVISION
        effect = Effect.ADDRESS if code.is_prefetch(mnemonic) else effect
        found = [Sighting.of(effect, stack, paths) for stack in self._tracer.stacks_at(place)]
        found = self._tracer.tainted_divisions.get(place) or found
        sighting = found[0] if len({one.place for one in found}) == 1 else Sighting(place, effect)
        self.sites.add(sighting.place)
        return sighting

    def _run(self, case: Case) -> Mapping[Place, tuple[int, int]]:
        return checked(case, self._tracer.probe(case, self.probes)).probes
