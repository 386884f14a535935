"""Where faults are planted, and how a copy of libedlab is built with one."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from random import Random

from edlab.build.assets import asset
from edlab.build.toolchain import Toolchain, run_step
from edlab.target.target import Target
from edlab.target.targetfile import TargetFile
from mutants import rules

_SECONDS_FOR_A_REQUEST = 2


@dataclass(frozen=True)
class Area:
    """`build` is a macro of libedlab's. A file's fault reaches one translation unit, which follows
    a colon if the file is not that unit itself. `proofs` is a variant of proofs/libedlab."""

    name: str
    build: str
    files: str
    proofs: str = ""


AREAS = (
    Area(
        "Field, 51-bit limbs",
        "FIELD_51",
        "field_51.c field_limbs.c field/limbs.h:field_51.c",
        "field51",
    ),
    Area("Field, 25.5-bit limbs", "FIELD_25", "field_25.c field_limbs.c", "field25"),
    Area("Field, 32-bit limbs", "FIELD_32", "field_32.c", "field32"),
    Area("Field, 64-bit limbs", "BACKEND_ADX", "x86/field_64_impl.h:backend_adx.c", "adx"),
    Area(
        "Field, AVX2",
        "BACKEND_AVX2",
        "lanes/lanes_field_25_impl.h:backend_avx2.c lanes/lanes_field_impl.h:backend_avx2.c",
        "avx2",
    ),
    Area(
        "Inversion and points",
        "FIELD_51",
        "field/field_impl.h:field.c field/divsteps_impl.h:divsteps.c curve/point_impl.h:point.c "
        "curve/point_codec_impl.h:point_codec.c curve/check_impl.h:curve.c",
    ),
    Area(
        "Scalars",
        "FIELD_51",
        "scalar.c base/words.h:scalar.c half_size.c curve/window_impl.h:window.c "
        "curve/comb_impl.h:comb.c",
    ),
    Area("Hash", "FIELD_51", "sha512.c protocol.c"),
    Area("Protocol", "FIELD_51", "sign.c verify.c variants.c"),
    Area("Batches", "BACKEND_AVX2", "verify_batch.c verify_group.c verify_piece.c"),
)


@dataclass(frozen=True)
class Mutant:
    area: Area
    file: str
    unit: str
    edit: rules.Edit

    def __str__(self) -> str:
        return f"{self.area.build} {self.file}:{self.edit.describe(source_of(self.file))}"


def source_of(file: str) -> str:
    return (asset("impl/src") / file).read_text()


def mutants(area: Area, seed: int) -> Iterator[Mutant]:
    """All of an area's, in a seeded order that takes each rule in turn."""
    by_rule: dict[str, list[Mutant]] = {rule: [] for rule in rules.RULES}
    for entry in area.files.split():
        file, _, unit = entry.partition(":")
        for edit in dict.fromkeys(rules.edits(source_of(file))):
            by_rule[edit.rule].append(Mutant(area, file, unit or file, edit))
    for rule, listed in by_rule.items():
        Random(f"{seed} {area.name} {rule}").shuffle(listed)
    return (mutant for turn in zip_longest(*by_rule.values()) for mutant in turn if mutant)


class Library:
    """One build of a copy of libedlab. A mutant costs one compilation and one link."""

    def __init__(self, build: str, folder: Path) -> None:
        self._folder = folder
        self._sources = shutil.copytree(asset("impl/src"), folder / "src")
        shutil.copy(asset("adapters/edlab/glue.c"), self._sources)
        self._flags = [f"-DEDLAB_{build}", f"-I{asset('impl/include')}", f"-I{asset('adapters')}"]

    def _compile(self, unit: str, name: str) -> Path:
        output = self._folder / name
        command = [*Toolchain.default().cc, "-std=c11", "-O2", "-w", *self._flags, "-c", unit]
        run_step([*command, "-o", output], f"compile {unit}", self._sources)
        return output

    @cached_property
    def _objects(self) -> dict[str, Path]:
        units = sorted(path.name for path in self._sources.glob("*.c"))
        return {unit: self._compile(unit, f"{unit}.o") for unit in units}

    def _target(self, objects: dict[str, Path]) -> Target:
        libs = [str(path) for path in objects.values()]
        file = TargetFile(libs=libs, timeout=_SECONDS_FOR_A_REQUEST)
        return Target("mutant", "mutant", self._folder, file)

    @cached_property
    def original(self) -> Target:
        return self._target(self._objects)

    def with_fault(self, mutant: Mutant) -> Target | None:
        """None if it compiles to the same code. Raises BuildError if it does not compile."""
        before = self._objects[mutant.unit].read_bytes()
        path, source = self._sources / mutant.file, source_of(mutant.file)
        path.write_text(mutant.edit.applied(source))
        try:
            changed = self._compile(mutant.unit, "mutant.o")
        finally:
            path.write_text(source)
        if changed.read_bytes() == before:
            return None
        return self._target(self._objects | {mutant.unit: changed})
