"""Try each tool of taint and trace on the planted leaks. A trial raises unless they are found."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edlab.core.errors import BuildError
from edlab.core.process import BreakdownError
from edlab.ct.sites import examine, harness, matrix, taint
from edlab.ct.sites.cells import Cell
from edlab.ct.sites.engines import Engine
from edlab.ct.sites.engines.valgrind import Valgrind
from edlab.ct.sites.tracer import Tracer
from edlab.target.target import Target
from edlab.target.targetfile import TargetFile


@contextmanager
def _idle_target() -> Iterator[Target]:
    path = harness.source("idle.c")
    try:
        yield Target("idle", str(path), path.parent, TargetFile(sources=[path.name]))
    except BreakdownError as error:
        raise BuildError(f"the harness {error}") from error


def _trace(start: Callable[[Target], Engine]) -> None:
    with _idle_target() as target, start(target) as engine:
        Tracer(engine).see_planted()


def try_taint() -> None:
    with _idle_target() as target:
        taint.Memcheck(target, harness.build(target), []).run()


def try_tracer() -> None:
    _trace(lambda target: examine.start_engine(target, harness.build(target)))


def try_valgrind_engine() -> None:
    _trace(lambda target: Valgrind.start(target, harness.build(target)))


def try_cell(cell: Cell) -> None:
    _trace(lambda target: matrix.start_engine(target, cell))
