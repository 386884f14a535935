"""The sequences of calls that taint and trace run. Each mirrors what some real program does."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, islice, permutations, product, repeat, zip_longest

from edlab import corpus
from edlab.ct.nonces import INPUT_BYTES
from edlab.ct.sites.steps import (
    MAX_WATCHED_STEPS,
    SIGNING_CALLS,
    Call,
    CallSequence,
    Event,
    Interlude,
    Manner,
    Step,
)

# SHA-512 has blocks of 128 bytes and needs another from 112 on. The message follows 32 bytes in the
# nonce's hash, 64 in the challenge's, and none in the prehash.
_EDGES = [edge - before + side for before in (64, 32, 0) for edge in (112, 128) for side in (-1, 0)]
LENGTHS = (0, 1, *_EDGES, 129, 300, 1024, 16_411)
# With a context of this length, what Ed25519ctx puts in front fills one block: the edges stay.
_BLOCK_CONTEXT = 94
_SIGNATURES_IN_A_RUN = 6
_SWEPT_LENGTHS, _SWEPT_SIGNATURES, _SWEPT_LOADS = 1100, 4200, 300
_SWEPT_VERIFICATIONS = 1100
# Each size has its own best algorithm. The smallest that reaches a site is the one to be traced.
_BATCHES = (1, 2, 3, 7, 40, 100, 250, 600, 1024)
_BAD_BATCHES, _BUSY_SIGNATURES = (40, 250), 20
_MEBIBYTE = 1 << 20
# The first still fits on the usual stack, to which glue for NaCl's interface may copy a message.
LONGEST_SWEPT, _LONGEST = 4 * _MEBIBYTE + 1, 16 * _MEBIBYTE + 1
_SCOUTED_SIGNATURES, _SCOUTED_LOADS, _A_FEW_PAGES = 260, 1100, 8200
_STRIDE = 17  # So far apart, the scouted signatures' messages lie all over a page.
# What a packet holds, with and without the usual headers.
_PACKETS = (1200, 1280, 1400, 1448, 1460, 1472, 1500)
_BYTES_FOR_A_CALL = 2048  # To hash so many takes about as long as to sign.
# A text is random, but for a run of each byte value from here on.
RUNS_AT, RUN_LENGTH = 1 << 18, 128
_WITH_CONTEXT = (Call.SIGN_CTX, Call.SIGN_PH)
BATCH_CALLS = (Interlude.VERIFY_A_BATCH, Interlude.VERIFY_A_BATCH_WITH_A_FORGERY)
_BRIEF_INTERLUDES = list(Interlude)[Interlude.VERIFY_IT : Interlude.VERIFY_A_LARGE_BATCH]

_LOAD, _OTHER_LOAD, _SIGN = Step(Call.LOAD), Step(Call.LOAD, key=1), Step(Call.SIGN, INPUT_BYTES)
PLANTED = CallSequence((Step(Call.PLANTED),), is_cold=True)
PLANTED_GATES = CallSequence((Step(Call.PLANTED, 1),) * 3)
BASIC = CallSequence((_LOAD, _SIGN))
OF_THE_CORPUS = CallSequence((_LOAD, Step(Call.SIGN, corpus.MESSAGE_BYTES)))
FIRST_CALLS = CallSequence((_LOAD, _SIGN, _OTHER_LOAD), is_cold=True)
TWICE = CallSequence((_LOAD, _SIGN, _SIGN._replace(start=1), _OTHER_LOAD))


def _signing(call: Call, length: int, start: int = 0) -> Step:
    return Step(call, length, start, context_length=_BLOCK_CONTEXT * (call is Call.SIGN_CTX))


SPREAD = CallSequence((_LOAD, *(_signing(Call.SIGN, 37 * n) for n in range(MAX_WATCHED_STEPS - 1))))
_OF_ONE_BYTE = [_signing(Call.SIGN, RUN_LENGTH, RUNS_AT + n * RUN_LENGTH) for n in range(256)]
_WRONG_KEY = Step(Call.SIGN_WITH_KEY, INPUT_BYTES, manner=Manner.WITH_WRONG_KEY)
WRONG_KEY = CallSequence((_LOAD, _WRONG_KEY, _SIGN))
# It shows which of the optional calls a target has.
EVERY_CALL = CallSequence((_LOAD, *(_signing(call, INPUT_BYTES) for call in SIGNING_CALLS)))


def _own_step(interlude: Interlude) -> Step:
    return Step(Call.INTERLUDE, then=interlude)


# A target may use its key in these too.
_VERIFIED = [_own_step(Interlude.VERIFY_IT), _own_step(Interlude.VERIFY_FORGERIES)]
_WITH_THEIR_OWN = (s for call in _WITH_CONTEXT for s in (_signing(call, INPUT_BYTES), *_VERIFIED))
_ODD = partial(Step._replace, manner=Manner.AT_ODD_ADDRESSES)
_OWN_STEPS = list(map(_own_step, _BRIEF_INTERLUDES))
# An unusual call may leave a secret in a buffer that they use.
WATCHED_INTERLUDES = (
    CallSequence((_LOAD, _SIGN, *_OWN_STEPS, *_WITH_THEIR_OWN)),
    CallSequence((_ODD(_LOAD), _ODD(_signing(Call.SIGN, 0)), *_OWN_STEPS)),
    CallSequence((_LOAD, _SIGN, _signing(Call.SIGN, _A_FEW_PAGES), *_OWN_STEPS)),
    CallSequence((_LOAD, _SIGN, _OTHER_LOAD, *_OWN_STEPS)),
)
AFTER_A_WRONG_KEY = CallSequence((_LOAD, _SIGN, _WRONG_KEY, *_OWN_STEPS))
_EXIT = _own_step(Interlude.RUN_THE_HANDLERS)
TO_THE_END = CallSequence((_LOAD, _SIGN, _EXIT))
PLANTED_WINDOW = CallSequence((_EXIT._replace(start=Event.PLANTED),))
_STEADY, _PREPARE = map(
    _own_step, (Interlude.EXPECT_A_STEADY_LOAD, Interlude.PREPARE_THE_PUBLIC_KEY)
)
# A service may have other handlers once it expects a steady load, or has made a rarer call.
BEFORE_SIGNALS = (
    (_LOAD, _SIGN),
    (_LOAD, _SIGN, _STEADY),
    (_LOAD, _signing(Call.SIGN, LENGTHS[-1]), *EVERY_CALL.steps[:0:-1], *_OWN_STEPS),
)
OFFSET_BYTES = 4
ENDINGS = (
    TO_THE_END,
    CallSequence((_LOAD, _SIGN, _OTHER_LOAD, _EXIT)),
    CallSequence((_LOAD, _STEADY, *[_SIGN] * _BUSY_SIGNATURES, _PREPARE, *_VERIFIED, _EXIT)),
    CallSequence((*BEFORE_SIGNALS[-1], _EXIT)),
    CallSequence((_LOAD, _SIGN, _EXIT._replace(start=Event.QUICK_EXIT))),
)
# The end of the thread that loaded a key runs its destructors.
WITH_A_THREAD = CallSequence((_LOAD, _SIGN, _OTHER_LOAD._replace(manner=Manner.ON_A_NEW_THREAD)))
WITH_A_FORK = CallSequence((_LOAD, _SIGN, _EXIT._replace(start=Event.FORK), _SIGN))
STARTING_AGAIN = CallSequence(
    (_LOAD, _EXIT._replace(start=Event.START_UP), _LOAD, _SIGN, _VERIFIED[0], _SIGN)
)
# They come often enough to show what they count.
VERIFICATIONS = [CallSequence((_LOAD, _SIGN, *[step] * 4, _SIGN)) for step in _VERIFIED]


def asides(calls: Collection[Call]) -> list[CallSequence]:
    """Each call that signs nothing by itself, and then a signature that may show its effect."""
    runs = [(_SIGN, step._replace(length=2 * (step.then in BATCH_CALLS))) for step in _OWN_STEPS]
    runs += product((_signing(call, 1) for call in _WITH_CONTEXT if call in calls), _VERIFIED)
    return [CallSequence((_LOAD, *run, _SIGN)) for run in runs]


def brief(calls: Collection[Call]) -> list[CallSequence]:
    """For the matrix. The first is cold."""
    cold = CallSequence((_LOAD, _SIGN, _signing(Call.SIGN, 300)), is_cold=True)
    others = [_signing(call, INPUT_BYTES) for call in calls if call is not Call.SIGN]
    return [cold, CallSequence((_LOAD, *others))] if others else [cold]


def thorough(calls: Collection[Call]) -> list[CallSequence]:
    """The first is cold. None is long, since a whole run must fit in the recorder."""
    others = [_signing(Call.SIGN, INPUT_BYTES, start) for start in (1, 2)]
    cold = (_LOAD, _SIGN, _SIGN, others[0], _OTHER_LOAD, _SIGN, _LOAD, _SIGN)
    found = [CallSequence(cold, is_cold=True), CallSequence((_LOAD, _LOAD, _SIGN, *others, _SIGN))]
    for call in calls:
        if call is not Call.SIGN:
            found.append(CallSequence((_LOAD, _signing(call, INPUT_BYTES)), is_cold=True))
        steps = [_signing(call, length) for length in LENGTHS]
        if call in _WITH_CONTEXT:
            steps += [Step(call, INPUT_BYTES, context_length=length) for length in (0, 1, 255)]
        for at in range(0, len(steps), _SIGNATURES_IN_A_RUN):
            found.append(CallSequence((_LOAD, *steps[at : at + _SIGNATURES_IN_A_RUN])))
    return found


def handling(start: Sequence[Step], event: int) -> CallSequence:
    return CallSequence((*start, _EXIT._replace(start=event)))


def before_handlers(
    calls: Collection[Call], found: Iterable[CallSequence]
) -> list[tuple[Step, ...]]:
    """A handler may look at what the last call has left. `found` has those that ran rare code."""
    room = MAX_WATCHED_STEPS - OFFSET_BYTES
    usual = ((_LOAD, _signing(call, length)) for length in (LENGTHS[-1], 0) for call in calls)
    plain = (one for one in found if not (one.text or any(step.may_end for step in one.steps)))
    cut = (one if len(one.watched) <= room else one.up_to(one.watched[-1:]) for one in plain)
    return [*usual, *(one.steps for one in cut)]


def listing(start: Sequence[Step]) -> CallSequence:
    """Its last steps give the offsets of the signals' handlers, a byte each."""
    return CallSequence((*start, *[_EXIT._replace(start=Event.LISTING)] * OFFSET_BYTES))


