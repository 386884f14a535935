"""What is known about one place in the code, and the rule that sorts it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from edlab.ct.sites import runtime
from edlab.ct.sites.cases import Pair
from edlab.ct.sites.wire import Place

_UNSTABLE = "it varies even between runs with the same key"


class SiteKind(StrEnum):
    """The gravest comes first."""

    LEAK = "leak"
    UNRESOLVED = "unresolved"
    GUARD = "guard"
    PUBLIC = "public"


class Effect(StrEnum):
    DIVISION = "division"
    MICROCODE = "microcode"
    BRANCH = "branch"
    ADDRESS = "address"
    SYSTEM_CALL = "system call"
    SUBNORMAL = "subnormal"


# Their time follows their operands, which neither memcheck nor a trace shows.
SLOW_OPERATIONS = frozenset((Effect.DIVISION, Effect.MICROCODE))


class Guard(StrEnum):
    """What the other side of a branch does, which can give no signature. See guards.py."""

    ENDS = "ends the process"
    TESTS = "only makes further tests, which end the process if they fail"
    REFUSES = "only returns an error"


@dataclass(frozen=True)
class Sighting:
    """A tool saw something at `place`, or at `inner` in the runtime function called there."""

    place: Place
    effect: Effect
    callers: tuple[Place, ...] = ()
    inner: Place | None = None

    @classmethod
    def of(cls, effect: Effect, stack: Sequence[Place], modules: tuple[Path, ...]) -> "Sighting":
        """Valgrind swaps in its own `memcmp` and so on: the tools agree only on the caller.

        A caller that jumped there has left the stack, and is found in the code.
        """
        own = next((i for i, place in enumerate(stack) if not runtime.holds(place)), 0)
        if own and (jump := runtime.tail_call(stack[own], modules)):
            return cls(jump, effect, tuple(stack[own:]), stack[0])
        return cls(stack[own], effect, tuple(stack[own + 1 :]), stack[0] if own else None)


@dataclass(eq=False)
class Site:
    """The evidence on one place.

    A pair's twin run is its second input with A, R and S replaced by the first's as they appear.
    `instructions` are its own, or those in the runtime that it has the blame for. `searched` is the
    number of keys with which a native search did not set it off. `alibi` is why its witness may
    show no leak (see alibis.py). `test` is a guard's branch, if the site itself is a call.
    `witnessed_from` has the callers for which its witness differs. `varies_alone` is whether two
    runs of one case differed there, and `is_noise` whether that is all (see noise.py).
    """

    sighting: Sighting
    effects: set[Effect] = field(default_factory=set)
    instructions: set[Place] = field(default_factory=set)
    tainted: bool = False
    tainted_after_declassifying: bool | None = None
    differs_in: list[Pair] = field(default_factory=list)
    twin_differs_in: list[Pair] = field(default_factory=list)
    witnessed_from: tuple[Place, ...] = ()
    twin_agrees: bool = False
    unstable: bool = False
    varies_alone: bool = False
    is_noise: bool = False
    alibi: str = ""
    was_traced: bool = False
    guard: Guard | None = None
    test: Place | None = None
    searched: int = 0
    follows: str | None = None
    public_bit: str | None = None
    obstacle: str = ""

    @property
    def effect(self) -> Effect:
        return next(effect for effect in Effect if effect in self.effects)

    @property
    def witness(self) -> Pair | None:
        """Two inputs that differ here, and still do when their public values are made the same."""
        pairs = (pair for pair in self.twin_differs_in if pair in self.differs_in)
        return None if self.is_noise else next(pairs, None)

    @property
    def callers(self) -> tuple[Place, ...]:
        return self.witnessed_from or self.sighting.callers

    def sort(self) -> tuple[SiteKind, str]:
        """Its kind, and for an unresolved site the reason. The first rule that fits decides."""
        secret = self.tainted_after_declassifying
        # A bit of A, R or S may steer code before its bytes stand in memory, where neither a twin
        # run nor declassifying can reach it. The evidence for a leak is then not to be trusted.
        if self.public_bit and (secret or self.witness):
            doubt = f"it followed {self.public_bit} in every run, so may be public"
            return SiteKind.UNRESOLVED, doubt
        if self.witness and (self.alibi or self.unstable):
            return SiteKind.UNRESOLVED, self.alibi or _UNSTABLE
        # Two runs with the same public values differ here, and equal runs do not: a secret did it.
        if self.witness:
            return SiteKind.LEAK, ""
        # An assertion shows only that it held, since no run that fails it gives a signature.
        if self.guard and not self.differs_in:
            return SiteKind.GUARD, ""
        # Its taint came only through A, R and S.
        if self.tainted and secret is False:
            return SiteKind.PUBLIC, ""
        # It varies by itself inside the C library, and the native taint never came there.
        if self.is_noise and not self.tainted:
            return SiteKind.PUBLIC, ""
        # What differs by itself differs in every experiment, so no comparison can judge it.
        if self.unstable:
            return SiteKind.UNRESOLVED, _UNSTABLE
        # Taint says nothing, but each difference went away once A, R and S were made the same.
        if self.differs_in and self.twin_agrees and not (self.tainted or self.twin_differs_in):
            return SiteKind.PUBLIC, ""
        # Want of evidence is never a pass.
        return SiteKind.UNRESOLVED, self.obstacle or self._doubt()

    def _doubt(self) -> str:
        if self.twin_agrees and self.tainted_after_declassifying:
            return "it was seen to vary only with public values"
        if self.differs_in:
            return "it varies, and the lab could not hold A, R and S fixed to see with what"
        if not self.was_traced:
            return "the tracer never reached it"
        among = f", among {self.searched:,} tried," if self.searched else ""
        if self.effect is Effect.SUBNORMAL:
            return "the lab cannot show that it never meets a subnormal number"
        if self.effect is Effect.BRANCH:
            return (
                f"no two keys{among} took it differently, and its other side may give a signature"
            )
        return f"no key{among} made it differ"


class Sites(dict[Place, Site]):
    may_be_accepted = False
    is_taint_judged = False

    @property
    def has_leak(self) -> bool:
        """One that keeps each check from passing, so that the rest may be done in less depth."""
        counted = (site for site in self.values() if site.tainted or not self.is_taint_judged)
        return not self.may_be_accepted and any(site.witness for site in counted)

    def note(self, sighting: Sighting) -> Site:
        site = self.setdefault(sighting.place, Site(sighting))
        site.effects.add(sighting.effect)
        site.instructions.add(sighting.inner or sighting.place)
        return site

    def note_all(self, sightings: Iterable[Sighting]) -> list[Site]:
        """Each site once."""
        return list({one.place: self.note(one) for one in sightings}.values())

    def note_taint(self, sightings: Iterable[Sighting]) -> None:
        for site in self.note_all(sightings):
            site.tainted = True
