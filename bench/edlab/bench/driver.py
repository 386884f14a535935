"""Run the benchmark's C programs, whose arguments and log `bench/driver/lane.h` describes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from edlab.bench.contenders import Contender
from edlab.build.assets import asset
from edlab.build.toolchain import build_tool
from edlab.core import process
from edlab.core.errors import BuildError

MESSAGE_BYTES = 59
CASE = np.dtype(
    [
        ("seed", np.uint8, 32),
        ("public_key", np.uint8, 32),
        ("signature", np.uint8, 64),
        ("message", np.uint8, MESSAGE_BYTES),
        ("verdict", np.uint8),
    ]
)
INPUTS = ("seed", "public_key", "signature", "message")

KEYGEN, SIGN, VERIFY, PREPARED, BATCH = "keygen", "sign", "verify", "verify-prepared", "batch"
BAD_BATCH = "batch-bad"
CORE_OPERATIONS = (KEYGEN, SIGN, VERIFY)

# Go gets one thread for its work, and sends no signal into another contender's turn.
_ENVIRONMENT = {"GOMAXPROCS": "1", "GODEBUG": "asyncpreemptoff=1"}
_SECONDS = 24 * 3600  # The limit that matters is each turn's, which the program enforces.
_SIGALRM = -14


@dataclass(frozen=True)
class Lane:
    """One operation of one contender.

    A turn is `warm` untimed cases, `gap` microseconds of other work, and then `count` timed cases.
    """

    contender: Contender
    operation: str
    count: int
    warm: int = 0
    batch_size: int = 0
    gap: int = 0

    @property
    def seconds(self) -> int:
        """The time allowed for a turn: a request's, and 10 ms for each case."""
        return int(self.contender.timeout + (self.warm + self.count) / 100) + 1

    @property
    def arguments(self) -> list[str]:
        numbers = (self.batch_size or self.count, self.warm, self.count, self.seconds, self.gap)
        return [str(self.contender.library), self.operation, *map(str, numbers)]


@dataclass(frozen=True)
class Log:
    """`numbers[word][lane]` is what was logged. `lost` is the lane that ended the program early."""

    numbers: dict[str, dict[Lane, list[int]]]
    lost: Lane | None
    problem: str

    def __getitem__(self, word: str) -> dict[Lane, list[int]]:
        return self.numbers.get(word, {})


@cache
def _program(name: str) -> Path:
    sources = [asset(f"bench/driver/{stem}.c") for stem in (name, "lane")]
    return build_tool(name, sources, link_flags=["-ldl", "-rdynamic"])


def run(
    name: str, pool: Path, referee: Contender, lanes: Sequence[Lane], rounds: int = 1, seed: int = 0
) -> Log:
    path = pool.with_suffix(".log")
    path.write_text("")
    common = map(str, (path, pool, referee.library, seed, rounds))
    arguments = [*common, *(argument for lane in lanes for argument in lane.arguments)]
    result = process.run([_program(name), *arguments], timeout=_SECONDS, env=_ENVIRONMENT)

    numbers: dict[str, dict[Lane, list[int]]] = defaultdict(lambda: defaultdict(list))
    last, finished = None, False
    for word, index, number in map(str.split, path.read_text().splitlines()):
        last, finished = lanes[int(index)], word == "end"
        numbers[word][last].append(int(number))
    if finished:
        return Log(numbers, None, "")
    problem = "hung" if result.code == _SIGALRM else result.problem or "ended the process"
    said = result.stderr.strip().splitlines()[:1]
    if last is None:
        raise BuildError(": ".join([f"the benchmark's `{name}` {problem}", *said]))
    return Log(numbers, last, ": ".join([problem, *said]))
