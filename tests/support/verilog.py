"""Checking cores with Icarus Verilog and Verilator: implementations of Verilog that are not ours."""

import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import Template

import numpy as np

from leakbench.capture.link import cores
from leakbench.capture.netlist.cells.library import BUFFER
from leakbench.capture.netlist.native import NET_HIGH, NET_LOW
from leakbench.capture.netlist.timed import SOURCE, TimedNetlist
from leakbench.ciphers import Cipher
from leakbench.firmware.tools.synthesis import Netlist

GATES = {
    "NOT": "~{A}",
    "NAND": "~({A} & {B})",
    "NOR": "~({A} | {B})",
    "AND": "{A} & {B}",
    "OR": "{A} | {B}",
    "XOR": "{A} ^ {B}",
    "XNOR": "~({A} ^ {B})",
    "MUX": "{S} ? {B} : {A}",
    BUFFER: "{A}",
}
OUTPUTS = ("result", "done", "stream_out", "stream_take", "key_take", "block_take")
HELD = ("key", "key_bytes", "block", "associated_bytes", "message_bytes")

FIRST_EDGE = 3
"""The first operation's first recorded edge, in half periods. The one before it is under reset."""

# Each line on stdin holds one operation's inputs in hex. The answer is a line that begins with "=".
# Verilog's own dollar signs are doubled.
TEST_BENCH = Template("""
module bench;
reg clk = 0, rst = 1, start = 0;
reg [$key_bits - 1:0] key;
reg [$block_bits - 1:0] block;
reg [5:0] key_bytes;
reg [2047:0] stream, streamed;
reg [15:0] associated_bytes, message_bytes;
integer words, word = 0, key_place = 0, block_place = 0;
wire [$result_bits - 1:0] result;
wire done, stream_take, key_take, block_take;
wire [$word_bits - 1:0] stream_out;
wire [$word_bits - 1:0] stream_in = stream[word * $word_bits +: $word_bits];
wire stream_last = word == words - 1;

localparam BYTES = ($word_bits + 7) / 8;
wire [15:0] message_word = associated_bytes == 0 ? 1 : (associated_bytes + BYTES - 1) / BYTES;
wire stream_is_message = word >= message_word;
wire [15:0] left =
    stream_is_message ? message_bytes - BYTES * (word - message_word) : associated_bytes - BYTES * word;
wire stream_end = left <= BYTES;
wire [$count_bits - 1:0] stream_bytes = stream_end ? left : BYTES;

reg [511:0] serial_key, serial_block;
wire [$key_word_bits - 1:0] key_word = serial_key >> key_place;
wire [$block_word_bits - 1:0] block_word = serial_block >> block_place;

$top core($connections);

always @(posedge clk) begin
  rst <= 1'b0;
  start <= rst;
  if (stream_take === 1'b1 && !rst && !start) begin
    streamed[word * $word_bits +: $word_bits] <= stream_out;
    word <= word + 1;
  end
  if (key_take === 1'b1 && !rst && !start) key_place <= (key_place + $key_word_bits) % (8 * key_bytes);
  if (block_take === 1'b1 && !rst && !start) block_place <= block_place + $block_word_bits;
end

localparam STDIN = 32'h80000000;
initial begin
  $dump
  while ($$fscanf(STDIN, "%h %h %h %h %h %h %h %h %h", key, key_bytes, block, associated_bytes,
                 message_bytes, stream, serial_key, serial_block, words) == 9) begin
    rst = 1;
    word = 0;
    key_place = 0;
    block_place = 0;
    streamed = 0;
    while (rst || start || !done) begin
      #$half_period clk = 1;
      #$half_period clk = 0;
    end
    $$display("= %h %h", result, streamed[1023:0]);
  end
end
endmodule
""")


