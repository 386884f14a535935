"""Turn sorted sites into findings: one for each source line, or each instruction that has none."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from edlab.binary import symbols
from edlab.ct.sites import code, runtime, wording
from edlab.ct.sites.buffer import Source
from edlab.ct.sites.evidence import Effect, Site, SiteKind
from edlab.ct.sites.gates import Doubt
from edlab.ct.sites.sequences import BASIC
from edlab.ct.sites.wire import Place
from edlab.report.model import Finding, Location, Status
from edlab.target.targetfile import AcceptedSite

_STATUSES = {SiteKind.LEAK: Status.FAIL, SiteKind.UNRESOLVED: Status.INCONCLUSIVE}
_CALLERS_NAMED = 3
_KEY_INSTRUCTIONS = 4
_THREADS = "background threads"
# How valgrind names its stand-ins for the C library's functions.
_REPLACEMENT = re.compile(r"^_vg[rw]\d+Z[UZ]_[^_]*_")
_STEERED_BY = {
    Source.MESSAGE: "follows the message",
    Source.PROGRESS: "follows a counter or the clock",
    Source.POSITION: "follows a length, a counter or the clock",
    Source.SETTINGS: "follows a number that the start-up may set",
    None: "no secret steers",
}
_REVIEW = (
    "Remove it, or review it and record why it is harmless under [[accept]] in the target file."
)


@dataclass(frozen=True)
class Found:
    """A site, and the label of the build that has it."""

    build: str
    site: Site


class Locator:
    """The source of many places, looked up at once."""

    def __init__(self, places: Iterable[Place]) -> None:
        offsets: dict[Path, set[int]] = defaultdict(set)
        for module, offset in places:
            offsets[module].add(offset)
        self._frames = {
            Place(module, offset): frames
            for module, wanted in offsets.items()
            if module.is_file()
            for offset, frames in symbols.load(module).frames(wanted).items()
        }

    def frames(self, place: Place) -> list[Location]:
        return self._frames.get(place) or [Location(module=place.module.name, offset=place.offset)]

    def callers(self, site: Site) -> list[Location]:
        """Innermost first, up to the glue."""
        stack = (site.sighting.place, *site.callers)
        found = []
        for frame in [frame for place in stack for frame in self.frames(place)][1:]:
            if (frame.function or "").startswith(runtime.HARNESS_PREFIX):
                break
            found.append(frame)
        return found


def of_sites(found: Sequence[Found], repeat: str) -> list[Finding]:
    """The gravest first, and within a kind each function once before any twice.

    A leak stands for the unresolved sites of its line that have its effect.
    """
    sites = [one.site for one in found]
    stacks = ((site.sighting.place, site.sighting.inner, *site.callers) for site in sites)
    locator = Locator(place for stack in stacks for place in stack if place)
    groups: dict[tuple[SiteKind, Effect, object], list[Found]] = defaultdict(list)
    for one in sorted(found, key=lambda one: (not one.site.tainted, one.site.sighting.place)):
        at = locator.frames(one.site.sighting.place)[0]
        where = (at.function, at.file, at.line) if at.line else one.site.sighting.place
        groups[one.site.sort()[0], one.site.effect, where].append(one)
    findings = [
        _finding(group, locator, repeat)
        for (kind, effect, where), group in groups.items()
        if kind is not SiteKind.UNRESOLVED or (SiteKind.LEAK, effect, where) not in groups
    ]
    seen: Counter[object] = Counter()

    def rank(finding: Finding) -> tuple[int, int]:
        seen[function := (finding.kind, finding.location and finding.location.function)] += 1
        return list(SiteKind).index(SiteKind(finding.kind)), seen[function]

    return sorted(findings, key=rank)


def of_untraced(places: Sequence[Place], hidden: Sequence[str], repeat: str) -> list[Finding]:
    """One for each function in which the real CPU leaves the traced code."""
    locator = Locator(places)
    locations = [locator.frames(place)[0] for place in places]
    first = {_owner(location): location for location in reversed(locations)}
    cause = f" Valgrind hides {', '.join(hidden)}." if hidden else ""
    return [
        Finding(
            kind=SiteKind.UNRESOLVED,
            status=Status.INCONCLUSIVE,
            key=f"untraced {owner}",
            summary=f"This CPU runs code in {owner} that the tools did not examine.{cause}",
            why="A path that really signs here went unchecked.",
            fix="Force that path in a variant with `backend = true`, or use a newer valgrind.",
            repeat=repeat,
            location=location,
            data={"effect": "untraced"},
        )
        for owner, location in sorted(first.items())
    ]


def of_threads(repeat: str) -> Finding:
    """It has a location, so that a user who has reviewed the threads can accept it."""
    return Finding(
        kind=SiteKind.UNRESOLVED,
        status=Status.INCONCLUSIVE,
        key=_THREADS,
        summary="The target's start-up leaves a thread or a process behind, which the lab does not "
        "follow.",
        why="One that wakes between calls, or after a while, may work on the key.",
        fix="Start the target without them. Or review what they do, and record why it is harmless "
        f'under [[accept]] in the target file, with function = "{_THREADS}".',
        repeat=repeat,
        location=Location(function=_THREADS),
        data={"effect": "untraced"},
    )


def of_gated(doubts: Sequence[Doubt], repeat: str) -> list[Finding]:
    """One for each line that a secret may reach in a run that the lab could not make."""
    places = [doubt.place for doubt in doubts]
    locator = Locator([*places, *(doubt.gate for doubt in doubts)])
    found: dict[str, Finding] = {}
    for place, doubt in zip(places, doubts, strict=True):
        location, branch = locator.frames(place)[0], locator.frames(doubt.gate)[0]
        summary, sighting = _gated_sentence(doubt, location, branch), doubt.sighting
        key = f"gated {_owner(location)}: {_code_text(place, location)}"
        found[key] = Finding(
            kind=SiteKind.UNRESOLVED,
            status=Status.INCONCLUSIVE,
            key=key,
            summary=summary,
            why="Some other input, a longer run or a failure of the system may lead there.",
            fix=_REVIEW,
            repeat=repeat,
            location=location,
            data={"effect": sighting.effect.value if sighting else "untraced", "gate": str(branch)},
        )
    return list(found.values())


def _gated_sentence(doubt: Doubt, location: Location, branch: Location) -> str:
    what = doubt.sighting and wording.OF_EFFECT[doubt.sighting.effect].subject
    subject = what and f"{what} in {_named(location)}"
    if doubt.source is Source.ROAMING:
        return (
            f"{subject} follows what lies near a secret in memory, at a place that changes with "
            "the length or from call to call. The lab cannot tell whether it comes to a secret."
        )
    if doubt.circumstance:
        return f"{subject} is tainted by a secret {doubt.circumstance}."
    steered = f"a decision in {_named(branch)}{_line(branch)} that {_STEERED_BY[doubt.source]}"
    if not subject:
        return f"The lab could not see what lies behind {steered}."
    return (
        f"{subject} is tainted by a secret when {steered} is forced. "
        "The lab saw that in no real run."
    )


def accept(findings: Iterable[Finding], accepted: Sequence[AcceptedSite]) -> None:
    """A reviewed site keeps its kind, but no longer decides its check."""
    for finding in findings:
        if finding.status is not Status.PASS and (location := finding.location):
            for entry in filter(lambda entry: _covers(entry, location), accepted):
                finding.status = Status.INFO
                finding.data["accepted"] = entry.reason
                finding.summary += f" Accepted: {entry.reason}"
                break


def _covers(entry: AcceptedSite, location: Location) -> bool:
    """The brief name of a sentence will not do, since all instances of a template share it."""
    function = location.function or str(location)
    tail = PurePath(entry.file).parts if entry.file else ()
    return (
        entry.function in (function, function.partition("(")[0])
        and (not tail or PurePath(location.file or "").parts[-len(tail) :] == tail)
        and entry.line in (None, location.line)
    )


def _finding(group: list[Found], locator: Locator, repeat: str) -> Finding:
    site = next((one.site for one in group if one.site.follows), group[0].site)
    (kind, doubt), place, inner = site.sort(), site.sighting.place, site.sighting.inner
    location, callers = locator.frames(place)[0], locator.callers(site)
    through = inner and _REPLACEMENT.sub("", _owner(locator.frames(inner)[0]))
    builds = list(dict.fromkeys(one.build or "default" for one in group))
    witness = site.witness if site.witness and kind is SiteKind.LEAK else ()
    summary = _sentence(site, kind, doubt, through, location)
    if names := list(dict.fromkeys(_named(caller) for caller in callers if caller.function)):
        summary += f" Reached from {' < '.join(names[:_CALLERS_NAMED])}."
    if not location.line and (nearest := next(filter(_line, callers), None)):
        summary += f" The nearest call with a source line is in {_named(nearest)}{_line(nearest)}."
    if witness and witness[0].sequence is not BASIC:
        summary += f" It shows in these calls: {witness[0].sequence}."
    if "default" not in builds:
        summary += f" Built as {', '.join(builds)}."
    _, why, fix = wording.of_site(site)
    return Finding(
        kind=kind,
        status=_STATUSES.get(kind, Status.PASS),
        key=f"{kind} {site.effect} {_owner(location)}: {_code_text(place, location)}",
        summary=summary,
        why=why if kind in _STATUSES else "",
        fix={SiteKind.LEAK: fix, SiteKind.UNRESOLVED: _REVIEW}.get(kind, ""),
        repeat=repeat,
        location=location,
        inputs=[case.to_hex() for case in witness],
        data={
            "effect": site.effect.value,
            "follows": site.follows,
            "calls": str(witness[0].sequence) if witness else None,
            "tainted": site.tainted,
            "pairs_differing": len(set(site.differs_in)),
            "through": through,
            "callers": [str(caller) for caller in callers],
            "builds": builds,
            "instructions": [_instruction(one) for one in group],
        },
    )


def _sentence(
    site: Site, kind: SiteKind, doubt: str, through: str | None, location: Location
) -> str:
    where = f"{through}, called by {_named(location)}," if through else _named(location)
    subject = f"{wording.of_site(site).subject} in {where}"
    if kind is SiteKind.LEAK:
        return f"{subject} follows {f'the {site.follows}' if site.follows else 'a secret'}."
    if kind is SiteKind.PUBLIC and site.is_noise:
        return f"{subject} varies between runs with the same key, and no secret taints it."
    if kind is SiteKind.PUBLIC:
        return f"{subject} depends only on A, R, S and the message."
    if kind is SiteKind.GUARD:
        tried = f" among {site.searched:,} keys" if site.searched else ""
        return f"{subject} tests a secret, but never varied{tried}; its other side {site.guard}."
    return (
        f"{subject} {'is tainted by' if site.tainted else 'may depend on'} a secret, but {doubt}."
    )


def _named(location: Location) -> str:
    return wording.briefly(location.function) if location.function else str(location)


def _line(location: Location) -> str:
    return (
        f" ({PurePath(location.file).name}:{location.line})"
        if location.file and location.line
        else ""
    )


def _owner(location: Location) -> str:
    """The function, or else the library without its version."""
    return location.function or (location.module or "").partition(".so")[0]


def _code_text(place: Place, location: Location) -> str:
    """The source line without spaces, or else mnemonics, which a relink leaves alone."""
    if (
        location.file
        and location.line
        and (line := symbols.source_line(location.file, location.line))
    ):
        return re.sub(r"/\*.*?\*/|//.*|\s", "", line)
    binary = code.binary_of(place)
    following = binary.instructions(place.offset, _KEY_INSTRUCTIONS) if binary else []
    # Within a known function, what follows would change with the optimisation level.
    return "" if location.function else " ".join(one.mnemonic for one in following)


def _instruction(found: Found) -> dict[str, object]:
    place = found.site.sighting.place
    binary = code.binary_of(place)
    text = binary.disassembly(place.offset) if binary else ""
    return {"build": found.build or "default", "offset": place.offset, "text": text}
