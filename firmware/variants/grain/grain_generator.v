// Grain's two shift registers and its pre-output y, N bits a clock. Bit 0 is a register's oldest.
//
// A new bit enters at the top, and no tap reads it for 31 places. So some of its terms may be added
// on its way down: those of *stage* j, j clocks later, with taps that lie N j places lower. That is
// the Galois form. A term can wait only while its lowest tap is still in the register.
`default_nettype none

module grain_generator #(
    parameter N = 1,
    parameter GALOIS = 0,
    parameter LAST_Y_STAGE = 0
) (
    input  wire         clk,
    input  wire         start,
    input  wire         active,
    input  wire         loading,
    input  wire         mixing,
    input  wire [N-1:0] lfsr_load,
    input  wire [N-1:0] nfsr_load,
    input  wire [N-1:0] lfsr_key,
    input  wire [N-1:0] nfsr_key,
    // It comes LAST_Y_STAGE clocks late.
    output wire [N-1:0] y
);
  // The stage of each term, as a digit, in the order of the terms below. They spread the gates
  // evenly. Up to N = 2, those of y are Sönnerup et al.'s.
  localparam [51:0] Y_STAGES =
      LAST_Y_STAGE == 0 ? 52'h0 :
      N <= 2 ? 52'h000_1111_222222 :
      N == 4 ? 52'h000_1101_222222 :
      N == 8 ? 52'h000_0101_111111 : 52'h000_0101_110111;
  localparam [23:0] F_STAGES =
      GALOIS == 0 ? 24'h0 :
      N <= 4 ? 24'h013344 :
      N == 8 ? 24'h002233 : 24'h000111;
  localparam [63:0] G_STAGES =
      GALOIS == 0 ? 64'h0 :
      N <= 2 ? 64'h0013_3434_5456_6757 :
      N == 4 ? 64'h0002_3434_5456_6757 :
      N == 8 ? 64'h0001_2222_2333_3323 : 64'h0000_0000_0111_1111;
  localparam LAST_STAGE = GALOIS == 0 ? LAST_Y_STAGE : N <= 4 ? 7 : 32 / N - 1;
  // Zeros below the registers, for the taps of terms that do not belong to a stage.
  localparam BELOW = 32, TOP = BELOW + 128;

  reg [127:0] lfsr_q, nfsr_q;
  // For each stage: whether its bits are feedback, whether y goes into them, and y so far.
  wire [LAST_STAGE:0] feeding;
  wire [LAST_Y_STAGE:0] feeding_y;
  wire [N*LAST_Y_STAGE+N-1:0] y_so_far;
  reg [N*LAST_Y_STAGE+N-1:0] y_parts;

  reg [TOP+N-1:0] s, b;
  reg [12:0] y_terms;
  reg [5:0] f_terms;
  reg [15:0] g_terms;
  reg y_part, f_part, g_part;
  integer stage, t, i, term;
  always @* begin
    s = {lfsr_key, lfsr_q, {BELOW{1'b0}}};
    b = {nfsr_key, nfsr_q, {BELOW{1'b0}}};
    y_parts = 0;
    for (stage = 0; stage <= LAST_STAGE; stage = stage + 1)
      for (t = 0; t < N; t = t + 1) begin
        i = BELOW + t - N * stage;
        y_terms = {
          b[i+12] & s[i+8], s[i+13] & s[i+20], b[i+95] & s[i+42],
          b[i+12] & b[i+95] & s[i+94], b[i+73], b[i+2], s[i+60] & s[i+79],
          s[i+93], b[i+89], b[i+15], b[i+36], b[i+45], b[i+64]
        };
        f_terms = {s[i], s[i+7], s[i+38], s[i+70], s[i+81], s[i+96]};
        g_terms = {
          s[i], b[i], b[i+3] & b[i+67], b[i+11] & b[i+13],
          b[i+17] & b[i+18], b[i+22] & b[i+24] & b[i+25], b[i+26], b[i+27] & b[i+59],
          b[i+40] & b[i+48], b[i+56], b[i+61] & b[i+65], b[i+68] & b[i+84],
          b[i+70] & b[i+78] & b[i+82], b[i+88] & b[i+92] & b[i+93] & b[i+95], b[i+91], b[i+96]
        };
        for (term = 0; term < 13; term = term + 1) if (Y_STAGES[4*term+:4] != stage[3:0]) y_terms[term] = 1'b0;
        for (term = 0; term < 6; term = term + 1) if (F_STAGES[4*term+:4] != stage[3:0]) f_terms[term] = 1'b0;
        for (term = 0; term < 16; term = term + 1) if (G_STAGES[4*term+:4] != stage[3:0]) g_terms[term] = 1'b0;
        y_part = ^y_terms;
        // At stage 0, loading replaces the whole bit.
        f_part = ^f_terms & (stage == 0 || feeding[stage]);
        g_part = ^g_terms & (stage == 0 || feeding[stage]);
        if (stage <= LAST_Y_STAGE) begin
          y_parts[N*stage+t] = y_part;
          y_part = y_part & feeding_y[stage];
        end
        s[i+128] = s[i+128] ^ f_part ^ y_part;
        b[i+128] = b[i+128] ^ g_part ^ y_part;
      end
    if (loading) {s[TOP+:N], b[TOP+:N]} = {lfsr_load, nfsr_load};
  end

  always @(posedge clk)
    if (active) begin
      lfsr_q <= s[BELOW+N+:128];
      nfsr_q <= b[BELOW+N+:128];
    end

  delay_line #(LAST_STAGE) feeding_line (.clk(clk), .clear(start), .now(!loading), .ages(feeding));
  delay_line #(LAST_Y_STAGE) mixing_line (.clk(clk), .clear(start), .now(mixing), .ages(feeding_y));

  // For the output, the parts of y meet in a pipeline.
  assign y_so_far[N-1:0] = y_parts[N-1:0];
  genvar g;
  generate
    for (g = 1; g <= LAST_Y_STAGE; g = g + 1) begin : pipeline
      reg [N-1:0] earlier_q;
      always @(posedge clk) if (active) earlier_q <= y_so_far[N*(g-1)+:N];
      assign y_so_far[N*g+:N] = earlier_q ^ y_parts[N*g+:N];
    end
  endgenerate
  assign y = y_so_far[N*LAST_Y_STAGE+:N];
endmodule
