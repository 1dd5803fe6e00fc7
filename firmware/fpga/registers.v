// ChipWhisperer's FPGA register map around one core. docs/hardware.md lists the registers.
// The build defines LB_CORE and the widths of its ports. Byte 0 of a register is its lowest.
// Inputs are written while the core rests and outputs read when it has finished, so only the
// start and the busy flag cross between the two clocks. With LB_SHARES, masking.v holds the core.
`default_nettype none

module registers (
    input  wire       bus_clk,
    input  wire       write,
    input  wire [7:0] register,
    input  wire [4:0] index,
    input  wire [7:0] write_data,
    output reg  [7:0] read_data,
    output reg  [4:0] clock_settings,
    output reg        led,
    input  wire       core_clk,
    input  wire       rst,
    input  wire       start_pin,
    output reg        busy
);
  localparam [7:0] CLKSETTINGS = 8'h00, USER_LED = 8'h01, TYPE = 8'h02, REVISION = 8'h03,
      IDENTIFY = 8'h04, GO = 8'h05, TEXTIN = 8'h06, CIPHEROUT = 8'h09, KEY = 8'h0a, BUILD = 8'h0b,
      KEY_BYTES = 8'h0c, STREAM = 8'h0d, STREAM_WORDS = 8'h0e;
  localparam [31:0] BUILD_ID = `LB_BUILD_ID;

  reg [255:0] key_q, stream_in_q, stream_out_q;
  reg [127:0] block_q, result_q;
  reg [7:0] last_word_q, word_q;
  reg [5:0] key_bytes_q;
  reg go_q, start_q;
  wire starting, working;
  wire [127:0] result_mask;
  wire [255:0] stream_mask;
  reg [2:0] go_sync_q, pin_sync_q;
  reg [1:0] busy_sync_q;
  initial begin
    {clock_settings, led, busy, go_q, start_q, go_sync_q, pin_sync_q, busy_sync_q} = 0;
    {key_q, block_q, result_q, stream_in_q, stream_out_q, last_word_q, word_q} = 0;
    key_bytes_q = 6'd16;
  end

  always @(posedge bus_clk) begin
    busy_sync_q <= {busy_sync_q[0], busy || working || start_q || go_q != go_sync_q[2]};
    if (write)
      case (register)
        CLKSETTINGS: clock_settings <= write_data[4:0];
        USER_LED: led <= write_data[0];
        GO: go_q <= !go_q;
        KEY_BYTES: key_bytes_q <= write_data[5:0];
        STREAM_WORDS: last_word_q <= write_data;
        default: ;
      endcase
    case (register)
      CLKSETTINGS: read_data <= {3'd0, clock_settings};
      USER_LED: read_data <= {7'd0, led};
      TYPE: read_data <= 8'd2;
      REVISION: read_data <= 8'd5;
      IDENTIFY: read_data <= 8'h2e;
      GO: read_data <= {7'd0, busy_sync_q[1]};
      CIPHEROUT: read_data <= result_q[8*index[3:0]+:8] ^ result_mask[8*index[3:0]+:8];
      BUILD: read_data <= BUILD_ID[8*index[1:0]+:8];
      STREAM: read_data <= stream_out_q[8*index+:8] ^ stream_mask[8*index+:8];
      default: read_data <= 8'd0;
    endcase
  end

  genvar i;
  generate
    for (i = 0; i < 32; i = i + 1) begin : bytes
      always @(posedge bus_clk)
        if (write && index == i) begin
          if (register == KEY) key_q[8*i+:8] <= write_data;
          if (register == STREAM) stream_in_q[8*i+:8] <= write_data;
        end
      if (i < 16) begin : block_bytes
        always @(posedge bus_clk) if (write && index == i && register == TEXTIN) block_q[8*i+:8] <= write_data;
      end
    end
  endgenerate

  wire [`LB_RESULT_BITS-1:0] result;
  wire done, take;
`ifdef LB_STREAM_BITS
  localparam W = `LB_STREAM_BITS;
  wire [W-1:0] stream_out;
  generate
    for (i = 0; i < 256 / W; i = i + 1) begin : words
      always @(posedge core_clk) if (take && word_q == i) stream_out_q[W*i+:W] <= stream_out;
    end
  endgenerate
`else
  assign take = 1'b0;
`endif
`ifdef LB_WORD_MARKS
  localparam [7:0] ASSOCIATED_BYTES = 8'h10, MESSAGE_BYTES = 8'h11;
  reg [7:0] associated_bytes_q = 8'd0, message_bytes_q = 8'd0;
  always @(posedge bus_clk) begin
    if (write && register == ASSOCIATED_BYTES) associated_bytes_q <= write_data;
    if (write && register == MESSAGE_BYTES) message_bytes_q <= write_data;
  end
  // cores/adapter.py gives each of the core's ports its bits of these.
  wire [25:0] marks;
  wire stream_is_over;
  wire unused_marks = &marks;
  assign marks[25:10] = {message_bytes_q, associated_bytes_q};
  lb_word_marks #(8'(W / 8)) marking (
      .clk(core_clk), .start(starting), .take(take), .associated_bytes(associated_bytes_q),
      .message_bytes(message_bytes_q), .bytes(marks[7:0]), .is_end(marks[8]), .is_message_q(marks[9]),
      .is_over_q(stream_is_over)
  );
`endif
`ifdef LB_KEY_WORD_BITS
  wire [`LB_KEY_WORD_BITS-1:0] key_word;
  wire key_take;
  lb_serial_port #(`LB_KEY_BITS, `LB_KEY_WORD_BITS) serial_key (
      .clk(core_clk), .start(starting), .take(key_take), .value(key_q[`LB_KEY_BITS-1:0]), .word(key_word)
  );
`endif
`ifdef LB_BLOCK_WORD_BITS
  wire [`LB_BLOCK_WORD_BITS-1:0] block_word;
  wire block_take;
  lb_serial_port #(`LB_BLOCK_BITS, `LB_BLOCK_WORD_BITS) serial_block (
      .clk(core_clk), .start(starting), .take(block_take), .value(block_q[`LB_BLOCK_BITS-1:0]), .word(block_word)
  );