def on_signal(start: Sequence[Step], number: int) -> list[CallSequence]:
    """Up to its handler; many times over; on to calls that may heed it; and before each of more."""
    signal = _EXIT._replace(start=number)
    once = (*EVERY_CALL.steps[1:], _signing(Call.SIGN, _A_FEW_PAGES), _OTHER_LOAD, _SIGN)
    more = (_SIGN, _SIGN, _SIGN, _VERIFIED[0], _OTHER_LOAD)
    again = (*chain(*product([signal], more)), _SIGN)
    runs = [signal], [signal] * len(more), (signal, *once), again
    return [CallSequence((*start, *run)) for run in runs]


def has_sized_batch(sequence: CallSequence) -> bool:
    return any(step.call is Call.INTERLUDE and step.length for step in sequence.steps)


def going_on(sequence: CallSequence) -> CallSequence:
    """The same, with a plain signature in the place of a call that may end the process."""
    return CallSequence(tuple(_SIGN if step.may_end else step for step in sequence.steps))


def in_manner(call: Call, manner: Manner) -> CallSequence:
    return CallSequence((_LOAD, _signing(call, INPUT_BYTES)._replace(manner=manner)))


def sweeps(calls: Collection[Call], most: int, daring: Sequence[Step] = ()) -> list[CallSequence]:
    """Far more calls than a tool could watch, to be run natively: up to `most` in a sequence."""
    wrong = [_WRONG_KEY] * (Call.SIGN_WITH_KEY in calls)
    odd = chain(daring, _odd_steps(calls), wrong, _long_steps(most))
    between = _interludes(calls, most)
    every = [*map(_swept_steps, calls), _mixed_steps(calls), _reloads(), odd, between]
    return [CallSequence((_LOAD, *islice(steps, most - 1))).watching(()) for steps in every]


