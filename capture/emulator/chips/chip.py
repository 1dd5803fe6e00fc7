"""What the peripheral models share: registers that read back, and a UART that must be set up."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ....firmware import Board

_BAUD_TOLERANCE = 0.035


@dataclass(frozen=True)
class Uart:
    """The data path's addresses, and the status word with and without a byte waiting."""

    status: int
    receive: int
    transmit: int
    idle: int
    received: int


class Chip(ABC):
    """Clock, pins and UART of one microcontroller, strict where the silicon is."""

    uart: Uart
    trigger: tuple[int, int, int, int]
    """The address and value that raise the trigger pin, then those that lower it."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.clock_hz = board.clock_hz
        self.registers: dict[int, int] = {}
        self.trigger_latch = False

    def field(self, address: int, shift: int, width: int = 1) -> int:
        return self.registers.get(address, 0) >> shift & (1 << width) - 1

    @abstractmethod
    def read(self, address: int) -> int: ...

    @abstractmethod
    def write(self, address: int, value: int) -> None: ...

    @abstractmethod
    def clocks_per_bit(self) -> int: ...

    @abstractmethod
    def setup_fault(self) -> str | None:
        """Why this chip could not hold a conversation at any baud rate, if so."""

    @abstractmethod
    def trigger_fault(self) -> str | None:
        """Why the trigger pin would not move, if so."""

    def uart_fault(self, baud: float) -> str | None:
        if fault := self.setup_fault():
            return fault
        actual = self.clock_hz / max(self.clocks_per_bit(), 1)
        if abs(actual / baud - 1) > _BAUD_TOLERANCE:
            return f"its UART runs at {actual:,.0f} baud and the host at {baud:,.0f}"
        return None
