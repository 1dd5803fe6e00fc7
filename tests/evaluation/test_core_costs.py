"""A core's critical path, energy and LUTs."""

import pytest

import leakbench as lb
from leakbench.capture.netlist.cells.library import REGISTER
from leakbench.capture.netlist.cells.osu018 import OSU018
from leakbench.capture.netlist.paths import critical_path
from leakbench.capture.netlist.timed import TimedNetlist
from leakbench.evaluation.cost.of_core import core_cost
from leakbench.evaluation.cost.record import Request
from leakbench.evaluation.experiments.hardware.round_based import clocks_for_a_block
from leakbench.firmware import VARIANTS
from leakbench.firmware.tools.cores.luts import count_luts
from leakbench.firmware.tools.cores.places import NetPlaces
from leakbench.firmware.tools.synthesis import synthesise

# Its one long way is through the three levels of XORs that add up eight bits.
PARITY = """
module parity(input clk, start, input [7:0] key, block, output reg [7:0] result, output reg done);
  reg [7:0] held;
  reg sum;
  always @(posedge clk) begin
    held <= key;
    sum <= ^held;
    result <= {block[6:0], sum};
    done <= start;
  end
endmodule
"""


@pytest.fixture
def parity(tmp_path):
    (tmp_path / "parity.v").write_text(PARITY)
    return synthesise(lb.Variant("parity", ("none",), (tmp_path / "parity.v",)))


def test_the_critical_path_adds_up_the_cells_on_it(parity):
    path = critical_path(parity, TimedNetlist(parity, OSU018, "all"))
    xor = OSU018.cells["XOR"]
    register = OSU018.cells[REGISTER]
    load = xor.pins["B"].capacitance
    by_hand = register.delay_with(load) + 2 * xor.delay_with(load)
    by_hand += xor.delay_with(register.pins["D"].capacitance)
    assert path.nanoseconds == pytest.approx(by_hand, rel=0.03)
    places = NetPlaces(parity)
    assert places.of(path.start).name.startswith("held[")
    assert places.of(path.end).name == "sum"


@pytest.mark.ci
def test_eight_bits_take_two_or_three_luts_to_add_up(parity):
    assert count_luts(parity) in (2, 3)  # a LUT has up to six inputs, and smaller ones are faster


@pytest.mark.ci
def test_energy_and_speed_agree_with_a_capture_with_delays():
    [cost] = lb.cost("present-rtl").variants
    traces = lb.record("present-rtl", 256, plan="profile", setup=lb.Setup(timing="gates", noise=0))
    model = traces.meta["power_model"]
    codes = (traces["traces"] - model["zero"]).sum(axis=1).mean()
    assert 64 * cost.picojoules_per_bit == pytest.approx(
        codes * model["picojoules_per_code"], rel=0.02
    )
    # A capture rounds each delay to ticks, and its clock up to whole samples.
    assert cost.critical_path_ns == pytest.approx(model["nanoseconds_per_cycle"], rel=0.25)
    assert cost.bits_per_second == pytest.approx(64 / cost.cycles / cost.critical_path_ns * 1e9)
    assert cost.bits_per_second_per_ge == pytest.approx(cost.bits_per_second / cost.area_ge)


@pytest.mark.parametrize(
    ("name", "clocks"),
    [
        ("gift-cofb-rtl", 40 + 4 + 2),
        pytest.param("spoc64-rtl", 108 + 2 + 1, marks=pytest.mark.ci),
        pytest.param("spook128-rtl", 144 + 8 + 3, marks=pytest.mark.ci),
    ],
)
def test_a_block_takes_its_rounds_its_words_and_a_few_clocks(name, clocks):
    assert clocks_for_a_block(core_cost(VARIANTS[name], VARIANTS[name].cipher())) == clocks


@pytest.mark.ci
def test_a_module_of_wires_alone_is_refused(tmp_path):
    (tmp_path / "wire.v").write_text("module w(input k, output y); assign y = k; endmodule")
    ports = 'ports = [{secret = "k"}, {output = "y"}]'
    (tmp_path / "wire.toml").write_text(f"[module]\nclocks = 1\n{ports}")
    with pytest.raises(lb.InputError, match="only wires"):
        lb.cost(tmp_path / "wire.toml")


@pytest.mark.ci
def test_a_masked_core_is_measured_with_its_masks_on():
    core = VARIANTS["grain128aead-rtl-masked"]
    cost = core_cost(core, core.cipher(), Request("encrypt", 16))
    traces = lb.record(core, 64, plan="profile", message_bytes=16, setup=lb.Setup(noise=0))
    model = traces.meta["power_model"]
    toggles = (traces["traces"] - model["zero"]).sum(axis=1).mean() / model["codes_per_toggle"]
    assert 128 * cost.toggles_per_bit == pytest.approx(toggles, rel=0.02)


@pytest.mark.ci
def test_a_figure_that_cannot_be_had_leaves_the_others(parity, monkeypatch):
    monkeypatch.setattr("leakbench.capture.netlist.schedule._MOST_LEVELS", 1)
    monkeypatch.setattr("leakbench.firmware.tools.cores.luts._SCRIPT", "no_such_command")
    result = lb.cost(parity.variant)
    [cost] = result.variants
    assert (cost.picojoules_per_bit, cost.luts) == (None, None)
    assert cost.critical_path_ns > 0
    assert "energy of parity is unknown" in str(result)
    assert "LUTs of parity are unknown" in str(result)
