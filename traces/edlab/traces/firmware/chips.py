"""The microcontrollers that firmware is built for: one .toml and one .c in firmware/boards."""

import tomllib
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from edlab.build.assets import asset
from edlab.core.errors import InputError

# It has the most memory, so most libraries fit.
DEFAULT_CHIP = "stm32f405"
BAUD = 230_400


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Memory(_Section):
    start: int
    size: int


class Wiring(_Section):
    """How the board is wired, for the emulator to hold the firmware against."""

    family: str
    trigger_pin: int
    uart_function: int = 0


class Chip(_Section):
    """`variant` is added to a target that has it. `programmer` is a class of chipwhisperer's."""

    name: str
    description: str
    cpu: str
    hertz: int
    flash: Memory
    ram: Memory
    input_bytes: int
    programmer: str
    model: Wiring
    has_fpu: bool = False
    variant: str | None = None
    assured_flash: int | None = None

    @property
    def source(self) -> Path:
        return asset(f"traces/firmware/boards/{self.name}.c")


@cache
def chips() -> dict[str, Chip]:
    files = sorted(asset("traces/firmware/boards").glob("*.toml"))
    return {path.stem: Chip(name=path.stem, **tomllib.loads(path.read_text())) for path in files}


def chip_named(name: str) -> Chip:
    if name.lower() not in chips():
        raise InputError(f"there is no chip {name!r}; the lab has {', '.join(chips())}")
    return chips()[name.lower()]
