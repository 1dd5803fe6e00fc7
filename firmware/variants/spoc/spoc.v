// SpoC-64 (NIST round 2), one round of both Simeck boxes in a clock: 108 for the permutation.
// The state is four big-endian subblocks. The top 32 bits of subblocks 0 and 2 are the rate, which
// gives the keystream; data goes into the same bits of subblocks 1 and 3.
`default_nettype none

module spoc (
    input  wire         clk,
    input  wire         rst,
    input  wire         start,
    input  wire [127:0] key,
    input  wire [127:0] block,
    input  wire [ 31:0] stream_in,
    input  wire [  2:0] stream_bytes,
    input  wire         stream_end,
    input  wire         stream_is_message,
    output wire         stream_take,
    output wire [ 31:0] stream_out,
    output wire [ 63:0] result,
    output wire         done
);
  localparam [2:0] IDLE = 3'd0, PERMUTE = 3'd1, ADD_NONCE = 3'd2, READ = 3'd3, END_BLOCK = 3'd4,
      SKIP = 3'd5, DONE = 3'd6;
  localparam [2:0] LAST_ROUND = 3'd5;
  localparam [4:0] LAST_STEP = 5'd17;
  reg [2:0] state_q, after_permuting_q, round_q;
  reg [4:0] step_q;
  reg [47:0] s0_q, s1_q, s2_q, s3_q;

  function [31:0] swapped(input [31:0] bytes);
    swapped = {bytes[7:0], bytes[15:8], bytes[23:16], bytes[31:24]};
  endfunction

  function [47:0] simeck_round(input [47:0] halves, input constant);
    reg [23:0] left, mixed;
    begin
      left = halves[47:24];
      mixed = ({left[18:0], left[23:19]} & left) ^ {left[22:0], left[23]};
      simeck_round = {halves[23:0] ^ mixed ^ {23'h7fffff, constant}, left};
    end
  endfunction

  // A byte for each Simeck box, with a bit for each round; and one for each of the other subblocks.
  reg [31:0] constants;
  always @*
    case (step_q)
      5'd0: constants = 32'h07_27_08_29;
      5'd1: constants = 32'h04_34_0c_1d;
      5'd2: constants = 32'h06_2e_0a_33;
      5'd3: constants = 32'h25_19_2f_2a;
      5'd4: constants = 32'h17_35_38_1f;
      5'd5: constants = 32'h1c_0f_24_10;
      5'd6: constants = 32'h12_08_36_18;
      5'd7: constants = 32'h3b_0c_0d_14;
      5'd8: constants = 32'h26_0a_2b_1e;
      5'd9: constants = 32'h15_2f_3e_31;
      5'd10: constants = 32'h3f_38_01_09;
      5'd11: constants = 32'h20_24_21_2d;
      5'd12: constants = 32'h30_36_11_1b;
      5'd13: constants = 32'h28_0d_39_16;
      5'd14: constants = 32'h3c_2b_05_3d;
      5'd15: constants = 32'h22_3e_27_03;
      5'd16: constants = 32'h13_01_34_02;
      default: constants = 32'h1a_21_2e_23;
    endcase
  wire [7:0] for_box1 = constants[31:24], for_box3 = constants[23:16];
  wire [47:0] box1 = simeck_round(s1_q, for_box1[round_q]);
  wire [47:0] box3 = simeck_round(s3_q, for_box3[round_q]);

  wire [31:0] word;
  wire place, reader_takes, is_message, is_last, is_short;
  block_reader #(.MARKER(32'h80), .PLACE_BITS(1)) reader (
      .clk(clk), .start(start), .reading(state_q == READ), .stream_in(stream_in),
      .stream_bytes(stream_bytes), .stream_end(stream_end), .stream_is_message(stream_is_message),
      .stream_take(reader_takes), .word(word), .place_q(place), .is_message_q(is_message),
      .is_last_q(is_last), .is_short_q(is_short)
  );
  wire [31:0] rate = place ? s2_q[47:16] : s0_q[47:16];
  assign stream_out = stream_in ^ (swapped(rate) & {32{reader_takes}});

  // Between blocks it looks at the next word. An empty part has no block.
  wire is_between = state_q == ADD_NONCE || state_q == END_BLOCK || state_q == SKIP;
  wire has_read_all = is_message && is_last;
  wire skips = is_between && !has_read_all && stream_bytes == 3'd0;
  wire tag_is_next = has_read_all || (skips && stream_is_message);
  wire [2:0] kind_of_block = state_q == END_BLOCK ? {is_message, !is_message, is_short} : 3'd0;
  assign stream_take = reader_takes || skips;

  wire [63:0] from_stream = place ? {32'd0, swapped(word)} : {swapped(word), 32'd0};
  wire [63:0] added = state_q == READ ? from_stream : block[63:0];
  assign result = {s1_q[47:16], s3_q[47:16]};
  assign done = state_q == DONE;

  always @(posedge clk)
    if (start) begin
      {s1_q, s0_q[15:0], s3_q, s2_q[15:0]} <= key;
      {s0_q[47:16], s2_q[47:16]} <= block[127:64];
    end else if (state_q == PERMUTE && round_q != LAST_ROUND) begin
      s1_q <= box1;
      s3_q <= box3;
    end else if (state_q == PERMUTE) begin
      s0_q <= box1;
      s1_q <= s2_q ^ box3 ^ {40'hff_ffff_ffff, constants[7:0]};
      s2_q <= box3;
      s3_q <= s0_q ^ box1 ^ {40'hff_ffff_ffff, constants[15:8]};
    end else begin
      if (state_q == READ || state_q == ADD_NONCE) {s1_q[47:16], s3_q[47:16]} <= result ^ added;
      if (is_between) s0_q[47:44] <= s0_q[47:44] ^ {tag_is_next, kind_of_block};
    end

  always @(posedge clk)
    if (rst || start) begin
      state_q <= rst ? IDLE : PERMUTE;
      after_permuting_q <= ADD_NONCE;
      round_q <= 3'd0;
      step_q <= 5'd0;
    end else if (state_q == PERMUTE) begin
      round_q <= round_q == LAST_ROUND ? 3'd0 : round_q + 3'd1;
      if (round_q == LAST_ROUND) step_q <= step_q == LAST_STEP ? 5'd0 : step_q + 5'd1;
      if (round_q == LAST_ROUND && step_q == LAST_STEP) state_q <= after_permuting_q;
    end else if (state_q == READ) begin
      if (place) state_q <= END_BLOCK;
    end else if (is_between) begin
      state_q <= skips && !tag_is_next ? SKIP : PERMUTE;
      after_permuting_q <= tag_is_next ? DONE : READ;
    end
endmodule
