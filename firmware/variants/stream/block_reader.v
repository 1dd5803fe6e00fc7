// Reads the stream as blocks of 32-bit words, and pads the last block of each part with the byte
// MARKER and then zeros. A block takes a clock for each word, whether or not the part has ended.
`default_nettype none

module block_reader #(
    parameter [31:0] MARKER = 32'h80,
    parameter PLACE_BITS = 1
) (
    input  wire                  clk,
    input  wire                  start,
    input  wire                  reading,
    input  wire [          31:0] stream_in,
    input  wire [           2:0] stream_bytes,
    input  wire                  stream_end,
    input  wire                  stream_is_message,
    output wire                  stream_take,
    output wire [          31:0] word,
    output reg  [PLACE_BITS-1:0] place_q,
    // These describe the block that was read last.
    output reg                   is_message_q,
    output reg                   is_last_q,
    output reg                   is_short_q
);
  wire has_ended = place_q != 0 && is_last_q;
  wire has_marker = place_q != 0 && is_short_q;
  wire [31:0] data = has_ended ? 32'd0 : stream_in;
  wire [2:0] bytes = has_ended ? 3'd0 : stream_bytes;
  assign word = has_marker ? 32'd0 : data | (MARKER << 8 * bytes);
  assign stream_take = reading && !has_ended;

  always @(posedge clk)
    if (start) begin
      place_q <= 0;
      is_message_q <= 1'b0;
      is_last_q <= 1'b0;
    end else if (reading) begin
      place_q <= place_q + 1'b1;
      is_last_q <= has_ended || stream_end;
      is_short_q <= bytes != 3'd4;
      if (!has_ended) is_message_q <= stream_is_message;
    end
endmodule
