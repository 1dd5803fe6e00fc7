"""Python's copies of the emulator's C structures and constants are true to the C."""

import pytest
from c_mirrors import constant_mismatches, structure_mismatches

from leakbench.capture.adc import AdcInC
from leakbench.capture.emulator import cortex_m, native
from leakbench.capture.emulator.model import BASIC

HEADER = "capture/emulator/arm/instruction.h"
STRUCTURES = {
    "adc": AdcInC,
    "wiring": native.Wiring,
    "device": native.Device,
    "job": native.Job,
    "instruction": cortex_m.Instruction,
}


@pytest.mark.parametrize("c_type", STRUCTURES)
def test_structures(c_type):
    assert structure_mismatches(STRUCTURES[c_type], HEADER, c_type) == ""


@pytest.mark.parametrize(("enum", "prefix"), [(native.Outcome, "OUTCOME"), (native.Count, "COUNT")])
def test_enums(enum, prefix):
    constants = {f"{prefix}_{member.name}": member for member in enum}
    assert constant_mismatches(constants, HEADER) == ""


def test_constants():
    constants = {name: getattr(cortex_m, name) for name in ["SP", "LR", "PC", "S0", "NO_REGISTER"]}
    constants |= {name: getattr(native, name) for name in ["MOST_LANES", "STATE_REGISTERS"]}
    constants["FLAG_Z"] = cortex_m._FLAG_Z
    constants["ARMV6_M"] = cortex_m.INSTRUCTION_SETS["cortex-m0"]
    constants["ARMV7E_M"] = cortex_m.INSTRUCTION_SETS["cortex-m4"]
    constants["COUNTS"] = len(native.Count)
    assert constant_mismatches(constants, HEADER) == ""


def test_the_basic_model_names_what_the_engine_has():
    assert set(BASIC.weights) <= set(native.terms())
    assert set(BASIC.constants) == set(native.kinds())