def is_unswept(length: int) -> bool:
    """Whether the harness can sign a message of this length, and `sweeps` may have left it out."""
    return _SWEPT_LENGTHS <= length <= _LONGEST


def at_length(length: int, calls: Collection[Call]) -> CallSequence:
    """A sweep of one length, with the calls in which what it leaves behind may show."""
    steps = (_LOAD, *(_signing(call, length) for call in calls), _SIGN, _OTHER_LOAD, _SIGN)
    return CallSequence(steps).watching(())


def at_edges(lengths: Sequence[int]) -> list[CallSequence]:
    """The longest that a tool can watch: as usual, in a steady load at odd addresses, and each
    straight after a load, which may have left a secret in a buffer."""
    kept = [length for length in lengths if length <= RUNS_AT][2 - MAX_WATCHED_STEPS :]
    steps = [_signing(Call.SIGN, length) for length in kept]
    odd = (step._replace(manner=Manner.AT_ODD_ADDRESSES) for step in steps)
    hint = _SIGN._replace(then=Interlude.EXPECT_A_STEADY_LOAD)
    half = len(steps) // 2
    loaded = (list(chain(*product(part, [_LOAD]))) for part in (steps[:half], steps[half:]))
    return [CallSequence((_LOAD, *run)) for run in (steps, (hint, *odd), *loaded) if steps and run]


