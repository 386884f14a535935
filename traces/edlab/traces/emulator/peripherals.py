"""Each family's clock, pins and UART, as far as they decide whether a board would work.

The addresses come from the makers' CMSIS-SVD descriptions. A register that is not modelled is a bus
fault, and a peripheral whose clock is off ignores writes.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from edlab.traces.firmware.chips import BAUD, Chip

_BAUD_TOLERANCE = 0.025
_BUS_FAULT = -1


@dataclass(frozen=True)
class Ports:
    """The registers that emulator/machine.c serves itself, under the names that it gives them."""

    uart_status: int
    uart_can_receive: int
    uart_can_transmit: int
    uart_receive: int
    uart_transmit: int
    trigger_set: int
    trigger_set_mask: int
    trigger_clear: int
    trigger_clear_mask: int


class Peripherals(ABC):
    """`has_clock` is whether the scope's clock reaches the chip."""

    ports: Ports

    def __init__(self, chip: Chip, *, has_clock: bool = True) -> None:
        self.chip, self.has_clock = chip, has_clock
        layout = self._layout()
        self.names = {address: name for name, (address, _) in layout.items()}
        self.values = {name: at_reset for name, (_, at_reset) in layout.items()}

    def access(self, address: int, is_write: int, value: int) -> int:
        if address not in self.names:
            return _BUS_FAULT
        if is_write:
            self._write(self.names[address], value)
        return self.values[self.names[address]]

    def faults(self) -> list[str]:
        """What the firmware has left undone, of all that a real board needs."""
        return [need for need, is_met in self._needs().items() if not is_met]

    def _keeps_baud(self, divider: int) -> bool:
        return divider > 0 and abs(self.chip.hertz / divider / BAUD - 1) < _BAUD_TOLERANCE

    @abstractmethod
    def _layout(self) -> dict[str, tuple[int, int]]:
        """Each register's address and its value at reset. It sets `ports` too."""

    @abstractmethod
    def _write(self, name: str, value: int) -> None: ...

    @abstractmethod
    def _needs(self) -> dict[str, bool]: ...


class _Stm32F3(Peripherals):
    """The F3, and the F0, which has the same layout."""

    RCC, CFGR, AHBENR, APB2ENR, GPIOA_CLOCK, USART_CLOCK = 0x40021000, 0x04, 0x14, 0x18, 17, 14
    GPIOA, MODER_AT_RESET = 0x48000000, 0x28000000
    USART, CR1, CR3, BRR, STATUS, RECEIVE, TRANSMIT = 0x40013800, 0x00, 0x08, 0x0C, 0x1C, 0x24, 0x28
    ENABLE = 0

    def _layout(self) -> dict[str, tuple[int, int]]:
        pin, usart, bsrr = 1 << self.chip.model.trigger_pin, self.USART, self.GPIOA + 0x18
        uart = (usart + self.STATUS, 1 << 5, 1 << 7, usart + self.RECEIVE, usart + self.TRANSMIT)
        self.ports = Ports(*uart, bsrr, pin, bsrr, pin << 16)
        return {
            "RCC_CR": (self.RCC, 0x83),
            "RCC_CFGR": (self.RCC + self.CFGR, 0),
            "RCC_AHBENR": (self.RCC + self.AHBENR, 0),
            "RCC_APB2ENR": (self.RCC + self.APB2ENR, 0),
            "GPIO_MODER": (self.GPIOA, self.MODER_AT_RESET),
            "GPIO_OSPEEDR": (self.GPIOA + 0x08, 0),
            "GPIO_AFRH": (self.GPIOA + 0x24, 0),
            "USART_CR1": (usart + self.CR1, 0),
            "USART_CR3": (usart + self.CR3, 0),
            "USART_BRR": (usart + self.BRR, 0),
        }

    def _write(self, name: str, value: int) -> None:
        on, ready, bypass = 1 << 16, 1 << 17, 1 << 18
        control = self.values["RCC_CR"]
        if name == "RCC_CR":
            if control & on:
                value = value & ~bypass | control & bypass
            is_ready = self.has_clock and value & on and value & bypass
            value = value | ready if is_ready else value & ~ready
        elif name == "RCC_CFGR":
            value = value & ~0xC | (4 if value & 3 == 1 and control & ready else 0)
        clocks = {
            "RCC": 1,
            "GPIO": self.values["RCC_AHBENR"] >> self.GPIOA_CLOCK & 1,
            "USART": self.values["RCC_APB2ENR"] >> self.USART_CLOCK & 1,
        }
        if clocks[name.partition("_")[0]]:
            self.values[name] = value

    def _needs(self) -> dict[str, bool]:
        values, model = self.values, self.chip.model
        modes = [values["GPIO_MODER"] >> 2 * pin & 3 for pin in (9, 10, model.trigger_pin)]
        functions = {values["GPIO_AFRH"] >> 4 * (pin - 8) & 15 for pin in (9, 10)}
        return {
            "the external clock": values["RCC_CFGR"] & 0xFFFC == 4,
            "the UART's pins": modes[:2] == [2, 2] and functions == {model.uart_function},
            "the UART's mode": values["USART_CR1"] == 1 << self.ENABLE | 0xC,
            "the baud rate": self._keeps_baud(values["USART_BRR"]),
            "the trigger pin": modes[2] == 1,
        }


