"""Hold the emulator's registers against the makers' CMSIS-SVD files: `make check-svd`.

The firmware boots only if it sets up just these registers, so this checks its addresses too.
"""

import sys
import tarfile
from xml.etree import ElementTree

from edlab.traces.emulator.peripherals import peripherals_of
from edlab.traces.firmware.chips import chips

FILES = {
    "stm32f030": "STMicro/STM32F030.svd",
    "stm32f303": "STMicro/STM32F30x.svd",
    "stm32f405": "STMicro/STM32F40x.svd",
    "sam4s": "Atmel/ATSAM4S8B.svd",
}
# The makers' names for the units and registers that the emulator calls otherwise.
UNITS = {"GPIO": "GPIOA", "USART": "USART1", "UART": "UART0", "PIO": "PIOA", "EEFC": "EFC0"}
F4 = {"RCC.AHBENR": "RCC.AHB1ENR"}
SAM4S = {f"PMC.{n}": f"PMC.PMC_{n}" for n in ("PCER0", "SR")} | {"CKGR.MOR": "PMC.CKGR_MOR"}


def described(file):
    """The address of each UNIT.REGISTER, and the lowest bit of each UNIT.REGISTER.FIELD."""
    units = {unit.findtext("name"): unit for unit in ElementTree.parse(file).iter("peripheral")}
    found = {}
    for name, unit in units.items():
        for register in units[unit.get("derivedFrom", name)].iter("register"):
            path = f"{name}.{register.findtext('name')}"
            found[path] = int(unit.findtext("baseAddress"), 0) + int(
                register.findtext("addressOffset"), 0
            )
            for field in register.iter("field"):
                found[f"{path}.{field.findtext('name')}"] = int(field.findtext("bitOffset"), 0)
    return found


def bit(mask):
    return mask.bit_length() - 1


def stm32(board, is_f4):
    ports, pin = board.ports, board.chip.model.trigger_pin
    status, receive, transmit = ("SR", "DR", "DR") if is_f4 else ("ISR", "RDR", "TDR")
    return {
        f"USART1.{status}": ports.uart_status,
        f"USART1.{status}.RXNE": bit(ports.uart_can_receive),
        f"USART1.{status}.TXE": bit(ports.uart_can_transmit),
        f"USART1.{receive}": ports.uart_receive,
        f"USART1.{transmit}": ports.uart_transmit,
        "USART1.CR1.UE": board.ENABLE,
        "USART1.CR1.RE": 2,
        "USART1.CR1.TE": 3,
        "GPIOA.BSRR": ports.trigger_set,
        f"GPIOA.BSRR.BS{pin}": bit(ports.trigger_set_mask),
        f"GPIOA.BSRR.BR{pin}": bit(ports.trigger_clear_mask),
        "RCC.AHB1ENR.GPIOAEN" if is_f4 else "RCC.AHBENR.IOPAEN": board.GPIOA_CLOCK,
        "RCC.APB2ENR.USART1EN": board.USART_CLOCK,
        **{f"RCC.CR.{name}": 16 + i for i, name in enumerate(("HSEON", "HSERDY", "HSEBYP"))},
        **{f"RCC.CFGR.{name}{'0' * is_f4}": 2 * i for i, name in enumerate(("SW", "SWS"))},
    }


def sam4s(board):
    ports = board.ports
    return {
        "UART0.SR": ports.uart_status,
        "UART0.SR.RXRDY": bit(ports.uart_can_receive),
        "UART0.SR.TXRDY": bit(ports.uart_can_transmit),
        "UART0.RHR": ports.uart_receive,
        "UART0.THR": ports.uart_transmit,
        "UART0.MR.PAR": 9,
        "PIOA.SODR": ports.trigger_set,
        "PIOA.CODR": ports.trigger_clear,
        "PMC.CKGR_MOR.MOSCXTBY": 1,
        "PMC.CKGR_MOR.KEY": 16,
        "PMC.CKGR_MOR.MOSCSEL": 24,
        "PMC.PMC_SR.MOSCSELS": 16,
        "WDT.MR.WDDIS": 15,
        "EFC0.FMR.CLOE": 26,
    }


def assumed(chip):
    board, family = peripherals_of(chip), chip.model.family
    values = sam4s(board) if family == "sam4s" else stm32(board, family == "stm32f4")
    for address, name in board.names.items():
        unit, _, register = name.partition("_")
        path = f"{UNITS.get(unit, unit)}.{register}"
        values[{"stm32f4": F4, "sam4s": SAM4S}.get(family, {}).get(path, path)] = address
    return values


def main(archive):
    wrong = 0
    with tarfile.open(archive) as package:
        for name, chip in chips().items():
            truth = described(package.extractfile(f"cmsis-svd-0.4/cmsis_svd/data/{FILES[name]}"))
            values = assumed(chip)
            faults = [path for path, value in values.items() if truth.get(path) != value]
            print(f"{name}: {len(values) - len(faults)} of {len(values)} agree with {FILES[name]}")
            for path in faults:
                print(f"  {path}: {values[path]:#x} here, {truth.get(path)} there")
            wrong += len(faults)
    return wrong > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