`endif
`ifdef LB_SHARES
  localparam [7:0] SEED = 8'h0f;
  reg [127:0] seed_q = 128'd1;
  always @(posedge bus_clk) if (write && register == SEED) seed_q[8*index[3:0]+:8] <= write_data;
  lb_masking core (
      .go(start_q),
      .seed(seed_q),
      .working(working),
      .start_q(starting),
      .result_mask(result_mask),
      .stream_mask(stream_mask),
`ifdef LB_STREAM_BITS
      .word(word_q),
`endif
`ifdef LB_WORD_MARKS
      .marks(marks),
`endif
`else
  assign {starting, working, result_mask, stream_mask} = {start_q, 385'd0};
  `LB_CORE core (
      .start(start_q),
`ifdef LB_WORD_MARKS
      `LB_WORD_MARKS,
`endif
`endif
      .clk(core_clk),
      .rst(rst),
`ifdef LB_KEY_WORD_BITS
      .key_word(key_word),
      .key_take(key_take),
`else
      .key(key_q[`LB_KEY_BITS-1:0]),
`endif
`ifdef LB_FIXED_KEY_BYTES
      .key_bytes(`LB_FIXED_KEY_BYTES),
`elsif LB_KEY_BYTES_PORT
      .key_bytes(key_bytes_q),
`endif
`ifdef LB_BLOCK_WORD_BITS
      .block_word(block_word),
      .block_take(block_take),
`else
      .block(block_q[`LB_BLOCK_BITS-1:0]),
`endif
`ifdef LB_STREAM_BITS
`ifdef LB_WORD_MARKS
      .stream_in(stream_is_over ? {W{1'b0}} : stream_in_q[W*word_q+:W]),
`else
      .stream_in(stream_in_q[W*word_q+:W]),
`endif
`ifdef LB_STREAM_LAST_PORT
      .stream_last(word_q == last_word_q),
`endif
      .stream_take(take),
      .stream_out(stream_out),
`endif
      .result(result),
      .done(done)
  );
  wire unused = &{key_q, block_q, key_bytes_q, stream_in_q, last_word_q};

  always @(posedge core_clk) begin
    go_sync_q  <= {go_sync_q[1:0], go_q};
    pin_sync_q <= {pin_sync_q[1:0], start_pin};
    start_q    <= go_sync_q[2] != go_sync_q[1] || pin_sync_q[2:1] == 2'b01;
    word_q     <= starting ? 8'd0 : word_q + {7'd0, take};
    if (rst || starting) busy <= !rst;
    else if (busy && done) begin
      busy <= 1'b0;
      result_q[`LB_RESULT_BITS-1:0] <= result;
    end
  end
endmodule
