// Grain-128AEAD as Sönnerup et al. build it: N bits a clock (1, 2, 4, 8, 16, 32, or 64 unrolled),
// with the key and the nonce loaded serially. Each of their options is a macro:
//
//   GRAIN_GALOIS       The feedback is spread along the registers. N is at most 16.
//   GRAIN_PIPELINED_Y  So is y while it is fed back, and its output is pipelined. N is at most 16.
//   GRAIN_ISOLATED     A register stands between y and the authenticator.
//   GRAIN_DIVIDED      A divider and a shift register keep the phases, in place of a counter.
`default_nettype none

module grain_serial #(
`ifdef LB_CIPHER_grain128aeadv2
    parameter VERSION = 2,
`else
    parameter VERSION = 1,
`endif
    parameter GALOIS = `ifdef GRAIN_GALOIS 1 `else 0 `endif,
    parameter PIPELINED_Y = `ifdef GRAIN_PIPELINED_Y 1 `else 0 `endif,
    parameter ISOLATED = `ifdef GRAIN_ISOLATED 1 `else 0 `endif,
    parameter DIVIDED = `ifdef GRAIN_DIVIDED 1 `else 0 `endif,
    parameter N = `GRAIN_BITS,
    parameter W = (N + 1) / 2
) (
    input  wire         clk,
    input  wire         rst,
    input  wire         start,
    input  wire [N-1:0] key_word,
    output wire         key_take,
    input  wire [N-1:0] block_word,
    output wire         block_take,
    input  wire [W-1:0] stream_in,
    input  wire         stream_last,
    output wire         stream_take,
    output reg  [W-1:0] stream_out,
    output wire [ 63:0] result,
    output wire         done
);
  localparam LAST_Y_STAGE = PIPELINED_Y == 0 ? 0 : N <= 4 ? 2 : 1;
  // The clocks by which y reaches the authenticator late.
  localparam LATE = LAST_Y_STAGE + ISOLATED;
  // A phase has 128 bits. The first loads, and the fourth adds the key again.
  localparam KEYING = 3, FILLING = VERSION == 1 ? 3 : 4, RUNNING = FILLING + 1;
  localparam LOW = $clog2(N);
  localparam [6:0] HALF = 7'd64, NONCE_BITS = 7'd96, LAST_BIT = 7'd127;

  reg active_q, done_q, odd_q;
  reg [6:LOW] divider_q;
  reg [63:0] accumulator_q, shift_q;
  wire [RUNNING:1] reached;
  wire ends_phase = &divider_q;

  genvar g;
  generate
    if (N > 64 || N != 1 << LOW) begin : refused_width
      GRAIN_BITS_must_be_1_2_4_8_16_32_or_64 refusal ();
    end
    if (N > 16 && GALOIS + PIPELINED_Y > 0) begin : refused_options
      GRAIN_GALOIS_and_GRAIN_PIPELINED_Y_need_GRAIN_BITS_of_at_most_16 refusal ();
    end
    if (DIVIDED == 1) begin : shift_register
      reg [RUNNING:1] reached_q;
      always @(posedge clk)
        if (start) reached_q <= 0;
        else if (ends_phase) reached_q <= {reached_q[RUNNING-1:1], 1'b1};
      assign reached = reached_q;
    end else begin : counter
      reg [2:0] phase_q;
      always @(posedge clk)
        if (start) phase_q <= 3'd0;
        else if (ends_phase && !reached[RUNNING]) phase_q <= phase_q + 3'd1;
      for (g = 1; g <= RUNNING; g = g + 1) begin : decoder
        assign reached[g] = phase_q >= g;
      end
    end
    for (g = 0; g < 8; g = g + 1) begin : byte_order
      assign result[63-8*g-:8] = accumulator_q[8*g+:8];
    end
  endgenerate

  wire loading = !reached[1];
  wire keying = reached[KEYING] && !reached[KEYING+1];
  wire filling = reached[FILLING] && !reached[RUNNING];
  wire unused = reached[2];
  // Version 2 adds both halves of the key at once. The first waits in the idle shift register.
  wire passes_key = VERSION == 2 && keying;
  wire adds_key = keying && (VERSION == 1 || divider_q[6]);

  reg [6:0] bit_number;
  reg [N-1:0] padded_nonce;
  integer i;
  always @* begin
    for (i = 0; i < N; i = i + 1) begin
      bit_number = i[6:0];
      bit_number[6:LOW] = divider_q;
      padded_nonce[i] = bit_number < NONCE_BITS ? block_word[i] : bit_number != LAST_BIT;
    end
  end
  assign key_take = active_q && (loading || keying);
  assign block_take = active_q && loading;

  wire [N-1:0] y_made;
  grain_generator #(.N(N), .GALOIS(GALOIS), .LAST_Y_STAGE(LAST_Y_STAGE)) generator (
      .clk(clk), .start(start), .active(active_q), .loading(loading),
      .mixing(!loading && !reached[FILLING]), .lfsr_load(padded_nonce), .nfsr_load(key_word),
      .lfsr_key(key_word & {N{adds_key}}), .nfsr_key(shift_q[N-1:0] & {N{adds_key && passes_key}}),
      .y(y_made)
  );
  reg [N-1:0] isolated_q;
  always @(posedge clk) if (active_q) isolated_q <= y_made;
  wire [N-1:0] y = ISOLATED == 1 ? isolated_q : y_made;

  // The shift register is filled twice over. In between, the accumulator takes its first filling.
  wire [LATE:0] fillings, copyings, runnings;
  wire is_halfway = filling && divider_q == HALF[6:LOW];
  delay_line #(LATE) filling_line (.clk(clk), .clear(start), .now(filling), .ages(fillings));
  delay_line #(LATE) copying_line (.clk(clk), .clear(start), .now(is_halfway), .ages(copyings));
  delay_line #(LATE) running_line (.clk(clk), .clear(start), .now(reached[RUNNING]), .ages(runnings));
  wire fills = fillings[LATE] || passes_key, copies = copyings[LATE], runs = runnings[LATE];
  wire [63+N:0] filled = {passes_key ? key_word : y, shift_q};
  wire unused_ages = &{fillings, copyings, runnings, filled[N-1:0]};

  // At one bit a clock, keystream and authenticator bits take turns.
  assign stream_take = active_q && runs && (N > 1 || !odd_q);
  assign done = done_q;

  reg [63+W:0] window;
  reg [63:0] sum;
  integer t;
  always @* begin
    window = {{W{1'b0}}, shift_q};
    sum = accumulator_q;
    for (t = 0; t < W; t = t + 1) begin
      window[64+t] = y[(2*t+1)%N];
      sum = sum ^ (window[t+:64] & {64{stream_in[t]}});
      stream_out[t] = stream_in[t] ^ (y[2*t] & stream_take);
    end
  end

  always @(posedge clk)
    if (active_q) begin
      if (fills) shift_q <= filled[63+N:N];
      else if (runs && (N > 1 || odd_q)) shift_q <= window[63+W:W];
      if (copies) accumulator_q <= shift_q;
      else if (stream_take) accumulator_q <= sum;
    end

  always @(posedge clk)
    if (rst || start) begin
      active_q  <= !rst;
      done_q    <= 1'b0;
      odd_q     <= 1'b0;
      divider_q <= 0;
    end else if (active_q) begin
      if (!reached[RUNNING]) divider_q <= divider_q + 1'b1;
      if (runs) odd_q <= !odd_q;
      if (stream_take && stream_last) {active_q, done_q} <= 2'b01;
    end
endmodule
