"""A made-up authenticated core, whose tag adds up everything that the stream's ports say.

It also takes two words after the last, which must be 0 with their marks.
"""

import numpy as np

import leakbench as lb

SOURCE = """
module summing(input clk, rst, start, input [15:0] key, block, input [15:0] associated_bytes,
    input [6:0] message_bytes, input [15:0] stream_in, input [1:0] COUNT, input stream_end,
    stream_is_message, stream_last, output reg stream_take, output [15:0] stream_out,
    output reg [15:0] result, output reg done);
  wire [15:0] marks = {12'd0, COUNT, stream_end, stream_is_message};
  reg [1:0] ended;
  assign stream_out = stream_in ^ key;
  always @(posedge clk)
    if (rst || start) begin
      {stream_take, done} <= {!rst, 1'b0};
      ended <= 2'd0;
      result <= (key ^ block) + associated_bytes + {1'b0, message_bytes, 8'd0};
    end else if (stream_take) begin
      result <= (|ended ? result : {result[14:0], result[15]}) + stream_in + marks;
      ended <= {ended[0], stream_last};
      {stream_take, done} <= {!ended[1], ended[1]};
    end
endmodule
"""
DESCRIPTION = """
cipher = "summing"
sources = "summing.v"
[module]
ports = [{stream_bytes = "size"}]
"""


def _tag(key, nonce, associated, message):
    total = int.from_bytes(key, "big") ^ int.from_bytes(nonce, "big")
    total += len(associated) + 256 * len(message)
    for is_message, part in enumerate((associated, message)):
        words = [part[start : start + 2] for start in range(0, len(part), 2)] or [b""]
        for number, word in enumerate(words, 1):
            total %= 1 << 16
            marks = 4 * len(word) + 2 * (number == len(words)) + is_message
            total = (total << 1 | total >> 15) + int.from_bytes(word, "little") + marks
    return list((total % (1 << 16)).to_bytes(2, "big"))


def _operation(key, nonce, associated, data, decrypt):
    output = data ^ key[:, (np.arange(data.shape[1]) + 1) % 2]
    rows = zip(key, nonce, associated, output if decrypt else data, strict=True)
    return output, np.array([_tag(*map(bytes, row)) for row in rows], np.uint8)


def summing_core(folder, described=False):
    """Its TOML file. If it is `described`, one port has another name than the interface's."""
    lb.register(lb.Cipher("summing", 2, 4, _operation, lambda *_: {}, nonce_bytes=2, tag_bytes=2))
    (folder / "summing.v").write_text(
        SOURCE.replace("COUNT", "size" if described else "stream_bytes")
    )
    path = folder / "summing.toml"
    path.write_text(DESCRIPTION if described else DESCRIPTION.partition("[module]")[0])
    return path
