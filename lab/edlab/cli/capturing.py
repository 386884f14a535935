"""The options that `edlab capture` and `edlab tvla` share."""

from typing import Annotated

from typer import Option

from edlab.traces.capture.plans import Plan
from edlab.traces.capture.request import BOARDS, DEFAULT_NOISE
from edlab.traces.emulator.machine import Leakage
from edlab.traces.firmware.chips import chips
from edlab.traces.firmware.device import Phase
from edlab.traces.hardware.window import Fit

CountOption = Annotated[
    int, Option("--count", "-n", metavar="N", min=1, max=10**9, help="How many traces.")
]
BoardOption = Annotated[str, Option(metavar="|".join(BOARDS), help="What to capture on.")]
ChipOption = Annotated[
    str | None, Option(metavar="|".join(chips()), help="By default, the board's own.")
]
PhaseOption = Annotated[
    str | None,
    Option(
        metavar=f"{'|'.join(Phase)}|FUNCTION[:N]",
        help="What the trigger goes around: nonce, if the target marks it.",
    ),
]
PlanOption = Annotated[Plan, Option(help="What varies between traces.")]
MessageLengthOption = Annotated[
    int, Option(metavar="BYTES", min=1, help="The length of each message.")
]
MessageTemplateOption = Annotated[
    str | None, Option(metavar="HEX", help="Fixed bytes and random ones: 'c0de 00{4} ??{32}'.")
]
OffsetOption = Annotated[
    int, Option(metavar="N", min=0, help="Leave out the phase's first N samples.")
]
SamplesOption = Annotated[int | None, Option(metavar="N", min=1, help="Keep N samples.")]
ThinOption = Annotated[
    int | None,
    Option(metavar="N", min=1, help="Emulated: keep N samples, by cutting loops short."),
]
NoiseOption = Annotated[
    float | None,
    Option(metavar="SIGMA", help=f"Emulated: Gaussian noise in bits ({DEFAULT_NOISE:g})."),
]
LeakageOption = Annotated[
    Leakage | None, Option(help="Emulated: Hamming weight (the default), distance or full.")
]
JitterOption = Annotated[
    int | None, Option(metavar="N", min=0, help="Emulated: shift traces by up to N samples.")
]
SchedulerOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="Emulated: run on a Dask cluster.")
]
FitOption = Annotated[
    Fit | None, Option(help="Hardware: what to do with a phase that the scope cannot hold.")
]
GainOption = Annotated[
    float | None, Option(metavar="DB", help="Hardware: by default, 25 or less if that clips.")
]
SerialOption = Annotated[
    str | None, Option(metavar="NUMBER", help="Hardware: which of several scopes.")
]
