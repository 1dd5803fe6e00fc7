// What a masked core needs around it: fresh bits, shares of its inputs, and the sum of its outputs'
// shares. The sharing ends before the trigger rises, and the summing begins after it has fallen.
//
// lb_core is the core with each value's shares side by side; the build writes it. The first share
// of each output passes straight through. The others are held back, and come out as `*_mask`.
`default_nettype none

module lb_masking #(
    parameter KEY = `LB_KEY_BITS,
    parameter BLOCK = `LB_BLOCK_BITS,
    parameter RESULT = `LB_RESULT_BITS,
    parameter MASKS = `LB_SHARES - 1,
    parameter FRESH = `LB_FRESH_BITS
) (
    input  wire                       clk,
    input  wire                       rst,
    input  wire                       go,
    input  wire [              127:0] seed,
    output wire                       working,
    output reg                        start_q,
    input  wire [            KEY-1:0] key,
    input  wire [          BLOCK-1:0] block,
    input  wire [                5:0] key_bytes,
`ifdef LB_STREAM_BITS
    input  wire [                7:0] word,
    input  wire [`LB_STREAM_BITS-1:0] stream_in,
    input  wire                       stream_last,
    output wire                       stream_take,
    output wire [`LB_STREAM_BITS-1:0] stream_out,
`endif
`ifdef LB_WORD_MARKS
    input  wire [               25:0] marks,
`endif
    output reg  [              255:0] stream_mask,
    output wire [         RESULT-1:0] result,
    output reg  [              127:0] result_mask,
    output wire                       done
);
  localparam INPUTS = KEY + BLOCK, OUTPUTS = 256 + RESULT;
  localparam MASK_BITS = MASKS * INPUTS;
  // In clocks: for the generator's 1,152 idle steps and the masks; and for the supply to recover.
  localparam [11:0] DRAWING = 12'((1152 + MASK_BITS + FRESH - 1) / FRESH + 1), QUIET = 12'd16;
  localparam [2:0] IDLE = 3'd0, DRAW = 3'd1, SHARE = 3'd2, RUN = 3'd3, RELEASE = 3'd4;
  reg [2:0] state_q;
  reg [11:0] wait_q;
  reg [31:0] operations_q;  // so that a seed which stays the same still gives new masks
  reg is_on_q;
  reg [MASK_BITS-1:0] masks_q;
  reg [INPUTS-1:0] first_shares_q;
  reg [MASKS*OUTPUTS-1:0] held_q, released_q;
  initial {state_q, wait_q, operations_q, is_on_q, start_q, masks_q, first_shares_q, held_q, released_q} = 0;
  assign working = state_q != IDLE;

  wire [FRESH-1:0] key_stream;
  lb_trivium #(FRESH) generator (.clk(clk), .load(go), .seed(seed), .count(operations_q), .bits_q(key_stream));
  wire [FRESH-1:0] fresh = key_stream & {FRESH{is_on_q}};
  wire [FRESH+MASK_BITS-1:0] drawn = {fresh, masks_q} >> FRESH;
  wire unused = &drawn[MASK_BITS+:FRESH];

  wire [(MASKS+1)*RESULT-1:0] result_shares;
  assign result = result_shares[RESULT-1:0];
`ifdef LB_STREAM_BITS
  localparam W = `LB_STREAM_BITS;
  wire [(MASKS+1)*W-1:0] stream_shares;
  assign stream_out = stream_shares[W-1:0];
`endif
  lb_core core (
      .clk(clk),
      .rst(rst),
      .start(start_q),
      .inputs({masks_q, first_shares_q}),
      .key_bytes(key_bytes),
      .fresh(fresh),
`ifdef LB_STREAM_BITS
      .stream_in(stream_in),
      .stream_last(stream_last),
      .stream_take(stream_take),
      .stream_out(stream_shares),
`endif
`ifdef LB_WORD_MARKS
      .marks(marks),
`endif
      .result(result_shares),
      .done(done)
  );

  reg [INPUTS-1:0] masked;
  integer i, j;
  always @* begin
    masked = {block, key};
    {result_mask, stream_mask} = 0;
    for (i = 0; i < MASKS; i = i + 1) begin
      masked = masked ^ masks_q[INPUTS*i+:INPUTS];
      stream_mask = stream_mask ^ released_q[OUTPUTS*i+:256];
      result_mask[RESULT-1:0] = result_mask[RESULT-1:0] ^ released_q[OUTPUTS*i+256+:RESULT];
    end
  end

  wire is_over = wait_q == 12'd0;
  wire ends = state_q == RUN && !start_q && done;
  always @(posedge clk) begin
    start_q <= state_q == SHARE && is_over;
    if (!is_over) wait_q <= wait_q - 12'd1;
    if (state_q == DRAW) masks_q <= drawn[MASK_BITS-1:0];
    if (state_q == SHARE) first_shares_q <= masked;
    if (state_q == RELEASE && is_over) released_q <= held_q;
    for (j = 0; j < MASKS; j = j + 1) begin
      if (ends) held_q[OUTPUTS*j+256+:RESULT] <= result_shares[RESULT*(j+1)+:RESULT];
`ifdef LB_STREAM_BITS
      if (stream_take) held_q[OUTPUTS*j+W*word+:W] <= stream_shares[W*(j+1)+:W];
`endif
    end

    if (rst) state_q <= IDLE;
    else if (go) {state_q, wait_q, operations_q, is_on_q} <= {DRAW, DRAWING, operations_q + 32'd1, |seed};
    else if (state_q == DRAW && is_over) {state_q, wait_q} <= {SHARE, QUIET};
    else if (state_q == SHARE && is_over) state_q <= RUN;
    else if (ends) {state_q, wait_q} <= {RELEASE, QUIET};
    else if (state_q == RELEASE && is_over) state_q <= IDLE;
  end
endmodule
