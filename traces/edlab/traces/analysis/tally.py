"""What a t-test's report needs to know of its samples, gathered a strip at a time.

Nothing here grows with the length of the traces. Of equal values, the earliest sample's is kept.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edlab.traces.analysis.moments import UNBOUNDED
from edlab.traces.analysis.plots import Outline
from edlab.traces.analysis.subject import Subject
from edlab.traces.store import Array

OUTSIDE = "(no phase)"


@dataclass
class Counted:
    """How many samples had some property, and which was the first."""

    count: int = 0
    first: int = 0

    def add(self, samples: Array) -> None:
        if len(samples) and not self.count:
            self.first = int(samples[0])
        self.count += len(samples)


@dataclass
class Peak:
    value: float = -np.inf
    sample: int = 0

    def add(self, samples: Array, values: Array) -> bool:
        """Whether one of these is the new peak."""
        best = values.argmax()
        if is_higher := bool(values[best] > self.value):
            self.value, self.sample = float(values[best]), int(samples[best])
        return is_higher


@dataclass
class _Phase:
    """`shown` is its sample with the highest |t|, a leaking one if any; it has that `strength`."""

    samples: int = 0
    leaking: int = 0
    highest: Array = field(default_factory=lambda: np.zeros(2))
    shown: Peak = field(default_factory=Peak)
    strength: float = 0.0

    def add(self, samples: Array, size: Array, strength: Array) -> None:
        self.samples += len(samples)
        self.leaking += int(np.count_nonzero(strength))
        self.highest = np.maximum(self.highest, size.max(axis=1))
        rank = size.max(axis=0) + UNBOUNDED * (strength > 0)
        if self.shown.add(samples, rank):
            self.strength = float(strength[rank.argmax()])


class Tally:
    """`t`, `highest` and `leaking` have an entry for each order."""

    def __init__(self, subject: Subject) -> None:
        self.t = [Outline(subject.samples), Outline(subject.samples)]
        self.mean = Outline(subject.samples)
        self.highest = [Peak(), Peak()]
        self.highest_bounded = 0.0
        self.leaking, self.leaking_at_all = [Counted(), Counted()], Counted()
        self.public, self.secret_first, self.highest_secret = Counted(), Counted(), 0.0
        self.not_finite, self.constant, self.unconfirmed = Counted(), Counted(), Counted()
        self._spans = subject.phases
        self.phases = {name: _Phase() for name in (*(span.name for span in self._spans), OUTSIDE)}
        self._map = subject.sample_map
        sites = len(self._map.sites) if self._map else 0
        self._site_leaks = np.zeros(sites, np.int64)
        self._site_strength, self._site_sample = np.zeros(sites), np.zeros(sites, np.int64)

    def add(self, samples: Array, t: Array, leaking: Array) -> None:
        """`t` and `leaking` are orders × samples."""
        size = np.nan_to_num(np.abs(t))
        is_secret = ~self.is_public(samples)
        for order in (0, 1):
            self.t[order].add(samples, t[order], size[order] * (leaking[order] & is_secret))
            self.highest[order].add(samples, size[order])
            self.leaking[order].add(samples[leaking[order]])
        self.highest_bounded = float(size.max(initial=self.highest_bounded, where=size < UNBOUNDED))
        is_leaking = leaking.any(axis=0)
        self.leaking_at_all.add(samples[is_leaking])
        self.public.add(samples[is_leaking & ~is_secret])
        self.secret_first.add(samples[leaking[0] & is_secret])
        self.highest_secret = size[0][is_secret].max(initial=self.highest_secret)
        # A leak of the first order moves the second too, and is ranked by the first.
        strength = np.where(leaking[0], size[0], size[1]) * is_leaking
        self._add_to_phases(samples, size, strength)
        self._add_to_sites(samples[is_leaking], strength[is_leaking])

    def is_public(self, samples: Array) -> Array:
        return self._map.is_public(samples) if self._map else np.zeros(len(samples), np.bool_)

    def by_phase(self) -> list[dict[str, Any]]:
        return [
            {
                "phase": name,
                "samples": phase.samples,
                "leaking": phase.leaking,
                "max_t": float(phase.highest[0]),
                "max_t2": float(phase.highest[1]),
                "sample": phase.shown.sample,
            }
            for name, phase in self.phases.items()
            if phase.samples
        ]

    def by_site(self, *, lines: bool) -> list[dict[str, Any]]:
        """The leaking functions or lines, each with its strongest sample. Public ones are last."""
        if self._map is None:
            return []
        rows: dict[object, dict[str, Any]] = {}
        order = np.lexsort((self._site_sample, -self._site_strength))
        for index in order[: np.count_nonzero(self._site_leaks)]:
            site = self._map.sites[index]
            row = site.model_dump(include={"function", "file", "line"}) | {
                "max_t": float(self._site_strength[index]),
                "sample": int(self._site_sample[index]),
                "leaking": 0,
                "public": bool(self.is_public(self._site_sample[[index]])[0]),
            }
            key = (site.function, site.file, site.line) if lines else site.function
            rows.setdefault((key, row["public"]), row)["leaking"] += int(self._site_leaks[index])
        return sorted(rows.values(), key=lambda row: row["public"])

    def _add_to_phases(self, samples: Array, size: Array, strength: Array) -> None:
        masks: dict[str, Array] = {}
        for span in self._spans:
            if span.start <= samples[-1] and samples[0] < span.end:
                inside = (span.start <= samples) & (samples < span.end)
                masks[span.name] = masks.get(span.name, False) | inside
        masks[OUTSIDE] = ~np.any([np.zeros(len(samples), bool), *masks.values()], axis=0)
        for name, mask in masks.items():
            if mask.any():
                self.phases[name].add(samples[mask], size.compress(mask, axis=1), strength[mask])

    def _add_to_sites(self, samples: Array, strength: Array) -> None:
        if self._map is None:
            return
        order = np.argsort(-strength, kind="stable")
        order = order[self._map.site[samples[order]] >= 0]
        sites, first, counts = np.unique(
            self._map.site[samples[order]], return_index=True, return_counts=True
        )
        self._site_leaks[sites] += counts
        best = order[first]
        is_stronger = strength[best] > self._site_strength[sites]
        self._site_strength[sites[is_stronger]] = strength[best[is_stronger]]
        self._site_sample[sites[is_stronger]] = samples[best[is_stronger]]
