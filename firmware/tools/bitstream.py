"""A core on an FPGA target: a bitstream for the iCE40, or a Vivado project for the CW305."""

import hashlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...ciphers import Cipher
from ...common.errors import BenchError, InputError, choose
from ...common.files import PathLike, building, cache_folder, refuse_overwrite, write_files
from ...common.spelling import for_this_system
from .cores.adapter import MOST_FPGA_BITS, adapter_text, macros_of, mark_connections
from .cores.wiring import Wiring, result_bytes_of
from .synthesis import Netlist, run_yosys, synthesise, yosys
from .toolchain import build_option, run_tool
from .variant import FIRMWARE_FOLDER, Variant

FPGA_BOARDS = {
    "CW305": ("registers.v", "cw305.v", "cw305.xdc", "cw305.tcl"),
    "CW312T_ICE40": ("registers.v", "uart.v", "ice40.v", "ice40.pcf"),
}
"""The files in firmware/fpga that each board puts around a core."""
_MASKING_FILES = ("trivium.v", "masking.v")
"""Those that a core with a `[module]` gets too."""
_FEEDING_FILE = "feeding.v"
"""For a core with serial ports, or with marks beside its stream."""
DEFAULT_FPGA = "CW305"
ICE40_TOOLS = ("nextpnr-ice40", "icepack")

_WIDTH_MACROS = {
    "key": "LB_KEY_BITS",
    "block": "LB_BLOCK_BITS",
    "result": "LB_RESULT_BITS",
    "stream_in": "LB_STREAM_BITS",
    "key_word": "LB_KEY_WORD_BITS",
    "block_word": "LB_BLOCK_WORD_BITS",
}
"""The macro by which registers.v learns the width of each of a core's ports."""

_ICE40_PINS = "ice40.pcf"
_AREA_THAT_FILLS_AN_ICE40 = 15_000
"""In gate equivalents. A larger core is built for one length of key, which drops some logic."""
_MAP_FOR_AREA = "scratchpad -copy abc9.script.flow3 abc9.script; scratchpad -set abc9.D 100000"
"""ABC's most thorough script, with 100 ns for a path, which the target's slow clock allows."""
_NEXTPNR_COMMAND = (
    "nextpnr-ice40",
    "-q",
    "--log=log.txt",
    "--up5k",
    "--package=uwg30",
    "--freq=7.4",  # MHz: the scope's clock of 7.37, rounded up
    "--json=ice40.json",
    f"--pcf={_ICE40_PINS}",
    "--asc=ice40.asc",
)


@dataclass(frozen=True)
class Design:
    """A core inside the top module of one FPGA target.

    Attributes:
        netlist: The core alone, as the netlist bench simulates it.
        board: The target's name: `CW305` or `CW312T_ICE40`.
        files: The text of each file that the board's tools need, by name. All the Verilog is in
            `design.v`.
    """

    netlist: Netlist
    board: str
    files: dict[str, str]

    def describe(self) -> dict[str, Any]:
        """How the design was made, as a set records it: the netlist's description and `board`."""
        return self.netlist.describe() | {"board": self.board}

    def bitstream(self) -> Path | None:
        """Make the bitstream with open tools, or find it in the cache.

        Returns:
            The file for the iCE40. None for the CW305, whose bitstream only Vivado can make.

        Raises:
            InputError: The core does not fit the iCE40.
            BenchError: nextpnr-ice40 or icepack is missing, or fails.
        """
        if _ICE40_PINS not in self.files:
            return None
        digest = hashlib.sha256(repr((self.files, yosys().version)).encode())
        folder = cache_folder() / "bitstreams" / digest.hexdigest()[:16]
        if not folder.is_dir():
            with building(folder) as scratch:
                for name, text in self.files.items():
                    (scratch / name).write_bytes(text.encode())
                _make_ice40_bitstream(scratch, self.netlist.variant.name)
        return folder / "ice40.bin"

    def save(self, folder: PathLike, force: bool = False) -> list[Path]:
        """Write `files`, and the bitstream if open tools can make it, into a folder `NAME-BOARD`.

        Args:
            folder: Where to make that folder.
            force: Whether to replace files that exist.

        Returns:
            The paths of the files, the bitstream last.

        Raises:
            InputError: One of the files exists, and `force` is false.
        """
        project = Path(folder) / f"{self.netlist.variant.name}-{self.board}"
        contents = {project / name: text.encode() for name, text in self.files.items()}
        bitstream = self.bitstream()
        if bitstream is not None:
            contents[project / bitstream.name] = bitstream.read_bytes()
        for path in contents:
            refuse_overwrite(path, force)
        write_files(contents)
        return list(contents)


