"""The stream for any authenticated cipher, and serial ports."""

import pytest
from conftest import in_ci
from summing_core import summing_core

import leakbench as lb
from leakbench.evaluation.cost.of_core import core_cost
from leakbench.firmware import VARIANTS, get_variant
from leakbench.firmware.tools.cores.module import Module
from leakbench.firmware.tools.cores.wiring import Port, wire_up

USUAL = {"clk": 1, "start": 1, "key": 8, "block": 8, "result": -8, "done": -1}
STREAM = {"stream_in": 16, "stream_out": -16, "stream_take": -1}


def wiring_of(widths, module=None):
    """An output's width is negative, and a width of 0 drops the port."""
    nets = iter(range(2, 1000))
    ports = {
        name: Port("input" if bits > 0 else "output", {bit: next(nets) for bit in range(abs(bits))})
        for name, bits in (USUAL | widths).items()
        if bits
    }
    return wire_up("top", ports, module)


@pytest.mark.parametrize("described", [False, in_ci(True)])
def test_every_port_of_the_stream_has_its_meaning(tmp_path, described):
    core = summing_core(tmp_path, described)
    for associated, message in [(0, 0), (0, 1), (3, 0), (2, 4), (5, 127)]:
        traces = lb.record(core, 3, associated_bytes=associated, message_bytes=message)
        assert lb.info(traces).consistent


def test_a_length_that_its_port_cannot_count_is_refused_and_has_no_cost(tmp_path):
    core = get_variant(summing_core(tmp_path))
    with pytest.raises(lb.InputError, match="count up to 127"):
        lb.record(core, 1, message_bytes=128)
    assert list(core_cost(core, core.cipher()).by_length) == [0, 16]


@pytest.mark.ci
def test_a_cost_for_a_shorter_message_says_so(tmp_path):
    assert any("are for 16 bytes" in note for note in lb.cost(summing_core(tmp_path)).remarks)


def changed_core(folder, old, new):
    path = summing_core(folder)
    source = folder / "summing.v"
    assert old in source.read_text()
    source.write_text(source.read_text().replace(old, new))
    return path


def test_a_core_that_finishes_with_data_left_is_refused(tmp_path):
    core = changed_core(tmp_path, "{!ended[1], ended[1]}", "{!stream_end, stream_end}")
    with pytest.raises(lb.BenchError, match="taken 1 of the 3 words"):
        lb.record(core, 2, cipher="none", message_bytes=4)
    assert len(lb.record(core, 2, cipher="none", associated_bytes=3, message_bytes=0)) == 2


@pytest.mark.ci
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{!rst, 1'b0}", "2'b00", "did not raise done .* took 0 of 3 words"),
        ("output reg [15:0] result", "output reg [7:0] result", "has 8 bits, and summing needs 16"),
    ],
)
def test_a_faulty_core_is_told_its_fault(tmp_path, old, new, message):
    with pytest.raises((lb.BenchError, lb.InputError), match=message):
        lb.record(changed_core(tmp_path, old, new), 2)


@pytest.mark.ci
def test_an_fpga_takes_a_wide_port_and_refuses_a_wide_value(tmp_path):
    core = changed_core(tmp_path, "output reg [15:0] result", "output reg [255:0] result")
    assert "`define LB_RESULT_BITS 128\n" in lb.build(core, board="CW305").files["design.v"]
    with pytest.raises(lb.InputError, match="result has at most 128 bits"):
        lb.build(core, board="CW305", cipher="none")


@pytest.mark.parametrize(
    ("widths", "message"),
    [
        (STREAM | {"stream_end": 1}, "It lacks stream_bytes\\."),
        (STREAM | {"stream_out": -8}, "stream_in has 16 bits, and stream_out 8"),
        ({"message_bytes": 8}, "needs stream_in, stream_bytes"),
        (STREAM | {"stream_bytes": 1}, "stream_bytes of 2 bits"),
        (STREAM | {"stream_in": 4, "stream_out": -4, "stream_bytes": 1}, "whole bytes"),
        ({"key_word": 1, "key_take": -1}, "both key and key_word"),
        ({"key": 0, "key_word": 1}, "lacks the output key_take"),
        ({"block": 0, "block_word": 1, "block_take": 1}, "unknown input block_take"),
    ],
)
def test_ports_that_do_not_fit_together_are_refused(widths, message):
    with pytest.raises(lb.InputError, match=message):
        wiring_of(widths)


def test_a_described_module_has_no_serial_ports():
    with pytest.raises(lb.InputError, match="do not go with a"):
        wiring_of({"key": 0, "key_word": 1, "key_take": -1}, Module())


def test_outputs_with_the_names_of_optional_ports_change_nothing():
    wiring = wiring_of(STREAM | {"stream_bytes": -4, "message_bytes": -8, "key_take": -1})
    assert wiring.has_grains_stream
    assert not wiring.is_serial
    assert "key_take" not in wiring.controls


@pytest.mark.ci
def test_serial_ports_take_their_lengths_from_the_cipher():
    core = VARIANTS["grain128aead-rtl-small-x2"]
    unchecked = lb.record(core, 2, cipher="none")
    assert (unchecked["tag"] == lb.record(core, 2)["tag"]).all()
    nameless = lb.Variant("own", ("none",), core.sources, defines=core.defines)
    with pytest.raises(lb.InputError, match="do not tell how long"):
        lb.record(nameless, 2)