def scouts(calls: Collection[Call], most: int, daring: Sequence[Step] = ()) -> list[CallSequence]:
    """Up to `most` calls at the sweep's lengths, its odd calls, and long runs under one key.

    No trace is kept of them.
    """
    steps = [_signing(call, length) for length in _swept_lengths() for call in calls][:most]
    contexts = product({*_WITH_CONTEXT} & {*calls}, range(2, 255)[: most // 8])
    steps += [Step(call, INPUT_BYTES, context_length=length) for call, length in sorted(contexts)]
    size = MAX_WATCHED_STEPS - 1
    runs = [steps[at : at + size] for at in range(0, len(steps), size)]
    for kind, sizes in zip(BATCH_CALLS, (_BATCHES, _BAD_BATCHES), strict=True):
        runs += ([_SIGN, _own_step(kind)._replace(length=items)] for items in sizes if items < most)
    if (count := min(most // 4, _SCOUTED_SIGNATURES)) > size:
        runs += ([_signing(call, length)] * 2 for call in calls for length in (0, LENGTHS[-1]))
        runs += ([step] for step in list(_long_steps(most))[-1:])
        runs += [*daring, *_odd_steps(calls)], list(_in_pairs(calls)), list(_with_contexts(calls))
        runs += (_around(interlude, calls) for interlude in _BRIEF_INTERLUDES)
        runs += (
            [_SIGN, *[step] * (size - 1)] for step in (*_VERIFIED, _own_step(Interlude.RESEED))
        )
        runs.append(_OF_ONE_BYTE[:count])
        starts = range(0, count * _STRIDE, _STRIDE)
        runs += ([_signing(Call.SIGN, n, at) for at in starts] for n in (0, INPUT_BYTES))
    return [CallSequence((_LOAD, *run)) for run in runs]


def lives(most: int) -> list[CallSequence]:
    """For a target that counts its calls: as many signatures as a sweep makes, and many loads."""
    signatures = (_signing(Call.SIGN, INPUT_BYTES, at) for at in range(_SWEPT_SIGNATURES))
    loads = (Step(Call.LOAD, key=at % 256) for at in range(_SCOUTED_LOADS))
    return [CallSequence((_LOAD, *islice(steps, 4 * most))) for steps in (signatures, loads)]


def steady(calls: Collection[Call]) -> CallSequence:
    """Each call comes often enough to show what it counts."""
    loads = (step for key in (0, 1, 2, 3) for step in (Step(Call.LOAD, key=key), _SIGN))
    return CallSequence(
        (*loads, *(_signing(call, INPUT_BYTES) for call in calls for _ in range(4)))
    )


def growing(call: Call) -> CallSequence:
    """Like calls, which show what it counts, and then ever longer messages and contexts."""
    lengths = (*[INPUT_BYTES] * 4, 77, 200, 555, 1023, 4095)
    has_context = call in _WITH_CONTEXT
    steps = (Step(call, n, context_length=min(n, 255) * has_context) for n in lengths)
    return CallSequence((_LOAD, *steps))


def of_texts(tries: Sequence[tuple[bytes, Call]]) -> CallSequence:
    """Each call signs its text, which is its context too."""
    starts = accumulate((len(text) for text, _ in tries), initial=0)
    steps = (
        Step(call, len(text), start, context_length=len(text) * (call is Call.SIGN_CTX))
        for (text, call), start in zip(tries, starts, strict=False)
    )
    return CallSequence((_LOAD, *steps), text=b"".join(text for text, _ in tries))


def _reloads() -> Iterator[Step]:
    """Two keys in turn, and then enough others to fill a cache."""
    others = range(2, 256)
    in_turn = (number // 2 % 2 for number in range(_SWEPT_LOADS - len(others)))
    for number, key in enumerate(chain(in_turn, others)):
        yield from (Step(Call.LOAD, key=key), _signing(Call.SIGN, INPUT_BYTES, number))


def _around(interlude: Interlude, calls: Collection[Call], first: Call = Call.SIGN) -> list[Step]:
    """A verification matches the call before it, even one that the target does not have."""
    after = [_signing(call, INPUT_BYTES) for call in calls]
    after += (_signing(Call.SIGN, length) for length in (0, LENGTHS[-1]))
    return [_signing(first, INPUT_BYTES)._replace(then=interlude), *after, _LOAD]


def _interludes(calls: Collection[Call], most: int) -> Iterator[Step]:
    for interlude in _BRIEF_INTERLUDES:
        for first in (Call.SIGN, *_WITH_CONTEXT * (interlude < Interlude.VERIFY_A_BATCH)):
            yield from _around(interlude, calls, first)
    yield from repeat(
        _SIGN._replace(then=Interlude.VERIFY_IT), min(_SWEPT_VERIFICATIONS, most // 4)
    )
    if most > _SWEPT_SIGNATURES:
        yield from _around(Interlude.VERIFY_A_LARGE_BATCH, calls)


def _in_pairs(calls: Collection[Call]) -> Iterator[Step]:
    """Each call after each other one; and as briefly as may be, after a load or an extreme call.

    A short message leaves the most of what was in a buffer before. A call with no message or no
    context may be refused, by a way out that skips a wipe.
    """
    for first, second in permutations(calls, 2):
        yield from (_signing(first, INPUT_BYTES), _signing(second, INPUT_BYTES))
    brief = [Step(call, 1, context_length=int(call in _WITH_CONTEXT)) for call in calls]
    long, empty = [_signing(call, LENGTHS[-1]) for call in calls], [Step(call, 0) for call in calls]
    yield from chain(*product((_LOAD, *long), brief), *product(empty, (*brief, _LOAD)))


def in_pairs(calls: Collection[Call]) -> list[CallSequence]:
    """The same, in parts that are short enough for the recorder."""
    steps, size = list(_in_pairs(calls)), MAX_WATCHED_STEPS - 2
    return [CallSequence((_LOAD, *steps[at : at + size])) for at in range(0, len(steps), size)]


def _with_contexts(calls: Collection[Call]) -> Iterator[Step]:
    """Short and long ones, with short and long messages."""
    mixtures = product(_WITH_CONTEXT, (0, 300, 1024, LENGTHS[-1]), (0, 1, 255))
    return (Step(call, n, context_length=size) for call, n, size in mixtures if call in calls)


def _mixed_steps(calls: Collection[Call]) -> Iterator[Step]:
    """Each call after each, a very long message, ones that come again, and runs of one byte."""
    yield from (*_in_pairs(calls), *_with_contexts(calls))
    yield from (_signing(call, _MEBIBYTE + 1) for call in calls)
    for period in (2, 4, 16, 64):
        yield from (_signing(Call.SIGN, INPUT_BYTES, at % period) for at in range(2 * period))
    yield from _OF_ONE_BYTE


def _odd_steps(calls: Collection[Call]) -> Iterator[Step]:
    """NaCl's layout in memory, and buffers that are not aligned."""
    yield _LOAD._replace(manner=Manner.AT_ODD_ADDRESSES)
    for manner, call in product((Manner.AT_ODD_ADDRESSES, Manner.BEHIND_THE_SIGNATURE), calls):
        yield _signing(call, INPUT_BYTES)._replace(manner=manner)


def _long_steps(most: int) -> Iterator[Step]:
    lengths = (*(2**power + 1 for power in (18, 19, 21)), LONGEST_SWEPT)
    yield from (_signing(Call.SIGN, n) for n in lengths if n <= most * _BYTES_FOR_A_CALL)


def _swept_lengths() -> list[int]:
    """Those that code most often singles out come first."""
    sizes = (*(2**power for power in range(8, 18)), *_PACKETS)
    edges = [size + side for size in sizes for side in (-1, 0, 1)]
    rounds = [digit * 10**power for power in (3, 4) for digit in range(1, 10)]
    return [*edges, *rounds, *range(_SWEPT_LENGTHS)]


def _swept_steps(call: Call) -> Iterator[Step]:
    """Each has another message."""
    lengths = _swept_lengths()
    count = _SWEPT_SIGNATURES if call is Call.SIGN else len(lengths)
    for start, length in zip_longest(range(count), lengths, fillvalue=INPUT_BYTES):
        yield _signing(call, length, start)
    if call in _WITH_CONTEXT:
        yield from (Step(call, INPUT_BYTES, context_length=length) for length in range(1, 256))
