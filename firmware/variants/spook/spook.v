// Spook[128,512,su] (NIST round 2), with one layer of S-boxes and L-boxes for Clyde and Shadow.
// A bundle is a little-endian number, with row 0 lowest. All work is done on the front bundle,
// which then stays in front or moves to the back.
//
// The schedule is Rezvani and Diehl's. Clyde makes a round in a clock. Shadow puts one bundle
// through one layer in a clock, so 6 steps of 6 layers take 144.
`default_nettype none

module spook (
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
    output wire [127:0] result,
    output wire         done
);
  localparam [3:0] IDLE = 4'd0, WHITEN = 4'd1, CLYDE = 4'd2, SHADOW = 4'd3, BETWEEN = 4'd4,
      READ = 4'd5, MARK = 4'd6, PASS = 4'd7, DONE = 4'd8;
  localparam [2:0] FIRST_S_BOX = 3'd0, L_BOX = 3'd1, FIRST_CONSTANT = 3'd2, SECOND_S_BOX = 3'd3,
      DIFFUSION = 3'd4, SECOND_CONSTANT = 3'd5;
  // The constants are the states of an LFSR, and bit i of one belongs to row i.
  localparam [3:0] FIRST_OF_LFSR = 4'h1, LAST_OF_LFSR = 4'he;
  reg [3:0] state_q, constant_q;
  reg [2:0] layer_q;
  reg [1:0] bundle_q;
  reg is_odd_round_q, makes_tag_q, begins_message_q;
  reg [127:0] front_q, second_q, third_q, back_q;
  reg [127:0] tweak_q;  // in Shadow, the sum of the bundles

  function [127:0] swapped(input [127:0] bytes);
    integer i;
    for (i = 0; i < 16; i = i + 1) swapped[8*i+:8] = bytes[127-8*i-:8];
  endfunction

  function [127:0] s_boxes(input [127:0] bundle);
    reg [31:0] x0, x1, x2, x3, y0, y1;
    begin
      {x3, x2, x1, x0} = bundle;
      y1 = (x0 & x1) ^ x2;
      y0 = (x3 & x0) ^ x1;
      s_boxes = {(y1 & x3) ^ x0, (y0 & y1) ^ x3, y1, y0};
    end
  endfunction

  function [31:0] right(input [31:0] row, input integer by);
    right = (row >> by) | (row << (32 - by));
  endfunction

  function [31:0] spread(input [31:0] row);
    reg [31:0] sum;
    begin
      sum = row ^ right(row, 12);
      spread = sum ^ right(sum, 3) ^ right(row, 17);
    end
  endfunction

  function [63:0] l_box(input [63:0] rows);
    reg [31:0] a, b, c, d;
    begin
      a = spread(rows[31:0]);
      b = spread(rows[63:32]);
      c = a ^ right(a, 31);
      d = b ^ right(b, 31);
      l_box = {b ^ right(c, 25) ^ right(d, 15), a ^ right(d, 26) ^ right(c, 15)};
    end
  endfunction

  wire [31:0] word;
  wire [2:0] place;
  wire reader_takes, is_message, is_last, is_short;
  block_reader #(.MARKER(32'h01), .PLACE_BITS(3)) reader (
      .clk(clk), .start(start), .reading(state_q == READ), .stream_in(stream_in),
      .stream_bytes(stream_bytes), .stream_end(stream_end), .stream_is_message(stream_is_message),
      .stream_take(reader_takes), .word(word), .place_q(place), .is_message_q(is_message),
      .is_last_q(is_last), .is_short_q(is_short)
  );
  assign stream_out = stream_in ^ (front_q[32*place[1:0]+:32] & {32{reader_takes}});

  // Between blocks it looks at the next word. An empty part has no block.
  wire has_read_all = is_message && is_last;
  wire skips = state_q == BETWEEN && !has_read_all && stream_bytes == 3'd0;
  wire tag_is_next = state_q == BETWEEN && (has_read_all || (skips && stream_is_message));
  assign stream_take = reader_takes || skips;

  wire in_clyde = state_q == CLYDE, in_shadow = state_q == SHADOW;
  wire is_s_box_layer = layer_q == FIRST_S_BOX || layer_q == SECOND_S_BOX;
  wire is_constant_layer = layer_q == FIRST_CONSTANT || layer_q == SECOND_CONSTANT;
  wire adds_constant = in_clyde || (in_shadow && is_constant_layer);
  wire adds_key = state_q == WHITEN || (in_clyde && is_odd_round_q);
  wire adds_tweak = adds_key || (in_shadow && layer_q == DIFFUSION);
  wire ends_round = in_clyde || (adds_constant && bundle_q == 2'd3);
  wire ends_primitive = ends_round && constant_q == LAST_OF_LFSR;

  wire [127:0] substituted = s_boxes(front_q);
  wire [127:0] mixed_in = in_clyde || (in_shadow && is_s_box_layer) ? substituted : front_q;
  wire [127:0] mixed = {l_box(mixed_in[127:64]), l_box(mixed_in[63:0])};
  wire [127:0] layered = in_clyde || (in_shadow && layer_q == L_BOX) ? mixed : mixed_in;

  reg [127:0] worked;
  integer row;
  always @* begin
    worked = layered ^ (swapped(key) & {128{adds_key}}) ^ (tweak_q & {128{adds_tweak}});
    for (row = 0; row < 4; row = row + 1) begin
      if (adds_constant) worked[32*row+:4] = worked[32*row+:4] ^ ({3'd0, constant_q[row]} << bundle_q);
      worked[32*row+:32] = worked[32*row+:32] ^ (word & {32{state_q == READ && place[1:0] == row[1:0]}});
    end
    if (state_q == MARK) worked[1:0] = worked[1:0] ^ {is_short, begins_message_q};
  end

  wire moves_on = in_shadow || state_q == MARK || state_q == PASS ||
      (state_q == READ && place[1:0] == 2'd3) || (ends_primitive && !makes_tag_q);
  wire stays = state_q == WHITEN || in_clyde || state_q == READ;
  assign result = swapped(front_q);
  assign done = state_q == DONE;

  // The nonce is encrypted in front. That bundle then moves on, which leaves 0, N, 0 and E(N).
  always @(posedge clk)
    if (start) {back_q, third_q, second_q, front_q} <= {128'd0, swapped(block), 128'd0, swapped(block)};
    else if (moves_on) {back_q, third_q, second_q, front_q} <= {worked, back_q, third_q, second_q};
    else if (stays) front_q <= worked;

  always @(posedge clk)
    if (start || (in_shadow && layer_q == FIRST_CONSTANT)) tweak_q <= 128'd0;
    else if (in_shadow && layer_q == SECOND_S_BOX) tweak_q <= tweak_q ^ substituted;
    else if (tag_is_next) tweak_q <= {1'b1, second_q[126:0]};
    else if (in_clyde && !is_odd_round_q) tweak_q <= {tweak_q[63:0], tweak_q[63:0] ^ tweak_q[127:64]};

  always @(posedge clk)
    if (rst || start) begin
      state_q <= rst ? IDLE : WHITEN;
      constant_q <= FIRST_OF_LFSR;
      layer_q <= FIRST_S_BOX;
      bundle_q <= 2'd0;
      is_odd_round_q <= 1'b0;
      makes_tag_q <= 1'b0;
    end else begin
      if (ends_primitive) constant_q <= FIRST_OF_LFSR;
      else if (ends_round) constant_q <= {constant_q[2:1], constant_q[0] ^ constant_q[3], constant_q[3]};
      case (state_q)
        WHITEN: state_q <= CLYDE;
        CLYDE: begin
          is_odd_round_q <= !is_odd_round_q;
          if (ends_primitive) state_q <= makes_tag_q ? DONE : SHADOW;
        end
        SHADOW: begin
          bundle_q <= bundle_q + 2'd1;
          if (bundle_q == 2'd3) layer_q <= layer_q == SECOND_CONSTANT ? FIRST_S_BOX : layer_q + 3'd1;
          if (ends_primitive) state_q <= BETWEEN;
        end
        BETWEEN: begin
          makes_tag_q <= tag_is_next;
          begins_message_q <= stream_is_message && !is_message;
          if (tag_is_next) state_q <= WHITEN;
          else if (!skips) state_q <= READ;
        end
        READ: if (place == 3'd7) state_q <= MARK;
        MARK: state_q <= PASS;
        PASS: state_q <= SHADOW;
        default: ;
      endcase
    end
endmodule
