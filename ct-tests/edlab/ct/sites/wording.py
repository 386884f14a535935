"""What a finding says of each effect that a secret may have, and how it names a function."""

import re
from typing import NamedTuple

from edlab.ct.sites import code
from edlab.ct.sites.evidence import Effect, Site
from edlab.ct.sites.steps import Manner
from edlab.ct.sites.twins import NONCE


class Wording(NamedTuple):
    subject: str
    why: str
    fix: str


OF_EFFECT = {
    Effect.BRANCH: Wording(
        "A branch",
        "Time and the branch predictor show which way it went.",
        "Compute both sides and select with a mask that has passed a value barrier.",
    ),
    Effect.ADDRESS: Wording(
        "An address",
        "The cache shows which address was used to any code that shares it.",
        "Read every entry, and keep the wanted one with a mask that has passed a value barrier.",
    ),
    Effect.DIVISION: Wording(
        "A division",
        "On most CPUs the time of a division depends on its operands.",
        "Use shifts, or multiply by a precomputed reciprocal.",
    ),
    Effect.MICROCODE: Wording(
        "A microcoded instruction",
        "The x87's functions take a time that depends on their operands. So do PDEP and PEXT on "
        "their masks, on AMD's CPUs before Zen 3, and RCL and RCR on their counts.",
        "Use integer arithmetic, with shifts and masks.",
    ),
    Effect.SYSTEM_CALL: Wording(
        "A system call",
        "The lab cannot follow a secret into the kernel.",
        "Keep secrets out of system calls.",
    ),
    Effect.SUBNORMAL: Wording(
        "Floating-point arithmetic",
        "Most CPUs take longer over a subnormal number than over any other.",
        "Keep floating-point values in the normal range, or use integers.",
    ),
}
_MASKED = re.compile(r"\{k[1-7]\}|maskmov")
_OF_A_MASK = Wording(
    "The mask or the address of a masked access",
    "A processor may skip the lanes that are masked off, and the cache then shows the mask. Not "
    "every processor does.",
    "A compiler folds a load and a blend into this. Pass the loaded value through a value barrier, "
    "and see that the address is fixed.",
)
_OF_NONCES = " A few bits of many nonces are enough to recover the key."
_OF_A_WRONG_KEY = (
    " A signature that is made under a wrong public key gives the private key away, so it is a "
    "secret even if it is withheld."
)
_LONGEST_NAME = 60
_PARAMETERS = re.compile(r"(?<=[\w<>=)])(?<!operator)\(.*\)( const)?$")
_ARGUMENTS = re.compile(r"(?<=\w)(?<!operator)<[^<>]*>")


def briefly(function: str) -> str:
    """A long name loses its template arguments and its parameters. Its location keeps them."""
    if len(function) <= _LONGEST_NAME:
        return function
    while _ARGUMENTS.search(function):
        function = _ARGUMENTS.sub("", function)
    return _PARAMETERS.sub("", function)


def of_site(site: Site) -> Wording:
    one = code.instruction_at(site.sighting.place)
    is_access = site.effect in (Effect.ADDRESS, Effect.BRANCH)
    is_masked = is_access and one and _MASKED.search(f"{one.mnemonic} {one.operands}")
    wording = _OF_A_MASK if is_masked else OF_EFFECT[site.effect]
    calls = site.witness[0].sequence if site.witness else None
    has_wrong_key = calls and any(step.manner is Manner.WITH_WRONG_KEY for step in calls.steps)
    why = _OF_A_WRONG_KEY if has_wrong_key else _OF_NONCES * (NONCE in (site.follows or ""))
    return wording._replace(why=wording.why + why)
