// GIFT-COFB, one round of GIFT-128 in a clock. Blocks are big-endian, and the first of their four
// words holds bit 0 of all 32 S-boxes.
`default_nettype none

module gift_cofb (
    input  wire         clk,
    input  wire         rst,
    input  wire         start,
    input  wire [127:0] key,
    input  wire [127:0] block,
    input  wire [ 15:0] message_bytes,
    input  wire [ 31:0] stream_in,
    input  wire [  2:0] stream_bytes,
    input  wire         stream_end,
    input  wire         stream_is_message,
    output wire         stream_take,
    output wire [ 31:0] stream_out,
    output wire [127:0] result,
    output wire         done
);
  localparam [2:0] IDLE = 3'd0, ENCRYPT = 3'd1, READ = 3'd2, MULTIPLY = 3'd3, FEED_BACK = 3'd4,
      DONE = 3'd5;
  // The round constants are the states of an LFSR, which so counts the 40 rounds too.
  localparam [5:0] FIRST_CONSTANT = 6'h01, LAST_CONSTANT = 6'h1a;
  reg [2:0] state_q;
  reg [5:0] constant_q;
  reg [1:0] multiplied_q;
  reg lacks_offset_q;
  reg [127:0] chain_q, round_keys_q, data_q;
  reg [63:0] offset_q;  // the secret mask, L in the specification

  function [31:0] swapped(input [31:0] bytes);
    swapped = {bytes[7:0], bytes[15:8], bytes[23:16], bytes[31:24]};
  endfunction

  // Bit 4b + j of the word with this number goes to bit b of its byte (number - j) mod 4.
  function [31:0] permuted(input [31:0] bits, input integer number);
    integer i;
    for (i = 0; i < 32; i = i + 1) permuted[8*((4+number-i%4)%4)+i/4] = bits[i];
  endfunction

  reg [31:0] s0, s1, s2, s3;
  always @* begin
    {s0, s1, s2, s3} = chain_q;
    s1 = s1 ^ (s0 & s2);
    s0 = s0 ^ (s1 & s3);
    s2 = s2 ^ (s0 | s1);
    s3 = s3 ^ s2;
    s1 = s1 ^ s3;
    s2 = s2 ^ (s0 & s1);
  end
  wire [31:0] u = round_keys_q[95:64], v = round_keys_q[31:0];
  wire [127:0] keyless = {permuted(~s3, 0), permuted(s1, 1), permuted(s2, 2), permuted(s0, 3)};
  wire [127:0] after_round = keyless ^ {32'd0, v, u, 1'b1, 25'd0, constant_q};
  wire [127:0] next_keys = {v[17:16], v[31:18], v[11:0], v[15:12], round_keys_q[127:32]};

  wire [31:0] word;
  wire [1:0] place;
  wire is_message, is_last, is_short;
  block_reader #(.MARKER(32'h80), .PLACE_BITS(2)) reader (
      .clk(clk), .start(start), .reading(state_q == READ), .stream_in(stream_in),
      .stream_bytes(stream_bytes), .stream_end(stream_end), .stream_is_message(stream_is_message),
      .stream_take(stream_take), .word(word), .place_q(place), .is_message_q(is_message),
      .is_last_q(is_last), .is_short_q(is_short)
  );
  assign stream_out = stream_in ^ (swapped(chain_q[127-32*place-:32]) & {32{stream_take}});

  // The offset is doubled for a block, and tripled for a part's last. It is tripled once more if
  // that is short, and twice more if no message follows the associated data.
  wire has_no_message = message_bytes == 16'd0;
  wire [1:0] further_triples = {is_last && has_no_message, is_short};
  wire [63:0] doubled = {offset_q[62:0], 1'b0} ^ (64'h1b & {64{offset_q[63]}});
  wire [127:0] fed_back = data_q ^ {chain_q[63:0] ^ offset_q, chain_q[126:64], chain_q[127]};
  wire has_read_all = is_last && (is_message || has_no_message);
  assign result = chain_q;
  assign done = state_q == DONE;

  always @(posedge clk) begin
    if (start || state_q == FEED_BACK) begin
      chain_q <= start ? block : fed_back;
      round_keys_q <= key;
      constant_q <= FIRST_CONSTANT;
    end else if (state_q == ENCRYPT) begin
      chain_q <= after_round;
      round_keys_q <= next_keys;
      constant_q <= {constant_q[4:0], constant_q[5] == constant_q[4]};
    end
    if (state_q == READ) data_q <= {data_q[95:0], swapped(word)};
    if (state_q == READ && lacks_offset_q) offset_q <= chain_q[127:64];
    else if (state_q == MULTIPLY) offset_q <= doubled ^ (offset_q & {64{is_last}});
  end

  always @(posedge clk)
    if (rst || start) begin
      state_q <= rst ? IDLE : ENCRYPT;
      lacks_offset_q <= 1'b1;
    end else
      case (state_q)
        ENCRYPT: if (constant_q == LAST_CONSTANT) state_q <= has_read_all ? DONE : READ;
        READ: begin
          lacks_offset_q <= 1'b0;
          multiplied_q <= 2'd0;
          if (place == 2'd3) state_q <= MULTIPLY;
        end
        MULTIPLY: begin
          multiplied_q <= multiplied_q + 2'd1;
          if (multiplied_q == further_triples) state_q <= FEED_BACK;
        end
        FEED_BACK: state_q <= ENCRYPT;
        default: ;
      endcase
endmodule
