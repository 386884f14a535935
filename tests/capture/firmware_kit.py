"""Firmware that several tests share."""

import json
from functools import cache
from pathlib import Path

from edlab.build.assets import asset
from edlab.target import catalog
from edlab.traces.firmware.target import firmware_of

# A small library of our own making, with no phase hooks and a variant for each fault.
PLANTED = str(Path(__file__).parent / "glue/target.toml")


@cache
def firmware(target="edlab", chip="stm32f405"):
    return firmware_of(catalog.resolve(target), chip)


def planted(variant):
    return firmware(f"{PLANTED}:{variant}")


def rfc8032_vectors():
    """Seed, public key, message and signature, for pure Ed25519."""
    cases = json.loads(asset("vectors/data/rfc8032.json").read_text())
    names = ("seed", "public_key", "message", "signature")
    return [[bytes.fromhex(case[name]) for name in names] for case in cases if not case["scheme"]]
