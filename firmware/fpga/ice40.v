// The top for the CW312T-iCE40UP: register access in SimpleSerial 2.1 frames.
// A request is 0x23, then 'W' (address, data), 'R' (address, count) or 'E' (echo).
`default_nettype none

module ice40 (
    input  wire clk,
    input  wire rx,
    output wire tx,
    output wire trigger,
    output wire led
);
  localparam [2:0] RECEIVE = 3'd0, JUDGE = 3'd1, WRITE = 3'd2, BUILD = 3'd3, SEND = 3'd4;
  localparam [7:0] ACCESS = 8'h23, RESET = 8'h24, ACK = 8'h65;

  function automatic [7:0] crc_step(input [7:0] crc, input [7:0] value);
    integer i;
    begin
      crc_step = crc ^ value;
      for (i = 0; i < 8; i = i + 1) crc_step = {crc_step[6:0], 1'b0} ^ (8'h4d & {8{crc_step[7]}});
    end
  endfunction

  reg [7:0] request[0:255];
  reg [7:0] reply[0:255];
  reg [7:0] request_q, reply_q, command_q, action_q, length_q, register_q, asked_q, status_q;
  reg [4:0] index_q;
  reg [2:0] state_q = RECEIVE;
  reg [7:0] count_q = 8'd0, to_zero_q = 8'd0, crc_q = 8'd0, last_zero_q = 8'd0;
  reg [1:0] tick_q = 2'd0;  // a step takes four clocks, so that memories and registers can answer
  reg [3:0] power_on_q = 4'd0;
  reg acknowledging_q = 1'b0;

  wire received, sending;
  wire step = tick_q == 2'd3;
  wire [7:0] wire_byte, read_data;
  wire [4:0] unused_settings;
  wire [7:0] plain = to_zero_q == 8'd1 ? 8'd0 : wire_byte;

  // A reply is its command, its length, its payload and a CRC; a final 0 closes the stuffing.
  wire echo = action_q == "E";
  wire [7:0] size = acknowledging_q ? 8'd1 : echo ? length_q : asked_q;
  wire [7:0] payload = acknowledging_q ? status_q : echo ? request_q : read_data;
  wire [7:0] made = count_q == 8'd1 ? (acknowledging_q ? ACK : ACCESS) : count_q == 8'd2 ? size :
                    count_q == size + 8'd3 ? crc_q : count_q == size + 8'd4 ? 8'd0 : payload;
  wire [7:0] verdict = to_zero_q != 8'd1 ? 8'd5 : crc_q != 8'd0 ? 8'd2 : count_q != length_q + 8'd4 ? 8'd4 :
                       command_q == RESET ? 8'd0 : command_q != ACCESS ? 8'd1 :
                       action_q == "R" ? (length_q == 8'd5 && asked_q < 8'd250 ? 8'd0 : 8'd4) :
                       action_q == "W" ? (length_q > 8'd4 ? 8'd0 : 8'd4) : echo ? 8'd0 : 8'd1;
  wire accepted = verdict == 8'd0 && command_q == ACCESS;

  uart line (
      .clk(clk),
      .rx(rx),
      .received(received),
      .received_byte(wire_byte),
      .tx(tx),
      .send(state_q == SEND && step),
      .send_byte(count_q == last_zero_q ? 8'd0 : reply_q),
      .sending(sending)
  );
  registers map (
      .bus_clk(clk),
      .write(state_q == WRITE && step),
      .register(register_q),
      .index(index_q),
      .write_data(request_q),
      .read_data(read_data),
      .clock_settings(unused_settings),
      .led(led),
      .core_clk(clk),
      .rst(!power_on_q[3]),
      .start_pin(1'b0),
      .busy(trigger)
  );

  always @(posedge clk) begin
    power_on_q <= {power_on_q[2:0], 1'b1};
    // Nothing moves during a measurement, so the link adds no noise to it.
    tick_q <= state_q < WRITE || trigger ? 2'd0 : tick_q + 2'd1;
    request_q <= request[count_q];
    reply_q <= reply[count_q];
    case (state_q)
      RECEIVE:
      if (received && wire_byte == 8'd0) state_q <= to_zero_q == 8'd0 ? RECEIVE : JUDGE;
      else if (received) begin
        to_zero_q <= to_zero_q <= 8'd1 ? wire_byte : to_zero_q - 8'd1;
        if (to_zero_q != 8'd0) begin
          request[count_q] <= plain;
          crc_q <= crc_step(crc_q, plain);
          count_q <= count_q + 8'd1;
          if (count_q == 8'd0) command_q <= plain;
          if (count_q == 8'd1) action_q <= plain;
          if (count_q == 8'd2) length_q <= plain;
          if (count_q == 8'd3) index_q <= plain[4:0];
          if (count_q == 8'd4) register_q <= plain;
          if (count_q == 8'd7) asked_q <= plain;
        end
      end
      JUDGE: begin
        {status_q, to_zero_q, crc_q, last_zero_q} <= {verdict, 24'd0};
        acknowledging_q <= !accepted || action_q == "W";
        {state_q, count_q} <= accepted && action_q == "W" ? {WRITE, 8'd7} : {BUILD, 8'd1};
      end
      WRITE:
      if (step) begin
        index_q <= index_q + 5'd1;
        {state_q, count_q} <= count_q == length_q + 8'd2 ? {BUILD, 8'd1} : {WRITE, count_q + 8'd1};
      end
      BUILD:
      if (step) begin
        reply[made == 8'd0 ? last_zero_q : count_q] <= made == 8'd0 ? count_q - last_zero_q : made;
        if (made == 8'd0) last_zero_q <= count_q;
        if (count_q > 8'd2) index_q <= index_q + 5'd1;
        crc_q <= crc_step(crc_q, made);
        {state_q, count_q} <= count_q == size + 8'd4 ? {SEND, 8'd0} : {BUILD, count_q + 8'd1};
      end
      default:
      if (step && !sending) begin
        count_q <= count_q + 8'd1;
        if (count_q == last_zero_q) begin
          {acknowledging_q, last_zero_q} <= {1'b1, 8'd0};
          {state_q, count_q} <= acknowledging_q ? {RECEIVE, 8'd0} : {BUILD, 8'd1};
        end
      end
    endcase
  end
endmodule
