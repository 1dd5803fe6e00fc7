// Bit i of `ages` is what `now` was i clocks ago.
`default_nettype none

module delay_line #(
    parameter CLOCKS = 1
) (
    input  wire            clk,
    input  wire            clear,
    input  wire            now,
    output wire [CLOCKS:0] ages
);
  reg [CLOCKS:0] past_q;
  always @(posedge clk) past_q <= clear ? 0 : ages << 1;
  assign ages = past_q | {{CLOCKS{1'b0}}, now};
endmodule
