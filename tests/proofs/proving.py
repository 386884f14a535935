"""What the tests of the prover share."""

import shutil
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from edlab.core.errors import MissingToolError
from edlab.proofs import prover, suite
from edlab.proofs.programs import Programs
from edlab.target import catalog

ROOT = Path(__file__).parents[2]
P = 2**255 - 19


def needs(flag):
    lacks = flag not in Path("/proc/cpuinfo").read_text().split()
    return pytest.mark.skipif(lacks, reason=f"this processor lacks {flag}")


def library(variant, root=ROOT):
    return catalog.resolve(f"{root}/proofs/libedlab:{variant}")


def copy_library(folder):
    for part in ("impl/src", "impl/include", "proofs/libedlab"):
        shutil.copytree(ROOT / part, folder / part)
    return folder


def compiled(target, platform=None, compiler=None):
    """Each contract, with the one copy of its function."""
    try:
        programs = Programs(target, *suite.toolchains(target, platform, compiler))
    except MissingToolError as error:
        pytest.skip(str(error))
    for contract in target.file.prove:
        (copy,) = programs.copies(contract)
        yield contract, copy


def verdicts(target, platform=None, compiler=None):
    for contract, copy in compiled(target, platform, compiler):
        yield prover.prove(copy.binary, copy.symbol, contract, Random(0))


def verdict(target, function, platform=None, compiler=None):
    chosen = [one for one in target.file.prove if one.function.endswith(function)]
    target = replace(target, file=target.file.model_copy(update={"prove": chosen}))
    (found,) = verdicts(target, platform, compiler)
    return found
