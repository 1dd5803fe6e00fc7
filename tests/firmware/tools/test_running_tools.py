"""Build tools that run side by side, or are killed."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from leakbench.common.errors import BenchError
from leakbench.firmware.tools import synthesis
from leakbench.firmware.tools.toolchain import run_tool

COMPILES_ITSELF_ON_FIRST_USE = """
import pathlib, sys, time
machine_code = pathlib.Path(sys.argv[1])
if not machine_code.exists():
    time.sleep(0.3)
    with machine_code.open("a") as file:
        file.write("compiled\\n")
"""


def test_first_users_of_yosys_leave_its_compiling_to_one_of_them(tmp_path, monkeypatch):
    machine_code = tmp_path / "machine-code"
    command = (sys.executable, "-c", COMPILES_ITSELF_ON_FIRST_USE, str(machine_code))
    monkeypatch.setattr(synthesis, "yosys", lambda: synthesis.Yosys("stand-in", command))
    monkeypatch.setenv("LEAKBENCH_CACHE", str(tmp_path / "cache"))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda core: synthesis.run_yosys("", tmp_path, core), ["a", "b", "c"]))
    assert machine_code.read_text() == "compiled\n"


def test_a_tool_that_is_killed_without_a_word_has_the_cause_named():
    with pytest.raises(BenchError, match="Failed while linking:\nThe system ended the tool: Kill"):
        run_tool([sys.executable, "-c", "import signal; signal.raise_signal(9)"], "linking")