def lint(source: str, top: str, folder: Path) -> str:
    """Verilator's warnings about a design; "" if it has none."""
    (folder / "design.v").write_text(source)
    options = ["--lint-only", "-Wall", "-Wno-DECLFILENAME", "--top-module", top]
    command = ["verilator", *options, "design.v"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stderr


def with_plain_ports(netlist: Netlist) -> tuple[Netlist, str]:
    """A bundled masked core inside a module that shares its inputs and adds up its outputs."""
    shared = ("key", "block", "result", "stream_out")
    ports = {
        name: nets[: len(nets) // 2] if name in shared else nets
        for name, nets in netlist.ports.items()
        if name != "fresh"
    }
    lines = [f"module plain({', '.join(ports)});"]
    for name, nets in ports.items():
        bits = len(nets)
        lines.append(f"{'output' if name in OUTPUTS else 'input'} wire [{bits - 1}:0] {name};")
        if name not in shared:
            continue
        if name in OUTPUTS:
            lines.append(f"wire [{2 * bits - 1}:0] {name}_;")
            lines.append(f"assign {name} = {name}_[{bits - 1}:0] ^ ({name}_ >> {bits});")
        else:
            lines.append(f"reg [{bits - 1}:0] {name}_mask = {{8{{32'h9e3779b9}}}} * 3 ** 100;")
            lines.append(
                f"wire [{2 * bits - 1}:0] {name}_ = {{{name}_mask, {name} ^ {name}_mask}};"
            )
    lines.append(f"reg [{len(netlist.ports['fresh']) - 1}:0] fresh_ = 0;")
    lines.append(f"always @(posedge clk) fresh_ <= {{{', '.join(10 * ['$random'])}}};")
    wires = {name: f"{name}_" if name in (*shared, "fresh") else name for name in netlist.ports}
    connections = ", ".join(f".{name}({wire})" for name, wire in wires.items())
    lines += [f"{netlist.top} core({connections});", "endmodule"]
    return replace(netlist, top="plain", ports=ports), netlist.source + "\n".join(lines) + "\n"


def gates_as_verilog(netlist: Netlist) -> str:
    """The netlist as a module, in which net i is the wire or register n<i>."""
    lines = [f"module {netlist.top}({', '.join(netlist.ports)});"]
    lines += _net_declarations(netlist)
    for name, nets in netlist.ports.items():
        lines += _port_lines(name, nets)
    lines += [_cell_line(kind, pins) for kind, pins in netlist.cells]
    lines.append("endmodule")
    return "\n".join(lines) + "\n"


def timed_gates_as_verilog(netlist: Netlist, timed: TimedNetlist) -> str:
    """The same with delays. Wire i is n<i>, and s<i> is a register or an input before its delay."""
    lines = [f"module {netlist.top}({', '.join(netlist.ports)});"]
    lines += [f"wire n{wire};" for wire in timed.elements]
    lines.append(f"wire s{NET_LOW} = 0, s{NET_HIGH} = 1;")
    for name, nets in netlist.ports.items():
        if name in OUTPUTS:
            lines += _port_lines(name, nets)
        else:
            lines.append(f"input wire [{len(nets) - 1}:0] {name};")
            lines += [f"wire s{net} = {name}[{bit}];" for bit, net in enumerate(nets)]
    for pins in (pins for _, pins in netlist.cells if "Q" in pins):
        enable = pins.get("E", NET_HIGH)
        lines.append(f"reg s{pins['Q']} = 0;")
        lines.append(f"always @(posedge clk) if (n{enable}) s{pins['Q']} <= n{pins['D']};")
    for wire, element in timed.elements.items():
        inputs = {pin: f"n{each}" for pin, each in zip("ABS", element.inputs, strict=False)}
        value = (
            f"s{element.net}" if element.kind == SOURCE else GATES[element.kind].format(**inputs)
        )
        lines.append(f"assign #{element.delay} n{wire} = {value};")
    lines.append("endmodule")
    return "\n".join(lines) + "\n"


def _net_declarations(netlist: Netlist) -> list[str]:
    registers = {pins["Q"] for _, pins in netlist.cells if "Q" in pins}
    nets = set()
    for _, pins in netlist.cells:
        nets.update(pins.values())
    for port_nets in netlist.ports.values():
        nets.update(port_nets)
    lines = [f"wire n{NET_LOW} = 0, n{NET_HIGH} = 1;"]
    for net in sorted(nets - {NET_LOW, NET_HIGH}):
        lines.append(f"reg n{net} = 0;" if net in registers else f"wire n{net};")
    return lines


def _port_lines(name: str, nets: list[int]) -> list[str]:
    bits = "{" + ", ".join(f"n{net}" for net in reversed(nets)) + "}"
    wire = f"wire [{len(nets) - 1}:0] {name}"
    if name in OUTPUTS:
        return [f"output {wire};", f"assign {name} = {bits};"]
    return [f"input {wire};", f"assign {bits} = {name};"]


def _cell_line(kind: str, pins: dict[str, int]) -> str:
    wires = {pin: f"n{net}" for pin, net in pins.items()}
    if kind in GATES:
        return f"assign {wires['Y']} = {GATES[kind].format(**wires)};"
    enable = wires.get("E", f"n{NET_HIGH}")
    return f"always @(posedge clk) if ({enable}) {wires['Q']} <= {wires['D']};"


def compile_in_icarus(source: str, folder: Path) -> list[str]:
    """Compile Verilog whose top module is `bench`. Returns the command that runs it."""
    (folder / "bench.v").write_text(source)
    command = ["iverilog", "-g2012", "-s", "bench", "-o", "bench", "bench.v"]
    subprocess.run(command, cwd=folder, check=True)
    return ["vvp", "-n", str(folder / "bench")]


def compile_bench(
    netlist: Netlist, source: str, folder: Path, dump: bool = False, half_period: int = 1
) -> list[str]:
    """A command that runs the core in `source` once for each line of `stimulus` on its stdin.

    With `dump`, it also writes every change of the core's signals to dump.vcd in the folder.
    """
    return compile_in_icarus(source + bench_text(netlist, folder, dump, half_period), folder)


def bench_text(netlist: Netlist, folder: Path, dump: bool = False, half_period: int = 1) -> str:
    """The module `bench`, around this core."""
    ports = netlist.ports
    start_dump = f'$dumpfile("{folder / "dump.vcd"}"); $dumpvars(1, core);'
    return TEST_BENCH.substitute(
        half_period=half_period,
        top=netlist.top,
        connections=", ".join(f".{name}({name})" for name in ports),
        key_bits=_width(netlist, "key"),
        block_bits=_width(netlist, "block"),
        key_word_bits=_width(netlist, "key_word"),
        block_word_bits=_width(netlist, "block_word"),
        count_bits=_width(netlist, "stream_bytes"),
        result_bits=len(ports["result"]),
        word_bits=_width(netlist, "stream_in"),
        dump=start_dump if dump else "",
    )


def _width(netlist: Netlist, port: str) -> int:
    """The test bench has a wire for every port, which is one bit wide if the core lacks it."""
    return len(netlist.ports[port]) if port in netlist.ports else 1


def stimulus(netlist: Netlist, cipher: Cipher, inputs: dict) -> str:
    """The test bench's line of input for each row."""
    values = cores.port_values(cipher, inputs)
    stream = cores.stream_of(netlist.wiring, cipher, inputs)
    columns = [
        *(values[name] for name in HELD),
        stream.data,
        inputs["key"],
        inputs[cipher.public_input],
    ]
    lines = []
    for row in zip(*columns, strict=True):
        lines.append(f"{' '.join(map(_to_hex, row))} {stream.words:x}\n")
    return "".join(lines)


def _to_hex(lowest_byte_first: np.ndarray) -> str:
    return lowest_byte_first[::-1].tobytes().hex() or "0"


def _from_hex(number: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(number), np.uint8)[::-1]


def run_batches(
    program: list[str], netlist: Netlist, cipher: Cipher, batches: Sequence[dict]
) -> list[dict]:
    """The core's outputs for each batch of inputs, from one run of the test bench."""
    text = "".join(stimulus(netlist, cipher, inputs) for inputs in batches)
    printed = subprocess.run(program, input=text, text=True, capture_output=True, check=True).stdout
    answers = (line for line in printed.splitlines() if line.startswith("="))
    outputs = []
    for inputs in batches:
        results = []
        streams = []
        for _ in range(len(inputs["key"])):
            _, result, stream = next(answers).split()
            results.append(_from_hex(result))
            streams.append(_from_hex(stream))
        outputs.append(
            cores.outputs(netlist.wiring, cipher, inputs, np.array(results), np.array(streams))
        )
    return outputs
