"""Intel HEX: the contents of flash as lines of text, each a *record* with an address."""

import io
from pathlib import Path
from typing import Any

from ...common import text
from ...common.errors import InputError
from .board import BOARDS, Board
from .toolchain import build_option

_END_RECORD = ":00000001FF"
_LARGEST_FILE_BYTES = 16 << 20
"""Enough for the largest board's flash in records of one byte, and quick to parse."""
_GET_IT_AGAIN = "Copy it again, or make it from the ELF with `objcopy -O ihex`."


def hex_text(flash: bytes, start: int) -> str:
    """The text of a file that puts these bytes at an address."""
    from intelhex import IntelHex

    memory = IntelHex()
    memory.frombytes(flash, offset=start)
    output = io.StringIO()
    memory.write_hex_file(output)
    return output.getvalue()


def read_flash(path: Path, board: Board) -> bytes:
    """What a file puts into a board's flash, from the first address on. Gaps are 0xff.

    A record with a start address is ignored, as the core starts from its vector table.
    """
    from intelhex import AddressOverlapError, HexReaderError, IntelHex

    try:
        memory: Any = IntelHex(io.StringIO(_records(path)))
    except AddressOverlapError as error:
        raise InputError(
            f"{path.name} fills an address twice ({error}). If it was merged from several images, "
            "link them so that they do not overlap."
        ) from None
    except HexReaderError as error:
        raise InputError(
            f"{path.name} is not a sound Intel HEX file ({error}). {_GET_IT_AGAIN}"
        ) from None
    _check_addresses(path, memory.segments(), board)
    return memory.tobinstr()


def _records(path: Path) -> str:
    """The records, each on the line that it has in the file, so that errors name the right one.

    The library would take a file that is cut short, and would drop whatever follows the end.
    """
    size = path.stat().st_size
    if size > _LARGEST_FILE_BYTES:
        raise InputError(
            f"{path.name} has {size:,} bytes, too many for the flash of any board. Check that it "
            "is the firmware, and export it without padding."
        )
    records = {number: line.strip().upper() for number, line in text.lines(path)}
    if not records:
        raise InputError(f"{path.name} is empty. {_GET_IT_AGAIN}")
    if not any(record.startswith(":") for record in records.values()):
        raise InputError(
            f"{path.name} is not Intel HEX, whose lines start with a colon. {_GET_IT_AGAIN}"
        )
    ends = [number for number, record in records.items() if record == _END_RECORD]
    if not ends:
        raise InputError(
            f"{path.name} is truncated: it lacks the end record, {_END_RECORD}. {_GET_IT_AGAIN}"
        )
    if any(number > ends[0] and number not in ends for number in records):
        raise InputError(
            f"{path.name} goes on after its end record on line {ends[0]}. If it was joined from "
            "several files, keep only the last end record."
        )
    return "\n".join(records.get(number, "") for number in range(1, ends[0] + 1))


def _check_addresses(path: Path, segments: list[tuple[int, int]], board: Board) -> None:
    """Raise unless the data, as rising spans of (start, stop), begins the flash and stays in it."""
    if not segments:
        raise InputError(f"{path.name} holds no data. {_GET_IT_AGAIN}")
    flash_stop = board.flash_start + board.flash_kib * 1024
    first_address, _ = segments[0]
    if first_address != board.flash_start:
        fitting = [other.name for other in BOARDS if other.flash_start == first_address]
        advice = "Link it for that address, with its vector table first."
        if fitting:
            advice = f"Name its board with {build_option('board')}: {' or '.join(fitting)}."
        raise InputError(
            f"{path.name} starts at {first_address:#010x}, and the flash of {board.name} at "
            f"{board.flash_start:#010x}. {advice}"
        )
    for start, stop in segments:
        if stop > flash_stop:
            raise InputError(
                f"{path.name} has data at {max(start, flash_stop):#010x}, outside the "
                f"{board.flash_kib} KiB of flash of {board.name}. If that is option bytes, EEPROM "
                "or RAM, export it without them (`objcopy -R SECTION`). Otherwise name the board "
                f"it was built for with {build_option('board')}."
            )
