"""A core on an FPGA target, through the register map of firmware/fpga/registers.v."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ....common.arrays import Batch, as_row
from ....common.errors import BenchError, InputError
from ....common.spelling import either
from ....firmware import Variant
from ....firmware.tools.bitstream import design
from ....firmware.tools.cores.wiring import Wiring
from ...link import cores
from ...link.simpleserial import LinkError
from ...netlist.simulator import Simulator
from ...plans import PILOT, Plan
from ..instruments import Instruments
from ..scopes.clocks import TARGETS_OWN_CLOCK_HZ
from ..scopes.connection import package
from ..settings import LabSettings, setup_option
from .interface import Estimate, LabTarget

REGISTERS = {
    "CLKSETTINGS": 0x00,
    "USER_LED": 0x01,
    "IDENTIFY": 0x04,
    "GO": 0x05,
    "TEXTIN": 0x06,
    "CIPHEROUT": 0x09,
    "KEY": 0x0A,
    "BUILD": 0x0B,
    "KEY_BYTES": 0x0C,
    "STREAM": 0x0D,
    "STREAM_WORDS": 0x0E,
    "SEED": 0x0F,
    "ASSOCIATED_BYTES": 0x10,
    "MESSAGE_BYTES": 0x11,
}
"""The addresses that the host uses, by their names in registers.v."""
_CW305 = "CW305"
_IDENTITY = b"\x2e"
"""What IDENTIFY always holds."""
_IDLE = b"\0"
"""What GO holds when the core has finished."""
_BUILD_ID_BYTES = 4
_RESULT_BYTES = 16
_STREAM_BYTES = 32

_CORE_VOLTS = 1.0
_PLL_OUTPUTS = 3
_CORES_PLL_OUTPUT = 1
_CLOCK_FROM_PLL = 0b00_001
_CLOCK_TO_SCOPE = 0b01_000

_FINISH_SECONDS = 1
"""Millions of clocks, so a core that is still busy then has no clock or is stuck."""
_TIMED_RUNS = 16


def stands_alone(variant: Variant, plan: Plan, settings: LabSettings) -> bool:
    """Whether the variant runs on a CW305, which needs no ChipWhisperer scope."""
    return variant.hardware and design(variant, settings.board, plan.cipher.name).board == _CW305


class Fpga(LabTarget):
    """A `LabTarget` that holds a core.

    The CW305 has its own USB port and makes its own clock. The iCE40 target gets its clock from
    the scope, and its registers are reached over the scope's serial line.
    """

    def __init__(
        self, variant: Variant, plan: Plan, settings: LabSettings, instruments: Instruments
    ) -> None:
        self._design = design(variant, settings.board, plan.cipher.name)
        self._cipher = plan.cipher
        self._plan = plan
        self._unit = instruments.chipwhisperer
        self._link: Any = instruments.link
        self._opened_by_user = instruments.link is not None
        self._is_cw305 = self._design.board == _CW305
        self.makes_clock = self._is_cw305
        self._inputs: Batch = {}
        _check_supported(plan, settings, instruments)
        _check_stream_fits(self._design.netlist.wiring, plan)
        self._bitstream: str | None = None
        if settings.program and not self._opened_by_user:
            self._bitstream = self._find_bitstream(variant, settings)

    def start(self) -> None:
        """Connect, which loads the bitstream, and check that the FPGA holds this design."""
        if self._link is None:
            self.connect()
        self._name_registers()
        # The package only logs a bitstream that failed to load.
        if self._read("IDENTIFY", 1) != _IDENTITY:
            raise BenchError("The FPGA does not answer. Check that its bitstream is for this part.")
        netlist = self._design.netlist
        build_id = self._read("BUILD", _BUILD_ID_BYTES)[::-1]  # it comes lowest byte first
        if build_id.hex() != netlist.build_id[: 2 * _BUILD_ID_BYTES]:
            raise BenchError(
                f"The FPGA holds another design than {netlist.variant.name}. Build it again."
            )

    def describe(self) -> dict[str, Any]:
        """The design's facts."""
        return self._design.describe()

    def prepare(self, inputs: Batch) -> None:
        """Write every input into its register."""
        self._inputs = inputs
        values = cores.port_values(self._cipher, inputs)
        wiring = self._design.netlist.wiring
        contents = {
            "KEY": values["key"],
            "KEY_BYTES": values["key_bytes"][:, :1],
            "TEXTIN": values["block"],
        }
        stream = cores.stream_of(wiring, self._cipher, inputs)
        if stream.words:
            contents["STREAM"] = stream.data
            contents["STREAM_WORDS"] = np.array([[stream.words - 1]])
        if not wiring.has_grains_stream:
            contents["ASSOCIATED_BYTES"] = values["associated_bytes"][:, :1]
            contents["MESSAGE_BYTES"] = values["message_bytes"][:, :1]
        if "masks" in inputs:
            contents["SEED"] = inputs["masks"]
        for register, rows in contents.items():
            self._write(register, rows[0].tolist())

    def fire(self) -> None:
        """Start the core."""
        self._link.go()

    def collect(self, expected: Batch) -> Batch:
        """Read the core's outputs, and compare them with the reference cipher's."""
        self._wait_until_idle()
        result = self._read("CIPHEROUT", _RESULT_BYTES)
        stream = b""
        if self._cipher.authenticated:
            stream = self._read("STREAM", _STREAM_BYTES)
        wiring = self._design.netlist.wiring
        outputs = cores.outputs(wiring, self._cipher, self._inputs, as_row(result), as_row(stream))
        if not all(np.array_equal(outputs[name], expected[name]) for name in expected):
            raise LinkError(
                f"The core's output is not that of {self._cipher.name}. Lower its clock."
            )
        return outputs

    def restore(self) -> None:
        """Clear the serial line, if there is one. `prepare` sends every input each time."""
        if not self._is_cw305:
            self._link.ss2.flush()

    def reset(self) -> None:
        """Reset the serial line, if there is one. The core starts afresh with every operation."""
        if not self._is_cw305:
            self._link.ss2.reset_comms()

    def connect(self) -> None:
        """Make a new target object, which loads the bitstream if there is one."""
        if self._unit is None and self._opened_by_user:  # it is the user's to look after
            return
        cw = package()
        must_load = self._bitstream is not None
        if self._is_cw305:
            board_options = {"force": must_load}
        else:
            board_options = {"platform": "ss2_ice40", "program": must_load}
        # The package's CW305 class drives both boards. With slurp it would read the addresses of
        # the registers from the Verilog of its own AES design.
        self._link = cw.target(
            None if self._unit is None else self._unit.device,
            cw.targets.CW305,
            bsfile=self._bitstream,
            slurp=False,
            **board_options,
        )
        self._name_registers()
        if self._is_cw305:
            self._start_power_and_clock()

    @property
    def clock_hz(self) -> float:
        """The CW305's own clock, or the one that the ChipWhisperer gives."""
        if self._is_cw305 or self._unit is None:
            return TARGETS_OWN_CLOCK_HZ
        return self._unit.target_clock_hz

    def estimate_cycles(self) -> Estimate:
        """The clocks that the core's netlist takes."""
        simulator = Simulator(self._design.netlist, self._cipher, "registers")
        run = simulator.run(self._plan.inputs(PILOT, _TIMED_RUNS), capacity=0)
        # The trigger rises at the edge that takes `start`, after the inputs have arrived.
        return Estimate(int(run.clocks.max()) - self._design.netlist.wiring.shows_arrival)

    def batch_commands(self) -> None:
        """None: a core cannot derive its own inputs."""

    def close(self) -> None:
        """Close the target object, unless the user opened it."""
        if self._link is not None and not self._opened_by_user:
            with suppress(Exception):
                self._link.dis()

    def _find_bitstream(self, variant: Variant, settings: LabSettings) -> str:
        path = settings.bitstream or self._design.bitstream()
        if path is None or not Path(path).is_file():
            build = either(
                python=f"lb.build({variant.name!r}, board='CW305').save('.')",
                command_line=f"leakbench build {variant.name} --board CW305",
            )
            raise InputError(
                f"The CW305 needs a bitstream. Run `{build}`, then its Vivado script, and pass "
                f"the result with {setup_option('bitstream')}."
            )
        return str(path)

    def _name_registers(self) -> None:
        """Give the package the two addresses that it uses itself, in `go` and `is_done`."""
        self._link.REG_USER_LED = REGISTERS["USER_LED"]
        self._link.REG_CRYPT_GO = REGISTERS["GO"]

    def _start_power_and_clock(self) -> None:
        self._link.vccint_set(_CORE_VOLTS)
        self._link.pll.pll_enable_set(True)
        for output in range(_PLL_OUTPUTS):
            self._link.pll.pll_outenable_set(output == _CORES_PLL_OUTPUT, output)
        self._link.pll.pll_outfreq_set(TARGETS_OWN_CLOCK_HZ, _CORES_PLL_OUTPUT)
        self._write("CLKSETTINGS", [_CLOCK_FROM_PLL | _CLOCK_TO_SCOPE])

    def _wait_until_idle(self) -> None:
        """Poll the core ourselves, since the package does not on a serial target."""
        deadline = time.monotonic() + _FINISH_SECONDS
        while self._read("GO", 1) != _IDLE:
            if time.monotonic() > deadline:
                raise LinkError("The core does not finish. Check its clock.")

    def _write(self, register: str, data: list[int]) -> None:
        self._link.fpga_write(REGISTERS[register], data)

    def _read(self, register: str, size: int) -> bytes:
        try:
            return bytes(self._link.fpga_read(REGISTERS[register], size))
        except (TypeError, IndexError):  # how the package fails on a missing reply
            raise LinkError(
                "The FPGA does not answer. Check its bitstream and its clock."
            ) from None


def _check_supported(plan: Plan, settings: LabSettings, instruments: Instruments) -> None:
    if not plan.cipher.has_reference:
        raise InputError(
            "On an FPGA each answer is checked against a reference cipher. Name the core's cipher; "
            "docs/add-a-cipher.md says how to add one."
        )
    unit = instruments.chipwhisperer
    if (unit is not None and not unit.kind.is_open_adc) or settings.settle:
        raise InputError(
            f"An FPGA target does not fit a Nano, and has no {setup_option('settle')}."
        )
    if instruments.link is not None and not hasattr(instruments.link, "fpga_write"):
        raise InputError(
            f"For a core, {setup_option('target')} must be a cw.targets.CW305, or be left out."
        )


def _check_stream_fits(wiring: Wiring, plan: Plan) -> None:
    cores.require_stream_ports(wiring, plan.cipher)
    needed = cores.stream_of(wiring, plan.cipher, plan.fixed_values).data.shape[1]
    if needed > _STREAM_BYTES:
        raise InputError(
            f"On an FPGA the stream has {_STREAM_BYTES} bytes at most. The message and its data "
            f"take {needed} there, with their padding. Send fewer bytes."
        )
