"""What the peripheral models share: registers that read back, and a UART that must be set up."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from ....firmware import Board

UART_PINS = (9, 10)
"""PA9 and PA10 carry the serial line on every chip that is modelled."""

_BAUD_TOLERANCE = 0.035
"""How far the two rates may differ. At about 5%, a byte's last bit is sampled half a bit off."""


@dataclass(frozen=True)
class Uart:
    """The registers through which a UART's bytes pass.

    Attributes:
        status: The address of the status register.
        receive: The address from which a byte is read.
        transmit: The address to which a byte is written.
        idle: The status word when no byte is waiting. The UART is always ready to send.
        received: The status word when a byte is waiting.
    """

    status: int
    receive: int
    transmit: int
    idle: int
    received: int

    def carries_data(self, address: int, is_write: bool) -> bool:
        """Whether an access sends, receives or waits, as opposed to setting something up."""
        if is_write:
            return address == self.transmit
        return address in (self.status, self.receive)


@dataclass(frozen=True)
class TriggerWrites:
    """The write that raises the trigger pin and does nothing else, and the one that lowers it."""

    raise_address: int
    raise_value: int
    lower_address: int
    lower_value: int


class Chip(ABC):
    """The clock, pins and UART of one microcontroller.

    A model is strict where the silicon is, so firmware that would be silent on a board fails here
    too, with the reason. A register that is not modelled reads back what was written to it.

    Attributes:
        uart: Its UART's registers, which the engine serves once the firmware has set it up.
        trigger: Likewise, the writes that move its trigger pin.
        clock_hz: The clock that the chip is given.
        registers: The value of each register, by address. Those left out are 0. A model keeps all
            else that it remembers here too, so that two moments can be compared.
        trigger_latch: The level that the trigger pin has if it is an output.
    """

    uart: Uart
    trigger: TriggerWrites

    def __init__(self, board: Board) -> None:
        self.board = board
        self.clock_hz = board.clock_hz
        self.registers: dict[int, int] = {}
        self.trigger_latch = False

    def copy(self) -> Self:
        """A model that is in the same state, and goes its own way from here."""
        twin = copy.copy(self)
        twin.registers = self.registers.copy()
        return twin

    def field(self, address: int, shift: int, width: int = 1) -> int:
        """The `width` bits of a register that begin at bit `shift`."""
        mask = (1 << width) - 1
        return (self.registers.get(address, 0) >> shift) & mask

    @abstractmethod
    def read(self, address: int) -> int:
        """What the firmware reads from a register."""

    @abstractmethod
    def write(self, address: int, value: int) -> None:
        """Take the firmware's write to a register."""

    @abstractmethod
    def clocks_per_bit(self) -> int:
        """The length of a bit on the serial line, as the firmware has set it."""

    @abstractmethod
    def setup_fault(self) -> str | None:
        """Why this chip could not talk to the host at any baud rate; None if it could."""

    @abstractmethod
    def trigger_fault(self) -> str | None:
        """Why the trigger pin would not move; None if it would."""

    def uart_fault(self, baud: float) -> str | None:
        """Why this chip could not talk to a host at this baud rate; None if it could."""
        if fault := self.setup_fault():
            return fault
        actual = self.clock_hz / max(self.clocks_per_bit(), 1)
        if abs(actual / baud - 1) > _BAUD_TOLERANCE:
            return f"its UART runs at {actual:,.0f} baud and the host at {baud:,.0f}"
        return None
