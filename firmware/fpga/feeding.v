// What a core that reads its inputs a word at a time needs around it.
`default_nettype none

// The marks of each word of a stream that has the associated data and then the message. They are 0
// once it is over.
module lb_word_marks #(
    parameter [7:0] WORD_BYTES = 8'd4
) (
    input  wire       clk,
    input  wire       start,
    input  wire       take,
    input  wire [7:0] associated_bytes,
    input  wire [7:0] message_bytes,
    output wire [7:0] bytes,
    output wire       is_end,
    output reg        is_message_q,
    output reg        is_over_q
);
  reg [7:0] left_q;
  initial {left_q, is_message_q, is_over_q} = 0;
  wire fits = left_q <= WORD_BYTES;
  wire is_associated = !is_message_q && !is_over_q;
  assign is_end = fits && !is_over_q;
  assign bytes  = fits ? left_q : WORD_BYTES;

  always @(posedge clk)
    if (start) begin
      left_q <= associated_bytes;
      is_message_q <= 1'b0;
      is_over_q <= 1'b0;
    end else if (take && !fits) begin
      left_q <= left_q - WORD_BYTES;
    end else if (take && is_associated) begin
      left_q <= message_bytes;
      is_message_q <= 1'b1;
    end else if (take) begin
      left_q <= 8'd0;
      is_message_q <= 1'b0;
      is_over_q <= 1'b1;
    end
endmodule

// A key or a block, from the lowest bit of its byte 0 on. It starts over after the last word.
module lb_serial_port #(
    parameter BITS = 128,
    parameter WORD_BITS = 1,
    parameter WORDS = (BITS + WORD_BITS - 1) / WORD_BITS
) (
    input  wire                 clk,
    input  wire                 start,
    input  wire                 take,
    input  wire [     BITS-1:0] value,
    output wire [WORD_BITS-1:0] word
);
  localparam [7:0] LAST_WORD = 8'(WORDS - 1);
  reg [7:0] word_q = 8'd0;
  reg [WORDS*WORD_BITS-1:0] in_order;
  integer i;
  always @* begin
    in_order = 0;
    for (i = 0; i < BITS; i = i + 8) in_order[i+:8] = value[BITS-1-i-:8];
  end
  assign word = in_order[WORD_BITS*word_q+:WORD_BITS];

  always @(posedge clk)
    if (start || (take && word_q == LAST_WORD)) word_q <= 8'd0;
    else if (take) word_q <= word_q + 8'd1;
endmodule
