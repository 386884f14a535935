"""What taint or trace looked at, as `data.coverage` and in words. A pass claims no more."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from edlab.ct.sites import guesses
from edlab.ct.sites.cases import Case
from edlab.ct.sites.examination import TAINT, Examination
from edlab.ct.sites.steps import SIGNING_CALLS, Call, Interlude
from edlab.ct.sites.wire import RunResult
from edlab.report.model import Coverage
from edlab.report.verdict import count
from edlab.target.protocol import TOO_LONG

_NO_END = "the rest of runs with extreme values that did not come to an end"
_NOT_INVERTED = "a decision that always went one way, and that the lab had no time to invert"


def runs_of(tool: str, build: Examination) -> Mapping[Case, RunResult]:
    """The leading cases that the tool saw through."""
    if tool == TAINT:
        return {case: run for taint in build.taints for case, run in taint.outcomes.items()}
    study = None if tool in build.gaps else build.study
    return {case: study.tracer.outcomes[case] for case in study.cases} if study else {}


def _all_runs(tool: str, build: Examination) -> dict[Case, RunResult]:
    natively = build.study.scouted if build.study else {}
    return {**(natively | build.scouted if tool == TAINT else {}), **runs_of(tool, build)}


def of(tool: str, builds: Sequence[Examination]) -> Coverage:
    calls, lengths, declined = set[Call](), set[int](), Counter[str]()
    offered = builds[0].study.case_set.calls if builds[0].study else SIGNING_CALLS
    longest = (builds[0].engine and builds[0].engine.longest) or math.inf
    for case, outcome in _all_runs(tool, builds[0]).items():
        if outcome.ending is not None:
            declined["a call in a run that crashed under valgrind"] += len(case.sequence.watched)
        for number in case.sequence.watched if outcome.steps else ():
            step = case.sequence.steps[number]
            if not (outcome.steps[number].is_ok or step.failure) and step.call in offered:
                cause = TOO_LONG if step.length > longest else f"the target refused to {step}"
                declined[cause] += 1
            elif outcome.steps[number].is_ok and step.call is not Call.INTERLUDE:
                calls.add(step.call)
                lengths.update([step.length] * (step.call is not Call.LOAD))
    if tool != TAINT and (study := builds[0].study):
        declined.update(f"the harness {reason}" for reason in study.untraceable.values())
        declined["the target refused a patterned seed"] = study.refused_seeds
    for build in builds:
        declined.update(_left_out(build))
        declined[_NOT_INVERTED] += build.inversions[2]
    declined["a build that was not examined"] = sum(tool in build.gaps for build in builds)
    return Coverage(
        operations=[call.name.lower() for call in sorted(calls)],
        lengths=sorted(lengths),
        paths=[path for build in builds for path in _paths(tool, build)],
        declined=+declined,
    )


def _left_out(build: Examination) -> Counter[str]:
    if not (study := build.study):
        return Counter()
    return study.left_out + Counter({_NO_END: study.tracer.cut_short})


def _paths(tool: str, build: Examination) -> Iterator[str]:
    name = build.label or "default"
    if tool == TAINT:
        yield from [f"{name}, under valgrind"] * bool(build.memcheck)
        yield from [f"{name}, on this CPU"] * bool(build.shadow)
    elif build.engine and tool not in build.gaps:
        is_emulated = build.engine.is_emulated
        yield f"{name}, under {build.engine.name}" if is_emulated else f"{name}, on this CPU"


def _asides(runs: Mapping[Case, RunResult]) -> Iterator[str]:
    """Of the calls that sign nothing, leaving out those that the target lacks or declines."""
    steps = [
        (step, result.has_verified)
        for case, outcome in runs.items()
        for step, result in zip(case.sequence.steps, outcome.steps, strict=False)
        if step.call is Call.INTERLUDE and step.is_watched
    ]
    if any(answers for step, answers in steps if step.then is Interlude.VERIFY_IT):
        yield "verification"
    if largest := max((step.length for step, answers in steps if answers), default=0):
        yield f"batches of up to {largest:,}"
    if failing := sum(any(step.failure for step in case.sequence.steps) for case in runs):
        yield f"{count(failing, 'run')} in which the C library was made to fail"
    if events := [step.event for step, _ in steps if step.then is Interlude.RUN_THE_HANDLERS]:
        yield f"the handlers for {_listed(list(dict.fromkeys(events)))}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def sentences(tool: str, builds: Sequence[Examination], coverage: Coverage) -> Iterator[str]:
    build, lengths = builds[0], coverage.lengths
    if not lengths:
        return
    is_cold = any(case.sequence.is_cold for case in runs_of(tool, build))
    can_be_cold = not build.engine or build.engine.starts_cold
    state = "a new process and a warm one" if is_cold and can_be_cold else "a warm process"
    calls = _listed(coverage.operations)
    yield (
        f"It watched {calls} in {state}, with {count(len(lengths), 'message length')} "
        f"from {lengths[0]} to {lengths[-1]:,} bytes."
    )
    ending = build.study.ending if build.study and tool == TAINT else {}
    if asides := list(_asides(_all_runs(tool, build) | ending)):
        yield f"It also watched {_listed(asides)}."
    if build.study and (runs := build.study.interrupted_runs):
        yield f"The native taint delivered signals in the middle of calls, in {count(runs, 'run')}."
    if tool == TAINT or len(builds) > 1:
        yield f"Paths: {'; '.join(coverage.paths)}."
    if build.swept and not build.untraced:
        yield f"{build.swept:,} more calls, run natively, reached no other code."
    if build.gates:
        yield f"The native taint looked behind {count(build.gates, 'gate')}, by forcing."
    elif build.gates == 0:
        yield "It saw no branch follow the message's contents alone, a counter or the clock."
    tried, cut_short, left = build.inversions
    if tried:
        some = f" ({cut_short:,} of those runs cut short)" if cut_short else ""
        rest = f", and left out {left:,}" if left else ""
        yield f"It inverted {count(tried, 'decision')}{some}{rest}."
    files = sum(name.startswith(guesses.FILE) for name in build.settings)
    if variables := len(build.settings) - files:
        yield f"It set {count(variables, 'variable')} of the environment, one at a time."
    if files:
        yield f"It guessed at the contents of {count(files, 'file')} that the target did not find."
    if build.study and (own := build.study.case_set.base.self_test) is not None:
        size = count(len(own), "byte")
        yield f"A load signs a fixed message of {size}, and that signature counts as public."
    if build.has_noise:
        yield "Its randomness reaches no key or signature, and was not taken as a secret."
    if causes := dict.fromkeys(cause for one in builds for cause in _left_out(one)):
        yield f"It left out {'; '.join(causes)}."
    if tool == TAINT and build.searched:
        yield f"A native search tried {count(build.searched, 'more key')}."
    if refused := sum(n for cause, n in coverage.declined.items() if "target refused" in cause):
        yield f"The target refused {count(refused, 'watched call')}."
