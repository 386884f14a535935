"""Valgrind's CPU may lead the target down another path, which is traced if need be.

Tainted sites may lie on it, and so may the stores that complete A, R and S.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from edlab.core.errors import MissingToolError
from edlab.core.process import BreakdownError
from edlab.ct.sites import runtime
from edlab.ct.sites.engines.valgrind import Valgrind
from edlab.ct.sites.evidence import Sites
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.target.target import Target


@dataclass
class ValgrindsPath:
    target: Target
    main: SiteStudy
    engines: ExitStack
    study: SiteStudy | None = None
    obstacle: str = ""

    def if_another(self) -> SiteStudy | None:
        """Its study, if it runs code of the target's that the main study did not."""
        if self.main.tracer.engine.is_emulated or not (study := self._start()):
            return None
        ran = study.tracer.first_runs
        return (
            study
            if any(map(runtime.is_targets, ran.keys() - self.main.tracer.first_runs))
            else None
        )

    def study_sites(self) -> None:
        """Those that the main study never reached."""
        elsewhere = {p: s for p, s in self.main.sites.items() if s.tainted and not s.was_traced}
        if not elsewhere or self.main.tracer.engine.is_emulated:
            return
        if study := self._start():
            study.sites.update(elsewhere)
            with self._noting_obstacle():
                study.run(lambda _: None)
        for site in elsewhere.values() if self.obstacle else ():
            site.obstacle = (
                f"it lies on valgrind's path, which could not be traced: {self.obstacle}"
            )

    def _start(self) -> SiteStudy | None:
        if not (self.study or self.obstacle):
            with self._noting_obstacle():
                native = self.main.tracer.engine
                engine = self.engines.enter_context(Valgrind.start(self.target, native.program))
                engine.draws = native.draws
                self.study = SiteStudy(Tracer(engine), self.main.case_set, Sites())
                self.study.begin([*self.main.pairs][1:])
        return self.study

    @contextmanager
    def _noting_obstacle(self) -> Iterator[None]:
        try:
            yield
        except (MissingToolError, BreakdownError) as error:
            is_missing = isinstance(error, MissingToolError)
            self.study, self.obstacle = None, str(error) if is_missing else f"the harness {error}"
