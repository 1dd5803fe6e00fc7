"""The designs that wrap a core for an FPGA board: simulated behind the lab bench, and built."""

import re
import subprocess
import sys

import chipwhisperer as cw
import pytest
import verilog
from conftest import ROOT, in_ci, needs
from fpga_simulation import Command, Cw305Usb, Top
from probes import Probe
from summing_core import summing_core
from vectors import TRIVIUM_STREAM

import leakbench as lb
from leakbench.capture.lab.targets.fpga import REGISTERS

TOP_MODULES = {"CW305": "cw305", "CW312T_ICE40": "ice40"}
SAMPLES_PER_CLOCK = 4
ICE40_PREAMBLE = b"\x7e\xaa\x99\x7e"


def check_with_chipwhisperers_own_class(scope, board):
    """Its CW305 class encrypts the first AES-128 block of NIST SP 800-38A."""
    scope.default_setup()
    if board == "CW305":
        target = cw.target(scope, cw.targets.CW305)
    else:
        target = cw.target(scope, cw.targets.CW305, platform="ss2_ice40", program=False)
    plaintext = bytearray.fromhex("6bc1bee22e409f96e93d7e117393172a")
    key = bytearray.fromhex("2b7e151628aed2a6abf7158809cf4f3c")
    trace = cw.capture_trace(scope, target, plaintext, key)
    assert bytes(trace.textout).hex() == "3ad77bb40d7a3660a89ecaf32466ef97"


@pytest.mark.parametrize(
    ("board", "name", "cipher"),
    [
        ("CW305", "grain128aead-rtl-x8", "grain128aeadv2"),
        in_ci("CW312T_ICE40", "grain128aead-rtl-x8", "grain128aeadv2"),
        in_ci("CW305", "aes32-rtl", "aes256"),
        in_ci("CW312T_ICE40", "aes32-rtl", "aes128"),  # there it has only this length of key
        in_ci("CW305", "grain128aead-rtl-fast-x8", "grain128aeadv2"),
        in_ci("CW305", "gift-cofb-rtl", "gift-cofb"),
        in_ci("CW305", "a described module", "summing"),
        in_ci("CW305", "aes32-rtl-masked", "aes128"),
        in_ci("CW305", "grain128aead-rtl-masked", "grain128aeadv2"),
    ],
)
def test_the_bench_and_the_real_class_drive_the_tops(tmp_path, monkeypatch, board, name, cipher):
    needs("iverilog", "verilator")
    if cipher == "summing":
        name = str(summing_core(tmp_path, described=True))
    design = lb.build(name, board=board, cipher=cipher)
    assert verilog.lint(design.files["design.v"], TOP_MODULES[board], tmp_path) == ""

    top = Top(design, tmp_path)
    scope = lb.VirtualScope("lite")
    scope._device = top
    cw305_module = sys.modules["chipwhisperer.capture.targets.CW305"]
    monkeypatch.setattr(cw305_module, "NAEUSB", lambda: Cw305Usb(top, scope))
    monkeypatch.setattr("leakbench.capture.lab.trials._TRIAL_TRACES", 2)  # Icarus is slow
    if name.startswith("aes32-rtl"):
        check_with_chipwhisperers_own_class(scope, board)
        scope.con()  # or its window would be kept

    setup = lb.Setup(bench="chipwhisperer", board=board, scope=scope, program=False, gain=25)
    traces = lb.record(name, 2, cipher=cipher, setup=setup)
    assert lb.info(traces).consistent
    assert not traces["drops"].any()
    clocks = lb.record(name, 1, cipher=cipher).samples
    clocks -= design.netlist.wiring.shows_arrival  # the FPGA's trace lacks the inputs' arrival
    assert traces.samples == SAMPLES_PER_CLOCK * clocks
    if board == "CW305":  # which needs no ChipWhisperer beside another oscilloscope
        probe = Probe(sample_seconds=1e-8, needs_trigger=False)
        setup = lb.Setup(board=board, scope=probe, program=False)
        traces = lb.record(name, 1, cipher=cipher, setup=setup)
        assert (traces.samples, traces["flags"].any()) == (11 * clocks + 1, False)
    top.close()


@pytest.mark.parametrize(
    "name", [in_ci("present-rtl"), pytest.param("aes32-rtl", marks=pytest.mark.long)]
)
def test_an_ice40_bitstream(cli, tmp_path, name):
    needs("nextpnr-ice40", "icepack")
    files = cli("build", name, "--board", "CW312T_ICE40", "-o", ".", "--json").json["files"]
    bitstream = (tmp_path / files[-1]).read_bytes()
    assert ICE40_PREAMBLE in bitstream[:64]


def test_a_vivado_project_gives_every_port_a_pin(cli, tmp_path):
    files = cli("build", "present-rtl", "-o", ".", "--json").json["files"]
    design, constraints, _ = ((tmp_path / name).read_text() for name in files)
    port_list = re.search(r"(?s)module cw305 \((.*?)\);", design)[1]
    ports = re.findall(r"(?m)(\w+),?$", port_list)
    placed = re.findall(r"PACKAGE_PIN \w+ \[get_ports \{?(\w+)", constraints)
    assert set(placed) == set(ports)
    assert len(placed) == 42


GENERATOR_BENCH = """
module bench;
reg clk = 0, load = 1;
wire [127:0] bits;
lb_trivium #(128) generator(clk, load, 128'd1 << 72, 32'd0, bits);
initial begin
  repeat (11) begin #1 clk = 1; #1 clk = 0; load = 0; end
  $display("%h", bits);
end
endmodule
"""


def test_the_tops_generator_is_trivium(tmp_path):
    needs("iverilog")
    source = (ROOT / "firmware/fpga/trivium.v").read_text() + GENERATOR_BENCH
    printed = subprocess.check_output(verilog.compile_in_icarus(source, tmp_path), text=True)
    assert bytes.fromhex(printed)[::-1].hex() == TRIVIUM_STREAM


# As each operation ends, it prints the second shares of the inputs and of the result to stderr.
SHARES_WATCH = """
always @(negedge trigger) if ($time)
  $fdisplay(32'h80000002, "%h", {top.map.core.masks_q, top.map.core.result_shares[255:128]});
"""


@pytest.mark.ci
def test_a_top_draws_new_masks_unless_its_seed_is_zero(tmp_path, capfd):
    needs("iverilog")
    top = Top(lb.build("aes32-rtl-masked"), tmp_path, SHARES_WATCH)
    for seed in (1, 1, 0):
        top.ask(Command.WRITE, REGISTERS["SEED"] << 7, seed)
        top.ask(Command.CONTROL, value=6)
    top.close()
    first, second, off = (int(line, 16) for line in capfd.readouterr().err.split())
    assert 150 < first.bit_count() < 234
    assert 150 < (first ^ second).bit_count() < 234
    assert off == 0