class _Stm32F4(_Stm32F3):
    RCC, CFGR, AHBENR, APB2ENR, GPIOA_CLOCK, USART_CLOCK = 0x40023800, 0x08, 0x30, 0x44, 0, 4
    GPIOA, MODER_AT_RESET = 0x40020000, 0xA8000000
    USART, CR1, CR3, BRR, STATUS, RECEIVE, TRANSMIT = 0x40011000, 0x0C, 0x14, 0x08, 0x00, 0x04, 0x04
    ENABLE = 13


class _Sam4S(Peripherals):
    PMC, UART, PIOA = 0x400E0400, 0x400E0600, 0x400E0E00

    def _layout(self) -> dict[str, tuple[int, int]]:
        pin = 1 << self.chip.model.trigger_pin
        uart = (self.UART + 0x14, 1, 2, self.UART + 0x18, self.UART + 0x1C)
        self.ports = Ports(*uart, self.PIOA + 0x30, pin, self.PIOA + 0x34, pin)
        return {
            "PMC_PCER0": (self.PMC + 0x10, 0),
            "CKGR_MOR": (self.PMC + 0x20, 8),
            "PMC_SR": (self.PMC + 0x68, 0x10008),
            "UART_CR": (self.UART, 0),
            "UART_MR": (self.UART + 0x04, 0),
            "UART_BRGR": (self.UART + 0x20, 0),
            "EEFC_FMR": (0x400E0A00, 0x04000000),
            "PIO_PER": (self.PIOA, 0),
            "PIO_PDR": (self.PIOA + 0x04, 0),
            "PIO_OER": (self.PIOA + 0x10, 0),
            "WDT_MR": (0x400E1454, 0x3FFF2FFF),
        }

    def _write(self, name: str, value: int) -> None:
        if name == "CKGR_MOR":
            if value >> 16 & 0xFF != 0x37:
                return
            if value >> 24 & 1 and not (self.has_clock and value & 3 == 2):
                self.values["PMC_SR"] &= ~(1 << 16)
        elif name.startswith("UART") and not self.values["PMC_PCER0"] >> 8 & 1:
            return
        only_sets_bits = name.startswith("PIO") or name in ("PMC_PCER0", "UART_CR")
        self.values[name] = value | (self.values[name] if only_sets_bits else 0)

    def _needs(self) -> dict[str, bool]:
        values, pin = self.values, self.chip.model.trigger_pin
        return {
            "the external clock": values["CKGR_MOR"] >> 24 & values["PMC_SR"] >> 16 & 1 == 1,
            "the UART's pins": values["PIO_PDR"] >> 9 & 3 == 3,
            "the UART's mode": values["UART_CR"] & 0xF0 == 0x50 and values["UART_MR"] == 4 << 9,
            "the baud rate": self._keeps_baud(16 * values["UART_BRGR"]),
            "the trigger pin": (values["PIO_OER"] & ~values["PIO_PDR"]) >> pin & 1 == 1,
            "the watchdog": values["WDT_MR"] >> 15 & 1 == 1,
            "the flash's loop optimisation": values["EEFC_FMR"] >> 26 & 1 == 0,
        }


class _Bare(Peripherals):
    """That of firmware/boards/bare.c, which has nothing to set up."""

    def _layout(self) -> dict[str, tuple[int, int]]:
        status, data, trigger = 0x5FFFFFF0, 0x5FFFFFF4, 0x5FFFFFF8
        self.ports = Ports(status, 1, 0, data, data, trigger, 1, trigger, 2)
        return {}

    def _write(self, name: str, value: int) -> None:
        """It has no register but its ports."""

    def _needs(self) -> dict[str, bool]:
        return {}


_FAMILIES: dict[str, type[Peripherals]] = {
    "bare": _Bare,
    "stm32f3": _Stm32F3,
    "stm32f4": _Stm32F4,
    "sam4s": _Sam4S,
}


def peripherals_of(chip: Chip, *, has_clock: bool = True) -> Peripherals:
    return _FAMILIES[chip.model.family](chip, has_clock=has_clock)
