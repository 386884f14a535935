"""From the examinations of a target's builds to `ct.taint` and `ct.trace`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from edlab.ct.sites import code, coverage, findings
from edlab.ct.sites.cases import CaseSet
from edlab.ct.sites.engines import Engine
from edlab.ct.sites.evidence import SiteKind
from edlab.ct.sites.examination import STOPPED, TAINT, TRACE, Examination
from edlab.ct.sites.findings import Found
from edlab.ct.sites.harness import is_hedged
from edlab.ct.sites.taint import SIGNATURE_BYTES
from edlab.report import checks
from edlab.report.model import Check, Finding, Status, Table, status_of
from edlab.report.verdict import count
from edlab.target.targetfile import AcceptedSite

_WHY_A_CRASH = "A signer that stops for some secrets tells of them, and gives no signature."
_WHY_A_GAP = "A run that the tool did not see through shows no leaks either."
_CHECKS = {TAINT: checks.TAINT, TRACE: checks.TRACE}
_NAMES = {"native": "This CPU", TAINT: "Valgrind", TRACE: "The tracer"}
_NOUNS = {
    SiteKind.LEAK: "leak",
    SiteKind.UNRESOLVED: "unresolved site",
    SiteKind.GUARD: "guard",
    SiteKind.PUBLIC: "public site",
}


def check(
    tool: str,
    builds: Sequence[Examination],
    case_set: CaseSet,
    accepted: Sequence[AcceptedSite],
    repeat: str,
) -> Check:
    """The first of `builds` is the default one."""
    gap = builds[0].gaps.get(tool)
    if gap and gap.status is Status.SKIPPED:
        return _CHECKS[tool].skipped(gap.reason)
    found = findings.of_sites([one for build in builds for one in _found(tool, build)], repeat)
    for build in builds:
        found += findings.of_untraced(build.untraced, _hidden(TRACE, build), repeat)
        gated = findings.of_gated(build.gated, repeat)
        found += [one for one in gated if not any(_is_open_at(other, one) for other in found)]
    if any(build.engine and build.engine.has_background for build in builds):
        found.append(findings.of_threads(repeat))
    findings.accept(found, accepted)
    doubts = [doubt for build in builds for doubt in _doubts(tool, build, found, repeat)]
    sentences = [doubt.summary for doubt in doubts]
    covered = coverage.of(tool, builds)
    if found or not gap:
        opening = f"{_tally(found, has_doubts=bool(doubts))} {_method(tool, builds[0], case_set)}."
        sentences = [opening, *sentences, *coverage.sentences(tool, builds, covered)]
    kinds, runs = Counter(finding.kind for finding in found), coverage.runs_of(tool, builds[0])
    return _CHECKS[tool].result(
        status_of(found + doubts),
        " ".join(sentences),
        findings=doubts + found,
        data={
            "sites": {kind.value: kinds[kind] for kind in SiteKind},
            "coverage": covered.model_dump(),
            "sequences": list(dict.fromkeys(str(case.sequence) for case in runs)),
            "builds": [build.label or "default" for build in builds if build.processors],
            "features": {name: cpu.present for name, cpu in builds[0].processors.items()},
            "hidden_features": _hidden(tool, builds[0]),
            "gates": builds[0].gates,
            "settings": list(builds[0].settings),
            **_figures(tool, builds[0], case_set),
        },
    )


def features_table(build: Examination) -> Table:
    rows = [[_NAMES[name], " ".join(cpu.present)] for name, cpu in build.processors.items()]
    return Table(title="CPU features that the target saw", columns=["On", "Features"], rows=rows)


def _found(tool: str, build: Examination) -> Iterator[Found]:
    for place, site in build.sites.items():
        is_traced = place in build.study.traced if build.study else site.differs_in
        if site.tainted if tool == TAINT else is_traced:
            yield Found(build.label, site)


def _is_open_at(finding: Finding, other: Finding) -> bool:
    """Whether it already keeps the other's source line from passing."""
    if not (finding.location and other.location and finding.location.line):
        return False
    return finding.status is not Status.PASS and str(finding.location) == str(other.location)


def _tally(found: Sequence[Finding], *, has_doubts: bool) -> str:
    kinds = Counter(SiteKind(one.kind) for one in found if "accepted" not in one.data)
    parts = [count(kinds[kind], _NOUNS[kind]) for kind in SiteKind if kinds[kind]]
    if reviewed := len(found) - kinds.total():
        parts.append(count(reviewed, "accepted site"))
    if parts and not (kinds[SiteKind.LEAK] or kinds[SiteKind.UNRESOLVED]):
        return f"Only {' and '.join(parts)}"
    return ", ".join(parts) or ("No site was found" if has_doubts else "Nothing depends on the key")


