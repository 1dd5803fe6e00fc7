"""Python's copies of the gate simulator's C structures and constants are true to the C."""

import ctypes

import pytest
from c_mirrors import constant_mismatches, structure_mismatches

from leakbench.capture.netlist import native
from leakbench.firmware.tools.synthesis import GATE_AREA

HEADER = "capture/netlist/gates.h"


@pytest.mark.parametrize(
    ("structure", "name"),
    [
        (native.Job, "job"),
        (native.Feed, "feed"),
        (native.Timing, "timing"),
        (native.Watch, "watch"),
    ],
)
def test_structures(structure, name):
    assert structure_mismatches(structure, HEADER, name) == ""


@pytest.mark.parametrize(("row", "name"), [(native.Cell, "cell"), (native.Step, "step")])
def test_rows_of_int32(row, name):
    class Row(ctypes.Structure):
        _fields_ = tuple((field, ctypes.c_int32) for field in row._fields)

    assert structure_mismatches(Row, HEADER, name) == ""


@pytest.mark.parametrize(
    ("enum", "prefix"),
    [
        (native.Gate, "GATE"),
        (native.StepKind, "STEP"),
        (native.Status, "STATUS"),
        (native.FeedKind, "FEED"),
    ],
)
def test_enums(enum, prefix):
    constants = {f"{prefix}_{member.name}": member for member in enum}
    assert constant_mismatches(constants, HEADER) == ""


def test_constants():
    constants = {
        name: getattr(native, name)
        for name in ["NET_LOW", "NET_HIGH", "NETS_PER_GROUP", "SEED_BITS"]
    }
    assert constant_mismatches(constants, HEADER) == ""


def test_every_gate_that_synthesis_makes_can_be_simulated():
    gates = {kind for kind in GATE_AREA if not kind.startswith("DFF")}
    assert gates == {gate.name for gate in native.Gate}
