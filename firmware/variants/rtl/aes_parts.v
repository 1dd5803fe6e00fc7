// The S-box and MixColumn that both AES cores use. Row 0 is a column's top byte.
`default_nettype none

// Inverts in GF(16)[y] / (y^2 + y + LAMBDA), with GF(16) = GF(2)[x] / (x^4 + x + 1).
module aes_sbox (
    input  wire [7:0] in,
    output wire [7:0] out
);
  localparam [3:0] LAMBDA = 4'd10;
  // Byte i is the image of bit i: into the tower field, and back through the affine map.
  localparam [63:0] INTO = 64'hd342934828275001, BACK = 64'h056c65529dadab1f;
  localparam [63:0] INVERSES = 64'h834a5c2f67bde910;

  function automatic [7:0] linear(input [63:0] images, input [7:0] value);
    integer i;
    begin
      linear = 8'd0;
      for (i = 0; i < 8; i = i + 1) linear = linear ^ (images[8*i+:8] & {8{value[i]}});
    end
  endfunction

  function automatic [3:0] times(input [3:0] a, input [3:0] b);
    reg [6:0] p;
    begin
      p = {3'd0, a & {4{b[0]}}} ^ {2'd0, a & {4{b[1]}}, 1'd0} ^ {1'd0, a & {4{b[2]}}, 2'd0} ^
          {a & {4{b[3]}}, 3'd0};
      times = p[3:0] ^ {1'b0, p[6:4]} ^ {p[6:4], 1'b0};
    end
  endfunction

  wire [3:0] high, low;
  assign {high, low} = linear(INTO, in);
  wire [3:0] square = {high[3], high[3] ^ high[1], high[2], high[2] ^ high[0]};
  wire [3:0] norm = times(square, LAMBDA) ^ times(high ^ low, low);
  wire [3:0] inverse = INVERSES[4*norm+:4];
  assign out = linear(BACK, {times(high, inverse), times(high ^ low, inverse)}) ^ 8'h63;
endmodule

module aes_sub_word (
    input  wire [31:0] in,
    output wire [31:0] out
);
  aes_sbox boxes[3:0] (.in(in), .out(out));
endmodule

module aes_mix_column (
    input  wire [31:0] in,
    output wire [31:0] out
);
  wire [31:0] below = {in[23:0], in[31:24]};
  wire [31:0] pairs = in ^ below;
  wire [31:0] carries = (pairs >> 7) & 32'h01010101;
  wire [31:0] doubled = ((pairs & 32'h7f7f7f7f) << 1) ^ carries ^ (carries << 1) ^ (carries << 3) ^
                        (carries << 4);
  assign out = doubled ^ below ^ {pairs[15:0], pairs[31:16]};
endmodule
