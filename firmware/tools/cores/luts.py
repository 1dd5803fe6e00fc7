"""How many look-up tables (LUTs) a core takes in an Artix-7, by Yosys's mapping."""

import json

from ..synthesis import Netlist, synthesis_folder

_SCRIPT = (
    "synth_xilinx -family xc7 -top {top} -flatten -noiopad -noclkbuf "
    "-nobram -nodsp -nolutram -nosrl; tee -q -o cells.json stat -json"
)
"""Memories, multipliers and shift registers are made of LUTs and flip-flops, so that all count."""


def count_luts(netlist: Netlist) -> int:
    """An inverter takes one too. No two small LUTs share a place, as they may under Vivado."""
    script = _SCRIPT.format(top=netlist.top)
    folder = synthesis_folder(netlist.variant, netlist.source, script, " for the Artix-7")
    counts = json.loads((folder / "cells.json").read_bytes())["design"]["num_cells_by_type"]
    return sum(count for kind, count in counts.items() if kind.startswith(("LUT", "INV")))