def _method(tool: str, build: Examination, case_set: CaseSet) -> str:
    if tool == TAINT:
        return "among the branches and addresses that it saw"
    base = (build.study.case_set if build.study else case_set).base
    outcome = build.study and build.study.tracer.outcomes.get(base)
    hedged = outcome and is_hedged(base, outcome)
    chosen = (
        "; its nonces could not be chosen" if hedged else f" and {case_set.chosen} chosen nonces"
    )
    return f"in {_traces(build.engine)} of {case_set.keys} keys{chosen}"


def _traces(engine: Engine | None) -> str:
    if engine and engine.is_emulated:
        return f"emulated traces, by {engine.name},"
    return "native traces, on this CPU,"


def _hidden(tool: str, build: Examination) -> list[str]:
    cpus = build.processors
    return cpus["native"].hidden_from(cpus[tool]) if tool in cpus else []


def _reach(build: Examination) -> int | None:
    if build.reaches_in_memory:
        return SIGNATURE_BYTES
    return min((taint.tainted_bytes for taint in build.taints), default=None)


def _figures(tool: str, build: Examination, case_set: CaseSet) -> dict[str, object]:
    if tool == TAINT:
        return {
            "tainted_signature_bytes": _reach(build),
            "unchecked_functions": sorted(set(map(code.function_name, build.untraced))),
            "searched_keys": build.searched,
        }
    probed = len(build.study.operands.probes) if build.study else None
    return {
        "engine": build.engine and build.engine.name,
        "keys": case_set.keys,
        "pairs": len(case_set.pairs),
        "swept_calls": build.swept,
        "divisions_and_prefetches": probed,
    }


def _doubts(tool: str, build: Examination, found: list[Finding], repeat: str) -> Iterator[Finding]:
    """What stands between this build and a pass, apart from its sites."""

    def doubt(key: str, text: str, fix: str, status: Status = Status.INCONCLUSIVE) -> Finding:
        return Finding(
            kind="crash" if status is Status.FAIL else SiteKind.UNRESOLVED,
            status=status,
            key=f"{key} {build.label}".strip(),
            summary=f"Built as {build.label}: {text}" if build.label else text,
            why=_WHY_A_CRASH if status is Status.FAIL else _WHY_A_GAP,
            fix=fix,
            repeat=repeat,
        )

    for gap in filter(None, (build.crash, build.gaps.get(tool))):
        status = Status.INCONCLUSIVE if gap.status is Status.SKIPPED else gap.status
        fix = "See that `edlab vectors` passes on the target."
        if status is Status.FAIL and gap.case:
            fix = "Make these calls with this input in a debugger, and mend what stops them."
        if build.label and (build.needs_another_cpu or not build.processors):
            fix = "Examine it on a machine that it is for, or name the builds for this one in turn."
        if gap.is_trapped:
            fix = "The lab's breakpoints need SIGTRAP: do not block it by a raw system call."
        if gap == STOPPED:
            fix = "Let it run to its end."
        finding = doubt("harness", gap.reason, fix, status)
        if gap.case:
            finding.inputs, finding.data["calls"] = [gap.case.to_hex()], str(gap.case.sequence)
        yield finding
    if tool in build.gaps:
        return
    if tool == TAINT and build.no_shadow:
        yield doubt(
            "path",
            f"The taint did not run on the path that this CPU takes. {build.no_shadow}",
            "Sign in a way that the tracer can follow.",
        )
    elif build.study:
        for reason in dict.fromkeys(build.study.untraceable.values()):
            calls = next(one for one, why in build.study.untraceable.items() if why == reason)
            text = f"The harness {reason}, in these calls: {calls}."
            fix = "Make these calls in a debugger, and see why they do not simply return."
            yield doubt("untraceable", text, fix)
    if any(one.status is Status.FAIL for one in found):  # A leak explains the others.
        return
    crashed = [case for case, outcome in build.scouted.items() if outcome.ending is not None]
    if tool == TAINT and crashed and not build.crash:
        text = f"Under valgrind, the harness crashed in these calls: {crashed[0].sequence}."
        yield doubt("scout", text, "See that `edlab vectors` passes on the target.")
    if tool == TAINT and (reach := _reach(build) or 0) < SIGNATURE_BYTES:
        yield doubt(
            "reach",
            f"The taint reached only {reach} of the 64 signature bytes.",
            "Taint loses a secret in a table lookup or a pipe: sign without them.",
        )
    elif tool == TRACE and build.study and not build.study.aligned:
        yield doubt(
            "alignment",
            "Two traces parted and could not be aligned again.",
            "Remove the branches that this check lists.",
        )
