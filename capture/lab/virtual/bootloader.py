"""The STM32's ROM bootloader on its UART, as in ST's application note AN3155."""

from collections.abc import Generator
from functools import reduce
from operator import xor

from ....firmware import Board

_ACK, _NACK = b"\x79", b"\x1f"
_GET, _GET_ID, _READ, _WRITE, _ERASE = 0x00, 0x02, 0x11, 0x31, 0x44
CHIP_IDS = {"STM32F303": 0x422, "STM32F030": 0x444, "STM32F405": 0x413}
Reader = Generator[None, int, bytes]


class Bootloader:
    def __init__(self, board: Board, flash: bytearray) -> None:
        self._board, self._flash, self._output = board, flash, bytearray()
        self._session = self._run()
        next(self._session)

    def receive(self, data: bytes) -> bytes:
        for byte in data:
            self._session.send(byte)
        output, self._output = bytes(self._output), bytearray()
        return output

    def _take(self, count: int) -> Reader:
        data = bytearray()
        while len(data) < count:
            data.append((yield))
        return bytes(data)

    def _answer(self, good: bool) -> bool:
        self._output += _ACK if good else _NACK
        return good

    def _run(self) -> Reader:
        while (yield) != 0x7F:
            pass
        self._answer(True)
        commands = bytes([_GET, _GET_ID, _READ, _WRITE, _ERASE])
        while True:
            command, check = yield from self._take(2)
            if not self._answer(command ^ check == 255 and command in commands):
                continue
            if command == _GET:
                self._output += bytes([len(commands), 0x31]) + commands + _ACK
            elif command == _GET_ID:
                self._output += b"\1" + CHIP_IDS[self._board.chip].to_bytes(2, "big") + _ACK
            elif command == _ERASE:
                if self._answer((yield from self._take(3)) == b"\xff\xff\0"):
                    self._flash[:] = b"\xff" * len(self._flash)
            else:
                yield from self._access(command)

    def _access(self, command: int) -> Reader:
        address = yield from self._take(5)
        at = int.from_bytes(address[:4], "big") - self._board.flash_start
        if self._answer(not reduce(xor, address) and 0 <= at < len(self._flash)):
            size = (yield) + 1
            rest = yield from self._take(1 if command == _READ else size + 1)
            sound = reduce(xor, rest, size - 1) == (255 if command == _READ else 0)
            if self._answer(sound and at + size <= len(self._flash)):
                old = self._flash[at : at + size]
                if command == _READ:
                    self._output += old
                else:  # writing can only clear bits
                    self._flash[at : at + size] = bytes(
                        a & b for a, b in zip(old, rest, strict=False)
                    )
        return b""
