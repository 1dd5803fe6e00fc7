// 8N1 at 32 clocks a bit: 230,400 baud from the scope's 7.37 MHz.
`default_nettype none

module uart (
    input  wire       clk,
    input  wire       rx,
    output reg        received,
    output reg  [7:0] received_byte,
    output wire       tx,
    input  wire       send,
    input  wire [7:0] send_byte,
    output wire       sending
);
  reg [1:0] rx_q = 2'b11;
  reg [8:0] rx_time_q = 9'd0, tx_left_q = 9'd0, tx_bits_q = 9'h1ff;
  initial received = 1'b0;
  assign tx = tx_bits_q[0];
  assign sending = tx_left_q != 9'd0;

  always @(posedge clk) begin
    rx_q <= {rx_q[0], rx};
    received <= 1'b0;
    if (rx_time_q != 9'd0 || !rx_q[1]) rx_time_q <= rx_time_q + 9'd1;
    if (rx_time_q[4:0] == 5'd15) begin  // the middle of a bit
      if (rx_time_q[8:5] == 4'd9) {received, rx_time_q} <= {rx_q[1], 9'd0};
      else if (rx_time_q[8:5] != 4'd0) received_byte <= {rx_q[1], received_byte[7:1]};
      else if (rx_q[1]) rx_time_q <= 9'd0;
    end

    if (sending) begin
      tx_left_q <= tx_left_q - 9'd1;
      if (tx_left_q[4:0] == 5'd1) tx_bits_q <= {1'b1, tx_bits_q[8:1]};
    end else if (send) {tx_left_q, tx_bits_q} <= {9'd320, send_byte, 1'b0};
  end
endmodule