def design(variant: Variant, board: str | None = None, cipher: str | None = None) -> Design:
    """Put a core, built for one of its ciphers, into the top module of an FPGA target."""
    board = (board or DEFAULT_FPGA).upper()
    board_files = choose("FPGA board", board, FPGA_BOARDS)
    netlist = synthesise(variant, cipher)
    macros = _core_macros(netlist, variant.cipher(cipher))
    is_tight = _ICE40_PINS in board_files and netlist.area > _AREA_THAT_FILLS_AN_ICE40
    if is_tight and "LB_KEY_BYTES_PORT" in macros:
        macros["LB_FIXED_KEY_BYTES"] = f"6'd{variant.cipher(cipher).key_bytes}"
    definitions = "".join(f"`define {name} {value}\n" for name, value in macros.items())
    files = {"design.v": definitions + netlist.source}
    if variant.module is not None:
        files["design.v"] += adapter_text(netlist)
        board_files = (*_MASKING_FILES, *board_files)
    if netlist.wiring.is_serial or not netlist.wiring.has_grains_stream:
        board_files = (_FEEDING_FILE, *board_files)
    for name in board_files:
        text = (FIRMWARE_FOLDER / "fpga" / name).read_text(encoding="utf-8")
        if name.endswith(".v"):
            files["design.v"] += text
        else:
            files[name] = text
    return Design(netlist, board, files)


def _core_macros(netlist: Netlist, cipher: Cipher) -> dict[str, object]:
    """The macros that tell registers.v which core it holds, and what ports that has."""
    macros: dict[str, object] = {"LB_CORE": netlist.top}
    macros["LB_BUILD_ID"] = f"32'h{netlist.build_id[:8]}"
    if netlist.variant.module is None:
        if "rst" not in netlist.ports:
            raise InputError(f"{netlist.top} needs the port rst to go on an FPGA.")
    else:
        macros |= macros_of(netlist)
    wiring = netlist.wiring
    widths = _widths_on_an_fpga(wiring, cipher)
    macros |= {macro: widths[port] for port, macro in _WIDTH_MACROS.items() if port in widths}
    if "key_bytes" in widths or netlist.variant.module is not None:
        macros["LB_KEY_BYTES_PORT"] = ""
    if "stream_last" in wiring.controls or netlist.variant.module is not None:
        macros["LB_STREAM_LAST_PORT"] = ""
    if not wiring.has_grains_stream:
        macros["LB_WORD_MARKS"] = mark_connections(wiring)
    return macros


def _widths_on_an_fpga(wiring: Wiring, cipher: Cipher) -> dict[str, int]:
    """The bits of each port that the registers reach. Raises if a value does not fit its own."""
    widths = {name: len(bus) for name, bus in wiring.buses.items() if bus}
    value_bytes = {
        "key": cipher.key_bytes,
        "block": cipher.nonce_bytes or cipher.data_bytes,
        "result": result_bytes_of(cipher),
    }
    for name, most in MOST_FPGA_BITS.items():
        bits = 8 * value_bytes[name]
        if bits > most:
            raise InputError(
                f"On an FPGA a core's {name} has at most {most} bits, and this one's has {bits}. "
                "Use the netlist bench."
            )
        port_bits = widths.get(name, bits)  # a serial port does not tell them
        widths[name] = min(port_bits, most)  # a port may be wider than its value
    return widths


def require_ice40_tools() -> None:
    """Raise, with the fix, unless the programs that make an iCE40's bitstream are installed."""
    suite = "YosysHQ's OSS CAD Suite has it: put that suite's bin folder on PATH."
    fix = for_this_system(
        linux="On Debian: apt install nextpnr-ice40 fpga-icestorm", windows=suite, macos=suite
    )
    for tool in ICE40_TOOLS:
        if not shutil.which(tool):
            raise BenchError(f"{tool} is not on PATH. {fix}")


def _make_ice40_bitstream(folder: Path, name: str) -> None:
    """Synthesise, place, route and pack the design in `folder`, into ice40.bin."""
    require_ice40_tools()
    script = f"{_MAP_FOR_AREA}; synth_ice40 -top ice40; delete t:$scopeinfo; write_json ice40.json"
    run_yosys(script, folder, f"{name} for the iCE40")
    try:
        run_tool(_NEXTPNR_COMMAND, f"placing {name}", folder)
    except BenchError:
        log = (folder / "log.txt").read_text(encoding="utf-8", errors="replace")
        _refuse_if_too_large(name, log)
        raise
    run_tool(["icepack", "ice40.asc", "ice40.bin"], f"packing {name}", folder)


def _refuse_if_too_large(name: str, log: str) -> None:
    """Raise if nextpnr's log shows more logic cells in use than the iCE40 has."""
    usage = re.search(r"ICESTORM_LC:\s*(?P<needed>\d+)/\s*(?P<available>\d+)", log)
    if usage is None:
        return
    needed = int(usage["needed"])
    excess = needed - int(usage["available"])
    if excess > 0:
        raise InputError(
            f"{name} does not fit the iCE40: it needs {needed:,} logic cells, {excess:,} "
            f"more than there are. Use {build_option('board', 'CW305')}."
        ) from None
