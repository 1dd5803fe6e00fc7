// The top for the CW305: the USB controller's parallel bus, the clock choice and the trigger.
`default_nettype none

module cw305 (
    input  wire        usb_clk,
    inout  wire [ 7:0] usb_data,
    input  wire [20:0] usb_addr,
    input  wire        usb_rdn,
    input  wire        usb_wrn,
    input  wire        usb_cen,
    input  wire        usb_trigger,
    input  wire        pll_clk1,
    input  wire        tio_clkin,
    input  wire        pushbutton,
    input  wire        j16_sel,
    input  wire        k16_sel,
    output wire        tio_trigger,
    output wire        tio_clkout,
    output wire        led
);
  reg [20:0] address_q;
  reg [ 7:0] data_q;
  reg write_q = 1'b0;
  reg [2:0] reading_q = 3'd0;
  reg [3:0] power_on_q = 4'd0;
  wire [7:0] read_data;
  wire [4:0] settings;
  wire core_clk;

  always @(posedge usb_clk) begin
    address_q <= usb_addr;
    data_q    <= usb_data;
    write_q   <= !usb_wrn && !usb_cen;
    reading_q <= {reading_q[1:0], !usb_rdn};
  end
  assign usb_data = |reading_q ? read_data : 8'bz;

  // With bit 0 of the settings clear, the DIP switches decide.
  wire from_scope = settings[0] ? settings[2:1] == 2'b10 : j16_sel;
  wire clock_out = settings[0] ? settings[4:3] == 2'b01 : k16_sel;
`ifdef LB_XILINX
  BUFGMUX_CTRL clock_choice (.O(core_clk), .I0(pll_clk1), .I1(tio_clkin), .S(from_scope));
  ODDR clock_driver (.Q(tio_clkout), .C(core_clk), .CE(1'b1), .D1(clock_out), .D2(1'b0), .R(1'b0), .S(1'b0));
`else
  assign core_clk   = from_scope ? tio_clkin : pll_clk1;
  assign tio_clkout = core_clk & clock_out;
`endif
  always @(posedge core_clk) power_on_q <= {power_on_q[2:0], pushbutton};

  registers map (
      .bus_clk(usb_clk),
      .write(write_q && address_q[20:15] == 6'd0 && address_q[6:5] == 2'd0),
      .register(address_q[14:7]),
      .index(address_q[4:0]),
      .write_data(data_q),
      .read_data(read_data),
      .clock_settings(settings),
      .led(led),
      .core_clk(core_clk),
      .rst(!power_on_q[3]),
      .start_pin(usb_trigger),
      .busy(tio_trigger)
  );
endmodule
